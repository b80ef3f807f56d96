"""Values and subgradients of a traced expression, by one pass forward and one back."""

from math import inf
from typing import Any, NamedTuple

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.expressions import atoms


class Step(NamedTuple):
    """One node, with its arguments as slots of earlier steps.

    Attributes:
        lifted: Whether the step is a constant that each formula supplies, as the next of its numbers.
        sign: That constant's sign, or 0 where it is mixed or does not matter.
        limit: Whether the expression is infinite unless this step's entries are at most zero.
    """

    node: Any
    args: tuple[int, ...] = ()
    lifted: bool = False
    sign: int = 0
    limit: bool = False


def _shrink(share: Any, shape: tuple[int, ...]) -> Any:
    """Undo broadcasting."""
    if getattr(share, "shape", ()) == shape:
        return share
    share = np.broadcast_to(share, np.broadcast_shapes(np.shape(share), shape))
    share = share.sum(axis=tuple(range(share.ndim - len(shape))))
    return share.sum(axis=tuple(k for k, size in enumerate(shape) if size == 1), keepdims=True)


class Tape:
    """Evaluates every expression of one structure. Slot 0 is w and the last slot is the result."""

    def __init__(self, steps: list[Step]) -> None:
        self.constant = [slot > 0 and not step.args for slot, step in enumerate(steps)]
        self.blank = [step.node.value if self.constant[slot] else None for slot, step in enumerate(steps)]
        self.lifted = [slot for slot, step in enumerate(steps) if step.lifted]
        self.shapes = [step.node.shape for step in steps]
        inner = [(slot, step) for slot, step in enumerate(steps) if step.args]
        self.evaluators = {slot: atoms.evaluator(step.node) for slot, step in inner}
        self.forward = [(slot, self.evaluators[slot], step.args) for slot, step in inner]
        self.backward = [(slot, atoms.pullback(step.node), step.args) for slot, step in reversed(inner)]
        self.guards = [(step.args[place], test) for _, step in inner for place, test in atoms.domain(step.node)]
        self.guards += [(slot, lambda excess: np.max(excess) <= 0) for slot, step in inner if step.limit]

    def run(self, w: Array, numbers: list[Any]) -> list[Any]:
        """The value of every step. One that cannot be computed, as for a singular matrix, is NaN."""
        slots = self.blank.copy()
        slots[0] = w
        for slot, number in zip(self.lifted, numbers, strict=True):
            slots[slot] = number
        for slot, evaluate, args in self.forward:
            try:
                slots[slot] = evaluate([slots[k] for k in args])
            except np.linalg.LinAlgError:
                slots[slot] = np.full(self.shapes[slot], np.nan)
        return slots

    def _pull(self, slots: list[Any], seed: Any) -> Array:
        shares = {len(slots) - 1: seed}
        for slot, pull, args in self.backward:
            if slot in shares:
                values = [slots[k] for k in args]
                for place, k in enumerate(args):
                    if not self.constant[k]:
                        share = _shrink(pull(shares[slot], values, place), self.shapes[k])
                        shares[k] = shares[k] + share if k in shares else share
        return np.array(shares[0], dtype=float)

    def _defined(self, slots: list[Any]) -> bool:
        return not self.guards or all(test(slots[slot]) for slot, test in self.guards)

    @np.errstate(all="ignore")
    def value(self, w: Array, numbers: list[Any]) -> Any:
        """The result, or infinity outside the domain."""
        slots = self.run(w, numbers)
        if self.shapes[-1]:
            return np.where(np.isnan(slots[-1]) | (not self._defined(slots)), inf, slots[-1])
        return float(slots[-1]) if slots[-1] > -inf and self._defined(slots) else inf

    @np.errstate(all="ignore")
    def subgradient(self, w: Array, numbers: list[Any], seed: Any) -> Array:
        """A subgradient of the sum of `seed` times the result's entries. It is not finite where there is none."""
        slots = self.run(w, numbers)
        try:
            return self._pull(slots, seed) if self._defined(slots) else np.full(len(w), inf)
        except np.linalg.LinAlgError:
            return np.full(len(w), inf)
