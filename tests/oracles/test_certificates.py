"""true gap <= gaps <= delta, with a feasible point, on every route."""

import cvxpy as cp
import numpy as np
import pytest
import reference
import zoo
from hypothesis import example, given, settings
from hypothesis import strategies as st
from reference import FORMS, SETS, assert_certified, built_in, data, learner

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error::regretlab.AccuracyWarning")

LEARNERS = ["FTRL", "IOL", "RDA", "COMiD"]
SOLVERS = ["auto", "scs", "ecos", "clarabel"]
DELTAS = np.array([1e-1, 1e-3, 1e-5, 1e-8])


def play_and_check(name, solver, region, losses, form, X, y, deltas=DELTAS, terms=None, **options):
    game = rl.play(learner(name, region.domain, **options), losses, oracle=rl.Oracle(solver, deltas))
    assert_certified(name, game, region, lambda w, s: form(w, X[s], y[s]), **(terms or {}))
    return game


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    ("shape", "kind"), [(shape, kind) for shape in SETS for kind in FORMS if kind != "LogWealth" or shape == "simplex"]
)
def test_built_in_structure(name, shape, kind):
    X, y = data(kind, len(DELTAS))
    for turn, solver in enumerate(SOLVERS):
        play_and_check(name, solver, SETS[shape], built_in(kind, X, y), FORMS[kind], X, y, np.roll(DELTAS, turn))


@pytest.mark.parametrize("shape", zoo.SETS)
@pytest.mark.parametrize("kind", zoo.LOSSES)
def test_users_own_losses_and_sets(kind, shape):
    X, y = data(kind, 3)
    losses, offset = rl.losses.Custom(zoo.LOSSES[kind], x=X, y=y), list(zoo.SETS).index(shape)
    for turn, name in enumerate(LEARNERS):
        solver, deltas = SOLVERS[(turn + offset) % 4], np.roll([1e-2, 1e-5, 1e-8], turn)
        play_and_check(name, solver, zoo.SETS[shape], losses, zoo.LOSSES[kind], X, y, deltas)


Q = np.eye(4) + 0.3
REGULARIZERS = {
    "entropy": (rl.Entropy(), "simplex", lambda w: -cp.sum(cp.entr(w)), lambda w: 1 + np.log(w)),
    "log barrier": (rl.LogBarrier(), "simplex", lambda w: -cp.sum(cp.log(w)), lambda w: -1 / w),
    "tsallis": (rl.Tsallis(0.5), "simplex", lambda w: 2 - 2 * cp.sum(cp.sqrt(w)), lambda w: -(w**-0.5)),
    "p-norm": (
        rl.PNorm(1.5),
        "l1ball",
        lambda w: cp.pnorm(w, 1.5) ** 2,
        lambda w: 2 * np.sign(w) * np.sqrt(abs(w) * np.linalg.norm(w, 1.5)),
    ),
    "mahalanobis": (rl.Mahalanobis(Q), "space", lambda w: cp.quad_form(w, Q) / 2, lambda w: Q @ w),
    "quartic": (
        rl.Regularizer(lambda w: cp.sum(w**4 + w**2)),
        "polytope",
        lambda w: cp.sum(w**4 + w**2),
        lambda w: 4 * w**3 + 2 * w,
    ),
}


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("geometry", REGULARIZERS)
@pytest.mark.parametrize("kind", ["Absolute", "Logistic"])
def test_other_regularizers(name, geometry, kind):
    regularizer, shape, R, grad_R = REGULARIZERS[geometry]
    X, y = data(kind, 3)
    for solver in ("auto", SOLVERS[1 + LEARNERS.index(name) % 3]):
        terms, losses = {"R": R, "grad_R": grad_R}, built_in(kind, X, y)
        play_and_check(
            name, solver, SETS[shape], losses, FORMS[kind], X, y, [1e-2, 1e-7, 0], terms, regularizer=regularizer
        )


PENALTIES = [
    (rl.L1(0.3), lambda w: 0.3 * cp.norm1(w)),
    (rl.L1(0.1) + rl.L2(2), lambda w: 0.1 * cp.norm1(w) + cp.sum_squares(w)),
    (rl.Penalty(lambda w: cp.tv(w) / 4) + rl.L2(1), lambda w: cp.tv(w) / 4 + cp.sum_squares(w) / 2),
]


@settings(max_examples=100)
@example("FTRL", "auto", "ball", "Linear", PENALTIES[0], 1.0, 285)  # The two loops take turns on one history.
@given(
    st.sampled_from(LEARNERS),
    st.sampled_from(SOLVERS[:1] * 3 + SOLVERS),
    st.sampled_from(list(SETS)),
    st.sampled_from(list(FORMS)[:-1]),
    st.sampled_from(PENALTIES),
    st.floats(0.01, 3),
    st.integers(0, 10**6),
)
def test_penalties_rates_and_data(name, solver, shape, kind, penalty, rate, seed):
    X, y = data(kind, 3, seed)
    deltas, terms = np.random.default_rng(seed).choice([0, 1e-7, 1e-4, 1e-2], 3), {"r": penalty[1]}
    options = {"penalty": penalty[0], "rate": rate}
    play_and_check(name, solver, SETS[shape], built_in(kind, X, y), FORMS[kind], X, y, deltas, terms, **options)


@pytest.mark.parametrize("name", ["FTRL", "IOL"])
@pytest.mark.parametrize("shape", ["ball", "polytope", "space"])
@pytest.mark.parametrize("kind", ["Hinge", "Logistic"])
def test_black_boxes(name, shape, kind):
    X, y = data(kind, len(DELTAS))
    known = built_in(kind, X, y)
    losses = rl.losses.BlackBox(lambda w, t: (known[t - 1].value(w), known[t - 1].subgradient(w)), len(X))
    play_and_check(name, "auto", SETS[shape], losses, FORMS[kind], X, y)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("spend", [None, "random"])
@pytest.mark.parametrize("geometry", ["entropy", "p-norm"])
def test_the_residual_bounds_every_comparator(solver, spend, geometry):
    regularizer, shape, _, grad_R = REGULARIZERS[geometry]
    X, y = data("Absolute", 3)
    oracle = rl.Oracle(solver, [1e-2, 1e-4, 0], spend)
    game = rl.play(learner("IOL", SETS[shape].domain, regularizer=regularizer), rl.losses.Absolute(X, y), oracle=oracle)
    assert game.residuals[-1] < 1e-3
    for t in range(1, 4):
        w, last = game.iterates[t], game.iterates[t - 1]

        def without_divergence(u, t=t, w=w, last=last):
            """f(u) - D_R(u, w), up to a constant."""
            return 0.5 * cp.abs(X[t - 1] @ u - y[t - 1]) + (grad_R(w) - grad_R(last)) @ u

        assert reference.true_gap(without_divergence, SETS[shape], w) <= game.residuals[t - 1] + 2e-14


def test_the_reference_notices_a_false_certificate():
    X, y = data("Hinge", 4)
    game = rl.play(
        learner("IOL", SETS["ball"].domain), rl.losses.Hinge(X, y), oracle=rl.Oracle(delta=1e-6, spend="random")
    )
    vars(game)["gaps"] = game.gaps / 2
    with pytest.raises(AssertionError):
        assert_certified("IOL", game, SETS["ball"], lambda w, s: FORMS["Hinge"](w, X[s], y[s]))


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize(
    "form",
    [
        lambda w, x, y: np.maximum(x, 0) @ cp.abs(w - 1),
        lambda w, x, y: -np.eye(4)[np.argmax(x)] @ cp.log(w + 2),
        lambda w, x, y: cp.pos(cp.norm(w, 3) - 0.6) + x @ w,
    ],
)
def test_cones_that_carry_no_weight(solver, form):
    X, y = data("", 2)
    play_and_check("IOL", solver, SETS["ball"], rl.losses.Custom(form, x=X, y=y), form, X, y, [1e-3, 0], rate=0.2)


@pytest.mark.parametrize(
    "constraints",
    [
        lambda w: [cp.norm(w, 3) <= 1],  # Slack in the first rounds.
        lambda w: [cp.sum(cp.power(w + 0.1, 3)) <= 1],  # The answers are on the edge of the atom's domain.
    ],
)
def test_slack_constraints_and_implied_ones(constraints):
    X, y = data("Absolute", 4)
    domain = rl.ConvexSet(4, constraints)
    game = rl.play(rl.IOL(domain, eta=0.3), rl.losses.Absolute(X, y))
    for t in range(1, 5):
        objective = reference.update_objective("IOL", game, t, lambda w, s: FORMS["Absolute"](w, X[s], y[s]))
        w = cp.Variable(4)
        least = cp.Problem(cp.Minimize(objective(w)), constraints(w)).solve(cp.CLARABEL)
        assert objective(cp.Constant(game.iterates[t])).value == pytest.approx(least, abs=1e-6)
        assert domain.contains(game.iterates[t])


def test_a_p_norm_near_one_is_certified_on_a_bounded_set():
    losses = built_in("Logistic", *data("Logistic", 6, dim=12))
    assert rl.play(rl.IOL(rl.L1Ball(12), eta=1, regularizer=rl.PNorm(1.1)), losses).gaps.max() <= 1e-8
