"""Setting up the compiled rounds for a player, and planning their coefficients."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.recursive import Recursive
from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.jit import address_of, unchecked
from regretlab.convex.losses import Losses
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as, is_built_in
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.regularizers.diagonal import diagonal_kernel
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.games.compiled.memory import Memory
from regretlab.games.compiled.recursion import FullMetric, Recursion, recursion_of
from regretlab.games.compiled.rounds import PLANNED_ROUND, SCRATCH_ROWS, Progress, Setting, play_rounds
from regretlab.games.compiled.rows import SparseRows
from regretlab.games.compiled.sparse import find_weights, gathering, play_sparse_rounds
from regretlab.games.state import State
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.kernels.full_metric import call_unfactored_step, unfactored_step
from regretlab.oracles.kernels.model import newton_workspace
from regretlab.oracles.kernels.newton import newton
from regretlab.oracles.kernels.packed import call_method, small_workspace
from regretlab.oracles.kernels.polytope import Projector, projector_for
from regretlab.oracles.oracle import Oracle

_MOST_PLANNED = 1024  # How many rounds are planned ahead.
_LARGEST_FULL = 100  # Beyond this dimension a full metric's factorisation is the round, and LAPACK's is quicker.
_WIDE = 1000  # From this dimension on, a sparse round is worth gathering.


class Parts(NamedTuple):
    """The optional arguments of `play_rounds`."""

    memory: Memory | None = None
    projector: Projector | None = None
    recursion: Recursion | None = None
    metric: FullMetric | None = None


def loop_for_rule(learner: Rule, oracle: Oracle, rows: Rows, state: State) -> "CompiledLoop | None":
    if learner.linearized:
        return loop_for_regularizer(learner, oracle, rows, state)
    form, link, last = _own_form(learner, state), rows.kernel(), learner.memory == "last"
    if form is None or (link.spring and not takes_l2(form.regularizer)):  # It would add to l2.
        return None
    method = kernels.choose_method(link, form.region, one_loss=last, curved=True, dense=not rows.sparse)
    if method in kernels.IN_PYTHON:  # Its time goes to products with X, so Python costs it little.
        return None
    return CompiledLoop(learner, oracle, rows, state, form, Parts(_empty_memory(rows, state, form, method, not last)))


def loop_for_regularizer(
    learner: Learner, oracle: Oracle, rows: Rows, state: State, recursion: Recursion | None = None
) -> "CompiledLoop | None":
    """For steps with no loss in them, and the learner's own R."""
    if (form := _own_form(learner, state)) is not None:
        return CompiledLoop(learner, oracle, rows, state, form, Parts(recursion=recursion))
    # On a polytope the closed form ignores the set, and is then projected on it.
    form = kernels.kernel_form(kernels.space_around(learner.domain), learner.regularizer, 1.0, learner.penalty, 1.0)
    projector = projector_for(learner.domain, form)
    if form is None or projector is None or oracle.spending is not None:
        return None
    return CompiledLoop(learner, oracle, rows, state, form, Parts(projector=projector, recursion=recursion))


def loop_for_recursion(learner: Recursive, oracle: Oracle, rows: Rows, state: State) -> "CompiledLoop | None":
    own = learner.kernels()
    if own.full and rows.dim > _LARGEST_FULL:
        return None
    recursion = recursion_of(learner, learner.memory(state.position.memory)[1])
    if own.metric is None:
        return loop_for_regularizer(learner, oracle, rows, state, recursion)
    return loop_for_metric(learner, oracle, rows, state, own.full, recursion)


def loop_for_metric(
    learner: Learner, oracle: Oracle, rows: Rows, state: State, full: bool, recursion: Recursion | None = None
) -> "CompiledLoop | None":
    """For steps with no loss in them, in the metric that is in the loop's `H`. The learner's own R is Euclidean."""
    form, dim = _own_form(learner, state), rows.dim
    if form is None or not form.region.has_metric_steps or (full and (oracle.spending or dim > _LARGEST_FULL)):
        return None
    H = np.zeros((dim if full else 1, dim)) if recursion is None else recursion.H
    metric = FullMetric(H, address_of(unfactored_step, call_unfactored_step)) if full else None
    form = form if full else form._replace(regularizer=diagonal_kernel(frozen(H[0]), form.region))  # type: ignore[arg-type]
    return CompiledLoop(learner, oracle, rows, state, form, Parts(recursion=recursion, metric=metric), H)


def _own_form(learner: Learner, state: State) -> ClosedForm | None:
    norm = learner.regularizer.norm.kernel()
    # Without the iterates, the gradients' norms could not be found later.
    if norm is None or (norm.distance and not len(state.iterates)):
        return None
    return kernels.kernel_form(learner.domain, learner.regularizer, 1.0, learner.penalty, 1.0)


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
        self.gathering = gathering(form.region, bool(learner.penalty)) if self._may_gather(rows, form) else None
        self.gathers, self.keeps_theta = False, True  # In the rounds of the plan.
        if self.gathering is not None:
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
        if self.gathers:
            sparse = SparseRows(rows.X.indptr, rows.X.indices, rows.X.data, self.dense)
            parts = self.gathering, self.setting, self.memory, self.recursion, self.plan, self.plan_origin
            self.reached = play_sparse_rounds(*parts, sparse, rows.y, origin, theta, self.keeps_theta, stop)  # type: ignore[arg-type]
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
        if self.gathering is not None:
            find_weights(self.gathering, position.point)

    def _hand_back(self, t: int) -> None:
        """Bring up to date what a `pose` may read next."""
        position, columns, place = self.state.position, self.state.columns, t - 1 - self.state.forgotten
        position.gap, position.residual = columns.gaps.item(place), columns.residuals.item(place)
        if self.H is not None and position.mirror is not position.point:
            position.mirror[:] = position.point

    def _may_gather(self, rows: Rows, form: ClosedForm) -> bool:
        """Whether the step is separable, and the losses are wide and sparse."""
        link, learner = rows.kernel(), self.learner
        if not (rows.sparse and rows.dim >= _WIDE and form.region.is_box) or link.multiclass:
            return False
        if self.spending or self.projector or self.keeps_all or not behaves_as(learner.regularizer, Euclidean):
            return False
        # With only l2, nearly every weight that was ever touched moves.
        return not learner.penalty or (form.l1 > 0 and learner.domain.contains(np.zeros(rows.dim)))

    def _choose_gathering(self, first: int) -> None:
        """Whether, in the rounds planned, a coordinate that is not gathered would stay where it is."""
        learner, plan, gathered = self.learner, self.plan, self.gathers
        from_origin, penalised = self._from_origin, bool(learner.penalty)
        if self.recursion is not None:
            self.gathers = from_origin and learner.kernels().separable and isinstance(learner.rate.rule, float)
        elif not plan["p"].any() and (plan["s"] == -plan["a"]).all():  # A step from the last point.
            self.gathers, self.keeps_theta = bool(plan["a"].all()), False
        else:  # A sum of gradients. Under l1 a zero stays so while its threshold does not fall.
            before = learner.coefficients(max(first, 1), learner.recorded_rate(max(first, 1)))
            a, b = np.r_[before.a, plan["a"]], np.r_[before.b, plan["b"]]
            steady = a.all() and (np.diff(b) >= 0).all() if penalised else a.all() and (a == a[0]).all()
            sums = (plan["p"] == 1).all() and not plan["s"].any() and self.memory is None
            self.gathers, self.keeps_theta = bool(from_origin and sums and steady), True
        if self.gathers and not gathered:
            find_weights(self.gathering, self.state.position.point)  # type: ignore[arg-type]

    @cached_property
    def _from_origin(self) -> bool:
        return not self.learner.start.any()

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
        if self.gathering is not None:
            self._choose_gathering(first)


def _require_convex(plan: Array) -> None:
    """With a negative coefficient a kernel would certify a maximum."""
    for name in ("a", "b", "weight", "scale"):
        if not (plan[name] >= 0).all():
            raise InputError(f"{name} must not be negative")


def _empty_memory(rows: Rows, state: State, form: ClosedForm, method: Callable[..., Any], keeps_all: bool) -> Memory:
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
        workspace=newton_workspace(form, state.room, warm=True) if method is newton else small_workspace(dim),
        multipliers=state.position.multipliers,
    )
