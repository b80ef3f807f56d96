"""A comparison's mean regret curves."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.sweeps.comparison import Comparison
from regretlab.reporting.style import COLOURS, SPREAD_STYLE, figure_of, given_axes, new_figure, style_axes

_WIDTH, _HEIGHT = 6.0, 3.4  # In inches.
_MARKERS = "os^Dv<>PX"  # They tell the lines apart in grey, and once the colours run out.
_MARKER_SPACING = 0.2  # As a share of the panel's diagonal.


def plot_comparison(comparison: Comparison, ax: Axes | None = None) -> Figure:
    """One line a learner, in a band of one standard error on each side. The legend has the lines' order."""
    axes = new_figure(_WIDTH, _HEIGHT).subplots() if ax is None else given_axes(ax, range(1, 2))[0]
    lines = {}
    for place, (label, curve) in enumerate(comparison.curves.groupby("learner", sort=False)):
        colour = COLOURS[place % len(COLOURS)]
        # Each line has its markers at other places, so that lines which coincide all show.
        marks = (_MARKER_SPACING * (place + 0.5) / len(comparison.table), _MARKER_SPACING)
        style: Any = {"marker": _MARKERS[place % len(_MARKERS)], "markevery": marks, "markersize": 3.5}
        (lines[label],) = axes.plot(curve.t, curve.regret, color=colour, linewidth=1.1, label=label, **style)
        if len(comparison.seeds) > 1:
            low, high = curve.regret - curve.standard_error, curve.regret + curve.standard_error
            axes.fill_between(curve.t, low, high, color=colour, **SPREAD_STYLE)
    seeds = len(comparison.seeds)
    axes.set(xlabel="Round", ylabel=f"Mean regret ± standard error, {seeds} seeds" if seeds > 1 else "Regret")
    axes.set_xlim(0, comparison.rounds)
    look: dict[str, Any] = {"fontsize": "small"}
    if ax is None:  # A user's axes keep their own type and frame.
        style_axes(axes, small=True)
        look = {"fontsize": 8, "frameon": False, "loc": "upper left", "bbox_to_anchor": (1, 1)}

    labels = list(comparison.table.sort_values("regret", ascending=False).learner)
    legend = axes.legend([lines[label] for label in labels], labels, **look)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure_of(axes)
