"""A function of w and of inner variables v, as one of a single joint variable (w, v)."""

from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.rewrites import rebuilt
from regretlab.convex.expressions.template import variable
from regretlab.convex.expressions.tracing import NOT_CONVEX, StandIns
from regretlab.convex.internals import constraint_like, free_entries, nested_problem, with_sign
from regretlab.convex.shapes import Shape


class Slot(NamedTuple):
    """How one variable lies in the joint one. A symmetric matrix keeps only its upper triangle there."""

    shape: Shape
    symmetric: bool
    sign: int

    @property
    def size(self) -> int:
        cells = prod(self.shape)
        return cells // self.shape[-1] * (self.shape[-1] + 1) // 2 if self.symmetric else cells


class Joint(NamedTuple):
    """The least `objective` over the inner variables, under `constraints`. Both are still on the user's variables.

    Attributes:
        constraints: The user's own, then those of any nested problem, and then those of the variables' attributes.
        uses: For each constraint, whether w is in it and whether an inner variable is.
        slots: That of w, and then those of the inner variables.
    """

    objective: cp.Expression
    constraints: list[cp.Constraint]
    uses: list[tuple[bool, bool]]
    slots: tuple[Slot, ...]
    stand_ins: StandIns


def joint_form(objective: cp.Expression, constraints: list[cp.Constraint], w: cp.Variable) -> Joint:
    """Gather the variables besides w, and the problems that are nested in the expressions."""
    nested: list[cp.Constraint] = []
    plain = _unnested(objective, w, nested, {})
    written = [_unnested(constraint, w, nested, {}) for constraint in constraints]
    # To minimise a nested problem's variables with all the others is right only where a lower value is better.
    if (plain is not objective and not objective.is_convex()) or not all(each.is_dcp() for each in constraints):
        raise NotConvexError(NOT_CONVEX)
    written += nested
    found = {id(each): each for node in (plain, *written) for each in node.variables()}
    inner = [each for each in found.values() if each is not w]
    if inner and id(w) not in found:
        raise InputError("does not use w, but only other CVXPY variables, which are minimised out")
    written += [limit for each in inner for limit in _attribute_constraints(each)]
    slots = tuple(map(_slot, (w, *inner)))
    pieces = dict(zip(map(id, (w, *inner)), _pieces(slots), strict=True))
    signs = np.repeat([slot.sign for slot in slots], [slot.size for slot in slots])
    kinds = [{each is w for each in constraint.variables()} for constraint in written]
    uses = [(True in is_w, False in is_w) for is_w in kinds]
    return Joint(plain, written, uses, slots, StandIns(pieces, signs))


def _unnested(node: Any, w: cp.Variable, constraints: list[cp.Constraint], done: dict[int, Any]) -> Any:
    """The node with each `partial_optimize` and `indicator` replaced by its objective. Their constraints are added."""
    if not node.args:
        return node
    if id(node) in done:
        return done[id(node)]
    if (nested := nested_problem(node)) is not None:
        problem, optimised = nested
        if any(each is w for each in optimised):
            raise InputError("minimises w itself out; give w to partial_optimize in dont_opt_vars")
        plain, own = _unnested(problem.objective.expr, w, constraints, done), problem.constraints
    elif isinstance(node, cp.transforms.indicator):
        plain, own = cp.Constant(0.0), node.args
    else:
        args, own = [_unnested(arg, w, constraints, done) for arg in node.args], []
        remake = constraint_like if isinstance(node, cp.Constraint) else rebuilt
        plain = node if all(new is old for new, old in zip(args, node.args, strict=True)) else remake(node, args)
    for constraint in own:
        constraints.append(_unnested(constraint, w, constraints, done))
    done[id(node)] = plain
    return plain


def _attribute_constraints(inner: cp.Variable) -> list[cp.Constraint]:
    """What a variable's attributes ask of it, apart from symmetry."""
    attributes = inner.attributes
    if attributes["integer"] or attributes["boolean"]:
        raise NotConvexError("has an integer or boolean variable, so it is not convex")
    if inner.is_complex():
        raise InputError("has a complex variable; write its real and imaginary parts as two")
    zero = np.ones(inner.shape, bool)
    zero[free_entries(inner)] = False
    return [*inner.domain, inner[zero] == 0] if zero.any() else inner.domain


def _slot(inner: cp.Variable) -> Slot:
    symmetric = inner.ndim > 1 and any(inner.attributes[name] for name in ("symmetric", "PSD", "NSD", "diag"))
    return Slot(inner.shape, symmetric, sign=1 if inner.is_nonneg() else -1 if inner.is_nonpos() else 0)


@lru_cache(maxsize=512)
def _pieces(slots: tuple[Slot, ...]) -> list[cp.Expression]:
    """Each variable as a part of the joint one, which keeps the sign and the symmetry that the DCP rules may need."""
    joint, pieces, start = variable(sum(slot.size for slot in slots)), [], 0
    for slot in slots:
        if slot.symmetric:
            piece = joint[start + _triangle_places(slot)]
            piece = cp.symmetric_wrap(piece) if piece.ndim == 2 else piece
        elif slot.shape:
            piece = joint[start : start + slot.size]
            piece = cp.reshape(piece, slot.shape, order="C") if slot.shape[1:] else piece
        else:
            piece = joint[start]
        pieces.append(with_sign(piece, slot.sign))
        start += slot.size
    return pieces


def _triangle_places(slot: Slot) -> np.ndarray:
    """For each entry of a symmetric matrix, or of a stack of them, its place among the upper triangles."""
    places = np.empty(slot.shape, int)
    row, column = np.triu_indices(slot.shape[-1])
    places[..., row, column] = places[..., column, row] = np.arange(slot.size).reshape(*slot.shape[:-2], -1)
    return places
