"""A solver only proposes points, and the oracle certifies them."""

import itertools
import time
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
import reference
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import DIM, FORMS, SETS
from scipy.optimize import OptimizeResult, minimize_scalar
from scipy.special import rel_entr, softmax

import regretlab as rl
from regretlab.oracles.measuring import MOST_POINTS

pytestmark = pytest.mark.filterwarnings("error")
G = np.random.default_rng(0).normal(size=(6, 3))
FLOOR = 1e-8


def halving(problem, w):
    """Halves its way to the minimiser of <theta, w> + ||w||^2 / 2."""
    while True:
        w -= (w + problem.theta) / 2  # In place, which must not reach the game.
        yield w


def descend(problem, w):
    while True:
        yield (w := problem.domain.project(w - 0.1 * problem.subgradient(w)))


def multiplicative(problem, w):
    while True:
        yield (w := softmax(np.log(w) - 0.2 * problem.subgradient(w)))


def play(solver, domain, delta=0.0, **options):
    return rl.play(rl.MirrorDescent(domain, eta=0.5), rl.losses.Linear(G), oracle=rl.Oracle(solver, delta, **options))


def assert_tight(gaps, errors, rounding=1e-13):
    gaps, errors = np.asarray(gaps), np.asarray(errors)
    assert (errors <= gaps + rounding).all()
    assert (gaps <= np.maximum(1.01 * errors, FLOOR)).all()


@pytest.mark.parametrize("delta", [1e-2, 1e-7])
def test_the_oracle_stops_at_the_first_point_within_delta_and_knows_its_gap(delta):
    game = play(halving, rl.Box(3, -9, 9), delta)
    errors = np.sum((game.iterates[1:] - game.iterates[:-1] + 0.5 * G) ** 2, axis=1) / 2
    assert (errors <= game.gaps).all() and (game.gaps <= errors + 1e-13).all()
    assert (delta / 4 < game.gaps).all() and (game.gaps <= delta).all()
    np.testing.assert_allclose(errors * 4.0**game.iterations, np.sum(G**2, axis=1) / 8, rtol=1e-6)
    assert set(game.solvers) == set(game.to_frame().solver) == {"halving"}
    # The residual is the most that <gradient at the point, point - u> can be on the box.
    slopes = game.iterates[1:] - game.iterates[:-1] + 0.5 * G
    residuals = np.sum(slopes * game.iterates[1:] + 9 * abs(slopes), axis=1)
    np.testing.assert_allclose(game.residuals, residuals, atol=1e-12)
    assert rl.verify(game).ok and game.stability > 1


@settings(max_examples=40)
@given(
    name=st.sampled_from(["IOL", "FTRL", "COMiD", "RDA"]),
    kind=st.sampled_from(["Squared", "Logistic", "Huber", "Hinge", "Absolute"]),
    region=st.sampled_from(list(SETS)),
    solver=st.sampled_from([descend, "gradient", "scs", "clarabel"]),
    budget=st.integers(1, 6),
    l1=st.sampled_from([0, 0.1]),
    seed=st.integers(0, 99),
)
def test_a_euclidean_gap_is_within_one_percent_of_the_error(name, kind, region, solver, budget, l1, seed):
    region, (X, y) = SETS[region], reference.data(kind, 3, seed)
    learner = reference.learner(name, region.domain, penalty=rl.L1(l1))
    game = rl.play(learner, reference.built_in(kind, X, y), oracle=rl.Oracle(solver, iterations=budget))
    terms = {"loss": lambda w, s: FORMS[kind](w, X[s], y[s]), "r": lambda w: l1 * cp.norm1(w)}
    objectives = [reference.update_objective(name, game, t, **terms) for t in (1, 2, 3)]
    errors = [reference.true_gap(f, region, w) for f, w in zip(objectives, game.iterates[1:], strict=True)]
    assert_tight(game.gaps, errors)
    assert (game.iterations <= budget).all() and (game.deltas == game.gaps).all()


@pytest.mark.parametrize("solver", [multiplicative, "gradient", "frank-wolfe"])
@pytest.mark.parametrize("kind", ["Linear", "LogWealth", "Logistic", "Hinge", "Absolute"])
def test_an_entropic_gap_is_within_one_percent_of_the_error(kind, solver):
    X, y = reference.data(kind, 4, seed=3)
    learner = rl.IOL(rl.Simplex(DIM), eta=0.7, regularizer=rl.Entropy())
    game = rl.play(learner, reference.built_in(kind, X, y), oracle=rl.Oracle(solver, iterations=2))
    terms = {"loss": lambda w, s: FORMS[kind](w, X[s], y[s]), "R": lambda w: -cp.sum(cp.entr(w)), "grad_R": np.log}
    objectives = [reference.update_objective("IOL", game, t, **terms) for t in range(1, 5)]
    errors = [reference.true_gap(f, SETS["simplex"], w) for f, w in zip(objectives, game.iterates[1:], strict=True)]
    assert_tight(game.gaps, errors)
    assert rl.verify(game).ok


@pytest.mark.parametrize("name", ["log-sum-exp", "max of affine", "3-norm", "lambda_max"])
@pytest.mark.parametrize("region", [SETS["ball"], zoo.SETS["ellipsoid in a slab"]], ids=["ball", "own set"])
def test_a_gap_is_as_tight_on_a_users_loss_and_set(name, region):
    X, y = reference.data("Squared", 3)
    losses = rl.losses.Custom(zoo.LOSSES[name], x=X, y=y)
    game = rl.play(rl.IOL(region.domain, eta=0.5), losses, oracle=rl.Oracle(descend, iterations=3))
    objectives = [
        reference.update_objective("IOL", game, t, lambda w, s: zoo.LOSSES[name](w, X[s], y[s])) for t in (1, 2, 3)
    ]
    errors = [reference.true_gap(f, region, w) for f, w in zip(objectives, game.iterates[1:], strict=True)]
    assert_tight(game.gaps, errors)
    assert min(errors) > 1e-5


@pytest.mark.parametrize("offset", 10.0 ** np.arange(-7, 1))
def test_a_gap_is_tight_at_every_size(offset):
    hinge = rl.Subproblem(rl.Space(2), a=1, losses=rl.losses.Hinge([2, 0], 1))  # Least at the kink, (0.5, 0).
    assert_tight([hinge.gap([0.5 + offset, 0])], [offset / 2 + offset**2 / 2])
    hedge, best = rl.Subproblem(rl.Simplex(3), G[0], a=1, regularizer=rl.Entropy()), softmax(-G[0])
    w = best + offset * (np.eye(3)[0] - best) / 2
    assert_tight([hedge.gap(w)], [rel_entr(w, best).sum()])


def test_a_black_box_is_measured_too():
    box = rl.losses.BlackBox(lambda w, t: (np.cosh(w[0] - 2), np.sinh(w - 2)), rounds=1)
    game = rl.play(rl.IOL(rl.Box(1, -5, 5), eta=1), box, oracle=rl.Oracle(descend, iterations=3))
    objective = lambda w: np.cosh(w - 2) + w**2 / 2  # noqa: E731
    assert_tight(game.gaps, [objective(game.iterates[1, 0]) - minimize_scalar(objective).fun])


def test_with_no_delta_nothing_is_promised_and_the_budget_is_used():
    game = play(halving, rl.Space(3), iterations=lambda t: t)
    assert game.iterations.tolist() == [1, 2, 3, 4, 5, 6] and not game.uncertified.any()
    np.testing.assert_allclose(game.gaps, np.sum(G**2, axis=1) / 8 / 4.0**game.iterations)
    assert (game.deltas == game.gaps).all()
    assert play(halving, rl.Space(3), iterations=[9, 1, 9, 1, 9, 1]).iterations.tolist() == [9, 1] * 3


def test_with_no_delta_and_no_budget_a_solver_stops_at_the_floor():
    game = play(halving, rl.Space(3))
    assert 1e-11 < game.gaps.max() <= FLOOR
    assert play(halving, rl.Space(3), 1e-12).gaps.max() <= 1e-12


@pytest.mark.parametrize("solver", [descend, "gradient", "frank-wolfe"])
def test_a_solver_is_not_stopped_sooner_far_from_the_origin(solver):
    def steps(offset, oracle):
        centre = np.full(3, offset)
        learner = rl.IOL(rl.Box(3, offset - 9, offset + 9), eta=0.5, start=centre)
        return rl.play(learner, rl.losses.Huber(G, G[:, 0] + G @ centre, 0.3), oracle=oracle).iterates - centre

    np.testing.assert_allclose(steps(1000, rl.Oracle(solver)), steps(0, rl.Oracle()), atol=2e-3)


def test_the_floor_has_a_scale_where_the_start_and_the_answer_are_the_origin():
    def creeping(problem, start):
        return (np.full(2, 0.1**k) for k in range(1, 99))

    assert rl.Oracle(creeping).solve(rl.Subproblem(rl.Ball(2), [0.1, 0], a=1, b=1, penalty=rl.L1(1))).iterations < 15


def test_an_error_in_a_solver_names_its_round():
    with pytest.raises(ZeroDivisionError, match="round 1"):
        play(lambda problem, start: 1 / 0, rl.Ball(3))


def test_a_miss_is_recorded_and_no_other_solver_takes_over():
    with pytest.warns(rl.AccuracyWarning, match="6 of 6"):
        game = play(lambda problem, start: start, rl.Space(3), 1e-6)
    np.testing.assert_allclose(game.gaps, np.sum(G**2, axis=1) / 8)
    assert game.uncertified.all() and not game.iterates.any() and (game.deltas == 1e-6).all()
    with pytest.warns(rl.AccuracyWarning):
        assert (play(halving, rl.Space(3), 1e-9, iterations=2).iterations == 2).all()


@pytest.mark.parametrize(("last_step", "iterations"), [(1, 2), (0, 1)])
def test_a_new_point_that_a_generator_returns_is_its_last(last_step, iterations):
    def finishing(problem, w):
        yield w
        w -= last_step * (w + problem.theta)
        return w

    game = play(finishing, rl.Space(3))
    np.testing.assert_allclose(np.diff(game.iterates, axis=0), -0.5 * last_step * G)
    assert (game.iterations == iterations).all()


def test_a_generator_that_never_gets_there_ends_at_the_limit():
    oracle = rl.Oracle(lambda problem, start: itertools.repeat(start), 1e-3)
    found = oracle.solve(rl.Subproblem(rl.Ball(2), [1, 0], a=1))
    assert found.iterations == MOST_POINTS and found.gap == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("answer", "error", "cause"),
    [
        ([5, 0, 0], rl.InputError, "outside the set, at a distance of 4"),
        ([1.0001, 0, 0], rl.InputError, "distance of 0.0001"),
        ([np.nan] * 3, rl.InputError, "finite"),
        ([0, 0], rl.InputError, "shape|size"),
        (np.zeros((2, 3)), rl.InputError, "shape"),
        (None, rl.InputError, "None"),
        (OptimizeResult(x=np.zeros(3)), rl.InputError, r"OptimizeResult's \.x"),
        (cp.Variable(3), rl.InputError, r"Variable's \.value"),
        ([np.zeros(3)] * 3, rl.InputError, "list that holds points"),
        (iter([(np.zeros(3), 0.5)]), rl.InputError, "tuple that holds points"),
        (descend, rl.InputError, "type function"),
        (iter([]), rl.SolverError, "no point"),
    ],
)
def test_a_bad_point_is_refused_with_its_round(answer, error, cause):
    answers = iter([np.zeros(3), answer])
    player = rl.Player(rl.MirrorDescent(rl.Ball(3), eta=0.5), rl.Oracle(lambda problem, start: next(answers)))
    with pytest.raises(error, match=f"round 2: .*({cause})"):
        player.observe_all(rl.losses.Linear(G))
    assert player.rounds == 1


@pytest.mark.parametrize("region", [*SETS.values(), *zoo.SETS.values()], ids=[*SETS, *zoo.SETS])
def test_a_point_in_single_precision_is_projected(region):
    def single(problem, start):
        return rl.Oracle().solve(problem).point.astype(np.float32)

    losses = rl.losses.Linear(5 * reference.data("Linear", 5)[0])
    game = rl.play(rl.MirrorDescent(region.domain, eta=1), losses, oracle=rl.Oracle(single))
    assert max(map(region.violation, game.iterates)) <= 1e-12 and game.gaps.max() < 1e-5


def test_a_weight_that_a_solver_rounds_to_zero_is_charged_to_the_residual():
    def single(problem, start):
        return softmax(-problem.theta).astype(np.float32)

    losses = rl.losses.Linear([[200, 0], [-200, 0], [1, 0]])
    game = rl.play(rl.MirrorDescent(rl.Simplex(2), eta=1, regularizer=rl.Entropy()), losses, oracle=rl.Oracle(single))
    # The weight is lost at almost no cost in the objective, and only the residual shows it.
    assert game.gaps.max() < 1e-8 and game.residuals[0] > 100 and game.regret > 99 and rl.verify(game).ok


@pytest.mark.parametrize("solver", ["auto", "scs", "ecos", "clarabel", "gradient", "frank-wolfe"])
@pytest.mark.parametrize("name", ["IOL", "FTRL"])
def test_every_solver_keeps_to_its_budget_and_gains_from_more(name, solver):
    losses = reference.built_in("Logistic", *reference.data("Logistic", 8))
    learner = reference.learner(name, rl.Box(DIM), rate=3)
    few, many = (rl.play(learner, losses, oracle=rl.Oracle(solver, iterations=budget)) for budget in (1, 50))
    assert few.iterations.max() <= 1 and many.iterations.max() <= 50
    assert many.gaps.mean() < few.gaps.mean() / 5


@pytest.mark.parametrize("solver", ["gradient", "frank-wolfe"])
@pytest.mark.parametrize("region", ["ball", "box", "simplex", "l1ball", "polytope"])
def test_the_first_order_methods_reach_delta(solver, region):
    X, y = reference.data("Logistic", 4)
    learner, oracle = rl.IOL(SETS[region].domain, eta=0.5, penalty=rl.L1(0.05)), rl.Oracle(solver, 1e-3)
    game = rl.play(learner, rl.losses.Logistic(X, y), oracle=oracle)
    loss = lambda w, s: FORMS["Logistic"](w, X[s], y[s])  # noqa: E731
    reference.assert_certified("IOL", game, SETS[region], loss, r=lambda w: 0.05 * cp.norm1(w))
    assert set(game.solvers) == {solver}


@pytest.mark.parametrize("budget", [0, -1, np.nan, "5", [], True])
def test_a_budget_is_a_count(budget):
    with pytest.raises(rl.InputError, match="iterations"):
        play("gradient", rl.Ball(3), iterations=budget)


def test_a_solvers_time_is_kept_apart_from_the_certificates():
    def slow(problem, start):
        time.sleep(0.02)
        return start

    began = time.perf_counter()
    game = play(slow, rl.Ball(3))
    assert (game.solver_seconds >= 0.02).all() and (game.certificate_seconds > 0).all()
    assert game.solver_seconds.sum() + game.certificate_seconds.sum() <= time.perf_counter() - began


def test_a_solver_can_read_its_own_gap():
    def until_close(problem, w):
        return next(w for w in halving(problem, w) if problem.gap(w) < 1e-3)

    gaps = play(until_close, rl.Space(3)).gaps
    assert (gaps > 1e-3 / 4).all() and (gaps < 1e-3).all()


@pytest.mark.parametrize("region", [*SETS.values(), *zoo.SETS.values()], ids=[*SETS, *zoo.SETS])
def test_a_set_projects_and_minimises_as_cvxpy_does(region):
    for v in 2 * reference.data("Linear", 3)[0]:
        nearest = reference.best_point(lambda w, v=v: cp.sum_squares(w - v), region)
        np.testing.assert_allclose(region.domain.project(v), nearest, atol=1e-4)
        if region is not SETS["space"]:
            assert abs(reference.true_gap(lambda w, v=v: v @ w, region, region.domain.linear_minimiser(v))) < 1e-7


def test_a_saved_game_keeps_the_solvers_name_and_needs_the_function_only_to_resume(tmp_path):
    learner, losses = rl.IOL(rl.Ball(3), eta=0.5), rl.losses.Squared(G, G[:, 0])
    solver = partial(descend)
    player = rl.Player(learner, rl.Oracle(solver, iterations=3))
    player.observe_all(losses[:4])
    player.game().save(tmp_path / "game.zip")
    player.save(tmp_path / "player.zip")

    game = rl.load(tmp_path / "game.zip")
    assert set(game.solvers) == {"descend"} and "descend" in repr(game.oracle) and rl.verify(game).ok
    assert (game.solver_seconds == player.game().solver_seconds).all()
    with pytest.raises(rl.InputError, match="descend"):
        rl.load(tmp_path / "player.zip")
    resumed = rl.load(tmp_path / "player.zip", solver=solver)
    resumed.observe_all(losses[4:])
    assert (resumed.game().iterates == rl.play(learner, losses, oracle=player.oracle).iterates).all()


def test_an_override_of_solve_is_not_ignored():
    class Mine(rl.Oracle):
        def solve(self, problem, t=1, start=None): ...

    with pytest.raises(rl.InputError, match="solve"):
        rl.play(rl.IOL(rl.Ball(3), eta=1), rl.losses.Linear(G), oracle=Mine())


@pytest.mark.parametrize("start", [[5, 0, 0], [0, 0], [0] * 5])
def test_a_start_must_be_in_the_set(start):
    with pytest.raises(rl.InputError, match="start must be a point"):
        rl.Oracle().solve(rl.Subproblem(rl.Ball(3), losses=rl.losses.Squared(G, G[:, 0])), start=start)


def test_losses_must_fit_the_set_and_their_points():
    losses = rl.losses.Squared(G[:, :2], G[:, 0])
    with pytest.raises(rl.InputError, match="dimension 2"):
        rl.Oracle().solve(rl.Subproblem(rl.Ball(3), losses=losses))
    with pytest.raises(rl.InputError, match="one for each"):
        losses[0].values(np.ones((5, 2)))
