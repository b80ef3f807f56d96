"""Writing a report: one self-contained HTML page, with its figures and data beside it; or one figure alone."""

from base64 import b64encode
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from jinja2 import Environment, StrictUndefined, Template
from matplotlib.figure import Figure

from regretlab.analysis.bounds import Bound
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.sweeps.conjectures import conjectures_in
from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.rates import finished
from regretlab.convex.arrays import one_of
from regretlab.convex.errors import InputError
from regretlab.games.game import Game
from regretlab.reporting.cost_figure import cost_figure
from regretlab.reporting.cost_section import cost, costs
from regretlab.reporting.game_page import game_page
from regretlab.reporting.page import Illustration
from regretlab.reporting.panels import MOST_PANELS, PLAYERS, panels
from regretlab.reporting.style import COLOURS, given_axes
from regretlab.reporting.sweep_figure import MOST_ROWS, sweep_figure
from regretlab.reporting.sweep_page import rows_for, sweep_page
from regretlab.reporting.tables import shown, write_csv

_MOST_ROWS = 300  # Of a table on the page. The CSV files hold the rest.
_PLOT_A_PART = "plot a part of it, as in table[table.learner == ...]"


def write_report(
    source: Game | pd.DataFrame, path: str | Path, *, title: str | None = None, conjectures: Iterable[Bound] = ()
) -> Path:
    """Write the page for a game or for a table from `sweep`, and return its path.

    Beside `name.html`, the folder `name-files` gets each figure as PDF and PNG, and the data as CSV.
    A game's page checks and draws `conjectures`. A table's page shows those that were given to `sweep`.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the page, as in {path / 'report.html'}")
    if isinstance(source, Game):
        page = game_page(source, checked_conjectures(conjectures))
    elif isinstance(source, pd.DataFrame):
        _require_swept(source, conjectures)
        page = sweep_page(source)
    else:
        raise InputError(f"a report needs a Game or a table from sweep, not a {type(source).__name__}")
    folder = path.with_name(f"{path.stem}-files")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in page.data.items():
        write_csv(table, folder / f"{name}.csv")
    images = {one.name: _export(one, folder) for section in page.sections for one in section.illustrations}
    html = _template().render(
        page=page,
        title=title or page.title,
        images=images,
        folder=folder.name,
        version=version("regretlab"),
        most_rows=_MOST_ROWS,
    )
    path.write_text(html, encoding="utf-8")
    return path


def _require_swept(table: pd.DataFrame, conjectures: Iterable[Bound]) -> None:
    for bound in checked_conjectures(conjectures):
        if bound.name not in conjectures_in(table):
            raise InputError(f"a table keeps no games to check {bound.name!r} on; pass it to sweep(conjectures=...)")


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
    games = finished(table)
    if games.empty:
        raise InputError("the table has no game that finished")
    horizons = games.groupby(SERIES).rounds.nunique()
    if len(horizons) > (most := len(COLOURS) if horizons.max() > 1 else MOST_ROWS):
        raise InputError(f"the table has {len(horizons)} series, but the figure holds {most}; {_PLOT_A_PART}")
    (panel,) = panels(games, [], SERIES, most)
    return sweep_figure(panel, quantity, None if ax is None else given_axes(ax, range(1, 2))[0])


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
    if (pairs := len(means.drop_duplicates(PLAYERS))) > MOST_PANELS:
        raise InputError(
            f"the table has {pairs} pairs of a learner and an adversary, but the figure holds {MOST_PANELS}; "
            f"{_PLOT_A_PART}"
        )
    return cost_figure(means, ax)


def _template() -> Template:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["shown"] = shown
    return environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))


def _export(illustration: Illustration, folder: Path) -> str:
    """Write a figure's files, and return the PNG in base 64."""
    figure = illustration.figure
    png = folder / f"{illustration.name}.png"
    figure.savefig(png, dpi=200 if illustration.wide else 300)
    figure.set_layout_engine("none")  # The PDF keeps that layout, which is half the work.
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
    return b64encode(png.read_bytes()).decode()
