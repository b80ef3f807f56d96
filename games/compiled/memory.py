"""The losses that a learner keeps whole in its subproblem: the last, as IOL does, or all so far, as FTRL does.

A loss is phi(x.w; y) for a row x, and its `Link` is phi. Vectors have shape (d,), unless a comment says otherwise.
"""

from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import (
    Address,
    Counter,
    Matrix,
    Vector,
    inline,
)
from regretlab.convex.losses.link import Link, derivatives
from regretlab.convex.vectors import add, combine, copy
from regretlab.games.compiled.rows import SparseRows, load_row
from regretlab.oracles.accuracy import accepted
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.packed import Answer, Outcome, Packed, Workspace, call_method


class Memory(NamedTuple):
    """Those losses, and the method that solves with them.

    Losses that are polynomials in w may be folded, which leaves no rows, but only their weighted sum:
    <sums, w> + curvature ||w||^2 / 2 + w' gram w / 2.
    """

    keeps_all: bool
    weights: Vector  # One for each round, or only for the last.
    folds: bool
    folded: Counter  # How many rounds are in the sum.
    sums: Vector
    curvature: Vector  # (1,)
    gram: Matrix  # (d, d), or empty.
    method: Address
    workspace: Workspace
    multipliers: Vector  # (T,): each loss's slope in the last certified round, from which Newton's method starts.


@inline
def remember(
    link: Link, memory: Memory, t: int, weight: float, X: Array, y: Array, sparse: SparseRows | None, place: int
) -> None:
    """Give this round's loss its weight, and fold whatever is not yet in the sum."""
    if memory.keeps_all:
        memory.weights[t] = weight
        if memory.folds:
            for past in range(memory.folded[0], t + 1):  # The general loop may have played some.
                _fold(link, memory, X[load_row(X, sparse, past)], y[past], memory.weights[past])
            memory.folded[0] = t + 1
    else:
        memory.weights[0] = weight
        if memory.folds:
            memory.sums[:] = 0.0
            memory.curvature[0] = 0.0
            _fold(link, memory, X[load_row(X, sparse, place)], y[place], weight)


@inline
def _fold(link: Link, memory: Memory, x: Array, y: float, weight: float) -> None:
    """Add a loss to the sum. A polynomial phi is its Taylor series at z = 0."""
    _, slope, bend = derivatives(link, y, 0.0)
    add(weight * slope, x, memory.sums)
    memory.curvature[0] += weight * link.spring
    for k in range(len(memory.gram)):
        add(weight * bend * x[k], x, memory.gram[k])


@inline
def with_losses(bare: Packed, memory: Memory, y: Array, row: int, place: int, folded_slope: Array) -> Packed:
    """The subproblem with the remembered losses added, as rows or as their sum. The last is X[row] and y[place]."""
    form, slope, X = bare.form, bare.theta, bare.X
    if memory.folds:
        combine(bare.theta, bare.scale, memory.sums, folded_slope)
        slope, targets = folded_slope, y[:0]
        form = ClosedForm(form.region, form.regularizer, form.a, form.l1, form.l2 + bare.scale * memory.curvature[0])
    elif memory.keeps_all:
        targets = y[: place + 1]
    else:
        X, targets = X[row:], y[place : place + 1]
    return Packed(form, slope, bare.link, X=X, y=targets, weights=memory.weights, scale=bare.scale, gram=memory.gram)


@inline
def solve(problem: Packed, memory: Memory, delta: float, start: Array, answer: Answer) -> Outcome:
    """Call the method from the last multipliers, and keep its new ones only if its answer stands."""
    kept = len(problem.y) if memory.keeps_all else 0
    copy(memory.multipliers, memory.workspace.multipliers[:kept])
    outcome = call_method(memory.method, problem, delta, start, answer, memory.workspace)
    if accepted(outcome.gap, delta, outcome.enough):
        copy(memory.workspace.multipliers, memory.multipliers[:kept])
    return outcome
