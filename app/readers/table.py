"""Columns of any type, turned into checked numbers and labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from regretlab.analysis.limits import require_bytes
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError

NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
MISSING: tuple[str, ...] = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "?", ".", "--")
MISSING += ("#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!")  # A spreadsheet's failed formulas.


@dataclass(frozen=True, eq=False)
class Table:
    """Arrow columns, with their names if the file has any.

    Attributes:
        decimal: The decimal mark of cells that are text.
        line: The line of the file on which a row stands, for rows counted from 0.
    """

    columns: list[Any]
    names: list[str] | None
    decimal: str = "."
    line: Callable[[int], int] | None = None

    def find(self, key: str, option: str) -> int:
        """The column with this name, or else with this number."""
        names, width = self.names or [], len(self.columns)
        found = [k for k, name in enumerate(names) if name == key]
        found = found or [k for k, name in enumerate(names) if name.casefold() == key.casefold()]
        if len(found) > 1:
            raise InputError(f"{option} {key!r} names columns {found[0] + 1} and {found[1] + 1}; give its number")
        if found:
            return found[0]
        if re.fullmatch(r"-?[0-9]+", key) and 1 <= abs(int(key)) <= width:
            return int(key) - 1 if int(key) > 0 else width + int(key)
        known = f"its columns are {_some(names)}" if names else "it has no header"
        raise InputError(f"{option} {key!r} is not a column: {known}; a number from 1 to {width} will do too")

    def without(self, left_out: set[int | None]) -> Array:
        """The numbers in all the other columns."""
        kept = [k for k in range(len(self.columns)) if k not in left_out]
        if not kept or not len(self.columns[0]):
            raise InputError("the file has no rows" if kept else "no column is left for the data")
        for k in kept:
            if self.names and re.fullmatch(r"|Unnamed: \d+", self.names[k]):
                raise InputError(
                    f"column {k + 1} has no name; pass --drop {k + 1} if it numbers the rows, "
                    "or --skip if the header is really a title"
                )
        require_room(16 * len(kept) * len(self.columns[0]))
        return np.column_stack([self.numbers(k) for k in kept])

    def numbers(self, k: int) -> Array:
        """A column in which every cell must be a finite number."""
        values = self._floats(k)
        for row in np.flatnonzero(~np.isfinite(values))[:1]:
            self._refuse(k, int(row), np.isnan(values))
        return values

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
                raise InputError(f"--positive {positive!r} is not among the labels, which are {_some(shown)}")
        elif set(classes) <= {-1, 1} or set(classes) <= {0, 1}:
            chosen = 1
        elif classes == ["+", "-"]:
            chosen = "+"
        elif len(classes) == 2:
            chosen = classes[1]
        else:
            raise InputError(
                f"{self._column(k)} must hold two classes, but holds {len(classes)}: {_some(shown)}; "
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
            return pc.utf8_trim_whitespace(pc.cast(self.columns[k], pa.string())).fill_null("")
        except pa.ArrowException:
            raise InputError(f"{self._column(k)} holds {self.columns[k].type}, not numbers") from None

    def _words(self, k: int, positive: str | None) -> Array:
        words = np.array([word.casefold() for word in self._text(k).to_pylist()], dtype=object)
        missing = [word for word in MISSING if not positive or word != positive.casefold()]  # "none" may be a class.
        for row in np.flatnonzero(np.isin(words, missing))[:1]:
            self._refuse(k, int(row), np.zeros(1, bool))
        return words

    def _refuse(self, k: int, row: int, unreadable: Array) -> NoReturn:
        cell = self._text(k)[row].as_py()
        place = f"row {row + 1}{f' (line {self.line(row)})' if self.line else ''}, {self._column(k)}"
        if cell.casefold() in MISSING:
            raise InputError(f"{place}: the value is missing{f' ({cell!r})' if cell else ''}")
        advice = ""
        if re.fullmatch(r"[-+]?\d*[.,'\s][\d.,'\s]*\d", cell):
            advice = f"; the decimal mark here is {self.decimal!r} (see --decimal), and digits must not be grouped"
        elif unreadable.all():
            advice = f"; if the column is not a feature, pass --drop {k + 1} or --target {k + 1}"
        elif row == 0 and self.names is None and self.line:
            advice = "; if this row is a header, pass --header"
        raise InputError(f"{place}: {cell[:40]!r} is not a finite number{advice}")

    def _column(self, k: int) -> str:
        return f"column {self.names[k]!r}" if self.names and self.names[k] else f"column {k + 1}"


def require_room(size: int) -> None:
    """Refuse a file whose next stage of reading needs more bytes than are free."""
    require_bytes(size, "reading it", "pass a part of the file")


def _some(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:8]) + ", ..." * (len(names) > 8)
