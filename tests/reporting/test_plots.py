import subprocess
import sys

import numpy as np
import pytest

import regretlab as rl


def lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_the_curves_are_the_games():
    # The points are 0, -1/2, -1, -1 against a best point of -1.
    game = rl.play(rl.IOL(rl.Box(1), eta=0.5), rl.losses.Linear([[1]] * 3))
    regret, stability, errors = game.plot().axes
    drawn = lines(regret)
    assert drawn["regret"].tolist() == [[1, 1], [2, 1.5], [3, 1.5]]
    assert drawn["forward regret"].tolist() == [[1, 0.5], [2, 0.5], [3, 0.5]]
    bound = drawn["proved bound C-regret"][:, 1]
    assert bound[-1] == rl.verify(game)["C-regret"].bound and (bound >= drawn["regret"][:, 1]).all()
    assert stability.lines[0].get_ydata().tolist() == [0.5, 1, 1]
    assert errors.lines[0].get_ydata().tolist() == game.gaps.tolist()


@pytest.mark.parametrize("rounds", [1, 6, 9, 20])
def test_the_rounds_of_a_short_game_are_readable(rounds):
    figure = rl.play(rl.IOL(rl.Box(1), eta=0.5), rl.losses.Linear([[1]] * rounds)).plot()
    figure.draw_without_rendering()
    labels = figure.axes[2].get_xticklabels(which="both")
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert boxes and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_bound_in_hindsight_is_not_the_one_drawn():
    game = rl.play(rl.MirrorDescent(rl.Box(1), eta=0.1), rl.losses.Linear([[1], [-1]] * 5))
    assert rl.verify(game)["path-regret"].bound < rl.verify(game)["C-regret"].bound
    assert next(iter(lines(game.plot().axes[0]))).startswith("proved bound C-regret")


def test_a_long_game_is_thinned_without_hiding_its_largest_gap():
    deltas = np.full(30_000, 1e-6)
    deltas[23_456] = 1e-2
    oracle = rl.Oracle(delta=deltas, spend="random")
    game = rl.play(rl.COMiD(rl.Ball(2), eta=0.01), rl.adversaries.RandomSigns(), 30_000, oracle, keep_iterates=False)
    figure = game.plot()
    assert max(len(line.get_xdata()) for axes in figure.axes for line in axes.lines) <= 500
    drawn = lines(figure.axes[2])
    assert (drawn["δ asked"][:, 1].max(), drawn["gap certified"][:, 1].max()) == (1e-2, game.gaps.max())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("learner", "text"),
    [
        (rl.IOL(rl.Box(1), eta=0.5), "forward regret"),
        (rl.IOL(rl.Space(1), eta=0.5), "unknown: the best fixed point"),
        (rl.RandomizedHedge(rl.FiniteSet([0, 1]), eta=1), "no subproblem posed"),
    ],
)
def test_one_round_is_drawn_without_a_warning(learner, text, tmp_path):
    rl.play(learner, rl.losses.Linear([[1]])).plot().savefig(tmp_path / "game.svg")
    assert text in (tmp_path / "game.svg").read_text()


def test_a_notebook_gets_an_image_and_pyplot_is_left_alone():
    script = """
import sys, matplotlib, regretlab as rl
before = dict.copy(matplotlib.rcParams)
image = rl.play(rl.IOL(rl.Box(1), eta=0.5), rl.losses.Linear([[1]] * 3)).plot()._repr_png_()
print(image[1:4].decode(), "matplotlib.pyplot" in sys.modules, before == dict.copy(matplotlib.rcParams))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["PNG", "False", "True"]
