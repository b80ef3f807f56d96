"""What a sweep's report says. A section appears where the table has what it needs."""

from collections import Counter
from dataclasses import replace
from itertools import chain
from typing import Any

import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES, Cell
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.rates import finished, fit_rates, posed
from regretlab.games.record import NOT_POSED
from regretlab.papers.experiments import CONTROL, HARM
from regretlab.reporting import accuracy, growth
from regretlab.reporting.figures import MOST_PANELS, varying
from regretlab.reporting.page import Section

# Each section, with the experiments that it reads in a table that has the column `experiment`.
_SECTIONS = {
    growth.growth: [HARM, CONTROL],
    growth.exponents: ["exponents"],
    accuracy.gaps: ["gaps"],
    accuracy.cost: ["cost"],
    accuracy.stabilising: ["stability"],
    accuracy.sparsity: ["sparsity"],
}


def overview(table: pd.DataFrame) -> str:
    """How many games there were, and whether they can be trusted."""
    games = finished(table).drop_duplicates(list(Cell._fields))
    sentences = [f"Games played: {len(games):,}, with {games.rounds.sum():,} rounds in all."]
    if violated := len(games) - games.verified.sum():
        sentences.append(f"Games that violate a proved bound: {violated:,}.")
    elif len(games):
        sentences.append("No game violates a proved bound.")
    if short := int(games.uncertified.sum()):
        sentences.append(f"Updates that could not be certified to the δ asked: {short:,}. Bounds use the gaps reached.")
    if len(own := games[~posed(games)]):
        learners = ", ".join(own.learner.unique())
        sentences.append(f"Games with {NOT_POSED}, in which δ and the solver play no part: {len(own):,} ({learners}).")
    if failed := table.error.notna().sum():
        sentences.append(f"Cells that failed, and are left out: {failed:,}.")
    return " ".join(sentences)


def digest(table: pd.DataFrame) -> str:
    """The overview and the regret's exponents, for a terminal."""
    fits = fit_rates(_rows_for(growth.growth, table)).query("quantity == 'regret' and horizons > 1")
    if not len(fits):
        return overview(table)
    listing = growth.listing(fits, growth.FIT).to_string(index=False, max_rows=40)
    return f"The exponent of T in the regret:\n{listing}\n\n{overview(table)}"


def _rows_for(build: Any, table: pd.DataFrame) -> pd.DataFrame:
    if "experiment" in table and set(table.experiment) <= set(chain(*_SECTIONS.values())):
        return table[table.experiment.isin(_SECTIONS[build])]
    return table.drop(columns="experiment", errors="ignore")


def sections(table: pd.DataFrame) -> list[Section]:
    """The report's sections, with a different name for every figure."""
    games, found, cell = finished(table), [], list(Cell._fields)
    if len(failed := table[table.error.notna()]):
        found.append(Section("Cells that failed", tables={"": failed[[*cell, "error"]]}))
    if not len(games):
        return found
    if len(violated := games[~games.verified.astype(bool)]):
        found.append(Section("Games that violate a proved bound", tables={"": violated[cell]}))
    for build in _SECTIONS:
        rows = _rows_for(build, games)
        if len(rows) and (section := build(rows)):
            found.append(section)
    means = games.groupby([*SERIES, "rounds"], sort=False)[[*QUANTITIES, "regret_bound", "iterations"]].mean()
    listing = means.reset_index()[[*varying(games, SERIES), "rounds", *means.columns]]
    note = f"A section draws its first {MOST_PANELS} settings at most. The CSV files hold every cell."
    found.append(Section("Results", note=note, tables={"Means over seeds" if found else "": listing}))
    totals, seen = Counter(plate.name for section in found for plate in section.plates), Counter[str]()

    def numbered(stem: str) -> str:
        seen[stem] += 1
        return f"{stem}-{seen[stem]}" if totals[stem] > 1 else stem

    return [replace(part, plates=[replace(one, name=numbered(one.name)) for one in part.plates]) for part in found]
