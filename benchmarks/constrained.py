"""Ten rounds on a set that is given by constraints, from nothing, against ten projections in plain CVXPY.

Both sides build and compile their problem in every run. CVXPY gets one parameterized problem with warm starts, at
its solver's default accuracy, and the fastest of its solvers and of the ways to write the set.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from time import process_time
from timeit import repeat
from typing import Any

import cvxpy as cp
import numpy as np
from timing import Row

import regretlab as rl
from regretlab.convex.expressions import tracing
from regretlab.convex.sets import Set

ROUNDS, ETA = 10, 0.5


def best(job: Callable[[], object]) -> float:
    """The least CPU time of some runs."""
    return min(repeat(job, timer=process_time, number=1, repeat=8))


def by_hand(variable: Callable[[], cp.Variable], constraints: Any, G: np.ndarray, start: Any, solver: str) -> Any:
    w, target, point = variable(), cp.Parameter(G.shape[1:]), start
    problem = cp.Problem(cp.Minimize(cp.sum_squares(w - target)), constraints(w))
    for g in G:
        target.value = point - ETA * g
        problem.solve(solver)
        point = w.value
    return point


def played(domain: Callable[[], Set], G: np.ndarray) -> rl.Game:
    tracing.structure_of.cache_clear()  # So that no run profits from an earlier one's reading of the constraints.
    game = rl.play(rl.MirrorDescent(domain(), eta=ETA), rl.losses.Linear(G))
    assert game.gaps.max() <= 1e-9
    return game


def spectraplex(symmetric: bool, n: int = 20) -> Row:
    X = np.random.default_rng(0).normal(size=(ROUNDS, n))
    G = -np.einsum("ti,tj->tij", X, X) / (X * X).sum(axis=1)[:, None, None]

    def constraints(W: cp.Expression, symmetric: bool = symmetric) -> list[cp.Constraint]:
        return [W >> 0, cp.trace(W) == 1, *([W == W.T] if symmetric else [])]

    ways = [(partial(cp.Variable, (n, n)), constraints)]
    if symmetric:
        ways.append((partial(cp.Variable, (n, n), symmetric=True), partial(constraints, symmetric=False)))
    theirs, solver = min(
        (best(partial(by_hand, *way, G, np.eye(n) / n, solver)), solver)
        for way, solver in product(ways, [cp.SCS, cp.CLARABEL])
    )
    ours = best(partial(played, partial(rl.ConvexSet, (n, n), constraints), G))
    job = f"{n} x {n} spectraplex, {'with' if symmetric else 'without'} W == W.T"
    return Row(job, f"CVXPY, {solver}", theirs, ours, 1)


def polytope(dim: int = 1000, cuts: int = 10) -> Row:
    rng = np.random.default_rng(0)
    G, A = rng.normal(size=(ROUNDS, dim)), np.r_[np.eye(dim), -np.eye(dim), rng.normal(size=(cuts, dim))]
    b = np.ones(len(A))
    theirs, solver = min(
        (best(partial(by_hand, partial(cp.Variable, dim), lambda w: [A @ w <= b], G, 0, solver)), solver)
        for solver in (cp.OSQP, cp.SCS, cp.CLARABEL)
    )
    ours = best(partial(played, partial(rl.Polytope, A, b), G))
    return Row(f"Polytope: a box with {cuts} dense cuts, d = {dim:,}", f"CVXPY, {solver}", theirs, ours, 1)


def rows() -> Iterator[Row]:
    yield spectraplex(symmetric=False)
    yield spectraplex(symmetric=True)
    yield polytope()
