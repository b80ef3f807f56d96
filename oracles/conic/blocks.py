"""One template compiled by CVXPY into cone data that is linear in its parameters."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Template, variable
from regretlab.convex.internals import cone_tensors

ZERO, NONNEG, SOC, PSD, EXP, POWER = range(6)  # In SCS's order, and with its conventions.
U, V, X = range(3)  # The sides of a cone that says U^alpha V^(1 - alpha) >= |X|.


class Entries(NamedTuple):
    """Terms `coefficient * parameters[source]` at (row, column). Repeats add up."""

    row: Array
    column: Array
    source: Array
    coefficient: Array


@dataclass(frozen=True, eq=False)
class Block:
    """The least x'Px/2 + c'x + offset with A x + s = b and s in the cones, where x = (own variables, w).

    The source `parameters` is the constant 1. `cones` has one row (kind, size, exponent) for each cone.
    """

    own: int
    rows: int
    parameters: int
    cones: Array
    A: Entries
    b: Entries
    c: Entries
    offset: Entries
    P: Entries

    @cached_property
    def sides(self) -> tuple[Array, Array]:
        """The side of its cone that each entry of A and then of b is on, and each cone's alpha, or 0 if it has none.

        CVXPY writes U V >= |X|^2 as a second-order cone with the rows U + V, U - V and 2 X. It is known by its first
        two rows, whose entries are equal up to their signs.
        """
        kinds, sizes = self.cones[:, :2].astype(int).T
        row, column, source, coefficient = map(np.concatenate, zip(self.A, self.b, strict=True))
        cone = np.arange(len(sizes)).repeat(sizes)[row]
        place = row - (np.cumsum(sizes) - sizes)[cone]
        side = np.where((kinds[cone] == POWER) | ((kinds[cone] == EXP) & (place == V)), place, X)

        top = np.flatnonzero((kinds[cone] == SOC) & (place < 2))
        top = top[np.lexsort((place[top], source[top], column[top], cone[top]))]
        keys = np.array([cone[top], column[top], source[top], abs(coefficient[top])])
        pairs = np.flatnonzero((keys[:, 1:] == keys[:, :-1]).all(axis=0) & (np.diff(place[top]) == 1))
        upper, lower = top[pairs], top[pairs + 1]
        entries, paired = (np.bincount(cone[found], minlength=len(sizes)) for found in (top, upper))
        rotated = (entries == 2 * paired) & (entries > 0)
        upper, lower = upper[rotated[cone[upper]]], lower[rotated[cone[lower]]]
        side[upper] = side[lower] = np.where(coefficient[upper] == coefficient[lower], U, V)
        return side, np.where(rotated, 0.5, self.cones[:, 2])


def _select(entries: Entries, kept: Array) -> Entries:
    order = np.flatnonzero(kept)[np.argsort(entries.row[kept], kind="stable")]
    return Entries(*(field[order] for field in entries))


def compile_block(template: Template, quadratic: bool) -> Block:
    """A template's block, which is kept as long as the template. Without `quadratic` squares become cones."""
    if quadratic not in template.compiled:
        template.compiled[quadratic] = _compile(template, quadratic)
    return template.compiled[quadratic]


def _compile(template: Template, quadratic: bool) -> Block:
    w, dim = variable(template.dim), template.dim
    # The zero term keeps w in the program. The last constraint is dropped below: SCS needs a constraint,
    # and CVXPY builds its tensors only if there is a parameter.
    filler = cp.Variable()
    problem = cp.Problem(
        cp.Minimize(template.objective + np.zeros(dim) @ w), [*template.constraints, filler == cp.Parameter()]
    )
    try:
        program = cone_tensors(problem, quadratic)
    except (cp.error.DPPError, cp.error.DCPError, cp.error.SolverError, NotImplementedError) as error:
        raise InputError(f"CVXPY cannot compile this function to cones: {error}") from error
    dims, columns, rows = program.dims, program.columns, program.rows

    first, spare = program.variables[w.id], program.variables[filler.id]
    own = np.setdiff1d(np.arange(columns), [*range(first, first + dim), spare])
    place = np.full(columns + 1, -1)
    place[np.r_[own, first : first + dim]] = np.arange(columns - 1)

    total = sum(parameter.size for parameter in template.parameters)
    source, start = np.full(program.A.shape[1], total), 0
    for parameter in template.parameters:
        if (column := program.parameters.get(parameter.id)) is not None:
            source[column : column + parameter.size] = np.arange(start, start + parameter.size)
        start += parameter.size

    def unpack(tensor: sp.sparray | None, height: int) -> Entries:
        cells = sp.coo_array((1, 1) if tensor is None else tensor)
        cells.eliminate_zeros()
        column, row = np.divmod(cells.row.astype(np.int64), height)
        return Entries(row, column, source[cells.col], cells.data.astype(float))

    cone, cost, P = unpack(program.A, rows), unpack(program.c, 1), unpack(program.P, columns)
    dropped = cone.row[cone.column == spare][0]
    kept, constant = cone.row != dropped, cone.column == columns
    cone = cone._replace(row=cone.row - (cone.row > dropped), column=place[cone.column])
    cones = [(ZERO, 1, 0.0)] * (dims.zero - 1) + [(NONNEG, 1, 0.0)] * dims.nonneg
    cones += [(SOC, size, 0) for size in dims.soc] + [(PSD, side * (side + 1) // 2, 0) for side in dims.psd]
    cones += [(EXP, 3, 0)] * dims.exp + [(POWER, 3, float(alpha)) for alpha in dims.p3d]
    costs = cost._replace(column=place[cost.column])
    return Block(
        own=len(own),
        rows=rows - 1,
        parameters=total,
        cones=np.array(cones, dtype=float).reshape(-1, 3),
        A=_select(cone._replace(coefficient=-cone.coefficient), kept & ~constant),
        b=_select(cone, kept & constant),
        c=_select(costs, cost.column < columns),
        offset=_select(costs, cost.column == columns),
        P=P._replace(row=place[P.row], column=place[P.column]),
    )
