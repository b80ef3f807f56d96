"""Compiled blocks stacked into one cone program. A round only fills in its numbers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.template import Instances
from regretlab.convex.jit import jit
from regretlab.oracles.conic.blocks import NONNEG, Block
from regretlab.oracles.conic.ordering import narrowest_order

_FIELDS = ("A", "b", "c", "offset", "P")
_FEW_COLUMNS = 300  # So few are factorised in any order sooner than a better one is found.


class Dual(NamedTuple):
    """The pattern of the leading blocks, whose dual answer the certificate uses.

    `cells` has a row and a column for each of the stack's entries. `cuts[k]` holds, for the k-th kind of
    entry, where it starts, where the regularizer's entries start, and where the leading blocks end.
    """

    cones: Array
    exponents: Array
    cells: Array
    cuts: Array
    pointers: Array
    own: int


class Sides(NamedTuple):
    """The pattern of all the blocks, as scaling needs it.

    Attributes:
        entries: For each entry its row, its column, its side as 3 * cone + U, V or X, and its group.
        ends: Where the entries of A, b, c, the offset and P end, and then the numbers of columns and of groups.
        first: The column where w starts.
        cones: Each cone's kind, alpha and size.
    """

    entries: Array
    ends: Array
    first: int
    cones: Array


class Stack:
    """Copies of blocks that share w. Columns run: the leading blocks' own, then w, then the others' own.

    Args:
        groups: Each block with its number of copies.
        dim: The size of w.
        regularizer: The first group that belongs to R.
        leading: How many groups the certificate dualises.
    """

    def __init__(self, groups: tuple[tuple[Block, int], ...], dim: int, regularizer: int, leading: int) -> None:
        self._groups, self._eliminations = groups, dict[bool, tuple[Array, Array]]()
        self.dim, self._marks = dim, [0, regularizer, leading]
        self.first = sum(block.own * copies for block, copies in groups[:leading])
        pieces: dict[str, list[Array]] = {name: [] for name in _FIELDS}
        coefficients: dict[str, list[Array]] = {name: [] for name in _FIELDS}
        # An entry's two factors are read from one array: 1, then each group's parameters and its weights.
        rows, own, sources = 0, 0, 1
        for number, (block, copies) in enumerate(groups):
            copy = np.arange(copies)[:, None]
            base = own + (dim if number >= leading else 0) + copy * block.own
            weights = sources + copies * block.parameters
            for name in _FIELDS:
                row, column, source, coefficient = getattr(block, name)
                columns = [np.where(k < block.own, base + k, self.first + k - block.own) for k in (row, column)]
                index = (
                    columns[0] if name == "P" else rows + copy * block.rows + row,
                    columns[1],
                    (source < block.parameters) * (sources + copy * block.parameters + source),
                    (name not in "Ab") * (weights + copy),
                )
                pieces[name].append(np.reshape(np.broadcast_arrays(*index), (4, -1)))
                coefficients[name].append(np.tile(coefficient, copies))
            rows, own, sources = rows + copies * block.rows, own + copies * block.own, weights + copies
        self.rows, self.columns = rows, own + dim
        self.ones = np.ones(self.columns)
        self.index = np.concatenate([piece for name in _FIELDS for piece in pieces[name]], axis=1)
        self.coefficient = np.concatenate([piece for name in _FIELDS for piece in coefficients[name]])
        ends = np.cumsum([0] + [len(piece) for name in _FIELDS for piece in coefficients[name]])
        self._owners = np.tile(np.arange(len(groups)), len(_FIELDS)).repeat(np.diff(ends))
        self._cuts = np.array([[ends[k * len(groups) + mark] for mark in self._marks] for k in range(5)])
        self.spans = {name: slice(ends[k * len(groups)], ends[(k + 1) * len(groups)]) for k, name in enumerate(_FIELDS)}
        cones = np.concatenate([np.tile(block.cones, (copies, 1)) for block, copies in groups])
        self.kinds, self.sizes, self.exponents = cones[:, 0].astype(np.int64), cones[:, 1].astype(np.int64), cones[:, 2]
        self._leading_cones = sum(len(block.cones) * copies for block, copies in groups[:leading])

    def fill(self, instances: list[Instances]) -> Array:
        """The value of every entry."""
        sources = np.concatenate([1.0, *(numbers for found in instances for numbers in found[1:])], axis=None)
        return _products(self.coefficient, self.index, sources)

    def signs(self, values: Array) -> Array:
        """Which rows are inequalities that w >= 0 already implies."""
        (row, column), A, b = self.index[:2], self.spans["A"], self.spans["b"]
        implied = (self.kinds == NONNEG).repeat(self.sizes) & (np.bincount(row[b], values[b], self.rows) >= 0)
        own = (column[A] < self.first) | (column[A] >= self.first + self.dim)
        implied[row[A][own | (values[A] > 0)]] = False
        return implied

    def _cones_of(self, entries: slice) -> Array:
        """The cone in whose rows each of these entries lies."""
        return np.arange(len(self.sizes)).repeat(self.sizes)[self.index[0, entries]]

    @cached_property
    def sides(self) -> Sides:
        of_A = [np.tile(block.sides[0][: len(block.A.row)], copies) for block, copies in self._groups]
        of_b = [np.tile(block.sides[0][len(block.A.row) :], copies) for block, copies in self._groups]
        side = np.zeros(len(self._owners), np.int64)
        rows = slice(self.spans["b"].stop)
        side[rows] = 3 * self._cones_of(rows) + np.concatenate(of_A + of_b)
        alphas = np.concatenate([np.tile(block.sides[1], copies) for block, copies in self._groups])
        ends = np.array([*(span.stop for span in self.spans.values()), self.columns, len(self._groups)])
        return Sides(
            np.vstack([self.index[:2], side, self._owners]), ends, self.first, np.c_[self.kinds, alphas, self.sizes]
        )

    def elimination(self, whole: bool) -> tuple[Array, Array]:
        """Each dualised column's place in the certificate's factorisation, and `index` so renumbered.

        With `whole`, those of w are among them.
        """
        if whole not in self._eliminations:
            self._eliminations[whole] = self._eliminate(self.first + whole * self.dim)
        return self._eliminations[whole]

    def _eliminate(self, count: int) -> tuple[Array, Array]:
        places = np.arange(self.columns)
        if count <= _FEW_COLUMNS:
            return places, self.index
        # Columns meet in the factorisation if they share a cone, or an entry of P.
        A, P = slice(self._cuts[0, 0], self._cuts[0, 2]), slice(self._cuts[4, 0], self._cuts[4, 2])
        pairs = len(self.sizes) + np.arange(P.stop - P.start)
        groups = np.r_[self._cones_of(A), pairs, pairs]
        columns = np.r_[self.index[1, A], self.index[1, P], self.index[0, P]]
        places[:count] = narrowest_order(groups[columns < count], columns[columns < count], count)
        index = self.index.copy()
        index[1], index[0, P] = places[np.maximum(index[1], 0)], places[index[0, P]]
        return places, index

    @cached_property
    def dual(self) -> Dual:
        kinds, sizes = self.kinds[: self._leading_cones], self.sizes[: self._leading_cones]
        cones = np.column_stack([kinds, np.cumsum(sizes) - sizes, sizes])
        pointers = np.searchsorted(self.index[0, self.spans["A"]], np.arange(sizes.sum() + 1))
        return Dual(cones, self.exponents.copy(), self.index, self._cuts, pointers, self.first)


@jit
def _products(coefficient: Array, index: Array, sources: Array) -> Array:
    values = np.empty(len(coefficient))
    for k in range(len(values)):
        values[k] = coefficient[k] * sources[index[2, k]] * sources[index[3, k]]
    return values
