"""Online convex optimization with certified approximate updates and checked regret bounds.

`play` plays a learner against losses, and an `Oracle` says how exactly each update is solved. `verify` checks the
game's bounds. `compare` tunes and compares learners, `sweep` plays a grid of games, and `worst_case` finds the most
regret that any game can cause. Ask for `help` on any of them.

The names below load on first use, so that importing the package costs nothing.
"""

import lazy_loader

from regretlab.convex import signatures as _signatures

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    _signatures.shorten(thing := _load(name))
    return thing
