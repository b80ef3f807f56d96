"""The lines of a delimited text: its records, and the comments, top lines and footer that are not among them.

A line that is left out becomes blank, so that the others keep their numbers. Lines count from 1.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from typing import NamedTuple

from regretlab.convex.errors import InputError
from regretlab.readers.dialect import DELIMITERS
from regretlab.readers.table import FAILED_FORMULAS

_FAILED_FORMULA = "|".join(map(re.escape, FAILED_FORMULAS))
# A quoted cell is matched too, so that a line inside one is not taken for a comment.
_QUOTED_OR_COMMENT = re.compile(
    rf'"[^"]*"|^ *(?!{_FAILED_FORMULA})(?P<comment>#.*)'.encode(), re.MULTILINE | re.IGNORECASE
)


class Record(NamedTuple):
    """A row's cells, and its first and last line. A quoted cell may span several lines."""

    first_line: int
    last_line: int
    cells: list[str]


@dataclass(frozen=True)
class Text:
    """UTF-8 text with exactly one delimiter between cells."""

    content: bytes
    delimiter: str

    @classmethod
    def tidied(cls, content: bytes, delimiter: str) -> "Text":
        """Where columns are aligned with spaces, leave one space between cells."""
        if delimiter == " ":
            content = re.sub(rb"[ \t]+", b" ", content)
            content = re.sub(rb"(?m)^ | $", b"", content)
        return cls(content, delimiter)

    def records(self, after: int = 0, strict: bool = False) -> Iterator[Record]:
        """The records after a line that are not blank. This is slow, so it is for the first few, and for mistakes."""
        lines = map(bytes.decode, BytesIO(self.content))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        lines_read = 0
        try:
            for padded in reader:
                cells = [cell.strip() for cell in padded]
                if lines_read >= after and any(cells):
                    yield Record(lines_read + 1, reader.line_num, cells)
                lines_read = reader.line_num
        except csv.Error as error:
            cause = f"cannot be read as CSV, perhaps for a stray quote: {error}"
            raise InputError(f"line {lines_read + 1} {cause}") from None

    def line_of(self, row: int, after: int) -> int:
        """Where a record starts. Rows count from 0, after the line given."""
        return next(islice(self.records(after), row, None)).first_line


def below(content: bytes, line: int) -> bytes:
    """What follows a line."""
    return b"".join(content.split(b"\n", line)[line:])


def without_top(content: bytes, lines: int) -> bytes:
    """The content with so many of its first lines blank."""
    if lines and lines > content.count(b"\n"):
        raise InputError(f"--skip {lines} leaves no rows")
    return b"\n" * lines + below(content, lines)


def without_comments(content: bytes) -> tuple[bytes, dict[int, bytes]]:
    """The content with its comment lines blank, and those lines by number."""
    if b"#" not in content:
        return content, {}
    blanked = _QUOTED_OR_COMMENT.sub(lambda match: b"" if match["comment"] else match[0], content)
    pairs = enumerate(zip(BytesIO(content), BytesIO(blanked + b"\n"), strict=False), 1)
    return blanked, {number: before.strip() for number, (before, after) in pairs if before.strip() != after.strip()}


def without_footer(content: bytes, rows: int) -> bytes:
    """The content without so many of its last lines. Those with only blanks and delimiters do not count."""
    end = len(content)
    while rows and end > 0:
        newline = content.rfind(b"\n", 0, end)
        if content[newline + 1 : end].strip(DELIMITERS.encode()):
            rows -= 1
        end = max(newline, 0)
    return content[:end]


def comment_as_record(line: int, comment: bytes, delimiter: str) -> Record | None:
    """What a comment would be as a row."""
    record = next(Text.tidied(comment.lstrip(b"# "), delimiter).records(), None)
    return None if record is None else Record(line, line, record.cells)
