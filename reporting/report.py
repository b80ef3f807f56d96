"""Writing a report: one self-contained HTML page, with its figures and data beside it."""

from base64 import b64encode
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import matplotlib
import pandas as pd
from jinja2 import Environment, StrictUndefined, Template

from regretlab.analysis.bounds import Bound
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.sweeps.conjectures import conjectures_in
from regretlab.convex.errors import InputError
from regretlab.games.game import Game
from regretlab.reporting.game_page import game_page
from regretlab.reporting.page import Illustration
from regretlab.reporting.sweep_page import sweep_page
from regretlab.reporting.tables import shown, write_csv

_MOST_ROWS = 300  # Of a table on the page. The CSV files hold the rest.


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
