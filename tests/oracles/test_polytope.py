"""The kernel that projects on a polytope."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import regretlab as rl

DIM = 5
rng = np.random.default_rng(0)
A, EYE, ONES = rng.normal(size=(16, DIM)), np.eye(DIM), np.ones((1, DIM))
POLYTOPES = {
    "random": rl.Polytope(A, np.ones(16)),
    "rows in any units": rl.Polytope(A * np.geomspace(1e-3, 1e3, 16)[:, None], np.geomspace(1e-3, 1e3, 16)),
    "repeated and empty rows": rl.Polytope(np.r_[A, 2 * A, 0 * ONES], np.r_[np.ones(16), np.full(16, 2), 0]),
    "simplex": rl.Polytope(np.r_[-EYE, ONES, -ONES], np.r_[np.zeros(DIM), 1, -1]),
    "cone": rl.Polytope(A * -np.sign(A[:, :1]), np.zeros(16)),
    "many rows at a vertex": rl.Polytope(abs(A), abs(A).sum(axis=1)),
    "ordered": rl.Polytope(np.diff(EYE, axis=0), np.zeros(DIM - 1)),
}
each_polytope = pytest.mark.parametrize("name", POLYTOPES)


@each_polytope
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32), l2=st.sampled_from([0, 0.5]))
def test_the_step_agrees_with_cvxpy(name, seed, l2):
    domain, rng, w = POLYTOPES[name], np.random.default_rng(seed), cp.Variable(DIM)
    theta, start = rng.normal(size=DIM) * 10 ** rng.uniform(-1, 2), domain.project(3 * rng.normal(size=DIM))
    problem = rl.Subproblem(domain, theta, a=2.0, b=1.0, penalty=rl.L2(l2))
    found = rl.Oracle().solve(problem, start=start)
    least = cp.Problem(cp.Minimize(theta @ w + (2 + l2) * cp.sum_squares(w) / 2), domain.constraints(w)).solve(
        "CLARABEL"
    )
    assert found.solver == "kernel" and domain.contains(found.point)
    assert found.gap <= 1e-12 * (1 + theta @ theta)
    assert problem.value(found.point) == pytest.approx(least, rel=1e-6, abs=1e-6)


@each_polytope
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), full=st.booleans(), condition=st.sampled_from([1, 1e3, 1e6]))
def test_the_step_in_a_metric_agrees_with_cvxpy(name, seed, full, condition):
    domain, rng, w = POLYTOPES[name], np.random.default_rng(seed), cp.Variable(DIM)
    axes = np.linalg.qr(rng.normal(size=(DIM, DIM)))[0] if full else EYE
    root = np.sqrt(np.geomspace(1, condition, DIM))[:, None] * axes
    theta, start = root.T @ root @ rng.normal(size=DIM), domain.project(3 * rng.normal(size=DIM))
    problem = rl.Subproblem(domain, theta, a=0.5, regularizer=rl.Mahalanobis(root.T @ root))
    found = rl.Oracle().solve(problem, start=start)
    objective = (theta @ w + cp.sum_squares(root @ w) / 4) / condition
    least = cp.Problem(cp.Minimize(objective), domain.constraints(w)).solve("CLARABEL")
    assert found.solver == "kernel" and found.exact and domain.contains(found.point)
    assert problem.value(found.point) / condition == pytest.approx(least, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("condition", [10, 1e6, 1e12])
def test_the_gap_in_a_metric_covers_the_distance_to_the_simplexs_own_step(scale, condition):
    rng = np.random.default_rng(4)
    for _ in range(10):
        root = np.sqrt(scale * np.geomspace(1, condition, DIM))[:, None] * np.linalg.qr(rng.normal(size=(DIM, DIM)))[0]
        R = rl.Mahalanobis(root.T @ root)
        theta = scale * rng.normal(size=DIM) - R.gradient(rng.dirichlet(np.full(DIM, 0.3)))
        posed, own = (rl.Subproblem(domain, theta, 1.0, R) for domain in (POLYTOPES["simplex"], rl.Simplex(DIM)))
        found, best = rl.Oracle().solve(posed), rl.Oracle().solve(own)
        assert posed.value(found.point) - own.value(best.point) <= found.gap + best.gap


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_the_simplex_as_a_polytope_has_the_closed_forms_answer(scale):
    for point in scale * np.random.default_rng(1).normal(size=(30, DIM)):
        found = rl.Oracle().solve(rl.Subproblem(POLYTOPES["simplex"], -point, a=1))
        assert found.solver == "kernel" and found.point.min() >= 0
        assert np.allclose(found.point, rl.Simplex(DIM).project(point), rtol=0, atol=1e-13)


@pytest.mark.parametrize("oracle", [rl.Oracle(), rl.Oracle(delta=1e-2, spend="random")], ids=repr)
@pytest.mark.parametrize("R", [rl.Euclidean(), rl.Mahalanobis(A.T @ A)], ids=repr)
def test_the_residual_covers_the_whole_set(oracle, R):
    domain, u = POLYTOPES["random"], cp.Variable(DIM)
    for theta in 3 * np.random.default_rng(2).normal(size=(5, DIM)):
        found = oracle.solve(rl.Subproblem(domain, theta, a=2.0, regularizer=R))
        slope = theta + 2 * R.gradient(found.point)
        fall = cp.Problem(cp.Maximize(slope @ (found.point - u)), domain.constraints(u)).solve("CLARABEL")
        assert found.solver == "kernel" and fall - 1e-7 <= found.residual < np.inf


def test_a_reused_clarabel_gives_the_bits_of_a_new_one():
    def answers(seeds):
        domain = rl.Polytope(A, np.ones(16))  # A new set has a new program.
        thetas = {seed: np.random.default_rng(seed).normal(size=DIM) for seed in seeds}
        solve = rl.Oracle("clarabel", 1e-6).solve
        return {seed: solve(rl.Subproblem(domain, theta, a=1.0)).point.tolist() for seed, theta in thetas.items()}

    assert answers(range(8)) == answers(reversed(range(8)))


@each_polytope
@pytest.mark.parametrize("family", [rl.MirrorDescent, rl.RDA])
def test_the_compiled_loop_plays_as_a_cone_solver_does(name, family):
    learner = family(POLYTOPES[name], **{"beta" if family is rl.RDA else "eta": 1.0})
    losses = rl.losses.Linear(np.random.default_rng(3).normal(size=(25, DIM)) - 0.3)
    compiled, conic = rl.play(learner, losses), rl.play(learner, losses, oracle=rl.Oracle("clarabel"))
    assert set(compiled.solvers) == {"kernel"} and not compiled.certificate_seconds.any()
    assert np.allclose(compiled.iterates, conic.iterates, atol=1e-3)
    assert all(map(learner.domain.contains, compiled.iterates))


WIDE = 170
CUTS = rng.normal(size=(6, WIDE))
CUT_BOX = rl.Polytope(np.r_[CUTS, np.eye(WIDE), -np.eye(WIDE)], np.ones(6 + 2 * WIDE))


@pytest.mark.parametrize("pull", [0.01, 1, 30])  # Nothing is met; some limits are; nearly all are.
@pytest.mark.parametrize("metric", ["euclidean", "diagonal", "full"])
def test_a_step_on_a_wide_polytope_agrees_with_cvxpy(metric, pull):
    rng, w = np.random.default_rng(1), cp.Variable(WIDE)
    spike = rng.normal(size=WIDE) / 5 * (metric == "full")
    Q = np.diag(np.linspace(1, 1 if metric == "euclidean" else 2, WIDE)) + np.outer(spike, spike)
    R, theta = rl.Euclidean() if metric == "euclidean" else rl.Mahalanobis(Q), pull * rng.normal(size=WIDE)
    found = rl.Oracle().solve(rl.Subproblem(CUT_BOX, theta, a=1, regularizer=R))
    problem = cp.Problem(cp.Minimize(theta @ w + cp.quad_form(w, Q) / 2), [CUTS @ w <= 1, cp.abs(w) <= 1])
    problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-13)
    assert found.solver == "kernel" and found.exact and CUT_BOX.contains(found.point)
    assert found.point == pytest.approx(w.value, abs=1e-5)


@pytest.mark.parametrize("l1", [0, 0.5])
def test_a_linear_objective_on_a_wide_polytope_ends_at_a_vertex(l1):
    theta = np.random.default_rng(2).normal(size=WIDE)
    found = rl.Oracle().solve(rl.Subproblem(CUT_BOX, theta, b=1, penalty=rl.L1(l1)))
    halves = linprog(np.r_[l1 + theta, l1 - theta], np.c_[CUTS, -CUTS], np.ones(6), bounds=(0, 1)).x
    vertex = halves[:WIDE] - halves[WIDE:]
    assert found.solver == "kernel" and found.exact and found.point == pytest.approx(vertex, abs=1e-8)
    assert np.array_equal(found.point == 0, vertex == 0) and np.array_equal(abs(found.point) == 1, abs(vertex) == 1)


def test_a_wide_polytope_with_only_limits_is_solved_in_silence(capfd):
    theta, box = np.linspace(-5, 5, 300), rl.ConvexSet(300, lambda w: [w >= -1, w <= 1])
    found = rl.Oracle().solve(rl.Subproblem(box, theta, a=1, b=1, penalty=rl.L1(1)))
    assert found.solver == "kernel" and capfd.readouterr() == ("", "")
    assert found.point == pytest.approx(np.clip(np.clip(theta, -1, 1) - theta, -1, 1), abs=1e-8)
