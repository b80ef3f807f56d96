"""The section of a sweep's report that sets regret against the work of each solver."""

from typing import Any

import pandas as pd

from regretlab.analysis.sweeps.grid import NO_BUDGET, SERIES
from regretlab.reporting.cost_figure import cost_figure
from regretlab.reporting.page import Illustration, Section
from regretlab.reporting.panels import MOST_PANELS, PLAYERS, Panel, at_longest_horizon, groups, phrase, worth_naming
from regretlab.reporting.tables import MISSING, shown

_ALLOWANCE = 0.05  # A setting is accurate enough if its regret is within this share of the exact one.
_MICROSECONDS = 1e6
_HEADINGS = {"work": "iterations a round", "time": "solver µs a round", "certificate_time": "certificate µs a round"}
_NOTE = (
    "Iterations of different solvers are not alike. Time is the solver's wall time, apart from the certificate's, and "
    "varies between runs; a compiled round of auto counts whole. Cheapest means the fewest iterations among the "
    f"settings tried, and a regret below the exact one counts as within {_ALLOWANCE:.0%}."
)
_UNTIMED_NOTE = " Where the table has no solver's time, the CPU time of the whole game stands in for it."


def costs(games: pd.DataFrame) -> pd.DataFrame:
    """The series that leave the error to the solver, each with its `work` and its `time` in µs, for one round."""
    if games.empty:
        return games
    means = at_longest_horizon(games).query("spend == 'none'")
    return means.assign(
        work=means.iterations / means.rounds,
        time=_MICROSECONDS * means.solver_seconds.fillna(means.cpu_seconds) / means.rounds,
        certificate_time=_MICROSECONDS * means.certificate_seconds / means.rounds,
    )


def cost(games: pd.DataFrame) -> Section | None:
    """Regret against iterations and against time."""
    means = costs(games)
    work = means.groupby(PLAYERS).work
    means = means[(work.transform("size") > 1) & (work.transform("max") > 0)]
    if means.empty:
        return None
    pairs = [rows for _, rows in means.groupby(PLAYERS, sort=False)]
    illustrations = [_illustration(rows) for rows in pairs[:MOST_PANELS]]
    best = cheapest(means)
    findings = [_finding(label, rows, best) for label, rows in groups(means, PLAYERS)] + _quickest(best)
    named = [column for column in SERIES if column in ("solver", "delta", *worth_naming(means, SERIES))]
    numbers = means[[*named, "regret", "mean_gap", "uncertified", *_HEADINGS]].rename(columns=_HEADINGS)
    savings = {f"{what} saved": best[f"{what}_saved"].map(_percent) for what in ("iterations", "time")}
    chosen = best.assign(**savings)[[*named, "regret", "exact_regret", *savings]]
    note = _NOTE + (_UNTIMED_NOTE if means.solver_seconds.isna().any() else "")
    tables = {"": numbers} if best.empty else {"": chosen, "The numbers": numbers}
    return Section("Accuracy against computation", findings, illustrations, note, tables)


def cheapest(means: pd.DataFrame) -> pd.DataFrame:
    """Of these `costs`, each learner's, adversary's and solver's fewest iterations that are accurate enough.

    `iterations_saved` and `time_saved` are shares of that solver's cost for exact updates, if it made any.
    """
    keys = [*PLAYERS, "solver"]
    exact = means[means.exact].groupby(keys)[["work", "time"]].max()
    accurate = means[means.regret <= means.exact_regret + _ALLOWANCE * abs(means.exact_regret)]
    best = accurate.sort_values(["work", "mean_delta"]).groupby(keys).head(1).sort_index()
    best = best.join(exact.add_prefix("exact_"), on=keys)
    return best.assign(iterations_saved=1 - best.work / best.exact_work, time_saved=1 - best.time / best.exact_time)


def _illustration(rows: pd.DataFrame) -> Illustration:
    caption = Panel("", {"": rows}).caption("Regret against each solver's iterations and time")
    return Illustration("cost", cost_figure(rows), caption, wide=True)


def _percent(share: float) -> str:
    return MISSING if pd.isna(share) else f"{share:.0%}"


def _setting(row: Any) -> str:
    """A row's solver and what stopped it, such as "gradient with budget 5"."""
    limits = ["delta"] if row.promised else []
    if row.budget != NO_BUDGET:
        limits.append("budget")
    return f"{row.solver} with {phrase(row, limits)}" if limits else row.solver


def _finding(label: str, rows: pd.DataFrame, best: pd.DataFrame) -> str:
    least, most = rows.loc[rows.regret.idxmin()], rows.loc[rows.regret.idxmax()]
    if shown(least.regret) == shown(most.regret):
        finding = f"{label}: the regret is {shown(least.regret)} in every setting."
    else:
        ends = [f"{shown(row.regret)} ({_setting(row)})" for row in (least, most)]
        finding = f"{label}: the regret is from {ends[0]} to {ends[1]}."
    if choices := "; ".join(_setting(row) for _, row in best[best.index.isin(rows.index)].iterrows()):
        finding += (
            f" The cheapest settings within {_ALLOWANCE:.0%} of the exact {shown(least.exact_regret)}: {choices}."
        )
    return finding


def _quickest(best: pd.DataFrame) -> list[str]:
    findings = []
    for label, rows in groups(best, ["adversary"]):
        if len(rows) > 1:
            row = rows.loc[rows.time.idxmin()]
            findings.append(
                f"{label}: the quickest of the cheapest settings is {row.learner} by {_setting(row)}, at "
                f"{shown(row.time)} µs a round and a regret of {shown(row.regret)}."
            )
    return findings
