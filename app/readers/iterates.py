"""A trajectory w_1, ..., w_{T+1} from a file. Its shape is known, which settles what a data file leaves in doubt."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.readers.data import Data, Source
from regretlab.readers.delimited import read_delimited
from regretlab.readers.dialect import Layout
from regretlab.readers.files import load
from regretlab.readers.formats import TABLE_READERS, read_libsvm
from regretlab.readers.header import counts_columns, numeric
from regretlab.readers.table import Table, unnamed

# The readers' advice names options, and those apply only to the data file.
_ADVICE = re.compile(r" \(see --[^)]*\)|; [^;]*--[^;]*")
_MOST_COUNTING = 2  # Points such as (0) and (0, 1) are likely starts. A longer row that counts is a header.


def read_iterates(path: Path, dim: int, rounds: int, available: int | None = None) -> Data:
    """The first `rounds` + 1 rows, in any format that `read` takes.

    `available` is the number of rounds in the data, if only its first were asked for. Later rows are then allowed.
    """
    try:
        content, format = load(path, None)
        if format == "libsvm":
            X, header = read_libsvm(content)[0], None
            X = X if isinstance(X, np.ndarray) else X.toarray()
        else:
            expected = {rounds + 1, (available or rounds) + 1}
            table = _delimited(content, expected) if format == "csv" else TABLE_READERS[format](content)
            X, header = _numbers(table, dim), table.names
        _require_shape(X, dim, rounds, header, may_be_longer=available is not None)
    except InputError as error:
        raise InputError(f"{path}: {_ADVICE.sub('', str(error))}") from None
    return Data(X[: rounds + 1], source=Source(format, rows=len(X), columns=dim, header=header))


def _delimited(content: bytes, expected_rows: set[int]) -> Table:
    """The table. A first row of numbers is a point, unless it is a data frame's default names."""
    bare = None
    with suppress(InputError):  # A title may stand above the names.
        bare = read_delimited(content, Layout(header=False), asked=[])
    first = [] if bare is None else [column[0].as_py().strip() for column in bare.columns]
    if bare is None or not any(map(numeric, first)):
        return read_delimited(content, Layout(), asked=[])
    if not first[0] and counts_columns(first[1:]):  # The corner above an index is empty.
        return read_delimited(content, Layout(header=True), asked=[])
    if bare.names or not counts_columns(first):
        return bare
    if len(first) > _MOST_COUNTING or (bare.rows - 1 in expected_rows and bare.rows not in expected_rows):
        return read_delimited(content, Layout(header=True), asked=[])
    if bare.rows > min(expected_rows) and (bare.rows in expected_rows) == (bare.rows - 1 in expected_rows):
        raise InputError("its first row may be a point or the columns' names; add names in words, or use np.save")
    return bare


def _numbers(table: Table, dim: int) -> Array:
    """The table's numbers, once it is known to have no index among its columns."""
    if not table.rows:
        raise InputError("the file has no rows")
    spare = len(table.columns) == dim + 1
    if (table.names and unnamed(table.names[0])) or (spare and _counts_rows(table.numbers(0))):
        raise InputError("column 1 is an index, and no coordinate; save the file without it, as index=False does")
    return table.features(list(range(len(table.columns))))


def _counts_rows(column: Array) -> bool:
    return column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _require_shape(X: Array, dim: int, rounds: int, header: list[str] | None, may_be_longer: bool) -> None:
    rows, columns = X.shape
    if columns != dim:
        hint = "; it seems transposed, so write one iterate a row" if rows == dim and columns > rounds else ""
        raise InputError(f"the number of columns is {columns:,}, but the iterates have dimension {dim:,}{hint}")
    if rows <= rounds or (rows > rounds + 1 and not may_be_longer):
        raise InputError(
            f"the number of rows{' below the header' if header else ''} is {rows:,}, but must be {rounds + 1:,}: "
            "one for the start, and one for the point after each round"
        )
