"""The absolute error."""

import cvxpy as cp

from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Kinked
from regretlab.convex.losses.rows import Row, Rows


@kernel
def _slopes(unused: float, y: float) -> tuple[float, float]:
    return -1.0, 1.0


class Absolute(Rows):
    """|x.w - y|."""

    link = Kinked(_slopes)

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return cp.abs(row.prediction - row.y)
