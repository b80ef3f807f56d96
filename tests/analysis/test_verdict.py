from dataclasses import replace

import numpy as np
import pytest

import regretlab as rl
from regretlab.analysis.bounds.verdict import regret_words

LINE = rl.Box(1)
SLOPES = rl.losses.Linear([[1]] * 16)
LAZY = rl.Oracle(delta=1e-4, spend="lazy")


def test_the_report_opens_with_the_regret_its_guarantee_and_deltas_part():
    # Bound A is 1/(2η) + ηT/2 = 4, plus √(2δ) for each of the 15 inexact points that were played.
    game = rl.play(rl.FTRL(LINE, eta=0.25), SLOPES, oracle=LAZY)
    report = rl.verify(game)
    assert report.due_to_delta == pytest.approx(np.sqrt(2 * game.gaps[:-1]).sum())
    assert report.guarantee.bound == pytest.approx(4 + report.due_to_delta)
    due = report.due_to_delta
    assert str(report).splitlines()[0] == (
        f"The regret is {game.regret:.4g}, and its guarantee is {4 + due:.4g} (A-regret), "
        f"of which {due:.4g} ({due / (4 + due):.1%}) is due to δ."
    )
    assert report._repr_html_().startswith(f"<p>{report.verdict}")


def test_a_poor_start_is_not_charged_to_delta():
    game = rl.play(rl.FTRL(LINE, eta=0.25, start=[1]), SLOPES, oracle=LAZY)
    assert rl.verify(game).due_to_delta == pytest.approx(np.sqrt(2 * game.gaps[:-1]).sum())


def test_a_batched_learners_part_is_the_inner_ones_times_the_size():
    game = rl.play(rl.Batched(rl.FTRL(LINE, eta=0.25), 4), SLOPES, oracle=LAZY)
    assert rl.verify(game).due_to_delta == pytest.approx(4 * np.sqrt(2 * game.gaps[3:12:4]).sum())


@pytest.mark.parametrize(
    "learner",
    [rl.IOL(rl.Ball(2)), rl.RDA(rl.Ball(2)), rl.AdaGrad(rl.Ball(2)), rl.Exp3(rl.Simplex(2)), rl.Ader(rl.Ball(2))],
    ids=lambda learner: type(learner).__name__,
)
def test_deltas_part_is_the_term_for_errors(learner):
    report = rl.verify(rl.play(learner, rl.adversaries.SwitchingExperts(), 20, LAZY))
    assert report.due_to_delta == pytest.approx(report.guarantee.terms.error) and report.due_to_delta > 0
    assert ("in expectation" in report.verdict) == isinstance(learner, rl.Exp3)


def test_the_verdict_says_what_is_missing_or_wrong():
    assert rl.verify(rl.play(rl.IOL(rl.Space(1), eta=1), SLOPES)).verdict.startswith("The regret is unknown")
    assert rl.verify(rl.play(rl.FTL(LINE), SLOPES)).verdict == "The regret is 1, and no proved guarantee applies."
    game = rl.play(rl.IOL(LINE, eta=0.25), SLOPES)
    assert "VIOLATED: path-regret, C-regret" in rl.verify(replace(game, losses=game.losses + 1)).verdict
    assert regret_words(2.0, 0.5).endswith("between 2 and 2.5") and regret_words(2.0, np.inf).endswith("at least 2")


def test_each_row_says_what_it_bounds():
    game = rl.play(rl.MirrorDescent(LINE, eta=lambda t: 0.25), SLOPES)
    quantities = {"span": rl.IntervalRegret(2, 5), "drift": rl.DynamicRegret(1), "moves": rl.SwitchingRegret(2)}
    report = rl.verify(game, [rl.Bound(name, quantity, lambda f: 99) for name, quantity in quantities.items()])
    rows = {line.split()[0]: line for line in reversed(str(report).splitlines()) if line}
    for name, words in {
        "C-stability": "the length of the path",
        "C-step": "the length of each step",
        "path-regret": "the regret, in hindsight",
        "C-dynamic": "against a moving point",
        "span": "in rounds 2 to 5",
        "drift": "a path of length 1",
        "moves": "2 times the path's length",
    }.items():
        assert words in rows[name]
    assert not any("_" in check.about or not check.about for check in report) and "<function" not in str(report)


def test_a_users_proved_bound_can_be_the_guarantee():
    game = rl.play(rl.FTL(LINE), SLOPES, oracle=LAZY)
    mine = rl.Bound("mine", "regret", lambda f: 2 + f.sum(f.gap), source="proved")
    assert rl.verify(game, [mine]).due_to_delta == pytest.approx(game.gaps.sum())
    assert game.plot(conjectures=[mine]).axes[0].lines[0].get_ydata()[-1] == pytest.approx(2 + game.gaps.sum())
