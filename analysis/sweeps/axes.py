"""An axis of a sweep: one entry, a list or a dict, as checked entries with labels."""

from collections import Counter
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from regretlab.adversaries.base import Adversary
from regretlab.algorithms.learner import Learner
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses, as_losses
from regretlab.convex.schedules import Power

MOST_CELLS = 100_000


def listed(axis: Any, name: str) -> list[Any]:
    """An axis's entries."""
    many = isinstance(axis, list | tuple | range) or (isinstance(axis, np.ndarray) and axis.ndim > 0)
    entries = axis if many else [axis]
    if not 0 < len(entries) <= MOST_CELLS:
        raise InputError(f"{name} must have from 1 to {MOST_CELLS:,} entries, not {len(entries):,}")
    return list(entries)


def distinct(axis: Any, name: str, check: Callable[[Any], Any]) -> list[Any]:
    """An axis of plain values, each checked."""
    values = [check(value) for value in listed(axis, name)]
    if len(set(values)) < len(values):
        raise InputError(f"{name} has an entry twice")
    return values


def _label(entry: Any, fallback: str) -> str:
    if isinstance(entry, Learner | Adversary | Losses):
        return type(entry).__name__
    if entry is None or isinstance(entry, str):
        return str(entry).lower()
    if isinstance(entry, Real):
        return f"{entry:g}"
    if isinstance(entry, Power):
        return str(entry).removeprefix("1*")
    name = getattr(entry, "__name__", "")
    return name if name.isidentifier() else fallback


def labelled(
    axis: Any, name: str, fallback: str, check: Callable[[Any], Any], label_of: Callable[[Any, str], str] = _label
) -> dict[str, Any]:
    """An axis as checked entries by label. Entries that would share a label are numbered."""
    if isinstance(axis, Mapping):
        entries = listed(list(axis.values()), name)
        labels = list(map(str, axis))
        uses = Counter(labels)
    else:
        # An array is one entry: a schedule, with a value for each round.
        entries = [axis] if isinstance(axis, np.ndarray) else listed(axis, name)
        labels = [label_of(entry, fallback) for entry in entries]
        uses = Counter([fallback, *labels])  # The fallback always gets a number.
    named = {}
    for place, (label, entry) in enumerate(zip(labels, entries, strict=True), 1):
        label = f"{label} #{place}" if uses[label] > 1 else label
        if label in named:
            raise InputError(f"{name} has two entries labelled {label!r}")
        try:
            named[label] = check(entry)
        except InputError as error:
            raise InputError(f"{name}, entry {label!r}: {error}") from None
    return named


def learner_or_maker(entry: Any) -> Any:
    """An entry of `learners`."""
    if not isinstance(entry, Learner) and (isinstance(entry, type) or not callable(entry)):
        raise InputError(f"it must be a learner such as rl.IOL(rl.Ball(dim)), or a function that makes one: {entry!r}")
    return entry


def adversary_or_losses(entry: Any) -> Adversary | Losses:
    """An entry of `adversaries`."""
    if isinstance(entry, type):
        raise InputError(f"{entry.__name__} is a class; call it, as in {entry.__name__}()")
    return entry if isinstance(entry, Adversary) else as_losses(entry)
