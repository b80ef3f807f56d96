"""A regularizer as compiled code sees it. Every array has shape (d,).

The Euclidean R only adds to the curvature of a set's own step, so it has no kernels. A diagonal quadratic brings
its diagonal, a step and a Jacobian. Any other R brings four kernels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import NO_ENTRIES, Array
from regretlab.convex.jit import Address, FrozenVector, Vector, address_of, kernel, prototype, shared
from regretlab.convex.sets.kernel import SetKernel
from regretlab.convex.vectors import moments


class RegularizerKernel(NamedTuple):
    """A regularizer's kernels, and the numbers that they read.

    Attributes:
        step, value, mirror, inverse_curvature: Kernels that fit the prototypes below.
        parameter: Their first argument.
        diagonal: That of Q, if R is w'Qw / 2 for a diagonal Q; and otherwise empty. Then only `step` and `jacobian` are
            set, and they fit `call_diagonal_step` and `call_diagonal_jacobian`.
        euclidean: Whether R is ||w||^2 / 2.
        tangent_at_zero: Whether the stand-in that `call_mirror` gives a zero weight is good enough for a bound.
    """

    step: Address = 0
    value: Address = 0
    mirror: Address = 0
    inverse_curvature: Address = 0
    parameter: float = 0.0
    diagonal: FrozenVector = NO_ENTRIES
    jacobian: Address = 0
    euclidean: bool = False
    tangent_at_zero: bool = False


EUCLIDEAN = RegularizerKernel(euclidean=True, tangent_at_zero=True)


@prototype
def call_step(
    address: Address, parameter: float, region: SetKernel, slope: Vector, a: float, l1: float, w: Vector, mirror: Vector
) -> tuple[float, float]:
    """Minimise <slope, w> + a R(w) + l1 ||w||_1 over the set, for a > 0.

    Write the minimiser, and R's gradient there. Return the minimum, and the total size of its terms.
    """
    raise NotImplementedError


@prototype
def call_value(address: Address, parameter: float, w: Vector) -> tuple[float, float]:
    """R(w), and the total size of its terms."""
    raise NotImplementedError


@prototype
def call_mirror(address: Address, parameter: float, w: Vector, mirror: Vector) -> None:
    """Overwrite `mirror`, which is R's gradient at a point nearby, with that at w. A zero weight gets a finite one."""


@prototype
def call_inverse_curvature(address: Address, parameter: float, w: Vector, diagonal: Vector) -> None:
    """Divide each entry of `diagonal` by R's second derivative in that coordinate."""


@prototype
def call_diagonal_step(
    address: Address,
    diagonal: FrozenVector,
    region: SetKernel,
    slope: Vector,
    a: float,
    l1: float,
    l2: float,
    w: Vector,
    mirror: Vector,
) -> tuple[float, float]:
    """`call_step`, with l2 ||w||^2 / 2 added."""
    raise NotImplementedError


@prototype
def call_diagonal_jacobian(
    address: Address,
    diagonal: FrozenVector,
    region: SetKernel,
    slope: Vector,
    a: float,
    l1: float,
    l2: float,
    w: Vector,
    strides: Vector,
    normal: Vector,
) -> None:
    """Given that step's minimiser w, write its Jacobian in the slope as -(diag(strides) - normal normal')."""


@shared
def takes_l2(regularizer: RegularizerKernel) -> bool:
    """Whether R is a sum of squares, so that its step has room for an l2 term too."""
    return regularizer.euclidean or len(regularizer.diagonal) > 0


def regularizer_kernel(
    *,
    step: Callable[..., Any],
    value: Callable[..., Any],
    mirror: Callable[..., None],
    inverse_curvature: Callable[..., None] | None = None,
    parameter: float = 0.0,
    tangent_at_zero: bool = False,
) -> RegularizerKernel:
    """Compile a regularizer's kernels. On a set with no Jacobian it needs no `inverse_curvature`."""
    return RegularizerKernel(
        step=address_of(step, call_step),
        value=address_of(value, call_value),
        mirror=address_of(mirror, call_mirror),
        inverse_curvature=address_of(inverse_curvature, call_inverse_curvature) if inverse_curvature else 0,
        parameter=float(parameter),
        tangent_at_zero=tangent_at_zero,
    )


@kernel
def with_linear_terms(slope: Array, a: float, l1: float, w: Array, R: tuple[float, float]) -> tuple[float, float]:
    """What `call_step` returns at its minimiser w, given `call_value` there."""
    linear, linear_size, mass, _ = moments(slope, w)
    value, size = R
    return linear + l1 * mass + a * value, linear_size + l1 * mass + a * size


@kernel
def write_mirror(regularizer: RegularizerKernel, w: Array, mirror: Array) -> None:
    """`call_mirror` for any regularizer."""
    if regularizer.euclidean:
        for i in range(len(w)):
            mirror[i] = w[i]
    elif len(regularizer.diagonal):
        for i in range(len(w)):
            mirror[i] = regularizer.diagonal[i] * w[i]
    else:
        call_mirror(regularizer.mirror, regularizer.parameter, w, mirror)


def new_mirror(regularizer: RegularizerKernel, w: Array, nearby: Array | None) -> Array:
    """`write_mirror` into a new array."""
    mirror = np.zeros(len(w)) if nearby is None else nearby.copy()
    write_mirror(regularizer, w.copy(), mirror)
    return mirror
