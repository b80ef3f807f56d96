"""Setting up the compiled rounds for a player, and planning their coefficients."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.rule import Rule
from regretlab.convex.arrays import frozen
from regretlab.convex.errors import InputError
from regretlab.convex.internals import entry_point
from regretlab.convex.jit import address_of
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as
from regretlab.games.compiled.rounds import (
    PLANNED_ROUND,
    SCRATCH_ROWS,
    Memory,
    Parts,
    Progress,
    Setting,
    SparseRows,
    play_rounds,
)
from regretlab.games.state import State
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.kernels.descent import descend
from regretlab.oracles.kernels.explicit import explicit
from regretlab.oracles.kernels.newton import newton
from regretlab.oracles.kernels.packed import NO_LINK, call_method, newton_workspace, small_workspace
from regretlab.oracles.oracle import Oracle

_MOST_PLANNED = 1024  # How many rounds are planned ahead.
_DENSE_CODE: dict[bool, Callable[..., int]] = {}  # `play_rounds` for dense rows, by whether it spends.


def compiled_loop(learner: Learner, oracle: Oracle, rows: Rows, state: State) -> "CompiledLoop | None":
    """The compiled loop for losses like these; or None, if some part has no kernel or has been redefined."""
    if not (isinstance(learner, Rule) and learner.compiled and behaves_as(oracle, Oracle) and oracle.solver == "auto"):
        return None
    form = kernels.kernel_form(learner.domain, learner.regularizer, 1.0, learner.penalty, 1.0)
    if form is None:
        return None
    kept = NO_LINK if learner.linearized else rows.kernel()
    if kept.spring and not form.regularizer.euclidean:  # It would add to l2.
        return None
    method = kernels.choose_method(
        kept, one_loss=learner.memory == "last", curved=True, dense=not rows.sparse, dim=rows.dim
    )
    if method is descend:  # Its time goes to products with X, so Python costs it little.
        return None
    address = 0 if method is explicit else address_of(method, call_method)
    parts = Parts(form, rows.kernel(), method is explicit, address, state.solver_code(kernels.NAME))
    return CompiledLoop(learner, oracle, rows, state, parts, needs_newton=method is newton)


class CompiledLoop:
    """`play_rounds` over a player's arrays, for one kind of loss. A new one is made when either changes."""

    def __init__(
        self, learner: Rule, oracle: Oracle, rows: Rows, state: State, parts: Parts, needs_newton: bool
    ) -> None:
        self.learner, self.oracle, self.state = learner, oracle, state
        self.spending = oracle.spending
        self.family, self.parameter, self.sparse = type(rows), rows.parameter, rows.sparse
        self.one_row = (1, rows.dim)
        self.horizon = min(oracle.deltas.horizon, learner.rate.horizon if learner.rate else inf)
        self.plan = np.zeros(0, PLANNED_ROUND)
        self.plan_origin = self.planned = 0  # The rounds before the plan, and up to its end.
        self.keeps_all, self.weighed = learner.memory == "all", 0
        self.dense = np.zeros((2 if rows.sparse else 0, rows.dim))

        position = state.position
        position.memory["theta"] = np.array(position.memory.get("theta", np.zeros(rows.dim)), dtype=float)
        progress = Progress(
            played=state.played,
            forgotten=state.forgotten,
            columns=state.columns,
            iterates=state.iterates,
            point=position.point,
            mirror=position.mirror,
            gradient_sum=position.gradient_sum,
            multipliers=position.multipliers,
        )
        workspace = newton_workspace(rows.dim, state.room, warm=True) if needs_newton else small_workspace(rows.dim)
        memory = _empty_memory(learner, rows, state.room)
        self.setting = Setting(parts, memory, progress, workspace, scratch=np.zeros((SCRATCH_ROWS, rows.dim)))
        dense_code = _DENSE_CODE.get(self.spending is not None, self._first_call)
        self._play_rounds = play_rounds if rows.sparse else dense_code

    def suits(self, rows: Rows) -> bool:
        """Whether these losses are of its kind."""
        return type(rows) is self.family and rows.parameter == self.parameter and rows.sparse == self.sparse

    def run(self, rows: Rows, origin: int, first: int, stop: int) -> int:
        """Play on from `first` rounds to `stop`, or up to a round that the general loop must take. Returns the count.

        `rows` start after `origin` rounds. A learner that keeps all its losses needs them all.
        """
        if stop > self.planned:
            try:
                self._plan(first, max(stop, int(min(first + _MOST_PLANNED, self.state.room, self.horizon))))
            except InputError:
                return first  # The general loop plays up to the schedule's bad round, and names it.
        if self.keeps_all and self.weighed < first:  # The general loop played these.
            self.setting.memory.weights[self.weighed : first] = self.learner.table(self.weighed + 1, first + 1).weight
        X, sparse, theta = rows.X, None, self.state.position.memory["theta"]
        if self.sparse:
            X, sparse = frozen(self.dense[:]), SparseRows(X.indptr, X.indices, X.data, self.dense)
        self.weighed = self._play_rounds(
            self.setting, self.spending, self.plan, self.plan_origin, X, rows.y, sparse, origin, theta, stop
        )
        return self.weighed

    def _first_call(self, *arguments: Any) -> int:
        """Dense rows always have the same types, so after this call Numba need not test them."""
        self._play_rounds = _DENSE_CODE[self.spending is not None] = entry_point(play_rounds, *arguments)
        return self._play_rounds(*arguments)

    def _plan(self, first: int, stop: int) -> None:
        """Work out the coefficients of the rounds after `first`, up to `stop`."""
        t: Any = stop if stop == first + 1 else np.arange(first + 1, stop + 1, dtype=float)
        eta = self.learner.recorded_rate(t)
        values = (*self.learner.coefficients(t, eta), eta, self.oracle.deltas(t))
        if stop == first + 1:
            plan = np.array([values], PLANNED_ROUND)
        else:
            plan = np.empty(len(t), PLANNED_ROUND)
            for name, column in zip(PLANNED_ROUND.names or (), values, strict=True):
                plan[name] = column
        self.plan, self.plan_origin, self.planned = plan, first, stop


def _empty_memory(learner: Rule, rows: Rows, rounds: int) -> Memory:
    link, keeps_all = rows.kernel(), learner.memory == "all"
    has_gram = keeps_all and link.parabola
    return Memory(
        keeps_last=learner.memory == "last",
        keeps_all=keeps_all,
        folds=has_gram or (link.linear and not learner.linearized),
        weights=np.zeros(rounds if keeps_all else 1),
        folded=np.zeros(1, np.int64),
        sums=np.zeros(rows.dim),
        spring=np.zeros(1),
        gram=np.zeros((rows.dim, rows.dim) if has_gram else (0, 0)),
    )
