"""Regret against a solver's iterations and against its time, with each point's budget or delta beside it."""

from math import sqrt
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from regretlab.analysis.sweeps.grid import NO_BUDGET
from regretlab.reporting.chart import MARKER_SIZES, choose_scale, typeset
from regretlab.reporting.panels import PLAYERS, phrase
from regretlab.reporting.point_labels import PointLabels
from regretlab.reporting.style import COLOURS, GREY, new_figure, style_axes

_WIDTH, _ROW_HEIGHT, _LEGEND_HEIGHT = 10, 3.9, 0.4  # In inches.
_ROOM = 180  # The characters of labels that a panel of that size holds with ease. More enlarge the figure.
_MOST_GROWTH = 2.5
_MARGINS = 0.12, 0.2  # Room in x and y for the labels of the outermost points.
_TITLE_LENGTH, _LABEL_LENGTH = 70, 30
_LEGEND_COLUMNS = 6
_MISSED = "†"
_LOG_SPAN = 5  # An axis is logarithmic if its values differ by this factor.
_LEAST_RANGE = 0.01  # Regrets closer than this share of their size are drawn as level, not magnified.
_EXACT_STYLE: Any = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (5, 3)), "zorder": 1.8}


def cost_figure(costs: pd.DataFrame) -> Figure:
    """Two panels for each learner and adversary, from the rows of `cost_section.costs`."""
    costs = costs.assign(label=[_label(row) for row in costs.itertuples()])
    pairs = [rows for _, rows in costs.groupby(PLAYERS, sort=False)]
    crowding = max(rows.label.str.len().sum() for rows in pairs) / _ROOM
    growth = min(sqrt(max(crowding, 1)), _MOST_GROWTH)
    figure = new_figure(growth * _WIDTH, growth * _ROW_HEIGHT * len(pairs) + _LEGEND_HEIGHT)
    styles = {solver: _style(place) for place, solver in enumerate(costs.solver.unique())}
    panels = figure.subplots(len(pairs), 2, sharey="row", squeeze=False)
    for rows, (by_work, by_time) in zip(pairs, panels, strict=True):
        _draw(by_work, rows, "work", styles)
        _draw(by_time, rows, "time", styles)
        _scale_regret(by_work, rows)
        by_work.set(xlabel="inner iterations a round", ylabel="regret")
        by_work.set_title(typeset(phrase(rows.iloc[0], PLAYERS), _TITLE_LENGTH), loc="left", fontsize=9.5)
        timed = "solver's" if rows.solver_seconds.notna().all() else "CPU"
        by_time.set(xlabel=f"{timed} time a round (µs)")
        for axes in (by_work, by_time):
            style_axes(axes, small=True)
    _add_legend(figure, costs, styles)
    return figure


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
        for text, *point in zip(points.label, points[x], points.regret, strict=True):
            labels.add(typeset(text, _LABEL_LENGTH), tuple(point), styles[solver]["color"])
    if pd.notna(exact := rows.exact_regret.iloc[0]):
        axes.axhline(exact, **_EXACT_STYLE)


def _scale_regret(axes: Axes, rows: pd.DataFrame) -> None:
    regrets = pd.concat([rows.regret, rows.exact_regret]).dropna()
    if regrets.min() > 0:
        choose_scale(axes, "y", [regrets], _LOG_SPAN)
    least_range = _LEAST_RANGE * abs(regrets).max()
    if regrets.max() - regrets.min() < least_range:
        axes.set_ylim(regrets.mean() - least_range, regrets.mean() + least_range)


def _add_legend(figure: Figure, costs: pd.DataFrame, styles: dict[str, Any]) -> None:
    handles = [Line2D([], [], **style) for style in styles.values()]
    labels = [typeset(solver, _LABEL_LENGTH) for solver in styles]
    if costs.exact_regret.notna().any():
        handles.append(Line2D([], [], **_EXACT_STYLE))
        labels.append("exact updates")
    key = ["k: the budget of iterations a round"] if (costs.budget != NO_BUDGET).any() else []
    if costs.promised.any():
        key.append("δ: the error allowed")
    if costs.uncertified.any():
        key.append(f"{_MISSED}: some updates missed it")
    look: Any = {"ncols": _LEGEND_COLUMNS, "fontsize": 8.5, "title_fontsize": 8, "frameon": False}
    figure.legend(handles, labels, loc="outside lower center", title="      ".join(key), **look)
