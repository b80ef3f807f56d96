"""The loss of Poisson regression."""

from math import exp, inf, log

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Smooth
from regretlab.convex.losses.rows import Row, Rows
from regretlab.convex.sets import SimpleSet

_NEWTON_STEPS = 6  # From the start below, this many reach the last digit.


@kernel
def _slopes(unused: float, y: float) -> tuple[float, float]:
    return -y, inf


@kernel
def _derivatives(unused: float, y: float, z: float) -> tuple[float, float, float]:
    mean = exp(z)
    return mean - y * z, mean - y, mean


@kernel
def _conjugate(unused: float, y: float, slope: float) -> float:
    mean = slope + y
    return mean * (log(mean) - 1) if mean > 0 else 0.0


@kernel
def _implicit_slope(unused: float, y: float, z: float, fall: float) -> float:
    """Solve s = exp(z - fall s) - y. With v = log(fall (s + y)) that is v + exp(v) = level: Wright's omega function."""
    if fall == 0:
        return exp(z) - y
    level = z + fall * y + log(fall)
    v = level if level < 1 else log(level)
    for _ in range(_NEWTON_STEPS):
        v -= (v + exp(v) - level) / (1 + exp(v))
    end = v - log(fall)  # z - fall s. Each way from it to s cancels where the other does not.
    return (z - end) / fall if v > 0 else exp(end) - y


class Poisson(Rows):
    """exp(x.w) - y x.w for counts y: the negative log-likelihood of the mean exp(x.w), less the constant log(y!).

    >>> Poisson([[1], [1]], [0, 3]).subgradient([0])
    array([-1.])
    """

    link = Smooth(_slopes, _derivatives, _conjugate, _implicit_slope)

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        super().__init__(X, y)
        if (self.y < 0).any():
            bad = np.argmax(self.y < 0)
            raise InputError(f"counts must not be negative, but y[{bad}] is {self.y[bad]:g}")

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return cp.exp(row.prediction) - row.margin

    @np.errstate(all="ignore")
    def exp_concavity(self, region: SimpleSet) -> Array:
        means = np.exp(self.ends(region))  # phi'' / phi'^2 rises to a pole and falls again, so it is least at an end.
        return np.nan_to_num(means / (means - self.y) ** 2, posinf=np.inf).min(axis=0)
