"""The certified loop: solve, repair the point, bound the minimum, and tighten until the two are within delta."""

from collections.abc import Iterator
from functools import lru_cache
from math import inf, isfinite

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import EmptySetError, InputError, SolverError, UnboundedError
from regretlab.convex.expressions.template import Instances, Template, merge, variable
from regretlab.convex.regularizers import Barrier, formula
from regretlab.convex.sets import Set, SimpleSet
from regretlab.oracles.conic.blocks import compile_block
from regretlab.oracles.conic.certificate import minorant
from regretlab.oracles.conic.solvers import SOLVERS, Program, Raw
from regretlab.oracles.conic.stack import Stack
from regretlab.oracles.kernels.prox import ROUNDING
from regretlab.oracles.native import Native, mirror_at, native, residual
from regretlab.oracles.repair import repair
from regretlab.oracles.subproblem import EXACT, UNBOUNDED, Solution, Subproblem

_NOTHING = np.zeros((1, 0))


@lru_cache(maxsize=64)
def _constraints(domain: Set) -> Instances:
    # SCS refuses a program with no constraint.
    constraints = domain.constraints(variable(domain.dim)) or [cp.Variable() == 0]
    return Instances(Template(domain.dim, constraints=tuple(constraints)), _NOTHING, np.ones(1))


@lru_cache(maxsize=64)
def _norms(dim: int) -> tuple[Template, Template]:
    return Template(dim, cp.norm1(variable(dim))), Template(dim, cp.sum_squares(variable(dim)) / 2)


def _program(solver: str, groups: tuple[tuple[Template, int], ...], regularizer: int, leading: int) -> Program:
    family = SOLVERS[solver]
    blocks = tuple((compile_block(template, family.quadratic), copies) for template, copies in groups)
    return family(Stack(blocks, groups[0][0].dim, regularizer, leading))


_short_program, _long_program = lru_cache(maxsize=32)(_program), lru_cache(maxsize=2)(_program)


def _padded(found: Instances) -> Instances:
    """The same sum over up to an eighth more copies, so that a growing history can reuse its program."""
    copies = len(found.values)
    spare = -copies % (1 << max(copies.bit_length() - 4, 2)) if 4 < copies < 2048 else 0
    if not spare:
        return found
    # Repeats share a loss's weight. A zero row or weight would leave a cone with no interior.
    weights = np.array(found.weights)
    weights[:spare] /= 2
    return Instances(found.template, np.vstack([found.values, found.values[:spare]]), np.r_[weights, weights[:spare]])


class _Search:
    """One subproblem, with the best point and the best lower bound met so far."""

    def __init__(self, problem: Subproblem, hull: SimpleSet, delta: float, start: Array | None) -> None:
        self.problem, self.delta, self.start = problem, delta, start
        self.native, self.simple = native(problem, hull), hull is problem.domain
        self.barrier = problem.regularizer if self.native.a and isinstance(problem.regularizer, Barrier) else None
        # With no curvature in closed form, only a bounded set can absorb a slope in w, and it does so to first
        # order. The other way is to make that slope vanish as well, which costs more.
        self.ways = (False,) if self.native.a or self.native.l2 else (False, True) if hull.bounded else (True,)
        self._arrange(self.ways[0])
        self.best: Solution | None = None
        self.value, self.lower, self.rounding, self.iterations = inf, -inf, 0.0, 0
        self.minorant = (problem.theta, -inf)
        # Separable data has no dual interior, but a sum of non-negative terms has an evident bound.
        if self.whole and not problem.theta.any() and all(term.template.nonnegative for term in self.terms):
            self.lower = 0.0

    def _arrange(self, whole: bool) -> None:
        """List the terms: first those that the dual answer bounds, with R last among them, then the rest."""
        self.whole = whole
        self.part = Native(self.native.geo, 0.0, 0.0, 0.0) if whole else self.native
        problem, part, dim = self.problem, self.part, self.problem.domain.dim
        dual = [] if problem.losses is None else list(map(_padded, problem.losses.instances(dim, problem.weights)))
        closed: list[Instances] = []
        (closed if self.simple and not whole else dual).append(_constraints(problem.domain))
        if problem.b and problem.penalty:
            weights = (problem.penalty.l1, problem.penalty.l2)
            for template, weight, kept in zip(_norms(dim), weights, (part.l1, part.l2), strict=True):
                if weight:
                    (closed if kept else dual).append(Instances(template, _NOTHING, (problem.b * weight,)))
            dual += merge(term.instances(problem.b) for term in problem.penalty.formulas(dim))
        before = len(dual)
        if problem.a:
            (closed if part.a else dual).append(formula(problem.regularizer, dim).instances(problem.a))
        self.terms = dual + closed
        self.shape = tuple((term.template, len(term.values)) for term in self.terms), before, len(dual)

    @property
    def gap(self) -> float:
        return max(self.value - self.lower, 0.0) + self.rounding

    @property
    def done(self) -> bool:
        return self.gap <= (self.delta or EXACT) or self.gap <= 8 * self.rounding

    def attempt(self, solver: str) -> str:
        """Run one solver in each way until the answer is certified. Returns what it last claimed."""
        for whole in self.ways:
            if whole != self.whole:
                self._arrange(whole)
            claim = self._run(solver)
            if self.done:
                break
        return claim

    def _run(self, solver: str) -> str:
        """Tighten one solver for as long as that helps. Returns what it last claimed."""
        long = self.problem.losses is not None and len(self.problem.losses) > 32
        program = (_long_program if long else _short_program)(solver, *self.shape)
        if not program.supported:
            return "stuck"
        values = program.stack.fill(self.terms)
        tolerance, raw, failures = self.delta / 2 or EXACT / 10, None, 0
        while failures < 2:
            raw = program.solve(values, self.problem.theta, tolerance, raw)
            self.iterations += raw.iterations
            if raw.claim in ("", "stuck") and isfinite(raw.x.dot(raw.x)):
                self._learn(program, values, raw, solver)
            if self.done or tolerance <= 1e-15:
                break
            if raw.claim and (tolerance < 1e-6 or raw.claim == "stuck"):
                failures += 1 if solver == "clarabel" else 2
            miss = (self.delta or EXACT) / self.gap
            tolerance = max(tolerance * min(max(miss / 4, 1e-3), 0.1), 1e-15)
        return raw.claim if raw else "stuck"

    def _learn(self, program: Program, values: Array, raw: Raw, solver: str) -> None:
        problem, stack = self.problem, program.stack
        if self.barrier and not self.simple:
            # The barrier alone keeps w positive. A solver's multiplier for that would lift a tiny weight by far.
            raw.y[stack.signs(values)] = 0.0
        slopes = np.zeros((2, stack.dim))
        offset, curve, size = minorant(*stack.dual, values, problem.theta, self.whole, raw.x, raw.y, slopes)
        recovered = mirror = None
        if offset > -inf:
            least, more, recovered, mirror = self.part.minimum(slopes[0] + slopes[1])
            lower, rounding = offset + curve + least, ROUNDING * (size + more)
            if lower - rounding > self.lower - self.rounding:
                self.lower, self.rounding = lower, rounding
                if not self.whole:
                    self.minorant = slopes[0], offset - ROUNDING * size
        for w, exact in self._candidates(raw.x[stack.first : stack.first + stack.dim], recovered):
            value = problem.value(w)
            # The recovered point is exact where a solver's is only close, so it keeps a tie.
            if value < self.value - (self.rounding if self.best and not exact else 0):
                self.value = value
                centre = mirror if exact else mirror_at(problem.regularizer, w, mirror if self.part.a else None)
                bound = max(value - lower, 0.0) + rounding if exact else inf
                self.best = Solution(w, centre, inf, bound, 0, solver)  # type: ignore[arg-type]
            if self.delta and self.value < inf and (self.delta > 100 * EXACT or self.done):
                break
        # A point may be outside a constraint by rounding, which its multiplier turns into objective.
        if self.lower - self.value > 1e3 * self.rounding + 1e-10 and self.lower - self.value > 1e-12 * abs(raw.y).sum():
            raise InputError("a function's value and its cone form in CVXPY disagree, so nothing can be certified")

    def _candidates(self, primal: Array, recovered: Array | None) -> Iterator[tuple[Array, bool]]:
        """Feasible points, and whether each is the closed-form minimiser that the dual answer implies."""
        domain, part = self.problem.domain, self.part
        points = [primal]
        if recovered is not None and part.a + part.l2 > 0:
            if part.l1:
                points = [np.where(recovered == 0, 0.0, primal)]
            # A barrier's weights must be right in log-space, which only the dual answer gives.
            points = [recovered] if self.barrier else [*points, recovered] if self.delta else [recovered, *points]
        elif self.problem.b * self.problem.penalty.l1:
            points = [np.where(abs(primal) <= cut * abs(primal).max(initial=1), 0.0, primal) for cut in (1e-7, 0)]
        for point in points:
            if point is recovered and (isinstance(domain, SimpleSet) or domain.contains(point, 2e-13)):
                yield point, bool(part.a)
            elif (w := repair(domain, point, self.barrier)) is not None or (w := repair(domain, primal)) is not None:
                yield w, False
        # Rounding can leave a point just outside a function's domain.
        if self.value == inf and self.start is not None and (w := repair(domain, primal)) is not None:
            for share in (1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1):
                yield w + share * (self.start - w), False

    def solution(self) -> Solution | None:
        found = self.best
        if found is None or self.lower == -inf:
            return None
        found.gap, found.iterations, found.minorant = self.gap, self.iterations, self.minorant
        if self.problem.a and found.residual == inf:
            found.residual = residual(self.problem, self.native, self.minorant, found.point, found.mirror, self.value)
        return found


def solve(problem: Subproblem, hull: SimpleSet, solver: str, delta: float, start: Array | None) -> Solution:
    """Solve through CVXPY's cone form. `hull` is the domain itself or a box around it.

    `start` is a point of the set, if one is known. Where `solver` fails or stalls, the others take the round.
    """
    search, claims = _Search(problem, hull, delta, start), []
    for name in dict.fromkeys([solver, *SOLVERS]):
        claims.append(search.attempt(name))
        if search.done or (search.best is None and claims.count(claims[-1]) > 1 and claims[-1] != "stuck"):
            break
    if (found := search.solution()) is not None:
        return found
    curved = (problem.a and problem.regularizer.modulus(hull)) or problem.b * problem.penalty.l2
    if "unbounded" in claims and not (curved or hull.bounded):
        raise UnboundedError(UNBOUNDED)
    if "infeasible" in claims:
        if start is None:
            raise EmptySetError("the set is empty: no point meets all of its constraints")
        raise InputError("the objective is infinite on the whole set")
    raise SolverError(
        "no solver reached a point with a certificate; the objective may be unbounded below or badly scaled"
    )
