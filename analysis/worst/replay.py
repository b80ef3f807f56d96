"""From the program's numbers to a game that is really played."""

from dataclasses import dataclass, field
from typing import Literal

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import cdist

from regretlab.analysis.game import Game
from regretlab.analysis.play import play
from regretlab.analysis.worst.algebra import Values
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.question import on
from regretlab.analysis.worst.solving import interior
from regretlab.convex.arrays import Array
from regretlab.convex.constrained import ConvexSet
from regretlab.convex.losses import Custom, Linear, Losses
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.subproblem import Solution, Subproblem

_THINNEST = 3e-5  # The least width of the set over its diameter. Below it the program's numbers are noise.


@dataclass(frozen=True, eq=False, repr=False)
class Proposing(Oracle):
    """An oracle that would like to give set answers, and goes as far toward each as it can certify.

    That is lazy spending with the answer as its target: the subproblem is solved, and the gap is measured
    from that solve's lower bound.
    """

    spend: Literal["lazy"] = field(default="lazy", init=False)
    answers: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def update(self, problem: Subproblem, t: int, delta: float, start: Array, ahead: Losses | None) -> Solution:
        if t > len(self.answers):
            return super().update(problem, t, 0.0, start, ahead)
        return super().update(problem, t, delta or PROMISED / 2, self.answers[t - 1], ahead)

    def __repr__(self) -> str:
        return f"Oracle(delta={self.deltas!r}, proposing the worst answers)"


@dataclass(frozen=True, eq=False)
class Faces:
    """A replay's constraints. Unlike a closure, this is only data."""

    normals: Array
    limits: Array

    def __call__(self, w: cp.Variable) -> list[cp.Constraint]:
        return [self.normals @ w <= self.limits]


@dataclass(frozen=True)
class Highest:
    """A replay's loss: the highest of some affine functions, plus alpha ||w||^2 / 2."""

    alpha: float

    def __call__(self, w: cp.Variable, slopes: Array, offsets: Array) -> cp.Expression:
        top = cp.max(slopes @ w + offsets)
        return top + self.alpha / 2 * cp.sum_squares(w) if self.alpha else top


def replay(model: Model, best: Values) -> Game:
    """Play the game that these values describe."""
    question, program = model.question, model.program
    values = interior(program, model.objective, best)
    vectors = _vectors(model, values.gram)
    points = program.coefficients(model.points) @ vectors
    learner = on(question.learner, _simplex(points, question.diameter))
    learner.start = points[0]
    oracle = Proposing(delta=question.delta.rule, answers=points[1 : model.updates + 1])
    return play(learner, _losses(model, values, vectors, points), oracle=oracle, progress=False)


def _vectors(model: Model, gram: Array) -> Array:
    """The unknown vectors, one a row, in the span of the points, which are the first of them.

    Each of the others is the shortest vector with the right products. What it might have outside the span
    would change nothing on the set.
    """
    program, dim = model.program, len(model.points) - 1
    levels, axes = np.linalg.eigh(gram[:dim, :dim])
    points = axes * np.sqrt(np.maximum(levels, _THINNEST**2))
    read = abs(program.matrix([model.objective, *program.rows])).sum(axis=0)[: gram.size].reshape(gram.shape) > 0
    others = (
        np.linalg.lstsq(points[known], products[known])[0]
        for known, products in zip(read[dim:, :dim], gram[dim:, :dim], strict=True)
    )
    vectors = np.array([*points, *others])
    # On the set's own axes, rounding in its long directions does not swamp its thin ones.
    return vectors @ np.linalg.svd(program.coefficients(model.points) @ vectors)[2].T


def _simplex(points: Array, diameter: float) -> ConvexSet:
    """The hull of the origin and as many independent points as there are dimensions.

    It is the one set sure to have the points' diameter, and as a simplex it has one face a point.
    """
    shares = np.linalg.inv(points[1:]).T
    normals = np.vstack([shares.sum(axis=0), -shares])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)  # A thin set's would be too long for the solvers.
    limits = (normals @ points.T).max(axis=1)
    declared = max(diameter, float(cdist(points, points).max()))
    return ConvexSet(points.shape[1], Faces(normals, limits), diameter=declared)


def _losses(model: Model, values: Values, vectors: Array, points: Array) -> Losses:
    """Each loss as the maximum of its pieces, with the curvature that they share taken out."""
    program, alpha = model.program, model.question.strong_convexity
    slopes, offsets = [], []
    for loss in model.losses:
        anchors, heights, gradients = map(list, zip(*loss.pieces, strict=True))
        at, slope = program.coefficients(anchors) @ vectors, program.coefficients(gradients) @ vectors
        slopes.append(slope - alpha * at)
        offsets.append(program.matrix(heights) @ values.flat - np.vecdot(slope - alpha / 2 * at, at))
    if model.question.linear:
        return Linear(np.vstack(slopes))
    # A piece is steepest at a vertex.
    lipschitz = max(model.question.lipschitz, float(cdist(np.vstack(slopes), -alpha * points).max()))
    return Custom(Highest(alpha), lipschitz=lipschitz, strong_convexity=alpha, slopes=slopes, offsets=offsets)
