"""A sum of templates as one CVXPY problem, which shares no variable, parameter or constraint with them."""

from collections.abc import Iterator, Sequence
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.rewrites import copied, rebuilt
from regretlab.convex.expressions.template import Instances, flat, variable
from regretlab.convex.internals import assign, compiling
from regretlab.convex.shapes import Shape


class Model:
    """The problem of minimising these terms over `w`.

    If it is `parameterized`, `fill` gives it the numbers of other terms of the same shapes. It is then not DPP.
    """

    def __init__(self, dim: int | Shape, terms: Sequence[Instances], *, parameterized: bool = False) -> None:
        self._parameterized = parameterized
        self._parameters: list[cp.Parameter] = []
        self._constraints: list[cp.Constraint] = []
        with compiling():
            self.w = cp.Variable(dim, name="w")
            self._flat = flat(self.w)
            parts = [part for term in terms for part in self._weighted_copies(term)]
            self.problem = cp.Problem(cp.Minimize(_total(parts)), self._constraints)

    def fill(self, terms: Sequence[Instances]) -> None:
        """Set every parameter."""
        numbers = (number for term in terms for copy in _numbers(term) for number in copy)
        for parameter, number in zip(self._parameters, numbers, strict=True):
            assign(parameter, number)

    def _weighted_copies(self, term: Instances) -> Iterator[cp.Expression]:
        """Each copy's share of the objective. Its constraints are added on the way."""
        template = term.template.plain or term.template
        for weight, *numbers in _numbers(term):
            factor = self._leaf(weight, nonneg=True)
            copies: dict[int, Any] = {id(variable(template.dim)): self._flat}
            for own, number in zip(template.parameters, numbers, strict=True):
                copies[id(own)] = self._leaf(number, nonneg=own.is_nonneg(), nonpos=own.is_nonpos())
            self._constraints += [copied(constraint, copies, _remade) for constraint in template.constraints]
            if isinstance(template.objective, cp.Expression):
                yield factor * copied(template.objective, copies, _remade)
            elif template.objective:
                yield factor * template.objective

    def _leaf(self, number: Array, **sign: bool) -> cp.Expression:
        if not self._parameterized:
            return cp.Constant(number.copy())
        self._parameters.append(cp.Parameter(number.shape, **sign))
        return self._parameters[-1]


def _numbers(term: Instances) -> Iterator[list[Array]]:
    """For each copy, its weight and then the value of each of the template's parameters."""
    for weight, row in zip(term.weights, term.values, strict=True):
        numbers, start = [np.array(weight, float)], 0
        for parameter in term.template.parameters:
            numbers.append(row[start : start + parameter.size].reshape(parameter.shape, order="F"))
            start += parameter.size
        yield numbers


def _remade(node: Any, args: list[Any]) -> Any:
    """The node on other arguments, in a form that suits every solver."""
    if type(node).__name__ == "MulExpression" and all(arg.ndim in (1, 2) for arg in args):
        return cp.reshape(_product(*args), node.shape, order="F")
    return rebuilt(node, args)


def _product(left: cp.Expression, right: cp.Expression) -> cp.Expression:
    """left @ right as a product of matrices, with sparse constants.

    For solvers such as HiGHS, CVXPY bounds each term. It gets the shape of those bounds wrong for a vector of
    parameters. With a dense constant it multiplies zero by infinity, and may then cut off the minimiser.
    """
    rows = left.shape if left.ndim == 2 else (1, left.size)
    columns = right.shape if right.ndim == 2 else (right.size, 1)
    return _matrix(left, rows) @ _matrix(right, columns)


def _matrix(factor: cp.Expression, shape: tuple[int, ...]) -> cp.Expression:
    if factor.variables() or factor.parameters():
        return factor if factor.ndim == 2 else cp.reshape(factor, shape, order="F")
    return cp.Constant(sp.csr_array(factor.value.reshape(shape)))


def _total(parts: list[cp.Expression]) -> cp.Expression:
    """The sum, by halves. One at a time would take quadratic time."""
    half = len(parts) // 2
    return _total(parts[:half]) + _total(parts[half:]) if half else parts[0]
