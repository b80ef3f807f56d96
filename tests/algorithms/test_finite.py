"""Theorems 4 and 5 without convexity: a randomised learner on a finite set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import regretlab as rl

POINTS = np.linspace(-1, 1, 5)
GRID, D, L = rl.FiniteSet(POINTS), 2, 1.1


def valleys(w, t):
    """Two equally good valleys at -1 and 1, under a ripple that moves. It is 1.1-Lipschitz."""
    return -abs(w) + 0.1 * np.sin(w + t)


def losses(rounds):
    return rl.losses.BlackBox(lambda w, t: (valleys(w[0], t), None), rounds, lipschitz=L)


def exact(table, eta):
    """Hedge's expected loss, forward loss and path length, from its probabilities; one row of losses a round."""
    p = softmax(-eta * np.r_[np.zeros((1, 5)), table.cumsum(axis=0)], axis=1)
    return (p[:-1] * table).sum(), (p[1:] * table).sum(), (p[:-1] @ abs(POINTS[:, None] - POINTS) * p[1:]).sum()


def close(estimate, value):
    return abs(estimate.mean - value) <= 3 * estimate.standard_error


def test_the_estimates_match_hedges_probabilities():
    table = valleys(POINTS, np.arange(1, 13)[:, None])
    found = rl.expected(lambda seed: rl.play(rl.RandomizedHedge(GRID, eta=0.7, seed=seed), losses(12)), 300)
    loss, forward, path = exact(table, 0.7)
    assert close(found.regret, loss - table.sum(axis=0).min())
    assert close(found.forward_regret, forward - table.sum(axis=0).min())
    assert close(found.stability, path)
    assert not close(found.regret, forward - table.sum(axis=0).min())
    assert (abs(found.regret.samples - found.forward_regret.samples) <= L * found.stability.samples).all()


@pytest.mark.parametrize("rounds", [100, 900])
def test_hedge_is_unstable_until_it_is_batched(rounds):
    plain = rl.expected(lambda seed: rl.play(rl.RandomizedHedge(GRID, seed=seed), losses(rounds)), 6)
    batched = rl.expected(lambda seed: rl.play(rl.Batched(rl.RandomizedHedge(GRID, seed=seed)), losses(rounds)), 6)
    size = batches = rounds**0.5

    def hedge_bound(T):
        return L * D * np.sqrt(T * np.log(5) / 2)

    assert plain.stability.mean > 0.9 * rounds
    assert plain.regret.mean <= hedge_bound(rounds)
    assert batched.stability.samples.max() <= D * batches
    assert batched.regret.mean <= size * hedge_bound(batches)


def test_a_seed_fixes_the_game_and_every_point_is_in_the_set():
    first, again, other = (rl.play(rl.RandomizedHedge(GRID, seed=seed), losses(30)) for seed in (4, 4, 5))
    assert_array_equal(first.iterates, again.iterates)
    assert not np.array_equal(first.iterates, other.iterates)
    assert set(first.iterates.ravel()) <= set(POINTS)
    assert_allclose(first.etas, np.sqrt(8 * np.log(5) / 30) / (L * D))
    assert first.comparator_gap == 0


def test_an_estimate_is_the_mean_with_its_standard_error():
    found = rl.expected(lambda seed: rl.play(rl.FTL(rl.Box(1)), rl.losses.Linear([seed])), [1, 2, 6])
    assert_array_equal(found.regret.samples, [1, 2, 6])
    assert (found.regret.mean, found.regret.standard_error) == pytest.approx((3, (7 / 3) ** 0.5))
    assert (repr(found.regret), repr(found.stability)) == ("3 ± 1.5", "1 (the same for all 3 seeds)")


def test_seeds_that_change_nothing_show_no_standard_error():
    # The mean of three copies of 0.1 is not 0.1, so their standard deviation is rounding noise.
    found = rl.expected(lambda seed: rl.play(rl.FTL(rl.Box(1)), rl.losses.Linear([0.1])), 3)
    assert found.regret.standard_error == 0 and "±" not in repr(found)


@pytest.mark.parametrize(
    ("experiment", "seeds", "message"),
    [
        (rl.RandomizedHedge(GRID), 5, "must be a function"),
        (lambda seed: 1.0, 5, "seed 0: experiment must return the Game"),
        (lambda seed: rl.play(rl.IOL(GRID, eta=1), losses(3)), [7, 8], "seed 7: IOL needs a convex set"),
        (print, 1, "at least 2"),
        (print, [3, 3], "all different"),
        (print, [0.5, 1], "each seed"),
    ],
)
def test_a_bad_experiment_is_named(experiment, seeds, message):
    with pytest.raises(rl.InputError, match=message):
        rl.expected(experiment, seeds)


def test_hedge_needs_a_finite_set():
    with pytest.raises(rl.InputError, match="MirrorDescent with Entropy"):
        rl.RandomizedHedge(rl.Simplex(3))
