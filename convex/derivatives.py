"""Values and subgradients of a traced expression, by one pass forward and one back.

CVXPY's own `.grad` takes about a millisecond, is missing for some atoms, and needs values stored in
shared variables. It remains the fallback for atoms with no rule here.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from math import inf
from operator import add
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from scipy.special import expit, softmax

from regretlab.convex.arrays import Array


class Step(NamedTuple):
    """One node, with its arguments as slots of earlier steps. A lifted step reads the next number."""

    node: Any
    args: tuple[int, ...] = ()
    lifted: bool = False
    sign: int = 0


# (seed, argument values, place) -> the seed's share for the argument at that place.
Pullback = Callable[[Any, list[Any], int], Any]


def times(seed: Any, factor: Any) -> Any:
    """A product in which zero beats infinity: a branch with no influence needs no subgradient."""
    if isinstance(seed, float) and isinstance(factor, float):
        return seed * factor if seed and factor else 0.0
    if isinstance(seed, float) and 0 < abs(seed) < inf:
        return seed * factor
    return np.where((seed == 0) | (factor == 0), 0.0, seed * factor)


def _matmul(seed: Any, args: list[Any], place: int) -> Any:
    left, right = args
    if np.ndim(args[1 - place]) == 1:
        return times(np.asarray(seed)[..., None], right) if place == 0 else times(seed, _column(left, seed))
    return seed @ right.T if place == 0 else left.T @ seed


def _column(vector: Array, seed: Any) -> Array:
    return vector[:, None] if np.ndim(seed) else vector


def _divergence(mass: float, seed: Any, args: list[Any], place: int) -> Any:
    """The rule for x log(x / y) + mass (y - x), which is smooth in y where x is 0."""
    x, y = args
    return times(seed, np.log(np.divide(x, y)) + 1 - mass if place == 0 else mass - times(x, np.divide(1, y)))


def _first(pick: Callable[..., Any], constant: list[bool]) -> Pullback:
    """The rule for maximum and minimum. A tie goes to a constant, so a hinge has slope 0 at its kink."""
    order = sorted(range(len(constant)), key=lambda place: not constant[place])

    def pull(seed: Any, args: list[Any], place: int) -> Any:
        winner = pick(np.broadcast_arrays(*(args[k] for k in order)), axis=0)
        return times(seed, winner == order.index(place))

    return pull


def _peak(x: Array, scores: Array) -> Array:
    return (np.arange(x.size) == np.argmax(scores)).reshape(x.shape)


def _pnorm(node: Any, x: Array) -> Array:
    p = float(node.p)
    length = np.linalg.norm(np.ravel(x), p)
    if p < 1:
        return (x / length) ** (p - 1)
    return np.sign(x) * (abs(x) / length) ** (p - 1) if length else np.zeros_like(x)


# The derivative in the first argument, for atoms that act entry by entry or reduce every axis.
SLOPES: dict[str, Callable[[Any, Any], Any]] = {
    "NegExpression": lambda node, x: -1.0,
    "abs": lambda node, x: np.sign(x),
    "exp": lambda node, x: np.exp(x),
    "log": lambda node, x: np.divide(1, x),
    "log1p": lambda node, x: np.divide(1, 1 + x),
    "entr": lambda node, x: -1 - np.log(x),
    "logistic": lambda node, x: expit(x),
    "HuberAtom": lambda node, x: 2 * np.minimum(np.maximum(x, -node.M.value), node.M.value),
    "Power": lambda node, x: times(node.p.value, np.power(x, node.p.value - 1.0)),
    "Pnorm": _pnorm,
    "norm1": lambda node, x: np.sign(x),
    "norm_inf": lambda node, x: np.sign(x) * _peak(np.asarray(x), abs(x)),
    "max": lambda node, x: _peak(np.asarray(x), x),
    "min": lambda node, x: _peak(np.asarray(x), -x),
    "log_sum_exp": lambda node, x: softmax(x),
}


def _huber(args: list[Any]) -> Any:
    size = abs(args[0])
    inner = min(size, 1.0) if isinstance(size, float) else np.minimum(size, 1.0)
    return inner * (2 * size - inner)


# These skip the conversions that make CVXPY's `numeric` slow.
_VALUES: dict[str, Callable[[list[Any]], Any]] = {
    "AddExpression": lambda args: reduce(add, args),
    "NegExpression": lambda args: -args[0],
    "MulExpression": lambda args: args[0] @ args[1],
    "multiply": lambda args: args[0] * args[1],
    "maximum": lambda args: reduce(np.maximum, args),
    "minimum": lambda args: reduce(np.minimum, args),
    "abs": lambda args: abs(args[0]),
    "exp": lambda args: np.exp(args[0]),
    "log": lambda args: np.log(args[0]),
    "logistic": lambda args: np.logaddexp(0, args[0]),
}


def kind_of(node: Any) -> str:
    return type(node).__name__.removesuffix("Approx")


def _evaluator(node: Any) -> Callable[[list[Any]], Any]:
    if kind_of(node) == "HuberAtom" and node.M.value == 1:
        return _huber
    return _VALUES.get(kind_of(node)) or (lambda args: np.asarray(node.numeric(args)).reshape(node.shape))


def _pullback(node: Any, constant: list[bool]) -> Pullback:
    kind = kind_of(node)
    if kind in SLOPES and getattr(node, "axis", None) is None:
        return lambda seed, args, place: times(seed, SLOPES[kind](node, args[0]))
    if kind == "quad_over_lin" and constant[1]:
        axes = () if node.axis is None or node.keepdims else node.axis
        return lambda seed, args, place: times(np.expand_dims(seed, axes)[()], 2 * args[0] / args[1])
    if kind in ("rel_entr", "kl_div"):
        return partial(_divergence, float(kind == "kl_div"))
    if kind in ("maximum", "minimum"):
        return _first(np.argmax if kind == "maximum" else np.argmin, constant)
    if kind == "AddExpression":
        return lambda seed, args, place: seed
    if kind == "multiply":
        return lambda seed, args, place: times(seed, args[1 - place])
    if kind == "MulExpression":
        return _matmul
    fixed: dict[int, Any] = {}

    def pull(seed: Any, args: list[Any], place: int) -> Any:
        if not np.any(seed):
            return np.zeros(np.shape(args[place]))
        if (jacobian := fixed.get(place)) is None:
            try:
                jacobian = node._grad([np.asarray(arg) for arg in args])[place]
            except (NotImplementedError, ValueError):  # Missing, or broken as for cummax.
                return _multiplier(node, seed, args, place, constant)
            if jacobian is None:
                return np.full(np.shape(args[place]), inf)
            jacobian = sp.csr_array(jacobian if sp.issparse(jacobian) else np.reshape(jacobian, (-1, node.size)))
            if isinstance(node, AffAtom):
                fixed[place] = jacobian
        flat = jacobian @ np.ravel(seed, "F")
        return flat.reshape(np.shape(args[place]), order="F")

    return pull


def _multiplier(node: Any, seed: Any, args: list[Any], place: int, constant: list[bool]) -> Any:
    """A subgradient of an atom that has no `_grad`: the multiplier that pins its argument."""
    proxies = [
        cp.Constant(arg) if fixed else cp.Variable(np.shape(arg)) for arg, fixed in zip(args, constant, strict=True)
    ]
    pins = {k: proxy == args[k] for k, proxy in enumerate(proxies) if not constant[k]}
    sign = 1 if node.is_atom_convex() else -1
    objective = cp.sum(cp.multiply(np.abs(seed), sign * node.copy(proxies)))
    problem = cp.Problem(cp.Minimize(objective), list(pins.values()))
    problem.solve(cp.CLARABEL, tol_gap_abs=1e-12, tol_gap_rel=1e-12, tol_feas=1e-12)
    dual = pins[place].dual_value
    return np.full(np.shape(args[place]), inf) if dual is None else -sign * np.sign(np.sum(seed)) * dual


def _shrink(share: Any, shape: tuple[int, ...]) -> Any:
    """Undo broadcasting."""
    if getattr(share, "shape", ()) == shape:
        return share
    share = np.broadcast_to(share, np.broadcast_shapes(np.shape(share), shape))
    share = share.sum(axis=tuple(range(share.ndim - len(shape))))
    return share.sum(axis=tuple(k for k, size in enumerate(shape) if size == 1), keepdims=True)


def _symmetric(matrix: Array) -> bool:
    return abs(matrix - matrix.mT).max() <= 1e-9 * (1 + abs(matrix).max())


def _semidefinite(matrix: Array) -> bool:
    return bool(np.isfinite(matrix).all()) and _symmetric(matrix) and np.linalg.eigvalsh(matrix).min() >= 0


def _at_least(floor: Any, x: Any) -> bool:
    return np.min(x - floor) >= 0


def guards(step: Step) -> Iterator[tuple[int, Callable[[Any], bool]]]:
    """The slots that an atom's domain restricts, each with its test."""
    for limit in step.node._domain():
        if isinstance(limit, cp.constraints.PSD):
            sides, test = [limit.args[0], *limit.args[0].args], _semidefinite
        elif isinstance(limit, cp.constraints.Equality):
            sides, test = limit.args, _symmetric
        else:
            sides, test = limit.args[1:], partial(_at_least, limit.args[0].value)
        for arg, slot in zip(step.node.args, step.args, strict=True):
            if any(arg is side for side in sides):
                yield slot, test


class Tape:
    """Evaluates every expression of one structure. Slot 0 is w and the last slot is the result."""

    def __init__(self, steps: list[Step]) -> None:
        self.blank = [None if step.args or step.lifted else step.node.value for step in steps]
        self.lifted = [slot for slot, step in enumerate(steps) if step.lifted]
        self.shapes = [step.node.shape for step in steps]
        self.constant = [slot > 0 and not step.args for slot, step in enumerate(steps)]
        atoms = [(slot, step) for slot, step in enumerate(steps) if step.args]
        self.evaluators = {slot: _evaluator(step.node) for slot, step in atoms}
        self.forward = [(slot, self.evaluators[slot], step.args) for slot, step in atoms]
        self.backward = [
            (slot, _pullback(step.node, [self.constant[k] for k in step.args]), step.args)
            for slot, step in reversed(atoms)
        ]
        # Outside its domain an atom's formula can give a finite, wrong number: inv_pos(-1) = -1.
        self.guards = [guard for _, step in atoms for guard in guards(step)]

    def run(self, w: Array, numbers: list[Any]) -> list[Any]:
        """The value of every step."""
        slots = self.blank.copy()
        slots[0] = w
        for slot, number in zip(self.lifted, numbers, strict=True):
            slots[slot] = number
        for slot, evaluate, args in self.forward:
            slots[slot] = evaluate([slots[k] for k in args])
        return slots

    def pull(self, slots: list[Any], seed: Any, start: int) -> Array:
        """A subgradient of the sum of `seed` times the entries of the step `start`."""
        shares = {start: seed}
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
        slots = self.run(w, numbers)
        if self.shapes[-1]:
            return np.where(np.isnan(slots[-1]) | (not self._defined(slots)), inf, slots[-1])
        return float(slots[-1]) if slots[-1] > -inf and self._defined(slots) else inf

    @np.errstate(all="ignore")
    def subgradient(self, w: Array, numbers: list[Any], seed: Any) -> Array:
        slots = self.run(w, numbers)
        return self.pull(slots, seed, len(slots) - 1) if self._defined(slots) else np.full(len(w), inf)
