"""Sets. Each file holds one, with its CVXPY form, its closed forms and its kernel."""

from regretlab.convex.sets.ball import Ball
from regretlab.convex.sets.base import Set, SimpleSet
from regretlab.convex.sets.box import Box, Space
from regretlab.convex.sets.constrained import ConvexSet, Polytope
from regretlab.convex.sets.finite import FiniteSet
from regretlab.convex.sets.l1_ball import L1Ball
from regretlab.convex.sets.nuclear_ball import NuclearBall
from regretlab.convex.sets.simplex import Simplex
from regretlab.convex.sets.spectraplex import Spectraplex

__all__ = [
    "Ball",
    "Box",
    "ConvexSet",
    "FiniteSet",
    "L1Ball",
    "NuclearBall",
    "Polytope",
    "Set",
    "SimpleSet",
    "Simplex",
    "Space",
    "Spectraplex",
]
