import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regretlab as rl
from regretlab.analysis.sweeps import measure
from regretlab.analysis.sweeps.running import run
from regretlab.cli import main
from regretlab.convex.errors import no_accuracy_warnings
from regretlab.papers import experiments
from regretlab.reporting import report
from regretlab.studyfile import read_study

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = "rounds = [4, 8]\n[learners.iol]\n[adversaries.alternating]\n"


@pytest.fixture
def figures(monkeypatch):
    """The figures of a report by name, kept in memory since drawing them is slow."""
    kept = {}
    monkeypatch.setattr(report, "_export", lambda one, folder: kept.update({one.name: one.figure}))
    return kept


def regret_fits(experiment, horizons):
    grids = [grid for grid in experiments.lower_bounds(horizons) if grid["experiment"] == experiment]
    table = run(grids, workers=1, cluster=None, cache=None)
    assert table.verified.all()
    return rl.fit_rates(table).query("quantity == 'regret'")


def test_the_lower_bounds_are_attained_at_full_size():
    horizons = experiments.HORIZONS[::3]
    assert horizons == [2**13, 2**16, 2**19]
    fits = regret_fits(experiments.HARM, horizons)
    assert fits.theory.tolist() == [1, 0.75, 0.75, 0.75]
    assert fits.exponent.tolist() == pytest.approx([1, 0.75, 0.75, 0.75], abs=0.05)


def test_the_same_losses_do_no_such_harm_to_exact_updates():
    fits = regret_fits(experiments.CONTROL, experiments.HORIZONS[:3])
    assert (fits.exponent <= 0.55).all() and fits.p.tolist() == [np.inf] * 4


def test_the_quick_study_draws_every_figure(tmp_path, monkeypatch, capsys, figures):
    monkeypatch.chdir(tmp_path)
    assert main(["study", "--quick", "--workers", "1"]) == 0
    assert "No game violates" in capsys.readouterr().out
    assert {re.sub(r"-\d+$", "", name) for name in figures} == {
        *("regret", "forward-regret", "stability", "exponents", "gaps", "cost"),
        *("stability-delta", "regret-delta", "sparsity"),
    }
    legend = [text.get_text().split(",")[0] for text in figures["exponents"].legends[0].texts]
    assert legend == ["IOL", "IOL", "FTRL", "RDA", "95% interval", "theory"]
    cells = pd.read_csv("regretlab-study/report-files/cells.csv")
    assert (cells.largest_gap <= cells.mean_delta)[cells.experiment == "gaps"].all()
    truncated = cells.query("adversary == 'drifting logistic'").set_index(["solver", "budget", "delta"]).regret
    for solver in ("frank-wolfe", "clarabel"):
        assert truncated[solver, "1", "0"] > 1.1 * truncated["clarabel", "none", "0"]
    assert "The cheapest settings" in Path("regretlab-study/report.html").read_text(encoding="utf-8")


def test_a_study_file_is_the_sweep_that_it_reads_as():
    title, axes = read_study(EXAMPLES / "study.toml")
    table = rl.sweep(**axes | {"rounds": 64}, workers=1)
    learners = [rl.FTRL(rl.Box(1), eta=1 / 8), rl.RDA(rl.Box(1), beta=lambda t: t**0.5)]
    deltas = [0, 1, lambda t: t**-0.5, lambda t: 1 / t]
    oracles = [rl.Oracle(delta=delta, spend="adversarial") for delta in deltas]
    games = [rl.play(learner, rl.adversaries.Alternating(), 64, oracle) for learner in learners for oracle in oracles]
    assert title.startswith("FTRL") and table.regret.tolist() == pytest.approx([game.regret for game in games])


def test_a_study_file_takes_budgets(tmp_path):
    top = 'rounds = 10\ndim = 2\nsolvers = "frank-wolfe"\ndeltas = 1e-6\ndomain = "box"\n'
    top += 'iterations = [1, "t", "sqrt(T)", "none"]\n'
    (tmp_path / "s.toml").write_text(top + "[learners.iol]\neta = 5\n[adversaries.regression]")
    table = rl.sweep(**read_study(tmp_path / "s.toml")[1], workers=1)
    oracles = [rl.Oracle("frank-wolfe", 1e-6, iterations=budget) for budget in (1, lambda t: t, 3, None)]
    with no_accuracy_warnings():
        games = [rl.play(rl.IOL(rl.Box(2), eta=5), rl.adversaries.Regression(), 10, oracle) for oracle in oracles]
    assert table.budget.tolist() == ["1", "t", "sqrt(T)", "none"] and table.regret.nunique() == 4
    assert table.regret.tolist() == pytest.approx([game.regret for game in games])


def test_a_study_file_says_what_a_market_holds(tmp_path):
    (tmp_path / "data.csv").write_text("A,B\n100,20\n110,19\n99,22.8\nSource: ours\n")
    text = '[learners.iol]\n[adversaries.market]\nfile = "data.csv"\nloss = "log-wealth"\nskip-footer = 1\n'
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(rl.InputError, match="price levels"):
        read_study(tmp_path / "s.toml")
    (tmp_path / "s.toml").write_text(text + "prices = true")
    losses = read_study(tmp_path / "s.toml")[1]["adversaries"]["market"]
    np.testing.assert_allclose(losses.X, [[1.1, 0.95], [0.9, 1.2]])


def test_a_study_file_can_play_data(tmp_path):
    (tmp_path / "data.csv").write_text("Year 2024\na\tb\ty\n1,000\t0\t1\n0\t1\t2\n1\t1\t0\n")
    text = 'deltas = "1/T"\nspends = "lazy"\n[learners.iol]\neta = "1/T"\n[adversaries.mine]\n'
    text += 'skip = 1\nheader = true\ndelimiter = "tab"\ndecimal = ","\nformat = "csv"\n'
    (tmp_path / "s.toml").write_text(text + 'file = "data.csv"\nloss = "squared"\ntarget = "y"')
    table = rl.sweep(**read_study(tmp_path / "s.toml")[1], workers=1)
    losses = rl.losses.Squared([[1, 0], [0, 1], [1, 1]], [1, 2, 0])
    game = rl.play(rl.IOL(rl.Ball(2), eta=1 / 3), losses, oracle=rl.Oracle(delta=1 / 3, spend="lazy"))
    assert table.regret.tolist() == pytest.approx([game.regret])


def test_the_command_resumes_and_its_exit_code_tells(tmp_path, monkeypatch, capsys, figures):
    monkeypatch.chdir(tmp_path)

    def sweep(text):
        Path("s.toml").write_text(text)
        return main(["sweep", "s.toml", "--workers", "1"]), capsys.readouterr().out

    assert sweep(SMALL)[0] == 0 and Path("regretlab-sweep-s/report.html").exists()
    assert re.search(r"kept.*: 2\.", sweep(SMALL.replace("8]", "8, 16]"))[1])
    assert "kept" not in sweep(SMALL.replace("iol]", "iol]\neta = 0.3"))[1]
    code, out = sweep('spends = "adversarial"\n' + SMALL + "[adversaries.best-response]")
    assert code == 2 and "Games played: 2," in out and "left out: 2." in out
    broken = rl.Report((rl.Check("A-regret", "proved", "regret", "violated"),))
    monkeypatch.setattr(measure, "verify", lambda game, conjectures: broken)
    assert sweep("seeds = 9\n" + SMALL)[0] == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rounds = [4", "s.toml: Unclosed"),
        ("delta = 1\n" + SMALL, "Did you mean 'deltas'"),
        (SMALL.replace("rounds = [4, 8]", ""), "rounds is missing"),
        (SMALL.replace("4, 8", "0"), "rounds must be"),
        (SMALL + "deltas = [1]", "top of the file"),
        (SMALL + "period = 3", r"\[adversaries.alternating\]: an option must be one of lipschitz"),
        (SMALL + 'lipschitz = "big"', "lipschitz must be"),
        (SMALL.replace("iol]", "mine]"), r"\[learners.mine\]: the algorithm must be"),
        (SMALL.replace("iol]", "iol]\nbeta = 1"), "no option beta"),
        (SMALL.replace("iol]", 'ftrl]\nlinearize = "false"'), "true or false"),
        (SMALL.replace("[learners.iol]", 'learners = ["iol"]'), r"\[learners.NAME\]"),
        (SMALL + 'file = "a.csv"\nStandardize = "no"', "true or false"),
        (SMALL.replace("iol]", "iol]\neta = true"), "not a switch"),
        ("Rounds = 2\n" + SMALL, "two spellings"),
        ("deltas = [1, 1]\n" + SMALL, "twice"),
        (SMALL + "iterations = [1]", "top of the file"),
        ("iterations = [2, 2]\n" + SMALL, "iterations has an entry twice"),
        ("iterations = 2.5\n" + SMALL, "whole number"),
        ('iterations = "T/8"\n' + SMALL, "iterations must be from 1"),
        ('iterations = "many"\n' + SMALL, "cannot read the schedule"),
        ('deltas = ["-1/t"]\n' + SMALL, "non-negative"),
        ("deltas = [\"open('ran', 'w')\"]\n" + SMALL, "cannot read the schedule"),
        (SMALL + 'file = "a.csv"\nloss = "code.py:loss"', "loss must be one of"),
    ],
)
def test_a_bad_study_file_is_refused_before_any_game(tmp_path, monkeypatch, capsys, text, message):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text(text)
    assert main(["sweep", "s.toml"]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert [file.name for file in tmp_path.iterdir()] == ["s.toml"]


def test_the_entropy_trap(capsys):
    game = runpy.run_path(EXAMPLES / "entropy_trap.py")["game"]
    exact, trapped = capsys.readouterr().out.splitlines()
    assert "regret 70.1," in exact and "regret 6069.6," in trapped
    assert game.gaps.sum() < 3e-9 and rl.verify(game).ok


def test_spending_hurts_more_than_a_solver_does(capsys):
    runpy.run_path(EXAMPLES / "approximate_updates.py")
    rows = [line.rsplit(maxsplit=4) for line in capsys.readouterr().out.splitlines()[1:]]
    regrets = {row[0]: float(row[1]) for row in rows}
    assert regrets["spent adversarially"] > 10 * max(regrets["exact"], regrets["SCS"], regrets["Clarabel"])
    assert {row[-1] for row in rows} == {"hold"}
