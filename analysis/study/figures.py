"""The one kind of chart in a sweep's report: a few series in a panel the width of a paper's column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from regretlab.analysis.study.grid import SERIES

# Okabe and Ito's colours, which stay distinct for colour-blind readers; the markers do so in grey.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv<>"
MOST_PANELS = 6


@dataclass(frozen=True)
class Series:
    """Measured points, with intervals (low, high) if there are any, and the (x, y) of a dashed guide."""

    label: str
    x: Any
    y: Any
    interval: tuple[Any, Any] | None = None
    guide: tuple[Any, Any] | None = None


def name(row: Any, columns: Sequence[str]) -> str:
    """A row's labels in these columns, as a phrase."""
    forms = {"delta": "δ = {}"}
    labels = (forms.get(column, "{}").format(row[column]) for column in SERIES if column in columns)
    return ", ".join("not spent" if label == "none" else label for label in labels)


def varying(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that are not constant, or else the first."""
    return [column for column in columns if frame[column].nunique() > 1] or [columns[0]]


def panels(
    frame: pd.DataFrame, apart: Sequence[str], together: Sequence[str]
) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
    """Up to `MOST_PANELS` titles, each with its rows by label. Rows that differ in `apart` share no panel."""

    def every() -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
        for _, panel in frame.groupby(list(apart), sort=False) if apart else [(None, frame)]:
            title = name(panel.iloc[0], varying(frame, apart)) if apart else ""
            shown = varying(panel, together)
            lines = [(name(rows.iloc[0], shown), rows) for _, rows in panel.groupby(shown, sort=False)]
            for first in range(0, len(lines), len(_COLOURS)):
                yield title, dict(lines[first : first + len(_COLOURS)])

    return islice(every(), MOST_PANELS)


def _typeset(text: str, width: int = 52) -> str:
    """A user's text with its exponents raised. Nothing else in it is read as mathematics."""
    plain = fill(text, width, max_lines=3, placeholder="…").replace("\\", "∖").replace("$", r"\$")
    return re.sub(r"\^(-?\d+(?:[./]\d+)?)", r"$^{\1}$", plain)


def _scale(axes: Axes, which: str, values: Sequence[Any]) -> None:
    """Logarithmic where the values span a factor of 10, with a linear part if some are not positive."""
    numbers = np.concatenate([np.ravel(part) for part in values]).astype(float)
    numbers = numbers[np.isfinite(numbers)]
    sizes = abs(numbers[numbers != 0])
    if not len(sizes) or sizes.max() < 10 * sizes.min():
        return
    if numbers.min() > 0:
        axes.set(**{f"{which}scale": "log"})
    else:
        smallest = max(sizes.min(), sizes.max() * 1e-12 if numbers.min() == 0 else sizes.max() * 1e-6)
        getattr(axes, f"set_{which}scale")("symlog", linthresh=10 ** np.floor(np.log10(smallest)))
        getattr(axes, f"{which}axis").get_major_locator().set_params(numticks=8)


def chart(
    series: Sequence[Series],
    xlabel: str,
    ylabel: str,
    *,
    title: str = "",
    guide: str = "",
    rule: Series | None = None,
    linear: str = "",
    joined: bool = True,
) -> Figure:
    """Draw series, with a legend below.

    `guide` names the dashed lines, and `rule` is a grey line for all. `linear` lists the axes, "x" or "y",
    that must stay linear.
    """
    figure = Figure(figsize=(3.6, 2.7), layout="constrained")
    axes = figure.subplots()
    handles, drawn = [], []
    for line, colour, marker in zip(series, _COLOURS, _MARKERS, strict=False):
        style = {"color": colour, "marker": marker, "markersize": 4, "markerfacecolor": "none", "linewidth": 1.2}
        handles += axes.plot(line.x, line.y, "-" if joined else " ", label=_typeset(line.label), **style)
        if line.interval is not None:
            axes.vlines(line.x, *line.interval, color=colour, linewidth=0.8)
        if line.guide is not None:
            axes.plot(*line.guide, "--", color=colour, linewidth=0.9)
        drawn += [(line.x, line.y), line.guide or ((), ())]
    if any(line.guide is not None and np.isfinite(line.guide[1]).any() for line in series):
        handles.append(Line2D([], [], linestyle="--", color="0.3", linewidth=0.9, label=guide))
    if rule is not None:
        handles += axes.plot(rule.x, rule.y, ":", color="0.3", linewidth=1, label=rule.label)
        drawn.append((rule.x, rule.y))
    for which, values in zip("xy", zip(*drawn, strict=True), strict=True):
        getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        if which not in linear:
            _scale(axes, which, values)
    axes.set_xlabel(xlabel, fontsize=9)
    axes.set_ylabel(ylabel, fontsize=9)
    axes.set_title(_typeset(title, 46), fontsize=8.5)
    axes.tick_params(which="both", labelsize=8)
    axes.grid(color="0.92", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    labels = [str(handle.get_label()) for handle in handles]
    columns = 2 if max(map(len, labels)) <= 24 else 1
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, fontsize=7.5, frameon=False)
    figure.set_figheight(2.7 + 0.16 * -(-sum(label.count("\n") + 1 for label in labels) // columns))
    return figure
