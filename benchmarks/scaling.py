"""Jobs with no peer: start-up, long games, and how time and memory grow."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from timing import best, examples, once

import regretlab as rl

GAME = """import regretlab as rl
rl.play(rl.IOL(rl.Ball(2)), rl.losses.Hinge([[1, 2], [2, 1]], [1, -1]), oracle=rl.Oracle({!r})).regret"""


def start_up() -> Iterator[tuple[str, str]]:
    run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
    yield "import regretlab", f"{best(lambda: run([sys.executable, '-c', 'import regretlab'])):.2f} s"
    yield "regretlab --help", f"{best(lambda: run([Path(sys.executable).with_name('regretlab'), '--help'])):.2f} s"
    with tempfile.TemporaryDirectory() as cache:
        for solver in "auto", "clarabel":
            job = partial(run, [sys.executable, "-c", GAME.format(solver)], env=os.environ | {"NUMBA_CACHE_DIR": cache})
            first, files = once(job), set(Path(cache).rglob("*.nbc"))
            second, new = once(job), set(Path(cache).rglob("*.nbc")) - files
            figures = f"{first:.1f} s the first time; then {second:.1f} s, compiling {len(new)} kernels"
            yield f"A process that plays IOL with {solver!r} and finds its regret", figures


def long_games() -> Iterator[tuple[str, str]]:
    X, y = examples(10**6, 10)
    for losses in rl.losses.Logistic(X, y), rl.losses.Hinge(X, y):
        rl.verify(rl.play(rl.IOL(rl.Ball(10)), losses[:10_000]))
        game = rl.play(rl.IOL(rl.Ball(10)), losses)
        figures = f"{once(game.curve):.1f} s, then {once(partial(rl.verify, game)):.1f} s"
        yield f"IOL, {losses!r}, d = 10: the 200-point curve, then verify", figures
    for learner in rl.IOL(rl.Ball(10), eta=0.01), rl.RDA(rl.Ball(10), beta=100), rl.COMiD(rl.Ball(10), eta=0.01):
        short, long = (best(partial(rl.play, learner, losses, rounds)) for rounds in (10**5, 10**6))
        yield f"{type(learner).__name__}: time at T = 1e6 over time at T = 1e5", f"{long / short:.1f}"
    conic = partial(rl.play, rl.IOL(rl.Ball(10), eta=0.01), losses, oracle=rl.Oracle("clarabel", 1e-6))
    yield (
        "IOL on clarabel: time at T = 1e4 over time at T = 1e3",
        f"{best(partial(conic, 10**4), 1, 1) / best(partial(conic, 10**3)):.1f}",
    )


def many_games() -> Iterator[tuple[str, str]]:
    X, y = examples(20_000, 20, "Logistic")
    ball, etas = rl.Ball(20), np.geomspace(1e-3, 1, 7).tolist()
    learners = [family(ball, eta=eta) for family in (rl.IOL, rl.MirrorDescent) for eta in etas]
    rl.sweep(learners, rl.losses.Logistic(X[:100], y[:100]), workers=1)
    played = once(lambda: [rl.play(learner, rl.losses.Logistic(X, y)) for learner in learners])
    swept = once(lambda: rl.sweep(learners, rl.losses.Logistic(X, y), workers=1))
    alone = once(lambda: [rl.verify(rl.play(learner, rl.losses.Logistic(X, y))) for learner in learners])
    figures = f"{played:.2f} s to play; {swept:.1f} s as a sweep; {alone:.1f} s verified one by one, on copies"
    yield "14 games on the same logistic losses, T = 20,000, d = 20", figures
    rivals = [rl.IOL(ball), rl.RDA(ball), rl.MirrorDescent(ball), rl.AdaGrad(ball)]
    compared = once(lambda: rl.compare(rivals, rl.losses.Logistic(X, y), tune=True, seeds=5, shuffle=True, workers=1))
    yield "compare on those losses: 4 learners, 13 rates, 3 + 5 shuffles, one process", f"{compared:.1f} s"


def memory() -> Iterator[tuple[str, str]]:
    for rounds, dim in (100, 100), (10_000, 10_000), (100_000, 10_000), (10_000, 100_000):
        X = sp.random_array((rounds, dim), density=20 / dim, format="csr", rng=np.random.default_rng(0))
        losses, learner = rl.losses.Logistic(X, np.ones(rounds)), rl.RDA(rl.Space(dim), beta=10, penalty=rl.L1(1e-4))
        tracemalloc.start()
        seconds = once(partial(rl.play, learner, losses, keep_iterates=False))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        if rounds > 100:  # The first only loads the kernel.
            figures = f"{peak / 1e6:.0f} MB beyond the data; {seconds / rounds * 1e6:.0f} µs a round"
            yield f"l1-RDA on sparse rows, no iterates, T = {rounds:,}, d = {dim:,}", figures


def rows() -> Iterator[tuple[str, str]]:
    for section in start_up, long_games, many_games, memory:
        yield from section()
