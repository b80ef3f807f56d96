"""The estimators' defaults, on raw features, against those of scikit-learn's SGD behind a StandardScaler."""

import gzip
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn import datasets
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import once

import regretlab as rl

SHARED = Path(__file__).parents[2] / "shared" / "data"
FOLDS, REPEATS = 5, 10


def classifications() -> Iterator[tuple[str, Any]]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        yield name.replace("_", " "), getattr(datasets, f"load_{name}")(return_X_y=True)
    made = datasets.make_classification
    yield "make_classification, 5% of labels random", made(2000, 40, n_informative=10, flip_y=0.05, random_state=0)
    yield "make_classification, 4 classes", made(1000, 20, n_informative=10, n_classes=4, random_state=0)
    yield "make_classification, long", made(30_000, 20, random_state=0)
    for name, file, opened in [("heart", "heart_scale", open), ("mushrooms", "mushroom.svm.gz", gzip.open)]:
        if (SHARED / file).exists():
            with opened(SHARED / file, "rb") as stream:
                X, y = datasets.load_svmlight_file(stream)
            yield name, (X.toarray(), y)


def regressions() -> Iterator[tuple[str, Any]]:
    yield "diabetes", datasets.load_diabetes(return_X_y=True, scaled=False)
    made = datasets.make_regression
    yield "make_regression, noisy", made(2000, 30, noise=200, random_state=0)
    yield "make_regression, wide", made(200, 120, noise=20, random_state=0)
    yield "make_regression, correlated", made(1000, 40, effective_rank=4, tail_strength=0.05, noise=1, random_state=0)
    yield "make_regression, long", made(30_000, 20, noise=100, random_state=0)
    if (SHARED / "djia.csv.gz").exists():
        relatives = np.loadtxt(SHARED / "djia.csv.gz", delimiter=",")
        yield "DJIA, one stock from the others", (relatives[:, 1:], relatives[:, 0])


def scored(model: Any, X: np.ndarray, y: np.ndarray, splits: list[Any]) -> tuple[np.ndarray, float]:
    """The score on each fold, and the median time of a fit. Each fold has its own seed."""
    scores, times = [], []
    for seed, (train, test) in enumerate(splits):
        fresh = clone(model).set_params(random_state=seed)
        fresh = make_pipeline(StandardScaler(), fresh) if isinstance(model, SGDClassifier | SGDRegressor) else fresh
        times.append(once(lambda: fresh.fit(X[train], y[train])))  # noqa: B023 - it is called at once
        scores.append(fresh.score(X[test], y[test]))
    return np.array(scores), float(np.median(times))


def margin(differences: np.ndarray) -> float:
    """Half the 95% interval of their mean, with Nadeau and Bengio's allowance for training sets that overlap."""
    variance = differences.var(ddof=1) * (1 / len(differences) + 1 / (FOLDS - 1))
    return stats.t.ppf(0.975, len(differences) - 1) * variance**0.5


def rows() -> Iterator[list[str]]:
    warnings.simplefilter("ignore", ConvergenceWarning)
    jobs = [
        (classifications(), RepeatedStratifiedKFold, SGDClassifier(), rl.OnlineClassifier()),
        (regressions(), RepeatedKFold, SGDRegressor(), rl.OnlineRegressor()),
    ]
    for tables, folds, sgd, online in jobs:
        for name, (X, y) in tables:
            repeats = REPEATS if len(y) < 5000 else 1
            splits = list(folds(n_splits=FOLDS, n_repeats=repeats, random_state=0).split(X, y))
            (theirs, their_time), (ours, our_time) = scored(sgd, X, y, splits), scored(online, X, y, splits)
            yield [
                f"{name} ({len(y):,} x {X.shape[1]})",
                f"{theirs.mean():.4f}",
                f"{ours.mean():.4f}",
                f"{(ours - theirs).mean():+.4f} ± {margin(ours - theirs):.4f}",
                f"{their_time * 1e3:.3g} ms",
                f"{our_time * 1e3:.3g} ms",
            ]
