"""Solving a subproblem through CVXPY's cone form, and naming the cause where that fails.

No solver is trusted. Its primal answer is projected on the set and evaluated, which bounds the minimum from above. Its
dual answer is made into a minorant (certificate.py), which bounds it from below. search.py repeats that until the two
bounds (bracket.py) are within delta.
"""

from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import EmptySetError, InputError, SolverError, UnboundedError
from regretlab.convex.sets import SimpleSet, Space
from regretlab.oracles.conic.search import AUTO, Search, well_inside
from regretlab.oracles.conic.solvers import SOLVERS
from regretlab.oracles.conic.units import Units
from regretlab.oracles.solver import Proposal
from regretlab.oracles.subproblem import UNBOUNDED, Subproblem

_FAINT = 1e-22  # Beside the objective's own scale, a pull to the origin this weak holds back only an endless descent.
_ABYSS = 1e16  # A value this many times the objective's own scale below zero has left that scale behind.
_HELD = 1e-2  # The share of the whole descent that such a pull must be holding back.


def solve(
    problem: Subproblem, region: SimpleSet, solver: str, delta: float, start: Array | None, share: float = 0.0
) -> Proposal:
    """The best point found, with its certificate. Its gap is infinite if no lower bound was found.

    Args:
        region: The domain itself, or a box around it.
        start: A point of the set, if one is known.
        share: A gap within this share of the objective is not worth another solver.
    """
    search = Search(problem, region, delta, start, share)
    search.run(solver)
    if search.may_be_unbounded and start is not None:
        _settle_boundedness(search, solver, start)
    found = search.proposal()
    if found is not None:
        return _centred(search, solver, found) if search.scaled_down and search.bracket.short else found
    if "infeasible" not in search.claims:
        raise SolverError("no solver found a point of the set where the objective is finite")
    if start is None:
        raise EmptySetError("the set is empty: no point meets all of its constraints")
    raise InputError("the objective is infinite on the whole set")


def _settle_boundedness(search: Search, solver: str, start: Array) -> None:
    """Raise UnboundedError if the objective falls without end, and otherwise search on from near its minimum.

    A solver's word is not enough, as it says the same of a set that is only long and thin.
    """
    units = search.natural_units(start)
    found_far = _look_far(search, units, start)
    search.run(solver, stops_at_ray=False)
    only_rays = not found_far and set(search.claims) == {"unbounded"}
    if search.may_be_unbounded and (only_rays or search.bracket.value < -_ABYSS * (units.size or inf)):
        raise UnboundedError(UNBOUNDED)


def _look_far(search: Search, units: Units, start: Array) -> bool:
    """Solve with a faint pull to the origin, and say whether that gave an answer.

    If the pull is what stops the descent, there is no minimum.
    """
    problem = search.problem
    curvature = _FAINT * (units.size or 1.0) / units.lengths.max() ** 2
    far = _pulled(search, curvature, start)
    if not far.bracket.content and search.bracket.best is not None:  # The start may suggest units that are far off.
        again = _pulled(search, curvature, search.bracket.best.point)
        far = again if again.bracket.value < far.bracket.value and again.claims[-1:] != ["unbounded"] else far
    found = far.bracket.best
    if found is None or (found.point is start and "unbounded" in far.claims):
        if "unbounded" in search.claims:
            raise UnboundedError(UNBOUNDED)
        return False
    w, value = found.point, problem.value(found.point)
    held = curvature * float(w @ w)
    descent = problem.value(start) - value
    if held > _HELD * (descent if descent < inf else abs(value)) and held > _HELD**3 * units.size:
        raise UnboundedError(UNBOUNDED)
    search.bracket.offer(w, value, found.solver)
    return far.bracket.content or "unbounded" not in far.claims


def _pulled(search: Search, curvature: float, start: Array) -> Search:
    far = Search(search.problem.stiffened(curvature), search.region, 0.0, start)
    with suppress(InputError), np.errstate(over="ignore", invalid="ignore"):
        far.run("clarabel", others=False)
    return far


def _centred(search: Search, solver: str, found: Proposal) -> Proposal:
    """The answer to the program when it is centred on the point found and not scaled, unless that is clearly worse.

    Numbers may be large only because they are far from the origin. Scaling them down then loses the digits that
    place the point, and the rounding in the gap is too large to show it.
    """
    problem, region = search.problem, search.region
    if not search.logarithmic and well_inside(problem.domain, found.point):  # A far, large set would cost digits too.
        region = Space(len(found.point))
        problem = replace(problem, domain=region)
    centred = Search(problem, region, search.delta, search.start, search.bracket.share, centre=found.point)
    with suppress(InputError):
        # A square that has become a cone cannot be centred.
        centred.run(solver if solver == AUTO or SOLVERS[solver].quadratic else "clarabel", others=False)
    other = centred.proposal()
    rise = centred.bracket.value - search.bracket.value
    if other is not None and rise <= search.bracket.rounding and search.problem.domain.contains(other.point):
        first, second = found.proved, other.proved
        # The first search's lower bound holds for this point too.
        gap = min(second.gap, first.gap + max(rise, 0.0))
        exact = second.exact or (first.exact and second.gap > first.gap)
        found = other._replace(certificate=second._replace(gap=gap, exact=exact))
    return found._replace(
        iterations=search.iterations + centred.iterations, certifying=search.certifying + centred.certifying
    )
