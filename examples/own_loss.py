"""A loss that is not built in, on a set that is not built in: online quantile regression.

The pinball loss at level 0.9 learns a line that nine responses in ten fall below.
"""

import cvxpy as cp
import numpy as np

import regretlab as rl

LEVEL, ROUNDS = 0.9, 400

rng = np.random.default_rng(0)
X = np.c_[np.ones(ROUNDS), rng.uniform(-1, 1, (ROUNDS, 2))]
y = X @ [0.0, 0.6, 0.3] + 0.3 * rng.standard_normal(ROUNDS)


def pinball(w: cp.Variable, x: np.ndarray, y: float) -> cp.Expression:
    return cp.maximum(LEVEL * (y - x @ w), (LEVEL - 1) * (y - x @ w))


losses = rl.losses.Custom(pinball, x=X, y=y, lipschitz=LEVEL * np.linalg.norm(X, axis=1).max())
rising = rl.ConvexSet(3, lambda w: [w[1:] >= 0, cp.norm(w) <= 1])
rl.check_loss(losses, rising)

game = rl.play(rl.IOL(rising), losses, oracle=rl.Oracle("clarabel", delta=rl.Power(1e-3, -2)))

below = y <= np.vecdot(X, game.iterates[:-1])
print(f"responses below the prediction: {below.mean():.1%} (the level is {LEVEL:.0%})")
print(f"last point {game.iterates[-1].round(2)}, best fixed point {game.comparator.round(2)}")
print(f"regret {game.regret:.2f}, largest certified gap {game.gaps.max():.1e}")
print(rl.verify(game))
