"""The order in which methods try a problem with many losses. Each is fast where another may crawl or stall."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.losses.link import has_kinks
from regretlab.oracles.accuracy import accepted
from regretlab.oracles.kernels.costs import Costs, costs_if_interior_pays
from regretlab.oracles.kernels.descent import descend
from regretlab.oracles.kernels.facets import facets_of_region
from regretlab.oracles.kernels.interior import interior
from regretlab.oracles.kernels.model import MOST_MOVING, is_separable
from regretlab.oracles.kernels.packed import FAILED, NO_BUDGET, Answer, Outcome, Packed, blank_answer, small_workspace
from regretlab.oracles.kernels.screening import plain_newton, screened_newton

Attempt = Callable[[Packed, float, Array, Answer], Outcome]

_NEARLY = 1000  # Within this factor of the aim, a first-order method would not improve on Newton's.
_QUICK_NONZEROS = 100_000  # A cone solver takes about a second for this many.
_MOST_KINKED = 80  # Each kinked loss may keep one coordinate moving, so many of them fill the working set.
# With no curvature, from this dimension and up to this many losses for each coordinate, interior steps find the kinks
# sooner than Newton's.
_WIDE, _ROWS_A_COORDINATE = 64, 40
# Newton's method factorises a row for each coordinate that moves, and the other only one for each loss. That pays from
# this dimension, with this many coordinates for each loss, unless l1 holds most of them.
_COSTLY_FACTOR, _COORDINATES_A_ROW = 120, 8


def by_newton(problem: Packed, delta: float, start: Array, answer: Answer) -> Outcome:
    """For a problem that is narrow enough for Newton's method."""
    return _best(_narrow_attempts(problem), problem, delta, start, answer)


def by_descent(problem: Packed, delta: float, start: Array, answer: Answer) -> Outcome:
    """For any other."""
    if _may_stay_sparse(problem, start):
        outcome = plain_newton(problem, delta, start, answer)
        if accepted(outcome.gap, delta, _NEARLY * outcome.enough):
            return outcome
    return _best(_wide_attempts(problem, delta), problem, delta, start, answer)


def _narrow_attempts(problem: Packed) -> Iterator[Attempt]:
    form, (rows, dim) = problem.form, problem.X.shape
    flat = has_kinks(problem.link) and not form.a + form.l2 > 0
    few_rows = dim >= _COSTLY_FACTOR and _COORDINATES_A_ROW * rows <= dim and not form.l1
    interior_first = few_rows or (flat and dim >= _WIDE and rows <= _ROWS_A_COORDINATE * dim)
    if not interior_first:
        yield screened_newton
    if _interior_costs(problem) is not None:
        yield _interior
    if interior_first:
        yield screened_newton


def _wide_attempts(problem: Packed, delta: float) -> Iterator[Attempt]:
    if (costs := _interior_costs(problem)) is not None:
        # The first-order method is far quicker or far slower, so it gets as much time as the other would take.
        yield partial(_descend, budget=int(costs.interior / costs.first_order_step))
        yield _interior
    if delta or not _suits_a_cone_solver(problem):
        yield _descend


def _interior_costs(problem: Packed) -> Costs | None:
    return costs_if_interior_pays(problem, facets_of_region(problem.form.region))


def _best(attempts: Iterable[Attempt], problem: Packed, delta: float, start: Array, answer: Answer) -> Outcome:
    """The first answer that stands, or else the one with the least gap; with the iterations of them all."""
    best, iterations = FAILED, 0
    for attempt in attempts:
        found = blank_answer(len(start))
        outcome = attempt(problem, delta, start, found)
        iterations += outcome.iterations
        stands = accepted(outcome.gap, delta, outcome.enough)
        if stands or outcome.gap < best.gap:
            best = outcome
            answer.point[:], answer.mirror[:], answer.slope[:] = found
        if stands:
            break
    return best._replace(iterations=iterations)


def _interior(problem: Packed, delta: float, start: Array, answer: Answer) -> Outcome:
    return interior(problem, facets_of_region(problem.form.region), delta, start, answer)


def _descend(problem: Packed, delta: float, start: Array, answer: Answer, budget: int = NO_BUDGET) -> Outcome:
    return descend(problem, delta, start, answer, small_workspace(len(start), budget))


def _may_stay_sparse(problem: Packed, start: Array) -> bool:
    """Whether l1 may keep so few coordinates moving that Newton's method suits any dimension."""
    if has_kinks(problem.link) and len(problem.y) > _MOST_KINKED:
        return False
    return problem.form.l1 > 0 and is_separable(problem.form) and bool(np.count_nonzero(start) < MOST_MOVING)


def _suits_a_cone_solver(problem: Packed) -> bool:
    """On a linear program, a first-order method may take all its steps and still leave it to a cone solver."""
    form = problem.form
    linear_program = problem.link.kinked and form.region.is_box and not form.a + form.l2 > 0
    return linear_program and (problem.X != 0).sum() <= _QUICK_NONZEROS
