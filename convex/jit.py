"""How kernels are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

# Reassociation lets sums vectorise. NaN and infinity keep their meaning.
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}


def jit(function: F) -> F:
    """Compile a function that allocates arrays."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def kernel(function: F) -> F:
    """Compile a function that allocates nothing. Counting references would cost more than its arithmetic."""
    return cast(F, numba.njit(_nrt=False, **_OPTIONS)(function))
