"""The rows that were read from a file, and where they came from."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.shapes import Shape
from regretlab.readers.relatives import Quotes


@dataclass(frozen=True)
class Source:
    """What was read from a file. A column is given by its name, or else by its number from 1.

    Attributes:
        rows, columns: The size of the table, with its target and dropped columns.
        header, header_line: The columns' names if it has any, and their line in a text file.
        left_out: The dropped `columns`, a data frame's `index`, and how many lines or rows of each kind.
        quotes: What a market's numbers were, before they became price relatives.
    """

    format: str = ""
    rows: int = 0
    columns: int = 0
    header: list[str] | None = None
    header_line: int | None = None
    target: str | int | None = None
    left_out: dict[str, Any] = field(default_factory=dict)
    quotes: Quotes | None = None

    @property
    def rounds(self) -> int:
        """How many rounds the whole file makes."""
        return self.rows - 1 if self.quotes == "prices" else self.rows


@dataclass(frozen=True, eq=False)
class Data:
    """One row a round, dense or sparse, with the targets if there are any.

    `classes` says what each label became, where labels were translated: -1 or +1, or else a number from 0.
    """

    X: Any
    y: Array | None = None
    classes: dict[str, int] | None = None
    source: Source = field(default_factory=Source)

    @property
    def numbered(self) -> bool:
        """Whether the targets are classes that are numbered from 0."""
        return self.classes is not None and 0 in self.classes.values()

    @property
    def shape(self) -> Shape:
        """That of w: an entry for each feature, and if the classes are numbered, such a row for each in the file."""
        features = self.X.shape[1]
        return (len(self.classes or ()), features) if self.numbered else (features,)

    def prepared(self, rounds: int | None = None, shuffle_seed: int | None = None, standardize: bool = False) -> "Data":
        """The rows shuffled, cut to `rounds` and standardized, in that order and each only if asked."""
        total = self.X.shape[0]
        if rounds is not None and rounds > total:
            from_prices = self.source.quotes == "prices"
            available = f"{total + 1} rows of prices, which make {total}" if from_prices else f"{total} rows"
            raise InputError(f"--rounds is {rounds}, but the file has {available}")
        if standardize and self.source.quotes:
            raise InputError("--standardize would turn price relatives into numbers that are not; leave it out")
        rows: slice | Array = slice(rounds)
        if shuffle_seed is not None:
            rows = np.random.default_rng(shuffle_seed).permutation(total)[:rounds]
        X = _standardized(self.X[rows]) if standardize else self.X[rows]
        return replace(self, X=X, y=None if self.y is None else self.y[rows])


def _standardized(X: Any) -> Any:
    from sklearn.preprocessing import StandardScaler  # It takes longer to import than most files do to read.

    dense = isinstance(X, np.ndarray)
    return StandardScaler(with_mean=dense).fit_transform(X)  # Centring would fill sparse rows.
