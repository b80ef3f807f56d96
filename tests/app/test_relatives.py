"""Prices and returns become price relatives, and are never played as if they already were."""

import numpy as np
import pandas as pd
import pytest

import regretlab as rl
from regretlab.readers import read

RELATIVES = np.random.default_rng(0).lognormal(0, 0.02, (40, 3))
REBASED = np.vstack([np.ones(3), RELATIVES.cumprod(axis=0)])
PRICES = REBASED * [185, 37, 0.5]


@pytest.fixture
def load(tmp_path):
    def load(rows, quotes="unstated"):
        pd.DataFrame(rows).add_prefix("asset").to_csv(tmp_path / "market.csv", index=False)
        return read(tmp_path / "market.csv", quotes=quotes)

    return load


LEVELS = {
    "prices": PRICES,
    "one row of prices": PRICES[:1],
    "prices rebased to 1": REBASED[:8],
    "exchange rates": REBASED * [1.08, 1.27, 0.91],
    "prices with a late listing": PRICES * (np.arange(41)[:, None] > [-1, -1, 30]),
    "relatives in percent": 100 * RELATIVES,
    "returns that are all gains": abs(RELATIVES - 1),
    "relatives beside a volume": np.c_[RELATIVES, 1e6 * RELATIVES[:, 0] ** 50],
}


@pytest.mark.parametrize("name", LEVELS)
def test_levels_are_refused_until_they_are_called_relatives(load, name):
    with pytest.raises(rl.InputError, match=r"look like price levels.*--prices, --returns, --percent or --relatives"):
        load(LEVELS[name])
    np.testing.assert_array_equal(load(LEVELS[name], "relatives").X, LEVELS[name])


MARKETS = {
    "daily": RELATIVES,
    "with cash": np.c_[RELATIVES, np.full(40, 1.0001)],
    "after a first row of ones": np.vstack([np.ones(3), RELATIVES]),
    "doubling and halving": [[1, 2], [1, 0.5]] * 5,
    "a horse race": 6 * np.eye(6)[[0, 0, 3, 1, 1, 1, 5]],
    "a bankruptcy": RELATIVES * (np.arange(40)[:, None] < [40, 40, 20]),
    "one day": RELATIVES[:1],
}


@pytest.mark.parametrize("name", MARKETS)
def test_relatives_need_no_option(load, name):
    np.testing.assert_array_equal(load(MARKETS[name]).X, MARKETS[name])


def test_prices_are_divided_before_they_are_shuffled_or_cut(load):
    played = load(PRICES, "prices").prepared(10, 0, False).X
    np.testing.assert_allclose(played, RELATIVES[np.random.default_rng(0).permutation(40)[:10]])


@pytest.mark.parametrize(
    ("rows", "quotes", "message"),
    [
        ([[0.01, -0.02]], "unstated", r"row 1 \(line 2\), column 'asset1': -0.02 .*--returns or --percent"),
        ([[0.01, -0.02]], "relatives", "never negative"),
        ([[1.5, -2.5]], "returns", "-2.5 is not a return.*--percent"),
        ([[1.5, -250]], "percent", "at least -100"),
        (RELATIVES, "returns", "pass --relatives"),
        ([[5, 7], [0, 8]], "prices", r"row 2 \(line 3\), column 'asset0': 0 is not a price"),
        ([[5, 7]], "prices", "at least two rows"),
    ],
)
def test_values_that_cannot_be_what_they_are_called(load, rows, quotes, message):
    with pytest.raises(rl.InputError, match=message):
        load(rows, quotes)


@pytest.mark.parametrize(
    "written", ["%Y-%m-%d %H:%M:%S+01:00", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%b %d, %Y", "parquet"]
)
def test_prices_must_start_with_the_oldest(tmp_path, written):
    def relatives(frame):
        if written == "parquet":
            frame.to_parquet(tmp_path / "prices.parquet")
            return read(tmp_path / "prices.parquet", quotes="prices").X
        frame.to_csv(tmp_path / "prices.csv", date_format=written)
        return read(tmp_path / "prices.csv", drop=["Date"], quotes="prices").X

    frame = pd.DataFrame(PRICES, pd.bdate_range("2023-12-20", periods=41, name="Date"), list("ABC"))
    np.testing.assert_allclose(relatives(frame), RELATIVES)
    with pytest.raises(rl.InputError, match="dates run backward"):
        relatives(frame[::-1])


@pytest.mark.parametrize("pattern", ["%Y-%m-%d %H:%M:%S", "%Y-%m", "epoch"])
def test_times_and_months_that_run_backward_are_refused(tmp_path, pattern):
    times = pd.date_range("2024-01-02", periods=len(PRICES), freq="MS" if pattern == "%Y-%m" else "min")
    labels = [int(time.timestamp()) if pattern == "epoch" else time.strftime(pattern) for time in times]
    frame, path = pd.DataFrame(PRICES).add_prefix("asset").assign(when=labels), tmp_path / "market.csv"
    frame.to_csv(path, index=False)
    assert pytest.approx(RELATIVES) == read(path, drop=["when"], quotes="prices").X
    frame[::-1].to_csv(path, index=False)
    with pytest.raises(rl.InputError, match="backward"):
        read(path, drop=["when"], quotes="prices")
