"""The loss of a portfolio: minus the logarithm of what it multiplies the wealth by."""

from math import inf, log, sqrt

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Smooth
from regretlab.convex.losses.rows import Row, Rows
from regretlab.convex.sets import SimpleSet


@kernel
def _slopes(unused: float, y: float) -> tuple[float, float]:
    return -inf, 0.0


@kernel
def _derivatives(unused: float, y: float, z: float) -> tuple[float, float, float]:
    return (-log(z), -1 / z, 1 / (z * z)) if z > 0 else (inf, -inf, inf)


@kernel
def _conjugate(unused: float, y: float, slope: float) -> float:
    return -1 - log(-slope)


@kernel
def _implicit_slope(unused: float, y: float, z: float, fall: float) -> float:
    """The negative root of fall s^2 - z s - 1 = 0, in whichever form does not cancel."""
    root = sqrt(z * z + 4 * fall)
    return -2 / (z + root) if z > 0 else (z - root) / (2 * fall)


class LogWealth(Rows):
    """-log(p.w) for each row p of price relatives."""

    link = Smooth(_slopes, _derivatives, _conjugate, _implicit_slope)

    def __init__(self, P: ArrayLike) -> None:
        self._store(P, None, "P")
        bad = ((self.X < 0).sum(axis=1) > 0) | (self.X.sum(axis=1) == 0)
        if bad.any():
            raise InputError(f"P[{np.argmax(bad)}] must hold price relatives: none negative, and not all zero")

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return -cp.log(row.prediction)

    def exp_concavity(self, region: SimpleSet) -> Array:
        return np.ones(len(self))
