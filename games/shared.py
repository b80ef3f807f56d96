"""Comparators belong to the losses, the set and the penalty, so games that have those in common share them.

No search starts from a point that a game played. So a result is the same whichever game asks first.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array
from regretlab.convex.errors import SolverError, UnboundedError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import Part, is_built_in
from regretlab.games.comparator import Comparator, find_comparator
from regretlab.oracles.bounding import central_point

_MOST_SETTINGS, _MOST_CURVES = 8, 4  # How many pairs of a set and a penalty are kept, and curves for each.
# Kinked losses are first solved on every eighth row, if that leaves this many rows for each coordinate.
_STRIDE, _ROWS_A_COORDINATE = 8, 50


@dataclass
class Found:
    """The comparator of all the rounds, and for each number of prefixes, theirs by round."""

    whole: Comparator | None = None
    curves: dict[int, dict[int, Comparator]] = field(default_factory=dict)

    def best(self, learner: Learner, sequence: Losses, played: Array) -> Comparator:
        if self.whole is None:
            self.whole = find_comparator(learner, sequence, _start(learner, sequence, played))
        return self.whole

    def along(self, learner: Learner, sequence: Losses, played: Array, points: int) -> dict[int, Comparator]:
        """Those of log-spaced prefixes, short of the whole. Each search starts from the last one's answer."""
        if (curve := self.curves.get(points)) is None:
            curve, start = {}, _start(learner, sequence[:1], played)
            for t in np.unique(np.geomspace(len(sequence), 1, points).round().astype(int))[:-1].tolist():
                # On an open set, a few losses may have no minimum though all of them do.
                with suppress(UnboundedError, SolverError):
                    curve[t] = find_comparator(learner, sequence[:t], start)
                    start = curve[t].point
            _keep(self.curves, points, curve, _MOST_CURVES)
        return curve


def found_for(learner: Learner, sequence: Losses) -> Found:
    """What other games have found, which is kept on the losses. A black box may change, so it shares nothing."""
    setting = learner.domain, learner.penalty  # A user's own class may call two different parts equal.
    if sequence.opaque or not isinstance(sequence, Part) or not all(map(is_built_in, setting)):
        return Found()
    known = sequence.cache.setdefault(Found, {})
    if (found := known.get(setting)) is None:
        _keep(known, setting, found := Found(), _MOST_SETTINGS)
    return found


def _keep(known: dict, key: Hashable, value: object, most: int) -> None:
    known[key] = value
    for oldest in list(known)[:-most]:
        known.pop(oldest, None)


def _start(learner: Learner, sequence: Losses, played: Array) -> Array:
    """Where to search from. A black box is known to be finite only where it was `played`."""
    if sequence.opaque:
        return played
    # Only the losses near their kink are solved for, and a sample tells which those are.
    many = len(sequence) >= _STRIDE * _ROWS_A_COORDINATE * learner.domain.dim
    if many and isinstance(sequence, Rows) and sequence.kernel().kinked:
        sample = sequence[::_STRIDE]
        with suppress(UnboundedError, SolverError):
            return find_comparator(learner, sample, _start(learner, sample, played)).point
    return central_point(learner.domain)
