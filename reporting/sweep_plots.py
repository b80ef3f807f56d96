"""Each figure of a sweep's report alone, for a paper."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.table import finished
from regretlab.convex.arrays import one_of
from regretlab.convex.errors import InputError
from regretlab.reporting.cost_figure import cost_figure
from regretlab.reporting.cost_section import cost, costs
from regretlab.reporting.delta_figure import AGAINST_DELTA, ORACLE, delta_figure, with_several_deltas
from regretlab.reporting.exponent_figure import exponent_figure, worst_fits
from regretlab.reporting.horizon_sections import exponents
from regretlab.reporting.panels import MOST_PANELS, PLAYERS, Panel, at_longest_horizon, panels, with_named_deltas
from regretlab.reporting.style import COLOURS, one_axes
from regretlab.reporting.sweep_figure import MOST_ROWS, sweep_figure
from regretlab.reporting.sweep_page import rows_for


def plot_sweep(table: pd.DataFrame, quantity: str = "regret", *, ax: Any = None) -> Figure:
    """The "regret", "forward_regret" or "stability" of each series in a table of `sweep`.

    With several horizons a series is a curve against T, and with one it is a row. Points are means over the seeds,
    whose range is shaded. Dashed lines are the least proved bounds, and the conjectures that the sweep was given.
    It draws in the Matplotlib axes `ax` if there is one, and returns the figure.

    >>> import regretlab as rl
    >>> table = rl.sweep([rl.IOL(rl.Box(1)), rl.RDA(rl.Box(1))], rl.adversaries.Alternating(), 10, workers=1)
    >>> [label.get_text() for label in plot_sweep(table).axes[0].get_yticklabels()]
    ['IOL', 'RDA']
    """
    one_of(quantity, tuple(QUANTITIES), "quantity")
    games = _finished_games(table)
    as_curves = games.groupby(SERIES).rounds.nunique().max() > 1
    panel = _one_panel(games, SERIES, len(COLOURS) if as_curves else MOST_ROWS)
    return sweep_figure(panel, quantity, one_axes(ax))


def plot_delta(table: pd.DataFrame, quantity: str = "regret", *, ax: Any = None) -> Figure:
    """The "regret", "stability", "mean_gap" or "sparsity" against the mean delta allowed, from a table of `sweep`.

    Each learner, adversary and oracle that met several deltas has a curve, at its longest horizon. Points are means
    over the seeds, whose range is shaded. It draws in the Matplotlib axes `ax` if there is one, and returns the figure.

    >>> import regretlab as rl
    >>> slopes = rl.adversaries.Alternating()
    >>> table = rl.sweep(rl.FTL(rl.Box(1)), slopes, 100, deltas=[0, 0.6], spends="lazy", workers=1)
    >>> plot_delta(table).axes[0].lines[0].get_ydata().tolist()
    [99.5, 0.5]
    """
    one_of(quantity, tuple(AGAINST_DELTA), "quantity")
    means = with_several_deltas(at_longest_horizon(_finished_games(table)))
    if means.empty:
        raise InputError("no learner in the table posed subproblems at several δ; pass sweep a list as deltas=")
    return delta_figure(_one_panel(means, PLAYERS + ORACLE), quantity, one_axes(ax))


def plot_exponents(table: pd.DataFrame, *, ax: Any = None) -> Figure:
    """The fitted exponent of T in the regret against p, from a table of `sweep` with delta = t^-p for several p.

    At each p a learner is shown against the adversary and oracle that gave it the most regret. Bars are the 95%
    intervals of `fit_rates`, and a dashed line is the theory. It draws in the Matplotlib axes `ax` if there is one.

    >>> import regretlab as rl
    >>> learner, slopes = lambda T: rl.FTRL(rl.Box(1), eta=T**-0.5), rl.adversaries.Alternating()
    >>> table = rl.sweep(learner, slopes, [64, 256], deltas=[1, rl.Power(1, -1)], spends="adversarial", workers=1)
    >>> plot_exponents(table).axes[0].lines[0].get_xdata().tolist()
    [0.0, 1.0]
    """
    fits = worst_fits(rows_for(exponents, _finished_games(table)))
    if fits.empty:
        raise InputError(
            "the table has no exponents to plot: that needs a positive regret at several horizons, "
            "for several deltas of the form rl.Power(c, -p)"
        )
    return exponent_figure(_one_panel(fits, ["learner"]), one_axes(ax))


def plot_cost(table: pd.DataFrame, *, ax: Any = None) -> Figure:
    """Regret against inner iterations and against the solver's time, from a table of `sweep`.

    Each solver has a curve, and each point is labelled with its budget or its delta. Each learner and adversary has a
    row of two panels, at its longest horizon and averaged over seeds. Games that spend delta on purpose are left out.
    To draw in Matplotlib axes of your own, pass two for each row as `ax`, or one for the iterations alone.

    >>> import regretlab as rl
    >>> losses = rl.losses.Squared([[1, 0], [1, 1], [0, 2]], [1, 0, 1])
    >>> table = rl.sweep(rl.IOL(rl.Ball(2), eta=1), losses, solvers="gradient", iterations=[1, 2, 4], workers=1)
    >>> [label.get_text() for label in plot_cost(table).axes[0].texts]
    ['k=1', 'k=2', 'k=4']
    """
    means = costs(rows_for(cost, finished(table)))
    if means.empty:
        raise InputError(
            "the table has no cost to plot: that needs games that finished for every seed, "
            "whose learner posed subproblems, and whose δ was not spent on purpose"
        )
    _require_room(len(means.drop_duplicates(PLAYERS)), "pairs of a learner and an adversary", MOST_PANELS)
    return cost_figure(means, ax)


def _finished_games(table: pd.DataFrame) -> pd.DataFrame:
    games = finished(table)
    if games.empty:
        raise InputError("the table has no game that finished")
    return with_named_deltas(games)


def _one_panel(rows: pd.DataFrame, columns: list[str], most: int = len(COLOURS)) -> Panel:
    """A line for each value of these columns."""
    _require_room(len(rows.drop_duplicates(columns)), "series", most)
    (panel,) = panels(rows, [], columns, most)
    return panel


def _require_room(count: int, things: str, most: int) -> None:
    if count > most:
        raise InputError(
            f"the table has {count} {things}, but the figure holds {most}; "
            "plot a part of it, as in table[table.learner == ...]"
        )
