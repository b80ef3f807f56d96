"""The post's four algorithms: 1- and 2-step mirror descent and mixed-Bregman FTRL."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import regretlab as rl

T, DIM = 6, 3
SIMPLEX = rl.Simplex(DIM)
G = np.random.default_rng(1).random((T, DIM))
ETA = 0.3 / np.sqrt(np.arange(1, T + 1))
Q = np.array([[2, 0.5, 0], [0.5, 1.5, 0.2], [0, 0.2, 2]])
KINDS = [rl.MirrorDescent, rl.MixedBregmanFTRL]
BOUNDARY = rl.losses.Linear([[1, 0], [1, 0], [0, 1]])

# Each F with its value and gradient in plain NumPy.
FUNCTIONS = {
    rl.Entropy(): (lambda x: x @ np.log(x), lambda x: 1 + np.log(x)),
    rl.LogBarrier(): (lambda x: -np.log(x).sum(), lambda x: -1 / x),
    rl.Tsallis(0.5): (lambda x: 2 * (1 - np.sqrt(x).sum()), lambda x: -(x**-0.5)),
    rl.Euclidean(): (lambda x: x @ x / 2, lambda x: x),
    rl.PNorm(1.5): (
        lambda x: np.linalg.norm(x, 1.5) ** 2,
        lambda x: 2 * np.sign(x) * np.sqrt(abs(x) * np.linalg.norm(x, 1.5)),
    ),
    rl.Mahalanobis(Q): (lambda x: x @ Q @ x / 2, lambda x: Q @ x),
}
regularizers = pytest.mark.parametrize("F", FUNCTIONS, ids=repr)
kinds = pytest.mark.parametrize("kind", KINDS)


def on_simplex(F, slope):
    """argmin of F(x) - slope.x, by a general-purpose method."""
    value, gradient = FUNCTIONS[F]
    return minimize(
        lambda x: (value(x) - slope @ x, gradient(x) - slope),
        np.full(DIM, 1 / DIM),
        jac=True,
        method="SLSQP",
        bounds=[(1e-9, 1)] * DIM,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
        tol=1e-15,
    ).x


def leeway(game):
    """How far the certified gaps let a point stray; every F here has a modulus of at least 1/2."""
    assert game.gaps.max() <= 1e-8
    return 2 * np.sqrt(game.gaps).sum() + 1e-7


@kinds
@regularizers
def test_two_steps_go_to_the_free_minimiser_and_project_it(kind, F):
    game = rl.play(kind(SIMPLEX, eta=ETA, regularizer=F, two_step=True), rl.losses.Linear(G))
    gradient, before = FUNCTIONS[F][1], ETA if kind is rl.MirrorDescent else np.r_[ETA[0], ETA[:-1]]
    assert_allclose(game.iterates[0], on_simplex(F, np.zeros(DIM)), atol=1e-4)
    for k, free in enumerate(game.intermediates):
        assert_allclose(G[k] + gradient(free) / ETA[k] - gradient(game.iterates[k]) / before[k], 0, atol=1e-9)
        assert_allclose(game.iterates[k + 1], on_simplex(F, gradient(free)), atol=leeway(game))
    one_step = rl.play(kind(SIMPLEX, eta=ETA, regularizer=F), rl.losses.Linear(G))
    assert_allclose(one_step.iterates, game.iterates, atol=1e-12)


@kinds
@regularizers
def test_in_the_interior_the_potential_form_is_the_game(kind, F):
    learner = kind(SIMPLEX, eta=ETA, regularizer=F, two_step=True)
    form, game = rl.potential_form(learner, rl.losses.Linear(G)), rl.play(learner, rl.losses.Linear(G))
    assert game.iterates.min() > 0.01
    assert_allclose(form.iterates, game.iterates, atol=leeway(game))
    assert_allclose(form.intermediates, game.intermediates, atol=leeway(game))
    sums = (ETA[:, None] * G).cumsum(axis=0) if kind is rl.MirrorDescent else ETA[:, None] * G.cumsum(axis=0)
    assert_allclose(form.thetas, [np.zeros(DIM), *-sums])
    for theta, normaliser, point in zip(form.thetas, form.lambdas, form.iterates, strict=True):
        assert_allclose(FUNCTIONS[F][1](point), theta + normaliser, atol=1e-12)
        assert_allclose(form.psi(theta + normaliser), point)


@regularizers
def test_in_the_interior_the_mixed_recursion_is_ftrl(F):
    mixed, leader = (
        rl.play(kind(SIMPLEX, eta=ETA, regularizer=F), rl.losses.Linear(G)) for kind in (rl.MixedBregmanFTRL, rl.FTRL)
    )
    assert_allclose(mixed.iterates, leader.iterates, atol=leeway(mixed) + leeway(leader))


@kinds
def test_on_the_boundary_the_game_parts_from_its_potential_form_and_from_ftrl(kind):
    learner = kind(rl.Simplex(2), eta=1)
    assert_allclose(rl.play(learner, BOUNDARY).iterates[-1], [0.5, 0.5])
    assert_allclose(rl.potential_form(learner, BOUNDARY).iterates[-1], [0, 1], atol=1e-12)
    assert_allclose(rl.play(rl.FTRL(rl.Simplex(2), eta=1), BOUNDARY).iterates[-1], [0, 1])


@regularizers
@settings(max_examples=8)
@given(seed=st.integers(0, 999), scale=st.sampled_from([0.1, 10, 1000]))
def test_the_mixed_potential_form_is_ftrl_everywhere(F, seed, scale):
    slopes = scale * np.random.default_rng(seed).normal(size=(T, DIM))
    form = rl.potential_form(rl.MixedBregmanFTRL(SIMPLEX, eta=ETA, regularizer=F), rl.losses.Linear(slopes))
    for point, total, eta in zip(form.iterates[1:], slopes.cumsum(axis=0), ETA, strict=True):
        assert SIMPLEX.contains(point)
        kept = point > 1e-300
        slope = eta * total[kept] + FUNCTIONS[F][1](np.maximum(point, 1e-300))[kept]
        assert np.ptp(slope) <= 1e-9 * scale
        assert (eta * total + FUNCTIONS[F][1](np.maximum(point, 1e-300))).min() >= slope.min() - 1e-9 * scale


@kinds
def test_the_potential_form_takes_a_start_curved_losses_and_the_default_rate(kind):
    learner = kind(SIMPLEX, regularizer=rl.Entropy(), start=[0.2, 0.3, 0.5])
    losses = rl.losses.Squared(G, np.ones(T))
    form = rl.potential_form(learner, losses)
    assert_allclose(form.iterates, rl.play(learner, losses).iterates, atol=1e-12)
    assert form.intermediates is None


@kinds
@pytest.mark.parametrize("F", [rl.LogBarrier(), rl.Tsallis(0.5)], ids=repr)
@pytest.mark.parametrize("run", [rl.play, rl.potential_form])
def test_a_missing_intermediate_point_is_named(kind, F, run):
    losses = rl.losses.Linear([[0, 0], [-3, 0]])
    with pytest.raises(rl.UnboundedError, match="round 2: the intermediate point does not exist"):
        run(kind(rl.Simplex(2), eta=1, regularizer=F, two_step=True), losses)
    assert run(kind(rl.Simplex(2), eta=1, regularizer=F), losses).iterates[-1, 0] > 0.7


def test_a_one_step_game_has_no_intermediate_points():
    with pytest.raises(rl.InputError, match="two_step=True"):
        _ = rl.play(rl.MirrorDescent(rl.Simplex(2)), BOUNDARY).intermediates


@regularizers
def test_the_mixed_bregman_follows_its_definition(F):
    (value, gradient), (x, y) = FUNCTIONS[F], G[:2]
    defined = value(x) / 0.3 - value(y) / 0.8 - gradient(y) @ (x - y) / 0.8
    assert rl.mixed_bregman(F, x, y, 0.3, 0.8) == pytest.approx(defined)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (rl.IOL(rl.Simplex(2)), "needs MirrorDescent or MixedBregmanFTRL"),
        (rl.MirrorDescent(rl.Ball(2)), "on a Simplex"),
        (rl.MirrorDescent(SIMPLEX), "dimension 2"),
    ],
)
def test_a_potential_form_is_refused_where_there_is_none(learner, message):
    with pytest.raises(rl.InputError, match=message):
        rl.potential_form(learner, BOUNDARY)
