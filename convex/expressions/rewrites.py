"""Atoms that are written in other terms before they are read, each into the same function."""

from collections.abc import Callable, Collection
from copy import deepcopy
from math import isfinite
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy import constraints as kinds

from regretlab.convex.errors import InputError, NotConvexError
from regretlab.convex.expressions.affine import SMALL, jacobian
from regretlab.convex.expressions.atoms import takes_any_sign
from regretlab.convex.expressions.quadratic import square_root
from regretlab.convex.internals import constraint_like

#: Gives an expression that means the same as the node, or None to keep the node.
Rewrite = Callable[[Any], cp.Expression | None]

_SPARSE = 0.1  # A large matrix with fewer nonzeros than this share is kept sparse, as CVXPY keeps it.
_ROUNDED = 1e-15  # An exponent that CVXPY's fraction misses by more than this is not that fraction.


def number(node: cp.Expression) -> Any:
    """A constant's value, copied. A scalar is not left as an array, which is far slower."""
    value = -number(node.args[0]) if type(node).__name__ == "NegExpression" else node.value
    if not isinstance(value, np.ndarray | float) and sp.issparse(value):  # `issparse` alone is slow.
        value = value.toarray()
    return _real(np.array(value))[()]


def matrix(node: cp.Expression) -> Any:
    """`number` for a factor of a matrix product, which is sparse if it is large and mostly zero."""
    if len(node.shape) == 2 and node.size > SMALL and (value := node.value) is not None:
        filled = value.count_nonzero() if sp.issparse(value) else np.count_nonzero(value)
        if filled < _SPARSE * node.size:
            value = sp.csr_array(value, copy=True)
            value.sum_duplicates()
            value.data = _real(value.data)
            return value
    return number(node)


def _real(values: Any) -> Any:
    if values.dtype.kind not in "fiub":
        raise InputError("holds a complex number or a parameter with no value")
    if not (isfinite(values) if values.ndim == 0 else np.isfinite(values).all()):
        raise InputError("holds a number that is NaN or infinite")
    return values.astype(float, copy=False)


# Where CVXPY's cone form would be a slightly different function.


def _power(node: Any) -> cp.Expression | None:
    p, base = node.p.value, node.args[0]
    if p == 0:
        return 0 * base + 1
    # CVXPY reads x**6 as infinite for negative x, though its own value there is finite.
    if p > 0 and p % 2 == 0 and not takes_any_sign(p) and not base.is_nonneg():
        return cp.power(cp.abs(base), p, approx=False)
    return cp.power(base, p, approx=False) if getattr(node, "approx_error", 0) > _ROUNDED else None


def _pnorm(node: Any) -> cp.Expression | None:
    if node.approx_error <= _ROUNDED:
        return None
    return cp.pnorm(node.args[0], node.original_p, keepdims=node.keepdims, approx=False)


def _quad_form(node: Any) -> cp.Expression | None:
    """x'Px = |Fx|^2 with F'F = P, or minus that for a concave form."""
    x, P = node.args
    if not P.is_constant():
        return None
    P = matrix(P)
    P = (P + P.T) / 2
    sign = 1.0 if P.diagonal().sum() >= 0 else -1.0
    if (root := square_root(sign * P)) is None:
        raise NotConvexError("has a quadratic form with an indefinite matrix")
    return sign * cp.sum_squares(root @ (x if x.ndim == 1 else cp.vec(x, order="F")))


EXACT: dict[str, Rewrite] = {"Power": _power, "PowerApprox": _power, "PnormApprox": _pnorm, "QuadForm": _quad_form}


# Where a number must become a factor, so that rows which differ in it share one structure.


def _quotient(node: Any) -> cp.Expression | None:
    numerator, denominator = node.args
    if not denominator.is_constant():
        return None
    divisor = number(denominator)
    if not divisor.all():
        raise InputError("divides by zero")
    return cp.multiply(1 / divisor, numerator)


def _quad_over_lin(node: Any) -> cp.Expression | None:
    """quad_over_lin(x, k) = quad_over_lin(x, 1) / k, for a constant k."""
    numerator, denominator = node.args
    if not denominator.is_constant() or denominator.value == 1:
        return None
    return node.copy([numerator, cp.Constant(1.0)]) / number(denominator).item()


def _huber(node: Any) -> cp.Expression | None:
    """huber(x, M) = M^2 huber(x / M, 1)."""
    threshold = float(number(node.M))
    if threshold == 1 and type(node.M) is cp.Constant:
        return None
    return threshold**2 * cp.huber(node.args[0] / (threshold or 1))


def _huber_perspective(node: Any) -> cp.Expression | None:
    x, t = node.args
    return None if type(node.M) is cp.Constant else cp.huber(x, float(number(node.M)), t=t)


def _as_product(node: Any) -> cp.Expression | None:
    """A convolution or a Kronecker product with a constant is a matrix times the other argument."""
    place = int(node.args[0].is_constant())
    if not node.args[1 - place].is_constant():
        return None
    values = [number(arg) if arg.is_constant() else None for arg in node.args]
    return cp.reshape(jacobian(node, values, place) @ cp.vec(node.args[place], order="C"), node.shape, order="C")


REWRITES: dict[str, Rewrite] = {
    **EXACT,
    "DivExpression": _quotient,
    "quad_over_lin": _quad_over_lin,
    "HuberAtom": _huber,
    "HuberPerspectiveAtom": _huber_perspective,
    **dict.fromkeys(["conv", "convolve", "kron"], _as_product),
    # Every number is real, since complex ones are refused.
    "real": lambda node: node.args[0],
    "conj": lambda node: node.args[0],
    "imag": lambda node: 0 * node.args[0],
}


def rebuilt(node: Any, args: list[Any]) -> Any:
    """The node on other arguments, sharing no array that its owner could change."""
    kind = type(node).__name__
    if kind == "von_neumann_entr":  # A parameter in place of a constant hides that the matrix is symmetric.
        return node.copy([cp.symmetric_wrap(args[0])])
    return args[0][deepcopy(node.key)] if kind == "special_index" else node.copy(args)


def copied(node: Any, copies: dict[int, Any], remake: Callable[[Any, list[Any]], Any] = rebuilt) -> Any:
    """An expression or a constraint on new variables. `copies` holds, by id, what has been replaced so far."""
    if id(node) not in copies:
        args = [copied(arg, copies, remake) for arg in node.args]
        if isinstance(node, cp.Variable):
            copies[id(node)] = cp.Variable(node.shape, **node.attributes)
        elif isinstance(node, cp.Constraint):
            copies[id(node)] = constraint_like(node, args)
        else:
            copies[id(node)] = remake(node, args) if args else node
    return copies[id(node)]


def frozen_copy(node: Any, rewritten: Collection[str] = ()) -> Any:
    """A copy of an expression or a constraint with its numbers as they are now, and these kinds of atom rewritten."""
    if isinstance(node, cp.Constant | cp.Parameter):
        if node.value is None:
            raise InputError(f"holds the parameter {node.name()}, which has no value")
        return cp.Constant(node.value.copy() if hasattr(node.value, "copy") else node.value)
    kind = type(node).__name__
    if kind in rewritten and not node.is_constant() and (plainer := REWRITES[kind](node)) is not None:
        return frozen_copy(plainer, rewritten)
    return rebuilt(node, [frozen_copy(arg, rewritten) for arg in node.args]) if node.args else node


def snapshot(node: Any) -> Any:
    """A `frozen_copy` that CVXPY compiles to exactly the function that is read."""
    return frozen_copy(node, {*EXACT, "HuberAtom", "HuberPerspectiveAtom", "real", "conj", "imag"})


def excesses(constraint: cp.Constraint) -> list[cp.Expression]:
    """Convex expressions that are at most zero exactly where the constraint holds."""
    if isinstance(constraint, kinds.Equality | kinds.Zero):
        return [constraint.expr, -constraint.expr]
    if isinstance(constraint, kinds.Inequality | kinds.NonNeg):
        return [constraint.expr if isinstance(constraint, kinds.Inequality) else -constraint.expr]
    if isinstance(constraint, kinds.PSD):
        return [cp.lambda_max(-(constraint.expr + cp.swapaxes(constraint.expr, -2, -1)) / 2)]
    if isinstance(constraint, kinds.SOC):
        bound, rows = constraint.args
        return [cp.norm(rows, 2, axis=constraint.axis if rows.ndim > 1 else None) - bound]
    raise InputError(f"uses {type(constraint).__name__}; write it as an inequality of CVXPY atoms")
