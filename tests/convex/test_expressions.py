"""Expressions whose reading takes care, each against a value worked out by hand or by plain CVXPY."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from reference import minimum

import regretlab as rl
from regretlab.convex.expressions import atoms, rewrites


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


SCALES = np.array([0.01, 1e6, 0.01])
COVARIANCE = (np.eye(3) + 1) / 2 * np.outer(SCALES, SCALES)


def test_a_quadratic_form_on_columns_of_unequal_scale():
    assert rl.losses.Custom(lambda w: cp.quad_form(w, COVARIANCE)).value([100, 0, -100]) == pytest.approx(1)
    # The least of g.w on the ellipsoid w'Pw <= 1 is -sqrt(g'P^-1 g).
    ellipsoid, slope = rl.ConvexSet(3, lambda w: [cp.quad_form(w, COVARIANCE) <= 1]), SCALES * [1, 2, -1]
    game = rl.play(rl.MirrorDescent(ellipsoid, eta=1e-12), rl.losses.Linear(slope))
    assert game.comparator_loss == pytest.approx(-np.sqrt(10), rel=1e-7)


def test_a_quadratic_form_is_refused_if_it_is_indefinite_in_its_small_columns():
    P = np.array([[1, 0, 2], [0, 1, 0], [2, 0, 1]]) * np.outer([1e-3, 1e3, 1e-3], [1e-3, 1e3, 1e-3])
    with pytest.raises(rl.NotConvexError, match="indefinite"):
        rl.losses.Custom(lambda w: cp.quad_form(w, P)).value(np.ones(3))


def test_a_projector_with_a_row_of_rounding_errors_is_semidefinite():
    P = np.diag([1.0, 1, -1e-17]) + 1e-17 * (1 - np.eye(3))
    assert rl.losses.Custom(lambda w: cp.quad_form(w, P)).value([1, 2, 3]) == pytest.approx(5)


ROW_ATOMS = {
    "convolve": lambda w, x, y: cp.sum_squares(cp.convolve(x, w) - y),
    "dotsort": lambda w, x, y: cp.dotsort(w, x),
    "quad_over_lin": lambda w, x, y: cp.quad_over_lin(x, w[0] + 3),
    "concatenate": lambda w, x, y: cp.norm(cp.concatenate([x, w]) - 1),
    "kron": lambda w, x, y: cp.norm1(cp.kron(cp.reshape(x, (3, 1), "F"), cp.reshape(w, (1, 4), "F")) - 1),
}


@pytest.mark.parametrize("name", ROW_ATOMS)
def test_each_row_of_a_long_run_has_its_own_subgradient(name):
    function, X, Y, w = ROW_ATOMS[name], normal(70, 3), normal(70, 6), normal(4, seed=1) / 2
    steps = 1e-6 * np.eye(4)
    expected = [
        [(function(cp.Constant(w + h), x, y).value - function(cp.Constant(w - h), x, y).value) / 2e-6 for h in steps]
        for x, y in zip(X, Y, strict=True)
    ]
    assert rl.losses.Custom(function, x=X, y=Y).subgradients(w) == pytest.approx(np.array(expected), abs=1e-6)


def test_a_structure_keeps_nothing_that_its_first_user_can_change():
    chosen, threshold = np.array([2, 0]), cp.Parameter(value=1.0, nonneg=True)
    loss = rl.losses.Custom(lambda w: cp.sum(cp.huber(w[chosen] - np.array([3, 0.5]), threshold)))
    assert loss.value(np.zeros(3)) == 5.25
    chosen[:], threshold.value = 1, 9.0
    assert loss.subgradient(np.zeros(3)).tolist() == [-1, 0, -2]
    assert rl.play(rl.IOL(rl.Space(3), eta=1), loss).iterates[1] == pytest.approx([1 / 3, 0, 2], abs=1e-4)


def test_a_product_with_three_axes():
    stack = np.arange(8.0).reshape(2, 2, 2)
    assert rl.losses.Custom(lambda w: cp.sum_squares(stack @ w - 1)).subgradient([0.1, 0.2]) == pytest.approx(
        [14.4, 15.2]
    )


def test_a_sum_inside_a_semidefinite_domain():
    loss = rl.losses.Custom(lambda w: cp.matrix_frac(np.ones(2), np.eye(2) + cp.diag(w)))
    assert [loss.value(w) for w in ([-2, -3], [-1, 0], [-0.5, 1])] == [np.inf, np.inf, 2.5]


def test_a_term_of_weight_zero_keeps_its_domain():
    """Poisson regression with the identity link: a count of zero still needs a mean that is not negative."""
    X, counts = np.array([[1.0, 0], [1, 1], [1, 2]]), np.array([0.0, 1, 5])
    losses = rl.losses.Custom(lambda w, x, y: x @ w - y * cp.log(x @ w), x=X, y=counts)
    game = rl.play(rl.IOL(rl.Space(2), eta=0.1, start=[1, 1]), losses)
    assert losses[0].value([-1, 2]) == np.inf
    assert game.comparator == pytest.approx([0, 2], abs=1e-3)
    assert game.comparator_loss == pytest.approx(6 - np.log(2) - 5 * np.log(4), abs=1e-7)


def second_differences(n):
    return sp.diags_array([1.0, -2, 1], offsets=range(3), shape=(n - 2, n))


N, TREND = 400, 7 + 0.01 * normal(400).cumsum()
LARGE = {
    "sparse": lambda w: cp.sum_squares(TREND - w) / 2 + 50 * cp.norm1(second_differences(N) @ w),
    "dense but mostly zero": lambda w: cp.sum_squares(TREND - w) + cp.norm1(w @ second_differences(N).toarray().T),
    "quadratic form": lambda w: (
        cp.norm1(TREND - w) + cp.quad_form(w, second_differences(N).T @ second_differences(N), assume_PSD=True)
    ),
    "convolution": lambda w: cp.sum_squares(TREND - w) + cp.norm1(cp.convolve(np.array([1.0, -2, 1]), w)),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_sparse_constant_stays_sparse(name):
    game = rl.play(rl.IOL(rl.Space(N), eta=1), [LARGE[name]])
    assert game.comparator_loss == pytest.approx(minimum(LARGE[name], N), rel=1e-5)
    assert game.comparator_gap <= 1e-6 * game.comparator_loss
    formula = game.sequence.source.formula(0, N)
    constants = [step.node.value for step in formula.structure.steps[1:] if not (step.args or step.is_parameter)]
    assert formula.parameters.size + sum(np.size(constant) for constant in constants) < 10 * N


@pytest.mark.parametrize("A", [normal(300, 250), second_differences(300), sp.eye_array(2500)], ids=lambda A: A.shape)
def test_the_derived_constant_of_a_large_matrix_is_its_spectral_norm(A):
    spectral = 1.0 if A.shape[0] > 1000 else np.linalg.norm(A.toarray() if sp.issparse(A) else A, 2)
    L = rl.losses.Custom(lambda w: cp.norm(A @ w - 1)).lipschitz(rl.Ball(A.shape[1]))[0]
    assert spectral <= L <= 1.001 * spectral


def test_a_wrong_value_is_refused_and_not_played(monkeypatch):
    monkeypatch.setitem(rewrites.REWRITES, "conj", lambda node: 1.001 * node.args[0])
    with pytest.raises(rl.InputError, match=r"round 1.*misread.*value"):
        rl.play(rl.MirrorDescent(rl.Ball(17), eta=1), [lambda w: cp.norm(cp.conj(w) - 0.1)])


def test_a_wrong_subgradient_is_refused_and_not_played(monkeypatch):
    monkeypatch.setitem(atoms.SLOPES, "exp", lambda node, x: 1.1 * np.exp(x))
    with pytest.raises(rl.InputError, match=r"round 1.*misread.*subgradient"):
        rl.play(rl.MirrorDescent(rl.Ball(19), eta=1), [lambda w: cp.sum(cp.exp(w))])


def test_a_start_outside_the_domain_names_the_way_out():
    with pytest.raises(rl.InputError, match=r"round 1.*pass a start"):
        rl.play(rl.IOL(rl.Box(2), eta=0.1), [lambda w: -cp.sum(cp.log(w))])


def test_a_method_of_a_row_keeps_its_numpy_meaning():
    X, w = np.vstack([[1.0, 2, 2, 3], normal(20, 4)]), np.array([0.3, -0.2])  # The first row is its own transpose.
    losses = rl.losses.Custom(lambda w, x: cp.sum_squares(x.reshape((2, 2)) @ w - 1), x=X)
    assert losses.values(w) == pytest.approx(((X.reshape(-1, 2, 2) @ w - 1) ** 2).sum(axis=1))


def test_indices_that_compare_equal_do_not_share_a_structure():
    def total(key):
        return rl.losses.Custom(lambda w: cp.sum(cp.reshape(w, (2, 2), order="C")[key])).value([1, 10, 100, 1000])

    keys = [[1, 0], [np.True_, np.False_], ([0, 1], [1, 0]), [[0, 1], [1, 0]]]
    assert list(map(total, keys)) == [np.array([[1, 10], [100, 1000]])[key].sum() for key in keys]


def test_a_small_real_row_outlives_a_row_of_rounding_errors():
    assert rl.losses.Custom(lambda w: cp.quad_form(w, np.diag([1e15, 1, -1e-20]))).value([0, 5, 0]) == pytest.approx(25)
    with pytest.raises(rl.NotConvexError):
        rl.losses.Custom(lambda w: cp.quad_form(w, np.diag([1e15, -1]))).value([0, 5])


def test_a_term_of_weight_zero_keeps_its_domain_in_a_set():
    domain = rl.ConvexSet(2, lambda w: [0 * cp.log(w[0] - 1) + w[1] <= 3])
    assert rl.Oracle().solve(rl.Subproblem(domain, [0, -9], a=1)).point == pytest.approx([1, 3], abs=1e-6)


def test_a_misreading_is_caught_in_a_narrow_domain_and_in_a_set(monkeypatch):
    monkeypatch.setitem(rewrites.REWRITES, "conj", lambda node: 1.001 * node.args[0])
    with pytest.raises(rl.InputError, match="misread"):
        rl.play(rl.IOL(rl.Box(23, 1.2, 1.8), eta=1), [lambda w: -cp.sum(cp.log(cp.conj(w) - 1.1) + cp.log(1.9 - w))])
    with pytest.raises(rl.InputError, match=r"constraint 0.*misread"):
        rl.ConvexSet(23, lambda w: [cp.norm(cp.conj(w)) <= 1])
