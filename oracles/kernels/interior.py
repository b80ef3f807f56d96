"""Losses on a polytope, and wide problems with kinks: a primal-dual interior-point method on dense rows.

Kinked losses, the l1 penalty and every constraint are all kinks: see central_path.py. The count of steps hardly grows
with the problem, where Newton's method finds its kinks a few at a time. But it gains nothing from a good start.
"""

from collections.abc import Iterator
from math import inf

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.internals import gram_factor
from regretlab.convex.jit import unchecked
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.oracles.accuracy import ROUNDING, enough
from regretlab.oracles.kernels.facets import Facets
from regretlab.oracles.kernels.interior_bound import Bound, Certifier
from regretlab.oracles.kernels.interior_start import Start, start_at
from regretlab.oracles.kernels.interior_step import linearise, take_step
from regretlab.oracles.kernels.minorant import finish_answer
from regretlab.oracles.kernels.newton import AIM, PROGRESS
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed

_MOST_STEPS, _MOST_STALLS = 100, 3
_NEAR = 1e-9  # At delta = 0, the gap is measured once the method expects it to be this share of the scale.
# Where the minimisers reach to infinity, so does the central path. Damping, which falls with the gap, holds w back.
_DAMPING, _LEAST_DAMPING = 0.1, 1e-12
_RIDGE = 1e-14  # This share of the diagonal outweighs rounding, so that the factorisation goes through.


def suits_interior(problem: Packed) -> bool:
    """Whether the problem has only squares, smooth losses and known kinks, on a box or a ball."""
    form, link = problem.form, problem.link
    if link.spring or link.multiclass or (link.rough and not link.piecewise):
        return False
    return (form.region.is_box or form.region.is_ball) and takes_l2(form.regularizer)


@np.errstate(all="ignore")
def interior(problem: Packed, facets: Facets, delta: float, start: Array, answer: Answer) -> Outcome:
    """The answer is the point with the least gap met. The problem has no `gram`, and its `scale` is 1."""
    problem, form = _with_dense_rows(problem), problem.form
    # With no curvature there may be many minimisers. Each search would end farther out than the one it started from.
    state = start_at(problem, facets, start if form.a + form.l2 > 0 else facets.centre)
    certifier, best = Certifier(problem, facets, state), Bound(start, inf, 0.0, problem.theta, -inf)
    scale, fine_scale = 0.0, min(state.magnitude, 1.0)
    steps = stalls = 0
    for expected in _steps(problem, state):
        steps += 1
        near = expected <= max(_NEAR * fine_scale, ROUNDING * state.magnitude, best.rounding)
        if not (near or expected <= delta):
            continue
        bound = certifier.bound()
        stalls = stalls + 1 if near and not bound.gap < PROGRESS * best.gap else 0
        if bound.gap < best.gap:
            best = bound
            answer.point[:], answer.slope[:] = bound.point, bound.slope
            scale, fine_scale = finish_answer(problem, start, answer, bound.rounding / ROUNDING + state.resting)
        if best.gap <= max(delta, AIM * fine_scale + 2 * best.rounding) or stalls > _MOST_STALLS:
            break
    return Outcome(best.gap, enough(min(scale, 1.0), best.rounding), best.minimum, False, steps)


def _with_dense_rows(problem: Packed) -> Packed:
    """Only the losses that have a weight are kept."""
    kept = np.flatnonzero(problem.weights)
    X = problem.X if len(kept) == len(problem.y) else problem.X[kept]
    dense = X if isinstance(X, np.ndarray) else X.toarray()
    return problem._replace(X=frozen(dense), y=frozen(problem.y[kept]), weights=problem.weights[kept])


def _steps(problem: Packed, state: Start) -> Iterator[float]:
    """Take steps for as long as that is possible, and yield the gap that the method expects after each."""
    system, path = state.system, state.path
    shorter = system.S if len(system.S) < len(system.w) else system.S.T
    unchecked(linearise)(problem, system, path, _DAMPING)
    for _ in range(_MOST_STEPS):
        U = gram_factor(shorter, _RIDGE)
        expected = inf if U is None else unchecked(take_step)(problem, system, path, U)
        if not expected < inf:
            return
        damping = max(_DAMPING * min(expected / state.magnitude, 1.0), _LEAST_DAMPING)
        unchecked(linearise)(problem, system, path, damping)
        yield expected
