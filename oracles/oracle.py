"""The oracle: it solves a subproblem to a certified gap, and never knows which algorithm asked."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Literal

import numpy as np

from regretlab.convex.arrays import Array, count, floats
from regretlab.convex.errors import InputError, RegretlabError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import FiniteSet
from regretlab.oracles import cutting
from regretlab.oracles.bounding import bounding_set, central_point
from regretlab.oracles.closed_form import closed_part, mirror_at, residual
from regretlab.oracles.conic import route as conic
from regretlab.oracles.conic.solvers import SOLVERS
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.spending import ADVERSARIAL, LAZY, MODES, gaussian, spender
from regretlab.oracles.subproblem import Solution, Subproblem

_LARGEST_RETRY = 2_000_000  # Nonzeros of data above which a kernel's best answer is not retried through CVXPY.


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

    solver: Literal["auto", "scs", "ecos", "clarabel"] = "auto"
    delta: ScheduleLike = 0.0
    spend: Literal["random", "lazy", "adversarial"] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.solver, str):
            object.__setattr__(self, "solver", self.solver.lower())
        if self.solver not in ("auto", "scs", "ecos", "clarabel"):
            raise InputError(f"solver must be 'auto', 'scs', 'ecos' or 'clarabel', not {self.solver!r}")
        if self.spend not in MODES:
            raise InputError(f"spend must be None, 'random', 'lazy' or 'adversarial', not {self.spend!r}")
        if count(self.seed, "seed", least=0) >= 2**53:
            raise InputError("seed must be below 2**53")
        object.__setattr__(self, "delta", self.deltas.rule)

    @cached_property
    def deltas(self) -> Schedule:
        return Schedule(self.delta, "delta", or_zero=True)

    def _require_installed(self) -> None:
        """Refuse a solver that is missing. Making the oracle does not, so that any saved game opens."""
        if self.solver != "auto" and self.solver not in SOLVERS:
            raise InputError(
                f"the solver {self.solver!r} is not installed, as it has no wheel for this Python or processor; "
                f"name 'clarabel' or 'scs', or run `pip install {self.solver}`, which needs a C compiler"
            )

    def solve(self, problem: Subproblem, t: int = 1, start: Array | None = None) -> Solution:
        """Solve a subproblem to delta_t. `start` is a point of the set, and the target of "lazy"."""
        start = central_point(problem.domain) if start is None else floats(start, "start")
        return self.update(problem.checked(), t, self.deltas(t), start, None)

    def update(self, problem: Subproblem, t: int, delta: float, start: Array, ahead: Losses | None) -> Solution:
        """`solve` for a game. `ahead` is the next loss, where that is known."""
        self._require_installed()
        problem, mode = problem.simplified(), MODES.index(self.spend)
        if not (mode and delta) or type(problem.domain) is FiniteSet:
            return minimise(problem, delta, start, self.solver)
        found = minimise(problem, 0.0 if self.solver == "auto" else delta / 100, start, self.solver)
        guide = start if mode == LAZY else np.zeros(len(start))
        if mode == ADVERSARIAL:
            guide = guide if ahead is None else ahead.subgradient(found.point)
        elif mode != LAZY:
            gaussian(self.seed, t, guide)
        w = found.point.copy()
        gap = _spend(problem, mode, delta, found.gap, w, guide, np.empty((4, len(w))))
        return _moved(problem, replace(found, gap=gap), w)

    def __repr__(self) -> str:
        spending = f", spend={self.spend!r}, seed={self.seed}" if self.spend else ""
        return f"Oracle({self.solver!r}, delta={self.deltas!r}{spending})"


def minimise(problem: Subproblem, delta: float, start: Array, solver: str = "auto", *, share: float = 0.0) -> Solution:
    """Solve a simplified subproblem by the route that `solver` and its structure call for.

    With "auto", a gap that is within this `share` of the objective is not worth another solver's time.
    """
    if type(problem.domain) is FiniteSet:
        best = min(problem.domain.points, key=problem.value)
        return Solution(best, mirror_at(problem.regularizer, best), 0.0, inf, 0, "kernel")
    if problem.losses is not None and problem.losses.opaque:
        bound, w = cutting.solve(problem, delta, start, solver, minimise)
        return _moved(problem, bound, w, again=True)
    if solver != "auto":
        return conic.solve(problem, bounding_set(problem.domain), solver, delta, start)
    found = kernels.solve(problem, delta, start)
    if found is not None and not _worth_retrying(problem, found, delta, share):
        return found
    try:
        other = conic.solve(problem, bounding_set(problem.domain), "clarabel", delta, start, share)
    except RegretlabError:
        if found is None or found.gap == inf:
            raise
        return found
    if found is None:
        return other
    better = min(found, other, key=lambda answer: answer.gap)
    return replace(better, iterations=found.iterations + other.iterations, exact=other.exact)


def _worth_retrying(problem: Subproblem, found: Solution, delta: float, share: float) -> bool:
    if found.exact or found.gap <= delta or (share and found.gap <= share * abs(problem.value(found.point))):
        return False
    return not isinstance(problem.losses, Rows) or problem.losses.nonzeros <= _LARGEST_RETRY


def _moved(problem: Subproblem, found: Solution, w: Array, again: bool = False) -> Solution:
    """The solution at another point, with the mirror and the residual that belong there."""
    same = np.array_equal(w, found.point)
    if same and not again:
        return found
    mirror, bound = found.mirror if same else mirror_at(problem.regularizer, w, found.mirror), inf
    if problem.a and found.minorant is not None:
        part = closed_part(problem, bounding_set(problem.domain))
        bound = residual(problem, part, found.minorant, w, mirror, problem.value(w))
    return replace(found, point=w, mirror=mirror, residual=bound)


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
