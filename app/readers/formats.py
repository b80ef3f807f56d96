"""Parquet, .npy and LIBSVM. These leave no doubt about their layout, so each is one library call and its checks."""

from io import BytesIO
from math import prod
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.shapes import Shape
from regretlab.readers.table import Table, require_room

_BYTES_A_CELL = 24  # A double in the table, in its checked column, and in X.
_DENSE_CELLS = 2**23  # Up to here sparse rows are made dense, which the fastest kernels need.


def read_parquet(content: bytes) -> Table:
    """The table in a Parquet file. A data frame's index is set apart from the columns."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        require_room(_BYTES_A_CELL * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet: {error}") from None
    levels = (table.schema.pandas_metadata or {}).get("index_columns", [])
    index = {name: table[name] for name in levels if isinstance(name, str)}  # A plain range is not stored.
    table = table.drop_columns(list(index))
    return Table(table.columns, table.column_names, index=index)


def read_npy(content: bytes, row_shape: Shape = ()) -> Table:
    """The table in a NumPy file."""
    stream = BytesIO(content)
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"it cannot be read as .npy: {error}") from None
    if stream.read(1):
        raise InputError("more data follows its first array; join the arrays, and save them once")
    return array_table(array, row_shape)


def array_table(array: Array, row_shape: Shape = (), called: str = "it") -> Table:
    """An array as a table. One axis makes one column, and rows of `row_shape` are flattened."""
    if array.ndim > 2 and len(row_shape) > 1:
        if array.shape[1:] != row_shape:
            raise InputError(f"its points have shape {array.shape[1:]}, but must have shape {row_shape}")
        array = array.reshape(len(array), prod(row_shape))
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"{called} must hold rows of real numbers, but has shape {array.shape} and type {array.dtype}")
    require_room(_BYTES_A_CELL * array.size)
    columns = array.reshape(len(array), -1).T
    return Table([pa.array(column.astype(float)) for column in columns], names=None)


def read_libsvm(content: bytes) -> tuple[Any, Table]:
    """The rows in a LIBSVM file, dense or sparse, and a table of their labels."""
    try:
        X, y = _parse_libsvm(content)
    except (ValueError, OverflowError) as error:
        raise InputError(f"line {_first_bad_line(content)} is not `label index:value ...`: {error}") from None
    if not len(y):
        raise InputError("the file has no rows")
    bad = ~np.isfinite(X.data)
    if bad.any():
        cell = bad.argmax()
        row = X.indptr.searchsorted(cell, "right")
        raise InputError(f"row {row}, column {X.indices[cell] + 1} is {X.data[cell]}")
    cells = X.shape[0] * X.shape[1]
    if cells <= _DENSE_CELLS or 2 * X.nnz >= cells:
        X = X.toarray()
    return X, Table([pa.array(y)], names=["label"])


def _parse_libsvm(content: bytes) -> tuple[Any, Array]:
    from sklearn.datasets import load_svmlight_file  # It takes longer to import than most files do to read.

    return load_svmlight_file(BytesIO(content))


def _first_bad_line(content: bytes) -> int:
    """The parser does not say where it failed, so find the line by bisection."""
    lines = content.split(b"\n")
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            _parse_libsvm(b"\n".join(lines[low:middle]))
            low = middle
        except (ValueError, OverflowError):
            high = middle
    return low + 1
