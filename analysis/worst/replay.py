"""From the program's numbers to a game that is really played."""

import numpy as np
from scipy.spatial.distance import cdist

from regretlab.analysis.worst.algebra import Values
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.question import moved_to
from regretlab.analysis.worst.solving import interior
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Custom, Linear, Losses
from regretlab.convex.sets import ConvexSet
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
    learner = moved_to(question.learner, _simplex(points, question.diameter))
    learner.start = points[0]
    oracle = Proposing(delta=question.delta.rule, answers=points[1 : model.updates + 1])
    return play(learner, _losses(model, values, vectors, points), oracle=oracle, progress=False)


def _vectors(model: Model, gram: Array) -> Array:
    """The unknown vectors, one a row, in the span of the points, which are the first of them.

    Each of the others is the shortest vector with the right products. What it might have outside the span
    would change nothing on the set.
    """
    program = model.program
    dim = len(model.points) - 1
    levels, axes = np.linalg.eigh(gram[:dim, :dim])
    points = axes * np.sqrt(np.maximum(levels, _THINNEST**2))
    # The solver fills in only the inner products that the program reads.
    weights = abs(program.matrix([model.objective, *program.rows])).sum(axis=0)
    read = weights[: gram.size].reshape(gram.shape) > 0
    others = (
        np.linalg.lstsq(points[known], products[known])[0]
        for known, products in zip(read[dim:, :dim], gram[dim:, :dim], strict=True)
    )
    vectors = np.array([*points, *others])
    # On the set's own axes, rounding in its long directions does not swamp its thin ones.
    return vectors @ np.linalg.svd(program.coefficients(model.points) @ vectors)[2].T


def _simplex(points: Array, diameter: float) -> ConvexSet:
    """The convex hull of the origin and as many independent points as there are dimensions.

    It is the one set sure to have the points' diameter, and as a simplex it has one face a point.
    """
    barycentric = np.linalg.inv(points[1:]).T  # Maps a point to its weight on each vertex but the origin.
    normals = np.vstack([barycentric.sum(axis=0), -barycentric])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)  # A thin set's would be too long for the solvers.
    limits = (normals @ points.T).max(axis=1)
    declared = max(diameter, float(cdist(points, points).max()))
    return ConvexSet(points.shape[1], Faces(normals, limits), diameter=declared)


def _losses(model: Model, values: Values, vectors: Array, points: Array) -> Losses:
    """Each loss as the maximum of its minorants, with the curvature that they share taken out."""
    program = model.program
    alpha = model.question.strong_convexity
    slopes, offsets = [], []
    for loss in model.losses:
        anchors = program.coefficients([minorant.anchor for minorant in loss.minorants]) @ vectors
        gradients = program.coefficients([minorant.slope for minorant in loss.minorants]) @ vectors
        at_anchors = program.matrix([minorant.value for minorant in loss.minorants]) @ values.flat
        slopes.append(gradients - alpha * anchors)
        offsets.append(at_anchors - np.vecdot(gradients - alpha / 2 * anchors, anchors))
    if model.question.linear:
        return Linear(np.vstack(slopes))
    # A minorant is steepest at a vertex.
    lipschitz = max(model.question.lipschitz, float(cdist(np.vstack(slopes), -alpha * points).max()))
    return Custom(Highest(alpha), lipschitz=lipschitz, strong_convexity=alpha, slopes=slopes, offsets=offsets)
