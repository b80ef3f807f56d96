"""The solvers that certify their own answers, and how the best of such a solver's proposals is picked."""

from collections.abc import Iterator
from functools import partial
from math import inf

from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import FiniteSet
from regretlab.oracles import cutting
from regretlab.oracles.bounding import outer_box
from regretlab.oracles.conic import route as conic
from regretlab.oracles.conic import solvers as cone
from regretlab.oracles.conic.search import AUTO
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.solver import Certificate, Proposal, Solver
from regretlab.oracles.subproblem import Subproblem

_LARGEST_RETRY = 2_000_000  # Nonzeros of data above which a kernel's best answer is not retried through CVXPY.


def automatic(problem: Subproblem, delta: float, start: Array, share: float = 0.0) -> Iterator[Proposal]:
    """A kernel if one applies, and a cone solver if none does or it falls short.

    A gap that is within this `share` of the objective is not worth another solver's time.
    """
    if found := without_cone_form(problem, delta, start, automatic):
        yield found
        return
    found = kernels.solve(problem, delta, start)
    if found is not None:
        yield found
        if not _worth_retrying(problem, found, share):
            return
    try:
        yield conic.solve(problem, outer_box(problem.domain), AUTO, delta, start, share)
    except RegretlabError:
        if found is None:
            raise


def cone_solver(name: str, problem: Subproblem, delta: float, start: Array) -> Iterator[Proposal]:
    """The parameterized CVXPY problem, with the solver of this name."""
    found = without_cone_form(problem, delta, start, partial(cone_solver, name))
    yield found or conic.solve(problem, outer_box(problem.domain), name, delta, start)


#: By name, in lower case.
SOLVERS: dict[str, Solver] = {"auto": automatic} | {name: partial(cone_solver, name) for name in cone.SOLVERS}


def best_proposal(solver: Solver, problem: Subproblem, delta: float, start: Array) -> Proposal:
    """The solver's first proposal that is within delta, or else its best; with the work of them all."""
    best: Certificate | None = None
    name, iterations, certifying = None, 0, 0.0
    for proposal in solver(problem, delta, start.copy()):
        found = proposal.proved
        iterations += proposal.iterations
        certifying += proposal.certifying
        if best is None or found.gap < best.gap:
            best, name = found, proposal.solver
        # A solver that certifies its own answer as exact can do no better, even if delta is smaller still.
        if found.gap <= delta or found.exact:
            best = best if best is found else best._replace(exact=found.exact)
            break
    assert best is not None
    return Proposal(best.point, iterations, name, best, certifying)


def minimise(problem: Subproblem, delta: float, start: Array, *, share: float = 0.0) -> Certificate:
    """Solve a simplified subproblem by the fastest route."""
    return best_proposal(partial(automatic, share=share), problem, delta, start).proved


def without_cone_form(
    problem: Subproblem, delta: float, start: Array, inner: Solver, budget: int | None = None
) -> Proposal | None:
    """The answer on a finite set, by trying each point; or for black boxes, whose cuts `inner` solves."""
    if behaves_as(problem.domain, FiniteSet):
        best = min(problem.domain.points, key=problem.value).copy()
        certificate = Certificate(best, problem.regularizer.mirror(best), gap=0.0, exact=True, residual=inf)
        return Proposal(best, 0, kernels.NAME, certificate)
    if problem.losses is not None and problem.losses.opaque:
        return cutting.solve(problem, delta, start, partial(best_proposal, inner), minimise, budget)
    return None


def _worth_retrying(problem: Subproblem, found: Proposal, share: float) -> bool:
    if share and found.proved.gap <= share * abs(problem.value(found.point)):
        return False
    return not isinstance(problem.losses, Rows) or problem.losses.nonzeros <= _LARGEST_RETRY
