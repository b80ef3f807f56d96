"""Losses, penalties and sets with inner variables, against the closed forms that they stand for and plain CVXPY."""

import cloudpickle
import cvxpy as cp
import numpy as np
import pytest
from cvxpy.transforms.partial_optimize import partial_optimize

import regretlab as rl
from regretlab.convex.sets import Set
from regretlab.losses import Custom
from regretlab.oracles.conic.solvers import Program

DIM, ROUNDS = 4, 8
RNG = np.random.default_rng(0)
A = RNG.normal(size=(ROUNDS, 6, DIM))
B = RNG.normal(size=(ROUNDS, 6))
BALL = rl.Ball(DIM)
SHARED = cp.Variable()


def cvar(w, A, b):
    a = cp.Variable()
    return a + cp.sum(cp.pos(A @ w - b - a)) / 2


def cvar_with_slack(w, A, b):
    a, slack = cp.Variable(), cp.Variable(6, nonneg=True)
    return a + cp.sum(slack) / 2, [slack >= A @ w - b - a]


def cvar_with_one_variable(w, A, b):
    return SHARED + cp.sum(cp.pos(A @ w - b - SHARED)) / 2


def split(w, A, b):
    above, below = cp.Variable(6, nonneg=True), cp.Variable(6, nonpos=True)
    return cp.sum(above - below), [above + below == A @ w - b]


def envelope(w, A, b):
    v = cp.Variable(6)
    return cp.sum_squares(A @ w - b - v) + 2 * cp.norm1(v)


def dead_zone(w, A, b):
    return cp.sum_squares(A @ w - b - cp.Variable(6, bounds=[-0.5, 0.5]))


def cone(w, A, b):
    t = cp.Variable()
    return t, [cp.SOC(t, A @ w - b)]


def entropic_risk(w, A, b):
    a = cp.Variable()
    return a + cp.sum(cp.exp(A @ w - b - a)) - 1


def barrier(w, A, b):
    v = cp.Variable(6)
    return cp.sum(v - cp.log(v - A @ w + b))


def matrix(w, A, b):
    return cp.reshape(A @ w - b, (2, 3), order="C")


def nuclear(w, A, b):
    left, right, M = cp.Variable((2, 2), symmetric=True), cp.Variable((3, 3), symmetric=True), matrix(w, A, b)
    return (cp.trace(left) + cp.trace(right)) / 2, [cp.bmat([[left, M], [M.T, right]]) >> 0]


def spectral(w, A, b):
    Z = cp.Variable((5, 5), PSD=True)
    return cp.max(cp.hstack([cp.lambda_max(Z[:2, :2]), cp.lambda_max(Z[2:, 2:])])), [Z[:2, 2:] == matrix(w, A, b)]


def diagonal(w, A, b):
    D = cp.Variable((6, 6), diag=True)
    return cp.trace(D) - cp.sum(D[0, 1:]), [cp.diag(D) >= cp.abs(A @ w - b)]


def partial_l1(x):
    t = cp.Variable(x.shape)
    return partial_optimize(cp.Problem(cp.Minimize(cp.sum(t)), [-t <= x, x <= t]), opt_vars=[t])


def nested(w, A, b):
    t = cp.Variable()
    least = partial_optimize(cp.Problem(cp.Maximize(t), [t <= w]), dont_opt_vars=[w])
    return cp.maximum(partial_l1(A @ w - b), 5) - 2 * least


def twice_nested(w, A, b):
    shift = cp.Variable()
    return partial_optimize(cp.Problem(cp.Minimize(partial_l1(A @ w - b - shift))), dont_opt_vars=[w])


def top_two(w, A, b):
    return cp.sum_largest(A @ w - b, 2) / 2


#: Each function, and the same one with no inner variable.
PAIRS = {
    cvar: top_two,
    cvar_with_slack: top_two,
    cvar_with_one_variable: top_two,
    split: lambda w, A, b: cp.norm1(A @ w - b),
    envelope: lambda w, A, b: cp.sum(cp.huber(A @ w - b)),
    dead_zone: lambda w, A, b: cp.sum_squares(cp.pos(cp.abs(A @ w - b) - 0.5)),
    cone: lambda w, A, b: cp.norm(A @ w - b),
    entropic_risk: lambda w, A, b: cp.log_sum_exp(A @ w - b),
    barrier: lambda w, A, b: cp.sum(A @ w - b + 1),
    nuclear: lambda w, A, b: cp.normNuc(matrix(w, A, b)),
    spectral: lambda w, A, b: cp.sigma_max(matrix(w, A, b)),
    diagonal: lambda w, A, b: cp.norm1(A @ w - b),
    nested: lambda w, A, b: cp.maximum(cp.norm1(A @ w - b), 5) - 2 * cp.min(w),
    twice_nested: lambda w, A, b: 2 * cp.sum_largest(A @ w - b, 3) - cp.sum(A @ w - b),
}
each_function = pytest.mark.parametrize("function", PAIRS, ids=lambda function: function.__name__)


def both(function, A=A, B=B):
    return Custom(function, A=A, b=B), Custom(PAIRS[function], A=A, b=B)


def assert_same_game(game, twin, atol=1e-4):
    assert game.gaps.max() <= 1e-8
    assert np.allclose(game.iterates, twin.iterates, atol=atol)
    assert np.allclose(game.losses, twin.losses, atol=10 * atol)
    assert game.comparator_loss == pytest.approx(twin.comparator_loss, rel=1e-8)


@pytest.fixture
def solves(monkeypatch):
    """A list that grows with each call of a cone solver."""
    calls, solve = [], Program.solve
    monkeypatch.setattr(Program, "solve", lambda *arguments: calls.append(1) or solve(*arguments))
    return calls


@each_function
def test_values_are_accurate_upper_bounds_and_tangents_lie_below(function):
    lifted, plain = both(function)
    points = np.random.default_rng(1).normal(size=(3, ROUNDS, DIM))
    for W in (*points, np.zeros((ROUNDS, DIM))):
        truth, slopes = plain.values(W), lifted.subgradients(W)
        error = (lifted.values(W) - truth) / np.maximum(abs(truth), 1)
        assert error.min() >= -1e-11 and error.max() <= 1e-9
        for move in (*points, *(1e-3 * points)):
            assert (plain.values(W + move) >= truth + np.vecdot(slopes, move) - 1e-8).all()


@pytest.mark.parametrize("function", [cvar, cvar_with_slack, split, cone])
@pytest.mark.parametrize("unit", [1e-7, 1e-3, 1e6])
def test_values_are_accurate_in_any_units(function, unit):
    lifted, plain = both(function, unit * A, unit * B)
    W = np.random.default_rng(1).normal(size=(ROUNDS, DIM))
    assert np.allclose(lifted.values(W), plain.values(W), rtol=1e-9, atol=0)
    assert np.allclose(lifted.subgradients(W) / unit, plain.subgradients(W) / unit, atol=1e-5)


def test_the_subgradient_is_not_the_partial_derivative_at_the_inner_minimiser():
    # This is max(w). Every w is at a kink of the joint function, whose slope in w there may be 0 or sum to 3.
    largest = Custom(lambda w: (a := cp.Variable()) + 3 * cp.sum(cp.pos(w - a)))
    assert np.allclose(largest.subgradient([1, 2, 0]), [0, 1, 0], atol=1e-9)
    tied = largest.subgradient([2, 2, 0])
    assert tied.min() >= -1e-9 and np.allclose([tied[:2].sum(), tied[2]], [1, 0], atol=1e-9)


@each_function
def test_an_implicit_game_is_that_of_the_closed_form(function):
    lifted, plain = both(function)
    game, twin = (rl.play(rl.IOL(BALL, eta=0.2), losses) for losses in (lifted, plain))
    assert_same_game(game, twin)
    assert np.allclose(game.forward_losses, plain.values(game.iterates[1:]), rtol=2e-9, atol=1e-10)
    assert rl.verify(game).ok


@pytest.mark.parametrize("function", [cvar_with_one_variable, cvar_with_slack])
@pytest.mark.parametrize(
    "learner",
    [
        rl.FTRL(BALL, eta=0.2),
        rl.MirrorDescent(BALL, eta=0.2),
        rl.RDA(BALL, beta=5, penalty=rl.L1(0.1)),
        rl.IOL(rl.Simplex(DIM), eta=0.2, regularizer=rl.Entropy()),
        rl.IOL(rl.Space(DIM), eta=0.2, penalty=rl.L1(0.3)),
        rl.Batched(rl.FTRL(BALL, eta=0.2), 2),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_every_kind_of_learner(learner, function):
    game, twin = (rl.play(learner, losses) for losses in both(function))
    assert_same_game(game, twin)
    assert rl.verify(game).ok


@pytest.mark.parametrize("function", [cvar, cvar_with_slack, split])
@pytest.mark.parametrize(
    "oracle",
    [
        *(rl.Oracle(solver, delta) for solver in ("scs", "ecos", "clarabel") for delta in (0.0, 1e-2)),
        rl.Oracle("osqp", 1e-3),
        rl.Oracle("gradient", iterations=5),
        rl.Oracle(delta=1e-3, spend="adversarial"),
    ],
    ids=repr,
)
def test_gaps_bound_the_true_errors(oracle, function):
    game = rl.play(rl.IOL(rl.Box(DIM, -1, 1), eta=0.2), both(function)[0][:3], oracle=oracle)
    assert game.gaps.max() <= (oracle.delta or 1e-8) or not oracle.promises
    for t, gap in enumerate(game.gaps):
        w = cp.Variable(DIM)
        loss = PAIRS[function](w, A[t], B[t])
        objective = 0.2 * loss + cp.sum_squares(w - game.iterates[t]) / 2
        least = cp.Problem(cp.Minimize(objective), [cp.abs(w) <= 1]).solve("CLARABEL", tol_gap_abs=1e-12)
        w.value = game.iterates[t + 1]
        assert objective.value - least <= gap + 1e-12
        assert game.forward_losses[t] == pytest.approx(loss.value, rel=2e-9)


@pytest.mark.parametrize("function", [cvar, cvar_with_slack, cvar_with_one_variable])
def test_rows_share_a_template_and_a_round_is_two_solves(function, solves):
    losses = both(function)[0]
    rl.play(rl.IOL(BALL, eta=0.2), losses)
    assert len(losses.instances(DIM, np.ones(ROUNDS))) == 1
    assert len(solves) <= 2 * ROUNDS + 2  # The loss at w_t, and the update.


def test_a_game_does_not_depend_on_an_earlier_one():
    losses, learner = both(cvar_with_slack)[0], rl.IOL(rl.Simplex(DIM), eta=9)
    first = rl.play(learner, losses)
    rl.play(learner, losses, oracle=rl.Oracle("scs", 1e-3))
    again = rl.play(learner, losses)
    assert np.array_equal(first.losses, again.losses) and np.array_equal(first.forward_losses, again.forward_losses)


def in_cone(w):
    v = cp.Variable(DIM, nonneg=True)
    return [w == v, cp.sum(v) == 1]


@pytest.mark.parametrize("delta", [0.0, 1e-3])
@pytest.mark.parametrize(
    "restricted",
    [
        lambda w, A, b: (cp.norm1(A @ w - b), [w >= 0, cp.sum(w) == 1]),
        lambda w, A, b: cp.norm1(A @ w - b) + cp.transforms.indicator([w >= 0, cp.sum(w) == 1]),
        lambda w, A, b: (split(w, A, b)[0] * 0 + cp.norm1(A @ w - b), [w >= 0, cp.sum(w) == 1]),
        lambda w, A, b: (cp.norm1(A @ w - b), in_cone(w)),
    ],
)
def test_constraints_give_a_loss_a_domain(restricted, delta):
    losses, start = Custom(restricted, A=A, b=B), np.full(DIM, 1 / DIM)
    assert losses.value(2 * start) == losses.value(start + 1e-7) == np.inf
    assert not np.isfinite(losses.subgradient(2 * start)).any()
    game = rl.play(rl.IOL(rl.Ball(DIM, 2), eta=0.2, start=start), losses, oracle=rl.Oracle(delta=delta))
    twin = rl.play(rl.IOL(rl.Simplex(DIM), eta=0.2), both(split)[1])
    assert game.iterates.min() >= -1e-12 and np.allclose(game.iterates.sum(axis=1), 1, rtol=0, atol=1e-11)
    assert game.gaps.max() <= (delta or 1e-8) and np.allclose(game.iterates, twin.iterates, atol=0.1 if delta else 1e-4)
    assert game.comparator_loss == pytest.approx(twin.comparator_loss, rel=1e-8)


@pytest.mark.parametrize("spend", ["random", "adversarial"])
@pytest.mark.parametrize("p", [1, 2])
def test_spending_stays_in_the_losses_domain(spend, p):
    losses = Custom(lambda w, A, b: (cp.norm1(A @ w - b), l1_ball(w) if p == 1 else two_balls(w)), A=A, b=3 * B)
    game = rl.play(rl.IOL(rl.Box(DIM, -2, 2), eta=1), losses, oracle=rl.Oracle(delta=1, spend=spend))
    assert np.linalg.norm(game.iterates, p, axis=1).max() <= 1 + 1e-11 and game.gaps.max() <= 1


def test_a_diverging_solver_does_not_widen_the_domain():
    def by_difference(w):
        above, below = cp.Variable(DIM, nonneg=True), cp.Variable(DIM, nonneg=True)
        return [w == above - below, cp.norm(above - below) <= 1]

    for ball in (two_balls, by_difference):
        losses = Custom(lambda w, A, b, ball=ball: (cp.norm1(A @ w - b), ball(w)), A=A[:3], b=B[:3])
        for w in A[:3, 0] / np.linalg.norm(A[:3, 0], axis=1, keepdims=True):
            assert np.isfinite(losses.values(w)).all()
            assert all(np.isinf(losses.values((1 + excess) * w)).all() for excess in (1e-9, 1e-6, 2e-3))


def test_transport_on_a_line():
    cost, targets = abs(np.arange(5)[:, None] - np.arange(5)), np.random.default_rng(3).dirichlet(np.ones(5), ROUNDS)

    def transport(w, target):
        plan = cp.Variable((5, 5), nonneg=True)
        return cp.sum(cp.multiply(cost, plan)), [cp.sum(plan, axis=1) == w, cp.sum(plan, axis=0) == target]

    forms = transport, lambda w, target: cp.norm1(cp.cumsum(w - target)[:-1])
    assert_same_game(*(rl.play(rl.IOL(rl.Simplex(5), eta=0.1), Custom(form, target=targets)) for form in forms))


def test_a_penalty():
    def lasso(w):
        t = cp.Variable(DIM)
        return 0.3 * cp.sum(t), [-t <= w, w <= t]

    losses = rl.losses.Squared(A[:, 0], B[:, 0])
    for learner in (rl.COMiD, rl.IOL, rl.FTRL):
        game, twin = (rl.play(learner(BALL, eta=0.3, penalty=r), losses) for r in (rl.Penalty(lasso), rl.L1(0.3)))
        assert_same_game(game, twin)
        assert rl.verify(game).ok


def l1_ball(w):
    t = cp.Variable(DIM)
    return [-t <= w, w <= t, cp.sum(t) <= 1]


def two_balls(w):
    u, v = cp.Variable(DIM), cp.Variable(DIM)
    return [w == u + v, cp.norm(u) <= 0.25, cp.sum_squares(v) <= 0.75**2]


def nuclear_ball(w):
    Z = cp.Variable((4, 4), PSD=True)
    return [Z[:2, 2:] == cp.reshape(w, (2, 2), order="C"), cp.trace(Z) <= 2]


SETS = {
    "l1": (l1_ball, rl.L1Ball(DIM)),
    "partial": (lambda w: [partial_l1(w) <= 1], rl.L1Ball(DIM)),
    "sum": (two_balls, BALL),
    "simplex": (in_cone, rl.Simplex(DIM)),
    "nuclear": (nuclear_ball, rl.ConvexSet(DIM, lambda w: [cp.normNuc(cp.reshape(w, (2, 2), order="C")) <= 1])),
}


@pytest.mark.parametrize(("function", "plain"), SETS.values(), ids=SETS)
def test_a_lifted_set_is_its_shadow(function, plain):
    lifted = rl.ConvexSet(DIM, function)
    for w in 2 * np.random.default_rng(2).normal(size=(10, DIM)):
        near, found = plain.project(w), lifted.project(w)
        assert np.allclose(found, near, atol=1e-4) and plain.contains(found, 1e-11)
        assert lifted.contains(found) and lifted.contains(near) and lifted.violation(near) <= 0
        assert not lifted.contains(near + 1e-8 * (w - near))
        assert lifted.violation(w) == pytest.approx(np.linalg.norm(w - near), rel=1e-7)
        assert w @ lifted.linear_minimiser(w) == pytest.approx(w @ plain.linear_minimiser(w), rel=1e-7)


@pytest.mark.parametrize(("function", "plain"), SETS.values(), ids=SETS)
def test_games_on_a_lifted_set(function, plain):
    def own_solver(problem, w):
        return problem.domain.project(w - 0.5 * problem.subgradient(w))

    lifted, losses = rl.ConvexSet(DIM, function), rl.losses.Linear(A[:, 0])
    for learner, sequences in ((rl.MirrorDescent, (losses, losses)), (rl.IOL, both(cvar_with_slack))):
        game, twin = map(rl.play, (learner(lifted, eta=0.5), learner(plain, eta=0.5)), sequences)
        assert_same_game(game, twin)
        assert rl.verify(game).ok
    for oracle in (rl.Oracle(own_solver), rl.Oracle("scs", 1e-2), rl.Oracle(delta=1e-2, spend="random")):
        game = rl.play(rl.MirrorDescent(lifted, eta=0.5), losses, oracle=oracle)
        assert all(plain.contains(w, 1e-11) for w in game.iterates) and rl.verify(game).ok
        for w, new, g, gap in zip(game.iterates, game.iterates[1:], A[:, 0], game.gaps, strict=False):
            target = w - 0.5 * g
            error = (np.sum((new - target) ** 2) - np.sum((plain.project(target) - target) ** 2)) / 2
            assert error <= gap + 1e-11 and gap <= (oracle.delta or np.inf)


def test_entropy_on_a_lifted_set():
    domains = rl.ConvexSet(DIM, in_cone), rl.Simplex(DIM)
    learners = (rl.MirrorDescent(domain, eta=1, regularizer=rl.Entropy()) for domain in domains)
    assert_same_game(*(rl.play(learner, rl.losses.Linear(A[:, 0])) for learner in learners))


def test_a_subclass_of_set():
    class Lifted(Set):
        def __init__(self):
            self.dim = (2, 2)

        def constraints(self, W):
            T = cp.Variable((2, 2))
            return [partial_optimize(cp.Problem(cp.Minimize(cp.sum(T)), [cp.abs(W) <= T]), dont_opt_vars=[W]) <= 1]

    G = np.array([[1.0, -3], [2, 0]])
    assert np.allclose(Lifted().linear_minimiser(G), [[0, 1], [0, 0]], atol=1e-8)
    assert rl.Subproblem(Lifted(), G).to_cvxpy()[0].solve("CLARABEL") == pytest.approx(-3)


def test_two_uses_of_a_set_share_no_inner_variable():
    domain, u, v = rl.ConvexSet(DIM, l1_ball), cp.Variable(DIM), cp.Variable(DIM)
    problem = cp.Problem(cp.Maximize(u[0] + v[1]), domain.constraints(u) + domain.constraints(v))
    assert problem.solve("CLARABEL") == pytest.approx(2)


@pytest.mark.parametrize("named", [["opt_vars"], ["dont_opt_vars"], ["opt_vars", "dont_opt_vars"]])
def test_matrices_are_never_minimised_out(named):
    def distance(W, M):
        T = cp.Variable((2, 3))
        lists = {"opt_vars": [T], "dont_opt_vars": [W]}
        problem = cp.Problem(cp.Minimize(cp.sum(T)), [cp.abs(W - M) <= T])
        return partial_optimize(problem, **{name: lists[name] for name in named})

    M = B.reshape(ROUNDS, 2, 3)
    domain = rl.ConvexSet((2, 3), lambda W: [distance(W, np.zeros((2, 3))) <= 1])
    game = rl.play(rl.IOL(domain, eta=0.1, penalty=rl.Penalty(lambda W: distance(W, M[0]))), Custom(distance, M=M))
    plain = rl.IOL(rl.L1Ball((2, 3)), eta=0.1, penalty=rl.Penalty(lambda W: cp.sum(cp.abs(W - M[0]))))
    assert_same_game(game, rl.play(plain, Custom(lambda W, M: cp.sum(cp.abs(W - M)), M=M)))


def test_to_cvxpy():
    domain, penalty = rl.ConvexSet(DIM, l1_ball), rl.Penalty(partial_l1)
    lifted, plain = both(cvar_with_slack)
    problem, w = rl.Subproblem(domain, a=1, b=0.1, penalty=penalty, losses=lifted).to_cvxpy()
    twin = rl.Subproblem(rl.L1Ball(DIM), a=1, b=0.1, penalty=rl.L1(1), losses=plain)
    best = rl.Oracle().solve(twin).point
    assert problem.solve("CLARABEL") == pytest.approx(twin.value(best), rel=1e-7)
    assert np.allclose(w.value, best, atol=1e-4) and not problem.parameters()


def test_constants():
    lifted, plain = both(cvar)
    assert np.allclose(lifted.lipschitz(BALL), np.linalg.norm(A, axis=2).sum(axis=1) / 2)
    for function in (cvar_with_slack, envelope, entropic_risk):
        assert (both(function)[0].lipschitz(BALL) == np.inf).all()
    for function in (cvar, cvar_with_slack, envelope):
        rl.check_loss(both(function)[0], BALL, rounds=2)
    with pytest.raises(rl.InputError, match=r"lipschitz is 0\.1"):
        rl.check_loss(Custom(cvar_with_slack, A=A, b=B, lipschitz=0.1), BALL)
    assert rl.verify(rl.play(rl.IOL(BALL), lifted)).ok and (plain.lipschitz(BALL) < np.inf).all()


def test_saving_and_pickling(tmp_path):
    learner = rl.IOL(rl.ConvexSet(DIM, l1_ball), eta=0.2, penalty=rl.Penalty(partial_l1))
    losses = both(cvar_with_one_variable)[0]
    game = rl.play(learner, losses)
    assert np.array_equal(rl.play(*cloudpickle.loads(cloudpickle.dumps((learner, losses)))).iterates, game.iterates)
    game.save(tmp_path / "game.zip")
    loaded = rl.load(tmp_path / "game.zip", domain=l1_ball, penalty=partial_l1, loss=cvar_with_one_variable)
    assert np.array_equal(loaded.iterates, game.iterates) and loaded.regret == game.regret and rl.verify(loaded).ok


def test_a_sweep():
    table = rl.sweep(rl.IOL(rl.ConvexSet(DIM, l1_ball), eta=0.2), both(cvar_with_slack)[0], rounds=ROUNDS)
    twin = rl.play(rl.IOL(rl.L1Ball(DIM), eta=0.2), both(cvar_with_slack)[1])
    assert table.regret.item() == pytest.approx(twin.regret, abs=1e-4)


def second_round(function):
    return lambda: rl.play(rl.IOL(BALL, eta=0.1), [cp.sum, function])


def in_wrong_place(w):
    t = cp.Variable()
    return -partial_optimize(cp.Problem(cp.Minimize(t), [t >= w]), opt_vars=[t])


def over_w(w):
    return partial_optimize(cp.Problem(cp.Minimize(cp.sum_squares(w - SHARED))), dont_opt_vars=[SHARED])


ERRORS = [
    (rl.UnboundedError, "round 2: the loss is unbounded below", second_round(lambda w: cp.sum(w) + cp.Variable())),
    (rl.UnboundedError, "round 2: the loss is unbounded below", second_round(lambda w: (SHARED, [w >= SHARED]))),
    (rl.InputError, "round 2.*cannot be met", second_round(lambda w: (SHARED, [w + 1 <= SHARED, SHARED <= 0]))),
    (rl.SolverError, "round 2.*may be unbounded", second_round(lambda w: cp.sum(w) - cp.log(SHARED))),
    (rl.InputError, "round 2.*cannot be met", second_round(lambda w: (0, [w >= 1]))),
    (rl.NotConvexError, "round 2.*integer", second_round(lambda w: cp.norm(w - cp.Variable(integer=True)))),
    (rl.NotConvexError, "round 2.*boolean", second_round(lambda w: cp.norm(w - cp.Variable(boolean=True)))),
    (rl.InputError, "round 2.*complex", second_round(lambda w: cp.norm(w - cp.Variable(complex=True)))),
    (rl.NotConvexError, "round 2.*not convex", second_round(lambda w: (SHARED, [cp.norm(w) == SHARED]))),
    (rl.NotConvexError, "round 2.*convex", second_round(lambda w: SHARED * w[0])),
    (rl.NotConvexError, "round 2.*not convex", second_round(in_wrong_place)),
    (rl.InputError, "round 2.*minimises w itself", second_round(over_w)),
    (rl.InputError, "round 2.*does not use w", second_round(lambda w: cp.norm(cp.Variable(DIM) - 1))),
    (rl.InputError, "round 2.*bool among", second_round(lambda w: (cp.sum(w), [True]))),
    (rl.EmptySetError, "empty", lambda: rl.ConvexSet(DIM, lambda w: [*l1_ball(w), w >= 1]).project(A[0, 0])),
    (rl.InputError, "other than w", lambda: rl.Regularizer(lambda w: cp.sum_squares(w - SHARED)).value(B[0])),
]


@pytest.mark.parametrize(("error", "message", "action"), ERRORS)
def test_errors_name_their_cause(error, message, action):
    with pytest.raises(error, match=message):
        action()


def smoothed_max(w, A, b):
    v = cp.Variable(3)
    return cp.max(A @ (w - v) + b) + cp.sum_squares(v)


def smoothed_norm(w, A, b):
    v = cp.Variable(3)
    return cp.norm1(A @ (w - v) + b) + cp.norm(v) / 2 + cp.sum_squares(v)


@pytest.mark.parametrize("tiny", [1e-6, 1e-9, 1e-16])
@pytest.mark.parametrize("function", [smoothed_max, smoothed_norm])
def test_a_tiny_column_does_not_loosen_the_value_or_the_step(function, tiny):
    rng = np.random.default_rng(0)
    for w in np.zeros(3), rng.normal(size=3):
        rows, offsets, u = rng.normal(size=(4, 3)) * [1, tiny**0.5, tiny], rng.normal(size=4), cp.Variable(3)
        game = rl.play(rl.IOL(rl.Space(3), eta=1, start=w), Custom(function, A=[rows], b=[offsets]))
        cp.Problem(cp.Minimize(function(u, rows, offsets) + cp.sum_squares(u - w) / 2)).solve(cp.CLARABEL)
        values = [cp.Problem(cp.Minimize(function(at, rows, offsets))).solve(cp.CLARABEL) for at in game.iterates]
        np.testing.assert_allclose([game.losses[0], game.forward_losses[0]], values, atol=1e-7)
        np.testing.assert_allclose(game.iterates[1], u.value, atol=1e-4)
        assert game.gaps[0] <= 1e-7
