"""The CVXPY form in which every set and function reaches the oracles."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.shapes import Shape


@cache
def variable(dim: int) -> cp.Variable:
    """The w of every expression in this dimension. No value is ever stored in it."""
    return cp.Variable(dim, name="w")


@cache
def shaped_variable(shape: Shape) -> cp.Expression:
    """That w in a shape."""
    w = variable(prod(shape))
    return w if len(shape) == 1 else cp.reshape(w, shape, order="C")


@cache
def argument(shape: Shape) -> cp.Variable:
    """What a user's function is called on. Unlike `shaped_variable` it is a variable, as `partial_optimize` needs."""
    return variable(shape[0]) if len(shape) == 1 else cp.Variable(shape, name="w")


def flat(w: cp.Expression) -> cp.Expression:
    """An expression as a vector, row after row."""
    return w if w.ndim == 1 else cp.vec(w, order="C")


@dataclass(frozen=True, eq=False)
class Template:
    """A DPP function of `variable(dim)`: the least `objective` under `constraints`.

    A template is compiled once; functions of the same structure differ only in the parameters' values.

    Attributes:
        plain: The same function of the same parameters, without the variables that only the DPP rules need.
        inner: The inner variables of a lifted function, as one vector.
        compiled: Where the oracle keeps the template's cone data, with and without a quadratic objective.
    """

    dim: int
    objective: cp.Expression | float = 0.0
    constraints: tuple[cp.Constraint, ...] = ()
    parameters: tuple[cp.Parameter, ...] = ()
    plain: "Template | None" = None
    inner: cp.Variable | None = None
    compiled: dict[bool, Any] = field(default_factory=dict, repr=False)

    @cached_property
    def nonnegative(self) -> bool:
        return bool((cp.Constant(0) + self.objective).is_nonneg())

    def once(self, weight: float = 1.0) -> "Instances":
        """One copy of a template that has no parameters."""
        return Instances(self, np.zeros((1, 0)), (weight,))


@lru_cache(maxsize=64)
def norms(dim: int) -> tuple[Template, Template]:
    """||w||_1 and ||w||^2 / 2."""
    return Template(dim, cp.norm1(variable(dim))), Template(dim, cp.sum_squares(variable(dim)) / 2)


class Instances(NamedTuple):
    """The weighted sum of copies of a template.

    Attributes:
        values: (copies, numbers). A row holds one copy's parameters in turn, each flattened by column.
        weights: (copies,).
        lifted: The `Lifted` function of each copy, if the template is of that kind.
        starts: (copies,). Where w is longer than the template's argument, the entry at which each copy's begins.
    """

    template: Template
    values: Array
    weights: Array | tuple[float]
    lifted: tuple[Any, ...] = ()
    starts: Array | None = None


def merge(instances: Iterable[Instances]) -> list[Instances]:
    """Gather the instances of each template into one."""
    groups: dict[Template, list[Instances]] = {}
    for found in instances:
        groups.setdefault(found.template, []).append(found)
    return [group[0] if len(group) == 1 else _joined(group) for group in groups.values()]


def _joined(group: list[Instances]) -> Instances:
    values = np.concatenate([found.values for found in group])
    weights = np.concatenate([found.weights for found in group])
    lifted = tuple(each for found in group for each in found.lifted)
    starts = [found.starts for found in group if found.starts is not None]
    return Instances(group[0].template, values, weights, lifted, np.concatenate(starts) if starts else None)
