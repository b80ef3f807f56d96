"""The section of a sweep's report that judges the user's conjectures."""

import pandas as pd

from regretlab.analysis.sweeps.conjectures import conjectures_in
from regretlab.analysis.sweeps.grid import SERIES
from regretlab.reporting.page import Section
from regretlab.reporting.panels import phrase, worth_naming
from regretlab.reporting.tables import shown

_NOTE = (
    "The two sides are at the last round. The ratio of measured to bound is the largest at any round, so a game may "
    "violate a conjecture that it meets in the end."
)


def conjectures(games: pd.DataFrame) -> Section | None:
    names = conjectures_in(games)
    if not names:
        return None
    tables = {f"Games that violate {name}": _violations(games, name) for name in names}
    return Section("Conjectures", [_finding(games, name) for name in names], note=_NOTE, tables=tables)


def _finding(games: pd.DataFrame, name: str) -> str:
    """How often it held, and where it came closest or failed worst."""
    statuses = games[f"{name}_status"].dropna().replace("holds", "held")
    counts = ", ".join(f"{status} in {count:,}" for status, count in statuses.value_counts().items())
    finding = f"The conjecture {name}: {counts} of {len(statuses):,} games."
    ratios = games[f"{name}_ratio"].reset_index(drop=True).dropna()
    if ratios.empty:
        return finding
    worst = games.iloc[ratios.idxmax()]
    where = f"{phrase(worst, worth_naming(games, SERIES))}, T = {worst.rounds:,}, seed {worst.seed}"
    return f"{finding} The largest ratio of measured to bound is {shown(ratios.max())} ({where})."


def _violations(games: pd.DataFrame, name: str) -> pd.DataFrame:
    sides = {f"{name}_{field}": field for field in ("measured", "bound", "ratio")}
    violated = games[games[f"{name}_status"] == "violated"]
    return violated[[*worth_naming(games, SERIES), "rounds", "seed", *sides]].rename(columns=sides)
