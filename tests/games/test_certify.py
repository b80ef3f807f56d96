"""Trajectories that were made elsewhere, measured against a learner's updates."""

import numpy as np
import pytest
from scipy.special import expit, rel_entr, softmax
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import SGDClassifier

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error")
X, y = load_breast_cancer(return_X_y=True)
X, y = ((X - X.mean(axis=0)) / X.std(axis=0))[::8], 2.0 * y[::8] - 1
SPACE = rl.Space(X.shape[1])
G = np.random.default_rng(0).normal(size=(12, 3))


def trajectory(**options):
    model = SGDClassifier(penalty=None, fit_intercept=False, **options)
    steps = [model.partial_fit([x], [label], classes=[-1, 1]).coef_[0].copy() for x, label in zip(X, y, strict=True)]
    return np.array([np.zeros(X.shape[1]), *steps])


def test_scikit_learns_sgd_is_gradient_descent():
    iterates = trajectory(loss="log_loss", learning_rate="constant", eta0=0.1)
    game = rl.certify(rl.MirrorDescent(SPACE, eta=0.1), rl.losses.Logistic(X, y), iterates)
    assert game.gaps.max() < 1e-12 and (game.iterates == iterates).all()


def test_a_wrong_rate_is_measured():
    iterates = trajectory(loss="log_loss", learning_rate="constant", eta0=0.1)
    game = rl.certify(rl.MirrorDescent(SPACE, eta=0.15), rl.losses.Logistic(X, y), iterates)
    slopes = expit(-y * np.sum(X * iterates[:-1], axis=1))
    errors = 0.05**2 * slopes**2 * np.sum(X**2, axis=1) / 2
    np.testing.assert_allclose(game.gaps, errors, rtol=1e-6, atol=1e-12)
    assert errors.max() > 1e-2 and (game.deltas == game.gaps).all()
    with pytest.warns(rl.AccuracyWarning):
        claimed = rl.certify(game.learner, game.sequence, iterates, delta=1e-3)
    assert (claimed.uncertified == (errors > 1e-3)).all()


def test_passive_aggressive_is_iol_and_not_gradient_descent():
    iterates, losses = trajectory(loss="hinge", learning_rate="pa1", eta0=0.1), rl.losses.Hinge(X, y)
    assert rl.certify(rl.IOL(SPACE, eta=0.1), losses, iterates).gaps.max() < 1e-12
    assert rl.certify(rl.MirrorDescent(SPACE, eta=0.1), losses, iterates).gaps.max() > 1e-2


def test_hedge_with_a_wrong_rate_errs_by_a_divergence():
    iterates = softmax(-0.4 * np.cumsum(np.r_[np.zeros((1, 3)), G], axis=0), axis=1)
    hedge = rl.MirrorDescent(rl.Simplex(3), eta=0.5, regularizer=rl.Entropy())
    exact = softmax(np.log(iterates[:-1]) - 0.5 * G, axis=1)
    game = rl.certify(hedge, rl.losses.Linear(G), iterates)
    np.testing.assert_allclose(game.gaps, rel_entr(iterates[1:], exact).sum(axis=1), rtol=1e-8)


class Momentum(rl.Learner):
    def pose(self, round):
        round.state["v"] = 0.5 * round.state.get("v", 0) + round.gradient
        return rl.Subproblem(self.domain, 0.3 * round.state["v"] - round.point, a=1)


@pytest.mark.parametrize(
    "learner",
    [
        rl.FTL(rl.Ball(3)),
        rl.FTRL(rl.Box(3)),
        rl.RDA(rl.Ball(3), penalty=rl.L1(0.1)),
        rl.IOL(rl.Simplex(3), regularizer=rl.Entropy()),
        rl.MirrorDescent(rl.Ball(3), eta=0.3, two_step=True),
        rl.Batched(rl.IOL(rl.Ball(3)), 3),
        Momentum(rl.Ball(3)),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_a_game_of_ours_is_measured_as_it_was_played(learner):
    played = rl.play(learner, rl.losses.Huber(G, G[:, 0]), oracle=rl.Oracle(delta=1e-3, spend="random"))
    game = rl.certify(learner, played.sequence, played.iterates, delta=1e-3)
    np.testing.assert_allclose(game.gaps, played.gaps, rtol=0.01, atol=1e-8)
    assert game.regret == pytest.approx(played.regret) and np.array_equal(game.etas, played.etas, equal_nan=True)
    statuses = [{check.name: check.status for check in rl.verify(one)} for one in (game, played)]
    assert statuses[0] == statuses[1]


def test_the_result_plots_and_saves(tmp_path):
    played = rl.play(rl.IOL(rl.Ball(2), eta=0.5, start=[0.3, 0]), rl.adversaries.Regression(), 20)
    game = rl.certify(rl.IOL(rl.Ball(2), eta=0.4), rl.adversaries.Regression(), played.iterates)
    labels = [text.get_text() for text in game.plot().legends[0].get_texts()]
    assert "gap measured" in labels and "δ asked" not in labels
    game.save(tmp_path / "game.zip")
    opened = rl.load(tmp_path / "game.zip")
    assert (opened.gaps == game.gaps).all() and opened.learner.start.tolist() == [0.3, 0] and rl.verify(opened).ok


@pytest.mark.parametrize(
    ("iterates", "cause"),
    [
        (np.zeros((12, 3)), r"shape \(13, 3\), not \(12, 3\)"),
        (np.zeros((3, 13)), "shape"),
        (np.r_[np.zeros((5, 3)), np.full((8, 3), np.nan)], r"round 5: iterates\[5\].*finite"),
        (np.r_[np.zeros((5, 3)), np.tile([3, 0, 0], (8, 1))], "round 5: .*distance of 2"),
    ],
)
def test_bad_iterates_are_refused(iterates, cause):
    with pytest.raises(rl.InputError, match=cause):
        rl.certify(rl.MirrorDescent(rl.Ball(3), eta=0.1), rl.losses.Linear(G), iterates)


def test_a_learner_that_must_stand_still_is_not_certified_to_move():
    moving = rl.play(rl.IOL(rl.Ball(3), eta=0.5), rl.losses.Linear(G)).iterates
    with pytest.raises(rl.InputError, match=r"round 1: .*distance"):
        rl.certify(rl.Batched(rl.IOL(rl.Ball(3), eta=0.5), 3), rl.losses.Linear(G), moving)
