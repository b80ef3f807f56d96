"""Constants of a set, a regularizer or a penalty that may need a solve."""

import numpy as np

from regretlab.convex.norms import Norm
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Entropy
from regretlab.convex.sets import Set
from regretlab.oracles.bounding import bounding_set, central_point, support
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem


def diameter(domain: Set, norm: Norm) -> float:
    """D: the declared diameter, or an upper bound."""
    return domain.declared_diameter or bounding_set(domain).diameter(norm)


def modulus(regularizer: BaseRegularizer, domain: Set) -> float:
    """R's modulus of strong convexity on the set; 0 if unknown."""
    if behaves_as(regularizer, Entropy):
        return 1 / _most_mass(domain)  # A box around the set would have far more mass.
    return regularizer.modulus(bounding_set(domain, regularizer.norm))


@cached
def _most_mass(domain: Set) -> float:
    return support(domain, np.ones(domain.dim))


def minimum(domain: Set, term: BaseRegularizer | BasePenalty) -> float:
    """A certified lower bound on a regularizer or a penalty over the set."""
    problem = (
        Subproblem(domain, b=1.0, penalty=term)
        if isinstance(term, BasePenalty)
        else Subproblem(domain, a=1.0, regularizer=term)
    )
    found = minimise(problem, 0.0, central_point(domain))
    return problem.value(found.point) - found.gap
