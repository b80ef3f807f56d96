"""The best fixed point in hindsight, which is one more subproblem."""

from typing import NamedTuple

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError, locate, warn_of_accuracy
from regretlab.convex.losses import Losses
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.solvers import minimise
from regretlab.oracles.subproblem import Subproblem

_LARGE = 20_000  # Cells of data beyond which a second solver is too slow to be asked for the last digits.
_DOUBTFUL = 1e-3  # The share of the regret above which the gap earns a warning.
_CHANGED = 1e-5  # The share of the largest loss by which a black box may differ from itself, as in single precision.


class Comparator(NamedTuple):
    """A point, and its total loss with the penalty. No point's is lower by more than `gap`."""

    point: Array
    loss: float
    gap: float
    exact: bool = True  # Whether the gap is as small as delta = 0 promises.


def find_comparator(
    learner: Learner, sequence: Losses, start: Array, suffered: Array | None = None, first: int = 1
) -> Comparator:
    """Search from a point of the set. Given the losses `suffered`, warn if the gap is large beside the regret.

    `first` is the round of the sequence's first loss.
    """
    T, domain = len(sequence), learner.domain
    problem = Subproblem(domain, b=float(T), penalty=learner.penalty, losses=sequence)
    try:
        for part in (domain, learner.penalty, sequence):
            part.require_one_definition()
        found = minimise(problem.simplified(), 0.0, np.array(start), share=PROMISED * (T * domain.dim > _LARGE))
    except RegretlabError as error:
        locate(error, _named(first, T))
        raise
    best = Comparator(found.point, problem.value(found.point), found.gap, found.exact)
    if suffered is not None:
        warn_if_doubtful(best, suffered, first)
    return best


def _named(first: int, rounds: int) -> str:
    return f"the best fixed point for rounds {first} to {first + rounds - 1}"


def warn_if_doubtful(best: Comparator, suffered: Array, first: int = 1) -> None:
    if doubtful(best.loss, best.gap, best.exact, suffered):
        warn_of_accuracy(
            f"{_named(first, len(suffered))} is certified only to {best.gap:.3g}, so the true regret may be that much "
            "higher; see `comparator_gap`",
            stacklevel=3,
        )


def doubtful(loss: float, gap: float, exact: bool, suffered: Array) -> bool:
    """Whether the gap of a comparator with this total loss is large beside the regret."""
    sizes = abs(suffered)
    noticeable = _DOUBTFUL * max(abs(suffered.sum() - loss), min(sizes.mean(), 1))
    negligible = PROMISED * (max(sizes.sum(), 1 if exact else 0) or 1)  # Losses that are all zero show no scale.
    return gap > max(noticeable, negligible)


def require_the_same_losses(learner: Learner, sequence: Losses, played: Array, suffered: Array) -> None:
    """A black box is called again for the comparator, and its closure may have moved on since its round."""
    now = sequence.values(played) + learner.penalty.value(played)
    changed = abs(now - suffered) > _CHANGED * abs(suffered).max()
    if changed.any():
        t = np.argmax(changed)
        raise InputError(
            f"round {t + 1}: the loss was {suffered[t]:.6g} when played, but is now {now[t]:.6g} at the same "
            "point; a black box must not change, so bind a loop's variables, as in `lambda w, t, x=x: ...`"
        )
