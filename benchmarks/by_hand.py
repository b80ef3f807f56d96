"""The loops that a careful user would write with CVXPY or NumPy. None of them certifies anything."""

import warnings
from collections.abc import Callable
from math import exp, inf, sqrt
from time import perf_counter
from typing import Any

import cvxpy as cp
import numpy as np
from timing import Clock, best

Constraints = Callable[[cp.Variable], list[cp.Constraint]]

# Each takes one row or a matrix of rows. For classifiers, x already holds the label.
FORMS: dict[str, Callable[[Any, Any, Any], cp.Expression]] = {
    "Linear": lambda w, x, y: cp.sum(x @ w),
    "Quadratic": lambda w, x, y: y.size * cp.sum_squares(w) / 2 - cp.sum(x @ w),
    "Squared": lambda w, x, y: cp.sum_squares(x @ w - y) / 2,
    "Absolute": lambda w, x, y: cp.sum(cp.abs(x @ w - y)),
    "Huber": lambda w, x, y: cp.sum(cp.huber(x @ w - y)) / 2,
    "Hinge": lambda w, x, y: cp.sum(cp.pos(1 - x @ w)),
    "Logistic": lambda w, x, y: cp.sum(cp.logistic(-(x @ w))),
    "LogWealth": lambda w, x, y: -cp.sum(cp.log(x @ w)),
}


def fastest(
    loop: Callable[[str], object], rounds: int, repeats: int = 2, clock: Clock = perf_counter
) -> tuple[str, float]:
    """The name and the time a round of the solver that runs this loop fastest, at its default tolerances."""
    times = {}
    for solver in (cp.CLARABEL, cp.SCS, cp.ECOS, cp.OSQP):
        try:
            with warnings.catch_warnings(action="ignore"):
                times[solver] = best(lambda solver=solver: loop(solver), rounds, repeats, clock)
        except (cp.SolverError, ValueError):  # It cannot take this kind of problem.
            times[solver] = inf
    solver = min(times, key=times.__getitem__)
    return f"CVXPY, {solver}", times[solver]


def signed_rows(kind: str, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return X * y[:, None] if kind in ("Hinge", "Logistic") else X


def step_problem(kind: str, constraints: Constraints, dim: int, eta: float) -> cp.Problem:
    """IOL's step as one parameterized problem. With a linear loss it is a projection."""
    w, x = cp.Variable(dim, name="w"), cp.Parameter(dim, name="x")
    y, centre = cp.Parameter(name="y"), cp.Parameter(dim, name="centre")
    return cp.Problem(cp.Minimize(eta * FORMS[kind](w, x, y) + cp.sum_squares(w) / 2 - centre @ w), constraints(w))


def steps(problem: cp.Problem, kind: str, X: np.ndarray, y: np.ndarray, **options: Any) -> np.ndarray:
    w, given, answer = np.zeros(X.shape[1]), problem.param_dict, problem.var_dict["w"]
    for x, target in zip(signed_rows(kind, X, y), y, strict=True):
        given["x"].value, given["centre"].value = x, w
        if "y" in given:
            given["y"].value = target
        problem.solve(**options)
        w = answer.value
    return w


def reused(
    kind: str, constraints: Constraints, X: np.ndarray, y: np.ndarray, eta: float, clock: Clock = perf_counter
) -> tuple[str, float]:
    """One Problem for the whole game. Its compilation is not counted."""
    problem = step_problem(kind, constraints, X.shape[1], eta)
    return fastest(lambda solver: steps(problem, kind, X, y, solver=solver), len(X), 2, clock)


def rebuilt(
    kind: str,
    constraints: Constraints,
    X: np.ndarray,
    y: np.ndarray,
    eta: float,
    every: int,
    clock: Clock = perf_counter,
) -> tuple[str, float]:
    """FTRL, with the history as one constant matrix. Its rounds are independent, so some stand for all."""
    rows, rounds = signed_rows(kind, X, y), range(every // 2 + 1, len(X) + 1, every)

    def loop(solver: str) -> None:
        for t in rounds:
            w = cp.Variable(X.shape[1])
            objective = eta * FORMS[kind](w, rows[:t], y[:t]) + cp.sum_squares(w) / 2
            cp.Problem(cp.Minimize(objective), constraints(w)).solve(solver)

    return fastest(loop, len(rounds), 1, clock)


def _logistic_slope(x: np.ndarray, label: float, w: np.ndarray) -> float:
    return -label / (1 + exp(min(label * x.dot(w), 700)))


def rda(X: np.ndarray, y: np.ndarray, l1: float) -> np.ndarray:
    w, total, iterates = np.zeros(X.shape[1]), np.zeros(X.shape[1]), np.empty(X.shape)
    for t, (x, label) in enumerate(zip(X, y.tolist(), strict=True), 1):
        total += _logistic_slope(x, label, w) * x
        w = iterates[t - 1] = (np.minimum(np.maximum(total, -t * l1), t * l1) - total) / (100 * sqrt(t))
    return iterates


def comid(X: np.ndarray, y: np.ndarray, eta: float, l1: float) -> np.ndarray:
    w, iterates = np.zeros(X.shape[1]), np.empty(X.shape)
    for t, (x, label) in enumerate(zip(X, y.tolist(), strict=True)):
        w = w - eta * _logistic_slope(x, label, w) * x
        w = iterates[t] = w - np.minimum(np.maximum(w, -eta * l1), eta * l1)
    return iterates


def projected(X: np.ndarray, y: np.ndarray, eta: float) -> np.ndarray:
    w, iterates = np.zeros(X.shape[1]), np.empty(X.shape)
    for t, (x, label) in enumerate(zip(X, y.tolist(), strict=True)):
        w = w - eta * _logistic_slope(x, label, w) * x
        w = iterates[t] = w / max(1.0, sqrt(w.dot(w)))
    return iterates


def hedge(G: np.ndarray, eta: float) -> np.ndarray:
    w, iterates = np.full(G.shape[1], 1 / G.shape[1]), np.empty(G.shape)
    for t, g in enumerate(G):
        w = w * np.exp(-eta * g)
        w = iterates[t] = w / w.sum()
    return iterates
