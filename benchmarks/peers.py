"""Other libraries, each driven its fastest way, with the data already in its own format."""

import contextlib
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import by_hand
import cvxpy as cp
import numpy as np
import scipy.sparse as sp
import vowpalwabbit
from cvxpygen import cpg
from river import linear_model, optim
from timing import best, once

VOWPAL_SGD = "--sgd", "--learning_rate=0.01", "--power_t=0"


def river(X: np.ndarray, y: np.ndarray, l1: float, dual: bool = False) -> float:
    """Logistic regression by `learn_one`: truncated gradient, or FTRL-proximal for dual averaging."""
    rows, labels = [dict(enumerate(row)) for row in X.tolist()], (y > 0).tolist()

    def loop() -> None:
        optimizer = optim.FTRLProximal(l1=l1) if dual else optim.SGD(0.01)
        model = linear_model.LogisticRegression(optimizer, l1=0 if dual else l1, intercept_lr=0)
        for row, label in zip(rows, labels, strict=True):
            model.learn_one(row, label)

    return best(loop, len(rows))


def vowpal(X: np.ndarray, y: np.ndarray, l1: float, dual: bool = False) -> float:
    """The same in Vowpal Wabbit's own C++ loop, from its binary cache, with no Python between rounds."""
    return vowpal_with(X, y, f"--l1={l1}", *(["--ftrl"] if dual else VOWPAL_SGD))


def vowpal_with(X: np.ndarray | sp.csr_array, y: np.ndarray, *more: str) -> float:
    rows = sp.csr_array(X)
    with tempfile.TemporaryDirectory() as folder:
        data, cells = Path(folder, "rows"), [f"{k}:{v:.6g}" for k, v in zip(rows.indices, rows.data, strict=True)]
        features = (" ".join(cells[first:stop]) for first, stop in pairwise(rows.indptr))
        data.write_text("\n".join(f"{label:.0f} | {row}" for label, row in zip(y, features, strict=True)))
        options = ["--quiet", "--cache", "--noconstant", "--loss_function=logistic", f"--data={data}", *more]

        def loop() -> None:
            model = vowpalwabbit.Workspace(arg_list=options)
            assert model.get_weighted_examples() == len(y)
            model.finish()

        return best(loop, len(y))


def generated(problem: cp.Problem, kind: str, X: np.ndarray, y: np.ndarray) -> float:
    """cvxpygen with QOCO: the time to generate a solver, build it and play."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.path.append(folder)
        build = once(lambda: cpg.generate_code(problem, "step", "QOCO"))
        return build + once(lambda: by_hand.steps(problem, kind, X, y, method="CPG"))
