"""Sequences of losses, one a round: `rl.losses`."""

from regretlab.convex.losses import *  # noqa: F403
from regretlab.convex.losses import __all__ as __all__  # type: ignore[attr-defined]
from regretlab.convex.signatures import shorten_all as _shorten_all

_shorten_all(__name__)
