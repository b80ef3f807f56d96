"""The exponent of T in the regret against p, where delta = t^-p: as fitted, and in theory."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regretlab.analysis.sweeps.grid import SERIES
from regretlab.analysis.sweeps.rates import fit_rates, theory_exponent
from regretlab.reporting.chart import Series, chart
from regretlab.reporting.panels import Panel

_SAME_POWER = 0.01  # Rates whose fitted powers q are this close share one curve of the theory.
_CURVE_POINTS = 241


def worst_fits(games: pd.DataFrame) -> pd.DataFrame:
    """For each learner with several p, the fit of whatever hurt it most at each: the theory is for the worst."""
    regrets = games.groupby([*SERIES, "rounds"], sort=False).regret.mean()
    final_regrets = regrets.sort_index(level="rounds").groupby(SERIES).last()
    fits = fit_rates(games).query("quantity == 'regret' and p < inf").dropna(subset="exponent")
    fits = fits.join(final_regrets.rename("final_regret"), on=SERIES)
    fits = fits.loc[fits.groupby(["learner", "p"], sort=False).final_regret.idxmax()]
    return fits[fits.groupby("learner").p.transform("size") > 1]


def exponent_figure(panel: Panel, ax: Axes | None = None) -> Figure:
    """A series for each learner, from the rows of `worst_fits`."""
    return chart(
        [_against_p(label, fits.sort_values("p")) for label, fits in panel.lines.items()],
        xlabel=r"$p$, where $\delta_t = t^{-p}$",
        ylabel="exponent of $T$ in the regret",
        bound_label="theory",
        linear="xy",
        joined=False,
        ax=ax,
    )


def _against_p(label: str, fits: pd.DataFrame) -> Series:
    theory = None
    if fits.theory.notna().all() and np.ptp(fits.q.fillna(0)) < _SAME_POWER and fits.variant.nunique() == 1:
        first = fits.iloc[0]
        powers = np.linspace(fits.p.min(), fits.p.max(), _CURVE_POINTS)
        theory = powers, [theory_exponent(first.algorithm, "regret", p, first.q, first.variant) for p in powers]
    return Series(label, fits.p, fits.exponent, interval=(fits.low, fits.high), bound=theory)
