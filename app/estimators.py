"""Linear models with scikit-learn's habits, each trained by a `Player`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import ceil
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_regressor
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from regretlab.algorithms.adagrad import AdaGrad, FTRLProximal
from regretlab.algorithms.leaders import RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.convex.arrays import Array, count, one_of, positive, require_present, typed
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Absolute, Hinge, Huber, Logistic, Squared
from regretlab.convex.penalties import L1, L2
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Space
from regretlab.games.player import ForgetfulPlayer, Player
from regretlab.oracles.oracle import Oracle
from regretlab.scaling import LargestSize, RowLengths, Scale, Standard, StandardKeepingZeros, squared_lengths
from regretlab.weighting import observe_weighted, row_weights

_ABSOLUTE_RATE = 0.25  # The absolute loss stays steep at its minimum, so at the full rate the last iterate jitters.
_ADAPTIVE_RATE = 0.25  # AdaGrad's first step in every weight. A standardised regression's weights are mostly below 1.
# By default `fit` makes enough passes for this many rounds, within these limits.
_ENOUGH_ROUNDS, _FEWEST_EPOCHS, _MOST_EPOCHS = 100_000, 5, 20

_ADAPTIVE: dict[str, Callable[..., Learner]] = {"adagrad": AdaGrad, "ftrl-proximal": FTRLProximal}
_NAMED = ("iol", "comid", "rda", *_ADAPTIVE)


class _Plan(NamedTuple):
    """How one call passes over its rows.

    Attributes:
        passes: The order of the rows in each pass.
        averaged: The model is the mean of the points at which this many of the last passes end.
        usual_weight: The rows' weight that the default rate allows for.
    """

    passes: list[Array]
    averaged: int = 1
    usual_weight: float = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class _OnlineLinear(BaseEstimator):
    """What the classifier and the regressor share: scale the rows, play them, and undo the scaling of the model.

    Throughout, `lengths` are the squared lengths of the scaled rows, and `weights` multiply their losses. `whole` is
    whether the call is to `fit`, and `fresh` is whether the model starts anew.
    """

    _families: ClassVar[dict[str, Any]]

    loss: str
    algorithm: str | Callable[[int], Learner] = "iol"
    eta: float | None = None
    l1: float = 0.0
    l2: float = 0.0
    fit_intercept: bool = True
    scale: bool = True
    epochs: int | None = None
    average: bool | None = None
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

    def _plan(self, weights: Array) -> _Plan:
        """That of `fit`, for rows with these weights."""
        rows, own = len(weights), callable(self.algorithm)
        if self.epochs is not None:
            epochs = count(self.epochs, "epochs")
        else:  # A round of a user's learner may be slow.
            epochs = _FEWEST_EPOCHS if own else min(max(_ENOUGH_ROUNDS // rows, _FEWEST_EPOCHS), _MOST_EPOCHS)
        average = typed(self.average, bool | np.bool_ | None, "average", "True, False or None")
        if average is None:
            average = not (own or self.l1)  # A mean has fewer exact zeros.
        arrange = check_random_state(self.random_state).permutation if self.shuffle else np.arange
        return _Plan([arrange(rows) for _ in range(epochs)], ceil(epochs / 2) if average else 1, weights.mean())

    def _new_scale(self, centred: type[Scale]) -> Scale:
        """Only a model with an intercept can undo a centring."""
        if not self.scale:
            return Scale()
        return centred() if self.fit_intercept else LargestSize()

    def _default_eta(self, lengths: Array, averaged: int) -> float:
        raise NotImplementedError

    def _learner(self, dim: int, lengths: Array, plan: _Plan) -> Learner:
        if callable(self.algorithm):
            if self.eta is not None or self.l1 or self.l2:
                raise InputError("eta, l1 and l2 go with a named algorithm; give them to the learner that you build")
            return self.algorithm(dim)
        if self.algorithm not in _NAMED:
            names = ", ".join(map(repr, _NAMED))
            raise InputError(f"algorithm must be {names} or a function of dim, not {self.algorithm!r}")
        eta = self._default_eta(lengths, plan.averaged) if self.eta is None else positive(self.eta, "eta")
        penalty = L1(positive(self.l1, "l1", or_zero=True)) + L2(positive(self.l2, "l2", or_zero=True))
        if self.algorithm in _ADAPTIVE:
            return _ADAPTIVE[self.algorithm](Space(dim), eta=eta, ridge=plan.usual_weight, penalty=penalty)
        if self.eta is None:
            eta /= plan.usual_weight
        if self.algorithm == "rda":
            return RDA(Space(dim), beta=Power(1 / eta, 0.5), penalty=penalty)
        family = IOL if self.algorithm == "iol" else COMiD
        return family(Space(dim), eta=Power(eta, -0.5), penalty=penalty)

    def _learn(self, X: Any, targets: Array, weights: Array, whole: bool, fresh: bool) -> tuple[Array, Array]:
        """Play X's rows against each row of `targets`. Returns each model's coefficients and intercept in X's units."""
        plan = self._plan(weights) if whole else _Plan([np.arange(len(weights))])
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
            self.players_ = [player_for(self._learner(X.shape[1], lengths, plan), self.oracle) for _ in targets]
        total = np.zeros((len(targets), X.shape[1]))
        for number, order in enumerate(plan.passes):
            self._play(X[order], targets[:, order], weights[order], lengths[order])
            if number >= len(plan.passes) - plan.averaged:
                total += [player.point for player in self.players_]
        return self._unscaled(total / plan.averaged)

    def _unscaled(self, points: Array) -> tuple[Array, Array]:
        """The coefficients and intercepts that predict on raw rows what these points do on scaled ones."""
        slopes = points[:, : self.n_features_in_] / self._features.unit
        constants = points[:, -1] if points.shape[1] > self.n_features_in_ else 0.0
        return slopes, constants - (slopes * self._features.offset).sum(axis=1)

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

    def _play(self, rows: Any, targets: Array, weights: Array, lengths: Array) -> None:
        """One round for each row."""
        if self.algorithm in ("comid", "rda"):
            factors = self._shortening(lengths, weights)
            rows = sp.diags_array(factors) @ rows
            targets = targets * factors if is_regressor(self) else targets
        losses = self._families[self.loss](rows, targets[0])
        for player, y in zip(self.players_, targets, strict=True):
            observe_weighted(player, losses.over(losses.X, y.copy()), weights)

    def _shortening(self, lengths: Array, weights: Array) -> Array:
        """For the next rounds' rows, with these squared lengths, the factors that make their gradient steps safe.

        A step at the rate eta moves the row's own prediction by eta |x|^2 times the loss's slope. Where the loss is
        a square, that passes the target if eta |x|^2 > 1, and soon diverges. The other losses have bounded slopes,
        so there only a row that is also long beside the others does harm. A row's weight multiplies its eta.
        """
        player = self.players_[0]
        rates = player.learner.rate(player.rounds + np.arange(1.0, len(lengths) + 1))
        limits = (rates if self.algorithm == "rda" else 1 / rates) / weights
        if self.loss not in ("squared", "huber"):
            limits = np.maximum(limits, self._lengths.long)
        return np.sqrt(limits / np.maximum(lengths, limits))

    def _scores(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return self._validated(X, reset=False) @ self.coef_.T + self.intercept_


def _weighted_rows(X: Any, y: Array, sample_weight: ArrayLike | None, fresh: bool) -> tuple[Any, Array, Array]:
    """The rows, their targets and their weights, without those of weight zero. A new model needs one."""
    weights = row_weights(sample_weight, len(y))
    if fresh and not weights.any():
        raise InputError("sample_weight is zero for every row, which leaves nothing to learn from")
    kept = np.flatnonzero(weights)
    return (X, y, weights) if len(kept) == len(y) else (X[kept], y[kept], weights[kept])


@dataclass(kw_only=True, eq=False, repr=False)
class OnlineClassifier(ClassifierMixin, _OnlineLinear):
    """A linear classifier that learns one row a round. Several classes are played one against the rest.

    Args:
        loss: "logistic" or "hinge".
        algorithm: "iol", "comid", "rda", "adagrad" or "ftrl-proximal"; or a function from the number of weights to
            any learner. "comid" and "rda" shorten a row on which their gradient step would overshoot.
        eta: The rate is eta / sqrt(t), and RDA's beta is its inverse. The last two take eta itself. The default is 1,
            but for "iol" it is the number of points that are averaged, up to 10.
        l1, l2: The penalty's weights, on the scaled problem. They cover the intercept too.
        fit_intercept: Add a constant feature, as the last weight.
        scale: Standardise the features by the rows seen so far. A feature that is mostly zero is not centred, and
            a rare one is not blown up. In a model with no intercept, each is only divided by its largest size.
        epochs, shuffle, random_state: How `fit` passes over the rows. `partial_fit` makes one pass, in order.
            By default there are from 5 to 20 epochs, as many as make 100,000 rounds; for a function, 5.
        average: Whether `fit` takes the mean of the points at which the last half of its passes end. By default it
            does, unless `l1` is positive or `algorithm` is a function.
        oracle: Solves each update. The default is exact.

    Attributes:
        coef_, intercept_: That mean or the last iterate, in the data's own units, one row for each player.
        players_: One `Player` for each class, or a single one for two classes. They keep their losses
            and record only if `algorithm` is a function.

    >>> OnlineClassifier().fit([[1000], [1010], [1030], [1040]], list("aabb")).predict([[1005], [1035]]).tolist()
    ['a', 'b']
    """

    _families: ClassVar[dict[str, Any]] = {"logistic": Logistic, "hinge": Hinge}

    loss: str = "logistic"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh, and pass over the rows `epochs` times. A weight multiplies its row's loss, and 0 drops it."""
        rows, labels = self._validated(X, y)
        return self._fit(rows, labels, labels, sample_weight, whole=True, fresh=True)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Play one round for each row. The first call must list every class."""
        fresh = not self.__sklearn_is_fitted__()
        if fresh and classes is None:
            raise InputError("classes must be passed on the first call to partial_fit")
        if not fresh and classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise InputError(f"classes is {classes}, but this model's classes are {self.classes_}")
        rows, labels = self._validated(X, y, reset=fresh)
        classes = classes if fresh else self.classes_
        return self._fit(rows, labels, classes, sample_weight, whole=False, fresh=fresh)

    def _default_eta(self, lengths: Array, averaged: int) -> float:
        # The points' variance grows with the rate, and averaging divides it. Only IOL is safe at a large rate.
        return min(averaged, _MOST_EPOCHS / 2) if self.algorithm == "iol" else 1.0

    def _fit(self, X: Any, y: Array, classes: Any, sample_weight: ArrayLike | None, whole: bool, fresh: bool) -> Self:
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
        X, signs, weights = _weighted_rows(X, np.where(matches.T, 1.0, -1.0), sample_weight, fresh)
        if len(weights):
            self.coef_, self.intercept_ = self._learn(X, signs.T, weights, whole, fresh)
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
            the absolute loss, and 1 / s for "comid" and "rda" on the squared loss. For "adagrad" and
            "ftrl-proximal" it is 1/4.
        scale: Covers y too.

    >>> OnlineRegressor().fit([[1000], [1010], [1030], [1040]], [1, 2, 4, 5]).predict([[1020]]).round(1)
    array([3.])
    """

    _families: ClassVar[dict[str, Any]] = {"squared": Squared, "huber": Huber, "absolute": Absolute}

    loss: str = "squared"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh, and pass over the rows `epochs` times. A weight multiplies its row's loss, and 0 drops it."""
        rows, responses = self._validated(X, y, y_numeric=True)
        return self._fit(rows, responses, sample_weight, whole=True, fresh=True)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Play one round for each row."""
        fresh = not self.__sklearn_is_fitted__()
        rows, responses = self._validated(X, y, reset=fresh, y_numeric=True)
        return self._fit(rows, responses, sample_weight, whole=False, fresh=fresh)

    def _default_eta(self, lengths: Array, averaged: int) -> float:
        if self.algorithm in _ADAPTIVE:
            return _ADAPTIVE_RATE
        if isinstance(self._features, StandardKeepingZeros):
            size = self._features.variances.sum() + 1  # The first row alone would be all zeros once centred.
        else:
            size = np.minimum(lengths, self._lengths.long).mean() or 1.0
        if self.loss == "squared" and self.algorithm != "iol":
            return 1 / size  # A gradient step any longer would overshoot on most rows.
        return (_ABSOLUTE_RATE if self.loss == "absolute" else 1) / size**0.5

    def _fit(self, X: Any, y: Array, sample_weight: ArrayLike | None, whole: bool, fresh: bool) -> Self:
        X, y, weights = _weighted_rows(X, y, sample_weight, fresh)
        if not len(weights):
            return self
        if fresh:
            self._response = self._new_scale(Standard)
        responses = self._response.update(y.astype(float)[:, None])
        slopes, intercepts = self._learn(X, responses.T, weights, whole, fresh)
        self.coef_ = slopes[0] * self._response.unit
        self.intercept_ = (intercepts * self._response.unit + self._response.offset).item()
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The fitted response."""
        return self._scores(X)
