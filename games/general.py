"""One round in Python, for any learner, loss, set and solver. compiled/rounds.py is the same round in kernels."""

from contextlib import nullcontext
from dataclasses import replace
from math import inf, nan
from typing import Any

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.round import Feedback, Mix, Posed, Round, copy_state
from regretlab.algorithms.rule import Rule
from regretlab.convex.arrays import Array, finite, floats, fraction, typed
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.convex.expressions.lifted import assuming
from regretlab.convex.losses import Losses
from regretlab.convex.parts import is_built_in
from regretlab.convex.regularizers import Mahalanobis
from regretlab.convex.shapes import flattened, shaped
from regretlab.games.record import NO_SOLVER, write_round
from regretlab.games.state import State
from regretlab.oracles.bounding import central_point
from regretlab.oracles.kernels import route as kernels
from regretlab.oracles.oracle import Oracle, Solution
from regretlab.oracles.subproblem import Subproblem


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


def pose_round(state: State, feedback: Feedback, solves: "Solves") -> tuple[Posed, dict[str, Any]]:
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
    solves: "Solves",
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


def posed_term(problem: Subproblem, linear_term: float) -> float:
    """A number by which a subproblem is known again, from theta.w at its answer. Each coefficient changes it."""
    R = problem.regularizer
    trace = 1.0 if not isinstance(R, Mahalanobis) else R.Q.trace() if R.diagonal is None else R.diagonal.sum()
    weight = 0.0 if problem.losses is None else problem.weights.sum()
    return float((linear_term + weight) * (problem.a * trace + problem.b + weight))


class Solves:
    """The subproblems of one round: any that the learner has solved through `round.solve`, and the one it poses."""

    def __init__(self, oracle: Oracle, learner: Learner, t: int, w: Array, ahead: Losses | None) -> None:
        self.oracle, self.learner = oracle, learner
        self.t, self.delta = t, oracle.deltas(t)
        self.w, self.ahead = w, ahead
        self.done: list[Solution] = []
        self.posed_term = nan

    def solve(self, problem: Subproblem, start: Array | None = None) -> Solution:
        """`Round.solve`."""
        if not isinstance(problem, Subproblem):
            raise InputError(f"round.solve takes an rl.Subproblem, not a {type(problem).__name__}")
        problem = problem.checked()
        found = self._solve(problem, None if start is None else problem.checked_start(start))
        self.done.append(found)
        return found.in_shape(problem.domain.shape)

    def _solve(self, problem: Subproblem, start: Array | None) -> Solution:
        if start is None:  # Every route starts from a point of the set that it is given.
            inside = problem.domain is self.learner.domain or problem.domain.contains(self.w)
            start = self.w if inside else central_point(problem.domain)
        return self.oracle.update(problem, self.t, self.delta, start, self.ahead)

    def update(self, posed: Any, mirror: Array) -> Solution:
        """The next point, from what `pose` returned, with the largest gap and all the work of the round."""
        if posed is None:
            update = Solution(self.w, mirror, gap=0.0, residual=0.0, iterations=0, solver=NO_SOLVER)
        elif isinstance(posed, Subproblem):
            update = self._answer(posed)
        elif isinstance(posed, Mix):
            update = self._mixed(posed)
        else:
            update = self._chosen(posed)
        for found in self.done:
            update.gap = max(update.gap, found.gap)
            update.exact = update.exact and found.exact
            update.iterations += found.iterations
            update.solver_seconds += found.solver_seconds
            update.certificate_seconds += found.certificate_seconds
            update.solver = found.solver if update.solver == NO_SOLVER else update.solver
        return update

    def _answer(self, problem: Subproblem) -> Solution:
        learner = self.learner
        trusted = is_built_in(learner) and isinstance(learner, Rule)
        problem = problem if trusted else problem.checked()
        found = self._solve(problem, None)
        if not trusted:
            self.posed_term = posed_term(problem, float(problem.theta @ found.point))
        if problem.domain is not learner.domain and not learner.domain.contains(found.point):
            raise InputError("the learner posed a subproblem whose answer is outside its set")
        if problem.regularizer is not learner.regularizer or not problem.a:
            found.mirror = learner.regularizer.mirror(found.point)
        return found

    def _mixed(self, mix: Mix) -> Solution:
        """The mixture, with the gap and the residual of the answer in it."""
        self.learner.require_convex_set()
        share, rest = fraction(mix.share, "a Mix's share"), self._chosen(mix.rest).point
        found = self._answer(typed(mix.problem, Subproblem, "a Mix's problem", "an rl.Subproblem"))
        point = share * found.point + (1 - share) * rest
        return replace(found, point=point, mirror=self.learner.regularizer.mirror(point), lifted=None)

    def _chosen(self, given: Any) -> Solution:
        name = "the learner's point"
        point = finite(flattened(floats(given, name), self.learner.domain.shape), name, 1)
        if len(point) != len(self.w):
            raise InputError(f"the learner chose a point of size {len(point)} in a set of dimension {len(self.w)}")
        if not self.learner.domain.contains(point):
            raise InputError("the learner chose a point outside the set")
        mirror = self.learner.regularizer.mirror(point)
        return Solution(point, mirror, gap=0.0, residual=inf, iterations=0, solver=NO_SOLVER)
