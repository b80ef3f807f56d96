"""Penalties r, which are added to every round's loss."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array, positive
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.functions import Function, read_function
from regretlab.convex.expressions.tracing import Traces
from regretlab.convex.lipschitz import lipschitz
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import overridden, require_unchanged
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape, with_attribute

Definition = Callable[[cp.Variable], cp.Expression | tuple[cp.Expression, Any]]


@dataclass(frozen=True)
class BasePenalty:
    """r(w) = l1 ||w||_1 + l2 ||w||^2 / 2 + users' functions. Penalties add, and the zero penalty is false."""

    l1: float = 0.0
    l2: float = 0.0
    functions: tuple[Definition, ...] = ()
    declared_lipschitz: float = 0.0
    declared_curvature: float = 0.0
    _traces: tuple[Traces, ...] = ()  # One for each function. A sum shares them with its terms.
    _shape: Shape | None = None
    defined_by: ClassVar[tuple[str, ...]] = ("formulas", "value", "subgradient")

    def __post_init__(self) -> None:
        object.__setattr__(self, "_traces", self._traces or tuple(Traces() for _ in self.functions))

    def __add__(self, other: "BasePenalty") -> "BasePenalty":
        if not isinstance(other, BasePenalty):
            return NotImplemented
        self.require_one_definition()
        other.require_one_definition()
        return BasePenalty(
            l1=self.l1 + other.l1,
            l2=self.l2 + other.l2,
            functions=self.functions + other.functions,
            declared_lipschitz=self.declared_lipschitz + other.declared_lipschitz,
            declared_curvature=self.declared_curvature + other.declared_curvature,
            _traces=self._traces + other._traces,
            _shape=self._shape or other._shape,
        )

    def __radd__(self, other: int) -> "BasePenalty":
        return self if other == 0 else NotImplemented

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2 or self.functions)

    def without_l1(self) -> "BasePenalty":
        return with_attribute(self, "l1", 0.0)

    def on(self, shape: Shape) -> "BasePenalty":
        """r for points of this shape, in which its functions then get w. The methods still take them flat."""
        return with_attribute(self, "_shape", shape) if self.functions and shape[1:] and shape != self._shape else self

    def require_one_definition(self) -> None:
        """Refuse a subclass whose values differ from the weights and functions that the solvers read."""
        if changed := overridden(type(self)):
            raise InputError(f"{type(self).__name__} overrides {changed[0]}, which no solver reads; use rl.Penalty")

    def formulas(self, dim: int) -> list[Function]:
        """The traced forms of the users' functions."""
        shape = self._shape or (dim,)
        for function, traces in zip(self.functions, self._traces, strict=True):
            if shape not in traces.known:
                traces.known[shape] = read_function(function, shape, "the penalty")
        return [traces.known[shape] for traces in self._traces]

    def value(self, w: Array) -> Any:
        """r(w), along the last axis."""
        total = self.l1 * abs(w).sum(axis=-1) + self.l2 / 2 * np.vecdot(w, w)
        return total + sum(np.apply_along_axis(part.value, -1, w) for part in self.formulas(w.shape[-1]))

    def subgradient(self, w: Array) -> Array:
        """A subgradient of r, along the last axis."""
        total = self.l1 * np.sign(w) + self.l2 * w
        return total + sum(np.apply_along_axis(part.subgradient, -1, w) for part in self.formulas(w.shape[-1]))

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> float:
        """A Lipschitz constant on a set, or infinity."""
        radius = self.l2 and norm.dual_stretch(region.dim) * region.reach(np.zeros(region.dim))
        own = self.declared_lipschitz
        if own == inf:
            own = sum(lipschitz(part, region, norm) for part in self.formulas(region.dim))
        return float(self.l1 * norm.dual_of_signs(region.dim) + self.l2 * radius + own)

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> float:
        """The modulus of strong convexity."""
        return self.l2 / norm.stretch(dim) ** 2 + self.declared_curvature

    def __getstate__(self) -> dict[str, Any]:
        for function, traces in zip(self.functions, self._traces, strict=True):
            for shape, kept in traces.known.items():
                fresh = read_function(function, shape, "the penalty")  # type: ignore[arg-type]
                require_unchanged("a Penalty", kept.value, fresh.value, kept.structure.dim)
        return vars(self)

    def __deepcopy__(self, memo: Any) -> "BasePenalty":
        return self

    def __repr__(self) -> str:
        parts = [f"{name}({weight:g})" for name, weight in (("L1", self.l1), ("L2", self.l2)) if weight]
        return " + ".join(parts + ["Penalty(<function>)"] * len(self.functions)) or "no penalty"


class L1(BasePenalty):
    """r(w) = weight * ||w||_1."""

    def __init__(self, weight: float) -> None:
        super().__init__(l1=positive(weight, "weight", or_zero=True))

    @property
    def weight(self) -> float:
        return self.l1


class L2(BasePenalty):
    """r(w) = weight * ||w||^2 / 2."""

    def __init__(self, weight: float) -> None:
        super().__init__(l2=positive(weight, "weight", or_zero=True))

    @property
    def weight(self) -> float:
        return self.l2


class Penalty(BasePenalty):
    """A user's own r: a function of w, written as a `Custom` loss is. Constants are declared in the game's norm."""

    def __init__(self, function: Definition, *, lipschitz: float | None = None, strong_convexity: float = 0.0) -> None:
        super().__init__(
            functions=(function,),
            declared_lipschitz=inf if lipschitz is None else positive(lipschitz, "lipschitz", or_zero=True),
            declared_curvature=positive(strong_convexity, "strong_convexity", or_zero=True),
        )


NO_PENALTY = BasePenalty()
