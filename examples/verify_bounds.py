"""Verify bounds numerically: a conjecture that survives a game, and falls to the worst case."""

import numpy as np

import regretlab as rl

T, DELTA = 8, 0.01

# With exact updates and this rate, IOL's regret is at most L D sqrt(T). Do errors of delta add only delta/eta each?
hopeful = rl.Bound("hopeful", "regret", lambda f: f.L * f.D * np.sqrt(f.T) + f.sum(f.delta / f.eta), anytime=False)
careful = rl.Bound(
    "careful",
    "regret",
    lambda f: f.L * f.D * np.sqrt(f.T) + f.sum(f.D * np.sqrt(2 * f.delta) / f.eta),
    anytime=False,
)

print("One game, against random signs:\n")
oracle = rl.Oracle(delta=DELTA, spend="random")
game = rl.play(rl.IOL(rl.Ball(2, 0.5), eta=T**-0.5), rl.adversaries.RandomSigns(seed=0), rounds=T, oracle=oracle)
report = rl.verify(game, conjectures=[hopeful, careful])
for check in (report["C-regret"], report["hopeful"], report["careful"]):
    print(f"{check.name:9} {check.status}: regret {check.measured:.4f}, bound {check.bound:.4f}")

print("\nEvery game of this length:\n")
worst = rl.worst_case(rl.IOL(rl.AnySet(1), eta=T**-0.5), T, delta=DELTA, conjectures=[hopeful, careful])
print(worst)

print("\nThe game that refutes it:\n")
replay = worst.replay()
print(replay.to_frame()[["loss", "step", "delta", "gap"]].round(6))
check = rl.verify(replay, conjectures=[hopeful])["hopeful"]
print(f"\n{check.name} is {check.status}: {check.reason}")
