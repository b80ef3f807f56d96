import functools
from dataclasses import dataclass

import numpy as np
import pytest

import regretlab as rl

LEARNER = rl.IOL(rl.Box(1), eta=1)
SLOPE = rl.losses.Linear([[0.1]] * 4)
here = functools.partial(rl.sweep, workers=1)


def descend(problem, w, step=0.5):
    while True:
        yield (w := problem.domain.project(w - step * problem.subgradient(w)))


def closing_over(step):
    return lambda problem, w: descend(problem, w, step)


@dataclass
class Shrinking:
    """It has a state, so a second game with the same object would differ."""

    step: float

    def __call__(self, problem, w):
        self.step /= 2
        return descend(problem, w, self.step)


def path_length(steps, budgets):
    """The exact update moves by 0.1, and each gradient step covers the share `step` of what is left."""
    return 0.1 * np.sum(1 - (1 - np.broadcast_to(steps, 4)) ** np.broadcast_to(budgets, 4))


def test_every_kind_of_budget_reaches_the_oracle():
    budgets = [1, 3, np.array([1, 1, 2, 5]), rl.Power(1, 1), lambda t: 5 - t, lambda T: T / 1.5]
    table = here(LEARNER, SLOPE, solvers=descend, iterations=budgets)
    played = [[1] * 4, [3] * 4, [1, 1, 2, 5], [1, 2, 3, 4], [4, 3, 2, 1], [2] * 4]
    assert table.budget.tolist() == ["1", "3", "schedule #3", "t^1", "schedule #5", "schedule #6"]
    assert table.iterations.tolist() == list(map(sum, played))
    assert table.stability.tolist() == pytest.approx([path_length(0.5, budget) for budget in played])
    assert (table.solver_seconds > 0).all() and (table.certificate_seconds > 0).all()


@pytest.mark.parametrize("workers", [1, 2])
def test_every_kind_of_function_is_a_solver(workers):
    solvers = [descend, closing_over(0.1), functools.partial(descend, step=0.2), Shrinking(1.0)]
    table = rl.sweep(LEARNER, SLOPE, solvers=solvers, iterations={"few": 1, "more": 2}, workers=workers)
    steps = [0.5, 0.1, 0.2, 0.5 ** np.arange(1, 5)]
    assert table.stability.tolist() == pytest.approx([path_length(step, k) for step in steps for k in (1, 2)])
    assert table.solver.unique().tolist() == ["descend #1", "solver #2", "descend #3", "Shrinking"]
    assert table.budget.unique().tolist() == ["few", "more"]


def test_a_cell_is_reused_only_for_the_same_solver_and_budget(tmp_path):
    def reused(solvers, iterations):
        return here(LEARNER, SLOPE, solvers=solvers, iterations=iterations, cache=tmp_path).attrs["reused"]

    assert reused({"mine": closing_over(0.1)}, 2) == 0
    assert reused({"renamed": closing_over(0.1)}, {"two": 2}) == 1
    assert reused({"mine": closing_over(0.2)}, 2) == 0
    assert reused({"mine": closing_over(0.1)}, 3) == 0


def test_theory_is_given_only_where_delta_describes_the_errors():
    def fits(**oracle):
        table = here(lambda T: rl.IOL(rl.Box(1), eta=T**-0.5), rl.adversaries.Alternating(), [16, 64], **oracle)
        return rl.fit_rates(table).query("quantity == 'regret'")

    assert fits().theory.tolist() == [0.5]
    # This solver's gaps are those of exact updates, but it promised nothing.
    assert fits(solvers=closing_over(1.0), iterations=1).p.isna().tolist() == [True]
    cut = fits(solvers=descend, deltas=rl.Power(1e-4, -2), iterations=[1, 50, None])
    assert cut.budget.tolist() == ["1", "50", "none"]
    np.testing.assert_array_equal(cut.theory, [np.nan, 0.5, 0.5])
