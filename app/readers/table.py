"""Columns of any type, turned into checked numbers and labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.games.limits import require_bytes

NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
MISSING: tuple[str, ...] = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "?", ".", "--")
MISSING += ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")  # A spreadsheet's failed formulas.
BOOLEANS = ("false", "true")


@dataclass(frozen=True, eq=False)
class Table:
    """Arrow columns, with their names if the file has any.

    Attributes:
        decimal: The decimal mark of cells that are text.
        line: The line of the file on which a row stands, for rows counted from 0.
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
        index = {name: column[kept] for name, column in self.index.items()}
        return replace(
            self, columns=[column[kept] for column in self.columns], index=index, skipped={"footer_rows": rows}
        )

    def find(self, key: str, option: str) -> int:
        """The column with this name, or else with this number."""
        names, width = self.names or [], len(self.columns)
        numbered = re.fullmatch(r"-?[0-9]+", key) and 1 <= abs(int(key)) <= width
        if numbered and key == "1" and names and _unnamed(names[0]):
            return 0  # In pandas' header ",0,1,2" the index has no other name.
        found = [k for k, name in enumerate(names) if name == key]
        found = found or [k for k, name in enumerate(names) if name.casefold() == key.casefold().lstrip("# ")]
        if len(found) > 1:
            raise InputError(f"{option} {key!r} names columns {found[0] + 1} and {found[1] + 1}; give its number")
        if found:
            return found[0]
        if numbered:
            return int(key) - 1 if int(key) > 0 else width + int(key)
        known = f"its columns are {some(names)}" if names else "it has no header"
        raise InputError(f"{option} {key!r} is not a column: {known}; a number from 1 to {width} will do too")

    def features(self, kept: list[int]) -> Array:
        """The numbers in these columns."""
        if not kept:
            raise InputError("no column is left for the data")
        for k in kept:
            if self.names and _unnamed(self.names[k]):
                raise InputError(
                    f"column {k + 1} has no name; pass --drop {k + 1} if it numbers the rows, "
                    "or --skip if the header is really a title"
                )
        require_room(16 * len(kept) * self.rows)
        return np.column_stack([self.numbers(k) for k in kept])

    def numbers(self, k: int) -> Array:
        """A column in which every cell must be a finite number, or else every cell True or False."""
        values = self._floats(k)
        if np.isnan(values).all():
            truths = pc.index_in(pc.utf8_lower(self._text(k)), pa.array(BOOLEANS))
            values = np.asarray(pc.cast(truths, pa.float64()))
        if not (usable := np.isfinite(values)).all():
            self._refuse(k, int(np.argmin(usable)), bool(np.isnan(values).all()))
        return values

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

    def targets(self, k: int, labels: bool | None, positive: str | None) -> tuple[Array, dict[str, int] | None]:
        """A column of targets, and for labels the sign that each class was given."""
        numeric = np.isfinite(self._floats(k)).any()
        if positive is None and (labels is False or (labels is None and numeric)):
            return self.numbers(k), None
        values = self.numbers(k) if numeric else self._words(k, positive)
        classes = np.unique(values).tolist()
        shown = [f"{name:.15g}" if numeric else name for name in classes]
        if positive is not None:
            chosen = float(positive) if numeric and re.match(NUMBER, positive) else positive.casefold()
            if chosen not in classes:
                raise InputError(f"--positive {positive!r} is not among the labels, which are {some(shown)}")
        elif set(classes) <= {-1, 1} or set(classes) <= {0, 1}:
            chosen = 1
        elif classes == ["+", "-"]:
            chosen = "+"
        elif len(classes) == 2:
            chosen = classes[1]
        else:
            raise InputError(
                f"{self._column(k)} must hold two classes, but holds {len(classes)}: {some(shown)}; "
                "--positive LABEL sets one against the rest"
            )
        signs = {text: 1 if name == chosen else -1 for text, name in zip(shown, classes, strict=True)}
        return np.where(values == chosen, 1.0, -1.0), signs

    def _floats(self, k: int) -> Array:
        """NaN where a cell is not a number."""
        column, types = self.columns[k], pa.types
        if not any(test(column.type) for test in (types.is_integer, types.is_floating, types.is_boolean)):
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

    def _words(self, k: int, positive: str | None) -> Array:
        words = np.array([word.casefold() for word in self._text(k).to_pylist()], dtype=object)
        missing = [word for word in MISSING if not positive or word != positive.casefold()]  # "none" may be a class.
        if (absent := np.isin(words, missing)).any():
            self._refuse(k, int(np.argmax(absent)), False)
        return words

    def _refuse(self, k: int, row: int, no_numbers: bool) -> NoReturn:
        cell, place = self._text(k)[row].as_py(), self.place(row, k)
        advice = "; if the last row is not data, pass --skip-footer 1" if 0 < row == self.rows - 1 else ""
        if cell.casefold() in MISSING:
            raise InputError(f"{place}: the value is missing{f' ({cell!r})' if cell else ''}{advice}")
        if re.fullmatch(r"[-+]?\d*[.,'\s][\d.,'\s]*\d", cell):
            advice = f"; the decimal mark here is {self.decimal!r} (see --decimal), and digits must not be grouped"
        elif no_numbers:
            key = self.name(k) if str(k + 1) in (self.names or []) else k + 1  # The number may name another column.
            advice = f"; if the column is not a feature, pass --drop {key} or --target {key}"
        elif row == 0 and self.names is None and self.line:
            advice = "; if this row is a header, pass --header"
        raise InputError(f"{place}: {cell[:40]!r} is not a finite number{advice}")

    def _column(self, k: int) -> str:
        return f"column {self.name(k)!r}"


def require_room(size: int) -> None:
    """Refuse a file whose next stage of reading needs more bytes than are free."""
    require_bytes(size, "reading it", "pass a part of the file")


def some(names: Sequence[str | int]) -> str:
    """The first few names, for a message."""
    return ", ".join(repr(name[:40] if isinstance(name, str) else name) for name in names[:8]) + ", ..." * (
        len(names) > 8
    )


def _as_text(column: Any) -> Any:
    return pc.utf8_trim_whitespace(pc.cast(column, pa.string())).fill_null("")


def _unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name))
