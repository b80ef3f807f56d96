"""The games that the audit plays. Between them they meet the hypotheses of every statement."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from regretlab import adversaries
from regretlab.algorithms.adagrad import AdaGrad, FTRLProximal
from regretlab.algorithms.adahedge import AdaHedge
from regretlab.algorithms.ader import Ader
from regretlab.algorithms.bandit_gradient import BanditGradient
from regretlab.algorithms.bandits import Exp3, TsallisINF
from regretlab.algorithms.batched import Batched
from regretlab.algorithms.betting import CoinBetting
from regretlab.algorithms.delayed import Delayed
from regretlab.algorithms.fixed_share import FixedShare
from regretlab.algorithms.frank_wolfe import OnlineFrankWolfe
from regretlab.algorithms.hedge import RandomizedHedge
from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent, MixedBregmanFTRL
from regretlab.algorithms.newton import OnlineNewtonStep
from regretlab.algorithms.optimistic import Optimistic
from regretlab.algorithms.round import Round
from regretlab.convex.losses import BlackBox
from regretlab.convex.penalties import L1, L2
from regretlab.convex.regularizers import Entropy, Euclidean, LogBarrier, Mahalanobis, PNorm, Tsallis
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Ball, Box, FiniteSet, Simplex
from regretlab.games.game import Game
from regretlab.games.play import play
from regretlab.oracles.oracle import Oracle
from regretlab.oracles.subproblem import Subproblem

T = 36  # The horizon of most games.
SEEDS = 20  # For a bound in expectation.
_SHORT = 9  # For games whose every round is a conic solve.
_EXACT = Oracle()
_FALLING = Power(1, -0.5)
_HARMONIC = Power(1, -1)

#: A learner, its losses or adversary, the number of rounds and the oracle.
Setups = Iterator[tuple[Learner, Any, int, Oracle]]


def suite(seed: int = 0) -> list[Callable[[], Game]]:
    """Each game, ready to be played."""
    return [
        partial(play, learner, losses, rounds, oracle, progress=False)
        for part in (_euclidean, _tuned, _geometries, _experts, _batched, _adaptive)
        for learner, losses, rounds, oracle in part(seed)
    ]


def experiments(seed: int = 0) -> list[Callable[[int], Game]]:
    """The bandits' games, each for any seed of the learner's."""

    def bandit(kind: Any, domain: Any, adversary: Any, draw: int) -> Game:
        oracle = Oracle(delta=1e-4, spend="random", seed=seed)
        return play(kind(domain, seed=draw), adversary, T, oracle, progress=False)

    experts, signs = adversaries.SwitchingExperts(seed=seed), adversaries.RandomSigns(seed=seed)
    setups = [(Exp3, Simplex(3), experts), (TsallisINF, Simplex(3), experts), (BanditGradient, Ball(2), signs)]
    return [partial(bandit, *setup) for setup in setups]


def _euclidean(seed: int) -> Setups:
    """The paper's algorithms at its rates, exact and with every kind of error."""
    eta = T**-0.5
    root = Power(1, 0.5)
    oracles = (_EXACT, Oracle(delta=1 / T, spend="random", seed=seed), Oracle(delta=_FALLING, spend="lazy"))
    settings = [
        (Box(1), adversaries.Alternating()),
        (Box(2), adversaries.RandomSigns(seed=seed)),
        (Ball(3), adversaries.Quadratics(seed=seed)),
        (Ball(3), adversaries.Classification(seed=seed, drift=0.1)),
    ]
    for (domain, adversary), oracle in product(settings, oracles):
        for learner in (
            FTL(domain),
            FTRL(domain, eta=eta),
            FTRL(domain, eta=_FALLING, linearize=True, penalty=L2(0.5)),
            RDA(domain, beta=root),
            RDA(domain, beta=0, penalty=L2(0.5)),
            COMiD(domain, eta=_HARMONIC, penalty=L1(0.1)),
            IOL(domain, eta=eta),
            IOL(domain, eta=_HARMONIC),
        ):
            yield learner, adversary, T, oracle
    ball = Ball(4)
    named = Oracle("scs", delta=Power(0.1, -1))
    for learner in (
        FTRL(ball, eta=eta),
        RDA(ball, beta=root, penalty=L1(0.05)),
        COMiD(ball, eta=eta),
        IOL(ball, eta=eta),
    ):
        yield learner, adversaries.BestResponse(), T, _EXACT
        yield learner, adversaries.SparseSignal(seed=seed), _SHORT, named
        yield learner, adversaries.Regression(seed=seed), T, Oracle(delta=0.01, spend="adversarial")
    yield IOL(Box(1), eta=T**-0.25), adversaries.Stalling(), T, Oracle(delta=_HARMONIC, spend="lazy")


def _tuned(seed: int) -> Setups:
    """Rates that depend on the comparator: linear losses put it on the sphere, where R(w*) = 1/2."""
    rounds = 35  # Odd, so that the signs cannot cancel.
    for adversary in (adversaries.RandomSigns(seed=seed), adversaries.Alternating()):
        yield IOL(Ball(1), eta=(4 * rounds) ** -0.5), adversary, rounds, _EXACT
        yield COMiD(Ball(1), eta=rounds**-0.5), adversary, rounds, _EXACT


def _geometries(seed: int) -> Setups:
    """Other norms, from a start that minimises nothing."""
    shapes = (PNorm(1.5), Mahalanobis([[2, 0.5], [0.5, 0.3]]))
    for R, kind in product(shapes, (FTRL, RDA, COMiD, IOL)):
        learner = kind(Box(2), regularizer=R, start=[0.8, -0.5])
        yield learner, adversaries.RandomSigns(seed=seed), _SHORT, Oracle(delta=0.01, spend="random", seed=seed)


def _experts(seed: int) -> Setups:
    """The post's algorithms."""
    simplex = Simplex(3)
    experts = adversaries.SwitchingExperts(seed=seed, period=8)
    oracles = (_EXACT, Oracle(delta=0.001, spend="random", seed=seed))
    rates = (Power(0.5, 0), _FALLING)
    for F, eta, oracle in product((Entropy(), Euclidean(), LogBarrier(), Tsallis()), rates, oracles):
        rounds = T if isinstance(F, Entropy | Euclidean) else _SHORT
        yield MirrorDescent(simplex, eta=eta, regularizer=F, two_step=True), experts, rounds, oracle
        yield MixedBregmanFTRL(simplex, eta=eta, regularizer=F, two_step=True), experts, rounds, oracle
        yield FTRL(simplex, eta=eta, regularizer=F), experts, rounds, oracle
    for kind, oracle in product((RDA, IOL), oracles):
        yield kind(simplex, regularizer=Entropy()), experts, T, oracle


def _batched(seed: int) -> Setups:
    """Theorems 4 and 5, with and without convexity."""
    ripples = BlackBox(lambda w, t: (np.sin(3 * w[0] + t), None), T)
    hedge = RandomizedHedge(FiniteSet(np.linspace(-1, 1, 7)), eta=0.5, seed=seed)
    yield hedge, ripples, T, _EXACT
    for size in (5, 6):
        yield Batched(hedge, size), ripples, T, _EXACT
        yield Batched(FTL(Box(1)), size), adversaries.Alternating(), T, _EXACT
        yield Batched(IOL(Ball(3)), size), adversaries.Classification(seed=seed), T, _EXACT
        yield Batched(COMiD(Box(2), eta=2), size), adversaries.RandomSigns(seed=seed), T, _EXACT


class Momentum(Learner):
    """Gradient descent with momentum. It has no bound of its own, so the master inequalities are tried on it."""

    def pose(self, round: Round) -> Subproblem:
        velocity = round.state["velocity"] = round.state.get("velocity", 0.0) / 4 + round.gradient
        return Subproblem(self.domain, self.rate(round.t) * velocity - round.point, a=1.0)


def _adaptive(seed: int) -> Setups:
    """The learners that are in neither text."""
    box, signs = Box(2), adversaries.RandomSigns(seed=seed)
    for oracle in (_EXACT, Oracle(delta=0.001, spend="lazy")):
        for learner in (
            AdaGrad(box),
            AdaGrad(box, metric="full", form="dual"),
            FTRLProximal(box, penalty=L1(0.05)),
            CoinBetting(box),
            OnlineFrankWolfe(box),
            Ader(box),
            Momentum(box, eta=0.2),
            Optimistic(FTRL(box)),
            Optimistic(MirrorDescent(box)),
            Delayed(FTRL(box), 2),
        ):
            yield learner, signs, T, oracle
        yield OnlineNewtonStep(Ball(2)), adversaries.Quadratics(seed=seed), T, oracle
        for kind in (AdaHedge, FixedShare):
            yield kind(Simplex(3)), adversaries.SwitchingExperts(seed=seed, period=8), T, oracle
