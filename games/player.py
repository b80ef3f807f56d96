"""A learner in play, one loss at a time."""

from collections.abc import Callable
from math import inf, nan
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner, Round
from regretlab.convex.arrays import Array, finite, typed
from regretlab.convex.errors import InputError, RegretlabError, locate, warn_of_accuracy
from regretlab.convex.losses import Losses, as_losses
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.losses.chain import Chain, History
from regretlab.games import record as ledger
from regretlab.games.compiled import CompiledLoop
from regretlab.games.game import Game
from regretlab.oracles.bounding import central_point
from regretlab.oracles.closed_form import mirror_at
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.subproblem import Solution, Subproblem

_BLOCK_SECONDS, _LONGEST_BLOCK = 0.05, 8192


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

    def __init__(self, learner: Learner, oracle: Oracle | None = None, *, keep_iterates: bool = True) -> None:
        self.oracle = checked(learner, oracle)
        if self.oracle.spend == "adversarial" and self._future is None:
            raise InputError(
                'spend="adversarial" needs the next loss, which a Player or an adaptive adversary cannot know'
            )
        self.learner = learner.prepared(None, lambda: inf)
        start = self.learner.start
        self._history, self._played, self._warned = History(), np.zeros(1, np.int64), False
        self._state = np.array([start, mirror_at(self.learner.regularizer, start), np.zeros(len(start))])
        self._memory: dict[str, Any] = {}
        self._record, self._multipliers = np.zeros((ledger.RECORD_ROWS, 0)), np.zeros(0)
        self._iterates = np.array([start] if keep_iterates else np.zeros((0, len(start))))
        self._gradients: dict[int, Array] = {}
        self._loop: CompiledLoop | None = None

    #: The whole sequence, where `play` knows it.
    _future: Losses | None = None
    _base = 0  # The rounds before the record's first column.
    _streaming = 0  # The round up to which single rows may skip `_take`.

    @property
    def point(self) -> Array:
        """The point that the next loss will be charged at."""
        return self._state[ledger.POINT].copy()

    @property
    def rounds(self) -> int:
        """How many losses have been observed."""
        return self._played.item()

    def observe(self, loss: Any) -> None:
        """Suffer one loss at `point`, and update. A loss that is refused leaves the player as it was."""
        loop, t = self._loop, self._played.item()
        # A stream's usual round goes straight to the compiled loop.
        if loop is not None and t < self._streaming and loop.like.joins(loss) and len(loss.y) == 1:
            try:
                self._history.continue_run(loss)
                loop.run(loss, t, t, t + 1)
                if self._played.item() > t:
                    return
                self._history.retract()
            except BaseException:
                self._recover()
                raise
        loss = as_losses(loss)
        if len(loss) != 1:
            raise InputError(f"observe takes one loss, not {len(loss)}; for several use observe_all")
        self._take(loss, None)

    def observe_all(self, losses: Any, progress: Callable[[int], object] | None = None) -> None:
        """Observe each loss in turn. If one is refused, those before it stand.

        `progress` is called now and then with the number of rounds played since its last call.
        """
        losses = as_losses(losses)
        for part in losses.parts if isinstance(losses, Chain) else filter(len, [losses]):
            self._take(part, progress)

    def game(self) -> Game:
        """The record so far."""
        T = self.rounds
        if not T:
            raise InputError("no round has been played yet")
        game = self._game_so_far()
        short = np.flatnonzero(game.uncertified)
        if len(short) and not self._warned:
            self._warned = True
            warn_of_accuracy(
                f"{len(short)} of {T} updates were not certified to the delta asked, first at round {short[0] + 1}; "
                f"the largest such gap is {game.gaps[short].max():.3g}. `gaps` holds what was reached.",
                stacklevel=3,
            )
        return game

    def save(self, path: str | Path) -> None:
        """Write everything needed to resume. See `regretlab.load`."""
        from regretlab.games.saving import save

        save(self, path)

    def __repr__(self) -> str:
        return f"<Player of {self.learner!r} with {self.oracle!r}, at round {self.rounds + 1}>"

    def _game_so_far(self) -> Game:
        """The record, even of no rounds, and without a warning."""
        T = self.rounds
        return Game.recorded(self, self._history.losses()[:T], self._record[:, :T], self._iterates[: T + 1])

    def _take(self, losses: Losses, progress: Callable[[int], object] | None) -> None:
        first = t = int(self._played[0])
        stop, block = first + len(losses), 16
        if losses.dim not in (None, self._state.shape[1]):
            raise InputError(
                f"round {t + 1}: the loss has dimension {losses.dim}, but the set has {self._state.shape[1]}"
            )
        try:
            self._history.append(losses)
            rows, origin = self._choose_loop(losses, first, stop)
            while t < stop:
                began, before, target = perf_counter(), t, min(stop, t + block)
                if self._loop is not None:
                    self._loop.run(rows, origin, t, target)
                    t = self.rounds
                if t < target:
                    self._general_round(losses[t - first] if stop > first + 1 else losses)
                    t, block = t + 1, 1
                elif perf_counter() - began < _BLOCK_SECONDS:
                    block = min(2 * block, _LONGEST_BLOCK)
                else:
                    block = max(block // 2, 1)
                if progress is not None:
                    progress(t - before)
        except BaseException:
            self._recover()
            raise

    def _recover(self) -> None:
        """After a refusal or Ctrl-C, forget the losses that were not played."""
        self._loop = None  # Its sufficient statistics may hold one.
        self._history.keep(self.rounds - self._base)

    def _choose_loop(self, losses: Losses, first: int, stop: int) -> tuple[Any, int]:
        """Make room up to round `stop`, and a compiled loop if one suits. Returns its rows and their origin."""
        if stop > self._base + self._record.shape[1]:
            self._make_room(first, stop)
            self._loop = None  # It holds the old arrays.
        learner: Any = self.learner
        remembers = getattr(learner, "memory", None) == "all"
        rows, origin = (self._history.rows(), 0) if remembers else (losses, first)
        # The compiled loop cannot look ahead into a loss of another kind.
        blind = self.oracle.spend == "adversarial" and isinstance(self._future, Chain)
        if blind or not isinstance(rows, Rows) or not CompiledLoop.suits(learner, self.oracle, rows):
            self._loop = None
        elif self._loop is None or not self._loop.like.resembles(rows):
            theta = self._memory.setdefault("theta", np.zeros(rows.dim))
            arrays = self._record, self._iterates, self._state, theta
            self._loop = CompiledLoop(learner, self.oracle, rows, self._played, self._base, arrays, self._multipliers)
        streams = self._loop is not None and not (remembers or rows.sparse)  # type: ignore[union-attr]
        self._streaming = self._base + self._record.shape[1] if streams else 0
        return rows, origin

    def _make_room(self, first: int, stop: int) -> None:
        size = max(stop, 2 * first)
        iterates = _grown(self._iterates, size + 1, 0) if len(self._iterates) else self._iterates
        # All at once, since the compiled loop trusts their sizes to agree even after Ctrl-C.
        grown = _grown(self._record, size, 1), _grown(self._multipliers, size, 0), iterates
        self._record, self._multipliers, self._iterates = grown

    def _general_round(self, loss: Losses) -> None:
        learner, t, w = self.learner, self.rounds + 1, self.point
        memory = {name: np.array(value) for name, value in self._memory.items()}
        seen = Round(t, w.copy(), self._state[ledger.MIRROR].copy(), loss, memory, lambda: self._history.losses()[:t])
        delta, rate = self.oracle.deltas(t), learner.recorded_rate(t)
        try:
            value = loss.total(w)
            if not abs(value) < inf:
                fault = f"the loss is {value} at the point played: outside its domain, or an overflow"
                raise InputError(f"{fault}; {'pass a start inside it' if t == 1 else 'try a smaller set or rate'}")
            found = self._answer(learner.pose(seen), t, delta, w)
            forward = loss.total(found.point)
        except RegretlabError as error:
            locate(error, f"round {t}")
            raise
        except TypeError as error:
            if learner.rate is None and "'NoneType' object is not callable" in str(error):
                raise InputError(f"{learner!r} has no rate for self.rate(t) to read; pass eta") from error
            raise
        new, norm, column = found.point, learner.regularizer.norm, self._record[:, t - 1 - self._base]
        before, after = (learner.penalty.value(w), learner.penalty.value(new)) if learner.penalty else (0.0, 0.0)
        gradient = vars(seen).get("gradient")
        linear, length = (nan, nan) if gradient is None else (gradient @ new + after, norm.dual(gradient))
        column[:] = (
            *(value + before, forward + after, linear, norm(new - w), length, rate, delta),
            *(found.gap, found.residual, found.iterations, ledger.SOLVER_NAMES.index(found.solver)),
            found.gap > delta if delta else not found.exact,
        )
        if len(self._iterates):
            self._iterates[t] = new
            if gradient is not None and loss.opaque:
                self._gradients[t - 1] = gradient  # A black box need not answer the same twice.
        if self._loop is not None:  # It holds on to theta.
            self._memory["theta"][:], memory["theta"] = memory["theta"], self._memory["theta"]
        state = self._state
        state[ledger.GRADIENT_SUM] += nan if gradient is None else gradient
        state[ledger.POINT], state[ledger.MIRROR], self._memory, self._played[0] = new, found.mirror, memory, t

    def _answer(self, posed: Any, t: int, delta: float, w: Array) -> Solution:
        learner, mirror = self.learner, self._state[ledger.MIRROR]
        if posed is None:
            return Solution(w, mirror.copy(), 0.0, 0.0, 0, "none")
        if not isinstance(posed, Subproblem):
            point = finite(posed, "the learner's point", 1)
            if len(point) != len(w):
                raise InputError(f"the learner chose a point of size {len(point)} in a set of dimension {len(w)}")
            if not learner.domain.contains(point):
                raise InputError("the learner chose a point outside the set")
            return Solution(point, mirror_at(learner.regularizer, point), 0.0, inf, 0, "none")
        if not getattr(learner, "compiled", False):
            posed = posed.checked()
        future = self._future if self.oracle.spend == "adversarial" else None
        if posed.domain is not learner.domain and not posed.domain.contains(w):
            w = central_point(posed.domain)  # Every route starts from a point of the set that it is given.
        found = self.oracle.update(posed, t, delta, w, future[t] if future is not None and t < len(future) else None)
        if posed.domain is not learner.domain and not learner.domain.contains(found.point):
            raise InputError("the learner posed a subproblem whose answer is outside its set")
        if posed.regularizer is not learner.regularizer or not posed.a:
            found.mirror = mirror_at(learner.regularizer, found.point)
        return found


class ForgetfulPlayer(Player):
    """A player that keeps no record between calls, for endless streams. Its learner must not need past losses."""

    def __init__(self, learner: Learner, oracle: Oracle | None = None) -> None:
        super().__init__(learner, oracle, keep_iterates=False)

    def game(self) -> Game:
        raise InputError("this player keeps no record of its game")

    def save(self, path: str | Path) -> None:
        raise InputError("this player keeps no record to save")

    def _make_room(self, first: int, stop: int) -> None:
        self._base, self._record = first, np.empty((ledger.RECORD_ROWS, stop - first))

    def _take(self, losses: Losses, progress: Callable[[int], object] | None) -> None:
        try:
            super()._take(losses, progress)
        finally:
            self._history, self._loop = History(), None
            self._make_room(self.rounds, self.rounds)


def checked(learner: Learner, oracle: Oracle | None) -> Oracle:
    """The oracle to use, once both arguments are known to be what they should."""
    if not hasattr(typed(learner, Learner, "learner", "like rl.IOL(rl.Ball(dim))"), "regularizer"):
        raise InputError(f"{type(learner).__name__}.__init__ must call super().__init__(domain)")
    return typed(oracle, Oracle | None, "oracle", "an rl.Oracle") or Oracle()


def _grown(array: Array, size: int, axis: int) -> Array:
    # Unlike np.pad, this leaves the new pages untouched until a round writes to them.
    grown = np.zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]))
    grown[tuple(map(slice, array.shape))] = array
    return grown
