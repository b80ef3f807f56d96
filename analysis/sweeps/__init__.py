"""Grids of games, their rates in T, and comparisons of learners."""

from regretlab.analysis.sweeps.rates import fit_rates, theory_exponent
from regretlab.analysis.sweeps.running import sweep

__all__ = ["fit_rates", "sweep", "theory_exponent"]
