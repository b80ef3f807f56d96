"""Online portfolio selection: rebalance every day, and compete with the best constant mix in hindsight.

The loss is minus the log of a day's growth, so the regret is the log of a ratio of final wealths.
"""

import argparse

import numpy as np
import pandas as pd

import regretlab as rl


def synthetic(days: int = 2500, assets: int = 8) -> np.ndarray:
    """Assets that swing but end where they began, so that only rebalancing can gain."""
    moves = np.random.default_rng(0).normal(0, np.linspace(0.01, 0.05, assets), (days, assets))
    return np.exp(moves - moves.mean(axis=0))


def compare(relatives: np.ndarray) -> pd.DataFrame:
    """Each strategy's final wealth from a stake of 1, and its regret."""
    losses, portfolios = rl.losses.LogWealth(relatives), rl.Simplex(relatives.shape[1])
    learners = {
        "exponentiated gradient": rl.MirrorDescent(portfolios, eta=0.05, regularizer=rl.Entropy()),
        "projected gradient": rl.MirrorDescent(portfolios, eta=0.01),
        "implicit, entropic": rl.IOL(portfolios, eta=0.05, regularizer=rl.Entropy()),
    }
    games = {name: rl.play(learner, losses) for name, learner in learners.items()}
    best = games["exponentiated gradient"].comparator_loss
    wealth = {name: np.exp(-game.losses.sum()) for name, game in games.items()}
    wealth["buy and hold, equal shares"] = relatives.prod(axis=0).mean()
    wealth["best asset, in hindsight"] = relatives.prod(axis=0).max()
    wealth["best constant mix, in hindsight"] = np.exp(-best)
    return pd.DataFrame({"wealth": wealth}).assign(regret=lambda table: -best - np.log(table.wealth))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="?", help="price relatives (today's price / yesterday's): a row a day, no header")
    path = parser.parse_args().csv
    try:
        table = compare(synthetic() if path is None else np.loadtxt(path, delimiter=",", ndmin=2))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(table.to_string(float_format="{:z.6f}".format))
