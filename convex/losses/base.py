"""What every sequence of losses can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, count, floats, typed
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances
from regretlab.convex.losses.link import Link
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import overridden
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape


class Summed(NamedTuple):
    """The function <slope, w> + curvature ||w||^2 / 2."""

    slope: Array
    curvature: float


class Losses(ABC):
    """A sequence of losses. A single loss is a sequence of length 1.

    Where a method takes W, that is one point for all losses or one row for each.
    """

    #: The size of w, where the data tells it.
    dim: int | None = None
    #: Whether some loss has no CVXPY form.
    opaque = False
    defined_by: ClassVar[tuple[str, ...]] = ("instances", "values", "value", "total", "subgradients", "subgradient")

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _slice(self, part: slice) -> "Losses": ...

    def _take(self, places: Array) -> "Losses":
        """The losses at these places, each of which is in range."""
        raise IndexError(f"{type(self).__name__} can only be sliced in order")

    def on(self, shape: Shape) -> "Losses":
        """The same losses for points of this shape. Users' functions then get w in it, and W is still flat."""
        return self

    @abstractmethod
    def values(self, W: Array) -> Array:
        """Each loss's value; infinity outside its domain."""

    @abstractmethod
    def subgradients(self, W: Array) -> Any:
        """A subgradient of each loss, as dense or sparse rows. A row is not finite where there is none."""

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        """For each loss, a bound on its subgradients over a set; infinity where none is known."""
        return np.full(len(self), np.inf)

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        """For each loss, a modulus of strong convexity; 0 where none is known."""
        return np.zeros(len(self))

    def exp_concavity(self, region: SimpleSet) -> Array:
        """For each loss l, an alpha for which exp(-alpha l) is concave on a set; 0 where none is known."""
        return np.zeros(len(self))

    @abstractmethod
    def instances(self, dim: int, weights: Array) -> list[Instances]:
        """The weighted sum of the losses in CVXPY form."""

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        """The same sum in as few expressions as can be, with the data as constants."""
        return self.instances(dim, weights)

    def kernel(self) -> Link | None:
        """The losses for compiled code, if they are one function of each row of data."""
        return None

    def as_rows(self, dim: int) -> Any:
        """The same losses as `Rows` for compiled code, or None. Those have no constants or CVXPY form to rely on."""
        return None

    def summed(self, weights: Array) -> Summed | None:
        """The weighted sum of the losses up to a constant, if it has that form."""
        return None

    def require_one_definition(self) -> None:
        """Refuse a subclass that changes one of a finished loss's forms, since each route reads another."""
        if changed := overridden(type(self)):
            raise InputError(
                f"{type(self).__name__} overrides {changed[0]}, but the solvers would minimise its parent's loss; "
                "write it as a CVXPY formula with rl.losses.Custom, or as a function with rl.losses.BlackBox"
            )

    def cuts(self, w: Array) -> tuple[Array, Array, float]:
        """Each loss's value and dense subgradient at w, and their relative error if it is above a double's."""
        slopes = self.subgradients(w)
        return self.values(w), slopes if isinstance(slopes, np.ndarray) else slopes.toarray(), 0.0

    def unfold(self, weights: Array) -> tuple["Losses", Array]:
        """The same weighted sum, over the underlying losses."""
        return self, weights

    def _point(self, w: ArrayLike) -> Array:
        point = floats(w, "w")
        if self.dim is not None and point.size != self.dim:
            raise InputError(f"w must have {self.dim} entries, but has shape {point.shape}")
        return point

    def value(self, w: ArrayLike) -> float:
        """The total loss at w."""
        point = self._point(w)
        return self.on(point.shape).total(point.ravel()) if point.ndim > 1 else self.total(point)

    def total(self, w: Array, weights: Array | None = None) -> float:
        """The weighted total loss at w."""
        return float(np.add.reduce(self.values(w)) if weights is None else weights.dot(self.values(w)))

    def subgradient(self, w: ArrayLike) -> Array:
        """A subgradient of the total loss at w, in the shape of w."""
        point = self._point(w)
        if point.ndim > 1:
            return self.on(point.shape)._subgradient(point.ravel()).reshape(point.shape)
        return self._subgradient(point)

    def _subgradient(self, w: Array) -> Array:
        return np.asarray(self.subgradients(w).sum(axis=0))

    def __getitem__(self, part: int | slice | ArrayLike) -> "Losses":
        """One loss, a slice, or those that a mask or an array of places selects."""
        if type(part) is slice:
            return self._slice(part)
        if type(part) is not int and np.ndim(part):
            places = np.arange(len(self))[_selection(part)]
            return self._take(places) if len(places) else self._slice(slice(0))
        place = range(len(self))[part]  # type: ignore[index]
        return self._slice(slice(place, place + 1))

    def __iter__(self) -> Iterator["Losses"]:
        return (self._slice(slice(place, place + 1)) for place in range(len(self)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} {'loss' if len(self) == 1 else 'losses'})"


def _selection(part: Any) -> Array:
    selection = np.asarray(part)
    if isinstance(part, tuple) or selection.ndim != 1 or (selection.size and selection.dtype.kind not in "biu"):
        raise IndexError("losses are indexed by a number, a slice, a list of whole numbers or a mask")
    return selection if selection.size else selection.astype(int)


@dataclass(frozen=True, eq=False, repr=False)
class Averaged(Losses):
    """The means of consecutive batches of `size` losses: what Theorem 5's inner learner sees."""

    losses: Losses
    size: int

    def __post_init__(self) -> None:
        typed(self.losses, Losses, "losses", "from rl.losses").require_one_definition()
        count(self.size, "size")
        vars(self).update(dim=self.losses.dim, opaque=self.losses.opaque)

    def __len__(self) -> int:
        return len(self.losses) // self.size

    def _slice(self, part: slice) -> "Averaged":
        first, stop, step = part.indices(len(self))
        if step != 1:
            raise IndexError("batches can only be sliced in order")
        return Averaged(self.losses[first * self.size : stop * self.size], self.size)

    def _take(self, places: Array) -> "Averaged":
        return Averaged(self.losses[np.ravel(self.size * places[:, None] + np.arange(self.size))], self.size)

    def on(self, shape: Shape) -> "Averaged":
        losses = self.losses.on(shape)
        return self if losses is self.losses else Averaged(losses, self.size)

    def _mean(self, rows: Any) -> Array:
        rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
        return rows[: len(self) * self.size].reshape(len(self), self.size, *rows.shape[1:]).mean(axis=1)

    def _spread(self, W: Array) -> tuple[Losses, Array]:
        return self.losses[: len(self) * self.size], W if W.ndim == 1 else W.repeat(self.size, axis=0)

    def values(self, W: Array) -> Array:
        losses, points = self._spread(W)
        return self._mean(losses.values(points))

    def subgradients(self, W: Array) -> Array:
        losses, points = self._spread(W)
        return self._mean(losses.subgradients(points))

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return self._mean(self.losses.lipschitz(region, norm))

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return self._mean(self.losses.curvature(dim, norm))

    def exp_concavity(self, region: SimpleSet) -> Array:
        return self.losses[: len(self) * self.size].exp_concavity(region).reshape(-1, self.size).min(axis=1)

    def unfold(self, weights: Array) -> tuple[Losses, Array]:
        return self.losses[: len(self) * self.size].unfold(weights.repeat(self.size) / self.size)

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        losses, weights = self.unfold(weights)
        return losses.instances(dim, weights)

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        losses, weights = self.unfold(weights)
        return losses.vectorised(dim, weights)
