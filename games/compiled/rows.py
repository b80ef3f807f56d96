"""How the compiled loop reads a row of data, dense or sparse."""

from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline


class SparseRows(NamedTuple):
    """Rows in SciPy's CSR form. They take turns in the two rows of `dense`, of which the loop's X is a view."""

    starts: Array
    columns: Array
    cells: Array
    dense: Array  # (2, d)


@inline
def load_row(X: Array, sparse: SparseRows | None, place: int) -> int:
    """The row of X that holds this loss. A sparse one is first written there."""
    if sparse is None:
        return place
    dense = sparse.dense[place % 2]
    for i in range(len(dense)):
        dense[i] = 0.0
    for k in range(sparse.starts[place], sparse.starts[place + 1]):
        dense[sparse.columns[k]] = sparse.cells[k]
    return place % 2
