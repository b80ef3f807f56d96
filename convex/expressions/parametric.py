"""Tracing all the rows with one call of a user's function, where that cannot change its meaning.

Building a CVXPY expression costs as much as solving a small problem. So the function is called once on a symbolic row,
and what it returns is compared with calls on real rows. Whatever fails or differs is left to a call on each row.
"""

from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.agreement import same_function
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.functions import Function, Written
from regretlab.convex.expressions.symbolic import Symbols
from regretlab.convex.expressions.table import Table, read_table
from regretlab.convex.internals import assign, atom_settings
from regretlab.convex.shapes import Shape

_ROUNDING = 1e-13  # The share by which NumPy's answer on all the rows may differ from its answer on one.


class ParametricTrace:
    """A function's expression on parameters, from which each row's formula is read without calling it.

    Attributes:
        table: All the rows' formulas, if they have one structure.
    """

    def __init__(self, function: Callable[..., Any], columns: dict[str, Array], shape: Shape) -> None:
        symbols = Symbols(columns)
        self.written = Written(lambda w: symbols.call(function, w), shape, "the loss")
        self._columns = symbols.made
        self._lock = Lock()  # Games in several threads may share their losses.
        self.table: Table | None = None
        if not self.written.constraints:
            with suppress(ValueError, TypeError, NotImplementedError):
                self.table = read_table(self.written.expression, shape, symbols.rounds, symbols.most_cells)

    def formula(self, row: int) -> Function:
        if self.table is not None and not self.table.vanishing[row]:
            return self.table.formula(row)
        with self._lock:
            for column in self._columns:
                assign(column, column.cells[row].astype(float))
            return self.written.read()


def parametric_trace(
    function: Callable[..., Any], columns: dict[str, Array], shape: Shape, called: Callable[[int], Function]
) -> ParametricTrace | None:
    """A fast way from a row to its formula, or None. `called` gives a row's formula from a call on that row."""
    try:
        found = ParametricTrace(function, columns, shape)
        if any(map(_has_parameter_setting, (found.written.expression, *found.written.constraints))):
            return None
        # These calls show a function that answers differently each time.
        last = len(next(iter(columns.values()))) - 1
        return found if all(_same(found.formula(row), called(row)) for row in (0, last)) else None
    except Exception:  # The user's function may raise anything. If it does so on a real row, that round will say so.
        return None


def _same(ours: Function, theirs: Function) -> bool:
    if ours.structure is theirs.structure:
        numbers = [np.append(each.parameters, each.scale) for each in (ours, theirs)]
        return bool((abs(numbers[0] - numbers[1]) <= _ROUNDING * abs(numbers[1])).all())
    # A row may have a simpler structure of its own: CVXPY drops a term that is zero.
    return isinstance(ours, Formula) and isinstance(theirs, Formula) and same_function(ours, theirs)


def _has_parameter_setting(node: Any) -> bool:
    """Whether a parameter is an atom's setting, such as an exponent, and not its argument."""
    settings = [item for item in atom_settings(node) if isinstance(item, cp.Expression)]
    return any(item.parameters() for item in settings) or any(
        _has_parameter_setting(arg) for arg in node.args if arg.args
    )
