"""The best fixed point is found wherever plain CVXPY finds it, and an error names its real cause."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import minimum
from sklearn.datasets import load_svmlight_file

import regretlab as rl
from regretlab.games import comparator as games
from regretlab.oracles import solvers
from regretlab.oracles.kernels import descent

pytestmark = pytest.mark.filterwarnings("error::regretlab.AccuracyWarning")

# Each is the loss of predictions z, and the targets that go with a noisy signal.
MODELS = {
    "poisson": (lambda z, y: cp.exp(z) - cp.multiply(y, z), lambda signal: np.exp(1 + signal).round()),
    "0/1 logistic": (lambda z, y: cp.logistic(z) - cp.multiply(y, z), lambda signal: 1.0 * (signal > 0)),
    "gamma": (lambda z, y: cp.multiply(y, cp.exp(-z)) + z, np.exp),
    "exponential": (lambda z, y: cp.exp(-cp.multiply(y, z)), np.sign),
    "insensitive": (lambda z, y: cp.pos(cp.abs(z - y) - 0.2), np.array),
    "Logistic": (lambda z, y: cp.logistic(-cp.multiply(y, z)), np.sign),
    "Hinge": (lambda z, y: cp.pos(1 - cp.multiply(y, z)), np.sign),
    "Absolute": (lambda z, y: cp.abs(z - y), np.array),
    "Huber": (lambda z, y: cp.huber(z - y) / 2, np.array),
}


def comparator(domain, losses, **options):
    return rl.play(rl.COMiD(domain, eta=1e-30, **options), losses)


@settings(max_examples=60)
@given(
    st.sampled_from(list(MODELS)),
    st.sampled_from(["gaussian", "one-hot", "repeated", "unequal"]),
    st.sampled_from([-np.inf, 0]),
    st.sampled_from([0, 0.02]),
    st.integers(0, 999),
)
def test_regressions_on_open_sets(model, columns, lower, l1, seed):
    rng, (loss, targets) = np.random.default_rng(seed), MODELS[model]
    Z = np.c_[np.eye(4)[rng.integers(4, size=80)], np.ones(80)] if columns == "one-hot" else rng.normal(size=(80, 5))
    Z[:, 1] = Z[:, 0 if columns == "repeated" else 1]
    y, units = targets(Z @ rng.normal(size=5) / 3 + rng.normal(size=80)), np.ones(5)
    if columns == "unequal":
        units, l1 = np.logspace(-9, 9, 5), 0
    own = rl.losses.Custom(lambda w, x, y: loss(x @ w, y), x=Z * units, y=y)
    losses = getattr(rl.losses, model)(Z * units, y) if model.istitle() and model.isalpha() else own
    game = comparator(rl.Box(5, lower, np.inf), losses, penalty=rl.L1(l1))
    least = minimum(lambda w: cp.sum(loss(Z @ w, y)) + 80 * l1 * cp.norm1(w), 5, lambda w: [w >= 0] * (lower == 0))
    assert game.comparator_loss == pytest.approx(least, rel=1e-6)
    assert game.comparator_gap <= 1e-6 * abs(least)


def test_a_category_with_one_class_is_certified_though_its_weight_has_no_limit():
    X, y = np.eye(2).repeat(4, axis=0), np.array([1.0, 0, 1, 0, 1, 1, 1, 1])
    game = comparator(rl.Space(2), rl.losses.Custom(lambda w, x, y: cp.logistic(x @ w) - y * (x @ w), x=X, y=y))
    assert 0 <= game.comparator_loss - 4 * np.log(2) <= game.comparator_gap <= 1e-7


@pytest.mark.parametrize("budget", [rl.Simplex(6), rl.ConvexSet(6, lambda w: [cp.sum(w) == 1, w >= 0])], ids=repr)
def test_value_at_risk_over_overlapping_windows(budget):
    returns = np.random.default_rng(0).standard_t(4, size=(120, 6)).round(1)
    windows = [returns[5 * t : 5 * t + 60] for t in range(12)]
    game = comparator(budget, rl.losses.Custom(lambda w, r: cp.cvar(-r @ w, 0.9), r=windows))
    least = minimum(lambda w: sum(cp.cvar(-r @ w, 0.9) for r in windows), 6, rl.Simplex(6).constraints)
    assert game.comparator_loss == pytest.approx(least, rel=1e-6)
    assert game.comparator_gap < 1e-6


@pytest.mark.parametrize(
    ("kind", "penalty", "least"), [("Logistic", rl.L1, 78.8649), ("Hinge", rl.L2, 6.624677)], ids=["logistic", "hinge"]
)
def test_the_mushrooms(shared_data, kind, penalty, least):
    X, y = load_svmlight_file(shared_data / "mushroom.svm.gz")
    game = comparator(rl.Space(X.shape[1]), getattr(rl.losses, kind)(X, 2 * y - 1), penalty=penalty(1 / len(y)))
    assert game.comparator_loss == pytest.approx(least, rel=1e-6)
    assert game.comparator_gap <= 1e-6 * least


def test_wide_sparse_rows_with_kinks_and_an_l1_penalty():
    rng = np.random.default_rng(0)
    X = sp.random_array((600, 300), density=0.02, format="csr", rng=rng)
    y = np.sign(X @ rng.normal(size=300) + 0.3 * rng.normal(size=600))
    game = comparator(rl.Space(300), rl.losses.Hinge(X, y), penalty=rl.L1(0.2 / 600))
    least = minimum(lambda w: cp.sum(cp.pos(1 - cp.multiply(y, X @ w))) + 0.2 * cp.norm1(w), 300)
    assert game.comparator_loss == pytest.approx(least, rel=1e-6)
    assert game.comparator_gap <= 1e-6 * least


@pytest.mark.parametrize("turn", [np.eye(2), np.array([[0.6, -0.8], [0.8, 0.6]])], ids=["upright", "turned"])
@pytest.mark.parametrize("length", [1e6, 1e9])
def test_a_thin_triangle_is_bounded(length, turn):
    triangle = rl.Polytope(np.array([[-1, 0], [0, -1], [1 / length, 1]]) @ turn, [0, 0, 1])
    game = rl.play(rl.MirrorDescent(triangle), rl.losses.Linear(-turn[0]))
    assert game.comparator_loss == pytest.approx(-length, rel=1e-6)


def test_a_minimum_that_is_very_far_away_is_found():
    game = comparator(rl.Space(1), [lambda w: cp.square(1e-7 * w[0]) - w[0]])
    assert game.comparator_loss == pytest.approx(-2.5e13, rel=1e-6)


QUADRANT = rl.Polytope(-np.eye(2), [-1, -1])


@pytest.mark.parametrize(
    ("domain", "loss"),
    [
        (QUADRANT, lambda w: -w[0]),
        (QUADRANT, lambda w: -cp.log(w[0])),
        (QUADRANT, lambda w: w[1] - cp.sqrt(w[0])),
        (rl.Space(2), lambda w: cp.abs(w[0] - 1) + 1e-7 * w[1]),
        (rl.ConvexSet(2, lambda w: [w[0] ** 2 <= w[1]]), lambda w: w[0]),
    ],
)
def test_a_descent_without_end_is_called_unbounded(domain, loss):
    with pytest.raises(rl.UnboundedError):
        comparator(domain, [loss]).regret  # noqa: B018


def test_with_no_finite_certificate_the_regret_comes_with_an_infinite_gap():
    game = comparator(QUADRANT, [lambda w: cp.inv_pos(w[0]) - 5])
    with pytest.warns(rl.AccuracyWarning, match="best fixed point"):
        assert game.regret == pytest.approx(1)
    assert game.comparator_gap == np.inf


def test_a_solvers_failure_is_inconclusive_and_not_inapplicable(monkeypatch):
    def fail(*_, **__):
        raise rl.SolverError("it failed")

    game = rl.play(rl.IOL(rl.Ball(2)), rl.losses.Linear(np.eye(2)))
    monkeypatch.setattr(games, "minimise", fail)
    check = rl.verify(game)["C-regret"]
    assert check.status == "inconclusive"
    assert "it failed" in check.reason


@pytest.mark.parametrize("kind", ["Absolute", "Squared"])
def test_a_black_box_on_unequal_columns_is_not_called_unbounded(kind):
    Z, y = np.random.default_rng(0).normal(size=(20, 2)), np.linspace(-1, 2, 20)
    known, plain = (getattr(rl.losses, kind)(X, y) for X in (Z * [1, 1e8], Z))
    game = comparator(
        rl.Space(2), rl.losses.BlackBox(lambda w, t: (known[t - 1].value(w), known[t - 1].subgradient(w)), 20)
    )
    assert game.comparator_loss == pytest.approx(comparator(rl.Space(2), plain).comparator_loss, rel=1e-6)


def test_a_linear_black_box_on_the_whole_space_is_unbounded():
    with pytest.raises(rl.UnboundedError):
        comparator(rl.Space(2), rl.losses.BlackBox(lambda w, t: (w.sum(), np.ones(2)), 3)).regret  # noqa: B018


def scattered(rows, columns, density, seed=0):
    rng = np.random.default_rng(seed)
    X = sp.random_array((rows, columns), density=density, format="csr", rng=rng)
    return X, np.where(X @ rng.normal(size=columns) + 0.3 * rng.normal(size=rows) > 0, 1.0, -1.0)


@pytest.fixture
def only_newton(monkeypatch):
    """Neither a first-order method nor a cone solver may come to the rescue."""

    def refuse(*_, **__):
        raise AssertionError("Newton's method fell short")

    monkeypatch.setattr(solvers.conic, "solve", refuse)
    monkeypatch.setattr(descent, "follow", refuse)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize(
    ("kind", "shape", "lower", "l1", "l2"),
    [
        ("Logistic", (60, 3000, 0.02), -np.inf, 3e-3, 0),
        ("Hinge", (40, 1000, 0.02), -np.inf, 3e-3, 0),
        ("Huber", (80, 700, 0.05), -0.5, 1e-2, 1e-3),
        ("Logistic", (400, 60, 0.1), 0, 1e-3, 0),
        ("Hinge", (400, 60, 0.1), -np.inf, 0, 1e-4),
        ("Hinge", (3, 60, 0.3), -np.inf, 1e-3, 0),
    ],
)
def test_newtons_method_on_sparse_rows_and_working_sets(only_newton, kind, shape, lower, l1, l2, dense):
    (X, y), (rows, dim, _) = scattered(*shape), shape
    losses = getattr(rl.losses, kind)(X.toarray() if dense else X, y)
    game = comparator(rl.Box(dim, lower, np.inf), losses, penalty=rl.L1(l1) + rl.L2(l2))
    least = minimum(
        lambda w: cp.sum(MODELS[kind][0](X @ w, y)) + rows * (l1 * cp.norm1(w) + l2 * cp.sum_squares(w) / 2),
        dim,
        lambda w: [w >= lower] if lower > -np.inf else [],
    )
    assert game.comparator_loss == pytest.approx(least, rel=1e-6, abs=1e-8)
    assert game.comparator_gap <= 1e-8 * max(least, 1)


def test_a_support_too_large_for_a_working_set_is_still_found():
    X, y = scattered(900, 700, 0.02)
    game = comparator(rl.Space(700), rl.losses.Logistic(X, y), penalty=rl.L1(1e-5) + rl.L2(1e-3))
    least = minimum(
        lambda w: cp.sum(MODELS["Logistic"][0](X @ w, y)) + 9e-3 * cp.norm1(w) + 0.45 * cp.sum_squares(w), 700
    )
    assert np.count_nonzero(game.comparator) > 600
    assert game.comparator_loss == pytest.approx(least, rel=1e-6)


@pytest.fixture
def searches(monkeypatch):
    """The number of losses in each search for a comparator."""
    made, minimise = [], games.minimise

    def counted(problem, *arguments, **options):
        made.append(len(problem.losses))
        return minimise(problem, *arguments, **options)

    monkeypatch.setattr(games, "minimise", counted)
    return made


def test_games_share_comparators_that_do_not_depend_on_who_asked_first(searches):
    X, y = scattered(40, 6, 0.5)
    shared, learners = rl.losses.Hinge(X, y), [rl.IOL(rl.Ball(6), eta=2), rl.RDA(rl.Ball(6), beta=3)]
    first, second = (rl.play(learner, shared) for learner in learners)
    first.curve()
    first.comparator[:] = 7  # Each game has its own copy.
    searches.clear()
    curve = second.curve()
    assert not searches
    alone = rl.play(learners[1], rl.losses.Hinge(X, y))
    assert np.array_equal(alone.comparator, second.comparator)
    assert alone.curve().equals(curve)
    for other in rl.IOL(rl.Ball(6, 2), eta=2), rl.IOL(rl.Ball(6), eta=2, penalty=rl.L1(0.1)):
        assert rl.play(other, shared).comparator_loss == rl.play(other, rl.losses.Hinge(X, y)).comparator_loss
        assert rl.play(other, shared).comparator_loss != pytest.approx(second.comparator_loss)


def test_only_the_last_few_sets_are_remembered(searches):
    losses = rl.losses.Hinge(*scattered(10, 3, 0.9))
    for radius in [*range(1, 20), 19, 1]:
        rl.play(rl.IOL(rl.Ball(3, radius), eta=1), losses).regret  # noqa: B018
    assert len(searches) == 20


def test_the_cells_of_a_sweep_share_their_comparators(searches):
    X, y = scattered(12, 3, 0.9, seed=5)
    losses = rl.losses.Custom(lambda w, x, y: cp.abs(x @ w - y) ** 3, x=X.toarray(), y=y)
    learners = [rl.COMiD(rl.Ball(3, radius), eta=eta) for radius in (1, 0.1) for eta in (0.1, 0.2, 0.3)]
    table = rl.sweep(learners, losses, workers=1)
    assert searches.count(12) == 2
    assert table.regret.tolist() == [rl.play(learner, losses[:]).regret for learner in learners]
