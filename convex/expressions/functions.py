"""Reading a user's loss or penalty, which may have inner variables and constraints."""

from collections.abc import Callable, Iterable
from typing import Any

import cvxpy as cp

from regretlab.convex.errors import InputError
from regretlab.convex.expressions.formula import Formula
from regretlab.convex.expressions.joint import Joint, joint_form
from regretlab.convex.expressions.lifted import Lifted
from regretlab.convex.expressions.template import argument
from regretlab.convex.expressions.tracing import NotPlainError, called, read_shaped, reading, scalar
from regretlab.convex.shapes import Shape

#: What a user's function is read as.
Function = Formula | Lifted


class Written:
    """What one call of a user's function returned: an expression, or an expression and constraints."""

    def __init__(self, function: Callable[[Any], Any], shape: Shape, name: str) -> None:
        self.shape, self.name = shape, name
        given = called(function, shape, name)
        expression, constraints = given if isinstance(given, tuple | list) and len(given) == 2 else (given, [])
        self.expression = scalar(expression, name)
        self.constraints = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        for constraint in self.constraints:
            if not isinstance(constraint, cp.Constraint):
                raise InputError(f"{name} returned a {type(constraint).__name__} among its CVXPY constraints")
        self._joint: Joint | None = None

    def read(self) -> Function:
        """The function, with the values that any parameters in it have now."""
        if self._joint is None:
            try:
                if not self.constraints:
                    return read_shaped(self.expression, self.shape, self.name)
            except NotPlainError:
                pass
            with reading(self.name):
                self._joint = joint_form(self.expression, self.constraints, argument(self.shape))
        return Lifted(self._joint, self.name)


def read_function(function: Callable[[Any], Any], shape: Shape, name: str) -> Function:
    """Call a user's function of w, and read what it returns."""
    return Written(function, shape, name).read()
