"""Who chooses the losses.

Each takes its dimension from the game's set. A seeded one plays the same first rounds at every horizon.
"""

from regretlab.adversaries.adaptive import BestResponse, FromFunction
from regretlab.adversaries.base import Adaptive, Adversary, Arena, Oblivious
from regretlab.adversaries.linear import Alternating, RandomSigns, Stalling, SwitchingExperts
from regretlab.adversaries.targets import Classification, Quadratics, Regression, SparseSignal
from regretlab.convex.signatures import shorten_all

__all__ = [
    "Adaptive",
    "Adversary",
    "Alternating",
    "Arena",
    "BestResponse",
    "Classification",
    "FromFunction",
    "Oblivious",
    "Quadratics",
    "RandomSigns",
    "Regression",
    "SparseSignal",
    "Stalling",
    "SwitchingExperts",
]

shorten_all(__name__)
