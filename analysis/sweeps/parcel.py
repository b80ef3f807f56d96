"""An entry of a grid, frozen. Each cell unpacks its own copy, so no cell sees what another did to it."""

import os
import pickle
import sys
from dataclasses import dataclass, field
from functools import cache, cached_property
from io import BytesIO
from typing import Any
from uuid import UUID, uuid4

import cloudpickle

from regretlab.analysis.sweeps.fingerprint import Fingerprint
from regretlab.convex.errors import InputError


class _Packer(cloudpickle.Pickler):
    classes: list[type] | None

    def persistent_id(self, thing: object) -> int | None:
        # Unpacking a class in the process that defined it would overwrite its methods with the copies.
        if self.classes is None or not isinstance(thing, type):
            return None
        self.classes.append(thing)
        return len(self.classes) - 1

    def reducer_override(self, thing: object) -> Any:
        if type(thing) is cached_property:  # It holds a lock in Python 3.11.
            return cached_property, (thing.func,), {"attrname": thing.attrname}
        return super().reducer_override(thing)


@cache
def _forget(modules: frozenset[str], once_for: UUID) -> None:
    """A worker outlives a sweep, so an import inside a user's function could find a module as it was before an edit."""
    for name in modules - {"__main__"}:
        sys.modules.pop(name, None)


@dataclass(frozen=True)
class Parcel:
    """An object's label, digest and bytes. The bytes pass between this sweep's processes, and are never stored."""

    label: str
    digest: str
    data: bytes
    classes: list[type] | None
    modules: frozenset[str]  # The user's.
    process: int = field(default_factory=os.getpid)
    serial: UUID = field(default_factory=uuid4)

    @classmethod
    def pack(cls, label: str, thing: object, *, local: bool) -> "Parcel":
        """Freeze an object, for this process if `local` and otherwise for others."""
        stream, added = BytesIO(), set()
        packer = _Packer(stream)
        packer.classes = [] if local else None
        try:
            fingerprint = Fingerprint(thing)
            # A worker may lack a user's module, or hold an older version of it than the digest describes.
            added = (fingerprint.modules & sys.modules.keys()) - cloudpickle.list_registry_pickle_by_value()
            for name in added:
                cloudpickle.register_pickle_by_value(sys.modules[name])
            packer.dump(thing)
        except (InputError, TypeError, pickle.PicklingError, RecursionError) as error:
            raise InputError(f"{label!r} cannot be copied for each cell: {error}") from error
        finally:
            for name in added:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])
        return cls(label, fingerprint.digest, stream.getvalue(), packer.classes, frozenset(fingerprint.modules))

    def unpack(self) -> Any:
        """A fresh copy."""
        if os.getpid() != self.process:
            _forget(self.modules, self.serial)
        classes = self.classes or []

        class Unpacker(pickle.Unpickler):
            def persistent_load(self, place: int) -> type:
                return classes[place]

        return Unpacker(BytesIO(self.data)).load()
