"""Online PCA: follow the direction of most variance in a stream of images of digits.

The learner plays a density matrix W, and gains x'Wx on the image x. The best fixed W is vv', for the top eigenvector v.
The images are those that scikit-learn bundles, from Alpaydin and Kaynak's data in the UCI repository.
"""

import numpy as np
from sklearn.datasets import load_digits

import regretlab as rl

images = load_digits().data[:600]
images = images - images.mean(axis=0)
images /= np.linalg.norm(images, axis=1).max()

losses = rl.losses.Linear(-images[:, :, None] * images[:, None, :])
game = rl.play(rl.MirrorDescent(rl.Spectraplex(64), eta=1, regularizer=rl.MatrixEntropy()), losses)

variance = np.sum(images**2)
print(f"variance captured online: {-game.losses.sum() / variance:.1%}")
print(f"by the best direction:    {-game.comparator_loss / variance:.1%}")
print(f"regret {game.regret:.2f}, against the proved bound {rl.verify(game)['C-regret'].bound:.2f}")
