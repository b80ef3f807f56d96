"""A portfolio with small tail risk: rebalance every month, and compete with the best constant mix in hindsight.

A month's loss is its conditional value at risk, the mean loss on its worst tenth of days. It is written as Rockafellar
and Uryasev do, with a threshold that is minimised out in each round.
"""

import argparse

import cvxpy as cp
import numpy as np

import regretlab as rl

DAYS, LEVEL = 20, 0.9


def cvar(w: cp.Variable, returns: np.ndarray) -> cp.Expression:
    threshold = cp.Variable()
    return threshold + cp.sum(cp.pos(-returns @ w - threshold)) / (DAYS * (1 - LEVEL))


def synthetic(days: int = 1000, assets: int = 8) -> np.ndarray:
    """Assets with heavy tails, some far riskier than others."""
    return np.exp(np.random.default_rng(0).standard_t(4, (days, assets)) * np.linspace(0.005, 0.03, assets))


def by_month(relatives: np.ndarray) -> np.ndarray:
    """Daily returns, of shape (months, days, assets). An unfinished month is left out."""
    months = len(relatives) // DAYS
    return relatives[: months * DAYS].reshape(months, DAYS, relatives.shape[1]) - 1


def play(months: np.ndarray) -> rl.Game:
    return rl.play(rl.IOL(rl.Simplex(months.shape[2]), eta=1), rl.losses.Custom(cvar, returns=months))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", help="price relatives (today's price / yesterday's): a row a day, no header")
    path = parser.parse_args().csv
    try:
        game = play(by_month(synthetic() if path is None else np.loadtxt(path, delimiter=",", ndmin=2)))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"mean CVaR over {game.rounds} months")
    print(f"equal shares:                    {game.sequence.value(game.iterates[0]) / game.rounds:.3%}")
    print(f"online:                          {game.losses.mean():.3%}")
    print(f"best constant mix, in hindsight: {game.comparator_loss / game.rounds:.3%}")
