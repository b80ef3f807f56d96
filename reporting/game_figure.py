"""A game as a figure: its regret, stability and errors against the round."""

from collections.abc import Callable, Iterable
from functools import partial
from math import floor, inf, log10
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.bounds import PROVED, Bound, Check, Context, Report, verify
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET, STABILITY
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.games.description import details, headline
from regretlab.games.game import Game
from regretlab.games.record import NOT_POSED
from regretlab.reporting.style import (
    BLUE,
    BOUND_STYLE,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    ROUNDING,
    conjecture_style,
    denoised,
    figure_of,
    given_axes,
    keep_level,
    new_figure,
    style_axes,
    typeset,
)
from regretlab.reporting.tables import shown

ROUND_LABEL = "round $t$"
_PANEL_WIDTH, _HEIGHT = 3.8, 4.0  # In inches.
_TITLE_LENGTH = 49  # The characters of the title that fit above one panel.
_LABEL_LENGTH, _NOTE_LENGTH = 50, 40
_MOST_POINTS = 500  # A longer game is thinned.
_MOST_MARKED = 20  # A line with more points has no markers.
_MOST_LARGE_DOTS = 30
_LOG_ROUNDS = 20  # With fewer rounds, the labels of a logarithmic axis run into each other.
_FLATTENING = 8  # A bound this many times the regret would flatten the curves, so only its last value is given.
_ERROR_RANGE = 1e-8  # A gap below this share of the largest error is drawn with those that are rounding.
_NORMS = {"l2": "Euclidean", "linf": "max", "Q": "Mahalanobis"}


class _Limit(NamedTuple):
    """A bound to draw."""

    bound: Bound
    check: Check
    label: str
    style: dict[str, Any]


def plot_game(game: Game, ax: Any = None, conjectures: Iterable[Bound] = ()) -> Figure:
    """The regrets with a proved bound, the stability, and the errors unless the updates were exact."""
    given = None if ax is None else given_axes(ax, range(1, 4))
    own = checked_conjectures(conjectures)
    report = verify(game, own)
    limits = [
        _Limit(bound, report[bound.name], f"conjecture {bound.name}", conjecture_style(place) | {"color": "black"})
        for place, bound in enumerate(own)
    ]
    on_stability = [limit for limit in limits if limit.bound.quantity == STABILITY]
    others = [limit for limit in limits if limit.bound.quantity != STABILITY]
    drawers: list[Callable[[Axes, Game], None]] = [
        partial(_draw_regret, report=report, conjectures=others),
        partial(_draw_stability, conjectures=on_stability),
        draw_errors,
    ]

    count = 3 if has_errors(game) else 2
    panels = given or list(new_figure(count * _PANEL_WIDTH, _HEIGHT).subplots(1, count))
    for axes, draw in zip(panels, drawers, strict=False):
        axes.set_xlabel(ROUND_LABEL)
        axes.locator_params("x", integer=True, min_n_ticks=1, nbins=5)
        draw(axes, game)
        if given and axes.get_legend_handles_labels()[0]:
            axes.legend(fontsize="small")
    figure = figure_of(panels[0])
    if not given:
        _dress(figure, game)
    return figure


def _dress(figure: Figure, game: Game) -> None:
    """The title, the legend and the look of a figure that is all ours."""
    for axes in figure.axes:
        style_axes(axes)
    if any(axes.get_legend_handles_labels()[0] for axes in figure.axes):
        figure.legend(loc="outside lower center", ncols=len(figure.axes), fontsize="small", frameon=False)
    lines = (typeset(text, _TITLE_LENGTH * len(figure.axes)) for text in (headline(game), details(game)))
    figure.suptitle("\n".join(lines), fontsize="medium")


def has_errors(game: Game) -> bool:
    """Whether an update was allowed an error, or made one that is more than rounding."""
    if not game.posed.any():
        return False
    if game.oracle.promises:
        return bool(game.deltas.any() or game.uncertified.any())
    return bool(denoised(game.gaps, _objective_size(game)).any())


def _objective_size(game: Game) -> float:
    """Roughly that of an update's terms: the losses, or if they are all near 0, the squared moves."""
    return max(_loss_size(game), game.stability**2 / game.rounds)


def _least_gap_drawn(game: Game) -> float:
    """A power of ten under which gaps say nothing. It lies below every delta asked and every gap that missed one."""
    errors = np.r_[game.deltas, game.gaps]
    negligible = max(ROUNDING * _objective_size(game), _ERROR_RANGE * errors[errors < inf].max(initial=0))
    telling = np.r_[game.deltas if game.oracle.promises else [], game.gaps[game.uncertified]]
    level = min(negligible, telling[telling > 0].min(initial=inf) / 10)
    return 10.0 ** floor(log10(level)) if level > 0 else 0.0


def draw_errors(axes: Axes, game: Game, colour: str = PINK) -> None:
    """The gaps certified, under the deltas asked. In a long game a point is the largest of a run of rounds.

    Gaps that are only rounding would stretch the axis, so they are triangles on one level at its foot.
    """
    axes.set(title="Error of each update", ylabel="objective above its minimum")
    if not has_errors(game):
        _note(axes, f"every update is exact, to within {game.largest_gap:.1g}" if game.posed.any() else NOT_POSED)
        return
    firsts = np.unique(np.geomspace(1, game.rounds, _MOST_POINTS).round().astype(int))
    deltas = np.maximum.reduceat(game.deltas, firsts - 1)
    gaps = np.maximum.reduceat(game.gaps, firsts - 1)
    if game.rounds >= _LOG_ROUNDS:
        axes.set_xscale("log")
    if not game.posed.all():
        others = f"{NOT_POSED} in {(~game.posed).sum():,} rounds"
        axes.text(0.5, 0.03, others, transform=axes.transAxes, ha="center", fontsize="small", color=GREY)
    axes.set_yscale("log", nonpositive="mask")
    name = "gap certified, at δ = 0"
    if not game.oracle.promises:
        name = "gap measured"
    elif deltas.any():
        name = "gap certified"
        _draw(axes, firsts, deltas, color=colour, label="δ asked", **BOUND_STYLE)
    least = _least_gap_drawn(game)
    small = gaps < least
    size = 2.5 if len(firsts) > _MOST_LARGE_DOTS else 6
    if not small.all():
        axes.plot(firsts[~small], gaps[~small], ".", markersize=size, color=colour, label=name)
    if small.any():
        label = typeset(f"gap below 10^{log10(least):.0f}", _LABEL_LENGTH)
        axes.plot(firsts[small], np.full(small.sum(), least), "v", markersize=size + 1, color=colour, label=label)
    axes.update_datalim([(1, max(deltas.max(), gaps.max()) / 10)])  # Less than a decade would magnify noise.
    axes.autoscale_view()


def _draw_regret(axes: Axes, game: Game, report: Report, conjectures: list[_Limit]) -> None:
    axes.set(title="Regret", ylabel="loss above the best fixed point")
    try:
        curve = game.curve()
    except RegretlabError as error:
        _note(axes, f"unknown: {error}")
        return
    t = curve.index.to_numpy()
    regrets = denoised(curve[["regret", "forward_regret"]].to_numpy().T, _loss_size(game))
    if (check := report.guarantee) and all(limit.check is not check for limit in conjectures):
        _draw_guarantee(axes, game, check, largest=abs(regrets).max())
    for limit in conjectures:
        _draw_limit(axes, game, limit)
    _draw(axes, t, regrets[0], color=BLUE, linewidth=2.5, label="regret")
    _draw(axes, t, regrets[1], color=ORANGE, label="forward regret")
    keep_level(axes, "y", axes.dataLim.intervaly)


def _draw_guarantee(axes: Axes, game: Game, check: Check, largest: float) -> None:
    """A proved bound, beside curves that reach `largest`."""
    bound = next(bound for bound in PROVED if bound.name == check.name)
    label = f"proved bound on {bound.about} ({bound.name})"
    limit = _Limit(bound, check, label, BOUND_STYLE | {"color": GREY})
    if check.bound <= _FLATTENING * largest:
        _draw_limit(axes, game, limit)
    else:
        _mention(axes, limit, f"{shown(check.bound)}, off the scale")


def _draw_limit(axes: Axes, game: Game, limit: _Limit) -> None:
    bound, check = limit.bound, limit.check
    if np.isnan(check.bound) or bound.measure or bound.quantity not in (REGRET, FORWARD_REGRET, STABILITY):
        _mention(axes, limit, f"{check.status}, not drawn")
        return
    context = Context.of(game).view(every_round=bound.quantity.every_round)
    with np.errstate(all="ignore"):
        values = bound.evaluate(context)
    drawn = _thinned(len(values)) - 1 if bound.anytime else np.array([-1])
    about = " on the forward regret" if bound.quantity == FORWARD_REGRET else ""
    verdict = ": violated" if check.status == "violated" else ""
    label = typeset(limit.label + about + verdict, _LABEL_LENGTH)
    marker = "_" if len(drawn) == 1 else ""
    axes.plot(context.T[drawn], values[drawn], marker=marker, markersize=12, label=label, **limit.style)


def _mention(axes: Axes, limit: _Limit, remark: str) -> None:
    """An entry in the legend alone."""
    axes.plot([], [], label=typeset(f"{limit.label}: {remark}", _LABEL_LENGTH + len(remark)), **limit.style)


def _draw_stability(axes: Axes, game: Game, conjectures: list[_Limit]) -> None:
    t = _thinned(game.rounds)
    lengths = denoised(game.steps, abs(game.last_point).max()).cumsum()
    _draw(axes, t, lengths[t - 1], color=GREEN, label="stability" if conjectures else None)
    for limit in conjectures:
        _draw_limit(axes, game, limit)
    keep_level(axes, "y", axes.dataLim.intervaly)
    norm = repr(game.norm)
    axes.set(title="Stability", ylabel=f"length of the path\n({_NORMS.get(norm, norm)} norm)")


def _loss_size(game: Game) -> float:
    return float(np.nan_to_num(abs(game.losses), posinf=0.0).sum())


def _thinned(count: int) -> Array:
    """Evenly spaced numbers from 1 to `count`."""
    return np.unique(np.linspace(1, count, _MOST_POINTS).round().astype(int))


def _draw(axes: Axes, t: Array, values: Array, **style: Any) -> None:
    axes.plot(t, values, marker="o" if 0 < len(t) <= _MOST_MARKED else "", markersize=3, **style)


def _note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, fill(text, _NOTE_LENGTH), transform=axes.transAxes, ha="center", va="center", parse_math=False)
    axes.set_yticks([])
    axes.tick_params("x", which="both", bottom=False, labelbottom=False)
