"""CSV and TSV: where the data starts, and how its numbers are written. Arrow does the parsing."""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regretlab.convex.errors import InputError
from regretlab.readers.header import Record, find_header, numeric
from regretlab.readers.table import MISSING, Table

_DELIMITERS = "\t;|, "  # A comma or a space may stand inside a cell, so they come last.
_SAMPLE = 50
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 is a thousand to some and one to others.
_FAILED_FORMULAS = "|".join(re.escape(word) for word in MISSING if word.startswith("#"))
# A quoted cell is matched too, so that a line inside one is not taken for a comment.
_QUOTED_OR_COMMENT = re.compile(rf'"[^"]*"|^ *(?!{_FAILED_FORMULAS})(#.*)'.encode(), re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """How a delimited file is written. What is None is read off the file, unless that leaves a doubt."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip: int = 0
    skip_footer: int | None = None
    comments: bool | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if type(self.skip) is not int or self.skip < 0:
            raise InputError(f"--skip must be a number of lines, not {self.skip!r}")
        if self.skip_footer is not None and (type(self.skip_footer) is not int or self.skip_footer < 0):
            raise InputError(f"--skip-footer must be a number of rows, not {self.skip_footer!r}")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--delimiter must be one character, not {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}")


def read_delimited(content: bytes, layout: Layout, asked: list[str]) -> Table:
    """The table in UTF-8 text. `asked` has the names by which the user called columns."""
    if layout.skip and layout.skip > content.count(b"\n"):
        raise InputError(f"--skip {layout.skip} leaves no rows")
    # Lines that are left out become blank, so that the others keep their numbers.
    content = b"\n" * layout.skip + _after(content, layout.skip)
    content, comments = (content, {}) if layout.comments is False else _without_comments(content)
    content = _without_footer(content, layout.skip_footer or 0)
    delimiter = layout.delimiter or _delimiter(content)
    content = _tidied(content, delimiter)
    head = list(islice(_records(content, delimiter), _SAMPLE))
    above = [line for line in comments if head and line < head[0].first]
    remark = _uncommented(above[-1], comments[above[-1]], delimiter) if above else None
    header = find_header(head, remark, layout.header, asked)
    if not header and not layout.delimiter and delimiter == "," and _one_column(head, layout.decimal):
        raise InputError("it may be one column with decimal commas; if so pass --delimiter ';', and if not ','")
    start = header.last if header else 0
    comments.pop(start, None)

    def line_of(row: int) -> int:
        return next(islice(_records(content, delimiter, start), row, None)).first

    if (first := next(_records(content, delimiter, start), None)) is None:
        hint = "; lines that start with # are comments, unless you pass --no-comments" if comments else ""
        raise InputError(f"the file has no rows{hint}")
    if layout.comments is None:
        _refuse_rows_as_comments(comments, first, delimiter)
    parsed = _parsed(content, delimiter, header, first)
    if b'"' in content and (
        any(record.last > record.first for record in head)
        or any(pc.any(pc.match_substring(column, "\n")).as_py() for column in parsed)
    ):
        # After a stray quote, Arrow takes the next rows for part of one cell.
        deque(_records(content, delimiter, strict=True), 0)
    columns = _without_empty_rows(parsed)
    names = header and [*header.cells, ""][: len(columns)]
    while len(columns) > 1 and not (names and names[len(columns) - 1]) and _is_empty(columns[-1]):
        columns = columns[:-1]  # Delimiters at the end of every line.
    skipped = {
        "top_lines": layout.skip + sum(record.last < start for record in head),
        "comment_lines": len(comments),
        "empty_rows": len(parsed[0]) - len(columns[0]),
        "footer_rows": layout.skip_footer or 0,
    }
    decimal = layout.decimal or _decimal(columns, delimiter)
    return Table(columns, names and names[: len(columns)], decimal, line_of, header and header.first, skipped=skipped)


def _parsed(content: bytes, delimiter: str, header: Record | None, first: Record) -> list[Any]:
    """The columns below the header. `first` is the first record there."""
    start, model = header.last if header else 0, header or first
    width = len(model.cells)
    if len(first.cells) == width + 1 and not first.cells[-1]:
        width += 1  # The rows end in a delimiter, and the header does not.
    try:
        return _columns(_after(content, start), delimiter, width)
    except pa.ArrowInvalid as error:
        odd = next((record for record in _records(content, delimiter, start) if len(record.cells) != width), None)
        if odd is None:
            raise InputError(f"it cannot be read as CSV: {error}") from None
        raise InputError(
            f"line {odd.first} has {len(odd.cells)} cells, but line {model.first} has {width}; the delimiter is "
            f"taken to be {delimiter!r} (see --delimiter, and --skip or --skip-footer for text around the table)"
        ) from None


def _without_comments(content: bytes) -> tuple[bytes, dict[int, bytes]]:
    """The content with its comment lines blank, and those lines by number."""
    if b"#" not in content:
        return content, {}
    blanked = _QUOTED_OR_COMMENT.sub(lambda match: b"" if match[1] else match[0], content)
    lines = enumerate(zip(BytesIO(content), BytesIO(blanked + b"\n"), strict=False), 1)
    return blanked, {number: line.strip() for number, (line, left) in lines if line.strip() != left.strip()}


def _uncommented(line: int, comment: bytes, delimiter: str) -> Record | None:
    """What a comment would be as a row."""
    record = next(_records(_tidied(comment.lstrip(b"# "), delimiter), delimiter), None)
    return record and Record(line, line, record.cells)


def _refuse_rows_as_comments(comments: dict[int, bytes], first: Record, delimiter: str) -> None:
    """Refuse a comment that could be a row whose first cell is a text such as #A7."""
    for line, comment in comments.items():
        row = None if comment.startswith(b"# ") else _uncommented(line, comment, delimiter)
        if row and len(row.cells) == len(first.cells) and any(map(numeric, row.cells[1:])):
            struck_out = numeric(row.cells[0]) and numeric(first.cells[0])
            if not struck_out:
                raise InputError(f"line {line} may be a comment or a row; pass --comments or --no-comments")


def _without_footer(content: bytes, rows: int) -> bytes:
    """The content without so many of its last lines. Those with only blanks and delimiters do not count."""
    end = len(content)
    while rows and end > 0:
        start = content.rfind(b"\n", 0, end)
        rows -= bool(content[start + 1 : end].strip(_DELIMITERS.encode()))
        end = max(start, 0)
    return content[:end]


def _tidied(content: bytes, delimiter: str) -> bytes:
    """Columns that are aligned with spaces, with one space between cells."""
    return re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", content)) if delimiter == " " else content


def _is_empty(column: Any) -> bool:
    return not pc.any(pc.not_equal(column, "")).as_py()


def _after(content: bytes, lines: int) -> bytes:
    return b"".join(content.split(b"\n", lines)[lines:])


def _records(content: bytes, delimiter: str, after: int = 0, strict: bool = False) -> Iterator[Record]:
    """The records after a line that are not blank. Only a few are read this way, unless a mistake must be found."""
    lines, last = map(bytes.decode, BytesIO(content)), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if last >= after and any(cells := [cell.strip() for cell in cells]):
                yield Record(last + 1, reader.line_num, cells)
            last = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {last + 1} cannot be read as CSV, perhaps for a stray quote: {error}") from None


def _delimiter(content: bytes) -> str:
    """The first delimiter that stands outside quotes in half of the first lines with a value."""
    lines = islice((line for line in BytesIO(content) if re.search(rb"(?i)\d|true|false", line)), _SAMPLE)
    bare = [re.sub(rb'"[^"]*"', b"_", line).strip() for line in lines]
    return next((mark for mark in _DELIMITERS if 2 * sum(mark.encode() in line for line in bare) > len(bare)), ";")


def _one_column(head: list[Record], decimal: str | None) -> bool:
    """Whether lines such as 1,05 give a sign that their comma is a decimal mark."""
    lines = [",".join(record.cells) for record in head]
    numbers = all(re.fullmatch(r"[-+]?\d+,\d+", line) for line in lines)
    return numbers and (decimal == "," or any(re.search(r",0\d", line) for line in lines))


def _columns(body: bytes, delimiter: str, width: int) -> list[Any]:
    """Every cell as text, without the blank lines."""
    names = list(map(str, range(width)))
    return pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f'{delimiter} \t"') else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _without_empty_rows(columns: list[Any]) -> list[Any]:
    filled = pa.scalar(False)
    for column in columns:
        filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        if pc.all(filled).as_py():
            return columns
    # A spreadsheet writes a blank row this way, and pandas a row of missing values.
    empty = np.flatnonzero(pc.invert(filled))
    message = f"rows whose cells are all empty are left out: {len(empty):,}, starting with row {empty[0] + 1:,}"
    warnings.warn(message, stacklevel=4)
    return [column.filter(filled) for column in columns]


def _decimal(columns: list[Any], delimiter: str) -> str:
    """The decimal mark, from the cells that can be read in only one way."""
    doubtful = None
    for column in map(pc.utf8_trim_whitespace, columns):
        marked = pc.filter(column, pc.match_substring_regex(column, r"^[-+−]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?$"))
        if len(plain := pc.filter(marked, pc.invert(pc.match_substring_regex(marked, _GROUPED)))):
            return "," if "," in plain[0].as_py() else "."
        if len(marked):
            doubtful = doubtful or marked[0].as_py()
    if doubtful and ("," in doubtful or delimiter != ","):
        mark = "," if "," in doubtful else "."
        raise InputError(f"{doubtful!r} may have decimals or thousands; pass --decimal '{mark}' or remove the marks")
    return "."
