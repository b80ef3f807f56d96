"""Learning with a guess at the next gradient."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.round import Mix, Posed, Round
from regretlab.algorithms.wrapper import Wrapper
from regretlab.convex.arrays import Array, floats, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.shapes import described, flat_rows, vector
from regretlab.oracles.subproblem import Subproblem


class Optimistic(Wrapper):
    """Show a learner each loss tilted by h_{t+1} - h_t, where the hint h_t guesses g_t.

        around FTRL:            w_{t+1} = argmin eta (g_1 + ... + g_t + h_{t+1}).w + R(w)
        around mirror descent:  w_{t+1} = argmin eta (g_t + h_{t+1} - h_t).w + D_R(w, w_t)

    The regret then grows with ||g_t - h_t||, and not with ||g_t||. The default rate is half the learner's own.

    Args:
        hints: By default h_{t+1} = g_t. An array has one hint a round, as the losses have one row. A function is
            `hints(t)`, or `hints(w, t)` with the last point played. Nothing uses h_1, which counts as 0.

    Source: Rakhlin and Sridharan (2013); the one-solve mirror form is that of Joulani, György and Szepesvári (2017).

    >>> import regretlab as rl
    >>> learner = Optimistic(rl.MirrorDescent(rl.Box(1), eta=0.5))
    >>> rl.play(learner, rl.losses.Linear([[1], [1], [-1]])).iterates.ravel()
    array([ 0. , -1. , -1. ,  0.5])
    """

    def __init__(self, learner: Learner, hints: ArrayLike | Callable[..., ArrayLike] | None = None) -> None:
        super().__init__(learner)
        self.require_gradients()
        self.feedback, self.queries = learner.feedback, learner.queries
        self.hints: Any = hints if hints is None or callable(hints) else self._rows(floats(hints, "hints"))
        self._takes_point = callable(hints) and _takes_point(hints)
        #: T, where it is known. No hint is asked for the round after it.
        self.rounds: int | None = None

    def _rows(self, hints: Array) -> Array:
        shape, dim = self.domain.shape, self.domain.dim
        if hints.shape[1:] not in (shape, (dim,)) and not hints.ndim == dim == 1:
            raise InputError(f"hints must have one row a round, of {described(shape)}, but has shape {hints.shape}")
        return frozen(flat_rows(hints.reshape(len(hints), dim), "hints"))

    def hint(self, t: int, point: Array, gradient: Array) -> Array:
        """h_t, from the last round's point and gradient. Both it and that gradient are flat."""
        hints = self.hints
        if hints is None:
            return gradient
        if callable(hints) and t - 1 != self.rounds:
            given = hints(point.reshape(self.domain.shape).copy(), t) if self._takes_point else hints(t)
            return vector(np.atleast_1d(given), f"the hint for round {t}", self.domain.shape)
        if callable(hints) or t == len(hints) + 1:
            return np.zeros(len(gradient))
        if t > len(hints):
            raise InputError(f"hints has only {len(hints)} rows")
        return hints[t - 1]

    def pose(self, round: Round) -> Posed:
        gradient = round.gradient.ravel()
        hint = self.hint(round.t + 1, round.point, gradient)
        tilt = hint - round.state.get("hint", 0.0)
        round.state["hint"] = hint
        feedback = round.feedback.with_gradient(gradient + tilt)
        posed = self.learner.pose(replace(round, state=round.state.setdefault("inner", {}), feedback=feedback))
        problem = posed.problem if isinstance(posed, Mix) else posed
        # The losses of a learner that sees only gradients are made from the tilted ones.
        if self.feedback == "loss" and isinstance(problem, Subproblem) and problem.losses is not None:
            problem = _tilted(problem, round, tilt, hint)
            return posed._replace(problem=problem) if isinstance(posed, Mix) else problem
        if posed is not None and feedback.taken is None:
            inner = type(self.learner).__name__
            raise InputError(f"{inner} neither read the gradient nor posed the loss, so no hint can reach it")
        return posed

    def prepared(self, game: Foresight) -> Self:
        if isinstance(self.hints, np.ndarray) and len(self.hints) < (game.rounds or 0):
            raise InputError(f"hints has {len(self.hints)} rows, but the game has {game.rounds} rounds")
        # With hints no longer than L, g_t - h_t is at most 2L long, and g_t + h_{t+1} - h_t at most 3L.
        learner = self.around(game.scaled(for_rate=2, longest=3))
        learner.rounds = game.rounds
        return learner

    def __repr__(self) -> str:
        if self.hints is None:
            return f"Optimistic({self.learner!r})"
        hints = "<function>" if callable(self.hints) else f"<{len(self.hints)} rows>"
        return f"Optimistic({self.learner!r}, hints={hints})"


def _tilted(problem: Subproblem, round: Round, tilt: Array, hint: Array) -> Subproblem:
    """The problem with the losses that it holds whole tilted too. Over all the rounds the tilts add up to the hint."""
    if problem.losses is not round.loss and len(problem.losses or ()) != round.t:
        raise InputError("Optimistic can tilt the round's own loss or the whole history, but no other losses")
    added = tilt if problem.losses is round.loss else hint
    return replace(problem, theta=problem.theta + problem.weights[-1] * added)


def _takes_point(hints: Callable[..., Any]) -> bool:
    """Whether it is a function of (w, t), and not of t alone."""
    try:
        takes = signature(hints)
    except ValueError:  # Some built-in functions, such as math.log, do not say.
        return False
    for arguments in (("t",), ("w", "t")):
        with suppress(TypeError):
            takes.bind(*arguments)
            return "w" in arguments
    raise InputError(f"hints must be a function of t or of (w, t), not of {takes}")
