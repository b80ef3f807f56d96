"""Sorting a sweep's rows into panels and lines, and naming them."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.reporting.style import COLOURS

MOST_PANELS = 6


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
            shared.append(str(rows.domain.iloc[0]))
        if rows.rounds.nunique() == 1:
            shared.append(f"T = {rows.rounds.iloc[0]:,.0f}")
        if rows.seeds.nunique() == 1 and rows.seeds.iloc[0] > 1:
            shared.append(f"mean of {rows.seeds.iloc[0]} seeds")
        return f"{subject}: {', '.join(shared)}." if shared else f"{subject}."


def panels(frame: pd.DataFrame, apart: Sequence[str], together: Sequence[str]) -> Iterator[Panel]:
    """The first `MOST_PANELS`: a panel for each value of the columns `apart`, a line for each of `together`."""
    return islice(_all_panels(frame, apart, together), MOST_PANELS)


def _all_panels(frame: pd.DataFrame, apart: Sequence[str], together: Sequence[str]) -> Iterator[Panel]:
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
        for first in range(0, len(lines), len(COLOURS)):
            yield Panel(title, dict(lines[first : first + len(COLOURS)]))


def phrase(row: Any, columns: Sequence[str]) -> str:
    """A row's labels in these columns, such as "IOL, lazy, δ = 0.1"."""
    labels = {column: row[column] for column in SERIES if column in columns}
    if labels.get("spend") == "none":
        labels["spend"] = "" if "solver" in labels else "not spent"
    return ", ".join(f"δ = {label}" if column == "delta" else label for column, label in labels.items() if label)


def worth_naming(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that vary, and a spend if there is one; or else the first."""
    named = [key for key in columns if frame[key].nunique() > 1 or (key == "spend" and (frame[key] != "none").any())]
    return named or [columns[0]]


def with_seed_counts(games: pd.DataFrame) -> pd.DataFrame:
    """The games with the column `seeds`: how many their series has."""
    return games.assign(seeds=games.groupby(SERIES).seed.transform("nunique"))
