"""Everything that a player has: where the learner stands, and the record of how it got there."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regretlab.algorithms.learner import CLOSE, Learner
from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses, as_losses
from regretlab.convex.losses.chain import Chain, History
from regretlab.games.game import Game
from regretlab.games.record import COLUMNS, SOLVER_NAMES, empty_columns, first_rounds
from regretlab.oracles.oracle import Oracle

_NO_ROUNDS = empty_columns(0)


@dataclass(eq=False)
class Position:
    """What the next round starts from. A saved player is its game and this, whole.

    Attributes:
        point, mirror: w_t, and the gradient of the learner's regularizer there.
        gradient_sum: The sum of the subgradients so far, or NaN if some round took none.
        memory: The learner's `round.state`.
        multipliers: The slope that each loss had in FTRL's last update, from which the next one starts.
        warned: Whether the player has already warned of a missed delta.
        gap, residual: Those of the last update that the general loop made.
        delays: By round, that of each loss that was deferred; infinite while it has not come.
    """

    point: Array
    mirror: Array
    gradient_sum: Array
    memory: dict[str, Any] = field(default_factory=dict)
    multipliers: Array = field(default_factory=lambda: np.zeros(0))
    warned: bool = False
    gap: float = 0.0
    residual: float = 0.0
    delays: dict[str, float] = field(default_factory=dict)


class State:
    """A game in progress. The compiled loop holds on to these arrays, so both loops write them in place.

    Attributes:
        played: The number of rounds, as an array of one entry. A round has happened once it is counted here.
        columns: The record, with room to spare.
        forgotten: How many rounds come before the columns' first entry.
        iterates: w_1, w_2, ..., with room to spare; or no rows, if they are not kept.
        queried_gradients: The subgradients that black boxes gave, by round from 0. They need not answer the same twice.
        late_losses: Those that came after their round, by round. The history has a stand-in for each.
    """

    def __init__(self, position: Position, keep_iterates: bool) -> None:
        self.position = position
        self.played = np.zeros(1, np.int64)
        self.columns, self.forgotten = _NO_ROUNDS, 0
        self.iterates = np.array([position.point] if keep_iterates else np.zeros((0, len(position.point))))
        self.queried_gradients: dict[int, Array] = {}
        self.solver_names = list(SOLVER_NAMES)
        self.history = History()
        self.late_losses: dict[int, Losses] = {}

    @classmethod
    def at_start(cls, learner: Learner, keep_iterates: bool) -> "State":
        point = np.array(learner.start, dtype=float)
        if not learner.domain.contains(point, CLOSE):  # A subclass, or an assignment, may have set it unchecked.
            raise InputError("the learner's start is not a point of its set")
        return cls(Position(point, learner.regularizer.mirror(point), np.zeros(len(point))), keep_iterates)

    @classmethod
    def after(cls, game: Game, position: Position) -> "State":
        """The state whose `game` and `saved_position` are these."""
        state = cls(position, keep_iterates=False)
        state.played[0] = game.rounds
        state.columns = _grown_columns(game, game.rounds)
        if game.kept_iterates is not None:
            state.iterates = game.kept_iterates.astype(float, order="C")
        state.queried_gradients = dict(game.kept_gradients)
        state.solver_names = list(game.solver_names)
        for part in game.sequence.parts if isinstance(game.sequence, Chain) else [game.sequence]:
            state.history.append(part)
        return state

    @property
    def rounds(self) -> int:
        return self.played.item()

    @property
    def room(self) -> int:
        """The last round that the arrays can hold."""
        return self.forgotten + len(self.columns.losses)

    def losses(self, rounds: int) -> Losses:
        """The losses of the first rounds. The history may already hold some that are still to be played."""
        losses = self.history.losses()
        return losses if len(losses) == rounds else losses[:rounds]  # Comparators are kept on the losses given.

    def solver_code(self, name: str) -> int:
        if name not in self.solver_names:
            self.solver_names.append(name)
        return self.solver_names.index(name)

    def share_time(self, first: int, stop: int, seconds: float) -> None:
        """Charge the time of a block of compiled rounds to its solves, in equal shares."""
        if stop > first:
            times = self.columns.solver_seconds[first - self.forgotten : stop - self.forgotten]
            np.copyto(times, seconds / (stop - first), where=np.isnan(times))

    def make_room(self, rounds: int) -> None:
        """Grow the arrays to hold this many rounds, and at least to double."""
        size, position = max(rounds, 2 * self.rounds), self.position
        iterates = _grown(self.iterates, size + 1) if len(self.iterates) else self.iterates
        grown = _grown_columns(self.columns, size), _grown(position.multipliers, size), iterates
        # All at once, since the compiled loop trusts their sizes to agree even after Ctrl-C.
        self.columns, position.multipliers, self.iterates = grown

    def forget(self, rounds: int) -> None:
        """Drop the record and the losses so far, and make room up to this round."""
        fresh = History(), self.rounds, empty_columns(rounds - self.rounds)
        self.history, self.forgotten, self.columns = fresh

    def game(self, learner: Learner, oracle: Oracle) -> Game:
        """The game so far. It shares the record and the iterates, which later rounds only add to."""
        T = self.rounds
        return Game(
            **first_rounds(self.columns, T),
            oblivious=True,
            learner=learner,
            oracle=oracle,
            sequence=_replaced(self.losses(T), self.late_losses),
            solver_names=tuple(self.solver_names),
            kept_iterates=frozen(self.iterates[: T + 1]) if len(self.iterates) else None,
            kept_gradients=dict(self.queried_gradients),
            gradient_sum=self.position.gradient_sum.copy(),
            last_point=self.position.point.copy(),
        )

    def saved_position(self) -> Position:
        """The position, without its room to spare."""
        return replace(self.position, multipliers=self.position.multipliers[: self.rounds])


def _replaced(losses: Losses, by_round: dict[int, Losses]) -> Losses:
    if not by_round:
        return losses
    parts, done = [], 0
    for t in sorted(by_round):
        parts += [losses[done : t - 1], by_round[t]]
        done = t
    return as_losses([*parts, losses[done:]])


def _grown(array: Array, size: int) -> Array:
    # Unlike np.pad, this leaves the new pages untouched until a round writes to them.
    grown = np.zeros((size, *array.shape[1:]))
    grown[: len(array)] = array
    return grown


def _grown_columns(record: Any, size: int) -> Any:
    grown = empty_columns(size)
    for column in COLUMNS if len(record.losses) else ():
        old = getattr(record, column.name)
        getattr(grown, column.name)[: len(old)] = old
    return grown
