"""Small operations that the facts and the formulas share."""

from collections.abc import Callable
from functools import wraps
from math import inf
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError

#: A vector shorter than this may be measured as 0, since the squares in its norm underflow.
SHORTEST = 1e-150


def fact(compute: Callable[[Any], Any]) -> Any:
    """A property that is computed once. A refusal is remembered too, since it may have cost a solve."""

    @wraps(compute)
    def remembered(self: Any) -> Any:
        known, name = vars(self), compute.__name__
        if name not in known:
            try:
                known[name] = compute(self)
            except RegretlabError as error:
                known[name] = error
        if isinstance(known[name], RegretlabError):
            raise known[name].with_traceback(None)
        return known[name]

    return property(remembered)


def otherwise(compute: Callable[[], Any], fallback: Any = inf) -> Any:
    """A value that a bound can do without."""
    try:
        return compute()
    except RegretlabError:
        return fallback


def times(a: Any, b: Any) -> Array:
    """A product in which zero beats infinity: no move costs nothing, however steep the loss."""
    return np.where((a == 0) | (b == 0), 0.0, a * b)


def before(values: Array, first: float) -> Array:
    """Each round's predecessor."""
    return np.r_[first, values[:-1]]


def close(a: Any, b: Any, share: float = 1e-9) -> bool:
    """Whether two rates are the same."""
    return bool(np.allclose(a, b, rtol=share, atol=0))
