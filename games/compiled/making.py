"""The compiled loop for each kind of step, or None where some part of it has no kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.recursive import Recursive
from regretlab.algorithms.rule import Rule
from regretlab.convex.arrays import frozen
from regretlab.convex.jit import address_of
from regretlab.convex.losses.rows import Rows
from regretlab.convex.regularizers.diagonal import diagonal_kernel
from regretlab.convex.regularizers.kernel import takes_l2
from regretlab.games.compiled.loop import CompiledLoop, Parts
from regretlab.games.compiled.memory import Memory
from regretlab.games.compiled.recursion import FullMetric, Recursion, recursion_of
from regretlab.games.state import State
from regretlab.oracles.closed_form import ClosedForm, kernel_form
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.kernels.full_metric import call_unfactored_step, unfactored_step
from regretlab.oracles.kernels.model import newton_workspace
from regretlab.oracles.kernels.newton import newton
from regretlab.oracles.kernels.packed import call_method, small_workspace
from regretlab.oracles.kernels.polytope import projector_for, space_around
from regretlab.oracles.oracle import Oracle

_LARGEST_FULL = 100  # Beyond this dimension a full metric's factorisation is the round, and LAPACK's is quicker.


def loop_for_rule(learner: Rule, oracle: Oracle, rows: Rows, state: State) -> CompiledLoop | None:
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
) -> CompiledLoop | None:
    """For steps with no loss in them, and the learner's own R."""
    if (form := _own_form(learner, state)) is not None:
        return CompiledLoop(learner, oracle, rows, state, form, Parts(recursion=recursion))
    # On a polytope the closed form ignores the set, and is then projected on it.
    form = kernel_form(space_around(learner.domain), learner.regularizer, 1.0, learner.penalty, 1.0)
    projector = projector_for(learner.domain, form)
    if form is None or projector is None or oracle.spending is not None:
        return None
    return CompiledLoop(learner, oracle, rows, state, form, Parts(projector=projector, recursion=recursion))


def loop_for_recursion(learner: Recursive, oracle: Oracle, rows: Rows, state: State) -> CompiledLoop | None:
    own = learner.kernels()
    if own.full and rows.dim > _LARGEST_FULL:
        return None
    recursion = recursion_of(learner, learner.memory(state.position.memory)[1])
    if own.metric is None:
        return loop_for_regularizer(learner, oracle, rows, state, recursion)
    return loop_for_metric(learner, oracle, rows, state, own.full, recursion)


def loop_for_metric(
    learner: Learner, oracle: Oracle, rows: Rows, state: State, full: bool, recursion: Recursion | None = None
) -> CompiledLoop | None:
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
    return kernel_form(learner.domain, learner.regularizer, 1.0, learner.penalty, 1.0)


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
