"""The best path of a given length, as one subproblem for a cone solver:

    minimise the sum of (l_t + r)(u_t), with each u_t in the set,
    ||u_{t+1} - u_t|| <= c_{t+1} - c_t, 0 <= c_1, c_T <= P.

c_t is the length used up to round t. The unknown is (u_1, c_1, ..., u_T, c_T), so each term reads a short stretch of
it, and is a copy of a block that is compiled once. The lower bound comes from the dual answer, as in any cone solve.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from math import inf
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, SolverError
from regretlab.convex.expressions.template import Instances, Template, merge, variable
from regretlab.convex.losses import Losses
from regretlab.convex.losses.chain import Chain
from regretlab.convex.losses.rows import Rows
from regretlab.convex.norms import Norm
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.sets import Box, FiniteSet, Set, Space
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.bounding import outer_box
from regretlab.oracles.closed_form import closed_part
from regretlab.oracles.conic.search import Search
from regretlab.oracles.conic.terms import arrange
from regretlab.oracles.cuts import Cuts
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.subproblem import Subproblem

#: The limits on T d, which sets the memory, and on T d^3, which sets the time to factorise.
MOST_CELLS, MOST_WORK = 10**6, 10**10
#: The limit on T d for black boxes, whose program is solved again after each round of cuts.
MOST_OPAQUE_CELLS = 2000

# The gap to reach is a share of the losses' total size. Rounding adds up along the path, so that grows with T d.
_AIM_PER_CELL, _LEAST_AIM, _MOST_AIM = 1e-10, 1e-8, 1e-6
_FEASIBILITY = 1e-9  # The moves' violations add up too, and the whole path is shortened by their sum.
_FAILED = 1e-4  # Above this share, the slower solvers get a turn.
_MOST_CUTS = 64
_ONE = np.ones(1)


class PathProblem(NamedTuple):
    """The problem above. `length` is P, in `norm`."""

    domain: Set
    losses: Losses
    penalty: BasePenalty
    norm: Norm
    length: float

    def total(self, points: Array) -> float:
        return float(self.losses.values(points).sum() + self.penalty.value(points).sum())


def require_solvable(problem: PathProblem) -> None:
    """Refuse a problem that is not convex, or is past the limits."""
    T, dim = len(problem.losses), problem.domain.dim
    instead = "give no length, or pass a path of your own to regret_against"
    if isinstance(problem.domain, FiniteSet):
        raise InputError(f"on a FiniteSet the best path of a given length is not a convex problem; {instead}")
    cells = MOST_OPAQUE_CELLS if problem.losses.opaque else MOST_CELLS
    if T * dim > cells or T * dim**3 > MOST_WORK:
        raise InputError(
            f"the best path of a given length is limited to T d <= {cells:,} and T d^3 <= {MOST_WORK:.0e} for these "
            f"losses, but T is {T:,} and d is {dim:,}; {instead}"
        )
    if problem.losses.opaque and not outer_box(problem.domain).bounded:
        raise InputError(f"for black boxes the best path of a given length needs a bounded set; {instead}")


def solve_path(problem: PathProblem, fixed: Array, suffered: Array) -> tuple[Array, float]:
    """The best path as flat rows, and its gap. `fixed` is the best fixed point, and `suffered` the learner's losses."""
    staying = np.tile(fixed, (len(suffered), 1))
    size = float(abs(suffered).sum() + abs(problem.losses.values(fixed)).sum()) or 1.0
    search = _by_cuts if problem.losses.opaque else _by_cones
    points, lower = search(problem, staying, size)
    points = min(points, staying, key=problem.total)
    return points, max(problem.total(points) - lower, 0.0)


def _by_cones(problem: PathProblem, start: Array, size: float) -> tuple[Array, float]:
    """A path that is allowed, and a lower bound on all of those."""
    T = len(start)
    lower, upper = outer_box(problem.domain).limits()
    unknowns = T * (len(lower) + 1)
    region = Box(unknowns, np.tile(np.r_[lower, 0.0], T), np.tile(np.r_[upper, problem.length], T))
    program = _Program(problem, centre=start.mean(axis=0))
    guess = np.c_[start, np.linspace(0, problem.length, T)].ravel()
    delta = size * min(max(_AIM_PER_CELL * start.size, _LEAST_AIM), _MOST_AIM)
    search = Search(Subproblem(Space(unknowns), losses=program), region, delta, guess, feasibility=_FEASIBILITY)
    search.run("clarabel", others=False)
    if search.bracket.gap > _FAILED * size:
        search.run("scs")
    if search.bracket.best is None:
        raise SolverError("no solver found a path on which the losses are finite")
    return program.path(search.bracket.best.point), search.bracket.value - search.bracket.gap


def _by_cuts(problem: PathProblem, start: Array, size: float) -> tuple[Array, float]:
    """The same by Kelley's method: each loss is replaced by the largest of its tangents so far, which is below it."""
    models = [Cuts(loss, _ONE, problem.domain.dim) for loss in problem.losses]
    relaxed = problem._replace(losses=Chain(list(models)))
    best, points, lower = start, start, -inf
    for _ in range(_MOST_CUTS):
        for model, point in zip(models, points, strict=True):
            model.cut(point)
        found, least = _by_cones(relaxed, start, size)
        lower = max(lower, least)
        # The model's minimisers jump about, and tangents half way back to the best path close the gap sooner.
        halfway = (found + best) / 2
        points = halfway if problem.total(halfway) - relaxed.total(halfway) > PROMISED * size else found
        best = min(best, halfway, found, key=problem.total)
        if problem.total(best) - lower <= _MOST_AIM * size:
            break
    return best, lower


@dataclass(eq=False, repr=False)
class _Program(Losses):
    """The whole problem as one loss of the unknown. Its value anywhere is that of a path nearby which is allowed."""

    problem: PathProblem
    centre: Array  # A point of the set.

    def path(self, unknown: Array) -> Array:
        """Each u_t projected on the set, and then all drawn toward their mean until the path is short enough."""
        problem = self.problem
        rows = unknown.reshape(len(problem.losses), -1)[:, :-1]
        nearest = (nearest_point(problem.domain, row.copy()) for row in rows)
        points = np.array([self.centre if point is None else point for point in nearest])
        length, mean = problem.norm(np.diff(points, axis=0)).sum(), points.mean(axis=0)
        return points if length <= problem.length else mean + problem.length / length * (points - mean)

    def values(self, W: Array) -> Array:
        return np.array([self.problem.total(self.path(W))])

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        problem, d = self.problem, self.problem.domain.dim
        starts = np.arange(0, dim, d + 1)
        alone = Subproblem(problem.domain, b=1.0, penalty=problem.penalty)
        set_and_penalty = arrange(alone, closed_part(alone, Space(d)), whole=True, dualise_set=True).instances
        return [
            *merge(_of_each_round(problem.losses, d, starts)),
            *(_repeated(term, starts) for term in set_and_penalty),
            _repeated(_move(problem.norm, d).once(), starts[:-1]),
            Instances(_at_most(), np.array([[-1, 0], [1, problem.length]]), np.ones(2), starts=starts[[0, -1]] + d),
        ]

    def subgradients(self, W: Array) -> Array:
        raise NotImplementedError("only a cone solver reads a path's program")

    def __len__(self) -> int:
        return 1

    def _slice(self, part: slice) -> Losses:
        return self


def _of_each_round(losses: Losses, dim: int, starts: Array) -> Iterable[Instances]:
    if isinstance(losses, Rows) and not losses.sparse:
        terms = losses.instances(dim, np.ones(len(starts)))
        if len(terms[0].values) == len(starts):  # Otherwise they were compiled as one sum.
            yield terms[0]._replace(starts=starts)
            return
    for loss, start in zip(losses, starts, strict=True):
        for term in loss.instances(dim, _ONE):
            yield term._replace(lifted=(), starts=np.full(len(term.values), start))


def _repeated(term: Instances, starts: Array) -> Instances:
    """The same term at each of the starts."""
    values, weights = np.tile(term.values, (len(starts), 1)), np.tile(term.weights, len(starts))
    return Instances(term.template, values, weights, starts=starts.repeat(len(term.values)))


@lru_cache(maxsize=16)
def _move(norm: Norm, dim: int) -> Template:
    """||u' - u|| <= c' - c, for the argument (u, c, u', c')."""
    both = variable(2 * dim + 2)
    change = both[dim + 1 :] - both[: dim + 1]
    limit = cp.SOC(change[dim], change[:dim]) if norm.euclidean else norm.expression(change[:dim]) <= change[dim]
    return Template(both.size, constraints=(limit,))


@lru_cache(maxsize=1)
def _at_most() -> Template:
    """sign * c <= limit."""
    sign, limit = cp.Parameter(), cp.Parameter()
    return Template(1, constraints=(sign * variable(1) <= limit,), parameters=(sign, limit))
