"""What users' own losses share: a function with its declared constants, and a selection of its rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, Self

import numpy as np

from regretlab.convex.arrays import Array, frozen, positive
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.tracing import Traces
from regretlab.convex.losses.base import Losses
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import Part
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape, with_attribute


@dataclass(eq=False, repr=False)
class Source:
    """A user's function of w and a row number, with the constants they declared."""

    function: Callable[..., Any]
    lipschitz: float | None
    strong_convexity: float
    exp_concavity: float = field(default=0.0, kw_only=True)
    shape: Shape | None = field(default=None, kw_only=True)  # That of w, where it is not flat.
    _traces: Traces = field(default_factory=Traces, kw_only=True)

    def on(self, shape: Shape) -> Self:
        """The source for this shape. There is only one, so that its rows can be seen to follow each other."""
        if len(shape) == 1 or shape == self.shape:
            return self
        known = self._traces.known
        if ("on", shape) not in known:
            known["on", shape] = replace(self, shape=shape, _traces=Traces())
        return known["on", shape]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"a loss must be a function, not a {type(self.function).__name__}")
        if self.lipschitz is not None:
            positive(self.lipschitz, "lipschitz", or_zero=True)
        positive(self.strong_convexity, "strong_convexity", or_zero=True)
        positive(self.exp_concavity, "exp_concavity", or_zero=True)

    def value(self, row: int, w: Array) -> float:
        raise NotImplementedError

    def subgradient(self, row: int, w: Array) -> Array:
        raise NotImplementedError


class Selected(Losses, Part):
    """Some rows of one source."""

    source: Any
    rows: range | Array

    def __len__(self) -> int:
        return len(self.rows)

    def _slice(self, part: slice) -> Self:
        return self.over(self.rows[part])

    def _take(self, places: Array) -> Self:
        return self.over(frozen(np.asarray(self.rows)[places]))

    def over(self, rows: range | Array) -> Self:
        """Other rows of the same source."""
        return with_attribute(self, "rows", rows)

    def on(self, shape: Shape) -> Self:
        source = self.source.on(shape)
        return self if source is self.source else with_attribute(self, "source", source)

    def joined(self, later: "Selected") -> Self | None:
        """These rows and then the later ones, if together they are one run."""
        first, second = self.rows, later.rows
        if not (self.source is later.source and isinstance(first, range) and isinstance(second, range)):
            return None
        adjacent = first.step == second.step == 1 and first.stop == second.start
        return self.over(range(first.start, second.stop)) if adjacent else None

    def _each(self, W: Array) -> Iterator[tuple[int, Array]]:
        return zip(self.rows, W if W.ndim == 2 else [W] * len(self.rows), strict=True)

    def values(self, W: Array) -> Array:
        return np.array([self.source.value(row, w) for row, w in self._each(W)])

    def subgradients(self, W: Array) -> Array:
        return np.array([self.source.subgradient(row, w) for row, w in self._each(W)])

    def total(self, w: Array, weights: Array | None = None) -> float:
        if len(self.rows) != 1:
            return super().total(w, weights)
        return self.source.value(self.rows[0], w) * (1.0 if weights is None else float(weights[0]))

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return np.full(len(self), inf if self.source.lipschitz is None else float(self.source.lipschitz))

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return np.full(len(self), float(self.source.strong_convexity))

    def exp_concavity(self, region: SimpleSet) -> Array:
        return np.full(len(self), float(self.source.exp_concavity))
