"""The pinball loss of quantile regression."""

import cvxpy as cp
from numpy.typing import ArrayLike

from regretlab.convex.arrays import proper_fraction
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Kinked
from regretlab.convex.losses.rows import Parameter, Row, Rows


@kernel
def _slopes(quantile: float, y: float) -> tuple[float, float]:
    return -quantile, 1 - quantile


class Pinball(Rows):
    """max(quantile (y - x.w), (1 - quantile) (x.w - y)), which is least where x.w is that quantile of y.

    >>> Pinball([[1], [1]], [2, -1], quantile=0.75).value([0])
    1.75
    """

    link = Kinked(_slopes)
    quantile = Parameter()

    def __init__(self, X: ArrayLike, y: ArrayLike, quantile: float) -> None:
        super().__init__(X, y)
        self.quantile = proper_fraction(quantile, "quantile")

    @staticmethod
    def form(row: Row, quantile: float) -> cp.Expression:
        error = row.prediction - row.y
        return cp.maximum(-quantile * error, (1 - quantile) * error)
