"""Losses of different kinds in one sequence, and a sequence that grows."""

from collections.abc import Iterable, Iterator
from math import prod
from typing import Any

import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array, count
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances, merge
from regretlab.convex.losses.base import Losses
from regretlab.convex.losses.custom import Custom
from regretlab.convex.losses.interpreted import joined
from regretlab.convex.losses.rows import Rows
from regretlab.convex.losses.selected import Selected
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape, described

_MOST_WAITING = 256  # How many rounds' rows are copied into a run at once.


class Chain(Losses):
    """Sequences of different kinds, end to end."""

    def __init__(self, parts: list[Losses]) -> None:
        self.parts = parts
        self.starts = np.cumsum([0, *map(len, parts)])
        self.opaque = any(part.opaque for part in parts)
        dims = {part.dim for part in parts} - {None}
        if len(dims) > 1:
            raise InputError(f"the losses disagree on the size of w: {sorted(dims)}")  # type: ignore[type-var]
        self.dim = dims.pop() if dims else None

    def __len__(self) -> int:
        return int(self.starts[-1])

    def _slice(self, part: slice) -> Losses:
        first, stop, step = part.indices(len(self))
        if step != 1 or stop <= first:
            singles = [self[place] for place in range(first, stop, step)]
            return Chain(singles) if singles or not self.parts else self.parts[0][:0]
        low, high = np.searchsorted(self.starts, [first, stop - 1], side="right") - 1
        pieces = [self.parts[k][max(first - self.starts[k], 0) : stop - self.starts[k]] for k in range(low, high + 1)]
        return pieces[0] if len(pieces) == 1 else Chain(pieces)

    def _take(self, places: Array) -> Losses:
        owners = np.searchsorted(self.starts, places, side="right") - 1
        breaks = np.flatnonzero(np.diff(owners)) + 1
        runs = zip(owners[np.r_[0, breaks]], np.split(places, breaks), strict=True)
        return as_losses([self.parts[owner][run - self.starts[owner]] for owner, run in runs])

    def on(self, shape: Shape) -> Losses:
        return self if len(shape) == 1 else as_losses(self.parts, shape)

    def split(self, rows: Array) -> Iterator[tuple[Losses, Array]]:
        """Each part with its share of an array that has one entry a loss."""
        return zip(self.parts, np.split(rows, self.starts[1:-1]), strict=True)

    def _each(self, W: Array) -> Iterable[tuple[Losses, Array]]:
        return self.split(W) if W.ndim == 2 else ((part, W) for part in self.parts)

    def values(self, W: Array) -> Array:
        return np.concatenate([part.values(points) for part, points in self._each(W)])

    def subgradients(self, W: Array) -> Any:
        rows = [part.subgradients(points) for part, points in self._each(W)]
        return sp.vstack(list(map(sp.csr_array, rows))) if any(map(sp.issparse, rows)) else np.concatenate(rows)

    def cuts(self, w: Array) -> tuple[Array, Array, float]:
        values, slopes, errors = zip(*(part.cuts(w) for part in self.parts), strict=True)
        return np.concatenate(values), np.concatenate(slopes), max(errors)

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return np.concatenate([part.lipschitz(region, norm) for part in self.parts])

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return np.concatenate([part.curvature(dim, norm) for part in self.parts])

    def exp_concavity(self, region: SimpleSet) -> Array:
        return np.concatenate([part.exp_concavity(region) for part in self.parts])

    def as_rows(self, dim: int) -> Rows | None:
        return joined(part.as_rows(dim) for part in self.parts)

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        return merge(found for part, share in self.split(weights) for found in part.instances(dim, share))

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        return [found for part, share in self.split(weights) for found in part.vectorised(dim, share)]


class History:
    """The losses seen so far. Like losses are kept together in a run, so that they reach the kernels as one array.

    Each method changes the state in its last statements, with no call between, so Ctrl-C cannot tear it.
    """

    def __init__(self) -> None:
        self._closed: list[Losses] = []  # Every run but the last.
        self._run: Any = None
        self._waiting: list[Rows] = []  # Rows that continue the last run. They are copied many at a time.
        self._room: tuple[Array, Array] | None = None  # An X and a y that begin with the run's, and have rows to spare.

    def append(self, losses: Losses) -> None:
        run = self._run
        if isinstance(losses, Rows) and losses.resembles(run) and losses.sparse == run.sparse:
            self.continue_run(losses)
        elif isinstance(losses, Selected) and type(losses) is type(run) and (longer := run.joined(losses)):
            self._run = longer
        else:
            self._closed += self._last()
            self._run, self._room = losses, None

    def continue_run(self, rows: Rows) -> None:
        """`append` for rows that are known to be like the last ones."""
        if len(self._waiting) >= _MOST_WAITING and not rows.sparse:  # Sparse rows have no spare room, so they wait on.
            self._catch_up()
        self._waiting.append(rows)

    def retract(self) -> None:
        """Undo the `continue_run` just made."""
        self._waiting.pop()

    def keep(self, count: int) -> None:
        """Forget all but the first `count` losses."""
        kept = self.losses()[:count]
        runs = [] if not count else kept.parts if isinstance(kept, Chain) else [kept]
        # The room goes too, so that nothing is ever written over rows that others may hold.
        self._closed, self._run, self._room = runs[:-1], runs[-1] if runs else None, None

    def losses(self) -> Losses:
        last = self._last()
        return last[0] if last and not self._closed else Chain(self._closed + last)

    def _last(self) -> list[Losses]:
        self._catch_up()
        return [self._run] if self._run else []

    def _catch_up(self) -> None:
        if not self._waiting:
            return
        run, room = self._run, self._room
        new_X, new_y = [rows.X for rows in self._waiting], np.concatenate([rows.y for rows in self._waiting])
        filled, stop = len(run), len(run) + len(new_y)
        if run.sparse:
            run = run.over(sp.vstack([run.X, *new_X], format="csr"), np.r_[run.y, new_y])
        else:
            if room is None or stop > len(room[1]):
                room = np.resize(run.X, (2 * stop, run.width)), np.resize(run.y, 2 * stop)
            X, y = room
            np.concatenate(new_X, out=X[filled:stop])
            y[filled:stop] = new_y
            run = run.over(X[:stop], y[:stop])
        self._run, self._room, self._waiting = run, room, []

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_room": None}  # A copy's run is no longer a view of it.


def as_losses(losses: Any, shape: Shape | None = None) -> Losses:
    """Losses from a sequence of them, one `lambda w: expr` or a list of both; for points of `shape`, if given."""
    if isinstance(losses, Losses):
        losses.require_one_definition()
        return losses if shape is None else losses.on(shape)
    if callable(losses):
        return as_losses(Custom(losses), shape)
    if not isinstance(losses, Iterable) or isinstance(losses, np.ndarray | str) or sp.issparse(losses):
        raise InputError(f"losses must come from rl.losses or be functions of w, not a {type(losses).__name__}")
    history = History()
    for part in filter(len, (as_losses(part, shape) for part in losses)):
        history.append(part)
    return history.losses()


def playable(losses: Any, shape: Shape, rounds: int | None = None) -> Losses:
    """The first `rounds` losses, or all, once they are known to suit a set of this shape."""
    sequence = as_losses(losses, shape)
    if not len(sequence):
        raise InputError("losses is empty")
    if sequence.dim not in (None, prod(shape)):
        raise InputError(f"the losses have dimension {sequence.dim}, but the set has {described(shape)}")
    if rounds is not None and count(rounds, "rounds") > len(sequence):
        raise InputError(f"rounds is {rounds}, but there are only {len(sequence)} losses")
    return sequence if rounds in (None, len(sequence)) else sequence[:rounds]
