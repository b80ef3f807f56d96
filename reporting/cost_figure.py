"""Regret against a solver's iterations and against its time, with each point's budget or delta beside it."""

from math import sqrt
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from regretlab.analysis.sweeps.grid import NO_BUDGET
from regretlab.reporting.chart import MARKER_SIZES, choose_scale
from regretlab.reporting.panels import PLAYERS, phrase, spread
from regretlab.reporting.point_labels import PointLabels
from regretlab.reporting.style import (
    COLOURS,
    GREY,
    SPREAD_LABEL,
    SPREAD_STYLE,
    figure_of,
    given_axes,
    keep_level,
    new_figure,
    style_axes,
    typeset,
)

_WIDTH, _ROW_HEIGHT, _LEGEND_HEIGHT = 10, 3.9, 0.4  # In inches.
_ROOM = 180  # The characters of labels that a panel of that size holds with ease. More enlarge the figure.
_MOST_GROWTH = 2.5
_MARGINS = 0.12, 0.2  # Room in x and y for the labels of the outermost points.
_TITLE_LENGTH, _LABEL_LENGTH = 70, 30
_LEGEND_COLUMNS = 6
_MISSED = "†"
_LOG_SPAN = 5  # An axis is logarithmic if its values differ by this factor.
_EXACT_STYLE: Any = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (5, 3)), "zorder": 1.8}
_SPREAD_BAR: Any = SPREAD_STYLE | {"linewidth": 6}


def cost_figure(costs: pd.DataFrame, ax: Any = None) -> Figure:
    """Two panels for each learner and adversary, from the rows of `cost_section.costs`; or one, if `ax` has no more."""
    costs = costs.assign(label=[_label(row) for row in costs.itertuples()])
    pairs = [rows for _, rows in costs.groupby(PLAYERS, sort=False)]
    styles = {solver: _style(place) for place, solver in enumerate(costs.solver.unique())}
    panels = _new_panels(pairs) if ax is None else given_axes(ax, range(len(pairs), 2 * len(pairs) + 1, len(pairs)))
    for rows, row in zip(pairs, np.reshape(np.array(panels), (len(pairs), -1)), strict=True):
        timed = "solver's" if rows.solver_seconds.notna().all() else "CPU"
        xlabels = {"work": "inner iterations a round", "time": f"{timed} time a round (µs)"}
        for axes, (x, xlabel) in zip(row, xlabels.items(), strict=False):
            _draw(axes, rows, x, styles)
            _scale_regret(axes, rows)
            axes.set_xlabel(xlabel)
        row[0].set(ylabel="regret", title=typeset(phrase(rows.iloc[0], PLAYERS), _TITLE_LENGTH))
    figure, (handles, labels, key) = figure_of(panels[0]), _legend(costs, styles)
    if ax is not None:
        panels[0].legend(handles, labels, title="\n".join(key), fontsize="small", title_fontsize="small")
        return figure
    for axes in panels:
        style_axes(axes, small=True)
    look: Any = {"ncols": _LEGEND_COLUMNS, "fontsize": 8.5, "title_fontsize": 8, "frameon": False}
    figure.legend(handles, labels, loc="outside lower center", title="      ".join(key), **look)
    return figure


def _new_panels(pairs: list[pd.DataFrame]) -> list[Axes]:
    crowding = max(rows.label.str.len().sum() for rows in pairs) / _ROOM
    growth = min(sqrt(max(crowding, 1)), _MOST_GROWTH)
    figure = new_figure(growth * _WIDTH, growth * _ROW_HEIGHT * len(pairs) + _LEGEND_HEIGHT)
    return list(figure.subplots(len(pairs), 2, sharey="row", squeeze=False).flat)


def _label(row: Any) -> str:
    """What stopped the solver."""
    limits = [] if row.budget == NO_BUDGET else [f"k={row.budget}"]
    if row.promised:
        limits.append(f"δ={row.delta}{_MISSED if row.uncertified else ''}")
    return ", ".join(limits) or "no limit"


def _style(place: int) -> dict[str, Any]:
    """A solver's look. Once the colours run out, they return with other markers."""
    turn, colour = divmod(place, len(COLOURS))
    marker, size = list(MARKER_SIZES.items())[(colour + turn) % len(MARKER_SIZES)]
    hollow = {"markerfacecolor": "none", "markeredgewidth": 1.0}
    return {"color": COLOURS[colour], "marker": marker, "markersize": size, "linewidth": 1.1, **hollow}


def _draw(axes: Axes, rows: pd.DataFrame, x: str, styles: dict[str, Any]) -> None:
    choose_scale(axes, "x", [rows[x]], _LOG_SPAN)
    axes.margins(*_MARGINS)
    labels = PointLabels(axes)
    for solver, points in rows.groupby("solver", sort=False):
        points = points.sort_values("work", kind="stable")  # In both panels: in order of time, noise would zigzag.
        axes.plot(points[x].to_numpy(), points.regret.to_numpy(), label=solver, **styles[solver])
        if extremes := spread(points.least_regret, points.greatest_regret):
            # Bars, since a band would fold over where time and work are not in one order.
            axes.vlines(points[x], *extremes, color=styles[solver]["color"], **_SPREAD_BAR)
        for text, *point in zip(points.label, points[x], points.regret, strict=True):
            labels.add(typeset(text, _LABEL_LENGTH), tuple(point), styles[solver]["color"])
    if pd.notna(exact := rows.exact_regret.iloc[0]):
        axes.axhline(exact, **_EXACT_STYLE)


def _scale_regret(axes: Axes, rows: pd.DataFrame) -> None:
    regrets = pd.concat([rows.least_regret, rows.greatest_regret, rows.exact_regret]).dropna()
    if regrets.min() > 0:
        choose_scale(axes, "y", [regrets], _LOG_SPAN)
    keep_level(axes, "y", regrets)


def _legend(costs: pd.DataFrame, styles: dict[str, Any]) -> tuple[list[Artist], list[str], list[str]]:
    """Its handles and their labels, and the key to the points' labels."""
    handles: list[Artist] = [Line2D([], [], **style) for style in styles.values()]
    labels = [typeset(solver, _LABEL_LENGTH) for solver in styles]
    if costs.exact_regret.notna().any():
        handles.append(Line2D([], [], **_EXACT_STYLE))
        labels.append("exact updates")
    if spread(costs.least_regret, costs.greatest_regret):
        handles.append(Patch(color=GREY, **SPREAD_STYLE))
        labels.append(SPREAD_LABEL)
    key = ["k: the budget of iterations a round"] if (costs.budget != NO_BUDGET).any() else []
    if costs.promised.any():
        key.append("δ: the error allowed")
    if costs.uncertified.any():
        key.append(f"{_MISSED}: some updates missed it")
    return handles, labels, key
