"""Losses that a `Player` is handed after their round. Until then a loss of zero stands in, in the record too."""

import copy
from dataclasses import replace
from math import inf

from regretlab.algorithms.delayed import Delayed, expect
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.round import Feedback
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.convex.losses import Losses
from regretlab.games.game import Game
from regretlab.games.state import State


def require_delayed(learner: Learner, state: State) -> None:
    """Refuse a player that could not take a loss late."""
    if not isinstance(learner, Delayed) or not len(state.iterates):
        raise InputError("a late loss needs the iterates, and a learner that can wait: rl.Player(rl.Delayed(learner))")


def hand_in(learner: Learner, state: State, t: int, loss: Losses) -> None:
    """Record round t's loss, and let its gradient arrive in the round that is now open."""
    position, columns = state.position, state.columns
    if position.delays.get(str(t)) != inf:
        raise InputError(f"round {t} is not waiting for its loss; `defer` returns a round that is")
    w, following = state.iterates[t - 1].copy(), state.iterates[t].copy()
    try:
        if loss.dim not in (None, len(w)):
            raise InputError(f"the loss has dimension {loss.dim}, but the set has {len(w)}")
        if not abs(value := loss.total(w)) < inf:
            raise InputError(f"the loss is {value} at the point played")
        gradient, forward = Feedback("gradient", loss, w, lambda: loss).gradient(), loss.total(following)
    except RegretlabError as error:
        locate(error, f"round {t}")
        raise
    expect(position.memory, state.rounds + 1, gradient)
    position.delays[str(t)], state.late_losses[t] = state.rounds + 1 - t, loss
    position.gradient_sum += gradient
    columns.losses[t - 1] += value  # The penalty is there already.
    columns.forward_losses[t - 1] += forward
    columns.linear_losses[t - 1] += gradient @ following
    columns.used_norms[t - 1] = learner.regularizer.norm.dual(gradient)
    if loss.opaque:
        state.queried_gradients[t - 1] = gradient


def known_part(game: Game, delays: dict[str, float]) -> Game:
    """The game up to the first round that still waits, as one that its learner played with these delays."""
    waiting = min((int(t) for t, delay in delays.items() if delay == inf), default=game.rounds + 1)
    if waiting == 1:
        raise InputError("round 1 is still waiting for its loss")
    learner = copy.copy(game.learner)
    learner.late = {t: int(delay) for t, delay in delays.items() if int(t) < waiting}  # type: ignore[attr-defined]
    return replace(game, learner=learner).upto(waiting - 1)
