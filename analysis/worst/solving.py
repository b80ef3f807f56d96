"""Solving a program through CVXPY, and trusting nothing in the answer that is not checked here.

The program is: maximise c.x subject to A x <= b. The first n² entries of x are a semidefinite Gram matrix, row by row,
and the rest are the unknown numbers. y holds the multipliers of the rows of A.
"""

from typing import NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.analysis.worst.algebra import Form, Program, Values
from regretlab.convex.arrays import Array
from regretlab.convex.errors import SolverError

_ROUNDING = 2.0**-46  # 64 units in the last place, charged for each row of the Gram matrix.
_TINY = 1e-300  # Keeps a divisor positive.
# The least and the largest part of the value that a replay gives up for room.
_LEAST_COST = 2e-4
_LARGEST_COST = 4e-3
_LEAST_PRICE = 1e-3  # A replay needs room even where the value is nearly zero.
_AGREEMENT = 1e-4  # Between the maximiser's value and the upper bound, as a share of the objective's terms.
_UNSOLVED = "the worst-case program could not be solved; its numbers may be too far apart in scale"


class Optimum(NamedTuple):
    """The solver's maximum and maximiser, and a bound on the maximum that holds whatever the solver did."""

    value: float
    values: Values
    upper: float


def maximise(program: Program, objective: Form) -> Optimum:
    """The largest value of a number form under the program's constraints."""
    A = program.matrix(program.rows)
    b = np.array(program.limits)
    scale = max(map(abs, objective.terms.values()), default=1.0)
    c = program.matrix([objective]).toarray()[0] / scale
    values, y = _solve(A, b, c, program.side)
    upper = upper_bound(A, b, c, program.side, y)
    # A failed solve still gives a true upper bound, but it would pass for the maximum.
    if not abs(upper - c @ values.flat) <= _AGREEMENT * max(abs(c).sum(), 1):
        raise SolverError(_UNSOLVED)
    return Optimum(scale * min(float(b @ y), upper), values, scale * upper)


def upper_bound(A: sp.csr_array, b: Array, c: Array, n: int, y: Array) -> float:
    """A bound on c.x for every x with A x <= b whose unknowns are at most 1 in size, from any multipliers y.

    By weak duality c.x <= b.y + (c - A'y).x. The last term would be at most zero for an exact dual answer, and
    here it is charged in full.
    """
    y = np.maximum(y, 0)
    residual = c - A.T @ y
    on_gram, on_numbers = residual[: n * n].reshape(n, n), residual[n * n :]
    levels, axes = np.linalg.eigh(on_gram)
    positive_part = (axes * np.maximum(levels, 0)) @ axes.T
    # The Gram matrix has a trace of at most n, and entries of at most 1.
    charge = min(n * max(levels[-1], 0), abs(positive_part).sum()) + abs(on_numbers).sum()
    rounding = n * _ROUNDING * (abs(b) @ y + abs(c).sum() + (abs(A).T @ y).sum())
    return float(b @ y + charge + rounding)


def interior(program: Program, objective: Form, best: Values) -> Values:
    """Values next to `best` that meet every constraint with room to spare, and whose vectors are independent.

    In the game they make, no tie is left to a solver and no point is played at a kink.
    """
    A = program.matrix(program.rows)
    b = np.array(program.limits)
    c = program.matrix([objective])
    centre = _centre(A, b, program.side)
    excess = np.maximum(A @ best.flat - b, 0)
    room = np.maximum(b - A @ centre.flat, _TINY)
    needed = (excess / (excess + room)).max()  # The share of the centre that would just meet every constraint.
    high, low = (c @ best.flat).item(), (c @ centre.flat).item()
    price = max(abs(high) / max(high - low, abs(high), _TINY), _LEAST_PRICE)  # The share that costs the whole value.
    share = np.clip(2 * needed, _LEAST_COST * price, _LARGEST_COST * price)
    return Values(*((1 - share) * near + share * far for near, far in zip(best, centre, strict=True)))


def _centre(A: sp.csr_array, b: Array, n: int) -> Values:
    """The values with the largest margin in every constraint and in the Gram matrix's eigenvalues."""
    count = A.shape[1] - n * n
    rows = sp.vstack([A, sp.eye_array(count, A.shape[1], k=n * n)])  # Each number is also at most 1.
    limits = np.r_[b, np.ones(count)]
    # The margin is one more number. It is added to each row, and to the Gram matrix's diagonal.
    identity = Values(np.eye(n), np.zeros(count)).flat
    with_margin = sp.hstack([rows, (1 + rows @ identity)[:, None]], format="csr")
    objective = np.r_[np.zeros(A.shape[1]), 1.0]
    values, _ = _solve(with_margin, limits, objective, n)
    margin = values.numbers[-1]
    return Values(values.gram + margin * np.eye(n), values.numbers[:-1])


def _solve(A: sp.csr_array, b: Array, c: Array, n: int) -> tuple[Values, Array]:
    """The maximiser of c.x with A x <= b and a semidefinite Gram matrix, and its multipliers.

    The dual is what is posed. No constraint has a product of two subgradients, so its matrix is sparse, and
    Clarabel splits it into small blocks. Only the inner products that some constraint reads are filled in.
    """
    y = cp.Variable(len(b), nonneg=True)
    cone = cp.reshape(A[:, : n * n].T @ y - c[: n * n], (n, n), order="C") >> 0
    balance = [c[n * n :] - A[:, n * n :].T @ y == 0] if len(c) > n * n else []
    problem = cp.Problem(cp.Minimize(b @ y), [cone, *balance])
    options = {"accept_unknown": True, "chordal_decomposition_complete_dual": False}
    # In steps, since `problem.solve` warns of a status that is not read here.
    data, chain, inverse = problem.get_problem_data(cp.CLARABEL, solver_opts=options)
    solution = chain.invert(chain.solve_via_data(problem, data, solver_opts=options), inverse)
    if solution.primal_vars:
        problem.unpack(solution)
    if y.value is None or not np.isfinite(np.r_[y.value, cone.dual_value.ravel()]).all():
        raise SolverError(_UNSOLVED)
    return Values(cone.dual_value, balance[0].dual_value if balance else np.zeros(0)), y.value
