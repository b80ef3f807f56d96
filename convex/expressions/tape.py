"""Values and subgradients of a traced expression, by reverse-mode differentiation."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions import atoms


class Step(NamedTuple):
    """One node, with its arguments as slots of earlier steps.

    Attributes:
        is_parameter: Whether the step is a constant that each formula supplies, as the next of its numbers.
        sign: That constant's sign, or 0 where it is mixed or does not matter.
        is_constraint: Whether the expression is infinite unless this step's entries are at most zero.
    """

    node: Any
    args: tuple[int, ...] = ()
    is_parameter: bool = False
    sign: int = 0
    is_constraint: bool = False


def _unbroadcast(adjoint: Any, shape: tuple[int, ...]) -> Any:
    """The adjoint of an argument of this shape: the sum over the axes along which it was broadcast."""
    if getattr(adjoint, "shape", ()) == shape:
        return adjoint
    adjoint = np.broadcast_to(adjoint, np.broadcast_shapes(np.shape(adjoint), shape))
    adjoint = adjoint.sum(axis=tuple(range(adjoint.ndim - len(shape))))
    return adjoint.sum(axis=tuple(k for k, size in enumerate(shape) if size == 1), keepdims=True)


def _nonpositive(x: Any) -> bool:
    return np.max(x) <= 0


class Tape:
    """Evaluates every expression of one structure. Slot 0 is w and the last slot is the result.

    Attributes:
        constant, shapes: For each slot, whether it is free of w, and its shape.
        evaluators: The function that gives each atom's value, by its slot.
    """

    def __init__(self, steps: list[Step]) -> None:
        self.constant = [slot > 0 and not step.args for slot, step in enumerate(steps)]
        self.shapes = [step.node.shape for step in steps]
        self._fixed_values = [step.node.value if self.constant[slot] else None for slot, step in enumerate(steps)]
        self._parameter_slots = [slot for slot, step in enumerate(steps) if step.is_parameter]
        inner = [(slot, step) for slot, step in enumerate(steps) if step.args]
        self.evaluators = {slot: atoms.evaluator(step.node) for slot, step in inner}
        self._forward = [(slot, self.evaluators[slot], step.args) for slot, step in inner]
        self._backward = [(slot, atoms.pullback(step.node), step.args) for slot, step in reversed(inner)]
        self._tests = [(step.args[place], test) for _, step in inner for place, test in atoms.domain(step.node)]
        self._tests += [(slot, _nonpositive) for slot, step in inner if step.is_constraint]

    def inputs(self, w: Array, numbers: list[Any]) -> list[Any]:
        """The value of w and of each constant, by slot, and None for each atom."""
        slots = self._fixed_values.copy()
        slots[0] = w
        for slot, number in zip(self._parameter_slots, numbers, strict=True):
            slots[slot] = number
        return slots

    def run(self, w: Array, numbers: list[Any]) -> list[Any]:
        """The value of every step. One that cannot be computed, as for a singular matrix, is NaN."""
        slots = self.inputs(w, numbers)
        for slot, evaluate, args in self._forward:
            try:
                slots[slot] = evaluate([slots[k] for k in args])
            except np.linalg.LinAlgError:
                slots[slot] = np.full(self.shapes[slot], np.nan)
        return slots

    def _run_backward(self, slots: list[Any], seed: Any) -> Array:
        """The adjoint of w. A step's adjoint is the derivative, in its value, of the sum of `seed` times the result."""
        adjoints = {len(slots) - 1: seed}
        for slot, pullback, args in self._backward:
            if slot not in adjoints:
                continue
            values = [slots[k] for k in args]
            for place, k in enumerate(args):
                if not self.constant[k]:
                    term = _unbroadcast(pullback(adjoints[slot], values, place), self.shapes[k])
                    adjoints[k] = adjoints[k] + term if k in adjoints else term
        return np.array(adjoints[0], dtype=float)

    def _in_domain(self, slots: list[Any]) -> bool:
        return not self._tests or all(test(slots[slot]) for slot, test in self._tests)

    @np.errstate(all="ignore")
    def value(self, w: Array, numbers: list[Any]) -> Any:
        """The result, or infinity outside the domain."""
        slots = self.run(w, numbers)
        if self.shapes[-1]:
            return np.where(np.isnan(slots[-1]) | (not self._in_domain(slots)), inf, slots[-1])
        return float(slots[-1]) if slots[-1] > -inf and self._in_domain(slots) else inf

    @np.errstate(all="ignore")
    def subgradient(self, w: Array, numbers: list[Any], seed: Any) -> Array:
        """A subgradient of the sum of `seed` times the result's entries. It is not finite where there is none."""
        slots = self.run(w, numbers)
        try:
            return self._run_backward(slots, seed) if self._in_domain(slots) else np.full(len(w), inf)
        except np.linalg.LinAlgError:
            return np.full(len(w), inf)
