"""The sections of a sweep's report that vary delta at one horizon."""

import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.reporting.delta_figure import ORACLE, came_out_exact, delta_figure, with_several_deltas
from regretlab.reporting.page import Illustration, Section
from regretlab.reporting.panels import PLAYERS, at_longest_horizon, groups, panels, worth_naming
from regretlab.reporting.tables import shown

_SOME_ZEROS = 0.005  # A smaller share of zero weights is shown as 0%.


def _numbers(means: pd.DataFrame, *columns: str) -> dict[str, pd.DataFrame]:
    return {"The numbers": means[[*worth_naming(means, SERIES), "rounds", *columns]]}


def gaps(games: pd.DataFrame) -> Section | None:
    """Delta asked against gap certified, by solver."""
    means = with_several_deltas(at_longest_horizon(games).query("mean_delta > 0"))
    if means.empty:
        return None
    subject = "The error certified against the error allowed"
    illustrations = [
        Illustration("gaps", delta_figure(panel, "mean_gap"), panel.caption(subject))
        for panel in panels(means, PLAYERS, ORACLE)
        if not came_out_exact(panel.rows).all()
    ]
    findings = []
    for label, rows in groups(means, ORACLE):
        used = rows.mean_gap / rows.mean_delta
        median, least, most = (shown(float(f"{share:.2g}")) for share in (used.median(), used.min(), used.max()))
        findings.append(f"{label}: the mean gap is {median} δ in the median setting, and from {least} δ to {most} δ.")
    note = "A gap is a certified upper bound on an update's error. A solver may stop far below the δ it is allowed."
    tables = _numbers(means, "mean_delta", "mean_gap", "largest_gap")
    return Section("δ asked and gap certified", findings, illustrations, note, tables)


def stabilising(games: pd.DataFrame) -> Section | None:
    """Stability, and the regret paid for it, against a delta that is spent lazily or at random."""
    means = with_several_deltas(at_longest_horizon(games).query("spend in ('lazy', 'random')"))
    if means.empty:
        return None
    setting = ["spend", "adversary", "solver"]
    illustrations = []
    for panel in panels(means, setting, ["learner"]):
        for quantity in ("stability", "regret"):
            caption = panel.caption(f"{quantity.capitalize()} against the δ that is spent")
            illustrations.append(Illustration(f"{quantity}-delta", delta_figure(panel, quantity), caption))
    comparable = means.query("mean_delta > 0 and exact_stability > 0")
    findings = [_stability_finding(label, rows) for label, rows in groups(comparable, setting)]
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
    means = with_several_deltas(at_longest_horizon(games).query("algorithm in ('RDA', 'COMiD')"))
    means = means[means.groupby(PLAYERS).sparsity.transform("max") > _SOME_ZEROS]
    if means.empty:
        return None
    illustrations = [
        Illustration("sparsity", delta_figure(panel, "sparsity"), panel.caption("Sparsity against δ"))
        for panel in panels(means, PLAYERS, ORACLE)
    ]
    findings = [_sparsity_finding(label, rows) for label, rows in groups(means, PLAYERS)]
    note = "Only exact zeros count, over all the points that the updates chose. Never leaving the origin is 100%."
    return Section("Sparsity", findings, illustrations, note, _numbers(means, "sparsity", "regret"))


def _sparsity_finding(label: str, rows: pd.DataFrame) -> str:
    ranges = []
    for oracle, part in groups(rows[rows.mean_delta > 0], ORACLE):
        least, most = f"{part.sparsity.min():.0%}", f"{part.sparsity.max():.0%}"
        ranges.append(f"{least} for {oracle}" if least == most else f"{least} to {most} for {oracle}")
    exact = rows.exact_sparsity.iloc[0]
    baseline = f"{exact:.0%} with exact updates. " if pd.notna(exact) else ""
    return f"Zero weights of {label}: {baseline}With δ > 0: {'; '.join(ranges)}."
