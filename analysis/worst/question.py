"""What is asked: a learner, a horizon, and the class of games."""

from dataclasses import dataclass
from math import inf
from typing import Any, NoReturn

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET, STABILITY, STEP, Quantity, QuantityLike, named
from regretlab.analysis.worst.stand_ins import StandIn, Unreadable, moved_to, prepared_on
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError, UnknownConstantError
from regretlab.convex.regularizers import Euclidean
from regretlab.convex.schedules import Schedule, ScheduleLike
from regretlab.convex.sets import Set
from regretlab.games.description import counted, learner_name, options_words, schedule_words

#: What can be maximised.
QUANTITIES = (REGRET, FORWARD_REGRET, STABILITY, STEP)
#: The longest horizon.
LONGEST = 60
ELSEWHERE = "rl.search gives a lower bound for any learner on a concrete set"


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
            "AnySet stands for all sets at once, so it goes only with rl.worst_case, the Euclidean regularizer, the "
            "default start, and coefficients that do not depend on the data or the dimension; to play or to search, "
            "use a concrete set such as rl.Ball(dim)"
        )

    def __repr__(self) -> str:
        return f"AnySet({self.diameter:g})"

    # Whatever needs a concrete set asks for its dimension first.
    dim = property(_refuse)
    constraints = violation = _refuse


@dataclass(frozen=True, eq=False)
class Question:
    """The arguments of `worst_case`, checked. `learner` is `given` with its rate filled in."""

    given: Learner
    learner: Learner
    rounds: int
    diameter: float
    lipschitz: float
    delta: Schedule
    strong_convexity: float
    smoothness: float
    linear: bool
    quantity: Quantity

    @property
    def deltas(self) -> Array:
        return self.delta.over(1, self.rounds + 1)

    @property
    def etas(self) -> Array:
        """What `game.etas` would show."""
        return np.array([self.learner.recorded_rate(t) for t in range(1, self.rounds + 1)])

    @property
    def updates(self) -> int:
        """How many updates matter. The regret does not read w_{T+1}."""
        return self.rounds - 1 if self.quantity == REGRET else self.rounds

    @property
    def smooth(self) -> bool:
        return self.smoothness < inf

    def varied(self, **changes: Any) -> "Question":
        """The same question with other arguments of `ask`. A default rate is found afresh."""
        kept = ("rounds", "lipschitz", "delta", "strong_convexity", "linear", "quantity")
        arguments: dict[str, Any] = {"learner": self.given, "smoothness": self.smoothness if self.smooth else None}
        return ask(**arguments | {name: getattr(self, name) for name in kept} | changes)

    @property
    def losses_words(self) -> str:
        kind = f"{self.strong_convexity:g}-strongly convex" if self.strong_convexity else "convex"
        kind = f"{self.smoothness:g}-smooth {kind}" if self.smooth else kind
        return f"{'linear' if self.linear else kind} losses with L = {self.lipschitz:g}"

    @property
    def quantity_words(self) -> str:
        return "the length of the last step" if self.quantity == STEP else self.quantity.words

    @property
    def errors_words(self) -> str:
        return schedule_words("δ", self.deltas) if self.deltas.any() else "exact updates"

    @property
    def details(self) -> str:
        """The learner's options and the errors allowed, in words."""
        return "; ".join(filter(None, [options_words(self.learner, self.etas), self.errors_words]))

    @property
    def title(self) -> str:
        """Who plays what, as the title of a game's report has it."""
        setting = f"{counted(self.rounds, 'rounds')} in any set of diameter {self.diameter:g}"
        return f"{learner_name(self.learner)} on {self.losses_words}: {setting}; {self.details}"

    def __str__(self) -> str:
        return f"{self.quantity_words}, for {self.title}"


def ask(
    learner: Learner,
    rounds: int,
    lipschitz: float,
    delta: ScheduleLike,
    strong_convexity: float,
    smoothness: float | None,
    linear: bool,
    quantity: QuantityLike,
) -> Question:
    """The question, or a refusal that says what the program cannot express."""
    D = _covered(learner).diameter
    T = count(rounds, "rounds")
    L = positive(lipschitz, "lipschitz")
    alpha = positive(strong_convexity, "strong_convexity", or_zero=True)
    beta = inf if smoothness is None else positive(smoothness, "smoothness")
    if linear and alpha:
        raise InputError("losses cannot be both linear and strongly convex")
    if beta <= alpha:
        raise InputError(f"smoothness must be above strong_convexity, but {beta:g} is not above {alpha:g}")
    if T > LONGEST:
        raise InputError(f"rounds is {T}, but the exact worst case is practical only up to {LONGEST}; {ELSEWHERE}")
    schedule = Schedule(delta, "delta", or_zero=True)
    schedule.over(1, T + 1)  # A bad entry is refused now, and not in the middle of the program.
    return Question(
        given=learner,
        learner=_prepared(learner, T, L, D),
        rounds=T,
        diameter=D,
        lipschitz=L,
        delta=schedule,
        strong_convexity=alpha,
        smoothness=inf if linear else beta,  # A linear loss is as smooth as can be asked.
        linear=bool(linear),
        quantity=named(quantity, QUANTITIES),
    )


def _prepared(learner: Learner, T: int, L: float, D: float) -> Learner:
    """The learner with its defaults filled in, still on `AnySet`."""
    try:
        prepared = prepared_on(StandIn(1, D), learner, T, L)
    except (Unreadable, UnknownConstantError) as error:
        raise InputError(f"worst_case cannot start {type(learner).__name__}: {error}; {ELSEWHERE}") from None
    prepared.recorded_rate(T)  # A schedule that is too short is refused now.
    return moved_to(prepared, learner.domain, None)


def _covered(learner: Learner) -> AnySet:
    """The learner's set, if the program can state its parts."""
    if not isinstance(learner, Learner):
        raise InputError(f"learner must be a Learner such as rl.IOL(rl.AnySet(1)), not {learner!r}")
    if not isinstance(learner.domain, AnySet):
        raise InputError(f"worst_case needs a learner on rl.AnySet(diameter), not on {learner.domain!r}; {ELSEWHERE}")
    if learner.regularizer != Euclidean():
        raise InputError(f"worst_case covers only the Euclidean regularizer, not {learner.regularizer!r}; {ELSEWHERE}")
    if learner.penalty.l1 or learner.penalty.functions:
        raise InputError(f"worst_case covers no penalty but L2, and this one is {learner.penalty!r}; {ELSEWHERE}")
    return learner.domain
