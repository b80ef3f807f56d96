"""The learners against their textbook iterates, written in plain NumPy."""

import runpy
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq, lsq_linear
from scipy.special import expit, softmax

import regretlab as rl

T, DIM = 25, 3
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(T, DIM)), RNG.normal(size=T)
LABELS = np.sign(Y)
Q = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])
ROUNDS = np.arange(1, T + 1)
ETAS = {"constant": np.full(T, 0.4), "falling": 0.8 / np.sqrt(ROUNDS)}
rates = pytest.mark.parametrize("eta", ETAS.values(), ids=ETAS)


def onto_simplex(v):
    return np.maximum(v - brentq(lambda s: np.maximum(v - s, 0).sum() - 1, v.max() - 2, v.max(), xtol=1e-15), 0)


PROJECTIONS = {
    rl.Space(DIM): lambda v: v,
    rl.Ball(DIM, 0.5): lambda v: v / max(1, 2 * np.linalg.norm(v)),
    rl.Box(DIM, -0.2, 0.6): lambda v: np.clip(v, -0.2, 0.6),
    rl.Simplex(DIM): onto_simplex,
    rl.L1Ball(DIM): lambda v: v if abs(v).sum() <= 1 else np.sign(v) * onto_simplex(abs(v)),
}
sets = pytest.mark.parametrize("domain", PROJECTIONS, ids=repr)

# Each loss with its gradient in round k + 1.
GRADIENTS = {
    "linear": (rl.losses.Linear(X), lambda k, w: X[k]),
    "quadratic": (rl.losses.Quadratic(X, 0.5), lambda k, w: 0.5 * (w - X[k])),
    "absolute": (rl.losses.Absolute(X, Y), lambda k, w: np.sign(X[k] @ w - Y[k]) * X[k]),
    "huber": (rl.losses.Huber(X, Y, 0.7), lambda k, w: np.clip(X[k] @ w - Y[k], -0.7, 0.7) * X[k]),
    "logistic": (rl.losses.Logistic(X, LABELS), lambda k, w: -LABELS[k] * expit(-LABELS[k] * X[k] @ w) * X[k]),
}
LOGISTIC, logistic_gradient = GRADIENTS["logistic"]


def shrink(v, amount):
    return np.sign(v) * np.maximum(abs(v) - amount, 0)


def stepping(start, step, rounds=T):
    """The iterates of w <- step(k, w)."""
    points = [np.asarray(start, dtype=float)]
    for k in range(rounds):
        points.append(step(k, points[-1]))
    return np.array(points)


def averaging(start, gradient, leader):
    """The iterates of w <- leader(k, the gradients so far)."""
    seen = []
    return stepping(start, lambda k, w: seen.append(gradient(k, w)) or leader(k, np.array(seen)))


def agree(learner, losses, textbook, atol=1e-10, oracle=None):
    assert_allclose(rl.play(learner, losses, oracle=oracle).iterates, textbook, rtol=0, atol=atol)


@sets
def test_ftl_plays_the_projected_mean(domain):
    means = np.r_[np.zeros((1, DIM)), X.cumsum(axis=0) / ROUNDS[:, None]]
    agree(rl.FTL(domain), rl.losses.Quadratic(X, 3), list(map(PROJECTIONS[domain], means)))


def test_ftl_plays_the_best_expert_so_far():
    leaders = np.eye(DIM)[X.cumsum(axis=0).argmin(axis=1)]
    agree(rl.FTL(rl.Simplex(DIM)), rl.losses.Linear(X), [np.full(DIM, 1 / DIM), *leaders])


def test_ftl_counts_the_penalty_once_a_round():
    def ridge(k, w):
        return np.linalg.solve(X[: k + 1].T @ X[: k + 1] + 0.3 * (k + 1) * np.eye(DIM), Y[: k + 1] @ X[: k + 1])

    agree(rl.FTL(rl.Space(DIM), penalty=rl.L2(0.3)), rl.losses.Squared(X, Y), stepping(np.zeros(DIM), ridge), 1e-8)


@rates
@pytest.mark.parametrize("weights", ["whole", "each"])
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_ftrl_is_ridge_regression(eta, weights, solver):
    def ridge(k, w):
        weighted = X[: k + 1].T * (eta[k] if weights == "whole" else eta[: k + 1])
        return np.linalg.solve(weighted @ X[: k + 1] + np.eye(DIM), weighted @ Y[: k + 1])

    learner = rl.FTRL(rl.Space(DIM), eta=eta, weights=weights)
    # A gap of 1e-8 leaves a 1-strongly convex objective's minimiser open by sqrt(2e-8).
    atol = 1e-8 if solver == "auto" else 1.5e-4
    agree(learner, rl.losses.Squared(X, Y), stepping(np.zeros(DIM), ridge), atol, rl.Oracle(solver))


@rates
@pytest.mark.parametrize("weights", ["whole", "each"])
def test_ftrl_on_logistic_losses_is_stationary(eta, weights):
    game = rl.play(rl.FTRL(rl.Space(DIM), eta=eta, weights=weights), LOGISTIC)
    for k, w in enumerate(game.iterates[1:]):
        slope = w + sum(eta[k if weights == "whole" else s] * logistic_gradient(s, w) for s in range(k + 1))
        assert slope @ slope / 2 <= 1e-8


@sets
@rates
@pytest.mark.parametrize("weights", ["whole", "each"])
def test_linearised_ftrl_projects_the_weighted_gradient_sum(domain, eta, weights):
    def leader(k, seen):
        shares = np.full(k + 1, eta[k]) if weights == "whole" else eta[: k + 1]
        return PROJECTIONS[domain](-shares @ seen / (1 + 0.2 * shares.sum()))

    learner = rl.FTRL(domain, eta=eta, penalty=rl.L2(0.2), linearize=True, weights=weights)
    agree(learner, LOGISTIC, averaging(PROJECTIONS[domain](np.zeros(DIM)), logistic_gradient, leader))


@rates
@pytest.mark.parametrize("linearize", [False, True])
def test_entropic_ftrl_is_a_softmax(eta, linearize):
    learner = rl.FTRL(rl.Simplex(DIM), eta=eta, regularizer=rl.Entropy(), linearize=linearize)
    agree(learner, rl.losses.Linear(X), softmax(np.r_[np.zeros((1, DIM)), -eta[:, None] * X.cumsum(axis=0)], axis=1))


def test_ftrl_is_a_bregman_step_from_the_unconstrained_leader():
    """Section 4: w_{t+1} = argmin eta l_t(w) + D_phi(w, v_t), where v_t minimises phi = R + eta (past losses)."""
    eta = 0.4
    game = rl.play(rl.FTRL(rl.Box(DIM, -0.1, 0.1), eta=eta), rl.losses.Squared(X, Y))

    def step(k, centre):
        root = np.linalg.cholesky(np.eye(DIM) + eta * X[:k].T @ X[:k]).T
        A, b = np.r_[root, eta**0.5 * X[[k]]], np.r_[root @ centre, eta**0.5 * Y[k]]
        return lsq_linear(A, b, (-0.1, 0.1), method="bvls").x

    free = [np.linalg.solve(np.eye(DIM) + eta * X[:k].T @ X[:k], eta * Y[:k] @ X[:k]) for k in range(T)]
    assert_allclose(game.iterates[1:], [step(k, free[k]) for k in range(T)], atol=1e-8)
    assert abs(game.iterates[1:] - [step(k, game.iterates[k]) for k in range(T)]).max() > 0.01


def test_centred_on_the_played_point_the_bregman_step_is_not_ftrl():
    losses = rl.losses.Linear([[3], [-1]])
    assert rl.play(rl.FTRL(rl.Box(1), eta=1), losses).iterates[-1] == -1
    assert rl.play(rl.IOL(rl.Box(1), eta=1), losses).iterates[-1] == 0


@pytest.mark.parametrize("name", GRADIENTS)
@pytest.mark.parametrize(("beta", "l2"), [(np.zeros(T), 0.8), (np.sqrt(ROUNDS), 0), (np.sqrt(ROUNDS), 0.8)])
def test_rda_soft_thresholds_the_mean_gradient(name, beta, l2):
    losses, gradient = GRADIENTS[name]

    def leader(k, seen):
        return -shrink(seen.mean(axis=0), 0.1) / (l2 + beta[k] / (k + 1))

    textbook = averaging(np.zeros(DIM), gradient, leader)
    game = rl.play(rl.RDA(rl.Space(DIM), beta=beta, penalty=rl.L1(0.1) + rl.L2(l2)), losses)
    assert_allclose(game.iterates, textbook, atol=1e-10)
    assert_array_equal(game.iterates == 0, textbook == 0)
    assert_array_equal(game.etas, beta)


@sets
@rates
@pytest.mark.parametrize("name", GRADIENTS)
def test_mirror_descent_is_zinkevichs_projected_gradient(domain, eta, name):
    (losses, gradient), project = GRADIENTS[name], PROJECTIONS[domain]
    textbook = stepping(project(np.zeros(DIM)), lambda k, w: project(w - eta[k] * gradient(k, w)))
    agree(rl.MirrorDescent(domain, eta=eta), losses, textbook)


@settings(max_examples=25)
@given(seed=st.integers(0, 999), dim=st.integers(1, 6), eta=st.floats(0.01, 300))
def test_mirror_descent_with_entropy_is_hedge(seed, dim, eta):
    G = np.random.default_rng(seed).normal(size=(T, dim))
    learner = rl.MirrorDescent(rl.Simplex(dim), eta=eta, regularizer=rl.Entropy())
    agree(learner, rl.losses.Linear(G), softmax(-eta * np.r_[np.zeros((1, dim)), G.cumsum(axis=0)], axis=1))


@rates
@pytest.mark.parametrize("name", GRADIENTS)
def test_comid_is_fobos(eta, name):
    losses, gradient = GRADIENTS[name]
    textbook = stepping(np.zeros(DIM), lambda k, w: shrink(w - eta[k] * gradient(k, w), eta[k] * 0.2))
    agree(rl.COMiD(rl.Space(DIM), eta=eta, penalty=rl.L1(0.2)), losses, textbook)


def link(v, p):
    """The gradient of ||v||_p^2 / 2."""
    return np.sign(v) * abs(v) ** (p - 1) * np.linalg.norm(v, p) ** (2 - p) if v.any() else v


# For each R: its set, its gradient, and the minimiser of R(w) - theta.w there.
MIRRORS = {
    "mahalanobis": (rl.Mahalanobis(Q), rl.Space(DIM), lambda w: Q @ w, lambda theta: np.linalg.solve(Q, theta)),
    "p-norm": (rl.PNorm(1.5), rl.Space(DIM), lambda w: 2 * link(w, 1.5), lambda theta: link(theta, 3) / 2),
    "entropy": (rl.Entropy(), rl.Simplex(DIM), np.log, softmax),
}
MIRRORS["own"] = (rl.Regularizer(lambda w: cp.quad_form(w, Q) / 2, modulus=0.7), *MIRRORS["mahalanobis"][1:])


def each_step_agrees(learner, losses, step):
    """Where a solver answers, each step is judged from the point played: within sqrt(2 gap / modulus)."""
    game = rl.play(learner, losses[:8])
    assert game.gaps.max() <= 1e-8
    for k, gap in enumerate(game.gaps):
        assert np.linalg.norm(game.iterates[k + 1] - step(k, game.iterates[k])) <= np.sqrt(2 * gap / 0.7) + 1e-10


@pytest.mark.parametrize("name", MIRRORS)
def test_comid_with_a_bregman_regularizer(name):
    (R, domain, forward, back), eta = MIRRORS[name], ETAS["falling"]
    learner = rl.COMiD(domain, eta=eta, regularizer=R)
    each_step_agrees(learner, LOGISTIC, lambda k, w: back(forward(w) - eta[k] * logistic_gradient(k, w)))


def test_p_norm_comid_thresholds_in_the_dual():
    R, domain, forward, back = MIRRORS["p-norm"]
    learner = rl.COMiD(domain, eta=0.5, regularizer=R, penalty=rl.L1(0.3))
    each_step_agrees(learner, rl.losses.Linear(X), lambda k, w: back(shrink(forward(w) - 0.5 * X[k], 0.15)))


@pytest.mark.parametrize("name", MIRRORS)
def test_iol_with_a_bregman_regularizer(name):
    (R, domain, forward, back), eta = MIRRORS[name], ETAS["falling"]

    def step(k, w):
        def moved(error):
            return back(forward(w) - eta[k] * error * X[k])

        return moved(brentq(lambda error: X[k] @ moved(error) - Y[k] - error, -50, 50, xtol=1e-14))

    each_step_agrees(rl.IOL(domain, eta=eta, regularizer=R), rl.losses.Squared(X, Y), step)


@rates
def test_iol_on_the_hinge_is_passive_aggressive(eta):
    def step(k, w):
        return w + min(eta[k], max(0, 1 - LABELS[k] * X[k] @ w) / (X[k] @ X[k])) * LABELS[k] * X[k]

    agree(rl.IOL(rl.Space(DIM), eta=eta), rl.losses.Hinge(X, LABELS), stepping(np.zeros(DIM), step))


def test_the_strongly_convex_step_gives_running_means():
    alpha, sums = 4, np.r_[np.zeros((1, DIM)), X.cumsum(axis=0)]
    losses, eta = rl.losses.Quadratic(X, alpha), lambda t: 1 / (alpha * t)
    agree(rl.COMiD(rl.Space(DIM), eta=eta), losses, sums / np.r_[1, ROUNDS][:, None])
    agree(rl.IOL(rl.Space(DIM), eta=eta), losses, sums / np.r_[1, ROUNDS + 1][:, None])
    composite = rl.COMiD(rl.Space(DIM), eta=eta, penalty=rl.L2(alpha))
    agree(composite, rl.losses.Linear(-alpha * X), sums / np.r_[1, ROUNDS + 1][:, None])


def test_a_games_totals_follow_their_definitions():
    game = rl.play(rl.COMiD(rl.Box(DIM), eta=0.3, penalty=rl.L1(0.1)), rl.losses.Quadratic(X))
    W, best = game.iterates, shrink(X.mean(axis=0), 0.1)

    def total(points):
        return ((points - X) ** 2 / 2 + 0.1 * abs(points)).sum()

    linear = ((W[:-1] - X) * (W[1:] - best) + 0.1 * (abs(W[1:]) - abs(best))).sum()
    assert game.regret == pytest.approx(total(W[:-1]) - total(best))
    assert game.forward_regret == pytest.approx(total(W[1:]) - total(best))
    assert game.linear_forward_regret == pytest.approx(linear)
    assert game.stability == pytest.approx(np.linalg.norm(np.diff(W, axis=0), axis=1).sum())


BALL = rl.Ball(DIM)
INNER = [
    rl.FTL(BALL),
    rl.FTRL(BALL, eta=lambda t: 1 / t, weights="each"),
    rl.FTRL(BALL, eta=0.5, linearize=True),
    rl.RDA(BALL, beta=np.sqrt, penalty=rl.L1(0.1)),
    rl.COMiD(BALL, eta=lambda t: 1 / t, penalty=rl.L1(0.1)),
    rl.IOL(BALL, eta=0.5, start=[0.5, 0, 0]),
    rl.MixedBregmanFTRL(rl.Simplex(DIM), eta=lambda t: 1 / t, regularizer=rl.Entropy(), two_step=True),
]


@pytest.mark.parametrize("inner", INNER, ids=repr)
@pytest.mark.parametrize("size", [1, 4, None])
@pytest.mark.parametrize("family", [rl.losses.Linear, rl.losses.Quadratic])
def test_batched_holds_the_points_of_a_game_on_mean_losses(inner, size, family):
    if family is rl.losses.Quadratic and inner.regularizer == rl.Entropy():
        inner = rl.MirrorDescent(inner.domain, eta=0.5, regularizer=rl.Entropy())
    B = size or 5
    slow = rl.play(inner, family(X[: T // B * B].reshape(-1, B, DIM).mean(axis=1)))
    agree(rl.Batched(inner, size), family(X), slow.iterates.repeat(B, axis=0)[: T + 1])


def test_batched_ftrl_weighs_each_loss_by_the_batch_size():
    whole = rl.play(rl.FTRL(BALL, eta=0.1), rl.losses.Squared(X, Y)).iterates
    held = whole[::5].repeat(5, axis=0)[: T + 1]
    agree(rl.Batched(rl.FTRL(BALL, eta=0.5), 5), rl.losses.Squared(X, Y), held, 1e-8)


def test_batching_stabilises_ftl():
    plain, batched = (
        rl.play(learner, rl.adversaries.Alternating(), 441) for learner in (rl.FTL(BALL), rl.Batched(rl.FTL(BALL)))
    )
    assert (plain.stability, batched.stability) == (2 * 441 - 1, 2 * 21 - 1)


def test_a_batch_longer_than_the_game_never_moves():
    assert rl.play(rl.Batched(rl.IOL(BALL), T + 1), LOGISTIC).stability == 0


L2, LINF = np.linalg.norm(X, axis=1).max(), abs(X).max()


@pytest.mark.parametrize(
    ("learner", "rate"),
    [
        (rl.IOL(rl.Ball(DIM, 2)), 2 / L2 / T**0.5),
        (rl.FTRL(rl.Box(DIM)), (DIM / T) ** 0.5 / L2),
        (rl.COMiD(BALL, start=[0, 1, 0]), 2 / L2 / T**0.5),
        (rl.MirrorDescent(rl.Simplex(DIM), regularizer=rl.Entropy()), (2 * np.log(DIM) / T) ** 0.5 / LINF),
        (rl.RDA(rl.Ball(DIM, 2)), L2 * np.sqrt(ROUNDS / 2)),
        (rl.RDA(rl.Simplex(DIM), regularizer=rl.Entropy()), LINF * np.sqrt(ROUNDS / np.log(DIM))),
        (rl.Batched(rl.IOL(BALL), 6), 1 / L2 / 4**0.5),
    ],
    ids=lambda value: repr(value) if isinstance(value, rl.Learner) else "",
)
def test_the_default_rate_is_the_tuned_one_whatever_the_oracle(learner, rate):
    for oracle in (rl.Oracle(), rl.Oracle(delta=0.1, spend="lazy")):
        assert_allclose(rl.play(learner, rl.losses.Linear(X), oracle=oracle).etas, rate, rtol=1e-9)


@pytest.mark.parametrize(
    ("learner", "losses", "missing"),
    [
        (rl.IOL(rl.Space(DIM)), LOGISTIC, "divergence.*pass eta"),
        (rl.RDA(rl.Space(DIM)), LOGISTIC, "range.*pass beta"),
        (rl.MirrorDescent(rl.Simplex(DIM), regularizer=rl.LogBarrier()), LOGISTIC, "divergence.*pass eta"),
        (rl.FTRL(BALL), [lambda w: cp.lambda_max(cp.diag(w))], "Lipschitz.*pass eta"),
    ],
)
def test_a_default_rate_without_its_constant_asks_for_the_rate(learner, losses, missing):
    with pytest.raises(rl.UnknownConstantError, match=missing):
        rl.play(learner, losses)


@pytest.mark.parametrize(
    ("domain", "options", "start"),
    [
        (rl.Box(2, [1, -3], [2, 3]), {}, [1, 0]),
        (rl.Simplex(2), {"regularizer": rl.Entropy()}, [0.5, 0.5]),
        (rl.Simplex(2), {"regularizer": rl.Mahalanobis(np.diag([1, 3]))}, [0.75, 0.25]),
        (rl.Simplex(2), {"penalty": rl.L1(1)}, [0.5, 0.5]),
        (rl.Box(2), {"penalty": rl.Penalty(lambda w: cp.abs(w[0] - 0.5))}, [0.5, 0]),
        (rl.Box(2), {"penalty": rl.Penalty(lambda w: cp.pos(1 - cp.sum(w)))}, [0.5, 0.5]),
        (rl.Box(2), {"penalty": rl.Penalty(lambda w: cp.square(cp.sum(w) - 1) + cp.square(w[0] - 0.8))}, [0.8, 0.2]),
    ],
)
def test_the_default_start_minimises_the_penalty_and_then_the_regularizer(domain, options, start):
    assert_allclose(rl.Player(rl.COMiD(domain, eta=1, **options)).point, start, atol=1.5e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eta": 0}, "eta"),
        ({"eta": [0.1] * 3}, "eta has 3 entries"),
        ({"eta": lambda t: 3 - t}, "eta at round 3"),
        ({"start": [2, 0, 0]}, "start is outside"),
        ({"start": [0, 0]}, "start has size 2"),
        ({"regularizer": rl.Entropy()}, "no negative coordinate"),
        ({"regularizer": rl.Entropy}, "regularizer must be"),
        ({"penalty": 0.1}, "penalty must be"),
        ({"weights": "all"}, "weights must be"),
        ({"linearize": "no"}, "linearize must be True or False"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.play(rl.FTRL(BALL, **options), LOGISTIC)


@pytest.mark.parametrize(("name", "hedge", "best"), [("nyse_o", 27.094890, 250.597075), ("djia", 0.810030, 1.239928)])
def test_the_portfolio_example_reaches_the_known_wealths(shared_data, name, hedge, best):
    compare = runpy.run_path(Path(__file__).parents[2] / "examples" / "portfolio.py")["compare"]
    wealth = compare(np.loadtxt(shared_data / f"{name}.csv.gz", delimiter=",")).wealth
    assert_allclose(wealth[["exponentiated gradient", "best constant mix, in hindsight"]], [hedge, best], atol=1e-6)


def test_a_keyword_that_is_read_once_cannot_be_set_later():
    class Own(rl.Learner):
        def pose(self, round):
            return round.point - self.rate(round.t) * round.gradient

    line = rl.Box(1)
    for learner, name in [
        (rl.IOL(line), "eta"),
        (rl.RDA(line), "beta"),
        (rl.FTRL(line), "linearize"),
        (Own(line), "eta"),
    ]:
        with pytest.raises(rl.InputError, match=f"{name} cannot be set"):
            setattr(learner, name, 2)


def test_a_users_learner_may_keep_an_eta_of_its_own():
    class Own(rl.Learner):
        def __init__(self, domain):
            super().__init__(domain)
            self.eta = 0.1

        def pose(self, round):
            return round.point - self.eta * round.gradient

    learner = Own(rl.Box(1))
    learner.eta = 0.5
    assert rl.play(learner, rl.losses.Linear([[1]])).iterates[-1] == -0.5


def test_options_are_printed_with_six_digits():
    assert repr(rl.OnlineFrankWolfe(rl.Box(1), step=0.03**0.5)).endswith("step=0.173205)")
