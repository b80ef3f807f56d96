"""Noisy observations of a hidden target, which stands still (i.i.d. losses) or drifts."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from regretlab.adversaries.base import Arena
from regretlab.adversaries.seeded import Seeded, at_most_half
from regretlab.convex.arrays import Array, count, one_of, positive
from regretlab.convex.losses import Absolute, Hinge, Huber, Logistic, Losses, Quadratic, Squared
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet

_REGRESSION: dict[str, Any] = {"squared": Squared, "absolute": Absolute, "huber": Huber}
_CLASSIFICATION: dict[str, Any] = {"logistic": Logistic, "hinge": Hinge}


def _orthonormal(first: Array, second: Array) -> Array:
    """A unit vector, and the direction of what another adds to it. On a line that is zero."""
    rest = second - (second @ first) * first
    return np.array([first, rest / L2_NORM(rest) if len(first) > 1 else [0.0]])


@dataclass(frozen=True, kw_only=True)
class _Target(Seeded):
    """A hidden direction that turns in a random plane, by the angle `drift` each round."""

    drift: float = 0.0
    noise: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.drift, "drift", or_zero=True)
        positive(self.noise, "noise", or_zero=True)

    def _plane(self, dim: int) -> Array:
        """The target's first direction, and the one that it turns toward."""
        return _orthonormal(*self._sphere("target", 2, dim))

    def _directions(self, dim: int, rounds: int) -> Array:
        first, second = self._plane(dim)
        angles = self.drift * np.arange(rounds if self.drift else 1)[:, None]
        return np.broadcast_to(np.cos(angles) * first + np.sin(angles) * second, (rounds, dim))

    def _sphere(self, purpose: str, rounds: int, dim: int) -> Array:
        """Points uniform on the unit sphere, one a row."""
        points = self._stream(purpose).standard_normal((rounds, dim))
        points /= L2_NORM(points)[:, None]
        return points


@dataclass(frozen=True, kw_only=True)
class _SizedTarget(_Target):
    """A hidden point at the distance `radius` in that direction."""

    radius: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.radius, "radius", or_zero=True)

    def targets(self, dim: int, rounds: int) -> Array:
        """The hidden u_t, one a row."""
        return self.radius * self._directions(dim, rounds)

    def _largest_error(self, region: SimpleSet) -> float:
        """A bound on |x.w - y|, or on ||w - z||, over the set."""
        return float(region.reach(np.zeros(region.dim))) + self.radius + self.noise


@dataclass(frozen=True, kw_only=True)
class Regression(_SizedTarget):
    """Features x_t uniform on the unit sphere, and responses x_t.u_t plus noise.

    Args:
        drift: The angle, in radians, that the target u_t turns by each round. With 0 the losses are i.i.d.
        noise: The noise is uniform on [-noise, noise].
        radius: The target's Euclidean length.
        loss: "squared", "absolute" or "huber".

    >>> import regretlab as rl
    >>> adversary = Regression(noise=0)
    >>> game = rl.play(rl.IOL(rl.Ball(3), eta=1), adversary, rounds=200)
    >>> np.allclose(game.iterates[-1], adversary.targets(3, 200)[-1])
    True
    """

    loss: Literal["squared", "absolute", "huber"] = "squared"

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of(self.loss, _REGRESSION, "loss")

    def losses(self, arena: Arena) -> Losses:
        dim, T = arena.domain.dim, arena.rounds
        X = self._sphere("features", T, dim)
        noise = self._stream("noise").uniform(-self.noise, self.noise, T)
        return _REGRESSION[self.loss](X, np.vecdot(X, self.targets(dim, T)) + noise)

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        error = self._largest_error(region)
        steepest = {"squared": error, "absolute": 1.0, "huber": min(error, 1.0)}[self.loss]
        return steepest * norm.dual_stretch(region.dim)


@dataclass(frozen=True, kw_only=True)
class SparseSignal(Regression):
    """A `Regression` whose target has `nonzeros` coordinates that are not zero, of equal size at the start."""

    nonzeros: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        count(self.nonzeros, "nonzeros")

    def _plane(self, dim: int) -> Array:
        size = min(self.nonzeros, dim)
        support = self._stream("support").permutation(dim)[:size]
        first, second = self._sphere("target", 2, size)
        plane = np.zeros((2, dim))
        plane[:, support] = _orthonormal(np.copysign(size**-0.5, first), second)
        return plane


@dataclass(frozen=True, kw_only=True)
class Classification(_Target):
    """Features x_t uniform on the unit sphere, labelled by the sign of x_t.u_t.

    Args:
        drift: The angle, in radians, that the target u_t turns by each round. With 0 the losses are i.i.d.
        noise: The probability that a label is flipped.
        loss: "logistic" or "hinge".
    """

    loss: Literal["logistic", "hinge"] = "logistic"

    def __post_init__(self) -> None:
        super().__post_init__()
        at_most_half(self.noise, "noise")
        one_of(self.loss, _CLASSIFICATION, "loss")

    def targets(self, dim: int, rounds: int) -> Array:
        """The hidden u_t, one a row."""
        return self._directions(dim, rounds)

    def losses(self, arena: Arena) -> Losses:
        dim, T = arena.domain.dim, arena.rounds
        X = self._sphere("features", T, dim)
        positive_side = np.vecdot(X, self.targets(dim, T)) > 0
        flipped = self._stream("noise").random(T) < self.noise
        return _CLASSIFICATION[self.loss](X, np.where(positive_side != flipped, 1.0, -1.0))

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return norm.dual_stretch(region.dim)


@dataclass(frozen=True, kw_only=True)
class Quadratics(_SizedTarget):
    """The strongly convex losses alpha ||w - z_t||^2 / 2, with z_t at distance `noise` from the target.

    `drift` and `radius` are as in `Regression`.
    """

    noise: float = 0.5
    alpha: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        positive(self.alpha, "alpha")

    def losses(self, arena: Arena) -> Quadratic:
        dim, T = arena.domain.dim, arena.rounds
        return Quadratic(self.targets(dim, T) + self.noise * self._sphere("noise", T, dim), self.alpha)

    def declared_lipschitz(self, region: SimpleSet, norm: Norm) -> float:
        return self.alpha * self._largest_error(region) * norm.dual_stretch(region.dim)
