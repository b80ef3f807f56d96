"""Bounds against comparators that move, and conjectures on the other regrets."""

from dataclasses import replace
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl

DRIFTING = rl.adversaries.Regression(drift=0.1)


def test_the_dynamic_bound_is_against_each_rounds_minimiser():
    game = rl.play(rl.IOL(rl.Ball(3), eta=0.2), DRIFTING, 50)
    check, P = rl.verify(game)["C-dynamic"], np.linalg.norm(np.diff(game.best_path().points, axis=0), axis=1).sum()
    assert (check.status, check.measured) == ("holds", game.dynamic_regret())
    assert check.bound == pytest.approx((2 + 2 * P) / 0.2 + 0.1 * (game.gradients**2).sum(), rel=1e-6)
    assert check.terms.drift == pytest.approx(2 * P / 0.2)


def test_another_path_can_be_given():
    game, targets = rl.play(rl.COMiD(rl.Ball(3)), DRIFTING, 50), DRIFTING.targets(3, 50)
    for path, regret in [
        (targets, game.regret_against(targets)),
        (game.comparator, game.regret),
        (2, game.dynamic_regret(2)),
        (game.best_path(1), game.dynamic_regret(1)),
    ]:
        assert rl.verify(game, path=path)["C-dynamic"].measured == pytest.approx(regret, abs=1e-12)
    with pytest.raises(rl.InputError, match="outside the set"):
        rl.verify(game, path=3 * targets)


def test_slow_minimisers_wait_to_be_asked_for():
    game = rl.play(rl.COMiD(rl.Ball(2)), rl.losses.Custom(lambda w, x: cp.norm1(w - x), x=np.eye(2)))
    check = rl.verify(game)["C-dynamic"]
    assert check.status == "not applicable" and "path=math.inf" in check.reason
    assert rl.verify(game, path=np.inf)["C-dynamic"].measured == pytest.approx(game.losses.sum(), abs=1e-7)
    assert rl.verify(game, [rl.Bound("mine", "dynamic_regret", lambda f: 0)])["mine"].status == "violated"


@pytest.mark.parametrize("options", [{"eta": rl.Power(0.1, 1)}, {"regularizer": rl.Entropy()}])
def test_the_hypotheses_of_the_dynamic_bound(options):
    game = rl.play(rl.MirrorDescent(rl.Simplex(3), **options), DRIFTING, 9)
    assert rl.verify(game)["C-dynamic"].status == "not applicable"


@pytest.mark.parametrize(
    ("quantity", "value", "length"),
    [
        ("dynamic_regret", 6, 2),
        (rl.DynamicRegret(), 6, 2),
        (rl.DynamicRegret(1), 4, 1),
        (rl.RegretAgainst([-1, -1, 0.5, 0.5, 0.5]), 4.5, 1.5),
        (rl.RegretAgainst(1), 2, 0),
        (rl.IntervalRegret(3, 4), 3.5, 2),
        (rl.SwitchingRegret(2), 7, 2),
    ],
)
def test_a_conjecture_can_hold_and_fail(quantity, value, length):
    game = rl.play(rl.COMiD(rl.Box(1), eta=0.5), rl.losses.Linear([[1], [1], [-1], [-1], [-1]]))
    above = rl.Bound("above", quantity, lambda f: value + 1e-3 + f.P - length, anytime=False)
    below = rl.Bound("below", quantity, lambda f: value - 1e-3 + f.P - length, anytime=False)
    other = rl.Bound("other", rl.RegretAgainst(-1), lambda f: 9)
    report = rl.verify(game, [above, below, other])
    assert (report["above"].status, report["below"].status, report["other"].measured) == ("holds", "violated", 0)
    means = rl.expected(lambda seed: game, seeds=2, conjectures=[above]).report
    assert means["above"].measured == report["above"].measured == pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.9])
def test_the_switching_check_takes_the_tightest_of_all_sequences(share):
    T, d, eta = 7, 3, 4.0
    G = np.random.default_rng(1).uniform(size=(T, d)) + 2 * (np.arange(T)[:, None] // 3 != np.arange(d))
    game = rl.play(rl.FixedShare(rl.Simplex(d), eta=eta, share=share), rl.losses.Linear(G))
    experts = np.array(list(product(range(d), repeat=T)))
    k = np.count_nonzero(np.diff(experts), axis=1)
    B = np.log(d) + k * np.log(d / share) - (T - 1 - k) * np.log(1 - share)
    slack = B / eta + eta * (np.ptp(G, axis=1) ** 2).sum() / 8 - game.losses.sum() + G[range(T), experts].sum(axis=1)
    check = rl.verify(game)["share-switching"]
    assert check.bound - check.measured == pytest.approx(slack.min())


def test_hedge_under_fixed_shares_name_is_caught():
    losses, simplex = rl.losses.Linear([[0, 1]] * 200 + [[1, 0]] * 200), rl.Simplex(2)
    honest = rl.play(rl.FixedShare(simplex), losses)
    hedge = rl.play(rl.MirrorDescent(simplex, eta=honest.etas[0], regularizer=rl.Entropy()), losses)
    report = rl.verify(replace(hedge, learner=honest.learner))
    statuses = [report[f"share-{name}"].status for name in ("regret", "switching", "dynamic")]
    assert statuses == ["holds", "violated", "violated"]


def test_aders_bound_is_within_its_closed_form():
    game = rl.play(rl.Ader(rl.Ball(3)), rl.adversaries.RandomSigns(), 64)
    for length in (0, 5, None):
        P, T, D = game.best_path(length).length, 64, 2
        k = 1 + int(np.log2(1 + 2 * P / D) / 2)
        closed = 1.25 * np.sqrt(T * (D**2 + 2 * D * P)) + D * np.sqrt(T / 8) * (1 + 2 * np.log(k + 1))
        assert 0.7 * closed < rl.verify(game, path=length)["ader-dynamic"].bound <= closed


@settings(max_examples=80)
@given(st.data())
def test_no_honest_game_breaks_them(data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    rng, T = np.random.default_rng(data.draw(st.integers(0, 10**6))), pick(1, 2, 5, 40)
    domain, eta = pick(rl.Ball(2), rl.Box(2, 0, 3), rl.Simplex(2)), pick(0.05, 1.0, 20.0)
    share = pick(1e-4, 0.1, 0.95)
    learner, names = pick(
        (
            rl.FixedShare(rl.Simplex(2), eta=eta, share=share),
            "share-regret share-switching share-dynamic",
        ),
        (rl.Ader(domain, horizon=pick(None, 3, 500), lipschitz=pick(None, 0.1)), "ader-regret ader-dynamic"),
        (rl.COMiD(domain, eta=rl.Power(eta, -0.5), penalty=pick(None, rl.L1(0.4))), "C-dynamic"),
        (rl.IOL(domain, eta=eta, regularizer=pick(None, rl.Mahalanobis([0.2, 3]))), "C-dynamic"),
    )
    X = pick(0.05, 1.0) * rng.normal(size=(T, 2)).repeat(pick(1, 10), axis=0)[:T]
    losses = pick(rl.losses.Linear(X), rl.losses.Quadratic(X), rl.losses.Absolute(X, rng.normal(size=T)))
    oracle = rl.Oracle(delta=pick(0, 1e-4, 0.05, 3.0), spend=pick("random", "lazy", "adversarial"))
    report = rl.verify(rl.play(learner, losses, oracle=oracle), path=pick(None, None, 1.0))
    assert {report[name].status for name in names.split()} == {"holds"}, report
