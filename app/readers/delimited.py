"""CSV and TSV: where the data starts, and how its numbers are written. Arrow does the parsing."""

import csv
import re
import warnings
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice, takewhile
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from regretlab.convex.errors import InputError
from regretlab.readers.table import MISSING, NUMBER, Table

_DELIMITERS = "\t;|, "  # A comma or a space may stand inside a cell, so they come last.
_SAMPLE = 50
_GROUPED = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 is a thousand to some and one to others.


@dataclass(frozen=True)
class Layout:
    """How a delimited file is written. What is None is read off the file, unless that leaves a doubt."""

    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip: int = 0

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if type(self.skip) is not int or self.skip < 0:
            raise InputError(f"--skip must be a number of lines, not {self.skip!r}")
        if self.delimiter is not None and (len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'):
            raise InputError(f"--delimiter must be one character, not {self.delimiter!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}")


class _Record(NamedTuple):
    first: int  # Lines count from 1, and a quoted cell may span several.
    last: int
    cells: list[str]


def read_delimited(content: bytes, layout: Layout, asked: list[str]) -> Table:
    """The table in UTF-8 text. `asked` has the names by which the user called columns."""
    if layout.skip and layout.skip > content.count(b"\n"):
        raise InputError(f"--skip {layout.skip} leaves no rows")
    content = b"\n" * layout.skip + _after(content, layout.skip)
    delimiter = layout.delimiter or _delimiter(content)
    if delimiter == " ":
        content = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", content))
    head = list(islice(_records(content, delimiter), _SAMPLE))
    header = _header(head, layout.header, asked)
    if not header and not layout.delimiter and delimiter == "," and _one_column(head, layout.decimal):
        raise InputError("it may be one column with decimal commas; if so pass --delimiter ';', and if not ','")
    start = header.last if header else 0

    def records() -> Iterator[_Record]:
        return (record for record in _records(content, delimiter) if record.first > start)

    if (first := next(records(), None)) is None:
        raise InputError("the file has no rows")
    width = len((header or first).cells)
    if header and len(first.cells) == width + 1 and not first.cells[-1]:
        width += 1  # The rows end in a delimiter, and the header does not.
    try:
        columns = _columns(_after(content, start), delimiter, width)
    except pa.ArrowInvalid as error:
        odd = next((record for record in records() if len(record.cells) != width), None)
        if odd is None:
            raise InputError(f"it cannot be read as CSV: {error}") from None
        raise InputError(
            f"line {odd.first} has {len(odd.cells)} cells, but line {(header or first).first} has {width}; "
            f"the delimiter is taken to be {delimiter!r} (see --delimiter, and --skip for a title)"
        ) from None
    if b'"' in content and (
        any(record.last > record.first for record in head)
        or any(pc.any(pc.match_substring(column, "\n")).as_py() for column in columns)
    ):
        # After a stray quote, Arrow takes the next rows for part of one cell.
        deque(_records(content, delimiter, strict=True), 0)
    columns = _without_empty_rows(columns)
    names = header and [*header.cells, ""][:width]
    while (
        len(columns) > 1
        and not (names and names[len(columns) - 1])
        and not pc.any(pc.not_equal(columns[-1], "")).as_py()
    ):
        columns.pop()  # Delimiters at the end of every line.
    decimal = layout.decimal or _decimal(columns, delimiter)
    return Table(
        columns, names and names[: len(columns)], decimal, lambda row: next(islice(records(), row, None)).first
    )


def _after(content: bytes, lines: int) -> bytes:
    return b"".join(content.split(b"\n", lines)[lines:])


def _records(content: bytes, delimiter: str, strict: bool = False) -> Iterator[_Record]:
    """The records that are not blank. Only the first few are read this way, unless a mistake must be found."""
    lines, last = map(bytes.decode, BytesIO(content)), 0
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Record(last + 1, reader.line_num, cells)
            last = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {last + 1} cannot be read as CSV, perhaps for a stray quote: {error}") from None


def _delimiter(content: bytes) -> str:
    """The first delimiter that stands outside quotes in half of the first lines with a digit."""
    lines = islice((line for line in BytesIO(content) if re.search(rb"\d", line)), _SAMPLE)
    bare = [re.sub(rb'"[^"]*"', b"_", line).strip() for line in lines]
    return next((mark for mark in _DELIMITERS if 2 * sum(mark.encode() in line for line in bare) > len(bare)), ";")


def _one_column(head: list[_Record], decimal: str | None) -> bool:
    """Whether lines such as 1,05 give a sign that their comma is a decimal mark."""
    lines = [",".join(record.cells) for record in head]
    numbers = all(re.fullmatch(r"[-+]?\d+,\d+", line) for line in lines)
    return numbers and (decimal == "," or any(re.search(r",0\d", line) for line in lines))


def _numeric(cell: str) -> bool:
    return bool(re.match(NUMBER, cell.replace("−", "-").replace(",", ".")))


def _header(head: list[_Record], declared: bool | None, asked: list[str]) -> _Record | None:
    """The record that names the columns. What stands above it is a title."""
    if declared is not None or not head:
        return head[0] if declared and head else None
    names = {name.casefold() for name in asked if not _numeric(name)}
    for place, record in enumerate(head):
        if names & {cell.casefold() for cell in record.cells}:
            if any(map(_numeric, record.cells)) and _recurs(record, head[place + 1 :], names):
                return None  # The name is a label, as with --target y on labels y and n.
            _require_title(head[:place], record)
            return record
    wordy = list(takewhile(lambda record: not any(map(_numeric, record.cells)), head))
    if not wordy:
        if _counts(head[0], head[1:]):
            raise InputError(f"line {head[0].first} may be data or the columns' numbers; pass --header or --no-header")
        return None
    header = max(wordy, key=lambda record: sum(map(bool, record.cells)))
    below = head[head.index(header) + 1 :]
    columns = zip(header.cells, *(record.cells for record in below), strict=False)
    # A row without numbers is data all the same if it has a label, or only missing values where the numbers go.
    above_numbers = [name.casefold().lstrip("+-") for name, *cells in columns if any(map(_numeric, cells))]
    if above_numbers and (set(above_numbers) <= {*MISSING, "inf", "infinity"} or _recurs(header, below)):
        return None
    _require_title(head[: head.index(header)], header)
    return header


def _recurs(record: _Record, below: list[_Record], among: set[str] | None = None) -> bool:
    """Whether a cell, or one of those `among` these names, appears again further down its column."""
    columns = zip(record.cells, *(other.cells for other in below), strict=False)
    return any(cell and cell in cells and (among is None or cell.casefold() in among) for cell, *cells in columns)


def _counts(first: _Record, below: list[_Record]) -> bool:
    """Whether a row could number the columns: 0, 1, 2, or rising whole numbers such as years over rows without."""

    def whole(record: _Record) -> bool:
        return all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in record.cells)

    numbers = list(map(int, first.cells)) if whole(first) else []
    if len(numbers) < 2 or numbers != sorted(set(numbers)):
        return False
    counting = numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
    return counting or (len(numbers) > 2 and bool(below) and not any(map(whole, below)))


def _require_title(above: list[_Record], header: _Record) -> None:
    for record in above:
        if any(map(_numeric, record.cells)):
            raise InputError(
                f"line {record.first} has numbers, but stands above the header on line {header.first}; "
                f"if it is no data, pass --skip {header.first - 1}"
            )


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
