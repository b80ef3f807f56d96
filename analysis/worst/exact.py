"""`worst_case` and its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds import Bound
from regretlab.analysis.bounds.judge import checked_conjectures
from regretlab.analysis.bounds.report import notes, number, table
from regretlab.analysis.worst.comparing import Comparison, compare
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.question import Quantity, Question, ask
from regretlab.analysis.worst.replay import replay
from regretlab.analysis.worst.solving import Optimum, maximise
from regretlab.convex.errors import InputError
from regretlab.convex.schedules import ScheduleLike
from regretlab.games.game import Game

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACCURACY = 1e-6  # Of the size of the quantity's terms. A bound this near the upper bound is tight.
_LEGEND = (
    '"confirmed": every game of this class and length keeps the bound, though a longer or wider game may not.\n'
    '"not refuted": the replay keeps it. Of a bound that varies with the game, the program can say no more.'
)


def worst_case(
    learner: Learner,
    rounds: int,
    lipschitz: float = 1.0,
    delta: ScheduleLike = 0.0,
    *,
    strong_convexity: float = 0.0,
    linear: bool = False,
    quantity: Quantity = "regret",
    conjectures: Iterable[Bound] = (),
) -> "WorstCase":
    """The most regret that any convex losses, any convex set and any delta-oracle can cause.

    Args:
        learner: A built-in learner on `AnySet(diameter)`, with the Euclidean regularizer and no penalty but `L2`.
        rounds: At most 30, or 18 for FTL and FTRL on whole losses that need not be linear.
        lipschitz: No subgradient of a loss is longer. The penalty is not counted.
        delta: Each update is any point of the set within delta_t of its minimum.
        strong_convexity: The losses' modulus. With it, the value is only an upper bound.
        linear: Allow linear losses only.
        quantity: "regret", "forward_regret", "stability", or "step" for the step after the last round.
        conjectures: Bounds of your own on that quantity, to be confirmed or refuted.

    >>> import regretlab as rl
    >>> worst = worst_case(rl.IOL(rl.AnySet(1)), rounds=5, delta=0.01)
    >>> round(worst.value, 4), round(worst.replay().regret, 2)
    (3.2466, 3.25)
    """
    question = ask(learner, rounds, lipschitz, delta, strong_convexity, linear, quantity)
    own = checked_conjectures(conjectures)
    for bound in own:
        if bound.quantity != quantity:
            raise InputError(f"the conjecture {bound.name!r} is about {bound.quantity}, but quantity is {quantity!r}")
    return WorstCase.of(question, own)


@dataclass(frozen=True, eq=False, repr=False)
class WorstCase:
    """The answer of `worst_case`. The true worst case is between `lower` and `upper`. Print it for a table."""

    question: Question
    conjectures: tuple[Bound, ...]
    _model: Model
    _optimum: Optimum

    @classmethod
    def of(cls, question: Question, conjectures: tuple[Bound, ...] = ()) -> "WorstCase":
        model = Model(question)
        return cls(question, conjectures, model, maximise(model.program, model.objective))

    @property
    def value(self) -> float:
        """The program's maximum."""
        return self._optimum.value

    @property
    def upper(self) -> float:
        """No game of the class has more. It comes from the dual answer, with that answer's errors added."""
        return self._optimum.upper

    @property
    def lower(self) -> float:
        """What the replay reaches."""
        game, quantity = self.replay(), self.question.quantity
        return float(game.steps[-1] if quantity == "step" else getattr(game, quantity))

    @property
    def exact(self) -> bool:
        """Whether games come as near to `value` as one likes. If not, it is only an upper bound."""
        return not self.question.strong_convexity

    def replay(self) -> Game:
        """A worst game, played on a concrete set with every update certified.

        Its losses are `game.sequence` and its set is `game.learner.domain`; any learner can play them.
        """
        return self._game

    @cached_property
    def _game(self) -> Game:
        if self.exact:
            return replay(self._model, self._optimum.values)
        model = Model(self.question, attainable=True)
        return replay(model, maximise(model.program, model.objective).values)

    @cached_property
    def bounds(self) -> dict[str, Comparison]:
        """The conjectures and each applicable bound on the quantity, by name."""
        accuracy = _ACCURACY * self._model.objective.size
        return compare(self.question, self.replay(), self.upper, accuracy, self.conjectures)

    def plot(self) -> "Figure":
        """The worst case and its bounds against T and against delta. It solves a program for each point."""
        from regretlab.reporting.worst import plot_worst

        return plot_worst(self)

    def __repr__(self) -> str:
        return f"WorstCase({self.question}: {'' if self.exact else 'at most '}{self.value:.6g})"

    def __str__(self) -> str:
        kind = "worst case" if self.exact else "upper bound (strongly convex losses may not attain it)"
        found = self.bounds.values()
        header = ("bound", "source", "on the replay", "replay/bound", "status")
        rows = [(b.name, b.source, number(b.bound), number(b.ratio), b.status) for b in found]
        parts = [
            f"{self.question}\n{kind}: {self.value:.6g}\n"
            f"a replay reaches {self.lower:.8g}, and no game exceeds {self.upper + 1e-7 * abs(self.upper):.8g}",
            *([table(header, rows, range(2, 4)), _LEGEND] if rows else []),
            notes(b for b in found if b.source == "conjecture" or b.status in ("refuted", "tight")),
        ]
        return "\n\n".join(filter(None, parts))
