"""Playing one cell, and reducing its game to a row."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from math import nan
from threading import Lock
from time import thread_time
from typing import Any
from uuid import uuid4

import numpy as np
from numba.core import event
from threadpoolctl import ThreadpoolController

from regretlab.analysis.bounds import Bound, verify
from regretlab.analysis.bounds.catalogue import GROWTHS
from regretlab.analysis.bounds.family import USUAL
from regretlab.analysis.bounds.report import tightest_bound
from regretlab.analysis.sweeps.conjectures import columns_of
from regretlab.analysis.sweeps.entries import Entry
from regretlab.analysis.sweeps.grid import Cell
from regretlab.analysis.sweeps.versions import library_digest
from regretlab.convex.errors import InputError, no_accuracy_warnings
from regretlab.convex.losses import Linear
from regretlab.convex.schedules import power_of_t
from regretlab.games.game import Game
from regretlab.games.play import play
from regretlab.games.shared import Found

Row = dict[str, Any]
Reduction = Callable[[Game], Row]

QUANTITIES = ["regret", "forward_regret", "stability"]
MEASURES = [
    *QUANTITIES,
    *(f"{quantity}_bound" for quantity in QUANTITIES),
    *("comparator_gap", "verified", "sparsity", "promised", "mean_delta", "mean_gap", "largest_gap", "uncertified"),
    *("iterations", "cpu_seconds", "solver_seconds", "certificate_seconds", "algorithm", "domain", "regularizer"),
    *("last_rate", "rate_power", "last_delta", "delta_power", "variant", "error"),
]

_WARM_UP_ROUNDS = 3  # Enough to import the modules and compile the templates that the timed game will use.
_ONE_AT_A_TIME = Lock()  # A Dask worker has threads, and the CVXPY templates of a process are shared.
_thread_pools = cache(ThreadpoolController)


class _Stopwatch(event.Listener):
    """This thread's CPU time, less what it spends in Numba's compiler."""

    def __init__(self) -> None:
        self.depth = 0  # The compiler's lock is re-entrant.
        self.origin = thread_time()

    def on_start(self, _: object) -> None:
        self.depth += 1
        if self.depth == 1:
            self.origin -= thread_time()

    def on_end(self, _: object) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.origin += thread_time()


def failure(error: BaseException | str) -> Row:
    """The row of a cell that has no result."""
    return {"verified": False, "error": error if isinstance(error, str) else f"{type(error).__name__}: {error}"}


def measure(cell: Cell, library: str, reduce: Reduction | None = None) -> Row:
    """The cell's `MEASURES`, or the row that `reduce` makes, or its `failure`.

    `library` is the digest that this process's library must have.
    """
    if library != library_digest():
        return failure("the worker's versions of Python, regretlab or its numerical packages are not the client's")
    # With one thread, sums have the same order in every process.
    with _ONE_AT_A_TIME, _thread_pools().limit(limits=1), no_accuracy_warnings():  # The row counts such updates.
        try:
            with suppress(Exception):
                _timed(cell, min(cell.rounds, _WARM_UP_ROUNDS), uuid4().hex)
            copies = uuid4().hex  # A conjecture about a user's class must meet the copy that was played.
            game, seconds = _timed(cell, cell.rounds, copies)
            game = _sharing_comparators(game)
            row = reduce(game) if reduce else _row(game, cell.conjectures.copy(copies))
            return row | {"cpu_seconds": seconds}
        except (Exception, SystemExit) as error:
            return failure(error)


def _timed(cell: Cell, rounds: int, copies: str) -> tuple[Game, float]:
    learner, adversary, oracle = cell.arguments(copies)
    with event.install_listener("numba:compiler_lock", _Stopwatch()) as watch:
        game = play(learner, adversary, rounds, oracle, progress=False)
        return game, thread_time() - watch.origin


def _variant(game: Game) -> str:
    """Which of its learner's rates in T the game has, by the learner's options."""
    own = [growth for growth in GROWTHS if type(game.learner) in growth.learners]
    return next((growth.variant for growth in own if growth.covers(game)), "other") if own else USUAL


def _sharing_comparators(game: Game) -> Game:
    """Each cell plays its own copies, so those that can share are known by the hash of their bytes."""
    if game.sequence.opaque or not game.oblivious:
        return game
    try:
        entry = Entry.of("losses", (game.sequence, game.learner.domain, game.learner.penalty))
    except InputError:  # An adversary may make losses that cannot be copied.
        return game
    return game.sharing(_found(entry.digest)) if entry.self_contained else game


@lru_cache(maxsize=32)
def _found(digest: str) -> Found:
    return Found()


def _row(game: Game, conjectures: Sequence[Bound]) -> Row:
    report = verify(game, conjectures)
    row: Row = {}
    for quantity in QUANTITIES:
        # Linear losses are their own tangents, so the two forward regrets are one.
        names = {quantity, f"linear_{quantity}"} if isinstance(game.sequence, Linear) else {quantity}
        check = tightest_bound(report, names)
        row[quantity] = getattr(game, quantity)
        row[f"{quantity}_bound"] = float(check.bound) if check else nan
    for conjecture in conjectures:
        row |= columns_of(report[conjecture.name])
    return row | {
        "comparator_gap": float(game.comparator_gap),
        "verified": bool(report.ok),
        "sparsity": float(np.mean(game.iterates[1:] == 0)),
        "promised": game.oracle.promises,
        "mean_delta": float(game.deltas.mean()),
        "mean_gap": float(game.gaps[game.posed].mean()) if game.posed.any() else nan,
        "largest_gap": game.largest_gap,
        "uncertified": int(game.uncertified.sum()),
        "iterations": int(game.iterations.sum()),
        "solver_seconds": float(game.solver_seconds.sum()),
        "certificate_seconds": float(game.certificate_seconds.sum()),
        "algorithm": type(game.learner).__name__,
        "domain": repr(game.learner.domain),
        "regularizer": type(game.learner.regularizer).__name__,
        "variant": _variant(game),
        "last_rate": float(game.etas[-1]),
        "rate_power": power_of_t(game.etas),
        "last_delta": float(game.deltas[-1]),
        "delta_power": power_of_t(game.deltas),
    }
