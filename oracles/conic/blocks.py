"""One template compiled by CVXPY into cone data that is linear in its parameters."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Template, variable
from regretlab.convex.internals import ConeTensors, cone_tensors
from regretlab.oracles.conic.cones import EXP, NONNEG, POWER, PSD, SOC, ZERO, Cones

#: The sides of a cone that says U^alpha V^(1 - alpha) >= |X|. They are a power cone's three rows, in this order.
U, V, X = range(3)


class Entries(NamedTuple):
    """Terms `coefficient * parameters[source]` at (row, column). All have shape (entries,), and repeats add up."""

    row: Array
    column: Array
    source: Array
    coefficient: Array

    def where(self, kept: Array) -> "Entries":
        """Those that the mask keeps, sorted by row."""
        order = np.flatnonzero(kept)[np.argsort(self.row[kept], kind="stable")]
        return Entries._make(field[order] for field in self)


class Sides(NamedTuple):
    """A block's cones as U^alpha V^(1 - alpha) >= |X|, for scaling.

    Attributes:
        of_A, of_b: The side that each entry is on. An exponential cone's middle row is V, and other cones are all X.
        alphas: Each cone's alpha, or 0 if it is not of that form.
    """

    of_A: Array
    of_b: Array
    alphas: Array


@dataclass(frozen=True, eq=False)
class Block:
    """The least x'Px/2 + c'x + offset with b - Ax in the cones, where x = (own variables, w).

    Attributes:
        own: How many auxiliary variables CVXPY added.
        parameters: How many numbers the template takes. The source after the last of them is the constant 1.
        inner: Which of its own variables are the template's inner ones.
    """

    own: int
    rows: int
    parameters: int
    inner: slice
    cones: Cones
    A: Entries
    b: Entries
    c: Entries
    offset: Entries
    P: Entries

    @cached_property
    def largest_matrix(self) -> int:
        """The side of the largest semidefinite cone, or 0."""
        return isqrt(2 * self.cones.sizes[self.cones.kinds == PSD].max(initial=0))

    @cached_property
    def sides(self) -> Sides:
        entries = Entries._make(map(np.concatenate, zip(self.A, self.b, strict=True)))
        cone = self.cones.of_rows[entries.row]
        kind = self.cones.kinds[cone]
        place = entries.row - self.cones.starts[cone]
        side = np.where((kind == POWER) | ((kind == EXP) & (place == V)), place, X)

        upper, lower = _rotated_pairs(entries, cone, place, self.cones)
        side[upper] = side[lower] = np.where(entries.coefficient[upper] == entries.coefficient[lower], U, V)
        alphas = self.cones.alphas.copy()
        alphas[cone[upper]] = 0.5
        return Sides(side[: len(self.A.row)], side[len(self.A.row) :], alphas)


def _rotated_pairs(entries: Entries, cone: Array, place: Array, cones: Cones) -> tuple[Array, Array]:
    """The entries in the first row of each rotated second-order cone, and their partners in its second row.

    CVXPY writes U V >= |X|^2 as a second-order cone with the rows U + V, U - V and 2 X. It is known by its first two
    rows, whose entries are equal up to their signs. `cone` and `place` give each entry's cone and its row in that.
    """
    top = np.flatnonzero((cones.kinds[cone] == SOC) & (place < 2))
    top = top[np.lexsort((place[top], entries.source[top], entries.column[top], cone[top]))]
    keys = np.array([cone[top], entries.column[top], entries.source[top], abs(entries.coefficient[top])])
    pairs = np.flatnonzero((keys[:, 1:] == keys[:, :-1]).all(axis=0) & (np.diff(place[top]) == 1))
    upper, lower = top[pairs], top[pairs + 1]
    count = len(cones.kinds)
    all_paired = np.bincount(cone[top], minlength=count) == 2 * np.bincount(cone[upper], minlength=count)
    rotated = all_paired[cone[upper]]
    return upper[rotated], lower[rotated]


def compile_block(template: Template, quadratic: bool) -> Block:
    """A template's block, which is kept as long as the template. Without `quadratic` squares become cones."""
    if quadratic not in template.compiled:
        template.compiled[quadratic] = _compile(template, quadratic)
    return template.compiled[quadratic]


def _compile(template: Template, quadratic: bool) -> Block:
    # SCS needs a constraint, and CVXPY builds its tensors only if there is a parameter. The filler gives both, and
    # its row and column are dropped below. The zero term keeps w in the program.
    w, inner, filler = variable(template.dim), template.inner, cp.Variable()
    objective = cp.Minimize(template.objective + np.zeros(template.dim) @ w)
    try:
        program = cone_tensors(cp.Problem(objective, [*template.constraints, filler == cp.Parameter()]), quadratic)
    except (cp.error.DPPError, cp.error.DCPError, cp.error.SolverError, NotImplementedError) as error:
        raise InputError(f"CVXPY cannot compile this function to cones: {error}") from error

    filler_column = program.variables[filler.id]
    w_columns = program.variables[w.id] + np.arange(template.dim)
    own_columns = np.setdiff1d(np.arange(program.columns), np.r_[w_columns, filler_column])
    place = np.full(program.columns + 1, -1)  # The block's column for each of CVXPY's, whose last holds the constants.
    place[np.r_[own_columns, w_columns]] = np.arange(program.columns - 1)

    sources = _sources(template, program)
    rows = _unpack(program.A, program.rows, sources)  # [-A, b]
    cost = _unpack(program.c, 1, sources)  # [c, offset]
    P = _unpack(program.P, program.columns, sources)

    filler_row = rows.row[rows.column == filler_column][0]
    in_A = (rows.row != filler_row) & (rows.column < program.columns)
    in_b = (rows.row != filler_row) & (rows.column == program.columns)
    in_c = cost.column < program.columns
    rows = rows._replace(row=rows.row - (rows.row > filler_row), column=place[rows.column])
    cost = cost._replace(column=place[cost.column])
    return Block(
        own=len(own_columns),
        rows=program.rows - 1,
        parameters=sum(parameter.size for parameter in template.parameters),
        inner=slice(0) if inner is None else slice(start := place[program.variables[inner.id]], start + inner.size),
        cones=_cones(program.dims),
        A=rows._replace(coefficient=-rows.coefficient).where(in_A),
        b=rows.where(in_b),
        c=cost.where(in_c),
        offset=cost.where(~in_c),
        P=P._replace(row=place[P.row], column=place[P.column]),
    )


def _sources(template: Template, program: ConeTensors) -> Array:
    """For each column of CVXPY's tensors, which of the template's numbers multiplies it."""
    constant = sum(parameter.size for parameter in template.parameters)
    sources, start = np.full(program.A.shape[1], constant), 0
    for parameter in template.parameters:
        if (column := program.parameters.get(parameter.id)) is not None:
            sources[column : column + parameter.size] = np.arange(start, start + parameter.size)
        start += parameter.size
    return sources


def _unpack(tensor: sp.sparray | None, height: int, sources: Array) -> Entries:
    """The entries of a tensor whose rows are the cells, by columns, of a matrix of this height."""
    cells = sp.coo_array((1, 1) if tensor is None else tensor)
    cells.eliminate_zeros()
    column, row = np.divmod(cells.row.astype(np.int64), height)
    return Entries(row, column, sources[cells.col], cells.data.astype(float))


def _cones(dims: Any) -> Cones:
    """CVXPY's list of cones, less the filler's row. Each linear row is a cone of its own."""
    cones = [(ZERO, 1, 0.0)] * (dims.zero - 1)
    cones += [(NONNEG, 1, 0.0)] * dims.nonneg
    cones += [(SOC, size, 0.0) for size in dims.soc]
    cones += [(PSD, side * (side + 1) // 2, 0.0) for side in dims.psd]
    cones += [(EXP, 3, 0.0)] * dims.exp
    cones += [(POWER, 3, float(alpha)) for alpha in dims.p3d]
    kinds, sizes, alphas = np.array(cones, dtype=float).reshape(-1, 3).T
    return Cones(kinds.astype(np.int64), sizes.astype(np.int64), alphas)
