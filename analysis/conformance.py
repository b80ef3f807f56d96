"""Checks that tell users what is wrong with their own losses and learners.

They sample, so they can find a fault but cannot prove that there is none.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner, Round
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError, NoSubgradientError, NotConvexError, RegretlabError, locate
from regretlab.convex.losses import Losses, Quadratic
from regretlab.convex.losses.chain import playable
from regretlab.convex.norms import Norm
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.sets import FiniteSet, Set
from regretlab.games.player import Player, checked
from regretlab.oracles.bounding import bounding_set, central_point
from regretlab.oracles.oracle import minimise
from regretlab.oracles.subproblem import Subproblem

_SEGMENTS = 6
# The close pair shows a slope that is slightly off, which curvature would hide over a longer way.
_FRACTIONS = np.array([0, 0.25, 0.499, 0.5, 1])


def check_loss(
    losses: Any,
    domain: Set,
    *,
    regularizer: BaseRegularizer | None = None,
    rounds: int = 50,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> None:
    """Try losses at points of a set, and raise an `InputError` that names the first fault and its round.

    It checks shapes, repeatable values, convexity, subgradients and the declared constants. On a
    `FiniteSet` nothing need be convex, and only the values and L are checked.

    Args:
        losses: Any sequence that `play` takes.
        domain: The set that they will be played on.
        regularizer: The learner's, in whose norm the constants are declared.
        rounds: How many losses to try, evenly spread.
        tolerance: The relative error to forgive. Single precision needs about 1e-5.
        seed: Seeds the points.

    >>> import regretlab as rl
    >>> check_loss(rl.losses.BlackBox(lambda w, t: (w @ w, 2 * w), rounds=3), rl.Ball(2))
    """
    if not isinstance(domain, Set) or not isinstance(regularizer, BaseRegularizer | None):
        raise InputError("domain must be a set such as rl.Ball(dim), and regularizer one such as rl.Entropy()")
    sequence, norm = playable(losses, domain.dim), (regularizer or Euclidean()).norm
    points, tolerance = _sample(domain, count(seed, "seed", least=0)), positive(tolerance, "tolerance")
    for place in np.unique(np.linspace(0, len(sequence) - 1, count(rounds, "rounds")).astype(int)):
        try:
            _check_one_loss(sequence[place], domain, points, norm, tolerance)
        except RegretlabError as error:
            locate(error, f"round {place + 1}")
            raise


def _sample(domain: Set, seed: int) -> Array:
    """Points along a path from the centre through random points, most of which are on the boundary."""
    rng, size = np.random.default_rng(seed), _SEGMENTS * len(_FRACTIONS)
    if isinstance(domain, FiniteSet):
        return rng.permutation(domain.points)[:size]
    centre, (lower, upper) = central_point(domain), bounding_set(domain).limits()
    draws = centre + np.nan_to_num(upper - lower, posinf=2) * rng.standard_normal((_SEGMENTS, domain.dim))
    ends = np.array([centre, *(minimise(Subproblem(domain, -draw, a=1.0), 0.0, centre).point for draw in draws)])
    return (ends[:-1, None] * (1 - _FRACTIONS[:, None]) + ends[1:, None] * _FRACTIONS[:, None]).reshape(size, -1)


@np.errstate(invalid="ignore")
def _check_one_loss(loss: Losses, domain: Set, points: Array, norm: Norm, tolerance: float) -> None:
    values = np.array([loss.value(w) for w in points])
    if not np.isfinite(values).any():
        raise InputError("the loss is infinite at every point tried")
    slack = tolerance * abs(values[np.isfinite(values)]).mean() + tolerance * np.nan_to_num(abs(values), posinf=0)
    for k in _first(abs(values - [loss.value(w) for w in points]) > slack):
        raise InputError(f"the loss gave two different values at {points[k]}; seed its randomness by t")
    L, moves = loss.lipschitz(bounding_set(domain), norm)[0], points - points[:, None]
    slack = slack + slack[:, None]
    if not isinstance(domain, FiniteSet):
        _check_chords(points, values, slack.diagonal())
        slopes = np.array([loss.subgradient(w) for w in points])
        sloped = np.isfinite(slopes).all(axis=1) & np.isfinite(values)
        # A loss may be infinitely steep at an edge, but a black box's NaN or None is an omission.
        omitted = np.isnan(slopes).any(axis=1) | (slopes == np.inf).all(axis=1)
        for k in _first(np.isfinite(values) & omitted & loss.opaque):
            raise NoSubgradientError(f"the loss is finite at {points[k]}, but gave no finite subgradient there")
        slopes[~sloped] = np.nan
        # Entry (i, j) is how far the value at point j lies above the tangent at point i.
        room = values - values[:, None] - np.vecdot(slopes[:, None], moves)
        room += slack + tolerance * np.vecdot(abs(slopes[:, None]), abs(points) + abs(points[:, None]))
        for i, j in _first(room < 0):
            raise InputError(
                f"{slopes[i]} is not a subgradient at {points[i]}: "
                f"at {points[j]} its tangent lies {-room[i, j]:.3g} above the loss"
            )
        alpha = loss.curvature(domain.dim, norm)[0]
        for i, j in _first(room < alpha / 2 * norm(moves) ** 2):
            raise InputError(
                f"strong_convexity is {alpha:g}, but from {points[i]} to {points[j]} it is at most "
                f"{2 * room[i, j] / norm(moves[i, j]) ** 2:.3g} in the {norm} norm"
            )
        for k in _first(norm.dual(slopes) > L * (1 + tolerance)):
            raise InputError(
                f"lipschitz is {L:g}, but the subgradient at {points[k]} has length {norm.dual(slopes[k]):.6g} "
                f"in the dual of the {norm} norm"
            )
    for i, j in _first(values - values[:, None] > L * norm(moves) + slack):
        raise InputError(
            f"lipschitz is {L:g}, but from {points[i]} to {points[j]} the loss rises with slope "
            f"{(values[j] - values[i]) / norm(moves[i, j]):.6g} in the {norm} norm"
        )


def _check_chords(points: Array, values: Array, slack: Array) -> None:
    low, middle, high = np.array([[0, 1, 3], [1, 2, 3], [1, 3, 4], [0, 3, 4]]).T
    share = (_FRACTIONS[middle] - _FRACTIONS[low]) / (_FRACTIONS[high] - _FRACTIONS[low])
    for first in range(0, len(points), len(_FRACTIONS)):
        excess = values[first + middle] - (1 - share) * values[first + low] - share * values[first + high]
        for k in _first(excess > slack[first + middle]):
            raise NotConvexError(
                f"the loss is not convex: between {points[first + low[k]]} and {points[first + high[k]]} "
                f"it lies {excess[k]:.3g} above its chord"
            )


def _first(faults: Array) -> list[Any]:
    """The index of the first fault, if there is one, in a list."""
    return [index[0] if faults.ndim == 1 else index for index in np.argwhere(faults)[:1]]


def check_learner(learner: Learner, losses: Any = None, *, rounds: int = 20) -> None:
    """Play a short game, and raise an `InputError` that names the learner's first fault.

    `pose` must leave its round as it found it, keep only arrays of numbers in `round.state`, give the same
    answer whenever it is shown the same round, and choose points of the set. Saving, resuming and refusing
    a loss all rely on these.

    Args:
        learner: The learner, with its set.
        losses: What to play. By default `rounds` quadratic losses, which also show a wrong sign.

    >>> import regretlab as rl
    >>> check_learner(rl.IOL(rl.Ball(2)))
    """
    if isinstance(learner, Learner) and not {"domain", "regularizer", "penalty", "rate", "start"} <= set(dir(learner)):
        raise InputError(f"{type(learner).__name__}.__init__ must call super().__init__(domain, ...)")
    checked(learner, None)
    if losses is not None:
        _watch(learner, playable(losses, learner.domain.dim))
        return
    draws = np.random.default_rng(0).standard_normal((count(rounds, "rounds") + 1, learner.domain.dim))
    centre, pull = _sample(learner.domain, 0)[0], draws[0]
    toward, away = (_watch(learner, Quadratic(centre + side * pull + draws[1:] / 10)) for side in (1, -1))
    # Only the first parting is judged, since a right learner with a large rate overshoots afterwards.
    leads = (toward - away) @ pull
    if any(leads[k] < 0 for k in _first(abs(leads) > 1e-3 * abs(pull).sum())):
        raise InputError("the learner moves toward higher losses; check the gradient's sign")


def _watch(learner: Learner, losses: Losses) -> Array:
    """The iterates of a game in which every answer was checked."""

    def prepare() -> Learner:
        return learner.prepared(
            len(losses), lambda: float(losses.lipschitz(bounding_set(learner.domain), learner.regularizer.norm).max())
        )

    player = Player(watched := _Watched(prepare))
    points = []
    for loss in losses:
        player.observe(loss)
        points.append(player.point)
    if not watched.moves:
        raise InputError(f"pose returned None, which means to stay, in all {len(losses)} rounds; is a return missing?")
    return np.array(points)


class _Watched(Learner):
    """A learner whose every round is also shown to a new copy of it, as after `load`."""

    def __init__(self, prepare: Callable[[], Learner]) -> None:
        inner = prepare()
        super().__init__(inner.domain, regularizer=inner.regularizer, penalty=inner.penalty, start=inner.start)
        self.inner, self.prepare = inner, prepare
        self.moves: list[int] = []  # Shared with the player's copy of this learner.

    def pose(self, round: Round) -> Subproblem | Array | None:
        twin = replace(round, point=round.point.copy(), mirror=round.mirror.copy(), state=copy.deepcopy(round.state))
        with suppress(NoSubgradientError):
            twin.gradient = round.gradient.copy()
        posed = _posed(self.inner, round)
        if not _equal([_fingerprint(posed), round.state], [_fingerprint(_posed(self.prepare(), twin)), twin.state]):
            raise InputError(
                "a new copy of the learner answered the same round differently; keep memory in round.state, "
                "not on self or in globals, and seed randomness as np.random.default_rng([seed, round.t])"
            )
        if posed is not None:
            self.moves.append(round.t)
        return posed


def _posed(learner: Learner, round: Round) -> Any:
    point = round.point.copy()

    def inputs() -> dict[str, Any]:
        arrays = {name: np.copy(vars(round).get(name, 0)) for name in ("point", "mirror", "gradient")}
        return arrays | {"loss": round.loss.value(point)}

    before = inputs()
    try:
        posed = learner.pose(round)
    except RegretlabError:
        raise
    except Exception as error:
        hint = "; self.rate is None, since no eta was given" if learner.rate is None and "None" in str(error) else ""
        raise InputError(f"pose raised {error!r}{hint}") from error
    for name, value in inputs().items():
        if not _equal(value, before[name]):
            raise InputError(f"pose changed round.{name} in place; work on a copy")
    for name, value in round.state.items():
        numeric = isinstance(value, np.ndarray | np.generic | int | float) and np.asarray(value).dtype.kind in "biuf"
        if not isinstance(name, str) or not numeric or np.isnan(value).any():
            raise InputError(
                f"round.state[{name!r}] must be a number or an array of numbers, with no NaN, under a string"
            )
    return posed


def _fingerprint(posed: Any) -> Any:
    """A learner may build its regularizer or its set afresh each round, so subproblems are compared by value."""
    if not isinstance(posed, Subproblem):
        return posed
    points = np.random.default_rng(0).random((3, posed.domain.dim))
    return [[posed.checked().value(w), posed.domain.violation(w)] for w in points]


def _equal(one: Any, other: Any) -> bool:
    try:
        np.testing.assert_equal(one, other)
    except AssertionError:
        return False
    return True
