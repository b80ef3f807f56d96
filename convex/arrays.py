"""Checks on users' arguments, and the arrays made from them."""

from collections.abc import Collection
from functools import partial
from math import inf
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray

from regretlab.convex.errors import InputError

Array: TypeAlias = NDArray[Any]

_FLOAT = np.dtype(float)
_PLAIN_CELLS = {float, int, bool, str, np.float64}  # These cannot hide a missing cell.

#: An array as an `unchecked` kernel needs it. It is copied only if it is not so already.
contiguous = partial(np.ascontiguousarray, dtype=_FLOAT)


def floats(values: ArrayLike, name: str) -> Array:
    """A private, C-ordered float copy, so that later changes to the caller's array reach no game."""
    if type(values) is np.ndarray and values.dtype is _FLOAT:
        return values.copy()
    require_present(values, name)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        return array.astype(float, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from None


def frozen(value: Any) -> Any:
    """The same value, made read-only if it is a dense or sparse array."""
    if isinstance(value, np.ndarray):
        value.setflags(False)  # type: ignore[call-arg]  # By keyword it takes twice as long.
    elif isinstance(value, sp.csr_array):
        for array in (value.data, value.indices, value.indptr):
            array.setflags(write=False)
    return value


#: What a kernel reads in the place of a read-only vector that is absent.
NO_ENTRIES = frozen(np.zeros(0))


def require_present(values: Any, name: str) -> None:
    """Refuse a masked cell, None and pandas' NA, naming the first. NumPy would drop a mask and use what it hides."""
    index = _first_missing(values)
    if index is not None:
        raise InputError(f"{_place(name, index)} is missing; every entry must have a value")


def _first_missing(values: Any) -> tuple[int, ...] | None:
    """The index of the first missing cell in arrays, data frames and lists, however they are nested."""
    if isinstance(values, list | tuple):
        if set(map(type, values)) <= _PLAIN_CELLS:
            return None
        for position, part in enumerate(values):
            if (index := _first_missing(part)) is not None:
                return position, *index
        return None
    if isinstance(values, np.ma.MaskedArray) and len(masked := np.argwhere(np.ma.getmaskarray(values))):
        return tuple(masked[0])
    if hasattr(values, "isna") and np.any(absent := values.isna()):
        return tuple(np.argwhere(np.asarray(absent))[0])
    if getattr(values, "dtype", None) == np.dtype(object):
        return _first_missing(values.tolist())
    if values is None or type(values).__name__ in ("NAType", "NaTType"):  # By name, as pandas is slow to import.
        return ()
    return None


def _place(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def require_finite(values: Any, name: str) -> None:
    """Refuse NaN and infinity in a dense or sparse array, naming the first bad cell."""
    data = values if isinstance(values, np.ndarray) else values.data
    if not np.isfinite(data).all():
        cells = sp.coo_array(values.reshape(values.shape[0] if values.ndim else 1, -1))
        bad = np.argmin(np.isfinite(cells.data))
        index = (cells.row[bad], cells.col[bad])[: values.ndim]
        raise InputError(f"{_place(name, index)} is {cells.data[bad]}; every entry must be finite")


def finite(values: ArrayLike, name: str, ndim: int) -> Array:
    """A non-empty, finite float array with `ndim` axes."""
    array = floats(values, name)
    if array.ndim != ndim or array.size == 0:
        raise InputError(f"{name} must be a non-empty array with {ndim} axes, but has shape {array.shape}")
    require_finite(array, name)
    return array


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    """A finite number above zero."""
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, Real) or not 0 <= float(value) < inf or (value == 0 and not or_zero):
        kind = "non-negative" if or_zero else "positive"
        raise InputError(f"{name} must be a finite {kind} number, not {value!r}")
    return float(value)


def fraction(value: Any, name: str) -> float:
    """A number above zero and at most 1."""
    if (share := positive(value, name)) > 1:
        raise InputError(f"{name} must be at most 1, not {value!r}")
    return share


def proper_fraction(value: Any, name: str) -> float:
    """A number above zero and below 1."""
    if (share := positive(value, name)) >= 1:
        raise InputError(f"{name} must lie in (0, 1), not {value!r}")
    return share


def flag(value: Any, name: str) -> bool:
    """True or False. A word such as "no" would count as true."""
    if not isinstance(value, Integral | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def count(value: Any, name: str, least: int = 1) -> int:
    """A whole number of at least `least`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def typed(value: Any, kind: Any, name: str, example: str) -> Any:
    """A value of this type."""
    if not isinstance(value, kind):
        given = f"the class {value.__name__}" if isinstance(value, type) else f"a {type(value).__name__}"
        raise InputError(f"{name} must be {example}, not {given}")
    return value


def one_of(value: Any, choices: Collection[str], name: str) -> None:
    """Refuse a value that is not among the choices."""
    if value not in tuple(choices):  # The value may be unhashable.
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def row_dot(rows: Any, W: Array) -> Array:
    """Each dense or sparse row times the matching row of W."""
    return np.vecdot(rows, W) if isinstance(rows, np.ndarray) else rows.multiply(W).sum(axis=1)
