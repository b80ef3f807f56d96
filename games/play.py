"""A whole game in one call."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from math import inf
from typing import Any

from tqdm import tqdm

from regretlab.adversaries.base import Adaptive, Adversary, Arena, Oblivious
from regretlab.algorithms.learner import Foresight, Learner
from regretlab.convex.arrays import count
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.convex.losses import Losses, as_losses
from regretlab.convex.losses.chain import playable
from regretlab.convex.norms import Norm
from regretlab.games.game import Game
from regretlab.games.limits import require_memory
from regretlab.games.player import Player, checked
from regretlab.oracles.oracle import Oracle


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during `play`. `game` holds the rounds played so far, or None if there were none."""

    def __init__(self, game: Game | None) -> None:
        super().__init__(f"stopped after {game.rounds if game else 0} rounds; they are in this exception's .game")
        self.game = game


class _Foreseeing(Player):
    """A player whose oracle may look at the next loss."""

    def __init__(
        self, future: Losses | None, rounds: int, learner: Learner, oracle: Oracle, keep_iterates: bool
    ) -> None:
        self._future, self._horizon = future, rounds
        super().__init__(learner, oracle, keep_iterates=keep_iterates)


def play(
    learner: Learner,
    losses: Any,
    rounds: int | None = None,
    oracle: Oracle | None = None,
    *,
    keep_iterates: bool = True,
    progress: bool = True,
) -> Game:
    """Play a learner against losses or an adversary.

    Args:
        learner: The algorithm, with its set.
        losses: A sequence from `rl.losses`, a list of `lambda w: expr`, or an adversary.
        rounds: How many to play. An adversary needs it; for a sequence it defaults to all.
        oracle: Solves each update. The default is exact.
        keep_iterates: Without them, memory is O(T + d) beyond the losses.
        progress: Show a bar if the game is long and the output is a terminal.

    >>> import regretlab as rl
    >>> game = play(rl.IOL(rl.Box(1), eta=0.5), rl.losses.Linear([[1], [1], [1]]))
    >>> game.regret, game.forward_regret, game.stability
    (1.5, 0.5, 1.0)
    """
    oracle = checked(learner, oracle)
    domain = learner.domain
    if rounds not in (None, 1) and callable(losses):
        raise InputError("an adversary is an instance, like rl.adversaries.RandomSigns() or FromFunction(function)")
    adversary = losses if isinstance(losses, Adversary) else None
    if adversary is not None and rounds is None:
        raise InputError("rounds must be given to play an adversary")
    sequence = None if adversary is not None else playable(losses, domain.shape, rounds)
    T = count(rounds, "rounds") if sequence is None else len(sequence)
    require_memory(learner, T, oracle, keep_iterates, sequence if adversary is None else adversary)

    def foreseen() -> Foresight:
        return Foresight() if sequence is None else Foresight.of(sequence, learner.region())

    def lipschitz(norm: Norm) -> float:
        declared = inf if adversary is None else adversary.declared_lipschitz(learner.region(), norm)
        return declared if declared < inf else foreseen().lipschitz(norm)

    prepared = cache(lambda: learner.prepared(replace(foreseen(), rounds=T, lipschitz=lipschitz)))
    arena = Arena(domain, T, lambda: prepared().rate, oracle.deltas)
    if isinstance(adversary, Oblivious):
        sequence = playable(adversary.losses(arena), domain.shape, T)
        require_memory(learner, T, oracle, keep_iterates, sequence)
    player = _Foreseeing(sequence, T, prepared(), oracle, keep_iterates)
    with tqdm(total=T, unit="round", delay=1, leave=False, disable=None if progress else True) as bar:
        try:
            if isinstance(adversary, Adaptive):
                _duel(player, adversary.opponent(arena), T, bar.update)
            else:
                player.observe_all(sequence, bar.update)
        except KeyboardInterrupt:
            raise Interrupted(player.game() if player.rounds else None) from None
    return replace(player.game(), oblivious=False) if isinstance(adversary, Adaptive) else player.game()


def _duel(player: Player, opponent: Callable[..., Any], rounds: int, progress: Callable[[int], object]) -> None:
    for t in range(1, rounds + 1):
        try:
            loss = as_losses(opponent(player.point, t), player.learner.domain.shape)
        except RegretlabError as error:
            locate(error, f"round {t}")
            raise
        player.observe(loss)
        progress(1)
