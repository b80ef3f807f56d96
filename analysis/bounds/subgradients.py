"""The dual norms of the subgradients that a game met. The proved bounds read these where the paper has L."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from regretlab.analysis.bounds.applicability import NotApplicable, cached, otherwise
from regretlab.analysis.bounds.arithmetic import SHORTEST
from regretlab.analysis.bounds.constants import Constants
from regretlab.analysis.bounds.observations import Observations
from regretlab.convex.arrays import Array

# Rows of the iterates: w_t for each round t, and w_{t+1}.
_PLAYED, _NEXT = slice(None, -1), slice(1, None)


class SubgradientNorms:
    """Each has one entry a round. A Lipschitz constant stands in where there is no subgradient, or no convexity."""

    def __init__(self, observed: Observations, constants: Constants) -> None:
        self._observed = observed
        self._constants = constants
        self._game = observed.game

    @cached
    def loss(self) -> Array:
        """Of l_t at w_t."""
        return self._filled(lambda: self._game.gradient_norms, lambda: self._constants.loss_lipschitz)

    @cached
    def whole(self) -> Array:
        """Of l_t + r at w_t."""
        return self._filled(lambda: self._linearized(_PLAYED), self._whole_lipschitz)

    @cached
    def whole_ahead(self) -> Array:
        """Of l_t + r at w_{t+1}."""
        return self._filled(self._met_ahead, self._whole_lipschitz)

    @cached
    def linearized_ahead(self) -> Array:
        """Of g_t·w + r at w_{t+1}."""
        return self._linearized(_NEXT)

    def _filled(self, met: Callable[[], Array], lipschitz: Callable[[], Array]) -> Array:
        """The norms met, and a Lipschitz constant in the rounds that have none."""
        norms = np.full(self._game.rounds, inf)
        if not self._observed.nonconvexity:
            norms = otherwise(met, norms)
        missing = ~np.isfinite(norms)
        if missing.any():
            norms = np.where(missing, lipschitz(), norms)
        unknown = norms == inf
        if unknown.any():
            first = unknown.argmax() + 1
            raise NotApplicable(f"round {first} has neither a subgradient on record nor a Lipschitz constant")
        return np.maximum(norms, SHORTEST)

    def _whole_lipschitz(self) -> Array:
        return self._constants.loss_lipschitz + self._constants.penalty_lipschitz

    def _linearized(self, points: slice) -> Array:
        """Of g_t·w + r at these iterates."""
        if not self._game.learner.penalty:
            return self.loss
        if not self._observed.has_iterates:
            return self.loss + self._constants.penalty_lipschitz
        return self._with_penalty(self._game.flat_gradients, points, lambda: self.loss)

    def _met_ahead(self) -> Array:
        gradients, dual = self._observed.gradients_ahead, self._game.norm.dual
        if not self._game.learner.penalty:
            return dual(gradients)
        return self._with_penalty(gradients, _NEXT, lambda: dual(gradients))

    def _with_penalty(self, gradients: Any, points: slice, their_norms: Callable[[], Array]) -> Array:
        """Of the losses' subgradients plus r's. Adding would fill sparse rows, so they get the triangle inequality."""
        slopes, dual = self._penalty_slopes[points], self._game.norm.dual
        if isinstance(gradients, np.ndarray):
            return dual(gradients + slopes)
        return their_norms() + dual(slopes)

    @cached
    def _penalty_slopes(self) -> Array:
        return self._game.learner.penalty.subgradient(self._game.flat_iterates)
