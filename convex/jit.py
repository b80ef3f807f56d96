"""How kernels are compiled.

Numba optimises a kernel again inside each caller, and which copy runs depends on what was loaded first.
With fast-math the copies would round differently. So only single loops that add things up may reorder.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

_OPTIONS = {"cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: F) -> F:
    """Compile a function that allocates arrays."""
    return cast(F, numba.njit(fastmath=False, **_OPTIONS)(function))


def kernel(function: F) -> F:
    """Compile a function that allocates nothing. Counting references would cost more than its arithmetic."""
    return cast(F, numba.njit(_nrt=False, fastmath=False, **_OPTIONS)(function))


def summing(function: F) -> F:
    """Compile one loop of sums, which may be added in any order so that it vectorises."""
    return cast(F, numba.njit(_nrt=False, fastmath={"reassoc", "contract"}, **_OPTIONS)(function))
