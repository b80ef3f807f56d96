"""The columns that a user's conjecture adds to a sweep's table, each a field of its `Check`."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from regretlab.analysis.bounds import Bound, Check
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.bounds.quantities import NAMED
from regretlab.convex.errors import InputError

_FIELDS = ("quantity", "measured", "bound", "ratio", "status")


def for_sweep(conjectures: Iterable[Bound]) -> tuple[Bound, ...]:
    """The conjectures, unless one would overwrite a column such as `regret_bound`."""
    own = checked_conjectures(conjectures)
    if taken := {bound.name for bound in own} & {quantity.name for quantity in NAMED}:
        raise InputError(f"a sweep's conjecture cannot be named {min(taken)!r}, which is the name of a quantity")
    return own


def columns_of(check: Check) -> dict[str, Any]:
    return {f"{check.name}_{field}": getattr(check, field) for field in _FIELDS}


def conjectures_in(table: pd.DataFrame, quantity: str | None = None) -> list[str]:
    """The names of those that were checked in some of these games, on this quantity or on any."""
    stems = [column.removesuffix("_status") for column in map(str, table.columns) if column.endswith("_status")]
    names = [name for name in stems if all(f"{name}_{field}" in table for field in _FIELDS)]
    about = {name: set(table[f"{name}_quantity"].dropna()) for name in names}
    return [name for name in names if about[name] and quantity in (None, *about[name])]
