"""Eigenvalues and singular values of points that are matrices. A point is flat, and several are rows."""

from collections.abc import Callable, Iterator
from math import sqrt
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import allocating_subroutine
from regretlab.convex.shapes import Shape, shaped


def symmetric_part(matrices: Array) -> Array:
    return (matrices + matrices.mT) / 2


def largest_eigenvalue(rows: Any, side: int) -> Any:
    """Of the symmetric part of a flat matrix, or of each dense or sparse row."""
    if isinstance(rows, np.ndarray):
        return _where_finite(lambda G: np.linalg.eigvalsh(symmetric_part(G))[..., -1], shaped(rows, (side, side)))
    tops = [(np.linalg.eigvalsh(symmetric_part(block))[-1], len(block)) for block in _blocks(rows, side, square=True)]
    return np.array([top if size == side else max(top, 0.0) for top, size in tops])


def spectral_norm(rows: Any, shape: Shape) -> Any:
    """The largest singular value of a flat matrix, or of each dense or sparse row."""
    if isinstance(rows, np.ndarray):
        return _where_finite(lambda G: np.linalg.svdvals(G)[..., 0], shaped(rows, shape))
    return np.array([spectral_norm(block.ravel(), block.shape) for block in _blocks(rows, shape[1], square=False)])


def nuclear_norm(rows: Array, shape: Shape) -> Any:
    """The sum of the singular values of a flat matrix, or of each row."""
    return _where_finite(lambda W: np.linalg.svdvals(W).sum(axis=-1), shaped(rows, shape))


def _where_finite(function: Callable[[Array], Array], matrices: Array) -> Any:
    """The function of each matrix. LAPACK refuses one that is not finite, so that gives its own largest size."""
    sizes = abs(matrices).max(axis=(-2, -1))
    finite = sizes < np.inf
    if finite.all():
        return function(matrices)
    return np.where(finite, function(np.where(finite[..., None, None], matrices, 0.0)), sizes)[()]


def _blocks(rows: Any, width: int, square: bool) -> Iterator[Array]:
    """Each sparse row as a dense matrix without its empty rows and columns. If `square`, the same are kept of both."""
    rows = rows.tocsr()
    for first, stop in zip(rows.indptr[:-1], rows.indptr[1:], strict=True):
        places = np.array(np.divmod(rows.indices[first:stop], width))
        kept = [np.unique(places)] * 2 if square else list(map(np.unique, places))
        block = np.zeros([len(axis) or 1 for axis in kept])
        block[tuple(map(np.searchsorted, kept, places))] = rows.data[first:stop]
        yield block


# For kernels.


@allocating_subroutine
def symmetric_matrix(flat: Array) -> Array:
    """The symmetric part of a flat square matrix."""
    n = round(sqrt(len(flat)))
    matrix = np.empty((n, n))
    for i in range(n):
        for j in range(n):
            matrix[i, j] = (flat[i * n + j] + flat[j * n + i]) / 2
    return matrix


@allocating_subroutine
def write_product(left: Array, values: Array, right: Array, out: Array) -> None:
    """out = left' diag(values) right, flat. A row of `left` and `right` whose value is 0 costs nothing."""
    rank = 0
    first, second = np.empty(left.shape), np.empty(right.shape)
    for k in range(len(values)):
        if values[k] != 0:
            for i in range(left.shape[1]):
                first[rank, i] = values[k] * left[k, i]
            for j in range(right.shape[1]):
                second[rank, j] = right[k, j]
            rank += 1
    if rank:
        np.dot(first[:rank].T, second[:rank], out.reshape((left.shape[1], right.shape[1])))
    else:
        out[:] = 0.0


@allocating_subroutine
def write_symmetric(vectors: Array, values: Array, out: Array) -> None:
    """The flat matrix with these eigenvalues, and the columns of `vectors` as eigenvectors. It is exactly symmetric."""
    write_product(vectors.T, values, vectors.T, out)
    n = len(vectors)
    for i in range(n):
        for j in range(i):
            out[j * n + i] = out[i * n + j]
