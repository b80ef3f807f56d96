"""A sound Lipschitz constant of a traced expression on a set, built up atom by atom."""

from functools import reduce
from math import inf
from typing import Any

import numpy as np
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.elementwise.elementwise import Elementwise

from regretlab.convex.arrays import Array
from regretlab.convex.derivatives import SLOPES, guards, kind_of, times
from regretlab.convex.norms import Norm
from regretlab.convex.sets import SimpleSet
from regretlab.convex.tracing import Formula

_SUMS = {"AddExpression", "Sum", "index", "special_index", "Hstack", "Vstack", "reshape", "Promote"}
_RISING = _SUMS | {"maximum", "minimum", "max", "min", "exp", "logistic"}
_PICKS = {"maximum", "minimum", "max", "min", "log_sum_exp", "norm_inf"}  # Their slopes' sizes sum to at most 1.


class _Bounds:
    """For each step, a Lipschitz constant of each entry and the range of its values."""

    def __init__(self, formula: Formula, hull: SimpleSet, norm: Norm) -> None:
        self.steps, self.tape, self.hull, self.norm = formula.structure.steps, formula.structure.tape, hull, norm
        self.origin = np.zeros(hull.dim)
        self.slots = self.tape.run(self.origin, formula.numbers)
        self.affine: list[bool] = []
        for step in self.steps:
            self.affine.append(
                not step.args or (isinstance(step.node, AffAtom) and all(self.affine[k] for k in step.args))
            )

    def rows(self, slot: int) -> Array:
        """The matrix of an affine step."""
        shape = self.tape.shapes[slot]
        seeds = np.eye(int(np.prod(shape))).reshape(-1, *shape)
        return np.array([self.tape.pull(self.slots, seed, slot) for seed in seeds])

    def of(self, slot: int) -> tuple[Any, Any, Any]:
        """The constants, and the least and the largest values."""
        step, value = self.steps[slot], self.slots[slot]
        if self.tape.constant[slot]:
            return np.zeros(np.shape(value)), value, value
        if self.affine[slot]:
            rows, shape = self.rows(slot), np.shape(value)
            below, above = self.hull.support(-rows).reshape(shape), self.hull.support(rows).reshape(shape)
            return self.norm.dual(rows).reshape(shape), value - below, value + above
        parts, blank = [self.of(k) for k in step.args], np.zeros(np.shape(value))
        _, lows, highs = map(list, zip(*parts, strict=True))
        low, high = -inf, inf
        if kind_of(step.node) == "abs":
            low, high = 0, np.maximum(abs(lows[0]), abs(highs[0]))
        elif kind_of(step.node) in _RISING:
            low, high = self.tape.evaluators[slot](lows), self.tape.evaluators[slot](highs)
        return self.rule(slot, parts) + blank, low + blank, high + blank

    def rule(self, slot: int, parts: list[tuple[Any, Any, Any]]) -> Any:
        node, args = self.steps[slot].node, self.steps[slot].args
        kind, (constant, low, high) = kind_of(node), parts[0]
        lows = {k: part[1] for k, part in zip(args, parts, strict=True)}
        if not all(test(lows[k]) for k, test in guards(self.steps[slot])):
            return inf
        if kind == "NegExpression":
            return constant
        if kind in ("multiply", "MulExpression"):
            sizes = [
                abs(self.slots[k]) if self.tape.constant[k] else part[0] for k, part in zip(args, parts, strict=True)
            ]
            return self.tape.evaluators[slot](sizes)
        if kind in _SUMS or kind == "norm1":
            return self.tape.evaluators[slot]([part[0] for part in parts])
        if kind in _PICKS:
            return reduce(np.maximum, [part[0] if isinstance(node, Elementwise) else np.max(part[0]) for part in parts])
        if kind in SLOPES and isinstance(node, Elementwise):
            return times(constant, np.maximum(abs(SLOPES[kind](node, low)), abs(SLOPES[kind](node, high))))
        squares = kind == "quad_over_lin" and self.tape.constant[args[1]]
        if not (squares or (kind == "Pnorm" and node.p == 2)):
            return np.linalg.norm(np.ravel(constant), float(node.p)) if kind == "Pnorm" and node.p > 1 else inf
        stretch, length = np.linalg.norm(constant), np.linalg.norm(np.maximum(np.abs(low), np.abs(high)))
        if self.affine[args[0]]:
            spectral = np.linalg.norm(self.rows(args[0]), 2)
            stretch = min(stretch, spectral * self.norm.dual_stretch(self.hull.dim))
            length = min(length, np.linalg.norm(self.slots[args[0]]) + spectral * self.hull.reach(self.origin))
        return times(stretch, 2 * length) if squares else stretch


@np.errstate(all="ignore")
def lipschitz(formula: Formula, hull: SimpleSet, norm: Norm) -> float:
    """A bound on the dual norm of the formula's subgradients over the set. Infinite for atoms with no rule."""
    bound = formula.scale * float(_Bounds(formula, hull, norm).of(len(formula.structure.steps) - 1)[0])
    return bound if bound < inf else inf
