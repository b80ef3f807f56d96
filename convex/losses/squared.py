"""The squared error."""

from math import inf

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Smooth
from regretlab.convex.losses.rows import Row, Rows
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet


@kernel
def _slopes(unused: float, y: float) -> tuple[float, float]:
    return -inf, inf


@kernel
def _derivatives(unused: float, y: float, z: float) -> tuple[float, float, float]:
    return (z - y) * (z - y) / 2, z - y, 1.0


@kernel
def _conjugate(unused: float, y: float, slope: float) -> float:
    return slope * (y + slope / 2)


@kernel
def _implicit_slope(unused: float, y: float, z: float, fall: float) -> float:
    return (z - y) / (fall + 1)


class Squared(Rows):
    """(x.w - y)^2 / 2."""

    link = Smooth(_slopes, _derivatives, _conjugate, _implicit_slope, degree=2)

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return cp.square(row.prediction - row.y) / 2

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return norm.dual(self.X) ** 2 if dim == 1 else np.zeros(len(self))

    @np.errstate(all="ignore")
    def exp_concavity(self, region: SimpleSet) -> Array:
        return 1 / self.largest_errors(region) ** 2
