"""Exponents in T: fitted to a sweep, and as the proved bounds have them."""

from math import inf, nan, sqrt
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from regretlab.analysis.expectation import seeds_matter
from regretlab.analysis.sweeps.grid import SERIES, Cell
from regretlab.analysis.sweeps.measure import MEASURES, QUANTITIES
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError

_CENTRED = ("IOL", "COMiD", "MirrorDescent")


def theory_exponent(algorithm: str, quantity: str, p: float, q: float) -> float:
    """The exponent of T in the proved bound, for delta = t^-p and eta = T^-q (for RDA, beta = t^q).

    It is for the worst convex Lipschitz losses on a bounded set, from the regularizer's minimum; p is infinite
    for exact updates. Errors accumulate for the learners centred on w_t, whose exponent needs a Euclidean R.

    >>> theory_exponent("IOL", "regret", 1, 0.5), theory_exponent("IOL", "regret", 1, 0.25)
    (1.0, 0.75)
    """
    if algorithm not in (*_CENTRED, "FTRL", "RDA") or not (p >= 0 and 0 <= q <= 1):
        return nan
    # The total distance from the exact updates, and the errors' total on the scale of the losses.
    drift = max(1 - (p + q if algorithm == "RDA" else p) / 2, 0)
    errors = 1 - p if algorithm == "RDA" else 1 - p + q
    if algorithm in _CENTRED:
        forward = regret = drift + q
    else:
        forward, regret = max(q, min(errors, drift) if algorithm == "FTRL" else errors), max(q, drift)
    exponent = {"regret": max(regret, 1 - q), "forward_regret": forward, "stability": max(1 - q, drift)}[quantity]
    return float(min(exponent, 1))


def finished(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a sweep's table that have results."""
    needed = [*Cell._fields, *MEASURES]
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"this needs a table from sweep, not a {type(table).__name__}")
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"this needs a table from sweep, but this one has no column {missing[0]!r}")
    # Read back from a file, a label such as 0.1 is a number, and one such as None is missing.
    games = table[table.error.isna()]
    return games.assign(**{column: games[column].map(str) for column in SERIES})


def posed(games: pd.DataFrame) -> pd.Series:
    """For each finished game, whether its learner posed a subproblem. If not, delta played no part in it."""
    return games.largest_gap.notna()


def fit_rates(table: pd.DataFrame, confidence: float = 0.95) -> pd.DataFrame:
    """Fit c T^exponent to the regret, forward regret and stability of each series of a sweep.

    The fit is least squares of the log of the mean over seeds against log T. Its interval, `low` to `high`, is
    the wider of two: from the scatter about the line, and from leaving out one seed at a time. Seeds that
    change nothing count as one, so with two horizons they give no interval. It does not cover the bias from
    lower-order terms. A series with one horizon, or a mean that is not positive, has no fit.

    `theory` is `theory_exponent` at the series' `p` and `q`. It is given where both schedules are powers of
    t or of T, and a proved bound applies. `p` is NaN for a learner that posed no subproblem.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}")
    rows, cells = [], finished(table).drop_duplicates([*Cell._fields, *QUANTITIES])
    if cells.duplicated(list(Cell._fields)).any():
        raise InputError("two different games have the same labels, rounds and seed; give each entry its own label")
    for labels, games in cells.groupby(SERIES, sort=False):
        algorithm = games.algorithm.iloc[0] if games.algorithm.nunique() == 1 else ""
        p = inf if (games.mean_delta == 0).all() else 0 - _exponent(games, "delta")
        p = p if posed(games).any() else nan
        q = _exponent(games, "rate") * (1 if algorithm == "RDA" else -1) + 0
        covered = algorithm not in _CENTRED or p == inf or (games.regularizer == "Euclidean").all()
        (T, row), (seeds, column) = (np.unique(games[name], return_inverse=True) for name in ("rounds", "seed"))
        for quantity in QUANTITIES:
            values = np.full((len(T), len(seeds)), nan)
            values[row, column] = games[quantity]
            exponent, margin = _fit(np.log(T.astype(float)), values, confidence)
            proved = covered and games[f"{quantity}_bound"].notna().all()
            theory = theory_exponent(algorithm, quantity, p, q) if proved else nan
            fit = exponent, exponent - margin, exponent + margin, theory
            rows.append((*labels, quantity, *fit, len(values), algorithm, p, q))
    columns = ["quantity", "exponent", "low", "high", "theory", "horizons", "algorithm", "p", "q"]
    return pd.DataFrame(rows, columns=[*SERIES, *columns])


def _exponent(games: pd.DataFrame, schedule: str) -> float:
    """The a for which a schedule is c t^a or c T^a in all these games, if there is one."""
    powers, last = games[f"{schedule}_power"], games[f"last_{schedule}"].to_numpy(float)
    if powers.isna().any() or powers.nunique() > 1 or games.rounds.nunique() < 2:
        return nan
    x, y = np.log(games.rounds.to_numpy(float)), np.log(last)
    a, intercept = np.polyfit(x, y, 1)
    # A default rate depends on the losses' L, which moves a little with T.
    fits = abs(intercept + a * x - y).max() < 0.05 and (powers.iloc[0] == 0 or abs(a - powers.iloc[0]) < 0.01)
    return float(powers.iloc[0] or round(a, 6)) if fits else nan


def _fit(x: Array, values: Array, confidence: float) -> tuple[float, float]:
    """The slope and its margin, for values with a row for each horizon and a column for each seed."""

    def line(columns: Array) -> Any:
        means = np.ma.masked_invalid(columns).mean(axis=1).filled(nan)
        return stats.linregress(x, np.log(means)) if len(x) > 1 and (means > 0).all() else None

    def quantile(freedom: int) -> float:
        return stats.t.ppf((1 + confidence) / 2, freedom)

    if (whole := line(values)) is None:
        return nan, nan
    margins, seeds = [], values.shape[1]
    if len(x) > 2:
        margins.append(quantile(len(x) - 2) * np.nan_to_num(whole.stderr))
    if seeds_matter(values):
        # One seed's games share their first rounds, so their errors need not show as scatter.
        others = [line(np.delete(values, seed, axis=1)) for seed in range(seeds)]
        spread = inf if None in others else np.std([other.slope for other in others])
        margins.append(quantile(seeds - 1) * sqrt(seeds - 1) * spread)
    return float(whole.slope), float(max(margins, default=nan))
