"""The softmax loss, against SciPy, scikit-learn and plain CVXPY."""

import pickle
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression

import regretlab as rl
from regretlab.convex.norms import Norm, NuclearNorm
from regretlab.games import player as players
from regretlab.losses import Softmax
from regretlab.oracles.kernels import route as kernels

rng = np.random.default_rng(0)
T, SHAPE = 12, (3, 4)
X = rng.normal(size=(T, 4)) * (rng.random((T, 4)) < 0.8)
Y = rng.integers(0, 3, T)
W = rng.normal(size=SHAPE)
LOSSES = Softmax(X, Y)
LAYOUTS = pytest.mark.parametrize("layout", [np.array, sp.csr_array], ids=["dense", "sparse"])
SETS = {
    "ball": (rl.Ball(SHAPE, 2), lambda V: [cp.norm(V, "fro") <= 2]),
    "box": (rl.Box(SHAPE, -0.5, 1), lambda V: [V >= -0.5, V <= 1]),
    "l1-ball": (rl.L1Ball(SHAPE, 2), lambda V: [cp.sum(cp.abs(V)) <= 2]),
    "simplex": (rl.Simplex(SHAPE), lambda V: [V >= 0, cp.sum(V) == 1]),
    "nuclear": (rl.NuclearBall(SHAPE, 2), lambda V: [cp.normNuc(V) <= 2]),
}


def value(W, x, y):
    return -log_softmax(W @ x)[y]


def gradient(W, x, y):
    return np.outer(softmax(W @ x) - np.eye(len(W))[y], x)


def formula(V, rows):
    return sum(cp.log_sum_exp(V @ X[t]) - V[Y[t]] @ X[t] for t in rows)


def minimum(objective, constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve("CLARABEL")


@LAYOUTS
def test_values_and_gradients(layout):
    losses, points = Softmax(layout(X), Y), rng.normal(size=(T, *SHAPE))
    assert losses.value(W) == pytest.approx(sum(value(W, x, y) for x, y in zip(X, Y, strict=True)), rel=1e-14)
    np.testing.assert_allclose(losses.subgradient(W), sum(gradient(W, x, y) for x, y in zip(X, Y, strict=True)))
    np.testing.assert_allclose(losses[3].subgradient(W), gradient(W, X[3], Y[3]))
    shaped, flat = losses.on(SHAPE), points.reshape(T, -1)
    np.testing.assert_allclose(shaped.values(flat), list(map(value, points, X, Y)))
    slopes = sp.csr_array(shaped.subgradients(flat)).toarray().reshape(points.shape)
    np.testing.assert_allclose(slopes, list(map(gradient, points, X, Y)))
    for chosen in (slice(1, None, 3), rng.permutation(T), Y == 0):
        np.testing.assert_allclose(shaped[chosen].values(W.ravel()), shaped.values(W.ravel())[chosen])


def test_large_scores_neither_overflow_nor_cancel():
    scores = np.array([[1e15], [1e15], [-1e300]])
    assert Softmax([1], 0).value(scores) == np.log(2)
    assert Softmax([1], 0).subgradient(scores).ravel().tolist() == [-0.5, 0.5, 0]
    assert Softmax([1], 2).value(scores) == 1e300
    sure = np.array([[100.0], [0]])
    np.testing.assert_allclose(Softmax([1], 0).value(sure), np.exp(-100))
    np.testing.assert_allclose(Softmax([1], 0).subgradient(sure).ravel(), [-np.exp(-100), np.exp(-100)])


@LAYOUTS
def test_lipschitz_constants_are_those_of_the_steepest_gradient(layout):
    rows = Softmax(layout(X), Y).on((4, 4))
    for norm in (Norm(1), Norm(1.5), Norm(2), Norm(2, rng.normal(size=(16, 16))), NuclearNorm()):
        rivals = [[np.outer(e - np.eye(4)[y], x).ravel() for e in np.eye(4)] for x, y in zip(X, Y, strict=True)]
        steepest = [norm.dual(np.array(gradients)).max() for gradients in rivals]
        np.testing.assert_allclose(rows.lipschitz(rl.Space((4, 4)), norm), steepest)
    # With two classes, the loss is the logistic one of the rows' difference.
    two, logistic = Softmax(layout(X), Y % 2).on((2, 4)), rl.losses.Logistic(np.c_[-X, X], 2 * (Y % 2) - 1)
    for region in (rl.Ball((2, 4), 0.3), rl.Box((2, 4), -0.2, 0.5)):
        np.testing.assert_allclose(two.lipschitz(region), logistic.lipschitz(region))


@pytest.mark.parametrize("name", SETS)
def test_check_loss_passes(name):
    rl.check_loss(LOSSES, SETS[name][0], rounds=3)


@pytest.mark.parametrize(
    ("name", "solver"),
    [*product(SETS, ["auto", "clarabel", "scs", "gradient"]), ("ball", "ecos"), ("ball", "frank-wolfe")],
)
def test_updates_and_the_comparator_are_cvxpys(name, solver):
    (domain, constraints), V = SETS[name], cp.Variable(SHAPE)
    delta = 0 if solver == "auto" else 1e-5
    game = rl.play(rl.IOL(domain, eta=0.7), LOSSES[:4], oracle=rl.Oracle(solver, delta))
    assert solver != "auto" or set(game.solvers) == {"kernel"}
    for t in range(4):
        objective = cp.sum_squares(V - game.iterates[t]) / 2 + 0.7 * formula(V, [t])
        best = minimum(objective, constraints(V))
        V.value = game.iterates[t + 1]
        assert -1e-7 <= objective.value - best <= game.gaps[t] + 1e-7
    assert game.comparator_loss == pytest.approx(minimum(formula(V, range(4)), constraints(V)), abs=1e-6)
    assert not game.uncertified.any() and rl.verify(game).ok


@pytest.mark.parametrize("budget", [1, 2, 3])
@pytest.mark.parametrize("name", SETS)
def test_a_gap_covers_the_error_of_an_early_stop(name, budget):
    (domain, constraints), V = SETS[name], cp.Variable(SHAPE)
    problem = rl.Subproblem(domain, losses=LOSSES, weights=3.0)
    best = minimum(3 * formula(V, range(T)), constraints(V))
    for oracle in (rl.Oracle(iterations=budget), rl.Oracle(delta=10.0**-budget)):
        found = oracle.solve(problem)
        assert problem.value(found.point) - best <= found.gap + 1e-6


@LAYOUTS
def test_to_cvxpy_is_the_same_problem(layout):
    problem = rl.Subproblem(rl.Ball(SHAPE), losses=Softmax(layout(X), Y), weights=np.arange(T))
    model, variable = problem.to_cvxpy()
    assert model.solve("CLARABEL") == pytest.approx(problem.value(rl.Oracle().solve(problem).point), abs=1e-5)
    assert model.value == pytest.approx(problem.value(variable.value), abs=1e-5)


@LAYOUTS
def test_gradient_descent_is_numpys_and_is_compiled(layout, monkeypatch):
    monkeypatch.setattr(players, "play_round", None)
    game, w = rl.play(rl.MirrorDescent(rl.Space(SHAPE), eta=0.3), Softmax(layout(X), Y)), np.zeros(SHAPE)
    for t in range(T):
        assert game.losses[t] == pytest.approx(value(w, X[t], Y[t]))
        w = w - 0.3 * gradient(w, X[t], Y[t])
    np.testing.assert_allclose(game.iterates[-1], w)


@pytest.mark.parametrize("eta", [1e-6, 1, 1e4])
def test_an_implicit_step_solves_its_equation(eta):
    game = rl.play(rl.IOL(rl.Space(SHAPE), eta=eta), LOSSES)
    for old, new, x, y in zip(game.iterates, game.iterates[1:], X, Y, strict=False):
        np.testing.assert_allclose(new, old - eta * gradient(new, x, y), atol=1e-6 * eta)
    assert set(game.solvers) == {"kernel"}


@pytest.mark.parametrize(
    "learner",
    [
        rl.FTRL(rl.Ball(SHAPE), penalty=rl.L1(0.02)),
        rl.FTRL(rl.Simplex(SHAPE), regularizer=rl.Entropy()),
        rl.IOL(rl.Simplex(SHAPE), regularizer=rl.Entropy()),
        rl.FTL(rl.Ball(SHAPE), penalty=rl.L2(0.1)),
        rl.RDA(rl.Ball(SHAPE), penalty=rl.L1(0.02)),
        rl.Batched(rl.IOL(rl.Ball(SHAPE), eta=0.3), 3),
    ],
    ids=repr,
)
def test_learners_agree_with_the_custom_loss(learner):
    game = rl.play(learner, LOSSES)
    custom = rl.losses.Custom(lambda V, x, e: cp.log_sum_exp(V @ x) - e @ V @ x, x=X, e=np.eye(3)[Y])
    np.testing.assert_allclose(game.iterates, rl.play(game.learner, custom).iterates, atol=2e-4)
    assert set(game.solvers[game.posed]) <= {"kernel", "none"} and rl.verify(game).ok


@LAYOUTS
def test_the_exp_concavity_holds_and_is_the_logistic_one_for_two_classes(layout):
    ball, losses = rl.Ball(SHAPE, 2), Softmax(layout(X), Y)
    for x, y, alpha in zip(X, Y, losses.on(SHAPE).exp_concavity(ball), strict=True):
        steepest = -np.outer(np.eye(3)[y] - 1 / 3, x)
        for direction in (steepest, *rng.normal(size=(20, *SHAPE))):
            p = softmax(2 * direction @ x / np.linalg.norm(direction))
            slope = p - np.eye(3)[y]
            assert np.linalg.eigvalsh(np.diag(p) - np.outer(p, p) - alpha * np.outer(slope, slope)).min() > -1e-12
    two = Softmax(layout(X), Y % 2).on((2, 4)).exp_concavity(rl.Ball((2, 4)))
    np.testing.assert_allclose(two, np.exp(-np.sqrt(2) * np.linalg.norm(X, axis=1)))
    assert rl.verify(rl.play(rl.OnlineNewtonStep(ball), losses))["newton-regret"].status == "holds"


def test_a_learner_with_its_own_pose_takes_a_stream():
    learner = rl.Optimistic(rl.MirrorDescent(rl.Ball(SHAPE), eta=0.3))
    player = rl.Player(learner)
    for x, y in zip(X, Y, strict=True):
        player.observe(Softmax(x, y))
    np.testing.assert_allclose(player.game().iterates, rl.play(learner, LOSSES).iterates, atol=1e-12)
    with pytest.raises(rl.InputError, match="label 7"):
        player.observe(Softmax(X[0], 7))


@pytest.mark.parametrize(("load", "scale"), [(load_iris, 1), (load_digits, 16)])
def test_the_comparator_is_scikit_learns(load, scale):
    rows, labels = load(return_X_y=True)
    rows, shape = rows / scale, (labels.max() + 1, rows.shape[1])
    game = rl.play(rl.COMiD(rl.Space(shape), eta=0.05, penalty=rl.L2(1 / len(rows))), Softmax(rows, labels))
    fit = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-12).fit(rows, labels)
    np.testing.assert_allclose(game.comparator, fit.coef_, atol=2e-5)
    assert game.comparator_gap < 1e-8 and rl.verify(game).ok


@pytest.mark.parametrize("l1", [0, 0.05])
def test_the_comparator_is_certified_on_all_of_space(l1):
    rows, labels, V = np.tile(X, (4, 1)), np.random.default_rng(1).integers(0, 3, 4 * T), cp.Variable(SHAPE)
    game = rl.play(rl.COMiD(rl.Space(SHAPE), eta=0.1, penalty=rl.L1(l1)), Softmax(rows, labels))
    total = cp.sum(cp.log_sum_exp(rows @ V.T, axis=1)) - cp.sum(cp.multiply(np.eye(3)[labels], rows @ V.T))
    assert game.comparator_loss == pytest.approx(minimum(total + 4 * T * l1 * cp.sum(cp.abs(V)), []), abs=1e-6)
    assert game.comparator_gap < 1e-8


def test_large_sparse_rows_stay_sparse():
    rows = sp.random_array((600, 2000), density=0.005, rng=0, format="csr")
    labels = np.arange(600) % 3
    game = rl.play(rl.COMiD(rl.Space((3, 2000)), eta=0.1, penalty=rl.L2(1 / 600)), Softmax(rows, labels))
    fit = LogisticRegression(fit_intercept=False, solver="newton-cg", tol=1e-12).fit(rows, labels)
    np.testing.assert_allclose(game.comparator, fit.coef_, atol=2e-5)


@LAYOUTS
@pytest.mark.parametrize("family", [rl.MirrorDescent, rl.IOL, rl.FTRL])
def test_a_stream_is_one_run_and_resumes(family, layout, tmp_path):
    learner = family(rl.Ball((5, 4)), eta=0.3)  # Two of the classes never appear.
    player = rl.Player(learner)
    for t in range(T):
        player.observe(Softmax(layout(X[t]), Y[t]))
        if t == 3:
            with pytest.raises(rl.InputError, match=r"label 5.*from 0 to 4"):
                player.observe(Softmax(layout(X[t]), 5))
        if t == 5:
            player.save(tmp_path / "player.zip")
            player = pickle.loads(pickle.dumps(rl.load(tmp_path / "player.zip")))
    game, whole = player.game(), rl.play(learner, LOSSES)
    assert type(game.sequence) is Softmax and game.sequence.y.tolist() == Y.tolist()
    np.testing.assert_allclose(game.iterates, whole.iterates, atol=1e-9)
    game.save(tmp_path / "game.zip")
    assert rl.load(tmp_path / "game.zip").regret == pytest.approx(whole.regret)


def test_it_mixes_with_other_losses_and_sweeps():
    learner = rl.IOL(rl.Ball(SHAPE), eta=0.3)
    mixed = rl.play(learner, [LOSSES[:3], rl.losses.Linear(W), Softmax(sp.csr_array(X), Y)[3:5]])
    V = cp.Variable(SHAPE)
    best = minimum(formula(V, range(5)) + cp.sum(cp.multiply(W, V)), [cp.norm(V, "fro") <= 1])
    assert mixed.comparator_loss == pytest.approx(best, abs=1e-6)
    table = rl.sweep({"iol": learner}, {"rows": LOSSES}, rounds=[T])
    assert table["regret"].item() == pytest.approx(rl.play(learner, LOSSES).regret)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Softmax(X[:2], [1, -1]), r"whole numbers from 0, but y\[1\] is -1"),
        (lambda: Softmax(X[0], 0.5), r"y\[0\] is 0.5"),
        (lambda: Softmax(X[0], np.nan), "y"),
        (lambda: Softmax(X, np.eye(3)[Y]), r"y has shape \(12, 3\)"),
        (lambda: Softmax(X, 1), "one flat row for each label"),
        (lambda: rl.play(rl.IOL(rl.Ball(4)), LOSSES), r"rl.Ball\(\(3, 4\)\), not dimension 4"),
        (lambda: rl.play(rl.IOL(rl.Ball(12)), [LOSSES, rl.losses.Linear(W.ravel())]), "not dimension 12"),
        (lambda: rl.play(rl.IOL(rl.Ball((4, 3))), LOSSES), r"\(classes, 4\).*not shape \(4, 3\)"),
        (lambda: rl.play(rl.IOL(rl.Ball((2, 4))), LOSSES), "label 2.*from 0 to 1"),
        (lambda: LOSSES.value(W.ravel()), "not a flat vector"),
        (lambda: LOSSES[0].subgradient(W.ravel()), "not a flat vector"),
        (lambda: rl.Oracle().solve(rl.Subproblem(rl.Ball(12), losses=LOSSES)), "Softmax needs"),
        (lambda: rl.Oracle("scs").solve(rl.Subproblem(rl.Ball(4), losses=LOSSES)), "Softmax needs"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()


@pytest.mark.parametrize("seed", range(3))
def test_a_descent_that_only_rounding_holds_back_stops(seed):
    draw = np.random.default_rng(seed)
    features, labels = draw.normal(size=(12, 3)), draw.integers(0, 2, 12)
    problem = rl.Subproblem(rl.NuclearBall((2, 3)), losses=Softmax(1e6 * features, labels))
    found = kernels.solve(problem, 0.0, np.zeros(6))
    free = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-12).fit(features, labels)
    assert problem.value(found.point) == pytest.approx(-free.predict_log_proba(features)[range(12), labels].sum())
    assert found.iterations < 1000
