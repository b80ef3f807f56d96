"""The bounds of the learners whose metric H_t grows: (L) and (M), with the drift and the stability added up.

    S_t, s_t  the root of the sum of the gradients' squares, and its trace; H_t = (λ + S_t)/η
    X         the farthest that an iterate so far is from u, in the max norm for a diagonal metric
    E         Σ_{t<T} E_t, the residuals of a mirror step
    I         Σ (z_t ε_{t-1} + δ_{t-1}), a leader's errors, where z_t² = η g_t' S_t⁺ g_t

The sum of z_t² is at most 2η s_T, which is the stability.
"""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import cast

import numpy as np

from regretlab.algorithms.adagrad import AdaGrad, FTRLProximal
from regretlab.algorithms.newton import OnlineNewtonStep
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.arithmetic import AGREEMENT, previous
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.family import Exponents, Family, Growth
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.bounds.terms import Terms, leader_error, residual_from_gap
from regretlab.convex.arrays import Array
from regretlab.convex.norms import Norm
from regretlab.games.game import Game


def mirror_exponents(p: float, q: float) -> Exponents:
    """For δ_t = t^-p and η = T^-q. As s_T grows as √T, the drift grows as T^(1/2 + q); and E_t is about D√(δ_t H_t)."""
    return Exponents(regret=max(1 / 2 + q, 5 / 4 - p / 2 + q / 2))


def leader_exponents(p: float, q: float) -> Exponents:
    """I is Σ δ_t, plus the geometric mean of that and the stability."""
    return Exponents(regret=max(1 / 2 + q, 1 - p))


def newton_exponents(p: float, q: float) -> Exponents:
    """The logarithm counts as T^0. A_t grows as t, so E_t is about D√(tδ_t)."""
    return Exponents(regret=max(0, 3 / 2 - p / 2))


def _plays(form: str) -> Callable[[Game], bool]:
    return lambda game: cast(AdaGrad, game.learner).form == form


_GROWTHS = [
    Growth(mirror_exponents, (AdaGrad,), covers=_plays("mirror")),
    Growth(leader_exponents, (AdaGrad,), covers=_plays("dual"), variant="dual"),
    Growth(leader_exponents, (FTRLProximal,)),
    Growth(newton_exponents, (OnlineNewtonStep,), has_rate=False),
]
FAMILY = Family("Adaptive metrics", hypotheses=needs.CONVEX, growths=_GROWTHS)


def _form(name: str) -> needs.Hypotheses:
    return needs.CONSTANT_RATE | {f'form="{name}"': lambda f: f.option("form") == name}


def _ridge_covers_gradients(f: Context) -> bool:
    longest = f.option("distance")(f.gradients).max()
    return needs.met(f.option("ridge") >= longest * (1 - AGREEMENT), f"the longest has length {longest:.6g}")


@FAMILY.bound(
    "adagrad-regret", REGRET, "λ‖u - w_1‖²/(2η) + c_r + X²s_T/(2η) + ηs_T + E", _form("mirror"), learners=(AdaGrad,)
)
def adagrad(f: Context) -> Terms:
    eta, ridge, traces = f.eta[0], f.option("ridge"), _traces(f)
    largest = (ridge + np.sqrt(np.cumsum(f.g**2))) / eta  # No eigenvalue of H_t is above this.
    return Terms(
        comparator=ridge * f.norm(f.u - f.start) ** 2 / (2 * eta) + f.c_r,
        drift=_farthest(f, f.option("distance")) ** 2 * traces / (2 * eta),
        stability=eta * traces,
        error=_residuals(f, largest),
    )


@FAMILY.bound(
    "adagrad-dual-regret",
    REGRET,
    "‖u - w_1‖²_{H_T}/2 + c_r + ηs_T + I",
    _form("dual") | {"λ ≥ every ‖g_t‖": _ridge_covers_gradients},
    learners=(AdaGrad,),
)
def dual_averaging(f: Context) -> Terms:
    """With that ridge ηH_{t-1} ⪰ S_t, so that the last round's metric serves for this round's gradient."""
    eta, moves = f.eta[0], f.u - f.start
    pairs = zip(_roots(f), moves, strict=True)
    squares = np.array([move @ (root @ move if root.ndim == 2 else root * move) for root, move in pairs])
    stability = eta * _traces(f)
    return Terms(
        comparator=(squares + f.option("ridge") * f.norm(moves) ** 2) / (2 * eta) + f.c_r,
        stability=stability,
        error=_leader_errors(f, stability),
    )


@FAMILY.bound(
    "proximal-regret",
    REGRET,
    "X²dλ/(2η) + c_r + X²s_T/(2η) + ηs_T + I",
    needs.CONSTANT_RATE | {"the penalty in every round": lambda f: not (f.r and f.option("penalty_once"))},
    learners=(FTRLProximal,),
)
def proximal(f: Context) -> Terms:
    """The newest term of F_t vanishes at w_t. So w_t has the same gap with it, and g_t is measured by H_t."""
    eta, traces = f.eta[0], _traces(f)
    spread = _farthest(f, f.option("distance")) ** 2 / (2 * eta)
    return Terms(
        comparator=spread * f.domain.dim * f.option("ridge") + f.c_r,
        drift=spread * traces,
        stability=eta * traces,
        error=_leader_errors(f, stability=eta * traces),
    )


def _curved_enough(f: Context) -> bool:
    alpha = f.constants.loss_exp_concavity.min()
    most = min(alpha, 1 / (f.g.max() * f.D)) / 2
    advice = "" if alpha or f.constants.built_in_losses else "; a user's own α is declared with exp_concavity="
    return needs.met(f.option("gamma") <= most * (1 + AGREEMENT), f"here that is {most:.6g}{advice}")


@FAMILY.bound(
    "newton-regret",
    REGRET,
    "γλ‖u - w_1‖²/2 + ln det(A_T/λ)/(2γ) + E",
    {"α-exp-concave losses, and γ ≤ min(α, 1/(D max g_t))/2": _curved_enough},
    learners=(OnlineNewtonStep,),
)
def newton(f: Context) -> Terms:
    """Each loss is above its tangent by γ(g_t·(u - w_t))²/2, which cancels the drift."""
    gamma, ridge = f.option("gamma"), f.option("ridge")
    log_determinants = np.array([np.log1p(np.linalg.eigvalsh(gram).clip(0) / ridge).sum() for gram in _grams(f)])
    return Terms(
        comparator=gamma * ridge * f.norm(f.u - f.start) ** 2 / 2,
        stability=log_determinants / (2 * gamma),
        error=_residuals(f, largest=gamma * (ridge + np.cumsum(f.g**2))),
    )


def _running(f: Context, total: Callable[[Array], Array]) -> Iterator[Array]:
    """At each horizon, a total over the gradients so far."""
    stops = f.T.astype(int)
    return accumulate(total(f.gradients[first:stop]) for first, stop in zip(previous(stops, 0), stops, strict=True))


def _grams(f: Context) -> Iterator[Array]:
    """Σ g_t g_t' up to each horizon."""
    return _running(f, lambda rows: rows.T @ rows)


def _roots(f: Context) -> Iterator[Array]:
    """S_T at each horizon, as a matrix or its diagonal. The metric "norm" is one number."""
    if f.option("metric") == "full":
        spectra = map(np.linalg.eigh, _grams(f))
        return ((vectors * np.sqrt(values.clip(0))) @ vectors.T for values, vectors in spectra)
    axis = 0 if f.option("metric") == "diagonal" else None
    return map(np.sqrt, _running(f, lambda rows: np.atleast_1d(np.square(rows).sum(axis))))


def _traces(f: Context) -> Array:
    """s_T."""
    return np.array([root.trace() if root.ndim == 2 else root.sum() for root in _roots(f)])


def _farthest(f: Context, norm: Norm) -> Array:
    """X."""
    points = f.game.flat_iterates
    return np.array([norm(points[: int(T)] - u).max() for T, u in zip(f.T, f.u, strict=True)])


def _residuals(f: Context, largest: Array) -> Array:
    """E, from the oracle's residuals or from its gaps. `largest` bounds the eigenvalues of each round's metric."""
    from_gap = residual_from_gap(f.gap, 1.0, np.sqrt(largest) * 2 * f.observed.radius)
    return f.sum(previous(np.fmin(f.residual, from_gap), 0.0))


def _leader_errors(f: Context, stability: Array) -> Array:
    """I, round by round or else by Cauchy-Schwarz."""
    metric, gaps = f.option("metric"), previous(f.gap, 0.0)
    squares = f.gradients**2 if metric == "diagonal" else f.g[:, None] ** 2
    roots = np.sqrt(squares if metric == "full" else squares.cumsum(axis=0))  # A full S_t is at least g g'/‖g‖.
    z = np.sqrt(f.eta[0] * np.sum(squares / np.where(roots > 0, roots, 1), axis=1))
    return f.sum(gaps) + np.fmin(f.sum(leader_error(z, gaps, 1.0)), np.sqrt(2 * stability * f.sum(2 * gaps)))
