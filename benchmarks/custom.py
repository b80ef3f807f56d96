"""Users' own losses, beside the loops that they would write by hand. Each of our times includes tracing the function.

Times are the processor's, so that other jobs on the machine matter less.
"""

from collections.abc import Callable, Iterator
from functools import partial
from time import process_time
from typing import Any
from unittest.mock import patch

import by_hand
import cvxpy as cp
import numpy as np
from timing import Row, best, examples

import regretlab as rl

DIM, ETA, L1 = 10, 0.1, 0.01
timed = partial(best, clock=process_time)

# Each is a function of the prediction z and the target, for one row or for many. A classifier's z is the margin.
CURVES: dict[str, Callable[[Any, Any], cp.Expression]] = {
    "Logistic": lambda z, y: cp.logistic(-z),
    "Huber": lambda z, y: cp.huber(z - y) / 2,
    "Hinge": lambda z, y: cp.pos(1 - z),
    "Pinball": lambda z, y: cp.maximum(0.9 * (y - z), 0.1 * (z - y)),
    "Dead zone": lambda z, y: cp.pos(cp.abs(z - y) - 0.2),
    "Absolute + softplus": lambda z, y: cp.abs(z - y) + cp.logistic(z),
}
LOSSES = {name: lambda w, x, y, curve=curve: curve(x @ w, y) for name, curve in CURVES.items()}
LOSSES["Distance"] = lambda w, x, y: cp.norm(w - x)
FORMS = {name: lambda w, x, y, loss=loss: cp.sum(loss(w, x, y)) for name, loss in LOSSES.items()}


def ball(w: cp.Variable) -> list[cp.Constraint]:
    return [cp.norm(w) <= 1]


def custom(name: str, X: np.ndarray, y: np.ndarray) -> rl.losses.Custom:
    if name in ("Hinge", "Logistic"):
        return rl.losses.Custom(lambda w, x, y: CURVES[name](y * (x @ w), y), x=X, y=y)
    return rl.losses.Custom(LOSSES[name], x=X, y=y)


def game(learner: rl.Learner, name: str, X: np.ndarray, y: np.ndarray, oracle: rl.Oracle | None = None) -> rl.Game:
    return rl.play(learner, custom(name, X, y), oracle=oracle)


def toward_rows(X: np.ndarray) -> np.ndarray:
    """Projected gradient on the distance to each row."""
    w, iterates = np.zeros(DIM), np.empty(X.shape)
    for t, x in enumerate(X):
        offset = w - x
        w = w - ETA / offset.dot(offset) ** 0.5 * offset
        w = iterates[t] = w / max(1.0, w.dot(w) ** 0.5)
    return iterates


def linearised() -> Iterator[Row]:
    X, y = examples(10_000, DIM)
    space, descent = rl.Space(DIM), rl.MirrorDescent(rl.Ball(DIM), eta=ETA)
    jobs = [
        ("Mirror descent", descent, "Logistic", partial(by_hand.projected, X, y, ETA)),
        (
            "l1-RDA",
            rl.RDA(space, beta=rl.Power(100, 0.5), penalty=rl.L1(L1)),
            "Logistic",
            partial(by_hand.rda, X, y, L1),
        ),
        ("l1-COMiD", rl.COMiD(space, eta=ETA, penalty=rl.L1(L1)), "Logistic", partial(by_hand.comid, X, y, ETA, L1)),
        ("Mirror descent", descent, "Distance", partial(toward_rows, X)),
    ]
    for job, learner, name, loop in jobs:
        ours = partial(game, learner, name, X, y)
        np.testing.assert_allclose(ours().iterates[1:], loop(), atol=1e-9)
        yield Row(
            f"{job}, Custom {name.lower()}, T = 10,000", "NumPy loop", timed(loop, len(X)), timed(ours, len(X)), 3
        )


def implicit() -> Iterator[Row]:
    learner = rl.IOL(rl.Ball(DIM), eta=ETA)
    for name in LOSSES:
        X, y = examples(10_000, DIM, name)
        theirs = by_hand.reused(name, ball, X[:100], y[:100], ETA, process_time)
        if name in CURVES:
            ours = timed(partial(game, learner, name, X, y), len(X))
            yield Row(f"IOL, Custom {name.lower()}, T = 10,000", *theirs, ours, 300)
        for solver in "clarabel", "scs":
            ours = timed(partial(game, learner, name, X[:1000], y[:1000], rl.Oracle(solver, 1e-6)), 1000, 2)
            yield Row(f"IOL, Custom {name.lower()}, {solver}, δ = 1e-6, T = 1,000", *theirs, ours, 5)


def leaders() -> Iterator[Row]:
    for name in CURVES:
        X, y = examples(300, DIM, name)
        theirs = by_hand.rebuilt(name, ball, X, y, ETA, 30, process_time)
        ours = timed(partial(game, rl.FTRL(rl.Ball(DIM), eta=ETA), name, X, y), len(X))
        yield Row(f"FTRL, Custom {name.lower()}, T = 300", *theirs, ours, 20)


def streams() -> Iterator[Row]:
    X, y = examples(1000, DIM, "Huber")
    theirs = by_hand.reused("Huber", ball, X[:100], y[:100], ETA, process_time)

    def observe(losses: Callable[[], Any]) -> None:
        player = rl.Player(rl.IOL(rl.Ball(DIM), eta=ETA))
        for loss in losses():
            player.observe(loss)

    jobs = {
        "each row of one Custom": lambda: custom("Huber", X, y),
        "a new Custom a round": lambda: (custom("Huber", X[t : t + 1], y[t : t + 1]) for t in range(len(X))),
    }
    for job, losses in jobs.items():
        yield Row(f"Player.observe, IOL, Huber, {job}", *theirs, timed(partial(observe, losses), len(X)), 1)


def rows() -> list[Row]:
    with patch.dict(by_hand.FORMS, FORMS):  # The other sections must not see these.
        return [row for section in (linearised, implicit, leaders, streams) for row in section()]
