"""Learners with kernels of their own or a `pose`, and wide sparse rows, play the game of the general loop."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from test_loops import DIM, SIGNS, T, X, assert_same_record, both_loops, make

import regretlab as rl
from regretlab.games import player
from regretlab.games.compiled import loop

RECURSIVE = {
    "AdaGrad": lambda domain, r: rl.AdaGrad(domain, eta=0.4, penalty=r),
    "AdaGrad, no ridge": lambda domain, r: rl.AdaGrad(domain, eta=0.4, ridge=0, penalty=r),
    "AdaGrad, dual": lambda domain, r: rl.AdaGrad(domain, eta=0.4, ridge=1, form="dual", penalty=r),
    "AdaGrad, norm": lambda domain, r: rl.AdaGrad(domain, eta=0.4, metric="norm", penalty=r),
    "AdaGrad, full": lambda domain, r: rl.AdaGrad(domain, eta=0.4, ridge=0.1, metric="full", penalty=r),
    "FTRLProximal": lambda domain, r: rl.FTRLProximal(domain, eta=0.4, ridge=1, penalty=r),
    "OnlineNewtonStep": lambda domain, r: rl.OnlineNewtonStep(domain, gamma=0.5, ridge=1),
    "CoinBetting": lambda domain, r: rl.CoinBetting(domain, wealth=3, lipschitz=3),
}
SETS = [rl.Space(DIM), rl.Ball(DIM, 0.3), rl.Box(DIM, -0.2, 0.3), rl.Simplex(DIM), rl.L1Ball(DIM, 0.4)]


@pytest.mark.parametrize("name", RECURSIVE)
def test_a_recursive_learner_has_one_record(name):
    for domain, penalty in itertools.product(SETS, [None, rl.L1(0.05) + rl.L2(0.1)]):
        learner = RECURSIVE[name](domain, penalty)
        compiled, general, general_rounds = both_loops(learner, make(rl.losses.Logistic))
        assert general_rounds == 0, learner
        assert_same_record(compiled, general, repr(learner), same_start=True)


@pytest.mark.parametrize("name", RECURSIVE)
def test_a_recursive_learner_carries_its_memory_between_loops_and_files(name, tmp_path):
    learner, losses = RECURSIVE[name](rl.Ball(DIM, 0.3), None), make(rl.losses.Logistic)
    stream = rl.Player(learner)
    stream.observe_all(losses[:2])
    stream.observe(losses[2])
    stream.observe_all(rl.losses.Logistic(sp.csr_array(X[3:4]), SIGNS[3:4]))
    stream.save(tmp_path / "player.npz")
    stream = rl.load(tmp_path / "player.npz")
    stream.observe_all(losses[4:])
    np.testing.assert_allclose(stream.game().iterates, rl.play(learner, losses).iterates, atol=1e-6)


class Momentum(rl.Learner):
    """Its metric is the identity, a diagonal or a whole matrix. Every third round keeps the loss whole, if asked."""

    def __init__(self, domain, metric, implicit=False, **options):
        super().__init__(domain, eta=0.3, **options)
        self.metric, self.implicit, self.calls = metric, implicit, []

    def pose(self, round):
        self.calls.append(round.t)
        v = round.state["velocity"] = 0.5 * round.state.get("velocity", 0.0) + round.gradient
        Q = {"own": None, "diagonal": 1 + v**2, "full": np.eye(DIM) + np.outer(v, v)}[self.metric]
        R = self.regularizer if Q is None else rl.Mahalanobis(Q)
        theta = self.rate(round.t) * v - R.gradient(round.point)
        if self.implicit and round.t % 3 == 0:
            return rl.Subproblem(self.domain, -round.point, a=1, losses=round.loss)
        return rl.Subproblem(self.domain, theta, a=1, regularizer=R, b=0.3, penalty=self.penalty)


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("metric", ["own", "diagonal", "full"])
def test_a_pose_has_one_record_and_is_called_once_a_round(metric, implicit):
    for domain, penalty in itertools.product(SETS, [None, rl.L1(0.05)]):
        learner = Momentum(domain, metric, implicit, penalty=penalty)
        compiled, general, _ = both_loops(learner, make(rl.losses.Logistic))
        assert learner.calls == 2 * list(range(1, T + 1))
        assert_same_record(compiled, general, f"{metric} on {domain}", same_start=True)
        np.testing.assert_allclose(compiled.posed_terms, general.posed_terms, atol=1e-9)


@pytest.mark.parametrize("formula", [lambda w, x: cp.abs(x @ w - 1), lambda w, x: cp.norm1(w - x)], ids=["x.w", "any"])
def test_a_pose_is_shown_the_users_own_formula(formula):
    class Implicit(rl.Learner):
        def pose(self, round):
            assert isinstance(round.loss, rl.losses.Custom)
            return rl.Subproblem(self.domain, -round.point, a=1, losses=round.loss, weights=0.3)

    losses, ball = rl.losses.Custom(formula, x=X[:6]), rl.Ball(DIM)
    games = (rl.play(learner, losses) for learner in (Implicit(ball), rl.IOL(ball, eta=0.3)))
    np.testing.assert_allclose(*(game.iterates for game in games), atol=1e-4)


def test_a_pose_that_keeps_all_losses_is_shown_each_rounds_own():
    class Watching(rl.FTRL):
        def pose(self, round):
            np.testing.assert_array_equal(round.loss.X[0], X[round.t - 1])
            return super().pose(round)

    stream = rl.Player(Watching(rl.Ball(DIM), eta=0.3))
    for rows in (X[:3], X[3:6]):
        stream.observe_all(rl.losses.Linear(rows))
    assert stream.rounds == 6


def test_a_pose_with_the_entropy_is_hedge():
    class Hedge(rl.Learner):
        def pose(self, round):
            return rl.Subproblem(self.domain, 0.7 * round.gradient - round.mirror, a=1, regularizer=self.regularizer)

    game = rl.play(Hedge(rl.Simplex(DIM), regularizer=rl.Entropy()), rl.losses.Linear(X))
    weights = np.exp(-0.7 * X.cumsum(axis=0))
    np.testing.assert_allclose(game.iterates[1:], weights / weights.sum(axis=1, keepdims=True), atol=1e-13)


WIDE = 1200
WIDE_LEARNERS = {
    "MirrorDescent": lambda domain, r: rl.MirrorDescent(domain, eta=rl.Power(2, -0.5)),
    "COMiD": lambda domain, r: rl.COMiD(domain, eta=rl.Power(2, -0.5), penalty=r),
    "IOL": lambda domain, r: rl.IOL(domain, eta=0.7, penalty=r),
    "FTRL": lambda domain, r: rl.FTRL(domain, eta=0.7, linearize=True, penalty=r),
    **{name: RECURSIVE[name] for name in ("AdaGrad", "AdaGrad, no ridge", "AdaGrad, dual", "FTRLProximal")},
}


def wide_losses(family=rl.losses.Logistic):
    """Twelve columns are shared between the rows, and one row is empty."""
    rng = np.random.default_rng(1)
    rows = np.zeros((30, WIDE))
    rows[:, rng.choice(WIDE, 12, replace=False)] = rng.normal(size=(30, 12)) * (rng.random((30, 12)) < 0.3)
    rows[4] = 0
    return family(sp.csr_array(rows), rng.choice([-1.0, 1.0], 30))


@pytest.fixture
def gathered(monkeypatch):
    calls, play = [], loop.play_sparse_rounds
    monkeypatch.setattr(loop, "play_sparse_rounds", lambda *arguments: calls.append(1) or play(*arguments))
    return calls


@pytest.mark.parametrize("name", WIDE_LEARNERS)
def test_a_gathered_round_has_the_record_of_a_whole_one(name, gathered):
    sets = rl.Space(WIDE), rl.Box(WIDE, -0.2, np.linspace(0.1, 0.3, WIDE))
    penalties = None, rl.L1(0.02), rl.L1(0.02) + rl.L2(0.1)
    for domain, penalty, family in itertools.product(sets, penalties, [rl.losses.Logistic, rl.losses.Hinge]):
        gathered.clear()
        learner = WIDE_LEARNERS[name](domain, penalty)
        learner.start = np.zeros(WIDE)
        compiled, general, general_rounds = both_loops(learner, wide_losses(family))
        assert gathered and general_rounds == 0, learner
        assert_same_record(compiled, general, repr(learner), same_start=True)


class Switching(rl.Rule):
    """Gradient descent, and after round 12 a sum of gradients that goes on from its theta."""

    def coefficients(self, t, rate):
        return rl.Coefficients(p=1.0 * (t > 12), q=rate, s=-1.0 * (t <= 12), a=1.0)


@pytest.mark.parametrize(
    "learner",
    [
        rl.RDA(rl.Space(WIDE), beta=rl.Power(1, 0.5)),
        rl.COMiD(rl.Space(WIDE), eta=0.5, penalty=rl.L2(0.1), start=np.ones(WIDE)),
        rl.COMiD(rl.Space(WIDE), eta=0.5, penalty=rl.L1(0.1), start=np.ones(WIDE)),
        rl.RDA(rl.Space(WIDE), beta=rl.Power(1, 0.5), penalty=rl.L1(0.02)),
        rl.AdaGrad(rl.Space(WIDE), eta=rl.Power(1, -0.5), ridge=1, form="dual"),
        rl.FTRLProximal(rl.Space(WIDE), eta=0.5, ridge=1, start=np.ones(WIDE)),
        rl.MirrorDescent(rl.Ball(WIDE, 0.3), eta=0.5),
        Switching(rl.Space(WIDE), eta=lambda t: 0.5),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_coordinates_outside_the_row_move_when_they_should(learner, monkeypatch):
    monkeypatch.setattr(player, "_FIRST_BLOCK", 12)
    compiled, general, _ = both_loops(learner, wide_losses())
    assert_same_record(compiled, general, repr(learner), same_start=True)


@pytest.mark.parametrize("name", ["COMiD", "FTRL", "FTRLProximal"])
def test_gathering_stops_once_most_weights_are_nonzero(name, gathered):
    rng = np.random.default_rng(2)
    losses = rl.losses.Logistic(sp.random_array((60, WIDE), density=0.02, rng=rng), rng.choice([-1.0, 1.0], 60))
    learner, oracle = WIDE_LEARNERS[name](rl.Space(WIDE), rl.L1(1e-4)), rl.Oracle(delta=lambda t: 0.0)  # Short plans.
    compiled, general, _ = both_loops(learner, losses, oracle)
    assert len(gathered) == 1
    assert_same_record(compiled, general, name, same_start=True)
