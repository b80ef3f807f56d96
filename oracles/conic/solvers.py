"""Calling SCS, ECOS and Clarabel directly. No answer depends on an earlier one."""

from abc import ABC, abstractmethod
from functools import lru_cache, partial
from importlib.util import find_spec
from itertools import pairwise
from math import isfinite, isqrt
from typing import Any, ClassVar, NamedTuple

import clarabel
import numpy as np
import scipy.sparse as sp
import scs

from regretlab.convex.arrays import Array
from regretlab.convex.internals import ecos_interrupted, with_values
from regretlab.convex.jit import kernel
from regretlab.oracles.conic.cones import EXP, NONNEG, POWER, PSD, SOC, ZERO
from regretlab.oracles.conic.quiet import ONE_AT_A_TIME, Silence
from regretlab.oracles.conic.stack import Stack

_ROW_ORDER = (ZERO, NONNEG, SOC, PSD, EXP, POWER)  # SCS and ECOS need their cones in this order.
LOOSEST_FEASIBILITY = 1e-2  # However large delta is. Beyond this an interior-point method's point is far outside.


class Stop(NamedTuple):
    """Where a solver stops: at an absolute tolerance, or after a budget of iterations.

    An interior-point method also holds its constraints to `feasibility`, if that is less than the tolerance.
    `balanced` says that the program's numbers are near 1, so that the solver's own equilibration may be left out.
    """

    tolerance: float
    budget: int | None = None
    feasibility: float = LOOSEST_FEASIBILITY
    balanced: bool = False


class Raw(NamedTuple):
    """A solver's answer in the stack's order.

    Attributes:
        x, y: The primal answer, of shape (columns,), and the dual one, of shape (rows,).
        claim: "infeasible", "unbounded", "stuck", or empty if the solver says that it succeeded.
        state: What the solver needs to start from this answer.
    """

    x: Array
    y: Array
    iterations: int
    claim: str
    state: Any = None

    @property
    def has_point(self) -> bool:
        """Whether x is an attempt at the answer, and not a ray or an overflow."""
        return self.claim in ("", "stuck") and isfinite(self.x.dot(self.x))


class Program(ABC):
    """A stack in one solver's layout: the least x'Px/2 + c'x with b - Ax in the cones, which are sorted by kind.

    Attributes:
        place: (rows,). The solver's row for each of the stack's.
        A, P: The patterns of A and of P's upper triangle.
    """

    #: Whether the solver takes P. If not, squares are compiled to cones.
    quadratic: ClassVar[bool] = True
    #: Whether the solver can take these cones.
    supported = True

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        row_kinds = stack.cones.kinds.repeat(stack.cones.sizes)
        self.place = np.argsort(np.concatenate([np.flatnonzero(row_kinds == kind) for kind in _ROW_ORDER]))
        self.reorder()
        row, column, spans = stack.row, stack.column, stack.spans
        upper = row[spans.P] <= column[spans.P]
        in_A = np.delete(np.arange(spans.A.stop), stack.folded)
        self.A, cells_of_A = _pattern(self.place[row[in_A]], column[in_A], (stack.rows, stack.columns))
        self.P, cells_of_P = _pattern(row[spans.P][upper], column[spans.P][upper], (stack.columns, stack.columns))

        # One scatter fills one array with A, b, c and P. What no solver needs goes to a last, unused cell.
        ends = np.cumsum([0, self.A.nnz, stack.rows, stack.columns, self.P.nnz]).tolist()
        self._A, self._b, self._c, self._P = (slice(start, stop) for start, stop in pairwise(ends))
        self._unused = ends[-1]
        self._target = np.full(len(row), self._unused)
        self._target[in_A] = self._A.start + cells_of_A
        self._target[stack.folded] = self._b.start + self.place[row[stack.folded]]
        self._target[spans.b] = self._b.start + self.place[row[spans.b]]
        self._target[spans.c] = self._c.start + column[spans.c]
        self._target[spans.P][upper] = self._P.start + cells_of_P

    def reorder(self) -> None:  # noqa: B027
        """Permute `place` within the cones whose convention differs from SCS's."""

    def sizes(self, kind: int) -> list[int]:
        """The size of each cone of one kind."""
        return self.stack.cones.sizes[self.stack.cones.kinds == kind].tolist()

    def count(self, kind: int) -> int:
        return int(np.count_nonzero(self.stack.cones.kinds == kind))

    @property
    def alphas(self) -> list[float]:
        """The exponent of each power cone."""
        return self.stack.cones.alphas[self.stack.cones.kinds == POWER].tolist()

    def solve(self, values: Array, theta: Array, stop: Stop, earlier: Raw | None, centre: Array | None = None) -> Raw:
        """Run the solver on these numbers. `earlier` is this round's last answer from the same program.

        With a `centre`, the solver's unknown is w less that, so an answer far from the origin keeps its digits.
        """
        data = np.zeros(self._unused + 1)
        _scatter(values, self._target, theta, self._c.start + self.stack.first, data)
        A, b, c, P = data[self._A], data[self._b], data[self._c], data[self._P]
        if centre is None:
            return self.call(A, b, c, P, stop, earlier)
        shift = np.zeros(self.stack.columns)
        shift[self.stack.w] = centre
        upper = with_values(self.P, P)
        b -= with_values(self.A, A) @ shift
        c += upper @ shift + upper.T @ shift - upper.diagonal() * shift
        found = self.call(A, b, c, P, stop, earlier)
        return found._replace(x=found.x + shift)

    @abstractmethod
    def call(self, A: Array, b: Array, c: Array, P: Array, stop: Stop, earlier: Raw | None) -> Raw:
        """Run the solver. A and P are the values of their patterns' cells, and b is in the solver's order."""


def _pattern(row: Array, column: Array, shape: tuple[int, int]) -> tuple[sp.csc_matrix, Array]:
    """A matrix with a cell at each (row, column), and the cell of each. Repeats share one."""
    cells, place = np.unique(column * shape[0] + row, return_inverse=True)
    column_starts = np.searchsorted(cells, np.arange(shape[1] + 1) * shape[0])
    return sp.csc_matrix((np.ones(len(cells)), cells % max(shape[0], 1), column_starts), shape=shape), place


@kernel
def _scatter(values: Array, target: Array, theta: Array, theta_start: int, data: Array) -> None:
    """Add each value to `data` at its target, and theta from `theta_start` on."""
    for k in range(len(values)):
        data[target[k]] += values[k]
    for j in range(len(theta)):
        data[theta_start + j] += theta[j]


# Clarabel.

_LARGE = 20_000  # Beyond this many entries, a factorisation may be dense enough for a supernodal method to pay.
_MOST_DENSE = 100_000_000  # Entries in the blocks of semidefinite cones: gigabytes, at one cone of side 140.
_KT_RATIO = 1e-6  # Clarabel's default for kappa / tau, which a tighter tolerance need not lower.
_CAUTIOUS_STEP = 0.8  # After a failure, the share of the way to the boundary that a step goes. The default is 0.99.
_FLAT_REGULARIZATION = 1e-7  # With no curvature, the default lets a degenerate program's last factorisations fail.
_CAUTIOUS_REGULARIZATION = 1e-11  # After a failure, what is added to the diagonal. The default is 1e-8.


class _ListMatrix:
    """What Clarabel reads of a sparse matrix. It reads lists much faster than arrays."""

    __slots__ = ("data", "indices", "indptr", "shape")
    has_canonical_format = True

    def __init__(self, data: list[float], pattern: tuple[tuple[int, int], list[int], list[int]]) -> None:
        self.data = data
        self.shape, self.indptr, self.indices = pattern


@lru_cache(maxsize=16)
def _clarabel_settings(stop: Stop, refined: bool, cautious: bool, large: bool, flat: bool) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.presolve_enable = settings.chordal_decomposition_enable = False
    settings.direct_solve_method = "auto" if large else "qdldl"
    settings.max_threads = int(large)  # One thread gives sums one order. The small method has no others.
    settings.input_sparse_dropzeros = large  # A parameter has a cell for each entry, even of a one-hot row.
    settings.max_iter = stop.budget or settings.max_iter
    settings.tol_gap_abs = stop.tolerance
    settings.tol_gap_rel = 0.0
    settings.tol_feas = min(stop.tolerance, stop.feasibility)
    settings.tol_ktratio = max(_KT_RATIO, settings.tol_feas)
    settings.equilibrate_enable = not stop.balanced
    settings.iterative_refinement_enable = refined
    if flat:
        settings.static_regularization_constant = _FLAT_REGULARIZATION
    if cautious:
        settings.max_step_fraction = _CAUTIOUS_STEP
        settings.static_regularization_constant = _CAUTIOUS_REGULARIZATION
    return settings


class Clarabel(Program):
    claims: ClassVar = {"Solved": "", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        linear = {clarabel.ZeroConeT: self.count(ZERO), clarabel.NonnegativeConeT: self.count(NONNEG)}
        self.cones = [
            *(cone(rows) for cone, rows in linear.items() if rows),
            *(clarabel.SecondOrderConeT(size) for size in self.sizes(SOC)),
            *(clarabel.PSDTriangleConeT(isqrt(2 * size)) for size in self.sizes(PSD)),
            *(clarabel.ExponentialConeT() for _ in range(self.count(EXP))),
            *(clarabel.PowerConeT(alpha) for alpha in self.alphas),
        ]
        self._A_lists = self.A.shape, self.A.indptr.tolist(), self.A.indices.tolist()
        self._P_lists = self.P.shape, self.P.indptr.tolist(), self.P.indices.tolist()
        self._has_second_order_cone = bool(self.count(SOC))
        self._flat = not (self.P.nnz or self.count(EXP) or self.count(POWER) or self.count(PSD))
        self._idle: list[Any] = []  # Solver objects that no thread is using.
        # Clarabel keeps a dense block for each semidefinite cone, and aborts the process if memory runs out.
        self.supported = sum(size**2 for size in self.sizes(PSD)) <= _MOST_DENSE

    def reorder(self) -> None:
        """Clarabel packs a matrix's upper triangle by columns, where SCS packs its lower one."""
        cones = self.stack.cones
        for start, size in zip(cones.starts[cones.kinds == PSD], self.sizes(PSD), strict=True):
            row, column = np.triu_indices(isqrt(2 * size))
            self.place[start : start + size] = self.place[start] + column * (column + 1) // 2 + row

    def call(self, A: Array, b: Array, c: Array, P: Array, stop: Stop, earlier: Raw | None) -> Raw:
        cautious, large = earlier is not None and earlier.claim != "", len(A) > _LARGE
        # Iterative refinement is a third of the time. But without it, Clarabel often stalls on a projection on a ball.
        refined = earlier is not None or (self._has_second_order_cone and not large)
        settings = partial(_clarabel_settings, refined=refined, cautious=cautious, large=large, flat=self._flat)
        data = A.tolist(), b.tolist(), c.tolist(), P.tolist()
        found = None
        if stop.balanced and not large:  # A large program drops its zeros, and then cannot be updated.
            found = self._reusing(*data, settings(stop))
        if found is None:
            found = self._new(*data, settings(stop._replace(balanced=False))).solve()
        claim = self.claims.get(str(found.status), "stuck")
        return Raw(np.array(found.x), np.array(found.z)[self.place], found.iterations, claim)

    def _new(self, A: list[float], b: list[float], c: list[float], P: list[float], settings: Any) -> Any:
        square, rows = _ListMatrix(P, self._P_lists), _ListMatrix(A, self._A_lists)
        return clarabel.DefaultSolver(square, c, rows, b, self.cones, settings)

    def _reusing(self, A: list[float], b: list[float], c: list[float], P: list[float], settings: Any) -> Any:
        """The answer with no equilibration, or None. That is all a solver object remembers, so an old one can serve."""
        try:
            solver = self._idle.pop()
        except IndexError:
            solver = self._new(A, b, c, P, settings)
        else:
            solver.update(P=P, q=c, A=A, b=b, settings=settings)
        found = solver.solve()
        if found.status != clarabel.SolverStatus.Solved:
            return None
        self._idle.append(solver)
        return found


# SCS.

_SCS_WORK = 20_000_000  # Iterations times entries of A. An SCS that needs more has stalled, and hands over.
_SCS_FEWEST, _SCS_MOST = 500, 5000  # The limits on the iterations that this allows.
# The first weight of the primal residual against the dual. SCS's own 0.1 takes half as many steps again to project a
# matrix, whose curvature is near 1 in the units that it is given.
_SCS_SCALE, _SCS_MATRIX_SCALE = 0.1, 1.0
_SCS_OPTIONS = {"eps_rel": 0.0, "linear_solver": "qdldl", "verbose": False}


class Scs(Program):
    claims: ClassVar = {scs.SOLVED: "", scs.INFEASIBLE: "infeasible", scs.UNBOUNDED: "unbounded"}

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.cones = {
            "z": self.count(ZERO),
            "l": self.count(NONNEG),
            "q": self.sizes(SOC),
            "s": [isqrt(2 * size) for size in self.sizes(PSD)],
            "ep": self.count(EXP),
            "p": self.alphas,
        }
        self.A.has_sorted_indices = self.P.has_sorted_indices = True
        self.limit = min(max(_SCS_WORK // (self.A.nnz + 1), _SCS_FEWEST), _SCS_MOST)
        self.options = _SCS_OPTIONS | {"scale": _SCS_MATRIX_SCALE if self.count(PSD) and self.P.nnz else _SCS_SCALE}

    def call(self, A: Array, b: Array, c: Array, P: Array, stop: Stop, earlier: Raw | None) -> Raw:
        data = {"A": with_values(self.A, A), "b": b, "c": c, "P": with_values(self.P, P) if len(P) else None}
        start = {} if earlier is None or earlier.claim else {name: earlier.state[name] for name in ("x", "y", "s")}
        limit = stop.budget or self.limit
        try:
            with ONE_AT_A_TIME, Silence():
                solver = scs.SCS(data, self.cones, eps_abs=stop.tolerance, max_iters=limit, **self.options)
                found = solver.solve(warm_start=bool(start), **start)
        except ValueError:  # Its factorisation failed, as on numbers near overflow.
            return Raw(np.full(len(c), np.nan), np.zeros(len(b)), 0, "stuck")
        status = found["info"]["status_val"]
        if status == scs.SIGINT:
            raise KeyboardInterrupt
        return Raw(found["x"], found["y"][self.place], found["info"]["iter"], self.claims.get(status, "stuck"), found)


# ECOS.

_ECOS_INTERRUPTED = -4  # Its exit flag after Ctrl-C.
_ECOS_RELATIVE = 1e-15  # In effect no relative tolerance. ECOS refuses 0.


class Ecos(Program):
    """ECOS takes the equalities, E, apart from the other rows, G."""

    quadratic = False
    claims: ClassVar = {0: "", 1: "infeasible", 2: "unbounded"}

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.cones = {"l": self.count(NONNEG), "q": self.sizes(SOC), "e": self.count(EXP)}
        self.equalities = self.count(ZERO)
        self.E, self.G = self.A[: self.equalities], self.A[self.equalities :]
        self.in_E = self.A.indices < self.equalities
        self.in_G = ~self.in_E
        self.supported = not (self.count(PSD) or self.count(POWER)) and self.G.nnz > 0

    def reorder(self) -> None:
        """ECOS swaps the last two rows of an exponential cone."""
        starts = self.stack.cones.starts[self.stack.cones.kinds == EXP]
        self.place[starts + 1] += 1
        self.place[starts + 2] -= 1

    def call(self, A: Array, b: Array, c: Array, P: Array, stop: Stop, earlier: Raw | None) -> Raw:
        import ecos

        split = self.equalities
        equalities = (with_values(self.E, A[self.in_E]), b[:split]) if split else ()
        feasibility = min(stop.tolerance, stop.feasibility)
        options = {"abstol": stop.tolerance, "reltol": _ECOS_RELATIVE, "feastol": feasibility, "verbose": False}
        if stop.budget:
            options["max_iters"] = stop.budget
        with ONE_AT_A_TIME:
            found = ecos.solve(c, with_values(self.G, A[self.in_G]), b[split:], self.cones, *equalities, **options)
            status = found["info"]["exitFlag"]
            # ECOS takes Ctrl-C for itself, and does not report one that comes in its last iteration.
            if status == _ECOS_INTERRUPTED or ecos_interrupted()():
                raise KeyboardInterrupt
        y = np.concatenate([found["y"], found["z"]])
        return Raw(found["x"], y[self.place], found["info"]["iter"], self.claims.get(status, "stuck"))


#: The installed solvers, in the order in which they take over from each other.
SOLVERS: dict[str, type[Program]] = {"clarabel": Clarabel, "scs": Scs} | ({"ecos": Ecos} if find_spec("ecos") else {})
