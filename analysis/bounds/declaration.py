"""What a bound is."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError

if TYPE_CHECKING:
    from regretlab.analysis.bounds.facts import Facts

Quantity: TypeAlias = Literal["regret", "forward_regret", "linear_forward_regret", "stability", "step"]
Formula: TypeAlias = Callable[["Facts"], Any]
Hypotheses: TypeAlias = Mapping[str, Formula]

#: The quantities that need no comparator, and so are checked at every round.
MOVEMENT = ("stability", "step")
_SYMBOLS = dict(zip(get_args(Quantity), ("Reg", "FR", "FRlin", "S", "d_t"), strict=True))
_UPDATE = ("pose", "coefficients", "table", "recorded_rate")


class NotApplicable(RegretlabError):
    """A hypothesis fails, or a constant is unknown. The message is the check's reason."""


class _Unmet(NotApplicable):
    """A hypothesis fails, and its test has something to add."""


def met(condition: Any, detail: str) -> bool:
    """A hypothesis's test, with what the reason should add if it fails."""
    if not condition:
        raise _Unmet(detail)
    return True


@dataclass(frozen=True, eq=False)
class Bound:
    """The claim that a quantity is at most a formula.

    Args:
        name: What the report calls it.
        quantity: "regret", "forward_regret", "linear_forward_regret", "stability" or "step".
        formula: Maps the game's `Facts` to the bound at each of their horizons `T`, which is an array.
        hypotheses: Each condition in words, with its test on the facts.
        learners: The built-in learners that it is about. By default, every learner.
        anytime: Whether it is claimed at every horizon, or only at the game's own.
        hindsight: Whether it sums the moves that were made, so that it describes a run and predicts nothing.
        statement: The formula in words.
        source: "printed", "proved" or "conjecture".
        origin: Where it is stated.
        erratum: For a false statement, its heading in docs/errata.md.
        corrected: The name of the proved bound to use in its place.
        measure: The left side, where that is not the quantity itself.

    >>> import regretlab as rl
    >>> mine = Bound("mine", "regret", lambda f: f.L * f.D * np.sqrt(f.T))
    >>> game = rl.play(rl.FTL(rl.Box(1)), rl.losses.Linear([[0.5]] + [[-1], [1]] * 8))
    >>> rl.verify(game, conjectures=[mine])["mine"].status
    'violated'
    """

    name: str
    quantity: Quantity
    formula: Formula = field(repr=False)
    hypotheses: Hypotheses = field(default_factory=dict, repr=False)
    _: KW_ONLY
    learners: tuple[type[Learner], ...] = field(default=(), repr=False)
    anytime: bool = field(default=True, repr=False)
    hindsight: bool = field(default=False, repr=False)
    statement: str = ""
    source: Literal["printed", "proved", "conjecture"] = "conjecture"
    origin: str = field(default="", repr=False)
    erratum: str = field(default="", repr=False)
    corrected: str = field(default="", repr=False)
    measure: Formula | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError(f"a bound's name must be some text, not {self.name!r}")
        if self.quantity not in get_args(Quantity):
            raise InputError(f"quantity must be one of {', '.join(get_args(Quantity))}, not {self.quantity!r}")
        if self.source not in ("printed", "proved", "conjecture"):
            raise InputError(f"source must be printed, proved or conjecture, not {self.source!r}")
        if not callable(self.formula):
            raise InputError("formula must be a function of the facts, such as lambda f: f.L * f.D * np.sqrt(f.T)")
        if not isinstance(self.hypotheses, Mapping) or not all(map(callable, self.hypotheses.values())):
            raise InputError('hypotheses must map words to tests, such as {"L <= 1": lambda f: f.L <= 1}')
        if not isinstance(self.learners, tuple) or not all(isinstance(kind, type) for kind in self.learners):
            raise InputError(f"learners must be a tuple of classes, such as (rl.IOL,), not {self.learners!r}")

    @property
    def claim(self) -> str:
        """The inequality in words. With a `measure`, the statement must be all of it."""
        return self.statement if self.measure or not self.statement else f"{_SYMBOLS[self.quantity]} ≤ {self.statement}"

    def concerns(self, learner: Learner) -> bool:
        """Whether the bound is about this learner. A subclass with an update of its own is another learner."""
        return not self.learners or any(
            isinstance(learner, kind)
            and all(getattr(type(learner), name, None) is getattr(kind, name, None) for name in _UPDATE)
            for kind in self.learners
        )

    def evaluate(self, facts: "Facts") -> Array:
        """The bound at each horizon, infinite where it says nothing. Raises a RegretlabError that says why not."""
        if not self.concerns(facts.learner):
            raise NotApplicable(f"it is about {' and '.join(kind.__name__ for kind in self.learners)}")
        for words, test in self.hypotheses.items():
            try:
                if not np.all(test(facts)):
                    raise NotApplicable(f"it needs {words}")
            except _Unmet as detail:
                raise NotApplicable(f"it needs {words}; {detail}") from None
        values = np.broadcast_to(np.asarray(self.formula(facts), dtype=float), facts.T.shape)
        return np.where(np.isnan(values), np.inf, values)
