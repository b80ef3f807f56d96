"""Exponents in T: fitted to a sweep, and as the proved bounds have them."""

from collections.abc import Iterator
from math import inf, nan, sqrt
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from regretlab.analysis.bounds.catalogue import GROWTHS
from regretlab.analysis.bounds.family import USUAL, Growth
from regretlab.analysis.expectation import seeds_matter
from regretlab.analysis.sweeps.grid import CELL, SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.table import finished, posed, solved_to_delta
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.regularizers import Euclidean

#: How far the log of a schedule's last value may be from a line in log T. A default rate reads the losses' L, which
#: moves a little with T.
_OFF_THE_LINE = 0.05
#: How far the slope of that line may be from the schedule's own power of t.
_OFF_THE_POWER = 0.01
_RESULTS = ["quantity", "exponent", "low", "high", "theory", "horizons", "algorithm", "variant", "p", "q"]


def _growth(algorithm: str, variant: str) -> Growth | None:
    """The rate that a family of bounds gives the learner that a sweep's table calls by these names."""
    for growth in GROWTHS:
        if growth.variant == variant and any(kind.__name__ == algorithm for kind in growth.learners):
            return growth
    return None


def theory_exponent(algorithm: str, quantity: str, p: float, q: float, variant: str = USUAL) -> float:
    """The exponent of T in the proved bound, for delta = t^-p and eta = T^-q (for RDA, beta = t^q).

    It is for the worst convex Lipschitz losses on a bounded set, from the regularizer's minimum; p is infinite
    for exact updates. Errors accumulate for the learners centred on w_t, whose exponent needs a Euclidean R.
    The other options, such as a ridge, are taken not to change with T. `variant` is the column of a sweep.

    >>> theory_exponent("IOL", "regret", 1, 0.5), theory_exponent("IOL", "regret", 1, 0.25)
    (1.0, 0.75)
    """
    if quantity not in QUANTITIES:
        raise InputError(f"quantity must be one of {', '.join(QUANTITIES)}, not {quantity!r}")
    growth = _growth(algorithm, variant)
    if growth is None or not p >= 0 or (growth.has_rate and not 0 <= q <= 1):
        return nan
    # On a bounded set, no quantity grows faster than T.
    return float(min(getattr(growth.exponents(p, q), quantity), 1))


def fit_rates(table: pd.DataFrame, confidence: float = 0.95) -> pd.DataFrame:
    """Fit c T^exponent to the regret, forward regret and stability of each series of a sweep.

    The fit is least squares of the log of the mean over seeds against log T. Its interval, `low` to `high`, is
    the wider of two: from the scatter about the line, and from leaving out one seed at a time. Seeds that
    change nothing count as one, so with two horizons they give no interval. It does not cover the bias from
    lower-order terms. A series with one horizon, or a mean that is not positive, has no fit.

    `theory` is `theory_exponent` at the series' `p` and `q`. It is given where both schedules are powers of
    t or of T, and a proved bound applies. `p` is NaN for a learner that posed no subproblem, and where
    a budget or a user's solver, rather than delta, decided the errors.
    """
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}")
    cells = finished(table).drop_duplicates([*CELL, *QUANTITIES])
    if cells.duplicated(CELL).any():
        raise InputError("two different games have the same labels, rounds and seed; give each entry its own label")
    rows = [
        dict(zip(SERIES, labels, strict=True)) | fit
        for labels, games in cells.groupby(SERIES, sort=False)
        for fit in _fit_series(games, confidence)
    ]
    return pd.DataFrame(rows, columns=[*SERIES, *_RESULTS])


def _fit_series(games: pd.DataFrame, confidence: float) -> Iterator[dict[str, Any]]:
    """The `_RESULTS` of each quantity, for games that differ only in their horizon and seed."""
    algorithm = games.algorithm.iloc[0] if games.algorithm.nunique() == 1 else ""
    variant = games.variant.iloc[0] if games.variant.nunique() == 1 else ""
    growth = _growth(algorithm, variant)
    p = _delta_exponent(games)
    q = _exponent(games, "rate")
    if not (growth and growth.rising_rate):
        q = 0 - q  # Unlike -q, this leaves no negative zero.
    euclidean = (games.regularizer == Euclidean.__name__).all()
    covered = growth is not None and (p == inf or euclidean or not growth.errors_need_euclidean)

    horizons, row = np.unique(games.rounds, return_inverse=True)
    seeds, column = np.unique(games.seed, return_inverse=True)
    for quantity in QUANTITIES:
        values = np.full((len(horizons), len(seeds)), nan)
        values[row, column] = games[quantity]
        exponent, margin = _fit(np.log(horizons.astype(float)), values, confidence)
        proved = covered and games[f"{quantity}_bound"].notna().all()
        yield {
            "quantity": quantity,
            "exponent": exponent,
            "low": exponent - margin,
            "high": exponent + margin,
            "theory": theory_exponent(algorithm, quantity, p, q, variant) if proved else nan,
            "horizons": len(horizons),
            "algorithm": algorithm,
            "variant": variant,
            "p": p,
            "q": q,
        }


def _delta_exponent(games: pd.DataFrame) -> float:
    """The p of delta = t^-p."""
    if not posed(games).any() or not solved_to_delta(games).all():
        return nan
    return inf if (games.mean_delta == 0).all() else 0 - _exponent(games, "delta")


def _exponent(games: pd.DataFrame, schedule: str) -> float:
    """The a for which a schedule is c t^a or c T^a in all these games, if there is one."""
    powers = games[f"{schedule}_power"]
    if powers.isna().any() or powers.nunique() > 1 or games.rounds.nunique() < 2:
        return nan
    log_T = np.log(games.rounds.to_numpy(float))
    log_last = np.log(games[f"last_{schedule}"].to_numpy(float))
    slope, intercept = np.polyfit(log_T, log_last, 1)
    if not abs(intercept + slope * log_T - log_last).max() < _OFF_THE_LINE:
        return nan
    power_of_t = float(powers.iloc[0])
    if power_of_t == 0:
        return float(round(slope, 6)) + 0.0
    return power_of_t if abs(slope - power_of_t) < _OFF_THE_POWER else nan


def _fit(log_T: Array, values: Array, confidence: float) -> tuple[float, float]:
    """The slope and its margin, for values with a row for each horizon and a column for each seed."""
    horizons, seeds = values.shape

    def line(columns: Array) -> Any:
        means = np.ma.masked_invalid(columns).mean(axis=1).filled(nan)
        return stats.linregress(log_T, np.log(means)) if horizons > 1 and (means > 0).all() else None

    def quantile(freedom: int) -> float:
        return stats.t.ppf((1 + confidence) / 2, freedom)

    if (whole := line(values)) is None:
        return nan, nan
    margins = []
    if horizons > 2:
        margins.append(quantile(horizons - 2) * np.nan_to_num(whole.stderr))
    if seeds_matter(values):
        # The jackknife. One seed's games share their first rounds, so their errors need not show as scatter.
        others = [line(np.delete(values, seed, axis=1)) for seed in range(seeds)]
        spread = inf if None in others else np.std([other.slope for other in others])
        margins.append(quantile(seeds - 1) * sqrt(seeds - 1) * spread)
    return float(whole.slope), float(max(margins, default=nan))
