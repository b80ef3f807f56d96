"""Mahalanobis metrics, diagonal and full, and their kernels."""

from fractions import Fraction
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.oracles.closed_form import closed_form
from regretlab.oracles.conic import blocks

rng = np.random.default_rng(0)
ROWS = rng.normal(size=(6, 4))
DIAGONAL = np.array([0.5, 2.0, 7.0, 0.1])
FORMS = {"vector": DIAGONAL, "diagonal matrix": np.diag(DIAGONAL), "full": ROWS.T @ ROWS}


def as_matrix(Q):
    return np.diag(Q) if Q.ndim == 1 else Q


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_Q_has_the_values_of_its_matrix(form):
    R, Q = rl.Mahalanobis(FORMS[form]), as_matrix(FORMS[form])
    duals = np.sqrt(np.diag(ROWS @ np.linalg.inv(Q) @ ROWS.T))
    assert np.array_equal(R.Q, FORMS[form]) and (R.diagonal is None) == (form == "full")
    assert np.allclose(R.value(ROWS), np.diag(ROWS @ Q @ ROWS.T) / 2)
    assert np.allclose(R.formula(4).value(ROWS[0]), ROWS[0] @ Q @ ROWS[0] / 2)
    assert np.allclose(R.gradient(ROWS), ROWS @ Q) and np.allclose(R.inverse_gradient(ROWS @ Q), ROWS)
    assert np.allclose(R.norm.dual(ROWS), duals) and np.allclose(R.norm.dual(sp.csr_array(ROWS)), duals)
    assert np.allclose(R.norm.dual(ROWS[0]), duals[0]) and np.allclose(R.norm.dual(ROWS[None]), duals)
    assert np.allclose([R.norm.dual_stretch(4) ** -2, R.norm.stretch(4) ** 2], np.linalg.eigvalsh(Q)[[0, -1]])
    edges = np.eye(4)[:, None] - np.eye(4)
    assert np.isclose(rl.Simplex(4).diameter(R.norm) ** 2, ((edges @ Q) * edges).sum(axis=-1).max())


@pytest.mark.parametrize(
    ("Q", "message"),
    [
        ([1, 0], "positive definite"),
        ([[1, 0], [0, -1]], "positive definite"),
        ([[7, 1], [1, 1 / 7]], "positive definite"),  # Its determinant is -6e-17, but a plain factor exists.
        ([[1, 1e6, 0], [1e6, 1e12 + 1, 1e6], [0, 1e6, 1e12 + 1]], "singular to working precision"),
        ([1, np.nan], r"Q\[1\] is nan"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        (np.ones((2, 3)), r"shape \(2, 3\)"),
        (2.0, r"shape \(\)"),
    ],
)
def test_a_bad_Q_is_refused(Q, message):
    with pytest.raises(rl.RegretlabError, match=message):
        rl.Mahalanobis(Q)


SETS = {
    "space": lambda dim: rl.Space(dim),
    "box": lambda dim: rl.Box(dim, np.resize([-1, 0.2, -np.inf, 0], dim), np.resize([0.5, 2, 0.3, np.inf], dim)),
    "cube": lambda dim: rl.Box(dim),
    "ball": lambda dim: rl.Ball(dim, 0.7),
    "simplex": lambda dim: rl.Simplex(dim),
    "l1 ball": lambda dim: rl.L1Ball(dim, 1.5),
}
SEEDS = st.integers(0, 2**32)
each_set, each_metric = pytest.mark.parametrize("kind", SETS), pytest.mark.parametrize("full", [False, True])


def metric(rng, dim, condition, full):
    values = rng.permutation(np.geomspace(1, condition, dim)) / condition ** rng.random()
    axes = np.linalg.qr(rng.normal(size=(dim, dim)))[0]
    return rl.Mahalanobis((axes * values) @ axes.T if full else values)


def drawn(seed, kind, dim, condition, full):
    """A subproblem and a start. Half are a mirror step from that start, as a learner poses."""
    rng = np.random.default_rng(seed)
    domain, R, a = SETS[kind](dim), metric(rng, dim, condition, full), 10 ** rng.uniform(-1, 1)
    start = domain.project(rng.normal(size=dim))
    theta = rng.normal(size=dim) * 10 ** rng.uniform(-2, 1) - rng.integers(2) * a * R.gradient(start)
    penalty = rl.L1(0.2 * rng.integers(2)) + rl.L2(0.3 * rng.integers(2))
    return rl.Subproblem(domain, theta, a, R, b=0.7, penalty=penalty), start


def plain(problem, w):
    """The objective in CVXPY, less a R."""
    penalty = problem.penalty.l1 * cp.norm1(w) + problem.penalty.l2 * cp.sum_squares(w) / 2
    return problem.theta @ w + problem.b * penalty


def least(problem, objective, w):
    return cp.Problem(cp.Minimize(objective), problem.domain.constraints(w)).solve(
        cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9
    )


def assert_certified(problem, found, losses=lambda w: 0):
    """The gap and the residual cover what CVXPY finds."""
    w, point, Q = cp.Variable(problem.domain.dim), found.point, problem.a * as_matrix(problem.regularizer.Q)
    value, rest = problem.value(point), plain(problem, w) + losses(w)
    slack = 1e-7 * (1 + abs(value))
    assert problem.domain.contains(point) and np.allclose(problem.a * found.mirror, Q @ point)
    assert -slack <= value - least(problem, rest + cp.quad_form(w, Q) / 2, w) <= found.gap + slack
    if problem.domain.bounded:  # f(u) - a D(u, w) has R's tangent in the place of R.
        assert value - least(problem, rest + Q @ point @ (w - point / 2), w) <= found.residual + slack < np.inf


@each_set
@each_metric
@settings(max_examples=12)
@given(seed=SEEDS, dim=st.integers(1, 12))
def test_a_step_agrees_with_cvxpy(kind, full, seed, dim):
    problem, start = drawn(seed, kind, dim, 100, full)
    found = rl.Oracle().solve(problem, start=start)
    assert found.solver == "kernel" and found.exact
    assert found.gap <= found.residual <= 1e-11 * (1 + abs(problem.value(found.point)))
    assert_certified(problem, found)


rational = np.vectorize(Fraction, otypes=[object])


def solved(system, right):
    """Gauss-Jordan elimination, for a system whose leading minors are not zero."""
    table = np.column_stack([system, right])
    for k in range(len(right)):
        row = table[k] / table[k, k]
        table -= np.outer(table[:, k], row)
        table[k] = row
    return table[:, -1]


def face_minimisers(domain, theta, H, l1):
    """In exact arithmetic, the minimiser over each face of a polyhedron and each orthant, where that is feasible."""
    box, simplex = isinstance(domain, rl.Box), isinstance(domain, rl.Simplex)
    mass = 1 if simplex else Fraction(domain.radius) if isinstance(domain, rl.L1Ball) else np.inf
    lower, upper = domain.limits() if box or simplex else rl.Space(domain.dim).limits()
    # Each coordinate is free with a sign, or held at a value.
    held = [{0.0, low, high} - {-np.inf, np.inf} for low, high in zip(lower, upper, strict=True)]
    for choice in product(*([(1, 0), (-1, 0), *((0, value) for value in values)] for values in held)):
        signs, w = rational(np.array(choice, float).T)
        free = signs != 0
        block, right = H[free][:, free], -(theta + H @ w + l1 * signs)[free]
        answers = [solved(block, right)]
        if mass < np.inf and free.any() and not w.any():
            along = solved(block, signs[free])
            answers.append(answers[0] + along * (mass - signs[free] @ answers[0]) / (signs[free] @ along))
        for answer in answers:
            w[free] = answer
            if (lower <= w).all() and (w <= upper).all() and (sum(w) == 1 if simplex else sum(abs(w)) <= mass):
                yield w.copy()


def exact_error(problem, point):
    """How far the point is above the minimum, in rational numbers. On the ball, above a dual bound."""
    domain, theta, identity = problem.domain, rational(problem.theta), rational(np.eye(problem.domain.dim))
    l1, l2 = Fraction(problem.b * problem.penalty.l1), Fraction(problem.b * problem.penalty.l2)
    H = Fraction(problem.a) * rational(as_matrix(problem.regularizer.Q)) + l2 * identity
    w, multiplier, offset = rational(point), 0, 0
    if isinstance(domain, rl.Ball) and point @ point > 0.999999 * domain.radius**2:
        # The multiplier that best explains the point, in the metric of the Lagrangian's inverse Hessian.
        free = point != 0
        gradient = (theta + H @ w + l1 * rational(np.sign(point)))[free]
        for _ in range(3):
            along = solved((H + multiplier * identity)[free][:, free], w[free])
            multiplier = Fraction(max(float(-(gradient @ along) / (w[free] @ along)), 0.0))
        offset = multiplier * Fraction(domain.radius) ** 2 / 2

    def value(u, H):
        return theta @ u + u @ H @ u / 2 + l1 * sum(abs(u))

    stiffer = H + multiplier * identity
    return float(value(w, H) - min(value(u, stiffer) for u in face_minimisers(domain, theta, stiffer, l1)) + offset)


@each_set
@each_metric
@settings(max_examples=15)
@given(seed=SEEDS, condition=st.sampled_from([1e6, 1e12, 1e15]))
def test_an_ill_conditioned_step_is_exact_to_rounding(kind, full, seed, condition):
    problem, start = drawn(seed, kind, 3, condition, full)
    found = rl.Oracle().solve(problem, start=start)
    size = (abs(problem.theta) + problem.a * abs(found.mirror) + abs(found.point) + 1) @ abs(found.point)
    assert found.solver == "kernel" and found.exact and found.residual < np.inf
    assert problem.domain.contains(found.point)
    assert exact_error(problem, found.point) <= found.gap <= 1e-13 * size


@pytest.mark.parametrize("condition", [1e6, 1e11, 1e15])
def test_an_ill_conditioned_metric_has_the_values_of_Q_itself(condition):
    R = metric(np.random.default_rng(0), 6, condition, full=True)
    axes = np.linalg.eigh(R.Q)[1].T
    gradients = rational(axes) @ rational(R.Q)
    squares = (gradients * rational(axes)).sum(axis=1).astype(float)
    assert 2 * R.value(axes) == pytest.approx(squares, rel=1e-15, abs=0)
    assert R.gradient(axes) == pytest.approx(gradients.astype(float), rel=1e-14, abs=0)
    assert R.norm(axes) ** 2 == pytest.approx(squares, rel=1e-14, abs=0)


BOX = rl.Box(3, -2, 2)
#: Each set, and one that `face_minimisers` can read, with the same minimiser in the problems below.
TWINS = {
    "space": (rl.Space(3), rl.Space(3)),
    "box": (BOX, BOX),
    "ball": (rl.Ball(3, 1e3), rl.Space(3)),
    "simplex": (rl.Simplex(3), rl.Simplex(3)),
    "polytope": (rl.Polytope(np.vstack([np.eye(3), -np.eye(3)]), np.full(6, 2)), BOX),
}


def assert_every_gap_covers_the_error(domain, twin, Q, theta, x=None):
    """In rational numbers, for <theta, w> + w'Qw / 2, and <x, w>^2 / 2 if there is an x."""
    H = rational(Q) if x is None else rational(Q) + np.outer(rational(x), rational(x))
    losses = None if x is None else rl.losses.Squared(x, 0)
    problem = rl.Subproblem(domain, theta, 1.0, rl.Mahalanobis(Q), losses=losses)

    def value(w):
        return rational(theta) @ w + w @ H @ w / 2

    best = min(face_minimisers(twin, rational(theta), H, 0), key=value)
    assert domain.contains(best.astype(float))
    delta = 1e-3 * abs(float(value(best)))
    oracles = [*map(rl.Oracle, ["auto", "clarabel", "scs"]), rl.Oracle("clarabel", delta)]
    for oracle in [*oracles, rl.Oracle(delta=delta, spend="random")]:
        found = oracle.solve(problem)
        assert value(rational(found.point)) - value(best) <= found.gap < np.inf, oracle
    point = domain.project(best.astype(float) / 2)
    assert value(rational(point)) - value(best) <= problem.gap(point)


@pytest.mark.parametrize("kind", TWINS)
@pytest.mark.parametrize("condition", [1e6, 1e11, 1e15])
@pytest.mark.parametrize("loss", [False, True])
def test_gaps_hold_along_a_flat_direction(kind, condition, loss):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        flattest = rng.dirichlet(np.ones(3))
        axes = np.linalg.qr(np.column_stack([flattest, rng.normal(size=(3, 2))]))[0]
        Q = rl.Mahalanobis((axes * np.geomspace(1, condition, 3)) @ axes.T).Q
        theta, x = rng.normal(size=(2, 3))
        assert_every_gap_covers_the_error(*TWINS[kind], Q, theta, x if loss else None)


@pytest.mark.parametrize(("seed", "condition"), [(53, 4e15), (63, 4e15), (69, 4e15), (289, 9e15)])
def test_gaps_hold_where_the_rounding_of_a_slope_moves_the_minimiser(seed, condition):
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    Q = rl.Mahalanobis((axes * [1, 1, condition]) @ axes.T).Q
    assert_every_gap_covers_the_error(*TWINS["space"], Q, Q @ rng.normal(size=3), rng.normal(size=3))


def test_gaps_hold_where_the_minimiser_is_far_larger_than_its_unit():
    root = np.array([[1, 304, -748, 340], [0, 1, -639, -56], [0, 0, 1, -155], [0, 0, 0, 1.0]])
    theta = np.array([-16, 7, 7, 18]) * 1e-16
    assert_every_gap_covers_the_error(rl.Space(4), rl.Space(4), root.T @ root, theta)


def test_the_compiled_loop_hands_over_a_metric_that_is_nearly_singular():
    learner = rl.OnlineNewtonStep(rl.Ball(4), gamma=0.5, ridge=1)
    game = rl.play(learner, rl.losses.Linear(1e7 * ROWS))  # The first three metrics have conditions near 1e14.
    assert set(game.solvers) == {"kernel"} and not game.uncertified.any()
    assert list(game.certificate_seconds > 0) == [True] * 3 + [False] * 3


@each_set
@each_metric
def test_large_ill_conditioned_steps_need_no_cone_solver(kind, full):
    for seed in range(10):
        problem, start = drawn(seed, kind, 60, 1e12, full)
        found = rl.Oracle().solve(problem, start=start)
        assert found.solver == "kernel" and found.exact and found.residual < np.inf
        assert problem.domain.contains(found.point)


def test_a_step_that_cannot_be_certified_goes_to_the_cone_solver(monkeypatch):
    problem, start = drawn(0, "simplex", 5, 100, True)
    monkeypatch.setattr("regretlab.oracles.kernels.loss_free.unchecked", lambda _: lambda *_: (np.inf, 0, np.inf, 0, 1))
    found = rl.Oracle().solve(problem, start=start)
    assert found.solver == "clarabel" and found.exact
    assert_certified(problem, found)


LOSSES = {
    "Hinge": lambda X, y, w: cp.sum(cp.pos(1 - cp.multiply(y, X @ w))),
    "Logistic": lambda X, y, w: cp.sum(cp.logistic(-cp.multiply(y, X @ w))),
}


@each_set
@pytest.mark.parametrize(("loss", "rows"), list(product(LOSSES, [1, 6])))
@settings(max_examples=4)
@given(seed=SEEDS)
def test_the_diagonal_step_serves_the_methods_for_losses(kind, loss, rows, seed):
    problem, start = drawn(seed, kind, 4, 100, False)
    X, y = ROWS[:rows], np.sign(ROWS[-rows:, 0])
    problem.losses, problem.weights = getattr(rl.losses, loss)(X, y), np.ones(rows)
    found = rl.Oracle().solve(problem, start=start)
    assert found.solver == "kernel" and found.exact and found.iterations <= (12 if rows == 1 else 60)
    assert_certified(problem, found, lambda w: LOSSES[loss](X, y, w))


ORACLES = [
    rl.Oracle("clarabel"),
    rl.Oracle("scs", delta=1e-3),
    rl.Oracle(delta=1e-2, spend="random"),
    rl.Oracle("gradient", iterations=2),
]


@each_set
@each_metric
@pytest.mark.parametrize("oracle", ORACLES, ids=repr)
def test_every_route_is_certified_in_a_metric(kind, full, oracle):
    for seed in range(2):
        problem, start = drawn(seed, kind, 4, 100, full)
        found = oracle.solve(problem, start=start)
        assert found.gap <= (oracle.delta or 1e-8) or not oracle.promises
        assert_certified(problem, found)


@each_metric
@pytest.mark.parametrize("oracle", [rl.Oracle("scs"), rl.Oracle(delta=1e-4)], ids=repr)
def test_a_changing_metric_is_compiled_once(full, oracle, monkeypatch):
    def solve(seed):
        R = metric(np.random.default_rng(seed), 40, 10, full)
        return oracle.solve(rl.Subproblem(rl.Ball(40), np.ones(40), 1.0, R))

    solve(0)
    monkeypatch.delattr(blocks, "_compile")
    assert all(solve(seed).gap <= 1e-4 for seed in range(1, 4))


@each_set
@pytest.mark.parametrize("family", [rl.COMiD, rl.IOL, rl.FTRL])
def test_a_fixed_diagonal_metric_plays_in_the_compiled_loop(kind, family):
    learner = family(SETS[kind](4), eta=0.5, regularizer=rl.Mahalanobis(DIAGONAL), penalty=rl.L1(0.05) + rl.L2(0.1))
    losses = rl.losses.Squared(ROWS, ROWS[::-1, 0])
    compiled, conic = rl.play(learner, losses), rl.play(learner, losses, oracle=rl.Oracle("clarabel"))
    assert set(compiled.solvers) == {"kernel"} and not compiled.certificate_seconds.any()
    assert np.allclose(compiled.iterates, conic.iterates, atol=1e-4)
    assert np.allclose(compiled.steps**2, np.diff(compiled.iterates, axis=0) ** 2 @ DIAGONAL)
    assert np.allclose(compiled.gradient_norms**2, compiled.gradients**2 @ (1 / DIAGONAL))


def test_the_kernel_reads_its_diagonal_at_each_step():
    form, diagonal = closed_form(rl.Space(4), rl.Mahalanobis(DIAGONAL), 1.0, 0.0, 0.0), np.ones(4)
    form = form._replace(regularizer=form.regularizer._replace(diagonal=diagonal))
    diagonal *= 4
    assert np.array_equal(form.minimum(ROWS[0]).point, -ROWS[0] / 4)


@pytest.mark.parametrize("form", FORMS)
def test_a_metric_of_the_wrong_size_is_refused(form):
    with pytest.raises(rl.InputError, match="Q has size 4, but the set has dimension 5"):
        rl.Oracle().solve(rl.Subproblem(rl.Ball(5), a=1, regularizer=rl.Mahalanobis(FORMS[form])))
