"""Theorem 5: the bounds of a batched learner, through the game that its inner learner played."""

from dataclasses import replace
from functools import partial

import numpy as np

from regretlab.algorithms.batched import Batched
from regretlab.analysis.bounds.constants import Constants
from regretlab.analysis.bounds.declaration import Bound, NotApplicable
from regretlab.analysis.bounds.facts import Facts
from regretlab.analysis.bounds.hypotheses import CONVEX
from regretlab.analysis.bounds.post import POST
from regretlab.analysis.bounds.proved import PROVED
from regretlab.analysis.bounds.shorthand import otherwise, times
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Averaged
from regretlab.games.game import Game


def inner_game(game: Game) -> Game:
    """The game of the learner inside `Batched`: one round for each full batch, on the batch's mean loss."""
    learner: Batched = game.learner  # type: ignore[assignment]
    B, r = learner.size, learner.penalty
    batches = game.rounds // B
    means, unknown = Averaged(game.sequence[: batches * B], B), np.full(batches, np.nan)
    ends = {name: getattr(game, name)[B - 1 :: B] for name in _OF_UPDATES}
    if game.kept_iterates is None:
        W, losses, forward = None, game.losses[: batches * B].reshape(-1, B).mean(axis=1), unknown
    else:
        W = game.iterates[::B]
        losses, forward = (means.values(points) + r.value(points) for points in (W[:-1], W[1:]))
    return replace(
        game,
        **ends,
        learner=learner.learner,
        sequence=means,
        losses=losses,
        forward_losses=forward,
        linear_losses=unknown,
        used_norms=unknown,
        kept_iterates=W,
        kept_gradients={},
        gradient_sum=np.full_like(game.gradient_sum, np.nan),
    )


_OF_UPDATES = ("steps", "etas", "deltas", "gaps", "residuals", "iterations", "solver_codes", "uncertified")


def _inner_regret(f: Facts) -> float:
    """B times the most that the inner learner's regret can be, given its comparator's gap."""
    if f.rounds < f.learner.size:
        return 0.0
    inner = inner_game(f.game)
    return f.learner.size * (inner.regret + inner.comparator_gap)


def _tail(f: Facts) -> Array:
    """What the rounds after the last full batch can cost."""
    B, slopes = f.learner.size, f.k
    total = np.array([slopes[T - T % B : T].sum() for T in f.T.astype(int)])
    return times(total, f.D) if f.rounds % B else times(total, otherwise(lambda: f.D))


def _guarantee(f: Facts) -> Array:
    B, values = f.learner.size, np.zeros(len(f.T))
    full = f.T >= B
    if full.any():
        constants = Constants(inner_game(f.game), (f.T[full].astype(int) // B, f.u[full]))
        inner = Facts(constants, every_round=False, as_asked=f.as_asked)
        about = [bound for bound in (*PROVED, *POST, *BATCHES) if bound.learners and bound.concerns(inner.learner)]
        usable = [
            bound for bound in about if (bound.source, bound.quantity, bound.anytime) == ("proved", "regret", True)
        ]
        found = [row for bound in usable if (row := otherwise(partial(bound.evaluate, inner), None)) is not None]
        if not found:
            raise NotApplicable("no proved regret bound applies to the inner learner")
        values[full] = B * np.min(found, axis=0)
    return values + _tail(f)


_proved = partial(Bound, source="proved", origin="Theorem 5", learners=(Batched,))
_printed = partial(Bound, source="printed", origin="Theorem 5", learners=(Batched,))

# fmt: off
BATCHES = (
    _proved("batch-regret", "regret", lambda f: _inner_regret(f) + _tail(f), anytime=False, hindsight=True,
            statement="B × the inner learner's regret + D Σ k_t over the last T mod B rounds"),
    _proved("batch-guarantee", "regret", _guarantee, CONVEX,
            statement="B × the inner learner's least proved bound + D Σ k_t over the last T mod B rounds"),
    _proved("batch-stability", "stability", lambda f: f.D * (f.T // f.learner.size), statement="D⌊T/B⌋"),
    _printed("theorem-5", "regret", lambda f: _inner_regret(f) + f.L * f.D * f.learner.size, anytime=False,
             hindsight=True, statement="B × the inner learner's regret + LDB", corrected="batch-regret"),
    _printed("theorem-5-stability", "stability", lambda f: f.D * f.T / f.learner.size, statement="DT/B",
             corrected="batch-stability"),
)
# fmt: on
