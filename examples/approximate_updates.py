"""One budget, delta_t = 1/t, used in five ways: what real solvers do with it, and the worst that it allows."""

import numpy as np

import regretlab as rl

T = 2000
learner = rl.IOL(rl.Ball(5), eta=T**-0.5)
delta = rl.Power(1, -1)
oracles = {
    "exact": rl.Oracle(),
    "SCS": rl.Oracle("scs", delta),
    "Clarabel": rl.Oracle("clarabel", delta),
    "spent at random": rl.Oracle(delta=delta, spend="random"),
    "spent lazily": rl.Oracle(delta=delta, spend="lazy"),
    "spent adversarially": rl.Oracle(delta=delta, spend="adversarial"),
}

print(f"{'oracle':20} {'regret':>8} {'stability':>10} {'gap/delta':>10}  proved bounds")
for name, oracle in oracles.items():
    game = rl.play(learner, rl.adversaries.Regression(loss="absolute"), T, oracle)
    used = (game.gaps / delta(np.arange(1, T + 1))).mean()
    verdict = "hold" if rl.verify(game).ok else "violated"
    print(f"{name:20} {game.regret:8.1f} {game.stability:10.1f} {used:10.3f}  {verdict}")
