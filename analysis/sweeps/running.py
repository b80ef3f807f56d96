"""Running a grid of games, on this machine's cores or on a Dask cluster."""

import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from threading import RLock
from typing import Any

import joblib
import pandas as pd
from tqdm import std
from tqdm.auto import tqdm

from regretlab.analysis.bounds import Bound
from regretlab.analysis.sweeps.cache import Cache
from regretlab.analysis.sweeps.grid import Cell, Grid, cells
from regretlab.analysis.sweeps.measure import MEASURES, Reduction, Row, failure, measure
from regretlab.analysis.sweeps.versions import library_digest
from regretlab.convex.arrays import count
from regretlab.convex.errors import InputError

Results = Iterator[tuple[str, Row]]  # Each cell's key and row, as it finishes.


def sweep(
    learners: Any,
    adversaries: Any,
    rounds: Any = None,
    *,
    solvers: Any = "auto",
    deltas: Any = 0.0,
    iterations: Any = None,
    spends: Any = None,
    seeds: Any = 0,
    conjectures: Iterable[Bound] = (),
    workers: int | None = None,
    cluster: str | None = None,
    cache: str | Path | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Play and verify every combination of the axes, and return one row for each.

    An axis is one entry or a list of them. Learners, adversaries, solvers, deltas and iterations may also be dicts,
    whose keys become the labels. A cell that fails has its cause in the column `error`, and is tried again next time.

    Args:
        learners: Each a learner, or a function from the horizon T to one.
        adversaries: Each an adversary or a sequence of losses.
        rounds: The horizons. A sequence is played whole by default.
        solvers: As in `Oracle`: each a name, or your own `function(problem, start)`.
        deltas: As in `Oracle`. A function whose parameter is named T gets the horizon, and returns a delta.
        iterations: Budgets, as in `Oracle`, or functions of T. Their labels are in the column `budget`.
        spends: As in `Oracle`.
        seeds: Each seeds the oracle, and is added to the `seed` of an adversary, learner or solver that has one.
        conjectures: Bounds of your own, checked in every game. Each adds `NAME_status` and other columns.
        workers: How many processes play. By default there is one a core; 1 means this process.
        cluster: The address of a Dask scheduler, whose workers then play instead.
        cache: A folder in which to keep finished cells, so that the sweep can resume. By default nothing is written.
        progress: Show a bar if the sweep is long and the output is a terminal or a notebook.

    >>> import regretlab as rl
    >>> learners = {"IOL": lambda T: rl.IOL(rl.Box(1), eta=T**-0.5)}
    >>> lazy = {"deltas": 0.01, "spends": "lazy"}
    >>> sweep(learners, rl.adversaries.Stalling(), [100, 400], **lazy, workers=1).regret.tolist()
    [100.0, 400.0]
    """
    grid = {
        "learners": learners,
        "adversaries": adversaries,
        "rounds": rounds,
        "solvers": solvers,
        "deltas": deltas,
        "iterations": iterations,
        "spends": spends,
        "seeds": seeds,
        "conjectures": conjectures,
    }
    return run([grid], workers=workers, cluster=cluster, cache=cache, progress=progress)


def run(
    grids: Sequence[Grid],
    *,
    workers: int | None,
    cluster: str | None,
    cache: str | Path | None,
    progress: bool = True,
) -> pd.DataFrame:
    """Several grids as one sweep. A cell that is in more than one is played once."""
    if workers is not None and cluster is not None:
        raise InputError("give workers or cluster, not both: a cluster has its own workers")
    processes = _processes(workers)
    labels, by_key = _plan(grids)
    store = None if cache is None else Cache(cache)
    rows = {key: row for key in by_key if store is not None and (row := store.get(key))}
    reused = len(rows)
    # With the long games first, no core is left alone with one at the end.
    longest_first = sorted(by_key, key=lambda key: -by_key[key].rounds)
    todo = {key: by_key[key] for key in longest_first if key not in rows}
    if todo:
        results = _on_cores(todo, processes) if cluster is None else _on_cluster(todo, cluster)
        with tqdm(total=len(by_key), initial=reused, unit="cell", delay=1, disable=None if progress else True) as bar:
            for key, row in results:
                rows[key] = row
                if store is not None and "error" not in row:
                    store.put(key, row)
                bar.update()
    _, first_labels = labels[0]
    columns = dict.fromkeys(chain(first_labels, MEASURES, *rows.values()))  # A conjecture brings its own.
    table = pd.DataFrame([named | rows[key] for key, named in labels], columns=list(columns))
    table.attrs["reused"] = reused
    if len(errors := table.error.dropna()):
        message = f"{len(errors)} of {len(table)} cells failed; see the column `error`. The first: {errors.iloc[0]}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return table


def reduced(grid: Sequence[Cell], reduce: Reduction, workers: int | None, progress: bool) -> list[Row]:
    """For each cell, the row that `reduce` makes of its game, or its `failure`."""
    keys = [cell.key() for cell in grid]
    todo = dict(zip(keys, grid, strict=True))
    results = _on_cores(todo, _processes(workers), reduce)
    rows = dict(tqdm(results, total=len(todo), unit="game", delay=1, leave=False, disable=None if progress else True))
    return [rows[key] for key in keys]


def _processes(workers: int | None) -> int:
    return joblib.cpu_count() if workers is None else count(workers, "workers")


def _plan(grids: Sequence[Grid]) -> tuple[list[tuple[str, Row]], dict[str, Cell]]:
    """The key and the labels of each row of the table, and the distinct cells by key."""
    labels, by_key = [], {}
    for grid in grids:
        axes = dict(grid)
        experiment = {"experiment": axes.pop("experiment")} if "experiment" in axes else {}
        for cell in cells(**axes):
            key = cell.key()
            labels.append((key, experiment | cell.labels()))
            by_key[key] = cell
    return labels, by_key


def _task(key: str, cell: Cell, library: str, reduce: Reduction | None) -> tuple[str, Row]:
    if os.getpid() != cell.learner.process:
        # The default lock is a semaphore, which Python reports as leaked when Ctrl-C ends a worker.
        std.tqdm.set_lock(RLock())
    return key, measure(cell, library, reduce)


def _on_cores(todo: dict[str, Cell], processes: int, reduce: Reduction | None = None) -> Results:
    batches = [todo]
    while batches:
        batch = batches.pop()
        # One cell a task, so that each is kept as soon as it is done.
        pool = joblib.Parallel(processes, "loky", return_as="generator_unordered", batch_size=1)
        unfinished = dict(batch)
        try:
            tasks = (joblib.delayed(_task)(key, cell, library_digest(), reduce) for key, cell in batch.items())
            for key, row in pool(tasks):
                del unfinished[key]
                yield key, row
        except BrokenProcessPool:
            if len(batch) == 1:
                yield next(iter(batch)), failure("the process that played it died, perhaps for lack of memory")
                continue
            # The culprit is among the first that are unfinished, so those are played alone.
            keys = list(unfinished)
            batches.append({key: batch[key] for key in keys[processes:]})
            batches += [{key: batch[key]} for key in keys[:processes]]


def _on_cluster(todo: dict[str, Cell], address: str) -> Results:
    if find_spec("distributed") is None:
        raise InputError("a cluster needs Dask: pip install 'regretlab[dask]'")
    from distributed import Client, as_completed

    try:
        client = Client(address, set_as_default=False)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        keys = {client.submit(measure, cell, library_digest(), pure=False): key for key, cell in todo.items()}
        for future in as_completed(keys, loop=client.loop):
            yield keys[future], failure(future.exception()) if future.status == "error" else future.result()
