"""Refusing a game that cannot fit, before it starts, by adding up the arrays that it will make."""

from regretlab.adversaries.base import Adaptive
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.rule import keeps_all_losses
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.regularizers import BaseRegularizer, Euclidean
from regretlab.games.compiled.rounds import SCRATCH_ROWS
from regretlab.games.memory import NEGLIGIBLE, require_bytes
from regretlab.games.record import COLUMNS
from regretlab.oracles.closed_form import kernel_form
from regretlab.oracles.kernels.packed import PER_LOSS, small_workspace
from regretlab.oracles.kernels.route import solvable_rows
from regretlab.oracles.methods import FIRST_ORDER
from regretlab.oracles.oracle import Oracle

MOST_ROUNDS, MOST_DIMENSIONS = 10**9, 10**8
MOST_CONIC_HISTORY = 10**5  # Every round solves for all the losses so far, so the time grows with T^2.

_FLOAT = 8
# The bytes of one round in the record, with its multiplier; and of one loss in Newton's method, with its weight and
# its slope.
_RECORDED_ROUND = _FLOAT * (len(COLUMNS) + 1)
_NEWTON_LOSS = _FLOAT * (PER_LOSS + 2)
_KEPT_VECTORS = ("point", "mirror", "gradient_sum", "theta", "lower", "upper")
_COORDINATE = small_workspace(1).vectors.nbytes + _FLOAT * (SCRATCH_ROWS + len(_KEPT_VECTORS))
# A cone solver's memory is its own, and cannot be counted. These are its measured peaks: for one coordinate, and for
# one loss and each of that loss's coordinates.
_CONIC_COORDINATE, _CONIC_LOSS, _CONIC_CELL = 2100, 7500, 310

_RECORD = "the record: play fewer rounds"
_ITERATES = "the iterates: pass keep_iterates=False (--no-iterates)"
_NO_CONIC_HISTORY = "use linearize=True, IOL, or built-in parts with solver='auto'"


def require_memory(
    learner: Learner, rounds: int, oracle: Oracle, keep_iterates: bool, losses: object = None, *, verified: bool = False
) -> None:
    """Refuse a game that is past the limits or cannot fit, and name the way out.

    `losses` is a sequence that is already in memory, or the adversary that will make one. With `verified`
    there must also be room for `verify`.
    """
    dim = learner.domain.dim
    if rounds > MOST_ROUNDS:
        raise InputError(f"rounds is {rounds:,}, but the most supported is {MOST_ROUNDS:,}")
    if dim > MOST_DIMENSIONS:
        raise InputError(f"the dimension is {dim:,}, but the most supported is {MOST_DIMENSIONS:,}")
    if 2 * rounds * (_CONIC_LOSS + _CONIC_CELL * dim) <= NEGLIGIBLE:  # No game of this size needs more.
        return
    needs = estimate(learner, rounds, oracle, keep_iterates, losses)
    if verified:  # Its sums are about as many as the record's columns. It also makes the subgradients, and one more.
        needs[_RECORD] += rounds * _RECORDED_ROUND
        needs[_ITERATES] *= 3
    job = f"a game of {rounds:,} rounds in dimension {dim:,}"
    require_bytes(sum(needs.values()), job, f"most of it is for {max(needs, key=needs.__getitem__)}")


def estimate(learner: Learner, rounds: int, oracle: Oracle, keep_iterates: bool, losses: object) -> dict[str, int]:
    """The bytes that a game and its regret add at their peak, by what takes them and how to avoid that."""
    dim, keeps_all = learner.domain.dim, keeps_all_losses(learner)
    table = _FLOAT * rounds * dim
    through_cvxpy = isinstance(oracle.solver, str) and oracle.solver not in ("auto", *FIRST_ORDER)
    conic = through_cvxpy or not _has_kernel(learner, learner.regularizer, losses)
    needs = {
        _RECORD: rounds * (_RECORDED_ROUND + _NEWTON_LOSS * (2 if keeps_all else 1)),  # The comparator has its own.
        "the solver: use a smaller dimension": dim * (_CONIC_COORDINATE if conic else _COORDINATE),
        _ITERATES: table + _FLOAT * dim if keep_iterates else 0,
    }
    if not isinstance(losses, Losses):
        # An adaptive adversary's rows grow by doubling, which holds three tables and a copy for a moment. An oblivious
        # one's are copied once, and the original is freed before the iterates take its place.
        tables = 4 if isinstance(losses, Adaptive) else 1 if keep_iterates else 2
        needs["the adversary's losses: play fewer rounds, or pass sparse losses"] = tables * table
    if _stay_separate(losses):
        program = rounds * (_CONIC_LOSS + _CONIC_CELL * dim)
        if keeps_all and conic:
            _require_short_history(learner, rounds)
            needs[f"the history in a cone program: {_NO_CONIC_HISTORY}"] = 2 * program  # The last two rounds'.
        elif not _has_kernel(learner, Euclidean(), losses):
            needs["the comparator's cone program: play fewer rounds, or use a built-in loss and set"] = program
    return needs


def _stay_separate(losses: object) -> bool:
    """Whether a solver gets each loss as a term of its own. Those not yet made may well be linear, which are summed."""
    if not isinstance(losses, Losses) or losses.opaque:
        return False
    link = losses.kernel()
    return link is None or not link.linear


def _has_kernel(learner: Learner, regularizer: BaseRegularizer, losses: object) -> bool:
    if _stay_separate(losses) and isinstance(losses, Losses) and solvable_rows(losses, learner.domain.dim) is None:
        return False
    return kernel_form(learner.domain, regularizer, 1.0, learner.penalty, 1.0) is not None


def _require_short_history(learner: Learner, rounds: int) -> None:
    if rounds > MOST_CONIC_HISTORY:
        raise InputError(
            f"{type(learner).__name__} through a cone solver is limited to {MOST_CONIC_HISTORY:,} rounds, "
            f"not {rounds:,}; {_NO_CONIC_HISTORY}"
        )
