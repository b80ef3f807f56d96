"""Splitting a subproblem into the part with a closed form and the parts that a dual answer must bound."""

from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.regularizers import Barrier, BaseRegularizer, Euclidean
from regretlab.convex.sets import Set, SimpleSet, Space
from regretlab.oracles.kernels.prox import geometry, prox, recentre, tangent_minimum
from regretlab.oracles.subproblem import Subproblem

_EUCLIDEAN = Euclidean()


class ClosedForm(NamedTuple):
    """The arguments of `prox`. A zero weight means that this term, if any, is left to the dual answer."""

    geo: Array
    a: float
    l1: float
    l2: float

    def minimum(self, slope: Array) -> tuple[float, float, Array, Array]:
        """The minimum, the size of its terms, the minimiser and its mirror."""
        w, mirror = np.empty(len(slope)), np.empty(len(slope))
        return *prox(self.geo, slope, self.a, self.l1, self.l2, w, mirror), w, mirror


def closed_part(problem: Subproblem, region: SimpleSet) -> ClosedForm:
    """The closed-form terms of a subproblem, over a simple set that contains its domain."""
    l1, l2 = problem.b * problem.penalty.l1, problem.b * problem.penalty.l2
    geo = geometry(region, problem.regularizer) if problem.a else None
    if geo is None:
        return ClosedForm(geometry(region, _EUCLIDEAN), 0.0, l1, l2)  # type: ignore[arg-type]
    return ClosedForm(geo, problem.a, l1, 0.0 if isinstance(problem.regularizer, Barrier) else l2)


@lru_cache(maxsize=64)
def _anywhere(dim: int, regularizer: BaseRegularizer) -> Array | None:
    return geometry(Space(dim), regularizer)


def mirror_at(regularizer: BaseRegularizer, w: Array, nearby: Array | None = None) -> Array:
    """R's gradient at w. Entropic weights that underflow take their logarithm from `nearby`."""
    geo = _anywhere(len(w), regularizer)
    if geo is None:
        return regularizer.gradient(w)
    mirror = np.zeros(len(w)) if nearby is None else nearby.copy()
    recentre(geo, w, mirror)
    return mirror


def residual(
    problem: Subproblem, part: ClosedForm, minorant: tuple[Array, float], w: Array, mirror: Array, value: float
) -> float:
    """E of bound C at w, from a minorant of everything but a R and the closed-form penalty."""
    slope, offset = minorant
    least = tangent_minimum(part.geo, slope, problem.a, part.l1, part.l2, w, mirror, np.empty((3, len(w))))
    bound = value - offset - least - problem.a * float(problem.regularizer.value(w))
    return max(bound, 0.0) if bound == bound else inf


def euclidean_geometry(domain: Set) -> Array | None:
    """The packed set, if it has a closed-form projection."""
    return geometry(domain, _EUCLIDEAN)
