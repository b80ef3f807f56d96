"""A learner that returns its own points has no certified error, which must not be shown as an error of 0."""

import json

import numpy as np
import pytest
from matplotlib.figure import Figure

import regretlab as rl
from regretlab import outcome
from regretlab.readers import read
from regretlab.reporting.game_summary import summary
from regretlab.reporting.sweep_page import sections, terminal_summary

LINE, SLOPES = rl.Box(1), rl.losses.Linear([[1], [-1], [1], [1]] * 4)
SPENDER = rl.Oracle(delta=0.01, spend="random")


class Halving(rl.Learner):
    def pose(self, round):
        return round.point / 2 - round.gradient / 4


@pytest.mark.parametrize("oracle", [None, SPENDER])
def test_no_view_of_the_game_shows_a_gap(oracle, tmp_path):
    game = rl.play(Halving(LINE), SLOPES, oracle=oracle)
    assert summary(game)["largest gap"] == "no subproblem posed"
    assert repr(game).endswith("no subproblem posed>")
    assert game.plot().get_suptitle().endswith("no subproblem posed")
    errors = game.plot(Figure().subplots(1, 3)).axes[2]
    assert [text.get_text() for text in errors.texts] == ["no subproblem posed"] and not errors.lines

    np.save(tmp_path / "slopes.npy", SLOPES.X)
    data, report = read(tmp_path / "slopes.npy"), rl.verify(game)
    assert "largest gap      no subproblem posed\n" in outcome.as_text(game, report, data)
    assert json.loads(outcome.as_json(game, report, data, False))["largest_gap"] is None


def test_a_learner_that_sometimes_poses_is_measured_on_those_rounds():
    learner = rl.Batched(rl.IOL(LINE, eta=0.1), size=4)
    game = rl.play(learner, SLOPES, oracle=SPENDER)
    assert np.flatnonzero(game.posed).tolist() == [3, 7, 11, 15]
    assert summary(game)["largest gap"].endswith("; no subproblem posed in 12 of 16 rounds")
    assert [text.get_text() for text in game.plot().axes[2].texts] == ["no subproblem posed in 12 rounds"]
    table = rl.sweep(learner, SLOPES, deltas=0.01, spends="random", workers=1, cache=None)
    assert table.mean_gap.item() == pytest.approx(0.01, rel=0.05)


def test_a_sweep_draws_no_conclusion_about_delta_from_it(tmp_path):
    learners, deltas = {"own": Halving(LINE), "posing": rl.IOL(LINE, eta=0.1)}, [0, 0.01, rl.Power(1, -1)]
    for _ in ("played", "from the cache"):
        table = rl.sweep(learners, SLOPES, [8, 16], deltas=deltas, spends="lazy", workers=1, cache=tmp_path)
        for column in ("mean_gap", "largest_gap"):
            assert table[column].isna().tolist() == [True] * 6 + [False] * 6
    assert "no subproblem posed, in which δ and the solver play no part: 6 (own)." in terminal_summary(table)

    alone = sections(table[:6])
    assert [section.title for section in alone] == ["Growth with the horizon", "Results"]
    assert "exact updates" not in " ".join(alone[0].findings)
    about_delta, without_it = (
        [(section.title, section.findings) for section in sections(rows)[1:-1]] for rows in (table, table[6:])
    )
    assert about_delta == without_it and len(about_delta) == 3
