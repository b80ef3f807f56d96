"""Grids of games, their rates, and the paper's study of approximate updates."""

from regretlab.analysis.study.rates import fit_rates, theory_exponent
from regretlab.analysis.study.running import sweep

__all__ = ["fit_rates", "sweep", "theory_exponent"]
