"""A set with inner variables: the w for which some v meets the constraints."""

from typing import NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.joint import joint_form
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.expressions.model import Model
from regretlab.convex.expressions.rewrites import copied
from regretlab.convex.expressions.template import variable
from regretlab.convex.expressions.tracing import reading

_NAME = "the set"
_ROUNDING = 1e-12  # The tolerance within which a point has no violation.


class LiftedDescription(NamedTuple):
    """A set as the domain of a function that is zero there. Each question about a point costs a solve."""

    indicator: Lifted

    def violation(self, w: Array) -> float:
        """The distance from w to the set. No one constraint's excess would mean anything, since v is free."""
        return float(np.linalg.norm(self.nearest(w, _ROUNDING) - w))

    def excess(self, w: Array) -> float:
        """A number that tells two sets apart."""
        joint = np.resize(w, sum(self.indicator.structure.sizes))
        return float(sum(np.sum(each.formula.value(joint)) for each in self.indicator.conditions))

    def holds(self, w: Array, tolerance: float) -> bool:
        """Whether some v meets every constraint, to a tolerance that is relative to the constraint's terms."""
        return bool(np.isfinite(w).all()) and self.nearest(w, tolerance) is w

    def nearest(self, w: Array, tolerance: float) -> Array:
        """The point of the set that is nearest to w, or nearly so. It is w itself if that `holds`."""
        from regretlab.oracles.conic.inner import nearest

        return nearest(self.indicator, w, tolerance)

    def constraints(self) -> list[cp.Constraint]:
        """The set on `variable(dim)`."""
        model = Model(self.indicator.structure.dim, [self.indicator.instances(1.0)])
        copies = {id(model.w): variable(model.w.size)}
        return [copied(constraint, copies) for constraint in model.problem.constraints]


def lifted_description(constraints: list[cp.Constraint], w: cp.Variable) -> LiftedDescription:
    with reading(_NAME):
        joint = joint_form(cp.Constant(0.0), constraints, w)
    return LiftedDescription(Lifted(joint, _NAME))
