"""One self-contained HTML page for a game or a sweep, with its figures and data beside it."""

from base64 import b64encode
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from jinja2 import Environment, StrictUndefined

from regretlab.analysis.bounds import verify
from regretlab.analysis.sweeps.rates import fit_rates
from regretlab.convex.errors import InputError
from regretlab.games.game import Game
from regretlab.reporting.display import shown, summary_html
from regretlab.reporting.page import Plate, Section
from regretlab.reporting.sections import overview, sections

_MOST_ROWS = 300


def write_report(source: Game | pd.DataFrame, path: str | Path, *, title: str | None = None) -> Path:
    """Write the page for a game or for a table from `sweep`, and return its path.

    Beside `name.html`, the folder `name-files` gets each figure as PDF and PNG, and the data as CSV.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the page, as in {path / 'report.html'}")
    if isinstance(source, Game):
        page, data = _game_page(source)
    elif isinstance(source, pd.DataFrame):
        page, data = _sweep_page(source)
    else:
        raise InputError(f"a report needs a Game or a table from sweep, not a {type(source).__name__}")
    folder = path.with_name(f"{path.stem}-files")
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in data.items():
        write_csv(table, folder / f"{name}.csv")
    images = {plate.name: _export(plate, folder) for section in page["sections"] for plate in section.plates}
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["shown"] = shown
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    page |= {"images": images, "folder": folder.name, "version": version("regretlab"), "most_rows": _MOST_ROWS}
    path.write_text(template.render(page, title=title or page["title"]), encoding="utf-8")
    return path


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. A text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    texts = {name: table[name].map(inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    # With this line ending, a carriage return inside a text is quoted too.
    table.assign(**texts).rename(columns=inert).to_csv(path, index=False, lineterminator="\r\n")


def _game_page(game: Game) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    report = verify(game)
    checks = report.to_frame().reset_index()[[check.relevant for check in report]]
    applies = checks.status != "not applicable"
    findings = [
        f"{source.capitalize()} bounds: " + ", ".join(f"{n} {status}" for status, n in statuses.value_counts().items())
        for source, statuses in checks.status.replace("holds", "held").groupby(checks.source, sort=False)
    ]
    note = (
        "A printed bound is as published, and some are false. A proved bound uses the certified gaps, and must hold. "
        "The worst ratio of measured to bound is at the tightest round, which need not be the last."
    )
    tables = {
        "": checks[applies].set_index(["name", "status"]).reset_index().rename(columns={"ratio": "worst ratio"}),
        "Bounds that do not apply": checks.loc[~applies, ["name", "source", "reason"]],
    }
    parts = [
        Section("Round by round", plates=[Plate("game", game.plot(), "The game against the round t.", wide=True)]),
        Section("Bounds", findings, note=note, tables=tables),
    ]
    title = f"{type(game.learner).__name__} for {game.rounds:,} round{'s' * (game.rounds > 1)}"
    page = {"title": title, "lead": "", "summary": summary_html(game), "sections": parts}
    return page, {"checks": checks, "curve": game.curve().reset_index()}


def _sweep_page(table: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    rates = fit_rates(table).query("horizons > 1")
    page = {"title": "A sweep", "lead": overview(table), "summary": "", "sections": sections(table)}
    return page, {"cells": table, "rates": rates}


def _export(plate: Plate, folder: Path) -> str:
    """Write a figure's files, and return the PNG in base 64."""
    png = folder / f"{plate.name}.png"
    plate.figure.savefig(png, dpi=200 if plate.wide else 300)
    plate.figure.set_layout_engine("none")  # The PDF keeps that layout, which is half the work.
    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        plate.figure.savefig(folder / f"{plate.name}.pdf", metadata={"CreationDate": None})
    return b64encode(png.read_bytes()).decode()
