"""Subproblems with no loss and yet no closed form: in a full metric, or on a polytope. Each may be declined."""

from math import inf

import numpy as np

from regretlab.convex.arrays import Array, contiguous
from regretlab.convex.jit import unchecked
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Mahalanobis
from regretlab.oracles.accuracy import ROUNDING, enough, strength, unit
from regretlab.oracles.bounding import outer_box
from regretlab.oracles.closed_form import closed_part, kernel_form
from regretlab.oracles.kernels.full_metric import full_metric_step
from regretlab.oracles.kernels.packed import NAME, NO_VECTOR, Answer
from regretlab.oracles.kernels.polytope import polytope_step, projector_for, space_around, step_in_metric, walls_of
from regretlab.oracles.solver import Certificate, Minorant, Proposal
from regretlab.oracles.subproblem import Subproblem


def in_full_metric(problem: Subproblem, R: Mahalanobis, start: Array) -> Proposal | None:
    """On a box, a ball, the simplex or the l1 ball."""
    form = kernel_form(problem.domain, R, 0.0, problem.penalty, problem.b)
    if form is None or not form.region.has_metric_steps:
        return None
    R.require_size(len(start))
    theta, w, mirror = contiguous(problem.theta), np.array(start, float), np.empty(len(start))
    step = unchecked(full_metric_step)
    gap, enough, residual, value, steps = step(form, problem.a, contiguous(R.Q), contiguous(R.factor), theta, w, mirror)
    if gap == inf:
        return None
    return Proposal(w, steps, NAME, Certificate(w, mirror, gap, gap <= enough, Minorant(form, theta, value), residual))


def on_polytope(problem: Subproblem, start: Array) -> Proposal | None:
    """With a Euclidean R and any `L2`, or with a `Mahalanobis` R alone."""
    domain, R, dim = problem.domain, problem.regularizer, len(start)
    if problem.a and behaves_as(R, Mahalanobis):
        return None if problem.b and problem.penalty else _on_polytope_in_metric(problem, R, start)
    form = kernel_form(space_around(domain), R, problem.a, problem.penalty, problem.b)
    projector = projector_for(domain, form)
    if form is None or projector is None:
        return None
    answer, curvature = Answer(np.empty(dim), np.empty(dim), NO_VECTOR), form.a + form.l2
    outcome = unchecked(polytope_step)(projector, contiguous(problem.theta), curvature, 0.0, contiguous(start), answer)
    if outcome.gap == inf:
        return None
    # With the multipliers' terms, theta becomes the slope whose step is w. Over a box, that bounds others' residuals.
    w, boxed = answer.point, closed_part(problem, outer_box(domain))
    minorant = Minorant(boxed, -curvature * w, headroom=outcome.gap - curvature * float(w @ w) / 2)
    return Proposal(
        w, outcome.iterations, NAME, Certificate(w, answer.mirror, outcome.gap, True, minorant, outcome.gap)
    )


def _on_polytope_in_metric(problem: Subproblem, R: Mahalanobis, start: Array) -> Proposal | None:
    domain, a = problem.domain, problem.a
    R.require_size(len(start))
    walls = walls_of(domain)
    found = None if walls is None else step_in_metric(walls, R, problem.theta / a, start)
    if found is None:
        return None
    w, mirror, gap, rounding = found.point, found.mirror, a * found.gap, a * found.rounding
    scale = min(unit(rounding / ROUNDING, strength(a, mirror, w, problem.theta, start), len(w)), 1.0)
    minorant = Minorant(closed_part(problem, outer_box(domain)), a * found.slope, problem.value(w) - a * found.offset)
    return Proposal(w, found.steps, NAME, Certificate(w, mirror, gap, gap <= enough(scale, rounding), minorant))
