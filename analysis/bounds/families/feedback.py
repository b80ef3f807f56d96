"""The bounds of the wrappers that change what a learner is shown: hints, and delays. The rate is constant.

h_t  the hint for g_t, with h_1 = 0
m_t  the sum of the earlier gradients that had not arrived when w_t was chosen
ε_t  √(2δ_t/μ), the farthest that w_{t+1} can be from its objective's minimiser
"""

import numpy as np

from regretlab.algorithms.delayed import Delayed
from regretlab.algorithms.leaders import FTRL
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent
from regretlab.algorithms.optimistic import Optimistic
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import previous
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.families.mirror import residuals
from regretlab.analysis.bounds.family import Family
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.bounds.terms import Terms, instability, leader_error
from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as

FAMILY = Family("Hints and delays", hypotheses=needs.CONVEX)


def _around(*kinds: type) -> needs.Hypotheses:
    """That the wrapper holds one of these learners, with a constant rate."""

    def test(f: Context) -> bool:
        return any(behaves_as(f.option("learner"), kind) for kind in kinds)

    return {f"{' or '.join(kind.__name__ for kind in kinds)} inside": test} | needs.CONSTANT_RATE


@FAMILY.bound(
    "optimistic-leader-regret",
    REGRET,
    "R̄(u)/η + c_r + ηΣ‖g_t - h_t‖²/(2μ) + Σ (‖g_t - h_t‖ε_{t-1} + δ_{t-1}/η)",
    _around(FTRL),
    learners=(Optimistic,),
)
def optimistic_leader(f: Context) -> Terms:
    eta, misses, gaps = f.eta[0], _misses(f), previous(f.gap, f.c_R)
    return Terms(
        comparator=(f.R_u - f.R_min) / eta + f.c_r,
        stability=f.sum(instability(misses, f.mu / eta)),
        error=f.sum(leader_error(misses, gaps, f.mu) + gaps / eta),
    )


@FAMILY.bound(
    "optimistic-mirror-regret",
    REGRET,
    "D_R(u, w_1)/η + c_r + ηΣ‖g_t - h_t‖²/(2μ) + Σ_{t<T} E_t/η",
    _around(MirrorDescent, COMiD, IOL),
    learners=(Optimistic,),
)
def optimistic_mirror(f: Context) -> Terms:
    eta = f.eta[0]
    return Terms(
        comparator=f.R.divergence(f.u, f.start) / eta + f.c_r,
        stability=f.sum(instability(_misses(f), f.mu / eta)),
        error=f.sum(previous(residuals(f), 0.0)) / eta,
    )


def _misses(f: Context) -> Array:
    """The dual norm of each g_t - h_t."""
    hints = np.zeros_like(f.gradients)
    if f.rounds > 1:
        hints[1:] = _later_hints(f)
    return f.norm.dual(f.gradients - hints)


def _later_hints(f: Context) -> Array:
    """h_2, ..., h_T."""
    given = f.option("hints")
    if given is None:
        return f.gradients[:-1]
    if not callable(given):
        return given[1 : f.rounds]
    f.observed.objectives  # noqa: B018  The replay shows that the function still gives the hints that were played.
    points, hint = f.game.flat_iterates, f.option("hint")
    return np.array([hint(t + 1, points[t - 1], f.gradients[t - 1]) for t in range(1, f.rounds)])


@FAMILY.bound(
    "delayed-regret",
    REGRET,
    "R̄(u)/η + ηΣ g_t‖m_t‖/μ + ηΣ g_t²/(2μ) + Σ g_t ε_{t-1}",
    _around(FTRL) | needs.NO_PENALTY,
    learners=(Delayed,),
)
def delayed(f: Context) -> Terms:
    """FTRL with no delay would play within η‖m_t‖/μ of the exact point. That lag is shown as the drift."""
    eta, gradients = f.eta[0], f.gradients
    arrivals = np.minimum(np.arange(f.rounds) + f.option("delays")(f.rounds), f.rounds)
    arrived = np.zeros((f.rounds + 1, gradients.shape[1]))  # The last row takes those that come after the game.
    np.add.at(arrived, arrivals, gradients)
    missing = previous(f.norm.dual(np.cumsum(gradients - arrived[:-1], axis=0)), 0.0)
    return Terms(
        comparator=(f.R_u - f.R_min) / eta,
        drift=eta * f.sum(f.g * missing) / f.mu,
        stability=f.sum(instability(f.g, f.mu / eta)),
        error=f.sum(leader_error(f.g, previous(f.gap, f.c_R), f.mu)),
    )
