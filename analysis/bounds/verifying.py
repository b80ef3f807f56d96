"""`verify`: each bound's status on one game. docs/bounds.md states the rules, under "How a bound is judged"."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from math import inf, nan
from numbers import Real
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from regretlab.analysis.bounds.applicability import NotApplicable, cached, otherwise
from regretlab.analysis.bounds.arithmetic import SHORTEST
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.catalogue import PROVED, all_bounds, checked_conjectures
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.evidence import ROUNDING
from regretlab.analysis.bounds.observations import Comparators
from regretlab.analysis.bounds.quantities import DYNAMIC_REGRET, FORWARD_REGRET, REGRET, Quantity
from regretlab.analysis.bounds.report import Check, Report, Status
from regretlab.analysis.bounds.verdict import regret_words, verdict
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError, SolverError
from regretlab.games.description import details, headline
from regretlab.games.game import Game
from regretlab.games.hindsight import ComparatorPath

#: Sides that agree to this share of their terms are equal, as those of a tight bound often are.
_TIE = 1e-13


def verify(game: Game, conjectures: Iterable[Bound] = (), *, path: ArrayLike | ComparatorPath | None = None) -> Report:
    """Check a game against every bound in the catalogue, and against conjectures of your own.

    Steps and stability are checked at every round, and a regret at each of `game.prefixes()`. A bound
    whose hypothesis fails, or whose constant is unknown, is "not applicable", with the reason.

    A dynamic regret is taken against `path`: T points, one point, or the length of the best path. By default that is
    each round's own minimiser. If those take a solve each, they are found only for a conjecture or `path=math.inf`.

    >>> import regretlab as rl
    >>> report = verify(rl.play(rl.FTRL(rl.Box(1), eta=0.1), rl.losses.Linear([[0.1]] * 100)))
    >>> report.ok, report["A-regret"].status, report["theorem-7"].status
    (True, 'holds', 'violated')
    """
    if not isinstance(game, Game):
        raise InputError(f"verify takes the Game that play returns, not a {type(game).__name__}")
    corrupt = np.isnan(game.losses) | np.isnan(game.steps)
    if corrupt.any():
        raise InputError(f"the record is corrupt: round {corrupt.argmax() + 1} has NaN for its loss or its step")
    own = checked_conjectures(conjectures)
    bounds = all_bounds() + own

    if path is None and any(bound.quantity == DYNAMIC_REGRET for bound in own):
        context = Context.of(game, path=inf)
    else:
        context = Context.of(game, path=_chosen(game, path))
    views = {False: _View(context), True: _View(context.view(every_round=True))}
    quantities = {bound.quantity for bound in bounds}
    verifiers = {quantity: _Verifier(quantity, views[quantity.every_round].of(quantity)) for quantity in quantities}
    checks = []
    with np.errstate(all="ignore"):
        for bound in bounds:
            try:
                checks.append(verifiers[bound.quantity].check(bound))
            except (TypeError, ValueError, AttributeError) as error:
                if bound not in own:
                    raise
                raise InputError(
                    f"the conjecture {bound.name!r} failed: {error}. Its formula gets an array of horizons f.T and "
                    "returns a number for each: write it with NumPy, and read per-round arrays through f.sum or f.at"
                ) from error
        report = Report(tuple(checks), f"{headline(game)}; {details(game)}", context.constants.contradictions())
        return _with_verdict(report, bounds, context)


def _with_verdict(report: Report, bounds: Iterable[Bound], f: Context) -> Report:
    game, guarantee = f.game, report.guarantee
    due = nan if guarantee is None else _due_to_delta(guarantee, bounds, f)
    try:
        opening = regret_words(game.regret, game.comparator_gap)
    except RegretlabError:
        opening = "The regret is unknown, as no best fixed point was found"
    return replace(report, verdict=verdict(opening, report, due), due_to_delta=due)


def _due_to_delta(guarantee: Check, bounds: Iterable[Bound], f: Context) -> float:
    """How much lower the guarantee would be on the same points and losses, if every gap were 0."""
    if not f.game.deltas.any() and not f.game.uncertified.any():
        return 0.0
    bound = next(bound for bound in bounds if bound.name == guarantee.name)
    errorless = f.view(every_round=False, errorless=True)
    limit = otherwise(lambda: _limit(bound, errorless, bound.evaluate(errorless))[-1], nan)
    return float(np.maximum(guarantee.bound - limit, 0.0))


def _chosen(game: Game, path: ArrayLike | ComparatorPath | None) -> ComparatorPath | None:
    if path is None:
        return None
    if isinstance(path, Real):
        return game.best_path(cast(float, path))
    return game.hindsight.given(path.points if isinstance(path, ComparatorPath) else path)


class _View:
    """A context, and what its solves cost by falling short of their delta."""

    def __init__(self, f: Context) -> None:
        self.f = f
        self._costs: dict[str, Array] = {}

    def of(self, quantity: Quantity) -> "_View":
        """This view, unless the quantity has a context of its own."""
        f = quantity.view(self.f)
        return self if f is self.f else _View(f)

    @cached
    def _as_asked(self) -> Context:
        return self.f.view(every_round=self.f.every_round, as_asked=True)

    def allowance(self, bound: Bound) -> Array | float:
        """How far a true bound that reads the delta asked may be exceeded, since the gaps certified are larger."""
        if bound.source == "proved":
            return 0.0  # It reads the gaps themselves.
        kind = bound.quantity.kind
        if kind not in self._costs:
            self._costs[kind] = self._cost(kind)
        cost = self._costs[kind]
        # Where no proved bound prices a solve that fell short, the run cannot refute a learner's printed theorem.
        excused = bound.source == "printed" and bound.learners and (self.f.gap > self.f.delta).any()
        return np.where(np.isnan(cost), np.inf if excused else 0.0, cost.clip(0))

    def _cost(self, kind: str) -> Array:
        """The most that the gaps beyond delta add to a proved bound of this kind. NaN where none applies."""
        cost = np.full(len(self.f.T), np.nan)
        for proved in PROVED:
            if proved.quantity.kind == kind and proved.learners:
                played = otherwise(partial(proved.evaluate, self.f))
                asked = otherwise(partial(proved.evaluate, self._as_asked))
                cost = np.fmax(cost, np.where(asked < np.inf, played - asked, np.nan))
        return cost


class _Verifier:
    """Checks the bounds on one quantity, which it measures once."""

    def __init__(self, quantity: Quantity, view: _View) -> None:
        self.quantity = quantity
        self.view = view
        self.f = view.f

    @cached
    def _measured(self) -> Array:
        return self.quantity.measure(self.f)

    @cached
    def _scale(self) -> Array | float:
        return self.quantity.scale(self.f)

    @cached
    def _shortfall(self) -> Array | float:
        return self.quantity.shortfall(self.f)

    def check(self, bound: Bound) -> Check:
        try:
            stated, terms = bound.with_terms(self.f)
            limit = _limit(bound, self.f, stated)
            measured = bound.measure(self.f) if bound.measure else self._measured
            check = self._compare(bound, measured, limit)
            return check if terms is None or check.bound != stated[-1] else replace(check, terms=terms.last())
        except SolverError as error:
            return bare_check(bound, "inconclusive", f"a solver failed: {error}")
        except RegretlabError as error:
            return bare_check(bound, "not applicable", str(error), relevant=bound.concerns(self.f.learner))

    def _compare(self, bound: Bound, measured: Array, limit: Array) -> Check:
        """The verdict, from the two sides at each horizon."""
        f, cumulative = self.f, self.quantity.cumulative
        scale = abs(np.nan_to_num(limit, posinf=0.0, neginf=0.0)) + SHORTEST / _TIE + self._scale
        claimed = (limit < np.inf) & ~np.isnan(measured) & (bound.anytime | (f.rounds == f.T))
        excess = measured - limit
        shortfall = 0.0 if bound.comparator_cancels else self._shortfall

        status: Status = "holds"
        deciding = claimed  # The horizons that the status rests on.
        unsure = claimed & (excess + shortfall > _TIE * scale)
        if unsure.any():
            doubt = f.observed.rounding * scale + self.view.allowance(bound)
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


def _limit(bound: Bound, f: Context, limit: Array) -> Array:
    """The bound at each horizon. A proved one holds for every u, so where R(u) is infinite it takes a u nearby."""
    if bound.source != "proved" or bound.quantity not in (REGRET, FORWARD_REGRET):
        return limit
    # A bound on any learner, or at T only, holds a measured regret, which belongs to u itself.
    if bound.learners and bound.anytime and (f.R_u == np.inf).any():
        return np.minimum(limit, otherwise(lambda: _from_inside(bound, f)))
    return limit


def _from_inside(bound: Bound, f: Context) -> Array:
    """The bound at u + (w_1 - u)/(T + 1), plus the most that this move can cost by convexity."""
    share = 1 / (f.T + 1)
    inside = Comparators(f.observed.comparators.horizons, f.u + share[:, None] * (f.start - f.u))
    regret_of_start = f.sum(f.game.sequence.values(f.start) + f.r.value(f.start)) - f.observed.comparator_losses
    return bound.evaluate(Context.of(f.game, comparators=inside).seen_as(f)) + share * regret_of_start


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
