"""The loss of multinomial logistic regression."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from math import exp, log1p, nan
from typing import Any, Self

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import expit

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.template import Instances, Template, shaped_variable, variable
from regretlab.convex.jit import address_of, jit, kernel
from regretlab.convex.losses.link import Link, call_multiclass
from regretlab.convex.losses.rows import Row, Rows
from regretlab.convex.norms import L2_NORM, Norm
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import Shape, described, with_attribute
from regretlab.convex.vectors import dot, scaled

_ONE = frozen(np.ones(1))


@kernel
def _loss(x: Array, y: float, w: Array, gradient: Array) -> float:
    """The sum of exp(score - the label's score) is kept as exp(top) (1 + rest), which neither overflows nor cancels."""
    features, label = len(x), int(y)
    if y >= len(w) // features:
        return nan
    own_row = label * features
    own_score = dot(x, w[own_row:])
    top = rest = 0.0
    for row in range(0, len(w), features):
        if row != own_row:
            lead = dot(x, w[row:]) - own_score
            rest = (1 + rest) * exp(top - lead) if lead > top else rest + exp(lead - top)
            top = max(top, lead)
            if len(gradient):
                gradient[row] = lead  # It waits there for the sum.
    if len(gradient):
        wrong = 0.0
        for row in range(0, len(w), features):
            if row != own_row:
                probability = exp(gradient[row] - top) / (1 + rest)
                scaled(probability, x, gradient[row : row + features])
                wrong += probability
        scaled(-wrong, x, gradient[own_row : own_row + features])
    return top + log1p(rest)


@jit
def values_and_slopes(y: Array, scores: Array) -> tuple[Array, Array]:
    """For (n, classes) scores, each loss and its gradient in them: the probabilities, less 1 at the label."""
    values, slopes = np.empty(len(y)), np.full(scores.shape, nan)
    for row in range(len(y)):
        values[row] = _loss(_ONE, y[row], scores[row], slopes[row])
    return values, slopes


class Softmax(Rows):
    """log(sum(exp(W x))) - (W x)[y] on a (classes, features) matrix W, with labels from 0.

    The set says how many classes there are, so the rows need not show every label.

    >>> Softmax([3, 6], 2).subgradient(np.zeros((3, 2)))
    array([[ 1.,  2.],
           [ 1.,  2.],
           [-2., -4.]])
    """

    def __init__(self, X: ArrayLike, y: ArrayLike) -> None:
        self._store(X, y, "X")
        if self.row_shape:
            raise InputError(f"X must have one flat row for each label, but has shape {np.shape(X)}")
        if (bad := _first_bad_label(self.y)) >= 0:
            raise InputError(f"labels must be whole numbers from 0, but y[{bad}] is {self.y[bad]:g}")
        vars(self)["dim"] = None  # Until `on` tells the shape.

    @staticmethod
    def form(row: Row, unused: float) -> cp.Expression:
        """Here the prediction is every class's score, and the margin is the label's."""
        return cp.log_sum_exp(row.prediction, axis=row.prediction.ndim - 1) - row.margin

    @staticmethod
    def link(unused: float) -> Link:
        return Link(slopes=0, multiclass=address_of(_loss, call_multiclass))

    def on(self, shape: Shape) -> Self:
        if len(shape) != 2 or shape[1] != self.width:
            raise InputError(f"{self._needs()}, not {described(shape)}")
        if self.dim == shape[0] * shape[1]:
            return self
        if self.y.max(initial=0) >= shape[0]:
            raise InputError(
                f"there is a label {self.y.max():g}, but W has shape {shape}, "
                f"so the classes are numbered from 0 to {shape[0] - 1}"
            )
        return with_attribute(self, "dim", shape[0] * shape[1])

    @property
    def classes(self) -> int:
        """How many rows W has."""
        self._require_shape()
        return self.dim // self.width

    def _require_shape(self) -> None:
        if self.dim is None:
            raise InputError(f"{self._needs()}, not a flat vector")

    def _needs(self) -> str:
        example = max(int(self.y.max(initial=0)) + 1, 2), self.width
        return f"Softmax needs a W of shape (classes, {self.width}), as in rl.Ball({example})"

    def _fits(self) -> bool:
        return self.X.shape == (len(self.y), self.width) and _first_bad_label(self.y) < 0

    def _require_agreement(self) -> None:
        """A subclass can change neither the form nor the link."""

    @property
    def nonzeros(self) -> int:
        return self.classes * super().nonzeros

    def _predictions(self, W: Array) -> Array:
        """The scores, which are (n, classes)."""
        shape = self.classes, self.width
        if W.shape not in ((self.dim,), (len(self), self.dim)):
            raise InputError(f"W must be one flat point of size {self.dim}, or one for each loss, not {W.shape}")
        if W.ndim == 1:
            return np.ascontiguousarray(self.X @ W.reshape(shape).T)
        if not self.sparse:
            return np.vecdot(W.reshape(-1, *shape), self.X[:, None])
        return np.column_stack([self.X.multiply(rows).sum(axis=1) for rows in np.hsplit(W, self.classes)])

    def values(self, W: Array) -> Array:
        return values_and_slopes(self.y, self._predictions(W))[0]

    def subgradients(self, W: Array) -> Any:
        slopes = values_and_slopes(self.y, self._predictions(W))[1]
        if self.sparse:
            return sp.hstack([self.X.multiply(column[:, None]) for column in slopes.T], format="csr")
        return (slopes[:, :, None] * self.X[:, None]).reshape(len(self), self.dim)

    def total(self, w: Array, weights: Array | None = None) -> float:
        self._require_shape()
        return super().total(w, weights)

    def _subgradient(self, w: Array) -> Array:
        self._require_shape()
        if len(self.y) == 1:
            return super()._subgradient(w)
        return np.ravel(values_and_slopes(self.y, self._predictions(w))[1].T @ self.X)

    def _placed(self, classes: Array) -> sp.csr_array:
        """For each x, the flat matrix that has x in the row of this class and is otherwise 0."""
        X = sp.csr_array(self.X)
        columns = X.indices + np.repeat(classes.astype(int) * self.width, np.diff(X.indptr))
        return sp.csr_array((X.data, columns, X.indptr), shape=(len(self), self.classes * self.width))

    def _leads(self) -> Iterator[sp.csr_array]:
        """For each rival class in turn, the gradients of its score less the label's."""
        own = self._placed(self.y)
        return (self._placed((self.y + shift) % self.classes) - own for shift in range(1, self.classes))

    def _log_odds(self, region: SimpleSet) -> Array:
        """A bound over the set on the log odds against each label."""
        return reduce(np.logaddexp, map(region.support, self._leads()), np.full(len(self), -np.inf))

    def lipschitz(self, region: SimpleSet, norm: Norm = L2_NORM) -> Array:
        # A gradient is the probability of a wrong label, times a mean of the gradients of each rival class's lead.
        longest = reduce(np.maximum, map(norm.dual, self._leads()), np.zeros(len(self)))
        return expit(self._log_odds(region)) * longest

    def exp_concavity(self, region: SimpleSet) -> Array:
        # In any direction the bend is the leads' variance, and the slope is their mean. The label's own lead is 0, so
        # by Cauchy-Schwarz the variance is at least the squared mean times the odds for the label.
        return np.exp(-self._log_odds(region))

    def instances(self, dim: int, weights: Array) -> list[Instances]:
        if self._mostly_zeros(dim):
            return self.vectorised(dim, weights)
        X = self.X.toarray() if self.sparse else self.X
        own = np.zeros((len(self), self.classes, self.width))
        own[np.arange(len(self)), self.y.astype(int)] = X
        return [Instances(_template(self.classes, self.width), np.hstack([X, own.reshape(-1, dim)]), weights)]

    def vectorised(self, dim: int, weights: Array) -> list[Instances]:
        w, W = variable(dim), shaped_variable((self.classes, self.width))
        rows = Row(w, self.X, self.y, prediction=sp.csr_array(self.X) @ W.T, margin=self._placed(self.y) @ w)
        return [Template(dim, weights @ self.form(rows, self.parameter)).once()]


@lru_cache(maxsize=128)
def _template(classes: int, features: int) -> Template:
    """One row's loss. Its parameters are x, and the flat matrix that has x in the label's row."""
    w, W = variable(classes * features), shaped_variable((classes, features))
    x, own = cp.Parameter(features, "x"), cp.Parameter(w.size, "own")
    return Template(w.size, Softmax.form(Row(w, x, None, prediction=W @ x, margin=own @ w), 0.0), parameters=(x, own))


@kernel
def _first_bad_label(y: Array) -> int:
    """Its place, or -1. NumPy would take longer than a stream's round."""
    for place in range(len(y)):
        if y[place] < 0 or y[place] % 1:
            return place
    return -1
