"""The oracle: it solves a subproblem to a certified gap, and never knows which algorithm asked."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import perf_counter
from typing import Any, ClassVar, Literal

import numpy as np

from regretlab.convex.arrays import Array, count, one_of
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.losses import Losses
from regretlab.convex.parts import behaves_as
from regretlab.convex.schedules import Budget, Schedule, ScheduleLike
from regretlab.convex.sets import FiniteSet
from regretlab.convex.shapes import Shape, shaped
from regretlab.oracles.bounding import central_point, outer_box
from regretlab.oracles.certify import moved, residual
from regretlab.oracles.measuring import Reference
from regretlab.oracles.methods import method_named, own
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.solver import Certificate, Proposal
from regretlab.oracles.solvers import SOLVERS, best_proposal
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
        solver_seconds, certificate_seconds: The time that went to finding the point, and to all the rest.
        lifted: The values at the point of terms with inner variables, where the solve gave them.
    """

    point: Array
    mirror: Array
    gap: float
    residual: float
    iterations: int
    solver: str
    exact: bool = True
    solver_seconds: float = 0.0
    certificate_seconds: float = 0.0
    lifted: dict[Lifted, float] | None = field(default=None, repr=False)

    def in_shape(self, shape: Shape) -> "Solution":
        """The solution as a user sees it."""
        return replace(self, point=shaped(self.point, shape), mirror=shaped(self.mirror, shape)) if shape[1:] else self


@dataclass(frozen=True, eq=False)
class Oracle:
    """Solves each round's argmin to within delta_t of its minimum, and proves it.

    Args:
        solver: "auto" takes the fastest route. "scs", "ecos", "clarabel" and any other solver that CVXPY has installed
            solve the CVXPY problem. "gradient" and "frank-wolfe" are first-order methods that start from the last
            point. Your own is a `function(problem, start)` that returns a point, or yields better and better ones.
        delta: The additive error allowed: a number, an array or a function of t. 0 means as exact as can be
            certified; but with a budget or your own solver it promises nothing, and the errors are only measured.
        spend: None leaves the error to the solver. "random", "lazy" and "adversarial" use all of delta:
            in a seeded direction, toward the last point, or toward the worst point for the next loss.
        seed: Seeds "random".
        iterations: The budget of each solve: a whole number, an array or a function of t.

    >>> from regretlab import Simplex
    >>> Oracle().solve(Subproblem(Simplex(3), theta=[-0.9, -0.6, 0.5], a=1)).point
    array([0.65, 0.35, 0.  ])
    >>> def halve(problem, w):
    ...     while True:
    ...         yield (w := problem.domain.project(w - problem.subgradient(w) / 2))
    >>> round(Oracle(halve, iterations=2).solve(Subproblem(Simplex(2), theta=[-0.4, 0.4], a=1)).gap, 9)
    0.01
    """

    solver: str | Callable[[Subproblem, Array], Any] = "auto"
    delta: ScheduleLike = 0.0
    spend: Literal["random", "lazy", "adversarial"] | None = None
    seed: int = 0
    iterations: ScheduleLike | None = None
    defined_by: ClassVar[tuple[str, ...]] = ("update",)

    def __post_init__(self) -> None:
        if isinstance(self.solver, str):
            object.__setattr__(self, "solver", self.solver.lower())
        if not callable(self.solver):
            method_named(self.solver)  # A mistake shows now, and not in the first round.
        one_of(self.spend, (None, *MODES), "spend")  # type: ignore[arg-type]
        if count(self.seed, "seed", least=0) >= 2**53:
            raise InputError("seed must be below 2**53")
        object.__setattr__(self, "delta", self.deltas.rule)
        if self.budgets is not None:
            object.__setattr__(self, "iterations", self.budgets.rule)

    @cached_property
    def name(self) -> str:
        """The solver's name."""
        return self.solver if isinstance(self.solver, str) else own.name_of(self.solver)

    @cached_property
    def promises(self) -> bool:
        """Whether an update can miss its delta. If not, a game's `deltas` are its gaps."""
        open_ended = callable(self.solver) or self.budgets is not None
        return not (open_ended and isinstance(self.delta, float) and self.delta == 0)

    @cached_property
    def budgets(self) -> Budget | None:
        return None if self.iterations is None else Budget(self.iterations)

    @cached_property
    def deltas(self) -> Schedule:
        return Schedule(self.delta, "delta", or_zero=True)

    @cached_property
    def spending(self) -> Spending | None:
        if self.spend is None:
            return None
        return Spending(lazy=self.spend == "lazy", adversarial=self.spend == "adversarial", seed=int(self.seed))

    def solve(self, problem: Subproblem, t: int = 1, start: Array | None = None) -> Solution:
        """Solve a subproblem to delta_t. `start` is a point of the set, and the target of "lazy"."""
        problem = problem.checked()
        start = central_point(problem.domain) if start is None else problem.checked_start(start)
        return self.update(problem, t, self.deltas(t), start, None).in_shape(problem.domain.shape)

    def update(self, problem: Subproblem, t: int, delta: float, start: Array, ahead: Losses | None) -> Solution:
        """`solve` for a game. `ahead` is the next loss, where that is known."""
        began, simplified = perf_counter(), problem.simplified()
        spending = self.spending if delta and not behaves_as(problem.domain, FiniteSet) else None
        asked = delta if spending is None else 0.0 if self.solver == "auto" else _BEFORE_SPENDING * delta
        if self.budgets is None and self.name in SOLVERS and not callable(self.solver):
            proposal = best_proposal(SOLVERS[self.name], simplified, asked, start)
        else:
            proposal = self._measured(problem, simplified, t, asked, start)
        solver_seconds = perf_counter() - began - proposal.certifying

        found = proposal.proved
        if spending is not None:
            found = _spent(simplified, spending, t, delta, found, start, ahead)
        return Solution(
            point=found.point,
            mirror=found.mirror,
            gap=found.gap,
            residual=residual(simplified, found),
            iterations=proposal.iterations,
            solver=proposal.solver or self.name,
            exact=found.exact,
            solver_seconds=solver_seconds,
            certificate_seconds=perf_counter() - began - solver_seconds,
            lifted=found.lifted,
        )

    def _measured(self, posed: Subproblem, simplified: Subproblem, t: int, delta: float, start: Array) -> Proposal:
        """The point at which a solver of bare points is stopped, with its gap."""
        budget = None if self.budgets is None else self.budgets.at(t)
        reference = Reference(simplified, start)
        if callable(self.solver):
            proposals = own.proposals(self.solver, posed, start, reference)
        else:
            proposals = method_named(self.solver)(simplified, delta, start.copy(), budget)
        return reference.follow(proposals, delta, budget)

    def __repr__(self) -> str:
        shown = [self.name if callable(self.solver) else repr(self.solver)]
        if self.promises:
            shown.append(f"delta={self.deltas!r}")
        if self.spend:
            shown.append(f"spend={self.spend!r}, seed={self.seed}")
        if self.budgets is not None:
            shown.append(f"iterations={self.budgets!r}")
        return f"Oracle({', '.join(shown)})"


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
    spend = _spend if problem.ceiling is None else _spend_lifted
    gap, has_moved = spend(problem, problem.a, spending, t, delta, found.gap, w, start, next_gradient, work)
    return moved(problem, found, w, gap) if has_moved else found


def _project(problem: Subproblem, point: Array, out: Array, spare: Array) -> None:
    domain = problem.domain
    if outer_box(domain).bounded:
        out[:] = domain.project(point)
    else:  # The answer may be far away too, and a solver would call that unbounded.
        near = nearest_point(domain, point)
        out[:] = central_point(domain) if near is None else near


_spend = spender(Subproblem.value, _project)
# A loss's constraints hold to a tolerance. A point at the very end of that could be outside the next loss's domain.
_spend_lifted = spender(Subproblem.value, _project, margin=1e-4)
