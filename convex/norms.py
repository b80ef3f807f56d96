"""The norm in which steps, diameters and Lipschitz constants are measured."""

from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
import scipy.sparse.linalg

from regretlab.convex.arrays import Array


@dataclass(frozen=True, eq=False)
class Norm:
    """The p-norm, or with `factor` F the norm ||F w||_2. Both act along the last axis."""

    p: float = 2
    factor: Array | None = None

    def __call__(self, w: Array) -> Any:
        return _length(w if self.factor is None else w @ self.factor.T, self.p)

    def dual(self, g: Any) -> Any:
        """The dual norm of a vector, or of each dense or sparse row."""
        if self.factor is not None:
            return _length(g @ np.linalg.inv(self.factor), 2)
        return _length(g, inf if self.p == 1 else 1 / (1 - 1 / self.p))

    def stretch(self, dim: int) -> float:
        """The largest ||w|| on the Euclidean unit ball."""
        if self.factor is not None:
            return float(np.linalg.norm(self.factor, 2))
        return float(dim ** max(1 / self.p - 0.5, 0))

    def dual_stretch(self, dim: int) -> float:
        """The largest dual norm on the Euclidean unit ball."""
        if self.factor is not None:
            return 1 / float(np.linalg.norm(self.factor, -2))
        return float(dim ** max(0.5 - 1 / self.p, 0))

    def dual_of_signs(self, dim: int) -> float:
        """A bound on the dual norm of any vector with entries in [-1, 1]."""
        return float(self.dual(np.ones(dim))) if self.factor is None else dim**0.5 * self.dual_stretch(dim)

    @property
    def euclidean(self) -> bool:
        return self.p == 2 and self.factor is None

    def __repr__(self) -> str:
        return f"l{self.p:g}" if self.factor is None else "Q"


def _length(rows: Any, p: float) -> Any:
    if not isinstance(rows, np.ndarray):
        return scipy.sparse.linalg.norm(rows, p, axis=1)
    if p != 2:
        return np.linalg.norm(rows, p, axis=-1)
    return (rows.dot(rows) if rows.ndim == 1 else np.vecdot(rows, rows)) ** 0.5


L2_NORM = Norm(2)
