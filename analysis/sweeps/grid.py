"""From the axes of a sweep to its cells."""

import copy
import inspect
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass, replace
from itertools import product
from math import prod
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from regretlab.adversaries.base import Adversary
from regretlab.algorithms.batched import Batched
from regretlab.algorithms.learner import Learner
from regretlab.analysis.sweeps.fingerprint import Fingerprint, library_digest
from regretlab.analysis.sweeps.parcel import Parcel
from regretlab.convex.arrays import count
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses, as_losses
from regretlab.convex.schedules import Power
from regretlab.oracles.oracle import Oracle

#: The columns that tell one series of games from another. With rounds and seed they name a cell.
SERIES = ["learner", "adversary", "solver", "spend", "delta"]
MOST_CELLS = 100_000


class Cell(NamedTuple):
    """One game of a sweep."""

    learner: Parcel
    adversary: Parcel
    solver: Any
    spend: Any
    delta: Parcel
    rounds: int
    seed: int

    def labels(self) -> dict[str, Any]:
        """The cell's columns in the table."""
        names = (part.label if isinstance(part, Parcel) else "none" if part is None else part for part in self)
        return dict(zip(self._fields, names, strict=True))

    def key(self) -> str:
        """A digest of all that decides the result. Labels do not."""
        parts = [part.digest if isinstance(part, Parcel) else part for part in self]
        return Fingerprint([library_digest(), *parts]).digest

    def arguments(self) -> tuple[Learner, Any, Oracle]:
        """Fresh copies of the learner, the adversary and the oracle, for this horizon and seed."""
        learner, delta = self.learner.unpack(), self.delta.unpack()
        learner = learner if isinstance(learner, Learner) else learner(self.rounds)
        oracle = Oracle(self.solver, delta(self.rounds) if _of_horizon(delta) else delta, self.spend, self.seed)
        return _reseeded(learner, self.seed), _reseeded(self.adversary.unpack(), self.seed), oracle


def _of_horizon(delta: Any) -> bool:
    try:
        return list(inspect.signature(delta).parameters)[:1] == ["T"]
    except (TypeError, ValueError):  # Not a function, or a built-in one.
        return False


def _reseeded(thing: Any, seed: int) -> Any:
    """The thing with `seed` added to its own, if it has one."""
    if isinstance(thing, Batched):
        return Batched(_reseeded(thing.learner, seed), thing.size or None)
    if not seed or not isinstance(getattr(thing, "seed", None), int | np.integer):
        return thing
    if is_dataclass(thing) and not isinstance(thing, type):
        return replace(thing, seed=thing.seed + seed)  # type: ignore[attr-defined]
    other = copy.copy(thing)
    other.seed += seed
    return other


def _listed(axis: Any, name: str) -> list[Any]:
    many = isinstance(axis, list | tuple | range) or (isinstance(axis, np.ndarray) and axis.ndim > 0)
    entries = axis if many else [axis]
    if not 0 < len(entries) <= MOST_CELLS:
        raise InputError(f"{name} must have from 1 to {MOST_CELLS:,} entries, not {len(entries):,}")
    return list(entries)


def _values(axis: Any, name: str, check: Callable[[Any], Any]) -> list[Any]:
    values = [check(value) for value in _listed(axis, name)]
    if len(set(values)) < len(values):
        raise InputError(f"{name} has an entry twice")
    return values


def _label(entry: Any, fallback: str) -> str:
    if isinstance(entry, Learner | Adversary | Losses):
        return type(entry).__name__
    if isinstance(entry, Real):
        return f"{entry:g}"
    if isinstance(entry, Power):
        return str(entry).removeprefix("1*")
    name = getattr(entry, "__name__", "")
    return name if name.isidentifier() else fallback


def _named(axis: Any, name: str, noun: str, check: Callable[[Any], Any]) -> dict[str, Any]:
    """An axis as checked entries by label. Entries that would share a label are numbered."""
    # An array is one entry: a schedule, with a value for each round.
    given = list(axis.values()) if isinstance(axis, Mapping) else [axis] if isinstance(axis, np.ndarray) else axis
    entries = _listed(given, name)
    labels = list(map(str, axis)) if isinstance(axis, Mapping) else [_label(entry, noun) for entry in entries]
    uses, named = Counter([noun, *labels] if not isinstance(axis, Mapping) else labels), {}
    for place, (label, entry) in enumerate(zip(labels, entries, strict=True), 1):
        label = f"{label} #{place}" if uses[label] > 1 else label
        if label in named:
            raise InputError(f"{name} has two entries labelled {label!r}")
        try:
            named[label] = check(entry)
        except InputError as error:
            raise InputError(f"{name}, entry {label!r}: {error}") from None
    return named


def _learner(entry: Any) -> Any:
    if not isinstance(entry, Learner) and (isinstance(entry, type) or not callable(entry)):
        raise InputError(f"it must be a learner such as rl.IOL(rl.Ball(dim)), or a function of T, not {entry!r}")
    return entry


def _adversary(entry: Any) -> Any:
    if isinstance(entry, type):
        raise InputError(f"it is a class; call it, as in {entry.__name__}()")
    return entry if isinstance(entry, Adversary) else as_losses(entry)


def _delta(entry: Any) -> Any:
    return Oracle(delta=entry).delta


def cells(
    learners: Any,
    adversaries: Any,
    rounds: Any = None,
    *,
    solvers: Any = "auto",
    deltas: Any = 0.0,
    spends: Any = None,
    seeds: Any = 0,
    local: bool = False,
) -> list[Cell]:
    """Every combination of the axes of `sweep`. `local` cells can be played only in this process."""
    if isinstance(adversaries, list) and adversaries and all(map(inspect.isfunction, adversaries)):
        adversaries = [adversaries]  # One sequence of losses, each `lambda w: expr`.
    rivals = _named(adversaries, "adversaries", "losses", _adversary)
    if rounds is None and any(isinstance(rival, Adversary) for rival in rivals.values()):
        raise InputError("rounds must be given to play an adversary")
    axes = [
        _named(learners, "learners", "learner", _learner),
        rivals,
        _values(solvers, "solvers", lambda solver: Oracle(solver).solver),
        _values(spends, "spends", lambda spend: Oracle(spend=None if spend == "none" else spend).spend),
        _named(deltas, "deltas", "schedule", _delta),
        [None] if rounds is None else _values(rounds, "rounds", lambda T: count(T, "rounds")),
        _values(seeds, "seeds", lambda seed: int(Oracle(seed=seed).seed)),
    ]
    if (size := prod(map(len, axes))) > MOST_CELLS:
        raise InputError(f"the sweep has {size:,} cells, but the limit is {MOST_CELLS:,}")
    packed = [
        [Parcel.pack(label, entry, local=local) for label, entry in axis.items()] if isinstance(axis, dict) else axis
        for axis in axes
    ]
    grid = [
        cell if cell.rounds else cell._replace(rounds=len(rivals[cell.adversary.label]))
        for cell in map(Cell._make, product(*packed))
    ]
    if isinstance(deltas, np.ndarray) and deltas.ndim and len(deltas) < max(cell.rounds for cell in grid):
        raise InputError(
            f"an array in deltas is one schedule, and {len(deltas)} values are too few for the rounds; "
            "to sweep over its values, pass list(deltas)"
        )
    return grid
