"""Calling SCS, ECOS and Clarabel directly. Each call starts afresh, so no answer depends on an earlier one."""

from abc import ABC, abstractmethod
from functools import lru_cache
from importlib.util import find_spec
from math import isqrt
from typing import Any, ClassVar, NamedTuple

import clarabel
import numpy as np
import scipy.sparse as sp
import scs

from regretlab.convex.arrays import Array
from regretlab.convex.internals import ecos_interrupted, with_values
from regretlab.oracles.conic.blocks import EXP, NONNEG, POWER, PSD, SOC, ZERO
from regretlab.oracles.conic.quiet import ONE_AT_A_TIME, Silence
from regretlab.oracles.conic.stack import Stack

_LARGE = 20_000  # Beyond this many entries, a factorisation may be dense enough for a supernodal method to pay.


class Raw(NamedTuple):
    """A solver's answer in the stack's order. `claim` is "infeasible", "unbounded", "stuck" or empty."""

    x: Array
    y: Array
    iterations: int
    claim: str
    state: Any = None


class Program(ABC):
    """A stack in one solver's layout."""

    quadratic: ClassVar[bool] = True

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        order = np.argsort(stack.kinds, kind="stable")
        self.kinds, self.sizes, self.exponents = stack.kinds[order], stack.sizes[order], stack.exponents[order]
        #: The solver's row for each of the stack's.
        self.place = np.argsort(np.argsort(stack.kinds.repeat(stack.sizes), kind="stable"))
        self.reorder(np.cumsum(stack.sizes) - stack.sizes)
        self.totals = np.bincount(self.kinds, minlength=6).tolist()
        (row, column), spans = stack.index[:2], stack.spans
        rows, columns = stack.rows, stack.columns
        self.A, in_A = _pattern(self.place[row[spans["A"]]], column[spans["A"]], (rows, columns))
        upper = row[spans["P"]] <= column[spans["P"]]
        self.P, in_P = _pattern(row[spans["P"]][upper], column[spans["P"]][upper], (columns, columns))
        # One scatter fills A, b, c and P. What no solver needs goes to a last, unused cell.
        self.ends = np.cumsum([self.A.nnz, rows, columns, self.P.nnz]).tolist()
        self.target = np.full(len(row), self.ends[3])
        self.target[spans["A"]] = in_A
        self.target[spans["b"]] = self.ends[0] + self.place[row[spans["b"]]]
        self.target[spans["c"]] = self.ends[1] + column[spans["c"]]
        self.target[spans["P"]][upper] = self.ends[2] + in_P

    def reorder(self, starts: Array) -> None:  # noqa: B027
        """Permute `place` within the cones whose convention differs from SCS's."""

    @property
    def supported(self) -> bool:
        return True

    def solve(self, values: Array, theta: Array, tolerance: float, earlier: Raw | None, centre: Array | None) -> Raw:
        """Solve to an absolute tolerance. `earlier` is this round's last answer from the same program.

        With a `centre`, the solver's unknown is w less that, so an answer far from the origin keeps its digits.
        """
        first, (a, b, c, p) = self.ends[1] + self.stack.first, self.ends
        data = np.bincount(self.target, values, p + 1)
        data[first : first + len(theta)] += theta
        if centre is not None:
            shift, upper = np.zeros(self.stack.columns), with_values(self.P, data[c:p])
            shift[self.stack.first : self.stack.first + len(centre)] = centre
            data[a:b] -= with_values(self.A, data[:a]) @ shift
            data[b:c] += upper @ shift + upper.T @ shift - upper.diagonal() * shift
        x, y, *report = self.call(data[:a], data[a:b], data[b:c], data[c:p], tolerance, earlier)
        return Raw(x if centre is None else x + shift, y[self.place], *report)

    @abstractmethod
    def call(self, A: Array, b: Array, c: Array, P: Array, tolerance: float, earlier: Raw | None) -> tuple[Any, ...]:
        """The fields of `Raw`, in the solver's order of rows."""


def _pattern(row: Array, column: Array, shape: tuple[int, int]) -> tuple[sp.csc_matrix, Array]:
    cells, place = np.unique(column * shape[0] + row, return_inverse=True)
    pointers = np.searchsorted(cells, np.arange(shape[1] + 1) * shape[0])
    return sp.csc_matrix((np.ones(len(cells)), cells % max(shape[0], 1), pointers), shape=shape), place


class _Lists(NamedTuple):
    """What Clarabel reads of a sparse matrix."""

    data: list[float]
    shape: tuple[int, int]
    indptr: list[int]
    indices: list[int]
    has_canonical_format: bool = True


@lru_cache(maxsize=16)
def _clarabel_settings(tolerance: float, again: bool, cautious: bool, large: bool) -> Any:
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.presolve_enable = settings.chordal_decomposition_enable = False
    settings.direct_solve_method = "auto" if large else "qdldl"
    settings.max_threads = int(large)  # One thread gives sums one order. The small method has no others.
    settings.input_sparse_dropzeros = large  # A parameter has a cell for each entry, even of a one-hot row.
    settings.tol_gap_abs, settings.tol_gap_rel, settings.tol_feas = tolerance, 0.0, min(tolerance, 1e-2)
    settings.tol_ktratio = max(1e-6, min(tolerance, 1e-2))
    # Refinement is a third of the time, and only a second try needs it.
    settings.iterative_refinement_enable = again
    if cautious:
        settings.max_step_fraction, settings.static_regularization_constant = 0.8, 1e-11
    return settings


class Clarabel(Program):
    claims: ClassVar = {"Solved": "", "PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.cones = [clarabel.ZeroConeT(self.totals[ZERO]), clarabel.NonnegativeConeT(self.totals[NONNEG])]
        for kind, size, alpha in zip(
            *(k[self.kinds > NONNEG].tolist() for k in (self.kinds, self.sizes, self.exponents)), strict=True
        ):
            self.cones.append(
                clarabel.SecondOrderConeT(size) if kind == SOC
                else clarabel.PSDTriangleConeT(isqrt(2 * size)) if kind == PSD
                else clarabel.ExponentialConeT() if kind == EXP
                else clarabel.PowerConeT(alpha)
            )  # fmt: skip
        # Clarabel reads lists much faster than arrays.
        self.patterns = [(M.shape, M.indptr.tolist(), M.indices.tolist()) for M in (self.P, self.A)]

    def reorder(self, starts: Array) -> None:
        for start, size in zip(*(k[self.stack.kinds == PSD] for k in (starts, self.stack.sizes)), strict=True):
            row, column = np.triu_indices(isqrt(2 * size))
            self.place[start : start + size] = self.place[start] + column * (column + 1) // 2 + row

    def call(self, A: Array, b: Array, c: Array, P: Array, tolerance: float, earlier: Raw | None) -> tuple[Any, ...]:
        settings = _clarabel_settings(tolerance, earlier is not None, bool(earlier and earlier.claim), len(A) > _LARGE)
        square, rows = _Lists(P.tolist(), *self.patterns[0]), _Lists(A.tolist(), *self.patterns[1])
        found = clarabel.DefaultSolver(square, c.tolist(), rows, b.tolist(), self.cones, settings).solve()
        return np.array(found.x), np.array(found.z), found.iterations, self.claims.get(str(found.status), "stuck"), None


class Scs(Program):
    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.cones = {
            "z": self.totals[ZERO],
            "l": self.totals[NONNEG],
            "q": self.sizes[self.kinds == SOC].tolist(),
            "s": [isqrt(2 * size) for size in self.sizes[self.kinds == PSD]],
            "ep": self.totals[EXP],
            "p": self.exponents[self.kinds == POWER].tolist(),
        }
        self.A.has_sorted_indices = self.P.has_sorted_indices = True

    def call(self, A: Array, b: Array, c: Array, P: Array, tolerance: float, earlier: Raw | None) -> tuple[Any, ...]:
        data = {"A": with_values(self.A, A), "b": b, "c": c, "P": with_values(self.P, P) if len(P) else None}
        limit = min(max(20_000_000 // (len(A) + 1), 500), 5000)
        options = {"eps_abs": tolerance, "eps_rel": 0.0, "max_iters": limit, "linear_solver": "qdldl", "verbose": False}
        start = {} if earlier is None or earlier.claim else {name: earlier.state[name] for name in "xys"}
        try:
            with ONE_AT_A_TIME, Silence():
                found = scs.SCS(data, self.cones, **options).solve(warm_start=bool(start), **start)
        except ValueError:  # Its factorisation failed, as on numbers near overflow.
            return np.full(len(c), np.nan), np.zeros(len(b)), 0, "stuck"
        if found["info"]["status_val"] == scs.SIGINT:
            raise KeyboardInterrupt
        claim = {scs.SOLVED: "", scs.INFEASIBLE: "infeasible", scs.UNBOUNDED: "unbounded"}.get(
            found["info"]["status_val"], "stuck"
        )
        return found["x"], found["y"], found["info"]["iter"], claim, found


class Ecos(Program):
    quadratic = False

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        self.cones = {"l": self.totals[NONNEG], "q": self.sizes[self.kinds == SOC].tolist(), "e": self.totals[EXP]}
        equalities = self.totals[ZERO]
        self.equal = self.A.indices < equalities
        self.G, self.E = self.A[equalities:], self.A[:equalities]

    def reorder(self, starts: Array) -> None:
        starts = starts[self.stack.kinds == EXP]
        self.place[starts + 1] += 1
        self.place[starts + 2] -= 1

    @property
    def supported(self) -> bool:
        return not (self.totals[PSD] or self.totals[POWER]) and self.G.nnz > 0

    def call(self, A: Array, b: Array, c: Array, P: Array, tolerance: float, earlier: Raw | None) -> tuple[Any, ...]:
        import ecos

        split = self.totals[ZERO]
        equalities = (with_values(self.E, A[self.equal]), b[:split]) if split else ()
        options = {"abstol": tolerance, "reltol": 1e-15, "feastol": min(tolerance, 1e-2), "verbose": False}
        with ONE_AT_A_TIME:
            found = ecos.solve(c, with_values(self.G, A[~self.equal]), b[split:], self.cones, *equalities, **options)
            # ECOS takes Ctrl-C for itself, and does not report one that comes in its last iteration.
            if found["info"]["exitFlag"] == -4 or ecos_interrupted()():
                raise KeyboardInterrupt
        claim = {0: "", 1: "infeasible", 2: "unbounded"}.get(found["info"]["exitFlag"], "stuck")
        return found["x"], np.concatenate([found["y"], found["z"]]), found["info"]["iter"], claim


#: The installed solvers, in the order in which they take over from each other.
SOLVERS: dict[str, type[Program]] = {"clarabel": Clarabel, "scs": Scs} | ({"ecos": Ecos} if find_spec("ecos") else {})
