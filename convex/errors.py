"""The errors and warnings that regretlab raises on purpose."""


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


def locate(error: Exception, place: str) -> None:
    """Begin the error's message with where it happened."""
    error.args = (f"{place}: {error}",)
