"""A small quadratic program, by the primal active-set method:

    minimise  <slope, x> + x'(H + shift I)x / 2 + l1 ||x||_1  over a box, and perhaps with a limit on ||x||_1.

Each coordinate is free, or held at a side or at zero. A step goes toward the minimum over the free ones, until one of
them meets a side. At that minimum, the held coordinate that pulls hardest is freed. The free block's Cholesky factor
gains or loses one row at a time, so a good first guess at the free coordinates leaves little to do.

Nothing here is trusted: each caller certifies the answer. Vectors have shape (n,), and matrices (n, n).
"""

from math import copysign, inf, sqrt
from typing import NamedTuple

from regretlab.convex.arrays import Array
from regretlab.convex.jit import Indices, Matrix, Vector, inline, spliced, subroutine, summing
from regretlab.convex.vectors import add, dot, lengths, scaled

# A pivot is at least this share of its diagonal entry. The step for a dependent row is then very long, and runs along
# the null space until a side stops it. So H may be singular.
_LEAST_PIVOT = 2.0**-50
_NOISE = 2.0**-51  # The share of a multiplier's terms that may be rounding.
_STEPS_EACH = 10  # The most steps for each coordinate. Only rounding can make the method cycle.
_NO_BLOCK, _FACE = -1, -2  # What stops a step, if not a coordinate.


class Program(NamedTuple):
    """The program above, less its slope.

    Attributes:
        mass, tight: ||x||_1 is at most this mass, or if `tight` is equal to it.
        noise: A pull that is no larger frees no coordinate.
    """

    H: Array
    shift: float
    lower: Array
    upper: Array
    l1: float
    mass: float
    tight: bool
    noise: float


class Room(NamedTuple):
    """The method's state. All but `signs` are in the order of `free`.

    Attributes:
        signs: 0 for a held coordinate. For a free one, the sign that it has or is about to take.
        free: The free coordinates.
        factor: The lower triangular L, where LL' is their block of H + shift I. Its diagonal is stored as
            reciprocals, since divisions would take much of the time.
    """

    signs: Vector
    free: Indices
    factor: Matrix
    step: Vector
    spare: Vector


@spliced  # A caller that counts references must not get arrays from a function that does not.
def room_in(cells: Array, free: Array) -> Room:
    """A `Room` in a matrix of shape (n + 3, n), and n whole numbers."""
    return Room(signs=cells[0], free=free, factor=cells[3:], step=cells[1], spare=cells[2])


@subroutine
def minimise_from(program: Program, x: Array, gradient: Array, room: Room) -> tuple[int, int]:
    """`minimise`, with the guess that the free coordinates are those at neither a side nor a kink.

    The start may be outside the set by rounding, and the answer is put back on it.
    """
    for i in range(len(x)):
        x[i] = min(max(x[i], program.lower[i]), program.upper[i])
        inner = program.lower[i] < x[i] < program.upper[i] and not (x[i] == 0 and _kinked(program))
        room.signs[i] = copysign(1.0, x[i]) if inner else 0.0
    count, steps = minimise(program, x, gradient, room)
    mass = lengths(x)[0]
    if program.tight or mass > program.mass:
        scaled(program.mass / mass, x, x)
    return count, steps


@subroutine
def minimise(program: Program, x: Array, gradient: Array, room: Room) -> tuple[int, int]:
    """Move a feasible x to the minimum. Returns how many coordinates are free there, and how many steps it took.

    Args:
        gradient: That of the smooth terms at x. It follows the steps, and so is not blurred by the rounding of x.
        room: Its `signs` are the first guess. Every coordinate that they hold must be at a side or a kink.
    """
    count, mass = 0, 0.0
    for i in range(len(x)):
        if room.signs[i] != 0:
            if _append(program, i, count, room) or program.lower[i] < x[i]:
                count += 1
            else:
                room.signs[i] = 0.0
            mass += abs(x[i])
    on_face, freed = program.tight or mass >= program.mass * (1 - len(x) * _NOISE), -1
    steps = 0
    while steps < _STEPS_EACH * (len(x) + 2):
        steps += 1
        multiplier = _newton_step(program, x, gradient, on_face, count, room)
        length, block = _move(program, x, gradient, on_face, count, room)
        if block == _FACE:
            on_face = True
        elif block != _NO_BLOCK:
            held = room.free[block]
            _remove(block, count, room)
            count -= 1
            if held == freed and length == 0:  # Its pull was only rounding.
                break
        elif multiplier < 0 and not program.tight:
            on_face = False
        else:
            freed, sign = _hardest_pull(program, x, gradient, program.l1 + multiplier, room)
            if freed < 0:
                break
            room.signs[freed] = sign
            _append(program, freed, count, room)
            count += 1
    return count, steps


@inline
def _kinked(program: Program) -> bool:
    return program.l1 > 0 or program.mass < inf


@summing
def solve_lower(L: Array, b: Array, count: int) -> None:
    """Overwrite the start of b with the solution of L y = b, where `L` has the reciprocals of its diagonal."""
    for k in range(count):
        total = b[k]
        for j in range(k):
            total -= L[k, j] * b[j]
        b[k] = total * L[k, k]


@subroutine
def _append(program: Program, i: int, count: int, room: Room) -> bool:
    """Give the factor a row for coordinate i. Returns whether that is independent of the others."""
    row, diagonal = room.factor[count], program.H[i, i] + program.shift
    room.free[count] = i
    for k in range(count):
        row[k] = program.H[i, room.free[k]]
    solve_lower(room.factor, row, count)
    pivot = diagonal - dot(row[:count], row)
    row[count] = 1 / sqrt(max(pivot, _LEAST_PIVOT * diagonal))
    return pivot > 4 * _LEAST_PIVOT * diagonal


@spliced
def _remove(place: int, count: int, room: Room) -> None:
    """Hold the free coordinate at this place. The later rows move up, and Givens rotations make them triangular."""
    L, cosines, sines = room.factor, room.step, room.spare
    room.signs[room.free[place]] = 0.0
    for k in range(place, count - 1):
        room.free[k] = room.free[k + 1]
        old, new = L[k + 1], L[k]
        for j in range(place):
            new[j] = old[j]
        carried = old[place]
        for j in range(place, k):
            new[j] = cosines[j] * carried + sines[j] * old[j + 1]
            carried = cosines[j] * old[j + 1] - sines[j] * carried
        pivot = 1 / old[k + 1]
        new[k] = 1 / sqrt(carried**2 + pivot**2)
        cosines[k], sines[k] = carried * new[k], pivot * new[k]


@spliced
def _newton_step(program: Program, x: Array, gradient: Array, on_face: bool, count: int, room: Room) -> float:
    """Write the step to the minimum over the free coordinates. Returns the multiplier there of ||x||_1 = mass."""
    L, step, normal = room.factor, room.step[:count], room.spare[:count]
    # On a face, a first guess at the multiplier takes out what the slopes have in common, which would cost digits.
    weight = -room.signs[room.free[0]] * gradient[room.free[0]] if on_face and count else program.l1
    excess = -program.mass
    for k in range(count):
        i = room.free[k]
        normal[k] = room.signs[i]
        step[k] = -(gradient[i] + weight * normal[k])
        excess += abs(x[i])
    solve_lower(L, step, count)
    if on_face:
        solve_lower(L, normal, count)
        correction = (excess + dot(normal, step)) / dot(normal, normal)
        add(-correction, normal, step)
        weight += correction
    for k in range(count - 1, -1, -1):
        entry = step[k] = step[k] * L[k, k]
        for j in range(k):
            step[j] -= entry * L[k, j]
    return weight - program.l1


@inline
def _stop(program: Program, i: int, sign: float, step: float) -> float:
    """The first side or kink that a free coordinate meets."""
    side = program.upper[i] if step > 0 else program.lower[i]
    return 0.0 if _kinked(program) and sign * step < 0 and sign * side <= 0 else side


@spliced
def _move(program: Program, x: Array, gradient: Array, on_face: bool, count: int, room: Room) -> tuple[float, int]:
    """Take as much of the step as is feasible. Returns that share, and the place of what stopped it."""
    length, block = 1.0, _NO_BLOCK
    mass = growth = 0.0
    for k in range(count):
        i, step = room.free[k], room.step[k]
        way = _stop(program, i, room.signs[i], step) - x[i]
        if abs(way) < length * abs(step):
            length, block = abs(way / step), k
        mass += abs(x[i])
        growth += room.signs[i] * step
    if not on_face and growth > 0 and mass + length * growth > program.mass:
        length, block = max(program.mass - mass, 0.0) / growth, _FACE
    for k in range(count if length > 0 else 0):
        i, step = room.free[k], room.step[k]
        stop = _stop(program, i, room.signs[i], step)
        x[i] = stop if k == block or abs(stop - x[i]) < length * abs(step) else x[i] + length * step
        add(length * step, program.H[i], gradient)
        gradient[i] += program.shift * length * step
    return length, block


@spliced
def _hardest_pull(program: Program, x: Array, gradient: Array, l1: float, room: Room) -> tuple[int, float]:
    """The held coordinate that would gain the most by moving alone, or -1; and the sign that it would have."""
    best, best_gain, best_sign = -1, 0.0, 0.0
    for i in range(len(x)):
        if room.signs[i] == 0:
            above, below = 1.0 if x[i] >= 0 else -1.0, 1.0 if x[i] > 0 else -1.0
            upward = -(gradient[i] + l1 * above) if x[i] < program.upper[i] else 0.0
            downward = gradient[i] + l1 * below if x[i] > program.lower[i] else 0.0
            pull = max(upward, downward)
            gain = pull**2 / (program.H[i, i] + program.shift) if pull > program.noise + _NOISE * abs(l1) else 0.0
            if gain > best_gain:
                best, best_gain = i, gain
                best_sign = above if upward > downward else below
    return best, best_sign
