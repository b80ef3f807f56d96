"""Softmax losses, which have a score for each class: descent.py's method, which turns to Newton's if it is slow.

A Newton step is that of newton.py, with the Hessian from NumPy. With n losses, scores and slopes are (n, classes).
"""

from math import inf, log

import numpy as np
from scipy.special import log_softmax, xlogy

from regretlab.convex.arrays import Array
from regretlab.convex.internals import semidefinite_factor
from regretlab.convex.jit import jit, kernel
from regretlab.convex.losses.softmax import values_and_slopes
from regretlab.convex.regularizers.kernel import EUCLIDEAN, write_mirror
from regretlab.oracles.closed_form import ClosedForm, objective
from regretlab.oracles.kernels.active_set import room_in
from regretlab.oracles.kernels.descent import AIM, Descent, Point, follow
from regretlab.oracles.kernels.model import Model, active_set_minimum, suits_active_set
from regretlab.oracles.kernels.newton import ARMIJO, MERIT_ROUNDING, SMOOTH_AIM
from regretlab.oracles.kernels.packed import NO_VECTOR, Answer, Outcome, Packed, Workspace
from regretlab.oracles.kernels.quadratic import model_minimum

_HIGHEST_RANK = 1500  # Beyond this, the Hessian takes too long to factor.
_MOST_NEWTON_STEPS, _MOST_IDLE_STEPS, _MOST_HALVINGS = 100, 4, 40
_DUAL_COST = 5  # A step through quadratic.py costs about this many through active_set.py.
# To add one row to all of W changes no loss. This share of H's diagonal keeps rounding from driving a step that way.
_DAMPING = 1e-8
_MARGIN = 1.001  # A point is away from the boundary if this multiple of it is in the set.
_BLOCK = 2048  # How many rows are added to the Hessian at once.
_PYTHON_COST = 1e6  # What Python adds to a first-order step, in multiplications.


def multiclass(problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace) -> Outcome:
    """The answer is the point with the least gap met. The problem has no `gram`, and its `scale` is 1."""
    return follow(_Newton(problem, start, workspace.vectors), delta, answer, workspace)


class _ClassScores:
    """Softmax losses as `descent.Losses`."""

    def __init__(self, problem: Packed) -> None:
        self.X, self.y, self.weights = problem.X, problem.y, problem.weights
        self.classes = len(problem.theta) // self.X.shape[1]
        self.resting = log(self.classes) * float(self.weights.sum())

    def predictions(self, w: Array) -> Array:
        return np.ascontiguousarray(self.X @ w.reshape(self.classes, -1).T)

    def smoothed(self, z: Array) -> tuple[Array, float]:
        return values_and_slopes(self.y, z)[1], 0.0

    def slack(self, z: Array, slopes: Array) -> float:
        """The relative entropy between the probabilities that have these slopes, and those at z."""
        given = np.maximum(self._probabilities(slopes), 0.0)
        return max(self.total(xlogy(given, given) - given * log_softmax(z, axis=1)), 0.0)

    def total(self, cells: Array) -> float:
        return float((self.weights @ cells).sum())

    def gradient(self, slopes: Array) -> Array:
        return np.ravel((self.weights * slopes.T) @ self.X)

    def sizes(self) -> Array:
        return np.tile(abs(self.X).T @ self.weights, self.classes)

    def recentre(self, z: Array) -> None:
        """There is no kink."""

    def _probabilities(self, slopes: Array) -> Array:
        return slopes + (self.y[:, None] == np.arange(self.classes))

    def hessian(self, slopes: Array) -> Array:
        """The weighted sum of kron(diag(p) - p p', x x'), for each loss's probabilities p."""
        p, features = self._probabilities(slopes), self.X.shape[1]
        H = np.zeros((self.classes * features,) * 2)
        for first in range(0, len(p), _BLOCK):
            rows = slice(first, first + _BLOCK)
            X = np.sqrt(self.weights[rows, None]) * self.X[rows]
            spread = (p[rows, :, None] * X[:, None]).reshape(len(X), -1)
            H -= spread.T @ spread
        variances = abs(slopes) * (1 - abs(slopes))  # This is p - p^2, even where p rounds to 1.
        for k in range(self.classes):
            own = slice(k * features, (k + 1) * features)
            H[own, own] = (self.X.T * (self.weights * variances[:, k])) @ self.X
        return H

    def hessian_root(self, slopes: Array) -> Array:
        """A matrix U with U'U = `hessian`, and no more rows than columns."""
        if slopes.size < self.classes * self.X.shape[1]:
            p = np.maximum(self._probabilities(slopes), 0.0)
            roots = np.sqrt(self.weights[:, None] * p)[:, :, None] * (np.eye(self.classes) - p[:, None])
            return (roots[..., None] * self.X[:, None, None]).reshape(slopes.size, -1)
        H = self.hessian(slopes)
        units = np.sqrt(H.diagonal().clip(min=np.finfo(float).tiny))  # The rank must not depend on a feature's.
        return np.ascontiguousarray(semidefinite_factor(H / units / units[:, None]) * units)


class _Newton(Descent):
    """First-order steps until they have cost as much as Newton's method would, and then that, while it gains."""

    losses: _ClassScores

    def __init__(self, problem: Packed, start: Array, work: Array) -> None:
        super().__init__(problem, _ClassScores(problem), start)
        self.work = work
        self.newton_steps = self.idle_steps = 0  # An idle step gains less than rounding hides.
        form, rows, dim = problem.form, len(problem.y), len(start)
        rank = min(rows * self.losses.classes, dim)
        possible = form.region.jacobian and isinstance(problem.X, np.ndarray) and rank <= _HIGHEST_RANK
        newton_cost = (rows + 2 * rank) * rank * dim * (1 if form.a == 0 and suits_active_set(form) else _DUAL_COST)
        step_cost = 6 * rows * dim + _PYTHON_COST
        self._wait(newton_cost // step_cost if possible else inf)

    def _wait(self, steps: float) -> None:
        """Put off Newton's method by this many first-order steps."""
        self.waiting = steps
        self.check_every = Descent.check_every if steps else 1

    def step(self) -> None:
        if self.waiting:
            super().step()
            self._wait(self.waiting - 1)
            return
        moved = self._newton_step()
        self.newton_steps += 1
        self.stalled = self.idle_steps == _MOST_IDLE_STEPS
        if not moved or self.newton_steps == _MOST_NEWTON_STEPS:
            self._wait(inf)
            self.aim = AIM
        elif self.idle_steps:
            self.aim = AIM
        elif self.problem.form.a + self.problem.form.l2 > 0:
            self.aim = SMOOTH_AIM

    def _newton_step(self) -> bool:
        """Move toward the minimiser of the quadratic model, by Armijo's rule. Returns whether that was possible."""
        form, now = self.problem.form, self.now
        values, slopes = values_and_slopes(self.losses.y, now.z)
        gradient = self.gradient(slopes)
        merit, size = self._merit(now.w, values)
        w = self._model_minimum(slopes, gradient, self.losses.resting + abs(merit))
        predicted = _objective(form, gradient, w)[0] - _objective(form, gradient, now.w)[0]
        rounding = MERIT_ROUNDING * (size + self.losses.total(abs(slopes * now.z)))
        self.idle_steps += predicted >= -rounding
        for _ in range(_MOST_HALVINGS):
            new = Point(w, self.losses.predictions(w))
            if self._merit(w, values_and_slopes(self.losses.y, new.z)[0])[0] <= merit + ARMIJO * predicted + rounding:
                self.now, self.ahead, self.pace = new, new, 1.0
                write_mirror(form.regularizer, w, self.mirror)
                return True
            w, predicted = (now.w + w) / 2, predicted / 2
        return False

    def _merit(self, w: Array, values: Array) -> tuple[float, float]:
        """The objective at w, where the losses have these values; and the total size of its terms."""
        rest, size = _objective(self.problem.form, self.problem.theta, w)
        total = self.losses.total(values)
        return rest + total, size + total

    def _model_minimum(self, slopes: Array, gradient: Array, magnitude: float) -> Array:
        form, w = self.problem.form, self.now.w
        v = np.empty(len(w))
        # The active-set method is much quicker. It ignores a set that it cannot take, which is harmless well inside.
        if form.a == 0 and len(w) <= _HIGHEST_RANK and self._in_set(_MARGIN * w):
            H = self.losses.hessian(slopes)
            H[np.diag_indices(len(w))] *= 1 + _DAMPING
            sizes = np.ravel((self.losses.weights * abs(slopes).T) @ abs(self.losses.X)) + abs(self.problem.theta)
            _active_set_minimum(form, Model(w, gradient, sizes, NO_VECTOR, magnitude), H, v, self.work)
            if self._in_set(v):
                return v
        U = self.losses.hessian_root(slopes)
        _model_minimum(form, gradient, U, w, v, np.empty((len(U), len(U))), self.work)
        return v

    def _in_set(self, w: Array) -> bool:
        """Whether the active-set method keeps to the set by itself, or the projection leaves w where it is."""
        form = self.problem.form
        projection = ClosedForm(form.region, EUCLIDEAN, 1.0, 0.0, 0.0)
        return suits_active_set(form) or np.array_equal(projection.minimum(-w).point, w)


# Python cannot call these subroutines itself.


@kernel
def _objective(form: ClosedForm, slope: Array, w: Array) -> tuple[float, float]:
    return objective(form, slope, w)


@kernel
def _model_minimum(form: ClosedForm, slope: Array, U: Array, w: Array, v: Array, system: Array, work: Array) -> None:
    model_minimum(form, slope, U, w, v, system, work)


@jit
def _active_set_minimum(form: ClosedForm, model: Model, H: Array, v: Array, work: Array) -> None:
    dim = len(v)
    room = room_in(np.empty((dim + 3, dim)), np.empty(dim, np.int64))
    active_set_minimum(form, model, np.arange(dim), H, True, v, room, work)
