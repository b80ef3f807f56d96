"""The variants of a learner among which a comparison chooses: one for each combination of its options' values."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from math import log10
from numbers import Real
from typing import Any, NamedTuple

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.newton import OnlineNewtonStep
from regretlab.analysis.nesting import layers
from regretlab.analysis.sweeps.entries import Entry
from regretlab.convex.errors import InputError, UnknownConstantError
from regretlab.convex.schedules import Power, Schedule

#: The values to try, by the option's name.
Values = Mapping[str, list[Any]]

_HALF_DECADES = range(-6, 7)  # On real data the best rate is often a hundred times from theory's, on either side.
_TYPICAL = {"beta": Power(1.0, 0.5), "gamma": 0.01}  # Where theory gives no rate. Any other is taken as 1/√T.
_KEPT_AS = {"linearize": "linearized"}  # Any other argument but the rate is kept under its own name.
_STARRED = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)


class Variant(NamedTuple):
    """A learner, and the values of the tuned options with which it was made."""

    options: dict[str, Any]
    learner: Learner


@dataclass(frozen=True)
class Multiple:
    """A user's schedule, times a number."""

    scale: float
    schedule: Schedule

    def __call__(self, t: Any) -> Any:
        return self.scale * self.schedule(t)

    def __str__(self) -> str:
        return f"{self.scale:g} × given"


def takes(entry: Learner | Callable[..., Learner], option: str) -> bool:
    """Whether this is a parameter of a function, or a keyword of a learner or of one that it wraps."""
    if isinstance(entry, Learner):
        return any(option in _parameters(type(layer)) for layer in layers(entry))
    return option in inspect.signature(entry).parameters


def variants(entry: Learner | Callable[..., Learner], values: Values, rounds: int) -> list[Variant]:
    """The learner with each combination of the values. With no option, it is the only variant."""
    combinations = [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
    if isinstance(entry, Learner):
        return [Variant(options, _with_options(entry, options)) for options in combinations]
    return [Variant(options, _called(entry, options, rounds)) for options in combinations]


def usual_values(learner: Learner, foresight: Callable[[Learner], Foresight], rounds: int) -> Values:
    """Round values 1, 3, 10, ... around the learner's rate, or none if it has no rate. A schedule keeps its shape."""
    name = _rate_option(learner)
    if name is None:
        return {}
    rate = _argument(layers(learner)[-1], name)
    if rate is None and name != "gamma":  # Theory's gamma is too small by many decades for all but the mildest losses.
        with suppress(UnknownConstantError):
            rate = _argument(layers(learner.prepared(foresight(learner)))[-1], name)
    if rate is None:
        rate = _TYPICAL.get(name, rounds**-0.5)
    if isinstance(rate, Power):
        return {name: [Power(scale, rate.exponent) for scale in _around(rate.scale)]}
    if isinstance(rate, Real):
        return {name: _around(float(rate))} if rate else {}  # RDA's beta may be 0.
    return {name: [Multiple(scale, Schedule(rate, name, or_zero=True)) for scale in _around(1.0)]}


def rate_left_out(learner: Learner) -> str | None:
    """The keyword of the learner's rate, if it has one and was given no value for it."""
    name = _rate_option(learner)
    return name if name and _argument(layers(learner)[-1], name) is None else None


def _rate_option(learner: Learner) -> str | None:
    core = layers(learner)[-1]
    name = "gamma" if isinstance(core, OnlineNewtonStep) else core.rate_name
    return name if takes(core, name) else None


def _around(scale: float) -> list[float]:
    places = [round(2 * log10(scale)) + offset for offset in _HALF_DECADES]
    return [float(f"{3 if place % 2 else 1}e{place // 2}") for place in places]


def size(value: Any, like: Any) -> float | None:
    """The number by which an option's value is put in order among those `like` another, if it is one of them."""
    if isinstance(value, Power) and isinstance(like, Power) and value.exponent == like.exponent:
        return value.scale
    if isinstance(value, Multiple):
        return value.scale
    numbers = all(isinstance(one, Real) and not isinstance(one, bool) for one in (value, like))
    return float(value) if numbers else None


def _called(function: Callable[..., Learner], options: dict[str, Any], rounds: int) -> Learner:
    if "T" in options:
        raise InputError("its parameter T gets the horizon, and cannot be tuned; give the option another name")
    parameters = inspect.signature(function).parameters
    given = options | ({"T": rounds} if "T" in parameters else {})
    for name, parameter in parameters.items():
        if name not in given and parameter.default is parameter.empty and parameter.kind not in _STARRED:
            raise InputError(f"its function needs {name}; list the values in tune, or for the horizon call it T")
    learner = function(**given)
    if not isinstance(learner, Learner):
        raise InputError(f"its function must return a learner, not {learner!r}")
    return learner


def _with_options(learner: Learner, options: dict[str, Any]) -> Learner:
    """The learner made anew by its constructor. An option that it lacks goes to the learner inside it."""
    if not options:
        return learner
    own = {name: value for name, value in options.items() if name in _parameters(type(learner))}
    others = {name: value for name, value in options.items() if name not in own}
    if own:
        learner = type(learner)(**_arguments(learner, tuned=list(own)) | own)
    return learner.with_inner(lambda inner: _with_options(inner, others))


def _parameters(kind: type) -> list[str]:
    """The names that a class's constructor takes, with those that its `**keywords` hand on to a parent."""
    names: list[str] = []
    for parent in kind.__mro__[:-1]:
        if "__init__" in vars(parent):
            parameters = list(inspect.signature(vars(parent)["__init__"]).parameters.values())[1:]
            names += [parameter.name for parameter in parameters if parameter.kind not in _STARRED]
            if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
                break
    return names


def _argument(learner: Learner, name: str) -> Any:
    """What the constructor was given for this name, as far as the attributes tell; or None."""
    value = getattr(learner, _KEPT_AS.get(name, name), (learner.rate or None) if name == learner.rate_name else None)
    if inspect.ismethod(value) and value.__self__ is learner:
        return None
    return value.rule if isinstance(value, Schedule) else value


def _arguments(learner: Learner, tuned: list[str]) -> dict[str, Any]:
    """The arguments that make this very learner again. A guess that makes another would spoil the comparison."""
    kind = type(learner)
    names = _parameters(kind)
    arguments = {name: value for name in names if (value := _argument(learner, name)) is not None}
    if names[0] not in (*arguments, *tuned):  # The set comes first, by whatever name.
        arguments[names[0]] = learner.domain
    with suppress(Exception):  # The user's constructor may raise anything at a wrong guess.
        if _attributes(kind(**arguments)) == _attributes(learner):
            return arguments
    keywords = ", ".join(f"{name}={name}" for name in tuned)
    raise InputError(
        f"{kind.__name__} cannot be made again from its attributes; "
        f"pass a function such as lambda {', '.join(tuned)}: {kind.__name__}(..., {keywords})"
    )


def _attributes(learner: Learner) -> dict[str, Any]:
    """Each attribute's bytes. A schedule counts by its rule, since it also remembers its sums."""
    plain = {name: value.rule if isinstance(value, Schedule) else value for name, value in vars(learner).items()}
    return {name: Entry.of(name, value).data for name, value in plain.items()}
