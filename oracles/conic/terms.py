"""A subproblem as a list of compiled terms, of which the leading ones are bounded by the dual answer."""

from functools import lru_cache
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.expressions.template import Instances, Template, merge, norms
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.sets import Set, SimpleSet
from regretlab.convex.sets.lifted import LiftedDescription
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.conic.blocks import compile_block
from regretlab.oracles.conic.solvers import SOLVERS, Program
from regretlab.oracles.conic.stack import Stack
from regretlab.oracles.subproblem import Subproblem

_NOTHING = np.zeros((1, 0))
_FEW_LOSSES = 32  # Programs over more losses than this are large, so few of them are kept.


class Terms(NamedTuple):
    """A subproblem's terms: first those that the dual answer bounds, with R last among them, then the rest.

    Attributes:
        closed: The part whose minimum has a closed form.
        whole: Whether that part is empty, so that the dual answer's slope in w must vanish.
        regularizer, leading: How many terms come before R's, and how many the dual answer bounds.
        long: Whether there are many losses.
    """

    instances: list[Instances]
    closed: ClosedForm
    whole: bool
    regularizer: int
    leading: int
    long: bool

    @property
    def largest_matrix(self) -> int:
        """The side of the largest semidefinite cone, or 0."""
        return max(compile_block(term.template, quadratic=True).largest_matrix for term in self.instances)

    def program(self, solver: str) -> Program:
        """The cone program in a solver's layout. Terms of the same shapes share it."""
        groups = tuple((term.template, len(term.values)) for term in self.instances)
        if self.instances[0].starts is not None:  # A path's program, which no later round shares.
            starts = [term.starts for term in self.instances]
            return _program(solver, groups, self.regularizer, self.leading, starts)
        return (_long_program if self.long else _short_program)(solver, groups, self.regularizer, self.leading)


def arrange(problem: Subproblem, closed_form: ClosedForm, *, whole: bool, dualise_set: bool) -> Terms:
    """The terms of a subproblem, whose closed-form part is `closed_form` unless `whole`."""
    dim = problem.domain.dim
    part = closed_form._replace(a=0.0, l1=0.0, l2=0.0) if whole else closed_form
    dual = [] if problem.losses is None else list(map(_padded, problem.losses.instances(dim, problem.weights)))
    closed: list[Instances] = []
    (dual if dualise_set else closed).append(_constraints(problem.domain))
    if problem.b and problem.penalty:
        weights = (problem.penalty.l1, problem.penalty.l2)
        for template, weight, kept in zip(norms(dim), weights, (part.l1, part.l2), strict=True):
            if weight:
                (closed if kept else dual).append(Instances(template, _NOTHING, (problem.b * weight,)))
        dual += merge(term.instances(problem.b) for term in problem.penalty.formulas(dim))
    before = len(dual)
    if problem.a:
        (closed if part.a else dual).append(problem.regularizer.instances(dim, problem.a))
    long = problem.losses is not None and len(problem.losses) > _FEW_LOSSES
    return Terms(dual + closed, part, whole, before, len(dual), long)


@cached
def indicator_of(domain: Set) -> Lifted | None:
    """The function that is zero on the set and infinite outside it, if the set has inner variables."""
    described = None if behaves_as(domain, SimpleSet) else domain.describe()
    return described.indicator if isinstance(described, LiftedDescription) else None


@cached
def _constraints(domain: Set) -> Instances:
    if (indicator := indicator_of(domain)) is not None:
        return indicator.instances(1.0)
    # SCS refuses a program with no constraint.
    constraints = domain.cone_constraints() or [cp.Variable() == 0]
    return Instances(Template(domain.dim, constraints=tuple(constraints)), _NOTHING, np.ones(1))


def _program(
    solver: str,
    groups: tuple[tuple[Template, int], ...],
    regularizer: int,
    leading: int,
    starts: list[Array | None] | None = None,
) -> Program:
    family = SOLVERS[solver]
    blocks = tuple((compile_block(template, family.quadratic), copies) for template, copies in groups)
    dim = max(template.dim for template, _ in groups)
    return family(Stack(blocks, dim, regularizer, leading, starts=starts))


_short_program, _long_program = lru_cache(maxsize=32)(_program), lru_cache(maxsize=2)(_program)


def _padded(found: Instances) -> Instances:
    """The same sum over up to an eighth more copies, so that a growing history can reuse its program."""
    copies = len(found.values)
    spare = -copies % (1 << max(copies.bit_length() - 4, 2)) if 4 < copies < 2048 else 0
    if not spare or found.starts is not None:
        return found
    # Repeats share a loss's weight. A zero row or weight would leave a cone with no interior.
    weights = np.array(found.weights)
    weights[:spare] /= 2
    values = np.vstack([found.values, found.values[:spare]])
    return found._replace(values=values, weights=np.r_[weights, weights[:spare]])
