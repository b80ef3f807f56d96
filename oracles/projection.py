"""Projecting a solver's point on the set."""

import numpy as np
from scipy.optimize import nnls

from regretlab.convex.arrays import Array
from regretlab.convex.errors import SolverError
from regretlab.convex.jit import kernel
from regretlab.convex.parts import behaves_as, cached
from regretlab.convex.regularizers import Barrier, Euclidean
from regretlab.convex.sets import FiniteSet, Set
from regretlab.convex.sets.description import Description
from regretlab.convex.sets.lifted import LiftedDescription
from regretlab.convex.vectors import largest
from regretlab.oracles.closed_form import ClosedForm, closed_form
from regretlab.oracles.subproblem import Subproblem

_SLACK = 2e-13  # The share of its unit by which a projected point may violate a constraint.
_LAST_RESORT = 1e-12  # The share that is accepted where no step helps, as `Set.contains` accepts it.
_NEARBY = 1e-9  # A move of this share of a point's length leaves a projection as good as it was.
_IN_REACH = 1e4  # A plane that holds by this many times the worst violation cannot be met by the step.
_ULP = 2.0**-53
_MOST_STEPS = 60
_MANY_BOUNDS = 100  # Beyond this many bounds in one step, the very shortest step is not worth its time.
_FEW_CELLS = 2000  # Planes with no more numbers than this are all tried at once.


def nearest_point(domain: Set, w: Array, barrier: Barrier | None = None) -> Array | None:
    """The nearest point of the set, or nearly so. None if no point was found.

    With a barrier, a constrained set is approached in its metric, so that tiny weights keep their logarithms.
    """
    if (form := _squared_distance(domain)) is not None:
        return form.minimum(-w).point
    if behaves_as(domain, FiniteSet):
        return domain.points[np.argmin(np.linalg.norm(domain.points - w, axis=1))].copy()
    if isinstance(described := domain.describe(), LiftedDescription):
        return described.nearest(w, _SLACK)
    return _by_tangent_planes(described, w, barrier)


def barrier_of(problem: Subproblem) -> Barrier | None:
    """The subproblem's R, if it is a barrier."""
    return problem.regularizer if problem.a and behaves_as(problem.regularizer, Barrier) else None


def into_set(problem: Subproblem, w: Array) -> Array:
    """A point of the subproblem's set near w.

    With a barrier it is near in that metric. A Euclidean projection would shift every weight alike, and so wipe out
    the tiny ones.
    """
    domain, barrier, near = problem.domain, barrier_of(problem), None
    if barrier is not None:
        w = np.maximum(w, 0.0)
        form = closed_form(domain, barrier, a=1.0, l1=0.0, l2=0.0)
        near = nearest_point(domain, w, barrier) if form is None else form.minimum(-barrier.mirror(w)).point
    if near is None and (near := nearest_point(domain, w)) is None:
        raise SolverError("the solver's point could not be projected on the set")
    return near


class BestPoint:
    """The best so far of a solver's own points, each moved into the set. Until there is one, it is the start."""

    def __init__(self, problem: Subproblem, start: Array) -> None:
        self.problem, self.point, self.value = problem, start, np.inf

    def offer(self, w: Array | None) -> None:
        if w is not None:
            point = into_set(self.problem, w)
            if (value := self.problem.value(point)) < self.value:
                self.point, self.value = point, value


@cached
def _squared_distance(domain: Set) -> ClosedForm | None:
    return closed_form(domain, Euclidean(), a=1.0, l1=0.0, l2=0.0)


def _by_tangent_planes(described: Description, w: Array, barrier: Barrier | None) -> Array | None:
    """Project on the linear constraints and on a tangent to each violated one, again and again, keeping the tangents.

    That needs no interior point, and converges fast.
    """
    first_length, rows = largest(w), len(described.b)
    tangents, offsets = np.empty((0, len(w))), np.empty(0)
    for _ in range(_MOST_STEPS):
        length = largest(w)
        if 0 < length <= 64 * _ULP * first_length:  # At the apex of a cone nothing but rounding is left.
            w = np.zeros(len(w))
            length = first_length = 0.0
        w = _onto_bounds(described, w, _NEARBY * length)
        planes = described.planes(w, length)
        if planes.hold(_SLACK):
            return w
        # Rounding can make the two sides of an equality contradict each other, so every plane gives a little.
        give = np.where(planes.edges, -_SLACK / 4, 2 * _ULP) * planes.units
        room = np.concatenate([give - planes.excess, offsets - tangents @ w])
        tangents = np.concatenate([planes.tangents, tangents])
        scales = 1.0 if barrier is None else w ** (barrier.steepness / 2)
        room[~(room > -np.inf)] = np.inf  # A constraint that has no tangent here.
        step = _step_inside(described.A, tangents, scales, room)
        if step is None:
            break
        offsets = room[rows:] + tangents @ w
        with np.errstate(over="ignore"):  # A weight that has underflowed grows by the most that a step allows.
            moved = w + step if barrier is None else w * np.exp(np.minimum(step * scales / np.maximum(w, 1e-307), 1))
        if (moved == w).all():
            break
        w = moved
    return w if described.planes(w, largest(w)).hold(_LAST_RESORT) else None


def _onto_bounds(described: Description, w: Array, near: float) -> Array:
    """The point with each nearby bound on one coordinate, or equality of two, met exactly. That suits any units."""
    moved, cells = w.copy(), described.rows
    changed = _snap(cells.row, cells.column, cells.value, described.b, described.edges, described.equals, near, moved)
    return moved if changed else w


@kernel
def _snap(
    row: Array, column: Array, value: Array, b: Array, edges: Array, equals: Array, near: float, w: Array
) -> bool:
    changed = False
    for j in range(len(w)):
        if 0 < abs(w[j] - w[equals[j]]) <= near:
            w[j], changed = w[equals[j]], True
    for k in range(len(row)):
        i, j = row[k], column[k]
        alone = (k == 0 or row[k - 1] != i) and (k == len(row) - 1 or row[k + 1] != i)
        if alone and not edges[i] and value[k] * w[j] > b[i] and abs(b[i] / value[k] - w[j]) <= near:
            w[j], changed = b[i] / value[k] + 0.0, True
    return changed


def _step_inside(A: Array, tangents: Array, scales: Array | float, room: Array) -> Array | None:
    """The shortest s that moves by `scales * s` with no more than this room at each row of A and then each tangent.

    Of many planes, only the violated ones are tried at first, and then those that the step would cross.
    """
    used = room < (0 if A.size > _FEW_CELLS else np.inf)
    used[len(A) :] = room[len(A) :] < np.inf
    while True:
        normals = np.concatenate([A[used[: len(A)]], tangents[used[len(A) :]]])
        normals *= scales
        step = _with_bounds_met(normals, room[used]) if len(normals) > _MANY_BOUNDS else None
        step = shortest_step(normals, room[used]) if step is None else step
        if step is None or used.all():
            return step
        crossed = ~used[: len(A)] & (A @ (scales * step) > room[: len(A)])
        if not crossed.any():
            return step
        used[: len(A)] |= crossed


def _with_bounds_met(A: Array, room: Array) -> Array | None:
    """A short s with A s <= room that meets each bound on one coordinate exactly, if there are many.

    `shortest_step` would take them up one at a time, at a cost that is cubic in their number.
    """
    is_bound = np.count_nonzero(A, axis=1) == 1
    rows, columns = np.nonzero(A * is_bound[:, None])
    if len(rows) <= _MANY_BOUNDS or len(np.unique(columns)) < len(columns):
        return None
    step, free = np.zeros(A.shape[1]), np.ones(A.shape[1], bool)
    step[columns], free[columns] = room[rows] / A[rows, columns], False
    left = (room - A @ step)[~is_bound]
    rest = np.zeros(free.sum()) if (left >= 0).all() else shortest_step(A[~is_bound][:, free], left)
    if rest is None:
        return None
    step[free] = rest
    return step


def shortest_step(A: Array, room: Array) -> Array | None:
    """The shortest s with A s <= room, by Lawson and Hanson's least-distance program."""
    lengths = np.maximum(np.linalg.norm(A, axis=1), 1e-300)
    excess = -room / lengths
    scale = excess.max(initial=0)
    if not scale > 0:
        return None
    near = excess > -_IN_REACH * scale
    system = np.vstack([-(A[near] / lengths[near, None]).T, excess[near] / scale])
    goal = np.eye(1, len(system), len(system) - 1)[0]
    miss = system @ nnls(system, goal, maxiter=30 * system.shape[1] + 100)[0] - goal
    return None if miss[-1] > -1e-12 else -scale * miss[:-1] / miss[-1]
