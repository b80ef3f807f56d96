"""From the program's numbers to a game that is really played."""

import numpy as np
from scipy.spatial.distance import cdist

from regretlab.analysis.worst.matrices import Units, Values
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.solving import Optimum
from regretlab.analysis.worst.stand_ins import StandIn, moved_to, prepared_on
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Custom, Linear, Losses
from regretlab.convex.sets import ConvexSet
from regretlab.games.game import Game
from regretlab.games.play import play
from regretlab.games.staged import Faces, Highest, Proposing


def replay(model: Model, optimum: Optimum) -> Game:
    """Play, with the user's own learner, a game next to this optimum."""
    question, units = model.question, Units(model.program)
    values = optimum.interior()
    vectors = _vectors(units.coefficients(model.vertices), values.gram)
    vertices = units.coefficients(model.vertices) @ vectors
    dim = vertices.shape[1]
    # Its defaults come from the class of games, and not from this one.
    learner = prepared_on(StandIn(dim, question.diameter), question.given, question.rounds, question.lipschitz)
    learner = moved_to(learner, _simplex(vertices, question.diameter), np.zeros(dim))
    posed = [update for update in model.updates if not update.exact]
    oracle = Proposing(
        delta=question.delta.rule,
        answers=units.coefficients([update.answer for update in posed]) @ vectors,
        rounds=np.array([update.t for update in posed], dtype=int),
        thetas=units.coefficients([update.theta for update in posed]) @ vectors,
    )
    return play(learner, _losses(model, values, vectors, vertices), oracle=oracle, progress=False)


def _vectors(vertices: Array, gram: Array) -> Array:
    """The unknown vectors, one a row, projected on the span of the vertices. That changes nothing on the set.

    They are on the set's own axes, where rounding in its long directions does not swamp its thin ones.
    """
    vectors = np.linalg.cholesky(gram)
    return vectors @ np.linalg.svd(vertices[1:] @ vectors, full_matrices=False)[2].T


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


def _losses(model: Model, values: Values, vectors: Array, vertices: Array) -> Losses:
    """Each loss as the maximum of its minorants, with the curvature that they share taken out."""
    question, units = model.question, Units(model.program)
    alpha = question.strong_convexity
    smoothing = 1 / (question.smoothness - alpha)  # The parameter of the Moreau envelope; 0 keeps the kinks.
    slopes, offsets = [], []
    for loss in model.losses:
        anchors = units.coefficients([minorant.anchor for minorant in loss.minorants]) @ vectors
        gradients = units.coefficients([minorant.slope for minorant in loss.minorants]) @ vectors
        at_anchors = units.rows([minorant.value for minorant in loss.minorants])(*values)
        flattened = gradients - alpha * anchors
        slopes.append(flattened)
        lowered = smoothing / 2 * np.vecdot(flattened, flattened)  # Smoothing lowers each piece by this.
        offsets.append(at_anchors - np.vecdot(gradients - alpha / 2 * anchors, anchors) + lowered)
    if question.linear:
        return Linear(np.vstack(slopes))
    # A minorant is steepest at a vertex.
    lipschitz = max(question.lipschitz, float(cdist(np.vstack(slopes), -alpha * vertices).max()))
    loss_form = Highest(alpha, smoothing)
    return Custom(loss_form, lipschitz=lipschitz, strong_convexity=alpha, slopes=slopes, offsets=offsets)
