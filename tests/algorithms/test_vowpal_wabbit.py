"""`FTRLProximal` against Vowpal Wabbit's `--ftrl`, which works in single precision.

vowpal_wabbit.json holds Vowpal Wabbit's version, the rows and its iterates. Run this file as a script to make it anew.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regretlab as rl

RECORDED = Path(__file__).with_name("vowpal_wabbit.json")
ALPHA, BETA = 0.5, 1.0
PENALTIES = [(0, 0), (0.7, 0), (0, 2), (0.7, 2)]
CASES = [(loss, l1, l2) for loss in ("logistic", "squared") for l1, l2 in PENALTIES]
SINGLE = 8 * np.finfo(np.float32).eps  # A few roundings of weights whose size is about 1.


def examples(rounds, dim):
    """Rows with some zeros, in sixteenths so that single precision holds them exactly, and their labels."""
    rng = np.random.default_rng(0)
    X = rng.integers(-16, 17, (rounds, dim)) / 16 * (rng.random((rounds, dim)) < 0.8)
    return X, np.where(X[:, 0] - X[:, 1] + rng.normal(0, 0.5, rounds) > 0, 1.0, -1.0)


def theirs(X, y, loss, l1, l2):
    """The weights after each round."""
    vowpalwabbit = pytest.importorskip("vowpalwabbit")
    options = f"--ftrl --ftrl_alpha {ALPHA} --ftrl_beta {BETA} --l1 {l1} --l2 {l2} --loss_function {loss}"
    # By default it would add an intercept, and clip its predictions to the labels' range.
    model = vowpalwabbit.Workspace(f"{options} --noconstant --min_prediction -50 --max_prediction 50 --quiet")
    iterates = []
    for row, label in zip(X, y, strict=True):
        model.learn(f"{label:g} | " + " ".join(f"{k}:{value}" for k, value in enumerate(row)))
        iterates.append([model.get_weight(k) for k in range(len(row))])  # A number is its own hash.
    model.finish()
    return np.array(iterates)


def ours(X, y, loss, l1, l2):
    # Their squared loss has no half.
    losses = rl.losses.Logistic(X, y) if loss == "logistic" else rl.losses.Squared(2**0.5 * X, 2**0.5 * y)
    penalty = rl.L1(l1) + rl.L2(l2)
    learner = rl.FTRLProximal(rl.Space(X.shape[1]), eta=ALPHA, ridge=BETA, penalty=penalty, penalty_once=True)
    return rl.play(learner, losses).iterates[1:]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_iterates_are_those_of_the_installed_package(case):
    X, y = examples(200, 8)
    expected = theirs(X, y, *case)
    assert_allclose(ours(X, y, *case), expected, rtol=0, atol=SINGLE)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_iterates_are_those_recorded(case):
    recorded = json.loads(RECORDED.read_text())
    found, expected = ours(np.array(recorded["X"]), np.array(recorded["y"]), *case), np.array(recorded[str(case)])
    assert_allclose(found, expected, rtol=0, atol=SINGLE)
    if case[1]:
        assert_array_equal(found == 0, expected == 0)


if __name__ == "__main__":
    from importlib.metadata import version

    X, y = examples(20, 3)
    record = {"vowpalwabbit": version("vowpalwabbit"), "X": X.tolist(), "y": y.tolist()}
    record |= {str(case): theirs(X, y, *case).round(9).tolist() for case in CASES}
    RECORDED.write_text("{\n" + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in record.items()) + "\n}\n")
