"""A sweep from a TOML file. No text in the file is run as code."""

import tomllib
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from regretlab import adversaries
from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import count
from regretlab.convex.errors import InputError
from regretlab.oracles.oracle import Oracle
from regretlab.specs import choose, make_learner, parse_domain, parse_schedule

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
_DEFAULTS = {"domain": "ball", "dim": 1, "solvers": "auto", "spends": "none", "deltas": 0, "seeds": 0}
_KEYS = ["title", "learners", "adversaries", "rounds", *_DEFAULTS]


def read_study(path: str | Path) -> tuple[str, dict[str, Any]]:
    """A study's title, and its axes as keywords for `sweep`. Every entry is checked before any game is played."""
    path = Path(path)
    try:
        given = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return str(given.get("title", path.stem)), _axes(given)
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: {error}") from None


def _axes(given: dict[str, Any]) -> dict[str, Any]:
    study = _DEFAULTS | _known(given, _KEYS, "a key")
    if "rounds" not in study:
        raise InputError("rounds is missing; list the horizons, as in rounds = [100, 1000]")
    horizons = [count(T, "rounds") for T in _listed(study["rounds"])]
    texts = list(map(str, _listed(study["deltas"])))
    if len(set(texts)) < len(texts):
        raise InputError("deltas has an entry twice")
    shared = {"domain": study["domain"], "dim": study["dim"]}
    return {
        "learners": _entries(study, "learners", lambda label, options: _learner(label, shared | options, horizons)),
        "adversaries": _entries(study, "adversaries", _adversary),
        "rounds": horizons,
        "deltas": {text: _delta(text, horizons) for text in texts},
        **{axis: study[axis] for axis in ("solvers", "spends", "seeds")},
    }


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _known(options: dict[str, Any], names: list[str], what: str) -> dict[str, Any]:
    return {choose(name, dict(zip(names, names, strict=True)), what): value for name, value in options.items()}


def _entries(study: dict[str, Any], axis: str, make: Callable[[str, dict[str, Any]], Any]) -> dict[str, Any]:
    tables, made = study.get(axis), {}
    if not isinstance(tables, dict) or not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{axis} needs a table for each entry, headed [{axis}.NAME]")
    for label, options in tables.items():
        try:
            made[label] = make(label, dict(options))
        except InputError as error:
            raise InputError(f"[{axis}.{label}]: {error}") from None
    return made


def _learner(label: str, options: dict[str, Any], horizons: list[int]) -> Callable[[int], Learner]:
    algorithm = options.pop("algorithm", label)
    domain = parse_domain(options.pop("domain"), count(options.pop("dim"), "dim"))
    for name, value in options.items():
        if name == "rounds":
            raise InputError("rounds belongs at the top of the file, above every table")
        if name in ("linearize", "two_step") and not isinstance(value, bool):
            raise InputError(f"{name} must be true or false, without quotes")

    def learner(T: int) -> Learner:
        return make_learner(algorithm, domain, rounds=T, **options)

    for T in horizons:
        learner(T)
    return learner


def _adversary(label: str, options: dict[str, Any]) -> adversaries.Adversary:
    family = choose(options.pop("kind", label), ADVERSARIES, "the kind")
    options = _known(options, [field.name for field in fields(family)], "an option")
    return family(**options | {name: parse_schedule(options[name]) for name in {"eta", "delta"} & options.keys()})


def _delta(text: str, horizons: list[int]) -> Callable[[int], Any]:
    for T in horizons:
        Oracle(delta=parse_schedule(text, T)).deltas(1)
    return lambda T: parse_schedule(text, T)
