"""How the worst case moves with each delta_t and each eta_t.

By the envelope theorem, the slope of the maximum in any number is that of the Lagrangian, with the maximiser and the
multipliers held fixed. So it costs no solve.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from regretlab.analysis.nesting import rate_of, with_rate
from regretlab.analysis.text import number, table
from regretlab.analysis.worst.matrices import Units
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.question import Question
from regretlab.analysis.worst.reading import on_unit_vectors
from regretlab.analysis.worst.solving import Optimum, maximise
from regretlab.convex.arrays import Array
from regretlab.convex.schedules import Schedule, ScheduleLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NUDGE = 1e-7  # The share by which a rate moves in the Lagrangian, which is smooth and exact to rounding.
_PUSH = 1e-3  # The share by which it moves if the program must be solved again.
#: Shares of an update's range that stand in for delta_t = 0. A slope like 1 / sqrt(delta) grows tenfold between them.
_SMALL, _SMALLER = 1e-4, 1e-6
_STEEPENING = 3.0  # One that grows by more than this is taken to be infinite.
_NOISE = 1e-7  # A slope that gains less than this share of the objective's largest term is zero.
#: An interior-point method leaves a slack inequality a multiplier of about its duality gap over delta_t. So a slope is
#: also zero if it gains less than the first share over delta_t, and less than the second over the update's whole range.
_DUALITY_GAP, _SLIGHT = 1e-9, 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Slopes of the worst case. Entry t - 1 is for round t. At a kink it lies between the slopes on the two sides."""

    _model: Model
    _optimum: Optimum

    @property
    def question(self) -> Question:
        return self._model.question

    @cached_property
    def delta(self) -> Array:
        """The slope in delta_t. At delta_t = 0 it is infinite if the worst case grows like the root of delta_t."""
        slopes = _delta_slopes(self._model, self._optimum)
        ranges = _ranges(self._model)
        shares = slopes / self._optimum.scaled.unit
        slack = (shares * self.question.deltas <= _DUALITY_GAP) & (shares * ranges <= _SLIGHT)
        slopes[slack | (shares * ranges <= _NOISE)] = 0.0
        exact = (self.question.deltas == 0) & (ranges > 0)
        if exact.any():
            small, smaller = (
                self._slopes_at(np.where(exact, share * ranges, self.question.deltas)) for share in (_SMALL, _SMALLER)
            )
            matters = small * _SMALL * ranges > _NOISE * self._optimum.scaled.unit
            limits = np.where(smaller > _STEEPENING * small, np.inf, smaller)
            slopes[exact] = np.where(matters, limits, 0.0)[exact]
        return slopes

    def _slopes_at(self, deltas: Array) -> Array:
        model = Model(replace(self.question, delta=Schedule(deltas, "delta", or_zero=True)), self._model.steps)
        return _delta_slopes(model, maximise(model.program, model.objective))

    @cached_property
    def eta(self) -> Array:
        """The slope in eta_t, or in RDA's beta_t. It is NaN for a learner with no rate, or where the rate is 0."""
        T, rate = self.question.rounds, rate_of(self.question.learner)
        if rate is None:
            return np.full(T, np.nan)
        rates = rate.over(1, T + 1)
        slopes = rate_slopes(self._model, self._optimum, rate, np.eye(T))
        return slopes / np.where(rates > 0, rates, np.nan)

    def plot(self, ax: object = None) -> "Figure":
        """Both slopes, round by round. `ax` may be Matplotlib axes of your own: for delta, and then for the rate."""
        from regretlab.reporting.worst import plot_sensitivity

        return plot_sensitivity(self, ax)

    def __str__(self) -> str:
        slopes = zip(self.delta, self.eta, strict=True)
        rows = [(str(t), number(delta), number(eta)) for t, (delta, eta) in enumerate(slopes, 1)]
        return table(("round", "slope in δ", "slope in the rate"), rows, numeric=range(3))

    def __repr__(self) -> str:
        return f"Sensitivity(delta={self.delta}, eta={self.eta})"


def _delta_slopes(model: Model, optimum: Optimum) -> Array:
    """The multipliers of each round's inequalities of accuracy, added up."""
    weights = dict(zip((row.name for row in model.program.inequalities), optimum.weights(), strict=True))
    slopes = np.zeros(model.question.rounds)
    for update in model.updates:
        slopes[update.t - 1] += weights.get(update.accuracy, 0.0)
    return slopes


def _ranges(model: Model) -> Array:
    """About how far each round's objective varies over the set. It is 0 where the oracle solves nothing."""
    ranges = np.zeros(model.question.rounds)
    for update in model.updates:
        if not update.exact:
            ranges[update.t - 1] = update.range or 1.0
    return ranges


def rate_slopes(model: Model, optimum: Optimum, rate: Schedule, groups: Array) -> Array:
    """For each row of `groups`, a mask of rounds, the slope of the value in the log of a factor on their rates."""
    names = _names(model)
    units, values, weights = Units(model.program), optimum.best.values, optimum.weights()

    def moved(group: Array, share: float) -> Model:
        factors = 1 + share * group
        return model_with_rate(model.question, lambda t: rate(t) * (factors[t - 1] if t <= len(factors) else 1))

    def lagrangian(other: Model) -> float:
        inequalities = other.program.inequalities
        sides = units.rows([other.objective, *(inequality.left for inequality in inequalities)])(*values)
        return sides[0] - weights @ (sides[1:] - [inequality.limit for inequality in inequalities])

    def slope(group: Array) -> float:
        nudged = moved(group, _NUDGE)
        if _names(nudged) == names:
            return (lagrangian(nudged) - here) / _NUDGE
        # Two solves that had one answer now have two, so the multipliers no longer fit.
        above, below = (
            maximise(one.program, one.objective).value for one in (moved(group, _PUSH), moved(group, -_PUSH))
        )
        return (above - below) / (2 * _PUSH)

    here = lagrangian(model)
    return np.array([slope(group) for group in groups])


def _names(model: Model) -> list[str]:
    program = model.program
    return [*program.vectors, *program.numbers, *(inequality.name for inequality in program.inequalities)]


def model_with_rate(question: Question, rate: ScheduleLike | Callable[[int], float]) -> Model:
    """The program for the question's learner with another rate."""
    return Model(question, on_unit_vectors(question, with_rate(question.given, rate)))
