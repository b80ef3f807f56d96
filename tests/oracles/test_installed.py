"""Subproblems as CVXPY problems, and the other solvers that CVXPY has installed."""

from concurrent.futures import ThreadPoolExecutor

import cvxpy as cp
import numpy as np
import pytest
import reference
import scipy.sparse as sp
import zoo
from reference import DIM, FORMS, SETS, built_in, data, minimum, update_objective

import regretlab as rl
from regretlab.oracles.methods import METHODS, installed

pytestmark = pytest.mark.filterwarnings("error")

ROUNDS = 18  # More than the longest history that is compiled with parameters.
X, Y = data("Squared", ROUNDS)
SPARSE = X * (abs(X) > 0.7)
THETA = np.array([0.9, -1.3, 0.2, -0.4])
WEIGHTS = np.linspace(0.1, 1, ROUNDS)
BOX = SETS["box"]


def custom(function):
    return rl.losses.Custom(function, x=X, y=Y), lambda w, s: function(w, X[s], Y[s])


def rows(kind, features=None, stored=lambda X: X):
    own, y = data(kind, ROUNDS)
    features = own if features is None else features
    return built_in(kind, stored(features), y), lambda w, s: FORMS[kind](w, features[s], y[s])


def mixed(*parts):
    losses = rl.losses.as_losses([parts[s % len(parts)][0][s] for s in range(ROUNDS)])
    return losses, lambda w, s: parts[s % len(parts)][1](w, s)


# Each is the library's losses, and loss s in plain CVXPY.
QUADRATIC = {kind: rows(kind) for kind in ("Linear", "Quadratic", "Squared", "Absolute", "Huber", "Hinge")} | {
    "Pinball": (rl.losses.Pinball(X, Y, 0.8), custom(zoo.LOSSES["pinball"])[1]),
    "sparse": rows("Hinge", SPARSE, sp.csr_array),
    "vector times matrix": custom(lambda w, x, y: 0.5 * cp.max(cp.pos(w @ (zoo.PIECES * x).T - y))),
    "mixed": mixed(rows("Hinge"), rows("Squared"), custom(zoo.LOSSES["pinball"])),
    **{name: custom(zoo.LOSSES[name]) for name in ("pinball", "squared hinge", "max of affine", "row matrix")},
}
CONIC = {
    "Logistic": rows("Logistic"),
    "Poisson": (rl.losses.Poisson(X, np.round(abs(Y))), custom(zoo.LOSSES["poisson"])[1]),
    **{name: custom(zoo.LOSSES[name]) for name in ("lambda_max", "branching", "power cone")},
}
LOSSES = QUADRATIC | CONIC
Q = X.T @ X / ROUNDS
REGULARIZERS = {
    "entropy": (rl.Entropy(), lambda w: -cp.sum(cp.entr(w))),
    "log-barrier": (rl.LogBarrier(), lambda w: -cp.sum(cp.log(w))),
    "p-norm": (rl.PNorm(1.5), None),
    "tsallis": (rl.Tsallis(0.5), None),
    "mahalanobis": (rl.Mahalanobis(Q), lambda w: cp.quad_form(w, Q) / 2),
    "own": (rl.Regularizer(lambda w: cp.sum_squares(w - 0.1)), lambda w: cp.sum_squares(w - 0.1)),
}


@pytest.fixture(autouse=True)
def silent(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def with_losses(name, count, region=BOX, a=0.7):
    """A subproblem, and its minimum by plain CVXPY."""
    losses, loss = LOSSES[name]

    def objective(w):
        return THETA @ w + a * reference.half_square(w) + sum(WEIGHTS[s] * loss(w, s) for s in range(count))

    problem = rl.Subproblem(region.domain, THETA, a=a, losses=losses[:count], weights=WEIGHTS[:count])
    return problem, minimum(objective, DIM, region.constraints)


def solved(problem, solver=cp.CLARABEL):
    """The minimum of `to_cvxpy`, whose objective must be `value` at its minimiser and elsewhere."""
    model, w = problem.to_cvxpy()
    assert not model.parameters()
    least = model.solve(solver)
    assert least == pytest.approx(problem.value(w.value), abs=1e-6)
    w.value = np.array([0.1, 0.2, 0.3, 0.4])
    assert model.objective.value == pytest.approx(problem.value(w.value), rel=1e-9)
    return least


@pytest.mark.parametrize("count", [1, ROUNDS])
@pytest.mark.parametrize("name", LOSSES)
def test_to_cvxpy_has_each_loss(name, count):
    problem, least = with_losses(name, count)
    assert solved(problem) == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize("name", ["Pinball", "pinball", "sparse", "vector times matrix"])
def test_to_cvxpy_suits_a_solver_that_takes_bounds(name):
    problem, least = with_losses(name, ROUNDS, a=0.0)
    assert solved(problem, cp.HIGHS) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("region", (SETS | zoo.SETS).values(), ids=SETS | zoo.SETS)
def test_to_cvxpy_has_each_set(region):
    problem, least = with_losses("Squared", 2, region)
    assert solved(problem) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize(("regularizer", "form"), REGULARIZERS.values(), ids=REGULARIZERS)
def test_to_cvxpy_has_each_regularizer_and_penalty(regularizer, form):
    penalty = rl.L1(0.1) + rl.L2(0.3) + rl.Penalty(cp.norm_inf)
    problem = rl.Subproblem(rl.Simplex(DIM), THETA, a=0.7, regularizer=regularizer, b=2.0, penalty=penalty)

    def objective(w):
        R = (form or regularizer.expression)(w)
        return THETA @ w + 0.7 * R + 2 * (0.1 * cp.norm1(w) + 0.15 * cp.sum_squares(w) + cp.norm_inf(w))

    assert solved(problem) == pytest.approx(minimum(objective, DIM, SETS["simplex"].constraints), abs=1e-6)


def test_two_problems_from_to_cvxpy_share_nothing():
    region = zoo.SETS["flat"].domain
    first, u = rl.Subproblem(region, THETA, a=1.0).to_cvxpy()
    second, w = rl.Subproblem(region, -THETA, a=1.0).to_cvxpy()
    first.solve(cp.CLARABEL)
    assert u.value is not None and w.value is None
    assert all(constraint.dual_value is None for constraint in second.constraints)


@pytest.mark.parametrize("count", [2, ROUNDS])
@pytest.mark.parametrize("name", QUADRATIC)
def test_a_named_solver_reaches_delta_on_each_loss(name, count):
    problem, least = with_losses(name, count)
    for solver in ("osqp", "highs"):
        found = rl.Oracle(solver, 1e-5).solve(problem)
        assert found.solver == solver and found.gap <= 1e-5
        assert problem.value(found.point) == pytest.approx(least, abs=1.1e-5)


@pytest.mark.parametrize("solver", ["osqp", "highs", "scipy"])
@pytest.mark.parametrize("region", ["box", "simplex", "l1ball", "polytope"])
def test_a_named_solver_is_exact_on_a_linear_program(solver, region):
    problem, least = with_losses("Pinball", 3, SETS[region], a=0.0)
    found = rl.Oracle(solver).solve(problem)
    assert found.exact and SETS[region].violation(found.point) < 1e-12
    assert problem.value(found.point) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("solver", [name for name in installed.OPTIONS if name in METHODS and name != "scipy"])
@pytest.mark.parametrize("learner", [rl.IOL, rl.FTRL])
def test_a_budget_is_kept_and_its_gaps_are_the_true_errors(solver, learner):
    losses, loss = LOSSES["sparse"]
    game = rl.play(learner(BOX.domain, eta=0.5), losses, oracle=rl.Oracle(solver, iterations=2))
    assert game.iterations.max() == 2 and game.gaps.max() > 1e-3 and set(game.solvers) == {solver}
    for t in (1, 2, 9, ROUNDS):
        objective = update_objective(learner.__name__, game, t, loss)
        error = objective(cp.Constant(game.iterates[t])).value - minimum(objective, DIM, BOX.constraints)
        assert game.gaps[t - 1] == pytest.approx(error, rel=0.01, abs=1e-6)


@pytest.mark.parametrize("solver", ["osqp", "highs"])
@pytest.mark.parametrize("learner", [rl.IOL, rl.FTRL, rl.COMiD, rl.RDA])
def test_a_game_with_a_named_solver_is_the_exact_game(solver, learner):
    player, losses = learner(BOX.domain, penalty=rl.L1(0.05)), LOSSES["Huber"][0]
    game = rl.play(player, losses, oracle=rl.Oracle(solver))
    np.testing.assert_allclose(game.iterates, rl.play(player, losses).iterates, atol=1e-4)
    assert rl.verify(game).ok


def test_a_solver_that_fails_at_every_fine_tolerance_gets_a_loose_one():
    problem, least = with_losses("vector times matrix", ROUNDS)
    assert problem.value(rl.Oracle("highs").solve(problem).point) == pytest.approx(least, abs=1e-6)


def test_a_looser_delta_costs_fewer_iterations():
    problem, _ = with_losses("Hinge", ROUNDS)
    loose, tight = (rl.Oracle("osqp", delta).solve(problem) for delta in (1e-1, 1e-8))
    assert loose.iterations < tight.iterations and loose.gap <= 1e-1 and tight.gap <= 1e-8


def test_a_budget_that_falls_short_of_delta_is_a_miss():
    with pytest.warns(rl.AccuracyWarning):
        game = rl.play(rl.IOL(BOX.domain, eta=0.5), LOSSES["Hinge"][0], oracle=rl.Oracle("osqp", 1e-9, iterations=2))
    assert game.gaps.max() > 1e-3 and set(game.solvers) == {"osqp"}


def test_an_answer_depends_on_no_other_game_or_thread():
    def iterates(name):
        return rl.play(rl.IOL(BOX.domain, eta=0.5), LOSSES[name][0], oracle=rl.Oracle("osqp", iterations=5)).iterates

    names = ["sparse", "Hinge"] * 2  # These have the same CVXPY form.
    alone = []
    for name in names:
        installed._KEPT.model.cache_clear()
        alone.append(iterates(name))
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(iterates, names)), alone)


def test_a_solver_with_unknown_options_runs_on_its_defaults_and_takes_no_budget(monkeypatch):
    monkeypatch.delitem(installed.OPTIONS, "highs")
    problem, least = with_losses("Hinge", 2)
    assert problem.value(rl.Oracle("HiGHS", 1e-4).solve(problem).point) == pytest.approx(least, abs=1e-4)
    with pytest.raises(rl.InputError, match="takes no iterations"):
        rl.Oracle("highs", iterations=3).solve(problem)


BLACK_BOX = rl.Subproblem(BOX.domain, a=1.0, losses=rl.losses.BlackBox(lambda w, t: (THETA @ w, THETA), 1))


@pytest.mark.parametrize(
    ("solver", "problem", "cause"),
    [
        ("osqp", rl.Subproblem(rl.Ball(DIM), THETA, a=1.0), "'osqp' cannot take .* neither a linear nor a quadratic"),
        ("scipy", rl.Subproblem(BOX.domain, THETA, a=1.0), "'scipy' cannot take .* is a quadratic program"),
        ("highs", BLACK_BOX, "BlackBox has none"),
        ("highs", rl.Subproblem(rl.FiniteSet(X), THETA), "not convex"),
        ("nonesuch", BLACK_BOX, "must be one of .*'osqp'"),
    ],
)
def test_what_a_solver_cannot_take_is_refused(solver, problem, cause):
    with pytest.raises(rl.InputError, match=cause):
        rl.Oracle(solver).solve(problem)


def test_a_black_box_has_no_cvxpy_form():
    with pytest.raises(rl.InputError, match="no CVXPY form"):
        BLACK_BOX.to_cvxpy()
