"""Huber's loss."""

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, positive
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Smooth
from regretlab.convex.losses.rows import Parameter, Row, Rows
from regretlab.convex.sets import SimpleSet


@kernel
def _slopes(threshold: float, y: float) -> tuple[float, float]:
    return -threshold, threshold


@kernel
def _derivatives(threshold: float, y: float, z: float) -> tuple[float, float, float]:
    error = z - y
    slope = min(max(error, -threshold), threshold)
    return slope * (error - slope / 2), slope, 1.0 if slope == error else 0.0


@kernel
def _conjugate(threshold: float, y: float, slope: float) -> float:
    return slope * (y + slope / 2)


@kernel
def _implicit_slope(threshold: float, y: float, z: float, fall: float) -> float:
    return min(max((z - y) / (fall + 1), -threshold), threshold)


class Huber(Rows):
    """(x.w - y)^2 / 2 up to an error of `threshold`, and linear beyond: half of `cp.huber`."""

    link = Smooth(_slopes, _derivatives, _conjugate, _implicit_slope)
    threshold = Parameter()

    def __init__(self, X: ArrayLike, y: ArrayLike, threshold: float = 1.0) -> None:
        super().__init__(X, y)
        self.threshold = positive(threshold, "threshold")

    @staticmethod
    def form(row: Row, threshold: float) -> cp.Expression:
        return cp.huber(row.prediction - row.y, threshold) / 2

    @np.errstate(all="ignore")
    def exp_concavity(self, region: SimpleSet) -> Array:
        errors = self.largest_errors(region)
        return np.where(errors <= self.threshold, 1 / errors**2, 0.0)
