"""`check_learner`: what is wrong with a user's own learner."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Mix, Posed, Round
from regretlab.analysis.conformance.losses import sample_points
from regretlab.convex.arrays import Array, count
from regretlab.convex.errors import InputError, RegretlabError
from regretlab.convex.losses import Losses, Quadratic
from regretlab.convex.losses.chain import playable
from regretlab.games.player import Player, checked
from regretlab.oracles.subproblem import Subproblem

_PARTED = 1e-3  # Two games have parted once their points differ by this share of the distance between their targets.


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
        _watch(learner, playable(losses, learner.domain.shape))
        return
    draws = np.random.default_rng(0).standard_normal((count(rounds, "rounds") + 1, learner.domain.dim))
    centre, pull = sample_points(learner.domain, 0)[0], draws[0]
    toward, away = (_watch(learner, Quadratic(centre + side * pull + draws[1:] / 10)) for side in (1, -1))
    # Only the first parting is judged, since a right learner with a large rate overshoots afterwards.
    leads = (toward - away) @ pull
    parted = leads[abs(leads) > _PARTED * abs(pull).sum()]
    if len(parted) and parted[0] < 0:
        raise InputError("the learner moves toward higher losses; check the gradient's sign")


def _watch(learner: Learner, losses: Losses) -> Array:
    """The iterates of a game in which every answer was checked."""

    def prepare() -> Learner:
        return learner.prepared(Foresight.of(losses, learner.region()))

    player = Player(watched := _Watched(prepare))
    points = []
    for loss in losses:
        player.observe(loss)
        points.append(player.point.ravel())
    if not watched.moves:
        raise InputError(f"pose returned None, which means to stay, in all {len(losses)} rounds; is a return missing?")
    return np.array(points)


class _Watched(Learner):
    """A learner whose every round is also shown to a new copy of it, as after `load`."""

    def __init__(self, prepare: Callable[[], Learner]) -> None:
        inner = prepare()
        super().__init__(inner.domain, regularizer=inner.regularizer, penalty=inner.penalty, start=inner.start)
        self.inner, self.prepare = inner, prepare
        self.feedback, self.queries = inner.feedback, 2 * inner.queries  # Its twin asks too.
        self.moves: list[int] = []  # Shared with the player's copy of this learner.

    def pose(self, round: Round) -> Posed:
        twin = replace(round, point=round.point.copy(), mirror=round.mirror.copy(), state=copy.deepcopy(round.state))
        posed = _posed(self.inner, round)
        if not _equal([_comparable(posed), round.state], [_comparable(_posed(self.prepare(), twin)), twin.state]):
            raise InputError(
                "a new copy of the learner answered the same round differently; keep memory in round.state, "
                "not on self or in globals, and seed randomness as np.random.default_rng([seed, round.t])"
            )
        if posed is not None:
            self.moves.append(round.t)
        return posed


def _posed(learner: Learner, round: Round) -> Any:
    """What the learner poses, once it is known to have left the round as it was, and its state fit to save."""
    before = _shown(round)
    try:
        posed = learner.pose(round)
    except RegretlabError:
        raise
    except Exception as error:
        raise InputError(f"pose raised {error!r}") from error
    for name, value in _shown(round).items():
        if not _equal(value, before[name]):
            raise InputError(f"pose changed round.{name} in place; work on a copy")
    _check_state(round.state, "round.state")
    return posed


def _shown(round: Round) -> dict[str, Any]:
    gradient = None
    with suppress(InputError):  # It may be hidden, or not exist.
        gradient = round.gradient.copy()
    return {"point": round.point.copy(), "mirror": round.mirror.copy(), "gradient": gradient}


def _check_state(state: dict[str, Any], where: str) -> None:
    for name, value in state.items():
        place = f"{where}[{name!r}]"
        if isinstance(name, str) and type(value) is dict:
            _check_state(value, place)
            continue
        numeric = isinstance(value, np.ndarray | np.generic | int | float) and np.asarray(value).dtype.kind in "biuf"
        if not isinstance(name, str) or not numeric or np.isnan(value).any():
            raise InputError(
                f"{place} must be a number, an array of numbers or a dict of them, with no NaN, under a string"
            )


def _comparable(posed: Any) -> Any:
    """A learner may build its regularizer or its set afresh each round, so subproblems are compared by value."""
    if isinstance(posed, Mix):
        return [_comparable(posed.problem), posed.share, posed.rest]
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
