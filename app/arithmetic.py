"""Schedules from texts such as `0.1/t^2`. A text is parsed, and never run as code."""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from regretlab.convex.errors import InputError
from regretlab.convex.schedules import OfTheRound, Power


@dataclass(frozen=True)
class _Monomial:
    """scale * t^exponent. Arithmetic that leaves this form raises TypeError."""

    scale: Any
    exponent: Any
    __array_ufunc__ = None

    def __mul__(self, other: Any) -> "_Monomial":
        other = other if isinstance(other, _Monomial) else _Monomial(other, 0)
        return _Monomial(self.scale * other.scale, self.exponent + other.exponent)

    __rmul__ = __mul__

    def __truediv__(self, other: Any) -> "_Monomial":
        other = other if isinstance(other, _Monomial) else _Monomial(other, 0)
        return _Monomial(self.scale / other.scale, self.exponent - other.exponent)

    def __rtruediv__(self, other: Any) -> "_Monomial":
        return _Monomial(other, 0) / self

    def __pow__(self, power: Any) -> "_Monomial":
        return _Monomial(self.scale ** float(power), self.exponent * power)


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"sqrt": lambda x: x**0.5, "log": np.log, "exp": np.exp}


def _compute(node: ast.expr, t: Any, rounds: int | None) -> Any:
    """The value of a tree of arithmetic. Any other node raises SyntaxError."""
    inner = partial(_compute, t=t, rounds=rounds)
    match node:
        case ast.Constant(value) if type(value) in (int, float):
            return np.float64(value)  # type: ignore[arg-type]
        case ast.Name("t"):
            return t
        case ast.Name("T"):
            if rounds is None:
                raise InputError("a schedule can use T only where the number of rounds is known")
            return np.float64(rounds)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](inner(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](inner(left), inner(right))
        case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
            return _FUNCTIONS[name](inner(argument))
    raise SyntaxError


@dataclass(frozen=True)
class _Formula(OfTheRound):
    """A schedule that is not a power of t."""

    tree: ast.expr
    rounds: int | None

    def __call__(self, t: Any) -> Any:
        with np.errstate(all="ignore"):  # The schedule's own check names the round of a bad value.
            return _compute(self.tree, t if isinstance(t, _Monomial) else np.float64(t), self.rounds)

    def __str__(self) -> str:
        return ast.unparse(self.tree).replace(" ** ", "^")


def parse_schedule(text: str | float, rounds: int | None = None) -> float | Callable[[Any], Any]:
    """A number, a `Power` or a function of t, from arithmetic on the round t and the horizon T.

    >>> parse_schedule("0.1/t^2"), parse_schedule("T^-0.5", rounds=100)
    (Power(scale=0.1, exponent=-2.0), 0.1)
    """
    try:
        formula = _Formula(ast.parse(str(text).strip().replace("^", "**"), mode="eval").body, rounds)
        formula(1)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise InputError(
            f"cannot read the schedule {text!r}; use numbers, t, T, + - * / ^, sqrt, log and exp, as in 0.1/t^2"
        ) from None
    try:
        value = formula(_Monomial(np.float64(1), 1))
    except TypeError:
        return formula
    if isinstance(value, _Monomial):
        return Power(float(value.scale), float(value.exponent)) if value.exponent else float(value.scale)
    return float(value)
