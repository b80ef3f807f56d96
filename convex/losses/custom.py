"""Users' own losses that are CVXPY expressions."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from math import inf, prod
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array, floats, frozen, require_finite, require_present
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.functions import Function, read_function
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.expressions.parametric import ParametricTrace, parametric_trace
from regretlab.convex.expressions.symbolic import MOST_CELLS
from regretlab.convex.expressions.table import Table
from regretlab.convex.expressions.template import Instances, merge
from regretlab.convex.lipschitz import lipschitz
from regretlab.convex.losses.interpreted import Interpreted, interpreted, joined
from regretlab.convex.losses.rows import Rows
from regretlab.convex.losses.selected import Selected, Source
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet

_RUN = 64  # How many rows are traced at once, where each needs its own call.
_MOST_AHEAD = 4096  # How many such rows may be traced before they are played, so that the compiled loop can take them.
_FEWEST_SYMBOLIC = 6  # A symbolic call and its checks cost about as much as calls on this many rows.


@dataclass(eq=False, repr=False)
class ExpressionSource(Source):
    """Rows of data. They are traced all at once if they can be, and otherwise each when it is first needed."""

    columns: dict[str, Any]
    _last: tuple[Any, float] = field(default=(None, inf), init=False)

    def formula(self, row: int, dim: int) -> Function:
        known = self._traces.known
        if (row, dim) in known:
            return known[row, dim]
        trace = self._parametric(dim)
        if trace and trace.table and not trace.table.vanishing[row]:
            return trace.formula(row)
        read = trace.formula if trace else partial(self._called, dim)
        known[row, dim] = read(row)
        # Tracing is much faster in a run than between solves. A later row's error waits for its round.
        with suppress(InputError):
            for later in range(row + 1, min(row + _RUN, self.rounds)):
                if (later, dim) not in known:
                    known[later, dim] = read(later)
        return known[row, dim]

    def instances(self, rows: range | Array, dim: int, weights: Array) -> list[Instances]:
        trace = self._parametric(dim)
        if trace and trace.table and len(rows) and (found := trace.table.instances(_index(rows), weights)):
            return [found]
        if len(rows) == 1:
            return [self.formula(rows[0], dim).instances(weights[0])]
        return merge(self.formula(row, dim).instances(weight) for row, weight in zip(rows, weights, strict=True))

    def _kept(self, key: Hashable, find: Callable[..., Any], *arguments: Any) -> Any:
        """What was found first, even by another thread: compiled code may hold addresses in it."""
        known = self._traces.known
        return known[key] if key in known else known.setdefault(key, find(*arguments))

    def _parametric(self, dim: int) -> ParametricTrace | None:
        return self._kept(("parametric", dim), self._find_parametric, dim)

    def _find_parametric(self, dim: int) -> ParametricTrace | None:
        if self.rounds < _FEWEST_SYMBOLIC:
            return None
        columns: dict[str, Any] = {name: _dense(column) for name, column in self.columns.items()}
        if any(column is None for column in columns.values()):
            return None
        return parametric_trace(self.function, columns, self.shape or (dim,), partial(self._called, dim))

    def table(self, dim: int) -> Interpreted | None:
        """All the rows for compiled code, if one trace gave them."""
        return self._kept(("table", dim), self._find_table, dim)

    def _find_table(self, dim: int) -> Interpreted | None:
        trace = self._parametric(dim)
        return interpreted(trace.table) if trace and trace.table else None

    def single(self, row: int, dim: int) -> Interpreted | None:
        """One row for compiled code."""
        if table := self.table(dim):
            return table[row : row + 1]  # type: ignore[return-value]
        return self._kept(("single", row, dim), self._find_single, row, dim)

    def _find_single(self, row: int, dim: int) -> Interpreted | None:
        formula = self.formula(row, dim)
        return None if isinstance(formula, Lifted) else interpreted(Table.of(formula))

    def as_rows(self, rows: range | Array, dim: int) -> Rows | None:
        """These rows for compiled code; or None if some cannot be compiled, or many would have to be traced first."""
        if table := self.table(dim):
            return table[_index(rows)]  # type: ignore[return-value]
        if len(rows) > _MOST_AHEAD and (rows[-1], dim) not in self._traces.known:
            return None
        try:
            return joined(self.single(row, dim) for row in rows)
        except InputError:  # It is raised again in its round.
            return None

    @property
    def rounds(self) -> int:
        return min(map(_length, self.columns.values()), default=1)

    def _called(self, dim: int, row: int) -> Function:
        """A row's formula, from a call of the function on that row."""
        data = {name: _cell(column, row) for name, column in self.columns.items()}
        return read_function(lambda w: self.function(w, **data), self.shape or (dim,), "the loss")

    def value(self, row: int, w: Array) -> float:
        if (table := self.table(len(w))) is not None:
            return table.loss(row, w)
        if single := self.single(row, len(w)):
            return single.loss(0, w)
        # A round asks for the value at its answer twice: to certify it, and for the forward regret.
        asked, last = (row, w.tobytes()), self._last
        if last[0] != asked:
            formula = self.formula(row, len(w))
            if isinstance(formula, Lifted):  # It remembers for itself, and only what it has solved for.
                return formula.value(w)
            last = self._last = asked, formula.value(w)
        return last[1]

    def subgradient(self, row: int, w: Array) -> Array:
        single = self.single(row, len(w))
        return single.subgradient(w) if single else self.formula(row, len(w)).subgradient(w)


def _length(column: Any) -> int:
    return len(column) if isinstance(column, list) else column.shape[0]


def _index(rows: range | Array) -> slice | Array:
    """Rows as an index, which makes no copy if they are one run."""
    is_run = isinstance(rows, range) and rows.step == 1
    return slice(rows.start, rows.start + len(rows)) if is_run else np.asarray(rows, int)  # type: ignore[union-attr]


def _dense(column: Any) -> Array | None:
    """A column as one array, unless it is ragged, or sparse and too large for that."""
    if sp.issparse(column):
        return column.toarray() if prod(column.shape) <= MOST_CELLS else None
    return column if isinstance(column, np.ndarray) else None


def _cell(column: Any, row: int) -> Any:
    return column[row] if isinstance(column, np.ndarray | list) else column[[row]].toarray()[0]


class Custom(Selected):
    """One loss `function(w, **row)` for each row of the given arrays.

    Args:
        function: Returns a DCP-convex scalar, or that and a list of constraints. It sees w as a CVXPY variable and
            the row as NumPy data. Any other CVXPY variables are minimised out, separately in each round.
            It is called once on a symbolic row where that means the same, and otherwise once a row, ahead of play.
            So it must not read anything that changes.
        lipschitz: L in the game's norm. `verify` tests it against the run. Left out, it is derived where
            the atoms allow.
        strong_convexity: alpha in the game's norm, tested in the same way.
        exp_concavity: An alpha for which exp(-alpha * loss) is concave on the set, tested in the same way.
        rows: Arrays with one entry a round. With none, there is a single loss.

    >>> losses = Custom(lambda w, x, y: cp.abs(x @ w - y), x=np.eye(2), y=[1, 2])
    >>> losses.value([1, 1])
    1.0
    """

    source: ExpressionSource

    def __init__(
        self,
        function: Callable[..., cp.Expression | tuple[cp.Expression, Any]],
        /,
        *,
        lipschitz: float | None = None,
        strong_convexity: float = 0.0,
        exp_concavity: float = 0.0,
        **rows: Any,
    ) -> None:
        columns = {name: _column(values, name) for name, values in rows.items()}
        lengths = {name: _length(column) for name, column in columns.items()}
        if len(set(lengths.values())) > 1 or 0 in lengths.values():
            raise InputError(f"every array needs one entry a round, but their lengths are {lengths}")
        self.source = ExpressionSource(function, lipschitz, strong_convexity, columns, exp_concavity=exp_concavity)
        self.rows = range(self.source.rounds)

    def as_rows(self, dim: int) -> Rows | None:
        return self.source.as_rows(self.rows, dim)

    def values(self, W: Array) -> Array:
        rows = self._tabulated(W)
        return super().values(W) if rows is None else rows.values(W)

    def subgradients(self, W: Array) -> Array:
        rows = self._tabulated(W)
        return super().subgradients(W) if rows is None else rows.subgradients(W)

    def _tabulated(self, W: Array) -> Rows | None:
        return self.as_rows(W.shape[-1]) if self.source.table(W.shape[-1]) else None

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        if self.source.lipschitz is not None:
            return super().lipschitz(region, norm)
        if (rows := self.as_rows(region.dim)) and rows.solvable:
            return rows.lipschitz(region, norm)
        return np.array([lipschitz(self.source.formula(row, region.dim), region, norm) for row in self.rows])

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        return self.source.instances(self.rows, dim, weights)


def _column(values: Any, name: str) -> Any:
    require_present(values, name)
    if sp.issparse(values):
        column = sp.csr_array(values, dtype=float, copy=True)
    elif isinstance(values, list | tuple) and len({np.shape(value) for value in values}) > 1:
        ragged = [frozen(floats(value, name)) for value in values]
        for row, cell in enumerate(ragged):
            require_finite(cell, f"{name}[{row}]")
        return ragged
    else:
        column = frozen(np.array(values))
    if column.ndim == 0:
        raise InputError(f"{name} must have one entry a round; keep constants inside the function")
    if column.dtype.kind == "f":
        require_finite(column, name)
    return column
