"""What `regretlab run` prints and writes."""

import json
from dataclasses import asdict, replace
from math import isfinite
from pathlib import Path
from typing import Any

from regretlab.analysis.bounds import Report
from regretlab.convex.errors import InputError
from regretlab.games.game import Game
from regretlab.games.saving.archive import writable
from regretlab.readers import Data
from regretlab.readers.table import some
from regretlab.reporting.game_summary import largest_gap_text, setting

_CHECK_FIELDS = ("name", "source", "quantity", "status", "measured", "bound", "tightest_round", "reason")
_FORMATS = {"csv": "CSV", "libsvm": "LIBSVM", "parquet": "Parquet", "npy": ".npy"}


def require_outputs(source: Path, *outputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace the data or another output."""
    taken = {source.resolve()}
    for path in filter(None, outputs):
        if writable(path) in taken:
            raise InputError(f"cannot write {path}: it is also the data or another output")
        taken.add(path.resolve())


def _results(game: Game) -> dict[str, Any]:
    return {
        "regret": game.regret,
        "forward_regret": game.forward_regret,
        "stability": game.stability,
        "total_loss": float(game.losses.sum()),
        "comparator_loss": game.comparator_loss,
        "comparator_gap": game.comparator_gap,
        "largest_gap": game.largest_gap,
        "iterations": int(game.iterations.sum()),
    }


def _counted(number: int, things: str) -> str:
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def _reading(data: Data) -> dict[str, str]:
    """What was read, in words."""
    source = data.source
    size = f"{_counted(source.rows, 'rows')} and {_counted(source.columns, 'columns')}"
    line = f"line {source.header_line}: " if source.header_line else ""
    lines = {
        "read": f"{size} of {_FORMATS[source.format]}",
        "header": line + some(source.header) if source.header else "none",
    }
    if source.target is not None:
        lines["target"] = f"column {source.target!r}"
    if data.classes:
        lines["labels"] = ", ".join(f"{name!r} is {sign:+}" for name, sign in data.classes.items())
    lines["left out"] = "; ".join(map(_omission, _left_out(data).items())) or "nothing"
    if source.quotes:
        given = {"relatives": "", "percent": "returns in percent, played as "}.get(
            source.quotes, f"{source.quotes}, played as "
        )
        lines["values"] = f"{given}price relatives from {data.X.min():.4g} to {data.X.max():.4g}"
    return lines


def _left_out(data: Data) -> dict[str, Any]:
    """What the reader left out, and the rows beyond --rounds."""
    unplayed = data.source.rows - (data.source.quotes == "prices") - data.X.shape[0]
    return data.source.left_out | ({"unplayed_rows": unplayed} if unplayed else {})


def _omission(entry: tuple[str, Any]) -> str:
    what, found = entry
    if what == "index":
        return "the data frame's index"
    if what == "columns":
        return f"column{'s' * (len(found) > 1)} {some(found)}"
    return _counted(found, what.replace("_", " "))


def as_text(game: Game, report: Report, data: Data) -> str:
    """The summary and the verdicts, for a reader."""
    lines = _reading(data) | setting(game)
    digits = {"comparator_gap": 2}
    lines |= {name.replace("_", " "): f"{value:.{digits.get(name, 9)}g}" for name, value in _results(game).items()}
    lines["largest gap"] = largest_gap_text(game, digits=2)
    return "".join(f"{name:<17}{text}\n" for name, text in lines.items()) + f"\n{replace(report, title='')}"


def as_json(game: Game, report: Report, data: Data, interrupted: bool) -> str:
    """The same as one JSON object. JSON has no infinity or NaN, so they become null."""

    def plain(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: None if isinstance(x, float) and not isfinite(x) else x for name, x in fields.items()}

    checks = [plain({name: getattr(check, name) for name in _CHECK_FIELDS}) for check in report if check.relevant]
    shape = {"rounds": game.rounds, "dimension": game.learner.domain.dim, "interrupted": interrupted}
    reading = {"read": asdict(data.source) | {"left_out": _left_out(data)}, "labels": data.classes}
    fields = {"ok": report.ok} | _results(game) | shape | setting(game) | reading | {"checks": checks}
    return json.dumps(plain(fields), allow_nan=False)
