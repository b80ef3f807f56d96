"""Each loss's kernels agree with its CVXPY form and with each other; and the pinball and Poisson losses are right."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import PoissonRegressor, QuantileRegressor

import regretlab as rl
from regretlab.convex.losses import BUILT_IN
from regretlab.convex.losses.link import Smooth
from regretlab.convex.losses.rows import Row

SMOOTH = [family for family in BUILT_IN if isinstance(family.link, Smooth)]
rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(300, 3)), np.ones(300)]
COUNTS = rng.poisson(np.exp(X @ [0.5, -0.3, 0, 1])).astype(float)


def target(family, draw):
    return (1.0 if draw > 1 else -1.0) if family.signs else draw


@pytest.mark.parametrize("family", SMOOTH, ids=lambda family: family.__name__)
@given(st.floats(0, 4), st.floats(0.05, 3), st.floats(1e-6, 1e6))
def test_a_smooth_link_is_its_form(family, draw, z, fall):
    link, y = family.link, target(family, draw)
    value, slope, bend = link.derivatives(0.7, y, z)
    assert value == pytest.approx(family.form(Row(None, None, y, cp.Constant(z), cp.Constant(y * z)), 0.7).value)
    above, below = link.derivatives(0.7, y, z + 1e-6), link.derivatives(0.7, y, z - 1e-6)
    assert slope == pytest.approx((above[0] - below[0]) / 2e-6, rel=1e-5, abs=1e-5)
    assert min(above[2], below[2]) - 1e-6 <= bend <= max(above[2], below[2]) + 1e-6
    low, high = link.slopes(0.7, y)
    assert low <= slope <= high
    assert value + link.conjugate(0.7, y, slope) == pytest.approx(slope * z, abs=1e-12)
    if link.implicit_slope is not None:  # A step from z + fall * slope ends at z.
        assert link.implicit_slope(0.7, y, z + fall * slope, fall) == pytest.approx(slope, rel=1e-8, abs=1e-12)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize("name", ["Pinball", "Poisson"])
def test_an_implicit_step_is_that_of_plain_cvxpy(name, solver):
    rows, y, w = X[:6], COUNTS[:6], cp.Variable(4)
    losses = rl.losses.Pinball(rows, y, 0.8) if name == "Pinball" else rl.losses.Poisson(rows, y)
    game = rl.play(rl.IOL(rl.Ball(4), eta=0.5, penalty=rl.L1(0.1)), losses, oracle=rl.Oracle(solver))
    assert solver != "auto" or set(game.solvers) == {"kernel"}
    for t in range(6):
        z = rows[t] @ w
        loss = 0.8 * cp.pos(y[t] - z) + 0.2 * cp.pos(z - y[t]) if name == "Pinball" else cp.exp(z) - y[t] * z
        objective = 0.5 * (loss + 0.1 * cp.norm1(w)) + cp.sum_squares(w - game.iterates[t]) / 2
        least = cp.Problem(cp.Minimize(objective), [cp.norm(w) <= 1]).solve(cp.CLARABEL)
        w.value = game.iterates[t + 1]
        assert objective.value == pytest.approx(least, abs=1e-6)
    assert rl.verify(game).ok


def test_the_poisson_comparator_is_scikit_learns_fit():
    game = rl.play(rl.IOL(rl.Space(4), eta=0.05), rl.losses.Poisson(X, COUNTS))
    fit = PoissonRegressor(alpha=0, fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(X, COUNTS)
    np.testing.assert_allclose(game.comparator, fit.coef_, atol=1e-6)
    assert game.comparator_gap < 1e-7


def test_the_pinball_comparator_is_scikit_learns_fit():
    y = COUNTS + rng.normal(size=300)
    game = rl.play(rl.IOL(rl.Space(4), eta=0.05, penalty=rl.L1(0.01)), rl.losses.Pinball(X, y, 0.9))
    fit = QuantileRegressor(quantile=0.9, alpha=0.01, fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(game.comparator, fit.coef_, atol=1e-6)
    assert game.comparator_gap < 1e-7


@given(st.floats(-6, 9), st.floats(-6, 6), st.integers(0, 99))
def test_a_poisson_step_is_certified_at_any_count_and_rate(count_exponent, rate_exponent, seed):
    draw = np.random.default_rng(seed)
    y = np.round(10**count_exponent * draw.random(5))
    game = rl.play(rl.IOL(rl.Space(3), eta=10**rate_exponent), rl.losses.Poisson(draw.random((5, 3)) + 0.5, y))
    assert not game.uncertified.any()


def test_bad_data_is_named():
    with pytest.raises(rl.InputError, match=r"y\[1\] is -2"):
        rl.losses.Poisson([[1], [1]], [0, -2])
    for quantile in (0, 1, 1.5, "half"):
        with pytest.raises(rl.InputError, match="quantile"):
            rl.losses.Pinball([[1]], [1], quantile)


@pytest.mark.parametrize("losses", [rl.losses.Pinball(X[:9], COUNTS[:9], 0.25), rl.losses.Poisson(X[:9], COUNTS[:9])])
def test_they_are_saved_and_resumed(losses, tmp_path):
    learner = rl.FTRL(rl.Ball(4), eta=0.2)
    player = rl.Player(learner)
    player.observe_all(losses[:4])
    player.save(tmp_path / "player.zip")
    resumed = rl.load(tmp_path / "player.zip")
    resumed.observe_all(losses[4:])
    assert resumed.game().regret == rl.play(learner, losses).regret
