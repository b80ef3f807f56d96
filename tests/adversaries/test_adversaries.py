import pickle
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import regretlab as rl
from regretlab.adversaries import (
    Alternating,
    Arena,
    BestResponse,
    Classification,
    FromFunction,
    Quadratics,
    RandomSigns,
    Regression,
    SparseSignal,
    Stalling,
    SwitchingExperts,
)
from regretlab.convex.schedules import Schedule

SEEDED = [
    RandomSigns(lipschitz=3),
    SwitchingExperts(period=7, lipschitz=2),
    Regression(),
    Regression(drift=0.1, loss="absolute"),
    Regression(noise=3, loss="huber"),
    SparseSignal(nonzeros=2, drift=0.05),
    Classification(),
    Classification(drift=0.1, loss="hinge"),
    Quadratics(alpha=2, drift=0.1),
]
OBLIVIOUS = [*SEEDED, Alternating(lipschitz=2), Stalling(eta=0.5, delta=rl.Power(1, -1))]
LINE = rl.Box(1)


def draw(adversary, dim, rounds):
    return adversary.losses(Arena(rl.Ball(dim), rounds, lambda: None, Schedule(0, "delta", or_zero=True)))


def rows(adversary, dim, rounds):
    losses = draw(adversary, dim, rounds)
    return np.c_[losses.X, losses.y]


@pytest.mark.parametrize("adversary", OBLIVIOUS, ids=repr)
@settings(max_examples=10)
@given(dim=st.integers(1, 6), rounds=st.integers(1, 40))
def test_a_longer_game_begins_with_the_shorter_one(adversary, dim, rounds):
    assert_array_equal(rows(adversary, dim, 100)[:rounds], rows(adversary, dim, rounds))


@pytest.mark.parametrize("adversary", SEEDED, ids=repr)
def test_the_seed_decides_the_losses(adversary):
    assert_array_equal(rows(pickle.loads(pickle.dumps(adversary)), 4, 20), rows(adversary, 4, 20))
    assert not np.array_equal(rows(replace(adversary, seed=1), 4, 20), rows(adversary, 4, 20))


@pytest.mark.parametrize("adversary", [*OBLIVIOUS, BestResponse(lipschitz=2)], ids=repr)
@pytest.mark.parametrize(
    ("domain", "regularizer"),
    [
        (LINE, rl.Euclidean()),
        (rl.Ball(3, 2), rl.Euclidean()),
        (rl.Simplex(4), rl.Entropy()),
        (rl.L1Ball(3), rl.PNorm(1.5)),
        (rl.Box(2, 0, 3), rl.Mahalanobis([[0.5, 0.3], [0.3, 0.4]])),
        (rl.Polytope([[-1, 0], [0, -1], [1, 2]], [0, 0, 2]), rl.Euclidean()),
    ],
    ids=repr,
)
def test_the_declared_constant_covers_every_loss(adversary, domain, regularizer):
    game = rl.play(rl.MirrorDescent(domain, regularizer=regularizer), adversary, rounds=6)
    region = domain if hasattr(domain, "limits") else rl.Box(2, 0, [2, 1])
    declared = adversary.declared_lipschitz(region, regularizer.norm)
    assert game.sequence.lipschitz(region, regularizer.norm).max() <= declared * (1 + 1e-12) < np.inf


def test_random_signs_cost_every_learner_the_random_walk():
    # E|sum of 100 signs| is 100 * C(100, 50) / 2^100.
    for learner in (rl.FTL(LINE), rl.IOL(LINE)):
        regret = rl.expected(lambda seed: rl.play(learner, RandomSigns(seed=seed), 100), 400).regret  # noqa: B023
        assert abs(regret.mean - 7.9589) < 3 * regret.standard_error < 1.6


@pytest.mark.parametrize("domain", [LINE, rl.Ball(3), rl.Simplex(2)], ids=repr)
@pytest.mark.parametrize("adversary", [Alternating(), BestResponse()], ids=repr)
def test_ftl_is_broken_where_ftrl_is_not(domain, adversary):
    assert rl.play(rl.FTL(domain), adversary, 400).regret > 190
    assert rl.play(rl.FTRL(domain), adversary, 400).regret <= 20


def exponent(regret):
    horizons = 2 ** np.arange(13, 18)
    return np.polyfit(np.log(horizons), np.log([regret(int(T)) for T in horizons]), 1)[0]


@pytest.mark.parametrize(
    ("learner", "delta"),
    [(lambda T: rl.FTRL(LINE, eta=T**-0.5), rl.Power(1, -0.5)), (lambda T: rl.RDA(LINE, beta=rl.Power(1, 0.5)), 1.0)],
    ids=["FTRL", "RDA"],
)
def test_alternating_slopes_attain_three_quarters(learner, delta):
    worst = rl.Oracle(delta=delta, spend="adversarial")
    assert exponent(lambda T: rl.play(learner(T), Alternating(), T, worst).regret) == pytest.approx(0.75, abs=0.05)
    assert exponent(lambda T: rl.play(learner(T), Alternating(), T).regret) <= 0.55


@pytest.mark.parametrize(("power", "theory"), [(-0.5, 1), (-0.25, 0.75)])
def test_stalling_slopes_attain_iols_exponent(power, theory):
    delta = rl.Power(1, -1)
    lazy = rl.Oracle(delta=delta, spend="lazy")
    stalled = exponent(lambda T: rl.play(rl.IOL(LINE, eta=T**power), Stalling(), T, lazy).regret)
    assert stalled == pytest.approx(theory, abs=0.05)
    assert exponent(lambda T: rl.play(rl.IOL(LINE, eta=T**power), Stalling(delta=delta), T).regret) <= 0.55


def test_stalling_reads_the_game_unless_told():
    slopes = np.minimum(1, 0.9 * np.sqrt(2 / np.arange(1, 31)) / 0.5)
    lazy = rl.Oracle(delta=lambda t: 1 / t, spend="lazy")
    stalled = rl.play(rl.IOL(LINE, eta=0.5), Stalling(), 30, lazy)
    assert stalled.stability == 0
    assert_allclose(stalled.gradients.ravel(), slopes)
    assert_allclose(rl.play(rl.RDA(LINE, beta=2), Stalling(), 30, lazy).gradients.ravel(), slopes)
    assert_allclose(rl.play(rl.FTL(LINE), Stalling(eta=0.5, delta=lambda t: 1 / t), 30).gradients.ravel(), slopes)
    with pytest.raises(rl.UnknownConstantError, match=r"Stalling\(eta="):
        rl.play(rl.FTL(LINE), Stalling(), 30, lazy)


@pytest.mark.parametrize("adversary", [Regression(drift=0.01, radius=2), SparseSignal(drift=0.01, radius=2)], ids=repr)
def test_a_target_turns_by_its_drift_and_explains_the_responses(adversary):
    targets, losses = adversary.targets(8, 500), draw(adversary, 8, 500)
    assert_allclose(targets @ targets[0], 4 * np.cos(0.01 * np.arange(500)), atol=1e-12)
    assert_allclose(np.linalg.norm(targets, axis=1), 2)
    assert 0.095 < abs((losses.X * targets).sum(axis=1) - losses.y).max() <= 0.1


def test_labels_are_flipped_at_the_stated_rate():
    adversary = Classification(noise=0.2, drift=0.001)
    losses = draw(adversary, 5, 20_000)
    agree = np.sign((losses.X * adversary.targets(5, 20_000)).sum(axis=1)) == losses.y
    assert agree.mean() == pytest.approx(0.8, abs=0.01)


def test_rda_finds_a_sparse_signals_support():
    adversary = SparseSignal(nonzeros=3)
    game = rl.play(rl.RDA(rl.Ball(30), beta=rl.Power(0.1, 0.5), penalty=rl.L1(0.003)), adversary, 3000)
    support = np.flatnonzero(adversary.targets(30, 1)[0])
    assert len(support) == 3
    assert_array_equal(np.flatnonzero(game.iterates[-1]), support)


def test_quadratics_give_ftl_logarithmic_regret():
    game = rl.play(rl.FTL(rl.Ball(3)), Quadratics(alpha=2, noise=0.5), 5000)
    assert_allclose(game.sequence.curvature(3), 2)
    # Round t adds alpha ||z_t - w_t||^2 / (2 t), and that squared distance tends to noise^2.
    assert game.regret - game.upto(100).regret == pytest.approx(0.5**2 * np.log(5000 / 100), rel=0.02)


def test_the_best_expert_of_each_spell_is_a_new_one():
    adversary = SwitchingExperts(period=500)
    means = draw(adversary, 4, 5000).X.reshape(10, 500, 4).mean(axis=1)
    assert_array_equal(means.argmin(axis=1), adversary.leaders(4, 5000)[::500])
    assert np.diff(means.argmin(axis=1)).all()
    ranked = np.sort(means)
    assert_allclose([ranked[:, 0].mean(), ranked[:, 1:].mean()], [0.25, 0.5], atol=0.02)


def test_a_best_response_points_from_the_centre_to_the_play():
    game = rl.play(rl.IOL(rl.Box(2, 0, 2), eta=0.1, start=[1.6, 0.2]), BestResponse(lipschitz=5), 1)
    assert_allclose(game.gradients, [[3, -4]])


def test_a_users_function_sees_each_point_and_round():
    seen = []

    def chase(w, t):
        seen.append((t, *w))
        return (lambda v: cp.abs(v[0] - 1)) if t % 2 else rl.losses.Linear(w)

    game = rl.play(rl.MirrorDescent(LINE), FromFunction(chase, lipschitz=1), 4)
    assert seen == [(1, 0), (2, 0.5), (3, 0.25), (4, 0.75)]
    assert_allclose(game.losses, [1, 0.25, 0.75, 0.5625])
    with pytest.raises(rl.InputError, match="round 1"):
        rl.play(rl.FTL(LINE), FromFunction(lambda w, t: 1.0), 4)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (RandomSigns, "seed", -1),
        (RandomSigns, "lipschitz", 0),
        (Alternating, "lipschitz", np.nan),
        (Stalling, "eta", 0),
        (Stalling, "delta", [1, -1]),
        (SwitchingExperts, "period", 0.5),
        (SwitchingExperts, "advantage", 0.6),
        (Regression, "drift", -1),
        (Regression, "loss", "hinge"),
        (SparseSignal, "nonzeros", 0),
        (Classification, "noise", 0.7),
        (Quadratics, "alpha", 0),
        (BestResponse, "lipschitz", "1"),
        (FromFunction, "function", 3),
    ],
)
def test_a_bad_option_is_named(kind, name, value):
    with pytest.raises(rl.InputError, match=name):
        kind(**{name: value})


def test_best_response_moves_a_learner_on_the_spectraplex():
    """A multiple of the identity costs every point the same. Diagonal iterates play the simplex's game."""
    matrices, vectors = (
        rl.play(rl.MirrorDescent(domain, eta=0.1), BestResponse(), rounds=6)
        for domain in (rl.Spectraplex(3), rl.Simplex(3))
    )
    assert_allclose(matrices.gradients, vectors.gradients[:, None] * np.eye(3), atol=1e-9)
    assert matrices.regret == pytest.approx(vectors.regret) and vectors.regret > 0.1
