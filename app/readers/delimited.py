"""CSV and TSV: where the data starts, and how its numbers are written. Arrow does the parsing."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice, takewhile
from typing import Any, NamedTuple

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
    content = b"\n" * layout.skip + _after(content, layout.skip)
    delimiter = layout.delimiter or _delimiter(content)
    if delimiter == " ":
        content = re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]+", b" ", content))
    head = list(islice(_records(content, delimiter), _SAMPLE))
    header = _header(head, layout.header, asked)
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


def _records(content: bytes, delimiter: str) -> Iterator[_Record]:
    """The records that are not blank. Only the first few are read this way, unless a mistake must be found."""
    reader, last = csv.reader(map(bytes.decode, BytesIO(content)), delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield _Record(last + 1, reader.line_num, cells)
            last = reader.line_num
    except csv.Error as error:
        raise InputError(f"line {last + 1} cannot be read as CSV: {error}") from None


def _delimiter(content: bytes) -> str:
    """The first delimiter that stands outside quotes in half of the first lines with a digit."""
    lines = islice((line for line in BytesIO(content) if re.search(rb"\d", line)), _SAMPLE)
    bare = [re.sub(rb'"[^"]*"', b"_", line).strip() for line in lines]
    return next((mark for mark in _DELIMITERS if 2 * sum(mark.encode() in line for line in bare) > len(bare)), ";")


def _numeric(cell: str) -> bool:
    return bool(re.match(NUMBER, cell.replace("−", "-").replace(",", ".")))


def _header(head: list[_Record], declared: bool | None, asked: list[str]) -> _Record | None:
    """The record that names the columns. What stands above it is a title."""
    if declared is not None or not head:
        return head[0] if declared and head else None
    names = {name.casefold() for name in asked if not _numeric(name)}
    for place, record in enumerate(head):
        if names & {cell.casefold() for cell in record.cells}:
            _require_title(head[:place], record)
            return record
    wordy = list(takewhile(lambda record: not any(map(_numeric, record.cells)), head))
    first, width = head[0], len(head[0].cells)
    if not wordy:
        counts = [[str(k) for k in range(base, base + width)] for base in (0, 1)]
        if width > 1 and first.cells in counts:
            raise InputError(f"line {first.first} may be data or the columns' numbers; pass --header or --no-header")
        return None
    header = max(wordy, key=lambda record: sum(map(bool, record.cells)))
    below = (record.cells for record in head if record.first > header.first)
    columns = list(zip(header.cells, *below, strict=False))
    # A row without numbers is data all the same if it has a label, or only missing values where the numbers go.
    above_numbers = [name.casefold().lstrip("+-") for name, *cells in columns if any(map(_numeric, cells))]
    if above_numbers and (
        set(above_numbers) <= {*MISSING, "inf", "infinity"} or any(name and name in cells for name, *cells in columns)
    ):
        return None
    _require_title(head[: head.index(header)], header)
    return header


def _require_title(above: list[_Record], header: _Record) -> None:
    for record in above:
        if any(map(_numeric, record.cells)):
            raise InputError(
                f"line {record.first} has numbers, but stands above the header on line {header.first}; "
                f"if it is no data, pass --skip {header.first - 1}"
            )


def _columns(body: bytes, delimiter: str, width: int) -> list[Any]:
    """Every cell as text, without the blank rows."""
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(f'{delimiter} \t"') else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    filled = pa.scalar(False)
    for column in table.columns:
        filled = pc.or_(filled, pc.not_equal(pc.utf8_trim_whitespace(column), ""))
        if pc.all(filled).as_py():
            return table.columns
    return table.filter(filled).columns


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
