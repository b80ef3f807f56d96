"""The interior-point kernel, against SciPy's simplex method, plain CVXPY and known answers."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import regretlab as rl
from regretlab.convex.losses.pieces import kinks_of
from regretlab.oracles.kernels import interior
from regretlab.oracles.kernels.minorant import slacks

DIM = 6
EYE, ONES = np.eye(DIM), np.ones((1, DIM))
A = np.random.default_rng(0).normal(size=(9, DIM))
POLYTOPES = {
    "cut box": rl.Polytope(np.r_[A, EYE, -3 * EYE], np.ones(9 + 2 * DIM)),
    "simplex": rl.Polytope(np.r_[-EYE, ONES, -ONES], np.r_[np.zeros(DIM), 1, -1]),
    "cone": rl.Polytope(A[:3], np.zeros(3)),
    "fixed coordinate": rl.Polytope(np.r_[A, 0.3 * EYE[:1], -3 * EYE[:1]], np.r_[np.ones(9), 0.1, -1]),
    "empty and repeated rows": rl.Polytope(np.r_[A, 2 * A, 0 * ONES], np.r_[np.ones(9), np.full(9, 2), 0]),
}
WRITTEN = rl.ConvexSet(DIM, lambda w: [w >= 0, cp.sum(w) == 1])


def insensitive(w, x, y):
    return cp.pos(cp.abs(x @ w - y) - 0.2)


LOSSES = {  # Each is ours, and each row's in CVXPY.
    "absolute": (rl.losses.Absolute, lambda z, y: cp.abs(z - y)),
    "hinge": (lambda X, y: rl.losses.Hinge(X, np.sign(y)), lambda z, y: cp.pos(1 - cp.multiply(np.sign(y), z))),
    "huber": (rl.losses.Huber, lambda z, y: cp.huber(z - y) / 2),
    "logistic": (lambda X, y: rl.losses.Logistic(X, np.sign(y)), lambda z, y: cp.logistic(-cp.multiply(np.sign(y), z))),
    "two kinks": (lambda X, y: rl.losses.Custom(insensitive, x=X, y=y), lambda z, y: cp.pos(cp.abs(z - y) - 0.2)),
}


def data(rows, dim, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, dim))
    return X, X @ rng.normal(size=dim) / dim**0.5 + rng.normal(size=rows)


def least_deviations(X, y, bounds, A=None, b=None):
    """min ||X w - y||_1, at a vertex."""
    rows, dim = X.shape
    facets = {} if A is None else {"A_ub": np.c_[A, np.zeros((len(A), 2 * rows))], "b_ub": b}
    cost, equations = np.r_[np.zeros(dim), np.ones(2 * rows)], np.c_[X, np.eye(rows), -np.eye(rows)]
    return linprog(cost, A_eq=equations, b_eq=y, bounds=[bounds] * dim + [(0, None)] * 2 * rows, **facets).fun


@pytest.mark.parametrize("kind", LOSSES)
@settings(max_examples=12)
@given(
    name=st.sampled_from([*POLYTOPES]),
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([8, 30]),
    a=st.sampled_from([0, 2]),
    l1=st.sampled_from([0, 0.3]),
)
def test_losses_on_a_polytope_agree_with_cvxpy(kind, name, seed, rows, a, l1):
    assume(a or l1 or kind != "logistic")  # On an open set there may be no minimiser.
    domain, (X, y), (ours, theirs), w = POLYTOPES[name], data(rows, DIM, seed), LOSSES[kind], cp.Variable(DIM)
    weights, metric = np.arange(rows) % 3, np.linspace(0.5, 2, DIM)
    R = rl.Mahalanobis(metric)
    problem = rl.Subproblem(domain, a=a, regularizer=R, b=1, penalty=rl.L1(l1), losses=ours(X, y), weights=weights)
    found = rl.Oracle().solve(problem)
    objective = weights @ theirs(X @ w, y) + a * metric @ cp.square(w) / 2 + l1 * cp.norm1(w)
    least = cp.Problem(cp.Minimize(objective), [domain.A @ w <= domain.b]).solve("CLARABEL")
    assert found.solver == "kernel" and found.exact and domain.contains(found.point)
    assert found.gap <= 1e-8
    assert problem.value(found.point) == pytest.approx(least, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("delta", [0, 1e-4, 0.3])
@pytest.mark.parametrize("name", POLYTOPES)
def test_the_gap_covers_the_error_of_a_linear_program(name, delta):
    domain, (X, y) = POLYTOPES[name], data(40, DIM, 1)
    problem = rl.Subproblem(domain, losses=rl.losses.Absolute(X, y))
    found = rl.Oracle(delta=delta).solve(problem)
    error = problem.value(found.point) - least_deviations(X, y, (None, None), domain.A, domain.b)
    assert found.solver == "kernel" and -1e-12 <= error <= found.gap + 1e-13
    assert found.gap <= (delta or 1e-9)


@pytest.mark.parametrize("rows", [20, 100])
@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_wide_linear_program_takes_few_steps_in_any_units(rows, unit):
    (X, y), columns = data(rows, 70, 2), np.geomspace(1e-2, 1e2, 70)
    box = rl.Box(70, -0.1 / columns, 0.1 / columns)
    problem = rl.Subproblem(box, losses=rl.losses.Absolute(unit * X * columns, unit * y))
    found = rl.Oracle().solve(problem)
    assert found.exact and found.iterations <= 25
    assert problem.value(found.point) / unit == pytest.approx(least_deviations(X, y, (-0.1, 0.1)), rel=1e-9, abs=1e-9)


def test_a_ball_and_l1_leave_exact_zeros():
    (X, y), w = data(90, 70, 3), cp.Variable(70)
    problem = rl.Subproblem(rl.Ball(70, 0.5), b=1, penalty=rl.L1(4), losses=rl.losses.Absolute(sp.csr_array(X), y))
    found = rl.Oracle().solve(problem)
    least = cp.Problem(cp.Minimize(cp.norm1(X @ w - y) + 4 * cp.norm1(w)), [cp.norm(w) <= 0.5]).solve("CLARABEL")
    assert found.exact and found.iterations <= 25 and np.linalg.norm(found.point) == pytest.approx(0.5)
    assert problem.value(found.point) == pytest.approx(least, rel=1e-7)
    assert np.array_equal(found.point == 0, abs(w.value) < 1e-6) and 10 < np.count_nonzero(found.point) < 60


def test_a_row_that_no_point_can_fit_is_certified_on_an_open_set():
    X, y = data(30, 70, 4)
    X[0] = 0
    problem = rl.Subproblem(rl.Space(70), losses=rl.losses.Absolute(X, y))
    found = rl.Oracle().solve(problem)
    assert found.exact and found.gap <= 1e-9 and problem.value(found.point) == pytest.approx(abs(y[0]))


def test_an_ill_conditioned_wide_problem_is_not_left_to_a_first_order_method():
    X, y = data(260, 210, 5)
    X = X * np.geomspace(1e-3, 1, 210)
    found = rl.Oracle().solve(rl.Subproblem(rl.Space(210), a=1e-6, losses=rl.losses.Squared(X, y)))
    assert found.solver == "kernel" and found.exact and found.iterations < 200
    assert found.point == pytest.approx(np.linalg.solve(X.T @ X + 1e-6 * np.eye(210), X.T @ y), abs=1e-4)


@pytest.mark.parametrize("losses", [rl.losses.LogWealth(1 + abs(A)), rl.losses.Absolute(A * (1 - EYE[-1]), A[:, 0])])
def test_a_ray_in_a_polytope_is_unbounded(losses):
    domain = rl.Polytope(np.r_[-EYE, EYE[:1] - EYE[1:2], EYE[1:2] - EYE[:1]], np.r_[np.full(DIM, -1), 0, 0])
    theta = -EYE[-1] if isinstance(losses, rl.losses.Absolute) else None
    with pytest.raises(rl.UnboundedError):
        rl.Oracle().solve(rl.Subproblem(domain, theta, losses=losses))


@pytest.mark.parametrize("polytope", [POLYTOPES["simplex"], WRITTEN])
@pytest.mark.parametrize("learner", [rl.FTRL, rl.MirrorDescent])
def test_a_game_on_a_polytope_follows_the_same_game_on_the_simplex(learner, polytope):
    losses = rl.losses.Absolute(*data(25, DIM, 6))
    given, known = (rl.play(learner(domain, eta=0.3), losses) for domain in (polytope, rl.Simplex(DIM)))
    assert set(given.solvers[6:]) == {"kernel"}
    assert given.iterates == pytest.approx(known.iterates, abs=1e-5)
    assert given.comparator_loss == pytest.approx(known.comparator_loss, abs=1e-9)
    assert rl.verify(given).ok


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_every_kink_of_a_piecewise_linear_formula_is_found(unit):
    y = unit * np.random.default_rng(7).normal(size=50)
    losses = rl.losses.Custom(lambda w, x, y: cp.pos(cp.abs(x @ w - y) - unit / 5), x=np.ones((50, 1)), y=y)
    rows = losses.as_rows(1)
    kinks = kinks_of(rows.kernel(), rows.y, np.full(50, 3.0))
    assert np.array_equal(kinks.owners, np.arange(50).repeat(2))
    assert kinks.places == pytest.approx(np.c_[y - unit / 5, y + unit / 5].ravel(), abs=1e-14 * unit)
    assert np.array_equal(np.c_[kinks.lows, kinks.highs], np.tile([[-3, 0], [0, 3]], (50, 1)))


def test_a_slope_that_the_loss_lacks_proves_nothing():
    losses = rl.losses.Absolute(np.ones((2, 1)), [1, 1])
    assert slacks(losses.kernel(), losses.y, np.array([3.0, 3.0]), np.array([0.5, 1.5])).tolist() == [1, np.inf]


@pytest.mark.parametrize("domain", [rl.Box(70, 0, np.inf), rl.Polytope(data(4, 70, 8)[0], np.ones(4))])
def test_the_comparators_of_separable_prefixes_do_not_drift_away(domain):
    X, y = data(40, 70, 9)
    prefixes = rl.play(rl.MirrorDescent(domain, eta=0.1), rl.losses.Hinge(X, np.sign(y))).prefixes(12)[1:]
    assert max(game.comparator_loss + game.comparator_gap for game in prefixes) <= 1e-9
    assert max(np.linalg.norm(game.comparator) for game in prefixes) < 50


def test_a_loss_with_no_weight_is_left_out():
    prices, weights = np.exp(data(40, DIM, 10)[0] / 10), np.arange(40) % 2
    given, known = (
        rl.Oracle().solve(rl.Subproblem(domain, losses=rl.losses.LogWealth(prices), weights=weights))
        for domain in (POLYTOPES["simplex"], rl.Simplex(DIM))
    )
    assert given.solver == "kernel" and given.point == pytest.approx(known.point, abs=1e-6)


def test_a_wide_problem_that_one_first_order_step_solves_is_not_factorised(monkeypatch):
    monkeypatch.delattr(interior, "gram_factor")
    X, y = data(300, 250, 11)
    found = rl.Oracle().solve(rl.Subproblem(rl.Ball(250, 0.01), losses=rl.losses.Hinge(X, np.sign(y))))
    pull = np.sign(y) @ X  # No margin reaches 1, so the losses are linear.
    assert found.exact and found.point == pytest.approx(0.01 * pull / np.linalg.norm(pull), abs=1e-7)


def test_many_sparse_facets_are_left_to_a_cone_solver():
    ordered, (X, y) = rl.Polytope(np.diff(np.eye(200), axis=0), np.zeros(199)), data(1, 200, 12)
    assert rl.Oracle().solve(rl.Subproblem(ordered, a=1, losses=rl.losses.Squared(X, y))).solver == "clarabel"


@pytest.mark.parametrize("seed", [0, 2, 4])
@pytest.mark.parametrize("solver", ["auto", "scs"])
def test_a_ray_is_named_even_where_the_search_for_a_far_minimum_fails(solver, seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(5, 25)), rng.normal(size=5)
    X[:, 0] = X[0] = 0
    domain, theta = rl.Polytope(rng.normal(size=(2, 25)), rng.random(2)), rng.normal(size=25) / 10
    losses = rl.losses.Custom(lambda w, x, y: cp.maximum(x @ w - y - 0.1, 0, 2 * (y - x @ w) - 0.2), x=X, y=y)
    with pytest.raises(rl.UnboundedError):  # Seven rows cannot hold back 25 coordinates.
        rl.Oracle(solver).solve(rl.Subproblem(domain, theta, losses=losses))


def test_a_few_losses_in_many_dimensions_take_the_step_of_their_own_span():
    X, y = data(4, 130, 13)
    found = rl.Oracle().solve(rl.Subproblem(rl.Space(130), a=1, losses=rl.losses.Absolute(X, y)))
    slopes = np.linalg.solve(X @ X.T, y)  # Each is within the kink, so every row is fitted.
    assert abs(slopes).max() < 1 and found.exact and found.point == pytest.approx(slopes @ X, abs=1e-9)
