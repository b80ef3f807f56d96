"""A sound Lipschitz constant of a traced expression on a set, built up atom by atom."""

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
from regretlab.convex.norms import Norm
from regretlab.convex.sets import SimpleSet

_SUMS = SELECTIONS | {"AddExpression", "Sum", "Trace", "cumsum", "sum_largest"}
_RISING = _SUMS | {"maximum", "minimum", "max", "min", "exp", "logistic"}
_PICKS = {"max", "min", "log_sum_exp", "norm_inf"}  # The sizes of their slopes sum to at most 1.

_LARGEST_SVD = 200  # Beyond this many rows and columns, all the singular values cost too much.
_LANCZOS_ERROR = 1e-9  # Far above the relative error of the largest one, where that is found alone.


class _Bound(NamedTuple):
    """For each entry of a step, a Lipschitz constant and the range of its values."""

    constant: Any
    low: Any
    high: Any


class _Bounds:
    """The bounds of a formula's steps, each found once."""

    def __init__(self, formula: Formula, region: SimpleSet, norm: Norm) -> None:
        self.steps, self.tape, self.region, self.norm = formula.structure.steps, formula.structure.tape, region, norm
        self.origin = np.zeros(region.dim)
        self.slots = self.tape.run(self.origin, formula.numbers)
        self.known: dict[int, _Bound] = {}
        #: The matrix in w of each affine step.
        self.matrices = {0: identity(region.dim)}
        for slot, step in enumerate(self.steps):
            moving = [(place, k) for place, k in enumerate(step.args) if not self.tape.constant[k]]
            if kind_of(step.node) in AFFINE and all(k in self.matrices for _, k in moving):
                self.matrices[slot] = reduce(add, (self._chained(slot, place, k) for place, k in moving))

    def _chained(self, slot: int, place: int, argument: int) -> Any:
        node, values = self.steps[slot].node, [self.slots[k] for k in self.steps[slot].args]
        return jacobian(node, values, place) if argument == 0 else chained(node, values, place, self.matrices[argument])

    def of(self, slot: int) -> _Bound:
        if slot not in self.known:
            self.known[slot] = self._find(slot)
        return self.known[slot]

    def _find(self, slot: int) -> _Bound:
        step, value, shape = self.steps[slot], self.slots[slot], self.tape.shapes[slot]
        if self.tape.constant[slot]:
            return _Bound(np.zeros(() if sp.issparse(value) else shape), value, value)
        if slot in self.matrices:
            rows = self.matrices[slot]
            below, above = self.region.support(-rows).reshape(shape), self.region.support(rows).reshape(shape)
            return _Bound(self.norm.dual(rows).reshape(shape), value - below, value + above)
        parts, blank = [self.of(k) for k in step.args], np.zeros(shape)
        low, high = -inf, inf
        if kind_of(step.node) == "abs":
            low, high = 0, np.maximum(abs(parts[0].low), abs(parts[0].high))
        elif kind_of(step.node) in _RISING:
            evaluate = self.tape.evaluators[slot]
            low, high = evaluate([part.low for part in parts]), evaluate([part.high for part in parts])
        return _Bound(self._constant(slot, parts) + blank, low + blank, high + blank)

    def _constant(self, slot: int, parts: list[_Bound]) -> Any:
        node, args, evaluate = self.steps[slot].node, self.steps[slot].args, self.tape.evaluators[slot]
        kind, (constant, low, high) = kind_of(node), parts[0]
        if not all(test(parts[place].low) for place, test in domain(node)):
            return inf
        if kind == "NegExpression":
            return constant
        if kind in PRODUCTS:
            return evaluate([abs(self.slots[k]) if self.tape.constant[k] else self.of(k).constant for k in args])
        if kind in _SUMS or kind == "norm1":
            return evaluate([part.constant for part in parts])
        if kind in ("maximum", "minimum"):
            return reduce(np.maximum, [part.constant for part in parts])
        if kind in _PICKS:
            return np.max(constant)
        if kind in SLOPES:
            return times(constant, np.maximum(abs(SLOPES[kind](node, low)), abs(SLOPES[kind](node, high))))
        if kind == "quad_over_lin" and self.tape.constant[args[1]]:  # Reading has made the divisor 1.
            stretch, length = self._euclidean(args[0])
            return times(stretch, 2 * length)
        if kind == "Pnorm" and node.p > 1:
            return self._euclidean(args[0])[0] if node.p == 2 else np.linalg.norm(np.ravel(constant), float(node.p))
        return inf

    def _euclidean(self, slot: int) -> tuple[Any, Any]:
        """Bounds on a step's Lipschitz constant and on its length, both in the Euclidean norm of all its entries."""
        constant, low, high = self.of(slot)
        stretch = float(np.linalg.norm(np.ravel(constant)))
        length = float(np.linalg.norm(np.ravel(np.maximum(abs(low), abs(high)))))
        if slot in self.matrices:
            spectral = _spectral_norm(self.matrices[slot])
            stretch = min(stretch, spectral * self.norm.dual_stretch(self.region.dim))
            length = min(length, np.linalg.norm(np.ravel(self.slots[slot])) + spectral * self.region.reach(self.origin))
        return stretch, length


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
def lipschitz(formula: Formula, region: SimpleSet, norm: Norm) -> float:
    """A bound on the dual norm of the formula's subgradients over the set. Infinite for atoms with no rule."""
    bounds, steps = _Bounds(formula, region, norm), formula.structure.steps
    if any(step.limit and not np.max(bounds.of(slot).high) <= 0 for slot, step in enumerate(steps)):
        return inf
    bound = formula.scale * float(bounds.of(len(steps) - 1).constant)
    return bound if bound < inf else inf
