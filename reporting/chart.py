"""The usual charts of a sweep: a few series in a panel the width of a paper's column, as curves or as rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log10
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from regretlab.convex.arrays import Array
from regretlab.reporting.style import (
    BOUND_STYLE,
    COLOURS,
    GREY,
    SPREAD_LABEL,
    SPREAD_STYLE,
    conjecture_style,
    darker,
    figure_of,
    keep_level,
    new_figure,
    style_axes,
    typeset,
)
from regretlab.reporting.tables import shown

# One for each colour, to tell series apart in grey. Their sizes differ so that series which coincide all show.
MARKER_SIZES = {"o": 7.0, "s": 4.5, "^": 6.0, "D": 3.0, "v": 6.0, "<": 5.0, ">": 5.0}

# In inches. Each line of the legend adds to the height.
_WIDTH, _HEIGHT, _LEGEND_LINE = 3.6, 2.7, 0.16
_ROWS_WIDTH, _ROWS_MARGIN, _ROW_HEIGHT = 5.0, 0.9, 0.3
# How many characters fit in that width: of a title, of a label, and of each of two labels side by side.
_TITLE_LENGTH, _LABEL_LENGTH, _HALF_LABEL_LENGTH = 46, 58, 24
_ROW_LABEL_LENGTH = 34
_ROWS_LOG_SPAN = 20
# A logarithmic axis should have about four ticks. Each entry is from the factor that its values span.
_ONLY_POWERS_FROM, _TICKS_IN_A_DECADE = 200, {20: (1, 3), 4: (1, 2, 5)}
_BOUND_INK = 0.65  # A bound is darker than its series and lies over it, so that it shows even where it is tight.
_BAND, _STROKE = 0.22, 0.42  # How far a row's spread and its bounds reach from its middle, in rows.


@dataclass(frozen=True)
class Series:
    """Measured points.

    Attributes:
        interval: Their 95% confidence intervals, (low, high).
        spread: Their least and greatest values over the seeds, which are shaded.
        bound: A proved bound or the theory, (x, y).
        conjectures: More such curves, by name.
    """

    label: str
    x: Any
    y: Any
    interval: tuple[Any, Any] | None = None
    spread: tuple[Any, Any] | None = None
    bound: tuple[Any, Any] | None = None
    conjectures: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    @property
    def curves(self) -> list[tuple[Any, Any]]:
        """The points, the bound and the conjectures, each as (x, y)."""
        return [(self.x, self.y), *([self.bound] if self.bound else []), *self.conjectures.values()]


def chart(
    series: Sequence[Series],
    xlabel: str,
    ylabel: str,
    *,
    title: str = "",
    bound_label: str = "proved bound",
    reference: Series | None = None,
    linear: str = "",
    span: float = 10,
    joined: bool = True,
    ax: Axes | None = None,
) -> Figure:
    """Draw series, with a legend below; or in the axes `ax`, with a legend inside.

    Args:
        reference: A dotted grey line for all the series.
        linear: The axes, "x" or "y", that must stay linear.
        span: Another axis is logarithmic if its values differ by this factor.
        joined: Whether a line joins the points.
    """
    axes = ax or new_figure(_WIDTH, _HEIGHT).subplots()
    curves = [curve for line in [*series, reference] if line is not None for curve in line.curves]
    _scale(axes, "x", [x for x, _ in curves], None if "x" in linear else span)
    _scale(axes, "y", [y for _, y in curves], None if "y" in linear else span, spreads=series)
    handles: list[Artist] = []
    for line, colour, marker in zip(series, COLOURS, MARKER_SIZES, strict=False):
        handles.append(_draw(axes, line, colour, marker, joined))
        for curve, style in _limits(line, series):
            axes.plot(*curve, color=darker(colour, _BOUND_INK), zorder=2.5, **style)
    handles += _key(series, bound_label)
    if reference is not None:
        handles += axes.plot(reference.x, reference.y, ":", color="0.3", linewidth=1, label=reference.label)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    return _finished(axes, handles, title, own=ax is None)


def row_chart(series: Sequence[Series], xlabel: str, *, title: str = "", ax: Axes | None = None) -> Figure:
    """Draw series of one point each as labelled rows, with their values along the horizontal axis."""
    labels = [typeset(line.label, _ROW_LABEL_LENGTH) for line in series]
    height = _ROW_HEIGHT * len(series) * max(1 + label.count("\n") / 2 for label in labels)
    axes = ax or new_figure(_ROWS_WIDTH, _ROWS_MARGIN + height).subplots()
    _scale(axes, "x", [y for line in series for _, y in line.curves], _ROWS_LOG_SPAN, spreads=series)
    for row, line in enumerate(series):
        axes.plot(line.y, [row], "o", color=COLOURS[0], markersize=4.5, label=labels[row])
        if line.spread is not None:
            low, high = (np.repeat(edge, 2) for edge in line.spread)
            axes.fill_betweenx([row - _BAND, row + _BAND], low, high, color=COLOURS[0], **SPREAD_STYLE)
        for (_, limit), style in _limits(line, series):
            axes.plot(np.repeat(limit, 2), [row - _STROKE, row + _STROKE], color=GREY, **style)
    axes.set_yticks(range(len(series)), labels)
    axes.set(xlabel=xlabel, ylim=(len(series) - 0.5, -0.5))
    return _finished(axes, _key(series, "proved bound", shade=COLOURS[0]), title, own=ax is None)


def _draw(axes: Axes, line: Series, colour: str, marker: str, joined: bool) -> Line2D:
    size = MARKER_SIZES[marker]
    style: Any = {"color": colour, "marker": marker, "markersize": size, "linewidth": 1.1, "markeredgewidth": 0.9}
    label = typeset(line.label, _LABEL_LENGTH)
    (handle,) = axes.plot(line.x, line.y, "-" if joined else " ", markerfacecolor="none", label=label, **style)
    if line.interval is not None:
        axes.vlines(line.x, *line.interval, color=colour, linewidth=0.8)
    if line.spread is not None:
        axes.fill_between(line.x, *line.spread, color=colour, **SPREAD_STYLE)
    return handle


def _conjecture_styles(series: Sequence[Series]) -> dict[str, dict[str, Any]]:
    drawn = (name for line in series for name, (_, y) in line.conjectures.items() if np.isfinite(y).any())
    return {name: conjecture_style(place) for place, name in enumerate(dict.fromkeys(drawn))}


def _limits(line: Series, among: Sequence[Series]) -> list[tuple[Any, dict[str, Any]]]:
    """A series' bound and conjectures, each with its style."""
    styles = _conjecture_styles(among)
    conjectures = [(curve, styles[name]) for name, curve in line.conjectures.items() if name in styles]
    return [(line.bound, BOUND_STYLE), *conjectures] if line.bound else conjectures


def _key(series: Sequence[Series], bound_label: str, shade: str = GREY) -> list[Artist]:
    """The legend's entries for what the series have in common."""
    key: list[Artist] = []
    if any(line.spread for line in series):
        key.append(Patch(color=shade, label=SPREAD_LABEL, **SPREAD_STYLE))
    if any(line.interval and np.isfinite(line.interval).any() for line in series):
        key.append(Line2D([], [], color=GREY, marker="|", markersize=9, linestyle="", label="95% interval"))
    if any(line.bound and np.isfinite(line.bound[1]).any() for line in series):
        key.append(Line2D([], [], color=GREY, label=bound_label, **BOUND_STYLE))
    for name, style in _conjecture_styles(series).items():
        key.append(Line2D([], [], color=GREY, label=typeset(f"conjecture {name}", _LABEL_LENGTH), **style))
    return key


def _finished(axes: Axes, handles: list[Artist], title: str, own: bool) -> Figure:
    """Add the title and the legend. A user's axes keep their own type and frame."""
    figure, labels = figure_of(axes), [str(handle.get_label()) for handle in handles]
    if title:
        axes.set_title(typeset(title, _TITLE_LENGTH))
    if own:
        style_axes(axes, small=True)
    if handles and own:
        columns = 2 if max(map(len, labels)) <= _HALF_LABEL_LENGTH else 1
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, fontsize=7.5, frameon=False)
        lines = sum(label.count("\n") + 1 for label in labels)
        figure.set_figheight(figure.get_figheight() + _LEGEND_LINE * ceil(lines / columns))
    elif handles:
        axes.legend(handles, labels, fontsize="small")
    return figure


def _scale(axes: Axes, which: str, values: Sequence[Any], span: float | None, spreads: Sequence[Series] = ()) -> None:
    """Set an axis for these values. With no `span` it stays linear.

    The `spreads` have no say in that choice, or one lucky seed below zero would cost every curve its logarithmic axis.
    """
    getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    if span is not None:
        choose_scale(axes, which, values, span)
    edges = [edge for line in spreads for edge in line.spread or ()]
    if len(numbers := _finite([*values, *edges])):
        keep_level(axes, which, numbers)


def _finite(values: Sequence[Any]) -> Array:
    numbers = np.concatenate([np.ravel(part) for part in values]).astype(float)
    return numbers[np.isfinite(numbers)]


def choose_scale(axes: Axes, which: str, values: Sequence[Any], span: float) -> None:
    """Logarithmic where the values span this factor, with a linear part if some are not positive."""
    numbers = _finite(values)
    sizes = abs(numbers[numbers != 0])
    if not len(sizes) or sizes.max() < span * sizes.min():
        return
    if numbers.min() > 0:
        _log_scale(axes, which, factor=sizes.max() / sizes.min())
    else:
        _symmetric_log_scale(axes, which, sizes, two_sided=numbers.min() < 0)
    getattr(axes, f"{which}axis").set_minor_locator(NullLocator())


def _log_scale(axes: Axes, which: str, factor: float) -> None:
    """The smaller the `factor` that the values span, the more ticks go between the powers of ten."""
    axes.set(**{f"{which}scale": "log"})
    if factor >= _ONLY_POWERS_FROM:
        return
    axis = getattr(axes, f"{which}axis")
    multiples = next((multiples for least, multiples in _TICKS_IN_A_DECADE.items() if factor >= least), None)
    axis.set_major_locator(LogLocator(subs=multiples) if multiples else MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: shown(value))


def _symmetric_log_scale(axes: Axes, which: str, sizes: Array, two_sided: bool) -> None:
    """Linear near zero. With negative values too, each side has room for fewer decades and ticks."""
    most_decades = 4 if two_sided else 12
    most_ticks = 3 if two_sided else 5
    high = ceil(log10(sizes.max()))
    low = max(floor(log10(sizes.min())), high - most_decades)
    stride = ceil((high - low + 1) / most_ticks)
    getattr(axes, f"set_{which}scale")("symlog", linthresh=10.0**low, linscale=stride)
    ticks = 10.0 ** np.arange(low, high + 1, stride)
    getattr(axes, f"{which}axis").set_major_locator(FixedLocator([*-ticks[::-1], 0, *ticks]))
