"""Learners, oracles and losses as JSON values and arrays, and back. Users' code is named, never stored."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import numpy as np
import scipy.sparse as sp

from regretlab.algorithms.learner import Learner, NoRate
from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import Part
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import BaseRegularizer
from regretlab.convex.schedules import Power, Schedule
from regretlab.convex.sets import Set
from regretlab.games.saving.catalogue import CATALOGUE, NAMES
from regretlab.oracles.methods.own import Absent, name_of

#: The keyword of `load` under which a user's function or class comes back, by the part that it belongs to.
KEYWORDS = {Learner: "learner", Set: "domain", BaseRegularizer: "regularizer", BasePenalty: "penalty", Losses: "loss"}
_LEARNER_FIELDS = ("domain", "regularizer", "penalty", "rate", "start")


class Encoder:
    """Collects a file's arrays, and the names of what must be handed back.

    `played` has, by id, the values that each schedule gave during the game.
    """

    def __init__(self, played: dict[int, Array]) -> None:
        self.played = played
        self.arrays: dict[str, Array] = {}
        self.needs: dict[str, list[str]] = {}
        self.shared: list[Any] = []
        self._places: dict[tuple[str, int], int] = {}

    def array(self, array: Array, name: str | None = None) -> dict[str, str]:
        member = f"{name or f'arrays/{len(self.arrays)}'}.npy"
        self.arrays[member] = np.asarray(array, order="C")
        return {"type": "array", "member": member}

    def __call__(self, value: Any, keyword: str = "") -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, float) and not isfinite(value):
            return {"type": "float", "text": str(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return self.array(value)
        if isinstance(value, sp.csr_array):
            arrays = {name: self.array(getattr(value, name)) for name in ("data", "indices", "indptr")}
            return {"type": "csr", "shape": self(list(value.shape))} | arrays
        if type(value) is list:
            return [self(item, keyword) for item in value]
        if type(value) is tuple:
            return {"type": "tuple", "items": self(list(value), keyword)}
        if type(value) is dict and all(type(name) is str for name in value):
            return {"type": "dict", "items": {name: self(item, f"{keyword}_{name}") for name, item in value.items()}}
        if isinstance(value, NoRate):
            return None
        if isinstance(value, Absent):
            return {"type": "solver", "name": name_of(value)}
        if isinstance(value, Schedule):
            return self._schedule(value, keyword)
        if type(value) in NAMES or isinstance(value, tuple(KEYWORDS)):
            owners = (name for kind, name in KEYWORDS.items() if isinstance(value, kind))
            return self._part(value, next(owners, keyword))
        return self._handed(value, keyword)

    def _schedule(self, schedule: Schedule, keyword: str) -> dict[str, Any]:
        if callable(schedule.rule) and type(schedule.rule) is not Power and id(schedule) in self.played:
            return {"type": "recorded", "name": schedule.name, "values": self(self.played[id(schedule)])}
        return {"type": "schedule", "name": schedule.name, "rule": self(schedule.rule, f"{keyword}_{schedule.name}")}

    def _handed(self, value: Any, keyword: str) -> dict[str, Any]:
        names = self.needs.setdefault(keyword, [])
        place = self._places.setdefault((keyword, id(value)), len(names))
        if place == len(names):
            names.append(getattr(value, "__name__", type(value).__name__))
        return {"type": "handed", "keyword": keyword, "index": place}

    def _part(self, part: Any, keyword: str) -> dict[str, Any]:
        if type(part) in NAMES:
            name = NAMES[type(part)]
            entry = CATALOGUE[name]
            fields = {field: read(part) for field, read in entry.fields.items()}
            fields = {
                field: value for field, value in fields.items() if not (value is None and field in entry.optional)
            }
        else:
            name, own = "own", dict(vars(part))
            fields = {field: own.pop(field) for field in _LEARNER_FIELDS if isinstance(part, Learner)}
            fields |= {"class": type(part), "attributes": own}
        if isinstance(part, Learner):
            fields["start"] = part.start
        return {"type": name} | {
            field: (self._once if field == "source" else self)(value, field if field == "hints" else keyword)
            for field, value in fields.items()
        }

    def _once(self, source: Any, keyword: str) -> dict[str, Any]:
        """A reference to rows of data that many losses may select from."""
        if ("", id(source)) not in self._places:
            self.shared.append(self(source, keyword))
            self._places["", id(source)] = len(self.shared) - 1
        return {"type": "shared", "index": self._places["", id(source)]}


class Decoder:
    """Builds what an `Encoder` described, from the catalogue and from what was handed back."""

    def __init__(self, document: dict[str, Any], arrays: dict[str, Array], handed: dict[str, Any], check: bool) -> None:
        self.arrays, self.given, self.check = arrays, dict(handed), check
        self.needs: dict[str, list[str]] = document["needs"]
        parts = [document["learner"], document["oracle"]]
        # A game has all that these gave, so they are needed only to play on.
        to_resume = {node["name"]: ["a function of t"] for node in _nodes(parts, "recorded")}
        for node in _nodes(parts, "solver"):
            to_resume["solver"] = [node["name"]]
        if unused := handed.keys() - self.needs.keys() - to_resume.keys():
            taken = ", ".join([*self.needs, *to_resume]) or "nothing"
            raise InputError(f"the file has no use for {min(unused)}=; it takes {taken}")
        for keyword in handed.keys() & KEYWORDS.values():  # An object brings its own attributes along.
            if isinstance(handed[keyword], tuple(KEYWORDS)):
                self.given = {f"{keyword}_{name}": item for name, item in vars(handed[keyword]).items()} | self.given
        self.given.setdefault(
            "domain__traces", None
        )  # The first release asked for the cache of a `ConvexSet`'s subclass.
        wanted = self.needs | (to_resume if document["kind"] == "player" else {})
        missing = [f"{keyword}=<{_listed(names)}>" for keyword, names in wanted.items() if keyword not in self.given]
        if missing:
            raise InputError(f"a saved file holds no code; hand it back with load(path, {', '.join(missing)})")
        self.handed = {keyword: self._ordered(keyword) for keyword in self.needs}
        self.shared = self(document["shared"])

    def _ordered(self, keyword: str) -> list[Any]:
        """One item for each need. A lone item meets them all, and repeats in a list count once."""
        given, size = self.given[keyword], len(self.needs[keyword])
        if not isinstance(given, list | tuple):
            return [given] * size
        distinct = list({id(item): item for item in given}.values())
        if len(given) < size:
            raise InputError(f"{keyword}= must list {size} items in the order of their first use, not {len(given)}")
        return distinct if len(distinct) >= size else list(given)

    def __call__(self, node: Any) -> Any:
        if isinstance(node, list):
            return list(map(self, node))
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "float":
                return float(node["text"])
            case "array":
                return self.arrays[node["member"]]
            case "csr":
                rows = sp.csr_array(tuple(self([node["data"], node["indices"], node["indptr"]])), tuple(node["shape"]))
                rows.check_format()  # The kernels trust these indices.
                return rows
            case "tuple":
                return tuple(self(node["items"]))
            case "dict":
                return {name: self(item) for name, item in node["items"].items()}
            case "shared":
                return self.shared[node["index"]]
            case "handed":
                return self.handed[node["keyword"]][node["index"]]
            case "schedule":
                return _schedule(self(node["rule"]), node["name"])
            case "recorded":
                return self._recorded(node["name"], self(node["values"]))
            case "solver":
                return self._solver(node["name"])
        return self._part(node)

    def _solver(self, name: str) -> Any:
        function = self.given.get("solver", Absent(name))
        if not callable(function):
            raise InputError(f"solver= must be the function {name}, not {function!r}")
        if self.check and name_of(function) != name:
            raise InputError(f"solver= is {name_of(function)}, not {name}; pass check=False to use it all the same")
        return function

    def _recorded(self, name: str, values: Array) -> Schedule:
        schedule, stop = _schedule(self.given.get(name, values), name), len(values) + 1
        if self.check:
            require_same(name, schedule.over(1, stop), values, "at round", range(1, stop), scale=0)
        return schedule

    def _part(self, node: dict[str, Any]) -> Any:
        fields = {name: self(item) for name, item in node.items() if name != "type"}
        start = fields.pop("start", None)
        part = self._own(node["class"], fields) if node["type"] == "own" else CATALOGUE[node["type"]].build(**fields)
        if isinstance(part, Learner):
            part.start = start  # As it was played: the constructor would project it anew.
        return part

    def _own(self, reference: dict[str, Any], fields: dict[str, Any]) -> Any:
        keyword, given = reference["keyword"], fields.pop("class")
        kind, name = given if isinstance(given, type) else type(given), self.needs[keyword][reference["index"]]
        if not issubclass(kind, tuple(KEYWORDS)) or (self.check and kind.__name__ != name):
            raise InputError(f"{keyword}= must be the class {name} or an instance of it, not {given!r}")
        part: Any = object.__new__(kind)
        attributes = fields.pop("attributes") | fields
        if isinstance(part, Rows) and "knob" in attributes:  # The first release's name.
            attributes["parameter"] = attributes.pop("knob")
        vars(part).update(
            {name: frozen(value) for name, value in attributes.items()} if isinstance(part, Part) else attributes
        )
        if isinstance(part, Learner):
            part.rate = part.rate or NoRate(part)
            part.regularizer, part.penalty = part.regularizer.on(part.domain.shape), part.penalty.on(part.domain.shape)
        return part


def require_same(keyword: str, found: Array, saved: Array, where: str, places: Any, scale: float = 1) -> None:
    """Refuse what was handed back unless it gives the saved values, up to rounding at their own size or `scale`."""
    same = np.isclose(found, saved, rtol=1e-9, atol=1e-12 * scale, equal_nan=True)
    if not same.all():
        bad = np.argmin(same)
        raise InputError(
            f"{keyword}= is not what was saved: {where} {places[bad]} it gives {found[bad]:.12g}, "
            f"but the file has {saved[bad]:.12g}; pass check=False to use it all the same"
        )


def _schedule(rule: Any, name: str) -> Schedule:
    return Schedule(rule, name, or_zero=name != "eta")


def _nodes(tree: Any, kind: str) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict) and tree.get("type") == kind:
        yield tree
    elif isinstance(tree, dict | list):
        for branch in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(branch, kind)


def _listed(names: list[str]) -> str:
    first = names[0].strip("<>")
    return first if len(names) == 1 else f"a list of {len(names)}, starting with {first}"
