"""An order of the columns in which the certificate's envelope Cholesky factorisation stays cheap."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from regretlab.convex.arrays import Array

_CROWDED = 2  # A column goes last if it is in more groups than this times the root of the number of columns.


def narrowest_order(groups: Array, columns: Array, count: int) -> Array:
    """A place for each of `count` columns, given pairs (group, column). The columns of a group all meet.

    The given order suits many losses over a few coordinates, and reverse Cuthill-McKee suits a chain such as a
    trend filter's. This is whichever of the two costs less.
    """
    # A column that meets very many others, as the bound on a maximum does, would spread the band over all of them.
    crowded = np.bincount(columns, minlength=count) > _CROWDED * count**0.5
    size, kept = count + groups.max(initial=0) + 1, ~crowded[columns]
    graph = sp.csr_array((np.ones(kept.sum()), (columns[kept], count + groups[kept])), shape=(size, size))
    visited = reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)
    visited = visited[visited < count]
    orders = np.arange(count), np.argsort(np.r_[visited[~crowded[visited]], np.flatnonzero(crowded)])
    return min(orders, key=lambda places: _work(groups, places[columns], count))


def _work(groups: Array, places: Array, count: int) -> float:
    """The factorisation's cost: the sum, over its columns, of the square of how many rows reach each."""
    earliest, first = np.full(groups.max(initial=0) + 1, count), np.arange(count)
    np.minimum.at(earliest, groups, places)
    np.minimum.at(first, places, earliest[groups])
    reaching = np.bincount(first, minlength=count).cumsum() - np.arange(count)
    return float(np.square(reaching, dtype=float).sum())
