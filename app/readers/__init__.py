"""Users' data files as arrays. A file is read as it is, or refused with the place and the cause."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.readers.delimited import Layout, read_delimited
from regretlab.readers.margins import refuse_named_totals, refuse_row_numbers, refuse_sums
from regretlab.readers.relatives import Quotes, as_relatives
from regretlab.readers.table import Table, require_room
from regretlab.specs import choose

__all__ = ["Data", "Layout", "Source", "read"]

_SUFFIXES = {".csv": "csv", ".tsv": "csv", ".libsvm": "libsvm", ".svm": "libsvm"}
_SUFFIXES |= {".parquet": "parquet", ".pq": "parquet", ".npy": "npy"}
_LIBSVM_LINE = re.compile(rb"^[ \t]*[-+.\d]\S*[ \t]+(qid|\d+):[^\s:,;]+(\s|$)", re.MULTILINE)
_DENSE_CELLS = 2**23  # Up to here sparse rows are made dense, which the fastest kernels need.


@dataclass(frozen=True)
class Source:
    """What was read from a file. A column is given by its name, or else by its number from 1.

    Attributes:
        rows, columns: The size of the table, with its target and dropped columns.
        header, header_line: The columns' names if it has any, and their line in a text file.
        left_out: The dropped `columns`, a data frame's `index`, and how many lines or rows of each kind.
        quotes: What a market's numbers were, before they became price relatives.
    """

    format: str = ""
    rows: int = 0
    columns: int = 0
    header: list[str] | None = None
    header_line: int | None = None
    target: str | int | None = None
    left_out: dict[str, Any] = field(default_factory=dict)
    quotes: Quotes | None = None


@dataclass(frozen=True, eq=False)
class Data:
    """One row a round, dense or sparse, with the targets if there are any.

    `classes` says which label became -1 and which +1, where labels were translated.
    """

    X: Any
    y: Array | None = None
    classes: dict[str, int] | None = None
    source: Source = field(default_factory=Source)

    def prepared(self, rounds: int | None, shuffle_seed: int | None, standardize: bool) -> "Data":
        """The rows shuffled, cut to `rounds` and standardized, in that order and each only if asked."""
        total, quotes = self.X.shape[0], self.source.quotes
        if rounds is not None and rounds > total:
            available = f"{total + 1} rows of prices, which make {total}" if quotes == "prices" else f"{total} rows"
            raise InputError(f"--rounds is {rounds}, but the file has {available}")
        if standardize and quotes:
            raise InputError("--standardize would turn price relatives into numbers that are not; leave it out")
        rows = (
            slice(rounds) if shuffle_seed is None else np.random.default_rng(shuffle_seed).permutation(total)[:rounds]
        )
        X = self.X[rows]
        if standardize:
            from sklearn.preprocessing import StandardScaler

            X = StandardScaler(with_mean=isinstance(X, np.ndarray)).fit_transform(X)  # Centring would fill sparse rows.
        return replace(self, X=X, y=None if self.y is None else self.y[rows])


def read(
    path: str | Path,
    target: str | None = None,
    *,
    labels: bool | None = False,
    positive: str | None = None,
    drop: Sequence[str] = (),
    format: str | None = None,
    layout: Layout | None = None,
    quotes: Quotes | None = None,
) -> Data:
    """Read CSV or TSV, LIBSVM, Parquet or .npy, plain or compressed.

    Args:
        path: The file.
        target: The column of targets: its name, or its number from 1, or from -1 for the last.
        labels: Whether the targets are two classes. With None they are if they are words.
        positive: The class that becomes +1. By default it is the last in sorted order.
        drop: Columns to leave out.
        format: "csv", "libsvm", "parquet" or "npy". By default the name tells, or else the first lines.
        layout: What a CSV file leaves open.
        quotes: For a market, what its numbers are. They are then turned into price relatives.
    """
    layout = layout or Layout()
    try:
        content = _content(Path(path))
        named = next((_SUFFIXES[end] for end in map(str.lower, Path(path).suffixes[::-1]) if end in _SUFFIXES), None)
        kind = choose(format, {name: name for name in _SUFFIXES.values()}, "--format") if format else named
        if kind in ("parquet", "npy"):
            table = (_parquet(content) if kind == "parquet" else _npy(content)).without_last(layout.skip_footer or 0)
        else:
            content = _utf8(content)
            if kind == "libsvm" or (kind is None and _LIBSVM_LINE.search(content[: 2**16])):
                if target is not None or drop or layout.skip_footer:
                    raise InputError(
                        "a LIBSVM file has its own targets, no named columns and no footer; "
                        "omit --target, --drop and --skip-footer"
                    )
                X, table = _libsvm(content)
                return Data(
                    X, *table.targets(0, labels, positive), Source("libsvm", X.shape[0], X.shape[1] + 1, target=1)
                )
            kind, table = "csv", read_delimited(content, layout, [*drop, *filter(None, [target])])
        if not table.rows:
            raise InputError("the file has no rows")
        column = None if target is None else table.find(target, "--target")
        dropped = sorted({table.find(name, "--drop") for name in drop} - {column})
        X = _features(table, kind, column, dropped, layout, quotes)
        y, classes = (None, None) if column is None else table.targets(column, labels, positive)
        return Data(X, y, classes, _source(table, kind, column, dropped, quotes))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _features(
    table: Table, kind: str, target: int | None, dropped: list[int], layout: Layout, quotes: Quotes | None
) -> Array:
    """The numbers in the other columns, once no total and no row number is known to be among them."""
    kept = sorted(set(range(len(table.columns))) - {target, *dropped})
    may_have_totals = kind != "npy" and layout.skip_footer != 0
    if may_have_totals:
        refuse_named_totals(table, dropped)
    X = table.features(kept)
    if may_have_totals:
        refuse_sums(table, X, labelled=bool(dropped))
    if kind != "npy" and layout.header is not False and kept[0] == 0 and len(kept) > 1:
        refuse_row_numbers(table, X[:, 0])
    return as_relatives(table, kept, X, quotes) if quotes else X


def _source(table: Table, kind: str, target: int | None, dropped: list[int], quotes: Quotes | None) -> Source:
    left_out = {"columns": list(map(table.name, dropped)), "index": list(table.index), **table.skipped}
    return Source(
        format=kind,
        rows=table.rows,
        columns=len(table.columns),
        header=table.names,
        header_line=table.header_line,
        target=None if target is None else table.name(target),
        left_out={what: found for what, found in left_out.items() if found},
        quotes="relatives" if quotes == "unstated" else quotes,
    )


def _content(path: Path) -> bytes:
    compression = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
    pieces: list[bytes] = []
    with path.open("rb") as file, pa.input_stream(file, compression) as stream:
        try:
            while piece := stream.read(2**24):
                pieces.append(piece)
                # Reading peaks at about five times the file's size.
                require_room(4 * 2**24 * (len(pieces) - 1))
        except OSError as error:
            raise InputError(f"it is truncated or damaged: {error}") from None
    if not pieces:
        raise InputError("the file is empty")
    return b"".join(pieces)


def _utf8(content: bytes) -> bytes:
    # Numbers are ASCII in every code page, so other bytes can only be in names, where escapes keep them distinct.
    text = content.decode(json.detect_encoding(content), "backslashreplace")
    if "\0" in text:
        raise InputError("it is not text; the formats are CSV, TSV, LIBSVM, Parquet and .npy (see --format)")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()


def _parquet(content: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        require_room(24 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet: {error}") from None
    levels = (table.schema.pandas_metadata or {}).get("index_columns", [])  # A data frame's index is not data.
    index = {name: table[name] for name in levels if isinstance(name, str)}
    table = table.drop_columns(list(index))
    return Table(table.columns, table.column_names, index=index)


def _npy(content: bytes) -> Table:
    try:
        array = np.lib.format.read_array(stream := BytesIO(content), allow_pickle=False)
    except (ValueError, SyntaxError, TokenError) as error:
        raise InputError(f"it cannot be read as .npy: {error}") from None
    if stream.read(1):
        raise InputError("more data follows its first array; join the arrays, and save them once")
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"it must hold rows of real numbers, but has shape {array.shape} and type {array.dtype}")
    require_room(24 * array.size)
    return Table([pa.array(column.astype(float)) for column in array.reshape(len(array), -1).T], None)


def _libsvm(content: bytes) -> tuple[Any, Table]:
    from sklearn.datasets import load_svmlight_file  # It takes longer to import than most files do to read.

    try:
        X, y = load_svmlight_file(BytesIO(content))
    except (ValueError, OverflowError) as error:
        # The reader does not say where, so halve the lines down to the first bad one.
        lines, low = content.split(b"\n"), 0
        high = len(lines)
        while high - low > 1:
            middle = (low + high) // 2
            try:
                load_svmlight_file(BytesIO(b"\n".join(lines[low:middle])))
                low = middle
            except (ValueError, OverflowError):
                high = middle
        raise InputError(f"line {low + 1} is not `label index:value ...`: {error}") from None
    if not len(y):
        raise InputError("the file has no rows")
    if not (usable := np.isfinite(X.data)).all():
        bad = np.argmin(usable)
        raise InputError(f"row {X.indptr.searchsorted(bad, 'right')}, column {X.indices[bad] + 1} is {X.data[bad]}")
    small = X.shape[0] * X.shape[1] <= max(_DENSE_CELLS, 2 * X.nnz)
    return X.toarray() if small else X, Table([pa.array(y)], ["label"])
