import itertools

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax

import regretlab as rl
from regretlab.convex.losses import BlackBox, Custom

BALL, SIMPLEX, GRID = rl.Ball(3), rl.Simplex(3), rl.FiniteSet([-1, 0, 2])
SETS = [
    BALL,
    SIMPLEX,
    rl.Space(3),
    rl.Box(3, 1e3, 1e3 + 1e-3),
    rl.Ball(3, 0),
    rl.ConvexSet(3, lambda w: [cp.norm(w) <= 2, cp.sum(w) == 1]),
]


@pytest.mark.parametrize("domain", SETS, ids=repr)
@settings(max_examples=5)
@given(seed=st.integers(0, 999), scale=st.sampled_from([1e-4, 1, 1e4]))
def test_right_losses_pass(domain, seed, scale):
    rng = np.random.default_rng(seed)
    X, y = scale * rng.normal(size=(2, 3)), np.array([1, -1])
    losses = [
        rl.losses.Linear(X),
        rl.losses.Quadratic(X, 3),
        *(kind(X, y) for kind in (rl.losses.Squared, rl.losses.Hinge, rl.losses.Logistic, rl.losses.Huber)),
        Custom(lambda w, x: cp.norm1(w - x) + cp.sum_squares(w), x=X, strong_convexity=2),
        BlackBox(lambda w, t: (logsumexp(X @ w), softmax(X @ w) @ X), 1, lipschitz=np.linalg.norm(X, axis=1).max()),
    ]
    assert rl.check_loss(losses, domain, seed=seed) is None


def test_a_loss_may_be_infinite_or_steep_at_an_edge():
    losses = [rl.losses.LogWealth([1, 0, 0]), lambda w: -cp.sum(cp.sqrt(w)), lambda w: -cp.log(w[0] - 0.2)]
    assert rl.check_loss(losses, SIMPLEX) is None


def test_single_precision_needs_its_tolerance():
    losses = BlackBox(lambda w, t: (np.float32(abs(w - 2).sum()), np.sign(w - 2)), 1)
    rl.check_loss(losses, BALL, tolerance=1e-5)
    with pytest.raises(rl.InputError):
        rl.check_loss(losses, BALL)


def square(w, t):
    return w @ w, 2 * w


def drifting():
    calls = itertools.count()
    return BlackBox(lambda w, t: (w @ w + next(calls), 2 * w), 1)


@pytest.mark.parametrize(
    ("losses", "error", "message"),
    [
        (BlackBox(lambda w, t: (np.cos(3 * w[0]), [-3 * np.sin(3 * w[0]), 0, 0]), 1), rl.NotConvexError, "chord"),
        (lambda w: cp.sqrt(w[0] + 2), rl.NotConvexError, "DCP"),
        (BlackBox(lambda w, t: (w @ w, 2 * w if t < 9 else -2 * w), 9), rl.InputError, "round 9: .* not a subgradient"),
        (BlackBox(lambda w, t: (w @ w, 1.98 * w), 1), rl.InputError, "not a subgradient"),
        (BlackBox(lambda w, t: (abs(w[0]), [np.sign(w[0]) or 2, 0, 0]), 1), rl.InputError, r"subgradient at \[0. 0. 0"),
        (BlackBox(lambda w, t: (w @ w, None), 1), rl.NoSubgradientError, "no finite subgradient"),
        (BlackBox(lambda w, t: ((w @ w) ** 0.5, w / (w @ w) ** 0.5), 1), rl.NoSubgradientError, r"at \[0. 0. 0"),
        (BlackBox(lambda w, t: (w @ w, w[:2]), 1), rl.InputError, "size 3"),
        (BlackBox(lambda w, t: w @ w, 1), rl.InputError, "a number and a subgradient"),
        (BlackBox(lambda w, t: (np.nan, w), 1), rl.InputError, "nan"),
        (cp.abs, rl.InputError, "scalar"),
        (lambda w: -cp.log(w[0] - 5), rl.InputError, "infinite at every point"),
        (drifting(), rl.InputError, "two different values"),
        (BlackBox(square, 1, lipschitz=1.9), rl.InputError, "lipschitz is 1.9, but .* length 2 "),
        (BlackBox(square, 1, strong_convexity=2.1), rl.InputError, "strong_convexity is 2.1, but .* at most 2 "),
        (rl.losses.Linear([1, 2]), rl.InputError, "dimension 2"),
        ([], rl.InputError, "empty"),
    ],
)
def test_each_fault_of_a_loss_is_named(losses, error, message):
    with pytest.raises(error, match=message):
        rl.check_loss(losses, BALL)


def test_constants_are_judged_in_the_regularizers_norm():
    losses = Custom(cp.sum, lipschitz=1)
    rl.check_loss(losses, SIMPLEX, regularizer=rl.Entropy())
    with pytest.raises(rl.InputError, match=r"length 1\.73205"):
        rl.check_loss(losses, SIMPLEX)


def test_on_a_finite_set_only_the_values_count():
    rl.check_loss(BlackBox(lambda w, t: (-abs(w[0]), None), 2, lipschitz=1), GRID)
    with pytest.raises(rl.InputError, match="rises with slope"):
        rl.check_loss(BlackBox(lambda w, t: (-abs(w[0]), None), 2, lipschitz=0.9), GRID)


class AdaGrad(rl.Learner):
    def pose(self, round):
        round.state["squares"] = round.state.get("squares", 1e-8) + round.gradient**2
        R = rl.Mahalanobis(np.diag(np.sqrt(round.state["squares"])))
        return rl.Subproblem(self.domain, round.gradient - R.gradient(round.point), a=1, regularizer=R)


@pytest.mark.parametrize(
    "learner",
    [
        AdaGrad(BALL),
        rl.FTL(BALL),
        rl.MirrorDescent(rl.Space(3), eta=5),
        rl.FTRL(rl.Space(3), eta=1, weights="each"),
        rl.RDA(BALL, penalty=rl.L1(10)),
        rl.IOL(SETS[-1]),
        rl.MixedBregmanFTRL(SIMPLEX, regularizer=rl.Entropy(), two_step=True),
        rl.Batched(AdaGrad(BALL)),
        rl.RandomizedHedge(GRID),
    ],
    ids=repr,
)
def test_right_learners_pass(learner):
    assert rl.check_learner(learner) is None


def test_a_learner_can_be_checked_on_the_losses_it_is_meant_for():
    losses = BlackBox(lambda w, t: (np.cos(w[0] + t), None), 5)
    rl.check_learner(rl.RandomizedHedge(GRID, eta=1), losses)
    with pytest.raises(rl.NoSubgradientError, match="round 1"):
        rl.check_learner(AdaGrad(rl.Ball(1)), losses)


def step(self, round, direction):
    return rl.Subproblem(self.domain, 0.1 * direction - round.point, a=1)


def remembers_on_self(self, round):
    self.total = getattr(self, "total", 0) + round.gradient
    return step(self, round, self.total)


def remembers_in_a_shared_list(self, round, seen=[]):  # noqa: B006
    seen.append(round.gradient)
    return step(self, round, sum(seen))


def changes(name):
    def pose(self, round):
        (round.loss.X if name == "loss" else getattr(round, name))[:] += 0.01
        return step(self, round, round.gradient)

    return pose


def stores(name, value):
    def pose(self, round):
        round.state[name] = value
        return step(self, round, round.gradient)

    return pose


@pytest.mark.parametrize(
    ("pose", "message"),
    [
        (remembers_on_self, "round 2: .*keep memory in round.state"),
        (remembers_in_a_shared_list, "round 1: .*keep memory in round.state"),
        (lambda self, round: step(self, round, np.random.default_rng().random(3)), "seed randomness"),
        (lambda self, round: np.random.default_rng().random(3) / 2, "seed randomness"),
        *((changes(name), f"changed round.{name} in place") for name in ("point", "mirror", "gradient")),
        (changes("loss"), "round 1: .*read-only"),
        *((stores("seen", value), r"round.state\['seen'\]") for value in ([1.0], {"inner": None}, None, "a", np.nan)),
        (stores(1, 1.0), r"round.state\[1\]"),
        (lambda self, round: step(self, round, -round.gradient), "sign"),
        (lambda self, round: None, "return missing"),
        (lambda self, round: round.point - 5 * round.gradient, "outside the set"),
        (lambda self, round: rl.Subproblem(rl.Space(3), 5 * round.gradient, a=1), "outside its set"),
        (lambda self, round: rl.Subproblem(self.domain, round.gradient[:2], a=1), "theta has size 2"),
        (lambda self, round: rl.Subproblem(self.domain, round.gradient, a=-1), "a must be"),
        (lambda self, round: "left", "the learner's point"),
        (lambda self, round: self.rate(round.t), "pass eta"),
        (lambda self, round: round.state["total"], "round 1: pose raised KeyError"),
    ],
)
def test_each_fault_of_a_learner_is_named(pose, message):
    with pytest.raises(rl.InputError, match=message):
        rl.check_learner(type("Mine", (rl.Learner,), {"pose": pose})(BALL))


def test_a_learner_must_be_built_properly():
    class Forgetful(AdaGrad):
        def __init__(self, domain):
            self.domain = domain

    class Outside(AdaGrad):
        def first_point(self):
            return np.ones(3)

    for learner, message in [(Forgetful(BALL), "super"), (AdaGrad, "class AdaGrad"), (Outside(BALL), "outside")]:
        with pytest.raises(rl.InputError, match=message):
            rl.check_learner(learner)
