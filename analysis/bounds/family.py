"""A family: the bounds that one proof gives, with the hypotheses that they share and their rate in T."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import nan
from typing import Any, NamedTuple

from regretlab.algorithms.learner import Learner
from regretlab.analysis.bounds.bound import Bound, Formula
from regretlab.analysis.bounds.quantities import Quantity
from regretlab.games.game import Game

#: The variant of most learners, which have only one.
USUAL = "usual"


class Exponents(NamedTuple):
    """The powers of T in a family's bounds, for convex Lipschitz losses on a bounded set, from R's minimiser."""

    regret: float
    forward_regret: float = nan
    stability: float = nan


@dataclass(frozen=True)
class Growth:
    """How a family's bounds grow with T. A sweep shows this beside the exponents that it fits.

    Attributes:
        exponents: Maps p and q to the exponents, for δ_t = t^-p and a rate of T^-q. Exact updates have p = inf.
        learners: Those that it holds for.
        rising_rate: Whether the rate is t^q instead, as RDA's β is.
        errors_need_euclidean: Whether a finite p is covered only with the Euclidean R.
        has_rate: False if the learners have none, so that q plays no part.
        variant: A word for the games that it `covers`, where the learner's options decide the exponents.
    """

    exponents: Callable[[float, float], Exponents]
    learners: tuple[type[Learner], ...]
    rising_rate: bool = False
    errors_need_euclidean: bool = False
    has_rate: bool = True
    variant: str = USUAL
    covers: Callable[[Game], bool] = lambda game: True


@dataclass(eq=False)
class Family:
    """Proved bounds. Each is declared by putting `bound` above its formula.

    Attributes:
        origin: Its heading in docs/proofs.md.
        learners: Those that its bounds are about. By default, every learner.
        hypotheses: What all of its bounds need.
        growths: The rates of its learners.
        bounds: Those declared so far, in order.
    """

    origin: str
    learners: tuple[type[Learner], ...] = ()
    hypotheses: Mapping[str, Formula] = field(default_factory=dict)
    growths: Sequence[Growth] = ()
    bounds: list[Bound] = field(default_factory=list, init=False)

    def bound(
        self,
        name: str,
        quantity: Quantity,
        statement: str,
        hypotheses: Mapping[str, Formula] | None = None,
        **options: Any,
    ) -> Callable[[Formula], Formula]:
        """Declare the decorated formula as a bound. `hypotheses` add to the family's, and `options` go to `Bound`."""
        needed = {**self.hypotheses, **(hypotheses or {})}
        options = {"source": "proved", "origin": self.origin, "learners": self.learners} | options

        def declare(formula: Formula) -> Formula:
            self.bounds.append(Bound(name, quantity, formula, needed, statement=statement, **options))
            return formula

        return declare
