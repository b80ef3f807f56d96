"""Users' formulas in the kernels, against plain CVXPY and against the built-in losses that they copy."""

import gc
import pickle

import cvxpy as cp
import numpy as np
import pytest
from reference import DIM, FORMS, SETS, assert_certified, built_in, data, learner, minimum

import regretlab as rl
from regretlab.convex.losses.pieces import piecewise_minorant
from regretlab.convex.losses.tangents import minorant

CURVES = {
    "pinball": lambda w, x, y: cp.maximum(0.9 * (y - x @ w), 0.1 * (x @ w - y)),
    "dead zone": lambda w, x, y: 40 * cp.pos(cp.abs(x @ w - y / 4) - 0.2),
    "three kinks": lambda w, x, y: cp.max(np.arange(-2, 2) * (x @ w + y / 9) + np.array([-1, 0, 0.3, 0])),
    "many kinks": lambda w, x, y: cp.sum(cp.abs(x @ w - y * np.linspace(-0.3, 0.3, 9))),
    "kinks and curves": lambda w, x, y: cp.abs(x @ w - y / 4) + cp.logistic(x @ w) + cp.pos(x @ w - 0.3),
    "crossing curves": lambda w, x, y: cp.maximum(cp.square(x @ w - y), cp.exp(x @ w) / 2),
    "intercept": lambda w, x, y: cp.square(cp.pos(1 - np.sign(y) * (x[1:] @ w[1:] + w[0]))),
    "power": lambda w, x, y: cp.abs(x @ w - y / 4) ** 1.5,
    "parabola": lambda w, x, y: abs(y) * cp.square(x @ w - y) + x @ w,
    "barrier": lambda w, x, y: cp.abs(x @ w - y) - cp.log(x @ w + 9),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_function_of_one_form_is_certified_by_the_kernels(name):
    function, (X, y) = CURVES[name], data("Squared", 6)
    losses, place = rl.losses.Custom(function, x=X, y=y), list(CURVES).index(name)
    region = SETS[["ball", "box", "simplex", "l1ball"][place % 4]]
    for method in "IOL", "FTRL":
        game = rl.play(learner(method, region.domain, 0.1), losses)
        assert set(game.solvers) == {"kernel"}
        assert_certified(method, game, region, lambda w, s: function(w, X[s], y[s]))
    least = minimum(lambda w: sum(map(function, [w] * 6, X, y)), DIM, region.constraints)
    assert game.comparator_loss == pytest.approx(least, rel=1e-6, abs=1e-7) and game.comparator_gap < 1e-7


@pytest.mark.parametrize(
    ("name", "minorant"),
    [*((name, minorant) for name in CURVES), *((name, piecewise_minorant) for name in [*CURVES][:4])],
)
def test_every_minorant_is_below_the_function_and_touches_it(name, minorant):
    (X, y), rng = data("Squared", 6), np.random.default_rng(0)
    rows = rl.losses.Custom(CURVES[name], x=X, y=y).as_rows(DIM)
    w = cp.Variable(DIM)
    for x, address, expression in zip(rows.X[:2], rows.y, map(CURVES[name], [w] * 2, X, y), strict=False):

        def phi(z, x=x, expression=expression):
            w.value = z * x / (x @ x)
            return expression.value

        grid = np.linspace(-4, 4, 21)
        values = np.array(list(map(phi, grid)))
        for z, centre, softness in zip(*rng.uniform(-1, 1, (2, 10)), np.logspace(-6, 0, 10), strict=True):
            loss, slope, _, height = minorant(address, z, centre, softness)
            touch = z - softness * (slope - centre)
            assert loss == pytest.approx(phi(z), abs=1e-12)
            assert (values >= height + slope * (grid - z) - 1e-12).all()
            assert phi(touch) == pytest.approx(height + slope * (touch - z), abs=1e-5 * softness + 1e-12)
            assert minorant(address, z, slope, np.inf)[3] == pytest.approx(height, abs=1e-11)


@pytest.mark.parametrize("method", ["RDA", "COMiD", "IOL", "FTRL"])
@pytest.mark.parametrize("kind", ["Hinge", "Logistic", "Huber", "LogWealth"])
def test_a_long_game_is_that_of_the_built_in_loss(method, kind):
    X, y = data(kind, 60 if method == "FTRL" else 2100)
    player = learner(method, rl.Simplex(DIM), penalty=rl.L2(0.1))
    copy, game = rl.play(player, rl.losses.Custom(FORMS[kind], x=X, y=y)), rl.play(player, built_in(kind, X, y))
    assert set(copy.solvers) == {"kernel"} and copy.gaps.max() < 1e-9
    assert copy.iterates == pytest.approx(game.iterates, abs=2e-5 if method == "FTRL" else 1e-11)
    assert abs(copy.comparator_loss - game.comparator_loss) <= copy.comparator_gap + game.comparator_gap + 1e-13


@pytest.mark.parametrize("name", ["pinball", "kinks and curves"])
def test_a_wide_comparator_is_found_by_descent(name):
    X, y = data("Squared", 8, dim=210)
    problem = rl.Subproblem(rl.Space(210), a=30, losses=rl.losses.Custom(CURVES[name], x=X, y=y))
    found = rl.Oracle().solve(problem)
    least = minimum(lambda w: 15 * cp.sum_squares(w) + sum(map(CURVES[name], [w] * 8, X, y)), 210)
    assert found.solver == "kernel" and problem.value(found.point) == pytest.approx(least, abs=1e-7)


def two_forms(w, x, y):
    return cp.abs(x @ w - y) + cp.abs(x[::-1] @ w)


def test_any_other_formula_is_evaluated_by_the_loop_and_solved_by_a_cone_solver():
    X, y = data("Squared", 6)
    losses = rl.losses.Custom(two_forms, x=X, y=y)
    game = rl.play(rl.MirrorDescent(rl.Space(DIM), eta=0.1), losses)
    signs = np.sign(np.vecdot(X, game.iterates[:-1]) - y), np.sign(np.vecdot(X[:, ::-1], game.iterates[:-1]))
    assert np.diff(game.iterates, axis=0) == pytest.approx(-0.1 * (signs[0] * X.T + signs[1] * X[:, ::-1].T).T)
    assert set(rl.play(rl.IOL(rl.Ball(DIM), eta=0.1), losses).solvers) == {"clarabel"}


def test_a_named_solver_still_solves():
    X, y = data("Hinge", 6)
    game = rl.play(rl.IOL(rl.Ball(DIM), eta=1), rl.losses.Custom(FORMS["Hinge"], x=X, y=y), oracle=rl.Oracle("ecos"))
    assert set(game.solvers) == {"ecos"}


def pinball(w, x, y):
    return CURVES["pinball"](w, x, y)


@pytest.mark.parametrize("method", ["COMiD", "IOL", "FTRL"])
@pytest.mark.parametrize("fresh", [False, True])
def test_a_stream_outlives_its_losses_and_its_pickle(method, fresh):
    X, y = data("Squared", 12)
    whole = rl.losses.Custom(pinball, x=X, y=y)
    player = rl.Player(learner(method, rl.Ball(DIM)))
    for t in range(12):
        player.observe(rl.losses.Custom(pinball, x=X[[t]], y=y[[t]]) if fresh else whole[t])
        if t == 5:
            player, whole = pickle.loads(pickle.dumps((player, whole)))
            gc.collect(0)
    game, expected = player.game(), rl.play(player.learner, rl.losses.Pinball(X, y, 0.9))
    assert set(game.solvers) == {"kernel"}
    assert game.iterates == pytest.approx(expected.iterates, abs=1e-5)
    assert game.comparator_loss == pytest.approx(expected.comparator_loss, abs=1e-9)


def test_a_table_is_not_made_if_it_would_dwarf_the_data():
    losses = rl.losses.Custom(lambda w, y: cp.abs(w[0] - y), y=np.arange(10.0**5))
    assert losses[7].value(np.ones(10**5)) == 6
    assert not losses.source.table(10**5).X.size


def test_a_point_of_the_wrong_size_never_reaches_the_interpreter():
    losses = rl.losses.Custom(lambda W, x: cp.norm(W @ x), x=np.ones((6, 2))).on((2, 2))
    with pytest.raises(rl.InputError, match="4 entries"):
        losses.values(np.ones(5))
