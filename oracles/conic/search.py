"""The certified loop: solve, repair the point, bound the minimum, and tighten until the two are within delta."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from math import inf

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances, Template, merge, variable
from regretlab.convex.regularizers import Barrier, formula
from regretlab.convex.sets import Set, SimpleSet
from regretlab.oracles.accuracy import EXACT, PROMISED, ROUNDING, Scale, enough, finest, strength, unit
from regretlab.oracles.conic.blocks import compile_block
from regretlab.oracles.conic.certificate import minorant
from regretlab.oracles.conic.solvers import SOLVERS, Program, Raw
from regretlab.oracles.conic.stack import Stack
from regretlab.oracles.conic.units import Units, as_posed, kink_size, units_near
from regretlab.oracles.native import Native, mirror_at, native, residual
from regretlab.oracles.repair import repair
from regretlab.oracles.subproblem import Solution, Subproblem

_NOTHING = np.zeros((1, 0))
_TIGHTEST = 1e-15  # The least tolerance that a solver is given.
_FARTHEST = 1e150  # The square of anything larger overflows.
_LOOSE = 1e-7  # At a delta above this share of the cost's unit, the solver's own point is not improved on.
_NOISIEST = 64  # How much larger than the objective's terms those of its lower bound may reasonably be.
_MOST_ZOOMS, _ZOOM_OUT = 5, 1e4


@lru_cache(maxsize=64)
def _constraints(domain: Set) -> Instances:
    # SCS refuses a program with no constraint.
    constraints = domain.constraints(variable(domain.dim)) or [cp.Variable() == 0]
    return Instances(Template(domain.dim, constraints=tuple(constraints)), _NOTHING, np.ones(1))


@lru_cache(maxsize=64)
def _norms(dim: int) -> tuple[Template, Template]:
    return Template(dim, cp.norm1(variable(dim))), Template(dim, cp.sum_squares(variable(dim)) / 2)


@lru_cache(maxsize=64)
def _extents(hull: SimpleSet) -> Array:
    return abs(np.array(hull.limits())).max(axis=0)


def _well_inside(domain: SimpleSet, w: Array) -> bool:
    return domain.violation(w) < -1e-3 * abs(w).max()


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


class Search:
    """One subproblem, with the best point and the best lower bound met so far.

    Attributes:
        value, lower: The objective at `best`, and the lower bound.
        rounding: What is charged for rounding in the lower bound and in the smooth terms of the value.
        kinks: The size of the terms under the objective's kinks at `best`.
        size: The size of all the objective's terms there.
        claims: What each solve said of itself. No certificate depends on it.
    """

    def __init__(
        self, problem: Subproblem, hull: SimpleSet, delta: float, start: Array | None, share: float = 0.0
    ) -> None:
        self.problem, self.hull, self.delta, self.start, self.share = problem, hull, delta, start, share
        self.native, self.simple = native(problem, hull), hull is problem.domain
        self.barrier = problem.regularizer if self.native.a and isinstance(problem.regularizer, Barrier) else None
        # With no curvature in closed form, only a bounded set can absorb a slope in w, and it does so to first
        # order. The other way is to make that slope vanish as well, which costs more.
        self.ways = (False,) if self.native.a or self.native.l2 else (False, True) if hull.bounded else (True,)
        self.best: Solution | None = None
        self._arrange(self.ways[0])
        self.value, self.lower, self.rounding, self.kinks, self.size = inf, -inf, 0.0, 0.0, 0.0
        self.iterations, self.claims = 0, list[str]()
        self.minorant = (problem.theta, -inf)
        self.first_units: Units | None = None
        self._trusts_unbounded = True
        # Separable data has no dual interior, but a sum of non-negative terms has an evident bound.
        evident = not problem.theta.any() and all(term.template.nonnegative for term in self.terms)
        self._evident = 0.0 if evident else -inf
        self._latest: Array | None = None  # The size of each coordinate of the last answer from a solver.

    def _arrange(self, whole: bool) -> None:
        """List the terms: first those that the dual answer bounds, with R last among them, then the rest."""
        self.whole = whole
        self.part = Native(self.native.geo, 0.0, 0.0, 0.0) if whole else self.native
        problem, part, dim = self.problem, self.part, self.problem.domain.dim
        dual = [] if problem.losses is None else list(map(_padded, problem.losses.instances(dim, problem.weights)))
        closed: list[Instances] = []
        # The bound needs nothing from a set that the answer is well inside, and its cone may tie all of w together.
        inside = whole and self.best is not None and _well_inside(self.hull, self.best.point)
        (closed if self.simple and (inside or not whole) else dual).append(_constraints(problem.domain))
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

    # How good the answer is.

    @property
    def certified(self) -> bool:
        return self._excess < inf

    @property
    def may_be_unbounded(self) -> bool:
        problem = self.problem
        curved = (problem.a and problem.regularizer.modulus(self.hull)) or problem.b * problem.penalty.l2
        return not (curved or self.hull.bounded)

    @property
    def _excess(self) -> float:
        """The part of the gap that a better solve could remove."""
        return min(max(self.value - self.lower, 0.0) + self.rounding, (self.value - self._evident) * (1 + ROUNDING))

    @property
    def gap(self) -> float:
        return self._excess + ROUNDING / 4 * self.kinks

    @cached_property
    def _at_start(self) -> float:
        return inf if self.start is None else self.problem.value(self.start)

    @cached_property
    def _at_origin(self) -> float:
        origin = np.zeros(self.problem.domain.dim)
        return self.problem.value(origin) if self.problem.domain.violation(origin) <= 0 else inf

    @property
    def _size(self) -> float:
        """The size of the objective's terms at the best point, or less."""
        return max(self.size, self.kinks, abs(self.value)) if self.best else 0.0

    @property
    def _noise(self) -> float:
        """The rounding that no solve can avoid. One in the wrong units has far more."""
        return min(self.rounding, _NOISIEST * ROUNDING * self._size)

    def _scale(self) -> Scale:
        """The problem's scale at the best point."""
        problem, best, size, pull = self.problem, self.best, self._size, inf
        if best is not None and problem.a:
            start = best.point if self.start is None else self.start
            pull = strength(problem.a, best.mirror, best.point, problem.theta, start)
            size = max(size, pull / 4)
        return Scale(unit(size, pull, problem.domain.dim + len(problem.losses or ())), pull)

    @property
    def _aim(self) -> float:
        """The gap that delta = 0 tightens toward."""
        scale = self._scale()
        return EXACT * finest(*scale, self._at_start - self.value if scale.unit > 1 else 0.0)

    @property
    def done(self) -> bool:
        excess = self._excess
        if self.delta and excess <= self.delta:  # Where rounding alone is above delta, no solve can help.
            return self.gap <= self.delta or self.gap - excess > self.delta / 2
        return excess <= 8 * self._noise or (not self.delta and excess < inf and excess <= self._aim)

    @property
    def _content(self) -> bool:
        """Whether the answer is too good to be worth another solver."""
        if self.done or (self.share and self._excess < self.share * abs(self.value)):
            return True
        return not self.delta and self._excess <= enough(self._scale().unit, self._noise)

    def solution(self) -> Solution:
        found = self.best
        assert found is not None
        found.gap, found.iterations, found.minorant = self.gap, self.iterations, self.minorant
        found.exact = bool(self.delta) or self._excess <= max(PROMISED * self._scale().unit, 16 * self._noise)
        if self.problem.a and found.residual == inf:
            found.residual = residual(self.problem, self.native, self.minorant, found.point, found.mirror, self.value)
        found.residual += ROUNDING / 4 * self.kinks
        return found

    # Looking for a better one.

    def run(self, solver: str, *, others: bool = True, unbounded_is_false: bool = False) -> None:
        """Search with one solver, and where it fails or stalls with the others."""
        self._trusts_unbounded, refusals = not unbounded_is_false, 0
        for name in dict.fromkeys([solver, *SOLVERS] if others else [solver]):
            for whole in self.ways:
                if whole != self.whole:
                    self._arrange(whole)
                self._attempt(name)
                if self.done or self._content:
                    return
            refusals += self.best is None and self.claims[-1:] == ["infeasible"]
            if refusals > 1 or self._called_unbounded:
                return

    @property
    def _called_unbounded(self) -> bool:
        claimed = self._trusts_unbounded and self.claims[-1:] == ["unbounded"]
        return claimed and self.may_be_unbounded and not self.certified

    def _attempt(self, solver: str) -> None:
        """Run one solver in each of the units that may suit the answer."""
        long = self.problem.losses is not None and len(self.problem.losses) > 32
        program = (_long_program if long else _short_program)(solver, *self.shape)
        if not program.supported:
            return
        values, tried = program.stack.fill(self.terms), list[Units]()
        for units in self._units(program.stack, values, tried):
            if not any(map(units.resembles, tried)):
                tried.append(units)
                self._tighten(program, values, units, solver)
                if self.done or self._called_unbounded:
                    return

    def _reference(self) -> Array:
        """The best guess at the size of each coordinate of the answer."""
        problem, best = self.problem, self.best
        guess = np.zeros(problem.domain.dim) if self.start is None or (best and not problem.a) else abs(self.start)
        if best is not None and best.point.any():
            return np.maximum(guess, abs(best.point))
        if best is not None and self.value and self._latest is not None:
            return np.maximum(guess, self._latest)  # The answer may be too near the origin to beat it yet.
        if problem.losses is None and self.native.a + self.native.l2:
            least, _, w, _ = self.native.minimum(problem.theta)
            return np.maximum(guess, abs(w)) if least > -inf else guess
        return guess

    def _units_near(self, stack: Stack, values: Array, reference: Array) -> Units:
        return units_near(stack, values, self.problem.theta, reference, _extents(self.hull))

    def _units(self, stack: Stack, values: Array, tried: list[Units]) -> Iterator[Units]:
        """Units for the expected answer, then for each answer found, then for the constants alone, and then none."""
        theta = self.problem.theta
        expected = self._units_near(stack, values, self._reference())
        self.first_units = self.first_units or expected
        yield expected
        for _ in range(_MOST_ZOOMS):
            # An answer that is far larger than its units looks like a ray.
            far = self.claims[-1] == "unbounded"
            yield self._units_near(stack, values, _ZOOM_OUT * tried[-1].lengths if far else self._reference())
        if not self._content:
            yield self._units_near(stack, values, np.zeros(stack.dim))
        if not self._content:
            yield as_posed(stack, values, theta, self._units_near(stack, values, self._reference()))

    def _tighten(self, program: Program, values: Array, units: Units, solver: str) -> None:
        """Ask for less and less error, for as long as that helps and the units suit the answer."""
        asked = self.delta / 2 or EXACT / 10 * min(units.cost, units.size or inf)
        tolerance, raw, failures = max(asked / units.cost, _TIGHTEST), None, 0
        while failures < 2:
            before, content = self._excess, raw is not None and self._content
            raw = program.solve(units.values, units.theta, tolerance, raw)
            self.iterations += raw.iterations
            self.claims.append(raw.claim)
            if raw.claim in ("", "stuck") and abs(raw.x).max() < _FARTHEST / units.magnitudes.max():
                self._learn(program.stack, values, units, raw, solver)
            if self.done or self._reconsider(program.stack, values, units, solver) or tolerance <= _TIGHTEST:
                return
            if (content and self._excess > before / 2) or (raw.claim == "stuck" and self._content):
                return
            if raw.claim and (tolerance < 1e-6 or raw.claim == "stuck"):
                failures += 1 if solver == "clarabel" else 2
            # Ask for a quarter of what is missing, but for between a tenth and a thousandth of the last tolerance.
            missing = (self.delta or self._aim) / self._excess
            tolerance = max(tolerance * min(max(missing / 4, 1e-3), 0.1), _TIGHTEST)

    def _reconsider(self, stack: Stack, values: Array, units: Units, solver: str) -> bool:
        """After a miss, look at the answer's own size. Returns whether to stop in these units."""
        if self.best is None:
            return False
        # A solver only comes close to these two points, and near the origin that is not close in any unit.
        if not self.delta and not self.barrier:
            if self.start is not None and self._at_start <= self.value:
                self._keep(self.start, self._at_start, solver)
            if self._at_origin <= self.value + self._noise:
                self._keep(np.zeros(stack.dim), self._at_origin, solver)
            self.kinks = kink_size(stack, values, self.best.point)
        fitted = self._units_near(stack, values, self._reference())
        if length := abs(self.best.point).max():
            self.size = units_near(
                stack, values, self.problem.theta, fitted.lengths, np.minimum(fitted.lengths, length)
            ).size
        else:
            self.size = abs(self.value) or fitted.depth
        return self.done or not fitted.resembles(units)

    def offer(self, w: Array, solver: str) -> None:
        """Take a point of the set that was found elsewhere, if it is better."""
        if (value := self.problem.value(w)) < self.value:
            self._keep(w, value, solver)

    def _keep(self, w: Array, value: float, solver: str, nearby: Array | None = None) -> None:
        self.value, self.size = value, 0.0
        self.best = Solution(w, mirror_at(self.problem.regularizer, w, nearby), inf, inf, 0, solver)

    def _learn(self, stack: Stack, values: Array, units: Units, raw: Raw, solver: str) -> None:
        """Take the lower bound and the points that a solver's answer gives."""
        problem, earlier = self.problem, self.best
        if self.barrier and not self.simple:
            # The barrier alone keeps w positive. A solver's multiplier for that would lift a tiny weight by far.
            raw.y[stack.signs(values)] = 0.0
        slopes = np.zeros((2, stack.dim))
        scaled = raw.x[stack.first : stack.first + stack.dim]
        self._latest = units.lengths * abs(scaled)
        program = units.values, units.theta, self.whole, units.rival
        offset, curve, size = minorant(*stack.dual, *stack.elimination(self.whole), *program, raw.x, raw.y, slopes)
        recovered = mirror = None
        if offset > -inf:
            offset, curve, size = units.cost * offset, units.cost * curve, units.cost * size
            slopes *= units.cost / units.lengths
            least, more, recovered, mirror = self.part.minimum(slopes[0] + slopes[1])
            lower, rounding = offset + curve + least, ROUNDING * (size + more)
            if lower - rounding > self.lower - self.rounding:
                self.lower, self.rounding, self._bounding = lower, rounding, (units.cost, raw)
                if not self.whole:
                    self.minorant = slopes[0], offset - ROUNDING * size
        for w, exact in self._candidates(scaled, units.lengths, recovered):
            value = problem.value(w)
            # The recovered point is exact where a solver's is only close, so it keeps a tie.
            if exact and value < self.value:
                self.value, self.size = value, 0.0
                self.best = Solution(w, mirror, inf, max(value - lower, 0.0) + rounding, 0, solver)  # type: ignore[arg-type]
            elif value < self.value - (self.rounding if self.best else 0):
                self._keep(w, value, solver, mirror if self.part.a else None)
            if self.delta and self.value < inf and (self.delta > _LOOSE * units.cost or self.done):
                break
        if self.best is not None and self.best is not earlier:
            self.kinks = kink_size(stack, values, self.best.point)
        if self.lower - self.value > 1e3 * (self.rounding + ROUNDING * self.kinks):
            self._require_one_function(*self._bounding)

    def _require_one_function(self, cost: float, raw: Raw) -> None:
        """Refuse a value below the lower bound, unless the multipliers turn an infeasibility by rounding into that."""
        if self.lower - self.value > cost * (1e-10 + 1e-11 * abs(raw.y).sum() * abs(raw.x).max(initial=1)):
            raise InputError("a function's value and its cone form in CVXPY disagree, so nothing can be certified")

    def _candidates(self, scaled: Array, lengths: Array, recovered: Array | None) -> Iterator[tuple[Array, bool]]:
        """Feasible points, and whether each is the closed-form minimiser that the dual answer implies."""
        domain, part, primal = self.problem.domain, self.part, lengths * scaled
        points = [primal]
        if recovered is not None and part.a + part.l2 > 0:
            if part.l1:
                points = [np.where(recovered == 0, 0.0, primal)]
            # A barrier's weights must be right in log-space, which only the dual answer gives.
            points = [recovered] if self.barrier else [*points, recovered] if self.delta else [recovered, *points]
        elif self.problem.b * self.problem.penalty.l1:
            points = [np.where(abs(scaled) <= cut * abs(scaled).max(initial=1), 0.0, primal) for cut in (1e-7, 0)]
        for point in points:
            w = point if point is recovered and self.simple else repair(domain, point, self.barrier)
            if w is not None or (w := repair(domain, primal)) is not None:
                yield w, w is recovered and bool(part.a)
        # Rounding can leave a point just outside a function's domain.
        if self.value == inf and self.start is not None and (w := repair(domain, primal)) is not None:
            for share in (1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1):
                yield w + share * (self.start - w), False
