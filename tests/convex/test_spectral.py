"""The spectraplex, the nuclear ball and the matrix entropy, against NumPy, SciPy and plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm, logm
from scipy.special import softmax
from scipy.stats import ortho_group

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error")
N, T = 3, 6
rng = np.random.default_rng(0)
G, y = rng.normal(size=(T, N, N)), rng.normal(size=T)
SYMMETRIC = (G + G.mT) / 2
SETS = {
    "spectraplex": (rl.Spectraplex(N), lambda W: [W == W.T, W >> 0, cp.trace(W) == 1]),
    "nuclear": (rl.NuclearBall((N, N), 0.8), lambda W: [cp.normNuc(W) <= 0.8]),
    "wide": (rl.NuclearBall((2, 4), 1.5), lambda W: [cp.normNuc(W) <= 1.5]),
}
FORMS = {"Linear": lambda z, y: z, "Squared": lambda z, y: cp.square(z - y) / 2, "Absolute": lambda z, y: cp.abs(z - y)}


def exponentiated(eta, **options):
    return rl.MirrorDescent(rl.Spectraplex(N), eta=eta, regularizer=rl.MatrixEntropy(), **options)


def least(objective, name):
    domain, constraints = SETS[name]
    W = cp.Variable(domain.shape)
    return cp.Problem(cp.Minimize(objective(W)), constraints(W)).solve(cp.CLARABEL)


def rows(kind, X, y):
    return rl.losses.Linear(X) if kind == "Linear" else getattr(rl.losses, kind)(X, y)


@settings(max_examples=30)
@given(
    name=st.sampled_from(list(SETS)),
    kind=st.sampled_from(list(FORMS)),
    family=st.sampled_from([rl.IOL, rl.FTRL]),
    l1=st.sampled_from([0, 0, 0.1]),
    solver=st.sampled_from(["auto", "auto", "clarabel", "scs"]),
    seed=st.integers(0, 99),
)
def test_updates_and_the_comparator_are_those_of_cvxpy(name, kind, family, l1, solver, seed):
    domain, rng = SETS[name][0], np.random.default_rng(seed)
    X, y = rng.normal(size=(3, *domain.shape)), rng.normal(size=3)
    game = rl.play(family(domain, eta=0.7, penalty=rl.L1(l1)), rows(kind, X, y), oracle=rl.Oracle(solver))

    def loss(W, s):
        return FORMS[kind](cp.sum(cp.multiply(X[s], W)), y[s]) + l1 * cp.sum(cp.abs(W))

    def last_update(W):
        if family is rl.IOL:
            return 0.7 * loss(W, 2) + cp.sum_squares(W - game.iterates[2]) / 2
        return 0.7 * sum(loss(W, s) for s in range(3)) + cp.sum_squares(W) / 2

    assert last_update(cp.Constant(game.iterates[3])).value == pytest.approx(least(last_update, name), abs=1e-6)
    assert game.comparator_loss == pytest.approx(least(lambda W: sum(loss(W, s) for s in range(3)), name), abs=1e-6)
    assert all(map(domain.contains, game.iterates)) and game.gaps.max() <= 1e-8 and rl.verify(game).ok


@pytest.mark.parametrize("name", SETS)
def test_the_constants_are_attained(name):
    domain = SETS[name][0]
    dense = rng.normal(size=(5, domain.dim)) * (rng.random((5, domain.dim)) < 0.3)
    dense[0], dense[1] = 0, -np.eye(1, domain.dim)
    supports = [-least(lambda W, g=g: -cp.sum(cp.multiply(g.reshape(domain.shape), W)), name) for g in dense]
    np.testing.assert_allclose([domain.support(dense), domain.support(sp.csr_array(dense))], [supports] * 2, atol=1e-6)
    corners = np.array([domain.linear_minimiser(g) for g in [*dense, *-dense, *rng.normal(size=(50, domain.dim))]])
    z = rng.normal(size=domain.dim)
    assert np.linalg.norm(domain.linear_minimiser(z) - z) == pytest.approx(domain.reach(z))
    assert (
        0.95 * domain.diameter() < np.linalg.norm(corners - corners[:, None], axis=2).max() <= domain.diameter() + 1e-12
    )
    assert (domain.limits()[0] - 1e-12 <= corners).all() and (corners <= domain.limits()[1] + 1e-12).all()


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@pytest.mark.parametrize("keep", [True, False])
def test_matrix_exponentiated_gradient(solver, keep):
    game = rl.play(exponentiated(0.4), rl.losses.Linear(G), oracle=rl.Oracle(solver), keep_iterates=keep)
    powers = np.array([expm(-0.4 * SYMMETRIC[:t].sum(axis=0)) for t in range(T + 1)])
    expected = powers / np.trace(powers, axis1=1, axis2=2)[:, None, None]
    np.testing.assert_allclose(game.losses, np.sum(G * expected[:-1], axis=(1, 2)), atol=1e-8)
    np.testing.assert_allclose(game.steps, np.linalg.norm(np.diff(expected, axis=0), "nuc", axis=(1, 2)), atol=1e-8)
    np.testing.assert_allclose(game.gradient_norms, np.linalg.norm(G, 2, axis=(1, 2)))
    assert game.comparator_loss == pytest.approx(np.linalg.eigvalsh(SYMMETRIC.sum(axis=0))[0])
    report, bound = rl.verify(game), np.log(N) / 0.4 + 0.2 * np.sum(game.gradient_norms**2)
    assert report.ok and report["C-regret"].status == "holds" and report["C-regret"].bound == pytest.approx(bound)


def test_the_default_rate_is_that_of_the_theory():
    game = rl.play(exponentiated(None), rl.losses.Linear(G))
    assert game.etas[0] == pytest.approx(np.sqrt(2 * np.log(N) / T) / np.linalg.norm(G, 2, axis=(1, 2)).max())


@pytest.mark.parametrize("eta", [1, rl.Power(1, -0.01)], ids=["constant", "falling"])
@pytest.mark.parametrize(
    "oracle", [rl.Oracle(), rl.Oracle(iterations=1), rl.Oracle("gradient")], ids=["compiled", "general", "bare points"]
)
def test_an_eigenvalue_that_underflows_comes_back(eta, oracle, tmp_path):
    Q = ortho_group.rvs(N, random_state=0)
    costs = np.repeat([[100.0, 0, 0.1], [-100, 0, 0], [-3, 0, 0]], [10, 10, 1], axis=0)
    losses, player = (
        rl.losses.Linear([Q @ np.diag(cost) @ Q.T for cost in costs]),
        rl.Player(exponentiated(eta), oracle),
    )
    player.observe_all(losses[:10])
    player.save(tmp_path / "player.zip")
    player = rl.load(tmp_path / "player.zip")
    player.observe_all(losses[10:])
    game = player.game()
    np.testing.assert_allclose(game.iterates[-1], Q @ np.diag(softmax(-game.etas @ costs)) @ Q.T, atol=1e-9)
    assert rl.verify(game).ok and (eta != 1 or rl.verify(game)["C-regret"].status == "holds")


@pytest.mark.parametrize("family", [rl.IOL, rl.FTRL, rl.RDA, rl.MixedBregmanFTRL])
@pytest.mark.parametrize("kind", ["Squared", "Absolute"])
def test_the_entropy_serves_every_learner_on_every_route(family, kind):
    learner = family(rl.Spectraplex(N), regularizer=rl.MatrixEntropy())
    custom = rl.losses.Custom(lambda W, X, y: FORMS[kind](cp.sum(cp.multiply(X, W)), y), X=G, y=y)
    game = rl.play(learner, rows(kind, G, y))
    np.testing.assert_allclose(rl.play(game.learner, custom).iterates, game.iterates, atol=2e-4)
    assert set(game.solvers) == {"kernel"} and rl.verify(game).ok


@pytest.mark.parametrize("spend", ["random", "lazy", "adversarial"])
@pytest.mark.parametrize("eta", [0.5, rl.Power(1, -0.5)])
def test_a_spent_gap_is_the_quantum_relative_entropy(spend, eta):
    game = rl.play(exponentiated(eta), rl.losses.Linear(G), oracle=rl.Oracle(delta=1e-3, spend=spend))
    for t, (last, W) in enumerate(zip(game.iterates[:-2], game.iterates[1:-1], strict=True)):
        exact = expm(logm(last) - game.etas[t] * SYMMETRIC[t])
        error = np.trace(W @ (logm(W) - logm(exact / np.trace(exact))))
        assert 0.9e-3 <= error <= game.gaps[t] <= 1e-3
    assert rl.verify(game).ok


def test_the_entropy_takes_matrices():
    R, W, U = rl.MatrixEntropy(), *(expm(S) / np.trace(expm(S)) for S in SYMMETRIC[:2])
    assert R.value(W) == pytest.approx(np.trace(W @ logm(W)))
    assert R.divergence(U, W) == pytest.approx(np.trace(U @ (logm(U) - logm(W))))
    np.testing.assert_allclose([R.gradient(W), R.inverse_gradient(R.gradient(W))], [np.eye(N) + logm(W), W])


@pytest.mark.parametrize("name", SETS)
def test_a_spectral_game_is_saved(name, tmp_path):
    game = rl.play(rl.MirrorDescent(SETS[name][0]), rl.adversaries.BestResponse(), 5)
    game.save(tmp_path / "game.zip")
    assert rl.load(tmp_path / "game.zip").learner.domain == game.learner.domain


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (lambda: rl.NuclearBall(4), "rows, columns"),
        (lambda: rl.Spectraplex((2, 2)), "whole number"),
        (lambda: rl.IOL(rl.Simplex(4), regularizer=rl.MatrixEntropy()), "square matrices"),
        (lambda: rl.IOL(rl.Spectraplex(2), regularizer=rl.Entropy()), "negative"),
        (lambda: rl.IOL(rl.Spectraplex(2), start=[[0.5, 0.1], [0, 0.5]]), "outside"),
        (lambda: rl.play(exponentiated(1, start=np.diag([1.0, 0, 0])), rl.losses.Linear(G)), "start"),
        (lambda: rl.play(exponentiated(1e300), rl.losses.Linear(1e300 * G)), "round 1"),
    ],
)
def test_bad_input_is_refused(job, cause):
    with pytest.raises(rl.InputError, match=cause):
        job()


def test_a_large_entropy_is_refused_only_where_it_needs_a_cone_solver():
    domain, losses = rl.Spectraplex(40), rl.losses.Linear(np.diag(np.arange(40.0))[None])
    game = rl.play(rl.COMiD(domain, eta=0.1, regularizer=rl.MatrixEntropy()), losses)
    assert np.allclose(game.iterates[1], np.diag(softmax(-0.1 * np.arange(40))))
    with pytest.raises(rl.InputError, match="too large for a cone solver beyond 32 rows"):
        rl.play(rl.COMiD(domain, eta=0.1, regularizer=rl.MatrixEntropy(), penalty=rl.L2(0.1)), losses)


def test_clarabel_is_not_given_a_cone_that_would_exhaust_memory():
    learner, losses = rl.MirrorDescent(rl.Spectraplex(150), eta=1e-3), rl.losses.Linear(np.diag([1.0, -1] * 75)[None])
    game = rl.play(learner, losses, oracle=rl.Oracle("clarabel", delta=1e-6))
    assert list(game.solvers) == ["scs"]
    assert np.linalg.norm(game.iterates[1] - np.diag(1 / 150 - 1e-3 * np.array([1, -1] * 75))) ** 2 / 2 <= 1e-6
    with pytest.raises(rl.InputError, match="'clarabel' cannot take this problem's cones; name 'scs'"):
        rl.play(learner, losses, oracle=rl.Oracle("clarabel", iterations=5))


def lifted_spectraplex(W):
    U = cp.Variable((N, N), PSD=True)
    return [W == U, cp.trace(U) == 1]


@pytest.mark.parametrize(
    "domain",
    [rl.NuclearBall((N, N)), rl.Simplex((N, N)), rl.ConvexSet((N, N), lambda W: [W >> 0, cp.trace(W) == 1])],
)
def test_the_entropy_refuses_asymmetric_matrices_where_it_has_no_curvature(domain):
    with pytest.raises(rl.InputError, match="needs a set of symmetric matrices"):
        rl.MirrorDescent(domain, eta=0.1, regularizer=rl.MatrixEntropy())


@pytest.mark.parametrize("constraints", [SETS["spectraplex"][1], lifted_spectraplex])
def test_the_entropy_plays_on_symmetric_matrices_given_by_constraints(constraints):
    learner = rl.MirrorDescent(rl.ConvexSet((N, N), constraints), eta=0.1, regularizer=rl.MatrixEntropy())
    expected = expm(-0.1 * SYMMETRIC[0])
    game = rl.play(learner, rl.losses.Linear(G[:1]))
    np.testing.assert_allclose(game.iterates[1], expected / expected.trace(), atol=1e-5)
