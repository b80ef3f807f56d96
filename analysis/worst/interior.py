"""A primal-dual interior-point method for: maximise c(G, z) subject to A(G, z) <= b, with G semidefinite.

It takes the HKM direction with Mehrotra's predictor and corrector. A general solver treats each row of A as a matrix.
Here a row is a few inner products, so an entry of the Newton system costs a few multiplications.

The numbers z are at most 1 in any game, so z + 2 is kept positive and no variable is free. Nothing here is trusted:
solving.py checks what it gives.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from regretlab.analysis.worst.matrices import Rows, Values
from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit

_SHIFT = 2.0  # Added to z.
_MOST_ITERATIONS = 80
_UNDER_WAY = 0.25  # No row joins until the gap is this share of the value: earlier points violate nearly all.
_CLOSING = 0.5  # When one row is violated, any whose slack has shrunk to this share in the step joins too.
_LEAST_SLACK = 0.3  # A row joins with at least this multiple of the root of the mean gap as its slack.
_CAUTIOUS, _BOLD = 0.9, 0.99  # The share of the way to the boundary, after the shortest predictor and a full one.
_RIDGES = (0.0, 1e-14, 1e-12, 1e-10)  # Shares of its diagonal that are added to a Newton system until it factors.


class Iterate(NamedTuple):
    """A point of the path: its values, the multipliers of A's rows, and its duality gap plus its infeasibility."""

    values: Values
    y: Array
    error: float


class _Point(NamedTuple):
    """The primal variables and the dual ones, or a step in them.

    Attributes:
        G, S: The Gram matrix and its multiplier, (n, n).
        x, s: The shifted numbers and then the rows' slacks, (k + m,); and their multipliers, which end with y.
    """

    G: Array
    x: Array
    S: Array
    s: Array

    @property
    def gap(self) -> float:
        return float(np.vdot(self.G, self.S) + self.x @ self.s)

    @property
    def mean_gap(self) -> float:
        return self.gap / (len(self.G) + len(self.x))

    def values(self, k: int) -> Values:
        return Values(self.G, self.x[:k] - _SHIFT)

    def moved(self, step: "_Point", primal: float, dual: float) -> "_Point":
        return _Point(
            self.G + primal * step.G, self.x + primal * step.x, self.S + dual * step.S, self.s + dual * step.s
        )


def path(A: Rows, b: Array, c: Values, working: Array, *, grow: bool, least_gap: float = 0.0) -> Iterator[Iterate]:
    """Better and better points, until the arithmetic fails.

    Only the rows in the mask `working` are in the Newton system. With `grow`, the others join it once violated.
    With `least_gap` the path ends at the centre of the points that come about that near the maximum.
    """
    n, k, m = len(c.gram), len(c.numbers), np.count_nonzero(working)
    point = _Point(np.eye(n), np.r_[np.full(k, _SHIFT), np.ones(m)], np.eye(n), np.ones(k + m))
    rows, slack = A.chosen(working), np.zeros(len(b))
    under_way = False
    for _ in range(_MOST_ITERATIONS):
        newton = _Newton(rows, b[working], c, point)
        y = np.zeros(len(b))
        y[working] = point.s[k:]
        yield Iterate(point.values(k), y, point.gap + newton.infeasibility)
        try:
            point = newton.advance(least_gap)
        except LinAlgError:
            return
        if grow and not working.all():
            before, slack = slack, b - A(*point.values(k))
            value = max(abs(float(b[working] @ point.s[k:])), 1.0)
            under_way = under_way or (slack[working].min() > 0 and point.gap < max(_UNDER_WAY * value, 2 * least_gap))
            if under_way and (slack[~working] < 0).any():
                wider = working | (slack < _CLOSING * np.maximum(before, 0))
                point, working, rows = _widened(point, k, working, wider, slack), wider, A.chosen(wider)


def _widened(point: _Point, k: int, working: Array, wider: Array, slack: Array) -> _Point:
    """The point with more rows, each of which starts with the mean gap."""
    mu = point.mean_gap
    x = np.maximum(slack, _LEAST_SLACK * mu**0.5)
    s = mu / x
    x[working], s[working] = point.x[k:], point.s[k:]
    return point._replace(x=np.r_[point.x[:k], x[wider]], s=np.r_[point.s[:k], s[wider]])


class _Newton:
    """The Newton system at one point."""

    def __init__(self, A: Rows, b: Array, c: Values, point: _Point) -> None:
        self.A, self.point, self.k = A, point, len(c.numbers)
        _, x, S, s = point
        k = self.k
        weighted = A.weighted(s[k:])
        self.primal_residual = b - A(*point.values(k)) - x[k:]
        self.dual_residual = Values(weighted.gram - c.gram - S, weighted.numbers - c.numbers - s[:k])
        dual = np.linalg.norm(self.dual_residual.gram) + abs(self.dual_residual.numbers).sum()
        self.infeasibility = float(abs(self.primal_residual).max() + dual)

    def advance(self, least_gap: float) -> _Point:
        point = self.point
        self._factor()
        predictor = self._direction(-point.G, -point.x)
        primal, dual = self._longest_steps(predictor)
        shrink = (point.moved(predictor, min(primal, 1), min(dual, 1)).gap / point.gap) ** 2
        centring = shrink * point.gap < least_gap
        mu = max(shrink, least_gap / point.gap) * point.mean_gap
        curve = 0.0 if centring else 1.0  # The predictor's curvature is that of the way to the maximum.
        step = self._direction(
            mu * self.inverse - point.G - curve * predictor.G @ predictor.S @ self.inverse,
            (mu - curve * predictor.x * predictor.s) / point.s - point.x,
        )
        share = _CAUTIOUS + (_BOLD - _CAUTIOUS) * min(primal, dual, 1)
        primal, dual = self._longest_steps(step)
        return point.moved(step, min(share * primal, 1), min(share * dual, 1))

    def _factor(self) -> None:
        A, (G, x, S, s) = self.A, self.point
        root = np.linalg.cholesky(G)
        self.whiten_G, self.whiten_S = np.linalg.inv(root), np.linalg.inv(np.linalg.cholesky(S))
        self.inverse = self.whiten_S.T @ self.whiten_S
        on_G, on_inverse = (half @ half.T for half in (A.pool @ root, A.pool @ self.whiten_S.T))
        for ridge in _RIDGES:
            system = _schur(on_G, on_inverse, A.row, A.factor, A.left, A.right, A.numbers, x / s, ridge)
            try:
                self.factored = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
            except LinAlgError:
                continue
            return
        raise LinAlgError

    def _direction(self, toward_G: Array, toward_x: Array) -> _Point:
        """The step that removes the residuals, with dG + G dS / S = toward_G and dx + x ds / s = toward_x."""
        A, k = self.A, self.k
        step = self._step(np.zeros(len(A)), toward_G, toward_x)
        dy = np.zeros(len(A))
        for _ in range(2):  # The second pass refines the first, since the system is ill-conditioned near the end.
            missed = A(step.G, step.x[:k]) + step.x[k:] - self.primal_residual
            dy = dy + cho_solve(self.factored, missed, check_finite=False)
            step = self._step(dy, toward_G, toward_x)
        return step

    def _step(self, dy: Array, toward_G: Array, toward_x: Array) -> _Point:
        G, x, _, s = self.point
        weighted = self.A.weighted(dy)
        dS = weighted.gram + self.dual_residual.gram
        ds = np.concatenate([weighted.numbers + self.dual_residual.numbers, dy])
        dG = toward_G - G @ dS @ self.inverse
        return _Point((dG + dG.T) / 2, toward_x - x * ds / s, dS, ds)

    def _longest_steps(self, step: _Point) -> tuple[float, float]:
        """The multiples of the primal and of the dual step that meet the boundary."""
        primal = _longest_step(self.whiten_G @ step.G @ self.whiten_G.T, step.x / self.point.x)
        dual = _longest_step(self.whiten_S @ step.S @ self.whiten_S.T, step.s / self.point.s)
        return primal, dual


def _longest_step(matrix: Array, vector: Array) -> float:
    """The largest t for which I + t matrix is semidefinite and 1 + t vector is not negative."""
    lowest = min(np.linalg.eigvalsh(matrix)[0], vector.min())
    return -1 / lowest if lowest < 0 else np.inf


@jit
def _schur(
    G: Array,
    H: Array,
    row: Array,
    factor: Array,
    left: Array,
    right: Array,
    numbers: Array,
    ratios: Array,
    ridge: float,
) -> Array:
    """The Newton system's upper triangle. Entry (i, j) is trace(A_i G A_j H), plus the linear variables' part.

    G and H = 1 / S are given between the pool's vectors. `ratios` is x / s, and the other arrays are those of `Rows`.
    """
    m, k = numbers.shape
    system = np.zeros((m, m))
    first = 0  # The first product of the same row.
    for p in range(len(row)):
        first = first if row[first] == row[p] else p
        out, weight = system[row[p]], factor[p] / 4
        Ga, Gb, Ha, Hb = G[left[p]], G[right[p]], H[left[p]], H[right[p]]
        for q in range(first, len(row)):
            c, d = left[q], right[q]
            out[row[q]] += weight * factor[q] * (Ga[c] * Hb[d] + Gb[d] * Ha[c] + Ga[d] * Hb[c] + Gb[c] * Ha[d])
    for column in range(k):
        used = np.flatnonzero(numbers[:, column])
        for i in used:
            for j in used:
                system[i, j] += ratios[column] * numbers[i, column] * numbers[j, column]
    for r in range(m):
        system[r, r] = (system[r, r] + ratios[k + r]) * (1 + ridge)
    return system
