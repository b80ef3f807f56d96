"""Logistic losses on rows with 50 nonzeros among a million columns."""

import warnings
from collections.abc import Iterator

import numpy as np
import peers
import scipy.sparse as sp
from sklearn.linear_model import SGDClassifier
from timing import Row, best

import regretlab as rl

DIM, ROUNDS, NONZEROS, ETA = 10**6, 200_000, 50, 0.01


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    columns = rng.integers(DIM, size=ROUNDS * NONZEROS, dtype=np.int32)
    starts = np.arange(ROUNDS + 1, dtype=np.int32) * NONZEROS
    X, y = sp.csr_array((rng.normal(size=len(columns)), columns, starts), (ROUNDS, DIM)), rng.choice([-1.0, 1], ROUNDS)
    X.sum_duplicates()

    def ours(learner: rl.Learner) -> float:
        return best(lambda: rl.play(learner, rl.losses.Logistic(X, y), keep_iterates=False), ROUNDS)

    one_pass = {"max_iter": 1, "shuffle": False, "learning_rate": "constant", "eta0": ETA}
    model = SGDClassifier("log_loss", penalty=None, fit_intercept=False, **one_pass)
    with warnings.catch_warnings(action="ignore"):  # One pass does not converge.
        theirs = best(lambda: model.fit(X, y), ROUNDS)
    descent, job = ours(rl.MirrorDescent(rl.Space(DIM), eta=ETA)), "Gradient descent, sparse, d = 1e6"
    yield Row(job, "scikit-learn", theirs, descent, 1)
    yield Row(job, "Vowpal Wabbit", peers.vowpal_with(X, y, "-b20", *peers.VOWPAL_SGD), descent, 2)
    proximal = ours(rl.FTRLProximal(rl.Space(DIM), eta=ETA, ridge=1))
    yield Row("FTRLProximal, sparse, d = 1e6", "Vowpal Wabbit", peers.vowpal_with(X, y, "-b20", "--ftrl"), proximal, 2)
