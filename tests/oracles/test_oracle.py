"""Small cases with known answers, each standing for a kind of fault, and how the solvers are driven."""

import tracemalloc
from fractions import Fraction
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from reference import FORMS, SETS, Region, best_point, built_in, data, learner, true_gap
from sklearn.datasets import load_breast_cancer, load_svmlight_file
from sklearn.linear_model import Lasso

import regretlab as rl
from regretlab.oracles.bounding import bounding_set

NAMED = ["scs", "ecos", "clarabel"]
every_solver = pytest.mark.parametrize("solver", ["auto", *NAMED])


@every_solver
def test_a_step_lands_on_the_simplex(solver):
    w = rl.Oracle(solver).solve(rl.Subproblem(rl.Simplex(3), [-0.9, -0.6, 0.5], a=1)).point
    assert w == pytest.approx([0.65, 0.35, 0], abs=1e-9)
    assert w.min() >= 0


@every_solver
@pytest.mark.parametrize("delta", [0.1, 1e-4, 0])
def test_a_kinked_step_is_within_delta(solver, delta):
    game = rl.play(rl.IOL(rl.Ball(2), eta=1), rl.losses.Hinge([2, 0], 1), oracle=rl.Oracle(solver, delta))
    w = game.iterates[1]
    assert max(0, 1 - 2 * w[0]) + w @ w / 2 - 0.125 <= game.gaps[0] <= (delta or 1e-9)


@every_solver
def test_an_earlier_game_changes_nothing(solver):
    losses = built_in("Logistic", *data("Logistic", 10))

    def iterates(delta):
        return rl.play(rl.IOL(rl.Ball(4), eta=1), losses, oracle=rl.Oracle(solver, delta)).iterates

    exact, loose = iterates(0), iterates(0.1)
    assert np.array_equal(iterates(0), exact)
    assert np.array_equal(iterates(0.1), loose)


@pytest.mark.parametrize(("solver", "t"), [*((solver, t) for solver in NAMED for t in (5, 10)), ("clarabel", 10_000)])
def test_a_long_history_needs_little_memory(solver, t):
    losses = rl.losses.Hinge(np.tile(np.eye(1, 20), (t, 1)), np.ones(t))
    rl.Oracle(solver).solve(rl.Subproblem(rl.Ball(20), a=1, losses=losses[:2]))
    tracemalloc.start()
    found = rl.Oracle(solver).solve(rl.Subproblem(rl.Ball(20), a=1, losses=losses, weights=0.1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.gap <= 1e-8
    assert found.point[0] == pytest.approx(min(1, t / 10), abs=np.sqrt(2 * found.gap))
    assert peak < 200e6


def test_a_long_history_on_the_kernels():
    game = rl.play(rl.FTRL(rl.Ball(20), eta=0.1), rl.losses.Hinge(np.tile(np.eye(1, 20), (2000, 1)), np.ones(2000)))
    assert game.iterates[:, 0] == pytest.approx(np.minimum(1, np.arange(2001) / 10), abs=np.sqrt(2 * game.gaps.max()))
    assert game.gaps.max() <= 1e-9


@every_solver
@pytest.mark.parametrize("family", [rl.IOL, rl.COMiD])
def test_a_tiny_weight_comes_back(solver, family):
    hedge = family(rl.Simplex(2), eta=1, regularizer=rl.Entropy(), start=[1e-300, 1])
    game = rl.play(hedge, rl.losses.Linear([0, 300 * np.log(10)]), oracle=rl.Oracle(solver))
    assert game.iterates[1] == pytest.approx([0.5, 0.5], abs=1e-9)


@every_solver
@pytest.mark.parametrize("delta", [0, 1e-3])
def test_a_weight_comes_back_from_underflow(solver, delta):
    G = np.repeat([[500.0, 0], [0, 500]], 4, axis=0)
    hedge = rl.COMiD(rl.Simplex(2), eta=1, regularizer=rl.Entropy())
    game = rl.play(hedge, rl.losses.Linear(G), oracle=rl.Oracle(solver, delta))
    assert game.iterates[4, 0] == 0
    assert game.iterates[8] == pytest.approx([0.5, 0.5], abs=1e-9)


def test_zero_log_zero():
    assert rl.Entropy().divergence(np.array([0, 0.5, 0.5]), np.full(3, 1 / 3)) == pytest.approx(np.log(1.5))


@every_solver
def test_ftrl_is_the_papers(solver):
    losses = rl.losses.Squared(np.ones((3, 1)), [1, 2, 6])
    game = rl.play(rl.FTRL(rl.Box(1, -99, 99), eta=1), losses, oracle=rl.Oracle(solver))
    assert game.iterates[1:, 0] == pytest.approx([0.5, 1, 2.25], abs=np.sqrt(2 * game.gaps.max()))
    assert game.gaps.max() <= 1e-9


@every_solver
@pytest.mark.parametrize("delta", [0, 1e-8, 1e-2])
def test_l1_steps_give_exact_zeros(solver, delta):
    rda = rl.RDA(rl.Box(3, -99, 99), beta=2, penalty=rl.L1(0.25))
    w = rl.play(rda, rl.losses.Linear([[0.5, -1.5, 0.1]] * 4), oracle=rl.Oracle(solver, delta)).iterates[-1]
    assert w[:2] == pytest.approx([-0.5, 2.5], abs=np.sqrt(delta) + 1e-12)
    assert w[2] == 0


@every_solver
def test_a_looser_delta_costs_fewer_iterations(solver):
    losses = built_in("Logistic", *data("Logistic", 20))
    games = [
        rl.play(rl.FTRL(rl.Ball(4), eta=1), losses, oracle=rl.Oracle(solver, delta)) for delta in (1e-1, 1e-4, 1e-8)
    ]
    loose, middle, tight = (game.iterations.sum() for game in games)
    assert loose < middle < tight


def test_another_solver_takes_a_round_that_one_cannot():
    losses = [lambda w: cp.norm(w - 1), lambda w: cp.lambda_max(cp.diag(w))]
    game = rl.play(rl.IOL(rl.Ball(2), eta=1), losses, oracle=rl.Oracle("ecos", 1e-6))
    assert game.solvers.tolist() == ["ecos", "clarabel"]


def test_auto_uses_a_closed_form_only_at_delta_zero():
    losses, oracle = built_in("Logistic", *data("Logistic", 2)), rl.Oracle(delta=[0, 1e-3])
    assert rl.play(rl.COMiD(rl.Ball(4)), losses, oracle=oracle).solvers.tolist() == ["kernel", "clarabel"]
    assert rl.play(rl.IOL(rl.Ball(4)), losses, oracle=oracle).solvers.tolist() == ["kernel", "kernel"]


@pytest.mark.parametrize("name", ["IOL", "FTRL", "RDA"])
def test_rounds_of_one_structure_compile_once(name, monkeypatch):
    X, y = data("Hinge", 40)
    losses = rl.losses.Custom(lambda w, x, y: cp.pos(2 - y * (x @ w)) * np.exp(x[0]), x=X, y=y)
    compiles, original = [], cp.Problem.get_problem_data
    monkeypatch.setattr(cp.Problem, "get_problem_data", lambda *a, **k: compiles.append(1) or original(*a, **k))
    rl.play(learner(name, rl.Ball(4, 1 + len(name) / 7)), losses, oracle=rl.Oracle("scs", 1e-4))
    assert len(compiles) <= 3  # The loss, the set and the regularizer.


@every_solver
def test_a_delta_below_floating_point_is_reported_once(solver):
    losses = built_in("Logistic", *data("Logistic", 3))
    with pytest.warns(rl.AccuracyWarning, match="3 of 3 updates") as caught:
        game = rl.play(rl.IOL(rl.Ball(4), eta=1), losses, oracle=rl.Oracle(solver, 1e-25))
    assert len(caught) == 1
    assert (game.gaps > 1e-25).all()
    assert game.gaps.max() < 1e-9


@pytest.mark.filterwarnings("ignore::regretlab.AccuracyWarning")
@every_solver
@pytest.mark.parametrize("name", ["IOL", "FTRL"])
@pytest.mark.parametrize("kind", ["Hinge", "Logistic", "Squared"])
def test_raw_breast_cancer(solver, name, kind):
    X, y = load_breast_cancer(return_X_y=True)
    X, y = X[17:21], 2.0 * y[17:21] - 1
    region = Region(rl.Ball(30), lambda w: [cp.norm(w) <= 1], np.zeros(30))
    game = rl.play(learner(name, region.domain), built_in(kind, X, y), oracle=rl.Oracle(solver, 1e-6))
    for t in range(1, 5):
        rows, centre = (slice(t), 0) if name == "FTRL" else (slice(t - 1, t), game.iterates[t - 1])

        def objective(w, rows=rows, centre=centre):
            return sum(map(FORMS[kind], [w] * 4, X[rows], y[rows])) / 2 + cp.sum_squares(w - centre) / 2

        assert true_gap(objective, region, game.iterates[t]) <= game.gaps[t - 1] + 1e-13
    assert game.gaps.max() <= 1e-6


@every_solver
@pytest.mark.parametrize("name", ["IOL", "FTRL", "RDA"])
def test_zero_rows_repeated_rows_and_one_dimension(solver, name):
    X, y = np.array([[0.0], [2], [2], [0]]), np.array([1.0, 1, 1, -1])
    for losses in rl.losses.Hinge(X, y), rl.losses.Custom(FORMS["Hinge"], x=X, y=y):
        game = rl.play(learner(name, rl.Box(1), 1), losses, oracle=rl.Oracle(solver))
        assert game.iterates[-1, 0] == pytest.approx(1 if name == "RDA" else 0.5, abs=1e-5)
        assert game.comparator_loss == pytest.approx(2, abs=1e-8)
        assert game.upto(1).regret == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize("kind", ["Hinge", "Absolute", "Logistic", "Huber"])
@pytest.mark.parametrize(("rounds", "dim", "shape"), [(4000, 3, rl.Ball), (4000, 3, rl.Space), (60, 210, rl.L1Ball)])
def test_comparators_of_long_and_wide_games(kind, rounds, dim, shape):
    X, y = data(kind, rounds, dim=dim)
    game = rl.play(rl.COMiD(shape(dim), eta=0.01), built_in(kind, X, y))
    constraints = {
        rl.Ball: lambda w: [cp.norm(w) <= 1],
        rl.L1Ball: lambda w: [cp.norm1(w) <= 1],
        rl.Space: lambda w: [],
    }

    def total(w):
        return cp.sum(FORMS[kind](w, X * y[:, None], 1) if kind in ("Hinge", "Logistic") else FORMS[kind](w, X, y))

    best = total(best_point(total, Region(None, constraints[shape], np.zeros(dim)))).value
    assert game.comparator_gap <= 1e-8
    assert game.comparator_loss - game.comparator_gap <= best + 1e-11


@pytest.mark.parametrize("kind", ["Hinge", "Logistic"])
def test_separable_data_on_an_open_set_has_a_comparator(kind):
    game = rl.play(rl.COMiD(rl.Space(2), eta=1), built_in(kind, np.eye(2), np.ones(2)))
    assert 0 <= game.comparator_loss <= game.comparator_gap <= 1e-8


@pytest.mark.parametrize("name", ["RDA", "COMiD", "IOL", "FTRL"])
@pytest.mark.parametrize("spend", [None, "adversarial"])
def test_sparse_rows_give_the_dense_game(name, spend):
    X, y = data("Logistic", 12)
    X[abs(X) < 0.7] = 0
    oracle, player = rl.Oracle(delta=1e-3 if spend else 0, spend=spend), learner(name, rl.Ball(4), penalty=rl.L1(0.01))
    dense, sparse = (rl.play(player, rl.losses.Logistic(rows, y), oracle=oracle) for rows in (X, sp.csr_matrix(X)))
    assert sparse.iterates == pytest.approx(dense.iterates, abs=1e-6)
    assert sparse.linear_forward_regret == pytest.approx(dense.linear_forward_regret, abs=1e-5)
    assert sp.issparse(sparse.gradients)


def test_sparse_rows_stay_sparse():
    rounds, dim = 2000, 20_000
    X = sp.random_array((rounds, dim), density=5e-4, format="csr", rng=np.random.default_rng(0))
    losses = rl.losses.Logistic(X, np.sign(X @ np.cos(np.arange(dim)) + 1e-9))
    rda = rl.RDA(rl.Ball(dim), penalty=rl.L1(1e-4))
    assert rl.play(rda, losses[:100], keep_iterates=False).comparator_gap < 1e-8  # Compiles outside the trace.
    tracemalloc.start()
    game = rl.play(rda, losses, keep_iterates=False)
    assert game.comparator_gap < 1e-8
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rounds * dim * 8 / 20


@pytest.mark.parametrize(("name", "best", "hedge"), [("nyse_o", 250.597075, 27.094890), ("djia", 1.239928, 0.810030)])
def test_portfolios(shared_data, name, best, hedge):
    P = np.loadtxt(shared_data / f"{name}.csv.gz", delimiter=",")
    game = rl.play(rl.COMiD(rl.Simplex(P.shape[1]), eta=0.05, regularizer=rl.Entropy()), rl.losses.LogWealth(P))
    assert np.exp([-game.comparator_loss, -game.losses.sum()]) == pytest.approx([best, hedge], abs=5e-7)
    assert game.comparator_gap <= 1e-8


@pytest.mark.parametrize(("kind", "best"), [("Logistic", 98.226800), ("Hinge", 96.498278)])
@every_solver
def test_heart_scale(shared_data, kind, best, solver):
    X, y = load_svmlight_file(shared_data / "heart_scale")
    problem = rl.Subproblem(rl.Space(13), a=1, losses=built_in(kind, X, y))
    assert problem.value(rl.Oracle(solver).solve(problem).point) == pytest.approx(best, abs=5e-7)


def test_a_polytope_with_no_interior_and_its_bounding_box():
    A = np.vstack([np.ones(4), -np.ones(4), -np.eye(4)])
    domain, losses = rl.Polytope(A, [1, -1, 0, 0, 0, 0]), built_in("LogWealth", *data("LogWealth", 6))
    games = [
        rl.play(rl.IOL(where, eta=1, regularizer=rl.Entropy()), losses) for where in (domain, SETS["simplex"].domain)
    ]
    assert games[0].iterates == pytest.approx(games[1].iterates, abs=1e-4)
    assert abs(games[0].iterates.sum(axis=1) - 1).max() <= 1e-12


@pytest.mark.parametrize(
    "domain",
    [
        rl.ConvexSet(3, lambda w: [w >= 0, cp.sum(w) == 1]),
        rl.Polytope(np.r_[-np.eye(3), [[1, 1, 1], [-1, -1, -1]]], [0, 0, 0, 1, -1]),
    ],
)
def test_a_tiny_weight_comes_back_on_a_set_given_by_constraints(domain):
    G = np.repeat([[6.0, 0, 0], [0, 6, 6]], [10, 20], axis=0)
    game = rl.play(rl.MirrorDescent(domain, eta=1, regularizer=rl.Entropy()), rl.losses.Linear(G))
    weights = np.exp(-G.cumsum(axis=0))
    assert game.iterates[1:] == pytest.approx(weights / weights.sum(axis=1, keepdims=True), rel=1e-4, abs=0)


@pytest.mark.parametrize("radius", [0.5, 15, 1000])
def test_a_bounding_box_of_any_size_is_tight(radius):
    lower, upper = bounding_set(rl.ConvexSet(2, lambda w: [cp.norm(w) <= radius, w[0] >= 0])).limits()
    assert (np.r_[-lower, upper] >= [0, radius, radius, radius]).all()
    assert np.r_[-lower, upper] == pytest.approx([0, radius, radius, radius], abs=1e-7)


def test_a_wide_lasso_on_an_open_set_is_certified_without_cvxpy():
    rng = np.random.default_rng(0)
    X, y = sp.random_array((300, 8000), density=0.002, rng=rng, format="csr"), rng.normal(size=300)
    problem = rl.Subproblem(rl.Space(8000), b=1, penalty=rl.L1(0.5), losses=rl.losses.Squared(X, y))
    found = rl.Oracle(delta=1e-3).solve(problem)
    best = Lasso(0.5 / 300, fit_intercept=False, tol=1e-9, max_iter=10**5).fit(X, y).coef_
    assert found.solver == "kernel"
    assert problem.value(found.point) - problem.value(best) <= found.gap <= 1e-3


def test_a_doubtful_comparator_is_reported():
    def half_precision(w, t):
        return np.float16(100 + w @ w), np.float16(2 * w)

    game = rl.play(rl.MirrorDescent(rl.Ball(2), eta=0.1), rl.losses.BlackBox(half_precision, 3))
    with pytest.warns(rl.AccuracyWarning, match="best fixed point"):
        assert game.regret == 0


def test_the_gap_covers_rounding_at_a_steep_kink():
    X, y = data("Absolute", 30, dim=12)
    X, y = 1e6 * X, 1e6 * y
    game = rl.play(rl.IOL(rl.Space(12), eta=1), rl.losses.Absolute(X, y), oracle=rl.Oracle(delta=1e-6))
    exact = np.vectorize(Fraction)
    for x, target, (last, w), gap in zip(exact(X), exact(y), pairwise(exact(game.iterates)), game.gaps, strict=True):
        least = (x @ last - target) ** 2 / (2 * x @ x)  # The step ends on the kink.
        assert abs(x @ w - target) + (w - last) @ (w - last) / 2 - least <= gap


@pytest.mark.parametrize("solver", ["auto", "ecos"])
def test_an_answer_is_in_the_posed_set_though_the_last_point_is_not(solver):
    class Shrinking(rl.Learner):
        def pose(self, round):
            return rl.Subproblem(rl.Ball(4, 1 / round.t), -round.point, a=1, losses=round.loss)

    X = 1 + np.random.default_rng(0).normal(size=(12, 4)) / 10
    losses = rl.losses.Custom(lambda w, x: cp.abs(x @ w - 9) ** 1.5, x=X)
    game = rl.play(Shrinking(rl.Ball(4)), losses, oracle=rl.Oracle(solver))
    assert np.linalg.norm(game.iterates[1:], axis=1) == pytest.approx(1 / np.arange(1, 13))
