"""A quantity of a sweep against the delta that was allowed, at one horizon."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.reporting.chart import Series, chart
from regretlab.reporting.panels import PLAYERS, Panel, spread
from regretlab.reporting.style import denoised

#: With the learner and the adversary, these columns tell one line from another.
ORACLE = ["solver", "spend", "budget"]
#: What can be drawn: its column, and the words on its axis.
AGAINST_DELTA = {
    "regret": "regret",
    "stability": "stability",
    "mean_gap": "mean gap certified",
    "sparsity": "share of zero weights",
}

_UNUSED = 1e-3  # A gap below this share of delta was not decided by delta.
_SHARE_LIMITS = -0.05, 1.05


def with_several_deltas(means: pd.DataFrame) -> pd.DataFrame:
    """The rows of `at_longest_horizon` whose learner, adversary and oracle met more than one delta."""
    means = means[means.promised]  # The others' deltas are only their gaps.
    return means[means.groupby(PLAYERS + ORACLE).mean_delta.transform("nunique") > 1]


def came_out_exact(means: pd.DataFrame) -> pd.Series:
    """For each row, whether its gaps are only rounding, whatever it was allowed."""
    size = means[QUANTITIES].abs().max(axis=1)
    unused = (means.mean_gap < _UNUSED * means.mean_delta) | (means.mean_delta == 0)
    return (denoised(means.mean_gap, size) == 0) & unused


def delta_figure(panel: Panel, column: str, ax: Axes | None = None) -> Figure:
    """One of `AGAINST_DELTA`. Gaps are drawn under the line on which they would equal delta."""
    series = [_series(label, rows, column) for label, rows in panel.lines.items()]
    deltas = panel.rows.mean_delta.drop_duplicates().sort_values().to_numpy()
    figure = chart(
        series,
        r"mean $\delta$ allowed",
        AGAINST_DELTA[column],
        title=panel.title,
        reference=Series("gap = δ", deltas, deltas) if column == "mean_gap" else None,
        linear="y" if column == "sparsity" else "",
        ax=ax,
    )
    if column == "sparsity":
        (ax or figure.axes[0]).set_ylim(*_SHARE_LIMITS)
    return figure


def _series(label: str, rows: pd.DataFrame, column: str) -> Series:
    rows = rows.sort_values("mean_delta")
    values = rows[[column, f"least_{column}", f"greatest_{column}"]]
    if column == "mean_gap":
        values = values.mask(came_out_exact(rows), 0.0, axis=0)
    mean, least, greatest = (values[name] for name in values)
    return Series(label, rows.mean_delta.to_numpy(), mean.to_numpy(), spread=spread(least, greatest))
