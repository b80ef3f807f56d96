"""The kinds of cone, and what the certificate needs of each one's dual: a test, a way in, and a local metric.

    Kind     Rows           Inside the dual cone
    ZERO     1              any y
    NONNEG   1              y > 0
    SOC      any number     y0 > |(y1, y2, ...)|
    PSD      n (n + 1) / 2  Y is positive definite
    EXP      3              y0 < 0 < y2 and y1 > y0 (1 + log(-y2 / y0))
    POWER    3              y0, y1 > 0 and (y0 / alpha)^alpha (y1 / (1 - alpha))^(1 - alpha) > |y2|

These are SCS's conventions. A matrix Y is packed as its lower triangle by columns, times sqrt(2) off the diagonal.

Each public kernel takes one cone's record and vectors of shape (rows,), and touches only that cone's rows. They
run once a cone, so they count no references; only their helpers for matrices allocate.
"""

from math import log, sqrt
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import allocating_subroutine, subroutine

ZERO, NONNEG, SOC, PSD, EXP, POWER = range(6)

_RECORD = np.dtype([("kind", np.int64), ("start", np.int64), ("stop", np.int64), ("alpha", np.float64)])
_ROOT2 = sqrt(2)
_FLATTEST = 1e-11  # Levelling a matrix off at less than this share of its size would leave only rounding.


class Cones(NamedTuple):
    """A product of cones, each on the next `size` rows. All have shape (cones,). An alpha that has no use is 0."""

    kinds: Array
    sizes: Array
    alphas: Array

    @property
    def starts(self) -> Array:
        return np.cumsum(self.sizes) - self.sizes

    @property
    def of_rows(self) -> Array:
        """The cone that each row is in."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def records(self) -> Array:
        """The form that kernels read: each cone's `kind`, its rows from `start` to `stop`, and its `alpha`."""
        records = np.empty(len(self.kinds), _RECORD)
        records["kind"] = self.kinds
        records["start"] = self.starts
        records["stop"] = records["start"] + self.sizes
        records["alpha"] = self.alphas
        return records


@subroutine
def inside(cone: Any, y: Array) -> bool:
    """Whether y is strictly inside the dual cone."""
    if cone.kind == ZERO:
        return True
    y = y[cone.start : cone.stop]
    return _definite(y) if cone.kind == PSD else _margin(cone, y) > 0


@subroutine
def push_inward(cone: Any, distance: float, y: Array) -> None:
    """y += distance e, for a fixed e inside the dual cone: I, (-1, 1, 1), (1, 1, 0), or else (1, 0, ...)."""
    y = y[cone.start : cone.stop]
    if cone.kind == PSD:
        side, diagonal = _side(y), 0
        for j in range(side):
            y[diagonal] += distance
            diagonal += side - j
    elif cone.kind == EXP:
        y[0] -= distance
        y[1] += distance
        y[2] += distance
    elif cone.kind == POWER:
        y[0] += distance
        y[1] += distance
    elif cone.kind != ZERO:
        y[0] += distance


@subroutine
def scaling_point(cone: Any, y: Array, reach: float, out: Array) -> None:
    """The point at which `apply_metric` is taken: y / reach, with its eigenvalues, if it has any, capped at 1.

    A repair moves y by less than `reach`. More room than that would only drown the directions that have little.
    """
    y, out = y[cone.start : cone.stop], out[cone.start : cone.stop]
    if cone.kind == ZERO:
        out[0] = 1.0
    elif cone.kind == NONNEG:
        out[0] = min(y[0] / reach, 1.0)
    elif cone.kind == SOC:  # Its eigenvalues are y0 + length and y0 - length.
        margin = _margin(cone, y)
        length = y[0] - margin
        larger = min((y[0] + length) / reach, 1.0)
        smaller = min(margin / reach, 1.0)
        out[0] = (larger + smaller) / 2
        for i in range(1, len(y)):
            out[i] = (larger - smaller) / 2 * y[i] / length if length > 0 else 0.0
    elif cone.kind == PSD:
        _level_off(y, reach, out)
    else:
        for i in range(len(y)):
            out[i] = y[i] / reach


@subroutine
def apply_metric(cone: Any, point: Array, v: Array, out: Array) -> None:
    """out = H v, where H is close to the inverse Hessian of the dual cone's barrier at p, the `scaling_point`.

    Moves that are short in this metric stay inside the cone, as in Dikin's ellipsoid. For PSD, H V = P V P. Otherwise
    H is pp' / max(|p|^2, 1), for the ray through p, plus terms for the directions that the ray leaves out.
    """
    p, v, out = point[cone.start : cone.stop], v[cone.start : cone.stop], out[cone.start : cone.stop]
    if cone.kind == PSD:
        _congruence(p, v, out)
        return
    along = squares = 0.0
    for i in range(len(p)):
        along += p[i] * v[i]
        squares += p[i] * p[i]
    for i in range(len(p)):
        out[i] = along * p[i] / max(squares, 1.0)
    if cone.kind == SOC:  # Add diag(-1, 1, ..., 1) times half the product of p's eigenvalues.
        margin = _margin(cone, p)
        half_product = margin * (p[0] - margin / 2)
        for i in range(len(p)):
            out[i] += half_product * (v[i] if i else -v[i])
    elif cone.kind in (EXP, POWER):
        _add_boundary_terms(cone, p, v, out)


# The rest take only the cone's own rows.


@subroutine
def _margin(cone: Any, y: Array) -> float:
    """The slack in the dual cone's last inequality. It is positive exactly inside. Not for ZERO or PSD."""
    if cone.kind == NONNEG:
        return y[0]
    if cone.kind == SOC:
        squares = 0.0
        for i in range(1, len(y)):
            squares += y[i] * y[i]
        return y[0] - sqrt(squares)
    if cone.kind == EXP:
        return y[1] - y[0] * (1 + log(-y[2] / y[0])) if y[0] < 0 < y[2] else -1.0
    return _power_mean(cone.alpha, y) - abs(y[2]) if y[0] > 0 and y[1] > 0 else -1.0


@subroutine
def _power_mean(alpha: float, y: Array) -> float:
    """The most that |y2| may be in the dual power cone."""
    return (y[0] / alpha) ** alpha * (y[1] / (1 - alpha)) ** (1 - alpha)


@subroutine
def _add_boundary_terms(cone: Any, p: Array, v: Array, out: Array) -> None:
    """For EXP and POWER: out += (sum of tt' / stiffness + min(margin, 1)^2 ee') v.

    The two tangents t run along the boundary, and are stiffer the nearer and the more curved it is. The axis e
    crosses it.
    """
    alpha, margin = cone.alpha, _margin(cone, p)
    if cone.kind == EXP:
        tangents = (p[0], p[0] * log(-p[2] / p[0]), 0.0), (0.0, p[0], p[2])
        curvature = -p[0]
        across = 1
    else:
        tangents = (p[0], 0.0, alpha * p[2]), (0.0, p[1], (1 - alpha) * p[2])
        curvature = alpha * (1 - alpha) * _power_mean(alpha, p)
        across = 2
    for tangent in tangents:
        stiffness = max(1 + 2 * curvature / margin, tangent[0] ** 2 + tangent[1] ** 2 + tangent[2] ** 2)
        share = (tangent[0] * v[0] + tangent[1] * v[1] + tangent[2] * v[2]) / stiffness
        for i in range(3):
            out[i] += share * tangent[i]
    out[across] += min(margin, 1.0) ** 2 * v[across]


# Packed matrices, of shape (n (n + 1) / 2,).


@subroutine
def _side(packed: Array) -> int:
    return int(sqrt(2 * len(packed)))


@allocating_subroutine
def _unpack(packed: Array) -> Array:
    side, k = _side(packed), 0
    matrix = np.empty((side, side))
    for j in range(side):
        for i in range(j, side):
            matrix[i, j] = matrix[j, i] = packed[k] if i == j else packed[k] / _ROOT2
            k += 1
    return matrix


@allocating_subroutine
def _definite(packed: Array) -> bool:
    """Whether every pivot of Gaussian elimination is positive."""
    matrix = _unpack(packed)
    for k in range(len(matrix)):
        if not matrix[k, k] > 0:
            return False
        for i in range(k + 1, len(matrix)):
            for j in range(k + 1, i + 1):
                matrix[i, j] -= matrix[i, k] * matrix[j, k] / matrix[k, k]
    return True


@allocating_subroutine
def _congruence(p: Array, v: Array, out: Array) -> None:
    """out = P V P."""
    P, V = _unpack(p), _unpack(v)
    PV = np.zeros(P.shape)
    for i in range(len(P)):
        for j in range(len(P)):
            for m in range(len(P)):
                PV[i, j] += P[i, m] * V[j, m]
    k = 0
    for j in range(len(P)):
        for i in range(j, len(P)):
            out[k] = 0.0
            for m in range(len(P)):
                out[k] += PV[i, m] * P[j, m] * (1.0 if i == j else _ROOT2)
            k += 1


@allocating_subroutine
def _level_off(y: Array, reach: float, out: Array) -> None:
    """out = (reach I + Y)^-1 Y, by Gauss-Jordan elimination: Y's eigenvalues over `reach`, levelled off at 1."""
    left, right = _unpack(y), _unpack(y)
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
