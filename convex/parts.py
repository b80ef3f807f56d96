"""What sets, regularizers and losses share: each is a frozen value, and a subclass may redefine it."""

from collections.abc import Callable, Hashable
from dataclasses import FrozenInstanceError
from functools import lru_cache, wraps
from inspect import isabstract
from numbers import Real
from typing import Any, ClassVar, Self, TypeGuard, TypeVar, cast

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError

Kind = TypeVar("Kind")
Method = TypeVar("Method", bound=Callable[..., Any])

_MOST_SHARED_CELLS = 10_000  # A larger part keeps its cache to itself, so that the cache dies with it.
_SAME = 1e-12  # The share by which two readings of one function may differ.
_FAR = 1e3  # They are also compared this far out, where a term that is flat near the origin shows.


def overridden(cls: type) -> tuple[str, ...]:
    """The names in `cls.defined_by` that it overrides in a finished class.

    To fill in an abstract class is to define a part. To override a finished one is to redefine it, and then
    nothing that was derived from the old definition can be trusted.
    """
    return _overridden(cls, object)


@lru_cache(maxsize=1024)
def _overridden(cls: Any, kind: Any) -> tuple[str, ...]:
    finished = [base for base in cls.__mro__[1:] if issubclass(base, kind) and not isabstract(base)]
    return tuple(
        name
        for name in getattr(cls, "defined_by", ())
        if any(
            name in getattr(base, "defined_by", ()) and getattr(base, name) is not getattr(cls, name)
            for base in finished
        )
    )


def behaves_as(thing: object, kind: type[Kind] | Callable[..., Kind]) -> TypeGuard[Kind]:
    """Whether a closed form, a kernel or a theorem about `kind` holds for the thing. `isinstance` cannot tell."""
    return _behaves_as(type(thing), kind)  # type: ignore[arg-type]


@lru_cache(maxsize=1024)
def _behaves_as(cls: Any, kind: Any) -> bool:
    return issubclass(cls, kind) and not _overridden(cls, kind)


def is_ours(code: Any) -> bool:
    """Whether a class or a function was written in this package."""
    return (code.__module__ or "").startswith("regretlab.")


def is_built_in(part: object) -> bool:
    """Whether the part's class is ours, and not a user's own or their subclass of ours."""
    return is_ours(type(part))


def brings_kernel(cls: type) -> bool:
    """Whether a class's `kernel` is a user's work, and not that of a finished built-in class."""
    return _brings_kernel(cls)


@lru_cache(maxsize=1024)
def _brings_kernel(cls: Any) -> bool:
    ours = [base for base in cls.__mro__ if is_ours(base) and not isabstract(base)]
    return not any(getattr(base, "kernel", None) is cls.kernel for base in ours)


class Part:
    """A value that never changes: each attribute is set once, and its arrays are read-only.

    So whatever is computed from a part can be kept with it: see `cached`.
    """

    __slots__ = ("_cache", "_in_use")  # Outside `vars`, which is what gets compared, pickled and saved.
    #: The methods that say what a part of this kind is. The first is its CVXPY form.
    defined_by: ClassVar[tuple[str, ...]] = ()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name in self.defined_by or hasattr(self, "_in_use"):
            raise FrozenInstanceError(f"cannot change {name}: a {type(self).__name__} is frozen, so make a new one")
        object.__setattr__(self, name, _private(value))

    def seal(self) -> bool:
        """From its first game on, a part takes no new attribute, and even arrays that a dataclass set are its own.

        Returns whether this is that first game.
        """
        if hasattr(self, "_in_use"):
            return False
        vars(self).update({name: _private(value) for name, value in vars(self).items()})
        object.__setattr__(self, "_in_use", True)
        return True

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete {name}: a {type(self).__name__} is frozen")

    @property
    def cache(self: Any) -> dict[Hashable, Any]:
        """What was computed from this part. Small parts that are equal share it, and no pickle holds it."""
        try:
            return self._cache
        except AttributeError:
            cells = sum(value.size for value in vars(self).values() if isinstance(value, np.ndarray))
            identity = self._identity() if cells <= _MOST_SHARED_CELLS else None
            object.__setattr__(self, "_cache", {} if identity is None else _shared_cache(identity))
            return self._cache

    def _identity(self) -> tuple[Any, ...] | None:
        """The class and the numbers that settle this part; None if it has a user's code, which may read anything."""
        values = vars(self).values()
        if not is_built_in(self) or not all(isinstance(value, Real | np.ndarray | tuple) for value in values):
            return None
        return type(self), *((one.shape, one.tobytes()) if isinstance(one, np.ndarray) else one for one in values)

    def __eq__(self, other: object) -> bool:
        if self is other or type(self) is not type(other):
            return self is other
        identity = self._identity()
        return identity is not None and identity == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity() or id(self))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update({name: frozen(value) for name, value in attributes.items()})

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _private(value: Any) -> Any:
    """The value, or a read-only copy if it is an array that someone could still change."""
    return frozen(value.copy()) if isinstance(value, np.ndarray) and value.flags.writeable else value


@lru_cache(maxsize=64)
def _shared_cache(identity: Hashable) -> dict[Hashable, Any]:
    return {}


def cached(function: Method) -> Method:
    """Keep the results of `function(part, *arguments)` on the part."""

    @wraps(function)
    def remembering(part: Any, *arguments: Hashable) -> Any:
        key = function, arguments
        try:
            return part._cache[key]
        except (AttributeError, KeyError):
            cache = part.cache
        if key not in cache:
            cache[key] = function(part, *arguments)
        return cache[key]

    return cast(Method, remembering)


def drop_closed_forms(cls: type, general: type[Part], names: tuple[str, ...]) -> None:
    """Give a class that redefines its parent the `general` class's method for each name that it only inherits."""
    # This cannot ask `overridden`, which would remember: cloudpickle makes a class empty, and then fills it in.
    definition = general.defined_by[0]
    finished = [base for base in cls.__mro__[1:] if issubclass(base, general) and not isabstract(base)]
    redefined = [base for base in finished if getattr(base, definition) is not getattr(cls, definition)]
    for name in names:
        if any(getattr(cls, name) is getattr(base, name) for base in redefined):
            setattr(cls, name, vars(general)[name])


def require_defined_by_form(part: Part, general: type[Part], names: tuple[str, ...], instead: str) -> None:
    """Seal a part, and refuse it if it overrides its values but not its CVXPY form, which is what the solvers read.

    `general` and `names` are those of `drop_closed_forms`, and `instead` is the class that takes a user's function.
    """
    cls, form = type(part), general.defined_by[0]
    if part.seal() and not is_built_in(part):  # A method may have been put on its class since that was made.
        drop_closed_forms(cls, general, names)
    changed = overridden(cls)
    if changed and form not in changed:
        raise InputError(
            f"{cls.__name__} overrides {changed[0]} but not {form}, which is what the solvers read; "
            f"override {form}, or use {instead}"
        )


def require_unchanged(name: str, kept: Callable[[Array], Any], fresh: Callable[[Array], Any], dim: int) -> None:
    """Before a part is pickled, refuse it if its function no longer gives what was read. The copy will call it anew."""
    points = np.random.default_rng(0).standard_normal((2, dim))
    with np.errstate(all="ignore"):
        for w in (*points, *abs(points), *(_FAR * points)):
            if not np.isclose(kept(w), fresh(w), rtol=_SAME, atol=0, equal_nan=True):
                raise InputError(
                    f"the function of {name} has changed since it was read, so a copy would differ; "
                    "bind a loop's variables, as in `lambda w, r=r: ...`"
                )
