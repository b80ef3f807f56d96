"""A subproblem with no loss left in it, as mirror descent, COMiD and RDA pose: one proximal step."""

from math import inf

from regretlab.convex.arrays import Array
from regretlab.convex.jit import inline, kernel
from regretlab.convex.vectors import copy
from regretlab.oracles.accuracy import ROUNDING
from regretlab.oracles.closed_form import prox
from regretlab.oracles.kernels.packed import FAILED, Answer, Outcome, Packed, Workspace


@kernel
def explicit(problem: Packed, delta: float, start: Array, answer: Answer, workspace: Workspace) -> Outcome:
    """`explicit_step`, as a method like the others."""
    copy(problem.theta, answer.slope)
    return explicit_step(problem, delta, answer)


@inline
def explicit_step(problem: Packed, delta: float, answer: Answer) -> Outcome:
    """Write the point and its mirror. The slope is theta itself, and the gap is only rounding.

    A closed form cannot stop early, so this declines any delta but 0.
    """
    if delta > 0:
        return FAILED
    minimum, size = prox(problem.form, problem.theta, answer.point, answer.mirror)
    rounding = ROUNDING * size
    return Outcome(rounding if minimum > -inf else inf, rounding, minimum, True, 0)
