"""Linear models with scikit-learn's habits, each trained by a `Player`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from regretlab.algorithms.leaders import RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.convex.arrays import Array, count, one_of, positive, require_present
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Absolute, Hinge, Huber, Logistic, Squared
from regretlab.convex.penalties import L1, L2
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Space
from regretlab.games.player import ForgetfulPlayer, Player
from regretlab.oracles.oracle import Oracle
from regretlab.scaling import LargestSize, RowLengths, Scale, Standard, StandardKeepingZeros, squared_lengths

_ABSOLUTE_RATE = 0.25  # The absolute loss stays steep at its minimum, so at the full rate the last iterate jitters.


@dataclass(kw_only=True, eq=False, repr=False)
class _OnlineLinear(BaseEstimator):
    """What the classifier and the regressor share: scale the rows, play them, and undo the scaling of the weights.

    Throughout, `lengths` are the squared lengths of the scaled rows, and `fresh` is whether the model starts anew.
    """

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

    def _validated(self, X: ArrayLike, *y: ArrayLike, **options: bool) -> Any:
        """X as dense or CSR rows of floats, with y if it is given."""
        for name, values in zip("Xy", (X, *y), strict=False):
            if values is not None:  # scikit-learn has its own words for an argument that is left out.
                require_present(values, name)
        return validate_data(self, X, *y, accept_sparse="csr", dtype=np.float64, **options)

    def _passes(self, rows: int) -> list[Array]:
        """The order of the rows in each pass of `fit`."""
        arrange = check_random_state(self.random_state).permutation if self.shuffle else np.arange
        return [arrange(rows) for _ in range(count(self.epochs, "epochs"))]

    def _new_scale(self, centred: type[Scale]) -> Scale:
        """Only a model with an intercept can undo a centring."""
        if not self.scale:
            return Scale()
        return centred() if self.fit_intercept else LargestSize()

    def _default_eta(self, lengths: Array) -> float:
        return 1.0

    def _learner(self, dim: int, lengths: Array) -> Learner:
        if callable(self.algorithm):
            if self.eta is not None or self.l1 or self.l2:
                raise InputError("eta, l1 and l2 go with a named algorithm; give them to the learner that you build")
            return self.algorithm(dim)
        eta = self._default_eta(lengths) if self.eta is None else positive(self.eta, "eta")
        penalty = L1(positive(self.l1, "l1", or_zero=True)) + L2(positive(self.l2, "l2", or_zero=True))
        if self.algorithm == "rda":
            return RDA(Space(dim), beta=Power(1 / eta, 0.5), penalty=penalty)
        if self.algorithm not in ("iol", "comid"):
            raise InputError(f"algorithm must be 'iol', 'comid', 'rda' or a function of dim, not {self.algorithm!r}")
        family = IOL if self.algorithm == "iol" else COMiD
        return family(Space(dim), eta=Power(eta, -0.5), penalty=penalty)

    def _learn(self, X: Any, targets: Array, passes: list[Array], fresh: bool) -> tuple[Array, Array]:
        """Play X's rows against each row of `targets`. Returns each model's weights and intercept in X's units."""
        one_of(self.loss, self._families, "loss")
        if fresh:
            self.__dict__.pop("coef_", None)  # If this fit fails, the model is not left half of each.
            self._features = self._new_scale(StandardKeepingZeros)
            self._lengths = RowLengths()
        X = self._scaled(X)
        lengths = squared_lengths(X)
        self._lengths.update(lengths)
        if fresh:
            # A user's learner may need its past losses. The named ones do not.
            player_for = partial(Player, keep_iterates=False) if callable(self.algorithm) else ForgetfulPlayer
            self.players_ = [player_for(self._learner(X.shape[1], lengths), self.oracle) for _ in targets]
        for order in passes:
            self._play(X[order], targets[:, order], lengths[order])
        return self._unscaled(np.array([player.point for player in self.players_]))

    def _unscaled(self, points: Array) -> tuple[Array, Array]:
        """The weights and intercepts that predict on raw rows what these points do on scaled ones."""
        weights = points[:, : self.n_features_in_] / self._features.unit
        constants = points[:, -1] if points.shape[1] > self.n_features_in_ else 0.0
        return weights, constants - (weights * self._features.offset).sum(axis=1)

    def _scaled(self, X: Any) -> Any:
        """The rows as the players see them, with the intercept's constant feature last."""
        if sp.issparse(X):
            X = sp.csr_array(X, copy=True)
            X.sum_duplicates()  # The scalers would take two entries of one cell for two values.
        X = self._features.update(X)
        if not self.fit_intercept:
            return X
        ones = np.ones((X.shape[0], 1))
        return sp.hstack([X, ones], format="csr") if sp.issparse(X) else np.hstack([X, ones])

    def _play(self, rows: Any, targets: Array, lengths: Array) -> None:
        """One round for each row."""
        if self.algorithm in ("comid", "rda"):
            factors = self._shortening(lengths)
            rows = sp.diags_array(factors) @ rows
            targets = targets * factors if is_regressor(self) else targets
        losses = self._families[self.loss](rows, targets[0])
        for player, y in zip(self.players_, targets, strict=True):
            player.observe_all(losses.over(losses.X, y.copy()))

    def _shortening(self, lengths: Array) -> Array:
        """For the next rounds' rows, with these squared lengths, the factors that make their gradient steps safe.

        A step at the rate eta moves the row's own prediction by eta |x|^2 times the loss's slope. Where the loss is
        a square, that passes the target if eta |x|^2 > 1, and soon diverges. The other losses have bounded slopes,
        so there only a row that is also long beside the others does harm.
        """
        player = self.players_[0]
        rates = player.learner.rate(player.rounds + np.arange(1.0, len(lengths) + 1))
        limits = rates if self.algorithm == "rda" else 1 / rates
        if self.loss not in ("squared", "huber"):
            limits = np.maximum(limits, self._lengths.long)
        return np.sqrt(limits / np.maximum(lengths, limits))

    def _scores(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._validated(X, reset=False) @ self.coef_.T + self.intercept_


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineClassifier(ClassifierMixin, _OnlineLinear):
    """A linear classifier that learns one row a round. Several classes are played one against the rest.

    Args:
        loss: "logistic" or "hinge".
        algorithm: "iol", "comid" or "rda"; or a function from the number of weights to any learner.
            "comid" and "rda" shorten a row on which their gradient step would overshoot.
        eta: The rate is eta / sqrt(t), and RDA's beta is its inverse. The default is 1.
        l1, l2: The penalty's weights, on the scaled problem. They cover the intercept too.
        fit_intercept: Add a constant feature, as the last weight.
        scale: Standardise the features by the rows seen so far. A feature that is mostly zero is not centred, and
            a rare one is not blown up. In a model with no intercept, each is only divided by its largest size.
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
        rows, labels = self._validated(X, y)
        return self._fit(rows, labels, classes=labels, passes=self._passes(len(labels)), fresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Play one round for each row. The first call must list every class."""
        fresh = not self.__sklearn_is_fitted__()
        if fresh and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        if not fresh and classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise InputError(f"classes is {classes}, but this model's classes are {self.classes_}")
        rows, labels = self._validated(X, y, reset=fresh)
        classes = classes if fresh else self.classes_
        return self._fit(rows, labels, classes, passes=[np.arange(len(labels))], fresh=fresh)

    def _fit(self, X: Any, y: Array, classes: Any, passes: list[Array], fresh: bool) -> Self:
        if fresh:
            check_classification_targets(classes)
            classes = unique_labels(classes)
        if len(classes) < 2:
            raise InputError("a classifier needs at least two classes, but there is only one class")
        matches = y == classes[:, None]  # One row for each class.
        unknown = ~matches.any(axis=0)
        if unknown.any():
            row = unknown.argmax()
            raise InputError(f"y[{row}] is {y[row]}, which is not among the classes {classes}")
        if len(classes) == 2:
            matches = matches[1:]  # One player is enough: the second class against the first.
        self.coef_, self.intercept_ = self._learn(X, np.where(matches, 1.0, -1.0), passes, fresh)
        self.classes_ = classes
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
        eta: With s the usual squared length of the first scaled rows (their variances plus 1, or where they are
            not centred a mean that caps the longest), the default is 1 / sqrt(s). It is a quarter of that for
            the absolute loss, and 1 / s for "comid" and "rda" on the squared loss.
        scale: Covers y too.

    >>> OnlineRegressor().fit([[1000], [1010], [1030], [1040]], [1, 2, 4, 5]).predict([[1020]]).round(1)
    array([3.])
    """

    _families: ClassVar[dict[str, Any]] = {"squared": Squared, "huber": Huber, "absolute": Absolute}

    loss: str = "squared"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Start afresh, and pass over the rows `epochs` times."""
        rows, responses = self._validated(X, y, y_numeric=True)
        return self._fit(rows, responses, passes=self._passes(len(responses)), fresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Play one round for each row."""
        fresh = not self.__sklearn_is_fitted__()
        rows, responses = self._validated(X, y, reset=fresh, y_numeric=True)
        return self._fit(rows, responses, passes=[np.arange(len(responses))], fresh=fresh)

    def _default_eta(self, lengths: Array) -> float:
        if isinstance(self._features, StandardKeepingZeros):
            size = self._features.variances.sum() + 1  # The first row alone would be all zeros once centred.
        else:
            size = np.minimum(lengths, self._lengths.long).mean() or 1.0
        if self.loss == "squared" and self.algorithm != "iol":
            return 1 / size  # A gradient step any longer would overshoot on most rows.
        return (_ABSOLUTE_RATE if self.loss == "absolute" else 1) / size**0.5

    def _fit(self, X: Any, y: Array, passes: list[Array], fresh: bool) -> Self:
        if fresh:
            self._response = self._new_scale(Standard)
        responses = self._response.update(y.astype(float)[:, None])
        weights, intercepts = self._learn(X, responses.T, passes, fresh)
        self.coef_ = weights[0] * self._response.unit
        self.intercept_ = (intercepts * self._response.unit + self._response.offset).item()
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The fitted response."""
        return self._scores(X)
