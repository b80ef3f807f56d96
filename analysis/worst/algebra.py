"""Unknown vectors and numbers, and inequalities between them. Coefficients are all floats, or all fractions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

#: A float or a Fraction. Formulas use whole numbers for their constants, so that fractions stay exact.
Number: TypeAlias = Any


@dataclass(frozen=True)
class Vector:
    """A linear combination of unknown vectors, by name."""

    terms: dict[str, Number] = field(default_factory=dict)

    def __add__(self, other: "Vector") -> "Vector":
        return combination(((1, self), (1, other)))

    def __sub__(self, other: "Vector") -> "Vector":
        return combination(((1, self), (-1, other)))

    def __rmul__(self, factor: Number) -> "Vector":
        return combination(((factor, self),))

    def __matmul__(self, other: "Vector") -> "Scalar":
        return Scalar((Product(1, self, other),) if self.terms and other.terms else ())

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash(frozenset(self.terms.items()))

    @property
    def square(self) -> "Scalar":
        return self @ self


class Product(NamedTuple):
    """factor <left, right>."""

    factor: Number
    left: Vector
    right: Vector


@dataclass(frozen=True, slots=True)
class Scalar:
    """A sum of inner products, and of unknown numbers by name."""

    products: tuple[Product, ...] = ()
    numbers: dict[str, Number] = field(default_factory=dict)

    def __add__(self, other: "Scalar") -> "Scalar":
        return Scalar(self.products + other.products, _summed(((1, self.numbers), (1, other.numbers))))

    def __sub__(self, other: "Scalar") -> "Scalar":
        return self + -1 * other if other else self

    def __rmul__(self, factor: Number) -> "Scalar":
        if not factor:
            return NOTHING
        products = tuple(Product(factor * own, left, right) for own, left, right in self.products)
        return Scalar(products, {name: factor * weight for name, weight in self.numbers.items()})

    def __bool__(self) -> bool:
        return bool(self.products or self.numbers)


ORIGIN, NOTHING = Vector(), Scalar()


def combination(weighted: Iterable[tuple[Number, Vector]]) -> Vector:
    """The sum of weight times vector."""
    return Vector(_summed((weight, vector.terms) for weight, vector in weighted))


def _summed(weighted: Iterable[tuple[Number, dict[str, Number]]]) -> dict[str, Number]:
    total: dict[str, Number] = {}
    for factor, terms in weighted:
        for name, weight in terms.items():
            total[name] = total.get(name, 0) + factor * weight
    return {name: weight for name, weight in total.items() if weight}


class Inequality(NamedTuple):
    """left <= limit. A `remote` one compares points that are rounds apart, and is seldom needed."""

    name: str
    left: Scalar
    limit: Number
    remote: bool = False


class Program:
    """Inequalities on vectors of any dimension and on numbers.

    Each unknown has a size that no game exceeds. That keeps the program well scaled, and it prices the errors in a
    dual answer.
    """

    def __init__(self) -> None:
        self.vectors: dict[str, Number] = {}
        self.numbers: dict[str, Number] = {}
        self.inequalities: list[Inequality] = []

    def vector(self, name: str, longest: Number) -> Vector:
        """A new vector that no game makes longer than this. It adds no inequality."""
        if not longest:
            return ORIGIN
        self.vectors[name] = longest
        return Vector({name: 1})

    def number(self, name: str, largest: Number) -> Scalar:
        """A new number, likewise."""
        if not largest:
            return NOTHING
        self.numbers[name] = largest
        return Scalar(numbers={name: 1})

    def require(self, name: str, left: Scalar, limit: Number = 0, *, remote: bool = False) -> None:
        if left:
            self.inequalities.append(Inequality(name, left, limit, remote))

    def longest(self, vector: Vector) -> Number:
        """A bound on its length in any game."""
        return sum(abs(weight) * self.vectors[name] for name, weight in vector.terms.items())

    def largest(self, scalar: Scalar) -> Number:
        """A bound on the sum of its terms' absolute values in any game."""
        products = sum(
            abs(factor) * self.longest(left) * self.longest(right) for factor, left, right in scalar.products
        )
        return products + sum(abs(weight) * self.numbers[name] for name, weight in scalar.numbers.items())
