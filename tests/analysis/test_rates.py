from math import inf

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.analysis.sweeps import theory_exponent
from regretlab.analysis.sweeps.measure import MEASURES

HORIZONS = 2 ** np.arange(6, 11)
LINE = rl.Box(1)


def table_of(values, learner="a"):
    """A sweep's table with these regrets: a row for each horizon, and a column for each seed."""
    values = np.reshape(values, (len(values), -1))
    row, seed = np.indices(values.shape).reshape(2, -1)
    columns = {"learner": learner, "adversary": "b", "solver": "auto", "spend": "none", "delta": "0"}
    columns |= {"rounds": HORIZONS[row], "seed": seed} | dict.fromkeys(MEASURES, np.nan)
    return pd.DataFrame(columns | {"regret": values.ravel(), "algorithm": "Own", "largest_gap": 0.0})


def regret_fit(table, **options):
    return rl.fit_rates(table, **options).query("quantity == 'regret'").iloc[0]


@settings(max_examples=15)
@given(st.floats(-1, 2), st.floats(1e-6, 1e6))
def test_a_power_law_is_recovered(exponent, scale):
    fit = regret_fit(table_of(scale * HORIZONS**exponent))
    assert (fit.low, fit.exponent, fit.high) == pytest.approx((exponent,) * 3, abs=1e-6)


def test_the_interval_is_the_textbooks():
    values = np.array([10.0, 17, 22, 37, 49])
    (slope, _), covariance = np.polyfit(np.log(HORIZONS), np.log(values), 1, cov=True)
    for confidence, quantile in {0.95: 3.182446, 0.9: 2.353363}.items():  # Student's t with 3 degrees of freedom.
        fit, margin = regret_fit(table_of(values), confidence=confidence), quantile * covariance[0, 0] ** 0.5
        assert (fit.low, fit.high) == pytest.approx((slope - margin, slope + margin))


def test_the_interval_covers_errors_that_a_seed_shares_between_horizons():
    # Each seed lies on a line of its own, so the scatter about the mean line says nothing.
    random, x = np.random.default_rng(0), np.log(HORIZONS / 256)[:, None]
    trials = [table_of(np.exp(0.5 * x) * (1 + random.normal(0, 0.1, 6) * x), str(trial)) for trial in range(100)]
    fits = rl.fit_rates(pd.concat(trials)).query("quantity == 'regret'")
    assert 0.89 <= ((fits.low < 0.5) & (fits.high > 0.5)).mean() < 1


@pytest.mark.parametrize("rounding", [0, 1e-15])
def test_seeds_that_change_nothing_count_as_one(rounding):
    values = np.array([10.0, 17, 22, 37, 49])
    copies = values[:, None] * (1 + rounding * np.arange(4))
    two = regret_fit(table_of(copies[:2]))
    assert two.exponent == pytest.approx(np.log2(1.7)) and np.isnan([two.low, two.high]).all()
    assert regret_fit(table_of(copies)).low == pytest.approx(regret_fit(table_of(values)).low)
    assert np.isnan(regret_fit(table_of(copies[:2]).drop(index=1)).low)


def test_seeds_that_change_one_horizon_give_an_interval():
    # Leaving out a seed gives the slopes 1 and 2. Student's t with 1 degree of freedom is 12.7062.
    fit = regret_fit(table_of([[1.0, 1], [2, 4]]))
    assert fit.high - fit.exponent == pytest.approx(12.7062 * 0.5, rel=1e-5)


def test_what_cannot_be_fitted_is_missing():
    assert np.isnan(regret_fit(table_of([1.0, 2, -1, 4, 5])).exponent)
    assert np.isnan(regret_fit(table_of([1.0])).exponent)
    two = regret_fit(table_of([1.0, 2]))
    assert two.exponent == pytest.approx(1) and np.isnan(two.low)


def test_failed_and_repeated_rows_do_not_count():
    table = table_of([1.0, 2, 4, 8, np.nan]).assign(error=[None] * 4 + ["failed"])
    fit = regret_fit(pd.concat([table, table]))
    assert (fit.exponent, fit.horizons) == (pytest.approx(1), 4)


def test_bad_input_is_refused():
    table = table_of([1.0, 2])
    with pytest.raises(rl.InputError, match="same labels"):
        rl.fit_rates(pd.concat([table, table_of([3.0, 4])]))
    with pytest.raises(rl.InputError, match="no column 'regret'"):
        rl.fit_rates(table.drop(columns="regret"))
    for confidence in (95, "95%"):
        with pytest.raises(rl.InputError, match="confidence"):
            rl.fit_rates(table, confidence=confidence)
    with pytest.raises(rl.InputError, match="quantity must be one of regret"):
        theory_exponent("IOL", "step", 1, 0.5)


@given(st.floats(0, 4))
def test_the_theorys_known_curves(p):
    assert theory_exponent("IOL", "regret", p, 0.5) == pytest.approx(min(1, max(0.5, (3 - p) / 2)))
    assert theory_exponent("IOL", "regret", p, min(p / 4, 0.5)) == pytest.approx(max(0.5, 1 - p / 4))
    assert theory_exponent("FTRL", "regret", p, 0.5) == pytest.approx(max(0.5, 1 - p / 2))
    assert theory_exponent("RDA", "regret", p, 0.5) == pytest.approx(max(0.5, 0.75 - p / 2))
    assert theory_exponent("RDA", "regret", p, max((2 - p) / 3, 0.5)) == pytest.approx(max(0.5, (2 - p) / 3))


@pytest.mark.parametrize("p", [0.25, 1.5, 3])
@pytest.mark.parametrize("q", [0.25, 0.5, 0.75])
def test_the_theory_is_the_growth_of_the_bounds(p, q):
    def bounds(T):
        t = np.geomspace(1, T, 20_000)
        eta, beta, delta = T**-q, t**q, t**-p

        def total(terms):
            return np.trapezoid(terms + 0 * t, t)

        drift, averaged = total(delta**0.5), total((delta / beta) ** 0.5)
        return {
            "IOL": [1 / eta + eta * T + drift / eta, 1 / eta + drift / eta, eta * T + drift],
            "FTRL": [1 / eta + eta * T + drift, 1 / eta + min(total(delta) / eta, drift), eta * T + drift],
            "RDA": [beta[-1] + total(1 / beta) + averaged, beta[-1] + total(delta), total(1 / beta) + averaged],
        }

    near, far = bounds(1e40), bounds(1e60)
    for algorithm in near:
        growth = np.minimum(np.log10(np.divide(far[algorithm], near[algorithm])) / 20, 1)
        theory = [theory_exponent(algorithm, name, p, q) for name in ("regret", "forward_regret", "stability")]
        assert theory == pytest.approx(growth, abs=0.01)


def test_the_theory_is_read_from_the_games():
    learners = {
        "fixed": lambda T: rl.IOL(LINE, eta=3 * T**-0.25),
        "falling": rl.IOL(LINE, eta=lambda t: t**-0.25),
        "default": rl.FTRL(LINE),
        "rda": rl.RDA(LINE),
        "irregular": rl.IOL(LINE, eta=lambda t: 1 / (t + 5)),
        "entropy": rl.MirrorDescent(rl.Simplex(2), regularizer=rl.Entropy()),
        "ftl": rl.FTL(LINE),
    }
    deltas = {"exact": 0, "1/t": lambda t: 1 / t, "1/T": lambda T: 1 / T}
    table = rl.sweep(
        learners, rl.adversaries.Alternating(), [8, 16], deltas=deltas, spends="lazy", workers=1, cache=None
    )
    fits = rl.fit_rates(table).query("quantity == 'regret'")
    expected = [[0.75] * 3, [0.75] * 3, [0.5] * 3, [0.5] * 3, [np.nan] * 3, [0.5, np.nan, np.nan], [np.nan] * 3]
    np.testing.assert_allclose(fits.theory.to_numpy().reshape(-1, 3), expected)
    assert fits.p.tolist() == [inf, 1, 1] * len(learners)


BALL = rl.Ball(2)
ADAPTIVE = {
    "mirror": (rl.AdaGrad(BALL), 0.5, 0.75),
    "large rate": (lambda T: rl.AdaGrad(BALL, eta=T**-0.25), 0.75, 0.875),
    "dual": (rl.AdaGrad(BALL, form="dual"), 0.5, 0.5),
    "proximal": (rl.FTRLProximal(BALL), 0.5, 0.5),
    "hedge": (rl.AdaHedge(rl.Simplex(2)), 0.5, 0.5),
    "betting": (rl.CoinBetting(BALL), 0.5, 0.75),
    "frank-wolfe": (rl.OnlineFrankWolfe(BALL), 0.75, 0.75),
    "fixed step": (rl.OnlineFrankWolfe(BALL, step=0.5), np.nan, np.nan),
}


@pytest.mark.parametrize("name", ADAPTIVE)
def test_an_adaptive_learners_theory_is_the_growth_of_its_bound(name):
    learner, exact, inexact = ADAPTIVE[name]
    axes = {"deltas": [0, rl.Power(1e-6, -1)], "spends": "random", "workers": 1}
    table = rl.sweep(learner, rl.adversaries.Alternating(), [256, 1024], **axes)
    theory = rl.fit_rates(table).query("quantity == 'regret'").theory
    assert theory.tolist() == pytest.approx([exact, inexact], nan_ok=True)
    # The bound's own slope may be lower on these losses, and higher only by a logarithm.
    assert not np.log(table.regret_bound[1] / table.regret_bound[0]) / np.log(4) > exact + 0.08


def test_online_newton_step_is_logarithmic_in_theory():
    losses = rl.losses.Squared(np.ones((64, 1)), np.tile([1, -1], 32))
    table = rl.sweep(rl.OnlineNewtonStep(rl.Box(1)), losses, [16, 64], deltas=[0, rl.Power(1e-3, -2)], workers=1)
    assert rl.fit_rates(table).query("quantity == 'regret'").theory.tolist() == [0, 0.5]
