"""The formulas of many rows at once: one structure, and a table of their numbers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.formula import Formula, Structure
from regretlab.convex.expressions.rewrites import copied, number
from regretlab.convex.expressions.symbolic import MOST_CELLS, Column, aligned
from regretlab.convex.expressions.tape import Step
from regretlab.convex.expressions.template import Instances, variable
from regretlab.convex.expressions.tracing import TAKE_PARAMETERS, Reader, flattening, sign_of, structure_of
from regretlab.convex.shapes import Shape

# Atoms whose value for all the rows is found in one step. Any other is asked about each row.
_ENTRYWISE = {
    *("AddExpression", "NegExpression", "multiply", "DivExpression", "abs", "exp", "log", "log1p", "logistic"),
    *("maximum", "minimum", "Power", "PowerApprox"),
}
_SPREADING = {"Promote", "broadcast_to"}


@dataclass(frozen=True, eq=False)
class Table:
    """A `Formula` for each row.

    Attributes:
        numbers: The value of each of the structure's parameters. One that `varies` has a first axis for the rows.
        scales: (rows,).
        vanishing: For each row, whether a curved term has the factor zero. That row's cone form has another structure.
        most_cells: How large an array with a row for each may be.
    """

    structure: Structure
    numbers: list[Any]
    varies: tuple[bool, ...]
    scales: Array
    vanishing: Array
    most_cells: int

    @classmethod
    def of(cls, formula: Formula) -> "Table":
        """A table of one row."""
        numbers = [np.asarray(value)[None] for value in formula.numbers]
        scales, vanishing = np.array([formula.scale]), np.zeros(1, bool)
        return cls(formula.structure, numbers, (True,) * len(numbers), scales, vanishing, MOST_CELLS)

    def part(self, rows: slice) -> "Table":
        numbers = [value[rows] if varies else value for value, varies in self._each()]
        return Table(self.structure, numbers, self.varies, self.scales[rows], self.vanishing[rows], self.most_cells)

    def __len__(self) -> int:
        return len(self.scales)

    def formula(self, row: int) -> Formula:
        numbers = [value[row] if varies else value for value, varies in self._each()]
        if self._parameters is None:
            return Formula.of(self.structure, numbers, float(self.scales[row]))
        return Formula(self.structure, numbers, float(self.scales[row]), self._parameters[row : row + 1])

    def instances(self, rows: slice | Array, weights: Array) -> Instances | None:
        """The weighted sum of some rows in CVXPY form, if that takes no step for each."""
        if self._parameters is None or (self._some_vanish and self.vanishing[rows].any()):
            return None
        return Instances(self.structure.template, self._parameters[rows], weights * self.scales[rows])

    @cached_property
    def _some_vanish(self) -> bool:
        return bool(self.vanishing.any())

    @cached_property
    def _parameters(self) -> Array | None:
        """Each row's `Formula.parameters`, unless they are too many to keep."""
        sizes = [np.size(value) // (len(self) if varies else 1) for value, varies in self._each()]
        if len(self) * sum(sizes) > MOST_CELLS:
            return None
        parameters, start = np.empty((len(self), sum(sizes))), 0
        for (value, varies), size in zip(self._each(), sizes, strict=True):
            parameters[:, start : start + size] = np.reshape(value, (len(self) if varies else 1, size), order="F")
            start += size
        return parameters

    def _each(self) -> Iterator[tuple[Any, bool]]:
        return zip(self.numbers, self.varies, strict=True)


class _TableReader(Reader):
    """Reads every row at once. A parameter has a sign only if it has that sign in all of them.

    The columns have no value meanwhile, so a rewrite that needs their numbers raises an error.
    """

    def __init__(self, shape: Shape, rows: int, most_cells: int) -> None:
        dim, stand_ins = flattening(shape)
        super().__init__(variable(dim), stand_ins)
        self.varies: list[bool] = []
        self.most_cells = most_cells
        self.vanishing = np.zeros(rows, bool)

    def rewritten(self, node: Any) -> cp.Expression | None:
        if type(node).__name__ == "DivExpression" and node.args[1].is_constant() and _varies(node.args[1]):
            return cp.multiply(Column(1 / self._cells(node.args[1])), node.args[0])
        return super().rewritten(node)

    def vanishes(self, factor: cp.Expression) -> bool:
        if not _varies(factor):
            return super().vanishes(factor)
        self.vanishing |= ~self._cells(factor).reshape(len(self.vanishing), -1).any(axis=1)
        return False

    def constant(self, node: cp.Expression, parent: str, signed: bool) -> int:
        if not _varies(node):
            slot = super().constant(node, parent, signed)
            self.varies += [False] * self.steps[slot].is_parameter
            return slot
        cells = self._cells(node)
        if parent not in TAKE_PARAMETERS or not np.isfinite(cells).all():
            raise InputError("has rows that must be read one by one")
        sign = sign_of(cells) if signed else 0
        self.numbers.append(cells)
        self.varies.append(True)
        return self.add(Step(node, is_parameter=True, sign=sign), (node.shape, sign), affine=True)

    def _cells(self, node: Any) -> Array:
        """The value in each row of a constant that varies."""
        if isinstance(node, Column):
            return np.asarray(node.cells, float)
        if len(self.vanishing) * node.size > self.most_cells:
            raise InputError("has too many numbers for one table")
        values = [self._cells(arg) if _varies(arg) else np.asarray(number(arg))[None] for arg in node.args]
        kind, rows = type(node).__name__, max(map(len, values))
        if kind in _SPREADING or kind in _ENTRYWISE:
            values = [aligned(value, node.ndim) for value in values]
            return np.broadcast_to(values[0] if kind in _SPREADING else node.numeric(values), (rows, *node.shape))
        each_row = zip(*(np.broadcast_to(value, (rows, *value.shape[1:])) for value in values), strict=True)
        return np.array([np.reshape(node.numeric(list(args)), node.shape) for args in each_row], float)


def _varies(node: cp.Expression) -> bool:
    return isinstance(node, Column) or any(map(_varies, node.args))


@np.errstate(all="ignore")
def read_table(expression: cp.Expression, shape: Shape, rows: int, most_cells: int) -> Table:
    """The table of an expression of `argument(shape)` and of columns. It is an error if the rows need several."""
    reader = _TableReader(shape, rows, most_cells)
    if reader.visit(expression) is None:
        raise InputError("does not use w")
    scales = np.ones(rows) * reader.take_scale()
    varies = tuple(reader.varies[: len(reader.numbers)])
    if reader.vanishing.all():
        raise InputError("has a term that is always zero")

    # The structure is checked against CVXPY on one row.
    row = int(reader.vanishing.argmin())
    numbers = [value[row] if each else value for value, each in zip(reader.numbers, varies, strict=True)]

    def on_that_row() -> cp.Expression:
        columns = [each for each in expression.parameters() if isinstance(each, Column)]
        copies = {id(each): cp.Constant(each.cells[row].astype(float)) for each in columns}
        return copied(expression, copies | {id(w): w for w in expression.variables()})

    structure = structure_of(reader.reading(numbers, float(scales[row]), on_that_row))
    return Table(structure, reader.numbers, varies, scales, reader.vanishing, most_cells)
