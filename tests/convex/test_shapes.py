"""A game on matrices is the flat game, and users see the shape."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error")
SHAPE, T = (2, 3), 8
rng = np.random.default_rng(0)
G, Z, y = rng.normal(size=(T, *SHAPE)), rng.normal(size=(T, 3)), rng.normal(size=(T, 2))
A, UPPER = np.r_[rng.normal(size=(4, 6)), np.eye(6), -np.eye(6)], rng.uniform(0.1, 1, SHAPE)
ROWS = np.kron(np.eye(2), np.ones(3))  # The row sums of a flat point.

SETS = {
    "ball": (rl.Ball(SHAPE), rl.Ball(6)),
    "l1": (rl.L1Ball(SHAPE), rl.L1Ball(6)),
    "simplex": (rl.Simplex(SHAPE), rl.Simplex(6)),
    "box": (rl.Box(SHAPE, -1, UPPER), rl.Box(6, -1, UPPER.ravel())),
    "space": (rl.Space(list(SHAPE)), rl.Space(6)),
    "polytope": (rl.Polytope(A.reshape(-1, *SHAPE), np.ones(16)), rl.Polytope(A, np.ones(16))),
    "own": (
        rl.ConvexSet(SHAPE, lambda W: [W >= 0, cp.sum(W, axis=1) == 1]),
        rl.ConvexSet(6, lambda w: [w >= 0, ROWS @ w == 1]),
    ),
}


def regression(W, z, y):
    return cp.sum_squares(W @ z - y)


def black_box(W, t):
    error = W @ Z[t - 1] - y[t - 1]
    return error @ error, 2 * np.outer(error, Z[t - 1])


FLAT = rl.losses.Custom(lambda w, K, y: cp.sum_squares(K @ w - y), K=[np.kron(np.eye(2), z) for z in Z], y=y)
LOSSES = {
    "custom": (rl.losses.Custom(regression, z=Z, y=y), FLAT),
    "list": ([lambda W, t=t: regression(W, Z[t], y[t]) for t in range(T)], FLAT),
    "black box": (rl.losses.BlackBox(black_box, T), FLAT),
    "rows": (rl.losses.Squared(G, y[:, 0]), rl.losses.Squared(G.reshape(T, 6), y[:, 0])),
}


def assert_same(game, flat):
    assert game.iterates.shape == (game.rounds + 1, *SHAPE) and game.comparator.shape == SHAPE
    assert game.gradients.shape == (game.rounds, *SHAPE)
    np.testing.assert_allclose(game.iterates.reshape(-1, 6), flat.iterates, atol=2e-4)
    assert game.regret == pytest.approx(flat.regret, abs=1e-3) and rl.verify(game).ok


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_every_set_takes_a_shape(name, solver, tmp_path):
    pairs = zip(SETS[name], LOSSES["rows"], strict=True)
    game, flat = (rl.play(rl.IOL(domain, eta=0.3), losses, oracle=rl.Oracle(solver)) for domain, losses in pairs)
    assert_same(game, flat)
    domain = game.learner.domain
    assert domain.contains(game.comparator) and not domain.contains(game.comparator.T) and "(2, 3)" in repr(domain)
    assert domain.project(G[0]) == pytest.approx(SETS[name][1].project(G[0].ravel()).reshape(SHAPE), abs=1e-6)
    game.save(tmp_path / "game.zip")
    opened = rl.load(tmp_path / "game.zip", **({"domain": domain.function} if name == "own" else {}))
    assert (opened.iterates == game.iterates).all() and (opened.comparator == game.comparator).all()
    with np.load(tmp_path / "game.zip") as record:
        assert record["iterates"].shape == (T + 1, *SHAPE)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(
    "learner",
    [lambda domain: rl.FTRL(domain, eta=0.1), lambda domain: rl.Batched(rl.COMiD(domain, eta=0.1), 2)],
    ids=["FTRL", "Batched"],
)
def test_every_kind_of_loss_gets_the_shape(name, learner):
    pairs = zip(SETS["ball"], LOSSES[name], strict=True)
    assert_same(*(rl.play(learner(domain), losses) for domain, losses in pairs))
    losses = rl.losses.as_losses(LOSSES[name][0])
    assert losses.value(G[0]) == pytest.approx(LOSSES[name][1].value(G[0].ravel()))
    np.testing.assert_allclose(losses.subgradient(G[0]), LOSSES[name][1].subgradient(G[0].ravel()).reshape(SHAPE))
    rl.check_loss(losses, rl.Ball(SHAPE))


def penalty(W):
    return 0.1 * cp.norm(W[0])


def regularizer(W):
    return cp.sum_squares(W) + cp.sum_squares(W[1])


def test_a_penalty_and_a_regularizer_get_the_shape_and_resume(tmp_path):
    R, flat_R = rl.Regularizer(regularizer), rl.Regularizer(lambda w: cp.sum_squares(w) + cp.sum_squares(w[3:]))
    learner = rl.IOL(rl.Ball(SHAPE), eta=0.2, regularizer=R, penalty=rl.Penalty(penalty) + rl.L1(0.01), start=G[0] / 9)
    r = rl.Penalty(lambda w: 0.1 * cp.norm(w[:3])) + rl.L1(0.01)
    flat = rl.play(rl.IOL(rl.Ball(6), eta=0.2, regularizer=flat_R, penalty=r, start=G[0].ravel() / 9), FLAT)
    losses, player = LOSSES["custom"][0], rl.Player(pickle.loads(pickle.dumps(learner)))
    player.observe_all(losses[:3])
    player.save(tmp_path / "player.zip")
    player = rl.load(tmp_path / "player.zip", loss=regression, penalty=penalty, regularizer=regularizer)
    for loss in losses[3:]:
        player.observe(loss)
    assert player.point.shape == SHAPE
    assert_same(player.game(), flat)


def test_a_stream_takes_one_matrix_a_round():
    player, whole = rl.Player(rl.MirrorDescent(rl.Ball(SHAPE), eta=0.3)), []
    for g, target in zip(G, y[:, 0], strict=True):
        whole += [rl.losses.Linear(g), rl.losses.Squared(g, target), rl.losses.Squared(g, target)]
    for loss in whole:
        player.observe(loss)
    assert player.rounds == 3 * T and (player.point == rl.play(player.learner, whole).iterates[-1]).all()
    np.testing.assert_allclose(player.game().gradients[::3], G)
    with pytest.raises(rl.InputError, match=r"shape \(3, 2\), but the set has shape \(2, 3\)"):
        player.observe(rl.losses.Squared(G[0].T, 1.0))


def test_learners_solvers_and_adversaries_of_users_get_the_shape():
    class RowWise(rl.Learner):
        def pose(self, round):
            rates = np.array([[0.1], [0.3]])
            return rl.Subproblem(self.domain, rates * round.gradient - round.point, a=1)

    def solver(problem, W):
        assert W.shape == problem.subgradient(W).shape == SHAPE
        return problem.domain.project(-problem.theta)

    adversary = rl.adversaries.FromFunction(lambda W, t: rl.losses.Linear(G[t - 1] + W[::-1]))
    game = rl.play(RowWise(rl.Space(SHAPE)), adversary, T, rl.Oracle(solver))
    W = np.zeros(SHAPE)
    for g in G:
        W = W - [[0.1], [0.3]] * (g + W[::-1])
    np.testing.assert_allclose(game.iterates[-1], W)
    assert rl.certify(game.learner, game.sequence, game.iterates).gaps.max() < 1e-12
    rl.check_learner(RowWise(rl.Ball(SHAPE)))


def test_cvxpys_problem_has_the_shape():
    problem = rl.Subproblem(SETS["own"][0], G[0], a=1, losses=LOSSES["custom"][0])
    model, W = problem.to_cvxpy()
    model.solve(cp.CLARABEL)
    for solver in ("auto", "osqp", "gradient"):
        np.testing.assert_allclose(rl.Oracle(solver).solve(problem).point, W.value, atol=1e-4)


def test_a_subclass_and_a_finite_set_take_a_shape():
    class FirstRowPositive(rl.Ball):
        def constraints(self, W):
            return [*super().constraints(W), W[0] >= 0]

    iterates = rl.play(rl.IOL(FirstRowPositive(SHAPE), eta=1), rl.losses.Linear(G)).iterates
    assert iterates[:, 0].min() >= 0 > iterates[:, 1].min()
    game = rl.play(rl.RandomizedHedge(rl.FiniteSet(G), eta=1), LOSSES["custom"][0])
    assert (game.comparator == min(G, key=LOSSES["custom"][0].value)).all()


@pytest.mark.parametrize(
    "job",
    [
        lambda: rl.Ball((2, 0)),
        lambda: rl.Ball(()),
        lambda: rl.Box(SHAPE, upper=UPPER.T),
        lambda: rl.IOL(rl.Ball(SHAPE), start=np.zeros((3, 2))),
        lambda: rl.play(rl.IOL(rl.Ball((3, 2))), rl.losses.Linear(G)),
        lambda: rl.play(rl.COMiD(rl.Ball(SHAPE), eta=1), rl.losses.BlackBox(lambda W, t: (0, W.T), 1)),
        lambda: rl.Oracle().solve(rl.Subproblem(rl.Ball(SHAPE), G[0].T)),
    ],
)
def test_a_wrong_shape_is_refused(job):
    with pytest.raises(rl.InputError, match=r"dim|shape|upper"):
        job()


@pytest.mark.parametrize(
    "losses",
    [
        FLAT,
        rl.losses.Huber(G.reshape(T, 6), y[:, 0]),
        rl.losses.Hinge(sp.csr_array(G.reshape(T, 6)), np.sign(y[:, 0])),
        rl.losses.BlackBox(lambda w, t: (t * w @ w, 2 * t * w), T),
        rl.losses.as_losses([FLAT[:3], rl.losses.Linear(G.reshape(T, 6))[:5]]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("index", [rng.permutation(T), y[:, 0] > 0, [-1, 2, 2]], ids=["permutation", "mask", "list"])
def test_losses_are_indexed_as_an_array_is(losses, index, tmp_path):
    w, learner = G[1].ravel(), rl.IOL(rl.Ball(6), eta=0.1)
    np.testing.assert_allclose(losses[index].values(w), losses.values(w)[index])
    np.testing.assert_allclose(losses[index][::-1][[0]].values(w), losses.values(w)[index][-1:])
    game = rl.play(learner, losses[index])
    one_by_one = rl.play(learner, [losses[int(place)] for place in np.arange(T)[index]])
    np.testing.assert_allclose(game.iterates, one_by_one.iterates, atol=1e-9)
    if losses is FLAT:
        game.save(tmp_path / "game.zip")
        assert (rl.load(tmp_path / "game.zip", loss=FLAT.source.function).sequence.rows == game.sequence.rows).all()
    assert len(losses[np.zeros(T, bool)]) == len(losses[[]]) == 0
    for wrong in ([T], [True], [0.5], (0, 1)):
        with pytest.raises(IndexError):
            losses[wrong]


def test_a_transposed_start_or_limit_is_told_the_shape():
    with pytest.raises(rl.InputError, match=r"start has shape \(3, 2\), but the set has shape \(2, 3\)"):
        rl.IOL(rl.Ball(SHAPE), start=np.zeros((3, 2)))
    with pytest.raises(rl.InputError, match=r"upper must be one number or an array of shape \(2, 3\)"):
        rl.Box(SHAPE, upper=UPPER.T)
