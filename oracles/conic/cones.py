"""What the certificate needs of each dual cone: a test, a way in, and a local metric."""

from math import log, sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit, kernel
from regretlab.oracles.conic.blocks import EXP, NONNEG, POWER, PSD, SOC, ZERO

_ROOT2 = sqrt(2)
_FLATTEST = 1e-11  # Levelling a matrix off at less than this share of its size would leave only rounding.


@jit
def _matrix(packed: Array) -> Array:
    side, k = int(sqrt(2 * len(packed))), 0
    matrix = np.empty((side, side))
    for j in range(side):
        for i in range(j, side):
            matrix[i, j] = matrix[j, i] = packed[k] if i == j else packed[k] / _ROOT2
            k += 1
    return matrix


@jit
def _definite(packed: Array) -> bool:
    matrix = _matrix(packed)
    for k in range(len(matrix)):
        if not matrix[k, k] > 0:
            return False
        for i in range(k + 1, len(matrix)):
            for j in range(k + 1, i + 1):
                matrix[i, j] -= matrix[i, k] * matrix[j, k] / matrix[k, k]
    return True


@jit
def _sandwich(y: Array, v: Array, out: Array) -> None:
    """out = Y V Y."""
    Y, V, k = _matrix(y), _matrix(v), 0
    half = np.zeros(Y.shape)
    for i in range(len(Y)):
        for j in range(len(Y)):
            for m in range(len(Y)):
                half[i, j] += Y[i, m] * V[j, m]
    for j in range(len(Y)):
        for i in range(j, len(Y)):
            out[k] = 0.0
            for m in range(len(Y)):
                out[k] += half[i, m] * Y[j, m] * (1.0 if i == j else _ROOT2)
            k += 1


@kernel
def _ceiling(alpha: float, y: Array) -> float:
    return (y[0] / alpha) ** alpha * (y[1] / (1 - alpha)) ** (1 - alpha)


@kernel
def _margin(kind: int, alpha: float, y: Array) -> float:
    """Positive exactly inside the dual cone."""
    if kind == NONNEG:
        return y[0]
    if kind == SOC:
        squares = 0.0
        for i in range(1, len(y)):
            squares += y[i] * y[i]
        return y[0] - sqrt(squares)
    if kind == EXP:
        return y[1] - y[0] * (1 + log(-y[2] / y[0])) if y[0] < 0 < y[2] else -1.0
    return _ceiling(alpha, y) - abs(y[2]) if y[0] > 0 and y[1] > 0 else -1.0


@jit
def inside(kind: int, alpha: float, y: Array) -> bool:
    return kind == ZERO or (_definite(y) if kind == PSD else _margin(kind, alpha, y) > 0)


@kernel
def push(kind: int, distance: float, y: Array) -> None:
    """Add a multiple of a point inside the dual cone."""
    if kind == PSD:
        side, k = int(sqrt(2 * len(y))), 0
        for j in range(side):
            y[k] += distance
            k += side - j
    elif kind == EXP:
        y[0], y[1], y[2] = y[0] - distance, y[1] + distance, y[2] + distance
    elif kind != ZERO:
        y[0] += distance
        if kind == POWER:
            y[1] += distance


@jit
def _flatten(y: Array, reach: float, out: Array) -> None:
    """out = (reach I + Y)^-1 Y, by Gauss-Jordan elimination: Y's eigenvalues over `reach`, levelled off at 1."""
    left, right = _matrix(y), _matrix(y)
    for i in range(len(left)):
        reach = max(reach, _FLATTEST * right[i, i])
    for i in range(len(left)):
        left[i, i] += reach
    for k in range(len(left)):
        for i in range(len(left)):
            factor = left[i, k] / left[k, k] if i != k else 0.0
            for j in range(len(left)):
                left[i, j] -= factor * left[k, j]
                right[i, j] -= factor * right[k, j]
    k = 0
    for j in range(len(left)):
        for i in range(j, len(left)):
            out[k] = (right[i, j] / left[i, i] + right[j, i] / left[j, j]) / (2.0 if i == j else _ROOT2)
            k += 1


@jit
def room(kind: int, y: Array, reach: float, out: Array) -> None:
    """The point whose metric `stretch` uses: y in units of `reach`, with no direction given more room than 1.

    A repair moves y by less than `reach`. More room than that would only drown the directions that have little.
    """
    if kind == PSD:
        _flatten(y, reach, out)
    elif kind == SOC:
        margin = _margin(kind, 0.0, y)
        length = y[0] - margin
        far, near = min((y[0] + length) / reach, 1.0), min(margin / reach, 1.0)
        for i in range(1, len(y)):
            out[i] = (far - near) / 2 * y[i] / length if length > 0 else 0.0
        out[0] = (far + near) / 2
    else:
        for i in range(len(y)):
            out[i] = 1.0 if kind == ZERO else min(y[i] / reach, 1.0) if kind == NONNEG else y[i] / reach


@jit
def stretch(kind: int, alpha: float, y: Array, v: Array, out: Array) -> None:
    """out = H v, where H is close to the barrier's inverse Hessian at y from `room`. Short moves in it stay inside."""
    if kind == PSD:
        _sandwich(y, v, out)
        return
    along = squares = 0.0
    for i in range(len(y)):
        along, squares = along + y[i] * v[i], squares + y[i] * y[i]
    for i in range(len(y)):
        out[i] = along * y[i] / max(squares, 1.0)
    if kind <= NONNEG:
        return
    margin = _margin(kind, alpha, y)
    if kind == SOC:
        half = margin * (y[0] - margin / 2)
        for i in range(len(y)):
            out[i] += half * (v[i] if i else -v[i])
        return
    # Besides the ray through y: two directions along the boundary, and the one across it.
    if kind == EXP:
        tangents, bend, across = ((y[0], y[0] * log(-y[2] / y[0]), 0.0), (0.0, y[0], y[2])), -y[0], 1
    else:
        tangents = (y[0], 0.0, alpha * y[2]), (0.0, y[1], (1 - alpha) * y[2])
        bend, across = alpha * (1 - alpha) * _ceiling(alpha, y), 2
    for tangent in tangents:
        stiffness = max(1 + 2 * bend / margin, tangent[0] ** 2 + tangent[1] ** 2 + tangent[2] ** 2)
        share = (tangent[0] * v[0] + tangent[1] * v[1] + tangent[2] * v[2]) / stiffness
        for i in range(3):
            out[i] += share * tangent[i]
    out[across] += min(margin, 1.0) ** 2 * v[across]
