"""Users' own regularizers."""

from collections.abc import Callable
from math import inf
from typing import Any

import cvxpy as cp

from regretlab.convex.arrays import positive
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.tracing import trace
from regretlab.convex.norms import Norm
from regretlab.convex.parts import require_unchanged
from regretlab.convex.regularizers.base import BaseRegularizer
from regretlab.convex.sets import SimpleSet


class Regularizer(BaseRegularizer):
    """A user's own R: a differentiable, convex CVXPY function of w.

    Args:
        function: Maps w to a scalar expression.
        norm: The p of the norm that steps and constants are measured in.
        modulus: R's modulus of strong convexity on the set. Without it only Theorem 4 applies.
        maximum: A bound on R over the set. The default rate needs it.
        steepest: A bound G on the dual norm of R's gradient over the set.
    """

    _reads_shape = True

    def __init__(
        self,
        function: Callable[[cp.Variable], cp.Expression],
        *,
        norm: float = 2,
        modulus: float | None = None,
        maximum: float | None = None,
        steepest: float | None = None,
    ) -> None:
        if isinstance(norm, str) or not norm >= 1:
            raise InputError(f"norm must be a p of at least 1, not {norm!r}")
        if maximum is not None and not float(maximum) > -inf:
            raise InputError(f"maximum must be a number, not {maximum!r}")
        self.function, self.p = function, norm
        self.declared_modulus = 0.0 if modulus is None else positive(modulus, "modulus")
        self.declared_maximum = inf if maximum is None else float(maximum)
        self.declared_steepest = inf if steepest is None else positive(steepest, "steepest")

    @property
    def norm(self) -> Norm:
        return Norm(self.p)

    def expression(self, w: cp.Variable) -> cp.Expression:
        return self.function(w)

    def modulus(self, region: SimpleSet) -> float:
        return self.declared_modulus

    def maximum(self, region: SimpleSet) -> float:
        return self.declared_maximum

    def steepest(self, region: SimpleSet) -> float:
        return self.declared_steepest

    def __getstate__(self) -> dict[str, Any]:
        for kept in self.cache.values():
            if isinstance(kept, Formula):
                dim = kept.structure.dim
                fresh = trace(self.function, self._shape or (dim,), "the regularizer")
                require_unchanged("a Regularizer", kept.value, fresh.value, dim)
        return super().__getstate__()

    def __repr__(self) -> str:
        return "Regularizer(<function>)"
