"""A digest of everything that decides how an object behaves, the same in every process.

Installed code counts by name and version. A user's code counts by content: bytecode, constants, defaults,
closures, and the globals and modules that it refers to.
"""

import copyreg
import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property, reduce
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from regretlab.convex.errors import InputError
from regretlab.convex.internals import COMPILED_FUNCTION, CVXPY_OBJECT
from regretlab.oracles.conic.solvers import SOLVERS

_LAYERS = (".convex", ".oracles", ".algorithms", ".adversaries", ".analysis")
_NUMERICS = ("regretlab", "numpy", "scipy", "numba", "cvxpy")
_CODE = ("code", "consts", "names", "varnames", "argcount", "kwonlyargcount", "flags", "exceptiontable")
_CLERICAL = {"__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__dataclass_fields__", "__firstlineno__"}
_distributions = cache(metadata.packages_distributions)


@cache
def library_digest() -> str:
    """The library's source, and the versions of Python and of the packages that compute for it."""
    top, *layers = (Path(import_module(f"regretlab{layer}").__path__[0]) for layer in ("", *_LAYERS))
    files = sorted(top.glob("*.py")) + [file for folder in layers for file in sorted(folder.rglob("*.py"))]
    source = [file.read_bytes() for file in files]
    versions = [metadata.version(name) for name in dict.fromkeys([*_NUMERICS, *SOLVERS])]
    return Fingerprint([sys.version_info[:2], versions, source]).digest


def _release(name: str | None) -> str | None:
    """What identifies an installed module's code, or None for a user's own."""
    top, file = str(name).partition(".")[0], getattr(sys.modules.get(str(name)), "__file__", None)
    if top == "regretlab":
        return top
    if name == "__main__" or name not in sys.modules:
        return None
    if file is None:
        return top if top in sys.stdlib_module_names else None
    if {"site-packages", "dist-packages"} & set(Path(file).parts):
        known = getattr(sys.modules[top], "__version__", None)
        return str(known or [metadata.version(package) for package in _distributions().get(top, ())])
    if Path(file).is_relative_to(Path(copyreg.__file__).parent):
        return top
    return None if file.endswith(".py") else sha256(Path(file).read_bytes()).hexdigest()


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _references(function: FunctionType) -> dict[str, Any]:
    """The globals that a function reads, and the modules that it imports."""
    steps, scope, found = list(_instructions(function.__code__)), function.__globals__, {}
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
            found[step.argval] = scope[step.argval]
        elif step.opname == "IMPORT_NAME":
            level, names = steps[place - 2].argval, steps[place - 1].argval
            with suppress(ImportError):
                found[f"import {place}"] = __import__(step.argval, scope, None, names, level)
    return found


class Fingerprint:
    """The `digest` of an object, and the user's `modules` whose code it holds."""

    def __init__(self, thing: object) -> None:
        self.modules: set[str] = set()
        self._hash = sha256()
        self._seen: dict[int, tuple[int, object]] = {}  # Holding each object stops its id from being reused.
        self._add(thing)
        self.digest = self._hash.hexdigest()

    def _write(self, tag: str, data: Any = b"") -> None:
        self._hash.update(f"{tag} {len(data)} ".encode())
        self._hash.update(data)

    def _add(self, thing: Any) -> None:
        kind = type(thing)
        if kind is bytes:
            self._write("bytes", thing)
        elif thing is None or kind in (bool, int, float, complex, str):
            self._write("value", ascii(thing).encode())
        elif kind is np.ndarray and not thing.dtype.hasobject:
            self._write(f"array {thing.dtype} {thing.shape}", thing.tobytes())
        elif id(thing) in self._seen:
            self._write(f"again {self._seen[id(thing)][0]}")
        else:
            # Whether two equal constants are one object depends on how their code was loaded.
            if kind not in (tuple, frozenset, CodeType):
                self._seen[id(thing)] = len(self._seen), thing
            parts = self._parts(thing)
            self._write(f"{kind.__qualname__} {len(parts)}")
            for part in parts:
                self._add(part)

    def _parts(self, thing: Any) -> Any:
        kind = type(thing)
        if kind in (list, tuple):
            return thing
        if kind in (dict, MappingProxyType):
            return list(thing.items())
        if kind in (set, frozenset):
            members = [Fingerprint(member) for member in thing]
            self.modules.update(*(member.modules for member in members))
            return sorted(member.digest for member in members)
        if kind is CodeType:
            return [getattr(thing, f"co_{name}") for name in _CODE]
        if kind is CellType:
            return [] if thing == CellType() else [thing.cell_contents]
        if isinstance(thing, ModuleType | type | FunctionType):
            return self._definition(thing)
        if isinstance(thing, CVXPY_OBJECT):
            raise InputError(
                f"it holds a CVXPY {kind.__name__}, which cannot pass between processes; "
                "keep NumPy data outside the function, and build expressions inside it"
            )
        for wrapper, names in (
            (property, ["fget", "fset"]),
            (staticmethod | classmethod, ["__func__"]),
            (cached_property, ["func"]),
            (COMPILED_FUNCTION, ["py_func", "targetoptions"]),
        ):
            if isinstance(thing, wrapper):
                return [getattr(thing, name) for name in names]
        recipe = copyreg.dispatch_table[kind](thing) if kind in copyreg.dispatch_table else thing.__reduce_ex__(4)
        if isinstance(recipe, str):
            module = getattr(thing, "__module__", None)
            return [recipe, module, _release(module) or getattr(thing, "__wrapped__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]

    def _definition(self, thing: Any) -> list[Any]:
        module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
        name, release = getattr(thing, "__qualname__", ""), _release(module)
        # An installed name does not identify a closure, or a user's function that a decorator has renamed.
        owner = reduce(lambda holder, part: getattr(holder, part, None), name.split("."), sys.modules.get(module))
        public = not isinstance(thing, FunctionType) or owner is thing
        if release is not None and public:
            return [module, name, release]
        if release is None:
            self.modules.add(module)
        if isinstance(thing, FunctionType):
            defaults = thing.__defaults__, thing.__kwdefaults__
            return [thing.__code__, defaults, thing.__closure__, _references(thing), dict(vars(thing))]
        if isinstance(thing, ModuleType):
            return [item for item in vars(thing).items() if not item[0].startswith("__")]
        return [name, thing.__bases__, *(item for item in vars(thing).items() if item[0] not in _CLERICAL)]
