"""Norms and means are right where the powers inside them would underflow or overflow."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import regretlab as rl
from regretlab.convex.expressions.interpreter import value_and_derivatives

POINT = np.array([0.9, 1, 0.5, 0.95])
SCALES = [1e-250, 1e-170, 1e-6, 1, 1e6, 1e170, 1e250]
HOMOGENEOUS = {
    **{f"p = {p}": lambda w, p=p: cp.pnorm(w, p) for p in (1.5, 2, 3, 64, 500)},
    **{f"p = {p}": lambda w, p=p: -cp.pnorm(w, p) for p in (0.5, -2, -64)},
    "columns": lambda w: cp.sum(cp.norm(cp.reshape(w, (2, 2), order="C"), axis=0)),
    "geo_mean": lambda w: -cp.geo_mean(w, [1, 2, 3, 4]),
    "harmonic_mean": lambda w: -cp.harmonic_mean(w),
    "quad_over_lin": lambda w: cp.quad_over_lin(w[:3], w[3]),
    "std": cp.std,
}


@pytest.mark.parametrize("name", HOMOGENEOUS)
def test_a_homogeneous_atom_scales_with_its_argument(name):
    w = cp.Variable(4, value=POINT)
    expression, loss = HOMOGENEOUS[name](w), rl.losses.Custom(HOMOGENEOUS[name])
    value, slope = expression.value, expression.grad[w].toarray().ravel()
    for evaluator in filter(None, [loss.source.formula(0, 4), loss.as_rows(4)]):
        for scale in SCALES:
            assert evaluator.value(scale * POINT) / scale == pytest.approx(value, rel=1e-13)
            assert evaluator.subgradient(scale * POINT) == pytest.approx(slope, rel=1e-11, abs=0)


@pytest.mark.parametrize("p", [2, 64])
@pytest.mark.parametrize("scale", [1e-170, 1e-6, 1e6])
def test_a_norm_of_small_or_large_data_is_played(p, scale):
    losses = rl.losses.Custom(lambda w: cp.pnorm(scale * (w - 1), p))
    game = rl.play(rl.MirrorDescent(rl.Ball(2), eta=0.1 / scale), losses)
    assert game.losses[0] / scale == pytest.approx(2 ** (1 / p))
    assert game.iterates[1] == pytest.approx([0.1 * 2 ** (1 / p - 1)] * 2)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_derived_constant_of_a_high_norm(scale):
    losses = rl.losses.Custom(lambda w: cp.pnorm(scale * w, 64))
    assert losses.lipschitz(rl.Ball(2))[0] / scale == pytest.approx(2 ** (1 / 64))


@pytest.mark.parametrize("form", [np.array, sp.csr_array])
def test_the_dual_of_a_norm_near_l1(form):
    R, sizes = rl.PNorm(1.01), np.array([0, 1e-4, 1e4])  # The dual exponent is 101.
    losses = rl.losses.Linear(form(np.outer(sizes, [1, -1])))
    assert losses.lipschitz(rl.Ball(2), R.norm) == pytest.approx(sizes * 2 ** (1 / 101))
    for size in sizes:
        assert R.inverse_gradient(R.gradient(size * POINT)) == pytest.approx(size * POINT, rel=1e-9, abs=0)


@pytest.mark.parametrize("p", [2, 3])
@pytest.mark.parametrize("z", [-1.5, 0.0, 0.7])
def test_a_norm_of_one_form_has_two_derivatives(p, z):
    rows = rl.losses.Custom(lambda w: cp.pnorm(cp.hstack([w[0], 2]), p)).as_rows(1)
    norm = (abs(z) ** p + 2**p) ** (1 / p)
    slope, bend = np.sign(z) * (abs(z) / norm) ** (p - 1), (p - 1) * 2**p * abs(z) ** (p - 2) * norm ** (1 - 2 * p)
    assert value_and_derivatives(0.0, rows.y[0], z) == pytest.approx((norm, slope, bend))
