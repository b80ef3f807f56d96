"""A `Player` gives the game of `play`, and a refused loss leaves no trace."""

import copy
import pickle
import sys
from itertools import count, pairwise

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import regretlab as rl

T, DIM = 10, 3
RNG = np.random.default_rng(2)
X, Y = RNG.normal(size=(T, DIM)), RNG.normal(size=T)
BALL, SIMPLEX = rl.Ball(DIM), rl.Simplex(DIM)
SQUARED, LOGISTIC = rl.losses.Squared(X, Y), rl.losses.Logistic(X, np.sign(Y))
CUSTOM = rl.losses.Custom(lambda w, x, y: cp.square(x @ w - y) / 2, x=X, y=Y)
BLACK_BOX = rl.losses.BlackBox(
    lambda w, t: ((X[t - 1] @ w - Y[t - 1]) ** 2 / 2, (X[t - 1] @ w - Y[t - 1]) * X[t - 1]), T
)
EXACT = rl.Oracle()


class Momentum(rl.Learner):
    def pose(self, round):
        velocity = round.state.setdefault("velocity", np.zeros(DIM))
        velocity *= 0.5
        velocity += round.gradient
        return rl.Subproblem(self.domain, 0.1 * velocity - round.point, a=1)


ROUTES = {
    "closed form": (rl.COMiD(BALL, eta=rl.Power(1, -0.5), penalty=rl.L1(0.1)), LOGISTIC, EXACT),
    "dual averaging": (rl.RDA(SIMPLEX, beta=np.sqrt, regularizer=rl.Entropy()), SQUARED, EXACT),
    "implicit": (rl.IOL(BALL, eta=0.5), LOGISTIC, rl.Oracle(delta=1e-3)),
    "sums": (rl.FTL(BALL), rl.losses.Quadratic(X), EXACT),
    "gram": (rl.FTRL(BALL, eta=rl.Power(1, -1), weights="each"), SQUARED, EXACT),
    "newton": (rl.FTRL(BALL, eta=0.5), LOGISTIC, rl.Oracle(delta=1e-3)),
    "hinge": (rl.FTRL(BALL, eta=0.5), rl.losses.Hinge(X, np.sign(Y)), EXACT),
    "sparse": (rl.IOL(BALL, eta=0.5), rl.losses.Squared(sp.csr_array(X * (X > 0)), Y), EXACT),
    "random": (rl.IOL(BALL, eta=0.5), SQUARED, rl.Oracle(delta=0.01, spend="random", seed=3)),
    "lazy": (rl.FTRL(BALL, eta=0.5), SQUARED, rl.Oracle(delta=0.01, spend="lazy")),
    "scs": (rl.IOL(BALL, eta=0.5), LOGISTIC, rl.Oracle("scs", 1e-3)),
    "ecos": (rl.FTRL(BALL, eta=0.5), SQUARED, rl.Oracle("ecos", 1e-3)),
    "clarabel": (rl.COMiD(SIMPLEX, eta=0.5, regularizer=rl.Entropy()), SQUARED, rl.Oracle("clarabel", 1e-3)),
    "custom": (rl.FTRL(BALL, eta=0.5), CUSTOM, EXACT),
    "black box": (rl.IOL(BALL, eta=0.5), BLACK_BOX, rl.Oracle(delta=1e-2)),
    "batched": (rl.Batched(rl.FTRL(BALL, eta=0.5), 3), SQUARED, EXACT),
    "randomised": (rl.RandomizedHedge(rl.FiniteSet(np.eye(DIM)), eta=1), SQUARED, EXACT),
    "own": (Momentum(BALL), SQUARED, EXACT),
}
routes = pytest.mark.parametrize(("learner", "losses", "oracle"), ROUTES.values(), ids=ROUTES)


def same(game, other):
    for name in ("iterates", "losses", "steps", "etas", "deltas", "gaps", "residuals"):
        assert_allclose(getattr(game, name), getattr(other, name), rtol=0, atol=1e-12, err_msg=name)
    assert_array_equal(game.solvers, other.solvers)
    assert_array_equal(game.iterations, other.iterations)
    assert game.regret == pytest.approx(other.regret, abs=1e-7)


@routes
def test_one_loss_at_a_time_gives_the_game_of_play(learner, losses, oracle):
    player, game = rl.Player(learner, oracle), rl.play(learner, losses, oracle=oracle)
    for t, loss in enumerate(losses):
        assert player.rounds == t
        assert_allclose(player.point, game.iterates[t], atol=1e-12)
        player.observe(loss)
    same(player.game(), game)


@settings(max_examples=30)
@given(route=st.sampled_from(list(ROUTES)[:10]), cuts=st.lists(st.integers(0, T), max_size=4), pickled=st.booleans())
def test_any_batches_give_the_game_of_play(route, cuts, pickled):
    learner, losses, oracle = ROUTES[route]
    player = rl.Player(learner, oracle)
    for first, stop in pairwise(sorted([0, *cuts, T])):
        player.observe_all(losses[first:stop])
        player = pickle.loads(pickle.dumps(player)) if pickled else player
    same(player.game(), rl.play(learner, losses, oracle=oracle))


def broken(w, t):
    raise ZeroDivisionError


def refusals(losses):
    yield rl.losses.Linear([1, 2]), rl.InputError
    yield losses[:2], rl.InputError
    yield "hinge", rl.InputError
    yield (lambda w: -cp.sum_squares(w)), rl.NotConvexError
    yield (lambda w: -cp.log(w[0] - 5)), rl.InputError
    yield rl.losses.BlackBox(lambda w, t: (np.nan, w), 1), rl.InputError
    yield rl.losses.BlackBox(broken, 1), ZeroDivisionError
    yield rl.losses.Squared([1, 1, 1], 1e200), rl.InputError


@routes
@pytest.mark.parametrize("moment", [0, 5])
def test_a_refused_loss_leaves_no_trace(learner, losses, oracle, moment):
    player = rl.Player(learner, oracle)
    player.observe_all(losses[:moment])
    point = player.point
    for loss, error in refusals(losses):
        with pytest.raises(error):
            player.observe(loss)
        assert player.rounds == moment
        assert_array_equal(player.point, point)
    player.observe_all(losses[moment:])
    same(player.game(), rl.play(learner, losses, oracle=oracle))


def test_a_refused_update_leaves_no_trace():
    learner = rl.FTL(rl.Box(1, 0, np.inf))
    player = rl.Player(learner)
    player.observe(rl.losses.Linear([1]))
    with pytest.raises(rl.UnboundedError, match="round 2"):
        player.observe(rl.losses.Linear([-5]))
    player.observe(rl.losses.Linear([-0.5]))
    same(player.game(), rl.play(learner, rl.losses.Linear([[1], [-0.5]])))


def test_a_refused_round_leaves_a_learners_state_alone():
    player = rl.Player(Momentum(BALL))
    player.observe_all(SQUARED[:4])
    with pytest.raises(rl.NoSubgradientError, match="round 5"):
        player.observe(rl.losses.BlackBox(lambda w, t: (0, None), 1))
    player.observe_all(SQUARED[4:])
    same(player.game(), rl.play(Momentum(BALL), SQUARED))


def test_the_losses_before_a_refused_one_stand():
    player, targets = rl.Player(rl.FTRL(BALL, eta=0.5)), np.where(np.arange(T) == 6, 1e200, Y)
    with pytest.raises(rl.InputError, match="round 7"):
        player.observe_all(rl.losses.Squared(X, targets))
    assert player.rounds == 6
    player.observe_all(SQUARED[6:])
    same(player.game(), rl.play(rl.FTRL(BALL, eta=0.5), SQUARED))


@pytest.mark.parametrize("kind", [rl.FTRL, rl.IOL, rl.COMiD])
def test_one_loss_in_mixed_forms_gives_one_game(kind):
    learner, player = kind(BALL, eta=0.3), rl.Player(kind(BALL, eta=0.3))
    lambdas = [lambda w, x=x, y=y: cp.square(x @ w - y) / 2 for x, y in zip(X, Y, strict=True)]
    forms = [SQUARED, CUSTOM, rl.losses.Squared(sp.csr_array(X), Y), lambdas, SQUARED, BLACK_BOX]
    for t, form in enumerate(forms):
        player.observe(form[t])
    mixed, plain = player.game(), rl.play(learner, SQUARED[: len(forms)])
    assert mixed.gaps.max() <= 1e-8
    assert_allclose(mixed.iterates, plain.iterates, atol=np.sqrt(2 * mixed.gaps).sum() + 1e-12)
    assert mixed.comparator_loss == pytest.approx(plain.comparator_loss, abs=1e-7)


def test_different_losses_share_ftrls_objective():
    player = rl.Player(rl.FTRL(rl.Box(1, -9, 9), eta=1))
    for loss in (rl.losses.Linear([-4]), rl.losses.Quadratic([2]), lambda w: cp.abs(w[0]), rl.losses.Squared([1], 4)):
        player.observe(loss)
    assert_allclose(player.game().iterates.ravel(), [0, 4, 3, 2.5, 3], atol=1.5e-4)


def test_nothing_handed_in_or_out_is_shared():
    player, row, games = rl.Player(rl.FTRL(BALL, eta=0.5)), np.empty(DIM), []
    for t in range(T):
        row[:] = X[t]
        player.observe(rl.losses.Squared(row, Y[t]))
        player.point[:] = 9
        games.append(player.game())
    for t, game in enumerate(games, 1):
        same(game, rl.play(rl.FTRL(BALL, eta=0.5), SQUARED, t))


def test_two_players_of_one_learner_do_not_meet():
    learner = rl.FTRL(BALL, eta=lambda t: 1 / t, weights="each")
    players = rl.Player(learner), rl.Player(learner)
    for pair in zip(SQUARED, LOGISTIC, strict=True):
        for player, loss in zip(players, pair, strict=True):
            player.observe(loss)
    same(players[0].game(), rl.play(learner, SQUARED))
    same(players[1].game(), rl.play(learner, LOGISTIC))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rl.Player(rl.IOL(BALL)), "number of rounds.*pass eta"),
        (lambda: rl.Player(rl.RDA(BALL)), "pass beta"),
        (lambda: rl.Player(rl.Batched(rl.FTL(BALL))), "pass size"),
        (lambda: rl.Player(rl.FTL(BALL), rl.Oracle(delta=0.1, spend="adversarial")), "next loss"),
        (lambda: rl.Player(rl.FTL(BALL)).game(), "no round"),
    ],
)
def test_what_a_stream_cannot_know_is_asked_for(attempt, message):
    with pytest.raises(rl.InputError, match=message):
        attempt()


def test_sparse_rows_one_at_a_time_give_the_game_of_play():
    learner, losses = rl.FTRL(BALL, eta=0.3), rl.losses.Hinge(sp.csr_array(X), np.sign(Y))
    player = rl.Player(learner, rl.Oracle(delta=0.01))
    for loss in losses:
        player.observe(loss)
    assert_array_equal(player.game().iterates, rl.play(learner, losses, oracle=player.oracle).iterates)
    assert player.game().sequence.sparse


def test_closures_made_in_a_loop():
    formulas, boxes = rl.Player(rl.COMiD(BALL, eta=0.3)), rl.Player(rl.COMiD(BALL, eta=0.3))
    for x in X:
        formulas.observe(lambda w: cp.sum_squares(w - x) / 2)  # noqa: B023
        boxes.observe(rl.losses.BlackBox(lambda w, t: ((w - x) @ (w - x) / 2, w - x), 1))  # noqa: B023
    regret = rl.play(formulas.learner, rl.losses.Quadratic(X)).regret
    assert copy.deepcopy(formulas).game().regret == pytest.approx(regret)
    with pytest.raises(rl.InputError, match=r"round 1: .* must not change"):
        assert boxes.game().regret


def interrupted(action, moment):
    """Whether Ctrl-C stopped the action, arriving at the given one of its calls and returns from C."""
    events = count()

    def watch(frame, event, argument):
        if event in ("call", "c_return") and next(events) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(watch)
        action()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("learner", [rl.COMiD(BALL, eta=0.3), rl.FTRL(BALL, eta=0.3)])
@pytest.mark.parametrize("played", [3, 4])  # After four rounds the arrays grow.
def test_ctrl_c_at_any_moment_leaves_a_sound_player(learner, played):
    whole = rl.play(learner, LOGISTIC)
    for moment in count():
        player = rl.Player(learner)
        for loss in LOGISTIC[:played]:
            player.observe(loss)
        if not interrupted(lambda player=player: player.observe(LOGISTIC[played]), moment):
            break
        player.observe_all(LOGISTIC[player.rounds :])
        assert_array_equal(player.game().iterates, whole.iterates)
        assert_array_equal(player.game().sequence.X, X)
    assert moment > 5


def test_a_player_and_its_game_show_their_state():
    player = rl.Player(rl.IOL(rl.Box(1), eta=0.5))
    player.observe_all(rl.losses.Linear([[1], [1], [1]]))
    game = player.game()
    assert "at round 4" in repr(player)
    assert "total loss -1.5, stability 1," in repr(game)
    assert game.regret == 1.5
    assert "regret 1.5" in repr(game)
