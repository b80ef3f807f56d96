"""A game as a figure: its regret, stability and errors against the round."""

from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.bounds import PROVED, Check, Context, verify
from regretlab.analysis.bounds.report import tightest_bound
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.games.game import Game
from regretlab.games.record import NOT_POSED
from regretlab.reporting.style import BLUE, GREEN, GREY, ORANGE, PINK, new_figure, style_axes

ROUND_LABEL = "round t"
_MOST_POINTS = 500  # A longer game is thinned.
_MOST_MARKED = 20  # A line with more points has no markers.
_MOST_LARGE_DOTS = 30
_LOG_ROUNDS = 20  # With fewer rounds, the labels of a logarithmic axis run into each other.
_FLATTENING = 8  # A bound this many times the regret would flatten the curves, so only its last value is given.


def plot_game(game: Game) -> Figure:
    """Three panels against the round: the regrets with a proved bound, the stability, and the errors."""
    figure = new_figure(11, 3.8)
    regret, stability, errors = figure.subplots(1, 3)
    _draw_regret(regret, game)
    _draw_stability(stability, game)
    draw_errors(errors, game)
    for axes in (regret, stability):
        axes.locator_params("x", integer=True, min_n_ticks=1, nbins=5)
    for axes in figure.axes:
        axes.set_xlabel(ROUND_LABEL)
        style_axes(axes)
    if any(axes.lines for axes in (regret, errors)):
        figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle(f"{game.learner!r} against {game.sequence!r}", fontsize="medium", parse_math=False, wrap=True)
    return figure


def draw_errors(axes: Axes, game: Game, colour: str = PINK) -> None:
    """The gaps certified, under the deltas asked. In a long game a point is the largest of a run of rounds."""
    firsts = np.unique(np.geomspace(1, game.rounds, _MOST_POINTS).round().astype(int))
    deltas = np.maximum.reduceat(game.deltas, firsts - 1)
    gaps = np.maximum.reduceat(game.gaps, firsts - 1)
    axes.set(title="Error of each update", ylabel="above the least objective")
    if game.rounds >= _LOG_ROUNDS:
        axes.set_xscale("log")
    else:
        axes.locator_params("x", integer=True, min_n_ticks=1, nbins=5)
    if not game.posed.any():
        _note(axes, NOT_POSED)
        return
    if not game.posed.all():
        others = f"{NOT_POSED} in {(~game.posed).sum():,} rounds"
        axes.text(0.5, 0.03, others, transform=axes.transAxes, ha="center", fontsize="small", color=GREY)
    if not deltas.any() and not gaps.any():
        _note(axes, "no error was allowed or made")
        return
    axes.set_yscale("log", nonpositive="mask")
    name = "gap certified, at δ = 0"
    if not game.oracle.promises:
        name = "gap measured"
    elif deltas.any():
        name = "gap certified"
        _draw(axes, firsts, deltas, color=colour, ls="--", label="δ asked")
    axes.plot(firsts, gaps, ".", markersize=2.5 if len(firsts) > _MOST_LARGE_DOTS else 6, color=colour, label=name)
    axes.update_datalim([(1, max(deltas.max(), gaps.max()) / 10)])  # Less than a decade would magnify noise.
    axes.autoscale_view()


def _draw_regret(axes: Axes, game: Game) -> None:
    axes.set(title="Regret", ylabel="above the best fixed point so far")
    try:
        curve = game.curve()
    except RegretlabError as error:
        _note(axes, f"unknown: {error}")
        return
    t = curve.index.to_numpy()
    if check := tightest_bound(verify(game)):
        _draw_bound(axes, game, check, t, largest=abs(curve[["regret", "forward_regret"]].to_numpy()).max())
    _draw(axes, t, curve.regret.to_numpy(), color=BLUE, linewidth=2.5, label="regret")
    _draw(axes, t, curve.forward_regret.to_numpy(), color=ORANGE, label="forward regret")


def _draw_bound(axes: Axes, game: Game, check: Check, t: Array, largest: float) -> None:
    """A proved bound at the rounds t, beside curves that reach `largest`."""
    bound = next(bound for bound in PROVED if bound.name == check.name)
    with np.errstate(all="ignore"):
        values = bound.evaluate(Context.of(game))
    label = f"proved bound {check.name}"
    if bound.anytime and check.bound <= _FLATTENING * largest:
        _draw(axes, t, values, color=GREY, ls="--", label=label)
    else:
        _draw(axes, np.empty(0), np.empty(0), color=GREY, ls="--", label=f"{label}: {check.bound:.3g} at T, not drawn")


def _draw_stability(axes: Axes, game: Game) -> None:
    t = np.unique(np.linspace(1, game.rounds, _MOST_POINTS).round().astype(int))
    _draw(axes, t, game.steps.cumsum()[t - 1], color=GREEN)
    axes.set(title="Stability", ylabel=f"length of the path, in the {game.norm!r} norm")


def _draw(axes: Axes, t: Array, values: Array, **style: Any) -> None:
    axes.plot(t, values, marker="o" if 0 < len(t) <= _MOST_MARKED else "", markersize=3, **style)


def _note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, fill(text, 40), transform=axes.transAxes, ha="center", va="center", parse_math=False)
    axes.set_yticks([])
    axes.tick_params("x", which="both", bottom=False, labelbottom=False)
