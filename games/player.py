"""A learner in play, one loss at a time. A round goes to the compiled loop if it can, or else the general one."""

from collections.abc import Callable
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.rule import keeps_all_losses
from regretlab.convex.arrays import Array, count, typed
from regretlab.convex.errors import InputError, warn_of_accuracy
from regretlab.convex.losses import Linear, Losses, as_losses
from regretlab.convex.losses.chain import Chain
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import is_built_in
from regretlab.convex.shapes import shaped
from regretlab.games import late
from regretlab.games.compiled.choice import compiled_loop
from regretlab.games.compiled.loop import Loop
from regretlab.games.game import Game
from regretlab.games.general import play_round
from regretlab.games.state import State
from regretlab.oracles.oracle import Oracle

# Compiled code cannot be interrupted, so it plays blocks of rounds, doubled or halved to last about this long.
_BLOCK_SECONDS = 0.05
_FIRST_BLOCK, _LONGEST_BLOCK = 16, 8192
_EXACT = Oracle()


class Player:
    """A learner facing a stream with no known horizon.

    Args:
        learner: It needs its rate, since the default depends on the whole game.
        oracle: Solves each update. The default is exact.
        keep_iterates: Without them, memory is O(T + d) beyond the losses.

    >>> import regretlab as rl
    >>> player = Player(rl.FTRL(rl.Box(1, -9, 9), eta=1))
    >>> for target in (1, 2, 6):
    ...     player.observe(rl.losses.Squared([1], target))
    >>> player.point.round(9)
    array([2.25])
    """

    #: The whole sequence and its length, where `play` knows them.
    _future: Losses | None = None
    _horizon: int | None = None
    _loop: Loop | None = None
    _streaming = 0  # The round up to which single rows may go straight to that loop.

    def __init__(self, learner: Learner, oracle: Oracle | None = None, *, keep_iterates: bool = True) -> None:
        self.oracle = checked(learner, oracle)
        if self.oracle.spend == "adversarial" and self._future is None:
            raise InputError(
                'spend="adversarial" needs the next loss, which a Player or an adaptive adversary cannot know'
            )
        self.learner = learner.prepared(Foresight(self._horizon))
        self.state = State.at_start(self.learner, keep_iterates)

    @classmethod
    def resumed(cls, learner: Learner, oracle: Oracle, state: State) -> Self:
        """The player with this state. The learner's defaults have been filled in already."""
        player = cls.__new__(cls)
        player.learner, player.oracle, player.state = learner, oracle, state
        return player

    @property
    def point(self) -> Array:
        """The point that the next loss will be charged at."""
        return shaped(self.state.position.point.copy(), self.learner.domain.shape)

    @property
    def rounds(self) -> int:
        """How many losses have been observed."""
        return self.state.rounds

    def observe(self, loss: Any, round: int | None = None) -> None:
        """Suffer one loss at `point`, and update. A loss that is refused leaves the player as it was.

        With the `round` that `defer` returned, it is that round's loss, and counts from the next update.
        """
        loop, state = self._loop, self.state
        t = state.played.item()
        # A stream's usual round is one more dense row of the same kind. It takes a microsecond, so it skips all that
        # `_take` has already decided.
        if (
            loop is not None
            and round is None
            and t < self._streaming
            and type(loss) is loop.family
            and type(loss.X) is np.ndarray
            and loss.X.shape == loop.one_row
            and loss.parameter == loop.parameter
            and loss.row_shape == loop.row_shape
        ):
            try:
                state.history.continue_run(loss)
                if loop.run(loss, t, t, t + 1, loss) > t:
                    return
                state.history.retract()
            except BaseException:
                self._recover()
                raise
        loss = as_losses(loss, self.learner.domain.shape)
        if len(loss) != 1:
            raise InputError(f"observe takes one loss, not {len(loss)}; for several use observe_all")
        if round is None:
            self._take(loss, None)
        else:
            late.hand_in(self.learner, state, count(round, "round"), loss)

    def defer(self) -> int:
        """Play `point`, and update without its loss, which is to come later. Returns the round. See `rl.Delayed`."""
        late.require_delayed(self.learner, self.state)
        self._take(Linear(np.zeros(self.learner.domain.dim)), None)
        self.state.position.delays[str(self.rounds)] = inf
        return self.rounds

    def observe_all(self, losses: Any, progress: Callable[[int], object] | None = None) -> None:
        """Observe each loss in turn. If one is refused, those before it stand.

        `progress` is called now and then with the number of rounds played since its last call.
        """
        losses = as_losses(losses, self.learner.domain.shape)
        for part in losses.parts if isinstance(losses, Chain) else filter(len, [losses]):
            self._take(part, progress)

    def game(self) -> Game:
        """The record so far, or up to the first round whose loss has not come."""
        T = self.rounds
        if not T:
            raise InputError("no round has been played yet")
        game = self.state.game(self.learner, self.oracle)
        short = np.flatnonzero(game.uncertified)
        if len(short) and not self.state.position.warned:
            self.state.position.warned = True
            warn_of_accuracy(
                f"{len(short)} of {T} updates were not certified to the delta asked, first at round {short[0] + 1}; "
                f"the largest such gap is {game.gaps[short].max():.3g}. `gaps` holds what was reached.",
                stacklevel=3,
            )
        return late.known_part(game, self.state.position.delays) if self.state.position.delays else game

    def save(self, path: str | Path) -> None:
        """Write everything needed to resume. See `regretlab.load`."""
        from regretlab.games.saving import save

        save(self, path)

    def __repr__(self) -> str:
        return f"<Player of {self.learner!r} with {self.oracle!r}, at round {self.rounds + 1}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loop": None}  # It holds addresses, which mean nothing in another process.

    def _take(self, losses: Losses, progress: Callable[[int], object] | None) -> None:
        """Play losses of one kind."""
        first, dim = self.rounds, len(self.state.position.point)
        if losses.dim not in (None, dim):
            raise InputError(f"round {first + 1}: the loss has dimension {losses.dim}, but the set has {dim}")
        if self._loop is None:
            self.learner.require_playable()  # A loaded one has not been asked.
        try:
            if first + len(losses) > self.state.room:
                self._loop = None  # It holds the old arrays.
                self._make_room(first + len(losses))
            self.state.history.append(losses)
            self._play_in_blocks(losses, progress)
        except BaseException:
            self._recover()
            raise

    def _make_room(self, rounds: int) -> None:
        self.state.make_room(rounds)

    def _play_in_blocks(self, losses: Losses, progress: Callable[[int], object] | None) -> None:
        first = t = self.rounds
        stop, block = first + len(losses), _FIRST_BLOCK
        keeps_all = keeps_all_losses(self.learner)
        given, origin = (self.state.history.losses(), 0) if keeps_all else (losses, first)
        rows = given.as_rows(self.learner.domain.dim)
        loop = self._choose_loop(rows)
        while t < stop:
            began, before, target = perf_counter(), t, min(stop, t + block)
            if loop is not None:
                t = loop.run(rows, origin, t, target, given)
                self.state.share_time(before, t, perf_counter() - began)
            if t < target:
                loss = losses[t - first] if stop > first + 1 else losses
                play_round(self.learner, self.oracle, self.state, loss, self._loss_after(t + 1))
                t, block = t + 1, 1
            elif perf_counter() - began < _BLOCK_SECONDS:
                block = min(2 * block, _LONGEST_BLOCK)
            else:
                block = max(block // 2, 1)
            if progress is not None:
                progress(t - before)

    def _choose_loop(self, rows: Losses | None) -> Loop | None:
        """The compiled loop for these losses, if there is one."""
        # It cannot look ahead into a loss of another kind.
        blind = self.oracle.spend == "adversarial" and isinstance(self._future, Chain)
        loop = self._loop
        if blind or not isinstance(rows, Rows):
            loop = None
        elif loop is None or not loop.suits(rows):
            loop = compiled_loop(self.learner, self.oracle, rows, self.state)
        streams = loop is not None and is_built_in(rows) and not (loop.keeps_all or loop.sparse)
        self._loop, self._streaming = loop, self.state.room if streams else 0
        return loop

    def _loss_after(self, t: int) -> Losses | None:
        """The loss after round t, for an oracle that spends its delta against it."""
        future = self._future
        return future[t] if self.oracle.spend == "adversarial" and future is not None and t < len(future) else None

    def _recover(self) -> None:
        """After a refusal or Ctrl-C, forget the losses that were not played."""
        self._loop = None  # Its sums may hold one.
        self.state.history.keep(self.rounds - self.state.forgotten)


class ForgetfulPlayer(Player):
    """A player that keeps no record between calls, for endless streams. Its learner must not need past losses."""

    def __init__(self, learner: Learner, oracle: Oracle | None = None) -> None:
        if keeps_all_losses(learner):
            raise InputError(f"{learner!r} needs its past losses, which this player forgets")
        super().__init__(learner, oracle, keep_iterates=False)

    def game(self) -> Game:
        raise InputError("this player keeps no record of its game")

    def save(self, path: str | Path) -> None:
        raise InputError("this player keeps no record to save")

    def _make_room(self, rounds: int) -> None:
        self.state.forget(rounds)

    def _take(self, losses: Losses, progress: Callable[[int], object] | None) -> None:
        try:
            super()._take(losses, progress)
        finally:
            self._loop = None
            self.state.forget(self.rounds)


def checked(learner: Learner, oracle: Oracle | None) -> Oracle:
    """The oracle to use, once both arguments are known to be what they should."""
    if not hasattr(typed(learner, Learner, "learner", "like rl.IOL(rl.Ball(dim))"), "regularizer"):
        raise InputError(f"{type(learner).__name__}.__init__ must call super().__init__(domain)")
    oracle = typed(oracle, Oracle | None, "oracle", "an rl.Oracle") or _EXACT
    if type(oracle).solve is not Oracle.solve:
        raise InputError(
            f"{type(oracle).__name__} overrides solve, which a game does not call; "
            "pass your solver as a function, as in rl.Oracle(function)"
        )
    return oracle
