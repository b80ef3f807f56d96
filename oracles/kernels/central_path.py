"""The central path of a sum of k kinks, which the interior-point method follows.

A kink is max(low e, high e), where its error e is one entry of a vector z, less a place. A constraint e <= 0 is the
kink with slopes 0 and infinity. At a minimum each kink has a slope s between its two, and e = above - below, where

    above (high - s) = 0    and    below (s - low) = 0.

Each of these is a side's `part` times its `room`. On the path all the products are equal, and they fall to 0 together.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.jit import Indices, Matrix, Vector, subroutine
from regretlab.convex.losses.pieces import Kinks

# A kink's softness, which is 1 / bend, stays above this share of its first, or its row would drown the others in
# rounding. That only slows the slope's move, as in the augmented Lagrangian method, and leaves the answer in place.
_SOFTNESS = 1e-7
_TO_BOUNDARY = 0.995  # The share of the way to the nearest boundary that a step goes.


class Path(NamedTuple):
    """A point near the path, and the step from it. A vector is (k,). A matrix is (k, 2), with the high side first."""

    owners: Indices  # Each kink's entry of z.
    places: Vector
    softness: Vector  # The least 1 / bend.
    slopes: Vector
    signs: Matrix  # 1 for a high side and -1 for a low one; but 0 if it is infinite, and so has no part.
    parts: Matrix
    rooms: Matrix  # They are kept apart from the slopes, since they become far smaller.
    # To bring the products to `targets`, a slope moves by bend * (miss + the move of its entry of z).
    targets: Matrix
    bends: Vector
    misses: Vector
    slope_moves: Vector
    part_moves: Matrix


def path_from(kinks: Kinks, z: Array, spreads: Array, product: float) -> Path:
    """A start whose parts exceed what z needs by the entry's spread, and at which each constraint has this product."""
    has_high, has_low = kinks.highs < inf, kinks.lows > -inf
    signs = np.column_stack([1.0 * has_high, -1.0 * has_low])
    errors = z[kinks.owners] - kinks.places
    parts = np.maximum(signs * errors[:, None], 0.0) + spreads[kinks.owners, None]
    rooms = np.where((has_high & has_low)[:, None], (kinks.highs - kinks.lows)[:, None] / 2, product / parts)
    slopes = np.where(has_low, kinks.lows + rooms[:, 1], kinks.highs - rooms[:, 0])
    return Path(
        owners=kinks.owners,
        places=kinks.places,
        softness=_SOFTNESS * spreads[kinks.owners] / rooms.max(axis=1),
        slopes=slopes,
        signs=signs,
        parts=parts * abs(signs),
        rooms=rooms,
        targets=np.zeros(signs.shape),
        bends=np.zeros(len(signs)),
        misses=np.zeros(len(signs)),
        slope_moves=np.zeros(len(signs)),
        part_moves=np.zeros(signs.shape),
    )


@subroutine
def add_derivatives(path: Path, slopes: Array, bends: Array) -> None:
    """Add each kink's slope and bend to those of its entry of z."""
    for k in range(len(path.owners)):
        softness = path.softness[k] + path.parts[k, 0] / path.rooms[k, 0] + path.parts[k, 1] / path.rooms[k, 1]
        path.bends[k] = 1 / softness
        slopes[path.owners[k]] += path.slopes[k]
        bends[path.owners[k]] += path.bends[k]


@subroutine
def write_pushes(path: Path, z: Array, pushes: Array) -> None:
    """For each entry of z, how far the targets move its slope if it stays where it is."""
    pushes[:] = 0.0
    for k in range(len(path.owners)):
        miss = z[path.owners[k]] - path.places[k]
        for side in range(2):
            miss -= path.signs[k, side] * path.targets[k, side] / path.rooms[k, side]
        path.misses[k] = miss
        pushes[path.owners[k]] += path.bends[k] * miss


@subroutine
def follow(path: Path, z_moves: Array) -> float:
    """Write the moves that go with those of z. Returns the share of them that keeps every part and room positive."""
    fastest = _TO_BOUNDARY
    for k in range(len(path.owners)):
        path.slope_moves[k] = path.bends[k] * (path.misses[k] + z_moves[path.owners[k]])
        for side in range(2):
            if path.signs[k, side]:
                part, room = path.parts[k, side], path.rooms[k, side]
                narrowing = path.signs[k, side] * path.slope_moves[k] / room
                path.part_moves[k, side] = path.targets[k, side] / room - part * (1 - narrowing)
                fastest = max(fastest, narrowing, -path.part_moves[k, side] / part)
    return _TO_BOUNDARY / fastest


@subroutine
def products_after(path: Path, length: float) -> float:
    """Their sum after this share of the moves. Once the equations hold, it is the gap."""
    total = 0.0
    for k in range(len(path.owners)):
        for side in range(2):
            part = path.parts[k, side] + length * path.part_moves[k, side]
            total += part * (path.rooms[k, side] - length * path.signs[k, side] * path.slope_moves[k])
    return total


@subroutine
def correct(path: Path, length: float, floor: float) -> None:
    """Set Mehrotra's targets from the moves toward products of 0, of which this share is possible.

    The further those get, the lower the targets; but their sum is kept above `floor`.
    """
    products, sides = products_after(path, 0.0), 0.0
    for k in range(len(path.owners)):
        sides += path.signs[k, 0] - path.signs[k, 1]
    left = products_after(path, length) / products
    target = max(left**3 * products, min(floor, products)) / sides
    for k in range(len(path.owners)):
        for side in range(2):
            neglected = length * path.part_moves[k, side] * path.signs[k, side] * path.slope_moves[k]
            path.targets[k, side] = abs(path.signs[k, side]) * target + neglected


@subroutine
def advance(path: Path, length: float) -> None:
    """Take this share of the moves, and aim again at products of 0."""
    for k in range(len(path.owners)):
        path.slopes[k] += length * path.slope_moves[k]
        for side in range(2):
            path.parts[k, side] += length * path.part_moves[k, side]
            path.rooms[k, side] -= length * path.signs[k, side] * path.slope_moves[k]
            path.targets[k, side] = 0.0
