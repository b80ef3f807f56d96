"""Interval propagation: what linear inequalities, taken one at a time, say of each unknown. All rounding is outward."""

from math import inf
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from regretlab.convex.arrays import Array

#: Every derived limit is widened by this share of its terms, which covers the rounding in a sum of a million of them.
SLACK = 2e-10
_MOST_ROWS_TRIED = 16  # How many rows `largest` combines with the box, each alone.
_WORST_CONDITION = 1e6  # Beyond this a matrix counts as singular.
_INVERSE_ERROR = 1e-6  # Far above the relative error of an inverse that is no worse conditioned than that.
_LARGEST_INVERSE = 2000  # With more columns than this, an inverse costs too much.


class Triplets(NamedTuple):
    """A matrix as its nonzeros. `row`, `column` and `value` have shape (nonzeros,)."""

    row: Array
    column: Array
    value: Array
    shape: tuple[int, int]

    @classmethod
    def of(cls, matrix: Any) -> "Triplets":
        if isinstance(matrix, np.ndarray):
            row, column = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
            return cls(row, column, matrix[row, column], matrix.shape)
        cells = sp.csr_array(matrix)
        row, kept = np.arange(cells.shape[0]).repeat(np.diff(cells.indptr)), cells.data != 0
        return cls(row[kept], cells.indices[kept].astype(np.int64), cells.data[kept], cells.shape)

    def renamed(self, names: Array) -> "Triplets":
        """The same rows, once each unknown j is known to equal unknown names[j]."""
        if (names == np.arange(len(names))).all():
            return self
        cells, place = np.unique(self.row * len(names) + names[self.column], return_inverse=True)
        value = np.bincount(place, self.value, len(cells))
        row, column = np.divmod(cells[value != 0], len(names))
        return Triplets(row, column, value[value != 0], (self.shape[0], len(names)))

    def sums(self, terms: Array) -> Array:
        """For each row, the sum of its nonzeros' terms."""
        return np.bincount(self.row, terms, self.shape[0])

    def total(self, chosen: Array) -> Array:
        """The sum of the rows with these numbers."""
        kept = np.isin(self.row, chosen)
        return np.bincount(self.column[kept], self.value[kept], self.shape[1])

    def equal_unknowns(self, sides: Array) -> Array:
        """For each unknown, the first of those that rows x_i <= x_j show it to equal, as in W == W.T."""
        unknowns = self.shape[1]
        is_order = (self.sums(np.ones(len(self.row))) == 2) & (self.sums(self.value) == 0) & (sides == 0)
        if not is_order.any():
            return np.arange(unknowns)
        smaller, larger = (self.column[is_order[self.row] & (sign * self.value > 0)] for sign in (1, -1))
        graph = sp.csr_array((np.ones(len(smaller)), (smaller, larger)), shape=(unknowns, unknowns))
        groups = connected_components(graph, connection="strong")[1]
        return np.unique(groups, return_index=True)[1][groups]

    @property
    def distinct(self) -> int:
        """How many rows differ, or fewer. Those of a symmetric matrix's entries come in pairs."""
        return len(np.unique(self.sums(self.value * np.sin(1 + self.column))))

    def negated(self) -> "Triplets":
        return self._replace(value=-self.value)

    def dense(self) -> Array:
        matrix = np.zeros(self.shape)
        matrix[self.row, self.column] = self.value
        return matrix


class Intervals:
    """Limits on each unknown x_j, which only ever tighten."""

    def __init__(self, unknowns: int) -> None:
        self.lower, self.upper = np.full(unknowns, -inf), np.full(unknowns, inf)

    def _least_terms(self, rows: Triplets) -> Array:
        return rows.value * np.where(rows.value > 0, self.lower[rows.column], self.upper[rows.column])

    def least(self, rows: Triplets) -> Array:
        """A lower bound on each row times x."""
        terms = self._least_terms(rows)
        return rows.sums(terms - SLACK * abs(terms))

    def impose(self, rows: Triplets, sides: Array) -> None:
        """Use rows @ x <= sides: each term is at most the side less the least of the row's other terms."""
        terms = self._least_terms(rows)
        is_open = terms == -inf
        terms[is_open] = 0.0
        spare = sides - rows.sums(terms) + SLACK * (abs(sides) + rows.sums(abs(terms)))
        others_open = rows.sums(is_open)[rows.row] > is_open
        limits = (spare[rows.row] + terms) / rows.value
        above, below = ~others_open & (rows.value > 0), ~others_open & (rows.value < 0)
        np.fmin.at(self.upper, rows.column[above], limits[above])
        np.fmax.at(self.lower, rows.column[below], limits[below])

    def largest(self, g: Array, known: list[tuple[Triplets, Array]]) -> float:
        """An upper bound on g.x, given inequalities rows @ x <= sides.

        For a row a.x <= b and any k >= 0, g.x <= k b + (g - k a).x. A row that has g's signs can absorb all of g.
        """
        best, used = -self.least(Triplets.of(-g[None]))[0], g != 0
        for rows, sides in known if used.any() else ():
            agreeing = rows.sums(rows.value * np.sign(g)[rows.column] > 0)
            for row in np.flatnonzero(agreeing == used.sum())[:_MOST_ROWS_TRIED]:
                a = rows.total(np.array([row]))
                k = (1 + SLACK) * (g[used] / a[used]).max()
                rest = -self.least(Triplets.of((k * a - g)[None]))[0]
                sizes = sum(np.where(abs(side) < inf, abs(side), 0) for side in (self.lower, self.upper))
                best = np.fmin(best, k * sides[row] + rest + SLACK * (abs(k * sides[row]) + abs(g) @ sizes))
        return float(best)


class LeftInverse(NamedTuple):
    """P with P B = I, up to an error that `widened` covers. `scales` holds the length of each column of B."""

    matrix: Array
    scales: Array

    def widened(self, lower: Array, upper: Array) -> tuple[Array, Array]:
        """Limits on x, from limits on P B x."""
        error = _INVERSE_ERROR * (self.scales * np.maximum(abs(lower), abs(upper))).max() / self.scales
        return lower - error, upper + error


def may_have_left_inverse(shape: tuple[int, ...]) -> bool:
    """Whether `left_inverse` would try a matrix of this shape."""
    return shape[1] <= min(shape[0], _LARGEST_INVERSE)


def left_inverse(B: Array) -> LeftInverse | None:
    """The pseudo-inverse, or None if B's columns are not clearly independent."""
    scales = np.linalg.norm(B, axis=0)
    if not (may_have_left_inverse(B.shape) and scales.all() and np.isfinite(scales).all()):
        return None
    U, singular, Vt = np.linalg.svd(B / scales, full_matrices=False)
    if singular[0] > _WORST_CONDITION * singular[-1]:
        return None
    return LeftInverse((Vt.T / singular) @ U.T / scales[:, None], scales)
