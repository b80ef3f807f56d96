"""Linear models with scikit-learn's habits, each trained by a `Player`."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from regretlab.algorithms.leaders import RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.analysis.player import ForgetfulPlayer, Player
from regretlab.convex.arrays import Array, count, one_of, positive
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Absolute, Hinge, Huber, Logistic, Squared
from regretlab.convex.penalties import L1, L2
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Space
from regretlab.oracles.oracle import Oracle

_FORMAT = {"accept_sparse": "csr", "dtype": np.float64}


class _Scale:
    """The map v -> (v - offset) / unit on each column, from the rows seen so far."""

    def __init__(self, scaled: bool, centred: bool) -> None:
        self.centred = scaled and centred
        self.scaler = None if not scaled else StandardScaler() if centred else MaxAbsScaler()
        self.offset: Any = 0.0
        self.unit: Any = 1.0

    def update(self, rows: Any) -> Any:
        """Take in these rows, and return them mapped."""
        if self.scaler is None:
            return rows
        rows = rows.toarray() if self.centred and sp.issparse(rows) else rows
        with np.errstate(over="ignore", invalid="ignore"):
            # On a copy, since one overflow would spoil the running totals for good.
            scaler = deepcopy(self.scaler).set_output(transform="default").partial_fit(rows)
        if not np.isfinite(getattr(scaler, "var_", 0)).all():
            raise InputError("the values are too large to standardise: their squares overflow")
        self.scaler = scaler
        self.offset, self.unit = self.scaler.mean_ if self.centred else 0.0, self.scaler.scale_
        return self.scaler.transform(rows)


@dataclass(kw_only=True, eq=False, repr=False)
class _OnlineLinear(BaseEstimator):
    _families: ClassVar[dict[str, Any]]

    loss: str
    algorithm: str | Callable[[int], Learner] = "iol"
    eta: float | None = None
    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    scale: bool = True
    epochs: int = 5
    shuffle: bool = True
    random_state: Any = 0
    oracle: Oracle | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _passes(self, rows: int) -> Array:
        """The order in which `fit` plays the rows."""
        arrange = check_random_state(self.random_state).permutation if self.shuffle else np.arange
        return np.concatenate([arrange(rows) for _ in range(count(self.epochs, "epochs"))])

    def _default_eta(self, X: Any) -> float:
        return 1.0

    def _learner(self, X: Any) -> Learner:
        if callable(self.algorithm):
            if self.eta is not None or self.l1 or self.l2:
                raise InputError("eta, l1 and l2 go with a named algorithm; give them to the learner that you build")
            return self.algorithm(X.shape[1])
        eta = self._default_eta(X) if self.eta is None else positive(self.eta, "eta")
        penalty = L1(positive(self.l1, "l1", or_zero=True)) + L2(positive(self.l2, "l2", or_zero=True))
        if self.algorithm == "rda":
            return RDA(Space(X.shape[1]), beta=Power(1 / eta, 0.5), penalty=penalty)
        if self.algorithm not in ("iol", "comid"):
            raise InputError(f"algorithm must be 'iol', 'comid', 'rda' or a function of dim, not {self.algorithm!r}")
        return (IOL if self.algorithm == "iol" else COMiD)(Space(X.shape[1]), eta=Power(eta, -0.5), penalty=penalty)

    def _learn(self, X: Any, targets: Array, order: Any, fresh: bool) -> tuple[Array, Array]:
        """Play X[order] against each row of `targets`. Returns each model's weights and intercept in X's units."""
        one_of(self.loss, self._families, "loss")
        if fresh:
            self.__dict__.pop("coef_", None)  # If this fit fails, the model is not left half of each.
            self._features = _Scale(self.scale, self.fit_intercept and not sp.issparse(X))
        X = self._features.update(X)
        if self.fit_intercept:
            ones = np.ones((X.shape[0], 1))
            X = sp.hstack([X, ones], format="csr") if sp.issparse(X) else np.hstack([X, ones])
        if fresh:
            # A user's learner may need its past losses. The named ones do not.
            player_for = partial(Player, keep_iterates=False) if callable(self.algorithm) else ForgetfulPlayer
            self.players_ = [player_for(self._learner(X), self.oracle) for _ in targets]
        losses = self._families[self.loss](X, targets[0])
        rows = losses.X[order]
        for player, y in zip(self.players_, targets, strict=True):
            player.observe_all(losses.over(rows, y[order].copy()))
        points = np.array([player.point for player in self.players_])
        weights = points[:, : self.n_features_in_] / self._features.unit
        return weights, points[:, self.n_features_in_ :].sum(axis=1) - (weights * self._features.offset).sum(axis=1)

    def _scores(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_FORMAT) @ self.coef_.T + self.intercept_


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineClassifier(ClassifierMixin, _OnlineLinear):
    """A linear classifier that learns one row a round. Several classes are played one against the rest.

    Args:
        loss: "logistic" or "hinge".
        algorithm: "iol", "comid" or "rda"; or a function from the number of weights to any learner.
        eta: The rate is eta / sqrt(t), and RDA's beta is its inverse. The default is 1.
        l1, l2: The penalty's weights, on the scaled problem. They cover the intercept too.
        fit_intercept: Add a constant feature, as the last weight.
        scale: Standardise the features by the rows seen so far. Sparse features, and those of a model with
            no intercept, are only divided by their largest size.
        epochs, shuffle, random_state: How `fit` passes over the rows. `partial_fit` makes one pass, in order.
        oracle: Solves each update. The default is exact.

    Attributes:
        coef_, intercept_: The last iterate in the data's own units, one row for each player.
        players_: One `Player` for each class, or a single one for two classes. They keep their losses
            and record only if `algorithm` is a function.

    >>> OnlineClassifier().fit([[1000], [1010], [1030], [1040]], list("aabb")).predict([[1005], [1035]]).tolist()
    ['a', 'b']
    """

    _families: ClassVar[dict[str, Any]] = {"logistic": Logistic, "hinge": Hinge}

    loss: str = "logistic"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh, and pass over the rows `epochs` times."""
        rows, labels = validate_data(self, X, y, **_FORMAT)
        return self._take(rows, labels, labels, self._passes(len(labels)), True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Play one round for each row. The first call must list every class."""
        fresh = not self.__sklearn_is_fitted__()
        if fresh and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        if not fresh and classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise InputError(f"classes is {classes}, but this model's classes are {self.classes_}")
        rows, labels = validate_data(self, X, y, reset=fresh, **_FORMAT)
        return self._take(rows, labels, classes if fresh else self.classes_, slice(None), fresh)

    def _take(self, X: Any, y: Array, classes: Any, order: Any, fresh: bool) -> Self:
        if fresh:
            check_classification_targets(classes)
            classes = unique_labels(classes)
        if len(classes) < 2:
            raise InputError("a classifier needs at least two classes, but there is only one class")
        matches = y == classes[:, None]
        for row in np.flatnonzero(~matches.any(axis=0))[:1]:
            raise InputError(f"y[{row}] is {y[row]}, which is not among the classes {classes}")
        signs = np.where(matches[1:] if len(classes) == 2 else matches, 1.0, -1.0)
        self.classes_, (self.coef_, self.intercept_) = classes, self._learn(X, signs, order, fresh)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Each class's score; for two classes, only the second's."""
        scores = self._scores(X)
        return scores.ravel() if len(self.classes_) == 2 else scores

    def _class_scores(self, X: ArrayLike) -> Array:
        scores = self._scores(X)
        return np.hstack([-scores, scores]) if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> Array:
        """The class with the highest score."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability against the rest, scaled to sum to 1. Only the logistic loss has it."""
        return softmax(log_expit(self._class_scores(X)), axis=1)


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineRegressor(RegressorMixin, _OnlineLinear):
    """A linear regression that learns one row a round.

    The arguments and attributes are those of `OnlineClassifier`, except:

    Args:
        loss: "squared", "huber" or "absolute".
        eta: With s the mean squared length of the first scaled rows, the default is 1 / sqrt(s). It is a
            quarter of that for the absolute loss, and 1 / s for "comid" and "rda" on the squared loss.
        scale: Covers y too.

    >>> OnlineRegressor().fit([[1000], [1010], [1030], [1040]], [1, 2, 4, 5]).predict([[1020]]).round(1)
    array([3.])
    """

    _families: ClassVar[dict[str, Any]] = {"squared": Squared, "huber": Huber, "absolute": Absolute}

    loss: str = "squared"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh, and pass over the rows `epochs` times."""
        rows, responses = validate_data(self, X, y, y_numeric=True, **_FORMAT)
        return self._take(rows, responses, self._passes(len(responses)), True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Play one round for each row."""
        fresh = not self.__sklearn_is_fitted__()
        rows, responses = validate_data(self, X, y, reset=fresh, y_numeric=True, **_FORMAT)
        return self._take(rows, responses, slice(None), fresh)

    def _default_eta(self, X: Any) -> float:
        # A standardised row has squared length dim on average, even if the first one alone is zero.
        size = X.shape[1] if self._features.centred else float((sp.csr_array(X) ** 2).sum()) / X.shape[0] or 1.0
        if self.loss == "squared" and self.algorithm != "iol":
            return 1 / size  # A gradient step any longer can diverge.
        # The absolute loss stays steep at its minimum, so the last iterate jitters more.
        return (0.25 if self.loss == "absolute" else 1) / size**0.5

    def _take(self, X: Any, y: Array, order: Any, fresh: bool) -> Self:
        if fresh:
            self._response = _Scale(self.scale, self.fit_intercept)
        weights, intercepts = self._learn(X, self._response.update(y.astype(float)[:, None]).T, order, fresh)
        self.coef_ = weights[0] * self._response.unit
        self.intercept_ = (intercepts * self._response.unit + self._response.offset).item()
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The fitted response."""
        return self._scores(X)
