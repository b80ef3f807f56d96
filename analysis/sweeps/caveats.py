"""Choosing a learner's best variant, and saying what a reader must know before citing a comparison."""

from typing import Any

import numpy as np
import pandas as pd

from regretlab.algorithms.learner import Learner
from regretlab.analysis.expectation import seeds_matter
from regretlab.analysis.sweeps.entries import Entry
from regretlab.analysis.sweeps.measure import Row
from regretlab.analysis.sweeps.variants import Variant, rate_left_out, size
from regretlab.convex.errors import InputError
from regretlab.oracles.accuracy import PROMISED

IN_HINDSIGHT = (
    "The losses are not drawn anew for each seed, so the options were tuned in hindsight, on the game that is reported."
)
_NEVER_NEGATIVE = ("ridge", "beta", "share")  # Their grids cannot be widened below 0.
_TIE = 1e-9  # Scores that are this close, for their size, differ only by rounding.
_VISIBLE_GAP = 1e-3  # A comparator's gap of this share of the regret would show in a table's digits.


def choose(label: str, tried: list[Variant], rows: list[Row]) -> tuple[Variant, list[str]]:
    """The variant with the least score, and the notes on that choice."""
    scores = np.array([row["score"] for row in rows])
    errors = [row["error"] for row in rows if "error" in row]
    if len(errors) == len(rows):
        raise InputError(f"the learner {label!r} failed with every value that was tried: {errors[0]}")
    best = tried[np.nanargmin(scores)]
    ties = np.isclose(scores, np.nanmin(scores), rtol=_TIE, atol=0)
    if ties.all():
        return best._replace(options={}), [f"{label}: all the values of {' and '.join(best.options)} did equally well."]
    tied = [variant for variant, tie in zip(tried, ties, strict=True) if tie]
    best = min([best, *tied], key=lambda variant: len(_edges(label, variant, tried)))
    notes = _edges(label, best, tried)
    if errors:
        notes.append(f"{label}: {len(errors)} of {len(rows)} variants failed in tuning. The first: {errors[0]}")
    return best, notes


def _edges(label: str, best: Variant, tried: list[Variant]) -> list[str]:
    """A sentence for each option whose value is the smallest or the largest that was tried."""
    notes = []
    for name, value in best.options.items():
        own = size(value, value)
        if own == 0 and name in _NEVER_NEGATIVE:
            continue
        sizes = {found for variant in tried if (found := size(variant.options[name], value)) is not None}
        if own is not None and len(sizes) > 1 and own in (min(sizes), max(sizes)):
            end, beyond = ("smallest", "smaller") if own == min(sizes) else ("largest", "larger")
            notes.append(
                f"{label}: the best {name}, {value_text(value)}, is at the edge of the grid. "
                f"It is the {end} value tried, and a {beyond} one may do better."
            )
    return notes


def about_untuned(candidates: dict[str, list[Variant]]) -> list[str]:
    """A note for each learner that a grid passed by, as one of eta does RDA, so that it meets tuned rivals untuned."""
    return [
        f"{label}: its {rate} was not tuned, and the default may be far from the best."
        for label, (first, *_) in candidates.items()
        if not first.options and (rate := rate_left_out(first.learner))
    ]


def value_text(value: Any) -> str:
    """An option's value in a few characters."""
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, np.ndarray):
        return f"{value.size} values"
    return getattr(value, "__name__", None) or str(value)


def about_seeds(games: pd.DataFrame) -> list[str]:
    """A note if several seeds on the same losses were all one game."""
    regrets = games.pivot(index="learner", columns="seed", values="regret").to_numpy()
    if regrets.shape[1] == 1 or seeds_matter(regrets):
        return []
    return ["The losses are not shuffled or drawn anew, so every seed gave the same regrets, and ± 0 measures nothing."]


def about_games(learners: dict[str, Learner], games: pd.DataFrame) -> list[str]:
    """The notes on the reported games."""
    notes = []
    for label, own in games.groupby("learner", sort=False):
        if missed := own.uncertified.sum():
            notes.append(f"{label}: {missed:,} updates were not certified to the δ that was asked for.")
        gap = own.comparator_gap.mean()
        if gap > _VISIBLE_GAP * abs(own.regret.mean()) + PROMISED * abs(own.total_loss.mean()):
            notes.append(f"{label}: the best fixed point is uncertain, so the true regret may be {gap:.3g} higher.")
    settings = {Entry.of(label, (learner.domain, learner.penalty)).data for label, learner in learners.items()}
    if len(settings) > 1:
        notes.append("The learners differ in their set or penalty, so each regret is against its own best fixed point.")
    return notes
