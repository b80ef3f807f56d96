"""The one kind of chart in a sweep's report: a few series in a panel the width of a paper's column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil, floor, log10
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.reporting.display import shown

# Okabe and Ito's colours, which stay distinct for colour-blind readers; the markers do so in grey, and their
# sizes differ so that series which coincide all show.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = {"o": 7.0, "s": 4.5, "^": 6.0, "D": 3.0, "v": 6.0, "<": 5.0, ">": 5.0}
_BAND: Any = {"linewidth": 4, "alpha": 0.25}  # A guide must show where the measurements lie on it.
MOST_PANELS = 6


@dataclass(frozen=True)
class Series:
    """Measured points, and optionally their intervals (low, high), a pale guide (x, y) and a point to fill."""

    label: str
    x: Any
    y: Any
    interval: tuple[Any, Any] | None = None
    guide: tuple[Any, Any] | None = None
    filled: tuple[Any, Any] | None = None


def name(row: Any, columns: Sequence[str]) -> str:
    """A row's labels in these columns, as a phrase."""
    labels = {column: row[column] for column in SERIES if column in columns}
    if labels.get("spend") == "none":
        labels["spend"] = "" if "solver" in labels else "not spent"
    return ", ".join(f"δ = {label}" if column == "delta" else label for column, label in labels.items() if label)


def setting(lines: dict[str, pd.DataFrame]) -> str:
    """What all of a panel's games share, for its caption."""
    rows = pd.concat(lines.values())
    forms = {"domain": "{}", "rounds": "T = {:,.0f}", "seeds": "mean of {} seeds"}
    shared = {column: rows[column].iloc[0] for column in forms if rows[column].nunique() == 1}
    phrases = [forms[column].format(value) for column, value in shared.items() if (column, value) != ("seeds", 1)]
    return f": {', '.join(phrases)}" * bool(phrases)


def varying(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns worth naming: those that vary, and a spend if there is one; or else the first."""
    named = [key for key in columns if frame[key].nunique() > 1 or (key == "spend" and (frame[key] != "none").any())]
    return named or [columns[0]]


def panels(
    frame: pd.DataFrame, apart: Sequence[str], together: Sequence[str]
) -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
    """Up to `MOST_PANELS` titles, each with its rows by label. Rows that differ in `apart` share no panel."""

    def every() -> Iterator[tuple[str, dict[str, pd.DataFrame]]]:
        for _, panel in frame.groupby(list(apart), sort=False) if apart else [(None, frame)]:
            titled = [*varying(frame, apart), *{"learner", "adversary"}.intersection(apart)] if apart else []
            title = panel.experiment.iloc[0] if "experiment" in apart else name(panel.iloc[0], titled)
            keys = varying(panel, together)
            lines = [(name(rows.iloc[0], keys), rows) for _, rows in panel.groupby(keys, sort=False)]
            for first in range(0, len(lines), len(_COLOURS)):
                yield title, dict(lines[first : first + len(_COLOURS)])

    return islice(every(), MOST_PANELS)


def _typeset(text: str, width: int = 58) -> str:
    """A user's text with its exponents raised. Nothing else in it is read as mathematics."""
    lines = fill(text.replace(" = ", "\xa0=\xa0"), width, max_lines=3, placeholder="…")
    return re.sub(r"\^(-?\d+(?:[./]\d+)?)", r"$^{\1}$", lines.replace("\\", "∖").replace("$", r"\$"))


def _scale(axes: Axes, which: str, values: Sequence[Any], span: float) -> None:
    """Logarithmic where the values span this factor, with a linear part if some are not positive."""
    numbers = np.concatenate([np.ravel(part) for part in values]).astype(float)
    numbers = numbers[np.isfinite(numbers)]
    sizes = abs(numbers[numbers != 0])
    axis, choose = getattr(axes, f"{which}axis"), getattr(axes, f"set_{which}scale")
    if not len(sizes) or sizes.max() < span * sizes.min():
        return
    if numbers.min() > 0:
        choose("log")
        if (factor := sizes.max() / sizes.min()) < 200:  # Too few powers of ten would fall inside.
            between = LogLocator(subs=(1, 2, 5) if factor < 20 else (1, 3))
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]) if factor < 4 else between)
            axis.set_major_formatter(lambda value, _: shown(value))
        return
    high = ceil(log10(sizes.max()))
    low = max(floor(log10(sizes.min())), high - (12 if numbers.min() == 0 else 4))
    stride = ceil((high - low + 1) / (5 if numbers.min() == 0 else 3))
    choose("symlog", linthresh=10.0**low, linscale=stride)
    decades = 10.0 ** np.arange(low, high + 1, stride)
    axis.set_major_locator(FixedLocator([*-decades[::-1], 0, *decades]))


def chart(
    series: Sequence[Series],
    xlabel: str,
    ylabel: str,
    *,
    title: str = "",
    guide: str = "",
    rule: Series | None = None,
    linear: str = "",
    span: float = 10,
    joined: bool = True,
) -> Figure:
    """Draw series, with a legend below.

    `guide` names the pale lines, and `rule` is a grey line for all. `linear` lists the axes, "x" or "y",
    that must stay linear. Another is logarithmic if its values `span` that factor.
    """
    figure = Figure(figsize=(3.6, 2.7), layout="constrained")
    axes = figure.subplots()
    drawn = [(line.x, line.y) for line in [*series, *filter(None, [rule])]]
    drawn += [line.guide for line in series if line.guide is not None]
    for which, values in zip("xy", zip(*drawn, strict=True), strict=True):
        getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        if which not in linear:
            _scale(axes, which, values, span)
    handles = []
    for line, colour, (marker, size) in zip(series, _COLOURS, _MARKERS.items(), strict=False):
        style: Any = {"color": colour, "marker": marker, "markersize": size, "linewidth": 1.1, "markeredgewidth": 0.9}
        handles += axes.plot(line.x, line.y, "-" if joined else " ", mfc="none", label=_typeset(line.label), **style)
        if line.interval is not None:
            axes.vlines(line.x, *line.interval, color=colour, linewidth=0.8)
        if line.guide is not None:
            axes.plot(*line.guide, color=colour, zorder=1.8, **_BAND)
        if line.filled is not None:
            axes.plot(*line.filled, zorder=3, **style | {"markersize": max(size, 6)})
    if any(line.guide is not None and np.isfinite(line.guide[1]).any() for line in series):
        handles.append(Line2D([], [], color="0.2", label=guide, **_BAND))
    if rule is not None:
        handles += axes.plot(rule.x, rule.y, ":", color="0.3", linewidth=1, label=rule.label)
    axes.set_xlabel(xlabel, fontsize=9)
    axes.set_ylabel(ylabel, fontsize=9)
    axes.set_title(_typeset(title, 46), fontsize=8.5)
    axes.tick_params(which="both", labelsize=8)
    axes.minorticks_off()
    axes.grid(color="0.92", linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    labels = [str(handle.get_label()) for handle in handles]
    columns = 2 if max(map(len, labels)) <= 24 else 1
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, fontsize=7.5, frameon=False)
    figure.set_figheight(2.7 + 0.16 * -(-sum(label.count("\n") + 1 for label in labels) // columns))
    return figure
