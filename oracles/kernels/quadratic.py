"""The inner step of Newton's method with any set and R that have kernels, by a semismooth Newton method on its dual:

    minimise over v  the closed-form objective  +  ||U (v - w)||^2 / 2,  where U'U is the Hessian H.

For a multiplier u, the best v is the proximal step with U'u added to the slope. The dual's gradient is U (v - w) - u,
so the dual is smooth and strongly concave whatever the set. U is (r, d) with r <= d, and u is (r,).
"""

from math import sqrt
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline, spliced, subroutine
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.convex.vectors import add, combine, copy, dot
from regretlab.oracles.closed_form import ClosedForm, jacobian, least_curvature, prox
from regretlab.oracles.kernels.cholesky import cholesky, cholesky_solve

_MOST_PULLS, _MOST_STEPS, _MOST_TRIES = 12, 50, 40  # Of the outer loop, of Newton's method, and of its line search.
_FIRST_PULL, _WEAKENING = 1e-3, 0.05  # The proximal term starts at this share of H's trace, and shrinks by this factor.
# These three are ratios of squared lengths.
_SOLVED = 1e-8  # The dual's gradient, beside the multiplier.
_UNMOVED = 1e-28  # A step, beside the multiplier.
_SETTLED = 1e-5  # The last move of v, beside its whole way from w.
_POINT_ROUNDING, _SLOPE_ROUNDING = 1e-15, 1e-14  # The shares of w and of the slope that may be rounding.


class _Dual(NamedTuple):
    """The dual problem, and where its solution stands."""

    form: ClosedForm
    base: Array  # The slope at u = 0.
    U: Array
    w: Array
    u: Array
    # At u:
    slope: Array
    v: Array
    gradient: Array


@subroutine
def model_minimum(form: ClosedForm, slope: Array, U: Array, w: Array, v: Array, system: Array, work: Array) -> None:
    """Write the minimiser to v. `system`, which is (r, r), and 10 rows of `work` are scratch.

    Where the closed form has little curvature of its own, the proximal point method supplies it: a term
    pull ||v - centre||^2 / 2, which is recentred and weakened until v stays.
    """
    base, u, centre, move = work[0], work[1, : len(U)], work[2], work[3]
    curvature = least_curvature(form)
    # On the simplex a common shift of the slope changes nothing, but would swamp the digits that matter.
    shift = dot(slope, w) if form.region.is_simplex else 0.0
    steepest, trace = form.l1, 0.0
    for k in range(len(w)):
        steepest = max(steepest, abs(slope[k] - shift) if w[k] != 0 else 0.0)
    for k in range(len(U)):
        trace += dot(U[k], U[k])
        u[k] = 0.0
    reach = 1 + sqrt(dot(w, w))
    pull = _FIRST_PULL * trace
    if not curvature > 0:
        pull = max(pull, (sqrt(dot(slope, slope)) + form.l1) / reach, 1e-300)
    copy(w, centre)
    for _ in range(_MOST_PULLS):
        if pull < curvature or not (form.a == 0 or takes_l2(form.regularizer)):
            pull = 0.0
        for k in range(len(w)):
            base[k] = (slope[k] - shift) - pull * centre[k]
        stiffened = ClosedForm(form.region, form.regularizer, form.a, form.l1, form.l2 + pull)
        dual = _Dual(stiffened, base, U=U, w=w, u=u, slope=work[4], v=v, gradient=work[5, : len(U)])
        _maximise(dual, system, work[6:])
        combine(v, -1.0, centre, move)
        last = dot(move, move)
        combine(v, -1.0, w, move)
        whole = dot(move, move)
        rounding = _POINT_ROUNDING * reach + _SLOPE_ROUNDING * steepest / (pull + curvature)
        far_enough = whole > 100 * reach * reach  # The model may have no minimum.
        if pull == 0 or last <= _SETTLED * whole or far_enough or last <= rounding * rounding:
            return
        copy(v, centre)
        pull *= _WEAKENING


@inline
def _evaluate(dual: _Dual, spare: Array) -> None:
    """Bring the slope, v and the gradient up to date with u."""
    copy(dual.base, dual.slope)
    for k in range(len(dual.u)):
        add(dual.u[k], dual.U[k], dual.slope)
    prox(dual.form, dual.slope, dual.v, spare)
    combine(dual.v, -1.0, dual.w, spare)
    for k in range(len(dual.u)):
        dual.gradient[k] = dot(dual.U[k], spare) - dual.u[k]


@spliced
def _maximise(dual: _Dual, system: Array, work: Array) -> None:
    step, spare = work[0, : len(dual.u)], work[1]
    _evaluate(dual, spare)
    for _ in range(_MOST_STEPS):
        if dot(dual.gradient, dual.gradient) <= _SOLVED * dot(dual.u, dual.u):
            return
        _newton_step(dual, system, step, work[1:])
        length = _line_search(dual, step, spare)
        if length * length * dot(step, step) <= _UNMOVED * dot(dual.u, dual.u):
            return


@spliced
def _newton_step(dual: _Dual, system: Array, step: Array, work: Array) -> None:
    """Solve (I + U J U') step = gradient, where -J is the Jacobian of v in the slope."""
    U, rank = dual.U, len(step)
    row, diagonal, normal = work[0], work[1], work[2]
    jacobian(dual.form, dual.slope, dual.v, diagonal, normal)
    U_normal = step
    for k in range(rank):
        U_normal[k] = dot(U[k], normal)
    for k in range(rank):
        for i in range(len(row)):
            row[i] = U[k, i] * diagonal[i]
        for j in range(k, rank):
            system[k, j] = dot(row, U[j]) - U_normal[k] * U_normal[j]
        system[k, k] += 1
    cholesky(system, rank)
    copy(dual.gradient, step)
    cholesky_solve(system, step)


@spliced
def _line_search(dual: _Dual, step: Array, spare: Array) -> float:
    """Move u along the step to where the dual has nearly stopped rising. Returns the length, or 0 on failure."""
    first_rate = dot(dual.gradient, step)
    low, high = 0.0, 1.0
    length, moved = 1.0, 0.0
    for _ in range(_MOST_TRIES):
        add(length - moved, step, dual.u)
        moved = length
        _evaluate(dual, spare)
        rate = dot(dual.gradient, step)
        if rate >= -0.1 * first_rate and (length == 1 or rate <= 0.5 * first_rate):
            return length
        low, high = (length, high) if rate > 0 else (low, length)
        length = (low + high) / 2 if low > 0 else max(high * first_rate / (first_rate - rate), high / 16)
    return 0.0
