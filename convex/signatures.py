"""Short signatures for `help`, which would else open with every type that NumPy's `ArrayLike` stands for."""

import inspect
import sys
from functools import cache
from typing import Any

_MAKERS = ("__init__", "__new__")


class _Brief(inspect.Signature):
    """Prints the names and the defaults. Its parameters keep their annotations."""

    def __str__(self) -> str:
        return str(self._bare())

    def format(self, **options: Any) -> str:
        """What `help` calls from Python 3.13 on."""
        return self._bare().format(**options)  # type: ignore[attr-defined]

    def _bare(self) -> inspect.Signature:
        return inspect.Signature([one.replace(annotation=one.empty) for one in self.parameters.values()])


@cache
def shorten(thing: Any) -> None:
    """Give a brief signature to a function of ours, or to each method of a class."""
    if inspect.isclass(thing):
        ours = (base for base in thing.__mro__ if base.__module__.startswith("regretlab."))
        names = [(base, name) for base in ours for name in vars(base) if name in _MAKERS or not name.startswith("_")]
        members = [getattr(base, name, None) for base, name in names]
    else:
        members = [thing]
    for function in filter(inspect.isfunction, members):
        function.__signature__ = _Brief.from_callable(function)  # type: ignore[attr-defined]


def shorten_all(module: str) -> None:
    """`shorten` each public name of the module that has this name."""
    names = vars(sys.modules[module])
    for name in names["__all__"]:
        shorten(names[name])
