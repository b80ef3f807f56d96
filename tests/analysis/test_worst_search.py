"""The search for bad losses."""

import numpy as np
import pytest

import regretlab as rl


def test_it_nears_the_exact_worst_case_and_says_that_it_is_a_lower_bound():
    exact = rl.worst_case(rl.MirrorDescent(rl.AnySet(1), eta=0.1), 6, 2)
    # Both are 1/(2 eta) + eta L^2 T/2. A constant slope gets only 97% of it: the rest takes a turning one.
    found = rl.search(rl.MirrorDescent(rl.Ball(3), eta=0.1), 6, 2)
    assert 0.99 * exact.value < found.value <= exact.upper
    assert "lower bound" in repr(found)


def test_it_climbs_in_another_geometry_and_keeps_to_the_lipschitz_constant():
    hedge = rl.MirrorDescent(rl.Simplex(4), regularizer=rl.Entropy())
    short, long = (rl.search(hedge, 200, 2, trials=trials) for trials in (40, 1000))
    eta, slopes = (2 * np.log(4) / 200) ** 0.5 / 2, long.game.sequence.X
    weights = np.exp(-eta * (slopes.cumsum(axis=0) - slopes))
    regret = (weights / weights.sum(axis=1, keepdims=True) * slopes).sum() - slopes.sum(axis=0).min()
    assert abs(slopes).max() <= 2
    assert short.measured < long.measured == pytest.approx(regret)


def test_the_seed_fixes_the_search():
    first, again, other = (rl.search(rl.IOL(rl.Ball(3)), 30, trials=100, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.game.sequence.X, again.game.sequence.X)
    assert not np.array_equal(first.game.sequence.X, other.game.sequence.X)


@pytest.mark.parametrize(
    ("learner", "name", "oracle"),
    [
        (rl.FTRL(rl.Box(1), eta=0.1), "theorem-7", None),
        (rl.IOL(rl.Box(1), eta=0.1), "eq-63", rl.Oracle(delta=0.005, spend="lazy")),
    ],
)
def test_it_finds_games_that_break_false_bounds(learner, name, oracle):
    found = rl.search(learner, 100, bound=name, oracle=oracle, trials=100)
    check = rl.verify(found.game)[name]
    assert check.status == "violated"
    assert found.value == pytest.approx(check.measured / check.bound)


@pytest.mark.parametrize("name", ["C-regret", "C-step", "C-stability"])
def test_it_nears_a_proved_bound_without_passing_it(name):
    found = rl.search(rl.IOL(rl.Ball(2)), 100, bound=name, trials=200)
    assert 0.95 < found.ratio <= 1 + 1e-9


def test_a_conjecture_can_be_the_target():
    mine = rl.Bound("mine", "regret", lambda f: f.L * f.D * np.sqrt(f.T))
    assert rl.search(rl.FTL(rl.Box(1)), 100, bound=mine, trials=50).ratio > 4.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bound": "C-regret"}, "for this learner, one of"),
        ({"bound": "theorem-6", "trials": 3}, "strongly convex"),
        ({"bound": "A-step", "quantity": "regret"}, "about step"),
        ({"quantity": "loss"}, "quantity"),
        ({"trials": 0}, "trials"),
        ({"seed": -1}, "seed"),
        ({"rounds": 10**9}, "at most"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(rl.InputError, match=message):
        rl.search(rl.FTL(rl.Box(1)), **{"rounds": 5} | options)
