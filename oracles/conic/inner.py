"""Evaluating a function with inner variables, by a certified cone solve with w fixed.

The value is the objective at a feasible inner point, so it is an upper bound. The dual answer is repaired into an
affine minorant (certificate.py), whose slope is the subgradient and whose value at w is a lower bound. At a kink the
partial derivative in w at the inner minimiser need not be a subgradient, but that slope always is.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import inf
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import EmptySetError, SolverError, UnboundedError, warn_of_accuracy
from regretlab.convex.expressions.lifted import Lifted, Tangent, outside
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.oracles.accuracy import EXACT, PROMISED
from regretlab.oracles.conic.blocks import compile_block
from regretlab.oracles.conic.certificate import REST, minorant
from regretlab.oracles.conic.solvers import SOLVERS, Program, Raw, Stop
from regretlab.oracles.conic.stack import Stack
from regretlab.oracles.conic.units import Units, as_posed, units_near
from regretlab.oracles.feasibility import CHOSEN, GIVEN, in_domain, repaired, value_at

_TOLERANCES = 1e-13, 1e-15  # What a solver is asked for, in turn.
_AIM = 1e-11  # The share of its scale to which a value is sought, since users' constants are tested to 1e-10.
_FLOOR = 1e-3  # The share of the objective's terms that counts toward that scale, even where they cancel.
_BELIEVED = 3  # How many solves must find no point, and claim that there is no answer.
_FAR = 1e3  # A solver that stalls this many units from the origin may be following a ray.
_DOUBTFUL = 1e-6  # The share by which a solver may be off, in a value or in its distance from a set.


class _Answer(NamedTuple):
    """One solve. `first` says that it was the quick one in the first units."""

    stack: Stack
    units: Units
    raw: Raw
    first: bool

    @property
    def point(self) -> tuple[Array, Array]:
        """Its w and its v."""
        x = self.units.magnitudes * self.raw.x
        return x[self.stack.w], self.stack.inner_points(0, x)[0]

    @property
    def has_diverged(self) -> bool:
        return bool(self.raw.claim and abs(self.raw.x).max() > _FAR)

    def minorant(self) -> tuple[float, Array, float]:
        """An affine function below the first term: its constant, which may be -inf, its slope, and its terms' size."""
        stack, units, raw, _ = self
        pattern, slopes = stack.pattern(whole=False), np.zeros((2, stack.dim))
        constant, _, size = minorant(pattern, units.values, units.theta, units.other_units, raw.x, raw.y, slopes)
        return units.cost * constant, units.cost * slopes[REST] / units.lengths, units.cost * size


def tangent(function: Lifted, w: Array) -> Tangent:
    """The function's value at w, and a subgradient."""
    if not (np.isfinite(w).all() and in_domain(function, w, GIVEN)):
        return outside(len(w))
    if not function.structure.inner_size:
        return Tangent(function.objective.value(w), function.objective.subgradient(w))
    own = Instances(function.structure.inner_template, function.parameters, (function.scale,))
    upper, lower, slope, guess, scale = inf, -inf, outside(len(w)).slope, 0.0, 0.0
    # A huge v may hide a violation in its rounding. So it is a last resort, unless a modest one all but fits.
    remote, just_outside = inf, False
    claims: list[str] = []
    for answer in _answers(own, _pinned(len(w)), w):
        if not answer.raw.has_point:
            claims.append(answer.raw.claim)
            if len(claims) >= _BELIEVED and lower == -inf:
                break
            continue
        _, inner = answer.point
        value = _value(function, w, inner)
        if answer.has_diverged:
            remote = min(remote, value)
        else:
            upper = min(upper, value)
            just_outside |= value == inf and value_at(function, function.joint(w, inner), _DOUBTFUL) < inf
        constant, found, size = answer.minorant()
        if constant + found @ w > lower:
            lower, slope = constant + found @ w, found
        guess = guess or answer.units.size or answer.units.cost
        # Units are a guess, which one tiny coefficient makes vast. So the answer's own terms set the scale, unless they
        # are all rounding even as the program was posed.
        vanishes = abs(upper) <= 2 * abs(upper - lower) and not answer.units.scaled
        scale = _FLOOR * (guess if vanishes else min(guess, size))
        if upper < lower - PROMISED * max(abs(upper), guess):
            upper = inf  # The solver has diverged, and its v is so large that rounding hides a violation.
        if upper < inf and upper - lower <= (_AIM if answer.first else EXACT) * max(abs(upper), scale):
            # At the apex of a cone the solver's v is all rounding, and the value's sign would be too.
            at_apex = value_at(function, np.append(w, 0 * inner), GIVEN) if abs(upper) <= _AIM * scale else inf
            return Tangent(at_apex if at_apex <= _AIM * scale else upper, slope)
    if not just_outside and remote >= lower - PROMISED * max(abs(remote), guess):
        upper = min(upper, remote)
    return _fallen_short(function, Tangent(upper, slope), lower, max(abs(upper), scale / _FLOOR), claims)


def _value(function: Lifted, w: Array, inner: Array) -> float:
    """The objective at w and a feasible point near `inner`, or infinity."""
    z = function.joint(w, inner)
    if (value := value_at(function, z, GIVEN)) < inf:
        return value
    near = repaired(function, z, GIVEN, mobility=0.0)
    return inf if near is None else function.objective.value(near)


def _fallen_short(function: Lifted, best: Tangent, lower: float, scale: float, claims: list[str]) -> Tangent:
    """What is left to say when no solver closed the gap."""
    if lower == -inf and "unbounded" in claims and (best.value < inf or "infeasible" not in claims):
        raise UnboundedError(f"{function.name} is unbounded below in its inner variables")
    if best.value == inf:
        return outside(len(best.slope))
    if best.value - lower > _DOUBTFUL * scale:
        raise SolverError(f"no solver could minimise {function.name} in its inner variables; it may be unbounded below")
    if best.value - lower > PROMISED * scale:
        gap = f"{best.value - lower:.3g}"
        warn_of_accuracy(f"the value and the subgradient of {function.name} are certified only to {gap}", stacklevel=2)
    return best


def nearest(indicator: Lifted, w: Array, tolerance: float) -> Array:
    """`LiftedDescription.nearest`."""
    point, dim, refusals = np.array(w, float), len(w), 0
    found = None
    for answer in _answers(indicator.instances(1.0), _distance(dim), point):
        refusals += answer.raw.claim == "infeasible"
        if refusals >= _BELIEVED and found is None:
            raise EmptySetError("the set is empty: no point meets all of its constraints")
        if not answer.raw.has_point:
            continue
        z = indicator.joint(*answer.point)
        length = max(abs(point).max(), abs(z).max(), answer.units.lengths.max())
        doubtful = abs(z[:dim] - point).max() <= max(_DOUBTFUL, dim * tolerance) * length
        if doubtful and repaired(indicator, np.append(point, z[dim:]), tolerance, mobility=0.0) is not None:
            return w
        if (near := repaired(indicator, z, CHOSEN, mobility=1.0)) is not None:
            found = near[:dim]
            if abs(found - point).max() <= tolerance * abs(found).max():
                return w
            if not (doubtful and answer.first):
                break
    if found is None:
        raise SolverError("no solver found a point of the set")
    return found


def _answers(own: Instances, tie: Template, w: Array) -> Iterator[_Answer]:
    """Answers to a function plus a term that ties its variable to w, by each solver, choice of units and tolerance."""
    terms, zero, first = [own, Instances(tie, w[None], (1.0,))], np.zeros(len(w)), True
    for solver in SOLVERS:
        program = _program(solver, own.template, tie)
        if not program.supported:
            continue
        for units in _units(program.stack, program.stack.fill(terms), w):
            raw, values = None, program.stack.fold(units.values, w / units.lengths)
            for tolerance in _TOLERANCES:
                asked = max(tolerance * min(1.0, (units.size or inf) / units.cost), _TOLERANCES[-1])
                raw = program.solve(values, zero, Stop(asked), raw)
                yield _Answer(program.stack, units, raw, first)
                first = False


def _units(stack: Stack, values: Array, w: Array) -> Iterator[Units]:
    zero = np.zeros(len(w))
    yield (fitted := units_near(stack, values, zero, abs(w), zero))
    if fitted.scaled:
        yield as_posed(stack, values, zero, fitted)


@lru_cache(maxsize=64)
def _program(solver: str, function: Template, tie: Template) -> Program:
    family = SOLVERS[solver]
    blocks = tuple((compile_block(template, family.quadratic), 1) for template in (function, tie))
    return family(Stack(blocks, function.dim, regularizer=1, leading=1, pinned=bool(tie.constraints)))


@lru_cache(maxsize=64)
def _pinned(dim: int) -> Template:
    point = cp.Parameter(dim)
    return Template(dim, constraints=(variable(dim) == point,), parameters=(point,))


@lru_cache(maxsize=64)
def _distance(dim: int) -> Template:
    point = cp.Parameter(dim)
    return Template(dim, cp.norm(variable(dim) - point), parameters=(point,))
