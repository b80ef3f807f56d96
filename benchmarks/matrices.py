"""Games on matrices, against NumPy loops around one factorisation."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from timing import Row, best

import regretlab as rl

ETA = 0.5
TARGET = 1 / 1.5  # Within 1.5 times the loop's time.


def onto_simplex(values: np.ndarray) -> np.ndarray:
    """For falling values."""
    levels = (values.cumsum() - 1) / np.arange(1, len(values) + 1)
    return np.maximum(values - levels[values > levels][-1], 0)


def exponentiated(G: np.ndarray) -> np.ndarray:
    logarithm = np.zeros(G.shape[1:])
    for g in G:
        logarithm -= ETA * g
        values, vectors = np.linalg.eigh(logarithm)
        weights = np.exp(values - values[-1])
        W = (vectors * (weights / weights.sum())) @ vectors.T
    return W


def projected(G: np.ndarray) -> np.ndarray:
    W = np.eye(G.shape[1]) / G.shape[1]
    for g in G:
        values, vectors = np.linalg.eigh(W - ETA * g)
        W = (vectors * onto_simplex(values[::-1])[::-1]) @ vectors.T
    return W


def thresholded(G: np.ndarray) -> np.ndarray:
    W = np.zeros(G.shape[1:])
    for g in G:
        left, values, right = np.linalg.svd(W - ETA * g, full_matrices=False)
        W = (left * (onto_simplex(values) if values.sum() > 1 else values)) @ right
    return W


def rows() -> Iterator[Row]:
    for n in 8, 64:
        noise = np.random.default_rng(0).normal(size=(300, n, n)) / n**0.5
        G, densities = (noise + noise.mT) / 2, rl.Spectraplex(n)
        jobs = {
            "Matrix exponentiated gradient": (densities, rl.MatrixEntropy(), exponentiated),
            "Projected gradient, spectraplex": (densities, None, projected),
            "Projected gradient, nuclear ball": (rl.NuclearBall((n, n)), None, thresholded),
        }
        for job, (domain, R, loop) in jobs.items():
            game = partial(rl.play, rl.MirrorDescent(domain, eta=ETA, regularizer=R), rl.losses.Linear(G))
            np.testing.assert_allclose(game().iterates[-1], loop(G), atol=1e-9)
            theirs, ours = best(partial(loop, G), len(G), 7), best(game, len(G), 7)
            yield Row(f"{job}, {n} x {n}", "NumPy loop", theirs, ours, round(TARGET, 2))
