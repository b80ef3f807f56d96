"""The `f` of every formula: one game, in the notation of docs/proofs.md."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretlab.analysis.bounds.applicability import NotApplicable, cached
from regretlab.analysis.bounds.arithmetic import SHORTEST, running_sum
from regretlab.analysis.bounds.constants import Constants, known
from regretlab.analysis.bounds.observations import Comparators, Observations
from regretlab.analysis.bounds.subgradients import SubgradientNorms
from regretlab.convex.arrays import Array
from regretlab.convex.parts import behaves_as
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import Barrier, BaseRegularizer, Entropy, Euclidean, Mahalanobis
from regretlab.convex.regularizers.matrix_entropy import MatrixEntropy, resolution
from regretlab.games.game import Game
from regretlab.games.hindsight import ComparatorPath
from regretlab.oracles.accuracy import PROMISED

#: Below this an entropic weight may have underflowed, and its logarithm is not in the record.
TINY = 1e-300


class Context:
    """A game seen at several horizons at once. Make one with `Context.of(game)`.

    An array has one entry a round, except for `T`, `u`, `R_u` and `P`, which have one a horizon. `sum` and `at` lead
    from rounds to horizons. Values are computed when first read, and reading one that is unknown makes the bound
    "not applicable".

    Attributes:
        game, learner, rounds: The game, its learner and its length.
        domain, R, r, start, norm: The set, the regularizer, the penalty, w_1 and the game's norm.
        t: The rounds 1, 2, ...
        eta: Each round's rate, which for RDA is beta_t.
        delta, gap, residual: Each update's error allowed, its error certified, and its residual E_t.
        observed, constants: The points and the tested constants that the symbols here come from.
        every_round: Whether the horizons are all the rounds, or only those that have a comparator.
        as_asked: Whether to see the game as it would be if no solve had fallen short of its delta.
        errorless: Whether to see the same points and losses with no error at all.
    """

    def __init__(
        self,
        observed: Observations,
        constants: Constants,
        norms: SubgradientNorms,
        every_round: bool,
        as_asked: bool,
        errorless: bool = False,
    ) -> None:
        self.observed = observed
        self.constants = constants
        self._norms = norms
        self.every_round = every_round
        self.as_asked = as_asked
        self.errorless = errorless
        self._find_path: Callable[[], ComparatorPath] = lambda: observed.path

        self.game = game = observed.game
        self.learner = game.learner
        self.rounds = game.rounds
        self.domain = game.learner.domain
        self.R = game.learner.regularizer
        self.r = game.learner.penalty
        self.start = observed.start
        self.norm = game.norm

        self.t = np.arange(1.0, game.rounds + 1)
        self.eta = game.etas
        self.delta = game.deltas
        self.gap = np.minimum(game.gaps, game.deltas) if as_asked else game.gaps
        self.residual = np.where(game.deltas > 0, game.residuals, 0.0) if as_asked else game.residuals
        if errorless:
            self.delta = self.gap = self.residual = np.zeros(game.rounds)

    @classmethod
    def of(
        cls,
        game: Game,
        *,
        prefixes: list[Game] | None = None,
        comparators: Comparators | None = None,
        path: ComparatorPath | float | None = None,
    ) -> "Context":
        """The context of a regret. The keywords are those of `Observations`."""
        observed = Observations(game, prefixes, comparators, path)
        constants = Constants(observed)
        return cls(observed, constants, SubgradientNorms(observed, constants), every_round=False, as_asked=False)

    @classmethod
    def at_end(cls, game: Game) -> "Context":
        """A context that takes a regret only at the last round, and so solves for one comparator."""
        return cls.of(game, prefixes=[game])

    def view(self, *, every_round: bool, as_asked: bool = False, errorless: bool = False) -> "Context":
        """The same game seen another way. What was computed of its points and constants is shared."""
        other = Context(self.observed, self.constants, self._norms, every_round, as_asked, errorless)
        other._find_path = self._find_path
        return other

    def against(self, find_path: Callable[[], ComparatorPath]) -> "Context":
        """The same view with another `path`, which is found when it is first read."""
        other = self.seen_as(self)
        other._find_path = find_path
        return other

    def seen_as(self, other: "Context") -> "Context":
        """This game, in the way that the other is seen."""
        return self.view(every_round=other.every_round, as_asked=other.as_asked, errorless=other.errorless)

    # Horizons and comparators.

    @cached
    def T(self) -> Array:
        """The horizons: the rounds of `game.prefixes()` for a regret against a fixed point, and otherwise all."""
        return self.t if self.every_round else self.observed.comparators.horizons.astype(float)

    @property
    def u(self) -> Array:
        """The comparator at each horizon, one a row."""
        if self.every_round:
            raise NotApplicable("a bound that is checked at every round has no comparator u")
        return self.observed.comparators.points

    @cached
    def R_u(self) -> Array:
        """R at each comparator."""
        return self.R.value(self.u)

    @cached
    def path(self) -> ComparatorPath:
        """The comparator of a dynamic regret."""
        return self._find_path()

    @cached
    def P(self) -> Array:
        """The length of `path` up to each horizon."""
        return self.sum(self.path.moves)

    def at(self, values: ArrayLike) -> Array:
        """x_T at each horizon T, for x with one entry a round."""
        values = np.broadcast_to(values, self.t.shape)
        return values if self.every_round else values[self.observed.comparators.horizons - 1]

    def sum(self, values: ArrayLike) -> Array:
        """x_1 + ... + x_T at each horizon T, for x with one entry a round."""
        return self.at(running_sum(np.broadcast_to(values, self.t.shape)))

    def sum_rows(self, weights: Array, rows: Any) -> Array:
        """The sum of weights[t] rows[t] up to each comparator's horizon, for dense or sparse rows."""
        stops = self.observed.comparators.horizons
        starts = [0, *stops[:-1]]
        return np.cumsum([weights[a:b] @ rows[a:b] for a, b in zip(starts, stops, strict=True)], axis=0)

    # The losses l_t and the penalty r.

    @cached
    def L(self) -> float:
        """The Lipschitz constant of every whole loss l_t + r."""
        return self.loss_L + known(self.constants.penalty_lipschitz, "the penalty's Lipschitz constant", "lipschitz")

    @cached
    def loss_L(self) -> float:
        """The Lipschitz constant of every l_t, without the penalty."""
        return known(self.constants.loss_lipschitz.max(initial=SHORTEST), "the losses' Lipschitz constant", "lipschitz")

    @cached
    def alpha(self) -> float:
        """The modulus of strong convexity of every whole loss l_t + r."""
        return self.loss_curvature.min() + self.rho

    @property
    def loss_curvature(self) -> Array:
        """The modulus of strong convexity of each l_t."""
        return self.constants.loss_curvature

    @property
    def rho(self) -> float:
        """The modulus of strong convexity of r."""
        return self.constants.penalty_curvature

    @property
    def r_min(self) -> float:
        """A certified lower bound on r."""
        return self.constants.penalty_minimum

    @cached
    def penalties(self) -> Array:
        """r at w_1, ..., w_{T+1}."""
        return self.r.value(self.game.flat_iterates) if self.r else np.zeros(self.rounds + 1)

    # The subgradients met.

    @property
    def gradients(self) -> Array:
        """Each g_t, the subgradient of l_t at w_t, as a dense row."""
        return self.observed.gradients

    @property
    def g(self) -> Array:
        """The dual norm of g_t, the subgradient of l_t at w_t."""
        return self._norms.loss

    @property
    def k(self) -> Array:
        """The dual norm of a subgradient of l_t + r at w_t: the fastest that it can fall from there."""
        return self._norms.whole

    @property
    def k_ahead(self) -> Array:
        """k⁺_t, the same at w_{t+1}."""
        return self._norms.whole_ahead

    @property
    def k_linear(self) -> Array:
        """k⁺_t for the linearised loss g_t·w + r."""
        return self._norms.linearized_ahead

    # The set and the regularizer R.

    @property
    def D(self) -> float:
        """The diameter of the set, or an upper bound."""
        return self.constants.diameter

    @property
    def G(self) -> float:
        """A bound on the dual norm of R's gradient over the set."""
        return self.constants.regularizer_lipschitz

    @property
    def mu(self) -> float:
        """The modulus of strong convexity of R."""
        return self.constants.regularizer_curvature

    @property
    def R_min(self) -> float:
        """A certified lower bound on R."""
        return self.constants.regularizer_minimum

    @property
    def R_max(self) -> float:
        """An upper bound on R over the set."""
        return self.constants.regularizer_maximum

    @property
    def quadratic(self) -> bool:
        """Whether R is half the square of the game's norm, so that D_R(u, w) = ‖u - w‖²/2."""
        return behaves_as(self.R, Euclidean) or behaves_as(self.R, Mahalanobis)

    @cached
    def centres(self) -> Array:
        """The iterates, with underflowed entropic weights raised. That can only lower a divergence from them."""
        iterates = self.game.flat_iterates
        if behaves_as(self.R, Entropy):
            return np.maximum(iterates, TINY)
        if behaves_as(self.R, MatrixEntropy):
            n = self.domain.shape[0]
            return iterates + resolution(n) * np.eye(n).ravel()
        if behaves_as(self.R, Barrier) and not iterates.all():
            raise NotApplicable("an iterate has a zero weight, where R has no gradient")
        return iterates

    @cached
    def mirrors(self) -> Array:
        """R's gradient at each of `centres`."""
        return self.R.gradient(self.centres)

    @cached
    def conjugates(self) -> Array:
        """R's conjugate at each of `mirrors`: ∇R(w)·w - R(w)."""
        return np.vecdot(self.mirrors, self.centres) - self.R.value(self.centres)

    # The learner and its start.

    def option(self, name: str) -> Any:
        """An attribute of the learner, for a bound that is about its class."""
        return getattr(self.learner, name)

    @property
    def linearized(self) -> bool:
        """Whether the update sees a loss only through its subgradient."""
        return getattr(self.learner, "linearized", False)

    @cached
    def constant_rate(self) -> bool:
        return bool((self.eta == self.eta[0]).all())

    @cached
    def c_R(self) -> float:
        """R(w_1) - min R."""
        return self._excess_at_start(self.R, self.R_min)

    @cached
    def c_r(self) -> float:
        """r(w_1) - min r."""
        return self._excess_at_start(self.r, self.r_min)

    def starts_at_minimum(self, term: BaseRegularizer | BasePenalty, least: float) -> bool:
        """Whether R or r at w_1 is as near its certified minimum as an exact solve is promised to come."""
        value = float(term.value(self.start))
        scale = max(abs(value), min(abs(term.value(self.game.last_point)), 1))
        return value - least <= PROMISED * (scale or 1)

    def _excess_at_start(self, term: BaseRegularizer | BasePenalty, least: float) -> float:
        if self.as_asked and self.starts_at_minimum(term, least):
            return 0.0
        return max(float(term.value(self.start)) - least, 0.0)
