"""From what a learner posed in one round to its next point."""

from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.round import Mix
from regretlab.algorithms.rule import Rule
from regretlab.algorithms.wrapper import Wrapper
from regretlab.convex.arrays import Array, finite, floats, fraction, typed
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.parts import is_built_in
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.shapes import flattened
from regretlab.games.record import NO_SOLVER
from regretlab.oracles.bounding import central_point
from regretlab.oracles.oracle import Oracle, Solution
from regretlab.oracles.subproblem import Subproblem


def posed_term(problem: Subproblem, linear_term: float) -> float:
    """A number by which a subproblem is known again, from theta.w at its answer. Each coefficient changes it."""
    R = problem.regularizer
    trace = 1.0 if not isinstance(R, Mahalanobis) else R.Q.trace() if R.diagonal is None else R.diagonal.sum()
    weight = 0.0 if problem.losses is None else problem.weights.sum()
    return float((linear_term + weight) * (problem.a * trace + problem.b + weight))


class Solves:
    """The subproblems of one round: any that the learner has solved through `round.solve`, and the one it poses."""

    def __init__(self, oracle: Oracle, learner: Learner, t: int, w: Array, ahead: Losses | None) -> None:
        self.oracle, self.learner = oracle, learner
        self.t, self.delta = t, oracle.deltas(t)
        self.w, self.ahead = w, ahead
        self.done: list[Solution] = []
        self.posed_term = nan

    def solve(self, problem: Subproblem, start: Array | None = None) -> Solution:
        """`Round.solve`."""
        if not isinstance(problem, Subproblem):
            raise InputError(f"round.solve takes an rl.Subproblem, not a {type(problem).__name__}")
        ours = is_built_in(self.learner) and not isinstance(self.learner, Wrapper)  # That may hold a user's.
        if not (ours and np.isfinite(problem.theta).all()):
            problem = problem.checked()
            start = None if start is None else problem.checked_start(start)
        found = self._solve(problem, start)
        self.done.append(found)
        return found.in_shape(problem.domain.shape)

    def _solve(self, problem: Subproblem, start: Array | None) -> Solution:
        if start is None:  # Every route starts from a point of the set that it is given.
            inside = problem.domain is self.learner.domain or problem.domain.contains(self.w)
            start = self.w if inside else central_point(problem.domain)
        return self.oracle.update(problem, self.t, self.delta, start, self.ahead)

    def update(self, posed: Any, mirror: Array) -> Solution:
        """The next point, from what `pose` returned, with the largest gap and all the work of the round."""
        if posed is None:
            update = Solution(self.w, mirror, gap=0.0, residual=0.0, iterations=0, solver=NO_SOLVER)
        elif isinstance(posed, Subproblem):
            update = self._answer(posed)
        elif isinstance(posed, Mix):
            update = self._mixed(posed)
        else:
            update = self._chosen(posed)
        for found in self.done:
            update.gap = max(update.gap, found.gap)
            update.exact = update.exact and found.exact
            update.iterations += found.iterations
            update.solver_seconds += found.solver_seconds
            update.certificate_seconds += found.certificate_seconds
            update.solver = found.solver if update.solver == NO_SOLVER else update.solver
        return update

    def _answer(self, problem: Subproblem) -> Solution:
        learner = self.learner
        our_rule = is_built_in(learner) and isinstance(learner, Rule)  # It is never replayed, and needs no checks.
        problem = problem if our_rule else problem.checked()
        found = self._solve(problem, None)
        if not our_rule:
            self.posed_term = posed_term(problem, float(problem.theta @ found.point))
        if problem.domain is not learner.domain and not learner.domain.contains(found.point):
            raise InputError("the learner posed a subproblem whose answer is outside its set")
        if problem.regularizer is not learner.regularizer or not problem.a:
            found.mirror = learner.regularizer.mirror(found.point)
        return found

    def _mixed(self, mix: Mix) -> Solution:
        """The mixture, with the gap and the residual of the answer in it."""
        self.learner.require_convex_set()
        share, rest = fraction(mix.share, "a Mix's share"), self._chosen(mix.rest).point
        found = self._answer(typed(mix.problem, Subproblem, "a Mix's problem", "an rl.Subproblem"))
        point = share * found.point + (1 - share) * rest
        return replace(found, point=point, mirror=self.learner.regularizer.mirror(point), lifted=None)

    def _chosen(self, given: Any) -> Solution:
        name = "the learner's point"
        point = finite(flattened(floats(given, name), self.learner.domain.shape), name, 1)
        if len(point) != len(self.w):
            raise InputError(f"the learner chose a point of size {len(point)} in a set of dimension {len(self.w)}")
        if not self.learner.domain.contains(point):
            raise InputError("the learner chose a point outside the set")
        mirror = self.learner.regularizer.mirror(point)
        return Solution(point, mirror, gap=0.0, residual=inf, iterations=0, solver=NO_SOLVER)
