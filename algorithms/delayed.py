"""Learning from gradients that come late."""

import copy
from dataclasses import replace
from math import sqrt
from typing import Any, NoReturn, Self

import numpy as np

from regretlab.algorithms.leaders import FTRL
from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Feedback, Posed, Round
from regretlab.algorithms.wrapper import Wrapper
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Linear
from regretlab.convex.schedules import Schedule, ScheduleLike

_LONGEST = 2.0**53  # A float holds every whole number up to this.


class Delayed(Wrapper):
    """Hold back g_t until after round t + d_t.

    In each round the learner is shown the linear loss whose slope sums the gradients that arrive, so `FTRL` is
    linearised. Its default rate is tuned as if L were sqrt(1 + 2 d) times as large, for the mean delay d.

    Args:
        delay: d_t: a whole number, an array or a function of t. A `Player` may also be handed any loss late.

    Source: Quanrud and Khashabi (2015).

    >>> import regretlab as rl
    >>> rl.play(Delayed(rl.FTRL(rl.Box(1), eta=0.25), 1), rl.losses.Linear([[1], [1], [-1]])).iterates.ravel()
    array([ 0.  ,  0.  , -0.25, -0.5 ])
    """

    feedback = "gradient"

    def __init__(self, learner: Learner, delay: ScheduleLike = 0) -> None:
        super().__init__(learner)
        self.require_gradients()
        self.learner = _linearised(learner)
        self.delay = Schedule(delay, "delay", or_zero=True)
        #: The delays of the losses that a `Player` was handed late, by round.
        self.late: dict[str, int] = {}
        if not callable(self.delay.rule):
            self.delays(np.size(self.delay.rule))  # A mistake shows now, and not in its round.

    def delays(self, rounds: int) -> Array:
        """d_1, ..., d_T."""
        delays = _whole(self.delay.over(1, rounds + 1))
        for t, delay in self.late.items():
            delays[int(t) - 1 : int(t)] = delay
        return delays

    def pose(self, round: Round) -> Posed:
        t = round.t
        delay = self.late.get(str(t), int(_whole(self.delay(t))))
        expect(round.state, t + delay, round.gradient.ravel())
        arrived = Linear(round.state["arriving"].pop(str(t), np.zeros(self.domain.dim)))
        feedback = Feedback(self.learner.feedback, arrived, round.point, _no_history)
        return self.learner.pose(replace(round, state=round.state.setdefault("inner", {}), feedback=feedback))

    def prepared(self, game: Foresight) -> Self:
        if not (T := game.rounds):
            return self.around(game)
        delays = self.delays(T)
        arrivals = np.arange(T) + delays
        most_at_once = np.bincount(arrivals[arrivals < T]).max(initial=1)
        return self.around(game.scaled(for_rate=sqrt(1 + 2 * delays.mean()), longest=int(most_at_once)))

    def played_rates(self, etas: Array) -> dict[int, Array]:
        return super().played_rates(etas) | {id(self.delay): self.delay.over(1, len(etas) + 1)}

    def _options(self) -> dict[str, object]:
        return {"delay": self.delay.rule if isinstance(self.delay.rule, float) else "a schedule"}

    def __repr__(self) -> str:
        return f"Delayed({self.learner!r}, delay={self.delay!r})"


def expect(state: dict[str, Any], t: int, gradient: Array) -> None:
    """Add a gradient to those that arrive after round t, in the state of a `Delayed`."""
    arriving = state.setdefault("arriving", {})
    arriving[str(t)] = arriving.get(str(t), 0.0) + gradient


def _whole(delays: Any) -> Array:
    whole = np.floor(np.minimum(delays, _LONGEST))
    if np.any(delays > whole):
        raise InputError(f"delay must be a whole number of rounds, not {np.extract(delays > whole, delays)[0]:g}")
    return whole.astype(np.int64)


def _linearised(learner: Learner) -> Learner:
    if isinstance(learner, FTRL):
        learner = copy.copy(learner)
        learner.memory = "none"
    return learner.with_inner(_linearised)


def _no_history() -> NoReturn:
    raise InputError("Delayed hands on gradients, so the learner inside it cannot keep its past losses")
