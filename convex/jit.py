"""How kernels are compiled.

Numba optimises a kernel again inside each caller, and which copy runs depends on what was loaded first.
With fast-math the copies would round differently. So only single loops that add things up may reorder.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

from regretlab.convex.internals import cached_on_disk, numba_options

F = TypeVar("F", bound=Callable[..., object])


def _compiled(function: F, *, allocates: bool, fastmath: bool | set[str] = False) -> F:
    return cast(F, cached_on_disk(numba.njit(fastmath=fastmath, **numba_options(allocates))(function)))


def jit(function: F) -> F:
    """Compile a function that allocates arrays."""
    return _compiled(function, allocates=True)


def kernel(function: F) -> F:
    """Compile a function that allocates nothing."""
    return _compiled(function, allocates=False)


def summing(function: F) -> F:
    """Compile one loop of sums, which may be added in any order so that it vectorises."""
    return _compiled(function, allocates=False, fastmath={"reassoc", "contract"})
