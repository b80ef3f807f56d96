"""Reading a user's CVXPY expression as a structure plus the numbers in it.

The user's function sees plain NumPy data, so it need not follow the DPP rules. The numbers are lifted
out afterwards, and all expressions of one structure share a template and an evaluator.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import isfinite
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.affine_atom import AffAtom
from cvxpy.atoms.affine.unary_operators import NegExpression

from regretlab.convex.arrays import Array
from regretlab.convex.derivatives import Step, Tape
from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.template import Instances, Template, variable

_PRODUCTS = {"MulExpression", "multiply"}
# Atoms whose constant arguments may become parameters. Any other constant is part of the structure.
_LIFTING = _PRODUCTS | {"AddExpression", "Hstack", "Vstack", "maximum", "minimum", "kl_div", "rel_entr"}


@dataclass(frozen=True)
class _Steps:
    """An expression in evaluation order, equal to any other that differs only in lifted numbers."""

    key: tuple[Hashable, ...]
    steps: list[Step]

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Steps) and self.key == other.key


class Structure:
    """What all expressions of one form share."""

    def __init__(self, dim: int, steps: list[Step]) -> None:
        self.dim, self.steps = dim, steps
        self.tape = Tape(steps)
        self.convex = bool(self._rebuild(split=False).objective.is_convex())  # type: ignore[union-attr]

    @cached_property
    def template(self) -> Template:
        return self._rebuild(split=True)

    def _rebuild(self, split: bool) -> Template:
        nodes: list[cp.Expression] = []
        parameters, constraints = [], []
        for step in self.steps:
            node = step.node
            if step.lifted:
                node = cp.Parameter(node.shape, nonneg=step.sign > 0, nonpos=step.sign < 0)
                parameters.append(node)
            elif step.args:
                args = [nodes[slot] for slot in step.args]
                kind = type(node).__name__
                product = kind in _PRODUCTS and all(arg.parameters() for arg in args)
                if split and (product or (kind == "quad_over_lin" and args[1].parameters())):
                    # DPP forbids products and quotients of parameters, so that factor gets its own variable.
                    side = int(not product or args[0].is_constant())
                    args[side], link = _stand_in(args[side])
                    constraints.append(link)
                node = node.copy(args)
            nodes.append(node)
        return Template(self.dim, nodes[-1], tuple(constraints), tuple(parameters))


def _stand_in(factor: cp.Expression) -> tuple[cp.Variable, cp.Constraint]:
    if factor.is_affine():
        proxy = cp.Variable(factor.shape)
        return proxy, proxy == factor
    proxy = cp.Variable(factor.shape, nonneg=factor.is_nonneg(), nonpos=factor.is_nonpos())
    return proxy, proxy >= factor if factor.is_convex() else proxy <= factor


@lru_cache(maxsize=512)
def _structure(dim: int, steps: _Steps) -> Structure:
    return Structure(dim, steps.steps)


@dataclass(frozen=True, eq=False, slots=True)
class Formula:
    """A convex expression of w: `scale` times a structure at these `numbers`."""

    structure: Structure
    numbers: list[Any]
    scale: float
    parameters: Array  # The numbers as one row of the template's parameter values.

    def value(self, w: Array) -> Any:
        """The value at w, or infinity outside the domain."""
        return self.scale * self.structure.tape.value(w, self.numbers)

    def subgradient(self, w: Array, seed: Any = 1.0) -> Array:
        """A subgradient at w of the sum of `seed` times the entries. It is not finite where none exists."""
        return self.structure.tape.subgradient(w, self.numbers, self.scale * seed)

    def instances(self, weight: float) -> Instances:
        """This weight times the formula, in CVXPY form."""
        return Instances(self.structure.template, self.parameters, (weight * self.scale,))


class _Reader:
    """Walks one expression, recording each node that depends on w."""

    def __init__(self, w: cp.Variable, name: str) -> None:
        self.name = name
        self.steps = [Step(w)]
        self.key: list[Hashable] = []
        self.numbers: list[Array] = []
        self.curved: set[int] = set()
        # Holding each node keeps its id from being reused.
        self.seen: dict[int, tuple[cp.Expression, int | None]] = {id(w): (w, 0)}

    def visit(self, node: cp.Expression) -> int | None:
        """The node's slot, or None if it is constant."""
        if type(node) is cp.Constant:
            return None
        known = self.seen.get(id(node))
        if known is None:
            if isinstance(node, cp.Variable):
                raise InputError(f"{self.name} uses a CVXPY variable other than w")
            if not isinstance(node, cp.Expression):
                raise InputError(f"{self.name} holds a constraint; give that to ConvexSet")
            known = self.seen[id(node)] = node, self._record(node)
        return known[1]

    def _record(self, node: cp.Expression) -> int | None:
        slots = [self.visit(arg) for arg in node.args]
        if slots.count(None) == len(slots):
            return None
        kind = type(node).__name__
        if kind in _REWRITES and (plainer := _REWRITES[kind](node, self)) is not None:
            return self.visit(plainer)
        affine = AffAtom in type(node).__mro__ and self.curved.isdisjoint(slots)
        if kind in _PRODUCTS and None not in slots:
            raise NotConvexError(f"{self.name} multiplies two functions of w, so it is not DCP-convex")
        for place, slot in enumerate(slots):
            if slot is None:
                slots[place] = self.constant(node.args[place], kind in _LIFTING, signed=not affine)
        args: Any = tuple(slots)
        return self._add(Step(node, args), (kind, args, _hashable(node.get_data())), affine)

    def number(self, node: cp.Expression) -> Any:
        """A constant's value, copied. A scalar is not left as an array, which is far slower."""
        value = -self.number(node.args[0]) if type(node) is NegExpression else node.value
        number = np.array(value if isinstance(value, np.ndarray | float) or not sp.issparse(value) else value.toarray())
        if number.dtype.kind not in "fiub":
            raise InputError(f"{self.name} holds a complex number or a parameter with no value")
        number = number.astype(float, copy=False)[()]
        if not (isfinite(number) if number.ndim == 0 else np.isfinite(number).all()):
            raise InputError(f"{self.name} holds a number that is NaN or infinite")
        return number

    def constant(self, node: cp.Expression, lifted: bool, signed: bool) -> int:
        number = self.number(node)
        if not lifted:
            return self._add(Step(cp.Constant(number)), (number.shape, number.tobytes()), True)
        # A sign matters to the DCP rules only beside a curved expression.
        sign = 0 if not signed else 1 if number.min() >= 0 else -1 if number.max() <= 0 else 0
        self.numbers.append(number)
        return self._add(Step(node, lifted=True, sign=sign), (number.shape, sign), True)

    def _add(self, step: Step, key: Hashable, affine: bool) -> int:
        self.steps.append(step)
        self.key.append(key)
        if not affine:
            self.curved.add(len(self.steps) - 1)
        return len(self.steps) - 1


def _hashable(data: Any) -> Hashable:
    if data is None:
        return None
    if isinstance(data, list | tuple):
        return tuple(map(_hashable, data))
    if isinstance(data, cp.Expression):
        data = data.value if data.is_constant() else id(data)
    if isinstance(data, np.ndarray):
        return data.shape, data.dtype.char, data.tobytes()
    return repr(data) if isinstance(data, slice) else data


def _quotient(node: Any, reader: _Reader) -> cp.Expression | None:
    top, bottom = node.args
    return cp.multiply(1 / reader.number(bottom), top) if bottom.is_constant() else None


def _product(node: Any, reader: _Reader) -> cp.Expression | None:
    if not reader.curved:
        return None
    # A curved expression times zero has no sign to keep it convex, and leaves its cone with no multiplier.
    factor, other = node.args if reader.visit(node.args[0]) is None else node.args[::-1]
    slot = reader.visit(other)
    if slot not in reader.curved or reader.visit(factor) is not None or reader.number(factor).any():
        return None
    return _flat(np.zeros(node.shape), reader.steps[0].node)


def _flat(values: Any, w: cp.Variable) -> cp.Expression:
    """A constant as a function of w."""
    return cp.reshape(np.zeros((values.size, w.size)) @ w, values.shape, order="F") + values


def _quad_form(node: Any, reader: _Reader) -> cp.Expression | None:
    if not node.args[1].is_constant():
        return None
    spectrum, axes = np.linalg.eigh(reader.number(node.args[1]))
    sign = 1.0 if spectrum.sum() >= 0 else -1.0
    if (sign * spectrum).min() < -1e-10 * abs(spectrum).max():
        raise NotConvexError(f"{reader.name} has a quadratic form with an indefinite matrix")
    return sign * cp.sum_squares((axes * np.sqrt(np.maximum(sign * spectrum, 0))).T @ node.args[0])


def _quad_over_lin(node: Any, reader: _Reader) -> cp.Expression | None:
    top, bottom = node.args
    if not bottom.is_constant() or bottom.value == 1:
        return None
    return node.copy([top, cp.Constant(1.0)]) / bottom


def _huber(node: Any, reader: _Reader) -> cp.Expression | None:
    threshold = float(node.M.value)
    return None if threshold == 1 else threshold**2 * cp.huber(node.args[0] / (threshold or 1))


def _power(node: Any, reader: _Reader | None) -> cp.Expression | None:
    p, (base,) = node.p.value, node.args
    if p == 0:
        return 0 * base + 1
    # CVXPY reads x**6 as infinite for negative x, though not x**4, and though its own value there is finite.
    if p > 0 and p % 2 == 0 and node._domain() and not base.is_nonneg():
        return cp.power(cp.abs(base), p, approx=False)
    return cp.power(base, p, approx=False) if getattr(node, "approx_error", 0) > 1e-15 else None


def _pnorm(node: Any, reader: _Reader | None) -> cp.Expression | None:
    return cp.pnorm(node.args[0], node.original_p, approx=False) if node.approx_error > 1e-15 else None


# CVXPY rounds exponents to fractions, which would certify a slightly different function.
_EXPONENTS = {"Power": _power, "PowerApprox": _power, "PnormApprox": _pnorm}
_REWRITES: dict[str, Callable[[Any, _Reader], cp.Expression | None]] = {
    "DivExpression": _quotient,
    "MulExpression": _product,
    "multiply": _product,
    "QuadForm": _quad_form,
    "quad_over_lin": _quad_over_lin,
    "HuberAtom": _huber,
    **_EXPONENTS,
}


def snapshot(node: Any) -> Any:
    """A copy of an expression or a constraint with its numbers as they are now, and its exponents exact."""
    if isinstance(node, cp.Constant | cp.Parameter):
        if node.value is None:
            raise InputError(f"the parameter {node.name()} has no value")
        return cp.Constant(node.value.copy() if hasattr(node.value, "copy") else node.value)
    if (rewrite := _EXPONENTS.get(type(node).__name__)) and (exact := rewrite(node, None)) is not None:
        return snapshot(exact)
    return node.copy(list(map(snapshot, node.args))) if node.args else node


class Traces:
    """What was read from a user's function, so that it is called once even if its closure changes later.

    A copy shares it. Another process starts it afresh, since CVXPY's ids can collide there.
    """

    def __init__(self) -> None:
        self.known: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Traces, ()

    def __deepcopy__(self, memo: Any) -> "Traces":
        return self


def read(expression: Any, dim: int, name: str) -> Formula:
    """The formula of a convex expression of `variable(dim)`, of any shape."""
    try:
        return _read(expression, dim, name)
    except InputError:
        raise
    except (ValueError, NotImplementedError) as error:
        raise InputError(f"{name} uses an atom that cannot be compiled: {' '.join(str(error).split())}") from error


def _read(expression: Any, dim: int, name: str) -> Formula:
    w = variable(dim)
    reader = _Reader(w, name)
    scale, slot = 1.0, reader.visit(expression)
    if slot is None:
        return read(_flat(reader.number(expression), w), dim, name)
    # A positive factor at the root becomes a weight, so that a square under it stays a quadratic objective.
    while type(reader.steps[-1].node).__name__ == "multiply" and len(reader.steps) > 3:
        factor = reader.steps[-2]
        if not (factor.lifted and factor.sign > 0 and factor.node.shape == () == expression.shape):
            break
        scale *= float(reader.numbers.pop())
        del reader.steps[-2:], reader.key[-2:]
    structure = _structure(dim, _Steps(tuple(reader.key), reader.steps))
    if not structure.convex:
        raise NotConvexError(
            f"{name} is not convex by CVXPY's DCP rules; rewrite it with convex atoms, "
            "or give its value and subgradient to BlackBox"
        )
    parameters = np.concatenate([number.T for number in reader.numbers] or [np.empty(0)], axis=None)
    return Formula(structure, reader.numbers, scale, parameters[None])


def trace(function: Callable[[cp.Variable], Any], dim: int, name: str) -> Formula:
    """The formula of a user's scalar function of w."""
    try:
        expression = function(variable(dim))
        if not isinstance(expression, cp.Expression):
            expression = cp.Constant(float(expression))
    except Exception as error:
        raise InputError(f"{name} failed on a CVXPY variable of size {dim}: {error}") from error
    if expression.size != 1:
        raise InputError(f"{name} must be a scalar, but has shape {expression.shape}")
    return read(cp.sum(expression) if expression.shape else expression, dim, name)
