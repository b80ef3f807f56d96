"""The sections of a sweep's report that vary delta at one horizon."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.rates import posed
from regretlab.reporting.chart import Series, chart
from regretlab.reporting.page import Illustration, Section
from regretlab.reporting.panels import MOST_PANELS, Panel, panels, phrase, with_seed_counts, worth_naming
from regretlab.reporting.tables import shown

_PLAYERS = ["learner", "adversary"]
_ORACLE = ["solver", "spend"]
_MOST_FINDINGS = 2 * MOST_PANELS
_ALLOWANCE = 0.05  # A delta is accurate enough if its regret is within this share of the exact one.
_DELTA_LABEL = r"mean $\delta$ allowed"


def _at_longest_horizon(games: pd.DataFrame) -> pd.DataFrame:
    """Each series' means over seeds, beside the exact oracle's as `exact_regret` and so on."""
    games = games[posed(games)]  # The others say nothing about delta.
    games = with_seed_counts(games[games.rounds == games.groupby(_PLAYERS).rounds.transform("max")])
    # A series that lost a seed to a failure cannot be compared with the others.
    games = games[games.seeds == games.groupby(_PLAYERS).seed.transform("nunique")]
    keys = [*SERIES, "algorithm", "domain", "rounds", "seeds"]
    means = games.groupby(keys, sort=False).mean(numeric_only=True).reset_index()
    exact = means[means.mean_delta == 0].groupby(_PLAYERS)[["regret", "stability", "sparsity"]].first()
    return means.join(exact.add_prefix("exact_"), on=_PLAYERS)


def _with_several_deltas(means: pd.DataFrame) -> pd.DataFrame:
    """The rows whose learner, adversary and oracle met more than one delta."""
    return means[means.groupby(_PLAYERS + _ORACLE).mean_delta.transform("nunique") > 1]


def _series(label: str, rows: pd.DataFrame, x: str, y: str) -> Series:
    rows = rows.sort_values("mean_delta")
    return Series(label, rows[x].to_numpy(), rows[y].to_numpy())


def _against_delta(panel: Panel, column: str) -> list[Series]:
    return [_series(label, rows, "mean_delta", column) for label, rows in panel.lines.items()]


def _groups(means: pd.DataFrame, columns: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The groups that get a finding each, by name."""
    named = [columns[0], *worth_naming(means, columns)]
    groups = [(phrase(rows.iloc[0], named), rows) for _, rows in means.groupby(list(columns), sort=False)]
    return groups[:_MOST_FINDINGS]


def _numbers(means: pd.DataFrame, *columns: str) -> dict[str, pd.DataFrame]:
    return {"The numbers": means[[*worth_naming(means, SERIES), "rounds", *columns]]}


def gaps(games: pd.DataFrame) -> Section | None:
    """Delta asked against gap certified, by solver."""
    means = _with_several_deltas(_at_longest_horizon(games).query("mean_delta > 0"))
    if means.empty:
        return None
    ends = [means.mean_delta.min(), means.mean_delta.max()]
    diagonal = Series("gap = δ", ends, ends)
    illustrations, findings = [], []
    for panel in panels(means, _PLAYERS, _ORACLE):
        series = _against_delta(panel, "mean_gap")
        figure = chart(series, _DELTA_LABEL, "mean gap certified", title=panel.title, reference=diagonal)
        caption = panel.caption("The error certified against the error allowed")
        illustrations.append(Illustration("gaps", figure, caption))
    for label, rows in _groups(means, _ORACLE):
        used = rows.mean_gap / rows.mean_delta
        findings.append(
            f"{label}: the mean gap is {used.median():.2g} δ in the median setting, "
            f"and from {used.min():.2g} δ to {used.max():.2g} δ."
        )
    note = "A gap is a certified upper bound on an update's error. A solver may stop far below the δ it is allowed."
    tables = _numbers(means, "mean_delta", "mean_gap", "largest_gap")
    return Section("δ asked and gap certified", findings, illustrations, note, tables)


def cheapest(games: pd.DataFrame) -> pd.DataFrame:
    """For each learner, adversary and solver, the delta with the fewest iterations that is accurate enough.

    `iterations_saved` and `time_saved` are shares of that solver's cost at delta = 0.
    """
    means = _at_longest_horizon(games).query("spend == 'none'")
    keys = [*_PLAYERS, "solver"]
    exact = means[means.mean_delta == 0].groupby(keys)[["iterations", "cpu_seconds"]].first()
    means = _with_several_deltas(means.join(exact.add_prefix("exact_"), on=keys).query("exact_iterations > 0"))
    accurate = means[means.regret <= _regret_allowed(means.exact_regret)]
    best = accurate.sort_values(["iterations", "mean_delta"]).groupby(keys).head(1).sort_index()
    return best.assign(
        iterations_saved=1 - best.iterations / best.exact_iterations,
        time_saved=1 - best.cpu_seconds / best.exact_cpu_seconds,
    )


def _regret_allowed(exact_regret: Any) -> Any:
    return exact_regret + _ALLOWANCE * abs(exact_regret)


def cost(games: pd.DataFrame) -> Section | None:
    """Regret against iterations and against time."""
    best = cheapest(games)
    if best.empty:
        return None
    means = _at_longest_horizon(games).query("spend == 'none'").dropna(subset="exact_regret")
    per_round = means.assign(iterations=means.iterations / means.rounds, time=_microseconds_a_round(means))
    illustrations = []
    for panel in panels(per_round, _PLAYERS, ["solver"]):
        illustrations.append(_against_cost(panel, "iterations", "solver iterations a round", best))
        illustrations.append(_against_cost(panel, "time", "CPU microseconds a round", best))
    note = (
        "Cheapest means the fewest iterations among the schedules tried, and a regret below the exact one counts as "
        f"within {_ALLOWANCE:.0%}. Iterations of different solvers are not alike. Time is the CPU time of the whole "
        "game, without compilation or verification; it varies between runs."
    )
    savings = {f"{what} saved": best[f"{what}_saved"].map("{:.0%}".format) for what in ("iterations", "time")}
    columns = [*worth_naming(best, _PLAYERS), "solver", "delta", "regret", "exact_regret", *savings]
    tables = {"": best.assign(**savings)[columns]} | _numbers(means, "regret", "iterations", "cpu_seconds")
    return Section("Accuracy against computation", _cost_findings(best), illustrations, note, tables)


def _microseconds_a_round(means: Any) -> Any:
    return 1e6 * means.cpu_seconds / means.rounds


def _against_cost(panel: Panel, column: str, xlabel: str, best: pd.DataFrame) -> Illustration:
    series = []
    for label, rows in panel.lines.items():
        line = _series(label, rows, column, "regret")
        chosen = rows[rows.index.isin(best.index)]
        if not chosen.empty:
            row = chosen.iloc[0]
            line = replace(line, label=f"{label} (filled: δ = {row.delta})", filled=(row[column], row.regret))
        series.append(line)
    costs = panel.rows[column]
    allowed = _regret_allowed(panel.rows.exact_regret.iloc[0])
    limit = Series(f"{_ALLOWANCE:.0%} above exact", [costs.min(), costs.max()], [allowed, allowed])
    figure = chart(series, xlabel, "regret", title=panel.title, reference=limit, joined=False)
    caption = panel.caption(f"Regret against {column}") + " Each point is a schedule; the cheapest is filled."
    return Illustration(f"regret-{column}", figure, caption)


def _cost_findings(best: pd.DataFrame) -> list[str]:
    findings = []
    for label, rows in _groups(best, _PLAYERS):
        choices = "; ".join(f"δ = {row.delta} for {row.solver}" for row in rows.itertuples())
        findings.append(f"{label}: the cheapest schedule within {_ALLOWANCE:.0%} of the exact regret is {choices}.")
    for label, rows in _groups(best, ["adversary"]):
        if len(rows) > 1:
            quickest = rows.loc[_microseconds_a_round(rows).idxmin()]
            findings.append(
                f"{label}: the quickest of these is {phrase(quickest, ['learner', 'solver'])}, with "
                f"{_microseconds_a_round(quickest):.3g} µs a round and a regret of {shown(quickest.regret)}."
            )
    return findings


def stabilising(games: pd.DataFrame) -> Section | None:
    """Stability, and the regret paid for it, against a delta that is spent lazily or at random."""
    means = _with_several_deltas(_at_longest_horizon(games).query("spend in ('lazy', 'random')"))
    if means.empty:
        return None
    setting = ["spend", "adversary", "solver"]
    illustrations = []
    for panel in panels(means, setting, ["learner"]):
        for quantity in ("stability", "regret"):
            figure = chart(_against_delta(panel, quantity), _DELTA_LABEL, quantity, title=panel.title)
            caption = panel.caption(f"{quantity.capitalize()} against the δ that is spent")
            illustrations.append(Illustration(f"{quantity}-delta", figure, caption))
    comparable = means.query("mean_delta > 0 and exact_stability > 0")
    findings = [_stability_finding(label, rows) for label, rows in _groups(comparable, setting)]
    note = "Stability is the length of the learner's path, so less is more stable."
    tables = _numbers(means, "stability", "regret")
    return Section("Can approximation stabilise a learner?", findings, illustrations, note, tables)


def _stability_finding(label: str, rows: pd.DataFrame) -> str:
    shares = rows.stability / rows.exact_stability
    first_halved = rows[shares <= 0.5].sort_values("mean_delta").groupby("learner").head(1).sort_index()
    # Standing still is always stable, so the regret that goes with it counts too.
    cases = [
        f"{row.learner} at δ = {row.delta} (regret {shown(row.regret)}, against {shown(row.exact_regret)} exact)"
        for row in first_halved.itertuples()
    ]
    verdict = f"the path is first halved for {'; '.join(cases)}" if cases else "no δ tried halves any learner's path"
    shares = shares.round(2)
    return f"{label}: {verdict}. Paths are {shown(shares.min())} to {shown(shares.max())} times the exact one."


def sparsity(games: pd.DataFrame) -> Section | None:
    """RDA's and COMiD's share of zero weights against delta."""
    means = _with_several_deltas(_at_longest_horizon(games).query("algorithm in ('RDA', 'COMiD')"))
    means = means[means.groupby(_PLAYERS).sparsity.transform("max") > 0]
    if means.empty:
        return None
    illustrations = []
    for panel in panels(means, _PLAYERS, _ORACLE):
        series = _against_delta(panel, "sparsity")
        figure = chart(series, _DELTA_LABEL, "share of zero weights", title=panel.title, linear="y")
        figure.axes[0].set_ylim(-0.05, 1.05)
        illustrations.append(Illustration("sparsity", figure, panel.caption("Sparsity against δ")))
    findings = [_sparsity_finding(label, rows) for label, rows in _groups(means, _PLAYERS)]
    note = "Only exact zeros count, over all the points that the updates chose. Never leaving the origin is 100%."
    return Section("Sparsity", findings, illustrations, note, _numbers(means, "sparsity", "regret"))


def _sparsity_finding(label: str, rows: pd.DataFrame) -> str:
    ranges = []
    for oracle, part in _groups(rows[rows.mean_delta > 0], _ORACLE):
        least, most = f"{part.sparsity.min():.0%}", f"{part.sparsity.max():.0%}"
        ranges.append(f"{least} for {oracle}" if least == most else f"{least} to {most} for {oracle}")
    exact = rows.exact_sparsity.iloc[0]
    baseline = f"{exact:.0%} with exact updates. " if pd.notna(exact) else ""
    return f"Zero weights of {label}: {baseline}With δ > 0: {'; '.join(ranges)}."
