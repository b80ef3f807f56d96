"""Rows that are mostly zeros, as Newton's method reads them: in compressed sparse row form."""

from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import FrozenMatrix, Vector, array_of, kernel, unchecked

_MOST_FILLED = 0.25  # Above this share of nonzeros, a dense row's vectorised loops are faster.
_FEWEST_COLUMNS, _FEWEST_CELLS, _SAMPLED_ROWS = 30, 10_000, 50

# An unsigned index spares Numba its test for a negative one.
Starts, Columns = array_of(np.uint64), array_of(np.uint32)


class Nonzeros(NamedTuple):
    """Row i has the entries from starts[i] to starts[i + 1], in order of column. With no starts, the rows are dense."""

    starts: Starts  # type: ignore[valid-type]
    columns: Columns  # type: ignore[valid-type]
    cells: Vector


DENSE = Nonzeros(np.zeros(0, np.uint64), np.zeros(0, np.uint32), np.zeros(0))


def nonzeros_of(X: Any) -> Nonzeros:
    """Those of a sparse array, or of a dense one in which they are few. Otherwise `DENSE`."""
    if not isinstance(X, np.ndarray):
        return Nonzeros(X.indptr.astype(np.uint64), X.indices.astype(np.uint32), np.array(X.data))
    if X.shape[1] < _FEWEST_COLUMNS or X.size < _FEWEST_CELLS:
        return DENSE
    sample = X[:: len(X) // _SAMPLED_ROWS + 1]
    if np.count_nonzero(sample) > _MOST_FILLED * sample.size:
        return DENSE
    room = np.count_nonzero(X != 0) + 1
    found = Nonzeros(np.zeros(len(X) + 1, np.uint64), np.empty(room, np.uint32), np.empty(room))
    unchecked(_compress)(X, found)
    return found


@kernel
def _compress(X: FrozenMatrix, out: Nonzeros) -> None:
    """SciPy would take as long as a solve. Every cell is written, and only a nonzero kept, to spare a branch."""
    starts: Array = out.starts
    columns: Array = out.columns
    filled = 0
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            columns[filled], out.cells[filled] = column, X[row, column]
            filled += X[row, column] != 0
        starts[row + 1] = filled
