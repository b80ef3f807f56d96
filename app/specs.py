"""Sets, learners and schedules from the short texts of a command line or a study file. No text is run as code."""

import ast
import inspect
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any, TypeVar

import numpy as np

from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD, MirrorDescent, MixedBregmanFTRL
from regretlab.convex.errors import InputError
from regretlab.convex.penalties import L1, L2, NO_PENALTY, BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Entropy, Euclidean, LogBarrier, PNorm, Tsallis
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Ball, Box, L1Ball, Set, Simplex, Space
from regretlab.convex.shapes import Shape

Choice = TypeVar("Choice")

ALGORITHMS: dict[str, Callable[..., Learner]] = {
    "ftl": FTL,
    "ftrl": FTRL,
    "rda": RDA,
    "comid": COMiD,
    "mirror-descent": MirrorDescent,
    "iol": IOL,
    "mixed-bregman-ftrl": MixedBregmanFTRL,
}
DOMAINS: dict[str, Callable[..., Set]] = {
    "ball": Ball,
    "box": lambda dim, lower=1.0, upper=None: Box(dim, -lower, lower) if upper is None else Box(dim, lower, upper),
    "simplex": Simplex,
    "l1-ball": L1Ball,
    "space": Space,
}
REGULARIZERS: dict[str, Callable[..., BaseRegularizer]] = {
    "euclidean": Euclidean,
    "entropy": Entropy,
    "log-barrier": LogBarrier,
    "tsallis": Tsallis,
    "p-norm": PNorm,
}
PENALTIES: dict[str, Callable[..., BasePenalty]] = {"none": lambda: NO_PENALTY, "l1": L1, "l2": L2}


def choose(name: str, choices: Mapping[str, Choice], what: str) -> Choice:
    """The choice with this name. Case, hyphens and underscores do not matter."""
    plain = str.maketrans("", "", "-_ ")
    for known, choice in choices.items():
        if known.translate(plain) == str(name).lower().translate(plain):
            return choice
    hints = [f" Did you mean {close!r}?" for close in get_close_matches(str(name).lower(), choices, 1)]
    raise InputError(f"{what} must be one of {', '.join(choices)}, not {name!r}.{''.join(hints)}")


def build(
    text: str, choices: Mapping[str, Callable[..., Choice]], what: str, *leading: Any, rounds: int | None = None
) -> Choice:
    """Call the choice that `name:number:number` names, with the leading arguments and then those numbers."""
    name, *fields = str(text).split(":")
    factory = partial(choose(name, choices, what), *leading)
    try:
        numbers = [_number(field, rounds) for field in fields]
        inspect.signature(factory).bind(*numbers)
    except (TypeError, ValueError):
        form = ":".join([name, *map(str.upper, inspect.signature(factory).parameters)])
        raise InputError(f"{what} {text!r} must have the form {form}") from None
    return factory(*numbers)


def _number(text: str, rounds: int | None) -> float:
    try:
        return float(text)
    except ValueError:
        return float(parse_schedule(text, rounds))  # type: ignore[arg-type]


def parse_domain(text: str, dim: int | Shape) -> Set:
    """A set from `ball:RADIUS`, `box:RADIUS`, `box:LOWER:UPPER`, `simplex`, `l1-ball:RADIUS` or `space`.

    >>> parse_domain("box:0:2", 3)
    Box(dim=3, lower=0, upper=2)
    """
    return build(text, DOMAINS, "the domain", dim)


def parse_regularizer(text: str) -> BaseRegularizer:
    """A regularizer from `euclidean`, `entropy`, `log-barrier`, `tsallis:Q` or `p-norm:P`."""
    return build(text, REGULARIZERS, "the regularizer")


def parse_penalty(text: str, rounds: int | None = None) -> BasePenalty:
    """A penalty from `none`, `l1:WEIGHT`, `l2:WEIGHT` or a sum of them. A weight may use T.

    >>> parse_penalty("l1:1/T + l2:1e+1", rounds=10)
    L1(0.1) + L2(10)
    """
    terms = re.split(r"\+(?=\s*\w+\s*:)", str(text))
    return sum((build(term, PENALTIES, "the penalty", rounds=rounds) for term in terms), NO_PENALTY)


def make_learner(algorithm: str, domain: Set, *, rounds: int | None = None, **options: Any) -> Learner:
    """A built-in learner by name. An option is an object, its text, or None for the default.

    >>> make_learner("rda", Ball(2), beta="2*sqrt(t)", penalty="l1:0.1")
    RDA(Ball(dim=2, radius=1.0), beta=2*t^0.5, penalty=L1(0.1))
    """
    family, rate = choose(algorithm, ALGORITHMS, "the algorithm"), partial(parse_schedule, rounds=rounds)
    parsers: dict[str, Any] = {"eta": rate, "beta": rate, "regularizer": parse_regularizer}
    parsers["penalty"] = partial(parse_penalty, rounds=rounds)
    taken = list(inspect.signature(family).parameters)[1:]
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    for name, value in given.items():
        if name not in taken:
            raise InputError(f"{algorithm} has no option {name}; it takes {', '.join(taken)}")
        if isinstance(value, str) and name in parsers:
            given[name] = parsers[name](value)
    return family(domain, **given)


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
class _Formula:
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
