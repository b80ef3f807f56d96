"""Taking inner points from a subproblem's own cone solve, so that its lifted terms need no solves of their own."""

from math import inf
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.errors import SolverError, no_accuracy_warnings
from regretlab.convex.expressions.lifted import Lifted, assuming
from regretlab.convex.expressions.template import Instances
from regretlab.convex.regularizers import Barrier
from regretlab.oracles.accuracy import EXACT
from regretlab.oracles.conic.stack import Stack
from regretlab.oracles.conic.terms import indicator_of
from regretlab.oracles.feasibility import CHOSEN, in_domain, repaired, value_at
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.subproblem import Subproblem

_MOST_SWEEPS = 8  # How often a point goes back and forth between the set and the terms' domains.


class LiftedValues(NamedTuple):
    """Upper bounds on a subproblem's lifted terms at one point, and the terms' weights."""

    values: dict[Lifted, float]
    weights: dict[Lifted, float]

    def accurate(self, gap: float) -> dict[Lifted, float]:
        """Those that are as good as their own solves'. Their weighted errors add up to no more than the point's gap."""
        return {each: value for each, value in self.values.items() if gap <= EXACT * self.weights[each] * abs(value)}


class InnerPoints:
    """The v of each lifted term in one answer x. They are feasible with its w, as far as the solver's tolerance."""

    def __init__(self, problem: Subproblem, stack: Stack, terms: list[Instances], x: Array) -> None:
        self.problem, self.indicator = problem, indicator_of(problem.domain)
        self.points: dict[Lifted, Array] = {}
        self.weights: dict[Lifted, float] = {}
        for group, term in enumerate(terms):
            points = stack.inner_points(group, x)  # Any beyond the term's functions are repeats.
            for function, point, weight in zip(term.lifted, points, term.weights, strict=False):
                self.points[function], self.weights[function] = point, weight / function.scale
        self.weights.pop(self.indicator, None)  # type: ignore[arg-type]

    def _joint(self, function: Lifted, w: Array) -> Array:
        return function.joint(w, self.points[function])

    def onto_set(self, w: Array, barrier: Barrier | None = None) -> Array | None:
        """`nearest_point`."""
        if self.indicator is None:
            return nearest_point(self.problem.domain, w, barrier)
        mobility = 1.0 if barrier is None else w ** (barrier.steepness / 2)
        near = repaired(self.indicator, self._joint(self.indicator, w), CHOSEN, mobility)
        return None if near is None or (barrier and near[: len(w)].min() < 0) else near[: len(w)]

    def evaluate(self, w: Array) -> tuple[Array, float, LiftedValues | None]:
        """The point, moved into the terms' domains if need be; a bound on the objective there; and those terms."""
        for _ in range(_MOST_SWEEPS):
            values = {function: value_at(function, self._joint(function, w), CHOSEN) for function in self.weights}
            unmet = [function for function, value in values.items() if value == inf]
            # A term's own solve is the surest way to a feasible v, where there is one.
            if all(in_domain(function, w, CHOSEN) for function in unmet):
                values |= {function: _solved(function, w) for function in unmet}
            if inf not in values.values():
                with assuming(w, values):
                    return w, self.problem.value(w), LiftedValues(values, self.weights)
            if (moved := self._into_domains(w, unmet)) is None:
                break
            w = moved
        return w, inf, None

    def _into_domains(self, w: Array, functions: list[Lifted]) -> Array | None:
        for function in functions:
            if (near := repaired(function, self._joint(function, w), CHOSEN / 4, mobility=1.0)) is None:
                return None
            w, self.points[function] = near[: len(w)], near[len(w) :]
        return self.onto_set(w)


def _solved(function: Lifted, w: Array) -> float:
    """An upper bound from the function's own solve. The subproblem's gap covers its error."""
    try:
        with no_accuracy_warnings():
            return function.value(w)
    except SolverError:
        return inf
