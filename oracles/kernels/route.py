"""Which method, if any, solves a subproblem. The compiled loop chooses by the same two functions.

It has only that one method, and hands a round that falls short to `solve`, which also tries those of attempts.py.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf

from regretlab.convex.arrays import Array, contiguous, frozen
from regretlab.convex.errors import InputError, UnboundedError
from regretlab.convex.jit import unchecked
from regretlab.convex.losses import Losses
from regretlab.convex.losses.link import Link, has_kinks
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.convex.sets.kernel import SetKernel
from regretlab.oracles.closed_form import ClosedForm, kernel_form
from regretlab.oracles.kernels import loss_free
from regretlab.oracles.kernels.attempts import by_descent, by_newton
from regretlab.oracles.kernels.costs import costs_if_interior_pays
from regretlab.oracles.kernels.descent import descend
from regretlab.oracles.kernels.explicit import explicit
from regretlab.oracles.kernels.facets import facets_of, is_polytope, tight_box
from regretlab.oracles.kernels.implicit import implicit
from regretlab.oracles.kernels.interior import interior
from regretlab.oracles.kernels.model import MOST_MOVING
from regretlab.oracles.kernels.multiclass import multiclass
from regretlab.oracles.kernels.newton import WIDEST, newton
from regretlab.oracles.kernels.packed import (
    NAME,
    NO_BUDGET,
    NO_LINK,
    NO_MATRIX,
    NO_ROWS,
    NO_TARGETS,
    NO_VECTOR,
    Answer,
    Outcome,
    Packed,
    blank_answer,
    call_method,
    small_workspace,
)
from regretlab.oracles.kernels.screening import plain_newton
from regretlab.oracles.solver import Certificate, Minorant, Proposal
from regretlab.oracles.subproblem import UNBOUNDED, Subproblem

IN_PYTHON = (descend, multiclass)  # The other methods are compiled.
_WIDEST_SPARSE = 1000  # On the simplex and the l1 ball few coordinates are free, so Newton's steps stay cheap.
_DENSE_CELLS = 2**20  # Sparse rows this small are cheaper dense.


def solvable_rows(losses: Losses, dim: int) -> Rows | None:
    """The losses as rows, if the kernels can solve with them."""
    rows = losses.as_rows(dim)
    return rows if rows is not None and rows.solvable else None


def choose_method(
    link: Link, region: SetKernel, *, one_loss: bool, curved: bool, dense: bool
) -> Callable[..., Outcome]:
    """The method for losses with this link. `curved` says whether the closed form is strongly convex."""
    if link.linear:
        return explicit
    if link.multiclass:
        return multiclass
    if one_loss and curved:
        return implicit
    widest = WIDEST
    if has_kinks(link) and not curved:  # On a polyhedron that is a linear program, where a first-order method crawls.
        widest = MOST_MOVING if region.is_box else _WIDEST_SPARSE if region.is_simplex or region.is_l1_ball else WIDEST
    return newton if dense and region.jacobian and len(region.lower) <= widest else descend


def solve(problem: Subproblem, delta: float, start: Array, budget: int = NO_BUDGET) -> Proposal | None:
    """A kernel's answer to a simplified subproblem; or None if none applies, or the one that does has no bound."""
    R = problem.regularizer
    # Like a closed form, these steps take no loss, and cannot stop early.
    plain = problem.losses is None and not delta
    if is_polytope(problem.domain):
        found = loss_free.on_polytope(problem, start) if plain else None
        return found or (_inside_polytope(problem, delta, start) if budget == NO_BUDGET else None)
    if problem.a and behaves_as(R, Mahalanobis) and R.diagonal is None:
        return loss_free.in_full_metric(problem, R, start) if plain else None
    packed, dim = _pack(problem), len(start)
    if packed is None:
        return None
    form = packed.form
    method = choose_method(
        packed.link,
        form.region,
        one_loss=len(packed.y) == 1,
        curved=form.a + form.l2 > 0,
        dense=True,  # From here Newton's method takes sparse rows too.
    )
    answer = blank_answer(dim)
    outcome = _run(method, packed, delta, contiguous(start), answer, budget)
    if outcome.gap == inf:
        if method is not explicit or delta:
            return None
        if form.a + form.l2 > 0 and takes_l2(form.regularizer):
            raise InputError("the update overflows floating point; use a smaller rate, or scale the data")
        raise UnboundedError(UNBOUNDED)
    return _proposal(form, answer, outcome)


def _inside_polytope(problem: Subproblem, delta: float, start: Array) -> Proposal | None:
    packed, facets = _pack(replace(problem, domain=tight_box(problem.domain))), facets_of(problem.domain)
    if packed is None or costs_if_interior_pays(packed, facets) is None:
        return None
    answer = blank_answer(len(start))
    outcome = interior(packed, facets, delta, contiguous(start), answer)
    return _proposal(packed.form, answer, outcome) if outcome.gap < inf else None


def _proposal(form: ClosedForm, answer: Answer, outcome: Outcome) -> Proposal:
    certificate = Certificate(
        point=answer.point,
        mirror=answer.mirror,
        gap=outcome.gap,
        exact=outcome.gap <= outcome.enough,
        minorant=Minorant(form, answer.slope, headroom=outcome.gap + outcome.minimum),
        residual=outcome.gap if outcome.attained else None,
    )
    return Proposal(answer.point, outcome.iterations, NAME, certificate)


def _run(
    method: Callable[..., Outcome], packed: Packed, delta: float, start: Array, answer: Answer, budget: int
) -> Outcome:
    if budget == NO_BUDGET and method in (newton, descend):  # A budget is for one method, which starts only once.
        return (by_newton if method is newton else by_descent)(packed, delta, start, answer)
    if method is newton:
        return plain_newton(packed, delta, start, answer, budget)
    call = method if method in IN_PYTHON else unchecked(method, call_method)
    return call(packed, delta, start, answer, small_workspace(len(start), budget))


def _pack(problem: Subproblem) -> Packed | None:
    form = kernel_form(problem.domain, problem.regularizer, problem.a, problem.penalty, problem.b)
    if form is None:
        return None
    losses = None if problem.losses is None else solvable_rows(problem.losses, problem.domain.dim)
    if losses is None and problem.losses is not None:
        return None
    theta = contiguous(problem.theta)
    if losses is None:
        return Packed(form, theta, NO_LINK, NO_ROWS.reshape(0, len(theta)), NO_TARGETS, NO_VECTOR, 1.0, NO_MATRIX)
    small = len(losses) == 1 or len(losses) * losses.width <= _DENSE_CELLS
    X = frozen(losses.X.toarray()) if losses.sparse and small else losses.X
    return Packed(form, theta, losses.kernel(), X, losses.y, contiguous(problem.weights), 1.0, NO_MATRIX)
