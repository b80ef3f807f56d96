"""A box and some balls that each hold a set. Each constant is the best that any of them gives."""

from functools import reduce
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets.base import SimpleSet
from regretlab.convex.sets.box import Box


class Shifted(NamedTuple):
    """The points centre + u, for u in the ball."""

    ball: SimpleSet
    centre: Array


class Enclosure(SimpleSet):
    """The points that are in the box and in every ball. Its constants are upper bounds."""

    def __init__(self, box: Box, balls: tuple[Shifted, ...] = ()) -> None:
        lower, upper = box.limits()
        for ball, centre in balls:
            least, most = ball.limits()
            lower, upper = np.maximum(lower, centre + least), np.minimum(upper, centre + most)
        self.dim, self.balls = box.dim, balls
        self.box = Box(box.dim, np.minimum(lower, upper), upper) if balls else box

    def constraints(self, w: cp.Variable) -> list[cp.Constraint]:
        in_balls = [limit for ball, centre in self.balls for limit in ball.constraints(w - centre)]
        return self.box.constraints(w) + in_balls

    def violation(self, w: Array) -> float:
        return max([self.box.violation(w), *(ball.violation(w - centre) for ball, centre in self.balls)])

    def limits(self) -> tuple[Array, Array]:
        return self.box.limits()

    def support(self, G: Any) -> Any:
        return reduce(np.minimum, [G @ centre + ball.support(G) for ball, centre in self.balls], self.box.support(G))

    def reach(self, Z: Array, norm: Norm = L2_NORM) -> Any:
        reaches = [ball.reach(Z - centre, norm) for ball, centre in self.balls]
        return reduce(np.minimum, reaches, self.box.reach(Z, norm))

    def diameter(self, norm: Norm = L2_NORM) -> float:
        return min([self.box.diameter(norm), *(ball.diameter(norm) for ball, _ in self.balls)])
