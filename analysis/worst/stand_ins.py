"""Running a learner's `pose` with no game: on a set, losses and an oracle that only note what they are asked."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Feedback, Mix, Round
from regretlab.convex.arrays import Array, fraction
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.sets import Ball, Set
from regretlab.convex.shapes import vector
from regretlab.oracles.oracle import Solution
from regretlab.oracles.subproblem import Subproblem


class Step(NamedTuple):
    """One thing that a learner did after round t.

    "asked": it was handed a subgradient of `loss` at `vector`.
    "solved": it was handed the argmin of <vector, w> + curvature ||w||^2 / 2 + the sum of weights[s] l_s(w). The
        answer is within delta_t of the minimum, or `exact` if the set itself gave it.
    "played": it chose `vector` as w_{t+1}.
    """

    kind: Literal["asked", "solved", "played"]
    t: int
    vector: Array
    loss: int = 0
    curvature: float = 0.0
    weights: tuple[tuple[int, float], ...] = ()
    exact: bool = False


class Unreadable(InputError):
    """The learner did something that the program cannot state."""


class Run:
    """The steps of one run. Step k is answered with `answers(k)`, and each loss's value with `numbers()`."""

    def __init__(self, dim: int, answers: Callable[[int], Array], numbers: Callable[[], float]) -> None:
        self.dim, self.answers, self.numbers = dim, answers, numbers
        self.steps: list[Step] = []
        self.t = 0

    def play(self, learner: Learner, updates: int) -> None:
        """Run this many rounds of a learner that is prepared on this run's `StandIn`."""
        w, state = np.zeros(self.dim), {}  # type: ignore[var-annotated]
        solve = partial(self.solve, learner.domain)
        for t in range(1, updates + 1):
            self.t = t
            history = UnknownLosses(self, np.arange(1, t + 1))
            feedback = Feedback(learner.feedback, history[-1], w, lambda: history, learner.queries)  # noqa: B023
            posed = learner.pose(Round(t, w.copy(), w.copy(), state, feedback, solve, self.error(), self.error()))
            if isinstance(posed, Subproblem):
                w = solve(posed).point
            elif isinstance(posed, Mix):
                share = fraction(posed.share, "a Mix's share")
                w = share * solve(posed.problem).point + (1 - share) * self.point(posed.rest)
            elif posed is not None:
                w = self.point(posed)
            self.note(Step("played", t, w))

    def error(self) -> float:
        """A gap or a residual."""
        return abs(self.numbers())

    def point(self, given: ArrayLike) -> Array:
        return np.array(vector(given, "the learner's point", (self.dim,)))

    def note(self, step: Step) -> Array:
        """Keep a step, and answer it."""
        self.steps.append(step)
        return self.answers(len(self.steps) - 1).copy()

    def solve(self, domain: Set, problem: Subproblem, start: Array | None = None) -> Solution:
        """`Round.solve`."""
        problem = problem.checked().simplified()
        if problem.domain is not domain:
            raise Unreadable("poses a subproblem on another set")
        if problem.a and problem.regularizer != Euclidean():
            raise Unreadable("changes its metric, so its coefficients depend on the data or on the coordinates")
        if problem.b and (problem.penalty.l1 or problem.penalty.functions):
            raise Unreadable("poses a penalty other than L2")
        weights: dict[int, float] = {}
        if problem.losses is not None:
            if not isinstance(problem.losses, UnknownLosses):
                raise Unreadable(f"poses {problem.losses!r}, which are not the game's losses, nor linear or quadratic")
            for s, weight in zip(problem.losses.rounds.tolist(), problem.weights.tolist(), strict=True):
                weights[s] = weights.get(s, 0.0) + weight
        curvature = problem.a + problem.b * problem.penalty.l2
        w = self.note(Step("solved", self.t, problem.theta.copy(), curvature=curvature, weights=tuple(weights.items())))
        return Solution(w, w.copy(), self.error(), self.error(), iterations=0, solver="")


@dataclass(frozen=True, eq=False, repr=False)
class StandIn(Ball):
    """Any set of diameter `radius` around the origin. The ball holds them all, so it has their other constants."""

    run: Any = None

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return self.radius * norm.stretch(self.dim)

    def project(self, w: ArrayLike) -> Array:
        return self.run.note(Step("solved", self.run.t, -self.run.point(w), curvature=1.0, exact=True))

    def linear_minimiser(self, g: ArrayLike) -> Array:
        return self.run.note(Step("solved", self.run.t, self.run.point(g), exact=True))


@dataclass(frozen=True, eq=False, repr=False)
class UnknownLosses(Losses):
    """Any losses, known only by their rounds."""

    run: Run
    rounds: Array

    def __len__(self) -> int:
        return len(self.rounds)

    def _slice(self, part: Any) -> "UnknownLosses":
        return UnknownLosses(self.run, self.rounds[part])

    def _take(self, places: Array) -> "UnknownLosses":
        return self._slice(places)

    def values(self, W: Array) -> Array:
        return np.array([self.run.numbers() for _ in self.rounds])

    def subgradients(self, W: Array) -> Array:
        run, points = self.run, np.broadcast_to(W, (len(self), self.run.dim))
        asked = zip(self.rounds.tolist(), points, strict=True)
        return np.array([run.note(Step("asked", run.t, run.point(w), loss=s)) for s, w in asked])

    def instances(self, dim: int, weights: Array) -> NoReturn:
        raise Unreadable("solves a subproblem with an oracle of its own, and not with round.solve")


def prepared_on(stand_in: StandIn, learner: Learner, rounds: int, lipschitz: float) -> Learner:
    """A copy of the learner on a stand-in, with its defaults filled in."""
    moved = moved_to(learner, stand_in, np.zeros(stand_in.dim))
    prepared = moved.prepared(Foresight(rounds, lambda norm: lipschitz))
    if np.any(prepared.start):
        raise Unreadable("chooses a start other than the origin")
    return prepared


def moved_to(learner: Learner, domain: Set, start: Array | None) -> Learner:
    """A copy on another set, as are the learners inside it. Those that do not choose their start get this one."""

    def started(one: Learner) -> Learner:
        one.start = start if type(one).first_point is Learner.first_point else None
        return one.with_inner(started)

    return started(copy.deepcopy(learner, {id(learner.domain): domain}))
