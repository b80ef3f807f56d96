"""The closed-form part of every subproblem:

    minimise  <slope, w> + a R(w) + l1 ||w||_1 + l2 ||w||^2 / 2  over a simple set.

Every route bounds the rest of the objective below by an affine function, a minorant, and adds its slope to this one.
So this minimum is the lower bound behind every certificate. Vectors have shape (d,), and `work` has rows of that shape.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array, contiguous
from regretlab.convex.jit import Matrix, Vector, inline, kernel, subroutine, unchecked
from regretlab.convex.parts import brings_kernel
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.regularizers import kernel as regularizers
from regretlab.convex.regularizers.kernel import EUCLIDEAN, RegularizerKernel, takes_l2
from regretlab.convex.sets import Set, SimpleSet, Space
from regretlab.convex.sets import kernel as sets
from regretlab.convex.sets.kernel import SetKernel, keep_on_face
from regretlab.convex.vectors import combine, copy, dot, least, moments, weighted_squares
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.agreement import require_agreement
from regretlab.oracles.subproblem import Subproblem

_EUCLIDEAN_R = Euclidean()


class Minimum(NamedTuple):
    """The least value, or -inf; the total size of its terms; the minimiser; and R's gradient there."""

    value: float
    size: float
    point: Array
    mirror: Array


class ClosedForm(NamedTuple):
    """Everything in the objective above but the slope. Unless R `takes_l2`, it needs l2 = 0 or a = 0."""

    region: SetKernel
    regularizer: RegularizerKernel
    a: float
    l1: float
    l2: float

    def minimum(self, slope: Array) -> Minimum:
        w, mirror = np.empty(len(slope)), np.empty(len(slope))
        value, size = unchecked(_prox)(self, contiguous(slope), w, mirror)
        return Minimum(value, size, w, mirror)


def closed_form(domain: Set, regularizer: BaseRegularizer, a: float, l1: float, l2: float) -> ClosedForm | None:
    """These terms for the kernels, or None if together they have no closed form."""
    region = domain.kernel()
    compiled = None if region is None else _kernel_on(domain, region, regularizer if a else _EUCLIDEAN_R)
    if region is None or compiled is None or (l2 and not takes_l2(compiled)) or (l1 and region.rows):
        return None
    return ClosedForm(region, compiled, a, l1, l2)


def kernel_form(
    domain: Set, regularizer: BaseRegularizer, a: float, penalty: BasePenalty, b: float
) -> ClosedForm | None:
    """a R + b r over the set, if the kernels can take all of it."""
    if b and penalty.functions:
        return None
    return closed_form(domain, regularizer, a, b * penalty.l1, b * penalty.l2)


def closed_part(problem: Subproblem, around: SimpleSet) -> ClosedForm:
    """As many of a subproblem's terms as have a closed form over a simple set around its domain.

    The others have the weight 0 here, and are left to a dual answer.
    """
    region = around.kernel()
    if region is None:
        around = Space(around.dim)
        region = around.kernel()
    l1, l2 = 0.0 if region.rows else problem.b * problem.penalty.l1, problem.b * problem.penalty.l2
    compiled = _kernel_on(around, region, problem.regularizer if problem.a else _EUCLIDEAN_R)
    if compiled is None:
        return ClosedForm(region, EUCLIDEAN, 0.0, l1, l2)
    return ClosedForm(region, compiled, problem.a, l1, l2 if takes_l2(compiled) else 0.0)


def _kernel_on(domain: Set, region: SetKernel, R: BaseRegularizer) -> RegularizerKernel | None:
    """R's kernel on the set. If either kernel is a user's, the two are first tested."""
    compiled = R.kernel(region)
    if brings_kernel(type(domain)) or (compiled is not None and brings_kernel(type(R))):
        tested, used = (_EUCLIDEAN_R, EUCLIDEAN) if compiled is None else (R, compiled)
        form = ClosedForm(region, used, a=1.0, l1=0.0, l2=0.0)
        require_agreement(
            domain, tested, (region.step, used.step), lambda slope, l1: form._replace(l1=l1).minimum(slope)
        )
    return compiled


@inline
def is_quadratic(form: ClosedForm) -> bool:
    """Whether a R is only a curvature, so that the set's own step solves the problem."""
    return form.regularizer.euclidean or form.a == 0


@inline
def least_curvature(form: ClosedForm) -> float:
    """That of a R + l2 ||w||^2 / 2 in any direction. An R that is no sum of squares counts as Euclidean."""
    diagonal = form.regularizer.diagonal
    return form.a * (least(diagonal) if len(diagonal) else 1.0) + form.l2


@inline
def regularizer_value(form: ClosedForm, w: Array) -> tuple[float, float]:
    """a R(w), and the total size of its terms."""
    if is_quadratic(form):
        value = size = dot(w, w) / 2
    elif len(form.regularizer.diagonal):
        value = size = weighted_squares(form.regularizer.diagonal, w) / 2
    else:
        value, size = regularizers.call_value(form.regularizer.value, form.regularizer.parameter, w)
    return form.a * value, form.a * size


@inline
def objective(form: ClosedForm, slope: Array, w: Array) -> tuple[float, float]:
    """The objective at w, and the total size of its terms, on which rounding is charged."""
    linear, linear_size, mass, squares = moments(slope, w)
    if is_quadratic(form):
        rest = form.l1 * mass + (form.l2 + form.a) * squares / 2
        return linear + rest, linear_size + rest
    value, size = regularizer_value(form, w)
    penalty = form.l1 * mass + form.l2 * squares / 2
    return linear + penalty + value, linear_size + penalty + size


@inline
def prox(form: ClosedForm, slope: Array, w: Array, mirror: Array) -> tuple[float, float]:
    """The proximal step. Writes the minimiser to w, and if a > 0, R's gradient there to `mirror`.

    Returns the minimum, or -inf where there is none, and the total size of its terms.
    """
    region = form.region
    if is_quadratic(form):
        sets.call_step(region.step, region, slope, form.a + form.l2, form.l1, w, mirror)
        copy(w, mirror)
        minimum, size = objective(form, slope, w)
    else:
        minimum, size = _mirror_step(form, slope, w, mirror)
    return (minimum, size) if size < inf else (-inf, 0.0)


@kernel
def _prox(form: ClosedForm, slope: Vector, w: Vector, mirror: Vector) -> tuple[float, float]:
    return prox(form, slope, w, mirror)


@inline
def jacobian(form: ClosedForm, slope: Array, w: Array, diagonal: Array, normal: Array) -> None:
    """Given the minimiser w, write its Jacobian in the slope as -(diag(diagonal) - normal normal')."""
    region = form.region
    if is_quadratic(form):
        sets.call_jacobian(region.jacobian, region, slope, form.a + form.l2, form.l1, w, diagonal, normal)
    else:
        _mirror_jacobian(form, slope, w, diagonal, normal)


# Written out in their callers, these two would slow a Euclidean implicit step by a fifth.


@subroutine
def _mirror_step(form: ClosedForm, slope: Array, w: Array, mirror: Array) -> tuple[float, float]:
    region, R, a, l1, l2 = form
    if len(R.diagonal):
        return regularizers.call_diagonal_step(R.step, R.diagonal, region, slope, a, l1, l2, w, mirror)
    return regularizers.call_step(R.step, R.parameter, region, slope, a, l1, w, mirror)


@subroutine
def _mirror_jacobian(form: ClosedForm, slope: Array, w: Array, diagonal: Array, normal: Array) -> None:
    region, R, a, l1, l2 = form
    if len(R.diagonal):
        regularizers.call_diagonal_jacobian(R.jacobian, R.diagonal, region, slope, a, l1, l2, w, diagonal, normal)
        return
    sets.call_jacobian(region.jacobian, region, slope, a + l2, l1, w, diagonal, normal)
    regularizers.call_inverse_curvature(R.inverse_curvature, R.parameter, w, diagonal)
    if region.is_simplex:
        keep_on_face(w, diagonal, normal)


@kernel
def residual_bound(
    form: ClosedForm, slope: Vector, a: float, w: Vector, mirror: Vector, headroom: float, work: Matrix
) -> float:
    """E of bound C: a number such that f(u) >= f(w) + a D_R(u, w) - E for every u in the set.

    Let <slope, u> + offset be a minorant of all of f but a R and the form's penalty. Then f(u) - a D_R(u, w) is at
    least the form's objective with R replaced by its tangent at w, whose minimum is one more proximal step.

    Args:
        a, mirror: R's weight, and its gradient at w. R itself need not have a closed form.
        headroom: f(w) - a R(w) - offset.
        work: Three rows.
    """
    if not form.regularizer.tangent_at_zero and least(w) <= 0:
        return inf  # R has no tangent there, and `mirror` is only a stand-in.
    tangent_slope = work[0]
    combine(slope, a, mirror, tangent_slope)
    without_R = ClosedForm(form.region, form.regularizer, 0.0, form.l1, form.l2)
    minimum, size = prox(without_R, tangent_slope, work[1], work[2])
    bound = headroom - (minimum - a * dot(mirror, w) - ROUNDING * size)
    return max(bound, 0.0) if bound == bound else inf
