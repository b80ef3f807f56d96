"""Theorem 5: the bounds of a batched learner, through the game that its inner learner played.

`Batched` holds each point for B rounds. Over a full batch, its loss and the comparator's are B times their values on
the batch's mean loss, so the full batches cost B times the inner learner's regret. Each of the last T mod B rounds
costs at most k_t D, where k_t is the size of a subgradient at the point played and D is the diameter.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from regretlab.algorithms.batched import Batched
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import NotApplicable, otherwise
from regretlab.analysis.bounds.arithmetic import times
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.observations import Comparators
from regretlab.analysis.bounds.quantities import REGRET, STABILITY
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Averaged
from regretlab.games.game import Game
from regretlab.games.record import COLUMNS

_TAIL = "D Σ k_t over the last T mod B rounds"


def family(inner_bounds: Callable[[], Iterable[Bound]]) -> Family:
    """`inner_bounds` gives all proved bounds, these among them: the inner learner may itself be batched."""
    batched = Family("Theorem 5", (Batched,))

    @batched.bound("batch-regret", REGRET, f"B × the inner learner's regret + {_TAIL}", anytime=False, hindsight=True)
    def regret(f: Context) -> Array:
        return regret_of_full_batches(f) + _tail(f)

    @batched.bound("batch-guarantee", REGRET, f"B × the inner learner's least proved bound + {_TAIL}", needs.CONVEX)
    def guarantee(f: Context) -> Array:
        return _bound_on_full_batches(f, inner_bounds()) + _tail(f)

    @batched.bound("batch-stability", STABILITY, "D⌊T/B⌋")
    def stability(f: Context) -> Array:
        return f.D * (f.T // batch_size(f))

    return batched


def batch_size(f: Context) -> int:
    """B."""
    return cast(Batched, f.learner).size


def regret_of_full_batches(f: Context) -> float:
    """B times the most that the inner learner's regret can be, given its comparator's gap."""
    if f.rounds < batch_size(f):
        return 0.0
    inner = inner_game(f.game)
    return batch_size(f) * (inner.regret + inner.comparator_gap)


def _bound_on_full_batches(f: Context, bounds: Iterable[Bound]) -> Array:
    """B times the least of these bounds on the inner learner's regret, against the outer game's comparators."""
    B = batch_size(f)
    values = np.zeros(len(f.T))
    has_batch = f.T >= B
    if not has_batch.any():
        return values
    comparators = Comparators(f.T[has_batch].astype(int) // B, f.u[has_batch])
    inner = Context.of(inner_game(f.game), comparators=comparators).seen_as(f)
    usable = (bound for bound in bounds if bound.quantity == REGRET and bound.for_any_comparator)
    pathwise = (bound for bound in usable if not bound.in_expectation)
    tried = (otherwise(partial(bound.evaluate, inner), None) for bound in pathwise)
    found = [limit for limit in tried if limit is not None]
    if not found:
        raise NotApplicable("no proved regret bound applies to the inner learner")
    values[has_batch] = B * np.min(found, axis=0)
    return values


def _tail(f: Context) -> Array:
    """What the rounds after the last full batch can cost. If the game has none, it can do without D."""
    B = batch_size(f)
    slopes = np.array([f.k[T - T % B : T].sum() for T in f.T.astype(int)])
    return times(slopes, f.D if f.rounds % B else otherwise(lambda: f.D))


def inner_game(game: Game) -> Game:
    """The game of the learner inside `Batched`: one round for each full batch, on the batch's mean loss."""
    learner = cast(Batched, game.learner)
    B = learner.size
    batches = game.rounds // B
    means = Averaged(game.sequence[: batches * B], B)
    unknown = np.full(batches, np.nan)
    if game.kept_iterates is None:
        iterates = None
        losses = game.losses[: batches * B].reshape(-1, B).mean(axis=1)
        forward_losses = unknown
    else:
        iterates = game.flat_iterates[::B]
        losses = means.values(iterates[:-1]) + learner.penalty.value(iterates[:-1])
        forward_losses = means.values(iterates[1:]) + learner.penalty.value(iterates[1:])
    # The inner learner updates in each batch's last round. Only the columns that read the losses are its own.
    last_rounds = {column.name: getattr(game, column.name)[B - 1 :: B] for column in COLUMNS}
    return replace(
        replace(game, **last_rounds),
        learner=learner.learner,
        sequence=means,
        losses=losses,
        forward_losses=forward_losses,
        linear_losses=unknown,
        used_norms=unknown,
        kept_iterates=iterates,
        kept_gradients={},
        gradient_sum=np.full_like(game.gradient_sum, np.nan),
    )
