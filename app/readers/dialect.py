"""How a delimited text is written: what the user says, its delimiter, and its decimal mark."""

import re
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import Any

import pyarrow.compute as pc

from regretlab.convex.errors import InputError

DELIMITERS = "\t;|, "  # A comma or a space may stand inside a cell, so they come last.
SAMPLE_ROWS = 50  # The delimiter and the header are judged on so many rows.

_VALUE = re.compile(rb"\d|true|false", re.IGNORECASE)
_QUOTED = re.compile(rb'"[^"]*"')
_WITH_DECIMAL_COMMA = re.compile(rb"[-+]?\d+,\d+([eE][-+]?\d+)?")
_WITH_MARK = r"^[-+−]?[0-9]*[.,][0-9]+([eE][-+]?[0-9]+)?$"
_MAYBE_GROUPED = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"  # 1,234 is a thousand to some and one to others.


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


def find_delimiter(content: bytes) -> str:
    """The first of DELIMITERS that stands outside quotes in most of the first lines with a value.

    `csv.Sniffer` and its like choose the delimiter that gives rows of equal length. In a file with a short row that
    is a wrong one, which can hide the mistake: they split "Week 1,5", "Week 2" and "Week 3,7" at the space.
    """
    sample = islice(filter(_VALUE.search, BytesIO(content)), SAMPLE_ROWS)
    lines = [_QUOTED.sub(b"_", line).strip() for line in sample]
    candidates = DELIMITERS.replace(",", "") if _commas_are_decimal_marks(lines) else DELIMITERS
    for delimiter in candidates:
        if sum(delimiter.encode() in line for line in lines) > len(lines) / 2:
            return delimiter
    return ";"  # There is one column, and this splits no number.


def _commas_are_decimal_marks(lines: list[bytes]) -> bool:
    """Whether every comma is in a number between spaces, and some line has several, as "1,5 2,5" does."""
    words = (word for line in lines for word in line.split() if b"," in word)
    return all(map(_WITH_DECIMAL_COMMA.fullmatch, words)) and any(line.count(b",") > 1 for line in lines)


def refuse_split_decimals(rows: list[list[str]], decimal: str | None) -> None:
    """Refuse rows without a row of names that were split at their one comma, if it seems a decimal mark."""
    lines = [",".join(cells) for cells in rows]
    # No whole number starts with 0, and no name ends in a negative number.
    hinted = decimal == "," or any(re.search(r",0\d|\s-\d+,", line) for line in lines)
    if hinted and all(re.fullmatch(r"[-+]?\d+,\d+", line) for line in lines):
        raise InputError("it may be one column with decimal commas; if so pass --delimiter ';', and if not ','")
    if hinted and all(re.fullmatch(r".+ [-+]?\d+,\d+", line) for line in lines):
        raise InputError("it may have decimal commas, and spaces between cells; if so pass --delimiter ' ', if not ','")


def find_decimal(columns: list[Any], delimiter: str) -> str:
    """The decimal mark, from the first cell that can be read in only one way."""
    doubtful = None
    for column in map(pc.utf8_trim_whitespace, columns):
        marked = column.filter(pc.match_substring_regex(column, _WITH_MARK))
        certain = marked.filter(pc.invert(pc.match_substring_regex(marked, _MAYBE_GROUPED)))
        if len(certain):
            return _mark(certain[0].as_py())
        if len(marked) and doubtful is None:
            doubtful = marked[0].as_py()
    # Where commas stand between cells, nobody groups digits with points.
    if doubtful is None or (_mark(doubtful) == "." and delimiter == ","):
        return "."
    way_out = f"pass --decimal '{_mark(doubtful)}' or remove the marks"
    raise InputError(f"{doubtful!r} may have decimals or thousands; {way_out}")


def _mark(number: str) -> str:
    return "," if "," in number else "."
