"""A piecewise linear phi's kinks, which are found once for a row. Its minorants then have a closed form.

A row's notes hold the number of kinks, and then for each piece its slope, and the place and value of the kink after it.
"""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.interpreter import NOTES, value_and_derivatives
from regretlab.convex.jit import floats_at, inline, jit, kernel, subroutine
from regretlab.convex.losses.link import Link, call_minorant, slopes
from regretlab.convex.losses.tangents import ROUNDING, minorant

MOST_KINKS = 5
NOTES_SIZE = 1 + 3 * (MOST_KINKS + 1)
_SLOPE, _PLACE, _VALUE = range(3)
_NOT_SOUGHT, _NOT_FOUND = 0, -1
_NOISE = 2 * ROUNDING  # The share of its terms by which phi may seem to be above a kink.
_MOST_CROSSINGS = 6 * MOST_KINKS  # A kink takes up to four: for its piece, for its two lines, and to be met.
_FAR = 1e150  # Beyond every kink, and short of overflow.


@kernel
def piecewise_minorant(address: float, z: float, centre: float, softness: float) -> tuple[float, float, float, float]:
    """`minorant`, for a row that has notes."""
    notes = floats_at(floats_at(address, 0)[NOTES], 0)
    pieces = floats_at(floats_at(address, 0)[NOTES], 1)
    if notes[0] == _NOT_SOUGHT:
        notes[0] = _find_kinks(address, pieces)
    if notes[0] == _NOT_FOUND or softness == 0:
        return minorant(address, z, centre, softness)

    # The answer is at or beside the first kink whose upper slope is enough, or else the last.
    last, stiffness = 3 * (int(notes[0]) - 1), 1 / softness
    k = around = 0
    while k < last and centre + (z - pieces[k + _PLACE]) * stiffness > pieces[k + 3 + _SLOPE]:
        k += 3
    while around < last and z > pieces[around + 3 + _PLACE]:
        around += 3
    error = z - pieces[around + _PLACE]
    loss = pieces[around + _VALUE] + error * pieces[around + (3 if error > 0 else 0) + _SLOPE]
    free = centre + (z - pieces[k + _PLACE]) * stiffness
    slope = min(max(free, pieces[k + _SLOPE]), pieces[k + 3 + _SLOPE])
    if slope != free and not stiffness:
        return loss, centre, 0.0, -inf
    return loss, slope, stiffness if slope == free else 0.0, pieces[k + _VALUE] + slope * (z - pieces[k + _PLACE])


@subroutine
def _find_kinks(address: float, pieces: Any) -> int:
    """Start from the two outer pieces. Wherever phi is above the crossing of two, its tangent is a piece between.

    Until a piece has its kink, its place and value are those of any point on it.
    """
    for k, side in ((0, -_FAR), (3, _FAR)):
        slope = value_and_derivatives(0.0, address, side)[1]
        pieces[k + _SLOPE], pieces[k + _PLACE], pieces[k + _VALUE] = slope, 0.0, minorant(address, 0.0, slope, inf)[3]
    k, last = 0, 3
    for _ in range(_MOST_CROSSINGS):
        if k == last:
            return last // 3
        low, high = pieces[k + _SLOPE], pieces[k + 3 + _SLOPE]
        place = (_line_at(pieces, k, 0.0) - _line_at(pieces, k + 3, 0.0)) / (high - low)
        below = min(_line_at(pieces, k, place), _line_at(pieces, k + 3, place))
        value, slope, _ = value_and_derivatives(0.0, address, place)
        span = abs(place) + abs(pieces[k + _PLACE]) + abs(pieces[k + 3 + _PLACE])
        size = abs(value) + (abs(low) + abs(high)) * span
        if not (low < high and size < inf):
            return _NOT_FOUND
        if value - below <= _NOISE * size:
            pieces[k + _PLACE], pieces[k + _VALUE] = place, below
            k += 3
        elif slope in (low, high):  # That piece is known from far away, and so less its rounding.
            piece = k if slope == low else k + 3
            pieces[piece + _PLACE], pieces[piece + _VALUE] = place, value
        elif low < slope < high and last < 3 * MOST_KINKS:
            for i in range(last + 2, k + 2, -1):
                pieces[i + 3] = pieces[i]
            pieces[k + 3 + _SLOPE], pieces[k + 3 + _PLACE], pieces[k + 3 + _VALUE] = slope, place, value
            last += 3
        else:
            return _NOT_FOUND
    return _NOT_FOUND


@inline
def _line_at(pieces: Any, k: int, z: float) -> float:
    """The value at z of the line through the piece that starts at place k of the notes."""
    return pieces[k + _VALUE] + pieces[k + _SLOPE] * (z - pieces[k + _PLACE])


class Kinks(NamedTuple):
    """Functions max(low (z - place), high (z - place)), each of the prediction z that owns it. Each array is (k,)."""

    owners: Array
    places: Array
    lows: Array
    highs: Array


@jit
def kinks_of(link: Link, y: Array, weights: Array) -> Kinks:
    """The weighted losses as sums of kinks, up to constants. The link is `kinked` or `piecewise`.

    A row has none if it is linear, or if they were not found.
    """
    most = len(y) * (1 if link.kinked else MOST_KINKS)
    owners, places, lows, highs = np.empty(most, np.int64), np.empty(most), np.empty(most), np.empty(most)
    count = 0
    for row in range(len(y)):
        for k in range(1 if link.kinked else _count_kinks(link, y[row])):
            place, low, high = (y[row], *slopes(link, y[row])) if link.kinked else _kink(y[row], k)
            owners[count], places[count] = row, place
            lows[count], highs[count] = weights[row] * low, weights[row] * high
            count += lows[count] < highs[count]
    return Kinks(owners[:count], places[:count], lows[:count], highs[:count])


@inline
def _count_kinks(link: Link, address: float) -> int:
    """Those in the row's notes, or none if they could not be found."""
    call_minorant(link.minorant, address, 0.0, 0.0, 1.0)  # The first minorant seeks them.
    return max(int(floats_at(floats_at(address, 0)[NOTES], 0)[0]), 0)


@inline
def _kink(address: float, k: int) -> tuple[float, float, float]:
    """Its place and its slopes. Each after the first only adds to the slope on its right."""
    piece = floats_at(floats_at(address, 0)[NOTES], 1 + 3 * k)
    low, high = piece[_SLOPE], piece[3 + _SLOPE]
    return (piece[_PLACE], 0.0, high - low) if k else (piece[_PLACE], low, high)
