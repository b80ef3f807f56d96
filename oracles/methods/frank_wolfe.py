"""The Frank-Wolfe method, from the last point. It never projects.

Each step finds the point of the set where the objective's tangent at w is least, and searches the line to it. An l1
penalty is kept whole beside the tangent. The rest must be smooth: at a kink the method may stop short.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, NoSubgradientError
from regretlab.convex.penalties import L1
from regretlab.oracles.bounding import is_bounded, lacks_diameter
from regretlab.oracles.solver import Proposal
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

# A step may pass the line's minimum until the objective rises at this share of its first rate of descent.
_WOLFE = 0.01
_MOST_SHRINKING = 0.1  # One trial cuts the step to no less than this share.
_SHORTEST = 1e-12  # The search gives up at this share of the line.


def frank_wolfe(problem: Subproblem, delta: float, start: Array, budget: int | None) -> Iterator[Proposal]:
    """One point a step, until no step descends."""
    if not is_bounded(problem.domain):
        advice = ", or declare the set's diameter=" if lacks_diameter(problem.domain) else ""
        raise InputError(f"the solver 'frank-wolfe' needs a bounded set; name 'gradient'{advice}")
    l1 = L1(problem.b * problem.penalty.l1)
    smooth = replace(problem, penalty=problem.penalty.without_l1())
    w, gradient = start, smooth.subgradient(start)
    if not np.isfinite(gradient).all():
        raise NoSubgradientError("the solver 'frank-wolfe' needs a subgradient of the objective at the last point")
    moved = True
    while moved:
        vertex = minimise(Subproblem(problem.domain, gradient, b=1.0, penalty=l1), 0.0, w).point
        # The l1 term is convex, so along the line it stays below its chord.
        chord = l1.l1 * float(abs(vertex).sum() - abs(w).sum()) if l1 else 0.0
        found = _line_search(smooth, w, gradient, vertex - w, chord)
        if moved := found is not None:
            w, gradient = found
        yield Proposal(w)


def _line_search(
    smooth: Subproblem, w: Array, gradient: Array, direction: Array, chord: float
) -> tuple[Array, Array] | None:
    """A point near the line's minimum and the gradient there, by secants of the slope. One is exact for a quadratic."""
    descent, fraction = -(gradient @ direction + chord), 1.0
    while descent > 0 and fraction > _SHORTEST:
        trial = w + fraction * direction
        gradient = smooth.subgradient(trial)
        if not np.isfinite(gradient).all():  # As at a vertex, for a barrier.
            fraction /= 2
        elif (slope := gradient @ direction + chord) > _WOLFE * descent:
            fraction *= max(descent / (descent + slope), _MOST_SHRINKING)
        else:
            return trial, gradient
    return None
