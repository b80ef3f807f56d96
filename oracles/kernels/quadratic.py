"""The closed-form objective plus a quadratic model of the losses: the inner step of Newton's method."""

from math import sqrt

from regretlab.convex.arrays import Array
from regretlab.convex.jit import kernel
from regretlab.convex.vectors import add, combine, copy, dot
from regretlab.oracles.kernels.prox import EUCLIDEAN, REGULARIZER, SET, SIMPLEX, prox, sensitivity


@kernel
def cholesky(matrix: Array, size: int) -> None:
    """Overwrite the leading block's upper triangle with U, where U'U is that block. A dependent row becomes zero."""
    for k in range(size):
        row, original = matrix[k], matrix[k, k]
        for j in range(k):
            factor, above = matrix[j, k], matrix[j]
            for i in range(k, size):
                row[i] -= factor * above[i]
        scale = 1 / sqrt(row[k]) if row[k] > 1e-15 * original else 0.0
        for i in range(size):
            row[i] = row[i] * scale if i >= k else 0.0


@kernel
def cholesky_solve(U: Array, b: Array) -> None:
    """Overwrite b with the solution of U'U x = b."""
    for k in range(len(b)):
        b[k] = b[k] / U[k, k] if U[k, k] > 0 else 0.0
        for i in range(k + 1, len(b)):
            b[i] -= U[k, i] * b[k]
    for k in range(len(b) - 1, -1, -1):
        b[k] = (b[k] - dot(U[k, k + 1 : len(b)], b[k + 1 :])) / U[k, k] if U[k, k] > 0 else 0.0


@kernel
def _ascent(geo: Array, a: float, l1: float, l2: float, U: Array, w: Array, v: Array, u: Array, work: Array) -> None:
    """The primal point v of the multiplier u, and the dual's gradient U (v - w) - u."""
    base, slope, gradient, spare = work[0], work[1], work[2], work[3]
    copy(base, slope)
    for k in range(len(w)):
        add(u[k], U[k], slope)
    prox(geo, slope, a, l1, l2, v, spare)
    combine(v, -1.0, w, spare)
    for k in range(len(w)):
        gradient[k] = dot(U[k], spare) - u[k]


@kernel
def _maximise(
    geo: Array, a: float, l1: float, l2: float, U: Array, w: Array, v: Array, u: Array, system: Array, work: Array
) -> None:
    """Semismooth Newton on the dual, which is smooth and strongly concave whatever the set."""
    slope, gradient, spare, diagonal, normal, step = work[1], work[2], work[3], work[4], work[5], work[6]
    _ascent(geo, a, l1, l2, U, w, v, u, work)
    for _ in range(50):
        before = dot(gradient, gradient)
        if before <= 1e-8 * dot(u, u):
            return
        sensitivity(geo, slope, a, l1, l2, v, diagonal, normal)
        for k in range(len(w)):
            step[k] = dot(U[k], normal)
        for k in range(len(w)):
            for i in range(len(w)):
                spare[i] = U[k, i] * diagonal[i]
            for j in range(k, len(w)):
                system[k, j] = dot(spare, U[j]) - step[k] * step[j]
            system[k, k] += 1
        cholesky(system, len(w))
        copy(gradient, step)
        cholesky_solve(system, step)
        rise = dot(gradient, step)
        low, high, length, moved = 0.0, 1.0, 1.0, 0.0
        for _ in range(40):
            add(length - moved, step, u)
            moved = length
            _ascent(geo, a, l1, l2, U, w, v, u, work)
            left = dot(gradient, step)
            if left >= -0.1 * rise and (length == 1 or left <= 0.5 * rise):
                break
            low, high = (length, high) if left > 0 else (low, length)
            length = (low + high) / 2 if low > 0 else max(high * rise / (rise - left), high / 16)
        else:
            return
        if moved * moved * dot(step, step) <= 1e-28 * dot(u, u):
            return


@kernel
def model_minimum(
    geo: Array, slope: Array, a: float, l1: float, l2: float, w: Array, v: Array, squares: Array, work: Array
) -> None:
    """Write to v the minimiser with (v - w)'H(v - w)/2 added, where H is the upper triangle of squares[0].

    Where the closed-form part has little curvature of its own, a shrinking proximal term supplies it.
    """
    U, u, centre, spare = squares[0], work[7], work[8], work[3]
    # On the simplex a common shift of the slope changes nothing, but would swamp the digits that matter.
    shift, size = dot(slope, w) if geo[0, SET] == SIMPLEX else 0.0, l1
    for k in range(len(w)):
        size = max(size, abs(slope[k] - shift) if w[k] != 0 else 0.0)
    trace, reach = 0.0, 1 + sqrt(dot(w, w))
    for k in range(len(w)):
        trace, u[k] = trace + U[k, k], 0.0
    cholesky(U, len(w))
    copy(w, centre)
    rho = 1e-3 * trace if a + l2 > 0 else max(1e-3 * trace, (sqrt(dot(slope, slope)) + l1) / reach, 1e-300)
    for _ in range(12):
        if rho < a + l2 or (a > 0 and geo[0, REGULARIZER] != EUCLIDEAN):
            rho = 0.0
        for k in range(len(w)):
            work[0, k] = (slope[k] - shift) - rho * centre[k]
        _maximise(geo, a, l1, l2 + rho, U, w, v, u, squares[1], work)
        combine(v, -1.0, centre, spare)
        last = dot(spare, spare)
        combine(v, -1.0, w, spare)
        whole = dot(spare, spare)
        noise = 1e-15 * reach + 1e-14 * size / (rho + a + l2)
        if rho == 0 or last <= 1e-5 * whole or whole > 100 * reach * reach or last <= noise * noise:
            return
        copy(v, centre)
        rho *= 0.05
