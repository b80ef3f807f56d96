"""What a bound is."""

from collections.abc import Callable, Mapping
from inspect import isabstract
from types import MappingProxyType
from typing import Any, Final, Literal, TypeAlias, get_args

import numpy as np

from regretlab.algorithms.delayed import Delayed
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.optimistic import Optimistic
from regretlab.analysis.bounds.applicability import NotApplicable, Unmet
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.quantities import Quantity, QuantityLike, named
from regretlab.analysis.bounds.terms import Terms
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.parts import behaves_as

Formula: TypeAlias = Callable[[Context], Any]
Source: TypeAlias = Literal["printed", "proved", "conjecture"]


class Bound:
    """The claim that a quantity is at most a formula.

    Args:
        name: What the report calls it.
        quantity: "regret", "forward_regret", "linear_forward_regret", "stability", "step" or "dynamic_regret"; or a
            `Quantity`, such as `DynamicRegret(path_length)`.
        formula: Maps the game's `Context` to the bound at each of its horizons `T`, which is an array; or to `Terms`.
        hypotheses: Each condition in words, with its test on the context.
        learners: The built-in learners that it is about. By default, every learner.
        own: Whether it is only about those that users wrote or redefined.
        anytime: Whether it is claimed at every horizon, or only at the game's own.
        in_expectation: Whether it is claimed only between the means of its two sides. `expected` judges that.
        hindsight: Whether it sums the moves that were made, so that it describes a run and predicts nothing.
        comparator_cancels: Whether both sides hold the comparator's loss, so that its accuracy does not matter.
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

    def __init__(
        self,
        name: str,
        quantity: QuantityLike,
        formula: Formula,
        hypotheses: Mapping[str, Formula] = MappingProxyType({}),
        *,
        learners: tuple[type[Learner], ...] = (),
        own: bool = False,
        anytime: bool = True,
        in_expectation: bool = False,
        hindsight: bool = False,
        comparator_cancels: bool = False,
        statement: str = "",
        source: Source = "conjecture",
        origin: str = "",
        erratum: str = "",
        corrected: str = "",
        measure: Formula | None = None,
    ) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"a bound's name must be some text, not {name!r}")
        if source not in get_args(Source):
            raise InputError(f"source must be printed, proved or conjecture, not {source!r}")
        if not callable(formula):
            raise InputError("formula must be a function of the context, such as lambda f: f.L * f.D * np.sqrt(f.T)")
        if not isinstance(hypotheses, Mapping) or not all(map(callable, hypotheses.values())):
            raise InputError('hypotheses must map words to tests, such as {"L <= 1": lambda f: f.L <= 1}')
        if not isinstance(learners, tuple) or not all(isinstance(kind, type) for kind in learners):
            raise InputError(f"learners must be a tuple of classes, such as (rl.IOL,), not {learners!r}")
        self.name: Final = name
        self.quantity: Final = quantity if isinstance(quantity, Quantity) else named(quantity)
        self.formula: Final = formula
        self.hypotheses: Final = dict(hypotheses)
        self.learners: Final = learners
        self.own: Final = own
        self.anytime: Final = anytime
        self.in_expectation: Final = in_expectation
        self.hindsight: Final = hindsight
        self.comparator_cancels: Final = comparator_cancels
        self.statement: Final = statement
        self.source: Final = source
        self.origin: Final = origin
        self.erratum: Final = erratum
        self.corrected: Final = corrected
        self.measure: Final = measure

    @property
    def claim(self) -> str:
        """The inequality in words. With a `measure`, the statement must be all of it."""
        if self.measure or not self.statement:
            return self.statement
        return f"{self.quantity.symbol} ≤ {self.statement}" + (", in expectation" if self.in_expectation else "")

    @property
    def about(self) -> str:
        """What it bounds, in words."""
        words = "the left side of its statement" if self.measure else self.quantity.words
        if self.in_expectation:
            return f"{words}, in expectation"
        return f"{words}, in hindsight" if self.hindsight else words

    @property
    def subjects(self) -> list[str]:
        """The learners that it is about, in words."""
        return ["your own learners"] if self.own else [kind.__name__ for kind in self.learners]

    @property
    def for_any_comparator(self) -> bool:
        """Whether it is proved against every u.

        A bound on any learner, or at T only, is not: it holds a measured regret, which belongs to the best point.
        """
        return self.source == "proved" and bool(self.learners) and self.anytime

    def concerns(self, learner: Learner) -> bool:
        """Whether the bound is about this learner."""
        if self.own:
            return is_own(learner)
        return not self.learners or any(behaves_as(learner, kind) for kind in self.learners)

    def evaluate(self, f: Context) -> Array:
        """The bound at each horizon, infinite where it says nothing. Raises a RegretlabError that says why not."""
        return self.with_terms(f)[0]

    def with_terms(self, f: Context) -> tuple[Array, Terms | None]:
        """`evaluate`, and the terms if the formula gives them."""
        if not self.concerns(f.learner):
            raise NotApplicable(f"it is about {' and '.join(self.subjects)}")
        for words, test in self.hypotheses.items():
            try:
                if not np.all(test(f)):
                    raise NotApplicable(f"it needs {words}")
            except Unmet as detail:
                raise NotApplicable(f"it needs {words}; {detail}") from None
        return self.stated(f)

    def stated(self, f: Context) -> tuple[Array, Terms | None]:
        """`with_terms`, whether or not the bound applies."""
        found = self.formula(f)
        terms = found if isinstance(found, Terms) else None
        values = np.broadcast_to(np.asarray(found if terms is None else terms.total, dtype=float), f.T.shape)
        return np.where(np.isnan(values), np.inf, values), terms

    def left_side(self, f: Context) -> Array:
        """What it bounds, at each horizon."""
        return np.broadcast_to((self.measure or self.quantity.measure)(f), f.T.shape)

    def __repr__(self) -> str:
        return f"Bound({self.name!r}, {self.quantity.name!r}, statement={self.statement!r}, source={self.source!r})"


def is_own(learner: Learner) -> bool:
    """Whether it is none of the library's algorithms, or redefines one. A wrapper that tilts one makes a new one."""
    if isinstance(learner, Optimistic | Delayed):
        return True
    shipped = (base for base in type(learner).__mro__ if base.__module__.startswith("regretlab.algorithms."))
    return not any(behaves_as(learner, base) for base in shipped if not isabstract(base))
