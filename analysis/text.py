"""Numbers and tables as plain text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from io import StringIO
from math import isnan
from typing import Any


def figure(value: float) -> str:
    """A number in a sentence: four digits, or all of its whole part."""
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0.0:.4g}"


def paragraphs(*texts: str) -> str:
    """Those that are not empty, with a blank line between."""
    return "\n\n".join(filter(None, texts))


def notes(verdicts: Iterable[Any]) -> str:
    """Each status and reason once, under the names that share it."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[f"{verdict.status}: {verdict.reason}"].append(verdict.name)
    return "\n".join(f"{', '.join(names)}\n    {note}" for note, names in groups.items())


def number(value: float | None) -> str:
    """A table's cell."""
    if value is None or isnan(value):
        return ""
    return str(value) if isinstance(value, int) else f"{value + 0.0:.6g}"  # Adding 0.0 turns -0 into 0.


def table(header: Sequence[str], rows: Iterable[Sequence[str]], numeric: range) -> str:
    """Plain text in columns, with the `numeric` ones set right."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(name, justify="right" if k in numeric else "left") for k, name in enumerate(header))
    grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        grid.add_row(*row)
    text = StringIO()
    Console(file=text, width=1000, markup=False, emoji=False, color_system=None, force_jupyter=False).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
