"""Solving a subproblem through CVXPY's cone form, and naming the cause where that fails."""

from contextlib import suppress
from math import inf

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import EmptySetError, InputError, SolverError, UnboundedError
from regretlab.convex.sets import SimpleSet
from regretlab.oracles.conic.search import Search
from regretlab.oracles.conic.units import Units
from regretlab.oracles.subproblem import UNBOUNDED, Solution, Subproblem

_FAINT = 1e-22  # Beside the objective's own scale, a pull to the origin this weak holds back only an endless descent.
_ABYSS = 1e16  # A value this many times the objective's own scale below zero has left that scale behind.
_HELD = 1e-2  # The share of the whole descent that such a pull must be holding back.


def solve(
    problem: Subproblem, hull: SimpleSet, solver: str, delta: float, start: Array | None, share: float = 0.0
) -> Solution:
    """The best point found. Its gap is infinite if no lower bound was.

    `hull` is the domain itself or a box around it, and `start` is a point of the set, if one is known. A gap within
    `share` of the objective is not worth another solver.
    """
    search = Search(problem, hull, delta, start, share)
    search.run(solver)
    if search.may_be_unbounded and start is not None:
        units = search.natural_units(start)
        _look_far(search, units, start)
        search.run(solver, stops_at_ray=False)
        if search.may_be_unbounded and search.bracket.value < -_ABYSS * (units.size or inf):
            raise UnboundedError(UNBOUNDED)
    if (found := search.solution()) is not None:
        return found
    if "infeasible" in search.claims:
        if start is None:
            raise EmptySetError("the set is empty: no point meets all of its constraints")
        raise InputError("the objective is infinite on the whole set")
    raise SolverError("no solver found a point of the set where the objective is finite")


def _look_far(search: Search, units: Units, start: Array) -> None:
    """Raise UnboundedError if the objective falls without end, and otherwise give the search a point near its least.

    A solver's word is not enough, as it says the same of a set that is only long and thin.
    """
    problem = search.problem
    curvature = _FAINT * (units.size or 1.0) / units.lengths.max() ** 2
    far = Search(problem.stiffened(curvature, np.zeros(len(start))), search.hull, 0.0, start)
    with suppress(InputError), np.errstate(over="ignore", invalid="ignore"):
        far.run("clarabel", others=False)
    found = far.bracket.best
    if found is None or (found.point is start and "unbounded" in far.claims):
        if "unbounded" in search.claims:
            raise UnboundedError(UNBOUNDED)
        return
    w = found.point
    held, descent = curvature * float(w @ w), problem.value(start) - problem.value(w)
    if held > _HELD * (descent if descent < inf else abs(problem.value(w))) and held > _HELD**3 * units.size:
        raise UnboundedError(UNBOUNDED)
    search.bracket.offer(w, problem.value(w), found.solver)
