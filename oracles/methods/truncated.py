"""The solvers that usually certify their own answers, cut short by a budget. No other solver takes over."""

from collections.abc import Iterator

from regretlab.convex.arrays import Array
from regretlab.oracles.bounding import outer_box
from regretlab.oracles.conic.search import Search
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.projection import BestPoint
from regretlab.oracles.solver import Proposal
from regretlab.oracles.solvers import SOLVERS, without_cone_form
from regretlab.oracles.subproblem import Subproblem


def truncated(name: str, problem: Subproblem, delta: float, start: Array, budget: int | None) -> Iterator[Proposal]:
    """The points of the solver with this name. "auto" takes a kernel if one applies, and otherwise Clarabel."""
    assert budget is not None
    found = without_cone_form(problem, delta, start, SOLVERS[name], budget)
    if found is None and name == "auto":
        found = kernels.solve(problem, delta, start, budget)
    if found is not None:
        yield found
    else:
        yield from _cone_points("clarabel" if name == "auto" else name, problem, delta, start, budget)


def _cone_points(name: str, problem: Subproblem, delta: float, start: Array, budget: int) -> Iterator[Proposal]:
    """The solver's own points, projected. One that starts afresh with little budget left keeps its earlier point."""
    best = BestPoint(problem, start)
    for answer, iterations in Search(problem, outer_box(problem.domain), delta, start).truncated(name, budget):
        best.offer(answer)
        yield Proposal(best.point, iterations, name)
