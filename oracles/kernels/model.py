"""A step of Newton's method: minimise the closed-form objective plus the losses' quadratic model at w.

A problem needs only one of the two ways, so Newton's method calls it by its address, and the other is not compiled.
"""

from math import copysign, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import Address, Vector, address_of, kernel, prototype, spliced, subroutine
from regretlab.convex.losses.link import has_kinks
from regretlab.convex.vectors import copy, dot, largest, soft_threshold
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.kernels.active_set import Room, room_in
from regretlab.oracles.kernels.cholesky import cholesky
from regretlab.oracles.kernels.nonzeros import DENSE, Nonzeros
from regretlab.oracles.kernels.on_sets import minimise_on, program_on
from regretlab.oracles.kernels.packed import CHUNK, NO_BUDGET, PER_LOSS, Packed, Workspace, small_workspace
from regretlab.oracles.kernels.quadratic import model_minimum

MOST_MOVING = 300  # The largest working set.
_FEWEST_ENTERING = 10  # So many coordinates may always join it, and more only as far as to double it.
# With no regularizer, the Hessian's diagonal grows by the first share, and is at least the second share of a square's.
_DAMPING, _LEAST_BEND = 1e-12, 1e-6
_TINY = 1e-280  # Keeps what is divided by above zero, as for a column of zeros.


class Model(NamedTuple):
    """The losses near the point w."""

    w: Vector
    slope: Vector  # Theta plus their gradient.
    sizes: Vector  # For each entry of that, the total size of its terms.
    bends: Vector  # (n,): each one's weighted second derivative.
    magnitude: float  # The size of the objective.


@prototype
def call_model_step(address: Address, problem: Packed, model: Model, trial: Vector, workspace: Workspace) -> bool:
    """Write the minimiser to `trial`. Returns false if the workspace has no room for the coordinates that must move."""
    raise NotImplementedError


def suits_active_set(form: ClosedForm) -> bool:
    """Whether the closed form has only squares and l1, on one of the sets of on_sets.py."""
    return form.region.has_metric_steps and (form.a == 0 or form.regularizer.euclidean)


def is_separable(form: ClosedForm) -> bool:
    """Whether each coordinate of the closed form stands alone."""
    return form.region.is_box and suits_active_set(form)


def newton_workspace(
    form: ClosedForm, losses: int, warm: bool = False, budget: int = NO_BUDGET, nonzeros: Nonzeros = DENSE
) -> Workspace:
    """Room for up to this many losses."""
    dim = len(form.region.lower)
    moving = min(dim, MOST_MOVING) if is_separable(form) else dim
    return small_workspace(dim, budget)._replace(
        model_step=address_of(_on_working_set if suits_active_set(form) else _on_any_set, call_model_step),
        nonzeros=nonzeros,
        columns=np.arange(dim),
        places=np.arange(dim),
        hessian=np.zeros((moving, moving)),
        factor=np.zeros((moving + 3, moving)),
        chunk=np.zeros((moving, CHUNK)),
        entries=np.zeros(moving + 1, np.int64),
        per_loss=np.zeros((PER_LOSS, losses)),
        multipliers=np.zeros(losses),
        warm=warm,
    )


@kernel
def _on_any_set(problem: Packed, model: Model, trial: Array, workspace: Workspace) -> bool:
    H = workspace.hessian
    _hessian(problem, model.bends, len(H), workspace)
    cholesky(H, len(H))
    model_minimum(problem.form, model.slope, H, model.w, trial, workspace.factor, workspace.vectors[4:])
    return True


@kernel
def _on_working_set(problem: Packed, model: Model, trial: Array, workspace: Workspace) -> bool:
    """With l1 on a box, most coordinates may rest at zero or on a side. The Hessian is formed only for the others."""
    form, H, work = problem.form, workspace.hessian, workspace.vectors[4:]
    count = _choose_columns(problem, model, len(H), workspace.columns, workspace.places, work[0])
    if count < 0:
        return False
    _hessian(problem, model.bends, count, workspace)
    damped = form.a == 0 and not (has_kinks(problem.link) and form.l2 > 0)
    room = room_in(workspace.factor, workspace.entries)
    active_set_minimum(form, model, workspace.columns[:count], H, damped, trial, room, work)
    return True


@subroutine
def active_set_minimum(
    form: ClosedForm, model: Model, columns: Array, H: Array, damped: bool, trial: Array, room: Room, work: Array
) -> None:
    """Write the minimiser over these coordinates to `trial`, by the active-set method. `work` has six rows.

    H is the upper triangle of their Hessian, and is overwritten. If `damped`, each diagonal entry is first raised in
    its own units: a square of the objective's magnitude bends by size^2 / magnitude.
    """
    v, gradient, curvature = work[0, : len(columns)], work[1, : len(columns)], form.a + form.l2
    program = program_on(form.region, columns, H, form.l1, curvature, work[2:])
    # The method cancels the part of a free step that leaves a face of ||w||_1, which costs digits if that is long.
    least = max(_DAMPING * largest(model.slope) / program.mass if program.mass else 0.0, _TINY)
    for k in range(len(columns)):
        i = columns[k]
        v[k], gradient[k] = model.w[i], model.slope[i] + curvature * model.w[i]
        if damped:
            like_a_square = model.sizes[i] ** 2 / (model.magnitude + _TINY)
            H[k, k] = max((1 + _DAMPING) * H[k, k], _LEAST_BEND * like_a_square, least)
        for j in range(k):
            H[k, j] = H[j, k]
    minimise_on(form.region, program, v, gradient, room, work[4:])
    copy(model.w, trial)
    for k in range(len(columns)):
        trial[columns[k]] = v[k]


@spliced
def _choose_columns(problem: Packed, model: Model, room: int, columns: Array, places: Array, pulls: Array) -> int:
    """List the working set in `columns`, and give each coordinate its place there, or -1. Returns its size, or -1.

    It has the coordinates that are free, and of those that rest, the ones that the slope pulls hardest.
    """
    form, w, free, pulled = problem.form, model.w, 0, 0
    for i in range(len(w)):
        slope = model.slope[i] + (form.a + form.l2) * w[i]
        slope = slope + copysign(form.l1, w[i]) if w[i] != 0 else soft_threshold(slope, form.l1)
        rises, falls = w[i] < form.region.upper[i], w[i] > form.region.lower[i]
        places[i] = 0 if form.l1 == 0 or not form.region.is_box or (rises and falls and w[i] != 0) else -1
        if places[i] == 0:
            free += 1
        elif (slope < 0 and rises) or (slope > 0 and falls):
            columns[pulled], pulls[pulled] = i, abs(slope)
            pulled += 1
    if free + min(pulled, _FEWEST_ENTERING) > room:
        return -1
    # A step that kinks cut short brings no coordinate back to zero, so the set would double each time.
    entering = _FEWEST_ENTERING if has_kinks(problem.link) else max(free, _FEWEST_ENTERING)
    for _ in range(min(pulled, entering, room - free)):
        hardest = 0
        for k in range(pulled):
            hardest = k if pulls[k] > pulls[hardest] else hardest
        places[columns[hardest]], pulls[hardest] = 0, 0.0
    count = 0
    for i in range(len(w)):
        if places[i] == 0:
            columns[count], places[i] = i, count
            count += 1
    return count


@subroutine
def _hessian(problem: Packed, bends: Array, count: int, workspace: Workspace) -> None:
    """Write the upper triangle of scale * gram + X' diag(bends) X, over the first `count` of the columns listed."""
    H, columns, chunk = workspace.hessian, workspace.columns, workspace.chunk
    for k in range(count):
        for i in range(count):
            H[k, i] = problem.scale * problem.gram[columns[k], columns[i]] if len(problem.gram) else 0.0
    filled = 0
    for row in range(len(problem.y)):
        if bends[row] > 0 and len(workspace.nonzeros.starts):
            _add_sparse_row(row, bends[row], workspace)
        elif bends[row] > 0:
            root = sqrt(bends[row])
            for i in range(count):
                chunk[i, filled] = root * problem.X[row, np.uint64(columns[i])]
            filled += 1
        # Transposed chunks make the inner loop long enough to vectorise.
        if filled == CHUNK or (filled and row == len(problem.y) - 1):
            for k in range(count):
                for i in range(k, count):
                    H[k, i] += dot(chunk[k, :filled], chunk[i])
            filled = 0


@spliced
def _add_sparse_row(row: int, bend: float, workspace: Workspace) -> None:
    starts, columns, cells = workspace.nonzeros
    H, places, entries = workspace.hessian, workspace.places, workspace.entries
    kept = 0
    for entry in range(starts[row], starts[row + 1]):  # type: ignore[index]
        entries[kept] = entry
        kept += int(places[columns[entry]] >= 0)  # type: ignore[index]
    for j in range(kept):
        first = np.uint64(entries[j])
        line, factor = H[places[columns[first]]], bend * cells[first]  # type: ignore[index]
        for k in range(j, kept):
            second = np.uint64(entries[k])
            line[np.uint64(places[columns[second]])] += factor * cells[second]  # type: ignore[index]
