"""Unknown vectors and numbers, and the semidefinite program that constraints on them make."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array

_NUMBER = -1  # Stands where an inner product's key has its first vector.


@dataclass(frozen=True, slots=True)
class Form:
    """A linear combination of unknowns. A vector's keys are (i,), for unknown vector i.

    A number's keys are (i, j) for an inner product, and (_NUMBER, k) for unknown number k.
    """

    terms: dict[tuple[int, ...], float]

    def __add__(self, other: "Form") -> "Form":
        return total((self, other))

    def __sub__(self, other: "Form") -> "Form":
        return total((self, -1.0 * other))

    def __rmul__(self, factor: float) -> "Form":
        return Form({key: factor * weight for key, weight in self.terms.items()} if factor else {})

    def __matmul__(self, other: "Form") -> "Form":
        terms: dict[tuple[int, ...], float] = {}
        for (i,), left in self.terms.items():
            for (j,), right in other.terms.items():
                key = (i, j) if i < j else (j, i)
                terms[key] = terms.get(key, 0.0) + left * right
        return Form(terms)

    @property
    def square(self) -> "Form":
        return self @ self

    @property
    def size(self) -> float:
        """A bound on the length or the absolute value, since no unknown exceeds 1."""
        return sum(map(abs, self.terms.values()))


ZERO = Form({})


def total(forms: Iterable[Form]) -> Form:
    """The sum of many forms, in one pass."""
    terms: dict[tuple[int, ...], float] = {}
    for form in forms:
        for key, weight in form.terms.items():
            terms[key] = terms.get(key, 0.0) + weight
    return Form({key: weight for key, weight in terms.items() if weight})


class Values(NamedTuple):
    """Values of the unknowns: the vectors' inner products, and the numbers."""

    gram: Array
    numbers: Array

    @property
    def flat(self) -> Array:
        return np.r_[self.gram.ravel(), self.numbers]


class Program:
    """Constraints on vectors of any dimension and on numbers.

    Each unknown is made with a bound on its size, and is stored divided by it. That keeps the program well
    scaled, and it prices the errors in a dual answer.
    """

    def __init__(self) -> None:
        self.side = 0  # Of the Gram matrix: how many unknown vectors there are.
        self.count = 0  # How many unknown numbers there are.
        self.rows: list[Form] = []
        self.limits: list[float] = []

    def vector(self, longest: float) -> Form:
        """A new vector that no game makes longer than this. It adds no constraint."""
        if not longest:
            return ZERO
        self.side += 1
        return longest * Form({(self.side - 1,): 1.0})

    def number(self, largest: float) -> Form:
        """A new number, likewise."""
        if not largest:
            return ZERO
        self.count += 1
        return largest * Form({(_NUMBER, self.count - 1): 1.0})

    def require(self, form: Form, limit: float = 0.0) -> None:
        """form <= limit."""
        if form.terms:
            scale = 1 / max(map(abs, form.terms.values()))
            self.rows.append(scale * form)
            # No game takes a form past its size, and a limit far beyond that would swamp the other rows.
            self.limits.append(scale * min(limit, 2 * form.size))

    def matrix(self, forms: list[Form]) -> sp.csr_array:
        """Number forms as rows that act on `Values.flat`, symmetric in the Gram matrix."""
        n = self.side
        rows = np.repeat(np.arange(len(forms)), [len(form.terms) for form in forms])
        i, j = np.array([key for form in forms for key in form.terms], dtype=int).reshape(-1, 2).T
        # Half of each weight goes to entry (i, j) and half to (j, i). A number gets both halves.
        halves = np.array([weight for form in forms for weight in form.terms.values()]) / 2
        columns = [np.where(i == _NUMBER, n * n + j, cell) for cell in (i * n + j, j * n + i)]
        cells = np.tile(halves, 2), (np.tile(rows, 2), np.concatenate(columns))
        return sp.csr_array(cells, shape=(len(forms), n * n + self.count))

    def coefficients(self, vectors: list[Form]) -> Array:
        """Vector forms as rows over the unknown vectors."""
        rows = np.zeros((len(vectors), self.side))
        for row, vector in zip(rows, vectors, strict=True):
            for (i,), weight in vector.terms.items():
                row[i] = weight
        return rows
