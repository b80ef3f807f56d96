"""A problem as the interior-point method sees it, and where that starts. Every guess follows the data's own units."""

from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.losses.link import has_kinks, values_and_slopes
from regretlab.convex.losses.pieces import Kinks, kinks_of
from regretlab.convex.sets.kernel import SetKernel
from regretlab.oracles.kernels.central_path import Path, path_from
from regretlab.oracles.kernels.facets import Facets
from regretlab.oracles.kernels.interior_step import System
from regretlab.oracles.kernels.minorant import resting_size
from regretlab.oracles.kernels.packed import Packed


class Start(NamedTuple):
    """The method's state at a point, and what it learnt of the problem there.

    Attributes:
        lows, highs: (n,): each weighted loss's least and largest slope if it has kinks, and otherwise 0.
        resting, magnitude: The losses' size at w = 0, and that plus the objective's size at the point.
    """

    system: System
    path: Path
    lows: Array
    highs: Array
    resting: float
    magnitude: float


def start_at(problem: Packed, facets: Facets, w: Array) -> Start:
    form, region, n, dim = problem.form, problem.form.region, len(problem.y), len(w)
    K = np.concatenate([problem.X, w[None] / region.radius if region.is_ball else facets.A])
    z = np.concatenate([K @ w, w])
    kinks = _kinks(problem, facets)
    lows, highs = (np.bincount(kinks.owners, side, len(z))[:n] for side in (kinks.lows, kinks.highs))

    # A coordinate changes the whole objective once it has moved by about magnitude / pull.
    diagonal = form.regularizer.diagonal
    curvature = form.a * (diagonal if len(diagonal) else np.ones(dim)) + form.l2
    values, slopes = values_and_slopes(problem.link, problem.y, z[:n])
    resting = resting_size(problem.link, problem.y, problem.weights)
    pulls = abs(problem.theta) + form.l1 + curvature * abs(w)
    magnitude = float(resting + problem.weights @ abs(values) + pulls @ abs(w))
    if not n:  # At w = 0 the objective is 0, so what theta can gain counts too.
        travel = np.minimum(pulls / curvature, (region.upper - region.lower) / 2)
        magnitude += float(pulls @ np.where(travel < inf, travel, 0.0))
    magnitude = magnitude or 1.0
    pulls += np.maximum(highs - lows, problem.weights * abs(slopes)) @ abs(problem.X)
    reach = _reach(region, magnitude / (pulls + np.sqrt(magnitude * curvature)))

    # If each coordinate moves by its reach, each entry of z moves by about its spread.
    spreads = np.concatenate([np.sqrt(K**2 @ reach**2), reach])
    spreads[spreads == 0] = 1.0
    if region.is_ball:
        spreads[n], z[n] = region.radius / 2, (z[n] - region.radius) / 2
    slopes, bends, roots, pushes, moves = np.empty((5, len(z)))
    system = System(
        K=K,
        S=np.empty(K.shape),
        smooth=np.flatnonzero(lows == highs),
        curvature=curvature,
        stiffness=magnitude / (dim * reach**2),
        w=w.copy(),
        gradient=np.empty(dim),
        z=z,
        slopes=slopes,
        bends=bends,
        roots=roots,
        pushes=pushes,
        moves=moves,
    )
    return Start(system, path_from(kinks, z, spreads, magnitude / max(n, dim)), lows, highs, resting, magnitude)


def _kinks(problem: Packed, facets: Facets) -> Kinks:
    """Those of the facets or the ball, the limits, the losses and the l1 penalty."""
    form, n = problem.form, len(problem.y)
    b = np.zeros(1) if form.region.is_ball else facets.b
    coordinates = n + len(b) + np.arange(len(problem.theta))
    has_lower, has_upper = facets.lower > -inf, facets.upper < inf
    found = [
        _kinks_at(n + np.arange(len(b)), b, 0.0, inf),
        _kinks_at(coordinates[has_lower], facets.lower[has_lower], -inf, 0.0),
        _kinks_at(coordinates[has_upper], facets.upper[has_upper], 0.0, inf),
    ]
    if has_kinks(problem.link):
        found.append(kinks_of(problem.link, problem.y, problem.weights))
    if form.l1:
        found.append(_kinks_at(coordinates, 0.0, -form.l1, form.l1))
    return Kinks(*map(np.concatenate, zip(*found, strict=True)))


def _kinks_at(owners: Array, places: Array | float, low: float, high: float) -> Kinks:
    zeros = np.zeros(len(owners))
    return Kinks(owners, zeros + places, zeros + low, zeros + high)


def _reach(region: SetKernel, alone: Array) -> Array:
    """How far each coordinate may have to move, given how far it would go `alone` to change the whole objective."""
    together = sqrt(len(alone))
    reach = np.minimum(alone / together, (region.upper - region.lower) / (2 * together if region.is_ball else 2))
    known = (reach > 0) & (reach < inf)
    return np.where(known, reach, reach[known].max(initial=0) or 1.0)
