"""How a bound comes to be "not applicable": whatever it lacks raises an error that says why."""

from collections.abc import Callable
from functools import cached_property, wraps
from math import inf
from typing import Any, TypeVar

from regretlab.convex.errors import RegretlabError

_Value = TypeVar("_Value")


class NotApplicable(RegretlabError):
    """A hypothesis fails, or a constant is unknown. The message is the check's reason."""


class Contradicted(NotApplicable):
    """The game shows that a declared constant is false."""

    def __init__(self, what: str, declared: float, shown: str) -> None:
        super().__init__(f"the declared {what}, {declared:.10g}, is contradicted: {shown}")


class Unmet(NotApplicable):
    """A hypothesis fails, and its test has a detail to add to the reason."""


def otherwise(compute: Callable[[], Any], fallback: Any = inf) -> Any:
    """A value that a bound can do without, or `fallback` if it is unknown."""
    try:
        return compute()
    except RegretlabError:
        return fallback


def cached(compute: Callable[[Any], _Value]) -> cached_property[_Value]:
    """A cached property that also remembers a refusal, since finding it may have cost a solve."""
    key = f"_refusal_of_{compute.__name__}"

    @wraps(compute)
    def remembering(self: Any) -> _Value:
        if refusal := vars(self).get(key):
            raise refusal.with_traceback(None)
        try:
            return compute(self)
        except RegretlabError as error:
            vars(self)[key] = error
            raise

    return cached_property(remembering)
