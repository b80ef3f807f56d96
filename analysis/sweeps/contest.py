"""The games of a comparison: the same losses, seeds and oracle for every learner."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from regretlab.adversaries.base import Adversary, Arena, Oblivious
from regretlab.algorithms.learner import Foresight, Learner
from regretlab.analysis.sweeps.axes import adversary_or_losses
from regretlab.analysis.sweeps.grid import cells
from regretlab.analysis.sweeps.measure import Reduction, Row
from regretlab.analysis.sweeps.running import reduced
from regretlab.convex.arrays import count, typed
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.chain import playable
from regretlab.oracles.oracle import Oracle


@dataclass(frozen=True, eq=False)
class _Shuffled(Oblivious):
    """A sequence in a random order. A sweep adds each cell's seed to this one's."""

    sequence: Losses
    seed: int = 0

    def losses(self, arena: Arena) -> Losses:
        order = np.random.default_rng(self.seed).permutation(len(self.sequence))
        return self.sequence[order[: arena.rounds]]


@dataclass(frozen=True, eq=False)
class Contest:
    """What all the games of a comparison have in common."""

    source: Losses | Adversary
    rounds: int
    shuffle: bool
    oracle: Oracle
    workers: int | None
    progress: bool

    @classmethod
    def of(
        cls, source: Any, rounds: int | None, shuffle: bool, oracle: Oracle | None, workers: int | None, progress: bool
    ) -> "Contest":
        source = adversary_or_losses(source)
        if not isinstance(source, Adversary):
            if rounds is not None and count(rounds, "rounds") > len(source):
                raise InputError(f"rounds is {rounds}, but there are only {len(source)} losses")
            rounds = len(source) if rounds is None else rounds
        elif shuffle:
            raise InputError("only a sequence of losses can be shuffled; each seed already reseeds an adversary")
        elif rounds is None:
            raise InputError("rounds must be given to play an adversary")
        oracle = Oracle() if oracle is None else typed(oracle, Oracle, "oracle", "like rl.Oracle(delta=0.01)")
        return cls(source, count(rounds, "rounds"), shuffle, oracle, workers, progress)

    @property
    def repeats(self) -> bool:
        """Whether the seed leaves the losses, or the adversary, as they are."""
        return not self.shuffle and getattr(self.source, "seed", None) is None

    def foresight(self, learner: Learner) -> Foresight:
        """What is known of every seed's game."""
        if isinstance(self.source, Adversary):
            return Foresight(self.rounds, partial(self.source.declared_lipschitz, learner.region()))
        sequence = playable(self.source, learner.domain.shape, None if self.shuffle else self.rounds)
        return replace(Foresight.of(sequence, learner.region()), rounds=self.rounds)

    def play(self, learners: dict[str, Learner], seeds: tuple[int, ...], reduce: Reduction) -> dict[str, list[Row]]:
        """Each learner's rows, in the order of the seeds."""
        oracle = self.oracle
        grid = cells(
            learners,
            [_Shuffled(self.source) if self.shuffle else self.source],  # type: ignore[arg-type]
            self.rounds,
            solvers=[oracle.solver],
            deltas=[oracle.delta],
            iterations=[oracle.iterations],
            spends=oracle.spend,
            seeds=seeds,
        )
        grid.sort(key=lambda cell: seeds.index(cell.seed))  # One seed's games have the same comparators.
        rows: dict[str, list[Row]] = {label: [] for label in learners}
        for cell, row in zip(grid, reduced(grid, reduce, self.workers, self.progress), strict=True):
            rows[cell.learner.label].append({"seed": cell.seed} | row)
        return rows
