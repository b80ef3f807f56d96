"""The other regrets, against closed forms and plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")  # CVXPY, at its last digits.

T, DIM = 12, 4
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(T, DIM)), RNG.normal(size=T)
SIGNS, COUNTS, RELATIVES = np.sign(Y), np.round(abs(2 * Y)), np.exp(X / 3)
Q = np.diag([0.5, 1, 2, 4]) + 0.2


def square(w):
    return cp.reshape(w, (2, 2), order="C")


def split(w, x):
    part = cp.Variable(DIM)
    return cp.norm1(part) + cp.sum_squares(w - x - part)


def hull(w):
    shares = cp.Variable(T, nonneg=True)
    return [w == X.T @ shares, cp.sum(shares) == 1]


# Each part, and what it means in plain CVXPY.
SETS = {
    "ball": (rl.Ball(DIM, 0.7), lambda w: [cp.norm(w) <= 0.7]),
    "box": (rl.Box(DIM, 0.1, 0.8), lambda w: [w >= 0.1, w <= 0.8]),
    "simplex": (rl.Simplex(DIM), lambda w: [w >= 0, cp.sum(w) == 1]),
    "l1 ball": (rl.L1Ball(DIM), lambda w: [cp.norm1(w) <= 1]),
    "space": (rl.Space(DIM), lambda w: []),
    "polytope": (rl.Polytope(np.r_[-np.eye(DIM), [[1] * DIM]], [0] * DIM + [2]), lambda w: [w >= 0, cp.sum(w) <= 2]),
    "hull": (rl.ConvexSet(DIM, hull), hull),
    "nuclear ball": (rl.NuclearBall((2, 2)), lambda w: [cp.normNuc(square(w)) <= 1]),
    "spectraplex": (rl.Spectraplex(2), lambda w: [square(w) >> 0, w[1] == w[2], w[0] + w[3] == 1]),
}
LOSSES = {
    "linear": (rl.losses.Linear(X), lambda w, t: X[t] @ w),
    "quadratic": (rl.losses.Quadratic(X, 2), lambda w, t: cp.sum_squares(w - X[t])),
    "squared": (rl.losses.Squared(X, Y), lambda w, t: (X[t] @ w - Y[t]) ** 2 / 2),
    "absolute": (rl.losses.Absolute(X, Y), lambda w, t: cp.abs(X[t] @ w - Y[t])),
    "huber": (rl.losses.Huber(X, Y, 0.3), lambda w, t: cp.huber(X[t] @ w - Y[t], 0.3) / 2),
    "hinge": (rl.losses.Hinge(sp.csr_array(X), SIGNS), lambda w, t: cp.pos(1 - SIGNS[t] * X[t] @ w)),
    "logistic": (rl.losses.Logistic(X, SIGNS), lambda w, t: cp.logistic(-SIGNS[t] * X[t] @ w)),
    "poisson": (rl.losses.Poisson(X, COUNTS), lambda w, t: cp.exp(X[t] @ w) - COUNTS[t] * X[t] @ w),
    "wealth": (rl.losses.LogWealth(RELATIVES), lambda w, t: -cp.log(RELATIVES[t] @ w)),
    "softmax": (
        rl.losses.Softmax(X[:, :2], 1 * (Y > 0)),
        lambda w, t: cp.log_sum_exp(square(w) @ X[t, :2]) - square(w)[int(Y[t] > 0)] @ X[t, :2],
    ),
    "custom": (rl.losses.Custom(lambda w, x: cp.norm_inf(w - x), x=X), lambda w, t: cp.norm_inf(w - X[t])),
    "inner": (rl.losses.Custom(split, x=X), lambda w, t: split(w, X[t])),
    "mixed": (
        [rl.losses.Linear(X[:5]), rl.losses.Absolute(X[5:], Y[5:])],
        lambda w, t: X[t] @ w if t < 5 else cp.abs(X[t] @ w - Y[t]),
    ),
    "black box": (
        rl.losses.BlackBox(lambda w, t: (abs(w - X[t - 1]).sum(), np.sign(w - X[t - 1])), T),
        lambda w, t: cp.norm1(w - X[t]),
    ),
}
PENALTIES = {
    "": (None, lambda w: 0),
    "l1": (rl.L1(0.3), lambda w: 0.3 * cp.norm1(w)),
    "both": (rl.L1(0.1) + rl.L2(0.5), lambda w: 0.1 * cp.norm1(w) + cp.sum_squares(w) / 4),
    "own": (rl.Penalty(lambda w: cp.norm(w - 0.2) / 2), lambda w: cp.norm(w - 0.2) / 2),
}
NORMS = {
    "": (None, cp.norm),
    "l1": (rl.Entropy(), cp.norm1),
    "1.5": (rl.PNorm(1.5), lambda move: cp.pnorm(move, 1.5)),
    "Q": (rl.Mahalanobis(Q), lambda move: cp.norm(np.linalg.cholesky(Q).T @ move)),
    "nuclear": (rl.MatrixEntropy(), lambda move: cp.normNuc(square(move))),
}


def played(where, loss, penalty="", norm=""):
    learner = rl.COMiD(SETS[where][0], eta=0.1, penalty=PENALTIES[penalty][0], regularizer=NORMS[norm][0])
    return rl.play(learner, LOSSES[loss][0])


def least_loss(where, loss, penalty="", norm="", length=None):
    path = [cp.Variable(DIM) for _ in range(T)]
    total = sum(LOSSES[loss][1](u, t) + PENALTIES[penalty][1](u) for t, u in enumerate(path))
    constraints = [constraint for u in path for constraint in SETS[where][1](u)]
    if length is not None:
        constraints.append(sum(NORMS[norm][1](path[t] - path[t - 1]) for t in range(1, T)) <= length)
    return cp.Problem(cp.Minimize(total), constraints).solve("CLARABEL")


def assert_best(case, length):
    game, least = played(*case), least_loss(*case, length=length)
    path = game.best_path(length)
    assert path.loss == pytest.approx(least, abs=2e-5) and path.gap < 2e-5
    assert path.loss - path.gap <= least + 2e-7
    assert length is None or path.length <= length * (1 + 1e-12)
    assert game.dynamic_regret(length) == pytest.approx(game.regret_against(path.points), abs=1e-7)


@pytest.mark.parametrize("length", [None, 1.5])
@pytest.mark.parametrize(
    "case",
    [
        *((where, "absolute") for where in SETS),
        *(("box", loss) for loss in LOSSES if loss != "softmax"),
        ("nuclear ball", "softmax"),
        *((where, "squared", penalty) for where in ("ball", "space") for penalty in PENALTIES),
        ("simplex", "linear", "", "l1"),
        ("ball", "logistic", "", "1.5"),
        ("box", "quadratic", "l1", "Q"),
        ("spectraplex", "linear", "", "nuclear"),
    ],
    ids=" ".join,
)
def test_the_best_path_matches_cvxpy(case, length):
    assert_best(case, length)


@pytest.mark.parametrize("penalty", ["", "l1", "both"])
@pytest.mark.parametrize("where", ["ball", "box", "simplex", "l1 ball"])
@pytest.mark.parametrize("loss", ["linear", "squared", "absolute", "huber", "logistic", "poisson"])
def test_the_compiled_loop_finds_each_minimiser(where, loss, penalty):
    assert played(where, loss, penalty).hindsight.minimisers.quick
    assert_best((where, loss, penalty), None)


def test_each_minimiser_is_the_one_nearest_the_last():
    path = played("space", "squared").best_path().points
    last = np.r_[[np.zeros(DIM)], path[:-1]]
    assert_allclose(path, last - ((X * last).sum(1) - Y)[:, None] * X / (X**2).sum(1)[:, None], atol=1e-9)
    ties = rl.play(rl.COMiD(rl.Box(2)), rl.losses.Linear([[1, -1], [0, 0], [-1, 0]]))
    assert_allclose(ties.best_path().points, [[-1, 1], [-1, 1], [1, 1]])


@pytest.mark.parametrize(("unit", "length"), [(1e-6, 1), (1e6, 1), (1, 1e-5), (1e-3, 1e4)])
def test_units_do_not_matter(unit, length):
    usual = rl.play(rl.COMiD(rl.Ball(DIM)), rl.losses.Absolute(X, Y))
    other = rl.play(rl.COMiD(rl.Ball(DIM, length)), rl.losses.Absolute(unit * X / length, unit * Y))
    assert other.dynamic_regret(length) / unit == pytest.approx(usual.dynamic_regret(1), abs=1e-5)
    assert other.dynamic_regret() / unit == pytest.approx(usual.dynamic_regret(), abs=1e-9)


def test_the_regrets_by_hand():
    game = rl.play(rl.COMiD(rl.Box(1), eta=0.5), rl.losses.Linear([[1], [1], [-1], [-1], [-1]]))
    assert_allclose(game.iterates[:, 0], [0, -0.5, -1, -0.5, 0, 0.5])
    assert game.average == pytest.approx([-0.4])
    assert (game.regret, game.regret_against(1), game.regret_against([-0.5])) == (2, 2, 0.5)
    assert game.regret_against([-1, -1, 1, 1, 1]) == game.dynamic_regret() == game.dynamic_regret(2) == 6
    assert (game.dynamic_regret(0), game.dynamic_regret(1)) == (2, pytest.approx(4, abs=1e-5))
    assert (game.interval_regret(1, 5), game.interval_regret(3, 4), game.interval_regret(2, 2)) == (2, 3.5, 0.5)
    assert game.switching_regret(2) == 2 + 2 * 2.5
    assert game.upto(3).dynamic_regret() == 3.5 and game.upto(1).dynamic_regret(0.5) == 1


def test_an_interval_includes_the_penalty():
    game, u = played("ball", "squared", "l1"), cp.Variable(DIM)
    best = cp.Problem(cp.Minimize(cp.sum_squares(X[2:9] @ u - Y[2:9]) / 2 + 2.1 * cp.norm1(u)), [cp.norm(u) <= 0.7])
    assert game.interval_regret(3, 9) == pytest.approx(game.losses[2:9].sum() - best.solve("CLARABEL"), abs=1e-6)


def test_points_have_the_sets_shape():
    game = played("nuclear ball", "squared")
    assert game.average.shape == (2, 2)
    assert {game.best_path(length).points.shape for length in (0, 1, None)} == {(T, 2, 2)}
    assert game.regret_against(game.comparator) == pytest.approx(game.regret)
    assert game.regret_against(game.iterates[:-1]) == pytest.approx(0, abs=1e-12)


def test_a_finite_set_has_minimisers_but_no_path_of_a_given_length():
    game = rl.play(rl.RandomizedHedge(rl.FiniteSet([-1, 0, 2])), rl.losses.Linear([[1], [-1]]))
    assert game.best_path().loss == -3
    with pytest.raises(rl.InputError, match="not a convex problem"):
        game.dynamic_regret(1)


def test_a_round_with_no_minimum_is_named():
    game = rl.play(rl.COMiD(rl.Space(1), eta=1), rl.losses.Linear([[0], [1], [-1]]))
    with pytest.raises(rl.UnboundedError, match="round 2"):
        game.dynamic_regret()
    assert game.best_path(3).loss == pytest.approx(-3, abs=1e-5)


def test_a_large_program_is_refused():
    game = rl.play(rl.COMiD(rl.Ball(500)), rl.adversaries.RandomSigns(), 100)
    with pytest.raises(rl.InputError, match="T is 100 and d is 500"):
        game.dynamic_regret(1)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda game: game.regret_against(np.ones(DIM)), "outside the set"),
        (lambda game: game.regret_against(np.eye(T, DIM, -2)), "round 3 is outside"),
        (lambda game: game.regret_against(game.iterates), "or 12 of them"),
        (lambda game: game.regret_against([np.nan] * DIM), "comparator"),
        (lambda game: game.dynamic_regret(-1), "path_length"),
        (lambda game: game.dynamic_regret(np.nan), "path_length"),
        (lambda game: game.interval_regret(0, 3), "first"),
        (lambda game: game.interval_regret(4, 3), "after last"),
        (lambda game: game.interval_regret(1, 13), "has 12 rounds"),
        (lambda game: game.switching_regret(-1), "cost"),
    ],
)
def test_a_mistake_is_named(ask, message):
    with pytest.raises(rl.InputError, match=message):
        ask(played("ball", "linear"))
