"""The worst case over all games: exactly by a semidefinite program, or from below by a search."""

from regretlab.analysis.worst.comparing import Comparison
from regretlab.analysis.worst.exact import WorstCase, worst_case
from regretlab.analysis.worst.proof import Proof
from regretlab.analysis.worst.question import AnySet
from regretlab.analysis.worst.searching import Found, search
from regretlab.analysis.worst.sensitivity import Sensitivity
from regretlab.analysis.worst.survey import tightness
from regretlab.analysis.worst.tuning import Tuned, tune

__all__ = [
    "AnySet",
    "Comparison",
    "Found",
    "Proof",
    "Sensitivity",
    "Tuned",
    "WorstCase",
    "search",
    "tightness",
    "tune",
    "worst_case",
]
