"""The usual chart in a sweep's report: a few series in a panel the width of a paper's column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

from regretlab.convex.arrays import Array
from regretlab.reporting.style import COLOURS, new_figure, style_axes
from regretlab.reporting.tables import shown

# One for each colour, to tell series apart in grey. Their sizes differ so that series which coincide all show.
MARKER_SIZES = {"o": 7.0, "s": 4.5, "^": 6.0, "D": 3.0, "v": 6.0, "<": 5.0, ">": 5.0}
_GUIDE_STYLE: Any = {"linewidth": 4, "alpha": 0.25}  # A guide must show where the measurements lie on it.

# In inches. Each line of the legend adds to the height.
_WIDTH, _HEIGHT, _LEGEND_LINE = 3.6, 2.7, 0.16
# How many characters fit in that width: of a title, of a label, and of each of two labels side by side.
_TITLE_LENGTH, _LABEL_LENGTH, _HALF_LABEL_LENGTH = 46, 58, 24


@dataclass(frozen=True)
class Series:
    """Measured points, and optionally their intervals (low, high) and a pale guide (x, y)."""

    label: str
    x: Any
    y: Any
    interval: tuple[Any, Any] | None = None
    guide: tuple[Any, Any] | None = None


def chart(
    series: Sequence[Series],
    xlabel: str,
    ylabel: str,
    *,
    title: str = "",
    guide_label: str = "",
    reference: Series | None = None,
    linear: str = "",
    span: float = 10,
    joined: bool = True,
) -> Figure:
    """Draw series, with a legend below.

    Args:
        guide_label: Names the series' pale guides.
        reference: A dotted grey line for all the series.
        linear: The axes, "x" or "y", that must stay linear.
        span: Another axis is logarithmic if its values differ by this factor.
        joined: Whether a line joins the points.
    """
    figure = new_figure(_WIDTH, _HEIGHT)
    axes = figure.subplots()
    curves = [(line.x, line.y) for line in [*series, reference] if line is not None]
    curves += [line.guide for line in series if line.guide is not None]
    for which, values in zip("xy", zip(*curves, strict=True), strict=True):
        getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if which not in linear:
            choose_scale(axes, which, values, span)
    handles = [
        _draw(axes, line, colour, marker, joined)
        for line, colour, marker in zip(series, COLOURS, MARKER_SIZES, strict=False)
    ]
    if any(line.guide is not None and np.isfinite(line.guide[1]).any() for line in series):
        handles.append(Line2D([], [], color="0.2", label=guide_label, **_GUIDE_STYLE))
    if reference is not None:
        handles += axes.plot(reference.x, reference.y, ":", color="0.3", linewidth=1, label=reference.label)
    axes.set(xlabel=xlabel, ylabel=ylabel, title=typeset(title, _TITLE_LENGTH))
    style_axes(axes, small=True)
    _add_legend(figure, handles)
    return figure


def _draw(axes: Axes, line: Series, colour: str, marker: str, joined: bool) -> Line2D:
    size = MARKER_SIZES[marker]
    style: Any = {"color": colour, "marker": marker, "markersize": size, "linewidth": 1.1, "markeredgewidth": 0.9}
    label = typeset(line.label, _LABEL_LENGTH)
    (handle,) = axes.plot(line.x, line.y, "-" if joined else " ", markerfacecolor="none", label=label, **style)
    if line.interval is not None:
        axes.vlines(line.x, *line.interval, color=colour, linewidth=0.8)
    if line.guide is not None:
        axes.plot(*line.guide, color=colour, zorder=1.8, **_GUIDE_STYLE)  # Between the grid and the points.
    return handle


def _add_legend(figure: Figure, handles: list[Line2D]) -> None:
    labels = [str(handle.get_label()) for handle in handles]
    columns = 2 if max(map(len, labels)) <= _HALF_LABEL_LENGTH else 1
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, fontsize=7.5, frameon=False)
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_figheight(_HEIGHT + _LEGEND_LINE * ceil(lines / columns))


def typeset(text: str, length: int) -> str:
    """A user's text, wrapped, with its exponents raised. Nothing else in it is read as mathematics."""
    wrapped = fill(text.replace(" = ", "\xa0=\xa0"), length, max_lines=3, placeholder="…")
    escaped = wrapped.replace("\\", "∖").replace("$", r"\$")
    return re.sub(r"\^(-?\d+(?:[./]\d+)?)", r"$^{\1}$", escaped)


def choose_scale(axes: Axes, which: str, values: Sequence[Any], span: float) -> None:
    """Logarithmic where the values span this factor, with a linear part if some are not positive."""
    numbers = np.concatenate([np.ravel(part) for part in values]).astype(float)
    numbers = numbers[np.isfinite(numbers)]
    sizes = abs(numbers[numbers != 0])
    if not len(sizes) or sizes.max() < span * sizes.min():
        return
    if numbers.min() > 0:
        _log_scale(axes, which, factor=sizes.max() / sizes.min())
    else:
        _symmetric_log_scale(axes, which, sizes, two_sided=numbers.min() < 0)


def _log_scale(axes: Axes, which: str, factor: float) -> None:
    """The smaller the `factor` that the values span, the more ticks go between the powers of ten."""
    axes.set(**{f"{which}scale": "log"})
    if factor >= 200:
        return
    axis = getattr(axes, f"{which}axis")
    if factor >= 20:
        axis.set_major_locator(LogLocator(subs=(1, 3)))
    elif factor >= 4:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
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
