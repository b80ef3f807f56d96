"""Reading a user's CVXPY expression as a structure plus the numbers in it.

The user's function sees plain NumPy data, so it need not follow the DPP rules. The numbers are made
parameters afterwards, and all expressions of one structure share a template and an evaluator.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.affine import AFFINE
from regretlab.convex.expressions.agreement import require_agreement
from regretlab.convex.expressions.atoms import KNOWN, kind_of
from regretlab.convex.expressions.formula import PRODUCTS, Formula, Structure
from regretlab.convex.expressions.rewrites import REWRITES, copied, excesses, matrix, number, snapshot
from regretlab.convex.expressions.tape import Step
from regretlab.convex.expressions.template import argument, shaped_variable, variable
from regretlab.convex.internals import atom_settings
from regretlab.convex.shapes import Shape, described

# Atoms whose constant arguments may become parameters. Any other constant is part of the structure.
TAKE_PARAMETERS = PRODUCTS | {"AddExpression", "Hstack", "Vstack", "maximum", "minimum", "kl_div", "rel_entr"}
NOT_CONVEX = (
    "is not convex by CVXPY's DCP rules; rewrite it with convex atoms, or give its value and subgradient to BlackBox"
)


class NotPlainError(InputError):
    """An expression has inner variables or constraints, so it is not one formula of w."""


class StandIns(NamedTuple):
    """What a user's variables are read as.

    Attributes:
        pieces: By each variable's id, an expression of `variable(dim)`.
        signs: The sign that those promise for each coordinate, or 0.
    """

    pieces: dict[int, cp.Expression]
    signs: Any = 0


_NONE = StandIns({})


class Reader:
    """Walks one expression, recording each node that depends on w.

    Attributes:
        key: One entry for each step after w. Expressions that differ only in their parameters have the same.
        numbers: The value of each parameter.
        curved: The slots of the steps that are not affine.
    """

    def __init__(self, w: cp.Variable, stand_ins: StandIns) -> None:
        self.w, self.stand_ins, self.pieces = w, stand_ins, stand_ins.pieces
        self.steps = [Step(w)]
        self.key: list[Hashable] = []
        self.numbers: list[Array] = []
        self.curved: set[int] = set()
        # Holding each node keeps its id from being reused.
        self.seen: dict[int, tuple[cp.Expression, int | None]] = {id(w): (w, 0)}

    def visit(self, node: cp.Expression) -> int | None:
        """The node's slot, or None if it is constant."""
        if type(node) is cp.Constant:
            return None
        known = self.seen.get(id(node))
        if known is None:
            if isinstance(node, cp.Variable):
                if id(node) not in self.pieces:
                    raise NotPlainError("uses a CVXPY variable other than w")
                return self.visit(self.pieces[id(node)])
            if not isinstance(node, cp.Expression):
                raise NotPlainError("holds a constraint; give that to ConvexSet")
            known = self.seen[id(node)] = node, self._record(node)
        return known[1]

    def _record(self, node: cp.Expression) -> int | None:
        """Add the steps of an atom's arguments, and then its own."""
        slots = [self.visit(arg) for arg in node.args]
        if slots.count(None) == len(slots):
            return None
        kind = type(node).__name__
        if kind in REWRITES and (plainer := self.rewritten(node)) is not None:
            return self.visit(plainer)
        if kind_of(node) not in KNOWN:
            raise _refusal(node)
        affine = kind in AFFINE and self.curved.isdisjoint(slots)
        if kind in PRODUCTS:
            if None not in slots:
                raise NotConvexError("multiplies two functions of w, so it is not DCP-convex")
            fixed = slots.index(None)
            if not affine and self.vanishes(node.args[fixed]):
                return self._zero_product(node, node.args[1 - fixed])
        for place, slot in enumerate(slots):
            if slot is None:
                slots[place] = self.constant(node.args[place], kind, signed=not affine)
        args: Any = tuple(slots)
        return self.add(Step(node, args), (kind, args, _hashable(atom_settings(node) or None)), affine)

    def rewritten(self, node: Any) -> cp.Expression | None:
        return REWRITES[type(node).__name__](node)

    def vanishes(self, factor: cp.Expression) -> bool:
        return not abs(matrix(factor)).max()

    def _zero_product(self, product: cp.Expression, factor: cp.Expression) -> int | None:
        """Zero times a curved factor has no sign to keep it convex. All that is left of it is the factor's domain."""
        constraints = [constraint for constraint in snapshot(factor).domain if constraint.is_dcp()]
        for excess in chain.from_iterable(map(excesses, constraints)):
            if (slot := self.visit(excess)) is not None:
                self.steps[slot] = self.steps[slot]._replace(is_constraint=True)
                self.key[slot - 1] = "constraint", self.key[slot - 1]
        return self.visit(_constant_function(np.zeros(product.shape), self.w))

    def constant(self, node: cp.Expression, parent: str, signed: bool) -> int:
        """Add a constant argument of an atom of kind `parent`, as a parameter where it can be one."""
        value = matrix(node) if parent == "MulExpression" else number(node)
        if parent not in TAKE_PARAMETERS or isinstance(value, sp.csr_array):
            return self.add(Step(cp.Constant(value)), _hashable(value), affine=True)
        sign = sign_of(value) if signed else 0  # It matters to the DCP rules only beside a curved expression.
        self.numbers.append(value)
        return self.add(Step(node, is_parameter=True, sign=sign), (value.shape, sign), affine=True)

    def add(self, step: Step, key: Hashable, affine: bool) -> int:
        self.steps.append(step)
        self.key.append(key)
        if not affine:
            self.curved.add(len(self.steps) - 1)
        return len(self.steps) - 1

    def take_scale(self) -> Any:
        """Remove the positive factors at the root, so that a square under them stays a quadratic objective."""
        scale: Any = 1.0
        while self._ends_in_scaling():
            scale = scale * self.numbers.pop()
            del self.steps[-2:], self.key[-2:]
        return scale

    def _ends_in_scaling(self) -> bool:
        """Whether the last three steps are a function of w other than w, a positive number, and their product."""
        root = self.steps[-1]
        function = len(self.steps) - 3
        if function <= 0 or type(root.node) is not cp.multiply or root.node.shape != ():
            return False
        factor = self.steps[-2]
        return factor.is_parameter and factor.sign > 0 and function in root.args

    def reading(self, numbers: list[Any], scale: float, expression: Callable[[], cp.Expression]) -> "_Reading":
        """What was found, with an example: some numbers, and a function that gives the expression that has them."""
        return _Reading(tuple(self.key), self.w.size, self.steps, numbers, scale, expression, self.stand_ins)


def _refusal(node: cp.Expression) -> InputError:
    """The error for an atom that has no rule."""
    if node.is_convex() or node.is_concave():
        return InputError(f"uses {type(node).__name__}, which cannot be evaluated exactly; give it to BlackBox")
    return NotConvexError(NOT_CONVEX)


def sign_of(value: Any) -> int:
    """1 if no entry is negative, -1 if none is positive, and otherwise 0."""
    if value.min() >= 0:
        return 1
    return -1 if value.max() <= 0 else 0


def _hashable(data: Any) -> Hashable:
    """A key for a constant or an atom's settings, which is equal only for those that mean the same."""
    if data is None or type(data) is int:
        return data
    if isinstance(data, list | tuple):
        return type(data), *map(_hashable, data)  # As an index, a list is not a tuple.
    if isinstance(data, cp.Expression):
        data = data.value if data.is_constant() else id(data)
    if isinstance(data, np.ndarray):
        return data.shape, data.dtype.char, data.tobytes()
    if isinstance(data, sp.csr_array):
        return data.shape, _hashable([data.indptr, data.indices, data.data])
    return repr(data) if isinstance(data, slice | bool | np.bool_) else data


def _constant_function(values: Any, w: cp.Variable) -> cp.Expression:
    """A constant as a function of w."""
    return 0 * w[0] + values


@dataclass(frozen=True)
class _Reading:
    """What a reader found, equal to any other reading of the same structure."""

    key: tuple[Hashable, ...]
    dim: int
    steps: list[Step] = field(compare=False)
    numbers: list[Any] = field(compare=False)
    scale: float = field(compare=False)
    expression: Callable[[], cp.Expression] = field(compare=False)
    stand_ins: StandIns = field(compare=False)

    def formula(self, structure: Structure) -> Formula:
        return Formula.of(structure, self.numbers, self.scale)


@lru_cache(maxsize=512)
def structure_of(first: _Reading) -> Structure:
    """The structure of the first reading with this key, once it is known to agree with that expression."""
    structure = Structure(first.dim, first.steps)
    if not structure.convex:
        raise NotConvexError(NOT_CONVEX)
    expression, (pieces, signs), w = first.expression(), first.stand_ins, variable(first.dim)
    if pieces:
        expression = copied(expression, {id(w): w} | pieces)
    require_agreement(first.formula(structure), expression, signs)
    return structure


class Traces:
    """What was read from a user's function, so that it is called once even if its closure changes later.

    A copy shares it. Another process starts it afresh, since CVXPY's ids can collide there.
    """

    def __init__(self) -> None:
        self.known: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Traces, ()

    def __deepcopy__(self, memo: Any) -> "Traces":
        return self


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Make each error from reading an expression a sentence about `name`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name} {error}") from None
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"{name} uses an atom that cannot be compiled: {' '.join(str(error).split())}") from error


def read(expression: Any, dim: int, name: str, stand_ins: StandIns = _NONE) -> Formula:
    """The formula of a convex expression of `variable(dim)`, of any shape."""
    try:
        return _read(expression, dim, stand_ins)
    except (ValueError, NotImplementedError):
        with reading(name):  # Entered only now, as it would slow every row.
            raise


def _read(expression: Any, dim: int, stand_ins: StandIns) -> Formula:
    reader = Reader(variable(dim), stand_ins)
    if reader.visit(expression) is None:
        return _read(_constant_function(number(expression), reader.w), dim, _NONE)
    found = reader.reading(reader.numbers, float(reader.take_scale()), lambda: expression)
    return found.formula(structure_of(found))


def read_shaped(expression: Any, shape: Shape, name: str) -> Formula:
    """The formula of a convex expression of `argument(shape)`."""
    dim, stand_ins = flattening(shape)
    return read(expression, dim, name, stand_ins)


@cache
def flattening(shape: Shape) -> tuple[int, StandIns]:
    w = argument(shape)
    return w.size, StandIns({id(w): shaped_variable(shape)}) if shape[1:] else _NONE


def called(function: Callable[[Any], Any], shape: Shape, name: str) -> Any:
    """What a user's function returns for `argument(shape)`."""
    try:
        return function(argument(shape))
    except Exception as error:
        raise InputError(f"{name} failed on a CVXPY variable of {described(shape)}: {error}") from error


def scalar(given: Any, name: str) -> cp.Expression:
    """A number, or an expression with one entry, as an expression with no axes."""
    if not isinstance(given, cp.Expression):
        try:
            return cp.Constant(float(given))
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a CVXPY expression, but is a {type(given).__name__}") from None
    if given.size != 1:
        raise InputError(f"{name} must be a scalar, but has shape {given.shape}")
    return cp.sum(given) if given.shape else given


def trace(function: Callable[[Any], Any], shape: Shape, name: str) -> Formula:
    """The formula of a user's scalar function of w alone."""
    return read_shaped(scalar(called(function, shape, name), name), shape, name)
