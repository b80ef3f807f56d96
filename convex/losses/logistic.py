"""The logistic loss."""

from math import exp, log, log1p

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Smooth
from regretlab.convex.losses.rows import Row, Rows
from regretlab.convex.sets import SimpleSet


@kernel
def _slopes(unused: float, y: float) -> tuple[float, float]:
    return min(-y, 0.0), max(-y, 0.0)


@kernel
def _derivatives(unused: float, y: float, z: float) -> tuple[float, float, float]:
    margin = y * z
    tail = exp(-abs(margin))
    share = 1 / (1 + tail)
    # log1p(tail), from the much faster log and the rounding error of its argument.
    softplus = log(1 + tail) + (tail - ((1 + tail) - 1)) * share
    return softplus + max(-margin, 0.0), -y * share * (tail if margin > 0 else 1.0), tail * share * share


@kernel
def _conjugate(unused: float, y: float, slope: float) -> float:
    """The negative entropy of the probability that the slope gives to the wrong label."""
    p = -y * slope
    return (p * log(p) if p > 0 else 0.0) + ((1 - p) * log1p(-p) if p < 1 else 0.0)


class Logistic(Rows):
    """log(1 + exp(-y x.w)), with labels -1 and +1."""

    link = Smooth(_slopes, _derivatives, _conjugate)
    signs = True

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return cp.logistic(-row.margin)

    @np.errstate(all="ignore")
    def exp_concavity(self, region: SimpleSet) -> Array:
        return np.exp((self.y * self.ends(region)).min(axis=0))
