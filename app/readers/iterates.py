"""A trajectory w_1, ..., w_{T+1} from a file. Its shape is known, which settles what a data file leaves in doubt."""

import re
from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.shapes import Shape
from regretlab.readers.data import Data, Source
from regretlab.readers.dialect import Layout
from regretlab.readers.dispatch import LAID_OUT, read_table
from regretlab.readers.files import Loaded, load
from regretlab.readers.formats import read_libsvm
from regretlab.readers.header import counts_columns, numeric
from regretlab.readers.table import Table, first_few, unnamed

# The readers' advice names options, and those apply only to the data file.
_ADVICE = re.compile(r" \(see --[^)]*\)|; [^;(]*--\w.*")


def read_iterates(path: Path, shape: Shape, rounds: int, available: int | None = None) -> Data:
    """The first `rounds` + 1 rows, in any format that `read` takes. A matrix is flat, or whole in a .npy file.

    `available` is the number of rounds in the data, if only its first were asked for. Later rows are then allowed.
    """
    dim = prod(shape)
    try:
        file = load(path, None)
        X, header, indexed = _points(file, shape, expected_rows={rounds + 1, (available or rounds) + 1})
        _require_shape(X, dim, rounds, header, may_be_longer=available is not None)
    except InputError as error:
        raise InputError(f"{path}: {_ADVICE.sub('', str(error))}") from None
    left_out = {"index": True} if indexed else {}
    source = Source(file.format, rows=len(X), columns=dim, header=header, left_out=left_out)
    return Data(X[: rounds + 1], source=source)


def _points(file: Loaded, shape: Shape, expected_rows: set[int]) -> tuple[Array, list[str] | None, bool]:
    """The points, the columns' names if any, and whether the first column was an index."""
    if file.format == "libsvm":
        X = read_libsvm(file.content)[0]
        return X if isinstance(X, np.ndarray) else X.toarray(), None, False
    table = _laid_out(file, expected_rows) if file.format in LAID_OUT else read_table(file, Layout(), row_shape=shape)
    if not table.rows:
        raise InputError("the file has no rows")
    indexed = _has_index(table, prod(shape))
    return table.features(list(range(indexed, len(table.columns)))), table.names, indexed


def _laid_out(file: Loaded, expected_rows: set[int]) -> Table:
    """The table. A first row of numbers is a point, unless it is a data frame's default names."""
    bare = None
    with suppress(InputError):  # A title may stand above the names.
        bare = read_table(file, Layout(header=False))
    first = [] if bare is None else [column[0].as_py().strip() for column in bare.columns]
    if bare is None or not any(map(numeric, first)):
        return read_table(file, Layout())
    if bare.names:  # NumPy wrote them in a comment.
        return bare
    if first == ["0"]:  # That is the usual start too, so the number of rows decides.
        named = bare.rows - 1 in expected_rows
        if named == (bare.rows in expected_rows) and bare.rows > min(expected_rows):
            raise InputError("its first row may be a point or the column's name; add a name in words, or use np.save")
    else:
        named = counts_columns(first if numeric(first[0]) else first[1:])  # An index has a word above it, or nothing.
    return read_table(file, Layout(header=True)) if named else bare


def _has_index(table: Table, dim: int) -> bool:
    """Whether the first column is marked as an index, or is one too many and counts the rows from 0 or 1."""
    if len(table.columns) > 1 and table.names and unnamed(table.names[0]):
        return True
    if len(table.columns) != dim + 1:
        return False
    column = table.numbers(0)
    return bool(column[0] in (0, 1) and (np.diff(column) == 1).all())


def _require_shape(X: Array, dim: int, rounds: int, header: list[str] | None, may_be_longer: bool) -> None:
    rows, columns = X.shape
    if columns != dim:
        hint = "; it seems transposed, so write one iterate a row" if rows == dim and columns > rounds else ""
        raise InputError(f"the number of columns is {columns:,}, but the iterates have dimension {dim:,}{hint}")
    if rows <= rounds or (rows > rounds + 1 and not may_be_longer):
        below = f" below the header {first_few(header)}" if header else ""
        raise InputError(
            f"the number of rows{below} is {rows:,}, but must be {rounds + 1:,}: "
            "one for the start, and one for the point after each round"
        )
