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
from regretlab.readers.files import FORMATS
from regretlab.readers.table import first_few
from regretlab.reporting.game_summary import largest_gap_text, setting

_CHECK_FIELDS = ("name", "source", "quantity", "status", "measured", "bound", "tightest_round", "reason", "about")
_DIGITS = 9  # Enough to compare two runs by eye.
_GAP_DIGITS = 2  # A gap is read for its size.
_SECONDS_DIGITS = 3  # Two runs agree in no more.
_LABEL_WIDTH = 17  # The longest label of the summary, and two spaces.
_PLAYED_AS = {
    "prices": "prices, played as price relatives",
    "returns": "returns, played as price relatives",
    "percent": "returns in percent, played as price relatives",
    "relatives": "price relatives",
}


def require_outputs(sources: list[Path | None], *outputs: Path | None) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input or another output."""
    taken = {source.resolve() for source in sources if source}
    for path in filter(None, outputs):
        if writable(path) in taken:
            raise InputError(f"cannot write {path}: it is also the data, the iterates or another output")
        taken.add(path.resolve())


def _dynamic(game: Game, path_length: float | None) -> dict[str, float]:
    if path_length is None:
        return {}
    path = game.best_path(path_length)
    return {"dynamic_regret": game.dynamic_regret(path_length), "path_length": path.length, "path_gap": path.gap}


def _results(game: Game, path_length: float | None) -> dict[str, Any]:
    return {
        "regret": game.regret,
        **_dynamic(game, path_length),
        "forward_regret": game.forward_regret,
        "stability": game.stability,
        "total_loss": float(game.losses.sum()),
        "comparator_loss": game.comparator_loss,
        "comparator_gap": game.comparator_gap,
        "largest_gap": game.largest_gap,
        "iterations": int(game.iterations.sum()),
        "solver_seconds": float(game.solver_seconds.sum()),
        "certificate_seconds": float(game.certificate_seconds.sum()),
    }


def _counted(number: int, things: str) -> str:
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def _reading(data: Data) -> dict[str, str]:
    """What was read, in words."""
    source = data.source
    size = f"{_counted(source.rows, 'rows')} and {_counted(source.columns, 'columns')}"
    line = f"line {source.header_line}: " if source.header_line else ""
    lines = {
        "read": f"{size} of {FORMATS[source.format]}",
        "header": line + first_few(source.header) if source.header else "none",
    }
    if source.target is not None:
        lines["target"] = f"column {source.target!r}"
    if data.classes and data.numbered:
        lines["labels"] = ", ".join(f"{name!r} is {number}" for name, number in data.classes.items())
        lines["classes"] = f"{len(data.classes)}, so the loss is softmax, and w has a row for each"
    elif data.classes:
        lines["labels"] = ", ".join(f"{name!r} is {sign:+}" for name, sign in data.classes.items())
    lines["left out"] = "; ".join(_omission(what, found) for what, found in _left_out(data).items()) or "nothing"
    if source.quotes:
        lines["values"] = f"{_PLAYED_AS[source.quotes]} from {data.X.min():.4g} to {data.X.max():.4g}"
    return lines


def _left_out(data: Data) -> dict[str, Any]:
    """What the reader left out, and the rows beyond --rounds."""
    source = data.source
    unplayed = source.rounds - data.X.shape[0]
    return source.left_out | ({"unplayed_rows": unplayed} if unplayed else {})


def _omission(what: str, found: Any) -> str:
    if what == "index":
        return "the data frame's index"
    if what == "columns":
        return ("columns " if len(found) > 1 else "column ") + first_few(found)
    return _counted(found, what.replace("_", " "))


def _trajectory(iterates: Data) -> str:
    """What was read for --iterates, in words."""
    source, used = iterates.source, len(iterates.X)
    rows = _counted(used, "rows") if used == source.rows else f"the first {used:,} of {source.rows:,} rows"
    header = f", below {first_few(source.header)}" if source.header else ""
    index = "; column 1 is an index" if source.left_out else ""
    return f"{rows} of {FORMATS[source.format]}{header}{index}"


def _seconds(solver: float, certificate: float) -> str:
    solving = f"{solver:.{_SECONDS_DIGITS}g}" if isfinite(solver) else "unknown"
    return f"{solving} in the solver, {certificate:.{_SECONDS_DIGITS}g} in the certificate"


def _aligned(lines: dict[str, str]) -> str:
    return "".join(f"{name:<{_LABEL_WIDTH}}{text}\n" for name, text in lines.items())


def about_data(data: Data, more: dict[str, str]) -> str:
    """What was read, and some more lines in the same form."""
    return _aligned(_reading(data) | more)


def as_text(
    game: Game, report: Report, data: Data, iterates: Data | None = None, path_length: float | None = None
) -> str:
    """The summary and the verdicts, for a reader."""
    lines = _reading(data) | ({"iterates": _trajectory(iterates)} if iterates else {}) | setting(game)
    results = _results(game, path_length)
    seconds = _seconds(results.pop("solver_seconds"), results.pop("certificate_seconds"))
    lines |= {name.replace("_", " "): f"{value:.{_DIGITS}g}" for name, value in results.items()}
    lines["seconds"] = seconds
    for name in results.keys() & {"comparator_gap", "path_gap"}:
        lines[name.replace("_", " ")] = f"{results[name]:.{_GAP_DIGITS}g}"
    lines["largest gap"] = largest_gap_text(game, digits=_GAP_DIGITS)
    return f"{report.verdict}\n\n{_aligned(lines)}\n{replace(report, title='', verdict='')}"


def as_json(game: Game, report: Report, data: Data, interrupted: bool, path_length: float | None = None) -> str:
    """The same as one JSON object."""
    checks = [{name: getattr(check, name) for name in _CHECK_FIELDS} for check in report if check.relevant]
    fields = {
        "ok": report.ok,
        "verdict": report.verdict,
        **_results(game, path_length),
        "rounds": game.rounds,
        "dimension": game.learner.domain.dim,
        "shape": game.learner.domain.shape,
        "interrupted": interrupted,
        **setting(game),
        "read": asdict(data.source) | {"left_out": _left_out(data)},
        "labels": data.classes,
        "checks": list(map(_with_nulls, checks)),
    }
    return json.dumps(_with_nulls(fields), allow_nan=False)


def _with_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity or NaN, so they become null."""
    return {name: None if isinstance(value, float) and not isfinite(value) else value for name, value in fields.items()}
