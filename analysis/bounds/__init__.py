"""Bounds as declarations, and the judge that holds a game against them."""

from regretlab.analysis.bounds.declaration import Bound, NotApplicable
from regretlab.analysis.bounds.facts import Facts
from regretlab.analysis.bounds.judge import CATALOGUE, verify
from regretlab.analysis.bounds.report import Check, Report

__all__ = ["CATALOGUE", "Bound", "Check", "Facts", "NotApplicable", "Report", "verify"]
