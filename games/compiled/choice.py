"""Which compiled loop, if any, plays a kind of loss."""

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.recursive import Recursive
from regretlab.algorithms.rule import Rule
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as
from regretlab.games.compiled.loop import Loop
from regretlab.games.compiled.making import loop_for_recursion, loop_for_rule
from regretlab.games.compiled.posed import PosedLoop
from regretlab.games.state import State
from regretlab.oracles.oracle import Oracle


def compiled_loop(learner: Learner, oracle: Oracle, rows: Rows, state: State) -> Loop | None:
    """The loop for losses like these; or None, if some part has no kernel or has been redefined."""
    if not (behaves_as(oracle, Oracle) and oracle.solver == "auto" and oracle.budgets is None):
        return None
    if isinstance(learner, Rule) and learner.compiled:
        return loop_for_rule(learner, oracle, rows, state)
    if isinstance(learner, Recursive) and type(learner).pose is Recursive.pose:
        return loop_for_recursion(learner, oracle, rows, state)
    return None if rows.sparse else PosedLoop(learner, oracle, rows, state)
