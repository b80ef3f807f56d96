"""What `regretlab run` prints. `regretlab compare` opens with the same lines about its data."""

import json
from dataclasses import asdict, replace
from math import isfinite
from typing import Any

from regretlab.analysis.bounds import Report
from regretlab.convex.sets import Set
from regretlab.games.description import counted, learner_name, losses_words, options_words, oracle_words, set_words
from regretlab.games.game import Game
from regretlab.readers import Data
from regretlab.readers.files import FORMATS
from regretlab.readers.table import first_few
from regretlab.reporting.game_summary import largest_gap_text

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


def _reading(data: Data) -> dict[str, str]:
    """What was read, in words."""
    source = data.source
    size = f"{counted(source.rows, 'rows')} and {counted(source.columns, 'columns')}"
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
    return counted(found, what.replace("_", " "))


def _trajectory(iterates: Data) -> str:
    """What was read for --iterates, in words."""
    source, used = iterates.source, len(iterates.X)
    rows = counted(used, "rows") if used == source.rows else f"the first {used:,} of {source.rows:,} rows"
    header = f", below {first_few(source.header)}" if source.header else ""
    index = "; column 1 is an index" if source.left_out else ""
    return f"{rows} of {FORMATS[source.format]}{header}{index}"


def _seconds(solver: float, certificate: float) -> str:
    solving = f"{solver:.{_SECONDS_DIGITS}g}" if isfinite(solver) else "unknown"
    return f"{solving} in the solver, {certificate:.{_SECONDS_DIGITS}g} in the certificate"


def _aligned(lines: dict[str, str]) -> str:
    return "".join(f"{name:<{_LABEL_WIDTH}}{text}\n" for name, text in lines.items())


def about_data(data: Data, domain: Set, shuffled: bool) -> str:
    """What was read, and how it is played."""
    order = "shuffled for each seed" if shuffled else "the file's"
    return _aligned(_reading(data) | {"set": set_words(repr(domain)), "order": order})


def _setting(game: Game) -> dict[str, str]:
    """What was played, in words."""
    name, options = learner_name(game.learner), options_words(game.learner, game.etas)
    return {
        "learner": f"{name} with {options}" if options else name,
        "set": set_words(repr(game.learner.domain)),
        "losses": f"{counted(game.rounds, 'rounds')} of {losses_words(game)}",
        "oracle": oracle_words(game),
    }


def _measured(game: Game, path_length: float | None) -> dict[str, str]:
    """`_results`, each with the digits that are worth reading."""
    results = _results(game, path_length)
    seconds = _seconds(results.pop("solver_seconds"), results.pop("certificate_seconds"))
    lines = {
        name.replace("_", " "): f"{value:.{_GAP_DIGITS if name.endswith('_gap') else _DIGITS}g}"
        for name, value in results.items()
    }
    return lines | {"largest gap": largest_gap_text(game, digits=_GAP_DIGITS), "seconds": seconds}


def as_text(
    game: Game, report: Report, data: Data, iterates: Data | None = None, path_length: float | None = None
) -> str:
    """The summary and the verdicts, for a reader."""
    lines = _reading(data)
    if iterates:
        lines["iterates"] = _trajectory(iterates)
    lines |= _setting(game) | _measured(game, path_length)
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
        "learner": repr(game.learner),
        "losses": repr(game.sequence),
        "oracle": repr(game.oracle),
        "read": asdict(data.source) | {"left_out": _left_out(data)},
        "labels": data.classes,
        "checks": list(map(_with_nulls, checks)),
    }
    return json.dumps(_with_nulls(fields), allow_nan=False)


def _with_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity or NaN, so they become null."""
    return {name: None if isinstance(value, float) and not isfinite(value) else value for name, value in fields.items()}
