"""Learners whose memory and metric follow from the last round's by two kernels. Both loops call the same two."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.round import Round
from regretlab.convex.arrays import contiguous
from regretlab.convex.errors import InputError
from regretlab.convex.jit import Address, Matrix, Vector, inline, kernel, prototype, unchecked
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.vectors import dot
from regretlab.oracles.subproblem import Subproblem

MOST_FULL = 5000  # The largest dimension for a full metric, which is factorised in every round.


class Step(NamedTuple):
    """What the kernels read of round t, and where they write. Vectors have shape (d,).

    Attributes:
        numbers: The learner's own two.
        residual: That of the last update.
        old_theta, theta: The last round's slope, and this one's.
        old, new: The memory, likewise. The metric kernel has all but the first row, and the slope kernel the rest.
        H: The metric: (d, d), or (1, d) for a diagonal.
    """

    t: int
    rate: float
    residual: float
    numbers: tuple[float, float]
    gradient: Vector
    point: Vector
    start: Vector
    old_theta: Vector
    theta: Vector
    old: Matrix
    new: Matrix
    H: Matrix


@prototype
def call_metric(address: Address, step: Step) -> None:
    """Write H, and the metric's rows of the memory."""


@prototype
def call_slope(address: Address, step: Step) -> float:
    """Write theta and its rows of the memory. Return the penalty's weight, or NaN to refuse the gradient."""
    raise NotImplementedError


class Kernels(NamedTuple):
    """A learner's update: w_{t+1} = argmin theta.w + w'Hw / 2 + b r(w). With no `metric`, H is the identity.

    Attributes:
        full: Whether H is a whole matrix.
        separable: Whether each coordinate has a recursion of its own, which a gradient of zero leaves as it is.
    """

    metric: Callable[[Step], None] | None
    slope: Callable[[Step], float]
    numbers: tuple[float, float]
    full: bool = False
    separable: bool = False


class Recursive(Learner):
    """A learner that is its `kernels`."""

    defined_by = (*Learner.defined_by, "kernels")

    @abstractmethod
    def kernels(self) -> Kernels:
        """For a learner whose defaults are filled in."""

    def memory(self, state: dict[str, Any]) -> tuple[Vector, Matrix]:
        """Theta and the memory in a `round.state`, which are put there if this is the first round."""
        dim = self.domain.dim
        for name, shape in (("theta", (dim,)), ("rows", (1 + dim if self.kernels().full else 2, dim))):
            state[name] = contiguous(state[name]) if name in state else np.zeros(shape)
            if state[name].shape != shape:  # The kernels do not check their indices.
                raise InputError(f"round.state[{name!r}] has shape {state[name].shape}, not {shape}")
        return state["theta"], state["rows"]

    def pose(self, round: Round) -> Subproblem:
        kernels, (old_theta, old) = self.kernels(), self.memory(round.state)
        step = Step(
            t=round.t,
            rate=float(self.recorded_rate(round.t)),
            residual=float(round.residual),
            numbers=kernels.numbers,
            gradient=np.array(round.gradient, float).ravel(),
            point=np.array(round.point, float).ravel(),
            start=np.array(self.start, float).ravel(),
            old_theta=old_theta,
            theta=np.empty_like(old_theta),
            old=old,
            new=np.zeros_like(old),
            H=np.zeros_like(old[1:]),
        )
        if kernels.metric is not None:
            unchecked(kernels.metric, call_metric)(step)
        b = unchecked(kernels.slope, call_slope)(step)
        if np.isnan(b) or not np.isfinite(step.H).all():
            raise self.refusal(step)
        round.state.update(theta=step.theta, rows=step.new)
        R = self.regularizer if kernels.metric is None else Mahalanobis(step.H if kernels.full else step.H[0])
        return Subproblem(self.domain, step.theta, 1.0, R, b, self.penalty)

    def refusal(self, step: Step) -> InputError:
        """Why the kernels could not take this step."""
        return InputError("the squares of the gradients overflow floating point; scale the data")

    def require_small(self) -> None:
        """Refuse a dimension in which a full metric would not fit."""
        if (dim := self.domain.dim) > MOST_FULL:
            raise InputError(f"a full metric is limited to {MOST_FULL:,} dimensions, not {dim:,}; use a diagonal one")


@inline
def less_metric_times(slope: Vector, H: Matrix, centre: Vector, theta: Vector) -> None:
    """theta = slope - H centre, which centres the square there."""
    if len(H) == 1:
        for i in range(len(theta)):
            theta[i] = slope[i] - H[0, i] * centre[i]
    else:
        for i in range(len(theta)):
            theta[i] = slope[i] - dot(H[i], centre)


@kernel
def mirror_slope(step: Step) -> float:
    """g_t.w + r(w) + ||w - w_t||^2_H / 2"""
    less_metric_times(step.gradient, step.H, step.point, step.theta)
    return 1.0


@inline
def add_outer_product(step: Step) -> None:
    """The metric's rows of the memory gain g g'."""
    g = step.gradient
    for i in range(len(g)):
        for j in range(len(g)):
            step.new[1 + i, j] = step.old[1 + i, j] + g[i] * g[j]
