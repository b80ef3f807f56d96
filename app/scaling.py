"""How the estimators scale their data. Each map depends on the values alone, not on whether they are stored sparse."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError

# Shares of a column's cells that are not zero.
_RARE = 0.05  # Below this, dividing by the standard deviation would blow up the few values that there are.
_MOSTLY_ZERO = 0.25  # Centring starts here, so it stores at most 4 cells for each value.
_FULL = 0.5  # From here the whole mean is subtracted.

_LONG = 9  # A row is long from 3 times the typical length, which is this many times its square.


class Scale:
    """The map v -> (v - offset) / unit on each column, from the rows seen so far. This one changes nothing."""

    offset: Any = 0.0
    unit: Any = 1.0

    def update(self, rows: Any) -> Any:
        """Take in these dense or CSR rows, and return them mapped."""
        return rows


class LargestSize(Scale):
    """Divide each column by its largest size."""

    def __init__(self) -> None:
        self.scaler = MaxAbsScaler()

    def update(self, rows: Any) -> Any:
        self.unit = self.scaler.partial_fit(rows).scale_
        return _mapped(rows, np.zeros_like(self.unit), self.unit)


class Standard(Scale):
    """Give each column mean 0 and variance 1."""

    def __init__(self) -> None:
        self.scaler = StandardScaler(with_mean=False)  # It still finds the means, and takes sparse rows.

    def update(self, rows: Any) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):
            # On a copy, since one overflow would spoil the running totals for good.
            scaler = deepcopy(self.scaler).partial_fit(rows)
        if not np.isfinite(scaler.var_).all():
            raise InputError("the values are too large to standardise: their squares overflow")
        self.scaler = scaler
        self.offset, self.unit = self._offset_and_unit(rows)
        return _mapped(rows, self.offset, self.unit)

    def _offset_and_unit(self, rows: Any) -> tuple[Array, Array]:
        return self.scaler.mean_, self.scaler.scale_


class StandardKeepingZeros(Standard):
    """Standardise, but leave a column of mostly zeros uncentred, and give a rare one a variance below 1.

    A column with few values has a mean that is small beside its spread, so it gains little from centring. Both
    exceptions fade in gradually, so that a stream's model does not jump when a column crosses a threshold.

    Attributes:
        variances: What each mapped column's variance should be, even while too few rows are known to measure it.
    """

    nonzeros: Any = 0
    variances: Array

    def _offset_and_unit(self, rows: Any) -> tuple[Array, Array]:
        self.nonzeros = self.nonzeros + (rows != 0).sum(axis=0)
        share = self.nonzeros / self.scaler.n_samples_seen_
        self.variances = np.minimum(share / _RARE, 1)
        centring = np.interp(share, [_MOSTLY_ZERO, _FULL], [0, 1])
        deviations = np.sqrt(np.where(share > 0, self.variances, 1))  # An empty column keeps its unit.
        return centring * self.scaler.mean_, self.scaler.scale_ / deviations


def _mapped(rows: Any, offset: Array, unit: Array) -> Any:
    """(rows - offset) / unit. Of sparse rows, only the columns with an offset are filled."""
    if not sp.issparse(rows):
        return (rows - offset) / unit
    ones = sp.csr_array(np.ones((rows.shape[0], 1)))
    mapped = rows - ones @ sp.csr_array(offset[None])
    mapped.data /= unit[mapped.indices]
    return mapped


def squared_lengths(rows: Any) -> Array:
    """The squared Euclidean length of each dense or sparse row."""
    with np.errstate(over="ignore"):
        lengths = (rows * rows).sum(axis=1)
    if not np.isfinite(lengths).all():
        raise InputError(f"X[{np.argmax(lengths)}] is too large: its squared length overflows")
    return lengths


class RowLengths:
    """The typical squared length of the rows seen so far: their geometric mean, which one long row hardly moves."""

    def __init__(self) -> None:
        self.log_total = 0.0
        self.count = 0

    def update(self, lengths: Array) -> None:
        """Take in these squared lengths."""
        logs = np.log(lengths[lengths > 0])
        self.log_total += logs.sum()
        self.count += len(logs)

    @property
    def long(self) -> float:
        """The squared length from which a row is long."""
        return _LONG * float(np.exp(self.log_total / max(self.count, 1)))
