"""The sections of a report that vary the horizon."""

from math import inf

import numpy as np
import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.rates import fit_rates, theory_exponent
from regretlab.reporting.figures import Series, chart, name, panels, setting, varying
from regretlab.reporting.page import Plate, Section

_NEAR = 0.05
FIT = ["exponent", "low", "high", "theory"]


def _agreement(fits: pd.DataFrame, what: str) -> list[str]:
    excess = (fits.exponent - fits.theory).dropna()
    if not len(excess):
        return []
    worst = fits.loc[excess.idxmax()]
    counts = f"{(abs(excess) <= _NEAR).sum()} within {_NEAR} of the theory's, {(excess < -_NEAR).sum()} lower"
    sentence = f"Regret exponents {what}: {counts} and {(excess > _NEAR).sum()} higher."
    if excess.max() > _NEAR:
        labels = name(worst, varying(fits, SERIES))
        sentence += f" The furthest above is {labels}: {worst.exponent:.2f} against {worst.theory:.2f}."
    return [sentence]


def listing(fits: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """These columns of the fits, after the labels that tell the rows apart."""
    fixed = {column: fits[column].map("{:.3f}".format).replace("nan", "–") for column in FIT}
    return fits.assign(**fixed)[[*varying(fits, SERIES), *columns]]


def growth(games: pd.DataFrame) -> Section | None:
    """Regret, forward regret and stability against T, with their bounds and exponents."""
    games = games[games.groupby(SERIES).rounds.transform("nunique") > 1]
    if not len(games):
        return None
    games = games.assign(seeds=games.groupby(SERIES).seed.transform("nunique"))
    apart, plates = ["experiment"] if "experiment" in games else [], []
    if not apart and len(games.drop_duplicates(SERIES)) > 4:
        compared = next(column for column in ["learner", *reversed(SERIES)] if games[column].nunique() > 1)
        apart = [column for column in SERIES if column != compared]
    for title, lines in panels(games, apart, [column for column in SERIES if column not in apart]):
        means = {label: rows.groupby("rounds").mean(numeric_only=True) for label, rows in lines.items()}
        for quantity in QUANTITIES:
            series = [
                Series(label, rows.index, rows[quantity], guide=(rows.index, rows[f"{quantity}_bound"]))
                for label, rows in means.items()
            ]
            words = quantity.replace("_", " ")
            # Against log T on a linear axis, even √T would curve upward.
            figure = chart(series, "rounds $T$", words, title=title, guide="least proved bound", span=1.5)
            plates.append(Plate(words.replace(" ", "-"), figure, f"{words.capitalize()} against T{setting(lines)}."))
    fits = fit_rates(games)
    regret = fits[fits.quantity == "regret"]
    exact = regret[regret.p == inf].dropna(subset="exponent")
    findings = _agreement(regret.drop(exact.index), "with approximate updates")
    if len(exact):
        findings.append(f"With exact updates, the highest regret exponent is {exact.exponent.max():.2f}.")
    if len(shares := (games.regret / games.regret_bound)[games.regret_bound > 0]):
        findings.append(f"The regret that comes closest to its proved bound is {shares.max():.1%} of it.")
    note = (
        "Each point is a separate game, or a mean over seeds. The table fits c·T^exponent to the regret, with a 95% "
        "interval from low to high. That needs three horizons, or seeds that change the result. The theory's exponent "
        "is for the worst losses, so a fit may well be lower."
    )
    tables = {"": listing(regret, FIT), "All exponents": listing(fits, ["quantity", *FIT])}
    return Section("Growth with the horizon", findings, plates, note, tables)


def exponents(games: pd.DataFrame) -> Section | None:
    """The regret's exponent against p, for delta = t^-p."""
    last = (
        games.groupby([*SERIES, "rounds"], sort=False).regret.mean().sort_index(level="rounds").groupby(SERIES).last()
    )
    fits = fit_rates(games).query("quantity == 'regret' and p < inf and exponent == exponent")
    # The theory is for the worst case, so each learner is shown with whatever hurt it most.
    fits = fits.join(last.rename("last"), on=SERIES)
    fits = fits.loc[fits.groupby(["learner", "p"], sort=False)["last"].idxmax()]
    fits = fits[fits.groupby("learner").p.transform("size") > 1]
    if not len(fits):
        return None
    plates, findings = [], _agreement(fits, "over all p")
    for _, lines in panels(fits, [], ["learner"]):
        series = []
        for label, rows in lines.items():
            rows = rows.sort_values("p")
            grid = np.linspace(rows.p.min(), rows.p.max(), 241)
            known = rows.theory.notna().all() and np.ptp(rows.q) < 0.01
            curve = [theory_exponent(rows.algorithm.iloc[0], "regret", p, rows.q.iloc[0]) for p in grid]
            series.append(Series(label, rows.p, rows.exponent, (rows.low, rows.high), (grid, curve) if known else None))
            settled = rows.p[(rows.exponent[::-1].cummax()[::-1] <= 0.5 + _NEAR)]
            findings.append(
                f"{label}: the fitted exponent is at most {0.5 + _NEAR} from p = {settled.min():g} on."
                if len(settled)
                else f"{label}: the fitted exponent is still {rows.exponent.iloc[-1]:.2f} at p = {rows.p.max():g}."
            )
        labels = r"$p$, where $\delta_t = t^{-p}$", "exponent of $T$ in the regret"
        figure = chart(series, *labels, guide="theory", linear="xy", joined=False)
        intervals = ", with 95% intervals" if any(rows.low.notna().any() for rows in lines.values()) else ""
        plates.append(Plate("exponents", figure, f"The fitted exponent against p{intervals}."))
    note = (
        "At each p, a learner is shown against the adversary and oracle that gave it the most regret. δ is on the "
        "scale of each learner's own objective, so equal p does not mean equal work. Lower-order terms and "
        "logarithms can put a fit on either side of the theory."
    )
    return Section("How fast must δ fall?", findings, plates, note, {"The fits": listing(fits, ["p", *FIT])})
