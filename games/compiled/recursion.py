"""A `Recursive` learner's kernels, and a metric that changes, as the compiled loop sees them."""

from typing import NamedTuple

import numpy as np

from regretlab.algorithms.recursive import Recursive, call_metric, call_slope
from regretlab.convex.arrays import Array
from regretlab.convex.jit import Address, Matrix, Vector, address_of


class Recursion(NamedTuple):
    """The arrays are those of `Step`. A round reads one of `rows` and `spare`, and writes the other."""

    metric: Address
    slope: Address
    numbers: tuple[float, float]
    start: Vector
    rows: Matrix
    spare: Matrix
    H: Matrix
    residual: Vector  # (1,)


class FullMetric(NamedTuple):
    """R(w) = w'Hw / 2 for the H that is there in each round, and the kernel that solves with it."""

    H: Matrix
    solve: Address


def recursion_of(learner: Recursive, rows: Array) -> Recursion:
    kernels = learner.kernels()
    metric = 0 if kernels.metric is None else address_of(kernels.metric, call_metric)
    arrays = np.array(learner.start), rows, np.zeros(rows.shape), np.zeros(rows[1:].shape), np.zeros(1)
    return Recursion(metric, address_of(kernels.slope, call_slope), kernels.numbers, *arrays)
