"""One round in Python, for any learner, loss, set and solver. compiled/rounds.py is the same round in kernels."""

from contextlib import nullcontext
from math import inf, nan
from typing import Any

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.round import Feedback, Posed, Round, copy_state
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.convex.expressions.lifted import assuming
from regretlab.convex.losses import Losses
from regretlab.convex.shapes import shaped
from regretlab.games.record import write_round
from regretlab.games.solves import Solves
from regretlab.games.state import State
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.oracle import Oracle


def play_round(learner: Learner, oracle: Oracle, state: State, loss: Losses, ahead: Losses | None) -> None:
    """Suffer the loss, update and record. The state changes only once all of that has succeeded.

    `ahead` is the next loss, if the oracle may see it.
    """
    t, w, penalty = state.rounds + 1, state.position.point.copy(), learner.penalty
    try:
        value = loss.total(w)
        if not abs(value) < inf:
            advice = "pass a start inside it" if t == 1 else "try a smaller set or rate"
            cause = "outside its domain, where its constraints cannot be met, or an overflow"
            raise InputError(f"the loss is {value} at the point played: {cause}; {advice}")
        paid = penalty.value(w) if penalty else 0.0
        if not paid < inf:
            raise InputError("the penalty is infinite at the point played; pass a start inside its domain")
    except Exception as error:
        _name_round(error, t)
        raise
    feedback = Feedback(learner.feedback, loss, w, lambda: state.losses(t), learner.queries)
    solves = Solves(oracle, learner, t, w, ahead)
    finish_round(state, loss, value, paid, feedback, solves, *pose_round(state, feedback, solves))


def pose_round(state: State, feedback: Feedback, solves: Solves) -> tuple[Posed, dict[str, Any]]:
    """What the learner poses, and its memory after that."""
    position, learner = state.position, solves.learner
    memory, point, mirror = copy_state(position.memory), solves.w.copy(), position.mirror.copy()
    if shape := learner.domain._shape:
        point, mirror = shaped(point, shape), shaped(mirror, shape)
    try:
        shown = Round(solves.t, point, mirror, memory, feedback, solves.solve, position.gap, position.residual)
        return learner.pose(shown), memory
    except Exception as error:
        _name_round(error, solves.t)
        raise


def _name_round(error: Exception, t: int) -> None:
    if isinstance(error, RegretlabError):
        locate(error, f"round {t}")
    else:  # It is from a user's own code.
        error.add_note(f"in round {t}")


def finish_round(
    state: State,
    loss: Losses,
    value: float,
    paid: float,
    feedback: Feedback,
    solves: Solves,
    posed: Posed,
    memory: dict[str, Any],
) -> None:
    """Solve what was posed, and record the round. `value` and `paid` are the loss and the penalty at w_t."""
    position, learner, oracle, t, w = state.position, solves.learner, solves.oracle, solves.t, solves.w
    eta, penalty = learner.recorded_rate(t), learner.penalty
    try:
        update = solves.update(posed, position.mirror)
        with assuming(update.point, update.lifted) if update.lifted else nullcontext():
            forward_value = loss.total(update.point)
            forward_penalty = penalty.value(update.point) if penalty else 0.0
    except Exception as error:
        _name_round(error, t)
        raise

    new, norm = update.point, learner.regularizer.norm
    gradient = feedback.taken
    if gradient is None and update.solver == kernels.NAME and loss.kernel() is not None:
        gradient = loss.subgradient(w)  # It is cheap, and the compiled loop records it too.
    write_round(
        state.columns,
        t - 1 - state.forgotten,
        loss=value,
        penalty=paid,
        forward_loss=forward_value,
        forward_tangent=nan if gradient is None else float(gradient @ new),
        forward_penalty=forward_penalty,
        step=norm(new - w),
        gradient_norm=nan if gradient is None else norm.dual(gradient),
        eta=eta,
        delta=solves.delta if oracle.promises else update.gap,
        gap=update.gap,
        exact=update.exact or not oracle.promises,
        residual=update.residual,
        iterations=update.iterations,
        solver_code=state.solver_code(update.solver),
        posed_term=solves.posed_term,
        solver_seconds=update.solver_seconds,
        certificate_seconds=update.certificate_seconds,
    )
    if len(state.iterates):
        state.iterates[t] = new
        if gradient is not None and loss.opaque:
            state.queried_gradients[t - 1] = gradient
    errors = (position.gap, position.residual) if posed is None else (update.gap, update.residual)
    # No call comes between these, so Ctrl-C cannot part them.
    position.gradient_sum += nan if gradient is None else gradient
    position.point[:], position.mirror[:], position.memory = new, update.mirror, memory
    position.gap, position.residual = errors
    state.played[0] = t
