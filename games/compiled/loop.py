"""Setting up the compiled rounds for a player, and planning their coefficients."""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.rule import Rule
from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.jit import address_of, unchecked
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as, is_built_in
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.games.compiled.memory import Memory
from regretlab.games.compiled.rounds import PLANNED_ROUND, SCRATCH_ROWS, Progress, Setting, play_rounds
from regretlab.games.compiled.rows import SparseRows
from regretlab.games.state import State
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.kernels.newton import newton
from regretlab.oracles.kernels.packed import call_method, newton_workspace, small_workspace
from regretlab.oracles.kernels.polytope import Projector, projector_for
from regretlab.oracles.oracle import Oracle

_MOST_PLANNED = 1024  # How many rounds are planned ahead.


def compiled_loop(learner: Learner, oracle: Oracle, rows: Rows, state: State) -> "CompiledLoop | None":
    """The compiled loop for losses like these; or None, if some part has no kernel or has been redefined."""
    automatic = behaves_as(oracle, Oracle) and oracle.solver == "auto" and oracle.budgets is None
    if not (automatic and isinstance(learner, Rule) and learner.compiled):
        return None
    form = kernels.kernel_form(learner.domain, learner.regularizer, 1.0, learner.penalty, 1.0)
    if form is None and learner.linearized and oracle.spending is None:
        return _on_polytope(learner, oracle, rows, state)
    norm = learner.regularizer.norm.kernel()
    # Without the iterates, the gradients' norms could not be found later.
    if form is None or norm is None or (norm.distance and not len(state.iterates)):
        return None
    if learner.linearized:
        return CompiledLoop(learner, oracle, rows, state, form, memory=None)
    link = rows.kernel()
    if link.spring and not takes_l2(form.regularizer):  # It would add to l2.
        return None
    last = learner.memory == "last"
    method = kernels.choose_method(link, form.region, one_loss=last, curved=True, dense=not rows.sparse)
    if method in kernels.IN_PYTHON:  # Its time goes to products with X, so Python costs it little.
        return None
    return CompiledLoop(learner, oracle, rows, state, form, _empty_memory(rows, state, method, keeps_all=not last))


def _on_polytope(learner: Rule, oracle: Oracle, rows: Rows, state: State) -> "CompiledLoop | None":
    """The loop whose closed form ignores the set, and is then projected on it."""
    form = kernels.kernel_form(kernels.space_around(learner.domain), learner.regularizer, 1.0, learner.penalty, 1.0)
    projector = projector_for(learner.domain, form)
    if form is None or projector is None:
        return None
    return CompiledLoop(learner, oracle, rows, state, form, memory=None, projector=projector)


class CompiledLoop:
    """`play_rounds` over a player's arrays, for one kind of loss. A new one is made when either changes."""

    def __init__(
        self,
        learner: Rule,
        oracle: Oracle,
        rows: Rows,
        state: State,
        form: ClosedForm,
        memory: Memory | None,
        projector: Projector | None = None,
    ) -> None:
        self.learner, self.oracle, self.state = learner, oracle, state
        self.memory, self.spending, self.projector = memory, oracle.spending, projector
        self.family, self.parameter, self.sparse = type(rows), rows.parameter, rows.sparse
        self.one_row, self.row_shape = (1, rows.width), rows.row_shape
        self.horizon = min(oracle.deltas.horizon, learner.rate.horizon if learner.rate else inf)
        self.plan = np.zeros(0, PLANNED_ROUND)
        self.plan_origin = self.planned = 0  # The rounds before the plan, and up to its end.
        self.keeps_all = learner.memory == "all"
        self.weighed = 0  # How many rounds have their weight in the memory.
        self.dense = np.zeros((2 if rows.sparse else 0, rows.width))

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
        )
        scratch = np.zeros((SCRATCH_ROWS, rows.dim))
        norm, code = learner.regularizer.norm.kernel(), state.solver_code(kernels.NAME)
        assert norm is not None
        self.setting = Setting(form, norm, rows.kernel(), code, progress, scratch)
        optional = {"sparse": None, "memory": memory, "spending": self.spending, "projector": projector}
        absent = tuple(name for name, value in optional.items() if value is None)
        # SciPy chooses the type of a sparse array's indices, so Numba must test that.
        self._play_rounds = play_rounds if rows.sparse else unchecked(play_rounds, None, absent)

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
                return first  # The general loop plays up to the bad round, and names it.
        if self.keeps_all and self.weighed < first:  # The general loop played these.
            assert self.memory is not None
            self.memory.weights[self.weighed : first] = self.learner.table(self.weighed + 1, first + 1).weight
        X, sparse, theta = rows.X, None, self.state.position.memory["theta"]
        if self.sparse:
            X, sparse = frozen(self.dense[:]), SparseRows(X.indptr, X.indices, X.data, self.dense)
        self.weighed = self._play_rounds(
            self.setting,
            self.memory,
            self.spending,
            self.projector,
            self.plan,
            self.plan_origin,
            X,
            rows.y,
            sparse,
            origin,
            theta,
            stop,
        )
        return self.weighed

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
        if not is_built_in(self.learner):
            _require_convex(plan)
        self.plan, self.plan_origin, self.planned = plan, first, stop


def _require_convex(plan: Array) -> None:
    """With a negative coefficient a kernel would certify a maximum."""
    for name in ("a", "b", "weight", "scale"):
        if not (plan[name] >= 0).all():
            raise InputError(f"{name} must not be negative")


def _empty_memory(rows: Rows, state: State, method: Callable[..., Any], keeps_all: bool) -> Memory:
    link, dim = rows.kernel(), rows.dim
    has_gram = keeps_all and link.parabola
    return Memory(
        keeps_all=keeps_all,
        weights=np.zeros(state.room if keeps_all else 1),
        folds=link.linear or has_gram,
        folded=np.zeros(1, np.int64),
        sums=np.zeros(dim),
        curvature=np.zeros(1),
        gram=np.zeros((dim, dim) if has_gram else (0, 0)),
        method=address_of(method, call_method),
        workspace=newton_workspace(dim, state.room, warm=True) if method is newton else small_workspace(dim),
        multipliers=state.position.multipliers,
    )
