"""Tracing many rows with one call of a user's function, where that cannot change its meaning.

Building a CVXPY expression costs as much as solving a small problem. A function that only hands its row to
CVXPY can be called once on parameters. Any other might not notice them: `if y:` is always true of one.
"""

import dis
import inspect
from itertools import pairwise
from numbers import Real
from threading import Lock
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.errors import InputError
from regretlab.convex.expressions.functions import Function, Written
from regretlab.convex.expressions.template import argument
from regretlab.convex.internals import assign, atom_settings
from regretlab.convex.shapes import Shape

# How the names of instructions that cannot branch start. One that is not listed only costs the shortcut.
_STRAIGHT_LINE = (
    *("LOAD_", "STORE_FAST", "BINARY_", "UNARY_NEGATIVE", "BUILD_LIST", "BUILD_TUPLE", "BUILD_SLICE", "LIST_EXTEND"),
    *("CALL", "PRECALL", "PUSH_NULL", "KW_NAMES", "COPY_FREE_VARS", "RESUME", "RETURN_VALUE"),
    "COMPARE_OP",  # On a parameter it makes a constraint, which raises an error if it is used as a truth value.
)
_OUTER_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
# What means the same on an array and on a parameter. `reshape`, for one, does not: their orders differ.
_SAFE_ATTRIBUTES = ("T", "sum", "mean", "max", "min")


def only_cvxpy(function: Any) -> bool:
    """Whether a function has no branch, and calls nothing but CVXPY."""
    if not inspect.isfunction(function) or function.__defaults__ or function.__kwdefaults__:
        return False
    instructions = list(dis.get_instructions(function))
    if not all(instruction.opname.startswith(_STRAIGHT_LINE) for instruction in instructions):
        return False
    outer = _outer_values(function, instructions)
    if not all(value is cp or isinstance(value, Real | np.ndarray | cp.Variable) for value in outer.values()):
        return False
    for owner, lookup in pairwise(instructions):
        of_cvxpy = owner.opname in _OUTER_LOADS and outer.get(owner.argval) is cp
        if lookup.opname in _ATTRIBUTE_LOADS and not (of_cvxpy or lookup.argval in _SAFE_ATTRIBUTES):
            return False
    return True


def _outer_values(function: Any, instructions: list[dis.Instruction]) -> dict[str, Any]:
    """The globals that a function reads and the contents of its closure, by name. A built-in is None."""
    names = [instruction.argval for instruction in instructions if instruction.opname == "LOAD_GLOBAL"]
    closure = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values = {name: function.__globals__.get(name) for name in names}
    return values | {name: cell.cell_contents for name, cell in closure}


def _multiplies_arrays(function: Any, row: dict[str, Any], shape: Shape) -> bool:
    """Whether `*` joins two arrays of data. Between parameters it would be a matrix product."""
    products = []

    class Watched(np.ndarray):
        def __mul__(self, other: Any) -> Any:
            products.append(self.ndim > 0 and isinstance(other, np.ndarray) and other.ndim > 0)
            return super().__mul__(other)

        __rmul__ = __mul__

    if any(instruction.argrepr in ("*", "*=") for instruction in dis.get_instructions(function)):
        function(argument(shape), **{name: np.array(cell).view(Watched) for name, cell in row.items()})
    return any(products)


class ParametricTrace:
    """A function's expression on parameters, from which each row's formula is read without calling it."""

    def __init__(self, function: Any, row: dict[str, Any], shape: Shape) -> None:
        self.parameters = {name: cp.Parameter(np.shape(cell)) for name, cell in row.items()}
        self.written = Written(lambda w: function(w, **self.parameters), shape, "the loss")
        self._lock = Lock()  # Games in several threads may share their losses.

    def formula(self, row: dict[str, Any]) -> Function:
        with self._lock:
            for name, cell in row.items():
                if cell.shape != self.parameters[name].shape:
                    raise InputError(f"{name} changes its shape")
                assign(self.parameters[name], cell)
            return self.written.read()

    def gives(self, row: dict[str, Any], traced: Function) -> bool:
        """Whether it reads this row just as a call of the function did."""
        try:
            again = self.formula(row)
        except Exception:
            return False
        same = again.structure is traced.structure and again.scale == traced.scale
        return same and np.array_equal(again.parameters, traced.parameters)


def parametric_trace(function: Any, row: dict[str, Any], shape: Shape, traced: Function) -> ParametricTrace | None:
    """A fast way from a row to its formula, or None. It must give `traced` for `row`."""
    try:
        floats = all(np.asarray(cell).dtype == float for cell in row.values())
        if not (floats and only_cvxpy(function)) or _multiplies_arrays(function, row, shape):
            return None
        found = ParametricTrace(function, row, shape)
    except Exception:  # Whatever fails on parameters is left to a call on each row.
        return None
    nodes = found.written.expression, *found.written.constraints
    return found if found.gives(row, traced) and not any(map(_has_parameter_setting, nodes)) else None


def _has_parameter_setting(node: Any) -> bool:
    """Whether a parameter is an atom's setting, such as an exponent, and not its argument."""
    settings = [item for item in atom_settings(node) if isinstance(item, cp.Expression)]
    return any(item.parameters() for item in settings) or any(
        _has_parameter_setting(arg) for arg in node.args if arg.args
    )
