"""From a file's path to its features and targets."""

from collections.abc import Sequence
from pathlib import Path

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.readers.data import Data, Source
from regretlab.readers.dialect import Layout
from regretlab.readers.dispatch import BARE, read_table
from regretlab.readers.files import load
from regretlab.readers.formats import read_libsvm
from regretlab.readers.labels import read_targets
from regretlab.readers.margins import refuse_named_totals, refuse_row_numbers, refuse_sums
from regretlab.readers.relatives import Quotes, as_relatives
from regretlab.readers.table import Table


def read(
    path: str | Path,
    target: str | None = None,
    *,
    labels: bool | None = False,
    positive: str | None = None,
    numbered: bool | None = False,
    drop: Sequence[str] = (),
    format: str | None = None,
    part: str | None = None,
    layout: Layout | None = None,
    quotes: Quotes | None = None,
) -> Data:
    """Read CSV or TSV, LIBSVM, Parquet, .xlsx, .npy, .npz or .mat, plain or compressed.

    Args:
        path: The file.
        target: The column of targets: its name, or its number from 1, or from -1 for the last. Or their array.
        labels: Whether the targets are classes. With None they are if they are words.
        positive: The class that becomes +1. By default it is the last in sorted order.
        numbered: Whether classes become 0, 1, ... in sorted order, in place of -1 and +1. With None they do if there
            are more than two, and none is `positive`.
        drop: Columns to leave out.
        format: One of `files.FORMATS`. By default the name tells, or else the first lines.
        part: The sheet, array or archive's member to read, if there are several.
        layout: What a CSV file or a sheet leaves open.
        quotes: For a market, what its numbers are. They are then turned into price relatives.
    """
    layout = layout or Layout()
    try:
        file = load(Path(path), format, part)
        if file.format == "libsvm":
            if target is not None or drop or layout.skip_footer:
                raise InputError(
                    "a LIBSVM file has its own targets, no named columns and no footer; "
                    "omit --target, --drop and --skip-footer"
                )
            return _libsvm_data(file.content, labels, positive, numbered)
        table = read_table(file, layout, target, tuple(drop))
        if not table.rows:
            raise InputError("the file has no rows")

        column = None if target is None else table.find(target, "--target")
        dropped = sorted({table.find(name, "--drop") for name in drop} - {column})
        kept = sorted(set(range(len(table.columns))) - {column, *dropped})
        X = table.features(kept) if file.format in BARE else _features_without_margins(table, kept, dropped, layout)
        if quotes:
            X = as_relatives(table, kept, X, quotes)
        y, classes = (None, None) if column is None else read_targets(table, column, labels, positive, numbered)
        return Data(X, y, classes, _source(table, file.format, column, dropped, quotes))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _libsvm_data(content: bytes, labels: bool | None, positive: str | None, numbered: bool | None) -> Data:
    X, table = read_libsvm(content)
    y, classes = read_targets(table, 0, labels, positive, numbered)
    return Data(X, y, classes, Source("libsvm", rows=X.shape[0], columns=X.shape[1] + 1, target=1))


def _features_without_margins(table: Table, kept: list[int], dropped: list[int], layout: Layout) -> Array:
    """The numbers in the columns `kept`, once no total and no row number is known to be among them."""
    may_have_totals = layout.skip_footer != 0
    if may_have_totals:
        refuse_named_totals(table, dropped)
    X = table.features(kept)
    if may_have_totals:
        refuse_sums(table, X, labelled=bool(dropped))
    if layout.header is not False and kept[0] == 0 and len(kept) > 1:
        refuse_row_numbers(table, X[:, 0])
    return X


def _source(table: Table, format: str, target: int | None, dropped: list[int], quotes: Quotes | None) -> Source:
    left_out = {"columns": list(map(table.name, dropped)), "index": list(table.index), **table.skipped}
    return Source(
        format=format,
        rows=table.rows,
        columns=len(table.columns),
        header=table.names,
        header_line=table.header_line,
        target=None if target is None else table.name(target),
        left_out={what: found for what, found in left_out.items() if found},
        quotes="relatives" if quotes == "unstated" else quotes,
    )
