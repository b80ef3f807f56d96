"""Compiled blocks stacked into one cone program. A round only fills in its numbers.

The program is the least x'Px/2 + c'x + offset with b - Ax in the cones. It is kept as one list of entries: all those
of A, sorted by row, and then those of b, c, the offset and P. Each entry has a row and a column, which never change,
and a value, which is a coefficient times one parameter times one weight.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.template import Instances
from regretlab.convex.jit import kernel
from regretlab.oracles.conic.blocks import Block
from regretlab.oracles.conic.certificate import Pattern
from regretlab.oracles.conic.cones import NONNEG, Cones
from regretlab.oracles.conic.envelope import narrowest_order

_FEW_COLUMNS = 300  # So few are factorised in any order sooner than a better one is found.
_ONE = np.ones(1)  # The first of a round's numbers. It is the factor of an entry with no parameter or no weight.


class Spans(NamedTuple):
    """Which entries belong to each array of the program."""

    A: slice
    b: slice
    c: slice
    offset: slice
    P: slice


_SPANS_RECORD = np.dtype([(name, [("start", np.int64), ("stop", np.int64)]) for name in Spans._fields])


def _records(*spans: Spans) -> Array:
    """The form that kernels read, as in `record.A.start`."""
    return np.array([tuple((span.start, span.stop) for span in each) for each in spans], _SPANS_RECORD)


class Layout(NamedTuple):
    """The whole stack, as scaling reads it.

    Attributes:
        spans: (1,). The record of the stack's `Spans`.
        cones: (cones,) records, in which a rotated second-order cone has the alpha 1/2.
        row, column, group: (entries,).
        cone, side: For each entry of A and b, its cone, and its side of that: U, V or X.
        first: The column where w starts.
        groups: How many there are.
    """

    spans: Array
    cones: Array
    row: Array
    column: Array
    group: Array
    cone: Array
    side: Array
    first: int
    groups: int


class _Group(NamedTuple):
    """Copies of one block, and where they start among the stack's rows, its columns and a round's numbers."""

    block: Block
    copies: int
    row: int
    column: int
    number: int


class _Placed(NamedTuple):
    """Entries of the stack. The value of each is coefficient * numbers[parameter] * numbers[weight]."""

    row: Array
    column: Array
    coefficient: Array
    parameter: Array
    weight: Array


class Stack:
    """Copies of blocks that share w. Columns run: the leading blocks' own, then w, then the others' own.

    Args:
        groups: Each block with its number of copies.
        dim: The size of w.
        regularizer: The first group that belongs to R.
        leading: How many groups the certificate bounds. The others are minimised in closed form.
        pinned: Whether those others fix w, so that a solver can take the leading terms in w as constants.
        starts: Each group's `Instances.starts`. By default every copy reads all of w.

    Attributes:
        rows, columns: The shape of A.
        first, w: The first column of w, and all its columns.
        row, column: (entries,). An entry of b or the offset has no real column, nor one of c or the offset a row.
        folded: The entries of A that a solver gets as part of b. See `fold`.
    """

    def __init__(
        self,
        groups: tuple[tuple[Block, int], ...],
        dim: int,
        regularizer: int,
        leading: int,
        pinned: bool = False,
        starts: Sequence[Array | None] | None = None,
    ) -> None:
        self.dim, self._regularizer, self._leading = dim, regularizer, leading
        self.rows = sum(block.rows * copies for block, copies in groups)
        self.columns = sum(block.own * copies for block, copies in groups) + dim
        self.first = sum(block.own * copies for block, copies in groups[:leading])
        self.w = slice(self.first, self.first + dim)
        self.ones, self.w_ones = np.ones(self.columns), np.ones(dim)  # The units of a program that is not scaled.
        self._groups = _lay_out(groups, dim, leading)
        self.cones = Cones(
            kinds=self._tiled(block.cones.kinds for block, _ in groups),
            sizes=self._tiled(block.cones.sizes for block, _ in groups),
            alphas=self._tiled(block.cones.alphas for block, _ in groups),
        )

        firsts = [self.first + (0 if each is None else each[:, None]) for each in starts or [None] * len(groups)]
        pieces = [
            _place(group, name, first)
            for name in Spans._fields
            for group, first in zip(self._groups, firsts, strict=True)
        ]
        self._entries = _Placed._make(np.concatenate(field, axis=None) for field in zip(*pieces, strict=True))
        self.row, self.column = self._entries.row, self._entries.column
        #: (5, groups): how many entries each group has in each array of `Spans`.
        self._counts = np.reshape([piece.row.size for piece in pieces], (len(Spans._fields), -1))
        self.spans = self._spans_of(0, len(groups))
        own = self._spans_of(0, leading if pinned else 0).A
        self.folded = np.flatnonzero(self.column[own] >= self.first)
        self._patterns: dict[bool, Pattern] = {}

    def fill(self, instances: list[Instances]) -> Array:
        """The value of every entry, given each group's parameters and weights."""
        numbers: list[Any] = [_ONE]
        for group in instances:
            if group.values.size:  # Most have no parameters, and even an empty array takes time to join.
                numbers.append(group.values)
            numbers.append(group.weights)
        entries, values = self._entries, np.empty(len(self.row))
        _products(entries.coefficient, entries.parameter, entries.weight, np.concatenate(numbers, axis=None), values)
        return values

    def fold(self, values: Array, w: Array) -> Array:
        """The values for a solver if w is pinned here. A dense matrix in w then costs it nothing to factorise."""
        values = values.copy()
        values[self.folded] *= -w[self.column[self.folded] - self.first]
        return values

    def inner_points(self, group: int, x: Array) -> Array:
        """The inner variables of each of a group's copies, as rows, out of a value for each column."""
        block, copies, _, column, _ = self._groups[group]
        return x[column : column + copies * block.own].reshape(copies, block.own)[:, block.inner]

    def implied_by_positivity(self, values: Array) -> Array:
        """Which rows are inequalities that w >= 0 already implies: b >= 0, and only terms in w, with A <= 0."""
        A, b = self.spans.A, self.spans.b
        linear = (self.cones.kinds == NONNEG).repeat(self.cones.sizes)
        implied = linear & (np.bincount(self.row[b], values[b], self.rows) >= 0)
        auxiliary = (self.column[A] < self.w.start) | (self.column[A] >= self.w.stop)
        implied[self.row[A][auxiliary | (values[A] > 0)]] = False
        return implied

    @cached_property
    def layout(self) -> tuple[Any, ...]:
        """A `Layout` as a plain tuple, which Numba takes from Python half a microsecond sooner."""
        sides = [group.block.sides for group in self._groups]
        groups = len(self._groups)
        layout = Layout(
            spans=_records(self.spans),
            cones=self.cones._replace(alphas=self._tiled(found.alphas for found in sides)).records(),
            row=self.row,
            column=self.column,
            group=np.tile(np.arange(groups), len(Spans._fields)).repeat(self._counts.ravel()),
            cone=self.cones.of_rows[self.row[: self.spans.b.stop]],
            side=np.concatenate([self._tiled(s.of_A for s in sides), self._tiled(s.of_b for s in sides)]),
            first=self.first,
            groups=groups,
        )
        return tuple(layout)

    def pattern(self, whole: bool) -> Pattern:
        """The leading groups, as the certificate reads them. With `whole`, it repairs the columns of w too."""
        if whole not in self._patterns:
            self._patterns[whole] = self._pattern(self.w.stop if whole else self.w.start)
        return self._patterns[whole]

    def _pattern(self, repaired: int) -> Pattern:
        cones = sum(len(group.block.cones.kinds) * group.copies for group in self._groups[: self._leading])
        rows = self.cones.sizes[:cones].sum()
        place, entry_place = np.arange(self.columns), self.column
        if repaired > _FEW_COLUMNS:
            place[:repaired] = self._elimination_order(repaired)
            entry_place = place[self.column]
        return Pattern(
            cones=self.cones.records()[:cones],
            parts=_records(self._spans_of(0, self._regularizer), self._spans_of(self._regularizer, self._leading)),
            row=self.row,
            column=self.column,
            row_starts=np.searchsorted(self.row[self.spans.A], np.arange(rows + 1)),
            repaired=repaired,
            place=place[: self.w.stop],
            entry_place=entry_place,
        )

    def _elimination_order(self, repaired: int) -> Array:
        """Each repaired column's place in the certificate's factorisation."""
        leading = self._spans_of(0, self._leading)
        A, P = leading.A, leading.P
        # Columns meet there if they share a cone or an entry of P. Those entries are numbered on from the cones.
        pairs = len(self.cones.kinds) + np.arange(P.stop - P.start)
        meetings = np.r_[self.cones.of_rows[self.row[A]], pairs, pairs]
        columns = np.r_[self.column[A], self.column[P], self.row[P]]
        return narrowest_order(meetings[columns < repaired], columns[columns < repaired], repaired)

    def _spans_of(self, start: int, stop: int) -> Spans:
        """The entries of the groups from `start` to `stop`."""
        spans, before = [], 0
        for counts in self._counts.tolist():
            spans.append(slice(before + sum(counts[:start]), before + sum(counts[:stop])))
            before += sum(counts)
        return Spans._make(spans)

    def _tiled(self, arrays: Iterable[Array]) -> Array:
        """One array for each group, repeated for each of its copies, end to end."""
        return np.concatenate([np.tile(array, group.copies) for array, group in zip(arrays, self._groups, strict=True)])


def _lay_out(groups: tuple[tuple[Block, int], ...], dim: int, leading: int) -> list[_Group]:
    """Give each group its place. A round's numbers run: 1, then each group's parameters and its weights."""
    placed, row, column, number = [], 0, 0, len(_ONE)
    for index, (block, copies) in enumerate(groups):
        if index == leading:
            column += dim
        placed.append(_Group(block, copies, row, column, number))
        row += copies * block.rows
        column += copies * block.own
        number += copies * (block.parameters + 1)
    return placed


def _place(group: _Group, name: str, first: Array | int) -> _Placed:
    """A group's entries of the array with this name, each field of shape (copies, the block's entries).

    `first` is the column at which the copies' argument begins, or has the shape (copies, 1).
    """
    block, copy = group.block, np.arange(group.copies)[:, None]
    entries = getattr(block, name)

    def stack_columns(columns: Array) -> Array:
        return np.where(columns < block.own, group.column + copy * block.own + columns, first + columns - block.own)

    row = stack_columns(entries.row) if name == "P" else group.row + copy * block.rows + entries.row
    parameter = np.where(entries.source < block.parameters, group.number + copy * block.parameters + entries.source, 0)
    weight = np.zeros(row.shape, np.int64)
    if name not in ("A", "b"):  # A weight multiplies the objective, and leaves the constraints alone.
        weight += group.number + group.copies * block.parameters + copy
    coefficient = entries.coefficient[None].repeat(group.copies, axis=0)
    return _Placed(row, stack_columns(entries.column), coefficient, parameter, weight)


@kernel
def _products(coefficient: Array, parameter: Array, weight: Array, numbers: Array, values: Array) -> None:
    """values = coefficient * numbers[parameter] * numbers[weight], of shape (entries,)."""
    for k in range(len(values)):
        values[k] = coefficient[k] * numbers[parameter[k]] * numbers[weight[k]]
