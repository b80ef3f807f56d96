"""What is asked: a learner, a horizon, and the class of games."""

import copy
from dataclasses import dataclass
from typing import Any, NoReturn

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.algorithms.rule import Rule
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET, STABILITY, STEP, Quantity, QuantityLike, named
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Ball, Set

#: What can be maximised.
QUANTITIES = (REGRET, FORWARD_REGRET, STABILITY, STEP)
#: The longest horizon, by which losses stay whole in the learner's objective. Linear losses count as "none".
LONGEST = {"none": 30, "last": 30, "all": 18}
_ELSEWHERE = "rl.search gives a lower bound for any learner on a concrete set"


@dataclass(frozen=True, repr=False)
class AnySet(Set):
    """Every closed convex set of at most this diameter that contains the origin, in every dimension.

    The origin is the start and the regularizer's centre. Only `worst_case` takes a learner on it.
    """

    diameter: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "diameter", positive(self.diameter, "diameter"))

    def _refuse(self, w: Any = None) -> NoReturn:
        raise InputError(
            "AnySet stands for all sets at once, so it goes only with rl.worst_case, the Euclidean regularizer and "
            "the default start; to play or to search, use a concrete set such as rl.Ball(dim)"
        )

    def __repr__(self) -> str:
        return f"AnySet({self.diameter:g})"

    # Whatever needs a concrete set asks for its dimension first.
    dim = property(_refuse)
    constraints = violation = _refuse


@dataclass(frozen=True, eq=False)
class Question:
    """The arguments of `worst_case`, checked. `learner` is `given` with its rate filled in."""

    given: Rule
    learner: Rule
    rounds: int
    diameter: float
    lipschitz: float
    delta: Schedule
    strong_convexity: float
    linear: bool
    quantity: Quantity

    @property
    def deltas(self) -> Array:
        return self.delta.over(1, self.rounds + 1)

    def varied(self, rounds: int, delta: ScheduleLike) -> "Question":
        """The same question at another horizon and delta. A default rate is tuned afresh."""
        return ask(self.given, rounds, self.lipschitz, delta, self.strong_convexity, self.linear, self.quantity)

    def __str__(self) -> str:
        kind = f"{self.strong_convexity:g}-strongly convex" if self.strong_convexity else "convex"
        losses = f"{'linear' if self.linear else kind} losses with L = {self.lipschitz:g}"
        quantity = self.quantity.name.replace("_", " ")
        return f"{quantity} of {self.learner!r}, T = {self.rounds}, {losses}, δ = {self.delta!r}"


def ask(
    learner: Learner,
    rounds: int,
    lipschitz: float,
    delta: ScheduleLike,
    strong_convexity: float,
    linear: bool,
    quantity: QuantityLike,
) -> Question:
    """The question, or a refusal that says what the program cannot express."""
    rule = _covered(learner)
    T = count(rounds, "rounds")
    L = positive(lipschitz, "lipschitz")
    alpha = positive(strong_convexity, "strong_convexity", or_zero=True)
    maximised = named(quantity, QUANTITIES)
    if linear and alpha:
        raise InputError("losses cannot be both linear and strongly convex")
    longest = LONGEST["none" if linear else rule.memory]
    if longest < T:
        raise InputError(
            f"rounds is {T}, but the exact worst case of this learner is practical only up to {longest}; {_ELSEWHERE}"
        )
    prepared = _prepared(rule, T, L)
    schedule = Schedule(delta, "delta", or_zero=True)
    schedule.over(1, T + 1)  # A bad entry is refused now, and not in the middle of the program.
    return Question(
        given=rule,
        learner=prepared,
        rounds=T,
        diameter=rule.domain.diameter,
        lipschitz=L,
        delta=schedule,
        strong_convexity=alpha,
        linear=bool(linear),
        quantity=maximised,
    )


def _prepared(rule: Rule, T: int, L: float) -> Rule:
    """The learner with its default rate, if its updates are convex problems that the program can state."""
    # The ball of radius D holds every such set, so it has their constants, and hence their default rates.
    on_ball = moved_to(rule, Ball(1, rule.domain.diameter)).prepared(Foresight(T, lambda norm: L))
    prepared = moved_to(on_ball, rule.domain)
    table = prepared.table(1, T + 1)
    negative = min(column.min() for column in (table.a, table.b, table.weight, table.scale)) < 0
    if negative or (table.q.any() and not prepared.linearized):
        raise InputError("the coefficients a, b, weight and scale must not be negative, and q must be 0 with a memory")
    return prepared


def moved_to(learner: Rule, domain: Set) -> Rule:
    """The same learner on another set, with its start left to the default."""
    moved = copy.copy(learner)
    moved.domain = domain
    moved.start = None
    return moved


def _covered(learner: Learner) -> Rule:
    if not isinstance(learner, Learner):
        raise InputError(f"learner must be a Learner such as rl.IOL(rl.AnySet(1)), not {learner!r}")
    if not isinstance(learner.domain, AnySet):
        raise InputError(f"worst_case needs a learner on rl.AnySet(diameter), not on {learner.domain!r}; {_ELSEWHERE}")
    if learner.regularizer != Euclidean():
        raise InputError(f"worst_case covers only the Euclidean regularizer, not {learner.regularizer!r}; {_ELSEWHERE}")
    if not isinstance(learner, Rule) or not learner.compiled:
        raise InputError(f"{type(learner).__name__} poses its own update, which worst_case cannot read; {_ELSEWHERE}")
    if learner.penalty.l1 or learner.penalty.functions:
        raise InputError(f"worst_case covers no penalty but L2, and this one is {learner.penalty!r}; {_ELSEWHERE}")
    return learner
