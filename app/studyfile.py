"""A sweep from a TOML file. No text in the file is run as code."""

import tomllib
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from regretlab import adversaries
from regretlab.algorithms.learner import Learner
from regretlab.analysis.sweeps.grid import NO_BUDGET, Grid, budget_at_horizon
from regretlab.arithmetic import parse_schedule
from regretlab.convex.arrays import count
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses, Softmax
from regretlab.convex.schedules import Budget
from regretlab.convex.shapes import as_shape
from regretlab.data_options import DATA_OPTIONS, QUOTES, read_data
from regretlab.oracles.oracle import Oracle
from regretlab.readers.losses import LOSSES, parse_loss
from regretlab.specs import SWITCHES, choose, make_learner, parse_domain

ADVERSARIES: dict[str, Any] = {
    "alternating": adversaries.Alternating,
    "best-response": adversaries.BestResponse,
    "classification": adversaries.Classification,
    "quadratics": adversaries.Quadratics,
    "random-signs": adversaries.RandomSigns,
    "regression": adversaries.Regression,
    "sparse-signal": adversaries.SparseSignal,
    "stalling": adversaries.Stalling,
    "switching-experts": adversaries.SwitchingExperts,
}
_DEFAULTS = {"domain": "ball", "solvers": "auto", "spends": "none", "deltas": 0, "iterations": NO_BUDGET, "seeds": 0}
_KEYS = ["title", "learners", "adversaries", "rounds", "dim", *_DEFAULTS]
_FILE_OPTIONS = ["file", "loss", "standardize", *DATA_OPTIONS]
_SWITCHES = (*SWITCHES, "standardize", "header", "comments", *QUOTES)
_COUNTS = ("skip", "skip_footer")


def read_study(path: str | Path) -> tuple[str, Grid]:
    """A study's title, and its axes as keywords for `sweep`. Every entry is checked before any game is played."""
    path = Path(path)
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        study = _DEFAULTS | _known(written, _KEYS, "a key")
        return str(study.get("title", path.stem)), _axes(study, path.parent)
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None


def _axes(study: dict[str, Any], folder: Path) -> Grid:
    opponents = _entries(study, "adversaries", lambda label, options: _adversary(label, options, folder))
    data = [opponent for opponent in opponents.values() if isinstance(opponent, Losses)]
    if "rounds" in study:
        horizons = [count(T, "rounds") for T in _listed(study["rounds"])]
    elif len(data) == len(opponents):
        horizons = [len(losses) for losses in data]
    else:
        raise InputError("rounds is missing; list the horizons, as in rounds = [100, 1000]")
    shared = {"domain": study["domain"], "dim": study.get("dim", _shape(data[0]) if data else 1)}
    return {
        "learners": _entries(study, "learners", lambda label, options: _learner(label, shared | options, horizons)),
        "adversaries": opponents,
        "rounds": horizons if "rounds" in study else None,
        "deltas": {text: _delta(text, horizons) for text in _texts(study, "deltas")},
        "iterations": {text: _budget(text, horizons) for text in _texts(study, "iterations")},
        "solvers": study["solvers"],
        "spends": study["spends"],
        "seeds": study["seeds"],
    }


def _shape(losses: Losses) -> Any:
    return (losses.classes, losses.width) if isinstance(losses, Softmax) else losses.dim


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _texts(study: dict[str, Any], axis: str) -> list[str]:
    texts = list(map(str, _listed(study[axis])))
    if len(set(texts)) < len(texts):
        raise InputError(f"{axis} has an entry twice")
    return texts


def _known(options: dict[str, Any], names: list[str], what: str) -> dict[str, Any]:
    """The options under their spellings in `names`. Any other is refused."""
    known = {choose(name, dict(zip(names, names, strict=True)), what): value for name, value in options.items()}
    if len(known) < len(options):
        raise InputError(f"{what} is given twice, in two spellings")
    return known


def _entries(study: dict[str, Any], axis: str, make: Callable[[str, dict[str, Any]], Any]) -> dict[str, Any]:
    """What `make` builds from the label and the options of each table [axis.LABEL]."""
    tables = study.get(axis)
    if not isinstance(tables, dict) or not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{axis} needs a table for each entry, headed [{axis}.NAME]")
    entries = {}
    for label, table in tables.items():
        try:
            entries[label] = make(label, _options(table))
        except InputError as error:
            raise InputError(f"[{axis}.{label}]: {error}") from None
    return entries


def _options(table: dict[str, Any]) -> dict[str, Any]:
    """A table's options under their names in Python, checked for the usual slips in TOML."""
    options = _known(table, [name.lower().replace("-", "_") for name in table], "an option")
    for name, value in options.items():
        if name in ("rounds", "deltas", "iterations", "solvers", "spends", "seeds"):
            raise InputError(f"{name} belongs at the top of the file, above every table")
        if name in _SWITCHES and not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, without quotes")
        if name not in _SWITCHES and isinstance(value, bool):
            raise InputError(f"{name} is not a switch; if {str(value).lower()} is a text, put it in quotes")
    return options


def _learner(label: str, options: dict[str, Any], horizons: list[int]) -> Callable[[int], Learner]:
    algorithm = options.pop("algorithm", label)
    domain = parse_domain(options.pop("domain"), as_shape(options.pop("dim")))

    def learner(T: int) -> Learner:
        return make_learner(algorithm, domain, rounds=T, **options)

    for T in horizons:
        learner(T)  # A mistake shows now, not in a cell.
    return learner


def _adversary(label: str, options: dict[str, Any], folder: Path) -> adversaries.Adversary | Losses:
    if "file" in options:
        return _from_file(folder, **_known(options, _FILE_OPTIONS, "an option"))
    family = choose(options.pop("kind", label), ADVERSARIES, "the kind")
    options = _known(options, [field.name for field in fields(family)], "an option")
    schedules = {name: parse_schedule(value) for name, value in options.items() if name in ("eta", "delta")}
    return family(**options | schedules)


def _from_file(
    folder: Path, file: Any, loss: Any = None, drop: Any = (), standardize: bool = False, **reading: Any
) -> Losses:
    choose(str(loss).partition(":")[0], LOSSES, "loss")  # Unlike --loss, it may not name a file of code.
    recipe = parse_loss(loss)
    # On the command line every other option is a text, as in target = 3.
    given = {name: value if name in (*_SWITCHES, *_COUNTS) else str(value) for name, value in reading.items()}
    given["drop"] = list(map(str, _listed(drop or [])))
    data = read_data(folder / str(file), recipe, given)
    return recipe.losses(data.prepared(standardize=standardize))


def _delta(text: str, horizons: list[int]) -> Callable[[int], Any]:
    for T in horizons:
        Oracle(delta=parse_schedule(text, T)).deltas(1)  # A mistake shows now, not in a cell.
    return lambda T: parse_schedule(text, T)


def _budget(text: str, horizons: list[int]) -> Any:
    if text.lower() == NO_BUDGET:
        return None
    entry = (lambda T: parse_schedule(text, T)) if "T" in text else parse_schedule(text)
    for T in horizons:
        Budget(budget_at_horizon(entry, T)).at(1)  # A mistake shows now, not in a cell.
    return entry
