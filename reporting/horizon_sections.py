"""The sections of a sweep's report that vary the horizon."""

from math import inf

import pandas as pd

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.measure import QUANTITIES
from regretlab.analysis.sweeps.rates import fit_rates
from regretlab.reporting.exponent_figure import exponent_figure, worst_fits
from regretlab.reporting.page import Illustration, Section
from regretlab.reporting.panels import Panel, panels, phrase, with_seed_counts, worth_naming
from regretlab.reporting.sweep_figure import sweep_figure
from regretlab.reporting.tables import MISSING

_FIT = ["exponent", "low", "high", "theory"]
_NEAR = 0.05  # Two exponents this close are said to agree.
_EXACT_EXPONENT = 0.5  # The regret's, with exact updates and the best rate.
_MOST_SERIES_TOGETHER = 4  # More are split into panels.


def fit_table(fits: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """The labels that tell the fits apart, then these columns, then each exponent with its interval and theory."""
    texts = {column: fits[column].map("{:.3f}".format).replace("nan", MISSING) for column in _FIT}
    return fits.assign(**texts)[[*worth_naming(fits, SERIES), *columns, *_FIT]]


def growth(games: pd.DataFrame) -> Section | None:
    """Regret, forward regret and stability against T, with their bounds and exponents."""
    games = games[games.groupby(SERIES).rounds.transform("nunique") > 1]
    if games.empty:
        return None
    games = with_seed_counts(games)
    apart = _columns_apart(games)
    together = [column for column in SERIES if column not in apart]
    illustrations = [_against_horizon(panel, name) for panel in panels(games, apart, together) for name in QUANTITIES]

    fits = fit_rates(games)
    regret = fits[fits.quantity == "regret"]
    exact = regret[regret.p == inf].dropna(subset="exponent")
    findings = _agreement(regret.drop(exact.index), "with approximate updates")
    if not exact.empty:
        findings.append(f"With exact updates, the highest regret exponent is {exact.exponent.max():.2f}.")
    shares = (games.regret / games.regret_bound)[games.regret_bound > 0]
    if not shares.empty:
        findings.append(f"The regret that comes closest to its proved bound is {shares.max():.1%} of it.")
    note = (
        "Each point is a separate game, or a mean over seeds. The table fits c·T^exponent to the regret, with a 95% "
        "interval from low to high. That needs three horizons, or seeds that change the result. The theory's exponent "
        "is for the worst losses, so a fit may well be lower."
    )
    tables = {"": fit_table(regret), "All exponents": fit_table(fits, "quantity")}
    return Section("Growth with the horizon", findings, illustrations, note, tables)


def _columns_apart(games: pd.DataFrame) -> list[str]:
    """The columns whose values get a panel each. With many series, a panel compares along one column alone."""
    if "experiment" in games:
        return ["experiment"]
    if len(games.drop_duplicates(SERIES)) <= _MOST_SERIES_TOGETHER:
        return []
    compared = next(column for column in ["learner", *reversed(SERIES)] if games[column].nunique() > 1)
    return [column for column in SERIES if column != compared]


def _against_horizon(panel: Panel, quantity: str) -> Illustration:
    words = quantity.replace("_", " ")
    figure = sweep_figure(panel, quantity)
    return Illustration(words.replace(" ", "-"), figure, panel.caption(f"{words.capitalize()} against T"))


def exponents(games: pd.DataFrame) -> Section | None:
    """The regret's exponent against p, for delta = t^-p."""
    fits = worst_fits(games)
    if fits.empty:
        return None
    illustrations = []
    findings = _agreement(fits, "over all p")
    for panel in panels(fits, [], ["learner"]):
        findings += [_when_settled(label, rows.sort_values("p")) for label, rows in panel.lines.items()]
        intervals = ", with 95% intervals" if panel.rows.low.notna().any() else ""
        caption = f"The fitted exponent against p{intervals}."
        illustrations.append(Illustration("exponents", exponent_figure(panel), caption))
    note = (
        "At each p, a learner is shown against the adversary and oracle that gave it the most regret. δ is on the "
        "scale of each learner's own objective, so equal p does not mean equal work. Lower-order terms and "
        "logarithms can put a fit on either side of the theory."
    )
    return Section("How fast must δ fall?", findings, illustrations, note, {"The fits": fit_table(fits, "p")})


def _when_settled(label: str, fits: pd.DataFrame) -> str:
    """From which p on a learner does as well as with exact updates. The fits are sorted by p."""
    limit = _EXACT_EXPONENT + _NEAR
    highest_from_here = fits.exponent[::-1].cummax()[::-1]
    settled = fits.p[highest_from_here <= limit]
    if settled.empty:
        return f"{label}: the fitted exponent is still {fits.exponent.iloc[-1]:.2f} at p = {fits.p.max():g}."
    return f"{label}: the fitted exponent is at most {limit} from p = {settled.min():g} on."


def _agreement(fits: pd.DataFrame, which: str) -> list[str]:
    """A finding on how the fits compare with the theory, if any has one."""
    excess = (fits.exponent - fits.theory).dropna()
    if excess.empty:
        return []
    near = (abs(excess) <= _NEAR).sum()
    lower = (excess < -_NEAR).sum()
    higher = (excess > _NEAR).sum()
    finding = f"Regret exponents {which}: {near} within {_NEAR} of the theory's, {lower} lower and {higher} higher."
    if higher:
        worst = fits.loc[excess.idxmax()]
        label = phrase(worst, worth_naming(fits, SERIES))
        finding += f" The furthest above is {label}: {worst.exponent:.2f} against {worst.theory:.2f}."
    return [finding]
