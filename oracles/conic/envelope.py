"""Cholesky's method for a sparse matrix in envelope (skyline) storage, and an order in which that stays cheap."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import reverse_cuthill_mckee

from regretlab.convex.arrays import Array
from regretlab.convex.jit import allocating_subroutine, subroutine
from regretlab.convex.vectors import add, dot

_LEAST_PIVOT = 1e-15  # A pivot below this share of its diagonal entry is rounding, and is raised to it.
_CROWDED = 2  # A column goes last if it is in more groups than this times the root of the number of columns.


class Envelope(NamedTuple):
    """A symmetric (n, n) matrix, with each row stored from its first nonzero to the diagonal.

    Attributes:
        cells: The rows, one after another.
        first: (n,). The column where each row starts.
        starts: (n + 1,). Row i is cells[starts[i] : starts[i + 1]].
    """

    cells: Array
    first: Array
    starts: Array


@allocating_subroutine
def zero_envelope(first: Array) -> Envelope:
    starts = np.zeros(len(first) + 1, np.int64)
    for i in range(len(first)):
        starts[i + 1] = starts[i] + i - first[i] + 1
    return Envelope(np.zeros(starts[-1]), first, starts)


@subroutine
def add_entry(matrix: Envelope, i: int, j: int, value: float) -> None:
    """matrix[i, j] += value, for first[i] <= j <= i."""
    matrix.cells[matrix.starts[i] + j - matrix.first[i]] += value


@subroutine
def cholesky_solve(matrix: Envelope, b: Array) -> None:
    """Overwrite b, of shape (n,), with the solution of M d = b for a semidefinite M.

    M is overwritten with L, where M = LL', which has no nonzero outside the envelope. The diagonal holds 1 / L_ii,
    or 0 for a row of zeros, whose unknown is then 0.
    """
    cells, first, starts = matrix
    for i in range(len(b)):
        # L_ij = (M_ij - sum over k < j of L_ik L_jk) / L_jj.
        row = cells[starts[i] : starts[i + 1]]
        for j in range(first[i], i):
            above = cells[starts[j] : starts[j + 1]]
            overlap = max(first[i], first[j])
            shared = dot(row[overlap - first[i] : j - first[i]], above[overlap - first[j] :])
            row[j - first[i]] = (row[j - first[i]] - shared) * above[-1]
        pivot = max(row[-1] - dot(row[:-1], row), _LEAST_PIVOT * row[-1])
        row[-1] = pivot**-0.5 if pivot > 0 else 0.0
        b[i] = (b[i] - dot(row[:-1], b[first[i] :])) * row[-1]  # Forward substitution.
    for i in range(len(b) - 1, -1, -1):  # Back substitution.
        row = cells[starts[i] : starts[i + 1]]
        b[i] *= row[-1]
        add(-b[i], row, b[first[i] : i])


def narrowest_order(groups: Array, columns: Array, count: int) -> Array:
    """A place for each of `count` columns, given pairs (group, column). The columns of a group all meet in the matrix.

    The given order suits many losses over a few coordinates, and reverse Cuthill-McKee suits a chain such as a
    trend filter's. This is whichever of the two costs less.
    """
    orders = np.arange(count), _banded_order(groups, columns, count)
    return min(orders, key=lambda places: _work(groups, places[columns], count))


def _banded_order(groups: Array, columns: Array, count: int) -> Array:
    """Reverse Cuthill-McKee, on the graph that joins each column to its groups."""
    # A column that meets very many others, as the bound on a maximum does, would spread the band over all of them.
    crowded = np.bincount(columns, minlength=count) > _CROWDED * count**0.5
    kept = ~crowded[columns]
    nodes = count + groups.max(initial=0) + 1
    graph = sp.csr_array((np.ones(kept.sum()), (columns[kept], count + groups[kept])), shape=(nodes, nodes))
    visited = reverse_cuthill_mckee(graph + graph.T, symmetric_mode=True)
    visited = visited[visited < count]
    return np.argsort(np.r_[visited[~crowded[visited]], np.flatnonzero(crowded)])


def _work(groups: Array, places: Array, count: int) -> float:
    """The factorisation's cost: the sum, over its columns, of the square of how many rows reach each."""
    earliest = np.full(groups.max(initial=0) + 1, count)
    np.minimum.at(earliest, groups, places)
    first = np.arange(count)
    np.minimum.at(first, places, earliest[groups])
    reaching = np.bincount(first, minlength=count).cumsum() - np.arange(count)
    return float(np.square(reaching, dtype=float).sum())
