"""The sections of a report that vary delta at one horizon."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.rates import posed
from regretlab.reporting.display import shown
from regretlab.reporting.figures import MOST_PANELS, Series, chart, name, panels, setting, varying
from regretlab.reporting.page import Plate, Section

_MATCH, _ORACLE = ["learner", "adversary"], ["solver", "spend"]
_MOST_FINDINGS = 2 * MOST_PANELS
_ALLOWANCE = 0.05
_DELTA = r"mean $\delta$ allowed"


def longest(games: pd.DataFrame) -> pd.DataFrame:
    """Each series' means over seeds at the longest horizon, beside the exact oracle's as `exact_regret` and so on."""
    games = games[posed(games)]  # The others say nothing about delta.
    games = games[games.rounds == games.groupby(_MATCH).rounds.transform("max")]
    games = games.assign(seeds=games.groupby(SERIES).seed.transform("nunique"))
    # A series that lost a seed to a failure cannot be compared with the others.
    games = games[games.seeds == games.groupby(_MATCH).seed.transform("nunique")]
    keys = [*SERIES, "algorithm", "domain", "rounds", "seeds"]
    means = games.groupby(keys, sort=False).mean(numeric_only=True).reset_index()
    exact = means[means.mean_delta == 0].groupby(_MATCH)[["regret", "stability", "sparsity"]].first()
    return means.join(exact.add_prefix("exact_"), on=_MATCH)


def _swept(means: pd.DataFrame) -> pd.DataFrame:
    """The rows whose learner, adversary and oracle met more than one delta."""
    return means[means.groupby(_MATCH + _ORACLE).mean_delta.transform("nunique") > 1]


def _series(lines: dict[str, pd.DataFrame], x: str, y: str) -> list[Series]:
    return [Series(label, *rows.sort_values("mean_delta")[[x, y]].to_numpy().T) for label, rows in lines.items()]


def _each(means: pd.DataFrame, columns: Sequence[str]) -> list[tuple[str, pd.DataFrame]]:
    """The groups that get a finding each, by name."""
    groups = means.groupby(list(columns), sort=False)
    named = {*varying(means, columns), columns[0]}
    return [(name(rows.iloc[0], list(named)), rows) for _, rows in groups][:_MOST_FINDINGS]


def _numbers(means: pd.DataFrame, *columns: str) -> dict[str, Any]:
    return {"The numbers": means[[*varying(means, SERIES), "rounds", *columns]]}


def gaps(games: pd.DataFrame) -> Section | None:
    """Delta asked against gap certified, by solver."""
    means = _swept(longest(games).query("mean_delta > 0"))
    if not len(means):
        return None
    ends, plates, findings = [means.mean_delta.min(), means.mean_delta.max()], [], []
    for title, lines in panels(means, _MATCH, _ORACLE):
        series, rule = _series(lines, "mean_delta", "mean_gap"), Series("gap = δ", ends, ends)
        figure = chart(series, _DELTA, "mean gap certified", title=title, rule=rule)
        plates.append(Plate("gaps", figure, f"The error certified against the error allowed{setting(lines)}."))
    for label, rows in _each(means, _ORACLE):
        used = (rows.mean_gap / rows.mean_delta).quantile([0, 0.5, 1]).map("{:.2g}".format).tolist()
        findings.append(
            f"{label}: the mean gap is {used[1]} δ in the median setting, and from {used[0]} δ to {used[2]} δ."
        )
    note = "A gap is a certified upper bound on an update's error. A solver may stop far below the δ it is allowed."
    return Section(
        "δ asked and gap certified", findings, plates, note, _numbers(means, "mean_delta", "mean_gap", "largest_gap")
    )


def cheapest(games: pd.DataFrame) -> pd.DataFrame:
    """For each learner, adversary and solver, the delta with the fewest iterations within 5% of the exact regret.

    `iterations_saved` and `time_saved` are shares of that solver's cost at delta = 0.
    """
    means, keys = longest(games).query("spend == 'none'"), [*_MATCH, "solver"]
    costs = means[means.mean_delta == 0].groupby(keys)[["iterations", "cpu_seconds"]].first().add_prefix("exact_")
    means = _swept(means.join(costs, on=keys).query("exact_iterations > 0"))
    good = means[means.regret <= means.exact_regret + _ALLOWANCE * abs(means.exact_regret)]
    best = good.sort_values(["iterations", "mean_delta"]).groupby(keys).head(1).sort_index()
    return best.assign(
        iterations_saved=1 - best.iterations / best.exact_iterations,
        time_saved=1 - best.cpu_seconds / best.exact_cpu_seconds,
    )


def cost(games: pd.DataFrame) -> Section | None:
    """Regret against iterations and against time."""
    best = cheapest(games)
    if not len(best):
        return None
    means, plates, findings = longest(games).query("spend == 'none'").dropna(subset="exact_regret"), [], []
    means = means.assign(effort=means.iterations / means.rounds, time=1e6 * means.cpu_seconds / means.rounds)
    axes = {"effort": ("iterations", "solver iterations a round"), "time": ("time", "CPU microseconds a round")}
    for title, lines in panels(means, _MATCH, ["solver"]):
        for x, (word, xlabel) in axes.items():
            rows = pd.concat(lines.values())
            limit = rows.exact_regret.iloc[0] + _ALLOWANCE * abs(rows.exact_regret.iloc[0])
            rule = Series("5% above exact", [rows[x].min(), rows[x].max()], [limit, limit])
            series = []
            for line, rows in zip(_series(lines, x, "regret"), lines.values(), strict=True):
                for row in rows.loc[rows.index.intersection(best.index)].to_dict("records"):
                    label = f"{line.label} (filled: δ = {row['delta']})"
                    line = replace(line, label=label, filled=(row[x], row["regret"]))
                series.append(line)
            figure = chart(series, xlabel, "regret", title=title, rule=rule, joined=False)
            caption = f"Regret against {word}{setting(lines)}. Each point is a schedule; the cheapest is filled."
            plates.append(Plate(f"regret-{word}", figure, caption))
    for label, rows in _each(best, _MATCH):
        choices = "; ".join(f"δ = {row.delta} for {row.solver}" for row in rows.itertuples())
        findings.append(f"{label}: the cheapest schedule within 5% of the exact regret is {choices}.")
    for label, rows in _each(best, ["adversary"]):
        if len(rows) > 1:
            row = rows.loc[(rows.cpu_seconds / rows.rounds).idxmin()]
            findings.append(
                f"{label}: the quickest of these is {name(row, ['learner', 'solver'])}, with "
                f"{1e6 * row.cpu_seconds / row.rounds:.3g} µs a round and a regret of {shown(row.regret)}."
            )
    note = (
        "Cheapest means the fewest iterations among the schedules tried, and a regret below the exact one counts as "
        "within 5%. Iterations of different solvers are not alike. Time is the CPU time of the whole game, without "
        "compilation or verification; it varies between runs."
    )
    savings = {f"{what} saved": best[f"{what}_saved"].map("{:.0%}".format) for what in ("iterations", "time")}
    columns = [*varying(best, _MATCH), "solver", "delta", "regret", "exact_regret", *savings]
    tables = {"": best.assign(**savings)[columns]} | _numbers(means, "regret", "iterations", "cpu_seconds")
    return Section("Accuracy against computation", findings, plates, note, tables)


def stabilising(games: pd.DataFrame) -> Section | None:
    """Stability, and the regret paid for it, against a delta that is spent lazily or at random."""
    means = _swept(longest(games).query("spend in ('lazy', 'random')"))
    if not len(means):
        return None
    plates, findings = [], []
    for title, lines in panels(means, ["spend", "adversary", "solver"], ["learner"]):
        for quantity in ("stability", "regret"):
            figure = chart(_series(lines, "mean_delta", quantity), _DELTA, quantity, title=title)
            caption = f"{quantity.capitalize()} against the δ that is spent{setting(lines)}."
            plates.append(Plate(f"{quantity}-delta", figure, caption))
    for label, rows in _each(means.query("mean_delta > 0 and exact_stability > 0"), ["spend", "adversary", "solver"]):
        shares = rows.stability / rows.exact_stability
        # Standing still is always stable, so the regret that goes with it counts too.
        calm = [
            f"{row.learner} at δ = {row.delta} (regret {shown(row.regret)}, against {shown(row.exact_regret)} exact)"
            for row in rows[shares <= 0.5]
            .sort_values("mean_delta")
            .groupby("learner")
            .head(1)
            .sort_index()
            .itertuples()
        ]
        verdict = f"the path is first halved for {'; '.join(calm)}" if calm else "no δ tried halves any learner's path"
        least, most = map(shown, shares.round(2).agg(["min", "max"]))
        findings.append(f"{label}: {verdict}. Paths are {least} to {most} times the exact one.")
    note = "Stability is the length of the learner's path, so less is more stable."
    return Section(
        "Can approximation stabilise a learner?", findings, plates, note, _numbers(means, "stability", "regret")
    )


def sparsity(games: pd.DataFrame) -> Section | None:
    """RDA's and COMiD's share of zero weights against delta."""
    means = _swept(longest(games).query("algorithm in ('RDA', 'COMiD')"))
    means = means[means.groupby(_MATCH).sparsity.transform("max") > 0]
    if not len(means):
        return None
    plates, findings = [], []
    for title, lines in panels(means, _MATCH, _ORACLE):
        figure = chart(
            _series(lines, "mean_delta", "sparsity"), _DELTA, "share of zero weights", title=title, linear="y"
        )
        figure.axes[0].set_ylim(-0.05, 1.05)
        plates.append(Plate("sparsity", figure, f"Sparsity against δ{setting(lines)}."))
    for label, rows in _each(means, _MATCH):
        exact = rows.exact_sparsity.iloc[0]
        spans = [
            " to ".join(dict.fromkeys(map("{:.0%}".format, part.sparsity.agg(["min", "max"])))) + f" for {oracle}"
            for oracle, part in _each(rows[rows.mean_delta > 0], _ORACLE)
        ]
        before = f"{exact:.0%} with exact updates. " if pd.notna(exact) else ""
        findings.append(f"Zero weights of {label}: {before}With δ > 0: {'; '.join(spans)}.")
    note = "Only exact zeros count, over all the points that the updates chose. Never leaving the origin is 100%."
    return Section("Sparsity", findings, plates, note, _numbers(means, "sparsity", "regret"))
