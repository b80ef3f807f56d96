"""A subproblem as a CVXPY problem, for solvers other than those of conic/."""

from functools import lru_cache

import cvxpy as cp

from regretlab.convex.expressions.model import Model
from regretlab.convex.expressions.template import Instances, Template, norms, variable
from regretlab.convex.parts import cached
from regretlab.convex.sets import Set
from regretlab.oracles.subproblem import Subproblem


def to_cvxpy(problem: Subproblem) -> tuple[cp.Problem, cp.Variable]:
    """`Subproblem.to_cvxpy`."""
    model = Model(problem.domain.shape, terms(problem.checked(), vectorised=True))
    return model.problem, model.w


def terms(problem: Subproblem, *, vectorised: bool) -> list[Instances]:
    """The objective's terms and the set. Unless `vectorised`, each loss is a copy of a template that rounds share."""
    dim, penalty, losses = problem.domain.dim, problem.penalty, problem.losses
    found = [Instances(_linear(dim), problem.theta[None], (1.0,)), _membership(problem.domain).once()]
    if problem.a:
        found.append(problem.regularizer.formula(dim).instances(problem.a))
    if problem.b:
        weights = penalty.l1, penalty.l2
        found += [norm.once(problem.b * weight) for norm, weight in zip(norms(dim), weights, strict=True) if weight]
        found += [formula.instances(problem.b) for formula in penalty.formulas(dim)]
    if losses is not None:
        found += (losses.vectorised if vectorised else losses.instances)(dim, problem.weights)
    return found


@lru_cache(maxsize=64)
def _linear(dim: int) -> Template:
    theta = cp.Parameter(dim)
    return Template(dim, theta @ variable(dim), parameters=(theta,))


@cached
def _membership(domain: Set) -> Template:
    return Template(domain.dim, constraints=tuple(domain.cone_constraints()))
