"""From the axes of a sweep to its cells."""

import copy
import inspect
import json
from collections.abc import Iterable
from dataclasses import is_dataclass, replace
from hashlib import sha256
from itertools import product
from math import prod
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from regretlab.adversaries.base import Adversary
from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds import Bound
from regretlab.analysis.sweeps.axes import MOST_CELLS, adversary_or_losses, distinct, labelled, learner_or_maker
from regretlab.analysis.sweeps.conjectures import for_sweep
from regretlab.analysis.sweeps.entries import Entry
from regretlab.analysis.sweeps.versions import library_digest
from regretlab.convex.arrays import count
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.schedules import Power
from regretlab.oracles.oracle import Oracle

#: The axes of `sweep` by name, and optionally a name for the column `experiment`.
Grid = dict[str, Any]
#: The columns that tell one series of games from another. With rounds and seed they name a cell.
SERIES = ["learner", "adversary", "solver", "spend", "delta", "budget"]
CELL = [*SERIES, "rounds", "seed"]
NO_BUDGET = "none"


class Cell(NamedTuple):
    """One game of a sweep."""

    learner: Entry
    adversary: Entry
    solver: Entry
    spend: Any
    delta: Entry
    budget: Entry
    rounds: int
    seed: int
    conjectures: Entry

    def labels(self) -> dict[str, Any]:
        """The cell's columns in the table."""
        parts = {name: getattr(self, name) for name in CELL}
        columns = {name: part.label if isinstance(part, Entry) else part for name, part in parts.items()}
        return columns | {"spend": self.spend or "none"}

    def key(self) -> str:
        """A hash of all that decides the result. Labels do not."""
        parts = [part.digest if isinstance(part, Entry) else part for part in self]
        # isinstance can tell whether two entries share a class or hold two that are alike.
        classes = [name for part in self if isinstance(part, Entry) for name in part.classes]
        sharing = [classes.index(name) for name in classes]
        return sha256(json.dumps([library_digest(), parts, sharing]).encode()).hexdigest()

    def arguments(self, game: str = "") -> tuple[Learner, Adversary | Losses, Oracle]:
        """Fresh copies of the learner, the adversary and the oracle, for this horizon and seed. See `Entry.copy`."""
        game = game or uuid4().hex
        learner = self.learner.copy(game)
        adversary = self.adversary.copy(game)
        solver = _reseeded(self.solver.copy(game), self.seed)
        delta = _at_horizon(self.delta.copy(game), self.rounds)
        budget = budget_at_horizon(self.budget.copy(game), self.rounds)
        if not isinstance(learner, Learner):
            learner = learner(self.rounds)
        oracle = Oracle(solver, delta, self.spend, self.seed, iterations=budget)
        return _reseeded(learner, self.seed), _reseeded(adversary, self.seed), oracle


def _at_horizon(schedule: Any, rounds: int) -> Any:
    """The schedule itself, unless it is a function whose parameter is named T."""
    try:
        parameters = list(inspect.signature(schedule).parameters)
    except (TypeError, ValueError):  # Not a function, or a built-in one.
        return schedule
    return schedule(rounds) if parameters[:1] == ["T"] else schedule


def budget_at_horizon(entry: Any, rounds: int) -> Any:
    """A budget for `Oracle`. A number that comes from T is a constant schedule, so that it too is rounded down."""
    budget = _at_horizon(entry, rounds)
    return Power(budget, 0) if callable(entry) and isinstance(budget, float) else budget


def _reseeded(thing: Any, seed: int) -> Any:
    """The thing with `seed` added to its own, if it has one."""
    if isinstance(thing, Learner):
        thing = thing.with_inner(lambda inner: _reseeded(inner, seed))
    if not seed or not isinstance(getattr(thing, "seed", None), int | np.integer):
        return thing
    if is_dataclass(thing) and not isinstance(thing, type):
        return replace(thing, seed=thing.seed + seed)  # type: ignore[attr-defined]
    other = copy.copy(thing)
    other.seed += seed
    return other


def _solver_label(entry: Any, fallback: str) -> str:
    name = Oracle(entry).name
    return name if isinstance(entry, str) or name.isidentifier() else fallback


def _solvers(axis: Any) -> dict[str, Any]:
    solvers = labelled(axis, "solvers", "solver", lambda entry: Oracle(entry).solver, _solver_label)
    names = [solver for solver in solvers.values() if isinstance(solver, str)]
    if len(set(names)) < len(names):
        raise InputError("solvers has an entry twice")
    return solvers


def _delta(entry: Any) -> Any:
    return Oracle(delta=entry).delta


def _budget(entry: Any) -> Any:
    if isinstance(entry, str) and entry == NO_BUDGET:
        return None
    return Oracle(iterations=entry).iterations


def _require_long_enough(axis: Any, name: str, rounds: int) -> None:
    if isinstance(axis, np.ndarray) and axis.ndim and len(axis) < rounds:
        raise InputError(
            f"an array in {name} is one schedule, and {len(axis)} values are too few for the rounds; "
            f"to sweep over its values, pass list({name})"
        )


def cells(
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
) -> list[Cell]:
    """Every combination of the axes of `sweep`."""
    if isinstance(adversaries, list) and adversaries and all(map(inspect.isfunction, adversaries)):
        adversaries = [adversaries]  # One sequence of losses, each `lambda w: expr`.
    adversaries = labelled(adversaries, "adversaries", "losses", adversary_or_losses)
    if rounds is None and any(isinstance(adversary, Adversary) for adversary in adversaries.values()):
        raise InputError("rounds must be given to play an adversary")
    axes = [  # In the order of a cell's fields.
        labelled(learners, "learners", "learner", learner_or_maker),
        adversaries,
        _solvers(solvers),
        distinct(spends, "spends", lambda spend: Oracle(spend=None if spend == "none" else spend).spend),
        labelled(deltas, "deltas", "schedule", _delta),
        labelled(iterations, "iterations", "schedule", _budget),
        [None] if rounds is None else distinct(rounds, "rounds", lambda T: count(T, "rounds")),
        distinct(seeds, "seeds", lambda seed: int(Oracle(seed=seed).seed)),
    ]
    if (size := prod(map(len, axes))) > MOST_CELLS:
        raise InputError(f"the sweep has {size:,} cells, but the limit is {MOST_CELLS:,}")
    pickled = [[Entry.of(*item) for item in axis.items()] if isinstance(axis, dict) else axis for axis in axes]
    claims = Entry.of("conjectures", for_sweep(conjectures))
    grid = [Cell._make(parts) for parts in product(*pickled, [claims])]
    if rounds is None:
        grid = [cell._replace(rounds=len(adversaries[cell.adversary.label])) for cell in grid]
    longest = max(cell.rounds for cell in grid)
    _require_long_enough(deltas, "deltas", longest)
    _require_long_enough(iterations, "iterations", longest)
    return grid
