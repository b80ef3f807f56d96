import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import regretlab as rl
from regretlab.reporting.sweep_page import overview, sections

LEARNERS = [rl.IOL(rl.Ball(2)), rl.RDA(rl.Ball(2))]
TIGHT = rl.Bound("tight", "regret", lambda f: np.sqrt(f.T) / 100, learners=(rl.IOL,))
PATH = rl.Bound("path", "stability", lambda f: 2 * f.T)


@pytest.fixture(scope="module")
def table():
    signs = rl.adversaries.RandomSigns()
    return rl.sweep(LEARNERS, signs, [16, 64], seeds=range(3), conjectures=[TIGHT, PATH], workers=1)


def by_horizon(table, column):
    """IOL's values, with a row for each horizon and a column for each seed."""
    return table[column].to_numpy()[:6].reshape(2, 3)


def test_means_are_curves_bounds_are_dashes_and_seeds_are_shaded(table):
    (axes,) = rl.plot_sweep(table).axes
    curve, bound, conjecture = axes.lines[:3]
    assert curve.get_ydata() == pytest.approx(by_horizon(table, "regret").mean(axis=1))
    assert bound.get_ydata() == pytest.approx(by_horizon(table, "regret_bound").mean(axis=1))
    assert conjecture.get_ydata() == pytest.approx([0.04, 0.08])
    assert all(line.is_dashed() and line.get_linewidth() < curve.get_linewidth() for line in (bound, conjecture))
    corners = {tuple(corner) for corner in axes.collections[0].get_paths()[0].vertices}
    rows = zip([16, 64], by_horizon(table, "regret"), strict=True)
    assert corners == {(T, edge) for T, row in rows for edge in (min(row), max(row))}
    labels = [text.get_text() for text in axes.figure.legends[0].get_texts()]
    assert labels == ["IOL", "RDA", "range over seeds", "proved bound", "conjecture tight"]


def test_seeds_that_change_nothing_are_not_shaded(table):
    assert not rl.plot_sweep(table.assign(regret=table.rounds**0.5)).axes[0].collections


def test_one_seed_below_zero_leaves_the_axis_logarithmic(table):
    assert rl.plot_sweep(table.assign(regret=np.where(table.seed, 9, -1))).axes[0].get_yscale() == "log"


@pytest.mark.parametrize("level", [0, 5])
def test_rounding_is_drawn_level(table, level):
    noisy = table.assign(regret=level + 1e-15 * (table.rounds + table.seed), regret_bound=np.nan, tight_bound=np.nan)
    assert np.ptp(rl.plot_sweep(noisy).axes[0].get_ylim()) > 0.01


def test_a_report_on_one_horizon_has_a_figure(table, tmp_path):
    last = table.query("rounds == 64")
    (illustration,) = sections(last)[-1].illustrations
    (axes,) = illustration.figure.axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["IOL", "RDA"]
    assert axes.lines[0].get_xdata() == pytest.approx([by_horizon(table, "regret")[1].mean()])
    assert "the ball of dimension 2 and radius 1" in illustration.caption
    assert "<img" in rl.write_report(last[:1], tmp_path / "one.html").read_text(encoding="utf-8")


def test_a_sweep_is_drawn_in_the_axes_given(table):
    figure = Figure(figsize=(9, 3))
    curves, rows, costs = figure.subplots(1, 3)
    assert rl.plot_sweep(table, "stability", ax=curves) is figure
    assert curves.lines[2].get_ydata().tolist() == [32, 128]
    assert rl.plot_sweep(table.query("rounds == 16"), ax=rows) is figure
    assert rl.plot_cost(table.query("learner == 'IOL'"), ax=costs) is figure
    (bar,) = costs.collections[0].get_segments()
    assert bar[:, 1].tolist() == np.sort(by_horizon(table, "regret")[1])[[0, -1]].tolist()
    assert all(axes.get_legend() for axes in figure.axes) and not figure.legends and figure.get_figheight() == 3
    with pytest.raises(rl.InputError, match="2 or 4"):
        rl.plot_cost(table, ax=costs)


def test_what_cannot_be_drawn_is_refused(table):
    many = pd.concat(table.assign(adversary=name) for name in "abcd")
    for arguments, message in [((many,), "8 series"), ((table[:0],), "no game"), ((table, "step"), "quantity")]:
        with pytest.raises(rl.InputError, match=message):
            rl.plot_sweep(*arguments)


def test_a_report_judges_the_conjectures_even_from_a_file(table, tmp_path):
    table.to_csv(tmp_path / "cells.csv")
    for source in (table, pd.read_csv(tmp_path / "cells.csv")):
        tight, path = sections(source)[0].findings
        assert "violated in 6" in tight and "not applicable in 6" in tight and "held in 12 of 12" in path
        assert "violates: tight." in overview(source)
    with pytest.raises(rl.InputError, match="pass it to sweep"):
        rl.write_report(table, tmp_path / "page.html", conjectures=[rl.Bound("new", "regret", lambda f: f.T)])


def test_a_games_report_checks_conjectures(tmp_path):
    game = rl.play(LEARNERS[0], rl.adversaries.RandomSigns(), 16)
    rl.write_report(game, tmp_path / "game.html", conjectures=iter([TIGHT]))
    assert pd.read_csv(tmp_path / "game-files" / "checks.csv", index_col="name").status["tight"] == "violated"


def test_each_quantity_is_drawn_against_delta_in_the_axes_given():
    # Standing at 0 has a gap of 1/2, while the exact leader jumps from end to end.
    lazy = rl.sweep(rl.FTL(rl.Box(1)), rl.adversaries.Alternating(), 100, deltas=[0.6, 0], spends="lazy", workers=1)
    expected = {"regret": [99.5, 0.5], "stability": [199, 0], "mean_gap": [0, 0.5], "sparsity": [0, 1]}
    figure = Figure()
    for axes, (quantity, values) in zip(figure.subplots(1, 4), expected.items(), strict=True):
        assert rl.plot_delta(lazy, quantity, ax=axes) is figure
        assert axes.lines[0].get_xydata() == pytest.approx(np.c_[[0, 0.6], values], rel=1e-6, abs=0)
    assert [axes.get_ylim() == (-0.05, 1.05) for axes in figure.axes] == [False, False, False, True]


def test_exponents_are_drawn_in_the_axes_given():
    learner, deltas = lambda T: rl.FTRL(rl.Box(1), eta=T**-0.5), [rl.Power(1, -1), 1]
    swept = rl.sweep(
        learner, rl.adversaries.Alternating(), [16, 64, 256], deltas=deltas, spends="adversarial", workers=1
    )
    axes = Figure().subplots()
    assert rl.plot_exponents(swept, ax=axes) is axes.figure
    fitted, theory = axes.lines
    by_p = [rows for _, rows in swept.groupby("delta", sort=False)][::-1]
    slopes = [np.polyfit(np.log(rows.rounds), np.log(rows.regret), 1)[0] for rows in by_p]
    assert fitted.get_xydata() == pytest.approx(np.c_[[0, 1], slopes])
    assert theory.get_xydata()[[0, -1]].tolist() == [[0, 1], [1, 0.5]]
    assert [text.get_text() for text in axes.get_legend().get_texts()][1:] == ["95% interval", "theory"]


@pytest.mark.parametrize(("plot", "message"), [(rl.plot_delta, "several δ"), (rl.plot_exponents, "several deltas")])
def test_one_delta_is_too_few_to_draw_against(table, plot, message):
    with pytest.raises(rl.InputError, match=message):
        plot(table)


def test_a_nameless_delta_is_shown_by_its_formula_if_it_has_one():
    deltas = [lambda t: 1 / t, lambda t: 0.5 / t**2, lambda t: 1 / (t + 1), lambda T: 1 / T, lambda t: t**-1.0]
    table = rl.sweep(rl.RDA(rl.Box(1)), rl.adversaries.Alternating(), [4, 8], deltas=deltas, workers=1)
    labels = [text.get_text().replace("\xa0", " ") for text in rl.plot_sweep(table).legends[0].get_texts()]
    assert labels[:2] == ["δ = t$^{-1}$", "δ = 0.5*t$^{-2}$"]
    assert labels[2:5] == ["δ: schedule #3", "δ: schedule #4", "δ: schedule #5"]  # The last would repeat the first.
