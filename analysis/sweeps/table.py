"""Reading a sweep's table, which may have been saved, filtered or joined to another."""

from math import nan

import pandas as pd

from regretlab.analysis.bounds.family import USUAL
from regretlab.analysis.sweeps.grid import CELL, NO_BUDGET, SERIES
from regretlab.analysis.sweeps.measure import MEASURES
from regretlab.convex.errors import InputError
from regretlab.oracles.conic.solvers import SOLVERS as CONE_SOLVERS

#: The columns that a table saved by the first release lacks, and what they would have held.
_LATER_COLUMNS = {
    "budget": NO_BUDGET,
    "promised": True,
    "solver_seconds": nan,
    "certificate_seconds": nan,
    "variant": USUAL,
}


def checked(table: pd.DataFrame) -> pd.DataFrame:
    """A sweep's table, with every column."""
    needed = [name for name in [*CELL, *MEASURES] if name not in _LATER_COLUMNS]
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"this needs a table from sweep, not a {type(table).__name__}")
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"this needs a table from sweep, but this one has no column {missing[0]!r}")
    table = table.assign(**{name: value for name, value in _LATER_COLUMNS.items() if name not in table})
    # An old table that is joined to a new one has these columns, but empty.
    filled = {name: table[name].mask(table[name].isna(), _LATER_COLUMNS[name]) for name in ("budget", "variant")}
    return table.assign(**filled, promised=table.promised.ne(False))


def finished(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a sweep's table that have results."""
    table = checked(table)
    # Read back from a file, a label such as 0.1 is a number, and one such as None is missing.
    games = table[table.error.isna()]
    return games.assign(**{column: games[column].map(str) for column in SERIES})


def posed(games: pd.DataFrame) -> pd.Series:
    """For each finished game, whether its learner posed a subproblem. If not, delta played no part in it."""
    return games.largest_gap.notna()


def solved_to_delta(games: pd.DataFrame) -> pd.Series:
    """For each finished game, whether its delta describes its errors.

    It does not if nothing was promised, or if a budget or a slow method left an update short of delta. The other
    solvers fall short only where floating point does.
    """
    thorough = (games.budget == NO_BUDGET) & games.solver.isin(["auto", *CONE_SOLVERS])
    return games.promised & (thorough | (games.uncertified == 0))
