"""Rough times in microseconds, on one core. They only choose between methods, so a factor of three does little harm."""

from math import inf
from typing import NamedTuple

import numpy as np

from regretlab.oracles.kernels.facets import Facets
from regretlab.oracles.kernels.interior import suits_interior
from regretlab.oracles.kernels.packed import Packed

_MOST_CELLS = 2e7  # The interior-point method keeps three dense matrices of the rows' size.


class Costs(NamedTuple):
    """Of a whole solve by the interior-point kernel, of one by a cone solver, and of one first-order step."""

    interior: float
    cone_solver: float
    first_order_step: float


def costs_if_interior_pays(problem: Packed, facets: Facets) -> Costs | None:
    """None unless the interior-point kernel applies, and is quicker than a cone solver."""
    if not suits_interior(problem):
        return None
    costs = _costs_of(problem, facets)
    return costs if costs.interior < costs.cone_solver else None


def _costs_of(problem: Packed, facets: Facets) -> Costs:
    X, dense = problem.X, isinstance(problem.X, np.ndarray)
    losses, dim = X.shape
    rows = losses + len(facets.b)
    cells, nonzeros = rows * dim, facets.nonzeros + (np.count_nonzero(X) if dense else X.nnz)  # type: ignore[attr-defined]
    limits = np.count_nonzero(facets.lower > -inf) + np.count_nonzero(facets.upper < inf)
    # Each has a fixed part, a part for its passes over the data, and a part for its factorisations.
    return Costs(
        interior=750 + cells * (0.03 + min(rows, dim) / 1500) if cells <= _MOST_CELLS else inf,
        cone_solver=400 + 50 * losses + nonzeros + limits + nonzeros**2 / max(rows, dim) / 200,
        first_order_step=100 + (cells / 700 if dense else nonzeros / 200),
    )
