"""Every proved check can fail."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import regretlab as rl
from regretlab.analysis.bounds import all_bounds
from regretlab.papers.suite import Momentum

rng = np.random.default_rng(2)
LOSSES = rl.losses.Logistic(rng.normal(size=(12, 2)), rng.choice([-1.0, 1.0], 12))
BALL, POST = rl.Ball(2), {"eta": 0.5, "regularizer": rl.Entropy(), "two_step": True}
HONEST = [
    rl.FTRL(BALL, eta=0.2),
    rl.FTRL(BALL, eta=0.2, linearize=True),
    rl.RDA(BALL, beta=rl.Power(1, 0.5), penalty=rl.L1(0.1)),
    rl.IOL(BALL, eta=0.2),
    rl.MirrorDescent(rl.Simplex(2), **POST),
    rl.MixedBregmanFTRL(rl.Simplex(2), **POST),
    rl.Batched(rl.IOL(BALL, eta=0.2), 5),
    Momentum(BALL, eta=0.2),
    rl.AdaGrad(BALL),
    rl.AdaGrad(BALL, form="dual"),
    rl.FTRLProximal(BALL),
    rl.OnlineNewtonStep(BALL),
    rl.AdaHedge(rl.Simplex(2)),
    rl.CoinBetting(BALL),
    rl.Ader(BALL),
    rl.FixedShare(rl.Simplex(2)),
    rl.OnlineFrankWolfe(BALL),
    rl.Optimistic(rl.FTRL(BALL)),
    rl.Optimistic(rl.IOL(BALL)),
    rl.Delayed(rl.FTRL(BALL), 2),
]
RECORD = {
    "regret": "losses",
    "dynamic_regret": "losses",
    "expert_regret": "losses",
    "forward_regret": "forward_losses",
    "linear_forward_regret": "linear_losses",
    "stability": "steps",
    "step": "steps",
}


@cache
def honest(learner):
    game = rl.play(learner, LOSSES)
    return game, rl.verify(game)


@pytest.mark.parametrize(
    "name", [bound.name for bound in all_bounds() if bound.source == "proved" and not bound.in_expectation]
)
def test_a_record_just_past_the_bound_is_caught(name):
    game, check = next((game, report[name]) for game, report in map(honest, HONEST) if report[name].status == "holds")
    for margin, status in ((-1e-6, "holds"), (1e-6, "violated")):
        column = getattr(game, RECORD[check.quantity]).copy()
        column[check.tightest_round - 1 if check.quantity == "step" else -1] += check.bound - check.measured + margin
        report = rl.verify(replace(game, **{RECORD[check.quantity]: column}))
        assert report[name].status == status
    assert not report.ok and "VIOLATED" in str(report)


class Idle(rl.Learner):
    def pose(self, round):
        return None


class Jumpy(rl.Learner):
    def pose(self, round):
        return np.array([(-1.0) ** round.t])


def posing_as(learner, cheat):
    """The cheat's game under the learner's name, with every update claimed to be exact."""
    losses, zeros = rl.losses.Linear(np.ones((200, 1))), np.zeros(200)
    claimed, game = rl.play(learner, losses), rl.play(cheat, losses)
    ahead = game.iterates[1:, 0]
    return replace(game, learner=claimed.learner, etas=claimed.etas, gaps=zeros, residuals=zeros, linear_losses=ahead)


LINE = rl.Box(1)


@pytest.mark.parametrize(
    ("learner", "regrets", "moves"),
    [
        (rl.FTRL(LINE, eta=0.1), "A-regret A-forward", "A-step A-stability"),
        (rl.FTRL(LINE, eta=0.1, linearize=True), "A-regret A-linear-forward", "A-step"),
        (rl.RDA(LINE, beta=rl.Power(1, 0.5)), "B-regret B-path-regret B-rate B-linear-forward", "B-step B-stability"),
        (rl.IOL(LINE, eta=0.1), "C-regret C-forward C-dynamic", "C-step C-stability"),
        (rl.MirrorDescent(LINE, eta=0.1, two_step=True), "C-linear-forward P-omd-1-step P-omd-2-step", "C-step"),
        (rl.MixedBregmanFTRL(LINE, eta=0.1, two_step=True), "P-mixed-1-step P-mixed-2-step", ""),
        (rl.AdaGrad(LINE), "adagrad-regret", ""),
        (rl.AdaGrad(LINE, form="dual"), "adagrad-dual-regret", ""),
        (rl.FTRLProximal(LINE), "proximal-regret", ""),
        (rl.CoinBetting(LINE), "betting-regret", ""),
        (rl.Ader(LINE), "ader-regret ader-dynamic", ""),
        (rl.Batched(rl.IOL(LINE, eta=0.3), 10), "batch-guarantee", "batch-stability"),
    ],
)
def test_a_learner_that_cheats_is_caught(learner, regrets, moves):
    for cheat, names in ((Idle(LINE), regrets), (Jumpy(LINE), moves)):
        report = rl.verify(posing_as(learner, cheat))
        assert [report[name].status for name in names.split()] == ["violated"] * len(names.split())


def test_an_oracle_that_hides_its_errors_is_caught():
    game = rl.play(
        rl.IOL(LINE, eta=0.1), rl.losses.Linear(np.ones((200, 1))), oracle=rl.Oracle(delta=0.01, spend="lazy")
    )
    assert rl.verify(game)["C-regret"].status == "holds"
    assert rl.verify(replace(game, gaps=game.gaps / 1e4))["C-regret"].status == "violated"
