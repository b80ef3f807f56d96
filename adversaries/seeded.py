"""Randomness that does not depend on the horizon."""

from dataclasses import dataclass

import numpy as np

from regretlab.adversaries.base import Oblivious
from regretlab.convex.arrays import count, positive
from regretlab.convex.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Seeded(Oblivious):
    """An oblivious adversary whose losses depend on `seed` alone, so that every learner meets the same ones."""

    seed: int = 0

    def __post_init__(self) -> None:
        count(self.seed, "seed", least=0)

    def _stream(self, purpose: str) -> np.random.Generator:
        """One generator for each purpose, so that drawing more rounds from one does not shift another."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=tuple(purpose.encode())))


def at_most_half(value: float, name: str) -> None:
    """Refuse a number outside [0, 1/2]."""
    if positive(value, name, or_zero=True) > 0.5:
        raise InputError(f"{name} must lie in [0, 0.5], not {value!r}")
