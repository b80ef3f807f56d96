"""Named arrays, in NumPy's .npz or MATLAB's .mat. One holds the rows, and another may hold their targets."""

from collections.abc import Callable
from dataclasses import replace
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import scipy.io
import scipy.sparse

from regretlab.convex.errors import InputError
from regretlab.convex.shapes import Shape
from regretlab.readers.formats import array_table
from regretlab.readers.packing import DAMAGED
from regretlab.readers.parts import choose_part
from regretlab.readers.table import Table, require_room

_SPARSE_KEYS = {"format", "shape", "data"}  # Those that `scipy.sparse.save_npz` always writes.
_BYTES_A_DOUBLE = 8


def _npz(content: bytes) -> dict[str, Any]:
    with np.lib.npyio.NpzFile(BytesIO(content), allow_pickle=False) as archive:
        require_room(sum(member.file_size for member in ZipFile(BytesIO(content)).infolist()))
        if archive.keys() >= _SPARSE_KEYS and archive["format"].dtype.kind in "SU":
            return {"matrix": scipy.sparse.load_npz(BytesIO(content))}
        return {name: _unless_pickled(archive, name) for name in archive}


def _unless_pickled(archive: Any, name: str) -> Any:
    """The array; or the refusal to unpickle it, which matters only if it is the one to be read."""
    try:
        return np.asarray(archive[name])
    except ValueError as error:
        return InputError(f"its array {name!r} cannot be read: {error}; save it as .astype(float) or .astype(str)")


def _mat(content: bytes) -> dict[str, Any]:
    variables = scipy.io.loadmat(BytesIO(content))
    # MATLAB has no array with one axis, and SciPy saves one as a row.
    return {
        name: array.T if array.ndim == 2 and array.shape[0] == 1 else array
        for name, array in variables.items()
        if not name.startswith("__")
    }


ARRAY_READERS: dict[str, Callable[[bytes], dict[str, Any]]] = {"npz": _npz, "mat": _mat}


def read_arrays(content: bytes, format: str, part: str | None, target: str | None, row_shape: Shape = ()) -> Table:
    """The table in the array `part`, or in the only one. If `target` names another, that is its last column."""
    try:
        arrays = ARRAY_READERS[format](content)
    except InputError:
        raise
    except (*DAMAGED, ValueError, TypeError, IndexError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"it cannot be read as .{format}: {error}") from None
    others = [name for name in arrays if name != target]
    advice = "" if target in arrays else "; if one holds the targets, name it with --target"
    name = choose_part(others, part, "array", advice) if others else choose_part(list(arrays), part, "array")
    table = array_table(_dense(arrays, name), row_shape, f"its array {name!r}")
    if target not in arrays or target == name:
        return table
    targets = _dense(arrays, target)
    if targets.shape not in ((table.rows,), (table.rows, 1), (1, table.rows)) or targets.dtype.kind not in "biufUS":
        raise InputError(
            f"its array {target!r} must hold a number or a word for each of the {table.rows:,} rows of {name!r}, "
            f"but has shape {targets.shape} and type {targets.dtype}"
        )
    column = pa.array(targets.ravel().astype(str if targets.dtype.kind in "US" else float))
    names = [f"{name}{k + 1}" for k in range(len(table.columns))]
    return replace(table, columns=[*table.columns, column], names=[*names, target])


def _dense(arrays: dict[str, Any], name: str) -> Any:
    array = arrays[name]
    if isinstance(array, InputError):
        raise array
    if scipy.sparse.issparse(array):
        require_room(_BYTES_A_DOUBLE * array.shape[0] * array.shape[-1])
        return array.toarray()
    if array.dtype.names or array.dtype.kind == "O":
        raise InputError(f"{name!r} is a struct, a cell array or a table; save its numbers as a plain array")
    return array
