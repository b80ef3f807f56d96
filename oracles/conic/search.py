"""The certified loop: solve, project the point, bound the minimum, and tighten until the two are within delta.

From the outside in, it tries each solver, each arrangement of the terms, each choice of units, and each tolerance.
Nearly every round ends with the first of all four.
"""

from collections.abc import Iterator
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.regularizers import Barrier
from regretlab.convex.sets import Set, SimpleSet
from regretlab.oracles.accuracy import EXACT, ROUNDING
from regretlab.oracles.closed_form import closed_part
from regretlab.oracles.conic.bracket import Bracket, Candidate
from regretlab.oracles.conic.certificate import REGULARIZER, REST, minorant
from regretlab.oracles.conic.lifting import InnerPoints
from regretlab.oracles.conic.solvers import LOOSEST_FEASIBILITY, SOLVERS, Program, Raw, Stop
from regretlab.oracles.conic.stack import Stack
from regretlab.oracles.conic.terms import Terms, arrange
from regretlab.oracles.conic.units import Units, as_posed, kink_size, units_near
from regretlab.oracles.projection import nearest_point
from regretlab.oracles.solver import Certificate, Minorant, Proposal
from regretlab.oracles.subproblem import Subproblem

#: In place of a solver's name: start with the one that is likely to be fastest.
AUTO = "auto"

_LARGE_MATRIX = 14  # From this side on, SCS is the faster on a semidefinite cone.
_TIGHTEST = 1e-15  # The least tolerance that a solver is given.
_UNBALANCED = 1e-8  # Below this tolerance, a solver that does not equilibrate often has to try again.
_LOOSE = 1e-7  # At a delta above this share of the cost's unit, the solver's own point is not improved on.
_NEGLIGIBLE = 1e-20  # The share of the objective's natural size below which no size is told apart.
_CLEARANCE = 1e-3  # A point that is inside its set by this share of its length does not feel it.
_MOST_ZOOMS, _ZOOM_OUT = 5, 1e4  # How often the units may follow the answer, and how far after a claimed ray.
_BELIEVED = 1e-6  # At a tolerance below this, a solver's claim of trouble counts as a failure.
_SPARSE = 1e-7  # With an l1 penalty, a weight below this share of the largest is first tried as zero.
_RETREATS = (1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1)  # Shares of the way back to the start, from outside a loss's domain.
_FINER = 1e-3  # How much less error is asked for with inner variables, whose values then need no other solve.
_PLAUSIBLE = 100  # With inner variables, the most by which a size may exceed that of the terms in the answer.
_VACUOUS = 10  # A gap of this many times the objective does not show that there is a minimum.
_SUSPICIOUS = 1e3  # A value that is this many roundings below the lower bound needs an explanation.
# Rounding explains this share of the cost's unit, and an infeasibility of this share of x times the multipliers.
_EXPLAINED_COST, _EXPLAINED_INFEASIBILITY = 1e-10, 1e-11


@cached
def _extents(region: SimpleSet) -> Array:
    return abs(np.array(region.limits())).max(axis=0)


def well_inside(domain: Set, w: Array) -> bool:
    return domain.violation(w) < -_CLEARANCE * abs(w).max()


class Search:
    """The search for one subproblem's answer.

    Args:
        centre: If given, the program is not scaled, but is solved for the offset from this point.
        feasibility: That of each `Stop`.

    Attributes:
        claims: What each solve said of itself. No certificate depends on it.
        scaled_down: Whether a solver was given the objective in a unit above 1.
    """

    def __init__(
        self,
        problem: Subproblem,
        region: SimpleSet,
        delta: float,
        start: Array | None,
        share: float = 0.0,
        centre: Array | None = None,
        feasibility: float = LOOSEST_FEASIBILITY,
    ) -> None:
        self.problem, self.region = problem, region
        self.delta, self.start = delta, start
        self.closed_form = form = closed_part(problem, region)
        # Whether the closed form is over the set itself, and not a box around it.
        self.simple = region is problem.domain and region.kernel() is not None
        self.barrier = problem.regularizer if form.a and behaves_as(problem.regularizer, Barrier) else None
        self.logarithmic = bool(form.a) and problem.regularizer.logarithmic
        # The values of `Terms.whole` to try. With no curvature in closed form, only a bounded set can absorb a slope
        # in w, and it does so to first order. The other way is to make that slope vanish as well, which costs more.
        self.ways = (False,) if form.a or form.l2 else (False, True) if region.bounded else (True,)
        self.terms = self._arranged(self.ways[0], None)
        self.lifted = any(term.lifted for term in self.terms.instances)
        # Separable data has no dual interior, but a sum of non-negative terms has an evident bound.
        nonnegative = not np.count_nonzero(problem.theta) and all(
            term.template.nonnegative for term in self.terms.instances
        )
        self.bracket = Bracket(problem, delta, start, share, evident=0.0 if nonnegative else -inf)
        self.iterations, self.certifying = 0, 0.0
        self.claims: list[str] = []
        self.scaled_down = False
        self._slope, self._offset = problem.theta, -inf  # The minorant behind the lower bound.
        self._latest: Array | None = None  # The last point from a solver.
        self._bounding: tuple[float, Raw]  # The unit of cost and the answer behind the lower bound, once there is one.
        self._stops_at_ray = True
        self._centre, self._feasibility = centre, feasibility

    @property
    def may_be_unbounded(self) -> bool:
        """Whether there is neither a certificate nor a reason for the minimum to exist."""
        # Far along a ray, a slope that never vanishes can pass for rounding. The bound is then far below the value.
        bracket = self.bracket
        if bracket.content or (bracket.excess < inf and bracket.excess <= _VACUOUS * max(abs(bracket.value), 1)):
            return False
        problem = self.problem
        curved = (problem.a and problem.regularizer.modulus(self.region)) or problem.b * problem.penalty.l2
        return not (curved or self.region.bounded)

    def proposal(self) -> Proposal | None:
        """The best point so far, if there is one."""
        bracket, best = self.bracket, self.bracket.best
        if best is None:
            return None
        minorant = Minorant(self.closed_form, self._slope, headroom=bracket.value - self._offset + bracket.blur)
        residual = None if best.residual is None else best.residual + bracket.blur
        certificate = Certificate(best.point, best.mirror, bracket.gap, bracket.exact, minorant, residual)
        if self.lifted:
            self.problem.ceiling = best.point.tobytes(), bracket.value
        if best.lifted is not None:
            certificate = certificate._replace(lifted=best.lifted.accurate(bracket.gap))
        return Proposal(best.point, self.iterations, best.solver, certificate, self.certifying)

    def run(self, solver: str, *, others: bool = True, stops_at_ray: bool = True) -> None:
        """Search with one solver, and where it fails or stalls with the others."""
        self._stops_at_ray, refusals = stops_at_ray, 0
        solver = self._likely_fastest() if solver == AUTO else solver
        for name in dict.fromkeys([solver, *SOLVERS] if others else [solver]):
            for whole in self.ways:
                if whole != self.terms.whole:
                    self.terms = self._arranged(whole, self.bracket.best)
                self._attempt(name)
                if self.bracket.content:
                    return
            refusals += self.bracket.best is None and self.claims[-1:] == ["infeasible"]
            if refusals > 1 or self._met_ray:
                return

    def _likely_fastest(self) -> str:
        """Clarabel, but SCS for a large semidefinite cone, where each of Clarabel's steps factorises a dense block."""
        return "scs" if self.terms.largest_matrix >= _LARGE_MATRIX else "clarabel"

    @property
    def _met_ray(self) -> bool:
        return self._stops_at_ray and self.claims[-1:] == ["unbounded"] and self.may_be_unbounded

    def _arranged(self, whole: bool, best: Candidate | None) -> Terms:
        # The bound needs nothing from a set that the answer is well inside, and its cone may tie all of w together.
        inside = best is not None and well_inside(self.region, best.point)
        return arrange(
            self.problem, self.closed_form, whole=whole, dualise_set=not self.simple or (whole and not inside)
        )

    # The units.

    def natural_units(self, start: Array) -> Units:
        """The units that the constants suggest, or that the start does where it is larger."""
        stack = self.terms.program("clarabel").stack
        values = stack.fill(self.terms.instances)
        lengths = self._units_near(stack, values, np.zeros(stack.dim)).lengths
        return self._units_near(stack, values, np.maximum(lengths, abs(start)))

    def _attempt(self, solver: str) -> None:
        """Run one solver in each of the units that may suit the answer."""
        program = self.terms.program(solver)
        if not program.supported:
            return
        values = program.stack.fill(self.terms.instances)
        tried: list[Units] = []
        for units in self._units(program.stack, values, tried):
            if not any(map(units.resembles, tried)):
                tried.append(units)
                self.scaled_down |= units.cost > 1
                self._tighten(program, values, units, solver)
                if self.bracket.done or self._met_ray:
                    return

    def _units(self, stack: Stack, values: Array, tried: list[Units]) -> Iterator[Units]:
        """Units for the expected answer, then for each answer found, then for the constants alone, and then none."""
        expected = self._units_near(stack, values, self._reference())
        if self._centre is not None:
            yield as_posed(stack, values, self.problem.theta, expected)
            return
        yield expected
        for _ in range(_MOST_ZOOMS):
            far = self.claims[-1] == "unbounded"  # An answer that is far larger than its units looks like a ray.
            yield self._units_near(stack, values, _ZOOM_OUT * tried[-1].lengths if far else self._reference())
        if not self.bracket.content:
            yield self._units_near(stack, values, np.zeros(stack.dim))
        if not self.bracket.content:
            yield as_posed(stack, values, self.problem.theta, self._units_near(stack, values, self._reference()))

    def _units_near(self, stack: Stack, values: Array, reference: Array) -> Units:
        return units_near(stack, values, self.problem.theta, reference, _extents(self.region))

    def _reference(self) -> Array:
        """The best guess at the size of each coordinate of the answer."""
        problem, best = self.problem, self.bracket.best
        guess = np.zeros(problem.domain.dim) if self.start is None or (best and not problem.a) else abs(self.start)
        if best is not None and best.point.any():
            return np.maximum(guess, abs(best.point))
        if best is not None and self.bracket.value and self._latest is not None:
            return np.maximum(guess, abs(self._latest))  # The answer may be too near the origin to beat it yet.
        if problem.losses is None and self.closed_form.a + self.closed_form.l2:
            found = self.closed_form.minimum(problem.theta)
            return np.maximum(guess, abs(found.point)) if found.value > -inf else guess
        return guess

    def _refit(self, stack: Stack, values: Array, solver: str) -> Units | None:
        """After a miss, measure the objective at the best point. Returns the units that suit it."""
        bracket = self.bracket
        if bracket.best is None:
            return None
        if not self.delta and not self.logarithmic:
            bracket.try_plain_points(solver)
            bracket.kinks = self._plausible(kink_size(stack, values, bracket.best.point))
        fitted = self._units_near(stack, values, self._reference())
        if length := abs(bracket.best.point).max():
            within = np.minimum(fitted.lengths, length)
            bracket.size = units_near(stack, values, self.problem.theta, within, within).size
        else:
            bracket.size = abs(bracket.value) or fitted.depth
        # An answer that is itself rounding, beside the problem's constants, has no scale to be accurate in.
        least = _NEGLIGIBLE * self._units_near(stack, values, np.zeros(stack.dim)).size
        bracket.size = self._plausible(max(bracket.size, least))
        bracket.update()
        return fitted

    def _plausible(self, size: float) -> float:
        """A size that was read from the rows. An inner variable with a tiny coefficient makes that far too large."""
        if not self.lifted:
            return size
        return min(size, _PLAUSIBLE * max(1.0, abs(self.bracket.value), self.bracket.rounding / ROUNDING))

    # The tolerance.

    def truncated(self, solver: str, budget: int) -> Iterator[tuple[Array | None, int]]:
        """The solver's own w, if it has one, and its iterations, at tighter and tighter tolerances within a budget."""
        program = self.terms.program(solver)
        if not program.supported:
            raise InputError(f"{solver!r} cannot take this problem's cones; name 'scs', which takes any")
        units = self._units_near(program.stack, program.stack.fill(self.terms.instances), self._reference())
        tolerance, raw = self._first_tolerance(units), None
        while budget > 0 and tolerance >= _TIGHTEST:
            raw = program.solve(units.values, units.theta, Stop(tolerance, budget), raw)
            yield units.lengths * raw.x[program.stack.w] if raw.has_point else None, raw.iterations
            if not self.delta:
                return
            budget, tolerance = budget - raw.iterations, tolerance / 100

    def _first_tolerance(self, units: Units) -> float:
        asked = self.delta / 2 or EXACT / 10 * min(units.cost, units.size or inf) * (_FINER if self.lifted else 1)
        return max(asked / units.cost, _TIGHTEST)

    def _tighten(self, program: Program, values: Array, units: Units, solver: str) -> None:
        """Ask for less and less error, for as long as that helps and the units suit the answer."""
        bracket, tolerance = self.bracket, self._first_tolerance(units)
        raw, failures = None, 0
        while failures < 2:
            before = bracket.excess if raw is not None and bracket.content else inf
            # Fitted units are balance enough for a first solve, unless it needs the last digits.
            balanced = not self.claims and self._centre is None and tolerance > _UNBALANCED
            stop = Stop(tolerance, None, self._feasibility, balanced)
            raw = program.solve(units.values, units.theta, stop, raw, self._centre)
            solved = perf_counter()
            self.iterations += raw.iterations
            self.claims.append(raw.claim)
            if raw.has_point:
                self._learn(program.stack, values, units, raw, solver)
            fitted = None if bracket.done else self._refit(program.stack, values, solver)
            self.certifying += perf_counter() - solved
            if (
                bracket.done
                or tolerance <= _TIGHTEST
                or (fitted and self._centre is None and not fitted.resembles(units))
            ):
                return
            if bracket.content and (raw.claim == "stuck" or bracket.excess > before / 2):
                return
            if raw.claim and (tolerance < _BELIEVED or raw.claim == "stuck"):
                failures += 1 if solver == "clarabel" else 2
            # Ask for a quarter of what is missing, but for between a tenth and a thousandth of the last tolerance.
            tolerance = max(tolerance * min(max(bracket.aim / bracket.excess / 4, 1e-3), 0.1), _TIGHTEST)

    # One answer.

    def _learn(self, stack: Stack, values: Array, units: Units, raw: Raw, solver: str) -> None:
        """Take the lower bound and the points that a solver's answer gives."""
        problem, bracket, earlier = self.problem, self.bracket, self.bracket.best
        if self.barrier and not self.simple:
            # The barrier alone keeps w positive. A solver's multiplier for that would lift a tiny weight by far.
            raw.y[stack.implied_by_positivity(values)] = 0.0
        lower, rounding, recovered, mirror = self._bound(stack, units, raw)
        self._latest = units.lengths * raw.x[stack.w]
        inner = InnerPoints(problem, stack, self.terms.instances, units.magnitudes * raw.x) if self.lifted else None
        for point in self._candidates(self._latest, units.lengths, recovered, inner):
            w, value, lifted = (point, problem.value(point), None) if inner is None else inner.evaluate(point)
            # The recovered point is exact where a solver's is only close, so it keeps a tie.
            if w is recovered and self.terms.closed.a:
                if value < bracket.value:
                    residual = max(value - lower, 0.0) + rounding
                    bracket.keep(Candidate(w, mirror, solver, residual if residual < inf else None, lifted), value)
            elif value < bracket.value - (bracket.rounding if bracket.best else 0):
                nearby = mirror if self.terms.closed.a else None
                bracket.keep(Candidate(w, problem.regularizer.mirror(w, nearby), solver, lifted=lifted), value)
            close = self.delta > _LOOSE * units.cost or bracket.value - bracket.lower <= self.delta / 2
            if self.delta and bracket.value < inf and close:
                break
            if inner is not None:  # Another point would not fit the inner ones, and so would cost more solves.
                bracket.update()
                if bracket.done:
                    break
            if bracket.value - bracket.lower <= bracket.rounding:  # No other point can be seen to be better.
                break
        if bracket.best is not None and bracket.best is not earlier:
            bracket.kinks = self._plausible(kink_size(stack, values, bracket.best.point))
        if bracket.lower - bracket.value > _SUSPICIOUS * (bracket.rounding + bracket.blur):
            _require_one_function(bracket.lower - bracket.value, *self._bounding)
        bracket.update()

    def _bound(self, stack: Stack, units: Units, raw: Raw) -> tuple[float, float, Array | None, Any]:
        """A dual answer's lower bound and its rounding, and the closed form's minimiser and mirror under it."""
        slopes, whole, bracket = np.zeros((2, stack.dim)), self.terms.whole, self.bracket
        pattern = stack.pattern(whole)
        offset, R_offset, size = minorant(pattern, units.values, units.theta, units.other_units, raw.x, raw.y, slopes)
        if offset == -inf:
            return -inf, 0.0, None, None
        offset, R_offset, size = units.cost * offset, units.cost * R_offset, units.cost * size
        if units.scaled:
            slopes *= units.cost / units.lengths
        closed = self.terms.closed.minimum(slopes[REST] + slopes[REGULARIZER])
        lower, rounding = offset + R_offset + closed.value, ROUNDING * (size + closed.size)
        if lower - rounding > bracket.lower - bracket.rounding:
            bracket.lower, bracket.rounding, self._bounding = lower, rounding, (units.cost, raw)
            if not whole:
                self._slope, self._offset = slopes[REST], offset - ROUNDING * size
        return lower, rounding, closed.point, closed.mirror

    def _candidates(
        self, primal: Array, lengths: Array, recovered: Array | None, inner: InnerPoints | None
    ) -> Iterator[Array]:
        """Feasible points. The closed-form minimiser that the dual answer implies is given as that very array."""
        part, points = self.terms.closed, [primal]
        onto_set = partial(nearest_point, self.problem.domain) if inner is None else inner.onto_set
        if recovered is not None and part.a + part.l2 > 0:
            if part.l1:
                points = [np.where(recovered == 0, 0.0, primal)]
            # A barrier's weights must be right in log-space, which only the dual answer gives.
            primal_first = self.delta or self.lifted
            points = [recovered] if self.logarithmic else [*points, recovered] if primal_first else [recovered, *points]
        elif self.problem.b * self.problem.penalty.l1:
            sizes = abs(primal) / lengths
            points = [np.where(sizes <= cut * sizes.max(initial=1), 0.0, primal) for cut in (_SPARSE, 0)]
        for point in points:
            w = point if point is recovered and self.simple else onto_set(point, self.barrier)
            if w is not None or (w := onto_set(primal)) is not None:
                yield w
        # Rounding can leave a point just outside a function's domain.
        if self.bracket.value == inf and self.start is not None and (w := onto_set(primal)) is not None:
            for share in _RETREATS:
                yield w + share * (self.start - w)


def _require_one_function(shortfall: float, cost: float, raw: Raw) -> None:
    """Refuse a value below the lower bound, unless the multipliers turn an infeasibility by rounding into that."""
    if shortfall > cost * (_EXPLAINED_COST + _EXPLAINED_INFEASIBILITY * abs(raw.y).sum() * abs(raw.x).max(initial=1)):
        raise InputError("a function's value and its cone form in CVXPY disagree, so nothing can be certified")
