"""What the losses over rows of data share. Each takes one row a round, dense or sparse, or one row as a flat array.

Where w is a matrix, a row may be a matrix too, and x.w is the sum of their entries' products.
"""

from abc import abstractmethod
from functools import lru_cache
from math import prod
from typing import Any, ClassVar, NamedTuple, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from regretlab.convex.arrays import Array, contiguous, floats, frozen, require_finite, row_dot
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances, Template, variable
from regretlab.convex.jit import FrozenMatrix, FrozenVector, Vector, jit, kernel, summing, unchecked
from regretlab.convex.losses.base import Losses, Summed
from regretlab.convex.losses.link import Link, disagreement, loss_at, values_and_slopes
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.parts import Part, is_built_in
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape
from regretlab.convex.vectors import dot

_MANY_CELLS = 10**5  # Beyond this, sparse rows cost more as parameters than a compile of their own does.
_SPARSE = 0.25  # Rows count as sparse if fewer than this share of their cells are nonzero.
_NEAR_KINK = 1e-6  # Within this share of a kink, the order in which x.w is summed might pick the slope.
_TRIED_ROWS = 4  # On how many rows a user's link is compared with their form.
_agreed: set[tuple[type, float]] = set()
_NO_GRADIENT = np.empty(0)


class Row(NamedTuple):
    """What a loss's CVXPY form is built from: one row as parameters, or all the rows as constants.

    DPP forbids a product of two parameters with w, so write y x.w as `margin`.
    """

    w: cp.Variable
    x: Any
    y: Any
    prediction: cp.Expression  # x.w
    margin: cp.Expression  # y x.w


class Parameter:
    """A loss's `parameter` under the name that its constructor gives it."""

    def __get__(self, loss: Any, owner: type) -> Any:
        return self if loss is None else loss.parameter

    def __set__(self, loss: Any, value: float) -> None:
        if vars(loss).get("parameter") != value:
            loss.parameter = value


class Rows(Losses, Part):
    """Losses phi(x.w; y) over the rows of X. A subclass gives phi twice: as its `form` and as its `link`.

    Its constructor takes the rows, then y if it has targets, and then at most one number, which it keeps as a
    `Parameter`. The command line and saved files read that signature.
    """

    defined_by = (*Losses.defined_by, "form", "link", "kernel")
    #: phi for compiled code, given the parameter: a `Kinked` or a `Smooth`.
    link: ClassVar[Any]
    #: Whether y must be -1 or +1.
    signs: ClassVar[bool] = False
    #: Whether the kernels can solve with these losses, and not only evaluate them.
    solvable = True
    parameter = 0.0
    #: The shape in which each row was given, if it was not flat.
    row_shape: Shape | None = None
    dim: int
    X: Any
    y: Array

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        self._store(X, y, "X")

    @staticmethod
    @abstractmethod
    def form(row: Row, parameter: float) -> cp.Expression:
        """The loss in CVXPY."""

    def _identity(self) -> None:
        """Losses are not compared by their data, which may be large."""

    def kernel(self) -> Link:
        return _compiled(type(self), self.parameter)

    def as_rows(self, dim: int) -> Self:
        return self

    def _store(self, given: Any, targets: ArrayLike | None, name: str) -> None:
        """Keep read-only copies of the rows, which the constructor calls `name`, and of their targets.

        A stream does this for every round, so it is written for speed.
        """
        if isinstance(given, np.ndarray) or not sp.issparse(given):
            X: Any = floats(given, name)
            X.setflags(False)
            if X.ndim == 1:
                X = X[None]
            elif X.size and (X.ndim > 2 or (X.ndim == 2 and len(X) > 1 and np.isscalar(targets))):
                row_shape = vars(self)["row_shape"] = X.shape if X.ndim == 2 else X.shape[1:]
                X = X.reshape(-1, prod(row_shape))
            cells = X
        else:
            X = sp.csr_array(given.reshape(1, -1) if given.ndim == 1 else given, dtype=float, copy=True)
            X.sum_duplicates()
            cells = frozen(X).data[None]
        shape = X.shape
        if len(shape) != 2 or 0 in shape:
            raise InputError(f"{name} must have one row a round, but has shape {np.shape(given)}")
        if isinstance(targets, float):
            y: Any = np.empty(1)
            y[0] = targets
        else:
            y = np.zeros(shape[0]) if targets is None else floats(targets, "y").flatten()
        y.setflags(False)
        if len(y) != shape[0]:
            raise InputError(f"{name} has {shape[0]} rows, but y has shape {np.shape(targets)}")  # type: ignore[arg-type]
        if not unchecked(_clean)(cells, y, self.signs):
            require_finite(X, name)
            require_finite(y, "y")
            bad = np.argmax(abs(y) != 1)
            raise InputError(f"labels must be -1 or +1, but y[{bad}] is {y[bad]:g}; for 0/1 labels pass 2 * y - 1")
        attributes = self.__dict__
        attributes["X"], attributes["y"], attributes["dim"] = X, y, shape[1]

    def over(self, X: Any, y: Array) -> Self:
        """The same kind of loss over other rows, which must be contiguous floats. They are frozen, and not copied."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, X=frozen(X), y=frozen(y))
        return other

    def on(self, shape: Shape) -> Self:
        if len(shape) > 1 and self.row_shape not in (None, shape):
            raise InputError(f"the losses have shape {self.row_shape}, but the set has shape {shape}")
        return self

    def require_one_definition(self) -> None:
        super().require_one_definition()
        if not is_built_in(self):  # Its constructor may not be ours, and the kernels trust the layout.
            arrays = (self.y,) if self.sparse else (self.y, self.X)
            packed = all(array.dtype == float and array.flags.c_contiguous for array in arrays)
            if not packed or not self._fits():
                raise InputError(f"{type(self).__name__} must leave it to its parent's __init__ to store X and y")
            if not hasattr(self, "link"):
                raise InputError(f"{type(self).__name__} has no link; without kernels, use rl.losses.Custom")
            self._require_agreement()

    def _fits(self) -> bool:
        """Whether X has the shape that y and `dim` imply."""
        return self.X.shape == (len(self.y), self.dim)

    def _require_agreement(self) -> None:
        """Refuse a link that differs from the form at a few points, which are tried once for each class."""
        if (type(self), self.parameter) in _agreed:
            return
        rows = self._slice(slice(None, None, max(len(self) // _TRIED_ROWS, 1)))
        X = rows.X.toarray() if rows.sparse else rows.X
        for x, y, loss in zip(X, rows.y, rows, strict=True):
            for z in (y - 2, y - 0.3, 0.5, y + 0.3, y + 2):
                w = z * x / (x @ x or 1.0)
                row = Row(cp.Constant(w), x, y, prediction=cp.Constant(x @ w), margin=cp.Constant(y * (x @ w)))
                with np.errstate(all="ignore"):
                    formed = self.form(row, self.parameter).value
                if fault := disagreement(self.kernel(), y, x @ w, formed, loss.total(w)):
                    raise InputError(f"{type(self).__name__}'s link is wrong at y = {y:g}, x.w = {x @ w:g}: {fault}")
        _agreed.add((type(self), self.parameter))

    def resembles(self, other: Any) -> bool:
        """Whether two losses differ only in their rows."""
        alike = type(self) is type(other) and self.parameter == other.parameter
        return alike and self.dim == other.dim and self.width == other.width

    @property
    def width(self) -> int:
        """How many columns X has."""
        return self.X.shape[1]

    @property
    def sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def nonzeros(self) -> int:
        return self.X.nnz if self.sparse else int(np.count_nonzero(self.X))

    def __len__(self) -> int:
        return len(self.y)

    def _slice(self, part: slice) -> Self:
        if part.step is None:
            return self.over(self.X[part], self.y[part])
        return self.over(self.X[part].copy(), self.y[part].copy())  # The kernels need contiguous arrays.

    def _take(self, places: Array) -> Self:
        return self.over(self.X[places], self.y[places])

    def _require_one_point_each(self, W: Array) -> None:
        if W.ndim == 2 and len(W) != len(self):
            raise InputError(f"W must be one point, or one for each of the {len(self)} losses, not {len(W)}")

    def _predictions(self, W: Array) -> Array:
        self._require_one_point_each(W)
        return self.X @ W if W.ndim == 1 else row_dot(self.X, W)

    def values(self, W: Array) -> Array:
        return values_and_slopes(self.kernel(), self.y, self._predictions(W))[0]

    def subgradients(self, W: Array) -> Any:
        link, z = self.kernel(), self._predictions(W)
        if link.kinked and (W.ndim == 2 or len(z) == 1):
            # At a kink rounding picks the slope, so there x.w is summed exactly as in play.
            near = (abs(z - self.y) <= _NEAR_KINK * (1 + abs(z))).nonzero()[0]
            if len(near):
                z[near] = _dots(self.X[near].toarray() if self.sparse else self.X[near], np.atleast_2d(W)[near])
        slopes = values_and_slopes(link, self.y, z)[1][:, None]
        with np.errstate(invalid="ignore"):
            return self.X.multiply(slopes).tocsr() if self.sparse else self.X * slopes

    def total(self, w: Array, weights: Array | None = None) -> float:
        if len(self.y) != 1:
            return super().total(w, weights)
        value = self._only_loss(w, _NO_GRADIENT)
        return value if weights is None else value * weights.item()

    def _subgradient(self, w: Array) -> Array:
        if len(self.y) != 1:
            return super()._subgradient(w)
        gradient = np.empty(self.dim)
        self._only_loss(w, gradient)
        return gradient

    def _only_loss(self, w: Array, gradient: Array) -> float:
        """`loss_at` for a single row, which is quicker than NumPy and rounds as the compiled loop does."""
        if w.shape != (self.dim,):
            raise InputError(f"w must have shape ({self.dim},), not {w.shape}")
        X = self.X if type(self.X) is np.ndarray else self.X.toarray()
        return unchecked(_loss_at)(self.kernel(), X, self.y, contiguous(w), gradient)

    def summed(self, weights: Array) -> Summed | None:
        link = self.kernel()
        if not link.linear:
            return None
        slopes = values_and_slopes(link, self.y, np.zeros(len(self.y)))[1]
        return Summed(slope=(weights * slopes) @ self.X, curvature=link.spring * float(weights.sum()))

    def ends(self, region: SimpleSet) -> Array:
        """The least and the largest x.w over a set, for each row."""
        return np.array([-region.support(-self.X), region.support(self.X)])

    def largest_errors(self, region: SimpleSet) -> Array:
        """The largest |x.w - y| over a set, for each row."""
        return abs(self.ends(region) - self.y).max(axis=0)

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        # phi is convex, so it is steepest at an end of z's range.
        ends = self.ends(region)
        steepest = np.max([abs(values_and_slopes(self.kernel(), self.y, z)[1]) for z in ends], axis=0)
        lengths = norm.dual(self.X)
        return np.where(lengths > 0, steepest, 0) * lengths

    def _mostly_zeros(self, dim: int) -> bool:
        """Whether the rows are better compiled as one constant, since a parameter would have a cell for each zero."""
        cells = len(self) * dim
        return cells > _MANY_CELLS and self.nonzeros < _SPARSE * cells

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        if self._mostly_zeros(dim) and not self.kernel().spring:
            return self.over(sp.csr_array(self.X), self.y).vectorised(dim, weights)
        template, names = _template(type(self), self.parameter, dim)
        X, y = self.X.toarray() if self.sparse else self.X, self.y[:, None]
        columns = [X if name == "x" else y if name == "y" else y * X for name in names]
        return [Instances(template, np.concatenate(columns, axis=1), weights)]

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        X, w = self.X, variable(dim)
        rows = Row(w, X, self.y, prediction=X @ w, margin=(X * self.y[:, None]) @ w)
        return [Template(dim, weights @ self.form(rows, self.parameter)).once()]


@lru_cache(maxsize=128)
def _compiled(family: type[Rows], parameter: float) -> Link:
    return family.link(parameter)


@lru_cache(maxsize=128)
def _template(family: type[Rows], parameter: float, dim: int) -> tuple[Template, list[str]]:
    """One row's loss, with a CVXPY parameter for each of x, y and y x that it uses; and their names."""
    w, x, y, yx = variable(dim), cp.Parameter(dim, "x"), cp.Parameter((), "y"), cp.Parameter(dim, "yx")
    loss = family.form(Row(w, x, y, prediction=x @ w, margin=yx @ w), parameter)
    used = tuple(loss.parameters())
    return Template(dim, loss, parameters=used), [one.name() for one in used]


@summing
def _clean(X: FrozenMatrix, y: FrozenVector, signs: bool) -> bool:
    """Whether every number is finite, and if `signs`, every y is -1 or +1. NumPy would take longer than a round."""
    poison = 0.0
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            poison += X[row, column] * 0
    for target in y:
        poison += abs(abs(target) - 1) if signs else target * 0
    return poison == 0


@kernel
def _loss_at(link: Link, X: FrozenMatrix, y: FrozenVector, w: Vector, gradient: Vector) -> float:
    return loss_at(link, X[0], y[0], w, gradient)


@jit
def _dots(X: Array, W: Array) -> Array:
    z = np.empty(len(X))
    for row in range(len(X)):
        z[row] = dot(X[row], W[row])
    return z
