"""An entry of a grid as the bytes that cloudpickle sends, and their hash.

A cell plays a copy made from those bytes, so its result depends only on them and on the code that they name.
The user's own modules are put into the bytes. Installed code is named, and its version joins the hash.
An entry that reaches any other code gets a random digest, so no other sweep reuses its cells.
"""

import dis
import os
import pickle
import sys
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from hashlib import sha256
from io import BytesIO
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar
from uuid import uuid4

import cloudpickle

from regretlab.analysis.sweeps.versions import SCRIPTS, is_own_source, version
from regretlab.convex.errors import InputError
from regretlab.convex.internals import COMPILED_FUNCTION, CVXPY_OBJECT

_UNKNOWN_MODULE = "?"
_CACHED_FUNCTION = type(cache(print))


@dataclass(frozen=True)
class Entry:
    """A learner, adversary, solver or schedule as it was when the sweep began. Its bytes are never stored."""

    label: str
    data: bytes
    classes: list[str]  # cloudpickle's random ids of the user's classes. The bytes hold their places in this list.
    digest: str
    self_contained: bool  # Whether the digest covers all the code that the entry can run.
    process: int = field(default_factory=os.getpid)

    @classmethod
    def of(cls, label: str, thing: object) -> "Entry":
        stream, hashed = BytesIO(), sha256()
        sender = _Sender(stream)
        try:
            sender.dump(thing)
            _Hasher(SimpleNamespace(write=hashed.update)).dump(thing)
            loader = _Loader(stream.getvalue(), sender.classes, uuid4().hex)
            loader.load()
        except Exception as error:  # Pickling runs the user's code, which may raise anything.
            raise InputError(f"{label!r} cannot be copied for each cell: {error}") from error
        versions = {version(module) for module in sender.named | loader.named}
        self_contained = None not in versions
        hashed.update(repr(sorted(filter(None, versions))).encode() if self_contained else uuid4().bytes)
        return cls(label, stream.getvalue(), sender.classes, hashed.hexdigest(), self_contained)

    def copy(self, game: str) -> Any:
        """A fresh copy. Copies made for the same `game` share their copies of the user's classes."""
        if not self.self_contained and os.getpid() != self.process:
            _forget_own_modules(once_for=self.digest)
        return _Loader(self.data, self.classes, game).load()


class _Sender(cloudpickle.Pickler):
    """Pickles the user's own modules by value, and notes the modules that are `named` or imported instead."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.classes: list[str] = []
        self.named: set[str] = set()
        self._seen = cloudpickle.list_registry_pickle_by_value()
        self._registered = ExitStack()

    def dump(self, thing: object) -> None:
        with self._registered:
            super().dump(thing)

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CVXPY_OBJECT):
            raise InputError(
                f"it holds a CVXPY {type(thing).__name__}, which cannot pass between processes; "
                "keep NumPy data outside the function, and build expressions inside it"
            )
        if type(thing) is cached_property:  # It holds a lock in Python 3.11.
            return cached_property, (thing.func,), {"attrname": thing.attrname}
        if type(thing) is _CACHED_FUNCTION and version(thing.__module__) is None:
            return _with_cache, (thing.__wrapped__, thing.cache_parameters())  # functools would send only its name.
        if isinstance(thing, CodeType):
            self.named |= _imports(thing)
        elif isinstance(thing, COMPILED_FUNCTION):  # Numba pickles it out of sight, and keeps its first compilation.
            self.named.add(_UNKNOWN_MODULE)
        elif isinstance(thing, ModuleType):
            self._send_if_own(thing.__name__)
            if not is_own_source(thing.__name__):
                self.named.add(thing.__name__)
        elif isinstance(thing, type | FunctionType):
            self._send_if_own(thing.__module__)
        recipe = super().reducer_override(thing)
        if isinstance(thing, type) and _has_state(recipe):
            self.classes.append(recipe[1][-2])  # The last argument but one, for a class and for an enum.
        return recipe

    def persistent_id(self, thing: object) -> Any:
        return self.classes.index(thing) if type(thing) is str and thing in self.classes else None

    def _send_if_own(self, module: str) -> None:
        if module not in self._seen and is_own_source(module):
            cloudpickle.register_pickle_by_value(sys.modules[module])
            self._registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[module])
        self._seen.add(module)


class _Hasher(_Sender):
    """The same pickle, less what differs between two runs of the same code. It is hashed, and never loaded."""

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):  # A new comment moves the lines, and a notebook's file names are random.
            return self.dispatch_table[CodeType](thing.replace(co_filename="", co_firstlineno=1, co_linetable=b""))
        if isinstance(thing, TypeVar):  # cloudpickle gives it a random id.
            return TypeVar, (thing.__name__,)
        recipe = super().reducer_override(thing)
        if isinstance(thing, type | FunctionType) and _has_state(recipe):
            attributes, slots = recipe[2]
            slots.pop("_cloudpickle_submodules", None)  # Those that happen to be imported so far.
            if isinstance(thing, type):
                attributes.pop("__firstlineno__", None)
                attributes.pop("__slotnames__", None)  # Left by the first pickling of an instance.
        return recipe

    def persistent_id(self, thing: Any) -> Any:
        if type(thing) is frozenset and all(type(member) is str for member in thing):
            return sorted(thing)  # Each process has its own order.
        if type(thing) is str and thing not in self.classes:
            return sys.intern(thing)  # Pickle tells apart equal strings that are two objects.
        return super().persistent_id(thing)


class _Loader(pickle.Unpickler):
    """Makes one copy, and notes the modules that the bytes name."""

    def __init__(self, data: bytes, classes: list[str], game: str) -> None:
        super().__init__(BytesIO(data))
        self.classes = classes
        self.game = game
        self.named: set[str] = set()

    def persistent_load(self, place: int) -> str:
        # Under its own id, cloudpickle would find the user's class and overwrite its methods with the copies.
        return self.game + self.classes[place]

    def find_class(self, module: str, name: str) -> Any:
        self.named.add(module)
        return super().find_class(module, name)


def _has_state(recipe: Any) -> bool:
    """Whether cloudpickle sends a class or function by value, as (constructor, arguments, state, ...)."""
    return recipe is not NotImplemented and len(recipe) > 2


def _with_cache(function: FunctionType, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def _imports(code: CodeType) -> set[str]:
    """The modules that this code imports when it runs, which cloudpickle does not follow."""
    modules = {_UNKNOWN_MODULE} if {"import_module", "__import__", "modules"} & set(code.co_names) else set()
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            relative = steps[place - 2].argval != 0  # The number of dots is loaded two steps before.
            modules.add(_UNKNOWN_MODULE if relative else step.argval)
    return modules


@cache
def _forget_own_modules(once_for: str) -> None:
    """A worker outlives a sweep, so an import there could find a module as it was before an edit."""
    for name, module in list(sys.modules.items()):
        if name not in SCRIPTS and is_own_source(name) and getattr(module, "__file__", None):
            del sys.modules[name]
