"""Sequences of losses, one a round. They have a length, and index and slice like lists."""

from regretlab.convex.losses.base import Averaged, Losses
from regretlab.convex.losses.builtin import Absolute, Hinge, Huber, Linear, Logistic, LogWealth, Quadratic, Squared
from regretlab.convex.losses.chain import as_losses
from regretlab.convex.losses.custom import BlackBox, Custom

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
