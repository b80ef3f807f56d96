"""Sequences of losses, one a round. They have a length, and index and slice like lists."""

from regretlab.convex.losses.base import Averaged, Losses
from regretlab.convex.losses.builtin import Absolute, Hinge, Huber, Linear, Logistic, LogWealth, Quadratic, Squared
from regretlab.convex.losses.chain import as_losses
from regretlab.convex.losses.custom import BlackBox, Custom

#: The losses over rows of data. The command line and study files offer each of them.
BUILT_IN = (Logistic, Hinge, Squared, Absolute, Huber, Linear, Quadratic, LogWealth)

__all__ = [
    "Absolute",
    "Averaged",
    "BlackBox",
    "Custom",
    "Hinge",
    "Huber",
    "Linear",
    "LogWealth",
    "Logistic",
    "Losses",
    "Quadratic",
    "Squared",
    "as_losses",
]
