import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import regretlab as rl

LAZY = rl.Oracle(delta=1e-3, spend="lazy")
SLOPES = rl.losses.Linear([[1]] * 9)


def lines(axes):
    return {line.get_label(): line.get_xydata() for line in axes.lines}


def test_the_curves_are_the_games():
    # The points are 0, -1/2, -1, -1 against a best point of -1.
    game = rl.play(rl.IOL(rl.Box(1), eta=0.5), rl.losses.Linear([[1]] * 3))
    regret, stability = game.plot().axes
    drawn = lines(regret)
    assert drawn["regret"].tolist() == [[1, 1], [2, 1.5], [3, 1.5]]
    assert drawn["forward regret"].tolist() == [[1, 0.5], [2, 0.5], [3, 0.5]]
    bound = drawn["proved bound on the regret (C-regret)"][:, 1]
    assert bound[-1] == rl.verify(game)["C-regret"].bound and (bound >= drawn["regret"][:, 1]).all()
    assert stability.lines[0].get_ydata().tolist() == [0.5, 1, 1]


@pytest.mark.parametrize("rounds", [1, 6, 9, 20])
def test_the_rounds_of_a_short_game_are_readable(rounds):
    figure = rl.play(rl.IOL(rl.Box(1), eta=0.5), rl.losses.Linear([[1]] * rounds), oracle=LAZY).plot()
    figure.draw_without_rendering()
    labels = figure.axes[2].get_xticklabels(which="both")
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert boxes and all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_a_bound_in_hindsight_is_not_the_one_drawn():
    game = rl.play(rl.MirrorDescent(rl.Box(1), eta=0.1), rl.losses.Linear([[1], [-1]] * 5))
    assert rl.verify(game)["path-regret"].bound < rl.verify(game)["C-regret"].bound
    assert next(iter(lines(game.plot().axes[0]))).startswith("proved bound on the regret (C-regret)")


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


def test_a_game_is_drawn_in_the_axes_given():
    game = rl.play(rl.IOL(rl.Box(1), eta=0.5), SLOPES, oracle=LAZY)
    figure = Figure()
    alone, *three = figure.subfigures(1, 2)[1].subplots(1, 4)
    assert game.plot(ax=alone) is figure and not three[0].lines
    assert lines(alone)["regret"][-1].tolist() == [9, game.regret] and alone.get_legend()
    game.plot(three)
    assert lines(three[2])["gap certified"][:, 1].tolist() == game.gaps.tolist()
    assert len(figure.axes) == 4 and not figure.legends and not figure.get_suptitle()
    for bad, message in [(figure, "not a Figure"), ([], "not 0"), (figure.axes, "not 4")]:
        with pytest.raises(rl.InputError, match=message):
            game.plot(bad)


def test_conjectures_are_drawn_beside_their_quantities():
    conjectures = [
        rl.Bound("root", "regret", lambda f: np.sqrt(f.T) / 10),
        rl.Bound("at last", "regret", lambda f: f.T, anytime=False),
        rl.Bound("path", "stability", lambda f: 2 * f.T),
        rl.Bound("other", "regret", lambda f: f.T, learners=(rl.RDA,)),
        rl.Bound("$\\frac{$", "step", lambda f: 1),
    ]
    figure = rl.play(rl.IOL(rl.Box(1), eta=0.5), SLOPES).plot(conjectures=conjectures)
    figure.draw_without_rendering()
    regret, stability = map(lines, figure.axes)
    t = np.arange(1, 10)
    assert regret["conjecture root: violated"][:, 1] == pytest.approx(np.sqrt(t) / 10)
    assert regret["conjecture at last"].tolist() == [[9, 9]]
    assert stability["conjecture path"][:, 1].tolist() == (2 * t).tolist()
    assert not regret["conjecture other: not applicable, not drawn"].size


def test_rounding_gets_no_panel_and_is_not_magnified():
    learner = rl.IOL(rl.Ball(2), eta=0.3)
    game = rl.play(learner, rl.adversaries.Regression(), 30)
    assert game.gaps.any() and len(game.plot().axes) == 2
    assert len(rl.certify(learner, rl.adversaries.Regression(), game.iterates).plot().axes) == 2
    errors = game.plot(Figure().subplots(1, 3)).axes[2]
    assert not errors.lines and "exact" in errors.texts[0].get_text()
    ones = rl.losses.Linear([[0.1, 0.1, 0.1]] * 30)  # Every point of the simplex has the same loss.
    for axes in rl.play(rl.MirrorDescent(rl.Simplex(3), eta=0.3), ones).plot().axes:
        assert np.ptp(axes.get_ylim()) > 0.01


@pytest.mark.parametrize("delta", [1e-3, 1e-12])
def test_gaps_that_are_rounding_do_not_stretch_the_error_panel(delta):
    oracle = rl.Oracle(delta=[0] * 15 + [delta] * 15, spend="random")
    game = rl.play(rl.IOL(rl.Ball(2), eta=0.3), rl.adversaries.Regression(), 30, oracle)
    axes = game.plot().axes[2]
    _, dots, triangles = axes.lines
    (level,) = set(triangles.get_ydata())
    assert 0 < game.gaps[:15].max() < 1e-14 < axes.get_ylim()[0] < level < delta
    assert triangles.get_xdata().tolist() == list(range(1, 16))
    assert triangles.get_label() == f"gap below 10$^{{{np.log10(level):.0f}}}$"
    assert dots.get_ydata().tolist() == game.gaps[15:].tolist()


def compared(*rates, seeds=1):
    """On slopes of 1 a rate of 1/k has the regret (k + 1)/2."""
    learners = {str(eta): rl.IOL(rl.Box(1), eta=eta) for eta in rates}
    return rl.compare(learners, rl.losses.Linear([[1]] * 99), seeds=seeds, workers=1).plot().axes[0]


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_one_huge_regret_does_not_flatten_a_comparison():
    axes = compared(1, 0.5, 0.0125, seeds=2)
    assert 1.5 < axes.get_ylim()[1] < 2
    assert legend(axes) == ["0.0125\n(ends at 40.5)", "0.5", "1", "± one standard error"]
    pair = compared(1, 0.0125)
    assert pair.get_ylim()[1] > 40.5 and legend(pair) == ["0.0125", "1"]


def test_a_comparison_does_not_magnify_rounding():
    learners = {str(eta): rl.MirrorDescent(rl.Simplex(3), eta=eta) for eta in (0.1, 0.3, 0.7)}
    comparison = rl.compare(learners, rl.losses.Linear([[0.1, 0.1, 0.1]] * 30), workers=1)
    assert comparison.curves.regret.any() and np.ptp(comparison.plot().axes[0].get_ylim()) > 0.01


@pytest.mark.parametrize(
    ("learner", "oracle", "words"),
    [
        (rl.IOL(rl.Box(4), eta=lambda t: 2 / t), rl.Oracle(delta=lambda t: t**-2), "η = 2·t$^{-1}$; δ = t$^{-2}$"),
        (rl.OnlineFrankWolfe(rl.Box(4), eta=1), None, "step = 0.577;"),
        (rl.Batched(rl.RDA(rl.Box(4), beta=lambda t: t + 1), 3), None, "size = 3, β between 2 and 4"),
        (rl.COMiD(rl.Box(4), eta=1, penalty=rl.L1(0.1)), rl.Oracle(lambda problem, w: w), "l1 penalty 0.1; errors"),
        (rl.MirrorDescent(rl.Spectraplex(2), regularizer=rl.MatrixEntropy()), None, "matrix entropy regularizer"),
    ],
)
def test_the_title_is_in_words_and_every_label_fits(learner, oracle, words):
    figure = rl.play(learner, rl.adversaries.RandomSigns(), 9, oracle).plot()
    title = figure.get_suptitle().replace("\xa0", " ")
    assert words in title and "<" not in title and "dim=" not in title
    figure.draw_without_rendering()
    for axes in figure.axes:
        assert axes.yaxis.label.get_window_extent().height < axes.bbox.height
    assert figure.bbox.count_contains(figure.texts[0].get_window_extent().corners()) == 4


def test_a_worst_case_is_drawn_in_the_axes_given():
    worst = rl.worst_case(rl.IOL(rl.AnySet(1), eta=lambda t: 1 / t), 3, delta=lambda t: 0.01)
    figure = Figure()
    values, slopes = figure.subplots(1, 2)
    assert worst.plot(values) is figure and worst.sensitivity.plot(slopes) is figure
    assert lines(values)["worst case"][-1] == pytest.approx([3, worst.value])
    assert values.lines[1:] and all(line.is_dashed() for line in values.lines[1:])
    assert [bar.get_height() for bar in slopes.patches] == pytest.approx(worst.sensitivity.delta)
    assert worst.sensitivity.plot().get_suptitle().replace("\xa0", " ").endswith("η = t$^{-1}$; δ = 0.01")


def test_a_worst_case_names_its_bounds_in_words():
    mine = rl.Bound("mine", "regret", lambda f: f.T)
    axes = Figure().subplots()
    rl.worst_case(rl.IOL(rl.AnySet(1)), 2, conjectures=[mine]).plot(axes)
    expected = {"conjecture mine", "proved bound (C-regret)", "proved bound, in hindsight (path-regret)"}
    assert expected | {"printed bound (eq-65)"} <= set(lines(axes))
    assert axes.get_title().replace("\n", " ") == "Against the horizon, with exact updates"


def test_a_worst_case_of_zero_shows_no_rounding():
    # The leader's forward regret is the sum of the errors.
    exact, inexact = (rl.worst_case(rl.FTL(rl.AnySet(1)), 2, delta=d, quantity="forward_regret") for d in (0, 1e-6))
    assert "the forward regret is 0, to the program's accuracy" in exact.verdict
    assert inexact.denoised(inexact.value) == pytest.approx(2e-6, rel=0.01)
    drawn = lines(exact.plot(Figure().subplots()).axes[0])
    assert not drawn["worst case"][:, 1].any() and not drawn["proved bound (A-forward)"][:, 1].any()
    assert drawn["proved bound, in hindsight (path-forward)"][:, 1].all()


def test_infinite_slopes_have_no_scale_and_stay_below_the_legend():
    figure = rl.worst_case(rl.RDA(rl.AnySet(1)), 2, quantity="stability").sensitivity.plot()
    figure.draw_without_rendering()
    axes = figure.axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0", "∞"]
    assert not axes.get_legend().get_window_extent().count_overlaps([bar.get_window_extent() for bar in axes.patches])


def test_a_panel_with_no_slopes_says_so():
    figure = rl.worst_case(rl.IOL(rl.AnySet(1), eta=50), 2, delta=0.01, quantity="stability").sensitivity.plot()
    assert [text.get_text() for axes in figure.axes for text in axes.texts] == ["every slope is 0"] * 2
