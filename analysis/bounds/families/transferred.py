"""Theorems about exact points, transferred to a run by how far its points can be from those.

If w_t is within x_t of the point that a theorem is about, the regret grows by at most Σ g_t x_t.
"""

from math import e, isclose, pi, sqrt
from typing import cast

import numpy as np

from regretlab.algorithms.adahedge import AdaHedge, next_temperature
from regretlab.algorithms.betting import CoinBetting
from regretlab.algorithms.frank_wolfe import OnlineFrankWolfe, default_step
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import distance_to_minimiser, previous, times
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Exponents, Family, Growth
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.bounds.terms import Terms, instability
from regretlab.convex.arrays import Array
from regretlab.convex.jit import jit
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import Space
from regretlab.games.game import Game


def adahedge_exponents(p: float, q: float) -> Exponents:
    """For δ_t = t^-p. The temperature grows as √T at most, but on easy losses it stops, and then x_t is about √δ_t."""
    return Exponents(regret=max(1 / 2, 1 - p / 2))


def betting_exponents(p: float, q: float) -> Exponents:
    """Up to a logarithm. On a bounded set a projection's residual E_t is about D√δ_t, and x_t is its root."""
    return Exponents(regret=max(1 / 2, 1 - p / 4))


def frank_wolfe_exponents(p: float, q: float) -> Exponents:
    """For η = T^-q and a step σ of about T^(-1/2). The lag settles at about η/σ + D√σ + √(ηδ_t)."""
    return Exponents(regret=max(q, 3 / 2 - q, 1 - (p + q) / 2))


def _has_default_step(game: Game) -> bool:
    step = cast(OnlineFrankWolfe, game.learner).step
    return step is not None and isclose(step, default_step(game.rounds))


_GROWTHS = [
    Growth(adahedge_exponents, (AdaHedge,), has_rate=False),
    Growth(betting_exponents, (CoinBetting,), has_rate=False),
    Growth(frank_wolfe_exponents, (OnlineFrankWolfe,), covers=_has_default_step),
]
FAMILY = Family("Transfer from exact points", hypotheses=needs.CONVEX, growths=_GROWTHS)


@FAMILY.bound("adahedge-regret", REGRET, "2a_T ln d + Σ ρ_t min(1, √(δ_{t-1}/(2a_{t-1})))", learners=(AdaHedge,))
def adahedge(f: Context) -> Terms:
    """The mixability gaps add up to a_T ln d, which is also the comparator's price. ρ_t is the range of g_t."""
    a = _temperatures(np.array(f.gradients))
    price = f.at(a) * np.log(f.domain.dim)
    total_variation = np.minimum(distance_to_minimiser(f.gap, a) / 2, 1)
    error = f.sum(np.ptp(f.gradients, axis=1) * previous(total_variation, 0.0))
    return Terms(comparator=price, stability=price, error=error)


@jit
def _temperatures(gradients: Array) -> Array:
    """a_t for each round t, from gradients of shape (T, d)."""
    totals, a = np.zeros(gradients.shape[1]), np.zeros(len(gradients) + 1)
    for t in range(len(gradients)):
        a[t + 1] = next_temperature(a[t], totals, gradients[t])
    return a[1:]


@FAMILY.bound(
    "betting-regret",
    REGRET,
    "L‖u - w_1‖√(T ln(1 + 24T²‖u - w_1‖²/W_0²)) + LW_0(1 - 1/(e√(πT))) + Σ g_t√E_{t-1}",
    learners=(CoinBetting,),
)
def betting(f: Context) -> Terms:
    L, wealth, distance = f.option("lipschitz"), f.option("wealth"), f.norm(f.u - f.start)
    # On all of space the bet is the minimiser, and an inexact point has no finite residual.
    squares = 2 * f.gap if behaves_as(f.domain, Space) else f.residual
    return Terms(
        comparator=L * distance * np.sqrt(f.T * np.log1p(24 * (f.T * distance / wealth) ** 2)),
        stability=L * wealth * (1 - 1 / (e * np.sqrt(pi * f.T))),
        error=f.sum(times(f.g, previous(np.sqrt(squares), 0.0))),
    )


@FAMILY.bound(
    "frank-wolfe-regret",
    REGRET,
    "‖u - w_1‖²/(2η) + Σ g_t x_{t-1} + ηΣ g_t²/2, where x_t² = (1 - σ)(x_{t-1} + ηg_t)² + σ²D² + 2σηδ_t",
    needs.CONSTANT_RATE,
    learners=(OnlineFrankWolfe,),
)
def frank_wolfe(f: Context) -> Terms:
    """w_{t+1} is within x_t of FTRL's exact point. The drift is what that lag would cost with exact steps."""
    eta, step = f.eta[0], f.option("step")
    exact, played = (f.sum(f.g * _lags(eta * f.g, eta * gaps, step, f.D)) for gaps in (0 * f.gap, f.gap))
    return Terms(
        comparator=f.norm(f.u - f.start) ** 2 / (2 * eta),
        drift=exact,
        stability=f.sum(instability(f.g, 1 / eta)),
        error=played - exact,
    )


@jit
def _lags(moves: Array, gaps: Array, step: float, diameter: float) -> Array:
    """x_{t-1} for each round t, from the moves ηg_t and the gaps ηδ_t."""
    x = np.zeros(len(moves))
    for t in range(1, len(x)):
        x[t] = sqrt((1 - step) * (x[t - 1] + moves[t - 1]) ** 2 + (step * diameter) ** 2 + 2 * step * gaps[t - 1])
    return x
