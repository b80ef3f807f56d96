"""With entropy, a small objective gap alone bounds nothing.

Hedge plays two experts. The second is wrong for 2,000 rounds, so its weight falls to 2e-9, and is right ever
after. One update may err by 3e-9, which is enough to drop that weight altogether. It never recovers.
"""

import numpy as np

import regretlab as rl

T, TURN = 10_000, 2_000
losses = rl.losses.Linear([[0, 1]] * TURN + [[1, 0]] * (T - TURN))
hedge = rl.MirrorDescent(rl.Simplex(2), eta=0.01, regularizer=rl.Entropy())
delta = np.zeros(T)
delta[TURN - 1] = 3e-9

for name, oracle in {"exact": rl.Oracle(), "one error": rl.Oracle(delta=delta, spend="adversarial")}.items():
    game = rl.play(hedge, losses, oracle=oracle)
    # The proved bound uses the residuals, which see the error in log-space, where the gaps do not.
    print(
        f"{name}: regret {game.regret:.1f}, largest gap {game.gaps.max():.2g}, "
        f"largest residual {game.residuals.max():.3g}, proved bounds {'hold' if rl.verify(game).ok else 'violated'}"
    )
