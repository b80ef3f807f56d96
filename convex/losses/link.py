"""A loss of one row as compiled code sees it: a convex function phi(z; y) of the prediction z = x.w.

A loss describes its phi as `Kinked` or `Smooth`. Each of its kernels takes the loss's one `parameter`, such as
Huber's threshold, and the target y. The solvers read the result, a `Link`, through the functions at the end.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, nan
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import Address, FrozenVector, Vector, address_of, inline, jit, kernel, prototype, shared
from regretlab.convex.vectors import distances, dot

_MISTAKE = 1e-9  # A share of their terms by which two forms of a loss differ only through a mistake.
_PROBE = 1e-3  # How far to either side a tangent is tested.


class Link(NamedTuple):
    """A loss's kernels, and what the solvers may assume of it.

    Attributes:
        slopes, derivatives, conjugate, implicit_slope: Kernels that fit the prototypes below. A kinked link has
            only the first.
        parameter: Their first argument.
        kinked: Whether phi is linear on either side of z = y, where it is 0.
        linear, parabola: Whether phi is a polynomial of degree 1, or of degree 2. Sums of those can be kept whole.
        spring: If not 0, the loss is spring ||w - x||^2 / 2, and phi is only its part that is linear in w.
        multiclass: If not 0, the loss is no function of x.w, as when w gives each class a score. There is then no phi,
            but only this kernel.
        minorant: If not 0, phi is a user's formula, and y only says which. This kernel then stands in for the
            conjugate and the implicit slope.
        rough: Whether such a phi may have kinks. Where they are is not known.
        piecewise: Whether a rough phi is piecewise linear, so that pieces.py can find them.
    """

    slopes: Address
    derivatives: Address = 0
    conjugate: Address = 0
    implicit_slope: Address = 0
    parameter: float = 0.0
    kinked: bool = False
    linear: bool = False
    parabola: bool = False
    spring: float = 0.0
    multiclass: Address = 0
    minorant: Address = 0
    rough: bool = False
    piecewise: bool = False


@prototype
def call_slopes(address: Address, parameter: float, y: float) -> tuple[float, float]:
    """The least and the largest slope of phi. Either may be infinite."""
    raise NotImplementedError


@prototype
def call_derivatives(address: Address, parameter: float, y: float, z: float) -> tuple[float, float, float]:
    """phi(z), phi'(z) and phi''(z). Outside its domain phi is infinite."""
    raise NotImplementedError


@prototype
def call_conjugate(address: Address, parameter: float, y: float, slope: float) -> float:
    """phi*(slope), the largest value of slope z - phi(z), for one of phi's slopes."""
    raise NotImplementedError


@prototype
def call_implicit_slope(address: Address, parameter: float, y: float, z: float, fall: float) -> float:
    """The s that solves s = phi'(z - fall s), for fall >= 0: the slope at which an implicit step from z ends."""
    raise NotImplementedError


@prototype
def call_multiclass(address: Address, x: FrozenVector, y: float, w: Vector, gradient: Vector) -> float:
    """`loss_at`, where w and the gradient have len(x) entries for each class. It is NaN if y is not among those."""
    raise NotImplementedError


@prototype
def call_minorant(
    address: Address, y: float, z: float, centre: float, softness: float
) -> tuple[float, float, float, float]:
    """phi(z), and an affine minorant of phi: its slope s, the derivative of s in z, and its value at z.

    The slope solves s = phi'(z - softness (s - centre)). With infinite softness it is `centre`, and if phi has no such
    minorant then the value is -infinity.
    """
    raise NotImplementedError


@dataclass(frozen=True)
class Kinked:
    """phi(z) = max(low (z - y), high (z - y)), where the kernel `slopes` gives low <= 0 <= high."""

    slopes: Callable[..., Any]

    def __call__(self, parameter: float) -> Link:
        return Link(address_of(self.slopes, call_slopes), parameter=float(parameter), kinked=True)


@dataclass(frozen=True)
class Smooth:
    """A differentiable phi, by kernels that fit the prototypes of the same names.

    Without `implicit_slope`, Newton's method finds it. `degree` is given where phi is a polynomial.
    """

    slopes: Callable[..., Any]
    derivatives: Callable[..., Any]
    conjugate: Callable[..., Any]
    implicit_slope: Callable[..., Any] | None = None
    degree: int | None = None

    def __call__(self, parameter: float) -> Link:
        return Link(
            slopes=address_of(self.slopes, call_slopes),
            derivatives=address_of(self.derivatives, call_derivatives),
            conjugate=address_of(self.conjugate, call_conjugate),
            implicit_slope=0 if self.implicit_slope is None else address_of(self.implicit_slope, call_implicit_slope),
            parameter=float(parameter),
            linear=self.degree == 1,
            parabola=self.degree == 2,
        )


@shared
def has_kinks(link: Link) -> bool:
    return link.kinked or link.rough


@inline
def slopes(link: Link, y: float) -> tuple[float, float]:
    """The interval in which phi's slopes lie."""
    return call_slopes(link.slopes, link.parameter, y)


@inline
def derivatives(link: Link, y: float, z: float) -> tuple[float, float, float]:
    """phi and its first two derivatives. At a kink the slope is 0."""
    if not link.kinked:
        return call_derivatives(link.derivatives, link.parameter, y, z)
    low, high = slopes(link, y)
    slope = high if z > y else low if z < y else 0.0
    return slope * (z - y), slope, 0.0


@inline
def conjugate(link: Link, y: float, slope: float, near: float = 0.0) -> float:
    """phi* at one of phi's slopes, so that phi(z) >= slope z - phi*(slope) for every z. A search starts `near` a z."""
    if link.minorant:
        return slope * near - call_minorant(link.minorant, y, near, slope, inf)[3]
    return slope * y if link.kinked else call_conjugate(link.conjugate, link.parameter, y, slope)


@inline
def implicit_slope(link: Link, y: float, slope: float, z: float, fall: float) -> float:
    """The s that solves s = phi'(z - fall (s - slope)); or, with no closed form, a Newton step from `slope` to it."""
    if link.kinked:
        low, high = slopes(link, y)
        return min(max((z + fall * slope - y) / fall, low), high)
    if link.minorant:
        return call_minorant(link.minorant, y, z, slope, fall)[1]
    if link.implicit_slope:
        return call_implicit_slope(link.implicit_slope, link.parameter, y, z + fall * slope, fall)
    _, first, second = derivatives(link, y, z)
    return slope + (first - slope) / (1 + fall * second)


@inline
def loss_at(link: Link, x: Array, y: float, w: Array, gradient: Array) -> float:
    """One row's loss at w. Writes its subgradient there, unless `gradient` is empty. The arrays have shape (d,).

    If a subgradient is asked for where there is none, the value is not finite.
    """
    if link.multiclass:
        return call_multiclass(link.multiclass, x, y, w, gradient)
    if link.spring:
        for i in range(len(gradient)):
            gradient[i] = link.spring * (w[i] - x[i])
        return link.spring / 2 * distances(w, x)[1]
    value, slope, _ = derivatives(link, y, dot(x, w))
    for i in range(len(gradient)):
        gradient[i] = slope * x[i]
    return value if abs(slope) < inf or not len(gradient) else nan


@jit
def values_and_slopes(link: Link, y: Array, z: Array) -> tuple[Array, Array]:
    """phi and phi' for each of n targets and predictions."""
    values, first = np.empty(len(z)), np.empty(len(z))
    for row in range(len(z)):
        values[row], first[row], _ = derivatives(link, y[row], z[row])
    return values, first


def disagreement(link: Link, y: float, z: float, formed: float, value: float) -> str | None:
    """What is wrong with a user's link at z, where it gives this `value`, and their CVXPY form gives `formed`."""
    if not np.isfinite([value, formed]).all():
        return None
    if abs(value - formed) > _MISTAKE * (abs(value) + abs(z) + abs(y)):
        return f"its value is {value:.6g}, but the form's is {formed:.6g}"
    if link.spring:
        return None
    slope, dual, low, high, below, above = _probe(link, y, z)
    slack = _MISTAKE * (abs(value) + abs(slope * z) + abs(slope))
    if not low <= slope <= high:
        return f"its slope {slope:.6g} is not between those that `slopes` gives"
    if min(below - (value - slope * _PROBE), above - (value + slope * _PROBE)) < -slack:
        return f"its slope {slope:.6g} is not the derivative of its value"
    if not abs(value + dual - slope * z) <= slack:
        return f"its conjugate is {dual:.6g}, but slope z - phi(z) is {slope * z - value:.6g}"
    return None


@kernel
def _probe(link: Link, y: float, z: float) -> tuple[float, float, float, float, float, float]:
    """The slope at z, its conjugate, the least and the largest slope, and phi on either side."""
    slope = derivatives(link, y, z)[1]
    low, high = slopes(link, y)
    below, above = derivatives(link, y, z - _PROBE)[0], derivatives(link, y, z + _PROBE)[0]
    return slope, conjugate(link, y, slope), low, high, below, above
