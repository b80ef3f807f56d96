"""Expectations over seeds, for games with a randomised learner, adversary or oracle."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from regretlab.analysis.bounds import PROVED, Bound, Check, Context, Report
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.bounds.judging import bare_check
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.bounds.report import Status
from regretlab.analysis.bounds.sides import due_to_delta, evaluating, right_side
from regretlab.analysis.bounds.terms import Terms
from regretlab.analysis.bounds.verdict import gap_shows, verdict
from regretlab.analysis.text import figure
from regretlab.convex.arrays import Array, count, fraction
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.games.description import headline
from regretlab.games.game import Game

_ROUNDING = 1e-12  # Results that differ by less than this share of their size differ only by the order of a sum.
_LEGEND = "measured and bound are means at the last round. The status is from a one-sided t-test on their difference."


def seeds_matter(results: Array) -> bool:
    """Whether any result changes with the seed, which is the last axis. NaN stands for a game that is missing."""
    highest = np.fmax.reduce(results, axis=-1)
    lowest = np.fmin.reduce(results, axis=-1)
    return not np.isclose(highest, lowest, rtol=_ROUNDING, atol=0, equal_nan=True).all()


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """A quantity's value for each seed, and what they say about its expectation.

    Where every seed gives the same value, the standard error is 0 and is not shown: it measures no uncertainty.
    """

    samples: Array

    @property
    def mean(self) -> float:
        return float(self.samples.mean())

    @property
    def standard_error(self) -> float:
        return float(self.samples.std(ddof=1) / len(self.samples) ** 0.5) if seeds_matter(self.samples) else 0.0

    def __repr__(self) -> str:
        if not seeds_matter(self.samples):
            return f"{self.mean:.4g} (the same for all {len(self.samples)} seeds)"
        return f"{self.mean:.4g} ± {self.standard_error:.2g}"


@dataclass(frozen=True, eq=False)
class Expectation:
    """The three quantities of a `Game`, each as a mean with its standard error.

    Attributes:
        report: The bounds that hold in expectation, and any conjectures, judged on the means. Print it for a verdict.
    """

    regret: Estimate
    forward_regret: Estimate
    stability: Estimate
    report: Report = field(default=Report(()), repr=False)


def expected(
    experiment: Callable[[int], Game],
    seeds: int | Iterable[int] = 100,
    *,
    conjectures: Iterable[Bound] = (),
    confidence: float = 0.99,
) -> Expectation:
    """Estimate the expected regret, forward regret and stability of a randomised game.

    Args:
        experiment: Plays the game for one seed. It may seed the learner, the adversary and the oracle.
        seeds: The seeds, or how many to take from 0.
        conjectures: Bounds of your own, to be judged in expectation at the last round.
        confidence: A bound "holds" or is "violated" if a one-sided t-test at this level says so.

    >>> import regretlab as rl
    >>> coin, zeros = rl.FiniteSet([0, 1]), rl.losses.Linear(np.zeros((10, 1)))
    >>> found = expected(lambda seed: rl.play(rl.RandomizedHedge(coin, eta=1, seed=seed), zeros), seeds=50)
    >>> found.regret, abs(found.stability.mean - 5) < 3 * found.stability.standard_error
    (0 (the same for all 50 seeds), True)
    """
    if not callable(experiment):
        raise InputError(f"experiment must be a function such as lambda seed: rl.play(...), not {experiment!r}")
    chosen = list(seeds if isinstance(seeds, Iterable) else range(count(seeds, "seeds", least=2)))
    distinct = {count(seed, "each seed", least=0) for seed in chosen}
    if len(distinct) < 2 or len(distinct) < len(chosen):
        raise InputError("a standard error needs at least two seeds, all different")
    if not 0.5 < fraction(confidence, "confidence") < 1:
        raise InputError(f"confidence must lie between 0.5 and 1, not {confidence!r}")
    bounds = [*(bound for bound in PROVED if bound.in_expectation), *checked_conjectures(conjectures)]
    runs = [_run(experiment, seed, bounds) for seed in chosen]
    regret = Estimate(np.array([run.regret for run in runs]))
    return Expectation(
        regret=regret,
        forward_regret=Estimate(np.array([run.forward_regret for run in runs])),
        stability=Estimate(np.array([run.stability for run in runs])),
        report=_report(regret, runs, bounds, confidence),
    )


class _Sample(NamedTuple):
    """A bound at the last round of one seed's game.

    Attributes:
        check: Its two sides, or why it does not apply.
        shortfall: How much higher the true left side may be than the one measured.
        due_to_delta: For a proved bound on the regret, the part of it that is due to delta.
    """

    check: Check
    shortfall: float = 0.0
    due_to_delta: float = nan


class _Run(NamedTuple):
    """What is kept of one seed's game. `samples` are by the bound's name."""

    headline: str
    regret: float
    forward_regret: float
    stability: float
    comparator_gap: float
    samples: dict[str, _Sample]


def _run(experiment: Callable[[int], Game], seed: int, bounds: list[Bound]) -> _Run:
    try:
        game = experiment(seed)
        if not isinstance(game, Game):
            raise InputError(f"experiment must return the Game from rl.play, not a {type(game).__name__}")
        f = Context.at_end(game)
        samples = {bound.name: _sample(bound, bound.quantity.view(f)) for bound in bounds}
        return _Run(headline(game), game.regret, game.forward_regret, game.stability, game.comparator_gap, samples)
    except RegretlabError as error:
        locate(error, f"seed {seed}")
        raise


def _sample(bound: Bound, f: Context) -> _Sample:
    with evaluating(bound):
        try:
            limits, terms = right_side(bound, f)
            measured, limit = float(bound.left_side(f)[-1]), float(limits[-1])
            shortfall = 0.0 if bound.comparator_cancels else float(np.ravel(bound.quantity.shortfall(f))[-1])
        except RegretlabError as error:
            return _Sample(bare_check(bound, "not applicable", str(error), relevant=bound.concerns(f.learner)))
    check = bare_check(bound, "holds", "")
    check = replace(check, measured=measured, bound=limit, tightest_round=f.rounds, terms=terms)
    is_guarantee = bound.source == "proved" and bound.quantity == REGRET
    return _Sample(check, shortfall, due_to_delta(bound, limit, f) if is_guarantee else nan)


def _report(regret: Estimate, runs: list[_Run], bounds: list[Bound], confidence: float) -> Report:
    checks = tuple(_judged(bound, [run.samples[bound.name] for run in runs], confidence) for bound in bounds)
    title = f"{runs[0].headline}; means over {len(runs)} seeds, at {round(100 * confidence, 10)}% confidence"
    report = Report(checks, title, legend=_LEGEND)
    guarantee = report.guarantee
    due = nan if guarantee is None else float(np.mean([run.samples[guarantee.name].due_to_delta for run in runs]))
    opening = _opening(regret, float(np.mean([run.comparator_gap for run in runs])))
    return replace(report, verdict=verdict(opening, report, due, "guarantee in expectation"), due_to_delta=due)


def _opening(regret: Estimate, comparator_gap: float) -> str:
    """The best fixed points may be better than those found by their mean gap, and the regret higher."""
    if comparator_gap == inf:
        return f"The expected regret is at least {regret!r}"
    more = f", or up to {figure(comparator_gap)} more" if gap_shows(regret.mean, comparator_gap) else ""
    return f"The expected regret is {regret!r}{more}"


def _judged(bound: Bound, samples: list[_Sample], confidence: float) -> Check:
    """The verdict on the means, by Student's t-test on each seed's excess."""
    checks = [sample.check for sample in samples]
    for check in checks:
        if check.status == "not applicable":
            return check
    measured, limits = np.transpose([(check.measured, check.bound) for check in checks])
    if not np.isfinite(limits).all():
        return bare_check(bound, "not applicable", "the bound is infinite or undefined on some game")
    excess = Estimate(measured - limits)
    margin = stdtrit(len(checks) - 1, confidence) * excess.standard_error + _ROUNDING * abs(limits).mean()
    shortfall = np.mean([sample.shortfall for sample in samples])

    status: Status = "inconclusive"
    reason = f"the mean less the bound is {excess!r}"
    if excess.mean > margin:
        status = "violated"
    elif excess.mean + shortfall <= -margin:
        status, reason = "holds", ""
    elif shortfall:
        reason += f", but the comparators' gaps may hide {shortfall:.2g} more"
    terms = [check.terms for check in checks if check.terms]
    return replace(
        checks[0],
        status=status,
        reason=reason,
        measured=float(measured.mean()),
        bound=float(limits.mean()),
        ratio=float(measured.mean() / limits.mean()) if limits.mean() > 0 else nan,
        terms=Terms._make(np.mean(terms, axis=0).tolist()) if len(terms) == len(checks) else None,
    )
