"""The worst case and its bounds, against the horizon and against delta; and its slopes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regretlab.analysis.nesting import rate_of
from regretlab.analysis.worst.comparing import Comparison
from regretlab.analysis.worst.exact import WorstCase
from regretlab.analysis.worst.question import Question
from regretlab.analysis.worst.sensitivity import Sensitivity
from regretlab.convex.arrays import Array
from regretlab.games.description import learner_name
from regretlab.reporting.style import (
    BLUE,
    BOUND_STYLE,
    ORANGE,
    conjecture_style,
    figure_of,
    given_axes,
    new_figure,
    style_axes,
    typeset,
)

# Each point is a program to solve, so there are few, and the δ panel's games are short.
_HORIZONS = 8
_DELTA_ROUNDS = 10
_DELTA_FACTORS = 10.0 ** np.arange(-2, 1.5, 0.5)
#: The δ that those factors multiply if the question has none, as a share of D².
_DEFAULT_DELTA = 0.01
#: A bound more than this many times the worst case is cut off, since it would flatten everything else.
_HEADROOM = 4
#: A worst case below this share of the axis is zero, and sets no scale.
_FLAT = 1e-3
#: A bar for an infinite slope is this many times as high as the others, and the panel as many times higher again.
_STEP_UP = 1.15
_STYLES = {"proved": BOUND_STYLE, "printed": conjecture_style(1), "conjecture": conjecture_style(0)}
_TITLE_LENGTH, _PANEL_TITLE_LENGTH = 100, 40


def plot_worst(worst: WorstCase, ax: Any = None) -> Figure:
    """Two panels, or as many as `ax` has. Each bound is drawn at its value on that point's replay."""
    panels = list(new_figure(12, 4.4).subplots(1, 2)) if ax is None else given_axes(ax, range(1, 3))
    question = worst.question
    horizons = np.unique(np.linspace(1, question.rounds, _HORIZONS).round()).astype(int).tolist()
    by_horizon = [worst.varied(T, question.deltas) for T in horizons]

    T = min(question.rounds, _DELTA_ROUNDS)
    deltas = question.deltas[:T]
    if not deltas.any():
        deltas = np.full(T, _DEFAULT_DELTA * question.diameter**2)
    by_delta = [worst.varied(T, factor * deltas) for factor in _DELTA_FACTORS] if len(panels) > 1 else []
    colours = _colours([worst, *by_horizon, *by_delta])

    left, right = panels[0], panels[-1]
    _draw(left, horizons, by_horizon, colours)
    tuned = rate_of(question.given) is None and rate_of(question.learner) is not None
    left.set(
        xlabel="horizon T, with the default rate for each" if tuned else "horizon T",
        ylabel=question.quantity.name.replace("_", " "),
        title=typeset(f"Against the horizon, with {question.errors_words}", _PANEL_TITLE_LENGTH),
    )
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    if by_delta:
        _draw(right, list(_DELTA_FACTORS * deltas.max()), by_delta, colours)
        allowed = "error allowed, δ" if np.ptp(deltas) == 0 else "largest error allowed, $δ_t$"
        right.set(xscale="log", xlabel=allowed, ylabel=left.get_ylabel(), title=f"Against the error, at T = {T}")

    _add_legend(panels, own=ax is None)
    if ax is None:
        _add_title_and_style(figure_of(left), question)
    return figure_of(left)


def _add_title_and_style(figure: Figure, question: Question) -> None:
    """For a figure that was made here. A user's own axes keep their look."""
    learner, quantity = learner_name(question.learner), question.quantity.name.replace("_", " ")
    headline = f"The worst {quantity} of {learner} on {question.losses_words} and D = {question.diameter:g}"
    lines = (typeset(text, _TITLE_LENGTH) for text in (headline, f"T = {question.rounds}; {question.details}"))
    figure.suptitle("\n".join(lines), fontsize="medium")
    for axes in figure.axes:
        style_axes(axes)


def _colours(results: list[WorstCase]) -> dict[str, Any]:
    """A colour for each bound's name, the same in both panels."""
    names = dict.fromkeys(name for result in results for name in result.bounds)
    palette = colormaps["tab10"]  # There may be more bounds than the usual colours.
    return {name: palette(k % palette.N) for k, name in enumerate(names)}


def _draw(axes: Axes, x: Sequence[float], results: list[WorstCase], colours: dict[str, Any]) -> None:
    values = [result.denoised(result.value) for result in results]
    exact = results[0].exact
    axes.plot(x, values, "o-", color="black", lw=2, zorder=3, label="worst case" if exact else "upper bound")
    if not exact:
        reached = [result.denoised(result.lower) for result in results]
        axes.plot(x, reached, "v-", color="grey", zorder=3, label="reached by a game")
    for name, colour in colours.items():
        if row := next((result.bounds[name] for result in results if name in result.bounds), None):
            limits = [one.denoised(one.bounds[name].bound) if name in one.bounds else np.nan for one in results]
            label = _label(row, results[0].question)
            axes.plot(x, limits, marker=".", color=colour, label=label, **_STYLES[row.source])
    low, high = axes.get_ylim()
    if max(values) > _FLAT * (high - low):
        high = min(high, _HEADROOM * max(values))
    axes.set_ylim(min(0, min(values)), high)


def _label(row: Comparison, question: Question) -> str:
    """The kind of bound in words, and then its name in the table. The axis already says which quantity it is on."""
    if row.source == "conjecture":
        return f"conjecture {row.name}"
    about = f" on {row.about}".removeprefix(f" on {question.quantity.words}")
    return f"{row.source} bound{about} ({row.name})"


def _add_legend(panels: list[Axes], own: bool) -> None:
    """One entry a label, for both panels. A conjecture's name is text, even with a dollar sign in it."""
    lines = {str(line.get_label()): line for axes in panels for line in axes.lines}
    if own:
        figure = figure_of(panels[0])
        legend = figure.legend(lines.values(), list(lines), loc="outside right center", fontsize="small", frameon=False)
    else:
        legend = panels[0].legend(lines.values(), list(lines), fontsize="small")
    for text in legend.get_texts():
        text.set_parse_math(False)


def plot_sensitivity(sensitivity: Sensitivity, ax: Any = None) -> Figure:
    """A bar a round for the slope in delta_t, and beside it for the slope in the rate, if there is one."""
    rate = rate_of(sensitivity.question.learner)
    panels = [("δ", sensitivity.delta, BLUE, "Which rounds need an accurate solve")]
    if rate is not None:
        symbol = "β" if rate.name == "beta" else "η"
        panels.append((symbol, sensitivity.eta, ORANGE, f"Where {symbol} should rise (below 0) or fall (above 0)"))
    if ax is None:
        row = list(new_figure(max(5.5 * len(panels), 8), 4).subplots(1, len(panels), squeeze=False)[0])
    else:
        row = given_axes(ax, range(1, len(panels) + 1))
    for axes, (symbol, slopes, colour, title) in zip(row, panels, strict=False):
        _draw_slopes(axes, slopes, colour)
        axes.set(xlabel="round t", ylabel=f"slope of the worst case in ${symbol}_t$", title=title)
    if ax is None:
        _add_title_and_style(figure_of(row[0]), sensitivity.question)
    return figure_of(row[0])


def _draw_slopes(axes: Axes, slopes: Array, colour: str) -> None:
    """An infinite slope is a hatched bar that tops the others, with the legend above it."""
    rounds, infinite = np.arange(1, len(slopes) + 1), np.isinf(slopes)
    axes.bar(rounds, np.where(infinite, 0, slopes), color=colour)
    if infinite.any():
        top = _STEP_UP * axes.get_ylim()[1] if slopes[~infinite].any() else 1.0
        label = "infinite: the worst case grows like √δ"
        axes.bar(rounds[infinite], top, fill=False, hatch="//", edgecolor=colour, label=label)
        axes.set_ylim(0, _STEP_UP * top)
        axes.legend(loc="upper center", frameon=False)
        if not slopes[~infinite].any():  # No bar has a height to read.
            axes.set_yticks([0, top], ["0", "∞"])
    if not slopes.any():
        axes.set_yticks([0])
        axes.text(0.5, 0.6, "every slope is 0", transform=axes.transAxes, ha="center")
    axes.axhline(0, color="black", lw=0.8)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_xlim(0.4, len(slopes) + 0.6)
