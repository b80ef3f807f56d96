"""From the program's numbers to a game that is really played."""

import numpy as np
from scipy.spatial.distance import cdist

from regretlab.analysis.worst.algebra import Values
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.question import on
from regretlab.analysis.worst.solving import interior
from regretlab.convex.arrays import Array
from regretlab.convex.constrained import ConvexSet
from regretlab.convex.losses import Custom, Linear, Losses
from regretlab.games.game import Game
from regretlab.games.play import play
from regretlab.games.staged import Faces, Highest, Proposing

_THINNEST = 3e-5  # The least width of the set over its diameter. Below it the program's numbers are noise.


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
