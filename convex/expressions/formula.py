"""A convex expression as a structure, which many expressions share, and the numbers that are its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.affine import AFFINE
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.rewrites import rebuilt
from regretlab.convex.expressions.tape import Step, Tape
from regretlab.convex.expressions.template import Instances, Template

PRODUCTS = {"MulExpression", "multiply"}


class Structure:
    """What all expressions of one form share. It keeps none of the user's nodes, whose numbers may change."""

    def __init__(self, dim: int, steps: list[Step]) -> None:
        self.dim = dim
        self.steps: list[Step] = []
        for step in steps:
            node = step.node
            if step.is_parameter:
                node = cp.Parameter(node.shape, nonneg=step.sign > 0, nonpos=step.sign < 0)
            elif step.args:
                node = rebuilt(node, [self.steps[slot].node for slot in step.args])
            self.steps.append(step._replace(node=node))
        self.convex = bool(self.steps[-1].node.is_convex())
        self.affine = all(kind_of(step.node) in AFFINE and not step.is_constraint for step in self.steps if step.args)
        #: A check that still needs a point of the domain. It is given each point that a value is asked for.
        self.pending_check: Callable[[Array], None] | None = None

    @cached_property
    def tape(self) -> Tape:
        return Tape(self.steps)

    @cached_property
    def template(self) -> Template:
        """The same function, written so that it follows CVXPY's DPP rules."""
        nodes: list[cp.Expression] = []
        constraints = []
        for step in self.steps:
            args = [nodes[slot] for slot in step.args]
            if (place := _breaks_dpp(step.node, args)) is not None:
                args[place], link = _auxiliary(args[place])
                constraints.append(link)
            nodes.append(rebuilt(step.node, args) if args else step.node)
            if step.is_constraint:
                constraints.append(nodes[-1] <= 0)
        parameters = tuple(step.node for step in self.steps if step.is_parameter)
        limits = tuple(step.node <= 0 for step in self.steps if step.is_constraint)
        plain = Template(self.dim, self.steps[-1].node, limits, parameters)
        return Template(self.dim, nodes[-1], tuple(constraints), parameters, plain)


def _breaks_dpp(node: Any, args: list[cp.Expression]) -> int | None:
    """The place of an argument that needs its own variable, as DPP forbids products and quotients of parameters."""
    kind = type(node).__name__
    if kind in PRODUCTS and all(arg.parameters() for arg in args):
        return 1 if args[0].is_constant() else 0
    return 1 if kind == "quad_over_lin" and args[1].parameters() else None


def _square_of_affine(node: Any) -> bool:
    kind = kind_of(node)
    if kind == "Sum":
        return _square_of_affine(node.args[0])
    if kind == "quad_over_lin":
        return node.args[0].is_affine() and node.args[1].is_constant()
    return (kind == "HuberAtom" or (kind == "Power" and node.p.value == 2)) and node.args[0].is_affine()


def _auxiliary(factor: cp.Expression) -> tuple[cp.Expression, cp.Constraint]:
    """An expression with no parameter that takes the factor's place, and the constraint that ties the two."""
    if _square_of_affine(factor):  # Only what is squared is replaced, so that the objective stays quadratic.
        inner, link = _auxiliary(factor.args[0])
        return factor.copy([inner, *factor.args[1:]]), link
    if factor.is_affine():
        variable = cp.Variable(factor.shape)
        return variable, variable == factor
    variable = cp.Variable(factor.shape, nonneg=factor.is_nonneg(), nonpos=factor.is_nonpos())
    return variable, variable >= factor if factor.is_convex() else variable <= factor


@dataclass(frozen=True, eq=False, slots=True)
class Formula:
    """A convex expression of w: `scale` times a structure at these `numbers`.

    Attributes:
        numbers: The value of each of the structure's parameters.
        parameters: The same numbers as one row, each flattened by column, as `Instances` takes them.
    """

    structure: Structure
    numbers: list[Any]
    scale: float
    parameters: Array

    @classmethod
    def of(cls, structure: Structure, numbers: list[Any], scale: float) -> "Formula":
        parameters = np.concatenate([value.T for value in numbers] or [np.empty(0)], axis=None)
        return cls(structure, numbers, scale, parameters[None])

    def value(self, w: Array) -> Any:
        """The value at w, or infinity outside the domain."""
        if self.structure.pending_check is not None:
            self.structure.pending_check(w)
        return self.scale * self.structure.tape.value(w, self.numbers)

    def subgradient(self, w: Array, seed: Any = 1.0) -> Array:
        """A subgradient at w of the sum of `seed` times the entries. It is not finite where none exists."""
        return self.structure.tape.subgradient(w, self.numbers, self.scale * seed)

    def instances(self, weight: float) -> Instances:
        """This weight times the formula, in CVXPY form."""
        return Instances(self.structure.template, self.parameters, (weight * self.scale,))
