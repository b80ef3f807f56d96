from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import regretlab as rl
from regretlab.reporting.sweep_page import sections

LEARNER = rl.IOL(rl.Box(1), eta=1)
SLOPE = rl.losses.Linear([[0.1]] * 4)
RELEASED = Path(__file__).with_name("fixtures") / "cells-v1.csv"


def halve(problem, w):
    while True:
        yield (w := w - 0.5 * problem.subgradient(w))


def play_all(**axes):
    return rl.sweep(LEARNER, SLOPE, **axes, workers=1)


def regret(move):
    """The learner moves this far toward -1 in each round."""
    return 0.1 * sum(1 - move * t for t in range(4))


@pytest.fixture(scope="module")
def table():
    budgets = play_all(solvers=halve, iterations=[2, 1])
    return pd.concat([budgets, play_all(solvers=halve, deltas=1e-4, iterations=[None, 9]), play_all()])


def test_the_figure_shows_each_setting_at_its_cost(table):
    by_work, by_time = rl.plot_cost(table.assign(solver_seconds=table.iterations * 1e-3)).axes
    # After k steps the gap is (0.1 / 2^k)^2 / 2, so delta takes three.
    steps = {"k=1": 1, "k=2": 2, "δ=0.0001": 3, "k=9, δ=0.0001": 3}
    for axes, unit in ((by_work, 1), (by_time, 1000)):
        points = {label.get_text(): label.xy for label in axes.texts}
        assert points.keys() == {*steps, "δ=0"}
        for label, k in steps.items():
            assert points[label] == pytest.approx((unit * k, regret(0.1 * (1 - 0.5**k))))
        curve, _, exact = axes.lines
        assert curve.get_xdata() == pytest.approx(unit * np.array([1, 2, 3, 3]))
        assert exact.get_ydata() == pytest.approx([regret(0.1)] * 2)


def test_a_game_that_promised_nothing_is_not_exact(table):
    unpromised = table.query("solver == 'halve' and delta == '0'").assign(mean_delta=0.0)
    assert len(rl.plot_cost(unpromised).axes[0].lines) == 1
    section, _ = sections(unpromised)
    assert "exact" not in section.findings[0]
    assert section.tables[""]["mean_gap"].tolist() == pytest.approx([0.025**2 / 2, 0.05**2 / 2], rel=0.01)


def test_a_solver_that_missed_delta_is_not_exact(table):
    missed = table.query("solver == 'auto'").assign(solver="frank-wolfe", uncertified=3)
    axes = rl.plot_cost(missed).axes[0]
    assert len(axes.lines) == 1 and axes.texts[0].get_text() == "δ=0†"


def test_budgets_are_separate_lines_against_delta():
    both = play_all(solvers=halve, deltas=[0, 1e-3, 1e-5], iterations=[1, 9])
    (chart,) = sections(both)[0].illustrations
    lines = {line.get_label(): line.get_xdata() for line in chart.figure.axes[0].lines}
    assert lines["budget 1"] == pytest.approx([1e-5, 1e-3]) and lines["budget 9"] == pytest.approx([1e-5, 1e-3])


@pytest.mark.parametrize("regrets", [np.ones(24), np.r_[-50, np.linspace(-1, 1, 23)], np.r_[1e4, np.ones(23)]])
def test_no_label_covers_another_or_a_point(table, regrets):
    crowd = table.iloc[[0] * 24].assign(budget=range(100, 124), solver=list("abc") * 8, regret=regrets)
    figure = rl.plot_cost(crowd)
    figure.set_size_inches(7, 3)
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [Text.get_window_extent(label) for label in axes.texts]
        points = axes.transData.transform([label.xy for label in axes.texts])
        assert len(boxes) == 24 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))
        assert not any(box.count_contains(points) for box in boxes)
        assert all(axes.bbox.count_contains(box.corners()) == 4 for box in boxes)


def test_labels_are_never_read_as_mathematics(table):
    rl.plot_cost(table.assign(solver="_$\\frac{$", budget="$\\frac{$", learner="$\\frac{$")).draw_without_rendering()


def test_a_table_without_costs_is_refused(table):
    many = pd.concat(table.assign(learner=name) for name in "abcdefg")
    assert len(rl.plot_cost(many.query("learner < 'c'")).axes) == 4
    for bad, message in [
        (many, "7 pairs"),
        (table.assign(spend="lazy"), "no cost"),
        (table[:0], "no cost"),
        (1, "int"),
    ]:
        with pytest.raises(rl.InputError, match=message):
            rl.plot_cost(bad)


def test_a_table_that_the_release_saved_still_has_its_rates_and_costs(table):
    old = pd.read_csv(RELEASED)
    assert "budget" not in old
    for source in (old, pd.concat([old, table])):
        assert rl.fit_rates(source).query("quantity == 'regret' and delta in ('0', '0.0')").theory.iloc[0] == 0.5
        (section,) = [section for section in sections(source) if section.title == "Accuracy against computation"]
        assert "cheapest" in section.findings[0]
        assert section.illustrations[0].figure.axes[1].get_xlabel().startswith("CPU")
