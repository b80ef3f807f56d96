"""The rate with the least worst case."""

from dataclasses import dataclass
from math import log

import numpy as np
from scipy.optimize import minimize

from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds.quantities import QuantityLike
from regretlab.analysis.nesting import rate_of, with_rate
from regretlab.analysis.worst.exact import WorstCase
from regretlab.analysis.worst.question import Question, ask
from regretlab.analysis.worst.sensitivity import model_with_rate, rate_slopes
from regretlab.analysis.worst.solving import maximise
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.schedules import Schedule, ScheduleLike

_ACCURACY = 1e-7  # Of each solve on the way, as a share of its value. A smaller gain ends the descent.
_FLAT = 1e-4  # So does a slope in the log of each rate that is below this share of the value.
_WIDEST = log(1e3)  # How far the log of a rate may move.
_MOST_SOLVES = 200
_MEMORY = 30  # The steps that L-BFGS remembers. They cost nothing beside a solve, so it is three times its default.
_LEVEL = 1e-5  # Values that differ by less than this share are on one plateau.
_STRIDE = log(2)  # Of the walk off a plateau.


@dataclass(frozen=True, eq=False, repr=False)
class Tuned:
    """The answer of `tune`. It is a local optimum: a rate far from this one may do better.

    Attributes:
        rate: A number, or an array with one entry a round.
        worst: The worst case with that rate.
        before: The worst case with the rate that the learner had.
        converged: False if the descent was still gaining when it reached a limit on its steps or on the rate.
    """

    rate: float | Array
    worst: WorstCase
    before: WorstCase
    converged: bool

    @property
    def learner(self) -> Learner:
        """The learner with that rate, on `AnySet`."""
        return self.worst.question.given

    @property
    def value(self) -> float:
        return self.worst.value

    def __repr__(self) -> str:
        kind = "a local optimum" if self.converged else "still falling at the search's limit, so no local optimum"
        name = "schedule" if np.ndim(self.rate) else "constant rate"
        rates = ", ".join(f"{rate:.4g}" for rate in np.atleast_1d(self.rate))
        gain = f"Its worst case is {self.value:.6g}, from {self.before.value:.6g}"
        return f"The tuned {name} is {rates}.\n{gain}: {kind}."


def tune(
    learner: Learner,
    rounds: int,
    lipschitz: float = 1.0,
    delta: ScheduleLike = 0.0,
    *,
    schedule: bool = False,
    strong_convexity: float = 0.0,
    smoothness: float | None = None,
    linear: bool = False,
    quantity: QuantityLike = "regret",
) -> Tuned:
    """The constant rate with the least worst case, or with `schedule` a rate for each round. It is a local optimum.

    The descent starts from the learner's own rate, or its default, and follows the slopes that the dual answers give.
    The other arguments are those of `worst_case`.

    >>> import regretlab as rl
    >>> tuned = tune(rl.IOL(rl.AnySet(1)), rounds=8, delta=0.01)
    >>> round(tuned.rate, 2), round(tuned.value, 4), round(tuned.before.value, 4)
    (0.57, 4.682, 5.1113)
    """
    question = ask(learner, rounds, lipschitz, delta, strong_convexity, smoothness, linear, quantity)
    given, T = rate_of(question.learner), question.rounds
    if given is None:
        raise InputError(
            f"{type(learner).__name__} has no one rate to tune; if it reads self.rate, pass eta to start from"
        )
    rates = given.over(1, T + 1)
    if not rates.all():
        raise InputError(f"tune moves a rate by factors, so {given.name} must start above 0")
    before = WorstCase.of(question)
    descent = _Descent(question, np.ones((1, T)), abs(before.value))
    descent.start_from(np.log(rates).mean(keepdims=True))
    if descent.is_level(before.value) and descent.leaves_plateau():
        descent.start_from(descent.best)
    if schedule:
        start = descent.best.repeat(T) if descent.least < before.value else np.log(rates)
        descent = _Descent(question, np.eye(T), abs(before.value))
        descent.start_from(start)
    rate = np.exp(descent.best) if schedule else float(np.exp(descent.best[0]))
    return Tuned(rate, WorstCase.of(question.varied(learner=with_rate(learner, rate))), before, descent.converged)


class _Descent:
    """A quasi-Newton descent on the logs of some rates. Each row of `groups` is a mask of the rounds that share one."""

    def __init__(self, question: Question, groups: Array, scale: float) -> None:
        self.question, self.groups, self.scale = question, groups, scale or 1.0
        self.least, self.best = np.inf, np.zeros(len(groups))
        self.converged = False

    def start_from(self, start: Array) -> None:
        limits = np.c_[start - _WIDEST, start + _WIDEST]
        options = {"ftol": _ACCURACY, "gtol": _FLAT, "maxfun": _MOST_SOLVES, "maxcor": _MEMORY}
        result = minimize(self._value_and_slopes, start, jac=True, method="L-BFGS-B", bounds=limits, options=options)
        self.converged = result.nfev < _MOST_SOLVES and not np.isclose(abs(self.best - start), _WIDEST).any()

    def is_level(self, value: float) -> bool:
        return abs(value - self.least) <= _LEVEL * self.scale

    def leaves_plateau(self) -> bool:
        """Walk both ways while the value stays level, as it does where every round can be lost. True if it falls."""
        centre, level, directions = self.best, self.least, [1, -1]
        for distance in np.arange(_STRIDE, _WIDEST, _STRIDE):
            for direction in directions.copy():
                value = self.scale * self._value_and_slopes(centre + direction * distance)[0]
                if not self.is_level(level):
                    return True
                if not self.is_level(value):
                    directions.remove(direction)
        self.best, self.least = centre, level  # Any gain was the solver's noise.
        return False

    def _value_and_slopes(self, logs: Array) -> tuple[float, Array]:
        rate = Schedule(np.exp(logs) @ self.groups, "the rate")
        model = model_with_rate(self.question, rate)
        optimum = maximise(model.program, model.objective, _ACCURACY)
        if optimum.value < self.least:
            self.least, self.best = optimum.value, logs.copy()
        return optimum.value / self.scale, rate_slopes(model, optimum, rate, self.groups) / self.scale
