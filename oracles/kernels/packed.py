"""What every method in this folder takes and gives. With n losses in d dimensions, the problem is

    minimise  the closed form with slope theta  +  scale * (w' gram w / 2 + sum of weights[i] phi(X[i].w; y[i]))

A method chooses a slope s[i] for each loss. By Fenchel's inequality phi(z) >= s z - phi*(s), so the losses have an
affine minorant, and with it in their place the problem has a closed form. That minimum is the method's lower bound.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.jit import (
    Address,
    FrozenMatrix,
    FrozenVector,
    Indices,
    Matrix,
    Vector,
    inline,
    prototype,
    subroutine,
)
from regretlab.convex.losses.link import Link, derivatives
from regretlab.convex.vectors import dot
from regretlab.oracles import closed_form
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.nonzeros import DENSE, Nonzeros

NAME = "kernel"  # Of every method here, in `Game.solvers`.
CHUNK = 128  # How many rows Newton's method adds to its Hessian at once.
PER_LOSS = 6  # How many numbers it keeps for each loss, besides the multiplier.
NO_BUDGET = 2**62
_VECTORS = 14  # The most rows of scratch space that a method needs.

NO_LINK, NO_ROWS, NO_TARGETS = Link(slopes=0, linear=True), frozen(np.zeros((0, 0))), frozen(np.zeros(0))
NO_VECTOR, NO_MATRIX = np.zeros(0), np.zeros((0, 0))
_NO_INDICES = np.zeros(0, np.int64)


class Packed(NamedTuple):
    """The problem above."""

    form: ClosedForm
    theta: Vector  # (d,)
    link: Link  # phi
    X: FrozenMatrix  # (n, d), or more rows than are used
    y: FrozenVector  # (n,)
    weights: Vector  # (n,), or longer
    scale: float
    gram: Matrix  # (d, d), or empty


class Answer(NamedTuple):
    """Where a method writes its point, R's gradient there, and theta plus the slope of its minorant. Each is (d,)."""

    point: Vector
    mirror: Vector
    slope: Vector


def blank_answer(dim: int) -> Answer:
    return Answer(np.zeros(dim), np.zeros(dim), np.zeros(dim))


class Outcome(NamedTuple):
    """What a method proved of its answer.

    Attributes:
        gap: The objective at the point is at most this far above the minimum. It is infinite if the method failed.
        enough: The gap at which delta = 0 is met.
        minimum: The least value of the closed-form objective with the answer's slope.
        attained: Whether the point attains that minimum. Then the gap is also the residual of bound C.
    """

    gap: float
    enough: float
    minimum: float
    attained: bool
    iterations: int


FAILED = Outcome(gap=inf, enough=0.0, minimum=-inf, attained=False, iterations=0)


class Workspace(NamedTuple):
    """Scratch space, so that no compiled method allocates. A method names the rows it takes, and hands on the rest."""

    vectors: Matrix  # (14, d)
    budget: int  # The most iterations that the method may take.
    # Newton's method alone uses the others.
    model_step: Address = 0  # One of model.py's.
    nonzeros: Nonzeros = DENSE  # If there are any, they stand for X.
    columns: Indices = _NO_INDICES  # (d,): it starts with the coordinates that a step moves, which are m at most
    places: Indices = _NO_INDICES  # (d,): each coordinate's place among those, or -1
    hessian: Matrix = NO_MATRIX  # (m, m)
    factor: Matrix = NO_MATRIX  # (m + 3, m)
    chunk: Matrix = NO_MATRIX  # (m, CHUNK)
    entries: Indices = _NO_INDICES  # (m + 1,): one row's nonzeros in those columns, and then the free coordinates
    per_loss: Matrix = NO_MATRIX  # (PER_LOSS, n)
    multipliers: Vector = NO_VECTOR  # (n,): each loss's slope, from which the method starts and with which it ends
    warm: bool = False  # Whether they come from nearly the same problem.


def small_workspace(dim: int, budget: int = NO_BUDGET) -> Workspace:
    """Room for any method but Newton's."""
    return Workspace(np.empty((_VECTORS, dim)), budget)


@prototype
def call_method(
    address: Address, problem: Packed, delta: float, start: Vector, answer: Answer, workspace: Workspace
) -> Outcome:
    """Solve to within delta, or as exactly as rounding allows if that is 0. `start` is a point of the set."""
    raise NotImplementedError


@inline
def without_rows(problem: Packed, w: Array) -> float:
    """The objective at w, less the sum over the rows."""
    total = closed_form.objective(problem.form, problem.theta, w)[0]
    for i in range(len(problem.gram)):
        total += problem.scale / 2 * w[i] * dot(problem.gram[i], w)
    return total


@subroutine
def objective(problem: Packed, w: Array) -> float:
    total = 0.0
    for row in range(len(problem.y)):
        total += problem.weights[row] * derivatives(problem.link, problem.y[row], dot(problem.X[row], w))[0]
    return without_rows(problem, w) + problem.scale * total
