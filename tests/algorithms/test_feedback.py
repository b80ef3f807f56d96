"""Hints, delays and bandit feedback."""

import math
from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import softmax

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error")
LINE, BALL, SIGNS = rl.Box(1), rl.Ball(3), rl.losses.Linear([[1], [1], [-1]])
rng = np.random.default_rng(0)
G, y = rng.normal(size=(12, 3)), rng.normal(size=12)
SQUARED = rl.losses.Squared(G, y)


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (rl.Optimistic(rl.FTRL(LINE, eta=0.5)), [-1, -1, 0]),
        (rl.Optimistic(rl.FTRL(LINE, eta=0.5, linearize=True)), [-1, -1, 0]),
        (rl.Optimistic(rl.RDA(LINE, beta=2)), [-1, -1, 0]),
        (rl.Optimistic(rl.MirrorDescent(LINE, eta=0.5)), [-1, -1, 0.5]),
        (rl.Optimistic(rl.IOL(LINE, eta=0.5)), [-1, -1, 0.5]),
        (rl.Delayed(rl.FTRL(LINE, eta=0.25), 1), [0, -0.25, -0.5]),
        (rl.Delayed(rl.IOL(LINE, eta=0.25), [2, 0, 0]), [0, -0.25, -0.25]),
        (rl.Delayed(rl.Optimistic(rl.FTRL(LINE, eta=0.25)), lambda t: 1), [0, -0.5, -0.75]),
    ],
    ids=repr,
)
def test_known_answers(learner, expected, solver):
    np.testing.assert_allclose(rl.play(learner, SIGNS, oracle=rl.Oracle(solver)).iterates[1:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("hints", [G, lambda t: G[t - 1], lambda w, t: G[t - 1] + 0 * w], ids=["array", "t", "w, t"])
def test_perfect_hints_leave_only_the_first_round_unstable(hints, tmp_path):
    game = rl.play(rl.Optimistic(rl.FTRL(rl.Box(3), eta=0.2), hints), rl.losses.Linear(G))
    np.testing.assert_allclose(game.iterates[1:-1], np.clip(-0.2 * G.cumsum(axis=0)[1:], -1, 1), atol=1e-12)
    game.save(tmp_path / "game.zip")
    report = rl.verify(rl.load(tmp_path / "game.zip", **({"hints": hints} if callable(hints) else {})))
    check = report["optimistic-leader-regret"]
    assert check.status == "holds" and check.terms.stability == pytest.approx(0.1 * G[0] @ G[0])


def test_hints_that_have_changed_prove_nothing():
    guesses = G.copy()
    game = rl.play(rl.Optimistic(rl.IOL(BALL, eta=0.2), lambda t: guesses[t - 1]), SQUARED)
    guesses[:] = game.gradients
    assert "another subproblem" in rl.verify(game)["optimistic-mirror-regret"].reason


def test_hints_cut_the_regret_on_slowly_varying_losses():
    slow = rl.losses.Quadratic(0.5 * np.sin(np.arange(300)[:, None] / [7, 9, 11]))
    plain = rl.MirrorDescent(BALL, eta=0.2)
    games = [rl.play(learner, slow) for learner in (plain, rl.Optimistic(plain))]
    bounds = rl.verify(games[0])["C-regret"], rl.verify(games[1])["optimistic-mirror-regret"]
    assert games[1].regret < games[0].regret - 1 and bounds[1].terms.stability < bounds[0].terms.stability / 10


def test_the_default_rates():
    K, L = 0.5, np.linalg.norm(G, axis=1).max()
    optimistic, delayed = rl.Optimistic(rl.FTRL(BALL)), rl.Delayed(rl.FTRL(BALL), 3)
    rates = [rl.play(learner, rl.losses.Linear(G)).etas[0] for learner in (optimistic, delayed)]
    assert rates == pytest.approx([np.sqrt(K / 24) / L, np.sqrt(2 * K / (12 + 72)) / L])


@pytest.mark.parametrize("hints", [G, lambda t: G[t - 1]], ids=["array", "function"])
def test_what_is_inside_a_delay_needs_values_only_for_the_games_own_rounds(hints):
    learner = rl.Delayed(rl.Delayed(rl.Optimistic(rl.FTRL(rl.Space(3), eta=0.1), hints), [1] * 12), 2)
    arrived = np.vstack([np.zeros((3, 3)), G.cumsum(axis=0)[:8]])
    np.testing.assert_allclose(rl.play(learner, rl.losses.Linear(G)).iterates[1:-1], -0.1 * (arrived + G[1:]))


@pytest.mark.parametrize("delay", [0, 2])
def test_hints_reach_a_delayed_implicit_step_once(delay):
    learners = (rl.Optimistic(rl.Delayed(kind(BALL, eta=0.2), delay)) for kind in (rl.IOL, rl.MirrorDescent))
    np.testing.assert_allclose(*(rl.play(learner, SQUARED).iterates for learner in learners), atol=1e-9)


@pytest.mark.parametrize(
    ("wrap", "longest"),
    [(rl.Optimistic, 3), (lambda inner: rl.Delayed(inner, [1, 0, 0]), 2), (lambda inner: rl.Delayed(inner, 1), 1)],
)
def test_coin_betting_allows_for_the_longest_gradient_that_a_wrapper_hands_on(wrap, longest):
    assert rl.play(wrap(rl.CoinBetting(LINE)), SIGNS).learner.learner.lipschitz == pytest.approx(longest)


@settings(max_examples=150)
@given(
    inner=st.sampled_from([rl.FTRL, rl.COMiD, rl.IOL]),
    delay=st.none() | st.lists(st.integers(0, 9), min_size=8, max_size=8),
    geometry=st.sampled_from([(rl.Box(2), None), (rl.Simplex(2), rl.Entropy())]),
    kind=st.sampled_from(["Linear", "Squared", "Hinge"]),
    l1=st.sampled_from([0, 0, 0.3]),
    delta=st.sampled_from([0, 1e-3, 0.3]),
    spend=st.sampled_from(["lazy", "adversarial"]),
    seed=st.integers(0, 999),
)
def test_the_wrappers_bounds_hold_under_any_errors(inner, delay, geometry, kind, l1, delta, spend, seed):
    learner = inner(geometry[0], eta=0.4, regularizer=geometry[1], penalty=rl.L1(l1), start=[0.3, 0.7])
    learner = rl.Optimistic(learner) if delay is None else rl.Delayed(learner, delay)
    losses = reference.built_in(kind, *reference.data(kind, 8, seed, 2))
    report = rl.verify(rl.play(learner, losses, oracle=rl.Oracle(delta=delta, spend=spend)))
    own = [check.status for check in report if check.terms and check.name.startswith(("optimistic", "delayed"))]
    assert report.ok and own == ["holds"] * (delay is None or (inner is rl.FTRL and not l1))


def test_a_player_takes_losses_late_and_in_any_order(tmp_path):
    delays = np.array([3, 1, 0, 2, 0, 4, 1, 1, 0, 2, 1, 0])
    learner = rl.FTRL(BALL, eta=0.3, penalty=rl.L1(0.01))
    whole, player = rl.play(rl.Delayed(learner, delays), SQUARED), rl.Player(rl.Delayed(learner))
    for t, loss in enumerate(SQUARED, 1):
        for late in np.flatnonzero((np.arange(1, 13) + delays == t) & (delays > 0)):
            player.observe(SQUARED[late], round=late + 1)
        assert player.defer() == t if delays[t - 1] else player.observe(loss) is None
        if t == 7:
            assert player.game().rounds == 5
            player.save(tmp_path / "player.zip")
            player = rl.load(tmp_path / "player.zip")
    player.game().save(tmp_path / "game.zip")
    game = rl.load(tmp_path / "game.zip")
    for name in ("iterates", "losses", "forward_losses", "gradient_norms", "regret", "linear_forward_regret"):
        np.testing.assert_allclose(getattr(game, name), getattr(whole, name), atol=1e-12, err_msg=name)
    assert rl.verify(game)["L-regret"].bound == pytest.approx(rl.verify(whole)["L-regret"].bound)
    with pytest.raises(rl.InputError, match="round 4 is not waiting"):
        player.observe(SQUARED[3], round=4)


ARMS = rl.losses.Linear(rng.random((60, 3)) * [1, 0.3, 1])


def tsallis_weights(estimates, t):
    def weights(level):
        return (t + 1) / (estimates - estimates.min() + level) ** 2

    return weights(brentq(lambda level: weights(level).sum() - 1, 1e-9, 1e3))


@pytest.mark.parametrize(
    ("kind", "weights"),
    [
        (rl.Exp3, lambda estimates, t: softmax(-np.sqrt(2 * np.log(3) / 180) * estimates)),
        (rl.TsallisINF, tsallis_weights),
    ],
)
def test_the_arms_are_drawn_from_the_weights_of_the_estimates(kind, weights):
    game, estimates, p = rl.play(kind(rl.Simplex(3), seed=4), ARMS), np.zeros(3), np.full(3, 1 / 3)
    for t, (w, costs) in enumerate(zip(game.iterates[:-1], ARMS.X, strict=True), 1):
        arm = np.searchsorted(p.cumsum(), np.random.default_rng([4, t]).random())
        assert (w == np.eye(3)[arm]).all() and game.losses[t - 1] == costs[arm]
        estimates[arm] += costs[arm] / p[arm]
        p = weights(estimates, t)


@pytest.mark.parametrize("points", [1, 2])
def test_bandit_gradient_steps_on_its_estimate_in_the_shrunk_set(points):
    queries = []
    losses = rl.losses.BlackBox(lambda w, t: (queries.append(w) or G[t - 1] @ w, None), 12, lipschitz=5)
    game = rl.play(rl.BanditGradient(rl.Box(3, 0, 2), points=points, eta=0.1, exploration=0.25), losses)
    centre = np.ones(3)
    for g, w in zip(G, game.iterates, strict=False):
        s = (w - centre) / 0.25
        assert s @ s == pytest.approx(1)
        centre = np.clip(centre - 0.1 * 3 * (g @ w / 0.25 if points == 1 else g @ s) * s, 0.25, 1.75)
    assert all(map(game.learner.domain.contains, queries))


BANDITS = {
    "exp3-regret": (lambda seed: rl.Exp3(rl.Simplex(3), seed=seed), ARMS),
    "tsallis-regret": (lambda seed: rl.TsallisINF(rl.Simplex(3), seed=seed), ARMS),
    "bandit-gradient-regret": (lambda seed: rl.BanditGradient(BALL, points=1 + seed % 2, seed=seed), SQUARED),
}


@pytest.mark.parametrize("name", BANDITS)
@pytest.mark.parametrize("spend", ["lazy", "adversarial"])
def test_a_bound_in_expectation_is_judged_over_seeds_and_can_fail(name, spend):
    learner, losses = BANDITS[name]
    games = [rl.play(learner(seed), losses, oracle=rl.Oracle(delta=1e-3, spend=spend)) for seed in range(8)]
    check = rl.expected(games.__getitem__, 8).report[name]
    assert check.status == "holds" and check.measured == pytest.approx(np.mean([game.regret for game in games]))
    assert sum(check.terms) == pytest.approx(check.bound) and check.terms.error > 0

    def cheated(seed):
        game = replace(games[seed])
        vars(game)["regret"] = 3 * check.bound
        return game

    assert rl.expected(cheated, 8).report[name].status == "violated"
    one = rl.verify(cheated(0))[name]
    assert one.measured > one.bound and one.status == "inconclusive" and "rl.expected" in one.reason


def test_a_conjecture_is_judged_by_a_t_test():
    games = [rl.play(rl.Exp3(rl.Simplex(3), seed=seed), ARMS) for seed in range(10)]
    regrets = np.array([game.regret for game in games])
    margin = 1.833 * regrets.std(ddof=1) / 10**0.5  # Student's, for 9 degrees of freedom at 95%.
    limits = {"holds": 1.01, "inconclusive": 0.99, "violated": -1.01}
    bounds = [rl.Bound(name, "regret", lambda f, k=k: regrets.mean() + k * margin) for name, k in limits.items()]
    report = rl.expected(games.__getitem__, 10, conjectures=bounds, confidence=0.95).report
    assert [report[name].status for name in limits] == list(limits) and "95.0% confidence" in str(report)


def test_an_adaptive_adversary_voids_a_bound_in_expectation(tmp_path):
    chase = rl.adversaries.FromFunction(lambda w, t: rl.losses.Linear(w))
    games = [rl.play(rl.Exp3(rl.Simplex(3), seed=seed), chase, 30) for seed in range(3)]
    assert "depend on the play" in rl.expected(games.__getitem__, 3).report["exp3-regret"].reason
    games[0].save(tmp_path / "game.zip")
    assert "depend on the play" in rl.verify(rl.load(tmp_path / "game.zip"))["exp3-regret"].reason


@pytest.mark.parametrize(
    ("learner", "losses"),
    [
        *((learner(3), losses) for learner, losses in BANDITS.values()),
        (rl.Optimistic(rl.AdaGrad(BALL)), SQUARED),
        (rl.Delayed(rl.OnlineFrankWolfe(BALL), 2), SQUARED),
    ],
    ids=repr,
)
def test_each_conforms_resumes_and_is_certified(learner, losses, tmp_path):
    rl.check_learner(learner, losses)
    game = rl.play(learner, losses)
    player = rl.Player(game.learner)
    player.observe_all(losses[:5])
    player.save(tmp_path / "player.zip")
    player = rl.load(tmp_path / "player.zip")
    player.observe_all(losses[5:])
    assert (player.game().iterates == game.iterates).all()
    assert rl.certify(learner, losses, game.iterates).gaps.max() < 1e-8


class Peeking(rl.Learner):
    feedback, queries = "value", 1

    def pose(self, round):
        return [round.value_at([0]) * round.value_at([1])]


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (lambda: rl.play(Peeking(LINE), SIGNS), "queries"),
        (lambda: rl.Optimistic(rl.IOL(BALL), G.T), "one row a round"),
        (lambda: rl.play(rl.Optimistic(rl.IOL(BALL), G[:5]), SQUARED), "5 rows"),
        (lambda: rl.play(rl.Optimistic(rl.IOL(BALL), lambda t: [np.nan] * 3), SQUARED), "hint for round 2"),
        (lambda: rl.Optimistic(rl.IOL(BALL), lambda w, g, t: g), "a function of t or of"),
        (lambda: rl.Optimistic(rl.Exp3(rl.Simplex(2))), "may not see"),
        (lambda: rl.play(rl.Optimistic(rl.Batched(rl.MirrorDescent(BALL))), SQUARED), "no hint can reach"),
        (lambda: rl.play(rl.Optimistic(rl.RandomizedHedge(rl.FiniteSet([0, 1]))), SIGNS), "no hint can reach"),
        (lambda: rl.Delayed(rl.Exp3(rl.Simplex(2)), 1), "may not see"),
        (lambda: rl.Delayed(rl.IOL(BALL), 1.5), "whole number"),
        (lambda: rl.Delayed(rl.IOL(BALL), -1), "delay"),
        (lambda: rl.play(rl.Delayed(rl.FTL(BALL), 1), SQUARED), "past losses"),
        (lambda: rl.Player(rl.IOL(BALL, eta=1)).defer(), "rl.Delayed"),
        (lambda: rl.play(rl.Exp3(rl.Simplex(3)), rl.losses.Linear(G - 9)), "round 1: .*from 0 to 1"),
        (lambda: rl.BanditGradient(rl.Simplex(3)), "Exp3"),
        (lambda: rl.BanditGradient(BALL, radius=2), "radius"),
        (lambda: rl.BanditGradient(BALL, points=3), "1 or 2"),
    ],
)
def test_bad_input_is_refused(job, cause):
    with pytest.raises(rl.InputError, match=cause):
        job()


def test_hints_may_be_a_built_in_function_with_no_signature():
    plain, losses = rl.MirrorDescent(rl.Box(1), eta=0.1), rl.losses.Linear([[1], [1]])
    game = rl.play(rl.Optimistic(plain, math.log), losses)
    assert game.iterates[1] == pytest.approx(-0.1 * (1 + np.log(2)))
