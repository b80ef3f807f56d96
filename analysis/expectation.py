"""Expectations over seeds, for games with a randomised learner, adversary or oracle."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from regretlab.analysis.bounds import PROVED, Bound, Check, Context, Report
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.bounds.report import Status
from regretlab.analysis.bounds.terms import Terms
from regretlab.analysis.bounds.verifying import bare_check
from regretlab.convex.arrays import Array, count, fraction
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.games.game import Game

_ROUNDING = 1e-12  # Results that differ by less than this share of their size differ only by the order of a sum.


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
        report: The bounds that hold in expectation, and any conjectures, judged on the means.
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
    checks = (_judged(bound, [run.checks[k] for run in runs], confidence) for k, bound in enumerate(bounds))
    report = Report(tuple(checks), f"{runs[0].setting}; means over {len(runs)} seeds, at {confidence:.1%} confidence")
    regret, forward_regret, stability = map(Estimate, np.transpose([run.quantities for run in runs]))
    return Expectation(regret, forward_regret, stability, report)


class _Run(NamedTuple):
    """One seed's game: its quantities in the order of `Expectation`, and each bound's two sides at the last round."""

    setting: str
    quantities: list[float]
    checks: list[Check]


def _run(experiment: Callable[[int], Game], seed: int, bounds: list[Bound]) -> _Run:
    try:
        game = experiment(seed)
        if not isinstance(game, Game):
            raise InputError(f"experiment must return the Game from rl.play, not a {type(game).__name__}")
        quantities = [game.regret, game.forward_regret, game.stability]
    except RegretlabError as error:
        locate(error, f"seed {seed}")
        raise
    f = Context.of(game, prefixes=[game])
    return _Run(f"{game.learner!r}, {game.rounds} rounds", quantities, [_sides(bound, f) for bound in bounds])


@np.errstate(all="ignore")
def _sides(bound: Bound, f: Context) -> Check:
    view = bound.quantity.view(f.view(every_round=bound.quantity.every_round))
    try:
        limit, terms = bound.with_terms(view)
        measured = (bound.measure or bound.quantity.measure)(view)
    except RegretlabError as error:
        return bare_check(bound, "not applicable", str(error), relevant=bound.concerns(f.learner))
    sides = {"measured": float(measured[-1]), "bound": float(limit[-1]), "tightest_round": f.rounds}
    return replace(bare_check(bound, "holds", ""), **sides, terms=terms and terms.last())  # type: ignore[arg-type]


def _judged(bound: Bound, checks: list[Check], confidence: float) -> Check:
    """The verdict on the means, by Student's t-test on each seed's excess."""
    for check in checks:
        if check.status == "not applicable":
            return check
    measured, limits = np.transpose([(check.measured, check.bound) for check in checks])
    if not np.isfinite(limits).all():
        return bare_check(bound, "not applicable", "the bound is infinite or undefined on some game")
    excess = Estimate(measured - limits)
    margin = stdtrit(len(checks) - 1, confidence) * excess.standard_error + _ROUNDING * abs(limits).mean()
    status: Status = "violated" if excess.mean > margin else "holds" if excess.mean <= -margin else "inconclusive"
    return replace(
        checks[0],
        status=status,
        reason="" if status == "holds" else f"the mean exceeds the bound by {excess!r}",
        measured=float(measured.mean()),
        bound=float(limits.mean()),
        ratio=float(measured.mean() / limits.mean()) if limits.mean() > 0 else np.nan,
        terms=checks[0].terms and Terms._make(np.mean([check.terms or () for check in checks], axis=0).tolist()),
    )
