"""Fixed share and Ader."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import regretlab as rl

SWITCHING, DRIFTING = rl.adversaries.SwitchingExperts(period=250), rl.adversaries.Regression(drift=0.02)


def test_fixed_share_by_hand():
    game = rl.play(rl.FixedShare(rl.Simplex(2), eta=np.log(2), share=0.5), rl.losses.Linear([[1, 0], [0, 1], [1, 0]]))
    assert_allclose(game.iterates[1:, 0], [5 / 12, 37 / 68, 173 / 396])


def test_ader_by_hand():
    game = rl.play(rl.Ader(rl.Box(1)), rl.losses.Linear([[0.5], [-1], [0.5], [0]]))
    assert_allclose(game.iterates[1:4, 0], [-5 / 8, 0.594834, 0], atol=1e-6)


def test_the_defaults():
    share = rl.play(rl.FixedShare(rl.Simplex(5)), SWITCHING, 101).learner
    assert share.share == 0.01
    assert share.rate(1) == pytest.approx(np.sqrt(8 * (np.log(5) + np.log(500) - 99 * np.log(0.99)) / 101))
    for T in range(1, 40):
        ader = rl.Ader(rl.Ball(1), horizon=T, lipschitz=1, diameter=2)
        assert len(ader.expert_rates) == 1 + int(np.log2(2 * T - 1) / 2) and ader.prior.sum() == pytest.approx(1)


def test_fixed_share_beats_hedge_when_the_leader_changes():
    simplex = rl.Simplex(8)
    share = rl.play(rl.FixedShare(simplex), SWITCHING, 2000)
    hedges = [rl.MirrorDescent(simplex, eta=eta, regularizer=rl.Entropy()) for eta in (None, share.learner.rate(1))]
    assert all(share.losses.sum() < rl.play(hedge, SWITCHING, 2000).losses.sum() - 100 for hedge in hedges)


def test_ader_beats_gradient_descent_when_the_target_drifts():
    ader, descent = (rl.play(kind(rl.Ball(3)), DRIFTING, 1000) for kind in (rl.Ader, rl.MirrorDescent))
    targets = DRIFTING.targets(3, 1000)
    assert 0 < ader.regret_against(targets) < descent.regret_against(targets) / 2


def test_every_experts_solve_is_in_the_record():
    calls = []

    def stay(problem, start):
        calls.append(problem.gap(start))
        return start

    game = rl.play(rl.Ader(rl.Ball(3)), DRIFTING, 10, rl.Oracle(stay))
    assert_array_equal(game.iterations, [3] * 10)
    assert_allclose(game.gaps, np.reshape(calls, (10, 3)).max(axis=1), rtol=0.02)


@pytest.mark.parametrize(
    "learner",
    [rl.FixedShare(rl.Simplex(4), eta=0.5, share=0.1), rl.Ader(rl.Ball((2, 2)), horizon=20, lipschitz=4)],
    ids=repr,
)
def test_a_saved_player_goes_on(learner, tmp_path):
    rl.check_learner(learner)
    losses = rl.losses.Linear(np.random.default_rng(0).normal(size=(20, 4)))
    player = rl.Player(learner)
    for loss in losses[:9]:
        player.observe(loss)
    player.save(tmp_path / "player.zip")
    player = rl.load(tmp_path / "player.zip")
    for loss in losses[9:]:
        player.observe(loss)
    whole = rl.play(learner, losses)
    assert_array_equal(player.game().iterates, whole.iterates)
    whole.save(tmp_path / "game.zip")
    assert str(rl.verify(rl.load(tmp_path / "game.zip"))) == str(rl.verify(whole))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: rl.FixedShare(rl.Ball(2)), "Simplex"),
        (lambda: rl.FixedShare(rl.Simplex(2), share=1), r"share must lie in \(0, 1\)"),
        (lambda: rl.FixedShare(rl.Simplex(2), share=0), "share"),
        (lambda: rl.Player(rl.FixedShare(rl.Simplex(2), eta=1)), "pass share"),
        (lambda: rl.Player(rl.Ader(rl.Ball(2))), "pass horizon"),
        (lambda: rl.Player(rl.Ader(rl.Space(2), horizon=9, lipschitz=1)), "pass diameter"),
        (lambda: rl.Player(rl.Ader(rl.FiniteSet([0, 1]))), "convex set"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(rl.RegretlabError, match=message):
        make()
