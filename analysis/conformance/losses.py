"""`check_loss`: what is wrong with a user's own losses."""

from typing import Any

import numpy as np

from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError, NoSubgradientError, NotConvexError, RegretlabError, locate
from regretlab.convex.losses import Losses
from regretlab.convex.losses.chain import playable
from regretlab.convex.norms import Norm
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.convex.sets import FiniteSet, Set
from regretlab.oracles.bounding import bounding_set, central_point
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

_SEGMENTS = 6
# The close pair shows a slope that is slightly off, which curvature would hide over a longer way.
_FRACTIONS = np.array([0, 0.25, 0.499, 0.5, 1])
# Places in `_FRACTIONS`: the start of a chord, the point that must lie under it, and its end.
_CHORDS = np.array([[0, 1, 3], [1, 2, 3], [1, 3, 4], [0, 3, 4]])


def check_loss(
    losses: Any,
    domain: Set,
    *,
    regularizer: BaseRegularizer | None = None,
    rounds: int = 50,
    tolerance: float = 1e-9,
    seed: int = 0,
) -> None:
    """Try losses at points of a set, and raise an `InputError` that names the first fault and its round.

    It checks shapes, repeatable values, convexity, subgradients and the declared constants. On a
    `FiniteSet` nothing need be convex, and only the values and L are checked.

    Args:
        losses: Any sequence that `play` takes.
        domain: The set that they will be played on.
        regularizer: The learner's, in whose norm the constants are declared.
        rounds: How many losses to try, evenly spread.
        tolerance: The relative error to forgive. Single precision needs about 1e-5.
        seed: Seeds the points.

    >>> import regretlab as rl
    >>> check_loss(rl.losses.BlackBox(lambda w, t: (w @ w, 2 * w), rounds=3), rl.Ball(2))
    """
    if not isinstance(domain, Set) or not isinstance(regularizer, BaseRegularizer | None):
        raise InputError("domain must be a set such as rl.Ball(dim), and regularizer one such as rl.Entropy()")
    sequence = playable(losses, domain.shape)
    norm = (regularizer or Euclidean()).norm
    points = sample_points(domain, count(seed, "seed", least=0))
    tolerance = positive(tolerance, "tolerance")
    for place in np.unique(np.linspace(0, len(sequence) - 1, count(rounds, "rounds")).astype(int)):
        try:
            _check_one_loss(sequence[place], domain, points, norm, tolerance)
        except RegretlabError as error:
            locate(error, f"round {place + 1}")
            raise


def sample_points(domain: Set, seed: int) -> Array:
    """Points along a path from the centre through random points, most of which are on the boundary."""
    rng = np.random.default_rng(seed)
    size = _SEGMENTS * len(_FRACTIONS)
    if isinstance(domain, FiniteSet):
        return rng.permutation(domain.points)[:size]
    centre = central_point(domain)
    lower, upper = bounding_set(domain).limits()
    widths = np.nan_to_num(upper - lower, posinf=2)  # An unbounded coordinate is tried as if on [-1, 1].
    draws = centre + widths * rng.standard_normal((_SEGMENTS, domain.dim))
    projections = [minimise(Subproblem(domain, -draw, a=1.0), 0.0, centre).point for draw in draws]
    ends = np.array([centre, *projections])
    fractions = _FRACTIONS[:, None]
    return (ends[:-1, None] * (1 - fractions) + ends[1:, None] * fractions).reshape(size, -1)


class _Trial:
    """One loss at the points tried. In a matrix, entry (i, j) is about going from point i to point j."""

    def __init__(self, loss: Losses, points: Array, norm: Norm, tolerance: float) -> None:
        self.loss = loss
        self.points = points
        self.norm = norm
        self.tolerance = tolerance
        self.moves = points - points[:, None]
        self.values = np.array([loss.value(w) for w in points])
        self.finite = np.isfinite(self.values)
        if not self.finite.any():
            raise InputError("the loss is infinite at every point tried")
        self.rises = self.values - self.values[:, None]
        # The error forgiven in each value: a share of its own size, and of a typical one.
        sizes = abs(self.values)
        self.slack = tolerance * sizes[self.finite].mean() + tolerance * np.nan_to_num(sizes, posinf=0)
        self.rise_slack = self.slack + self.slack[:, None]


@np.errstate(invalid="ignore")
def _check_one_loss(loss: Losses, domain: Set, points: Array, norm: Norm, tolerance: float) -> None:
    trial = _Trial(loss, points, norm, tolerance)
    _check_repeatable(trial)
    L = loss.lipschitz(bounding_set(domain), norm)[0]
    if not isinstance(domain, FiniteSet):
        _check_chords(trial)
        slopes = _subgradients(trial)
        _check_tangents(trial, slopes)
        _check_subgradient_lengths(trial, slopes, L)
    _check_rises(trial, L)


def _check_repeatable(trial: _Trial) -> None:
    again = [trial.loss.value(w) for w in trial.points]
    changed = abs(trial.values - again) > trial.slack
    if changed.any():
        point = trial.points[changed.argmax()]
        raise InputError(f"the loss gave two different values at {point}; seed its randomness by t")


def _check_chords(trial: _Trial) -> None:
    """Convexity: l((1 - s) u + s v) <= (1 - s) l(u) + s l(v)."""
    before, between, after = _FRACTIONS[_CHORDS.T]
    share = (between - before) / (after - before)
    for segment in range(0, len(trial.points), len(_FRACTIONS)):
        start, middle, end = segment + _CHORDS.T
        excess = trial.values[middle] - (1 - share) * trial.values[start] - share * trial.values[end]
        above = excess > 2 * trial.slack[middle]
        if above.any():
            k = above.argmax()
            raise NotConvexError(
                f"the loss is not convex: between {trial.points[start[k]]} and {trial.points[end[k]]} "
                f"it lies {excess[k]:.3g} above its chord"
            )


def _subgradients(trial: _Trial) -> Array:
    """One a row. A row is NaN, which fails no comparison, where the loss has no finite tangent."""
    slopes = np.array([trial.loss.subgradient(w) for w in trial.points])
    # A loss may be infinitely steep at an edge, but a black box's NaN or None is an omission.
    omitted = trial.finite & (np.isnan(slopes).any(axis=1) | (slopes == np.inf).all(axis=1))
    if trial.loss.opaque and omitted.any():
        point = trial.points[omitted.argmax()]
        raise NoSubgradientError(f"the loss is finite at {point}, but gave no finite subgradient there")
    has_tangent = trial.finite & np.isfinite(slopes).all(axis=1)
    slopes[~has_tangent] = np.nan
    return slopes


def _check_tangents(trial: _Trial, slopes: Array) -> None:
    """Subgradients, and then strong convexity: l(v) - l(u) - <g(u), v - u> >= alpha ||v - u||^2 / 2."""
    points, norm = trial.points, trial.norm
    product_slack = trial.tolerance * np.vecdot(abs(slopes[:, None]), abs(points) + abs(points[:, None]))
    above_tangent = trial.rises - np.vecdot(slopes[:, None], trial.moves)
    above_tangent += trial.rise_slack + product_slack
    below = above_tangent < 0
    if below.any():
        i, j = np.argwhere(below)[0]
        raise InputError(
            f"{slopes[i]} is not a subgradient at {points[i]}: "
            f"at {points[j]} its tangent lies {-above_tangent[i, j]:.3g} above the loss"
        )
    alpha = trial.loss.curvature(points.shape[1], norm)[0]
    too_flat = above_tangent < alpha / 2 * norm(trial.moves) ** 2
    if too_flat.any():
        i, j = np.argwhere(too_flat)[0]
        raise InputError(
            f"strong_convexity is {alpha:g}, but from {points[i]} to {points[j]} it is at most "
            f"{2 * above_tangent[i, j] / norm(trial.moves[i, j]) ** 2:.3g} in the {norm} norm"
        )


def _check_subgradient_lengths(trial: _Trial, slopes: Array, L: float) -> None:
    """||g(u)||_* <= L."""
    lengths = trial.norm.dual(slopes)
    too_long = lengths > L * (1 + trial.tolerance)
    if too_long.any():
        k = too_long.argmax()
        raise InputError(
            f"lipschitz is {L:g}, but the subgradient at {trial.points[k]} has length {lengths[k]:.6g} "
            f"in the dual of the {trial.norm} norm"
        )


def _check_rises(trial: _Trial, L: float) -> None:
    """l(v) - l(u) <= L ||v - u||."""
    distances = trial.norm(trial.moves)
    too_steep = trial.rises > L * distances + trial.rise_slack
    if too_steep.any():
        i, j = np.argwhere(too_steep)[0]
        raise InputError(
            f"lipschitz is {L:g}, but from {trial.points[i]} to {trial.points[j]} the loss rises with slope "
            f"{trial.rises[i, j] / distances[i, j]:.6g} in the {trial.norm} norm"
        )
