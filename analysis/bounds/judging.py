"""A bound's status on one game. docs/bounds.md states the rules, under "How a bound is judged"."""

from dataclasses import replace
from functools import partial

import numpy as np

from regretlab.analysis.bounds.applicability import NotApplicable, cached, otherwise
from regretlab.analysis.bounds.arithmetic import SHORTEST
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.catalogue import PROVED
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.evidence import ROUNDING
from regretlab.analysis.bounds.quantities import Quantity
from regretlab.analysis.bounds.report import Check, Status
from regretlab.analysis.bounds.sides import evaluating, right_side
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError, SolverError

#: Sides that agree to this share of their terms are equal, as those of a tight bound often are.
_TIE = 1e-13
#: With this, sides that differ by no more than a length that underflows are equal too.
_LEAST_SCALE = SHORTEST / _TIE


class Judge:
    """Checks the bounds on one quantity, which it measures once."""

    def __init__(self, quantity: Quantity, f: Context) -> None:
        self.quantity = quantity
        self.f = quantity.view(f)

    @cached
    def _measured(self) -> Array:
        return self.quantity.measure(self.f)

    @cached
    def _scale(self) -> Array | float:
        return self.quantity.scale(self.f)

    @cached
    def _shortfall(self) -> Array | float:
        return self.quantity.shortfall(self.f)

    @cached
    def _cost_of_misses(self) -> Array:
        """The most that the gaps beyond delta add to a proved bound on such a quantity. NaN where none applies."""
        as_asked = self.f.view(every_round=self.f.every_round, as_asked=True)
        cost = np.full(len(self.f.T), np.nan)
        for proved in PROVED:
            if proved.quantity.kind == self.quantity.kind and proved.learners:
                played = otherwise(partial(proved.evaluate, self.f))
                asked = otherwise(partial(proved.evaluate, as_asked))
                cost = np.fmax(cost, np.where(asked < np.inf, played - asked, np.nan))
        return cost

    def check(self, bound: Bound) -> Check:
        with evaluating(bound):
            try:
                limit, terms = right_side(bound, self.f)
                check = self._compare(bound, bound.left_side(self.f) if bound.measure else self._measured, limit)
            except SolverError as error:
                return bare_check(bound, "inconclusive", f"a solver failed: {error}")
            except RegretlabError as error:
                return bare_check(bound, "not applicable", str(error), relevant=bound.concerns(self.f.learner))
        return replace(check, terms=terms) if check.bound == limit[-1] else check

    def _allowance(self, bound: Bound) -> Array | float:
        """How far a true bound that reads the delta asked may be exceeded, since the gaps certified are larger."""
        if bound.source == "proved":
            return 0.0  # It reads the gaps themselves.
        cost = self._cost_of_misses
        # Where no proved bound prices a solve that fell short, the run cannot refute a learner's printed theorem.
        excused = bound.source == "printed" and bound.learners and (self.f.gap > self.f.delta).any()
        return np.where(np.isnan(cost), np.inf if excused else 0.0, cost.clip(0))

    def _compare(self, bound: Bound, measured: Array, limit: Array) -> Check:
        """The verdict, from the two sides at each horizon."""
        f, cumulative = self.f, self.quantity.cumulative
        scale = abs(np.nan_to_num(limit, posinf=0.0, neginf=0.0)) + self._scale + _LEAST_SCALE
        claimed = (limit < np.inf) & ~np.isnan(measured) & (bound.anytime | (f.rounds == f.T))
        excess = measured - limit
        shortfall = 0.0 if bound.comparator_cancels else self._shortfall

        status: Status = "holds"
        deciding = claimed  # The horizons that the status rests on.
        unsure = claimed & (excess + shortfall > _TIE * scale)
        if unsure.any():
            doubt = f.observed.rounding * scale + self._allowance(bound)
            broken = claimed & (excess > doubt)
            status, deciding = ("violated", broken) if broken.any() else ("inconclusive", unsure)
        if status != "violated" and not (claimed[-1] if cumulative else claimed.any()):
            raise NotApplicable(_why_infinite(f))

        has_ratio = deciding & (limit > ROUNDING * scale) & (measured < np.inf)
        ratios = np.where(has_ratio, measured / limit, np.nan)
        worst = np.argmax(np.where(deciding, excess, -np.inf)) if np.isnan(ratios).all() else np.nanargmax(ratios)
        t = int(f.T[worst])
        reason = ""
        if status == "violated":
            reason = f"{measured[worst]:.6g} > {limit[worst]:.6g} at round {t}{_advice(bound)}"
        elif status == "inconclusive":
            difference, width = abs(excess[worst]), (doubt + shortfall)[worst]
            reason = f"at round {t} the sides differ by {difference:.2g}, inside the numerical doubt of {width:.2g}"
        if bound.in_expectation:
            status, reason = "inconclusive", "it holds in expectation, so judge it over seeds with rl.expected"
        shown = -1 if cumulative else worst
        return replace(
            bare_check(bound, status, reason),
            measured=float(measured[shown]),
            bound=float(limit[shown]),
            ratio=float(ratios[worst]),
            tightest_round=t,
        )


def bare_check(bound: Bound, status: Status, reason: str, relevant: bool = True) -> Check:
    """A check with no numbers yet."""
    return Check(
        bound.name,
        bound.source,
        bound.quantity.name,
        status,
        reason,
        statement=bound.claim,
        hindsight=bound.hindsight,
        relevant=relevant,
        about=bound.about,
        in_expectation=bound.in_expectation,
    )


def _why_infinite(f: Context) -> str:
    if not f.every_round and f.R_u[-1] == np.inf:
        return "R is infinite at the comparator, and so is the bound"
    return "the bound is infinite or undefined on this game"


def _advice(bound: Bound) -> str:
    if bound.erratum:
        return f'. See the erratum "{bound.erratum}" in docs/errata.md; the corrected bound is {bound.corrected}'
    if bound.source == "conjecture":
        return ""
    return ". The statement is true, so the record, the learner or a declared constant is wrong"
