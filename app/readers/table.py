"""Columns of any type, turned into checked numbers and words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.games.memory import require_bytes

NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
FAILED_FORMULAS = ("#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")  # As spreadsheets write them.
MISSING = ("", "na", "n/a", "<na>", "nan", "null", "none", "nil", "?", ".", "--", *FAILED_FORMULAS)
BOOLEANS = ("false", "true")

_DIGITS_WITH_MARKS = r"[-+]?\d*[.,'\s][\d.,'\s]*\d"  # Such as 1,200.5 and 1 200.
_BYTES_A_FEATURE = 16  # A double in its checked column, and in X.
_SHOWN_NAMES = 8  # A message must fit a line or two.
_SHOWN_CHARACTERS = 40


@dataclass(frozen=True, eq=False)
class Table:
    """Arrow columns, with their names if the file has any. Here rows and columns count from 0.

    Attributes:
        decimal: The decimal mark of cells that are text.
        line: The line of the file on which a row stands.
        header_line: The line on which the names stand.
        index: A data frame's index, by name. It is not among the columns.
        skipped: How many lines or rows of each kind are not among the rows.
    """

    columns: list[Any]
    names: list[str] | None
    decimal: str = "."
    line: Callable[[int], int] | None = None
    header_line: int | None = None
    index: dict[str, Any] = field(default_factory=dict)
    skipped: dict[str, int] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def without_last(self, rows: int) -> "Table":
        """All but so many rows."""
        kept = slice(max(self.rows - rows, 0))
        columns = [column[kept] for column in self.columns]
        index = {name: column[kept] for name, column in self.index.items()}
        return replace(self, columns=columns, index=index, skipped={"footer_rows": rows})

    def find(self, key: str, option: str) -> int:
        """The column with this name, or else with this number from 1."""
        names = self.names or []
        width = len(self.columns)
        if key == "1" and names and unnamed(names[0]):
            return 0  # In pandas' header ",0,1,2" the index has no other name.
        found = [k for k, name in enumerate(names) if name == key]
        found = found or [k for k, name in enumerate(names) if name.casefold() == bare_name(key)]
        if len(found) > 1:
            raise InputError(f"{option} {key!r} names columns {found[0] + 1} and {found[1] + 1}; give its number")
        if found:
            return found[0]
        number = int(key) if re.fullmatch(r"-?[0-9]+", key) else 0
        if 1 <= abs(number) <= width:
            return number - 1 if number > 0 else width + number
        known = f"its columns are {first_few(names)}" if names else "it has no header"
        raise InputError(f"{option} {key!r} is not a column: {known}; a number from 1 to {width} will do too")

    def features(self, kept: list[int]) -> Array:
        """The numbers in these columns."""
        if not kept:
            raise InputError("no column is left for the data")
        for k in kept:
            if self.names and unnamed(self.names[k]):
                raise InputError(
                    f"column {k + 1} has no name; pass --drop {k + 1} if it numbers the rows, "
                    "or --skip if the header is really a title"
                )
        require_room(_BYTES_A_FEATURE * len(kept) * self.rows)
        return np.column_stack([self.numbers(k) for k in kept])

    def numbers(self, k: int) -> Array:
        """A column in which every cell must be a finite number, or else every cell True or False."""
        values = self._floats(k)
        if np.isnan(values).all():
            truths = pc.index_in(pc.utf8_lower(self._text(k)), pa.array(BOOLEANS))
            values = np.asarray(pc.cast(truths, pa.float64()))
        bad = ~np.isfinite(values)
        if bad.any():
            self._refuse(int(bad.argmax()), k, no_numbers=bool(np.isnan(values).all()))
        return values

    def has_numbers(self, k: int) -> bool:
        """Whether any cell of a column is a finite number."""
        return bool(np.isfinite(self._floats(k)).any())

    def words(self, k: int, present: str | None) -> Array:
        """A column in lower case, in which no cell may be missing. The word `present` never is, even if "none"."""
        words = np.array([word.casefold() for word in self._text(k).to_pylist()], dtype=object)
        missing = [word for word in MISSING if not present or word != present.casefold()]
        bad = np.isin(words, missing)
        if bad.any():
            self._refuse(int(bad.argmax()), k, no_numbers=False)
        return words

    def row_labels(self, among: list[int]) -> list[Any]:
        """As text, the index and those of these columns that could name the rows: words and dates."""
        kinds = pa.types.is_string, pa.types.is_large_string, pa.types.is_dictionary, pa.types.is_temporal
        columns = [*self.index.values(), *(self.columns[k] for k in among)]
        return [_as_text(column) for column in columns if any(test(column.type) for test in kinds)]

    def name(self, k: int) -> str | int:
        """A column's name, or else its number from 1."""
        return self.names[k] if self.names and self.names[k] else k + 1

    def place(self, row: int, k: int | None = None) -> str:
        """A row, or a cell, in words."""
        words = f"row {row + 1}" + (f" (line {self.line(row)})" if self.line else "")
        return words if k is None else f"{words}, {self._column(k)}"

    def _floats(self, k: int) -> Array:
        """NaN where a cell is not a number."""
        column = self.columns[k]
        kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean
        if not any(test(column.type) for test in kinds):
            column = pc.replace_substring(self._text(k), "−", "-")
            if self.decimal == ",":  # A point is then no part of a number.
                column = pc.replace_substring(pc.replace_substring(column, ".", "_"), ",", ".")
            column = pc.if_else(pc.match_substring_regex(column, NUMBER), column, None)
        return np.asarray(pc.cast(column, pa.float64(), safe=False))

    def _text(self, k: int) -> Any:
        try:
            return _as_text(self.columns[k])
        except pa.ArrowException:
            raise InputError(f"{self._column(k)} holds {self.columns[k].type}, not numbers") from None

    def _refuse(self, row: int, k: int, no_numbers: bool) -> NoReturn:
        """Refuse a cell, with the likeliest way out. `no_numbers` is whether its whole column has none."""
        cell = self._text(k)[row].as_py()
        advice = "; if the last row is not data, pass --skip-footer 1" if 0 < row == self.rows - 1 else ""
        if cell.casefold() in MISSING:
            written = f" ({cell!r})" if cell else ""
            raise InputError(f"{self.place(row, k)}: the value is missing{written}{advice}")
        if re.fullmatch(_DIGITS_WITH_MARKS, cell):
            advice = f"; the decimal mark here is {self.decimal!r} (see --decimal), and digits must not be grouped"
        elif no_numbers:
            key = self.name(k) if str(k + 1) in (self.names or []) else k + 1  # The number may name another column.
            advice = f"; if the column is not a feature, pass --drop {key} or --target {key}"
        elif row == 0 and self.names is None and self.line:
            advice = "; if this row is a header, pass --header"
        raise InputError(f"{self.place(row, k)}: {cell[:_SHOWN_CHARACTERS]!r} is not a finite number{advice}")

    def _column(self, k: int) -> str:
        return f"column {self.name(k)!r}"


def require_room(size: int) -> None:
    """Refuse a file whose next stage of reading needs more bytes than are free."""
    require_bytes(size, "reading it", "pass a part of the file")


def first_few(names: Sequence[str | int]) -> str:
    """The first few names, for a message."""
    shown = [repr(name[:_SHOWN_CHARACTERS] if isinstance(name, str) else name) for name in names[:_SHOWN_NAMES]]
    if len(names) > _SHOWN_NAMES:
        shown.append("...")
    return ", ".join(shown)


def bare_name(name: str) -> str:
    """A column's name without its case, and without the # that starts a header in a comment."""
    return name.casefold().lstrip("# ")


def _as_text(column: Any) -> Any:
    return pc.utf8_trim_whitespace(pc.cast(column, pa.string())).fill_null("")


def unnamed(name: str) -> bool:
    """Whether a column's name is one that pandas gives an index."""
    return bool(re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name))
