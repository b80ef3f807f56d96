"""For each false statement, a game that breaks it. Unless it says otherwise, the set is [-1, 1] and R = w^2/2."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.learner import Learner, Round
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent, MixedBregmanFTRL
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Absolute, Linear, Losses, Quadratic
from regretlab.convex.penalties import L2, Penalty
from regretlab.convex.regularizers import Entropy, Regularizer
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Box, Simplex
from regretlab.games.game import Game
from regretlab.games.play import play
from regretlab.oracles.oracle import Oracle


class Counterexample(NamedTuple):
    """The statements that one game breaks, and the game in words."""

    breaks: tuple[str, ...]
    words: str
    play: Callable[[], Game]


class _Flipping(Learner):
    """Flips a coordinate that no loss reads."""

    def pose(self, round: Round) -> Array:
        return round.point * [1, -1]


def _slope(slope: float, rounds: int) -> Losses:
    return Linear(np.full((rounds, 1), slope))


def _distance_from(target: float, rounds: int = 1) -> Losses:
    return Absolute(np.ones((rounds, 1)), np.full(rounds, target))


def _stalled(start: float) -> Game:
    # Standing still has a gap of exactly 0.005, and its certificate needs a little more.
    return play(IOL(_LINE, eta=0.1, start=start), _slope(1, 1000), oracle=Oracle(delta=0.0051, spend="lazy"))


def _theorem_10() -> Game:
    R = Regularizer(lambda w: cp.sum_squares(w) / 2 + 1e-6, modulus=1)
    r = Penalty(lambda w: cp.abs(w[0] - 1) / 2)
    return play(COMiD(_LINE, eta=np.sqrt(2e-6 / 100), regularizer=R, penalty=r, start=1), _distance_from(0, 100))


def _tilted_leader() -> Game:
    F = Regularizer(lambda w: cp.sum_squares(w) / 2 + 5 * w[0], modulus=1)
    return play(FTRL(Simplex(2), eta=1, regularizer=F), Linear([[0, 1]] * 4))


def _ramp(slope: float) -> Penalty:
    return Penalty(lambda w: slope * (1 + w[0]))


_LINE = Box(1)
_WIDE = Box(1, -10, 10)
_ROOT = Power(1, 0.5)
_TURN = Linear([[1, 0], [1, 0], [0, 1]])

# fmt: off
COUNTEREXAMPLES = (
    Counterexample(("theorem-7",), "FTRL at η = 1/√T on l = w/10, T = 100",
                   lambda: play(FTRL(_LINE, eta=0.1), _slope(0.1, 100))),
    Counterexample(("theorem-8", "eq-28", "eq-29"), "RDA on [-10, 10] from w_1 = 10, l = w, r = w²/2, T = 10",
                   lambda: play(RDA(_WIDE, beta=0, penalty=L2(1), start=10), _slope(1, 10))),
    Counterexample(("eq-30",), "RDA at β = 0 on l = |w - 0.1|, r = w²/2, T = 1",
                   lambda: play(RDA(_LINE, beta=0, penalty=L2(1)), _distance_from(0.1))),
    Counterexample(("eq-38", "section-8.1-forward"), "RDA on l = |w - 0.1|, T = 1",
                   lambda: play(RDA(_LINE, beta=_ROOT), _distance_from(0.1))),
    Counterexample(("theorem-9",), "RDA on [-10, 10], l = w, T = 100",
                   lambda: play(RDA(_WIDE, beta=_ROOT), _slope(1, 100))),
    Counterexample(("eq-33",), "RDA from w_1 = argmin r, l = -w/100, r = (1 + w)/100, T = 1",
                   lambda: play(RDA(_LINE, beta=_ROOT, penalty=_ramp(0.01), start=-1), _slope(-0.01, 1))),
    Counterexample(("eq-39",), "RDA from w_1 = argmin h, l = w, r = 100(1 + w), T = 100",
                   lambda: play(RDA(_LINE, beta=_ROOT, penalty=_ramp(100), start=0), _slope(1, 100))),
    Counterexample(("theorem-10",), "COMiD from w_1 = argmin r, l = |w|, r = |w - 1|/2, R = w²/2 + 1e-6, T = 100",
                   _theorem_10),
    Counterexample(("eq-45",), "COMiD at η_t = 1/t on l = (w - z)²/2, with z = 1 for 50 rounds and then -1 for 50",
                   lambda: play(COMiD(_LINE, eta=Power(1, -1)), Quadratic(np.repeat([[1], [-1]], 50, axis=0)))),
    Counterexample(("eq-63", "section-8.3-regret"), "IOL standing still at η = 0.1, δ = 0.0051, l = w, T = 1000",
                   lambda: _stalled(0)),
    Counterexample(("eq-62", "eq-65"), "IOL standing still at w_1 = 1, η = 0.1, δ = 0.0051, l = w, T = 1000",
                   lambda: _stalled(1)),
    Counterexample(("eq-65-tuned",), "exact IOL on [-100, 100] at the tuned η = 1, l = w, T = 100",
                   lambda: play(IOL(Box(1, -100, 100), eta=1), _slope(1, 100))),
    Counterexample(("section-5-any-two",), "on [-1, 1]², l = |w[0]| while w[1] flips each round, T = 100",
                   lambda: play(_Flipping(Box(2), start=[0, 1]), Absolute([[1, 0]] * 100, [0] * 100))),
    Counterexample(("eq-17-equality",), "FTL on l = (w - z)²/2, with z = 1 and then -1",
                   lambda: play(FTL(_LINE), Quadratic([[1], [-1]]))),
    Counterexample(("eq-25-equality", "section-8.2-tangent"), "FTRL at η = 1 on l = w, T = 1",
                   lambda: play(FTRL(_LINE, eta=1), _slope(1, 1))),
    Counterexample(("post-mixed-is-ftrl",), "the Euclidean F on two experts at η = 1, losses (1, 0), (1, 0), (0, 1)",
                   lambda: play(FTRL(Simplex(2), eta=1), _TURN)),
    Counterexample(("post-potential-is-omd",), "the Euclidean F on two experts at η = 1, losses (1, 0), (1, 0), (0, 1)",
                   lambda: play(MirrorDescent(Simplex(2), eta=1), _TURN)),
    Counterexample(("post-ftrl-argmin",), "F = ‖x‖²/2 + 5x[0] on two experts at η = 1, l = (0, 1), T = 4",
                   _tilted_leader),
    Counterexample(("post-ftrl-table",), "the Euclidean F on two experts at η_t = 1/√t, zero losses, T = 4",
                   lambda: play(MixedBregmanFTRL(Simplex(2), eta=Power(1, -0.5)), Linear(np.zeros((4, 2))))),
    Counterexample(("post-equality",), "entropy on two experts at η = 1/2, l = (1, 0), T = 1",
                   lambda: play(MixedBregmanFTRL(Simplex(2), eta=0.5, regularizer=Entropy()), Linear([[1, 0]]))),
)
# fmt: on
