"""The figure of `regretlab demo`: a column for each algorithm, with its regret above its errors."""

from matplotlib.figure import Figure

from regretlab.games.game import Game
from regretlab.reporting.game_figure import ROUND_LABEL, draw_errors, has_errors
from regretlab.reporting.style import BLUE, GREEN, ORANGE, new_figure, style_axes, typeset

# For each delta. The first is wide, so that it shows under the others.
_COLOURS = (BLUE, GREEN, ORANGE)
_WIDTHS = (3, 1.5, 1.5)
_LABEL_LENGTH = 30


def plot_demo(games: dict[str, dict[str, Game]]) -> Figure:
    """Draw `games[algorithm][delta]`, for three deltas."""
    figure = new_figure(12, 6)
    top, bottom = figure.subplots(2, len(games), sharey="row")
    for (algorithm, by_delta), regret, errors in zip(games.items(), top, bottom, strict=True):
        for (delta, game), colour, width in zip(by_delta.items(), _COLOURS, _WIDTHS, strict=True):
            regret.plot(
                game.curve().regret, color=colour, linewidth=width, label=typeset(f"δ = {delta}", _LABEL_LENGTH)
            )
            if has_errors(game):
                draw_errors(errors, game, colour)
        regret.set(title=algorithm)
        errors.set(title="", ylabel="")
    for axes in figure.axes:
        axes.set_xlabel(ROUND_LABEL)
        style_axes(axes)
    top[0].set_ylabel("regret")
    top[0].legend(frameon=False)
    bottom[0].set_ylabel("δ asked (dashes), gap certified\n(dots, or below the triangles)")
    return figure
