"""One step of the interior-point method: Mehrotra's predictor and corrector, which share a factorisation.

The vector z is K w followed by w itself. K has r rows: the losses', then the facets', and on a ball its tangent.
With each entry's bend, Newton's equations for the move of w are

    (D + K' B K) move = -(gradient + pushes),    where D and B are diagonal.

With S = B^1/2 K D^-1/2 they need the inverse of I + S'S or of I + S S', whichever is smaller.
"""

from math import inf, sqrt
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import Indices, Matrix, Vector, kernel, spliced, subroutine
from regretlab.convex.losses.link import derivatives
from regretlab.convex.vectors import add, copy, dot, scaled
from regretlab.oracles.kernels.central_path import (
    Path,
    add_derivatives,
    advance,
    correct,
    follow,
    products_after,
    write_pushes,
)
from regretlab.oracles.kernels.cholesky import cholesky_solve
from regretlab.oracles.kernels.newton import ARMIJO, MERIT_ROUNDING
from regretlab.oracles.kernels.packed import Packed

_MOST_HALVINGS = 40
_LAG = 0.1  # The products stay above this share of what the smooth losses are still to gain, or the steps would jam.


class System(NamedTuple):
    """The point w, and Newton's equations there. Unless it says otherwise, a vector has an entry for each of z's."""

    K: Matrix  # (r, d)
    S: Matrix  # (r, d)
    smooth: Indices  # The losses that have no kinks, and so count by their quadratic model.
    curvature: Vector  # (d,): that of R and the penalty
    stiffness: Vector  # (d,): the curvature of a square of the objective's magnitude
    w: Vector  # (d,)
    gradient: Vector  # (d,)
    z: Vector
    slopes: Vector
    bends: Vector
    roots: Vector  # B^1/2 for the rows, and D^-1/2 for the coordinates.
    pushes: Vector
    moves: Vector


@kernel
def linearise(problem: Packed, system: System, path: Path, damping: float) -> None:
    """Fill in the system at w, where D gains the share `damping` of the stiffness.

    A ball is the constraint (w.w - radius^2) / (2 radius) <= 0.
    """
    K, w, z, slopes, bends, roots = system.K, system.w, system.z, system.slopes, system.bends, system.roots
    rows, region = len(K), problem.form.region
    for row in range(rows):
        z[row] = dot(K[row], w)
    copy(w, z[rows:])
    if region.is_ball:
        scaled(1 / region.radius, w, K[-1])
        z[rows - 1] = (dot(K[-1], w) - region.radius) / 2
    slopes[:] = 0.0
    bends[:] = 0.0
    for row in system.smooth:
        _, slope, bend = derivatives(problem.link, problem.y[row], z[row])
        slopes[row], bends[row] = problem.weights[row] * slope, problem.weights[row] * bend
    add_derivatives(path, slopes, bends)
    roundness = slopes[rows - 1] / region.radius if region.is_ball else 0.0
    for i in range(len(w)):
        system.gradient[i] = problem.theta[i] + system.curvature[i] * w[i] + slopes[rows + i]
        roots[rows + i] = 1 / sqrt(bends[rows + i] + system.curvature[i] + roundness + damping * system.stiffness[i])
    scales = roots[rows:]
    for row in range(rows):
        add(slopes[row], K[row], system.gradient)
        root = roots[row] = sqrt(bends[row])
        given, written = K[row], system.S[row]
        for i in range(len(w)):
            written[i] = root * given[i] * scales[i]


@kernel
def take_step(problem: Packed, system: System, path: Path, U: Matrix) -> float:
    """Move w and the path, where U'U is the smaller matrix above. Returns the gap to expect, or infinity if stuck."""
    decrement = length = 0.0
    for corrected in (False, True):
        if corrected:
            correct(path, length, _LAG * _smooth_decrement(system))
        write_pushes(path, system.z, system.pushes)
        decrement = _write_moves(system, U)
        length = follow(path, system.moves)
    length = _backtrack(problem, system, decrement, length)
    add(length, system.moves[len(system.K) :], system.w)
    advance(path, length)
    return products_after(path, 0.0) + _smooth_decrement(system) if length > 0 else inf


@spliced
def _write_moves(system: System, U: Array) -> float:
    """Solve Newton's equations for the move of z. Returns move' (D + K' B K) move."""
    S, roots, pushes, rows = system.S, system.roots, system.pushes, len(system.S)
    # In the units of S, the move of w is v = pull - S'u, and that of the rows' slopes is u = push + S v.
    # Both are found in `moves`, and then turned into the moves of z.
    u, v = system.moves[:rows], system.moves[rows:]
    for i in range(len(v)):
        v[i] = -roots[rows + i] * (system.gradient[i] + pushes[rows + i])
    for row in range(rows):
        u[row] = pushes[row] / roots[row] if pushes[row] else 0.0
    wide = rows < len(v)
    if wide:
        _add_product(S, v, u)
        cholesky_solve(U, u)
    for row in range(rows):
        add(-u[row], S[row], v)
    if not wide:
        cholesky_solve(U, v)
        _add_product(S, v, u)
    decrement = dot(v, v)
    for i in range(len(v)):
        v[i] *= roots[rows + i]
    for row in range(rows):
        # A stiff row would magnify the rounding of K v, so its move is read from its slope's.
        u[row] = (u[row] - pushes[row] / roots[row]) / roots[row] if pushes[row] else dot(system.K[row], v)
        decrement += system.bends[row] * u[row] ** 2
    return decrement


@subroutine
def _add_product(S: Array, v: Array, u: Array) -> None:
    for row in range(len(u)):
        u[row] += dot(S[row], v)


@subroutine
def _smooth_decrement(system: System) -> float:
    """The smooth losses' share of move' K' B K move, which is about twice what they are still to gain."""
    total = 0.0
    for row in system.smooth:
        total += system.bends[row] * system.moves[row] ** 2
    return total


@spliced
def _backtrack(problem: Packed, system: System, decrement: float, length: float) -> float:
    """Halve the length until the model passes Armijo's test with the smooth losses themselves in place of theirs."""
    for _ in range(_MOST_HALVINGS):
        change, size = (length / 2 - 1) * length * decrement, 0.0
        for row in system.smooth:
            y, z, move, weight = problem.y[row], system.z[row], length * system.moves[row], problem.weights[row]
            old, new = weight * derivatives(problem.link, y, z)[0], weight * derivatives(problem.link, y, z + move)[0]
            change += new - old - move * (system.slopes[row] + move * system.bends[row] / 2)
            size += abs(old) + abs(system.slopes[row] * z)
        if change <= MERIT_ROUNDING * size - ARMIJO * length * decrement:
            return length
        length /= 2
    return 0.0
