"""A subproblem with one loss, as IOL poses: a safeguarded Newton method on its dual, which is the loss's slope s.

Let w(s) be the proximal step with the slope theta + weight s x, and z(s) = x.w(s), which falls as s rises. The answer
is w(s) at the s with s = phi'(z(s)). At any s, the gap of w(s) is what Fenchel's inequality leaves:

    weight * (phi(z) + phi*(s) - s z)
"""

from math import inf
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline, kernel
from regretlab.convex.losses.link import conjugate, derivatives, implicit_slope, slopes
from regretlab.convex.vectors import combine, dot, moments
from regretlab.oracles.accuracy import ROUNDING, enough, strength, unit
from regretlab.oracles.closed_form import ClosedForm, jacobian, prox
from regretlab.oracles.kernels.packed import FAILED, Answer, Outcome, Packed, Workspace

_MOST_STEPS = 200
_SETTLED = 1e-13  # The share of s by which phi'(z) may differ from it, once the step counts as exact.
_AT_A_KINK = 1e4  # A slope whose error would make this many times the gap on a smooth loss is at a kink.
_UNMOVED = 4e-16  # A change of this share of s is two units in its last place.
_PATIENCE = 8  # Newton's steps must halve the bracket this often, or a bisection does.


class _Bracket(NamedTuple):
    """An interval that holds the best slope. An end that has not been tried may itself be the answer."""

    low: float
    high: float
    tried_low: bool
    tried_high: bool


@kernel
def implicit(problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace) -> Outcome:
    """Without curvature w(s) is not continuous, so this declines such a problem."""
    s = derivatives(problem.link, problem.y[0], dot(problem.X[0], start))[1]
    return implicit_from(s, problem, delta, start, answer, workspace)


@inline
def implicit_from(
    s: float, problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace
) -> Outcome:
    """The method, from one of the loss's slopes."""
    form, link = problem.form, problem.link
    if not form.a + form.l2 > 0:
        return FAILED
    x, y, weight = problem.X[0], problem.y[0], problem.scale * problem.weights[0]
    w = answer.point
    low, high = slopes(link, y)
    bracket, width = _Bracket(low, high, False, False), inf
    if not abs(s) < inf:
        s = min(max(-1.0, low), high)
    last_s = last_z = 0.0
    near = dot(x, start) if link.minorant else 0.0  # About where phi has the slope s.

    for iteration in range(1, min(_MOST_STEPS, workspace.budget) + 1):
        combine(problem.theta, weight * s, x, answer.slope)
        minimum, size = prox(form, answer.slope, w, answer.mirror)
        z, z_size, _, _ = moments(x, w)
        value, slope_at_z, bend = derivatives(link, y, z)
        dual = conjugate(link, y, s, near)
        excess = weight * max(value + dual - s * z, 0.0)
        rounding = ROUNDING * (size + weight * (abs(value) + abs(dual) + abs(s * z)))
        if link.rough and value < inf and abs(slope_at_z) < inf:
            rounding += ROUNDING * weight * z_size * max(abs(slope_at_z), abs(s))
        # At a kink s may be tiny, while the rounding of x.w is felt at the full slope.
        blur = ROUNDING / 8 * z_size if link.kinked else 0.0
        gap = excess + rounding + weight * blur if value < inf else inf

        # A smooth loss's gap is the square of its error, so an exact step goes on until the slope settles.
        settled = link.kinked or abs(slope_at_z - s) <= _SETTLED * abs(s)
        settled = settled or (link.rough and weight * (slope_at_z - s) ** 2 > _AT_A_KINK * bend * rounding)
        if gap < inf and ((excess <= rounding and settled) or abs(z - y) < blur):
            return Outcome(gap, gap, minimum, True, iteration)
        if gap <= delta:
            return Outcome(gap, 0.0, minimum, True, iteration)

        rising = slope_at_z > s
        bracket = _narrowed(bracket, s, rising)
        if form.region.jacobian:
            fall = weight * _fall(form, x, answer, workspace.vectors)
        else:  # A secant, after a first step that ignores the set.
            fall = weight * dot(x, x) / (form.a + form.l2) if iteration == 1 else max((last_z - z) / (s - last_s), 0.0)
        last_s, last_z = s, z
        guess = implicit_slope(link, y, s, z, fall)
        if abs(guess - s) <= _UNMOVED * abs(s):
            break
        trusted = _holds(bracket, guess)
        if iteration % _PATIENCE == 0:
            trusted = trusted and bracket.high - bracket.low <= width / 2
            width = bracket.high - bracket.low
        if not trusted:
            guess = _bisected(bracket, s, rising)
            if not bracket.low < guess < bracket.high:
                break
        s, near = guess, z - fall * (guess - s) if trusted and fall < inf else z

    pull = strength(form.a + form.l2, answer.mirror, w, problem.theta, start)
    scale = min(unit(rounding / ROUNDING, pull, len(w) + 1), 1.0)
    return Outcome(gap, enough(scale, rounding + weight * blur) if gap < inf else 0.0, minimum, True, iteration)


@inline
def _fall(form: ClosedForm, x: Array, answer: Answer, work: Array) -> float:
    """How fast x.w falls as the closed form's slope moves along x."""
    diagonal, normal = work[0], work[1]
    jacobian(form, answer.slope, answer.point, diagonal, normal)
    for i in range(len(x)):
        diagonal[i] *= x[i]
    return max(dot(diagonal, x) - dot(normal, x) ** 2, 0.0)


@inline
def _narrowed(bracket: _Bracket, s: float, rising: bool) -> _Bracket:
    if rising:
        return _Bracket(s, bracket.high, True, bracket.tried_high)
    return _Bracket(bracket.low, s, bracket.tried_low, True)


@inline
def _holds(bracket: _Bracket, s: float) -> bool:
    above = bracket.low < s or (bracket.low == s > -inf and not bracket.tried_low)
    below = s < bracket.high or (s == bracket.high < inf and not bracket.tried_high)
    return above and below


@inline
def _bisected(bracket: _Bracket, s: float, rising: bool) -> float:
    """The bracket's middle; or, while it is open on one side, a slope about five times as far out."""
    if bracket.high - bracket.low < inf:
        return (bracket.low + bracket.high) / 2
    return s + (1 + 4 * abs(s)) * (1 if rising else -1)
