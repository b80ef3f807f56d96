"""Two optimistic players solve a zero-sum game. Their averages have a duality gap of order 1/T, until delta shows."""

import numpy as np

import regretlab as rl

A = np.random.default_rng(0).uniform(-1, 1, (8, 6))  # The first player pays x'Ay to the second.
ETA = 1 / (2 * np.linalg.norm(A, 2))  # Half the inverse Lipschitz constant of the joint gradient.


def solve(rounds: int, delta: float) -> tuple[float, float]:
    """The duality gap of the average strategies, and its bound."""
    oracle = rl.Oracle(delta=delta, spend="lazy")
    first, second = (rl.Player(rl.Optimistic(rl.MirrorDescent(rl.Simplex(n), eta=ETA)), oracle) for n in A.shape)
    for _ in range(rounds):
        x, y = first.point, second.point
        first.observe(rl.losses.Linear(A @ y))
        second.observe(rl.losses.Linear(-x @ A))
    games = first.game(), second.game()
    x, y = (game.iterates[:-1].mean(axis=0) for game in games)
    # A simplex has the squared diameter 2. The objectives were posed times eta, and so are their residuals.
    bound = sum(1 / ETA + ETA * game.gradient_norms[0] ** 2 + game.residuals.sum() / ETA for game in games)
    return (x @ A).max() - (A @ y).min(), bound / rounds


if __name__ == "__main__":
    print("rounds     delta  duality gap     bound")
    for rounds in (100, 1000):
        for delta in (0, 1e-8, 1e-6, 1e-4):
            print("{:6} {:9g} {:12.2e} {:9.2e}".format(rounds, delta, *solve(rounds, delta)))
