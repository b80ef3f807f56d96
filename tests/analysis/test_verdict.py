from dataclasses import replace

import numpy as np
import pytest

import regretlab as rl
from regretlab.analysis.bounds.terms import Terms
from regretlab.analysis.bounds.verdict import regret_words
from regretlab.games.comparator import Comparator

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


def test_a_worst_case_opens_with_a_sentence_and_words_its_rows_as_verify_does():
    # With η = 1/2, gradient descent's worst regret in 4 rounds is 1/(2η) + ηT/2 = 2.
    low = rl.Bound("low", "regret", lambda f: 1.9, anytime=False)
    worst = rl.worst_case(rl.MirrorDescent(rl.AnySet(1), eta=lambda t: 0.5), 4, conjectures=[low])
    verdict, title, grid, *_ = str(worst).split("\n\n")
    assert verdict == worst.verdict and verdict.startswith("In the worst case the regret is 2: a replay reaches 1.999")
    assert verdict.endswith("no game exceeds 2.00001; the replay refutes low.")
    assert title.endswith("4 rounds in any set of diameter 1; η = 0.5; exact updates")
    rows, report = {line.split()[0]: line for line in grid.splitlines()}, rl.verify(worst.replay(), [low])
    assert all(f" {report[name].about} " in rows[name] for name in ("low", "C-regret", "path-regret"))
    assert "<function" not in f"{worst} {worst!r} {worst.proof()}"


def test_a_mean_over_seeds_opens_with_a_sentence():
    arms = rl.adversaries.SwitchingExperts()
    games = [rl.play(rl.Exp3(rl.Simplex(2), eta=0.25, seed=seed), arms, 20, LAZY) for seed in range(4)]
    report = rl.expected(games.__getitem__, 4).report
    regrets = np.array([game.regret for game in games])
    # The bound is ln(d)/η + ηdT/2, plus d√(ηδ/2) for each inexact point that was played.
    due = np.mean([2 * np.sqrt(0.25 * game.gaps[:-1] / 2).sum() for game in games])
    bound = np.log(2) / 0.25 + 5 + due
    assert report.due_to_delta == pytest.approx(due)
    assert str(report).splitlines()[0] == (
        f"The expected regret is {regrets.mean():.4g} ± {regrets.std(ddof=1) / 2:.2g}, and its guarantee in "
        f"expectation is {bound:.4g} (exp3-regret), of which {due:.4g} ({due / bound:.1%}) is due to δ."
    )


def test_a_poor_comparator_withholds_a_verdict_on_the_mean_too():
    game = rl.play(rl.IOL(LINE, eta=0.5), SLOPES)  # Its regret is 1 + 1/2.
    vars(game)["_best"] = Comparator(game.comparator, game.comparator_loss, 100.0)
    bounds = [rl.Bound(f"{limit}", "regret", lambda f, limit=limit: limit) for limit in (1, 3, 102)]
    report = rl.expected(lambda seed: game, 2, conjectures=bounds, confidence=0.9999).report
    assert [report[bound.name].status for bound in bounds] == ["violated", "inconclusive", "holds"]
    assert report.verdict.endswith("or up to 100 more, and no proved guarantee in expectation applies.")
    assert "at 99.99% confidence" in report.title


@pytest.mark.parametrize(
    "judge",
    [
        lambda bound: rl.expected(lambda seed: rl.play(rl.IOL(LINE), SLOPES), 2, conjectures=[bound]),
        lambda bound: rl.search(rl.IOL(LINE), 4, bound=bound),
        lambda bound: rl.worst_case(rl.IOL(rl.AnySet(1)), 2, conjectures=[bound]).bounds,
    ],
)
def test_a_faulty_formula_is_explained_wherever_it_is_read(judge):
    with pytest.raises(rl.InputError, match=r"'typo' failed.*Lip"):
        judge(rl.Bound("typo", "regret", lambda f: f.Lip))


@pytest.mark.parametrize("quantity", ["regret", "stability"])
def test_a_conjecture_in_terms_is_confirmed_by_their_sum(quantity):
    mine = rl.Bound("mine", quantity, lambda f: Terms(comparator=1.0, stability=f.sum(f.eta)))
    worst = rl.worst_case(rl.MirrorDescent(rl.AnySet(1), eta=0.5), 4, quantity=quantity, conjectures=[mine])
    assert worst.bounds["mine"].status == "confirmed" and "≤ 3 at round 4" in worst.bounds["mine"].reason


def test_a_search_reads_a_bound_as_verify_does_where_the_regularizer_is_infinite():
    found = rl.search(rl.FTRL(rl.Simplex(2), eta=0.5, regularizer=rl.LogBarrier()), 5, bound="A-regret", trials=4)
    assert found.bound == pytest.approx(rl.verify(found.game)["A-regret"].bound)
