"""Reaching the learners inside a wrapper, and their rate."""

import copy

from regretlab.algorithms.learner import Learner
from regretlab.convex.schedules import Schedule, ScheduleLike


def layers(learner: Learner) -> list[Learner]:
    """The learner, and then those inside it."""
    found = [learner]

    def note(inner: Learner) -> Learner:
        found.extend(layers(inner))
        return inner

    learner.with_inner(note)
    return found


def rate_of(learner: Learner) -> Schedule | None:
    """The rate of the learner, or of the one that it wraps. It is None unless there is just one."""
    rates = [layer.rate for layer in layers(learner) if layer.rate]
    return rates[0] if len(rates) == 1 else None


def with_rate(learner: Learner, rate: ScheduleLike) -> Learner:
    """A copy with this rate. A wrapper that has none of its own passes it on."""
    wrapper = learner if learner.rate else learner.with_inner(lambda inner: with_rate(inner, rate))
    if wrapper is not learner:
        return wrapper
    rated = copy.copy(learner)
    rated.rate = Schedule(rate, learner.rate_name, or_zero=learner.rate_name == "beta")
    return rated
