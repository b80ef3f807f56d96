"""A market's prices or returns as price relatives: each asset's price over its price one round earlier."""

from typing import Literal, TypeAlias

import numpy as np
import pyarrow.compute as pc

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.readers.table import Table

#: What the numbers are. "unstated" ones must look like relatives.
Quotes: TypeAlias = Literal["prices", "returns", "percent", "relatives", "unstated"]

_LARGEST_USUAL_MOVE = 4  # No asset grows or shrinks by this factor in its typical round.
_LARGEST_USUAL_RETURN = 0.5  # Halfway from where returns lie to where relatives do.
_LEVEL_STEP = 0.5  # Steps between prices are below this share of their distance from 1. For relatives it is √2.
_DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%Y")
# ISO months, ISO times and epoch seconds or milliseconds, whose order is that of their text.
_SORTABLE = r"^(\d{4}-\d\d(-\d\d[ T]\d\d:.*)?|1\d{9}|1\d{12})$"
_SAY_WHICH = "say what they are with --prices, --returns, --percent or --relatives"


def as_relatives(table: Table, kept: list[int], X: Array, quotes: Quotes) -> Array:
    """The relatives of X, which holds the table's columns `kept`. Prices give one row fewer."""

    def refuse(bad: Array, reason: str) -> None:
        if bad.any():
            row, column = map(int, np.argwhere(bad)[0])
            raise InputError(f"{table.place(row, kept[column])}: {X[row, column]:g} {reason}")

    if quotes == "prices":
        refuse(X <= 0, "is not a price, which must be positive")
        if len(X) < 2:
            raise InputError("--prices needs at least two rows, since a round is the move from one to the next")
        if _newest_first(table, [k for k in range(len(table.columns)) if k not in kept]):
            raise InputError("its dates run backward, which would turn every gain into a loss; put the oldest first")
        return X[1:] / X[:-1]
    if quotes == "percent":
        refuse(X < -100, "is not a return in percent, which is at least -100")
        return 1 + X / 100
    if quotes == "returns":
        refuse(X < -1, "is not a return, which is at least -1; for returns in percent pass --percent")
        if (typical := np.median(X)) > _LARGEST_USUAL_RETURN:
            raise InputError(
                f"as a return, the typical value {typical:g} is a gain of {typical:.0%} a round; "
                "pass --relatives, --prices or --percent in place of --returns"
            )
        return 1 + X
    refuse(X < 0, "is not a price relative, which is never negative; for returns pass --returns or --percent")
    if quotes == "unstated" and _look_like_levels(X):
        raise InputError(f"the rows look like price levels, not like relatives (a price over the last); {_SAY_WHICH}")
    return X


def _look_like_levels(X: Array) -> bool:
    """Whether rows stay far from 1, or much nearer to the row before than to 1. Relatives scatter about 1."""
    if X.shape[1] > 1 and (np.count_nonzero(X, axis=1) <= 1).all():
        return False  # A horse race: one winner a row, at any odds.
    logs = np.ma.log(X)  # Zeros are left out.
    far_from_one = abs(logs.mean(axis=0)) > np.log(_LARGEST_USUAL_MOVE)
    if far_from_one.filled(False).any():
        return True
    from_last = abs(logs[1:] - logs[:-1]).filled(0).sum()
    from_one = abs(logs[1:]).filled(0).sum()
    rebased = (X[0] == 1).all()  # Prices that start at 1 take a while to leave it.
    return bool(from_last < from_one * (1 if rebased else _LEVEL_STEP))


def _newest_first(table: Table, dropped: list[int]) -> bool:
    """Whether a column of dates falls, under every usual format that reads it."""
    falls = []
    for labels in table.row_labels(dropped):
        if pc.all(pc.match_substring_regex(labels, _SORTABLE)).as_py():
            falls.append(labels[-1].as_py() < labels[0].as_py())
        days = pc.replace_substring_regex(labels, r"[ T]\d+:.*", "")
        for pattern in _DATE_FORMATS:
            dates = pc.strptime(days, pattern, "s", error_is_null=True)
            if not dates.null_count and dates[-1] != dates[0]:
                falls.append(dates[-1].value < dates[0].value)
    return bool(falls) and all(falls)
