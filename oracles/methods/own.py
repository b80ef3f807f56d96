"""A user's solver: `function(problem, start)`, which returns a point or yields points."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn

from regretlab.convex.arrays import Array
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
    yield from map(Proposal, answer if isinstance(answer, Iterator) else [answer])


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
