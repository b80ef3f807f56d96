"""A comparison's mean regret curves."""

from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from regretlab.analysis.sweeps.comparison import Comparison
from regretlab.reporting.style import COLOURS, GREY, SPREAD_STYLE, denoised, figure_of, new_figure, one_axes, style_axes
from regretlab.reporting.tables import shown

_WIDTH, _HEIGHT = 6.0, 3.4  # In inches.
_MARKERS = "os^Dv<>PX"  # They tell the lines apart in grey, and once the colours run out.
_MARKER_SPACING = 0.2  # As a share of the panel's diagonal.
_FLATTENING = 2  # A curve this many times as high as the median one would flatten the others. Of two, neither is.
_BELOW, _ABOVE = 0.05, 0.15  # The room around the curves that fit, as shares of their range.


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Figure:
    """One line a learner, in a band of one standard error on each side. The legend has the lines' order.

    A line far above most others runs off the top, and the legend says where it ends.
    """
    axes = one_axes(ax) or new_figure(_WIDTH, _HEIGHT).subplots()
    seeds = len(comparison.seeds)
    curves = _with_bands(comparison)
    lines = {}
    for place, (learner, curve) in enumerate(curves.groupby("learner", sort=False)):
        style = _line_style(place, len(comparison.table))
        (lines[learner],) = axes.plot(curve.t, curve.regret, label=learner, **style)
        if seeds > 1:
            axes.fill_between(curve.t, curve.low, curve.high, color=style["color"], **SPREAD_STYLE)
    axes.set(xlabel="Round", ylabel=f"Mean regret over {seeds} seeds" if seeds > 1 else "Regret")
    axes.set_xlim(0, comparison.rounds)
    cut_off = _limit_height(axes, curves)

    rows = list(comparison.table.sort_values("regret", ascending=False).itertuples())
    handles: list[Artist] = [lines[row.learner] for row in rows]
    labels = [row.learner + (f"\n(ends at {shown(row.regret)})" if row.learner in cut_off else "") for row in rows]
    if seeds > 1:
        handles.append(Patch(color=GREY, **SPREAD_STYLE))
        labels.append("± one standard error")
    look: dict[str, Any] = {"fontsize": "small"}
    if ax is None:  # A user's axes keep their own type and frame.
        style_axes(axes, small=True)
        look = {"fontsize": 8, "frameon": False, "loc": "upper left", "bbox_to_anchor": (1, 1)}
    for text in axes.legend(handles, labels, **look).get_texts():
        text.set_parse_math(False)
    return figure_of(axes)


def _with_bands(comparison: Comparison) -> pd.DataFrame:
    """The curves without their rounding, and the `low` and `high` edges of their bands."""
    curves = comparison.curves
    size = curves.learner.map(comparison.table.set_index("learner").total_loss.abs())
    regret, error = denoised(curves.regret, size), denoised(curves.standard_error.fillna(0), size)
    return curves.assign(regret=regret, low=regret - error, high=regret + error)


def _line_style(place: int, count: int) -> dict[str, Any]:
    """Each line has its markers at other places, so that lines which coincide all show."""
    return {
        "color": COLOURS[place % len(COLOURS)],
        "linewidth": 1.1,
        "marker": _MARKERS[place % len(_MARKERS)],
        "markevery": (_MARKER_SPACING * (place + 0.5) / count, _MARKER_SPACING),
        "markersize": 3.5,
    }


def _limit_height(axes: Axes, curves: pd.DataFrame) -> set[str]:
    """Fit the axis to all but the curves that would flatten the others. Returns the learners that then leave it."""
    bottom = min(curves.low.min(), 0)
    heights = curves.groupby("learner").high.max().clip(lower=0) - bottom
    span = heights[heights <= _FLATTENING * heights.median()].max()
    cut_off = set(heights.index[heights > (1 + _ABOVE) * span]) if span > 0 else set()
    if cut_off:
        axes.set_ylim(bottom - _BELOW * span, bottom + (1 + _ABOVE) * span)
    return cut_off
