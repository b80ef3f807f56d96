"""A program as arrays, with each unknown divided by its size."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from regretlab.analysis.worst.algebra import Program, Scalar, Vector
from regretlab.convex.arrays import Array

_LARGEST_DENSE = 50_000  # Beyond this many entries, a sparse matrix is worth its overhead.


class Values(NamedTuple):
    """Values of the unknowns, over their sizes: the vectors' inner products (n, n), and the numbers (k,)."""

    gram: Array
    numbers: Array


class Units:
    """The order and the sizes of a program's unknowns."""

    def __init__(self, program: Program) -> None:
        self.vectors, self.numbers = program.vectors, program.numbers

    def coefficients(self, vectors: list[Vector]) -> Array:
        """Vectors as rows over the unknown vectors."""
        return _table([vector.terms for vector in vectors], self.vectors)

    def rows(self, scalars: list[Scalar]) -> "Rows":
        products = [product for scalar in scalars for product in scalar.products]
        pool = {id(vector): vector for product in products for vector in product[1:]}
        places = {key: place for place, key in enumerate(pool)}
        return Rows(
            pool=self.coefficients(list(pool.values())),
            row=np.repeat(np.arange(len(scalars)), [len(scalar.products) for scalar in scalars]),
            factor=np.array([product.factor for product in products], dtype=float),
            left=np.array([places[id(product.left)] for product in products], dtype=int),
            right=np.array([places[id(product.right)] for product in products], dtype=int),
            numbers=_table([scalar.numbers for scalar in scalars], self.numbers),
        )


def _table(rows: list[dict[str, float]], sizes: dict[str, float]) -> Array:
    columns = {name: column for column, name in enumerate(sizes)}
    table = np.zeros((len(rows), len(sizes)))
    down = np.repeat(np.arange(len(rows)), [len(row) for row in rows])
    across = np.array([columns[name] for row in rows for name in row], dtype=int)
    table[down, across] = [weight for row in rows for weight in row.values()]
    return table * list(sizes.values())


@dataclass(frozen=True, eq=False)
class Rows:
    """m linear functions of `Values`. Each is a few inner products, and that is what makes the solver fast.

    Attributes:
        pool: The vectors that appear in some product, as rows over the n unknown vectors.
        row, factor, left, right: Product j adds factor[j] <pool[left[j]], pool[right[j]]> to function row[j].
        numbers: Each function's coefficients on the unknown numbers, (m, k).
    """

    pool: Array
    row: Array
    factor: Array
    left: Array
    right: Array
    numbers: Array

    def __len__(self) -> int:
        return len(self.numbers)

    @cached_property
    def _sides(self) -> tuple[Any, Array]:
        left = self.factor[:, None] * self.pool[self.left]
        return sp.csr_array(left) if left.size > _LARGEST_DENSE else left, self.pool[self.right]

    def __call__(self, gram: Array, numbers: Array) -> Array:
        left, right = self._sides
        return np.bincount(self.row, np.vecdot(left @ gram, right), len(self)) + self.numbers @ numbers

    def weighted(self, y: Array) -> Values:
        """The coefficients of the sum of y_i times function i."""
        left, right = self._sides
        half = left.T @ (y[self.row, None] * right) / 2
        return Values(half + half.T, y @ self.numbers)

    def sizes(self, order: int) -> Array:
        """The sum of the sizes of each function's terms, with vectors measured in the l1 or the l2 norm."""
        lengths = np.linalg.norm(self.pool, order, axis=1)
        products = abs(self.factor) * lengths[self.left] * lengths[self.right]
        return np.bincount(self.row, products, len(self)) + np.linalg.norm(self.numbers, order, axis=1)

    def scaled(self, scales: Array) -> Self:
        return replace(self, factor=self.factor * scales[self.row], numbers=self.numbers * scales[:, None])

    def chosen(self, mask: Array) -> "Rows":
        """Only these functions."""
        kept = mask[self.row]
        used, places = np.unique([self.left[kept], self.right[kept]], return_inverse=True)
        left, right = places.reshape(2, -1)
        row = (np.cumsum(mask) - 1)[self.row[kept]]
        return Rows(self.pool[used], row, self.factor[kept], left, right, self.numbers[mask])
