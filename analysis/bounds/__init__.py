"""Bounds as declarations, and `verify`, which holds a game against them.

A `Bound` says that a `Quantity` is at most a formula of the game's `Context`. The proved ones are in families/.
"""

from regretlab.analysis.bounds.applicability import NotApplicable
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.catalogue import PROVED, all_bounds
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.quantities import Quantity
from regretlab.analysis.bounds.report import Check, Report
from regretlab.analysis.bounds.verifying import verify

__all__ = ["PROVED", "Bound", "Check", "Context", "NotApplicable", "Quantity", "Report", "all_bounds", "verify"]
