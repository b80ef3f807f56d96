"""Points that are matrices, or arrays of any shape. The engine sees each as a flat vector, row after row.

A set has the shape. `on(shape)` tells it to the parts that call a user's function.
"""

from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, count, finite, floats, require_finite
from regretlab.convex.errors import InputError

Shape: TypeAlias = tuple[int, ...]


def as_shape(dim: Any, name: str = "dim") -> Shape:
    """A shape, from one or from a size."""
    sides = dim if isinstance(dim, tuple | list) and dim else [dim]
    return tuple(count(side, name) for side in sides)


def described(shape: Shape) -> str:
    return f"dimension {shape[0]}" if len(shape) == 1 else f"shape {shape}"


def flattened(array: Array, shape: Shape) -> Array:
    """The array as a vector if it has this shape. Any other is left for its size to be checked."""
    return array.reshape(-1) if array.ndim > 1 and array.shape == shape else array


def vector(values: ArrayLike, name: str, shape: Shape) -> Array:
    """A finite and flat copy of a point, which has this shape or is already flat."""
    array = floats(values, name)
    if array.shape != shape and array.shape != (prod(shape),):
        raise InputError(f"{name} has shape {array.shape}, but the set has {described(shape)}")
    if not np.vdot(array, array) < np.inf:  # This is much quicker than the search for the cell.
        require_finite(array, name)
    return array if array.ndim == 1 else array.reshape(-1)


def flat_rows(array: Array, name: str) -> Array:
    """A finite matrix with one flat row for each entry of the array's first axis."""
    return finite(array.reshape(len(array), -1) if array.ndim > 2 and array.size else array, name, 2)


def shaped(points: Array, shape: Shape) -> Array:
    """A flat point, or each row of them, in this shape."""
    return points if len(shape) == 1 else points.reshape(*points.shape[:-1], *shape)


def with_attribute(part: Any, name: str, value: Any) -> Any:
    """A copy of a frozen part that differs in one attribute."""
    other = object.__new__(type(part))
    vars(other).update(vars(part), **{name: value})
    return other
