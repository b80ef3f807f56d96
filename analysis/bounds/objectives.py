"""The numbers that the master inequalities need of the objectives F_t that a learner posed.

A learner may pose any multiple of its objective, and each inequality holds at any positive scale s_t. So the numbers
are kept as posed, beside a few guesses at the scale that gives g_t the weight 1. Arrays have one entry a round.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from regretlab.analysis.bounds.applicability import NotApplicable
from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import BaseRegularizer, Euclidean, Mahalanobis, MatrixEntropy
from regretlab.games.game import Game
from regretlab.games.replay import Replayed, replay
from regretlab.oracles.constants import modulus

_MOST_ENTRIES = 2**18  # In an array over the rounds that are measured at once.
_GUESSES = 5  # At the scale, in `_guess_scales`.
_RESOLVED = 1e-6  # The logarithm of a smaller eigenvalue has too few digits.


class Objectives:
    """Both inequalities' numbers, from one replay. Rounds that share their R are measured together.

    Attributes:
        scales: (guesses, T).
        whole: Whether each F_t holds all the losses so far, and not their tangents.
    """

    def __init__(self, game: Game, gradients: Array, horizons: Array, comparators: Array) -> None:
        self.game, self.points, self.gradients = game, game.flat_iterates, gradients
        if not np.isfinite(self.gradients).all():
            raise NotApplicable("some loss has no subgradient at the point played")
        self.horizons, self.comparators = horizons, comparators
        self.scales, self.whole = np.ones((_GUESSES, game.rounds)), True
        self.leader, self.mirror = LeaderNumbers(self), MirrorNumbers(self)
        self._totals = self.gradients.cumsum(axis=0)
        for block in _blocks(replay(game)):
            self.whole &= all(posed.kept == "all" for posed in block.posed)
            implied = block.theta + block.a[:, None] * block.R.gradient(self.points[block.rounds])
            self._guess_scales(block, implied)
            self.leader.add(block)
            self.mirror.add(block, implied)

    def _guess_scales(self, block: "Block", implied: Array) -> None:
        """Fill in the block's `scales`. `implied` is the slope of F_t at w_t, without its penalty and losses."""
        rounds, length = block.rounds, Euclidean().norm
        as_posed = np.ones(len(block.posed))
        by_rate = 1 / self.game.etas[rounds]
        as_sum = length(self._totals[rounds]) / length(block.theta)  # As if theta were the sum of the gradients.
        as_step = length(self.gradients[rounds]) / length(implied)  # As if the step were on g_t.
        as_first_step = as_posed * (self.scales[-1, 0] if rounds.start else as_step[0])
        guesses = np.array([as_posed, by_rate, as_sum, as_step, as_first_step])
        whole = block.weight > 0
        guesses[:, whole] = 1 / block.weight[whole]  # A whole loss shows its own weight.
        self.scales[:, rounds] = _carried_forward(guesses, before=self.scales[:, rounds.start - 1])

    def horizons_in(self, rounds: slice, later: int = 0) -> tuple[Array, Array]:
        """Which horizons are `later` rounds after one of these, and that round's place among them."""
        places = self.horizons - 1 - later - rounds.start
        found = np.flatnonzero((places >= 0) & (places < rounds.stop - rounds.start))
        return found, places[found]


def _carried_forward(guesses: Array, before: Array) -> Array:
    """In each row, a guess that is not positive and finite is replaced by the last one that was."""
    guesses = np.c_[before, guesses]
    usable = np.where((guesses > 0) & (guesses < np.inf), np.arange(guesses.shape[1]), 0)
    return np.take_along_axis(guesses, np.maximum.accumulate(usable, axis=1), axis=1)[:, 1:]


@dataclass(eq=False)
class Block:
    """Consecutive rounds whose subproblems share their regularizer and their penalty.

    Attributes:
        weight: That of the round's own loss, where it is kept whole; and otherwise 0.
        mu, sigma: The modulus of R, and that of each F_t, in R's norm.
    """

    rounds: slice
    posed: list[Replayed]

    def __post_init__(self) -> None:
        problems, first = [posed.problem for posed in self.posed], self.posed[0].problem
        self.R, self.penalty = first.regularizer, first.penalty
        self.theta = np.array([problem.theta for problem in problems])
        self.a, self.b = np.array([(problem.a, problem.b) for problem in problems], dtype=float).T
        self.weight = np.array([one.problem.weights[-1] if one.kept in ("last", "all") else 0.0 for one in self.posed])
        self._with_losses = [(k, problem) for k, problem in enumerate(problems) if problem.losses is not None]

        dim, norm = first.domain.dim, self.R.norm
        self.mu = modulus(self.R, first.domain) if self.a.any() else 0.0
        self.sigma = self.a * self.mu + self.b * (self.penalty.curvature(dim, norm) if self.penalty else 0.0)
        for k, problem in self._with_losses:
            self.sigma[k] += problem.weights @ problem.losses.curvature(dim, norm)  # type: ignore[union-attr]

    def values(self, points: Array, places: Array | slice = slice(None)) -> Array:
        """F_t in the rounds at these places, each at its own point."""
        total = np.vecdot(self.theta[places], points)
        if self.a.any():
            total += np.where(self.a[places] > 0, self.a[places] * self.R.value(points), 0.0)
        if self.penalty:
            total += self.b[places] * self.penalty.value(points)
        if self._with_losses:
            for k, place in enumerate(np.arange(len(self.posed))[places]):
                if (problem := self.posed[place].problem).losses is not None:
                    total[k] += problem.losses.total(points[k], problem.weights)
        return total


def _blocks(rounds: Iterable[Replayed]) -> Iterator[Block]:
    first = 0
    run: list[Replayed] = []
    for posed in rounds:
        if run and not _may_join(run, posed):
            yield Block(slice(first, first + len(run)), run)
            first, run = first + len(run), []
        run.append(posed)
    yield Block(slice(first, first + len(run)), run)


def _may_join(run: list[Replayed], posed: Replayed) -> bool:
    """Whether this round shares the run's regularizer and penalty, and there is room for it."""
    old, new = run[0].problem, posed.problem
    width = max(old.domain.dim, 0 if old.losses is None else len(old.losses))  # A history has a weight for each loss.
    return len(run) < _MOST_ENTRIES // width and new.regularizer == old.regularizer and new.penalty is old.penalty


class LeaderNumbers:
    """For (L). Entry t - 1 is about F_{t-1}, which w_t answered; F_0 is σ_1 ‖w - w_1‖²/2. Values are less that at w_1.

    Attributes:
        played, following: Its value at w_t and at w_{t+1}.
        at_comparator: For each horizon T, that of F_{T-1} at u.
        slope, sigma: The dual norm of g_t in its norm, and its modulus.
        size: That of its value at w_1, on which rounding is charged.
    """

    def __init__(self, objectives: Objectives) -> None:
        self._of = objectives
        self.played, self.following, self.slope, self.sigma, self.size = np.zeros((5, objectives.game.rounds + 1))
        self.at_comparator = np.zeros(len(objectives.horizons))

    def add(self, block: Block) -> None:
        of, norm = self._of, block.R.norm
        points, last = of.points, of.game.rounds
        if not block.rounds.start:
            self.slope[0], self.sigma[0] = norm.dual(of.gradients[0]), block.sigma[0]
            self.following[0] = block.sigma[0] * norm(points[1] - points[0]) ** 2 / 2
            self.at_comparator[:] = block.sigma[0] * norm(of.comparators - points[0]) ** 2 / 2
        t = np.arange(block.rounds.start, block.rounds.stop) + 1
        at_start = block.values(points[np.zeros_like(t)])
        self.played[t] = block.values(points[t]) - at_start
        self.following[t] = block.values(points[np.minimum(t + 1, last)]) - at_start
        self.slope[t] = norm.dual(of.gradients[np.minimum(t, last - 1)])
        self.sigma[t], self.size[t] = block.sigma, abs(at_start)
        found, places = of.horizons_in(block.rounds, later=1)
        if len(found):
            self.at_comparator[found] = block.values(of.comparators[found], places) - at_start[places]


class MirrorNumbers:
    """For (M). D_t is the divergence of a_t R_t, as posed.

    Attributes:
        unmet: The hypothesis that fails, in words, if one does.
        slope: (guesses, T). The dual norm of g_t - h_t, for the hint h_t that each scale implies.
        modulus, b: That of a_t R_t, and the weight of the game's penalty.
        mirror_step, offset: D_t(u, w_t) - D_t(u, w_{t+1}) is mirror_step.u + offset.
        first, last: For each horizon T, D_1(u, w_1) and D_T(u, w_T).
        distance: For a quadratic R_t, a bound on the distance from w_{t+1} to any comparator; and otherwise infinity.
        size: That of the terms in each divergence, on which rounding is charged.
    """

    def __init__(self, objectives: Objectives) -> None:
        self._of, self.unmet = objectives, ""
        self.slope = np.zeros_like(objectives.scales)
        self.mirror_step = np.zeros_like(objectives.gradients)
        self.modulus, self.b, self.offset, self.distance, self.size = np.zeros((5, objectives.game.rounds))
        self.first, self.last = np.zeros((2, len(objectives.horizons)))
        self._hints = np.zeros((_GUESSES, 1, self.mirror_step.shape[1]))

    def add(self, block: Block, implied: Array) -> None:
        """`implied` is as in `Objectives._guess_scales`."""
        of, R, a, rounds = self._of, block.R, block.a, block.rounds
        points, gradients = of.points[rounds.start : rounds.stop + 1], of.gradients[rounds]
        mirrors = R.gradient(points)
        self.unmet = self.unmet or self._unmet(block, points, mirrors)
        if self.unmet:
            return
        changes = of.scales[:, rounds, None] * implied - np.where(block.weight[:, None] > 0, 0.0, gradients)
        hints = np.concatenate([self._hints[:, -1:], changes], axis=1).cumsum(axis=1)
        missed = (gradients - hints[:, :-1]).reshape(-1, points.shape[1])
        self._hints = hints
        self.slope[:, rounds] = R.norm.dual(missed).reshape(_GUESSES, -1)

        conjugates = np.vecdot(mirrors, points) - R.value(points)
        self.mirror_step[rounds] = a[:, None] * np.diff(mirrors, axis=0)
        self.offset[rounds] = -a * np.diff(conjugates)
        self.size[rounds] = a * np.vecdot(abs(mirrors), abs(points))[1:]
        self.modulus[rounds] = a * block.mu
        self.b[rounds] = block.b if block.penalty else 0.0
        self.distance[rounds] = np.inf
        if behaves_as(R, Euclidean) or behaves_as(R, Mahalanobis):
            self.distance[rounds] = R.norm(points[1:] - points[0]) + R.norm(of.comparators - points[0]).max()
        if not rounds.start:
            self.first[:] = a[0] * R.divergence(of.comparators, points[0])
        found, places = of.horizons_in(rounds)
        if len(found):
            self.last[found] = a[places] * R.divergence(of.comparators[found], points[places])

    def _unmet(self, block: Block, points: Array, mirrors: Array) -> str:
        if not (block.mu and block.a.all()):
            return "a regularizer with a known modulus in every subproblem"
        pairs = zip(block.posed, block.weight, strict=True)
        if not all(posed.kept == "none" or (posed.kept == "last" and weight) for posed, weight in pairs):
            return "subproblems that hold no loss but the round's own"
        if block.penalty and block.b.any() and block.penalty != self._of.game.learner.penalty:
            return "no penalty in the subproblems but the learner's"
        return "" if _has_gradients(block.R, points, mirrors) else "a gradient of the regularizer at every iterate"


def _has_gradients(R: BaseRegularizer, points: Array, mirrors: Array) -> bool:
    if behaves_as(R, MatrixEntropy):
        return bool(R.eigenvalues(points).min() > _RESOLVED)
    return bool(np.isfinite(mirrors).all())
