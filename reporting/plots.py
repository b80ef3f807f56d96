"""A game as a figure. Pyplot is never involved, so nothing is shown, kept or restyled behind the user's back."""

from io import BytesIO
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.bounds import PROVED, Context, verify
from regretlab.analysis.bounds.report import tightest_bound
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.games.game import Game
from regretlab.games.record import NOT_POSED

BLUE, ORANGE, GREEN, PINK, GREY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#555555"
_MOST_POINTS = 500


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def plot_game(game: Game) -> Figure:
    """Three panels against the round: the regrets with a proved bound, the stability, and the errors."""
    figure = Picture(figsize=(11, 3.8), layout="constrained")
    regret, stability, errors = figure.subplots(1, 3)
    _draw_regret(regret, game)
    t = np.unique(np.linspace(1, game.rounds, _MOST_POINTS).round().astype(int))
    _draw(stability, t, game.steps.cumsum()[t - 1], color=GREEN)
    stability.set(title="Stability", ylabel=f"length of the path, in the {game.norm!r} norm")
    draw_errors(errors, game)
    for axes in (regret, stability):
        axes.locator_params("x", integer=True, min_n_ticks=1, nbins=5)
    for axes in figure.axes:
        finish(axes)
    if any(axes.lines for axes in (regret, errors)):
        figure.legend(loc="outside lower center", ncols=5, frameon=False)
    figure.suptitle(f"{game.learner!r} against {game.sequence!r}", fontsize="medium", parse_math=False, wrap=True)
    return figure


def finish(axes: Axes) -> None:
    """The look of a panel against the round."""
    axes.set_xlabel("round t")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)


def draw_errors(axes: Axes, game: Game, colour: str = PINK) -> None:
    """The gaps certified, under the deltas asked. In a long game a point is the largest of a run of rounds."""
    firsts = np.unique(np.geomspace(1, game.rounds, _MOST_POINTS).round().astype(int))
    deltas, gaps = (np.maximum.reduceat(values, firsts - 1) for values in (game.deltas, game.gaps))
    axes.set(title="Error of each update", ylabel="above the least objective", xscale="log")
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
    if deltas.any():
        _draw(axes, firsts, deltas, color=colour, ls="--", label="δ asked")
    name = "gap certified" if deltas.any() else "gap certified, at δ = 0"
    axes.plot(firsts, gaps, ".", markersize=2.5 if len(firsts) > 30 else 6, color=colour, label=name)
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
        bound = next(bound for bound in PROVED if bound.name == check.name)
        with np.errstate(all="ignore"):
            values = bound.evaluate(Context.of(game))
        # A bound far above the curves would flatten them, so then only its last value is given.
        near = bound.anytime and check.bound <= 8 * abs(curve[["regret", "forward_regret"]].to_numpy()).max()
        label = f"proved bound {check.name}" + ("" if near else f": {check.bound:.3g} at T, not drawn")
        _draw(axes, t if near else t[:0], values if near else t[:0], color=GREY, ls="--", label=label)
    _draw(axes, t, curve.regret.to_numpy(), color=BLUE, linewidth=2.5, label="regret")
    _draw(axes, t, curve.forward_regret.to_numpy(), color=ORANGE, label="forward regret")


def _draw(axes: Axes, t: Array, values: Array, **style: object) -> None:
    axes.plot(t, values, marker="o" if 0 < len(t) <= 20 else "", markersize=3, **style)  # type: ignore[arg-type]


def _note(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, fill(text, 40), transform=axes.transAxes, ha="center", va="center", parse_math=False)
    axes.set_yticks([])
    axes.tick_params("x", which="both", bottom=False, labelbottom=False)
