"""A sound Lipschitz constant of a traced expression on a set, built up atom by atom.

The method is interval arithmetic with the chain rule. Each step gets the range of its values over the set, and a
constant: that of its argument, times the atom's largest slope over that argument's range.
"""

from functools import reduce
from math import inf
from operator import add
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import svds

from regretlab.convex.expressions.affine import AFFINE, SELECTIONS, chained, identity, jacobian
from regretlab.convex.expressions.atoms import SLOPES, domain, kind_of, times
from regretlab.convex.expressions.formula import PRODUCTS, Formula
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.norms import Norm, p_norm
from regretlab.convex.sets import SimpleSet

# Each entry of these is a sum of entries of the arguments, so its constant is the same sum of theirs.
_SUMS = SELECTIONS | {"AddExpression", "Sum", "Trace", "cumsum", "sum_largest"}
_INCREASING = _SUMS | {"maximum", "minimum", "max", "min", "exp", "logistic"}
_AVERAGES = {"max", "min", "log_sum_exp", "norm_inf"}  # The sizes of their slopes sum to at most 1.

_LARGEST_SVD = 200  # Beyond this many rows and columns, all the singular values cost too much.
_LANCZOS_ERROR = 1e-9  # Far above the relative error of the largest one, where that is found alone.


class _Bound(NamedTuple):
    """For each entry of a step, a Lipschitz constant and the range of its values."""

    lipschitz: Any
    low: Any
    high: Any


class _EuclideanBound(NamedTuple):
    """For all of a step's entries together, in the Euclidean norm, a Lipschitz constant and the greatest length."""

    lipschitz: Any
    length: Any


class _Bounds:
    """The bounds of a formula's steps, each found once."""

    def __init__(self, formula: Formula, region: SimpleSet, norm: Norm) -> None:
        self.steps = formula.structure.steps
        self.tape = formula.structure.tape
        self.region, self.norm = region, norm
        self.origin = np.zeros(region.dim)
        self.at_origin = self.tape.run(self.origin, formula.numbers)
        self.known: dict[int, _Bound] = {}
        #: The matrix in w of each affine step.
        self.matrices = {0: identity(region.dim)}
        for slot, step in enumerate(self.steps):
            moving = [(place, k) for place, k in enumerate(step.args) if not self.tape.constant[k]]
            if kind_of(step.node) in AFFINE and all(k in self.matrices for _, k in moving):
                self.matrices[slot] = reduce(add, (self._chained(slot, place, k) for place, k in moving))

    def _chained(self, slot: int, place: int, argument: int) -> Any:
        """The matrix in w of the part of an affine step that comes through one argument."""
        node = self.steps[slot].node
        values = [self.at_origin[k] for k in self.steps[slot].args]
        return jacobian(node, values, place) if argument == 0 else chained(node, values, place, self.matrices[argument])

    def of(self, slot: int) -> _Bound:
        if slot not in self.known:
            self.known[slot] = self._find(slot)
        return self.known[slot]

    def _find(self, slot: int) -> _Bound:
        value, shape = self.at_origin[slot], self.tape.shapes[slot]
        if self.tape.constant[slot]:
            return _Bound(np.zeros(() if sp.issparse(value) else shape), value, value)
        if slot in self.matrices:  # An affine step's bounds are exact.
            rows = self.matrices[slot]
            low = value - self.region.support(-rows).reshape(shape)
            high = value + self.region.support(rows).reshape(shape)
            return _Bound(self.norm.dual(rows).reshape(shape), low, high)
        parts = [self.of(k) for k in self.steps[slot].args]
        low, high = self._range(slot, parts)
        zeros = np.zeros(shape)
        return _Bound(self._lipschitz(slot, parts) + zeros, low + zeros, high + zeros)

    def _range(self, slot: int, parts: list[_Bound]) -> tuple[Any, Any]:
        """The least and the greatest values of an atom, from the bounds of its arguments."""
        kind, evaluate = kind_of(self.steps[slot].node), self.tape.evaluators[slot]
        if kind == "abs":
            return 0, np.maximum(abs(parts[0].low), abs(parts[0].high))
        if kind in _INCREASING:
            return evaluate([part.low for part in parts]), evaluate([part.high for part in parts])
        return -inf, inf

    def _lipschitz(self, slot: int, parts: list[_Bound]) -> Any:
        """The Lipschitz constant of each entry of an atom, from the bounds of its arguments."""
        node, args = self.steps[slot].node, self.steps[slot].args
        kind, evaluate = kind_of(node), self.tape.evaluators[slot]
        first = parts[0]
        if not all(test(parts[place].low) for place, test in domain(node)):
            return inf
        if kind == "NegExpression":
            return first.lipschitz
        if kind in PRODUCTS:
            return evaluate([abs(self.at_origin[k]) if self.tape.constant[k] else self.of(k).lipschitz for k in args])
        if kind in _SUMS or kind == "norm1":
            return evaluate([part.lipschitz for part in parts])
        if kind in ("maximum", "minimum"):
            return reduce(np.maximum, [part.lipschitz for part in parts])
        if kind in _AVERAGES:
            return np.max(first.lipschitz)
        if kind in SLOPES:  # A convex or concave function is steepest at an end of the range.
            steepest = np.maximum(abs(SLOPES[kind](node, first.low)), abs(SLOPES[kind](node, first.high)))
            return times(first.lipschitz, steepest)
        if kind == "quad_over_lin" and self.tape.constant[args[1]]:  # Reading has made the divisor 1.
            argument = self._euclidean(args[0])
            return times(argument.lipschitz, 2 * argument.length)
        if kind == "Pnorm" and node.p == 2:
            return self._euclidean(args[0]).lipschitz
        if kind == "Pnorm" and node.p > 1:
            return p_norm(np.ravel(first.lipschitz), float(node.p))
        return inf

    def _euclidean(self, slot: int) -> _EuclideanBound:
        bound = self.of(slot)
        lipschitz = float(p_norm(np.ravel(bound.lipschitz), 2))
        length = float(p_norm(np.ravel(np.maximum(abs(bound.low), abs(bound.high))), 2))
        if slot in self.matrices:
            spectral = _spectral_norm(self.matrices[slot])
            lipschitz = min(lipschitz, spectral * self.norm.dual_stretch(self.region.dim))
            at_origin = np.linalg.norm(np.ravel(self.at_origin[slot]))
            length = min(length, at_origin + spectral * self.region.reach(self.origin))
        return _EuclideanBound(lipschitz, length)


def _spectral_norm(matrix: Any) -> float:
    """The largest singular value, or for a large sparse matrix Schur's bound on it."""
    if min(matrix.shape) <= _LARGEST_SVD:
        return float(np.linalg.norm(matrix.toarray() if sp.issparse(matrix) else matrix, 2))
    schur = float(np.sqrt(abs(matrix).sum(axis=0).max() * abs(matrix).sum(axis=1).max()))
    if sp.issparse(matrix) or not schur:
        return schur
    start = np.random.default_rng(0).normal(size=min(matrix.shape))
    return (1 + _LANCZOS_ERROR) * float(svds(matrix, 1, v0=start, return_singular_vectors=False)[0])


@np.errstate(all="ignore")
def lipschitz(formula: Formula | Lifted, region: SimpleSet, norm: Norm) -> float:
    """A bound on the dual norm of the formula's subgradients over the set. Infinite for atoms with no rule."""
    if isinstance(formula, Lifted):
        return _lifted_lipschitz(formula, region, norm)
    bounds, steps = _Bounds(formula, region, norm), formula.structure.steps
    if any(step.is_constraint and not np.max(bounds.of(slot).high) <= 0 for slot, step in enumerate(steps)):
        return inf
    bound = formula.scale * float(bounds.of(len(steps) - 1).lipschitz)
    return bound if bound < inf else inf


def _lifted_lipschitz(function: Lifted, region: SimpleSet, norm: Norm) -> float:
    """If w is in no constraint, the least of F(w, v) over v is no steeper than F is in w, whatever v is."""
    if any(each.on_w for each in function.conditions):
        return inf
    joint: Any = _InW(region, norm, function.objective.structure.dim)
    return lipschitz(function.objective, joint, joint)


class _InW(NamedTuple):
    """The set and the norm that `_Bounds` needs for a joint variable (w, v), where v is anything but never moves."""

    region: SimpleSet
    norm: Norm
    dim: int

    def support(self, rows: Any) -> Any:
        free = abs(rows[:, self.region.dim :]).sum(axis=1) > 0
        return np.where(free, inf, self.region.support(rows[:, : self.region.dim]))

    def reach(self, centre: Any) -> float:
        return inf

    def dual(self, rows: Any) -> Any:
        return self.norm.dual(rows[:, : self.region.dim])

    def dual_stretch(self, dim: int) -> float:
        return self.norm.dual_stretch(self.region.dim)
