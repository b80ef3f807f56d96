"""The built-in losses. Each takes one row a round, dense or sparse, or a single row as a flat array."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any, ClassVar, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, floats, positive, require_finite, row_dot
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.convex.jit import jit, summing
from regretlab.convex.losses import links
from regretlab.convex.losses.base import Losses
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet
from regretlab.convex.vectors import dot

_MANY_CELLS = 10**5  # Beyond this, sparse rows cost more as parameters than a compile of their own does.


@summing
def _clean(X: Array, y: Array, signs: bool) -> bool:
    """One compiled pass, since NumPy's checks on a single row would cost more than the round."""
    poison = 0.0
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            poison += X[row, column] * 0
    for target in y:
        poison += abs(abs(target) - 1) if signs else target * 0
    return poison == 0


@jit
def _dots(X: Array, W: Array) -> Array:
    z = np.empty(len(X))
    for row in range(len(X)):
        z[row] = dot(X[row], W[row])
    return z


class Rows(Losses):
    """Losses phi(x.w; y) over the rows of X."""

    kind: ClassVar[int]
    signs: ClassVar[bool] = False  # Whether y must be -1 or +1.
    knob = 0.0
    dim: int
    X: Any
    y: Array

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        self._store(X, y, "X")

    def _store(self, X: Any, y: ArrayLike | None, name: str) -> None:
        if isinstance(X, np.ndarray) or not sp.issparse(X):
            rows = floats(X, name)
            cells = self.X = rows[None] if rows.ndim == 1 else rows
        else:
            self.X = sp.csr_array(X.reshape(1, -1) if X.ndim == 1 else X, dtype=float, copy=True)
            self.X.sum_duplicates()
            cells = self.X.data[None]
        if self.X.ndim != 2 or 0 in self.X.shape:
            raise InputError(f"{name} must have one row a round, but has shape {np.shape(X)}")
        rounds, self.dim = self.X.shape
        self.y = np.zeros(rounds) if y is None else np.array([y]) if isinstance(y, float) else floats(y, "y").ravel()
        if len(self.y) != rounds:
            raise InputError(f"{name} has {rounds} rows, but y has shape {np.shape(y)}")  # type: ignore[arg-type]
        if not _clean(cells, self.y, self.kind in (links.HINGE, links.LOGISTIC)):
            require_finite(self.X, name)
            require_finite(self.y, "y")
            bad = np.argmax(abs(self.y) != 1)
            raise InputError(f"labels must be -1 or +1, but y[{bad}] is {self.y[bad]:g}; for 0/1 labels pass 2 * y - 1")

    def over(self, X: Any, y: Array) -> Self:
        """The same kind of loss over other rows, which are neither checked nor copied."""
        other = object.__new__(type(self))
        other.X, other.y, other.dim, other.knob = X, y, self.dim, self.knob
        return other

    def joins(self, other: Any) -> bool:
        """Whether the rows of two losses can share a dense array."""
        return self.resembles(other) and type(self.X) is type(other.X) is np.ndarray

    def resembles(self, other: Any) -> bool:
        """Whether two losses differ only in their rows."""
        return type(self) is type(other) and self.knob == other.knob and self.dim == other.dim

    @property
    def sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    def __len__(self) -> int:
        return len(self.y)

    def _slice(self, part: slice) -> Self:
        if part.step is None:
            return self.over(self.X[part], self.y[part])
        return self.over(self.X[part].copy(), self.y[part].copy())

    def _predictions(self, W: Array) -> Array:
        return self.X @ W if W.ndim == 1 else row_dot(self.X, W)

    def values(self, W: Array) -> Array:
        return links.links(self.kind, self.knob, self.y, self._predictions(W))[0]

    def total(self, w: Array, weights: Array | None = None) -> float:
        if len(self.y) != 1 or self.kind == links.QUADRATIC:
            return super().total(w, weights)
        value = links.link(self.kind, self.knob, self.y[0], self.X.dot(w)[0])[0]
        return value if weights is None else value * float(weights[0])

    def subgradients(self, W: Array) -> Any:
        z = self._predictions(W)
        if self.kind >= links.ABSOLUTE and (W.ndim == 2 or len(z) == 1):
            # At a kink rounding picks the slope, so there x.w is summed exactly as the compiled loop sums it.
            near = (abs(z - self.y) <= 1e-6 * (1 + abs(z))).nonzero()[0]
            if len(near):
                z[near] = _dots(self.X[near].toarray() if self.sparse else self.X[near], np.atleast_2d(W)[near])
        slopes = links.links(self.kind, self.knob, self.y, z)[1, :, None]
        with np.errstate(invalid="ignore"):
            return self.X.multiply(slopes).tocsr() if self.sparse else self.X * slopes

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        lengths = norm.dual(self.X)
        if self.kind == links.LINEAR:
            return lengths
        # phi is convex, so it is steepest at an end of z's range.
        ends = [-region.support(-self.X), region.support(self.X)]
        steepest = np.max([abs(links.links(self.kind, self.knob, self.y, z)[1]) for z in ends], axis=0)
        return np.where(lengths > 0, steepest, 0) * lengths

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        if self.kind == links.SQUARED and dim == 1:
            return norm.dual(self.X) ** 2
        return np.zeros(len(self))

    @staticmethod
    @abstractmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        """One loss in CVXPY, or one for each row of x. For classifiers the label is already multiplied into x."""

    @property
    def nonzeros(self) -> int:
        return self.X.nnz if self.sparse else int(np.count_nonzero(self.X))

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        signs = self.y[:, None] if self.kind in (links.HINGE, links.LOGISTIC) else 1.0
        if len(self) * dim > _MANY_CELLS and self.kind != links.QUADRATIC and 4 * self.nonzeros < len(self) * dim:
            # A parameter would have a cell for each zero, so these rows are compiled as one constant.
            total = weights @ self.form(variable(dim), sp.csr_array(self.X) * signs, self.y, self.knob)
            return [Instances(Template(dim, total), np.zeros((1, 0)), (1.0,))]
        values = np.concatenate([(self.X.toarray() if self.sparse else self.X) * signs, self.y[:, None]], axis=1)
        return [Instances(_template(type(self), self.knob, dim), values, weights)]


@lru_cache(maxsize=128)
def _template(family: type[Rows], knob: float, dim: int) -> Template:
    x, y = cp.Parameter(dim), cp.Parameter()
    return Template(dim, family.form(variable(dim), x, y, knob), parameters=(x, y))


class Linear(Rows):
    """g.w for each row g of G."""

    kind = links.LINEAR

    def __init__(self, G: ArrayLike) -> None:
        self._store(G, None, "G")

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return x @ w


class Quadratic(Rows):
    """alpha * ||w - z||^2 / 2 for each row z of Z."""

    kind = links.QUADRATIC

    def __init__(self, Z: ArrayLike, alpha: float = 1.0) -> None:
        if sp.issparse(Z):
            raise InputError("Z must be dense, as every gradient of a Quadratic loss is")
        self._store(Z, None, "Z")
        self.knob = positive(alpha, "alpha")

    def values(self, W: Array) -> Array:
        offsets = W - self.X
        return self.knob / 2 * np.vecdot(offsets, offsets)

    def subgradients(self, W: Array) -> Array:
        return self.knob * (W - self.X)

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        return self.knob * norm.dual_stretch(self.dim) * region.reach(self.X)

    def curvature(self, dim: int, norm: Norm = L2_NORM) -> Array:
        return np.full(len(self), self.knob / norm.stretch(dim) ** 2)

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return knob / 2 * cp.sum_squares(w - x)


class Squared(Rows):
    """(x.w - y)^2 / 2."""

    kind = links.SQUARED

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return cp.square(x @ w - y) / 2


class Absolute(Rows):
    """|x.w - y|."""

    kind = links.ABSOLUTE

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return cp.abs(x @ w - y)


class Huber(Rows):
    """(x.w - y)^2 / 2 up to an error of `threshold`, and linear beyond: half of `cp.huber`."""

    kind = links.HUBER

    def __init__(self, X: ArrayLike, y: ArrayLike, threshold: float = 1.0) -> None:
        super().__init__(X, y)
        self.knob = positive(threshold, "threshold")

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return cp.huber(x @ w - y, knob) / 2


class Hinge(Rows):
    """max(0, 1 - y x.w), with labels -1 and +1."""

    kind = links.HINGE
    signs = True

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return cp.pos(1 - x @ w)


class Logistic(Rows):
    """log(1 + exp(-y x.w)), with labels -1 and +1."""

    kind = links.LOGISTIC
    signs = True

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return cp.logistic(-(x @ w))


class LogWealth(Rows):
    """-log(p.w) for each row p of price relatives."""

    kind = links.LOG_WEALTH

    def __init__(self, P: ArrayLike) -> None:
        self._store(P, None, "P")
        for row in np.flatnonzero(((self.X < 0).sum(axis=1) > 0) | (self.X.sum(axis=1) == 0))[:1]:
            raise InputError(f"P[{row}] must hold price relatives: none negative, and not all zero")

    @staticmethod
    def form(w: cp.Variable, x: Any, y: Any, knob: float) -> cp.Expression:
        return -cp.log(x @ w)
