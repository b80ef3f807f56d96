"""Values and tables as text, for a reader and for a spreadsheet."""

from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pandas as pd

MISSING = "–"


def shown(value: Any) -> str:
    """A value as a reader wants it: four digits, and a dash for a missing one.

    >>> shown(524288), shown(20345.67), shown(1 / 3), shown(float("nan"))
    ('524,288', '20,346', '0.3333', '–')
    """
    if pd.isna(value):
        return MISSING
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, Integral) or 1e3 <= abs(float(value)) < 1e9 else f"{value:.4g}"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write a table. A text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell

    texts = {name: table[name].map(inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    # With this line ending, a carriage return inside a text is quoted too.
    table.assign(**texts).rename(columns=inert).to_csv(path, index=False, lineterminator="\r\n")
