"""What programs write around a table's data: totals below it, and row numbers beside it. Neither may be played."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.readers.table import Table

_TOTAL = r"^(.+ )?(sub-?)?totals?:?( \(.*\))?$"
# Any of these may be a category too, if it also stands in other rows.
_SUMMARIES = ("sum", "all", "mean", "average", "median", "std", "min", "max", "count")
_DISPLAY_ERROR = 0.005  # A total and its terms are each written rounded, to three digits or more.
_FEWEST_ROWS = 3  # Fewer rows than this count up, or add up to the next, too often by chance.
_FEWEST_LABELLED_ROWS = 2  # A total is likelier in a table whose rows have names.
_WAY_OUT = "remove it, or leave out the last rows with --skip-footer N; if it is data, pass --skip-footer 0"


def refuse_named_totals(table: Table, dropped: list[int]) -> None:
    """Refuse a row that is called a total, in a column that is not played."""
    for labels in table.row_labels(dropped):
        row = _named_total(pc.utf8_lower(labels))
        if row is not None:
            raise InputError(f"{table.place(row)} is called {labels[row].as_py()!r}, so it may not be data; {_WAY_OUT}")


def _named_total(words: Any) -> int | None:
    """The first row that is called a total, or else the last if it alone is called a summary."""
    totals = pc.match_substring_regex(words, _TOTAL)
    if pc.any(totals).as_py():
        return pc.index(totals, True).as_py()
    last_row = len(words) - 1
    last_word = words[last_row].as_py()
    if last_word.rstrip(":") in _SUMMARIES and pc.index(words, last_word).as_py() == last_row:
        return last_row
    return None


def refuse_sums(table: Table, X: Array, labelled: bool) -> None:
    """Refuse a last or first row that adds up the others. `labelled` is whether it could have a name."""
    if _adds_up(X[:-1], X[-1], labelled):
        raise InputError(f"{table.place(len(X) - 1)} is the sum of the rows above it; {_WAY_OUT}")
    if _adds_up(X[1:], X[0], labelled):
        raise InputError(
            f"{table.place(0)} is the sum of the rows below it; remove it, or if it is data pass --skip-footer 0"
        )


def _adds_up(rows: Array, total: Array, labelled: bool) -> bool:
    if len(rows) < (_FEWEST_LABELLED_ROWS if labelled else _FEWEST_ROWS):
        return False
    if (rows == total).any(axis=0).all():
        return False  # Among a few repeated values, such as -1 and +1, a sum that equals one of them is chance.
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(abs(rows.sum(axis=0) - total).max() <= _DISPLAY_ERROR * abs(total).max())


def refuse_row_numbers(table: Table, first_column: Array) -> None:
    """Refuse pandas' default index where it has lost its empty name: with no header, or after `reset_index`."""
    name = table.names[0] if table.names else None
    counts = len(first_column) >= _FEWEST_ROWS and np.array_equal(first_column, np.arange(len(first_column)))
    if counts and name in (None, "index", "level_0"):
        way_out = "rename it" if name else "pass --no-header"
        raise InputError(f"column 1 numbers the rows from 0; pass --drop 1, or if it is a feature {way_out}")
