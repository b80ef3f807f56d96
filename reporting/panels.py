"""Sorting a sweep's rows into panels and lines, and naming them."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from regretlab.analysis.expectation import seeds_matter
from regretlab.analysis.sweeps.grid import NO_BUDGET, SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.table import posed, solved_to_delta
from regretlab.convex.arrays import Array
from regretlab.games.description import SPENT, set_words
from regretlab.reporting.style import COLOURS, denoised

MOST_PANELS = 6
PLAYERS = ["learner", "adversary"]
_DRAWN = ["regret", "stability", "sparsity", "mean_gap"]
_MOST_FINDINGS = 2 * MOST_PANELS


class Panel(NamedTuple):
    """The rows behind one chart, by the label of their line."""

    title: str
    lines: dict[str, pd.DataFrame]

    @property
    def rows(self) -> pd.DataFrame:
        return pd.concat(self.lines.values())

    def caption(self, subject: str) -> str:
        """A sentence: what is drawn, and what all the games share."""
        rows, shared = self.rows, []
        if rows.domain.nunique() == 1:
            shared.append(f"in {set_words(str(rows.domain.iloc[0]))}")
        if rows.rounds.nunique() == 1:
            shared.append(f"T = {rows.rounds.iloc[0]:,.0f}")
        if rows.seeds.nunique() == 1 and rows.seeds.iloc[0] > 1:
            shared.append(f"mean of {rows.seeds.iloc[0]} seeds")
        return f"{subject}: {', '.join(shared)}." if shared else f"{subject}."


def panels(
    frame: pd.DataFrame, apart: Sequence[str], together: Sequence[str], most_lines: int = len(COLOURS)
) -> Iterator[Panel]:
    """The first `MOST_PANELS`: a panel for each value of the columns `apart`, a line for each of `together`."""
    return islice(_all_panels(frame, apart, together, most_lines), MOST_PANELS)


def _all_panels(frame: pd.DataFrame, apart: Sequence[str], together: Sequence[str], most_lines: int) -> Iterator[Panel]:
    for _, group in frame.groupby(list(apart), sort=False) if apart else [(None, frame)]:
        if not apart:
            title = ""
        elif "experiment" in apart:
            title = group.experiment.iloc[0]
        else:
            always = {"learner", "adversary"}.intersection(apart)
            title = phrase(group.iloc[0], [*worth_naming(frame, apart), *always])
        columns = worth_naming(group, together)
        lines = [(phrase(rows.iloc[0], columns), rows) for _, rows in group.groupby(columns, sort=False)]
        for first in range(0, len(lines), most_lines):
            yield Panel(title, dict(lines[first : first + most_lines]))


def phrase(row: Any, columns: Sequence[str]) -> str:
    """A row's labels in these columns, such as "IOL, spent lazily, δ = 0.1"."""
    labels = {column: row[column] for column in SERIES if column in columns}
    if labels.get("spend") == "none":
        labels["spend"] = "" if "solver" in labels else "not spent"
    elif "spend" in labels:
        labels["spend"] = SPENT.get(labels["spend"], labels["spend"])
    if "delta" in labels:
        is_word = re.fullmatch(r"[^\W\d]{2}[\w #-]*", labels["delta"])  # Such as "exact", and not a formula.
        labels["delta"] = f"δ: {labels['delta']}" if is_word else f"δ = {labels['delta']}"
    if labels.get("budget") == NO_BUDGET:
        labels["budget"] = "" if len(labels) > 1 else "no budget"
    elif "budget" in labels:
        labels["budget"] = f"budget {labels['budget']}"
    return ", ".join(filter(None, labels.values()))


def worth_naming(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that vary, and a spend or a budget if there is one; or else the first."""
    present = [key for key in ("spend", "budget") if key in columns and (frame[key] != "none").any()]
    return [key for key in columns if frame[key].nunique() > 1 or key in present] or [columns[0]]


def groups(means: pd.DataFrame, columns: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The groups that get a finding each, by name."""
    named = [columns[0], *worth_naming(means, columns)]
    found = [(phrase(rows.iloc[0], named), rows) for _, rows in means.groupby(list(columns), sort=False)]
    return found[:_MOST_FINDINGS]


def with_named_deltas(games: pd.DataFrame) -> pd.DataFrame:
    """The games, with its formula for the label of a nameless delta that was one power of t in all of them."""
    names = {label: label for label in games.delta}
    for label, rows in games[games.delta.str.fullmatch(r"schedule #\d+")].groupby("delta", sort=False):
        if rows.delta_power.isna().any() or rows.rounds.max() < 3:  # Any two values lie on some power.
            continue
        scales = rows.last_delta / rows.rounds**rows.delta_power
        formula, *others = set(map(_power_label, scales, rows.delta_power))
        if not others and formula not in names.values():
            names[label] = formula
    return games.assign(delta=games.delta.map(names))


def _power_label(scale: float, power: float) -> str:
    """As a sweep labels that number or `Power`."""
    return f"{scale:.4g}*t^{power:.4g}".removeprefix("1*") if power else f"{scale:.4g}"


def with_seed_counts(games: pd.DataFrame) -> pd.DataFrame:
    """The games with the column `seeds`: how many their series has."""
    return games.assign(seeds=games.groupby(SERIES).seed.transform("nunique"))


def without_rounding(games: pd.DataFrame) -> pd.DataFrame:
    """The games, with 0 for a quantity that is only rounding beside the same game's others and their bounds."""
    size = games[[*QUANTITIES, *(f"{name}_bound" for name in QUANTITIES)]].abs().max(axis=1)
    return games.assign(**{name: denoised(games[name], size) for name in QUANTITIES})


def spread(low: pd.Series, high: pd.Series) -> tuple[Array, Array] | None:
    """The least and the greatest values over the seeds, unless the seeds change nothing."""
    return (low.to_numpy(), high.to_numpy()) if seeds_matter(np.transpose([low, high])) else None


def at_longest_horizon(games: pd.DataFrame) -> pd.DataFrame:
    """Each series' means over seeds, and whether it is `exact`; beside an exact one's as `exact_regret` and so on.

    The extremes over the seeds are `least_regret`, `greatest_regret` and so on.
    """
    games = without_rounding(games[posed(games)])  # The others say nothing about delta.
    games = with_seed_counts(games[games.rounds == games.groupby(PLAYERS).rounds.transform("max")])
    # A series that lost a seed to a failure cannot be compared with the others.
    games = games[games.seeds == games.groupby(PLAYERS).seed.transform("nunique")]
    games = games.assign(exact=solved_to_delta(games) & (games.mean_delta == 0))
    keys = [*SERIES, "algorithm", "domain", "rounds", "seeds"]
    series = games.groupby(keys, sort=False)
    extremes = [series[_DRAWN].min().add_prefix("least_"), series[_DRAWN].max().add_prefix("greatest_")]
    means = pd.concat([series.mean(numeric_only=True), *extremes], axis=1).reset_index()
    means = means.assign(exact=means.exact == 1, promised=means.promised == 1)
    exact = means[means.exact].groupby(PLAYERS)[["regret", "stability", "sparsity"]].first()
    return means.join(exact.add_prefix("exact_"), on=PLAYERS)
