"""`verify`: each bound's status on one game."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np

from regretlab.analysis.bounds.batches import BATCHES
from regretlab.analysis.bounds.constants import Constants
from regretlab.analysis.bounds.declaration import MOVEMENT, Bound, NotApplicable
from regretlab.analysis.bounds.evidence import ROUNDING
from regretlab.analysis.bounds.facts import Facts
from regretlab.analysis.bounds.post import POST
from regretlab.analysis.bounds.proved import PROVED, THEOREM_4
from regretlab.analysis.bounds.report import Check, Report
from regretlab.analysis.bounds.shorthand import SHORTEST, fact, otherwise
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError, SolverError
from regretlab.games.game import Game
from regretlab.oracles.accuracy import PROMISED
from regretlab.papers.printed import PRINTED

#: Every built-in bound, the proved ones first.
CATALOGUE = tuple(sorted((*PROVED, *PRINTED, *BATCHES, *POST), key=lambda bound: bound.source != "proved"))

#: Sides that agree to this share of their terms are equal, as those of a tight bound often are.
_TIE = 1e-13


def verify(game: Game, conjectures: Iterable[Bound] = ()) -> Report:
    """Check a game against every bound in the catalogue, and against conjectures of your own.

    Steps and stability are checked at every round, and a regret at each of `game.prefixes()`. A bound
    whose hypothesis fails, or whose constant is unknown, is "not applicable", with the reason.

    >>> import regretlab as rl
    >>> report = verify(rl.play(rl.FTRL(rl.Box(1), eta=0.1), rl.losses.Linear([[0.1]] * 100)))
    >>> report.ok, report["A-regret"].status, report["theorem-7"].status
    (True, 'holds', 'violated')
    """
    if not isinstance(game, Game):
        raise InputError(f"verify takes the Game that play returns, not a {type(game).__name__}")
    for k in np.flatnonzero(np.isnan(game.losses) | np.isnan(game.steps))[:1]:
        raise InputError(f"the record is corrupt: round {k + 1} has NaN for its loss or its step")
    own, constants = checked_conjectures(conjectures), Constants(game)
    movement, regret = _Judge(constants, every_round=True), _Judge(constants, every_round=False)
    checks = []
    with np.errstate(all="ignore"):
        for bound in (*CATALOGUE, *own):
            try:
                checks.append((movement if bound.quantity in MOVEMENT else regret).check(bound))
            except (TypeError, ValueError, AttributeError) as error:
                if bound not in own:
                    raise
                raise InputError(
                    f"the conjecture {bound.name!r} failed: {error}. Its formula gets an array of horizons f.T and "
                    "returns a number for each: write it with NumPy, and read per-round arrays through f.sum or f.at"
                ) from error
        title = f"{game.learner!r}, {game.rounds} rounds, {game.oracle!r}"
        return Report(tuple(checks), title, constants.contradictions())


def checked_conjectures(conjectures: Iterable[Bound]) -> tuple[Bound, ...]:
    """A user's bounds, each with a name of its own."""
    own = tuple(conjectures) if isinstance(conjectures, Iterable) else (conjectures,)
    if not all(isinstance(bound, Bound) for bound in own):
        raise InputError("conjectures must be a list of rl.Bound")
    for name, uses in Counter(bound.name for bound in (*CATALOGUE, *own)).most_common(1):
        if uses > 1:
            raise InputError(f"two bounds are named {name!r}")
    return own


class _Judge:
    """Judges the bounds that share one set of horizons."""

    def __init__(self, constants: Constants, every_round: bool) -> None:
        self.facts = Facts(constants, every_round=every_round)
        self.as_asked = Facts(constants, every_round=every_round, as_asked=True)
        self._drifts: dict[str, Array] = {}

    @fact
    def _regret_scale(self) -> Array:
        """The size of the terms of a regret, before any cancel."""
        f = self.facts
        slopes = np.nan_to_num(otherwise(lambda: f.k, 0.0), posinf=0.0)
        losses = np.nan_to_num(abs(f.game.losses) + abs(f.game.forward_losses), posinf=0.0)
        return f.sum(losses) + f.sum(slopes) * (f.size + f.norm(f.u)) + abs(f.comparator_losses)

    @fact
    def _unfound(self) -> Array:
        """How much higher the true regret may be. A comparator certified as well as an exact update is exact."""
        gaps, losses = np.array([game.comparator_gap for game in self.facts.prefixes]), self.facts.comparator_losses
        scale = np.maximum(abs(losses), min(abs(self.facts.game.losses).sum(), 1))
        return np.where(gaps <= PROMISED * scale, 0.0, gaps)

    def _drift(self, bound: Bound) -> Array | float:
        """What solves that fall short of their delta can add to a quantity: what they add to its proved bounds."""
        f, kind = self.facts, bound.quantity if bound.quantity in MOVEMENT else "regret"
        if bound.source == "proved":
            return 0.0
        if kind not in self._drifts:
            drift = np.full(len(f.T), np.nan)
            for proved in CATALOGUE:
                alike = proved.quantity == kind if kind in MOVEMENT else proved.quantity not in MOVEMENT
                if alike and proved.source == "proved" and proved.learners:
                    played, asked = (otherwise(partial(proved.evaluate, facts)) for facts in (f, self.as_asked))
                    drift = np.fmax(drift, np.where(asked < np.inf, played - asked, np.nan))
            self._drifts[kind] = drift
        unmeasured = bound.source == "printed" and bound.learners and (f.gap > f.delta).any()
        return np.where(np.isnan(self._drifts[kind]), np.inf if unmeasured else 0.0, self._drifts[kind].clip(0))

    def check(self, bound: Bound) -> Check:
        f = self.facts
        check = partial(
            Check, bound.name, bound.source, bound.quantity, statement=bound.claim, hindsight=bound.hindsight
        )
        try:
            limit = bound.evaluate(f)
            if bound.source == "proved" and bound.quantity in ("regret", "forward_regret") and (f.R_u == np.inf).any():
                limit = np.minimum(limit, otherwise(lambda: _from_inside(bound, f)))
            measured = bound.measure(f) if bound.measure else f.measured(bound.quantity)
            return check(*self._verdict(bound, measured, limit))
        except SolverError as error:
            return check("inconclusive", f"a solver failed: {error}")
        except RegretlabError as error:
            return check("not applicable", str(error), relevant=bound.concerns(f.learner))

    def _verdict(self, bound: Bound, measured: Array, limit: Array) -> tuple:
        """The fields of a `Check` from `status` on."""
        f, step = self.facts, bound.quantity == "step"
        scale = abs(np.nan_to_num(limit, posinf=0.0, neginf=0.0)) + SHORTEST / _TIE
        scale += f.size * (1 if step else f.T) if f.every_round else self._regret_scale
        claimed = (limit < np.inf) & ~np.isnan(measured) & (bound.anytime | (f.rounds == f.T))
        # Theorem 4 has the comparator's loss on both sides, so it does not matter how good that is.
        excess, unfound = measured - limit, 0.0 if f.every_round or bound.origin == THEOREM_4 else self._unfound
        unsure = broken = claimed & (excess + unfound > _TIE * scale)
        if unsure.any():
            doubt = f.rounding * scale + self._drift(bound)
            broken = claimed & (excess > doubt)
        if not (claimed.any() if step else claimed[-1] or broken.any()):
            raise NotApplicable(_why_infinite(f))
        status, among = ("violated", broken) if broken.any() else ("inconclusive", unsure)
        if not among.any():
            status, among = "holds", claimed
        ratios = np.where(among & (limit > ROUNDING * scale) & (measured < np.inf), measured / limit, np.nan)
        k = np.argmax(np.where(among, excess, -np.inf)) if np.isnan(ratios).all() else np.nanargmax(ratios)
        shown, t = k if step else -1, int(f.T[k])
        reason = ""
        if status == "violated":
            reason = f"{measured[k]:.6g} > {limit[k]:.6g} at round {t}{_advice(bound)}"
        elif status == "inconclusive":
            width = (doubt + unfound)[k]
            reason = f"at round {t} the sides differ by {abs(excess[k]):.2g}, inside the numerical doubt of {width:.2g}"
        return status, reason, float(measured[shown]), float(limit[shown]), float(ratios[k]), t


def _from_inside(bound: Bound, f: Facts) -> Array:
    """A bound where R is infinite at u: its value a little toward w_1, plus the most that the move can cost."""
    if not bound.learners or not bound.anytime:
        return np.full(len(f.T), np.inf)  # These hold a measured regret, which belongs to u itself.
    share = 1 / (f.T + 1)
    inside = Constants(f.game, (f.comparators[0], f.u + share[:, None] * (f.start - f.u)))
    staying = f.sum(f.game.sequence.values(f.start) + f.r.value(f.start)) - f.comparator_losses
    return bound.evaluate(Facts(inside, every_round=False)) + share * staying


def _why_infinite(f: Facts) -> str:
    if not f.every_round and f.R_u[-1] == np.inf:
        return "R is infinite at the comparator, and so is the bound"
    return "the bound is infinite or undefined on this game"


def _advice(bound: Bound) -> str:
    if bound.erratum:
        return f'. See the erratum "{bound.erratum}" in docs/errata.md; the corrected bound is {bound.corrected}'
    if bound.source == "conjecture":
        return ""
    return ". The statement is true, so the record, the learner or a declared constant is wrong"
