"""A structure as a program for the interpreter, and a table's rows as that program's records.

Each step of the structure becomes an array of registers, so an atom that only selects entries costs nothing.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.affine import AFFINE, SELECTIONS, entries, taken
from regretlab.convex.expressions.atoms import kind_of, reduced_first, takes_any_sign
from regretlab.convex.expressions.formula import PRODUCTS, Structure
from regretlab.convex.expressions.interpreter import (
    CODE,
    FIRST_INPUT,
    FIRST_NUMBER,
    MEMORY,
    NOTES,
    ONE,
    SCALE,
    ZERO,
    Operation,
)
from regretlab.convex.expressions.table import Table

# Beyond this many edges, and so many more for each coordinate, NumPy's products are faster than the interpreter.
_MOST_EDGES, _EDGES_A_COORDINATE = 30_000, 8

_UNARY = {
    "abs": Operation.ABS,
    "HuberAtom": Operation.HUBER,
    "logistic": Operation.LOGISTIC,
    "exp": Operation.EXP,
    "entr": Operation.ENTROPY,
    "log": Operation.LOG,
    "log1p": Operation.LOG1P,
}


class Program(NamedTuple):
    """Code for the interpreter, and where a table's numbers go.

    Attributes:
        memory: Its memory, with the structure's own constants in their registers.
        own: The places among the table's numbers of those that each record ends with, in order.
        shared: The place and the first register of each number that all the rows share.
        results: The register of each root.
        width: The length of a record.
    """

    code: Array
    memory: Array
    own: list[int]
    shared: list[tuple[int, int]]
    results: Array
    width: int


class Records:
    """A table's rows for a program. Their `addresses` are valid for as long as this lives, and only in this process.

    Attributes:
        lines: The part of each record that the caller fills in: see `program`.
    """

    def __init__(self, program: Program, table: Table, notes: int = 0) -> None:
        """Each row gets so many zeros for its `notes`."""
        self._program, self._memory = program, program.memory.copy() if program.shared else program.memory
        for place, first in program.shared:
            self._memory[first : first + table.numbers[place].size] = table.numbers[place].ravel()
        records = self._records = np.zeros((len(table), program.width))
        records[:, CODE], records[:, MEMORY] = program.code.ctypes.data, self._memory.ctypes.data
        self._notes = np.zeros((len(table), notes))
        records[:, NOTES], records[:, SCALE] = _addresses(self._notes), table.scales
        stop = program.width
        for place in reversed(program.own):
            cells = table.numbers[place].reshape(len(table), -1)
            records[:, stop - cells.shape[1] : stop] = cells
            stop -= cells.shape[1]
        self.lines = records[:, FIRST_NUMBER:]
        self.addresses = _addresses(records)

    def __reduce__(self) -> Any:
        raise TypeError("addresses mean nothing in another process")


def _addresses(rows: Array) -> Array:
    return rows.ctypes.data + rows.strides[0] * np.arange(len(rows), dtype=float)


class _UnsupportedError(Exception):
    """An atom has no instructions, or the program would be too long."""


class _Assembler:
    """Gathers instructions. Its methods take and give arrays of registers."""

    def __init__(self, reserved: int, most_edges: int) -> None:
        self.registers, self.edges, self.most_edges = reserved, 0, most_edges
        self.instructions, self.links = [np.empty((0, 3), int)], [np.empty((0, 2), int)]
        self.constants: list[tuple[Array, Any]] = []

    def fresh(self, size: int) -> Array:
        self.registers += size
        return np.arange(self.registers - size, self.registers)

    def constant(self, values: Any) -> Array:
        registers = self.fresh(np.size(values))
        self.constants.append((registers, np.ravel(values)))
        return registers.reshape(np.shape(values))

    def require_room(self, edges: int) -> None:
        if self.edges + edges > self.most_edges:
            raise _UnsupportedError

    def emit(self, operation: Operation, counts: Array, arguments: Array, constants: Any) -> Array:
        """One instruction for each count, which takes so many of the arguments, and of their constants."""
        self.require_room(len(arguments))
        instructions, links = np.empty((len(counts), 3), int), np.empty((len(arguments), 2), int)
        instructions[:, 0], instructions[:, 1] = operation, self.fresh(len(counts))
        instructions[:, 2] = self.edges + counts.cumsum()
        links[:, 0], links[:, 1] = arguments, constants
        self.instructions.append(instructions)
        self.links.append(links)
        self.edges += len(links)
        return instructions[:, 1]

    def reduce(self, operation: Operation, x: Array, c: Any = ONE) -> Array:
        """The operation over the last axis."""
        counts = np.full(x.size // x.shape[-1], x.shape[-1])
        return self.emit(operation, counts, x.ravel(), np.broadcast_to(c, x.shape).ravel()).reshape(x.shape[:-1])

    def each(self, operation: Operation, x: Array, c: Any = ONE) -> Array:
        return self.reduce(operation, x[..., None], c)

    def power(self, x: Array, p: float) -> Array:
        if p == 2:
            return self.each(Operation.SQUARE, x)
        return self.each(Operation.POWER if takes_any_sign(p) else Operation.POSITIVE_POWER, x, self.constant(p))

    def add(self, x: Array, y: Array, factor: float = 1.0) -> Array:
        """x + factor y."""
        return self.reduce(Operation.SUM, np.stack(np.broadcast_arrays(x, y), axis=-1), self.constant([1.0, factor]))


def _norm(code: _Assembler, node: Any, x: Array) -> Array:
    p = float(node.p)
    if p < 1:
        raise _UnsupportedError
    return code.reduce(Operation.NORM, x, code.constant(p))


def _log_sum_exp(code: _Assembler, node: Any, x: Array) -> Array:
    top = code.reduce(Operation.LARGEST, x)
    total = code.reduce(Operation.SUM, code.each(Operation.EXP, code.add(x, top[..., None], -1.0)))
    return code.add(top, code.each(Operation.LOG, total))


# Each gets the entries that are reduced together along the last axis.
_REDUCTIONS: dict[str, Callable[[_Assembler, Any, Array], Array]] = {
    "max": lambda code, node, x: code.reduce(Operation.LARGEST, x),
    "min": lambda code, node, x: code.reduce(Operation.LARGEST, x, code.constant(-1.0)),
    "norm1": lambda code, node, x: code.reduce(Operation.SUM, code.each(Operation.ABS, x)),
    "norm_inf": lambda code, node, x: code.reduce(Operation.LARGEST, code.each(Operation.ABS, x)),
    "quad_over_lin": lambda code, node, x: code.reduce(Operation.SUM, code.power(x, 2)),  # Reading made the divisor 1.
    "Pnorm": _norm,
    "log_sum_exp": _log_sum_exp,
}
#: Every kind of atom that has instructions.
INTERPRETED = frozenset({*AFFINE, *_UNARY, *_REDUCTIONS, "Power", "maximum", "minimum"})


def _atom(code: _Assembler, node: Any, args: list[Any], constant: list[bool]) -> Array:
    """The registers of an atom's entries, from those of its arguments."""
    kind = kind_of(node)
    if kind not in INTERPRETED or (kind == "quad_over_lin" and not constant[1]):
        raise _UnsupportedError
    if kind in SELECTIONS:
        return _selection(node, args)
    if kind in AFFINE:
        return _linear(code, node, args, constant)
    if kind in _UNARY:
        return code.each(_UNARY[kind], args[0])
    if kind == "Power":
        return code.power(args[0], float(node.p.value))
    if kind in _REDUCTIONS:
        moved, _ = reduced_first(node, args[0])
        return _REDUCTIONS[kind](code, node, moved.reshape(-1, node.size).T)
    # A tie goes to a constant, so a hinge has slope 0 at its kink.
    ordered = [args[place] for place in sorted(range(len(args)), key=lambda place: not constant[place])]
    return _REDUCTIONS[kind[:3]](code, node, np.stack(np.broadcast_arrays(*ordered), axis=-1))


def _selection(node: Any, args: list[Array]) -> Array:
    registers = np.full(node.shape, ZERO)
    for place, arg in enumerate(args):
        places = taken(node, place)
        registers = np.where(places >= 0, arg.ravel()[places], registers)
    return registers


def _linear(code: _Assembler, node: Any, args: list[Any], constant: list[bool]) -> Array:
    """One sum for each entry. A product's rule is given the registers of its constant factor, in place of values."""
    is_product, terms = kind_of(node) in PRODUCTS, []
    for place in [constant.index(False)] if is_product else range(len(args)):
        code.require_room(args[place].size ** 2 if kind_of(node) == "cumsum" else 0)
        rows, columns, factors = entries(node, args, place)
        code.require_room(np.broadcast(rows, columns, factors).size)
        factors = factors if is_product else code.constant(factors)
        rows, columns, factors = (part.ravel() for part in np.broadcast_arrays(rows, columns, factors))
        terms.append([rows, args[place].ravel()[columns], factors])
    rows, arguments, factors = np.concatenate(terms, axis=1)
    order = rows.argsort(kind="stable")
    return code.emit(Operation.SUM, np.bincount(rows, minlength=node.size), arguments[order], factors[order])


def _needed(structure: Structure, roots: tuple[int, ...], given: tuple[int, ...]) -> list[int]:
    """The slots that the roots are computed from, in order, once some are `given`."""
    needed = set(roots)
    for slot in range(max(roots), 0, -1):
        if slot in needed and slot not in given:
            needed.update(structure.steps[slot].args)
    return sorted(needed - {0, *given})


@lru_cache(maxsize=512)
def program(
    structure: Structure, varies: tuple[bool, ...], roots: tuple[int, ...], forms: tuple[int, ...] = ()
) -> Program | None:
    """The program for these steps, or None if the interpreter cannot or should not run them.

    Its input is w. With `forms` it is one number z instead: each of those steps is c z + b, and a record's numbers
    begin with their c and b in turn.
    """
    steps, inputs = structure.steps, 1 if forms else structure.dim
    slots = _needed(structure, roots, forms)
    places = {slot: place for place, slot in enumerate(k for k, step in enumerate(steps) if step.is_parameter)}
    own = [slot for slot in slots if slot in places and varies[places[slot]]]

    code = _Assembler(FIRST_INPUT, _MOST_EDGES + _EDGES_A_COORDINATE * structure.dim)
    registers: dict[int, Any] = {0: code.fresh(inputs)}
    lines = code.fresh(2 * len(forms)).reshape(-1, 2)
    registers |= {slot: code.fresh(steps[slot].node.size).reshape(steps[slot].node.shape) for slot in own}
    numbers, shared = code.registers - FIRST_INPUT - inputs, []
    try:
        for slot, line in zip(forms, lines, strict=True):
            registers[slot] = code.reduce(Operation.SUM, np.array([FIRST_INPUT, ONE]), line)
            registers[slot] = registers[slot].reshape(steps[slot].node.shape)
        for slot in slots:
            node, args = steps[slot].node, steps[slot].args
            if args:
                constant = [structure.tape.constant[k] for k in args]
                registers[slot] = _atom(code, node, [registers[k] for k in args], constant).reshape(node.shape)
            elif slot not in places:
                registers[slot] = _fixed(code, node.value)
            elif slot not in own:
                shared.append((places[slot], code.registers))
                registers[slot] = code.fresh(node.size).reshape(node.shape)
    except _UnsupportedError:
        return None

    results = np.array([registers[root].item() for root in roots])
    instructions, links = np.concatenate(code.instructions), np.concatenate(code.links)
    header = [len(instructions), inputs, numbers, code.registers, results[0]]
    memory = np.zeros(3 * code.registers + code.edges)
    memory[ONE] = 1.0
    for where, values in code.constants:
        memory[where] = values
    packed = np.concatenate([header, instructions, links], axis=None, dtype=np.int64)
    return Program(packed, memory, [places[slot] for slot in own], shared, results, FIRST_NUMBER + numbers)


def _fixed(code: _Assembler, value: Any) -> Any:
    """The registers of a constant that is part of the structure. Those of a sparse one are sparse too."""
    if not sp.issparse(value):
        return code.constant(value)
    cells = sp.coo_array(value)
    return sp.coo_array((code.constant(cells.data), cells.coords), shape=cells.shape)


@lru_cache(maxsize=512)
def scalar_forms(structure: Structure) -> tuple[int, ...]:
    """The largest affine steps of one entry, if the result depends on w only through them. Otherwise none."""
    steps, affine = structure.steps, affine_slots(structure)

    @cache
    def below(slot: int) -> frozenset[int]:
        if slot == 0 or (slot in affine and steps[slot].node.size == 1):
            return frozenset([slot])
        return frozenset().union(*map(below, steps[slot].args))

    forms = below(len(steps) - 1)
    return () if 0 in forms and structure.dim > 1 else tuple(sorted(forms))


def affine_slots(structure: Structure) -> set[int]:
    """The steps that are affine in w, and not constant."""
    affine = {0}
    for slot, step in enumerate(structure.steps):
        if kind_of(step.node) in AFFINE and all(k in affine or structure.tape.constant[k] for k in step.args):
            affine.add(slot)
    return affine
