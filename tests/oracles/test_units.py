"""A game is the same in any units: of w, of the losses, and of a set's rows."""

import warnings
from fractions import Fraction
from itertools import pairwise

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error")

DIM, ROUNDS = 3, 8
NORMALS = np.r_[np.eye(DIM), -np.eye(DIM), np.random.default_rng(5).normal(size=(3, DIM))]
UNIT_ROWS = np.ones(len(NORMALS))

# Each set has w in units of c, and its rows multiplied by r.
SETS = {
    "ball": lambda c, r: rl.Ball(DIM, c),
    "box": lambda c, r: rl.Box(DIM, -c / 2, c),
    "l1 ball": lambda c, r: rl.L1Ball(DIM, c),
    "polytope": lambda c, r: rl.Polytope(NORMALS * r[:, None], 0.6 * c * r),
    "squares": lambda c, r: rl.ConvexSet(DIM, lambda w: [r[0] * cp.sum_squares(w) <= r[0] * c * c / 2]),
    "cone": lambda c, r: rl.ConvexSet(DIM, lambda w: [r[0] * cp.norm(w[1:]) <= r[0] * w[0], r[1] * w[0] <= r[1] * c]),
    "flat": lambda c, r: rl.ConvexSet(DIM, lambda w: [r[0] * cp.sum(w) == r[0] * c, cp.norm(r[1] * w) <= r[1] * c]),
}


def black_box(losses, k):
    return rl.losses.BlackBox(lambda w, t: (k * losses[t - 1].value(w), k * losses[t - 1].subgradient(w)), ROUNDS)


def custom(function):
    return lambda X, y, k: rl.losses.Custom(lambda w, x, y: function(x @ w, y, k), x=X, y=y)


# Each sequence is multiplied by k.
LOSSES = {
    "absolute": lambda X, y, k: rl.losses.Absolute(k * X, k * y),
    "huber": lambda X, y, k: rl.losses.Huber(k**0.5 * X, k**0.5 * y, k**0.5),
    "linear": lambda X, y, k: rl.losses.Linear(k * X),
    "own hinge": custom(lambda z, y, k: k * cp.pos(1 - np.sign(y) * z)),
    "own squared hinge": custom(lambda z, y, k: cp.square(cp.pos(k**0.5 * (1 - np.sign(y) * z)))),
    "own poisson": custom(lambda z, y, k: k * cp.exp(z) - k * abs(y) * z),
    "own power": custom(lambda z, y, k: cp.abs(k ** (2 / 3) * (z - y)) ** 1.5),
    "own linear": custom(lambda z, y, k: k * z),
    "black hinge": lambda X, y, k: black_box(rl.losses.Hinge(X, np.sign(y)), k),
    "black logistic": lambda X, y, k: black_box(rl.losses.Logistic(X, np.sign(y)), k),
}
LEARNERS = {
    "IOL": lambda domain, c, k: rl.IOL(domain, eta=0.3 * c * c / k),
    "FTRL": lambda domain, c, k: rl.FTRL(domain, eta=0.3 * c * c / k),
    "COMiD": lambda domain, c, k: rl.COMiD(domain, eta=0.3 * c * c / k, penalty=rl.L1(0.1 * k / c)),
    "RDA": lambda domain, c, k: rl.RDA(domain, beta=3 * k / c / c, penalty=rl.L1(0.1 * k / c)),
    "FTL": lambda domain, c, k: rl.FTL(domain, penalty=rl.L2(k / c / c)),
}
FACTORS = st.one_of(st.sampled_from([1e-6, 1e6]), st.floats(-6, 6).map(lambda exponent: 10**exponent))


def rescaled(learner, shape, loss, solver, seed, c=1.0, k=1.0, r=UNIT_ROWS):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROUNDS, DIM))
    losses = LOSSES[loss](X / c, X @ [0.5, -0.3, 0.2] + rng.normal(size=ROUNDS), k)
    return rl.play(LEARNERS[learner](SETS[shape](c, np.array(r)), c, k), losses, oracle=rl.Oracle(solver))


@settings(max_examples=120)
@example("IOL", "squares", "own squared hinge", "ecos", 0, 1e-6, 1e-6, [1.0] * 9)
@example("RDA", "cone", "linear", "clarabel", 2, 1e-6, 1e6, [1.0] * 9)
@given(
    *(st.sampled_from(list(choices)) for choices in (LEARNERS, SETS, LOSSES, ["auto", "scs", "ecos", "clarabel"])),
    st.integers(0, 999),
    FACTORS,
    FACTORS,
    st.lists(FACTORS, min_size=len(NORMALS), max_size=len(NORMALS)),
)
def test_a_rescaled_game_is_the_same_game(learner, shape, loss, solver, seed, c, k, r):
    plain, game = rescaled(learner, shape, loss, solver, seed), rescaled(learner, shape, loss, solver, seed, c, k, r)
    assert abs(game.iterates / c - plain.iterates).max() <= 1e-4 * max(abs(plain.iterates).max(), 0.1)
    assert game.regret / k == pytest.approx(plain.regret, rel=1e-4, abs=1e-5)
    assert plain.gaps.max() <= 1e-8
    assert game.comparator_gap / k <= 1e-6 * max(abs(plain.comparator_loss), 1)


@pytest.mark.parametrize("c", [1e-6, 1e6])
@pytest.mark.parametrize("shape", ["ball", "polytope", "flat"])
@pytest.mark.parametrize("learner", [rl.IOL, rl.RDA, rl.FTRL])
def test_default_rates_first_points_and_verdicts_are_the_same(learner, shape, c):
    def play(c):
        X, y = np.random.default_rng(0).normal(size=(20, DIM)), np.linspace(-1, 1, 20)
        domain = SETS[shape](c, UNIT_ROWS)
        return rl.play(learner(domain, penalty=rl.L1(0.1 / c)), rl.losses.Absolute(X / c, y))

    plain, game = play(1.0), play(c)
    assert game.iterates / c == pytest.approx(plain.iterates, abs=1e-4)
    proved = [[(check.name, check.status) for check in rl.verify(g) if check.source == "proved"] for g in (plain, game)]
    assert proved[0] == proved[1]


def test_features_near_a_million_on_the_unit_ball():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))
    y = np.sign(X.sum(axis=1) + rng.normal(size=200))
    own = rl.losses.Custom(lambda w, x, y: cp.pos(1 - y * (x @ w)), x=1e6 * X, y=y)
    for losses in own, rl.losses.Hinge(1e6 * X, y):
        assert rl.play(rl.IOL(rl.Ball(3)), losses).regret == pytest.approx(49.80015, rel=1e-4)


def test_an_offset_in_the_data_does_not_loosen_the_updates():
    Z = 1000 + np.random.default_rng(0).normal(size=(10, 3))
    losses = rl.losses.Custom(lambda w, z: cp.norm1(w - z), z=Z)
    game = rl.play(rl.IOL(rl.Space(3), eta=0.5, start=Z[0]), losses, oracle=rl.Oracle("clarabel"))
    assert np.diff(game.iterates, axis=0) == pytest.approx((Z - game.iterates[:-1]).clip(-0.5, 0.5), abs=1e-3)


@pytest.mark.parametrize("r", [1e-14, 1, 1e14])
@pytest.mark.parametrize("c", [1e-14, 1, 1e14])
def test_membership_is_relative(c, r):
    for name in "ball", "box", "polytope", "squares", "cone":
        domain = SETS[name](c, np.full(len(NORMALS), r))
        edge = rl.Oracle().solve(rl.Subproblem(domain, -3 * c * np.array([1, 0.1, 0]), a=1)).point
        assert domain.contains(edge)
        assert not domain.contains(edge * (1 + 1e-6))


@pytest.mark.parametrize("k", [2.0**-40, 1, 2.0**40])
def test_a_comparator_is_doubtful_in_any_units(k):
    def coarse(w, t):
        return k, np.zeros(2, np.float16)  # The slope marks the answer as half precision.

    game = rl.play(rl.MirrorDescent(rl.Ball(2), eta=1), rl.losses.BlackBox(coarse, 30))
    with pytest.warns(rl.AccuracyWarning, match="best fixed point"):
        assert game.regret == 0


@pytest.mark.parametrize("eta", [1e4, 1e8, 1e12])
@pytest.mark.parametrize("route", ["auto", "clarabel", "scs", "ecos", "spent", "black box"])
def test_a_gap_covers_the_rounding_at_a_huge_rate(route, eta):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(ROUNDS, 2)), rng.normal(size=ROUNDS)
    losses, oracles = rl.losses.Absolute(X, y), {"spent": rl.Oracle(delta=eta * 1e-14, spend="random")}
    oracle = oracles.get(route) or rl.Oracle("auto" if route == "black box" else route)
    with warnings.catch_warnings(action="ignore", category=rl.AccuracyWarning):
        losses = black_box(losses, 1) if route == "black box" else losses
        game = rl.play(rl.IOL(rl.Space(2), eta=eta), losses, oracle=oracle)
    exact = np.vectorize(Fraction)
    for x, target, (last, w), gap in zip(exact(X), exact(y), pairwise(exact(game.iterates)), game.gaps, strict=True):
        least = (x @ last - target) ** 2 / (2 * x @ x)  # The step is long enough to reach the kink.
        assert Fraction(eta) * abs(x @ w - target) + (w - last) @ (w - last) / 2 - least <= gap


@pytest.mark.parametrize("solver", ["auto", "scs"])
@pytest.mark.parametrize("sides", [[1e6, 1], [1e9, 1e-6]])
def test_each_coordinate_may_have_units_of_its_own(sides, solver):
    sides, G = np.array(sides), np.random.default_rng(0).normal(size=(12, 2))
    polytope = rl.Polytope(np.r_[np.eye(2), -np.eye(2)], np.r_[sides, 0, 0])
    learner = rl.MirrorDescent(polytope, eta=0.5, regularizer=rl.Mahalanobis(np.diag(sides**-2.0)))
    game = rl.play(learner, rl.losses.Linear(G / sides), oracle=rl.Oracle(solver, 1e-8))
    points = game.iterates / sides
    assert points[1:] == pytest.approx((points[:-1] - 0.5 * G).clip(0, 1), abs=2e-4)
    for domain in polytope, rl.Box(2, 0, sides):
        assert all(map(domain.contains, game.iterates))
        assert not domain.contains(sides * [1, -1e-7])


@pytest.mark.parametrize("c", [1e-6, 1, 1e6])
def test_ties_under_a_smooth_penalty_are_broken_by_the_regularizer(c):
    penalty = rl.Penalty(lambda w: cp.square(cp.pos(1 - cp.sum(w) / c)))
    assert rl.IOL(rl.Box(3, -c, 4 * c), penalty=penalty).first_point() / c == pytest.approx([1 / 3] * 3, abs=1e-4)


@pytest.mark.parametrize("offset", [1e3, 1e6, [1e8, 0, 0]])
@pytest.mark.parametrize("solver", ["auto", "scs", "ecos"])
def test_a_game_far_from_the_origin_is_the_same_game(offset, solver):
    def play(centre):
        Z = centre + np.random.default_rng(0).normal(size=(12, 3))
        losses = rl.losses.Custom(lambda w, z: cp.norm1(w - z) + cp.sum_squares(w - z) / 2, z=Z)
        return rl.play(rl.IOL(rl.Space(3), eta=0.3, start=centre + np.zeros(3)), losses, oracle=rl.Oracle(solver))

    far, near = play(np.array(offset)), play(0.0)
    assert far.iterates - offset == pytest.approx(near.iterates, abs=1e-4)
    assert far.comparator_loss == pytest.approx(near.comparator_loss, rel=1e-6)
    assert far.comparator_gap <= 1e-6 * far.comparator_loss


def test_a_budget_in_dollars_has_no_negative_point():
    budget = rl.ConvexSet(4, lambda w: [w >= 0, cp.sum(w) == 1e7])
    assert rl.IOL(budget, regularizer=rl.Entropy()).first_point() == pytest.approx([2.5e6] * 4)
    with pytest.raises(rl.InputError, match="negative"):
        rl.IOL(rl.Box(2, -1e-8, 1e-6), regularizer=rl.Entropy())


def test_random_spending_does_not_depend_on_the_losses_units():
    X = np.random.default_rng(0).normal(size=(30, 3))
    games = [
        rl.play(
            rl.RDA(rl.Ball(3), beta=3 * k), rl.losses.Linear(k * X), oracle=rl.Oracle(delta=0.1 * k, spend="random")
        )
        for k in (1, 1e-6, 1e6)
    ]
    assert games[1].iterates == pytest.approx(games[0].iterates) == games[2].iterates


def test_a_large_ball_around_a_far_game_changes_nothing():
    Z = 1e7 + np.random.default_rng(0).normal(size=(12, 3))
    losses = rl.losses.Custom(lambda w, z: cp.norm1(w - z), z=Z)
    game = rl.play(rl.IOL(rl.Ball(3, 1e8), eta=0.5, start=Z[-1]), losses)
    assert np.diff(game.iterates, axis=0) == pytest.approx((Z - game.iterates[:-1]).clip(-0.5, 0.5), abs=1e-4)
