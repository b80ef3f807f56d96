"""A quantity of a sweep with its bounds: as curves against the horizon, or at one horizon as a row for each series."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.sweeps.conjectures import conjectures_in
from regretlab.games.description import counted
from regretlab.reporting.chart import Series, chart, row_chart
from regretlab.reporting.panels import Panel, spread, without_rounding

MOST_ROWS = 30
_LOG_SPAN = 1.5  # It is small because, against log T on a linear axis, even √T would curve upward.


def sweep_figure(panel: Panel, quantity: str, ax: Axes | None = None) -> Figure:
    series = [_series(label, games, quantity) for label, games in panel.lines.items()]
    words = quantity.replace("_", " ")
    horizons = panel.rows.rounds.unique()
    if any(len(line.x) > 1 for line in series):
        return chart(series, "rounds $T$", words, title=panel.title, span=_LOG_SPAN, ax=ax)
    when = f"after {counted(horizons[0], 'rounds')}" if len(horizons) == 1 else "at the last round"
    return row_chart(series, f"{words} {when}", title=panel.title, ax=ax)


def _series(label: str, games: pd.DataFrame, quantity: str) -> Series:
    """The means over the seeds at each horizon."""
    values = without_rounding(games).groupby("rounds")[quantity]
    means = values.mean()
    T = means.index.to_numpy()

    def mean_bound(name: str) -> pd.Series:
        # A mean over only the seeds where the bound applied would not bound the mean over all.
        return games.groupby("rounds")[f"{name}_bound"].agg(lambda bounds: bounds.mean(skipna=False))

    return Series(
        label,
        T,
        means.to_numpy(),
        spread=spread(values.min(), values.max()),
        bound=(T, mean_bound(quantity).to_numpy(float)),
        conjectures={name: (T, mean_bound(name).to_numpy(float)) for name in conjectures_in(games, quantity)},
    )
