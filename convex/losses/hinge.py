"""The hinge loss."""

import cvxpy as cp

from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Kinked
from regretlab.convex.losses.rows import Row, Rows


@kernel
def _slopes(unused: float, y: float) -> tuple[float, float]:
    """As y is -1 or +1, the kink at y z = 1 is at z = y."""
    return min(-y, 0.0), max(-y, 0.0)


class Hinge(Rows):
    """max(0, 1 - y x.w), with labels -1 and +1."""

    link = Kinked(_slopes)
    signs = True

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        return cp.pos(1 - row.margin)
