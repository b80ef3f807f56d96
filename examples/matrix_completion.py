"""Online matrix completion: predict the pixels of 40 images of digits, which are shown one at a time in random order.

A ball of the nuclear norm prefers matrices of low rank, so each pixel says something about the others.
The images are those that scikit-learn bundles, from Alpaydin and Kaynak's data in the UCI repository.
"""

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits

import regretlab as rl

pixels = load_digits().data[:40] / 16
order = np.random.default_rng(0).permutation(pixels.size)
shown, hidden = order[:1500], order[1500:]

every_pixel = rl.losses.Squared(sp.eye_array(pixels.size), pixels.ravel())  # Row k reads entry k of the flat matrix.
game = rl.play(rl.IOL(rl.NuclearBall(pixels.shape, radius=30), eta=10), every_pixel[shown])

answers = {"at the start": game.iterates[0], "at the end": game.iterates[-1], "in hindsight": game.comparator}
for name, W in answers.items():
    rank, error = np.linalg.matrix_rank(W, tol=1e-6), np.mean((W - pixels).ravel()[hidden] ** 2) ** 0.5
    print(f"{name}: rank {rank}, error on hidden pixels {error:.3f}")
print(f"regret {game.regret:.2f}, with the comparator certified to {game.comparator_gap:.1g}")
