"""Every game that a learner can meet, as constraints on inner products and loss values.

The set is known through its points, and a loss through its values there and some minorants, which lie below it.
A point is within delta of a minimum exactly when such minorants and one half-space around the set prove it, so
the exact minimisers never have to be points of the program. Any values that meet the constraints are a game:
on the convex hull of the points, against the maximum of each loss's minorants.
"""

from collections.abc import Iterator
from itertools import combinations
from math import sqrt
from typing import NamedTuple

from regretlab.algorithms.rule import Coefficients
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET, STABILITY, STEP
from regretlab.analysis.worst.algebra import ZERO, Form, Program, total
from regretlab.analysis.worst.question import Question


class Minorant(NamedTuple):
    """The function value + slope.(x - anchor) + alpha ||x - anchor||^2 / 2."""

    anchor: Form
    value: Form
    slope: Form


class HalfSpace(NamedTuple):
    """The points x with normal.(x - anchor) <= outside."""

    anchor: Form
    normal: Form
    outside: Form


class Loss:
    """One round's loss. It gains an unknown only where the update or the objective asks for one."""

    def __init__(self, model: "Model") -> None:
        self.model = model
        self.values: dict[int, Form] = {}
        self.tangents: dict[int, Form] = {}
        self.minorants: list[Minorant] = []

    def value(self, k: int) -> Form:
        """The loss at point k, or anything above it. It is the loss itself once `tangent(k)` is taken."""
        model = self.model
        question = model.question
        if question.linear:
            return self.tangent(k) @ model.points[k]
        if k not in self.values:
            # A constant changes no game, so the first value is zero.
            self.values[k] = model.program.number(question.lipschitz * question.diameter) if self.values else ZERO
        return self.values[k]

    def tangent(self, k: int) -> Form:
        """A subgradient at point k."""
        linear = self.model.question.linear
        k = 0 if linear else k
        if k not in self.tangents:
            self.tangents[k] = self._slope(self.model.points[k], ZERO if linear else self.value(k), ZERO)
        return self.tangents[k]

    def attained(self, k: int) -> Form:
        """The loss at point k, for an objective that wants it high."""
        self.tangent(k)
        return self.value(k)

    def support(self, k: int, error: Form, allowed: float) -> tuple[Form, Form]:
        """A subgradient at the minimiser, which is point k less `error`, and how far its minorant is below point k."""
        question = self.model.question
        if question.linear or not allowed:
            return self.tangent(k), ZERO
        slack = self.model.program.number(min(allowed, 2 * question.lipschitz * question.diameter))
        return self._slope(self.model.points[k], self.value(k) - slack, error), slack

    def _slope(self, anchor: Form, value: Form, error: Form) -> Form:
        question = self.model.question
        slope = self.model.direction(question.lipschitz)
        self.minorants.append(Minorant(anchor, value, slope + question.strong_convexity * error))
        return slope

    def interpolate(self, attainable: bool) -> None:
        """Add the interpolation conditions: every minorant lies below every value."""
        model = self.model
        alpha = model.question.strong_convexity
        # The maximum of affine minorants is L-Lipschitz by itself. Curved ones steepen away from their anchors, so
        # the slope is bounded either at each value, which is necessary, or for each minorant, which is sufficient.
        if alpha and not attainable:
            for k in list(self.values):
                self.tangent(k)
        if not self.minorants:
            self.tangent(0)
        for minorant in self.minorants:
            for k, value in self.values.items():
                move = model.points[k] - minorant.anchor
                excess = total([minorant.value, minorant.slope @ move, alpha / 2 * move.square, -1.0 * value])
                model.program.require(excess)
            if alpha and attainable:
                for point in model.points:
                    gradient = minorant.slope + alpha * (point - minorant.anchor)
                    model.program.require(gradient.square, model.question.lipschitz**2)


class Model:
    """The program for a question. `points` are w_1, w_2, ... and then the comparator, if the quantity has one.

    With strongly convex losses the constraints are necessary for a game but not sufficient. `attainable` makes
    them sufficient instead.
    """

    def __init__(self, question: Question, *, attainable: bool = False) -> None:
        self.question = question
        self.program = Program()
        T, D = question.rounds, question.diameter
        self.updates = T - 1 if question.quantity == REGRET else T  # The regret does not read w_{T+1}.
        comparators = int(question.quantity in (REGRET, FORWARD_REGRET))
        self.points = [ZERO, *(self.program.vector(D) for _ in range(self.updates + comparators))]
        self.losses = [Loss(self) for _ in range(T)]
        half_spaces = list(self._play())  # Playing rescales the points, so it must finish first.
        for half_space in half_spaces:
            for point in self.points:
                self.program.require(half_space.normal @ (point - half_space.anchor) - half_space.outside)
        for one, other in combinations(self.points, 2):
            self.program.require((one - other).square, D**2)
        self.objective = self._objective()
        for loss in self.losses:
            loss.interpolate(attainable)

    def direction(self, longest: float) -> Form:
        """Any vector up to this length."""
        vector = self.program.vector(longest)
        self.program.require(vector.square, longest**2)
        return vector

    def _play(self) -> Iterator[HalfSpace]:
        """Constrain each update in turn, from the learner's coefficients, and give the half-space that it needs."""
        learner = self.question.learner
        theta = ZERO
        table = learner.table(1, self.question.rounds + 1)
        for t in range(self.updates):
            now = Coefficients(*(float(column[t]) for column in table))
            gradient = self.losses[t].tangent(t) if learner.linearized else ZERO
            theta = total([now.p * theta, now.q * gradient, now.s * self.points[t]])
            remembered = {"none": (), "last": (t,), "all": range(t + 1)}[learner.memory]
            kept = {self.losses[k]: weight for k in remembered if (weight := now.scale * float(table.weight[k]))}
            curvature = now.a + now.b * learner.penalty.l2
            yield self._update(t + 1, theta, curvature, kept, self.question.delta(t + 1))

    def _update(self, k: int, theta: Form, a: float, kept: dict[Loss, float], delta: float) -> HalfSpace:
        """Point k is within delta of the minimum of theta.w + a ||w||^2 / 2 + the kept losses, with their weights.

        With each loss replaced by a minorant, the objective is modulus ||x - (w - error)||^2 / 2 plus an affine
        function, which on the set falls at most `outside` below its value at w. So the gap of w is at most the sum of
        modulus ||error||^2 / 2, `outside`, and the minorants' slack at w.
        """
        program = self.program
        L, D = self.question.lipschitz, self.question.diameter
        modulus = a + sum(kept.values()) * self.question.strong_convexity
        pull = theta.size + sum(kept.values()) * L  # No slope of the objective at the origin is longer.
        delta = min(delta, pull * D + a * D**2 / 2)  # This much already allows every point.
        error = program.vector(min(D, sqrt(2 * delta / modulus))) if modulus else ZERO
        if a:
            # With a small rate the point stays near the origin, and the solver should see it at its own scale.
            self.points[k] = min(1, (pull / a + error.size) / D or 1) * self.points[k]
        w = self.points[k]
        outside = program.number(delta)
        slope = [theta, a * (w - error)]
        gap = [modulus / 2 * error.square, outside]
        for loss, weight in kept.items():
            subgradient, slack = loss.support(k, error, delta / weight)
            slope.append(weight * subgradient)
            gap.append(weight * slack)
        program.require(total(gap), delta)
        return HalfSpace(w, -1.0 * total(slope), outside)

    def _objective(self) -> Form:
        quantity = self.question.quantity
        T, w = self.question.rounds, self.points
        if quantity in (STEP, STABILITY):
            # A length is the largest product with a unit vector.
            rounds = [T - 1] if quantity == STEP else range(T)
            return total(self.direction(1.0) @ (w[t + 1] - w[t]) for t in rounds)
        ahead = int(quantity == FORWARD_REGRET)
        u = len(w) - 1
        l2 = self.question.learner.penalty.l2
        return total(
            loss.attained(t + ahead) - loss.value(u) + l2 / 2 * (w[t + ahead].square - w[u].square)
            for t, loss in enumerate(self.losses)
        )
