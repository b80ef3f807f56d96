"""The best path of a given length, against the same problem in vectorised CVXPY."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
from timing import Row, best

import regretlab as rl

T, DIM, LENGTH = 1000, 10, 5.0
BALL = rl.IOL(rl.Ball(DIM))
JOBS = {
    "Squared, ball": (BALL, rl.adversaries.Regression(drift=0.01), lambda z, y: cp.square(z - y) / 2),
    "Hinge, ball": (
        BALL,
        rl.adversaries.Classification(drift=0.01, loss="hinge"),
        lambda z, y: cp.pos(1 - cp.multiply(y, z)),
    ),
    "Logistic, ball": (BALL, rl.adversaries.Classification(drift=0.01), lambda z, y: cp.logistic(-cp.multiply(y, z))),
    "Experts, l1 norm": (rl.FixedShare(rl.Simplex(DIM)), rl.adversaries.SwitchingExperts(), lambda z, y: z),
}


def by_hand(game: rl.Game, loss) -> float:
    U = cp.Variable((T, DIM))
    total = cp.sum(loss(cp.sum(cp.multiply(game.sequence.X, U), axis=1), game.sequence.y))
    inside = [cp.norm(U, axis=1) <= 1] if game.norm.euclidean else [U >= 0, cp.sum(U, axis=1) == 1]
    short = cp.sum(cp.norm(U[1:] - U[:-1], game.norm.p, axis=1)) <= LENGTH
    return cp.Problem(cp.Minimize(total), [*inside, short]).solve("CLARABEL")


def afresh(game: rl.Game) -> float:
    return replace(game).best_path(LENGTH).loss


def rows() -> Iterator[Row]:
    for job, (learner, adversary, loss) in JOBS.items():
        game = rl.play(learner, adversary, T)
        np.testing.assert_allclose(afresh(game), by_hand(game, loss), rtol=2e-5)
        yield Row(job, "CVXPY (Clarabel)", best(partial(by_hand, game, loss)), best(partial(afresh, game)), 1)
