"""Evaluating a bound in the same way for one game, for a mean over seeds, and for a worst case."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import nan

import numpy as np

from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.catalogue import all_bounds
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.observations import Comparators
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, REGRET
from regretlab.analysis.bounds.terms import Terms
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError


@contextmanager
def evaluating(bound: Bound) -> Iterator[None]:
    """Lets a formula overflow, and explains the error of a user's formula that was not written for arrays."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (TypeError, ValueError, AttributeError) as error:
        if isinstance(error, RegretlabError) or bound in all_bounds():
            raise
        raise InputError(
            f"the conjecture {bound.name!r} failed: {error}. Its formula gets an array of horizons f.T and "
            "returns a number for each: write it with NumPy, and read per-round arrays through f.sum or f.at"
        ) from error


def right_side(bound: Bound, f: Context) -> tuple[Array, Terms | None]:
    """The bound at each horizon, and any terms that it adds up at the last.

    A proved bound holds for every u, so where R(u) is infinite it takes a u nearby.
    """
    limit, terms = bound.with_terms(f)
    at_comparator = limit[-1]
    if bound.quantity in (REGRET, FORWARD_REGRET) and bound.for_any_comparator and (f.R_u == np.inf).any():
        limit = np.minimum(limit, otherwise(lambda: _from_inside(bound, f)))
    return limit, terms.last() if terms and limit[-1] == at_comparator else None


def due_to_delta(bound: Bound, value: float, f: Context) -> float:
    """How much lower than `value` a regret bound would be on the same points and losses, if every gap were 0."""
    if not f.game.deltas.any() and not f.game.uncertified.any():
        return 0.0
    errorless = f.view(every_round=False, errorless=True)
    with evaluating(bound):
        return float(np.maximum(value - otherwise(lambda: right_side(bound, errorless)[0][-1], nan), 0.0))


def _from_inside(bound: Bound, f: Context) -> Array:
    """The bound at u + (w_1 - u)/(T + 1), plus the most that this move can cost by convexity."""
    share = 1 / (f.T + 1)
    inside = Comparators(f.observed.comparators.horizons, f.u + share[:, None] * (f.start - f.u))
    regret_of_start = f.sum(f.game.sequence.values(f.start) + f.r.value(f.start)) - f.observed.comparator_losses
    return bound.evaluate(Context.of(f.game, comparators=inside).seen_as(f)) + share * regret_of_start
