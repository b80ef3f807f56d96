"""Which row of a delimited file names its columns. A row that could be either names or data is refused."""

import re
from itertools import takewhile

import numpy as np

from regretlab.convex.errors import InputError
from regretlab.readers.lines import Record
from regretlab.readers.table import BOOLEANS, MISSING, NUMBER, bare_name

_LONG_RUN = 5  # Only 1 in 60 rows of this many random numbers is in order, rising or falling.
_NOT_FINITE = {*MISSING, "inf", "infinity"}


def numeric(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return bool(re.match(NUMBER, _plain(cell)))


def _plain(cell: str) -> str:
    return cell.replace("−", "-").replace(",", ".")


def find_header(head: list[Record], comment: Record | None, declared: bool | None, asked: list[str]) -> Record | None:
    """The record that names the columns, if any. What stands above it is a title.

    Args:
        head: The file's first records.
        comment: The comment just above them, where NumPy writes the names.
        declared: Whether the first row has names, if the user said so.
        asked: The names and numbers by which the user called columns.
    """
    if not head:
        return None
    names = {bare_name(name) for name in asked if not numeric(name)}
    if comment and not _could_name_columns(comment, head[0], names):
        comment = None

    # What the user said comes first: a column's name, or --header.
    named = next((record for record in head if _has_name(record, names)), None)
    if comment and _has_name(comment, names) and named is None:
        return comment
    if declared is not None:
        names_in_comment = comment and _has_values(head[0]) and _is_data(head[0], head[1:])
        return head[0] if declared and not names_in_comment else comment
    if named:
        place = head.index(named)
        if _has_numbers(named) and _recurs(named, head[place + 1 :], names):
            return comment  # The name is a label, as with --target y on labels y and n.
        _require_title(head[:place], named)
        return named
    return _judge_by_cells(head, comment)


def _could_name_columns(comment: Record, first: Record, names: set[str]) -> bool:
    return len(comment.cells) == len(first.cells) and (_has_name(comment, names) or not _has_numbers(comment))


def _judge_by_cells(head: list[Record], comment: Record | None) -> Record | None:
    """The header, where the user has said nothing about it."""
    first = head[0]
    if not _has_values(first):
        return _row_of_words(head) or comment
    if _is_data(first, head[1:]) or (comment and all(map(numeric, first.cells))):
        return comment
    if not _has_numbers(first):
        return first  # One of its names is "true" or "false".
    raise InputError(f"line {first.first_line} may be data or the columns' names; pass --header or --no-header")


def _has_name(record: Record, names: set[str]) -> bool:
    return any(bare_name(cell) in names for cell in record.cells)


def _has_numbers(record: Record) -> bool:
    return any(map(numeric, record.cells))


def _is_value(cell: str) -> bool:
    return numeric(cell) or cell.casefold() in BOOLEANS


def _has_values(record: Record) -> bool:
    return any(map(_is_value, record.cells))


def _columns(record: Record, below: list[Record]) -> list[tuple[str, list[str]]]:
    """Each cell of a record, with the cells under it."""
    return [(cell, under) for cell, *under in zip(record.cells, *(other.cells for other in below), strict=False)]


def _row_of_words(head: list[Record]) -> Record | None:
    """The fullest of the rows without values at the top, unless it is data."""
    wordy = takewhile(lambda record: not _has_values(record), head)
    header = max(wordy, key=lambda record: sum(map(bool, record.cells)))
    place = head.index(header)
    below = head[place + 1 :]
    if _is_data_without_numbers(header, below):
        return None
    _require_title(head[:place], header)
    _refuse_second_header(header, below)
    return header


def _is_data_without_numbers(record: Record, below: list[Record]) -> bool:
    """Whether a row has a label that recurs, or only missing values where the numbers go."""
    over_values = [cell for cell, under in _columns(record, below) if any(map(_is_value, under))]
    if not over_values:
        return False
    return all(cell.casefold().lstrip("+-") in _NOT_FINITE for cell in over_values) or _recurs(record, below)


def _refuse_second_header(header: Record, below: list[Record]) -> None:
    """Repeated names above a row unlike the rest are how pandas writes two levels of names."""
    names = list(filter(None, header.cells))
    if _repeats(names) and len(below) > 2 and not _written_alike(_columns(below[0], below[1:])):
        way_out = f"if so pass --skip {header.last_line} --header, and if not --header"
        raise InputError(f"line {below[0].first_line} may be a second row of names; {way_out}")


def _repeats(items: list[str] | list[float]) -> bool:
    return len(set(items)) < len(items)


def _written_alike(columns: list[tuple[str, list[str]]]) -> bool:
    """Whether any cell is written as one under it is."""
    return any(_form(cell) in map(_form, under) for cell, under in columns)


def _recurs(record: Record, below: list[Record], among: set[str] | None = None) -> bool:
    """Whether a cell, or one of those `among` these names, appears again further down its column."""
    columns = _columns(record, below)
    return any(cell and cell in under and (among is None or cell.casefold() in among) for cell, under in columns)


def _is_data(first: Record, below: list[Record]) -> bool:
    """Whether a first row with values is surely data: it must be written like the rows below.

    Its words decide, if it has any, as "Date" above dates does. Otherwise its numbers do.
    """
    if not first.cells[0] and below and all(record.cells[0] for record in below):
        return False  # pandas and R leave the corner above the rows' names empty.
    columns = [(cell, under) for cell, under in _columns(first, below) if cell.casefold() not in MISSING]
    words = [(cell, under) for cell, under in columns if not numeric(cell)]
    if words:
        return not below or _written_alike(words)
    numbers = _numbers(first)
    if _repeats(numbers):
        return True  # Names differ.
    if counts_columns([cell for cell, _ in columns]):
        return False
    if _is_axis(numbers) and not all(_is_axis(_numbers(record)) for record in below):
        return False
    return not below or _written_alike(columns)


def counts_columns(cells: list[str]) -> bool:
    """Whether cells are 0, 1, ... or 1, 2, ..., as a data frame's default names are."""
    counting = [str(number) for number in range(len(cells) + 1)]
    return cells == counting[:-1] or (cells == counting[1:] and len(cells) > 1)


def _form(cell: str) -> str:
    """How a cell is written, apart from its value.

    >>> [_form(cell) for cell in ("7", "-42", "2024", "1.5e3", "2 Jan 2024", "Date", "FALSE")]
    ['00', '00', '0000', '0.0', '0 a 0', 'date', 'true']
    """
    if whole := re.fullmatch(r"[-+−]?([0-9]+)", cell):
        padded = len(whole[1]) > 1 and whole[1].startswith("0")  # As a ticker may be, and a count never is.
        return "padded" if padded else "0" * max(len(whole[1]), 2)
    if numeric(cell):
        return "0.0"
    if re.search("[0-9]", cell):
        return re.sub("[0-9]+", "0", re.sub("[A-Za-z]+", "a", cell))
    return "true" if cell.casefold() in BOOLEANS else cell.casefold()


def _numbers(record: Record) -> list[float]:
    return [float(_plain(cell)) for cell in record.cells if numeric(cell)]


def _is_axis(numbers: list[float]) -> bool:
    """Whether numbers run as years or wavelengths do: up in equal steps, or in order for too long to be chance."""
    with np.errstate(all="ignore"):
        steps = np.diff(numbers)
        if len(numbers) >= _LONG_RUN:
            return bool((steps > 0).all() or (steps < 0).all())
        return len(steps) > 1 and steps[0] > 0 and np.allclose(steps, steps[0], atol=0)


def _require_title(above: list[Record], header: Record) -> None:
    for record in above:
        if _has_numbers(record):
            raise InputError(
                f"line {record.first_line} has numbers, but stands above the header on line {header.first_line}; "
                f"if it is no data, pass --skip {header.first_line - 1}"
            )
