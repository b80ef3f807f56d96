"""When a round may skip the coordinates outside its row, since they would stay where they are. See sparse.py."""

from typing import Any, Self

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.recursive import Recursive
from regretlab.convex.arrays import Array
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as, is_built_in
from regretlab.convex.regularizers import Euclidean
from regretlab.games.compiled.sparse import gathering
from regretlab.oracles.closed_form import ClosedForm

_WIDE = 1000  # From this dimension on, a sparse round is worth gathering.
_COST = 10  # A gathered coordinate costs about as much as this many that are left in place.


class Gatherer:
    """For a `Rule` or a `Recursive` learner, whose w_t is always in the array `point`.

    Attributes:
        applies: Whether the rounds of the current plan may be gathered.
        keeps_theta: Whether a later round reads their theta.
    """

    def __init__(self, learner: Any, form: ClosedForm, point: Array) -> None:
        self.learner, self.point = learner, point
        self.room = gathering(form.region, bool(learner.penalty))
        self.from_origin = not learner.start.any()
        self.applies, self.keeps_theta = False, True

    @classmethod
    def of(cls, learner: Learner, rows: Rows, form: ClosedForm, point: Array) -> Self | None:
        """None, unless the losses are wide and sparse and the step is separable."""
        wide = rows.sparse and rows.dim >= max(_WIDE, _COST * rows.X.nnz / len(rows)) and not rows.kernel().multiclass
        if not (wide and form.region.is_box and behaves_as(learner.regularizer, Euclidean)):
            return None
        # With only l2, nearly every weight that was ever touched moves.
        if learner.penalty and not (form.l1 > 0 and learner.domain.contains(np.zeros(rows.dim))):
            return None
        return cls(learner, form, point)

    def decide(self, plan: Array, first: int) -> None:
        """For a plan of the rounds after `first`."""
        learner, applied = self.learner, self.applies
        if isinstance(learner, Recursive):
            self.applies = self.from_origin and learner.kernels().separable and isinstance(learner.rate.rule, float)
        else:
            self.keeps_theta = not self._steps_from_last_point(plan, first)
            self.applies = bool(plan["a"].all()) and (not self.keeps_theta or self._sums_steadily(plan, first))
        if self.applies and not applied:
            self.find_weights()
        self.applies = self.applies and _COST * self.room.weight_count.item() < len(self.point)

    def find_weights(self) -> None:
        """List the nonzero weights anew, after some other loop has played."""
        if self.room.follows_weights:
            found = np.flatnonzero(self.point)
            self.room.weights[: len(found)], self.room.weight_count[0] = found, len(found)

    def _steps_from_last_point(self, plan: Array, first: int) -> bool:
        if plan["p"].any() or (plan["s"] != -plan["a"]).any():
            return False
        # A user's rule may start to read theta in the very next round.
        return is_built_in(self.learner) or not self.learner.coefficients(first + len(plan) + 1, plan["eta"][-1]).p

    def _sums_steadily(self, plan: Array, first: int) -> bool:
        """Whether theta sums the gradients, and a is constant. Under l1 a zero stays so unless its threshold falls."""
        learner, last = self.learner, max(first, 1)
        if not (self.from_origin and learner.linearized and (plan["p"] == 1).all() and not plan["s"].any()):
            return False
        before = learner.coefficients(last, learner.recorded_rate(last))
        if learner.penalty:
            return bool((np.diff(plan["b"], prepend=before.b) >= 0).all())
        return bool((plan["a"] == before.a).all())
