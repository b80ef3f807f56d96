"""Functions with inner variables: f(w) = the least F(w, v) over the v that meet some constraints.

F and the constraints are ordinary formulas of the joint variable z = (w, v). To evaluate f is to solve for v, which
oracles/conic/inner.py does.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, lru_cache
from itertools import chain
from math import inf
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy import constraints as kinds

from regretlab.convex.arrays import Array
from regretlab.convex.errors import NotConvexError
from regretlab.convex.expressions.formula import Formula, Structure
from regretlab.convex.expressions.joint import Joint
from regretlab.convex.expressions.rewrites import copied, excesses
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.convex.expressions.tracing import read, reading


class Relation(Enum):
    """How a constraint's formula stands to zero."""

    AT_MOST = "<="
    EQUAL = "=="
    SEMIDEFINITE = ">>"

    def on(self, expression: cp.Expression) -> cp.Constraint:
        if self is Relation.SEMIDEFINITE:
            return expression >> 0
        return expression == 0 if self is Relation.EQUAL else expression <= 0


class Condition(NamedTuple):
    """A constraint on the joint variable. It may have w in it, and inner variables."""

    formula: Formula
    relation: Relation
    on_w: bool
    inner: bool


class Tangent(NamedTuple):
    """A function's value at a point, and a subgradient there. Both are infinite outside its domain."""

    value: float
    slope: Array


class LiftedStructure:
    """What all lifted functions of one form share.

    Attributes:
        sizes: The size of w, and then that of each inner variable.
    """

    def __init__(
        self, sizes: tuple[int, ...], objective: Structure, conditions: tuple[tuple[Structure, Relation, bool], ...]
    ) -> None:
        self.sizes, self.dim, self.inner_size = sizes, sizes[0], sum(sizes[1:])
        self._objective, self._conditions = objective, conditions

    @cached_property
    def template(self) -> Template:
        return self._template(whole=True, plain=self._template(whole=True, dpp=False))

    @cached_property
    def inner_template(self) -> Template:
        """The template without the constraints on w alone, which mean nothing to a solve with w fixed."""
        return self.template if all(inner for *_, inner in self._conditions) else self._template(whole=False)

    @cached_property
    def _parameters(self) -> list[list[cp.Parameter]]:
        """New ones for the objective and for each constraint, since two of those may have the same structure."""
        structures = self._objective, *(structure for structure, *_ in self._conditions)
        return [list(map(_parameter_like, each.template.parameters)) for each in structures]

    def _template(self, *, whole: bool, dpp: bool = True, plain: Template | None = None) -> Template:
        inner = cp.Variable(self.inner_size) if self.inner_size else None
        joint = variable(self.dim) if inner is None else cp.hstack([variable(self.dim), inner])
        constraints: list[cp.Constraint] = []

        def on_joint(structure: Structure, parameters: list[cp.Parameter]) -> cp.Expression:
            own: Any = structure.template if dpp else structure.template.plain
            copies = {id(variable(own.dim)): joint} | dict(zip(map(id, own.parameters), parameters, strict=True))
            constraints.extend(copied(constraint, copies) for constraint in own.constraints)
            return copied(own.objective, copies)

        objective = on_joint(self._objective, self._parameters[0])
        for (structure, relation, is_inner), parameters in zip(self._conditions, self._parameters[1:], strict=True):
            if whole or is_inner:
                constraints.append(relation.on(on_joint(structure, parameters)))
        return Template(self.dim, objective, tuple(constraints), tuple(chain(*self._parameters)), plain, inner)


def _parameter_like(own: cp.Parameter) -> cp.Parameter:
    return cp.Parameter(own.shape, nonneg=own.is_nonneg(), nonpos=own.is_nonpos())


_structure = lru_cache(maxsize=512)(LiftedStructure)


class Lifted:
    """A convex function of w that has inner variables or constraints. It stands wherever a `Formula` does.

    Attributes:
        name: What its errors call it.
    """

    def __init__(self, joint: Joint, name: str) -> None:
        sizes = tuple(slot.size for slot in joint.slots)
        self.name = name
        self.objective = read(joint.objective, sum(sizes), name, joint.stand_ins)
        self.conditions = list(_conditions(joint, name))
        forms = tuple((each.formula.structure, each.relation, each.inner) for each in self.conditions)
        self.structure = _structure(sizes, self.objective.structure, forms)
        self.scale = self.objective.scale
        self.parameters = np.hstack([formula.parameters for formula in self._formulas])
        self._signs = joint.stand_ins.signs[sizes[0] :]
        self._last: tuple[bytes, Tangent] | None = None

    @property
    def _formulas(self) -> list[Formula]:
        return [self.objective, *(each.formula for each in self.conditions)]

    def joint(self, w: Array, inner: Array) -> Array:
        """The point (w, v), with any entry of v that has the wrong sign for its variable set to zero."""
        return np.concatenate([w, np.where(self._signs * inner < 0, 0.0, inner)])

    def value(self, w: Array) -> float:
        """The objective at a feasible inner point that is nearly the best, or infinity if there is none."""
        point, values = _ASSUMED.get()
        return values[self] if self in values and point == w.tobytes() else self._tangent(w).value

    def subgradient(self, w: Array) -> Array:
        """The slope of an affine function that is below this one everywhere, and nearly meets it at w."""
        return self._tangent(w).slope.copy()

    def _tangent(self, w: Array) -> Tangent:
        from regretlab.oracles.conic.inner import tangent

        last = self._last  # One solve gives both the value and the subgradient.
        if last is None or last[0] != w.tobytes():
            last = self._last = w.tobytes(), tangent(self, np.array(w, float))
        return last[1]

    def instances(self, weight: float) -> Instances:
        """This weight times the function, in CVXPY form."""
        return Instances(self.structure.template, self.parameters, (weight * self.scale,), lifted=(self,))

    @cached_property
    def edges(self) -> list[Formula]:
        """What must be at most 0 at the joint point for every atom to be finite."""
        found = []
        for formula in self._formulas:
            steps, joint = formula.structure.steps, variable(formula.structure.dim)
            parameters = [id(step.node) for step in steps if step.is_parameter]
            copies = {id(joint): joint} | dict(zip(parameters, map(cp.Constant, formula.numbers), strict=True))
            limits = [limit for limit in steps[-1].node.domain if isinstance(limit, kinds.Inequality)]
            found += [read(copied(limit.expr, copies), joint.size, self.name) for limit in limits if limit.is_dcp()]
        return found


def outside(dim: int) -> Tangent:
    return Tangent(inf, np.full(dim, inf))


def _conditions(joint: Joint, name: str) -> Iterator[Condition]:
    dim = sum(slot.size for slot in joint.slots)
    for constraint, (on_w, inner) in zip(joint.constraints, joint.uses, strict=True):
        if isinstance(constraint, kinds.Equality | kinds.Zero | kinds.PSD):
            relation = Relation.SEMIDEFINITE if isinstance(constraint, kinds.PSD) else Relation.EQUAL
            expression = constraint.expr
        else:
            with reading(name):
                relation, (expression,) = Relation.AT_MOST, excesses(constraint)
        formula = read(expression, dim, name, joint.stand_ins)
        if relation is not Relation.AT_MOST and not formula.structure.steps[-1].node.is_affine():
            raise NotConvexError(f"{name} has a constraint with {relation.value} that is not affine")
        yield Condition(formula, relation, on_w, inner)


_ASSUMED: ContextVar[tuple[bytes, Mapping[Lifted, float]]] = ContextVar("assumed", default=(b"", {}))


@contextmanager
def assuming(w: Array, values: Mapping[Lifted, float]) -> Iterator[None]:
    """Let these functions take these values at w, which a larger solve has found, and not solve again.

    Nothing is kept afterwards, so no value depends on an earlier game.
    """
    token = _ASSUMED.set((w.tobytes(), values))
    try:
        yield
    finally:
        _ASSUMED.reset(token)
