"""CVXPY's affine atoms as matrices, which act on entries in C order."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array

#: A matrix with no more cells than this is cheaper dense, whatever it holds.
SMALL = 4096

#: Atoms each of whose entries is an entry of an argument, or zero.
SELECTIONS = {
    *("index", "special_index", "reshape", "transpose", "Promote", "broadcast_to", "Hstack", "Vstack", "Concatenate"),
    *("diag_vec", "diag_mat", "upper_tri", "nonneg_wrap", "nonpos_wrap", "psd_wrap", "nsd_wrap", "symmetric_wrap"),
    *("hermitian_wrap", "skew_symmetric_wrap"),
}


def _labels(shape: tuple[int, ...]) -> Array:
    """Each entry's place in C order."""
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def _assemble(rows: Any, columns: Any, values: Any, shape: tuple[int, int]) -> Any:
    """The matrix with these entries, once the three are broadcast together. Repeats add up."""
    rows, columns, values = (part.ravel() for part in np.broadcast_arrays(rows, columns, values))
    if shape[0] * shape[1] <= SMALL:
        return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)
    kept = values != 0
    return sp.csr_array((values[kept].astype(float), (rows[kept], columns[kept])), shape=shape)


@lru_cache(maxsize=16)
def identity(size: int) -> Any:
    return np.eye(size) if size * size <= SMALL else sp.eye_array(size, format="csr")


# Each rule gives (rows, columns, values) for the argument at `place`. `args` holds the other arguments' values.
Entries = tuple[Any, Any, Any]


def _selection(node: Any, args: list[Any], place: int) -> Entries:
    places = taken(node, place).ravel()
    rows = np.flatnonzero(places >= 0)
    return rows, places[rows], 1.0


def taken(node: Any, place: int) -> Array:
    """For each entry of a selection, its place in that argument, or -1. The atom is applied to those places."""
    marked = [_labels(arg.shape) + 1.0 if k == place else np.zeros(arg.shape) for k, arg in enumerate(node.args)]
    return np.reshape(node.numeric(marked), node.shape).astype(int) - 1


def gathered_places(node: Any) -> Array | None:
    """Where each entry of a small atom comes from, if all are entries of its one argument."""
    if type(node).__name__ not in SELECTIONS or len(node.args) > 1 or node.size > SMALL:
        return None
    return places if (places := taken(node, 0)).min() >= 0 else None


def _entrywise(node: Any, place: int, factor: Any) -> Entries:
    """Each entry is the factor times the argument's entry that broadcasts to it."""
    return _labels(node.shape), _labels(node.args[place].shape), factor


def _sum(node: Any, args: list[Any], place: int) -> Entries:
    columns = _labels(node.args[0].shape)
    return _labels(columns.sum(axis=node.axis, keepdims=True).shape), columns, 1.0


def _trace(node: Any, args: list[Any], place: int) -> Entries:
    return _labels(node.shape)[..., None], _labels(node.args[0].shape).diagonal(axis1=-2, axis2=-1), 1.0


def _cumsum(node: Any, args: list[Any], place: int) -> Entries:
    labels = _labels(node.shape).ravel() if node.axis is None else np.moveaxis(_labels(node.shape), node.axis, -1)
    return labels[..., :, None], labels[..., None, :], np.tri(labels.shape[-1])


def _factors(node: Any, args: list[Any], place: int) -> list[Any]:
    """A product's two factors: the labels of the one at `place`, and the value of the other."""
    return [_labels(arg.shape) if k == place else args[k] for k, arg in enumerate(node.args)]


def _matmul(node: Any, args: list[Any], place: int) -> Entries:
    left, right = _factors(node, args, place)
    left = left[None] if left.ndim == 1 else left
    right = right[:, None] if right.ndim == 1 else right
    rows = _labels((*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1]))
    if sp.issparse(left):
        cells = sp.coo_array(left)
        return rows[..., cells.row, :], right[..., cells.col, :], cells.data[:, None]
    if sp.issparse(right):
        cells = sp.coo_array(right)
        return rows[..., cells.col], left[..., cells.row], cells.data
    # The last three axes are the row, the index that is summed, and the column.
    left, right = left[..., None], right[..., None, :, :]
    columns, values = (left, right) if place == 0 else (right, left)
    return rows[..., None, :], columns, values


def _convolve(node: Any, args: list[Any], place: int) -> Entries:
    weights, columns = np.ravel(args[1 - place]), np.arange(node.args[place].size)
    return np.arange(len(weights))[:, None] + columns, columns, weights[:, None]


def _kron(node: Any, args: list[Any], place: int) -> Entries:
    left, right = _factors(node, args, place)
    spread = np.kron(left, np.ones(right.shape, int)), np.kron(np.ones(left.shape, int), right)
    return _labels(node.shape), spread[place], spread[1 - place]


_RULES: dict[str, Callable[[Any, list[Any], int], Entries]] = {
    **dict.fromkeys(SELECTIONS, _selection),
    "AddExpression": lambda node, args, place: _entrywise(node, place, 1.0),
    "NegExpression": lambda node, args, place: _entrywise(node, place, -1.0),
    "multiply": lambda node, args, place: _entrywise(node, place, args[1 - place]),
    "MulExpression": _matmul,
    "Sum": _sum,
    "Trace": _trace,
    "cumsum": _cumsum,
    "conv": _convolve,
    "convolve": _convolve,
    "kron": _kron,
}
AFFINE = frozenset(_RULES)


def entries(node: Any, args: list[Any], place: int) -> Entries:
    """The rows, columns and values of `jacobian`, before they are broadcast together."""
    return _RULES[type(node).__name__](node, args, place)


def chained(node: Any, args: list[Any], place: int, inner: Any) -> Any:
    """`jacobian` times the matrix of that argument. The commonest atoms only scale it."""
    kind = type(node).__name__
    if node.args[place].size == node.size:
        if kind in ("AddExpression", "NegExpression"):
            return inner if kind == "AddExpression" else -inner
        if kind == "reshape" and (node.order == "C" or max(node.ndim, node.args[0].ndim) < 2):
            return inner
        if kind == "multiply" and np.ndim(args[1 - place]) == 0:
            return inner * args[1 - place]
    return jacobian(node, args, place) @ inner


def jacobian(node: Any, args: list[Any], place: int) -> Any:
    """The dense or sparse matrix of an affine atom in its argument at `place`, given the others' values."""
    kind = type(node).__name__
    if kind == "MulExpression" and place == node.args[1].ndim == 1 and node.args[0].ndim <= 2:
        return args[0].reshape(node.size, -1)  # A matrix times a vector, which is most products.
    return _assemble(*entries(node, args, place), (node.size, node.args[place].size))
