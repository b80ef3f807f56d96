"""Adversaries that see the point played before they choose the loss."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np

from regretlab.adversaries.base import Adaptive, Arena
from regretlab.convex.arrays import Array, positive
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Linear
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import Set, SimpleSet, Simplex

_AT_CENTRE = 1e-12  # A point this near the centre is there but for rounding, and gives no direction.


def _centre(domain: Set) -> Array | None:
    if behaves_as(domain, Simplex):
        return np.full(domain.dim, 1 / domain.dim)
    if not (behaves_as(domain, SimpleSet) and domain.bounded):
        return None
    middle = np.mean(domain.limits(), axis=0)
    # From outside the set, the direction to w_t may be one along which the set does not extend.
    return middle if domain.contains(middle) else domain.project(middle).ravel()


@dataclass(frozen=True, kw_only=True)
class BestResponse(Adaptive):
    """The slope of Euclidean length `lipschitz` that costs w_t the most, compared with the set's centre.

    A learner at the centre meets the first axis. On an unbounded set, or one given by constraints, w_1
    serves as the centre.

    >>> import regretlab as rl
    >>> rl.play(rl.FTL(rl.Ball(2)), BestResponse(), rounds=2).gradients
    array([[ 1.,  0.],
           [-1.,  0.]])
    """

    lipschitz: float = 1.0

    def __post_init__(self) -> None:
        positive(self.lipschitz, "lipschitz")

    def opponent(self, arena: Arena) -> Callable[[Array, int], Linear]:
        centre = _centre(arena.domain)
        first_axis = np.eye(1, arena.domain.dim)[0]

        def respond(w: Array, t: int) -> Linear:
            nonlocal centre
            w = w.ravel()
            centre = w if centre is None else centre
            distance = L2_NORM(w - centre)
            direction = (w - centre) / distance if distance > _AT_CENTRE else first_axis
            return Linear(self.lipschitz * direction)

        return respond

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return self.lipschitz * norm.dual_stretch(region.dim)


@dataclass(frozen=True)
class FromFunction(Adaptive):
    """A user's own adversary.

    Args:
        function: Maps the point played and the round, (w, t), to one loss: from `rl.losses`, or a
            `lambda w: expr`.
        lipschitz: L in the game's norm, if known. The default rate needs it.

    >>> import regretlab as rl
    >>> flee = FromFunction(lambda w, t: rl.losses.Quadratic([1 if w[0] <= 0 else -1]))
    >>> rl.play(rl.FTL(rl.Box(1)), flee, rounds=2).iterates.ravel()
    array([0., 1., 0.])
    """

    function: Callable[[Array, int], Any]
    lipschitz: float | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"FromFunction needs a function of (w, t), not a {type(self.function).__name__}")
        if self.lipschitz is not None:
            positive(self.lipschitz, "lipschitz", or_zero=True)

    def opponent(self, arena: Arena) -> Callable[[Array, int], Any]:
        return self.function

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return inf if self.lipschitz is None else float(self.lipschitz)

    def __repr__(self) -> str:
        declared = "" if self.lipschitz is None else f", lipschitz={self.lipschitz!r}"
        return f"FromFunction({getattr(self.function, '__name__', '<function>')}{declared})"
