"""Checking a formula against the expression that it was read from, so that a misreading is refused and not played."""

from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.rewrites import EXACT, frozen_copy

_POINTS = 3  # At how many points of its domain a formula is compared.
_STEP = 1e-3  # How far from a point, as a share of each coordinate, its tangent is tested.
_FAR = 1e3  # The factor by which some guesses are larger or smaller than the rest.
_DECADES = 6  # How widely the coordinates of one guess differ in size.
_SAME = 1e-11  # The share by which two ways to compute one value may differ.
_TOLERANCE = 1e-7  # As a share of the terms. A misreading is gross, and rounding is far below this.


def require_agreement(formula: Formula, expression: cp.Expression, signs: Any) -> None:
    """Refuse a formula whose value is not CVXPY's, or whose subgradient is none, at a few points of its domain.

    If no guess is in the domain, the test waits for the first point that is. Each coordinate is given its
    sign among the `signs`, unless that is 0.
    """
    rng = np.random.default_rng(0)
    guesses = (np.where(signs, signs * abs(w), w) for w in _candidates(rng, formula.structure.dim))
    compared = (w for w in guesses if _test(formula, expression, w, rng))
    if not list(islice(compared, _POINTS)):
        formula.structure.pending_check = partial(_test_when_possible, formula, frozen_copy(expression), rng)


def same_function(one: Formula, other: Formula) -> bool:
    """Whether two formulas have the same values at points of several sizes, of which some are in their domain."""
    points = _candidates(np.random.default_rng(0), one.structure.dim)
    values, others = np.array([[one.value(w), other.value(w)] for w in points]).T
    return bool(np.isfinite(values).any() and np.allclose(values, others, rtol=_SAME, atol=0))


def _test_when_possible(formula: Formula, expression: cp.Expression, rng: np.random.Generator, w: Array) -> None:
    structure = formula.structure
    pending = structure.pending_check
    structure.pending_check = None  # The test asks for values itself.
    compared = False
    try:
        compared = _test(formula, expression, w, rng)
    except InputError as error:
        raise InputError(f"a function {error}") from None
    finally:
        structure.pending_check = None if compared else pending


def _candidates(rng: np.random.Generator, dim: int) -> list[Array]:
    """Points of several sizes and signs, since the domain is not known."""
    normal = rng.normal(size=dim)
    positive = rng.uniform(0.5, 1, dim)
    uneven = normal * 10 ** rng.uniform(-_DECADES, 0, dim)
    return [normal, uneven, positive / dim, positive, -positive, normal / _FAR, positive * _FAR, -positive * _FAR]


@np.errstate(all="ignore")
def _test(formula: Formula, expression: cp.Expression, w: Array, rng: np.random.Generator) -> bool:
    """Compare the two at w. Returns whether they could be compared there."""
    ours = formula.value(w)
    if not np.isfinite(ours).all():
        return False
    theirs = _value_in_cvxpy(expression, w, {})
    slope = formula.subgradient(w, np.ones(expression.shape)[()])
    if not (np.isfinite(theirs).all() and np.isfinite(slope).all()):
        return False
    allowance = _TOLERANCE * (np.sum(abs(theirs)) + abs(slope) @ abs(w) + _largest_term(formula, w))
    if np.max(abs(ours - np.reshape(theirs, expression.shape))) > allowance:
        raise InputError(_misread(f"its value there is {np.sum(theirs):.9g}, but was read as {np.sum(ours):.9g}", w))
    step = _STEP * w * rng.normal(size=len(w))
    if any(np.sum(formula.value(w + move) - ours) < slope @ move - allowance for move in (step, -step)):
        raise InputError(_misread("the subgradient that was read lies above the function", w))
    return True


def _largest_term(formula: Formula, w: Array) -> float:
    """The largest operand of the last step, whose rounding remains where the operands cancel."""
    slots = formula.structure.tape.run(w, formula.numbers)
    last = formula.structure.steps[-1]
    return formula.scale * max(abs(slots[k]).max() for k in last.args) if type(last.node) is cp.AddExpression else 0.0


def _misread(fault: str, w: Array) -> str:
    point = np.array2string(w, precision=4, threshold=8)
    return f"would be misread at w = {point}: {fault}. This is a fault in regretlab; write it with other atoms"


def _value_in_cvxpy(node: Any, w: Array, known: dict[int, Any]) -> Any:
    """The value that CVXPY gives the user's own nodes, with nothing stored in the shared variable."""
    if not node.args:
        return w if isinstance(node, cp.Variable) else node.value
    if id(node) not in known:
        # CVXPY's value uses the fraction that it rounds a norm's exponent to.
        exact = EXACT["PnormApprox"](node) if type(node) is cp.PnormApprox else None
        known[id(node)] = np.full(node.shape, np.nan)
        with suppress(np.linalg.LinAlgError):
            values = [_value_in_cvxpy(arg, w, known) for arg in node.args]
            value = _numeric(node if exact is None else exact, values)
            # Some atoms give their value another shape than their own, which would broadcast wrongly.
            known[id(node)] = value if sp.issparse(value) else np.reshape(value, node.shape)
    return known[id(node)]


def _numeric(node: Any, values: list[Any]) -> Any:
    """CVXPY's value of an atom. Two that are homogeneous are asked at unit scale, where no power underflows."""
    if kind_of(node) not in ("Pnorm", "quad_over_lin") or node.is_constant():
        return node.numeric(values)
    sizes = abs(values[0])
    unit = (np.min(sizes) if kind_of(node) == "Pnorm" and node.p < 0 else np.max(sizes)) or 1.0
    return unit * node.numeric([value / unit for value in values])
