"""Every game that a learner can meet, as inequalities on inner products and loss values.

The set is known through its vertices, and a loss through its values at some points and some minorants, which lie below
it. A point is within delta of a minimum exactly when such minorants and one half-space around the set prove it, so
the exact minimisers never have to be points of the program. Any values that meet the inequalities are a game:
on the convex hull of the vertices, against the maximum of each loss's minorants.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from math import sqrt
from typing import NamedTuple

import numpy as np

from regretlab.analysis.bounds.quantities import FORWARD_REGRET, STABILITY, STEP
from regretlab.analysis.worst.algebra import NOTHING, ORIGIN, Number, Program, Scalar, Vector, combination
from regretlab.analysis.worst.question import ELSEWHERE, Question
from regretlab.analysis.worst.stand_ins import Step
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError

#: The most inequalities of convexity and optimality. The solver's time grows like the cube of their number.
MOST_PAIRS = 6500
_ROUNDING = 1e-14  # The share by which a root, or a sum of a mixture's weights, may be off.


class Minorant(NamedTuple):
    """The function value + slope.(x - anchor) + alpha ||x - anchor||^2 / 2."""

    name: str
    anchor: Vector
    value: Scalar
    slope: Vector


class Update(NamedTuple):
    """A solve after round t. The set lies among the points x with normal.(x - answer) <= outside.

    Attributes:
        exact: Whether the set itself gave the answer, and not the oracle.
        range: A bound on how far the objective is above its minimum anywhere on the set.
        accuracy: The name of the inequality whose limit is delta_t, if there is one.
    """

    t: int
    exact: bool
    theta: Vector
    answer: Vector
    range: Number
    normal: Vector = ORIGIN
    outside: Scalar = NOTHING
    accuracy: str = ""


class Loss:
    """Round t's loss. It gains an unknown only where the learner or the objective asks for one."""

    def __init__(self, model: "Model", t: int) -> None:
        self.model, self.t = model, t
        self.values: dict[Vector, Scalar] = {}
        self.tangents: dict[Vector, Vector] = {}  # The subgradients that the learner is handed.
        self.supports: dict[Vector, Vector] = {}  # Those that prove a minimum. At a kink the two may differ.
        self.minorants: list[Minorant] = []

    def value(self, x: Vector) -> Scalar:
        """The loss at x, or anything above it. It is the loss itself once a subgradient is taken there."""
        model = self.model
        if model.question.linear:
            return self.tangent(x) @ x
        if x not in self.values:
            # A constant changes no game, so the first value is zero.
            largest = model.L * model.D if self.values else 0
            self.values[x] = model.program.number(f"f_{self.t}({model.names[x]})", largest)
        return self.values[x]

    def tangent(self, x: Vector) -> Vector:
        """A subgradient at x."""
        linear = self.model.question.linear
        x = ORIGIN if linear else x
        if x not in self.tangents:
            at_own_round = linear or self.model.played[self.t - 1] == x
            name = f"g_{self.t}" if at_own_round else f"g_{self.t}({self.model.names[x]})"
            self.tangents[x] = self._slope(name, x, NOTHING if linear else self.value(x), ORIGIN)
        return self.tangents[x]

    def attained(self, x: Vector) -> Scalar:
        """The loss at x, for an objective that wants it high."""
        if x not in self.supports:
            self.tangent(x)
        return self.value(x)

    def support(self, x: Vector, error: Vector, allowed: Number) -> tuple[Vector, Scalar]:
        """A subgradient at the minimiser, which is x less `error`, and how far its minorant is below the loss at x."""
        model = self.model
        if model.question.linear or (model.question.smooth and not allowed):
            return self.tangent(x), NOTHING
        place = f"{self.t}({model.names[x]})"
        slack = model.program.number(f"s_{place}", min(allowed, 2 * model.L * model.D))
        slope = self._slope(f"h_{place}", x, self.value(x) - slack, error)
        if not allowed:
            self.supports[x] = slope
        return slope, slack

    def _slope(self, name: str, anchor: Vector, value: Scalar, error: Vector) -> Vector:
        model = self.model
        slope = model.direction(name, model.L)
        self.minorants.append(Minorant(name, anchor, value, slope + model.alpha * error))
        return slope

    def complete(self, attainable: bool) -> None:
        """Add the subgradients that interpolation needs."""
        model = self.model
        # The maximum of affine minorants is L-Lipschitz by itself. Curved ones steepen away from their anchors, so
        # the slope is bounded either at each value, which is necessary, or for each minorant, which is sufficient.
        if model.question.smooth or (model.alpha and not attainable):
            for x in list(self.values):
                self.attained(x)
        if not self.minorants:
            self.tangent(ORIGIN)

    def interpolate(self, attainable: bool) -> None:
        """Add the interpolation conditions: every minorant lies below every value, by a margin if it is smooth."""
        model, alpha, require = self.model, self.model.alpha, self.model.program.require
        for minorant in self.minorants:
            for x, value in self.values.items():
                move = model.difference(x, minorant.anchor)
                excess = minorant.value + minorant.slope @ move + alpha / 2 * move.square - value
                if model.question.smooth:
                    change = self.tangents[x] - minorant.slope - alpha * move
                    excess += 1 / (2 * (model.number(model.question.smoothness) - alpha)) * change.square
                kind = "smoothness" if model.question.smooth else "convexity"
                require(f"{kind} of f_{self.t}, by {minorant.name} at {model.names[x]}", excess)
            if not (alpha and attainable):
                continue
            for x in model.vertices:
                gradient = minorant.slope + alpha * model.difference(x, minorant.anchor)
                remote = model.far_apart(x, minorant.anchor)
                require(f"length of {minorant.name} at {model.names[x]}", gradient.square, model.L**2, remote=remote)


class Model:
    """The program for a learner's steps, in floats or in fractions, as `number` says.

    With strongly convex losses the inequalities are necessary for a game but not sufficient. `attainable` makes
    them sufficient instead.

    Attributes:
        vertices: The origin, the answers to the solves, and the comparator. Every other point is a mixture of them.
        played: w_1, w_2, ...
    """

    def __init__(
        self, question: Question, steps: list[Step], number: Callable[..., Number] = float, *, attainable: bool = False
    ) -> None:
        self.question, self.steps, self.number = question, steps, number
        self.L, self.D, self.alpha = map(number, (question.lipschitz, question.diameter, question.strong_convexity))
        self.program = Program()
        self.difference = cache(Vector.__sub__)  # Many inequalities share each, and the solver then sees it once.
        self.vertices, self.played = [ORIGIN], [ORIGIN]
        self.names = {ORIGIN: "w_1"}
        self.losses = [Loss(self, t) for t in range(1, question.rounds + 1)]
        self.updates: list[Update] = []
        self._unique: dict[object, Vector] = {}
        self._follow()
        self.objective = self._objective(comparator=self._vertex("u", self.D))
        for loss in self.losses:
            loss.complete(attainable)
        self._require_small()
        self._places = {vertex: place for place, vertex in enumerate(self.vertices[:-1])}
        self._enclose()
        for loss in self.losses:
            loss.interpolate(attainable)

    def direction(self, name: str, longest: Number) -> Vector:
        """Any vector up to this length."""
        vector = self.program.vector(name, longest)
        self.program.require(f"length of {name}", vector.square, longest**2)
        return vector

    def far_apart(self, x: Vector, y: Vector) -> bool:
        """Whether these are two of the learner's vertices with others between them."""
        return x in self._places and y in self._places and abs(self._places[x] - self._places[y]) > 1

    def _follow(self) -> None:
        """Answer each of the learner's steps with an unknown."""
        answers: list[Vector] = []
        for k, step in enumerate(self.steps):
            vector = self._combined(step.vector, answers)
            if step.kind == "asked":
                answers.append(self.losses[step.loss - 1].tangent(self._member(vector, f"y_{k}", step)))
            elif step.kind == "solved":
                answers.append(self._solve(self._name_of_answer(k), vector, step))
            else:
                self.played.append(self._member(vector, f"w_{step.t + 1}", step))
                answers.append(ORIGIN)

    def _combined(self, coefficients: Array, answers: list[Vector]) -> Vector:
        return combination((self.number(float(coefficients[k])), answers[k]) for k in np.flatnonzero(coefficients))

    def _name_of_answer(self, k: int) -> str:
        """w_{t+1} if it is played next, and otherwise v_1, v_2, ..."""
        following = self.steps[k + 1]
        is_answer = following.vector[k] == 1 and np.count_nonzero(following.vector) == 1
        return f"w_{following.t + 1}" if following.kind == "played" and is_answer else f"v_{len(self.updates) + 1}"

    def _vertex(self, name: str, farthest: Number) -> Vector:
        vertex = self.program.vector(name, farthest)
        self.vertices.append(vertex)
        self.names[vertex] = name
        return vertex

    def _mixture(self, vector: Vector) -> Vector | None:
        """The vector, if it is a mixture of the vertices. Weights that rounding took past 1 are scaled back."""
        total = sum(vector.terms.values())
        shares = all(weight > 0 and Vector({name: 1}) in self.names for name, weight in vector.terms.items())
        if not shares or total > 1 + _ROUNDING:
            return None
        return 1 / total * vector if total > 1 else vector

    def _member(self, vector: Vector, name: str, step: Step) -> Vector:
        """A point that the learner made itself."""
        point = vector if vector in self.names else self._mixture(vector)
        if point is None:
            action = "plays" if step.kind == "played" else "asks for a gradient at"
            raise InputError(
                f"after round {step.t}, {type(self.question.given).__name__} {action} a point that some sets do not "
                f"hold, as it is no mixture of its earlier points; pose it, or use self.domain.project. Or {ELSEWHERE}"
            )
        self.names.setdefault(point, name)
        return point

    def _solve(self, name: str, theta: Vector, step: Step) -> Vector:
        """The answer to a subproblem. It is no new unknown if it must equal a known point: no game would part them."""
        a = self.number(step.curvature)
        kept = {self.losses[s - 1]: self.number(weight) for s, weight in step.weights if weight}
        delta = self.number(0 if step.exact else self.question.delta(step.t))
        pull = self.program.longest(theta) + sum(kept.values()) * self.L  # No slope at the origin is longer.
        update = Update(step.t, step.exact, theta, ORIGIN, range=pull * self.D + a * self.D**2 / 2)
        is_unique = a and not delta
        key = theta, a, tuple(kept.items())
        known = self._unique.get(key) if is_unique else None
        if is_unique and known is None and not kept:
            known = self._mixture(-1 / a * theta)
        if known is None:
            update = self._answered(update, name, a, kept, pull, delta)
        else:
            update = update._replace(answer=known)
            self.names.setdefault(known, name)
        if is_unique:
            self._unique[key] = update.answer
        self.updates.append(update)
        return update.answer

    def _answered(
        self, update: Update, name: str, a: Number, kept: dict[Loss, Number], pull: Number, asked: Number
    ) -> Update:
        """A new point w within delta of the minimum of theta.w + a ||w||^2 / 2 + the kept losses, with their weights.

        With each loss replaced by a minorant, the objective is modulus ||x - (w - error)||^2 / 2 plus an affine
        function, which on the set falls at most `outside` below its value at w. So the gap of w is at most the sum of
        modulus ||error||^2 / 2, `outside`, and the minorants' slack at w.
        """
        program, D = self.program, self.D
        modulus = a + sum(kept.values()) * self.alpha
        delta = min(asked, update.range)  # This much already allows every point.
        stray = min(D, self.number(sqrt(2 * delta / modulus) * (1 + _ROUNDING))) if modulus else 0
        # With a small rate the point stays near the origin, and the solver should see it at its own scale.
        w = self._vertex(name, min(D, pull / a + stray) if a else D)
        error, outside = program.vector(f"e({name})", stray), program.number(f"o({name})", delta)
        normal = [(-1, update.theta), (-a, w), (a, error)]
        gap = modulus / 2 * error.square + outside
        for loss, weight in kept.items():
            subgradient, slack = loss.support(w, error, delta / weight)
            normal.append((-weight, subgradient))
            gap += weight * slack
        accuracy = f"accuracy of {name}"
        program.require(accuracy, gap, delta)
        accuracy = accuracy if 0 < delta == asked else ""
        return update._replace(answer=w, normal=combination(normal), outside=outside, accuracy=accuracy)

    def _objective(self, comparator: Vector) -> Scalar:
        quantity, T, w = self.question.quantity, self.question.rounds, self.played
        if quantity in (STEP, STABILITY):
            # A length is the largest product with a unit vector.
            rounds = [T] if quantity == STEP else range(1, T + 1)
            return sum((self.direction(f"d_{t}", 1) @ (w[t] - w[t - 1]) for t in rounds), NOTHING)
        l2 = self.number(self.question.learner.penalty.l2)
        regrets = (
            loss.attained(x) - loss.value(comparator) + l2 / 2 * (x.square - comparator.square)
            for loss, x in zip(self.losses, w[1:] if quantity == FORWARD_REGRET else w, strict=True)
        )
        return sum(regrets, NOTHING)

    def _require_small(self) -> None:
        pairs = len(self.vertices) ** 2 + sum(len(loss.minorants) * len(loss.values) for loss in self.losses)
        if pairs > MOST_PAIRS:
            raise InputError(
                f"over {self.question.rounds} rounds this learner's worst case compares {pairs:,} pairs of points, "
                f"and is practical only up to {MOST_PAIRS:,}; ask for fewer rounds or linear=True. Or {ELSEWHERE}"
            )

    def _enclose(self) -> None:
        """Keep each vertex in each half-space, and near every other."""
        names, require = self.names, self.program.require
        for update in self.updates:
            w = update.answer
            if not (update.normal.terms or update.outside):
                continue
            for x in self.vertices:
                excess = update.normal @ self.difference(x, w) - update.outside
                require(f"optimality of {names[w]} against {names[x]}", excess, remote=self.far_apart(x, w))
        for x, y in combinations(self.vertices, 2):
            distance, remote = self.difference(y, x).square, self.far_apart(y, x) and x != ORIGIN
            require(f"diameter from {names[x]} to {names[y]}", distance, self.D**2, remote=remote)
