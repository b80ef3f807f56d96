"""Any other solver that CVXPY has installed, through CVXPY's public interface.

A solver's tolerance is not delta. So each proposal is a fresh solve at a tighter one, until the oracle stops asking.
"""

import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from math import inf
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, SolverError
from regretlab.convex.expressions.model import Model
from regretlab.convex.expressions.template import Instances, Template
from regretlab.convex.internals import compiling
from regretlab.oracles.accuracy import EXACT
from regretlab.oracles.conic.quiet import ONE_AT_A_TIME, Silence
from regretlab.oracles.modelling import terms
from regretlab.oracles.projection import BestPoint
from regretlab.oracles.solver import Proposal
from regretlab.oracles.subproblem import Subproblem

_LOOSEST = 0.1  # Beyond this, solvers call feasible problems infeasible.
_LAST_RESORT = 1e-5  # HiGHS discards an answer that misses its tolerance, however good. This one it can meet.
_TIGHTENING = 100  # Each solve's tolerance is this many times smaller than the last.
_MOST_KEPT_LOSSES = 16  # Up to here a problem is compiled once, with parameters. A long history changes every round.
_MOST_KEPT_CELLS = 10**5  # A parameter has a cell for each zero of a sparse row.


class Options(NamedTuple):
    """What a solver calls its options.

    Attributes:
        tolerances, limits: The options that take the tolerance, and the limit on iterations.
        most: That limit where there is no budget.
        finest: The smallest tolerance that it accepts, or that is worth trying.
        fixed: Other options, which never change.
        group: The option that holds all the others, if one does.
        interrupted: Whether its raw answer says that it caught Ctrl-C.
    """

    tolerances: tuple[str, ...]
    limits: tuple[str, ...]
    most: int
    finest: float = 1e-13
    fixed: tuple[tuple[str, Any], ...] = ()
    group: str | None = None
    interrupted: Callable[[Any], bool] = lambda raw: False

    def at(self, tolerance: float, budget: int | None) -> dict[str, Any]:
        """The options of one solve."""
        limit = self.most if budget is None else min(budget, 2**31 - 1)  # The solvers count in C integers.
        options = dict.fromkeys(self.tolerances, tolerance) | dict.fromkeys(self.limits, limit) | dict(self.fixed)
        return {self.group: options} if self.group else options


_FEASIBILITY = ("primal_feasibility_tolerance", "dual_feasibility_tolerance")
OPTIONS = {
    "osqp": Options(
        ("eps_abs", "eps_rel"),
        ("max_iter",),
        most=100_000,
        fixed=(("adaptive_rho_interval", 50),),  # Some versions would choose it by the clock.
        interrupted=lambda raw: raw.info.status == "interrupted",
    ),
    "highs": Options(
        _FEASIBILITY,
        ("qp_iteration_limit", "simplex_iteration_limit"),
        most=100_000,
        finest=1e-10,
    ),
    "scipy": Options(_FEASIBILITY, ("maxiter",), most=100_000, finest=1e-10, group="scipy_options"),
    "qoco": Options(("abstol", "reltol"), ("max_iters",), most=200),
    "piqp": Options(("eps_abs", "eps_rel", "eps_duality_gap_abs", "eps_duality_gap_rel"), ("max_iter",), most=250),
    "daqp": Options(("primal_tol", "eta_prox"), ("iter_limit",), most=100_000),
    "proxqp": Options(("eps_abs",), ("max_iter",), most=10_000),
}


def names() -> list[str]:
    """The solvers that CVXPY has installed, in lower case."""
    return sorted(name.lower() for name in cp.installed_solvers())


def tightened(name: str, problem: Subproblem, delta: float, start: Array, budget: int | None) -> Iterator[Proposal]:
    """The best point so far after each solve, projected. While the solver has given none, that is the start.

    If no tolerance gives a point, there is one more solve at a loose one.
    """
    options = OPTIONS.get(name)
    if options is None and budget is not None:
        raise InputError(
            f"the solver {name!r} runs only with its default options, so it takes no iterations; of CVXPY's other "
            f"solvers {', '.join(OPTIONS)} do, or call it on problem.to_cvxpy() in a solver function of your own"
        )
    compiled = _compile(name, problem)
    best = BestPoint(problem, start)
    for tolerance in [*_tolerances(options, delta, budget), None]:
        if tolerance is None and (best.value < inf or options is None):
            return
        answer = _solve(name, compiled, options.at(tolerance or _LAST_RESORT, budget) if options else {})
        best.offer(answer.point)
        iterations = answer.iterations or 0
        if budget is not None:  # A solver that runs out may report nothing, or count the step that it did not take.
            iterations = budget if answer.iterations is None else min(iterations, budget)
            budget -= iterations
        yield Proposal(best.point, iterations)
        if budget == 0 or answer.at_limit:
            return


def _tolerances(options: Options | None, delta: float, budget: int | None) -> Iterator[float]:
    """From delta down to the finest. With only a budget, that alone stops the solver."""
    finest = inf if options is None else options.finest
    tolerance = min(delta, _LOOSEST) if delta or budget else EXACT
    while tolerance > 2 * finest:
        yield tolerance
        tolerance /= _TIGHTENING
    yield finest


class _Compiled(NamedTuple):
    """A model, and what `get_problem_data` returns for it."""

    model: Model
    data: Any
    chain: Any
    inverse: Any


def _compile(name: str, problem: Subproblem) -> _Compiled:
    if problem.losses is not None and problem.losses.opaque:
        raise InputError(f"the solver {name!r} needs a CVXPY form, and a BlackBox has none; name 'auto'")
    model = _model(name, problem)
    with compiling():
        try:  # A weight times a loss is not DPP. CVXPY compiles it once all the same, and evaluates it each round.
            return _Compiled(model, *model.problem.get_problem_data(name.upper(), ignore_dpp=True))
        except cp.error.SolverError as error:
            raise InputError(
                f"the solver {name!r} cannot take this problem, which is {_kind(model.problem)}; name 'clarabel'"
            ) from error


def _model(name: str, problem: Subproblem) -> Model:
    """A kept model filled with the problem's numbers, or for many losses a new one."""
    dim, count = problem.domain.dim, len(problem.losses or ())
    if count > _MOST_KEPT_LOSSES or count * dim > _MOST_KEPT_CELLS:
        return Model(dim, terms(problem, vectorised=True))
    found = terms(problem, vectorised=False)
    model = _KEPT.model(name, tuple((term.template, len(term.values)) for term in found))
    model.fill(found)
    return model


def _blank_model(name: str, shapes: tuple[tuple[Template, int], ...]) -> Model:
    """A model with parameters for so many copies of each template. CVXPY keeps it compiled for one solver."""
    blank = [
        Instances(template, np.zeros((copies, sum(one.size for one in template.parameters))), np.zeros(copies))
        for template, copies in shapes
    ]
    return Model(blank[0].template.dim, blank, parameterized=True)


class _Kept(threading.local):
    """Each thread's last models. Even under a lock, CVXPY may evaluate a shared one at another thread's numbers."""

    def __init__(self) -> None:
        self.model = lru_cache(maxsize=32)(_blank_model)


_KEPT = _Kept()


def _kind(problem: cp.Problem) -> str:
    if problem.is_lp():
        return "a linear program"
    if problem.is_qp():
        return "a quadratic program"
    return "neither a linear nor a quadratic program (a ball, a logarithm or an exponential needs a cone)"


class _Answer(NamedTuple):
    """A solver's own point if it gave one, its iterations if it told them, and whether they ran out."""

    point: Array | None
    iterations: int | None
    at_limit: bool


def _solve(name: str, compiled: _Compiled, options: dict[str, Any]) -> _Answer:
    """One cold solve. `Problem.solve` would warn of a loose answer, and raise an error where there is none."""
    model, data, chain, inverse = compiled
    with ONE_AT_A_TIME, Silence(), np.errstate(all="ignore"):
        try:
            raw = chain.solve_via_data(model.problem, dict(data), warm_start=False, solver_opts=options)
        except Exception as error:  # Each solver has its own errors, as for a missing licence.
            raise SolverError(f"the solver {name!r} failed: {error}") from error
        if name in OPTIONS and OPTIONS[name].interrupted(raw):
            raise KeyboardInterrupt
        solution = chain.invert(raw, inverse)
    point = solution.primal_vars.get(model.w.id)
    usable = point is not None and np.isfinite(point).all()
    return _Answer(point if usable else None, solution.attr.get("num_iters"), solution.status == cp.USER_LIMIT)
