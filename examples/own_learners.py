"""Two algorithms written as a user would write them. Each gets a certified oracle, and a proved bound from `verify`."""

import numpy as np
from sklearn.datasets import load_diabetes

import regretlab as rl


class VovkAzouryWarmuth(rl.Learner):
    """Ridge regression on the rows so far, which also shrinks its prediction for the next features."""

    def __init__(self, domain: rl.Set, features: np.ndarray, ridge: float = 1.0) -> None:
        super().__init__(domain)
        self.features, self.ridge = features, ridge

    def pose(self, round: rl.Round) -> rl.Subproblem:
        x, following = self.features[round.t - 1], self.features[round.t : round.t + 1]
        A = round.state["A"] = round.state.get("A", self.ridge * np.eye(len(x))) + np.outer(x, x)
        b = round.state["b"] = round.state.get("b", 0) + round.loss.y[0] * x
        return rl.Subproblem(self.domain, -b, a=1, regularizer=rl.Mahalanobis(A + following.T @ following))


class PortfolioNewton(rl.Learner):
    """Online Newton Step as Agarwal, Hazan, Kale and Schapire state it for portfolios."""

    def pose(self, round: rl.Round) -> rl.Subproblem:
        g = round.gradient
        A = round.state["A"] = round.state.get("A", np.eye(len(g))) + np.outer(g, g)
        total = round.state["total"] = round.state.get("total", 0) + g
        return rl.Subproblem(self.domain, total / 4, a=1, regularizer=rl.Mahalanobis(A))


if __name__ == "__main__":
    X, y = load_diabetes(return_X_y=True)  # From Efron, Hastie, Johnstone and Tibshirani.
    X, y = X / X.std(axis=0), (y - y.mean()) / y.std()
    swings = np.exp(np.random.default_rng(0).normal(0, 0.05, (1000, 5)))
    for game in (
        rl.play(VovkAzouryWarmuth(rl.Space(10), X), rl.losses.Squared(X, y)),
        rl.play(PortfolioNewton(rl.Simplex(5)), rl.losses.LogWealth(swings)),
    ):
        print(rl.verify(game), end="\n\n")
