"""Rates and error budgets as functions of the round."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log, nan
from numbers import Real
from types import BuiltinFunctionType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, floats, frozen, positive, require_present
from regretlab.convex.errors import InputError

ScheduleLike: TypeAlias = ArrayLike | Callable[[int], float]
MOST_ITERATIONS = 10**9  # Cone solvers count theirs in 32 bits.
_POWER_DIGITS = 9  # A schedule is a power of t if its logarithm is a line to this many decimals.
_ROUNDING = 1e-12  # A root that is a whole number may come out below it by this share.


class OfTheRound:
    """A function that reads nothing but t, and takes an array of rounds too. So it may be read ahead."""


@dataclass(frozen=True)
class Power(OfTheRound):
    """The schedule `scale * t**exponent`. Unlike a lambda it is vectorised, printed and saved.

    >>> Power(0.1, -2)(10).round(6)
    np.float64(0.001)
    """

    scale: float
    exponent: float

    def __call__(self, t: Any) -> Any:
        return self.scale * np.power(t, float(self.exponent))

    def __str__(self) -> str:
        return f"{self.scale:g}*t^{self.exponent:g}"


def power_of_t(values: Array) -> float:
    """The a for which the values are c t^a, or NaN if there is none."""
    if not (np.isfinite(values).all() and values.min() > 0):
        return nan
    a = log(values[-1] / values[0]) / log(max(len(values), 2))
    line = np.log(values[0])
    if a:
        line = line + a * np.log(np.arange(1, len(values) + 1))
    return round(a, _POWER_DIGITS) if abs(np.log(values) - line).max() < 10.0**-_POWER_DIGITS else nan


class Schedule:
    """A number, an array or a function of t, with every value checked. Rounds count from 1."""

    def __init__(self, rule: ScheduleLike, name: str, *, or_zero: bool = False) -> None:
        self.name, self.or_zero = name, or_zero
        self._totals = [0.0]  # Entry t is the sum of the values up to round t.
        self._block = 0, np.zeros(0)  # The first round and the values of the last array of rounds asked for.
        self.rule: Any = rule.rule if isinstance(rule, Schedule) else rule
        if callable(self.rule):
            return
        if isinstance(self.rule, Real | str):
            self.rule = positive(self.rule, name, or_zero=or_zero)
            return
        self.rule = frozen(floats(self.rule, name))
        if self.rule.ndim == 0:
            self.rule = positive(float(self.rule), name, or_zero=or_zero)
        elif self.rule.ndim == 1:
            self.over(1, len(self.rule) + 1)
        else:
            raise InputError(f"{name} must be a number, a flat array or a function of t")

    def __call__(self, t: Any) -> Any:
        """The value at round t, or at an array of consecutive rounds. A constant stays one number."""
        rule = self.rule
        if type(rule) is float:
            return rule
        if isinstance(t, np.ndarray):
            self._block = block = int(t[0]), self.over(int(t[0]), int(t[-1]) + 1)
            return block[1]
        if not callable(rule):
            return float(self.over(t, t + 1)[0])
        value = rule(t)
        if isinstance(value, float) and 0 < value < inf:
            return value
        require_present(value, f"{self.name} at round {t}")
        return positive(np.asarray(value)[()], f"{self.name} at round {t}", or_zero=self.or_zero)

    def afresh(self) -> "Schedule":
        """The same schedule for another game, in which a user's function may give other values."""
        if not callable(self.rule):
            return self
        return Schedule(self.rule, self.name, or_zero=self.or_zero)

    @property
    def horizon(self) -> float:
        """How many rounds may be read ahead. A user's function is not: it may depend on the game so far."""
        rule = self.rule
        if isinstance(rule, float | OfTheRound) or _is_pure(rule):
            return inf
        return 0 if callable(rule) else len(rule)

    def before(self, t: Any) -> Any:
        """The value one round earlier. Round 0 takes the value of round 1."""
        if not isinstance(t, np.ndarray):
            return self(max(t - 1, 1))
        return np.r_[self.before(int(t[0])), self._again(int(t[0]), int(t[-1]))]

    def total(self, t: Any) -> Any:
        """The sum of the values up to round t."""
        first, last = (int(t[0]), int(t[-1])) if isinstance(t, np.ndarray) else (t, t)
        if last >= len(self._totals):
            values = self._again(len(self._totals), last + 1)
            self._totals += np.cumsum(np.concatenate([self._totals[-1:], values]))[1:].tolist()
        return np.array(self._totals[first : last + 1]) if isinstance(t, np.ndarray) else self._totals[t]

    def _again(self, first: int, stop: int) -> Array:
        """`over`, with no new calls of a function whose values there were just asked for."""
        origin, values = self._block
        return values[: stop - first] if first == origin and stop - first <= len(values) else self.over(first, stop)

    def over(self, first: int, stop: int) -> Array:
        """The values at rounds first, ..., stop - 1."""
        rule = self.rule
        if isinstance(rule, float):
            return np.full(stop - first, rule)
        if isinstance(rule, OfTheRound):
            values = rule(np.arange(first, stop, dtype=float))  # type: ignore[operator]
        elif isinstance(rule, np.ufunc) and _is_pure(rule):
            values = floats(rule(np.arange(first, stop)), self.name)
        elif callable(rule):
            values = floats(list(map(rule, range(first, stop))), self.name)
        elif stop - 1 > len(rule):
            raise InputError(f"{self.name} has {len(rule)} entries, but round {stop - 1} needs one")
        else:
            values = rule[first - 1 : stop - 1]
        if values.ndim != 1:
            raise InputError(f"{self.name} must give one number a round")
        usable = (values < inf) & (values >= 0 if self.or_zero else values > 0)
        if not usable.all():
            bad = np.argmin(usable)
            positive(float(values[bad]), f"{self.name} at round {first + bad}", or_zero=self.or_zero)
        return values

    def __repr__(self) -> str:
        if isinstance(self.rule, float):
            return f"{self.rule:.6g}"
        if isinstance(self.rule, Power):
            return str(self.rule)
        return "<function of t>" if callable(self.rule) else f"<{len(self.rule)} values>"


def _is_pure(rule: Any) -> bool:
    """Whether it is one of NumPy's or math's own functions. A ufunc from `np.frompyfunc` is a user's."""
    name = getattr(rule, "__name__", "")
    return isinstance(rule, np.ufunc | BuiltinFunctionType) and any(vars(home).get(name) is rule for home in (np, math))


class Budget(Schedule):
    """The most iterations that each round may take. A schedule's values are rounded down."""

    def __init__(self, rule: ScheduleLike) -> None:
        super().__init__(rule, "iterations")
        if isinstance(rule, bool) or (isinstance(self.rule, float) and not self.rule.is_integer()):
            raise InputError(f"iterations must be a whole number or a schedule, not {rule!r}")
        if isinstance(self.rule, float):
            self.at(1)

    def at(self, t: int) -> int:
        value = self(t)
        whole = int(value * (1 + _ROUNDING))
        if not 1 <= whole <= MOST_ITERATIONS:
            raise InputError(f"iterations must be from 1 to {MOST_ITERATIONS:,}, not {value:g}")
        return whole
