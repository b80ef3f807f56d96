"""The oracle: it solves a subproblem to a certified gap, and never knows which algorithm asked."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from regretlab.convex.arrays import Array, count, one_of
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.parts import behaves_as
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import FiniteSet
from regretlab.oracles.bounding import bounding_set, central_point
from regretlab.oracles.certify import moved, residual
from regretlab.oracles.conic import solvers as cone
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.solver import Certificate
from regretlab.oracles.solvers import SOLVERS, best_proposal, minimise
from regretlab.oracles.spending import MODES, WORK_ROWS, Spending, spender
from regretlab.oracles.subproblem import Subproblem

_BEFORE_SPENDING = 0.01  # The share of delta that a named solver may use, if the rest is to be spent on purpose.


@dataclass(eq=False, slots=True)
class Solution:
    """A point of the set whose objective is at most `gap` above the minimum.

    Attributes:
        mirror: The gradient of R at the point, right even where an entropic weight underflows.
        residual: E of bound C: f(u) >= f(point) + a D_R(u, point) - residual for every u in the set.
        exact: Whether the gap is as small as delta = 0 promises, on this problem's own scale.
    """

    point: Array
    mirror: Array
    gap: float
    residual: float
    iterations: int
    solver: str
    exact: bool = True


@dataclass(frozen=True, eq=False)
class Oracle:
    """Solves each round's argmin to within delta_t of its minimum, and proves it.

    Args:
        solver: "auto" takes the fastest route. "scs", "ecos" and "clarabel" solve the CVXPY problem.
        delta: The additive error allowed: a number, an array or a function of t. 0 means as exact as
            can be certified.
        spend: None leaves the error to the solver. "random", "lazy" and "adversarial" use all of delta:
            in a seeded direction, toward the last point, or toward the worst point for the next loss.
        seed: Seeds "random".

    >>> from regretlab import Simplex
    >>> Oracle().solve(Subproblem(Simplex(3), theta=[-0.9, -0.6, 0.5], a=1)).point
    array([0.65, 0.35, 0.  ])
    """

    solver: str = "auto"
    delta: ScheduleLike = 0.0
    spend: Literal["random", "lazy", "adversarial"] | None = None
    seed: int = 0
    defined_by: ClassVar[tuple[str, ...]] = ("update",)

    def __post_init__(self) -> None:
        if isinstance(self.solver, str):
            object.__setattr__(self, "solver", self.solver.lower())
        one_of(self.solver, SOLVERS, "solver")
        one_of(self.spend, (None, *MODES), "spend")  # type: ignore[arg-type]
        if count(self.seed, "seed", least=0) >= 2**53:
            raise InputError("seed must be below 2**53")
        object.__setattr__(self, "delta", self.deltas.rule)

    @cached_property
    def deltas(self) -> Schedule:
        return Schedule(self.delta, "delta", or_zero=True)

    @cached_property
    def spending(self) -> Spending | None:
        if self.spend is None:
            return None
        return Spending(lazy=self.spend == "lazy", adversarial=self.spend == "adversarial", seed=int(self.seed))

    def _require_installed(self) -> None:
        """Refuse a solver that is missing. Making the oracle does not, so that any saved game opens."""
        if self.solver == "ecos" and self.solver not in cone.SOLVERS:
            raise InputError(
                f"the solver {self.solver!r} is not installed, as it has no wheel for this Python or processor; "
                f"name 'clarabel' or 'scs', or run `pip install {self.solver}`, which needs a C compiler"
            )

    def solve(self, problem: Subproblem, t: int = 1, start: Array | None = None) -> Solution:
        """Solve a subproblem to delta_t. `start` is a point of the set, and the target of "lazy"."""
        problem = problem.checked()
        start = central_point(problem.domain) if start is None else problem.checked_start(start)
        return self.update(problem, t, self.deltas(t), start, None)

    def update(self, problem: Subproblem, t: int, delta: float, start: Array, ahead: Losses | None) -> Solution:
        """`solve` for a game. `ahead` is the next loss, where that is known."""
        self._require_installed()
        problem, solver = problem.simplified(), SOLVERS[self.solver]
        if self.spending is None or not delta or behaves_as(problem.domain, FiniteSet):
            proposal = best_proposal(solver, problem, delta, start)
            found = proposal.proved
        else:
            proposal = best_proposal(solver, problem, 0.0 if self.solver == "auto" else _BEFORE_SPENDING * delta, start)
            found = _spent(problem, self.spending, t, delta, proposal.proved, start, ahead)
        return Solution(
            point=found.point,
            mirror=found.mirror,
            gap=found.gap,
            residual=residual(problem, found),
            iterations=proposal.iterations,
            solver=proposal.solver or self.solver,
            exact=found.exact,
        )

    def __repr__(self) -> str:
        spending = f", spend={self.spend!r}, seed={self.seed}" if self.spend else ""
        return f"Oracle({self.solver!r}, delta={self.deltas!r}{spending})"


def _spent(
    problem: Subproblem,
    spending: Spending,
    t: int,
    delta: float,
    found: Certificate,
    start: Array,
    ahead: Losses | None,
) -> Certificate:
    w = found.point.copy()
    next_gradient = ahead.subgradient(w) if spending.adversarial and ahead is not None else np.zeros(len(w))
    work = np.empty((WORK_ROWS, len(w)))
    gap, has_moved = _spend(problem, problem.a, spending, t, delta, found.gap, w, start, next_gradient, work)
    return moved(problem, found, w, gap) if has_moved else found


def _project(problem: Subproblem, point: Array, out: Array, spare: Array) -> None:
    domain = problem.domain
    if not bounding_set(domain).bounded:  # The answer may be far away too, and a solver would call that unbounded.
        near = nearest_point(domain, point)
        out[:] = central_point(domain) if near is None else near
        return
    # Scaled down, a far point is a linear objective with a slight pull to the origin.
    scale = 1 / max(1.0, float(abs(point).max()))
    out[:] = minimise(Subproblem(domain, -scale * point, a=scale), 0.0, central_point(domain)).point


_spend = spender(Subproblem.value, _project)
