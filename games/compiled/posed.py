"""Rounds of a learner that writes its own `pose`. That runs in Python, and all the rest of the round is compiled.

A round whose subproblem the compiled loop cannot take is finished by the general loop, with no second call of `pose`.
"""

from math import inf
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.round import Feedback, Shown
from regretlab.convex.jit import FrozenMatrix, FrozenVector, Vector, kernel, unchecked
from regretlab.convex.losses import Losses
from regretlab.convex.losses.link import Link, loss_at
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Euclidean, Mahalanobis
from regretlab.convex.vectors import largest
from regretlab.games.compiled.loop import CompiledLoop, Loop
from regretlab.games.compiled.making import loop_for_metric, loop_for_regularizer
from regretlab.games.general import finish_round, pose_round
from regretlab.games.solves import Solves, posed_term
from regretlab.games.state import State
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.subproblem import Subproblem

_NUMBERS = (float, int, np.float64)


class _RowFeedback(Feedback):
    """One of many losses, whose value and gradient are known. It is cut out only if it is asked for.

    To cut it out in every round would be slow, so this does not call `Feedback`'s constructor, which needs it.
    """

    def __init__(self, shown: Shown, losses: Losses, place: int, state: State, queries: int) -> None:
        self._shown, self._losses, self._place, self._state, self._queries = shown, losses, place, state, queries
        self.known_value, self.known_gradient = 0.0, np.empty(len(state.position.point))
        self._made: list[Losses] = []  # Copies share it, so that they all show the same loss.
        self.taken = None if shown == "value" else self.known_gradient

    def row(self) -> Losses:
        if not self._made:
            self._made.append(self._losses[self._place])
        return self._made[0]

    _loss = property(row)

    def value(self) -> float:
        return self.known_value

    def history(self) -> Losses:
        self._require("history", "loss")
        return self._state.losses(self._state.rounds + 1)


class PosedLoop(Loop):
    """For dense rows of one kind."""

    def __init__(self, learner: Learner, oracle: Oracle, rows: Rows, state: State) -> None:
        super().__init__(learner, oracle, rows, state)
        self._rows = rows
        self._euclidean = behaves_as(learner.regularizer, Euclidean)
        self._loops: dict[str, CompiledLoop | None] = {}
        self._theta = np.empty(rows.dim)

    def run(self, rows: Rows, origin: int, first: int, stop: int, given: Losses) -> int:
        learner, oracle, state, position = self.learner, self.oracle, self.state, self.state.position
        if rows.dim != len(self._theta):  # A streamed `Softmax` has not been told its classes.
            given = rows = rows.on(learner.domain.shape)
        suffer, link, X, y = unchecked(_suffer), rows.kernel(), rows.X, rows.y
        shown, queries, penalty = learner.feedback, learner.queries, learner.penalty
        foresees = oracle.spend == "adversarial"
        for t in range(first + 1, stop + 1):
            place, w = t - 1 - origin, position.point.copy()
            feedback = _RowFeedback(shown, given, place, state, queries)
            value = feedback.known_value = suffer(link, X, y, place, w, feedback.known_gradient)
            if not abs(value) < inf:
                return t - 1
            # Only a user's penalty can be infinite. The compiled round finds the others' values itself.
            paid = penalty.value(w) if penalty.functions else 0.0
            if not paid < inf:
                return t - 1
            solves = Solves(oracle, learner, t, w, given[place + 1] if foresees and place + 1 < len(y) else None)
            posed, memory = pose_round(state, feedback, solves)
            try:
                played = not solves.done and self._step(posed, rows, origin, t, solves.delta)
            finally:  # Ctrl-C must not leave the round counted, with the memory from before it.
                if state.played.item() == t:
                    position.memory = memory
            if not played:
                if penalty and not penalty.functions:
                    paid = penalty.value(w)
                finish_round(state, feedback.row(), value, paid, feedback, solves, posed, memory)
        return stop

    def _step(self, posed: Any, rows: Rows, origin: int, t: int, delta: float) -> bool:
        """Play round t in the compiled loop, if that can take what was posed."""
        if type(posed) is not Subproblem or posed.losses is not None or posed.domain is not self.learner.domain:
            return False
        theta, a, b, penalty = posed.theta, posed.a, posed.b, posed.penalty
        if not (type(theta) is np.ndarray and theta.dtype is self._theta.dtype and theta.shape == self._theta.shape):
            return False
        if not (type(a) in _NUMBERS and type(b) in _NUMBERS and 0 <= a < inf and 0 <= b < inf):
            return False
        if penalty is not self.learner.penalty:
            if b and penalty:
                return False
            b = 0.0
        loop = self._loop_for(posed.regularizer)
        if loop is None:
            return False
        self._theta[:] = theta
        if played := loop.run_posed(rows, origin, t, self._theta, a, b, delta):
            terms, place = self.state.columns.posed_terms, t - 1 - self.state.forgotten
            terms[place] = posed_term(posed, terms.item(place))  # The loop wrote theta.w.
        return played

    def _loop_for(self, R: Any) -> CompiledLoop | None:
        """The loop for this regularizer. A metric is first copied to where that loop reads it."""
        if R is self.learner.regularizer or (self._euclidean and type(R) is Euclidean):
            kind = "own"
        elif self._euclidean and type(R) is Mahalanobis and len(R.Q) == len(self._theta):
            kind = "full" if R.diagonal is None else "diagonal"
        else:
            return None
        if kind not in self._loops:
            parts = self.learner, self.oracle, self._rows, self.state
            self._loops[kind] = (
                loop_for_regularizer(*parts) if kind == "own" else loop_for_metric(*parts, kind == "full")
            )
        loop = self._loops[kind]
        if loop is not None and kind != "own":
            loop.H[:] = R.Q if kind == "full" else R.diagonal
        return loop


@kernel
def _suffer(link: Link, X: FrozenMatrix, y: FrozenVector, place: int, w: Vector, gradient: Vector) -> float:
    """The loss, and its gradient. Where that is not finite, nor is the value returned."""
    value = loss_at(link, X[place], y[place], w, gradient)
    return value if largest(gradient) < inf else inf
