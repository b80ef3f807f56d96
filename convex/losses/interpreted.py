"""Users' formulas as the rows that compiled code reads. A row's y is the address of its record in the interpreter.

A formula of one affine form is phi(x.w), and has a link like a built-in loss's. Any other has no phi, and gives only
values and subgradients.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from math import inf
from typing import Any, NoReturn

import numpy as np

from regretlab.convex.arrays import Array, contiguous, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.affine import AFFINE
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.formula import Structure
from regretlab.convex.expressions.interpreter import factorise, value_and_derivatives, value_and_gradient
from regretlab.convex.expressions.program import Records, affine_slots, program, scalar_forms
from regretlab.convex.expressions.table import Table
from regretlab.convex.jit import FrozenMatrix, FrozenVector, Matrix, Vector, address_of, kernel, unchecked
from regretlab.convex.losses.link import (
    Link,
    call_derivatives,
    call_minorant,
    call_multiclass,
    call_slopes,
    loss_at,
)
from regretlab.convex.losses.pieces import NOTES_SIZE, piecewise_minorant
from regretlab.convex.losses.rows import Row, Rows
from regretlab.convex.losses.tangents import minorant
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet

_PIECEWISE_LINEAR = {"abs", "maximum", "minimum", "max", "min", "norm1", "norm_inf"}
_KINKED = {*_PIECEWISE_LINEAR, "Pnorm"}
_CHUNK = 2048  # How many rows are factorised at once. Their records copy the data, once for each form.
_NO_GRADIENTS = np.empty((0, 0))


class Kind(IntEnum):
    """What is known of some formulas' phi. Only speed rests on its being `SMOOTH`."""

    PARABOLA = 0
    SMOOTH = 1
    PIECEWISE_LINEAR = 2
    ROUGH = 3  # It may have kinks anywhere.
    GENERAL = 4  # There is no phi.


@kernel
def _any_slope(unused: float, y: float) -> tuple[float, float]:
    return -inf, inf


class Interpreted(Rows):
    """Formulas whose `parameter` is their `Kind`. They have no CVXPY form, so they never leave the compiled routes."""

    def __init__(self, kind: Kind, dim: int, X: Array, addresses: Array, owner: object) -> None:
        """The `owner` keeps the records alive. Slices share it."""
        solvable = kind != Kind.GENERAL
        vars(self).update(parameter=kind, dim=dim, X=frozen(X), y=frozen(addresses), owner=owner, solvable=solvable)

    @staticmethod
    def form(row: Row, kind: float) -> NoReturn:
        raise NotImplementedError

    @staticmethod
    def link(kind: Kind) -> Link:
        if kind == Kind.GENERAL:
            return Link(slopes=0, multiclass=address_of(value_and_gradient, call_multiclass))
        return Link(
            slopes=address_of(_any_slope, call_slopes),
            derivatives=address_of(value_and_derivatives, call_derivatives),
            minorant=address_of(piecewise_minorant if kind == Kind.PIECEWISE_LINEAR else minorant, call_minorant),
            parabola=kind == Kind.PARABOLA,
            rough=kind in (Kind.PIECEWISE_LINEAR, Kind.ROUGH),
            piecewise=kind == Kind.PIECEWISE_LINEAR,
        )

    def loss(self, row: int, w: Array) -> float:
        """One row's value, with no slice made."""
        self._require_size(w)
        return unchecked(_loss)(self.kernel(), self.X, self.y, row, contiguous(w))

    def values(self, W: Array) -> Array:
        return self._evaluated(W, _NO_GRADIENTS)

    def subgradients(self, W: Array) -> Array:
        gradients = np.empty((len(self), self.dim))
        self._evaluated(W, gradients)
        return gradients

    def _evaluated(self, W: Array, gradients: Array) -> Array:
        """Each row is evaluated just as in play, so a point on a kink gets the subgradient that was used."""
        self._require_one_point_each(W)
        self._require_size(W)
        values = np.empty(len(self))
        unchecked(_evaluate)(self.kernel(), self.X, self.y, contiguous(W).reshape(-1, self.dim), values, gradients)
        return values

    def _require_size(self, W: Array) -> None:
        if W.shape[-1] != self.dim or W.ndim > 2:
            raise InputError(f"w must have {self.dim} entries, but has shape {W.shape}")

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(super().lipschitz(region, norm), nan=inf, posinf=inf)

    def __reduce__(self) -> NoReturn:
        raise TypeError("addresses mean nothing in another process")


@kernel
def _loss(link: Link, X: FrozenMatrix, y: FrozenVector, row: int, w: Vector) -> float:
    return loss_at(link, X[row], y[row], w, w[:0])


@kernel
def _evaluate(link: Link, X: FrozenMatrix, y: FrozenVector, W: Matrix, values: Vector, gradients: Matrix) -> None:
    for row in range(len(y)):
        gradient = gradients[row] if len(gradients) else values[:0]
        values[row] = loss_at(link, X[row], y[row], W[row if len(W) > 1 else 0], gradient)


def interpreted(table: Table) -> Interpreted | None:
    """A table's rows, if the interpreter has all their atoms."""
    structure = table.structure
    # A structure that has not yet been compared with CVXPY stays with the evaluator that will compare it.
    if structure.pending_check is not None or any(step.is_constraint for step in structure.steps):
        return None
    if curves := _curves(table):
        return curves
    if (code := program(structure, table.varies, _root(structure))) is None:
        return None
    records = Records(code, table)
    return Interpreted(Kind.GENERAL, structure.dim, np.empty((len(table), 0)), records.addresses, records)


def _curves(table: Table) -> Interpreted | None:
    """The rows as phi(x.w), if in each of them all the affine forms are multiples of one, plus constants."""
    structure = table.structure
    if not (forms := scalar_forms(structure)) or len(table) * structure.dim > table.most_cells:
        return None
    inner, outer = program(structure, table.varies, forms), program(structure, table.varies, _root(structure), forms)
    if inner is None or outer is None:
        return None
    X, lines = np.zeros((len(table), structure.dim)), np.zeros((len(table), 2 * len(forms)))
    for start in range(0, len(table), _CHUNK):
        rows = slice(start, start + _CHUNK)
        affine = Records(inner, table.part(rows))
        if not factorise(affine.addresses, inner.results, X[rows], lines[rows]):
            return None
    kind = _kind(table)
    records = Records(outer, table, notes=NOTES_SIZE if kind == Kind.PIECEWISE_LINEAR else 0)
    records.lines[:, : lines.shape[1]] = lines
    return Interpreted(kind, structure.dim, X, records.addresses, records)


def _root(structure: Structure) -> tuple[int]:
    return (len(structure.steps) - 1,)


def _kind(table: Table) -> Kind:
    kind, floors = _kind_given_floors(table.structure)
    return Kind.ROUGH if any(table.numbers[place].any() for place in floors) else kind


@lru_cache(maxsize=512)
def _kind_given_floors(structure: Structure) -> tuple[Kind, list[int]]:
    """The kind if the numbers at some places are zero, and those places: max(z, c)^2 is smooth only for c = 0."""
    steps, affine = structure.steps, affine_slots(structure)
    curved = [step for step in steps if step.args and kind_of(step.node) not in AFFINE]
    if all(_degree(step.node) == 2 and step.args[0] in affine for step in curved):
        return Kind.PARABOLA, []
    if all(kind_of(step.node) in _PIECEWISE_LINEAR for step in curved):
        return Kind.PIECEWISE_LINEAR, []
    parameters, floors = [slot for slot, step in enumerate(steps) if step.is_parameter], []
    for slot, step in enumerate(steps):
        if kind_of(step.node) in _KINKED:
            users = [other.node for other in steps if slot in other.args]
            flattened = users and all(_degree(user) >= 2 or kind_of(user) == "HuberAtom" for user in users)
            constants = [parameters.index(k) for k in step.args if k in parameters]
            at_zero = kind_of(step.node) == "abs" or (len(step.args) == 2 and constants)
            if not (flattened and at_zero):
                return Kind.ROUGH, []
            floors += constants
    return Kind.SMOOTH, floors


def _degree(node: Any) -> float:
    """The power to which an atom raises its argument, or 0."""
    return float(node.p.value) if kind_of(node) == "Power" else 2.0 if kind_of(node) == "quad_over_lin" else 0.0


def joined(given: Iterable[Rows | None]) -> Interpreted | None:
    """Several of these end to end, unless one is something else, or only some have a phi."""
    parts: list[Interpreted] = []
    for part in given:
        if not isinstance(part, Interpreted) or (parts and part.solvable != parts[0].solvable):
            return None
        parts.append(part)
    if len(parts) < 2:
        return parts[0] if parts else None
    X, addresses = np.concatenate([part.X for part in parts]), np.concatenate([part.y for part in parts])
    kinds = {Kind(int(part.parameter)) for part in parts}
    kind = max(kinds) if len(kinds) == 1 or max(kinds) == Kind.SMOOTH else Kind.ROUGH
    return Interpreted(kind, parts[0].dim, X, addresses, parts)
