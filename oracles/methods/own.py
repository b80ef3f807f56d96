"""A user's solver: `function(problem, start)`, which returns a point or yields points."""

from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

import cvxpy as cp
import numpy as np
from scipy.optimize import OptimizeResult

from regretlab.convex.arrays import Array, floats
from regretlab.convex.errors import InputError
from regretlab.convex.shapes import shaped
from regretlab.oracles.measuring import Reference
from regretlab.oracles.solver import Proposal
from regretlab.oracles.subproblem import Subproblem

_TAKEN = ("none", "kernel")  # In a game's record these say that no solver answered, or that a kernel did.


def proposals(
    function: Callable[[Subproblem, Array], Any], posed: Subproblem, start: Array, reference: Reference
) -> Iterable[Proposal]:
    """The function's points. It sees the problem as it was posed, and nothing that it changes reaches the game."""
    weights = posed.weights if posed.losses is None else posed.weights.copy()
    problem = replace(posed, theta=posed.theta.copy(), weights=weights)
    shape = posed.domain.shape
    problem.theta, problem.reference = shaped(problem.theta, shape), reference
    answer = function(problem, shaped(start.copy(), shape))
    yield from map(Proposal, _points(answer, shape) if isinstance(answer, Iterator) else [_point(answer, shape)])


def _points(answers: Iterator[Any], shape: tuple[int, ...]) -> Iterator[Array]:
    """What a generator yields, and then what it returns if that is a new point."""
    last = np.empty(0)
    try:
        while True:
            yield (last := _point(next(answers), shape))
    except StopIteration as end:
        if end.value is not None and not np.array_equal(final := _point(end.value, shape), last):
            yield final


def _point(answer: Any, shape: tuple[int, ...]) -> Array:
    """A copy of one point. Anything else is refused with what to give in its place."""
    if answer is None:
        raise InputError("the solver's point is None; return a point, or yield points")
    kind = type(answer).__name__
    if isinstance(answer, OptimizeResult | cp.Variable):
        field = "x" if isinstance(answer, OptimizeResult) else "value"
        raise InputError(f"the solver gave its {kind}, not a point; give that {kind}'s .{field}")
    if isinstance(answer, list | tuple) and any(getattr(entry, "shape", None) == shape for entry in answer):
        raise InputError(f"the solver gave a {kind} that holds points; give one alone, or yield each in turn")
    if not (isinstance(answer, Sized) or np.isscalar(answer) or hasattr(answer, "__array__")):
        raise InputError(f"the solver gave an object of type {kind}; return a point, or yield points")
    return floats(answer, "the solver's point")


class Absent:
    """A solver of which a game keeps only the name."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, problem: Subproblem, start: Array) -> NoReturn:
        raise InputError(f"this oracle has only the name of its solver, {self.__name__}; make one with the function")


def name_of(function: Any) -> str:
    """What a function, a partial one or a callable object is called."""
    if isinstance(function, partial):
        return name_of(function.func)
    name = str(getattr(function, "__name__", type(function).__name__))
    return f"{name}()" if name in _TAKEN else name
