"""Solving a program, and trusting nothing in the answer that is not checked here.

The program is: maximise c(G, z) subject to A(G, z) <= b, where G is a Gram matrix and z holds the unknown numbers.
y holds the multipliers of the rows of A.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from regretlab.analysis.worst.algebra import Program, Scalar
from regretlab.analysis.worst.interior import Iterate, path
from regretlab.analysis.worst.matrices import Rows, Units, Values
from regretlab.convex.arrays import Array
from regretlab.convex.errors import SolverError

#: The error that a solve aims for. Errors are shares of the value, or of its largest term if that is more.
ACCURACY = 1e-9
_ROUGHER = 1e-7  # It aims only for this where each iteration is expensive.
_STALLING = 1e-6  # Below this error, `_PATIENCE` iterations that do not halve it end the solve.
_FEASIBLE = 1e-7  # A remote row that is violated by more than this was needed after all.
_AGREEMENT = 1e-4  # Between the maximiser's value and the upper bound.
_PATIENCE = 3
_FEW_ROWS = 300  # Up to here it saves no time to leave rows out.
_MOSTLY_NEAR = 0.7  # Nor does it if this share of them must stay.
_MANY_ROWS = 2000  # Beyond this, an iteration is expensive.
_ROUNDING = 2.0**-46  # 64 units in the last place, charged for each row of the Gram matrix.
_COST = 2e-4  # The share of the value that a replay gives up for room.
_CENTRE_COST = 100  # That room comes from a point which gives up this many times more.
_LEAST_COST = 5e-9  # It needs room even where the value is nearly zero. This is a share of the largest term.
_UNSOLVED = "the worst-case program could not be solved; its numbers may be too far apart in scale"


class Scaled(NamedTuple):
    """A program as the solver sees it: row i is multiplied by scales[i], and the objective divided by `unit`."""

    A: Rows
    b: Array
    c: Values
    scales: Array
    unit: float

    @classmethod
    def of(cls, program: Program, objective: Scalar) -> "Scaled":
        units = Units(program)
        A = units.rows([inequality.left for inequality in program.inequalities])
        b = np.array([inequality.limit for inequality in program.inequalities], dtype=float)
        scales = 1 / np.maximum(A.sizes(2), b)
        c = units.rows([objective]).weighted(np.ones(1))
        unit = float(max(abs(c.gram).max(), abs(c.numbers).max(initial=0))) or 1.0
        return cls(A.scaled(scales), b * scales, Values(c.gram / unit, c.numbers / unit), scales, unit)

    def objective(self, values: Values) -> float:
        return float(np.vdot(self.c.gram, values.gram) + self.c.numbers @ values.numbers)

    def violation(self, values: Values) -> float:
        return float((self.A(*values) - self.b).max())

    def leftover(self, y: Array) -> Values:
        """c - A'y. For an exact dual answer its matrix has no positive eigenvalue, and its numbers are zero."""
        weighted = self.A.weighted(y)
        return Values(self.c.gram - weighted.gram, self.c.numbers - weighted.numbers)

    def upper_bound(self, y: Array) -> float:
        """A bound on the objective at all feasible values of at most 1 in size, from any multipliers y.

        By weak duality c(x) <= b.y + (c - A'y)(x), and the last term is charged in full.
        """
        y = np.maximum(y, 0)
        on_gram, on_numbers = self.leftover(y)
        n = len(on_gram)
        levels, axes = np.linalg.eigh(on_gram)
        positive_part = (axes * np.maximum(levels, 0)) @ axes.T
        # The Gram matrix has a trace of at most n, and entries of at most 1.
        charge = min(n * max(levels[-1], 0), abs(positive_part).sum()) + abs(on_numbers).sum()
        terms = (self.b + self.A.sizes(1)) @ y + abs(self.c.gram).sum() + abs(self.c.numbers).sum()
        return float(self.b @ y + charge + n * _ROUNDING * terms)


@dataclass(frozen=True, eq=False)
class Optimum:
    """The solver's maximum, and a bound on it that holds whatever the solver did.

    Attributes:
        iterates: The solver's path, which ends with its best point.
    """

    value: float
    upper: float
    scaled: Scaled
    iterates: list[Iterate]

    @property
    def best(self) -> Iterate:
        return self.iterates[-1]

    def weights(self, y: Array | None = None) -> Array:
        """The multipliers of the program's own inequalities."""
        return (self.best.y if y is None else y) * self.scaled.scales * self.scaled.unit

    def interior(self) -> Values:
        """Values next to the best that meet every inequality with room to spare, and whose vectors are independent.

        In the game they make, no tie is left to a solver and no point is played at a kink. The path has such points.
        """
        scaled, best = self.scaled, self.best.values
        high = scaled.objective(best)
        cost = max(_COST * abs(high), _LEAST_COST)
        inside = [values for values in _inside(scaled, self.iterates) if high - scaled.objective(values) > cost]
        centre = inside[-1] if inside else _centre(scaled, self.best.y > 0, _CENTRE_COST * cost)
        share = cost / max(high - scaled.objective(centre), cost)
        return Values(*((1 - share) * near + share * far for near, far in zip(best, centre, strict=True)))


def maximise(program: Program, objective: Scalar, accuracy: float = ACCURACY) -> Optimum:
    """The largest value of the objective under the program's inequalities."""
    scaled = Scaled.of(program, objective)
    near = np.array([not inequality.remote for inequality in program.inequalities])
    everything = np.ones_like(near)
    # From the cheapest to the surest: with no remote rows, with those that get violated, and with them all.
    thinned = [(near, False), (near, True)] if len(near) > _FEW_ROWS and near.mean() < _MOSTLY_NEAR else []
    for working, grow in (*thinned, (everything, False)):
        expensive = grow or working.sum() > _MANY_ROWS
        iterates = solve(scaled, working, max(accuracy, _ROUGHER) if expensive else accuracy, grow=grow)
        best = iterates[-1]
        reached, upper = scaled.objective(best.values), scaled.upper_bound(best.y)
        # A failed solve still gives a true upper bound, but it would pass for the maximum.
        scale, violation = max(abs(upper), 1), scaled.violation(best.values)
        if working.all():
            solved = abs(upper - reached) + max(violation, 0) <= _AGREEMENT * scale
        else:
            solved = abs(upper - reached) <= _STALLING * scale and violation <= _FEASIBLE
        if solved:
            return Optimum(scaled.unit * min(reached, upper), scaled.unit * upper, scaled, iterates)
    raise SolverError(_UNSOLVED)


@np.errstate(all="ignore")  # A path that runs away is not the best.
def solve(scaled: Scaled, working: Array, accuracy: float = ACCURACY, *, grow: bool = False) -> list[Iterate]:
    """The path for the rows in a mask, as far as its best point."""
    iterates: list[Iterate] = []
    errors: list[float] = []
    for iterate in path(scaled.A, scaled.b, scaled.c, working, grow=grow):
        if not np.isfinite(iterate.error):
            break
        iterates.append(iterate)
        errors.append(iterate.error)
        scale = max(abs(scaled.objective(iterate.values)), 1)
        earlier = min(errors[:-_PATIENCE], default=np.inf)
        if iterate.error <= accuracy * scale or earlier <= min(_STALLING * scale, 2 * min(errors)):
            break
    return iterates[: np.argmin(errors) + 1]


@np.errstate(all="ignore")
def _centre(scaled: Scaled, working: Array, gap: float) -> Values:
    """Values with room in every row. A path that converges fast may end before it has any."""
    for iterate in path(scaled.A, scaled.b, scaled.c, working, grow=True, least_gap=gap):
        if iterate.error <= 2 * gap and scaled.violation(iterate.values) < 0:
            return iterate.values
    raise SolverError("the worst case has no replay: no game leaves room in all of its inequalities")


def _inside(scaled: Scaled, iterates: list[Iterate]) -> list[Values]:
    return [iterate.values for iterate in iterates if scaled.violation(iterate.values) < 0]
