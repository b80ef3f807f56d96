"""The bandits' bounds. Each holds between the expectations of its two sides, for losses that are fixed in advance."""

import numpy as np

from regretlab.algorithms.bandit_gradient import BanditGradient
from regretlab.algorithms.bandits import Exp3, TsallisINF
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import previous
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.bounds.terms import Terms, instability, residual_from_gap
from regretlab.convex.arrays import Array
from regretlab.convex.losses import Linear

_OBLIVIOUS: needs.Hypotheses = {"losses that do not depend on the play": lambda f: f.game.oblivious}
FAMILY = Family("Bandits", hypotheses=needs.CONVEX | _OBLIVIOUS)


def _unit_losses(f: Context) -> bool:
    losses = f.game.sequence
    return isinstance(losses, Linear) and losses.X.min() >= 0 and losses.X.max() <= 1


_UNIT: needs.Hypotheses = {"linear losses from 0 to 1": _unit_losses}


@FAMILY.bound(
    "exp3-regret",
    REGRET,
    "ln(d)/η + ηdT/2 + dΣ τ_t",
    _UNIT | needs.CONSTANT_RATE,
    learners=(Exp3,),
    in_expectation=True,
)
def exp3(f: Context) -> Terms:
    eta, dim = f.eta[0], f.domain.dim
    return Terms(comparator=np.log(dim) / eta, stability=eta * dim * f.T / 2, error=_bias(f))


@FAMILY.bound("tsallis-regret", REGRET, "4√(dT) + dΣ τ_t", _UNIT, learners=(TsallisINF,), in_expectation=True)
def tsallis(f: Context) -> Terms:
    root = np.sqrt(f.domain.dim * f.T)
    return Terms(comparator=2 * root, stability=2 * root, error=_bias(f))


def _bias(f: Context) -> Array:
    """The most that the allowances τ_t take from the estimates."""
    return f.domain.dim * f.sum(previous(f.option("allowance")(f.gap, f.eta), 0.0))


@FAMILY.bound(
    "bandit-gradient-regret",
    REGRET,
    "D²/(2η) + LκT(2 + D/ρ) + ηΣ‖ĝ_t‖²/2 + Σ E_t",
    needs.CONSTANT_RATE,
    learners=(BanditGradient,),
    in_expectation=True,
)
def bandit_gradient(f: Context) -> Terms:
    """Bound C on the smoothed losses. What smoothing and shrinking the set cost is shown as the drift."""
    eta, exploration = f.eta[0], f.option("exploration")
    rises = abs(f.game.losses) / exploration if f.option("points") == 1 else f.constants.loss_lipschitz
    return Terms(
        comparator=f.D**2 / (2 * eta),
        drift=f.loss_L * exploration * f.T * (2 + f.D / f.option("radius")),
        stability=f.sum(instability(f.domain.dim * rises, 1 / eta)),
        error=f.sum(residual_from_gap(f.gap, 1 / eta, f.D)),
    )
