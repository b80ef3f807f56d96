"""Users' own losses: CVXPY expressions and black boxes."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, prod
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array, count, floats, frozen, positive, require_finite, require_present
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.functions import Function, read_function
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.expressions.parametric import ParametricTrace, parametric_trace
from regretlab.convex.expressions.symbolic import MOST_CELLS
from regretlab.convex.expressions.table import Table
from regretlab.convex.expressions.template import Instances, merge
from regretlab.convex.expressions.tracing import Traces
from regretlab.convex.lipschitz import lipschitz
from regretlab.convex.losses.base import Losses
from regretlab.convex.losses.interpreted import Interpreted, interpreted, joined
from regretlab.convex.losses.rows import Rows
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import Part
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape, shaped, with_attribute

_RUN = 64  # How many rows are traced at once, where each needs its own call.
_MOST_AHEAD = 4096  # How many such rows may be traced before they are played, so that the compiled loop can take them.
_FEWEST_SYMBOLIC = 6  # A symbolic call and its checks cost about as much as calls on this many rows.
# The relative error of each type of float that is coarser than a double.
_ERRORS = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


@dataclass(eq=False, repr=False)
class _Source:
    """A user's function of w and a row number, with the constants they declared."""

    function: Callable[..., Any]
    lipschitz: float | None
    strong_convexity: float
    exp_concavity: float = field(default=0.0, kw_only=True)
    shape: Shape | None = field(default=None, kw_only=True)  # That of w, where it is not flat.
    _traces: Traces = field(default_factory=Traces, kw_only=True)

    def on(self, shape: Shape) -> Self:
        """The source for this shape. There is only one, so that its rows can be seen to follow each other."""
        if len(shape) == 1 or shape == self.shape:
            return self
        known = self._traces.known
        if ("on", shape) not in known:
            known["on", shape] = replace(self, shape=shape, _traces=Traces())
        return known["on", shape]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"a loss must be a function, not a {type(self.function).__name__}")
        if self.lipschitz is not None:
            positive(self.lipschitz, "lipschitz", or_zero=True)
        positive(self.strong_convexity, "strong_convexity", or_zero=True)
        positive(self.exp_concavity, "exp_concavity", or_zero=True)

    def value(self, row: int, w: Array) -> float:
        raise NotImplementedError

    def subgradient(self, row: int, w: Array) -> Array:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class ExpressionSource(_Source):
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


class QuerySource(_Source):
    """A function that answers with a value and a subgradient."""

    def query(self, row: int, w: Array) -> tuple[float, Array, float]:
        """The value, the subgradient, and their relative error if either came in less than double precision."""
        shape = self.shape or w.shape
        answer = self.function(shaped(w.copy(), shape), int(row) + 1)
        try:
            value, slope = answer
            if isinstance(value, np.ma.MaskedArray) or isinstance(slope, np.ma.MaskedArray):
                require_present([value, slope], "the answer")
            value, slope = np.asarray(value), np.full(len(w), inf) if slope is None else np.asarray(slope)
            error = max(_ERRORS.get(value.dtype.type.__name__, 0.0), _ERRORS.get(slope.dtype.type.__name__, 0.0))
            if len(shape) > 1 and slope.ndim > 1 and slope.shape != shape:
                raise ValueError(f"it has shape {slope.shape}")
            value, slope = float(value.item()), slope.astype(float).reshape(len(w))
        except (TypeError, ValueError) as error:
            size = f"shape {shape}" if self.shape else f"size {len(w)}"
            raise InputError(f"the black box must return a number and a subgradient of {size}: {error}") from None
        if not value > -inf:
            raise InputError(f"the black box returned the value {value} for t = {row + 1}")
        return value, slope, error

    def value(self, row: int, w: Array) -> float:
        return self.query(row, w)[0]

    def subgradient(self, row: int, w: Array) -> Array:
        return self.query(row, w)[1]


class Selected(Losses, Part):
    """Some rows of one source."""

    source: Any
    rows: range | Array

    def __len__(self) -> int:
        return len(self.rows)

    def _slice(self, part: slice) -> Self:
        return self.over(self.rows[part])

    def _take(self, places: Array) -> Self:
        return self.over(frozen(np.asarray(self.rows)[places]))

    def over(self, rows: range | Array) -> Self:
        """Other rows of the same source."""
        return with_attribute(self, "rows", rows)

    def on(self, shape: Shape) -> Self:
        source = self.source.on(shape)
        return self if source is self.source else with_attribute(self, "source", source)

    def joined(self, later: "Selected") -> Self | None:
        """These rows and then the later ones, if together they are one run."""
        first, second = self.rows, later.rows
        if not (self.source is later.source and isinstance(first, range) and isinstance(second, range)):
            return None
        adjacent = first.step == second.step == 1 and first.stop == second.start
        return self.over(range(first.start, second.stop)) if adjacent else None

    def _each(self, W: Array) -> Iterator[tuple[int, Array]]:
        return zip(self.rows, W if W.ndim == 2 else [W] * len(self.rows), strict=True)

    def values(self, W: Array) -> Array:
        return np.array([self.source.value(row, w) for row, w in self._each(W)])

    def subgradients(self, W: Array) -> Array:
        return np.array([self.source.subgradient(row, w) for row, w in self._each(W)])

    def total(self, w: Array, weights: Array | None = None) -> float:
        if len(self.rows) != 1:
            return super().total(w, weights)
        return self.source.value(self.rows[0], w) * (1.0 if weights is None else float(weights[0]))

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return np.full(len(self), inf if self.source.lipschitz is None else float(self.source.lipschitz))

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return np.full(len(self), float(self.source.strong_convexity))

    def exp_concavity(self, region: SimpleSet) -> Array:
        return np.full(len(self), float(self.source.exp_concavity))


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


class BlackBox(Selected):
    """Losses known only through `function(w, t) -> (value, subgradient)`, for t = 1, ..., rounds.

    The constants are declared as in `Custom`. On a `FiniteSet` the function need
    not be convex, and its subgradient may be None.
    """

    opaque = True
    source: QuerySource

    def __init__(
        self,
        function: Callable[[Array, int], tuple[Any, Any]],
        rounds: int,
        *,
        lipschitz: float | None = None,
        strong_convexity: float = 0.0,
        exp_concavity: float = 0.0,
    ) -> None:
        self.source = QuerySource(function, lipschitz, strong_convexity, exp_concavity=exp_concavity)
        self.rows = range(count(rounds, "rounds"))

    def cuts(self, w: Array) -> tuple[Array, Array, float]:
        values, slopes, errors = zip(*(self.source.query(row, w) for row in self.rows), strict=True)
        return np.array(values), np.array(slopes), max(errors)

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        raise InputError("a BlackBox has no CVXPY form")
