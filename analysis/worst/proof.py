"""A proof of a worst case, and its check. The check is exact, calls no solver, and is all in this file."""

from collections import defaultdict
from dataclasses import dataclass
from fractions import Fraction
from math import prod
from typing import NamedTuple

from regretlab.analysis.worst.algebra import Scalar, Vector
from regretlab.analysis.worst.typesetting import as_latex, as_text

#: The proof still holds if every coefficient, limit and size in it is off by this share: about 4,000 roundings.
TOLERANCE = Fraction(1, 2**40)


class Use(NamedTuple):
    """The inequality left <= limit, which every game meets, and its weight in the sum."""

    name: str
    weight: Fraction
    left: Scalar
    limit: Fraction


@dataclass(frozen=True, eq=False, repr=False)
class Proof:
    """In every game, quantity <= bound. For the identity

        quantity = the sum of weight * left  -  the sum of ||square||^2  +  remainder

    has each left at most its limit, and a remainder of at most `remainder`, since no unknown exceeds its size.

    Attributes:
        subject: The quantity, the learner and the class of games, in words.
        definitions: What each point of the learner's stands for.
    """

    subject: str
    definitions: tuple[str, ...]
    quantity: Scalar
    inequalities: tuple[Use, ...]
    squares: tuple[Vector, ...]
    sizes: dict[str, Fraction]
    remainder: Fraction
    bound: Fraction

    def check(self) -> bool:
        """Whether the inequalities add up to the bound, in exact arithmetic."""
        signs = all(use.weight >= 0 for use in self.inequalities)
        adds_up = self.limits() + Fraction(self.remainder) <= self.bound
        return signs and adds_up and self.largest_remainder() <= self.remainder

    def limits(self) -> Fraction:
        """The weighted sum of the right sides."""
        return sum((Fraction(use.weight) * Fraction(use.limit) for use in self.inequalities), Fraction(0))

    def largest_remainder(self) -> Fraction:
        """Expand the identity term by term, and bound what is left, with the tolerance at its worst."""
        sizes = {name: Fraction(size) for name, size in self.sizes.items()}
        remainder: dict[tuple[str, ...], Fraction] = defaultdict(Fraction)

        def add(weight: Fraction, scalar: Scalar) -> Fraction:
            """Expand weight * scalar into the remainder. Returns the most that its terms can be, with signs ignored."""
            most = Fraction(0)
            for name, coefficient in scalar.numbers.items():
                remainder[name,] += weight * Fraction(coefficient)
                most += abs(Fraction(coefficient)) * sizes[name]
            for factor, left, right in scalar.products:
                lefts, rights = ({name: Fraction(c) for name, c in side.terms.items()} for side in (left, right))
                for x, a in lefts.items():
                    outer = weight * Fraction(factor) * a
                    for y, b in rights.items():
                        remainder[min(x, y), max(x, y)] += outer * b
                most += abs(Fraction(factor)) * longest(lefts) * longest(rights)
            return abs(weight) * most

        def longest(terms: dict[str, Fraction]) -> Fraction:
            return sum((abs(coefficient) * sizes[name] for name, coefficient in terms.items()), Fraction(0))

        terms = add(Fraction(1), self.quantity)
        for use in self.inequalities:
            weight = Fraction(use.weight)
            terms += add(-weight, use.left) + abs(weight * Fraction(use.limit))
        for square in self.squares:
            add(Fraction(1), square.square)
        rest = sum(abs(coefficient) * prod(sizes[name] for name in names) for names, coefficient in remainder.items())
        # A term has at most three coefficients and two sizes, and (1 + TOLERANCE)^5 < 1 + 6 TOLERANCE.
        return rest + 6 * TOLERANCE * (terms + rest)

    def to_latex(self) -> str:
        """The proof for a document that uses amsmath."""
        return as_latex(self)

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"Proof({self.subject}: at most {float(self.bound):.9g}, by {len(self.inequalities)} inequalities)"
