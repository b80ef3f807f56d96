"""The errors and warnings that regretlab raises on purpose."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class RegretlabError(Exception):
    """The base of every error below."""


class InputError(RegretlabError, ValueError):
    """An argument or a round's data cannot be used."""


class NotConvexError(InputError):
    """A loss, set, regularizer or penalty is not convex, or cannot be shown to be."""


class EmptySetError(InputError):
    """The set has no point."""


class UnboundedError(InputError):
    """A minimum that the game needs does not exist."""


class NoSubgradientError(InputError):
    """A loss has no subgradient at the point played."""


class UnknownConstantError(InputError):
    """A default needs a constant (L, D, T, ...) that is neither declared nor derivable."""


class SolverError(RegretlabError, RuntimeError):
    """No solver produced a point with a certificate."""


class AccuracyWarning(UserWarning):
    """A certified gap is larger than the delta asked for."""


_WARNING: ContextVar[bool] = ContextVar("warning", default=True)


def warn_of_accuracy(message: str, stacklevel: int) -> None:
    """Raise an `AccuracyWarning`, unless the caller reports the gaps in its own way."""
    if _WARNING.get():
        warnings.warn(message, AccuracyWarning, stacklevel=stacklevel + 1)


@contextmanager
def no_accuracy_warnings() -> Iterator[None]:
    """Silence them in this thread. A filter would be shared by all threads, and could be left in place."""
    token = _WARNING.set(False)
    try:
        yield
    finally:
        _WARNING.reset(token)


def locate(error: Exception, place: str) -> None:
    """Begin the error's message with where it happened."""
    error.args = (f"{place}: {error}",)
