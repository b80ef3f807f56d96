"""`worst_case` and its result."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds import Bound
from regretlab.analysis.bounds.catalogue import checked_conjectures
from regretlab.analysis.bounds.quantities import QuantityLike
from regretlab.analysis.bounds.verdict import violation_words
from regretlab.analysis.text import notes, number, paragraphs, table
from regretlab.analysis.worst.comparing import Comparison, compare
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.proof import Proof
from regretlab.analysis.worst.proving import prove
from regretlab.analysis.worst.question import Question, ask
from regretlab.analysis.worst.reading import read
from regretlab.analysis.worst.replay import replay
from regretlab.analysis.worst.sensitivity import Sensitivity
from regretlab.analysis.worst.solving import Optimum, maximise
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.schedules import ScheduleLike
from regretlab.games.game import Game

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ACCURACY = 1e-6  # Of the size of the quantity's terms. A bound this near the upper bound is tight.
_NOT_ATTAINED = "For strongly convex losses the program gives only an upper bound, which games may fall short of."
_LEGEND = (
    "measured and bound are at the last round of the replay. See docs/worst-case.md.\n"
    '"confirmed": it is proved that every game of this class and length keeps the bound; a longer one may not.\n'
    '"not refuted": the replay keeps it. Of a bound that varies with the game, the program can say no more.'
)


def worst_case(
    learner: Learner,
    rounds: int,
    lipschitz: float = 1.0,
    delta: ScheduleLike = 0.0,
    *,
    strong_convexity: float = 0.0,
    smoothness: float | None = None,
    linear: bool = False,
    quantity: QuantityLike = "regret",
    conjectures: Iterable[Bound] = (),
) -> "WorstCase":
    """The most regret that any convex losses, any convex set and any delta-oracle can cause.

    Args:
        learner: A learner on `AnySet(diameter)` whose `pose` is linear in its vectors, with the Euclidean regularizer
            and no penalty but `L2`.
        rounds: At most 60, and fewer for a learner that keeps many losses whole.
        lipschitz: No subgradient of a loss is longer. The penalty is not counted.
        delta: Each update is any point of the set within delta_t of its minimum.
        strong_convexity: The losses' modulus. With it, the value is only an upper bound.
        smoothness: The Lipschitz constant of the losses' gradients. By default they may have kinks.
        linear: Allow linear losses only.
        quantity: "regret", "forward_regret", "stability", or "step" for the step after the last round.
        conjectures: Bounds of your own on that quantity, to be confirmed or refuted.

    >>> import regretlab as rl
    >>> worst = worst_case(rl.IOL(rl.AnySet(1)), rounds=5, delta=0.01)
    >>> round(worst.value, 4), round(worst.replay().regret, 2)
    (3.2466, 3.25)
    """
    question = ask(learner, rounds, lipschitz, delta, strong_convexity, smoothness, linear, quantity)
    own = checked_conjectures(conjectures)
    for bound in own:
        if bound.quantity != question.quantity:
            about, asked = bound.quantity.name, question.quantity.name
            raise InputError(f"the conjecture {bound.name!r} is about {about}, but quantity is {asked!r}")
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
        model = Model(question, read(question))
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
        return float(self.question.quantity.final(self.replay()))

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
            return replay(self._model, self._optimum)
        model = Model(self.question, self._model.steps, attainable=True)
        return replay(model, maximise(model.program, model.objective))

    def proof(self) -> Proof:
        """The inequalities that add up to the worst case, with rational weights. Print it, or call its `check`."""
        return self._proof

    @cached_property
    def _proof(self) -> Proof:
        return prove(self._model, self._optimum)

    @cached_property
    def sensitivity(self) -> Sensitivity:
        """The slopes of `value` in each delta_t and eta_t."""
        return Sensitivity(self._model, self._optimum)

    @cached_property
    def bounds(self) -> dict[str, Comparison]:
        """The conjectures and each applicable bound on the quantity, by name."""
        return compare(self.question, self.replay(), self.upper, self._accuracy, self.conjectures, self.proof)

    @property
    def _accuracy(self) -> float:
        return _ACCURACY * self._model.program.largest(self._model.objective)

    def denoised(self, value: float) -> float:
        """A value of the quantity, or 0 if both it and the worst case are 0 to the program's accuracy."""
        is_noise = max(abs(value), abs(self.value)) <= self._accuracy and self.lower <= 0
        return 0.0 if is_noise else value

    @property
    def verdict(self) -> str:
        """One sentence: the worst case, how closely it is known, and the bounds that it refutes."""
        value = f"{self.value:.6g}" if self.denoised(self.value) else "0, to the program's accuracy"
        lower, upper = _rounded(self.lower, ROUND_FLOOR), _rounded(self.upper, ROUND_CEILING)
        sentence = f"In the worst case {self.question.quantity_words} is {'' if self.exact else 'at most '}{value}"
        sentence += f": a replay reaches {lower}, and no game exceeds {upper}"
        refuted = [row for row in self.bounds.values() if row.status == "refuted"]
        if claims := [row.name for row in refuted if row.source != "proved"]:
            sentence += f"; the replay refutes {', '.join(claims)}"
        return sentence + violation_words([row.name for row in refuted if row.source == "proved"]) + "."

    def plot(self, ax: object = None) -> "Figure":
        """The worst case and its bounds against T and against delta. It solves a program for each point.

        `ax` may be two Matplotlib axes of your own, or one for the first panel alone.
        """
        from regretlab.reporting.worst import plot_worst

        return plot_worst(self, ax)

    def varied(self, rounds: int, deltas: Array) -> "WorstCase":
        """The answer to the same question at another horizon and delta."""
        if rounds == self.question.rounds and np.array_equal(deltas, self.question.deltas):
            return self
        return WorstCase.of(self.question.varied(rounds=rounds, delta=deltas), self.conjectures)

    def __repr__(self) -> str:
        return f"WorstCase({self.question}: {'' if self.exact else 'at most '}{self.value:.6g})"

    def __str__(self) -> str:
        found = self.bounds.values()
        header = ("check", "source", "what it bounds", "measured", "bound", "ratio", "status")
        grid = paragraphs(table(header, map(_cells, found), numeric=range(3, 6)), _LEGEND) if found else ""
        noted = [row for row in found if row.source == "conjecture" or row.status in ("refuted", "tight")]
        return paragraphs(self.verdict, self.question.title, "" if self.exact else _NOT_ATTAINED, grid, notes(noted))


def _rounded(value: float, direction: str) -> str:
    """Six digits, rounded so that what is said of them stays true."""
    return f"{float(Context(6, direction).create_decimal(value)):.6g}"


def _cells(row: Comparison) -> list[str]:
    return [row.name, row.source, row.about, *map(number, (row.measured, row.bound, row.ratio)), row.status]
