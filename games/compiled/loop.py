"""Running the compiled rounds over a player's arrays, and planning their coefficients."""

from abc import ABC, abstractmethod
from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.jit import unchecked
from regretlab.convex.losses import Losses
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import is_built_in
from regretlab.games.compiled.gatherer import Gatherer
from regretlab.games.compiled.memory import Memory
from regretlab.games.compiled.recursion import FullMetric, Recursion
from regretlab.games.compiled.rounds import PLANNED_ROUND, SCRATCH_ROWS, Progress, Setting, play_rounds
from regretlab.games.compiled.rows import SparseRows
from regretlab.games.compiled.sparse import play_sparse_rounds
from regretlab.games.state import State
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.kernels.polytope import Projector
from regretlab.oracles.oracle import Oracle

_MOST_PLANNED = 1024  # How many rounds are planned ahead.


class Parts(NamedTuple):
    """The optional arguments of `play_rounds`."""

    memory: Memory | None = None
    projector: Projector | None = None
    recursion: Recursion | None = None
    metric: FullMetric | None = None


class Loop(ABC):
    """Rounds over a player's arrays, for one kind of loss. A new loop is made when either changes."""

    keeps_all = False  # Whether it needs all the losses so far.

    def __init__(self, learner: Any, oracle: Oracle, rows: Rows, state: State) -> None:
        self.learner, self.oracle, self.state = learner, oracle, state
        self.family, self.parameter, self.sparse = type(rows), rows.parameter, rows.sparse
        self.one_row, self.row_shape = (1, rows.width), rows.row_shape

    def suits(self, rows: Rows) -> bool:
        """Whether these losses are of its kind."""
        return type(rows) is self.family and rows.parameter == self.parameter and rows.sparse == self.sparse

    @abstractmethod
    def run(self, rows: Rows, origin: int, first: int, stop: int, given: Losses) -> int:
        """Play on from `first` rounds to `stop`, or up to a round that the general loop must take. Returns the count.

        `rows` start after `origin` rounds. A learner that keeps all its losses needs them all. `given` are the same
        losses as the user wrote them, since a formula's rows serve only compiled code.
        """


class CompiledLoop(Loop):
    """`play_rounds`, with its coefficients planned. `H` is the metric, if that changes."""

    def __init__(
        self, learner: Learner, oracle: Oracle, rows: Rows, state: State, form: ClosedForm, parts: Parts, H: Any = None
    ) -> None:
        super().__init__(learner, oracle, rows, state)
        self.memory, self.projector, self.recursion, self.metric = parts
        self.spending, self.H = oracle.spending, H
        self.horizon = min(oracle.deltas.horizon, learner.rate.horizon if learner.rate else inf)
        self.plan = np.zeros(0, PLANNED_ROUND)
        self.plan_origin = self.planned = 0  # The rounds before the plan, and up to its end.
        self.keeps_all = self.memory is not None and self.memory.keeps_all
        self.reached = 0  # The count of rounds when it last stopped.
        self.dense = np.zeros((2 if rows.sparse else 0, rows.width))

        position, is_rule = state.position, isinstance(learner, Rule) and learner.compiled
        if is_rule:
            position.memory["theta"] = np.array(position.memory.get("theta", np.zeros(rows.dim)), dtype=float)
        posed = not is_rule and self.recursion is None
        separable = not (self.spending or self.projector or self.keeps_all)
        self.gatherer = Gatherer.of(learner, rows, form, position.point) if separable else None
        if self.gatherer is not None:
            position.mirror = position.point
        progress = Progress(
            played=state.played,
            forgotten=state.forgotten,
            columns=state.columns,
            iterates=state.iterates,
            point=position.point,
            mirror=position.mirror if H is None else np.zeros(rows.dim),
            gradient_sum=position.gradient_sum,
        )
        scratch = np.zeros((SCRATCH_ROWS, rows.dim))
        norm, code = learner.regularizer.norm.kernel(), state.solver_code(kernels.NAME)
        assert norm is not None
        self.setting = Setting(form, norm, rows.kernel(), code, posed, progress, scratch)
        optional = parts._asdict() | {"sparse": None, "spending": self.spending}
        absent = tuple(name for name, value in optional.items() if value is None)
        # SciPy chooses the type of a sparse array's indices, so Numba must test that.
        self._play_rounds = play_rounds if rows.sparse else unchecked(play_rounds, None, absent)

    def run(self, rows: Rows, origin: int, first: int, stop: int, given: Losses) -> int:
        if stop > self.planned:
            try:
                self._plan(first, max(stop, int(min(first + _MOST_PLANNED, self.state.room, self.horizon))))
            except InputError:
                return first  # The general loop plays up to the bad round, and names it.
        if self.reached < first:
            self._catch_up(first)
        theta = self.state.position.memory["theta"]
        if self.gatherer is not None and self.gatherer.applies:
            sparse = SparseRows(rows.X.indptr, rows.X.indices, rows.X.data, self.dense)
            self.reached = play_sparse_rounds(
                self.gatherer.room,
                self.setting,
                self.memory,
                self.recursion,
                self.plan,
                self.plan_origin,
                sparse,
                rows.y,
                origin,
                theta,
                self.gatherer.keeps_theta,
                stop,
            )
        else:
            self.reached = self._play(rows, origin, theta, stop)
        if self.recursion is not None and self.reached > first:
            self._hand_back(self.reached)
        return self.reached

    def run_posed(self, rows: Rows, origin: int, t: int, theta: Array, a: float, b: float, delta: float) -> bool:
        """Play round t with this subproblem. Says whether it was certified."""
        if not len(self.plan):
            self.plan = np.zeros(1, PLANNED_ROUND)
        self.plan[0] = 1.0, 0.0, 0.0, a, b, 0.0, 0.0, self.learner.recorded_rate(t), delta
        self.plan_origin = t - 1
        if played := self._play(rows, origin, theta, t) == t:
            self._hand_back(t)
        return played

    def _play(self, rows: Rows, origin: int, theta: Array, stop: int) -> int:
        X, sparse = rows.X, None
        if self.sparse:
            X, sparse = frozen(self.dense[:]), SparseRows(X.indptr, X.indices, X.data, self.dense)
        return self._play_rounds(
            self.setting,
            self.memory,
            self.spending,
            self.projector,
            self.recursion,
            self.metric,
            self.plan,
            self.plan_origin,
            X,
            rows.y,
            sparse,
            origin,
            theta,
            stop,
        )

    def _catch_up(self, first: int) -> None:
        """Take in the rounds that another loop has played."""
        position = self.state.position
        if self.memory is not None and self.keeps_all:
            self.memory.weights[self.reached : first] = self.learner.table(self.reached + 1, first + 1).weight
        if self.recursion is not None:
            self.recursion = self.recursion._replace(rows=self.learner.memory(position.memory)[1])
            self.recursion.residual[0] = position.residual
        if self.gatherer is not None:
            self.gatherer.find_weights()

    def _hand_back(self, t: int) -> None:
        """Bring up to date what a `pose` may read next."""
        position, columns, place = self.state.position, self.state.columns, t - 1 - self.state.forgotten
        position.gap, position.residual = columns.gaps.item(place), columns.residuals.item(place)
        if self.H is not None and position.mirror is not position.point:
            position.mirror[:] = position.point

    def _plan(self, first: int, stop: int) -> None:
        """Work out the coefficients of the rounds after `first`, up to `stop`."""
        t: Any = stop if stop == first + 1 else np.arange(first + 1, stop + 1, dtype=float)
        eta = self.learner.recorded_rate(t)
        coefficients = self.learner.coefficients(t, eta) if self.recursion is None else Coefficients(a=1.0)
        values = (*coefficients, eta, self.oracle.deltas(t))
        if stop == first + 1:
            plan = np.array([values], PLANNED_ROUND)
        else:
            plan = np.empty(len(t), PLANNED_ROUND)
            for name, column in zip(PLANNED_ROUND.names or (), values, strict=True):
                plan[name] = column
        if not is_built_in(self.learner):
            _require_convex(plan)
        self.plan, self.plan_origin, self.planned = plan, first, stop
        if self.gatherer is not None:
            self.gatherer.decide(plan, first)


def _require_convex(plan: Array) -> None:
    """With a negative coefficient a kernel would certify a maximum."""
    for name in ("a", "b", "weight", "scale"):
        if not (plan[name] >= 0).all():
            raise InputError(f"{name} must not be negative")
