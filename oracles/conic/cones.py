"""What the certificate needs of each dual cone: a test, a way in, and a local metric."""

from math import log, sqrt

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit, kernel
from regretlab.oracles.conic.blocks import EXP, NONNEG, POWER, PSD, SOC, ZERO

_ROOT2 = sqrt(2)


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
def stretch(kind: int, alpha: float, y: Array, freedom: float, v: Array, out: Array) -> None:
    """out = H v, where H is close to the barrier's inverse Hessian at y. Short moves in it stay inside."""
    if kind == PSD:
        _sandwich(y, v, out)
        return
    along = 0.0
    for i in range(len(y)):
        along += y[i] * v[i]
    for i in range(len(y)):
        out[i] = freedom * freedom * v[i] if kind == ZERO else along * y[i]
    if kind <= NONNEG:
        return
    margin = _margin(kind, alpha, y)
    if kind == SOC:
        half = margin * (y[0] - margin / 2)
        for i in range(len(y)):
            out[i] += half * (v[i] if i else -v[i])
        return
    # Besides the ray through y: the direction along the boundary, and the one across it.
    if kind == EXP:
        tangent, bend, across = (y[0], y[0] * (log(-y[2] / y[0]) - 1), -y[2]), -y[0], 1
    else:
        tangent, bend, across = (y[0], -y[1], (2 * alpha - 1) * y[2]), alpha * (1 - alpha) * _ceiling(alpha, y), 2
    share = (tangent[0] * v[0] + tangent[1] * v[1] + tangent[2] * v[2]) / (2 + 4 * bend / margin)
    for i in range(3):
        out[i] += share * tangent[i]
    out[across] += margin * margin * v[across]
