"""Expectations over seeds, for games with a randomised learner, adversary or oracle."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

import numpy as np

from regretlab.convex.arrays import Array, count
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.games.game import Game

_ROUNDING = 1e-12  # Results that differ by less than this share of their size differ only by the order of a sum.


def seeds_matter(results: Array) -> bool:
    """Whether any result changes with the seed, which is the last axis. NaN stands for a game that is missing."""
    highest = np.fmax.reduce(results, axis=-1)
    lowest = np.fmin.reduce(results, axis=-1)
    return not np.isclose(highest, lowest, rtol=_ROUNDING, atol=0, equal_nan=True).all()


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A quantity's value for each seed, and what they say about its expectation.

    Where every seed gives the same value, the standard error is 0 and is not shown: it measures no uncertainty.
    """

    samples: Array

    @property
    def mean(self) -> float:
        return float(self.samples.mean())

    @property
    def standard_error(self) -> float:
        return float(self.samples.std(ddof=1) / len(self.samples) ** 0.5) if seeds_matter(self.samples) else 0.0

    def __repr__(self) -> str:
        if not seeds_matter(self.samples):
            return f"{self.mean:.4g} (the same for all {len(self.samples)} seeds)"
        return f"{self.mean:.4g} ± {self.standard_error:.2g}"


@dataclass(frozen=True, eq=False)
class Expectation:
    """The three quantities of a `Game`, each as a mean with its standard error."""

    regret: Estimate
    forward_regret: Estimate
    stability: Estimate


def expected(experiment: Callable[[int], Game], seeds: int | Iterable[int] = 100) -> Expectation:
    """Estimate the expected regret, forward regret and stability of a randomised game.

    Args:
        experiment: Plays the game for one seed. It may seed the learner, the adversary and the oracle.
        seeds: The seeds, or how many to take from 0.

    >>> import regretlab as rl
    >>> coin, zeros = rl.FiniteSet([0, 1]), rl.losses.Linear(np.zeros((10, 1)))
    >>> found = expected(lambda seed: rl.play(rl.RandomizedHedge(coin, eta=1, seed=seed), zeros), seeds=50)
    >>> found.regret, abs(found.stability.mean - 5) < 3 * found.stability.standard_error
    (0 (the same for all 50 seeds), True)
    """
    if not callable(experiment):
        raise InputError(f"experiment must be a function such as lambda seed: rl.play(...), not {experiment!r}")
    chosen = list(seeds if isinstance(seeds, Iterable) else range(count(seeds, "seeds", least=2)))
    distinct = {count(seed, "each seed", least=0) for seed in chosen}
    if len(distinct) < 2 or len(distinct) < len(chosen):
        raise InputError("a standard error needs at least two seeds, all different")
    by_seed = np.array([_measure(experiment, seed) for seed in chosen])
    return Expectation(*(Estimate(samples) for samples in by_seed.T))


def _measure(experiment: Callable[[int], Game], seed: int) -> list[float]:
    """One game's quantities, in the order of the fields of `Expectation`."""
    try:
        game = experiment(seed)
        if not isinstance(game, Game):
            raise InputError(f"experiment must return the Game from rl.play, not a {type(game).__name__}")
        return [getattr(game, quantity.name) for quantity in fields(Expectation)]
    except RegretlabError as error:
        locate(error, f"seed {seed}")
        raise
