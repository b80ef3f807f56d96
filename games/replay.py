"""What a learner posed in a game, found by running its `pose` again along the iterates."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from regretlab.algorithms.round import Feedback, Round, copy_state
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError
from regretlab.convex.losses import Losses
from regretlab.convex.shapes import shaped
from regretlab.games.game import Game
from regretlab.games.solves import Solves, posed_term
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.subproblem import Subproblem

_SAME = 1e-9  # The share of its terms by which a `posed_term` may differ from the record's through rounding.


class Replayed(NamedTuple):
    """One round's subproblem, with a theta of its own.

    Attributes:
        kept: Which losses it holds whole: "none", the round's own ("last"), "all" so far, or some "other".
    """

    problem: Subproblem
    kept: Literal["none", "last", "all", "other"]


def replay(game: Game) -> Iterator[Replayed]:
    """Each round's subproblem. Raises an InputError at one that is not known to be the one played."""
    points, gradients = game.flat_iterates, game.flat_gradients
    shape, R = game.learner.domain.shape, game.learner.regularizer
    oracle = Oracle() if callable(game.oracle.solver) else game.oracle
    learner, state, mirror = None, {}, None  # type: ignore[var-annotated]
    for t, loss in enumerate(game.sequence, 1):
        w, history = points[t - 1], _History(game.sequence, t)
        mirror, state = R.mirror(w.copy(), mirror), copy_state(state)
        feedback = Feedback("loss", loss, w, history)
        if isinstance(gradients, np.ndarray):
            feedback.taken = gradients[t - 1]
        try:
            learner = learner or copy.deepcopy(game.learner)  # It may keep memory on itself.
            solve = partial(_solve, oracle, game, t, w)
            errors = (game.gaps[t - 2], game.residuals[t - 2]) if t > 1 else (0.0, 0.0)
            shown = Round(t, shaped(w.copy(), shape), shaped(mirror.copy(), shape), state, feedback, solve, *errors)
            problem: Any = learner.pose(shown)
        except RegretlabError:
            raise
        except Exception as error:
            raise InputError(f"in round {t} the learner could not be run again: {error!r}") from error
        _require_the_same(game, t, problem)
        kept: Any = {id(None): "none", id(loss): "last", id(history.given): "all"}.get(id(problem.losses), "other")
        yield Replayed(problem, kept)


class _History:
    """The losses up to a round, as one object by which they are known again."""

    def __init__(self, sequence: Losses, t: int) -> None:
        self.sequence, self.t = sequence, t
        self.given: Any = self

    def __call__(self) -> Losses:
        if self.given is self:
            self.given = self.sequence[: self.t]
        return self.given


def _solve(oracle: Oracle, game: Game, t: int, w: Array, problem: Subproblem, start: Array | None = None) -> Any:
    ahead = game.sequence[t] if oracle.spend == "adversarial" and t < game.rounds else None
    return Solves(oracle, game.learner, t, w, ahead).solve(problem, start)


def _require_the_same(game: Game, t: int, problem: Any) -> None:
    if not isinstance(problem, Subproblem):
        raise InputError(f"in round {t} the point played is not the answer to a subproblem")
    if problem.domain is not game.learner.domain and problem.domain != game.learner.domain:
        raise InputError(f"in round {t} the subproblem is on another set")
    problem.theta = np.array(problem.theta, dtype=float).ravel()
    answer, recorded = game.flat_iterates[t], game.posed_terms[t - 1]
    found, size = posed_term(problem, problem.theta @ answer), posed_term(problem, abs(problem.theta) @ abs(answer))
    if abs(found - recorded) > _SAME * size:
        raise InputError(f"run again, the learner posed another subproblem in round {t}; see rl.check_learner")
