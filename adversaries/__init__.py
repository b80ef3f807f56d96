"""Who chooses the losses."""

from regretlab.adversaries.base import Adaptive, Adversary, Arena, Oblivious

__all__ = ["Adaptive", "Adversary", "Arena", "Oblivious"]
