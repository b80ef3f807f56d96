"""The enclosure that a set's constraints show without a solve.

The unknowns x are w and the value of each curved atom, so every constraint is linear in x. Interval propagation limits
them. A limit on a norm, a square or a largest eigenvalue then limits its argument, and that is propagated in turn.
Any other atom is left free, which only loses information.
"""

from dataclasses import replace
from math import inf, isqrt
from typing import NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.lifted import Relation
from regretlab.convex.expressions.linear import Atom
from regretlab.convex.sets.ball import Ball
from regretlab.convex.sets.box import Box
from regretlab.convex.sets.description import Description
from regretlab.convex.sets.enclosure import Enclosure, Shifted
from regretlab.convex.sets.intervals import SLACK, Intervals, Triplets, left_inverse, may_have_left_inverse
from regretlab.convex.sets.l1_ball import L1Ball
from regretlab.convex.sets.lifted import LiftedDescription

_MOST_PASSES = 10_000  # Each pass but the last closes a side, so only a very long chain of constraints gets here.
_MOST_WORK = 30_000_000  # Passes times nonzeros: about a second.
_FEWEST_PASSES = 4  # Enough to go from a constraint through two atoms to w.

Inequalities = list[tuple[Triplets, Array]]


class _Limits(NamedTuple):
    """What is known of an atom's argument: limits on each entry, and a Euclidean ball."""

    lower: Array
    upper: Array
    centre: Array
    radius: float


class _Length(NamedTuple):
    """An atom that is at least a power of its argument's size, which is rows @ x + offset.

    Attributes:
        power: Each entry of the argument, to this power, is at most the entry of the atom that it is in.
        euclidean: Whether the argument's Euclidean length, to that power, is also at most the sum of those entries.
    """

    columns: Array
    rows: Triplets
    offset: Array
    power: int
    euclidean: bool

    def limits(self, box: Intervals, known: Inequalities) -> _Limits:
        most, zeros = np.maximum(box.upper[self.columns], 0), np.zeros(len(self.offset))
        sizes = zeros + (most if len(most) == len(zeros) else most.max()) ** (1 / self.power)
        total = box.largest(np.bincount(self.columns, minlength=len(box.upper)) * 1.0, known) if self.euclidean else inf
        return _Limits(-sizes, sizes, zeros, max(total, 0) ** (1 / self.power))


class _Spectrum(NamedTuple):
    """The largest eigenvalue t of the symmetric matrix M = rows @ x + offset, as in a semidefinite constraint.

    S = t I - M is semidefinite. So S_ii >= 0, S_ij^2 <= S_ii S_jj, and its Euclidean length is at most its trace.
    """

    columns: Array
    rows: Triplets
    offset: Array

    def limits(self, box: Intervals, known: Inequalities) -> _Limits:
        side, t = isqrt(len(self.offset)), box.upper[self.columns[0]]
        diagonal = np.arange(side) * (side + 1)
        shifts = t - self.offset[diagonal] + SLACK * (abs(t) + abs(self.offset[diagonal]))
        trace = max(shifts.sum() + box.largest(-self.rows.total(diagonal), known), 0)
        S_ii = np.clip(shifts - box.least(self.rows)[diagonal], 0, trace)
        sizes = np.fmin(np.outer(S_ii**0.5, S_ii**0.5), trace / 2).ravel()
        lower, centre = -sizes, np.zeros(len(sizes))
        lower[diagonal] = t - S_ii if t < inf else -inf
        sizes[diagonal] = centre[diagonal] = t
        return _Limits(lower, sizes, centre, trace)


def _limiting(atom: Atom, names: Array) -> _Length | _Spectrum | None:
    """What the atom says of its argument, if anything."""
    kind, argument = kind_of(atom.node), atom.arguments[0]
    if argument is None or any(other is not None for other in atom.arguments[1:]):
        return None
    parts = atom.columns, Triplets.of(argument.matrix).renamed(names), argument.offset
    if kind == "lambda_max" and not atom.node.shape:
        return _Spectrum(*parts)
    if kind == "quad_over_lin" or (kind == "Power" and atom.node.p.value == 2):  # Reading has made the divisor 1.
        return _Length(*parts, power=2, euclidean=True)
    if kind in ("abs", "norm1", "normNuc", "norm_inf", "sigma_max"):
        return _Length(*parts, power=1, euclidean=kind not in ("norm_inf", "sigma_max"))
    if kind == "Pnorm" and atom.node.p >= 1:
        return _Length(*parts, power=1, euclidean=atom.node.p <= 2)
    return None


def evident_enclosure(described: Description | LiftedDescription) -> Enclosure:
    """A box, which may have open sides, and balls, that each hold the set."""
    if isinstance(described, Description):
        return _enclosure(described)
    # With inner variables, it is the part in w of a box around them all. Semidefinite conditions are left out.
    conditions, sizes = described.indicator.conditions, described.indicator.structure.sizes
    parts = [each.formula for each in conditions if each.relation is not Relation.SEMIDEFINITE]
    parts += [
        replace(each.formula, scale=-each.formula.scale) for each in conditions if each.relation is Relation.EQUAL
    ]
    joint = Description(np.empty((0, sum(sizes))), np.empty(0), parts, np.zeros(len(parts), bool))
    lower, upper = _enclosure(joint).limits()
    return Enclosure(Box(sizes[0], lower[: sizes[0]], upper[: sizes[0]]))


@np.errstate(all="ignore")
def _enclosure(described: Description) -> Enclosure:
    dim = described.A.shape[1]
    parts = described.linearised
    unknowns = parts[0].value.matrix.shape[1] if parts else dim
    names = np.r_[described.equals, np.arange(dim, unknowns)]
    known = [(described.rows._replace(shape=(len(described.b), unknowns)).renamed(names), described.b)]
    known += [(Triplets.of(part.value.matrix).renamed(names), -part.value.offset) for part in parts]
    atoms = [rule for part in parts for atom in part.atoms if (rule := _limiting(atom, names)) is not None]

    box = _propagated(known, atoms, unknowns)
    names = names[:dim]
    lower, upper = box.lower[names], box.upper[names]
    balls = [_corner_ball(box, known, names)]
    for atom in atoms:
        limits = atom.limits(box, known)
        if found := _ellipsoid(atom.rows, limits.centre - atom.offset, limits.radius, names):
            lower, upper = np.maximum(lower, found.lower), np.minimum(upper, found.upper)
            balls.append(found.ball)
    # The limits of an empty set may cross, and those near overflow may be no numbers.
    upper = np.where(abs(upper) < inf, upper, inf)
    lower = np.where(abs(lower) < inf, np.minimum(lower, upper), -inf)
    return Enclosure(Box(dim, lower, upper), tuple(ball for ball in balls if ball is not None))


def _propagated(known: Inequalities, atoms: list[_Length | _Spectrum], unknowns: int) -> Intervals:
    """Impose every inequality and every atom's limits in turn, until a pass closes no more sides."""
    box, closed = Intervals(unknowns), -1
    for atom in atoms:
        if isinstance(atom, _Length):
            box.lower[atom.columns] = 0.0
    work = unknowns + sum(len(rows.row) for rows, _ in known) + sum(2 * len(atom.rows.row) for atom in atoms)
    for _ in range(min(max(_MOST_WORK // work, _FEWEST_PASSES), _MOST_PASSES)):
        for rows, sides in known:
            box.impose(rows, sides)
        for atom in atoms:
            limits, rounding = atom.limits(box, known), SLACK * abs(atom.offset)
            box.impose(atom.rows, limits.upper - atom.offset + rounding)
            box.impose(atom.rows.negated(), atom.offset - limits.lower + rounding)
        before, closed = closed, int(np.isfinite([box.lower, box.upper]).sum())
        if closed == before:
            break
    return box


def _corner_ball(box: Intervals, known: Inequalities, names: Array) -> Shifted | None:
    """Above the box's lowest corner, a limit on the sum of w is one on the l1 distance from that corner."""
    corner = box.lower[names]
    total = box.largest(np.bincount(names, minlength=len(box.lower)) * 1.0, known)
    radius = total - corner.sum() + SLACK * abs(corner).sum()
    return Shifted(L1Ball(len(names), radius), corner) if 0 <= radius < inf else None


class _Ellipsoid(NamedTuple):
    """The limits of each coordinate on an ellipsoid, and a ball around it."""

    lower: Array
    upper: Array
    ball: Shifted


def _ellipsoid(rows: Triplets, centre: Array, radius: float, names: Array) -> _Ellipsoid | None:
    """From ||rows @ x - centre|| <= radius, if that involves all of w and nothing else."""
    free, place, copies = np.unique(names, return_inverse=True, return_counts=True)
    if not radius < inf or not np.array_equal(np.unique(rows.column), free):
        return None
    radius += SLACK * (radius + np.linalg.norm(centre))
    rows = Triplets(rows.row, np.searchsorted(free, rows.column), rows.value, (rows.shape[0], len(free)))
    if np.bincount(rows.row).max() == 1:  # The columns are orthogonal, so the axes are the coordinates'.
        squares = np.bincount(rows.column, rows.value**2)
        middle, widths = np.bincount(rows.column, rows.value * centre[rows.row]) / squares, radius / squares**0.5
        lower, upper, longest = middle - widths, middle + widths, (widths * copies**0.5).max()
    elif may_have_left_inverse((rows.distinct, len(free))) and (inverse := left_inverse(rows.dense())):
        middle, widths = inverse.matrix @ centre, radius * np.linalg.norm(inverse.matrix, axis=1)
        lower, upper = inverse.widened(middle - widths, middle + widths)
        error = np.linalg.norm((upper - middle - widths)[place])
        longest = radius * np.linalg.norm(inverse.matrix[place], 2) + error
    else:
        return None
    if not (longest < inf and np.isfinite(middle).all()):
        return None
    return _Ellipsoid(lower[place], upper[place], Shifted(Ball(len(names), float(longest)), middle[place]))
