"""Compiled blocks stacked into one cone program. A round only fills in its numbers."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.template import Instances
from regretlab.oracles.conic.blocks import Block

_FIELDS = ("A", "b", "c", "offset", "P")


class Dual(NamedTuple):
    """The pattern of the leading blocks, whose dual answer the certificate uses.

    `index` has a row and a column for each of the stack's entries. `cuts[k]` holds, for the k-th kind of
    entry, where it starts, where the regularizer's entries start, and where the leading blocks end.
    """

    cones: Array
    exponents: Array
    index: Array
    cuts: Array
    pointers: Array
    own: int


class Stack:
    """Copies of blocks that share w. Columns run: the leading blocks' own, then w, then the others' own.

    Args:
        groups: Each block with its number of copies.
        dim: The size of w.
        regularizer: The first group that belongs to R.
        leading: How many groups the certificate dualises.
    """

    def __init__(self, groups: tuple[tuple[Block, int], ...], dim: int, regularizer: int, leading: int) -> None:
        self.dim, self._marks = dim, [0, regularizer, leading]
        self.first = sum(block.own * copies for block, copies in groups[:leading])
        pieces: dict[str, list[Array]] = {name: [] for name in _FIELDS}
        coefficients: dict[str, list[Array]] = {name: [] for name in _FIELDS}
        rows = own = sources = 0
        weights = 1  # Weight 0 is the constant 1, for entries outside the objective.
        for number, (block, copies) in enumerate(groups):
            copy = np.arange(copies)[:, None]
            base = own + (dim if number >= leading else 0) + copy * block.own
            for name in _FIELDS:
                row, column, source, coefficient = getattr(block, name)
                columns = [np.where(k < block.own, base + k, self.first + k - block.own) for k in (row, column)]
                index = (
                    columns[0] if name == "P" else rows + copy * block.rows + row,
                    columns[1],
                    sources + copy * block.parameters + source,
                    (name not in "Ab") * (weights + copy),
                )
                pieces[name].append(np.reshape(np.broadcast_arrays(*index), (4, -1)))
                coefficients[name].append(np.tile(coefficient, copies))
            rows, own = rows + copies * block.rows, own + copies * block.own
            sources, weights = sources + copies * block.parameters, weights + copies
        self.rows, self.columns = rows, own + dim
        self.index = np.concatenate([piece for name in _FIELDS for piece in pieces[name]], axis=1)
        self.coefficient = np.concatenate([piece for name in _FIELDS for piece in coefficients[name]])
        ends = np.cumsum([0] + [len(piece) for name in _FIELDS for piece in coefficients[name]])
        self._cuts = np.array([[ends[k * len(groups) + mark] for mark in self._marks] for k in range(5)])
        self.spans = {name: slice(ends[k * len(groups)], ends[(k + 1) * len(groups)]) for k, name in enumerate(_FIELDS)}
        cones = np.concatenate([np.tile(block.cones, (copies, 1)) for block, copies in groups])
        self.kinds, self.sizes, self.exponents = cones[:, 0].astype(np.int64), cones[:, 1].astype(np.int64), cones[:, 2]
        self._leading_cones = sum(len(block.cones) * copies for block, copies in groups[:leading])
        self._sources = np.ones(sources)
        self._slots = np.cumsum([0] + [copies * block.parameters for block, copies in groups])

    def fill(self, instances: list[Instances]) -> Array:
        """The value of every entry."""
        sources = self._sources.copy()
        for found, start, stop in zip(instances, self._slots, self._slots[1:], strict=False):
            if found.values.size:
                sources[start:stop].reshape(len(found.values), -1)[:, :-1] = found.values
        weights = np.concatenate([_ONE, *(found.weights for found in instances)])
        return self.coefficient * sources[self.index[2]] * weights[self.index[3]]

    @cached_property
    def dual(self) -> Dual:
        kinds, sizes = self.kinds[: self._leading_cones], self.sizes[: self._leading_cones]
        cones = np.column_stack([kinds, np.cumsum(sizes) - sizes, sizes])
        pointers = np.searchsorted(self.index[0, self.spans["A"]], np.arange(sizes.sum() + 1))
        return Dual(cones, self.exponents.copy(), self.index, self._cuts, pointers, self.first)


_ONE = np.ones(1)
