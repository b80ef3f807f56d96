"""What a sweep's report says. A section appears where the table has what it needs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import chain

import pandas as pd

from regretlab.analysis.sweeps.conjectures import conjectures_in
from regretlab.analysis.sweeps.grid import CELL, SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.rates import fit_rates
from regretlab.analysis.sweeps.table import checked, finished, posed
from regretlab.games.record import NOT_POSED
from regretlab.papers.experiments import CONTROL, COST, EXPONENTS, GAPS, HARM, SPARSITY, STABILITY
from regretlab.reporting.conjecture_section import conjectures
from regretlab.reporting.cost_section import cost
from regretlab.reporting.delta_sections import gaps, sparsity, stabilising
from regretlab.reporting.horizon_sections import exponents, fit_table, growth
from regretlab.reporting.page import Illustration, Page, Section
from regretlab.reporting.panels import MOST_PANELS, panels, with_named_deltas, with_seed_counts, worth_naming
from regretlab.reporting.sweep_figure import MOST_ROWS, sweep_figure

SectionMaker = Callable[[pd.DataFrame], Section | None]

# Each section, with the experiments that it reads in the table of the built-in study.
_SECTIONS: dict[SectionMaker, list[str]] = {
    growth: [HARM, CONTROL],
    exponents: [EXPONENTS],
    gaps: [GAPS],
    cost: [COST],
    stabilising: [STABILITY],
    sparsity: [SPARSITY],
}


def sweep_page(table: pd.DataFrame) -> Page:
    data = {"cells": table, "rates": fit_rates(table).query("horizons > 1")}
    return Page(title="A sweep", overview=overview(table), sections=sections(table), data=data)


def overview(table: pd.DataFrame) -> str:
    """How many games there were, and whether they can be trusted."""
    games = finished(table).drop_duplicates(CELL)
    sentences = [f"Games played: {len(games):,}, with {games.rounds.sum():,} rounds in all."]
    if violated := len(games) - games.verified.sum():
        sentences.append(f"Games that violate a proved bound: {violated:,}.")
    elif len(games):
        sentences.append("No game violates a proved bound.")
    if refuted := [name for name in conjectures_in(games) if (games[f"{name}_status"] == "violated").any()]:
        sentences.append(f"Conjectures that some game violates: {', '.join(refuted)}.")
    if short := int(games.uncertified.sum()):
        sentences.append(f"Updates that could not be certified to the δ asked: {short:,}. Bounds use the gaps reached.")
    if len(own := games[~posed(games)]):
        learners = ", ".join(own.learner.unique())
        sentences.append(f"Games with {NOT_POSED}, in which δ and the solver play no part: {len(own):,} ({learners}).")
    if failed := table.error.notna().sum():
        sentences.append(f"Cells that failed, and are left out: {failed:,}.")
    return " ".join(sentences)


def terminal_summary(table: pd.DataFrame) -> str:
    """The regret's exponents and the overview."""
    fits = fit_rates(rows_for(growth, table)).query("quantity == 'regret' and horizons > 1")
    if fits.empty:
        return overview(table)
    listing = fit_table(fits).to_string(index=False, max_rows=40)
    return f"The exponent of T in the regret:\n{listing}\n\n{overview(table)}"


def sections(table: pd.DataFrame) -> list[Section]:
    """The report's sections, with bad news first."""
    games = finished(table)
    found = []
    if len(failed := checked(table)[table.error.notna()]):
        found.append(Section("Cells that failed", tables={"": failed[[*CELL, "error"]]}))
    if games.empty:
        return found
    games = with_named_deltas(games)
    if len(violated := games[~games.verified.astype(bool)]):
        found.append(Section("Games that violate a proved bound", tables={"": violated[CELL]}))
    if section := conjectures(games):
        found.append(section)
    for make in _SECTIONS:
        rows = rows_for(make, games)
        if len(rows) and (section := make(rows)):
            found.append(section)
    found.append(_results(games, folded=bool(found)))
    return _with_distinct_names(found)


def rows_for(make: SectionMaker, table: pd.DataFrame) -> pd.DataFrame:
    """The rows that a section reads: all of them, except in the table of the built-in study."""
    if _is_the_study(table):
        return table[table.experiment.isin(_SECTIONS[make])]
    return table.drop(columns="experiment", errors="ignore")


def _is_the_study(table: pd.DataFrame) -> bool:
    return "experiment" in table and set(table.experiment) <= set(chain(*_SECTIONS.values()))


def _results(games: pd.DataFrame, folded: bool) -> Section:
    means = games.groupby([*SERIES, "rounds"], sort=False)[[*QUANTITIES, "regret_bound", "iterations"]].mean()
    listing = means.reset_index()[[*worth_naming(games, SERIES), "rounds", *means.columns]]
    note = f"A section draws its first {MOST_PANELS} settings at most. The CSV files hold every cell."
    tables = {"Means over seeds" if folded else "": listing}
    return Section("Results", illustrations=_at_one_horizon(games), note=note, tables=tables)


def _at_one_horizon(games: pd.DataFrame) -> list[Illustration]:
    """The regrets of the series that `growth` cannot draw."""
    if _is_the_study(games):  # Each of its experiments has a section.
        return []
    games = with_seed_counts(games[games.groupby(SERIES).rounds.transform("nunique") == 1])
    together = [column for column in SERIES if column != "adversary"]
    return [
        Illustration("final-regret", sweep_figure(panel, "regret"), panel.caption("The regret at the last round"))
        for panel in panels(games, ["adversary", "rounds"], together, MOST_ROWS)
    ]


def _with_distinct_names(found: list[Section]) -> list[Section]:
    """Number the figures that would share a file."""
    totals = Counter(one.name for section in found for one in section.illustrations)
    seen = Counter[str]()

    def numbered(illustration: Illustration) -> Illustration:
        name = illustration.name
        seen[name] += 1
        return replace(illustration, name=f"{name}-{seen[name]}") if totals[name] > 1 else illustration

    return [replace(section, illustrations=list(map(numbered, section.illustrations))) for section in found]
