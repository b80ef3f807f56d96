"""Solving a subproblem through CVXPY's cone form, and naming the cause where that fails."""

from contextlib import suppress
from dataclasses import replace
from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import EmptySetError, InputError, SolverError, UnboundedError
from regretlab.convex.sets import SimpleSet, Space
from regretlab.oracles.conic.search import Search, well_inside
from regretlab.oracles.conic.solvers import SOLVERS
from regretlab.oracles.conic.units import Units
from regretlab.oracles.subproblem import UNBOUNDED, Solution, Subproblem

_FAINT = 1e-22  # Beside the objective's own scale, a pull to the origin this weak holds back only an endless descent.
_ABYSS = 1e16  # A value this many times the objective's own scale below zero has left that scale behind.
_HELD = 1e-2  # The share of the whole descent that such a pull must be holding back.


def solve(
    problem: Subproblem, region: SimpleSet, solver: str, delta: float, start: Array | None, share: float = 0.0
) -> Solution:
    """The best point found. Its gap is infinite if no lower bound was.

    `hull` is the domain itself or a box around it, and `start` is a point of the set, if one is known. A gap within
    `share` of the objective is not worth another solver.
    """
    search = Search(problem, region, delta, start, share)
    search.run(solver)
    if search.may_be_unbounded and start is not None:
        units = search.natural_units(start)
        _look_far(search, units, start)
        search.run(solver, stops_at_ray=False)
        if search.may_be_unbounded and search.bracket.value < -_ABYSS * (units.size or inf):
            raise UnboundedError(UNBOUNDED)
    if (found := search.solution()) is not None:
        return _centred(search, solver, found) if search.scaled_down and search.bracket.short else found
    if "infeasible" in search.claims:
        if start is None:
            raise EmptySetError("the set is empty: no point meets all of its constraints")
        raise InputError("the objective is infinite on the whole set")
    raise SolverError("no solver found a point of the set where the objective is finite")


def _centred(search: Search, solver: str, found: Solution) -> Solution:
    """The answer to the program when it is centred on the point found and not scaled, unless that is clearly worse.

    Numbers may be large only because they are far from the origin. Scaling them down then loses the digits that
    place the point, and the rounding in the gap is too large to show it.
    """
    problem, region = search.problem, search.region
    if not search.barrier and well_inside(problem.domain, found.point):  # A far, large set would cost digits too.
        region = Space(len(found.point))
        problem = replace(problem, domain=region)
    plain = Search(problem, region, search.delta, search.start, search.bracket.share, centre=found.point)
    with suppress(InputError):
        # A square that has become a cone cannot be centred.
        plain.run(solver if SOLVERS[solver].quadratic else "clarabel", others=False)
    other = plain.solution()
    as_good = plain.bracket.value <= search.bracket.value + search.bracket.rounding
    if other is not None and as_good and search.problem.domain.contains(other.point):
        # The first search's lower bound holds for this point too.
        rise = max(plain.bracket.value - search.bracket.value, 0.0)
        exact = other.exact or (found.exact and other.gap > found.gap)
        found = replace(other, gap=min(other.gap, found.gap + rise), exact=exact)
    found.iterations = search.iterations + plain.iterations
    return found


def _look_far(search: Search, units: Units, start: Array) -> None:
    """Raise UnboundedError if the objective falls without end, and otherwise give the search a point near its least.

    A solver's word is not enough, as it says the same of a set that is only long and thin.
    """
    problem = search.problem
    curvature = _FAINT * (units.size or 1.0) / units.lengths.max() ** 2
    far = Search(problem.stiffened(curvature, np.zeros(len(start))), search.region, 0.0, start)
    with suppress(InputError), np.errstate(over="ignore", invalid="ignore"):
        far.run("clarabel", others=False)
    found = far.bracket.best
    if found is None or (found.point is start and "unbounded" in far.claims):
        if "unbounded" in search.claims:
            raise UnboundedError(UNBOUNDED)
        return
    w, value = found.point, problem.value(found.point)
    held, descent = curvature * float(w @ w), problem.value(start) - value
    if held > _HELD * (descent if descent < inf else abs(value)) and held > _HELD**3 * units.size:
        raise UnboundedError(UNBOUNDED)
    search.bracket.offer(w, value, found.solver)
