"""CSV and TSV as a table of texts. The first records say where the data starts, and Arrow parses it."""

import warnings
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regretlab.convex.errors import InputError
from regretlab.readers.dialect import SAMPLE_ROWS, Layout, find_decimal, find_delimiter, refuse_split_decimals
from regretlab.readers.header import find_header, numeric
from regretlab.readers.lines import (
    Record,
    Text,
    below,
    comment_as_record,
    without_comments,
    without_footer,
    without_top,
)
from regretlab.readers.table import Table

_BLOCK_BYTES = 2**24  # Arrow needs each row to fit in a block, and rows may be wide.


def read_delimited(content: bytes, layout: Layout, asked: list[str]) -> Table:
    """The table in UTF-8 text. `asked` has the names by which the user called columns."""
    text, comments = _text_and_comments(content, layout)
    head = list(islice(text.records(), SAMPLE_ROWS))
    header = find_header(head, _comment_above(head, comments, text.delimiter), layout.header, asked)
    if text.delimiter == "," and layout.delimiter is None and header not in head:
        refuse_split_decimals([record.cells for record in head], layout.decimal)
    header_end = header.last_line if header else 0
    comments.pop(header_end, None)  # The header may have been a comment.

    first_row = next(text.records(after=header_end), None)
    if first_row is None:
        hint = "; lines that start with # are comments, unless you pass --no-comments" if comments else ""
        raise InputError(f"the file has no rows{hint}")
    if layout.comments is None:
        _refuse_rows_as_comments(comments, first_row, text.delimiter)

    parsed = _parse(text, header, first_row)
    _refuse_stray_quotes(text, head, parsed)
    columns, names = _without_trailing_delimiters(_without_empty_rows(parsed), header)
    return Table(
        columns,
        names,
        decimal=layout.decimal or find_decimal(columns, text.delimiter),
        line=partial(text.line_of, after=header_end),
        header_line=header.first_line if header else None,
        skipped={
            "top_lines": layout.skip + sum(record.last_line < header_end for record in head),
            "comment_lines": len(comments),
            "empty_rows": len(parsed[0]) - len(columns[0]),
            "footer_rows": layout.skip_footer or 0,
        },
    )


def _text_and_comments(content: bytes, layout: Layout) -> tuple[Text, dict[int, bytes]]:
    """The text that holds the table, and the comments by their line."""
    content = without_top(content, layout.skip)
    comments: dict[int, bytes] = {}
    if layout.comments is not False:
        content, comments = without_comments(content)
    content = without_footer(content, layout.skip_footer or 0)
    return Text.tidied(content, layout.delimiter or find_delimiter(content)), comments


def _comment_above(head: list[Record], comments: dict[int, bytes], delimiter: str) -> Record | None:
    """The last comment above the first record, as a row."""
    above = [line for line in comments if head and line < head[0].first_line]
    return comment_as_record(above[-1], comments[above[-1]], delimiter) if above else None


def _refuse_rows_as_comments(comments: dict[int, bytes], first_row: Record, delimiter: str) -> None:
    """Refuse a comment that could be a row whose first cell is a text such as #A7."""
    for line, comment in comments.items():
        row = None if comment.startswith(b"# ") else comment_as_record(line, comment, delimiter)
        if row and len(row.cells) == len(first_row.cells) and any(map(numeric, row.cells[1:])):
            commented_out = numeric(row.cells[0]) and numeric(first_row.cells[0])
            if not commented_out:
                raise InputError(f"line {line} may be a comment or a row; pass --comments or --no-comments")


def _parse(text: Text, header: Record | None, first_row: Record) -> list[Any]:
    """The columns below the header, or else a refusal that names the first row of another length."""
    header_end = header.last_line if header else 0
    model = header or first_row
    width = len(model.cells)
    if len(first_row.cells) == width + 1 and not first_row.cells[-1]:
        width += 1  # The rows end in a delimiter, and the header does not.
    try:
        return _arrow_columns(below(text.content, header_end), text.delimiter, width)
    except pa.ArrowInvalid as error:
        odd = next((record for record in text.records(after=header_end) if len(record.cells) != width), None)
        if odd is None:
            raise InputError(f"it cannot be read as CSV: {error}") from None
        raise InputError(
            f"line {odd.first_line} has {len(odd.cells)} cells, but line {model.first_line} has {width}; "
            f"the delimiter is taken to be {text.delimiter!r} "
            "(see --delimiter, and --skip or --skip-footer for text around the table)"
        ) from None


def _arrow_columns(body: bytes, delimiter: str, width: int) -> list[Any]:
    """Every cell as text, without the blank lines."""
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_BYTES),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f'{delimiter} \t"') else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _refuse_stray_quotes(text: Text, head: list[Record], columns: list[Any]) -> None:
    """After a stray quote, Arrow takes the next rows for part of one cell. So read such a text again, strictly."""
    if b'"' not in text.content:
        return
    head_spans_lines = any(record.last_line > record.first_line for record in head)
    if head_spans_lines or any(pc.any(pc.match_substring(column, "\n")).as_py() for column in columns):
        for _ in text.records(strict=True):
            pass


def _without_empty_rows(columns: list[Any]) -> list[Any]:
    filled = pa.scalar(False)
    for column in columns:
        filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        if pc.all(filled, min_count=0).as_py():
            return columns
    # A spreadsheet writes a blank row this way, and pandas a row of missing values.
    empty = np.flatnonzero(pc.invert(filled))
    message = f"rows whose cells are all empty are left out: {len(empty):,}, starting with row {empty[0] + 1:,}"
    warnings.warn(message, stacklevel=4)
    return [column.filter(filled) for column in columns]


def _without_trailing_delimiters(columns: list[Any], header: Record | None) -> tuple[list[Any], list[str] | None]:
    """The columns and their names, up to the last that has a name or a value."""
    names = [*header.cells, ""] if header else [""] * len(columns)  # The rows may be one cell longer.
    width = len(columns)
    while width > 1 and not names[width - 1] and is_empty(columns[width - 1]):
        width -= 1
    return columns[:width], names[:width] if header else None


def is_empty(column: Any) -> bool:
    return not pc.any(pc.not_equal(column, "")).as_py()
