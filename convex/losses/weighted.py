"""Losses that are each multiplied by a number."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances
from regretlab.convex.losses.base import Losses
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet


@dataclass(frozen=True, eq=False, repr=False)
class Weighted(Losses):
    """Loss t is weights[t] times that of `losses`. Each weight is positive."""

    losses: Losses
    weights: Array

    def __post_init__(self) -> None:
        if np.shape(self.weights) != (len(self.losses),) or not np.all((self.weights > 0) & (self.weights < np.inf)):
            raise InputError("each loss needs one finite and positive weight")
        vars(self).update(dim=self.losses.dim, opaque=self.losses.opaque)

    def __len__(self) -> int:
        return len(self.losses)

    def _slice(self, part: slice) -> "Weighted":
        return Weighted(self.losses[part], self.weights[part])

    def _take(self, places: Array) -> "Weighted":
        return Weighted(self.losses[places], self.weights[places])

    def values(self, W: Array) -> Array:
        return self.weights * self.losses.values(W)

    def subgradients(self, W: Array) -> Any:
        rows = self.losses.subgradients(W)
        return rows * self.weights[:, None] if isinstance(rows, np.ndarray) else (rows * self.weights[:, None]).tocsr()

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return self.weights * self.losses.lipschitz(region, norm)

    def unfold(self, weights: Array) -> tuple[Losses, Array]:
        return self.losses.unfold(weights * self.weights)

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        return self.losses.instances(dim, weights * self.weights)

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        return self.losses.vectorised(dim, weights * self.weights)
