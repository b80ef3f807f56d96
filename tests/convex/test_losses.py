"""Values, subgradients and constants of losses, sets and regularizers."""

import pickle

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
import zoo
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import DIM, FORMS, SETS, built_in, data, learner

import regretlab as rl
from regretlab.convex.norms import Norm
from regretlab.convex.vectors import exponentiate
from regretlab.oracles.bounding import bounding_set
from regretlab.oracles.constants import diameter, modulus

M = np.random.default_rng(3).normal(size=(3, DIM))


def square(w):
    return cp.reshape(w, (2, 2), order="F")


ATOMS = {
    "cvar": lambda w: cp.cvar(w, 0.5),
    "dotsort": lambda w: cp.dotsort(w, np.array([3.0, 1, 0.5])),
    "sigma_max": lambda w: cp.sigma_max(square(w)),
    "ptp": lambda w: cp.ptp(w),
    "std": lambda w: cp.std(w),
    "tv": lambda w: cp.tv(w),
    "mixed norm": lambda w: cp.mixed_norm(square(w), 2, 1),
    "max by rows": lambda w: cp.sum(cp.max(square(w), axis=1)),
    "norm_inf by rows": lambda w: cp.sum(cp.norm_inf(square(w), axis=0)),
    "norm1 by rows": lambda w: cp.max(cp.norm1(square(w), axis=0)),
    "log-sum-exp by rows": lambda w: cp.sum(cp.log_sum_exp(square(w), axis=1)),
    "sum_smallest": lambda w: -cp.sum_smallest(w, 2),
    "min": lambda w: -cp.min(M @ w) - cp.sum(cp.minimum(w, 0, w[0])),
    "eigenvalue sum": lambda w: cp.lambda_sum_largest(zoo.pencil(w), 2),
    "log_det": lambda w: -cp.log_det(9 * np.eye(3) + zoo.pencil(w)),
    "matrix product": lambda w: cp.sum_squares(M[:, :2] @ square(w) @ M[:2] - 1) + cp.abs(w @ M.T @ M[:, 0]),
    "vector times matrix": lambda w: cp.norm1(M[0, :2] @ square(w)) + cp.norm1(square(w) @ M[1, :2]),
    "broadcast": lambda w: cp.sum(cp.pos(M + cp.reshape(w, (1, DIM), order="F"))),
    "stacks": lambda w: cp.norm(cp.hstack([w[[2, 0]], 1, cp.cumsum(w)])) + cp.max(cp.vstack([w, M[0]])),
    "quad_over_lin": lambda w: cp.quad_over_lin(w[1:], w[0] + 3) + cp.quad_over_lin(w, 2),
    "harmonic mean": lambda w: -cp.harmonic_mean(w + 3),
    "nested": lambda w: cp.norm(cp.pos(w)) ** 2 + cp.exp(cp.abs(w[0])) + cp.scalene(w[1], 2, 3),
    "rel_entr": lambda w: cp.sum(cp.rel_entr(w[:2] + 3, w[2:] + 3)) + cp.xexp(cp.abs(w[0])),
    "convolve": lambda w: cp.norm1(cp.convolve(np.array([1.0, -2]), w)),
}
FUNCTIONS = ATOMS | {name: lambda w, f=f: f(w, np.array([1.0, 0, -1, 1]), 1.0) for name, f in zoo.LOSSES.items()}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_custom_values_and_subgradients(name):
    rng, loss = np.random.default_rng(0), rl.losses.Custom(FUNCTIONS[name])
    # Points on a coarse grid land on kinks and ties.
    points = np.vstack([np.zeros(DIM), [1, 0, -1, 1], rng.integers(-1, 2, (8, DIM)), rng.uniform(-1, 1, (2, DIM))])
    for w in points:
        assert loss.value(w) == pytest.approx(FUNCTIONS[name](cp.Constant(w)).value, abs=1e-12)
        slope = loss.subgradient(w)
        for step in np.vstack([scale * rng.uniform(-1, 1, (12, DIM)) for scale in (1e-3, 0.5)]):
            assert loss.value(w + step) >= loss.value(w) + slope @ step - 1e-9


@pytest.mark.parametrize("name", ATOMS)
def test_every_atom_is_certified(name):
    found = rl.Oracle().solve(rl.Subproblem(rl.Ball(DIM), M[0], a=1, losses=rl.losses.Custom(ATOMS[name])))
    w = cp.Variable(DIM)
    best = cp.Problem(cp.Minimize(M[0] @ w + cp.sum_squares(w) / 2 + ATOMS[name](w)), [cp.norm(w) <= 1]).solve(
        cp.CLARABEL
    )
    assert found.gap <= 1e-8
    assert M[0] @ found.point + found.point @ found.point / 2 + ATOMS[name](found.point).value == pytest.approx(
        best, abs=1e-6
    )


def test_the_edge_of_a_domain():
    edge = np.array([0.0, 1])
    assert rl.losses.Custom(lambda w: cp.sum(cp.power(w, 1.5))).subgradient(edge) == pytest.approx([0, 1.5])
    assert rl.losses.Custom(lambda w: -cp.entr(np.zeros(2) @ w)).subgradient(edge).tolist() == [0, 0]
    assert rl.losses.Custom(lambda w: cp.inv_pos(w[0] - 1)).value(edge) == np.inf
    losses = [lambda w: w[0], lambda w: -cp.sum(cp.entr(w))]
    with pytest.raises(rl.NoSubgradientError, match="round 2"):
        rl.play(rl.COMiD(rl.Simplex(2), eta=9), losses)
    assert rl.play(rl.IOL(rl.Simplex(2), eta=9), losses).iterates[-1].min() > 0.4


def test_an_implicit_step_may_end_on_the_edge_of_a_domain():
    losses = [lambda w: cp.power(w[0], 1.5) + 5 * w[0]]
    game = rl.play(rl.IOL(rl.Box(1), eta=1, start=[0.5]), losses, oracle=rl.Oracle("scs"))
    assert 0 <= game.iterates[1, 0] <= game.gaps[0] <= 1e-8


@pytest.mark.parametrize("name", ["FTRL", "IOL", "RDA", "COMiD"])
@pytest.mark.parametrize("kind", FORMS)
def test_copies_of_a_built_in_give_its_game(name, kind):
    X, y = data(kind, 5)
    known, player = built_in(kind, X, y), learner(name, rl.Simplex(DIM))
    game = rl.play(player, known)
    opaque = rl.losses.BlackBox(lambda w, t: (known[t - 1].value(w), known[t - 1].subgradient(w)), 5)
    for losses in rl.losses.Custom(FORMS[kind], x=X, y=y), opaque:
        copy = rl.play(player, losses)
        # A gap moves a point by at most sqrt(2 gap), and later rounds do not amplify that here.
        allowed = np.sqrt(2 * copy.gaps).sum() + np.sqrt(2 * game.gaps).sum()
        assert copy.gaps.max() <= 1e-8
        assert abs(copy.iterates - game.iterates).max() <= allowed
        if name == "IOL":
            assert abs(copy.comparator_loss - game.comparator_loss) <= copy.comparator_gap + game.comparator_gap <= 1e-8


def test_a_black_box_that_is_not_convex_is_reported_with_two_points():
    losses = rl.losses.BlackBox(lambda w, t: (w[0] - w[0] ** 2, 1 - 2 * w), 1)
    with pytest.raises(rl.NotConvexError, match=r"round 1.*between the points \[.*\] and \[.*\]"):
        rl.play(rl.IOL(rl.Box(1), eta=1), losses)


def test_losses_index_and_slice_like_lists():
    X, y = data("Absolute", 6)
    known, w = rl.losses.Absolute(X, y), np.ones(DIM)
    custom, expected = rl.losses.Custom(FORMS["Absolute"], x=X, y=y), abs(X @ w - y).tolist()
    for losses in known, custom, rl.losses.as_losses([known[:2], custom[2], custom[3], known[4:]]):
        assert [loss.value(w) for loss in losses] == pytest.approx(expected)
        assert losses[-2].value(w) == pytest.approx(expected[-2])
        for part in slice(1, 5), slice(None, None, -2), slice(-3, None):
            assert losses[part].values(w) == pytest.approx(expected[part])
        with pytest.raises(IndexError):
            losses[6]


def test_later_changes_to_the_callers_arrays_reach_no_game():
    X, y = data("Squared", 4)
    games = [
        rl.play(rl.COMiD(rl.Ball(DIM), eta=1), losses)
        for losses in (rl.losses.Squared(X, y), rl.losses.Custom(FORMS["Squared"], x=X, y=y))
    ]
    expected = rl.play(rl.COMiD(rl.Ball(DIM), eta=1), rl.losses.Squared(X, y)).regret
    X[:], y[:] = 0, 0
    assert [game.regret for game in games] == pytest.approx([expected] * 2, abs=1e-8)


def absolute(w, x):
    return cp.abs(x @ w)


def test_no_cvxpy_object_is_pickled():
    losses = rl.losses.Custom(absolute, x=M)
    assert losses.value(np.ones(DIM)) == pickle.loads(pickle.dumps(losses)).value(np.ones(DIM))
    assert b"cvxpy" not in pickle.dumps(losses)


NORMS = [Norm(2), Norm(1), Norm(1.5), rl.Mahalanobis(M.T @ M + np.eye(DIM)).norm]


def points_of(domain, seed, count=30):
    pulls = np.random.default_rng(seed).normal(size=(count, DIM)) * np.logspace(-1, 2, count)[:, None]
    return np.array([rl.Oracle().solve(rl.Subproblem(domain, pull, a=1)).point for pull in pulls])


@settings(max_examples=60)
@given(st.sampled_from(list(SETS)[:-1]), st.sampled_from(list(FORMS)[:-1]), st.sampled_from(NORMS), st.integers(0, 99))
def test_constants_are_upper_bounds(shape, kind, norm, seed):
    domain, losses = SETS[shape].domain, built_in(kind, *data(kind, 5, seed))
    W, box, penalty = points_of(domain, seed), bounding_set(domain), rl.L1(0.3) + rl.L2(2)
    assert max(norm(W - w).max() for w in W) <= diameter(domain, norm) + 1e-12
    assert (np.max([norm.dual(losses.subgradients(w)) for w in W], axis=0) <= losses.lipschitz(box, norm) + 1e-12).all()
    assert norm.dual(penalty.subgradient(W)).max() <= penalty.lipschitz(box, norm) + 1e-12
    bend = losses.values(W[0]) - losses.values(W[-1]) - losses.subgradients(W[-1]) @ (W[0] - W[-1])
    assert (bend >= losses.curvature(DIM, norm) / 2 * norm(W[0] - W[-1]) ** 2 - 1e-12).all()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_derived_constants_of_expressions_are_upper_bounds(name):
    loss = rl.losses.Custom(FUNCTIONS[name])
    for domain, norm in zip([rl.Ball(DIM), rl.Simplex(DIM), rl.Box(DIM), rl.L1Ball(DIM)], NORMS, strict=True):
        steepest = max(norm.dual(loss.subgradient(w)) for w in points_of(domain, 0, 12))
        assert steepest <= loss.lipschitz(domain, norm)[0] + 1e-12


@pytest.mark.parametrize("kind", list(FORMS))
def test_a_custom_copy_has_the_built_ins_constant(kind):
    X, y = data(kind, 5)
    domain = rl.Simplex(DIM) if kind == "LogWealth" else rl.Ball(DIM, 3)
    assert rl.losses.Custom(FORMS[kind], x=X, y=y).lipschitz(domain) == pytest.approx(
        built_in(kind, X, y).lipschitz(domain)
    )


def test_constants_with_closed_forms():
    assert [rl.Simplex(3).diameter(Norm(p)) for p in (1, 2)] == pytest.approx([2, 2**0.5])
    assert rl.Ball(4, 3).diameter(Norm(1)) == pytest.approx(12)
    assert rl.losses.LogWealth([1, 4]).lipschitz(rl.Simplex(2), Norm(1)) == pytest.approx(4)
    assert rl.losses.Squared([3, 4], 1).lipschitz(rl.Ball(2)) == pytest.approx(30)
    assert rl.Entropy().farthest(rl.Simplex(5), np.full(5, 0.2)) == pytest.approx(np.log(5))
    triangle = bounding_set(rl.Polytope([[-1, 0], [0, -1], [1, 2]], [0, 0, 2]))
    assert np.array(triangle.limits()) == pytest.approx(np.array([[0, 0], [2, 1]]), abs=1e-8)


@pytest.mark.parametrize(
    "regularizer",
    [
        rl.Euclidean(),
        rl.Entropy(),
        rl.LogBarrier(),
        rl.Tsallis(0.3),
        rl.PNorm(1.2),
        rl.Mahalanobis(M.T @ M + np.eye(DIM)),
    ],
    ids=repr,
)
@pytest.mark.parametrize("domain", [rl.Simplex(DIM), rl.Box(DIM, 0.1, 3)], ids=repr)
def test_regularizers_keep_their_promises(regularizer, domain):
    W = 0.99 * points_of(domain, 0) + 0.01 / DIM
    u, gradients = W[0], regularizer.gradient(W)
    assert regularizer.value(W) == pytest.approx([regularizer.expression(cp.Constant(w)).value for w in W])
    assert regularizer.inverse_gradient(gradients) == pytest.approx(W)
    assert regularizer.divergence(W, u) == pytest.approx(
        regularizer.value(W) - regularizer.value(u) - (W - u) @ gradients[0]
    )
    assert (
        regularizer.divergence(W, u) >= modulus(regularizer, domain) / 2 * regularizer.norm(W - u) ** 2 - 1e-12
    ).all()
    assert regularizer.divergence(W, u).max() <= regularizer.farthest(domain, u)
    assert regularizer.value(W).max() <= regularizer.maximum(domain)
    assert regularizer.norm.dual(gradients).max() <= regularizer.steepest(domain)


def test_the_vectorised_exponential():
    exponents = -np.r_[0, np.geomspace(1e-12, 707, 20_000)]
    out = np.empty(len(exponents))
    exponentiate(exponents, out)
    assert abs(out / np.exp(exponents) - 1).max() <= 2**-51
    exponentiate(np.array([-750.0, -1e300, -np.inf]), out[:3])
    assert not out[:3].any()


@pytest.mark.parametrize(
    ("function", "value", "gradient"),
    [
        (lambda w: -cp.log1p(w[0]), np.log(2), [-2, 0, 0, 0]),
        (lambda w: -cp.log1p(3 * w[0]), np.inf, None),
        (lambda w: w[0] ** 6, 1 / 64, [-6 / 32, 0, 0, 0]),
        (lambda w: cp.sum(w**0), 4, [0, 0, 0, 0]),
        (lambda w: cp.sum(cp.huber(w, 0)), 0, [0, 0, 0, 0]),
        (lambda w: cp.sum_squares(square(w), axis=0) @ [1, 3], 13.25, [-1, 2, 0, 12]),
        (lambda w: cp.sum(cp.rel_entr([0, 1, 0, 0], w + 1)), -np.log(2), [0, -0.5, 0, 0]),
        (lambda w: cp.sum(cp.kl_div([0, 1, 0, 0], w + 1)), 5.5 - np.log(2), [1, 0.5, 1, 1]),
        (lambda w: cp.lambda_max(square(w)), np.inf, None),  # The matrix is not symmetric.
    ],
)
def test_atoms_with_awkward_domains(function, value, gradient):
    loss, w = rl.losses.Custom(function), [-0.5, 1, 0, 2]
    assert loss.value(w) == pytest.approx(value)
    assert gradient is None or loss.subgradient(w) == pytest.approx(gradient)


@pytest.mark.parametrize("kind", ["Hinge", "Absolute"])
@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_at_a_kink_the_gradients_are_those_that_were_used(kind, form):
    # On whole numbers, with this rate, x.w often lands within rounding of the kink.
    rng = np.random.default_rng(0)
    losses = built_in(kind, form(rng.integers(0, 2, (3000, 40))), rng.choice([-1, 1], 3000))
    game = rl.play(rl.MirrorDescent(rl.Space(40), eta=0.1), losses)
    assert abs(np.diff(game.iterates, axis=0) + 0.1 * game.gradients).max() < 1e-12


def test_a_new_penalty_reads_its_closure_anew():
    def function(w):
        return weight * cp.norm1(w)

    for weight in (0.1, 0.5):
        game = rl.play(rl.COMiD(rl.Box(1), eta=1, penalty=rl.Penalty(function)), rl.losses.Linear([-1]))
        assert game.iterates[1, 0] == pytest.approx(1 - weight, abs=1e-8)


def test_a_set_keeps_the_numbers_that_it_was_made_with():
    radius, parameter = np.array([3.0]), cp.Parameter(value=3.0)
    sets = [rl.ConvexSet(1, lambda w: [cp.abs(w) <= radius]), rl.ConvexSet(1, lambda w: [cp.abs(w) <= parameter])]
    radius[0] = parameter.value = 1
    for domain in sets:
        assert rl.play(rl.IOL(domain, eta=9), rl.losses.Linear([-1])).iterates[1, 0] == pytest.approx(3)


@pytest.mark.parametrize("kind", ["Hinge", "Absolute", "Logistic"])
def test_the_gap_covers_a_black_box_in_single_precision(kind):
    known = built_in(kind, *data(kind, 12))

    def single(w, t):
        w = w.astype(np.float32)
        return np.float32(known[t - 1].value(w)), known[t - 1].subgradient(w).astype(np.float32)

    with pytest.warns(rl.AccuracyWarning):
        game = rl.play(rl.IOL(rl.Ball(DIM), eta=1), rl.losses.BlackBox(single, 12))
    exact = rl.play(game.learner, known)
    assert abs(game.comparator_loss - exact.comparator_loss) <= game.comparator_gap < 1e-4
    assert game.gaps.max() < 1e-5


def test_a_mixed_list_keeps_each_gradient():
    losses = [rl.losses.Linear([1.0]), rl.losses.BlackBox(lambda w, t: (w @ w, 2 * w), 3)]
    assert rl.play(rl.COMiD(rl.Box(1), eta=0.25), losses).upto(2).gradients.tolist() == [[1], [-0.5]]


def test_the_logistic_loss_is_right_in_both_tails():
    z = np.r_[-np.geomspace(1e-9, 700, 999), np.geomspace(1e-9, 700, 999)]
    values = rl.losses.Logistic(z[:, None], np.ones(len(z))).values(np.ones(1))
    assert values == pytest.approx(np.logaddexp(0, -z), rel=2**-50, abs=0)


@pytest.mark.parametrize(
    "domain", [rl.Ball(2), rl.L1Ball(2), rl.Box(2), rl.Simplex(2), rl.FiniteSet(np.eye(2))], ids=repr
)
def test_no_set_contains_a_point_that_is_not_finite(domain):
    assert [domain.contains([first, 0]) for first in (1, np.inf, -np.inf, np.nan)] == [True, False, False, False]


@pytest.mark.parametrize("losses", [rl.losses.Quadratic(np.eye(3)), rl.losses.Squared(np.eye(3), [1, 2, 3])], ids=repr)
def test_a_point_of_another_size_is_not_broadcast(losses):
    for ask in (losses.value, losses.subgradient):
        with pytest.raises(rl.InputError, match="3 entries"):
            ask([1.0])


def test_an_empty_slice_of_mixed_losses_has_no_loss():
    mixed = rl.losses.as_losses([rl.losses.Linear([1, 2]), rl.losses.Quadratic([1, 2])])
    assert mixed[1:1].value([3, 4]) == 0


def test_averages_keep_what_is_known_of_their_losses():
    Z, learner = np.arange(8.0).reshape(4, 2) / 8, rl.FTRL(rl.Ball(2), eta=1)
    box = rl.losses.BlackBox(lambda w, t: ((w - Z[t - 1]) @ (w - Z[t - 1]) / 2, w - Z[t - 1]), rounds=4)
    exact, last = rl.losses.Averaged(rl.losses.Quadratic(Z), 2), rl.losses.Linear([1, 0])
    opaque = rl.play(learner, [rl.losses.Averaged(box, 2), last])
    assert opaque.iterates == pytest.approx(rl.play(learner, [exact, last]).iterates, abs=1e-3)
    with pytest.raises(rl.InputError, match="dimension 2"):
        rl.play(rl.FTL(rl.Ball(3)), exact)
    with pytest.raises(rl.InputError, match="size"):
        rl.losses.Averaged(box, 0)


@pytest.mark.parametrize(("name", "value"), [("norm", "inf"), ("norm", 0.5), ("maximum", np.nan)])
def test_a_regularizers_bad_constant_is_named(name, value):
    with pytest.raises(rl.InputError, match=name):
        rl.Regularizer(cp.sum_squares, **{name: value})
