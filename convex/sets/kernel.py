"""A set as compiled code sees it. All that a kernel asks of a set is the Euclidean step

    w(slope) = argmin over the set of  <slope, w> + curvature ||w||^2 / 2 + l1 ||w||_1

and how it changes with the slope. Every array has shape (d,).
"""

from collections.abc import Callable
from math import copysign, sqrt
from typing import NamedTuple

from regretlab.convex.arrays import Array, contiguous, frozen
from regretlab.convex.jit import Address, FrozenVector, Vector, address_of, inline, kernel, prototype
from regretlab.convex.vectors import lengths, soft_threshold


class SetKernel(NamedTuple):
    """A set's two kernels, and the numbers that they read.

    Attributes:
        step, jacobian: Kernels that fit `call_step` and `call_jacobian`. The second is 0 if it has no such form.
        lower, upper: The least and the largest value of each coordinate.
        radius: The size of a ball.
        is_box, is_simplex: On these two sets a barrier has a closed form too.
        is_ball, is_l1_ball: On these and the last two, a Mahalanobis R has a kernel.
        rows: Those of w, for a set that constrains a matrix's spectrum; and otherwise 0. Its step takes no l1.
        is_spectraplex: There the matrix entropy has a closed form.
    """

    step: Address
    jacobian: Address
    lower: FrozenVector
    upper: FrozenVector
    radius: float
    is_box: bool
    is_simplex: bool
    is_ball: bool
    is_l1_ball: bool
    rows: int
    is_spectraplex: bool

    @property
    def has_metric_steps(self) -> bool:
        return self.is_box or self.is_simplex or self.is_ball or self.is_l1_ball


@prototype
def call_step(
    address: Address, region: SetKernel, slope: Vector, curvature: float, l1: float, w: Vector, spare: Vector
) -> None:
    """Write w(slope) to w. The curvature may be 0; where there is then no minimum, w is not finite."""


@prototype
def call_jacobian(
    address: Address,
    region: SetKernel,
    slope: Vector,
    curvature: float,
    l1: float,
    w: Vector,
    diagonal: Vector,
    normal: Vector,
) -> None:
    """Given w = w(slope), write its Jacobian in the slope as -(diag(diagonal) - normal normal')."""


def set_kernel(
    step: Callable[..., None],
    jacobian: Callable[..., None] | None,
    limits: tuple[Array, Array],
    *,
    radius: float = 0.0,
    is_box: bool = False,
    is_simplex: bool = False,
    is_ball: bool = False,
    is_l1_ball: bool = False,
    rows: int = 0,
    is_spectraplex: bool = False,
) -> SetKernel:
    """Compile a set's kernels."""
    lower, upper = (frozen(contiguous(side)) for side in limits)
    return SetKernel(
        step=address_of(step, call_step),
        jacobian=address_of(jacobian, call_jacobian) if jacobian else 0,
        lower=lower,
        upper=upper,
        radius=float(radius),
        is_box=is_box,
        is_simplex=is_simplex,
        is_ball=is_ball,
        is_l1_ball=is_l1_ball,
        rows=rows,
        is_spectraplex=is_spectraplex,
    )


@inline
def write_pull(slope: Array, l1: float, pull: Array) -> None:
    """What is left of -slope once l1 has had its share. With no set, w(slope) is this over the curvature."""
    for i in range(len(pull)):
        pull[i] = soft_threshold(-slope[i], l1)


@kernel
def keep_on_face(w: Array, diagonal: Array, normal: Array) -> None:
    """Write the `normal` of a Jacobian whose point stays on a face where ||w||_1 is constant."""
    total = lengths(diagonal)[0]
    for i in range(len(w)):
        normal[i] = copysign(diagonal[i], w[i]) / sqrt(total) if total > 0 else 0.0
