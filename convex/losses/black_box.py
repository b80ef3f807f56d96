"""Users' own losses that are known only through their values and subgradients."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array, count, require_present
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances
from regretlab.convex.losses.selected import Selected, Source
from regretlab.convex.shapes import shaped

# The relative error of each type of float that is coarser than a double.
_ERRORS = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}


class QuerySource(Source):
    """A function that answers with a value and a subgradient."""

    def query(self, row: int, w: Array) -> tuple[float, Array, float]:
        """The value, the subgradient, and their relative error if either came in less than double precision."""
        shape = self.shape or w.shape
        answer = self.function(shaped(w.copy(), shape), int(row) + 1)
        try:
            value, slope = answer
            if isinstance(value, np.ma.MaskedArray) or isinstance(slope, np.ma.MaskedArray):
                require_present([value, slope], "the answer")
            value, slope = np.asarray(value), np.full(len(w), inf) if slope is None else np.asarray(slope)
            error = max(_ERRORS.get(value.dtype.type.__name__, 0.0), _ERRORS.get(slope.dtype.type.__name__, 0.0))
            if len(shape) > 1 and slope.ndim > 1 and slope.shape != shape:
                raise ValueError(f"it has shape {slope.shape}")
            value, slope = float(value.item()), slope.astype(float).reshape(len(w))
        except (TypeError, ValueError) as error:
            size = f"shape {shape}" if self.shape else f"size {len(w)}"
            raise InputError(f"the black box must return a number and a subgradient of {size}: {error}") from None
        if not value > -inf:
            raise InputError(f"the black box returned the value {value} for t = {row + 1}")
        return value, slope, error

    def value(self, row: int, w: Array) -> float:
        return self.query(row, w)[0]

    def subgradient(self, row: int, w: Array) -> Array:
        return self.query(row, w)[1]


class BlackBox(Selected):
    """Losses known only through `function(w, t) -> (value, subgradient)`, for t = 1, ..., rounds.

    The constants are declared as in `Custom`. On a `FiniteSet` the function need
    not be convex, and its subgradient may be None.
    """

    opaque = True
    source: QuerySource

    def __init__(
        self,
        function: Callable[[Array, int], tuple[Any, Any]],
        rounds: int,
        *,
        lipschitz: float | None = None,
        strong_convexity: float = 0.0,
        exp_concavity: float = 0.0,
    ) -> None:
        self.source = QuerySource(function, lipschitz, strong_convexity, exp_concavity=exp_concavity)
        self.rows = range(count(rounds, "rounds"))

    def cuts(self, w: Array) -> tuple[Array, Array, float]:
        values, slopes, errors = zip(*(self.source.query(row, w) for row in self.rows), strict=True)
        return np.array(values), np.array(slopes), max(errors)

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        raise InputError("a BlackBox has no CVXPY form")
