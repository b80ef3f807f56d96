import csv
import re
from html import unescape

import matplotlib
import numpy as np
import pandas as pd
import pytest

import regretlab as rl
from regretlab.analysis.sweeps.table import finished
from regretlab.reporting import cost_section, delta_sections
from regretlab.reporting.chart import Series, chart
from regretlab.reporting.game_summary import summary_html
from regretlab.reporting.sweep_page import overview, sections, terminal_summary
from regretlab.reporting.tables import write_csv

LINE = rl.Box(1)
HOSTILE = "=1+1 <script>alert('$\\frac{$')</script>"


def play_all(*arguments, **axes):
    return rl.sweep(*arguments, **axes, workers=1)


def texts(page):
    return [unescape(text) for text in re.findall(r">([^<>]+)<", page)]


def test_a_games_page(tmp_path):
    game = rl.play(rl.FTRL(LINE, eta=0.1), rl.losses.Linear([[0.1]] * 100))
    settings = dict(matplotlib.rcParams)
    page = rl.write_report(game, tmp_path / "new" / "game.html").read_text(encoding="utf-8")
    assert dict(matplotlib.rcParams) == settings
    assert "5.05" in texts(page) and re.search(r'<tr class="violated">\s*<td>theorem-7<', page)
    assert [link[:22] for link in re.findall(r'(?:src|href)="([^"]*)"', page)] == ["data:image/png;base64,"]
    folder = tmp_path / "new" / "game-files"
    pdf = (folder / "game.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert (folder / "game.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv(folder / "curve.csv").regret.iloc[-1] == pytest.approx(5.05)


def test_a_summary_is_escaped_and_survives_a_missing_comparator():
    game = rl.play(type("<b>", (rl.IOL,), {})(rl.Space(1), eta=lambda t: 1.0), rl.losses.Linear([[1], [1]]))
    html = summary_html(game)
    assert "&lt;b&gt;" in html and "η = 1" in html and "unknown: " in html and "2" in texts(html)


def test_a_game_with_no_best_fixed_point_has_a_page(tmp_path):
    game = rl.play(rl.IOL(rl.Space(1), eta=0.5), rl.losses.Linear([[1]] * 3))
    assert "unbounded below" in rl.write_report(game, tmp_path / "game.html").read_text(encoding="utf-8")


def test_users_text_stays_text(tmp_path):
    def failing(T):
        raise ValueError(HOSTILE)

    with pytest.warns(RuntimeWarning):
        table = play_all({HOSTILE: rl.FTL(LINE), "b": failing}, rl.adversaries.Alternating(), [4, 8])
    page = rl.write_report(table, tmp_path / "sweep.html", title=HOSTILE).read_text(encoding="utf-8")
    assert "<script" not in page
    assert {HOSTILE, f"ValueError: {HOSTILE}"} <= set(texts(page))
    assert re.search(r"failed[^.<]*: 2\.", page)
    for name in ("cells", "rates"):
        assert pd.read_csv(tmp_path / "sweep-files" / f"{name}.csv").learner[0] == f"'{HOSTILE}"


def test_no_csv_text_is_a_formula(tmp_path):
    cells = ["=A1", "+1", "-1", "@x", "\t=A1", "a\r=A1", "plain"]
    write_csv(pd.DataFrame({"=text": cells, "number": -1.5}), tmp_path / "table.csv")
    with open(tmp_path / "table.csv", newline="") as file:
        rows = list(csv.reader(file))
    assert [row[0] for row in rows] == ["'=text", "'=A1", "'+1", "'-1", "'@x", "'\t=A1", "a\r=A1", "plain"]
    assert rows[1][1] == "-1.5"


@pytest.fixture(scope="module")
def costs():
    """Made-up numbers on a real table. The exact regret is 100, for 1,000 iterations."""
    table = play_all(
        rl.IOL(rl.Ball(2)), rl.adversaries.Classification(), 5, deltas=[0, 1e-3, 1e-2, 0.1, 1], seeds=[0, 1]
    )
    numbers = {"regret": [100, 100, 104, 106, 150], "iterations": [1000, 600, 400, 200, 100]}
    return table.assign(**{name: np.repeat(values, 2) for name, values in numbers.items()})


def test_the_cheapest_schedule_follows_the_data(costs):
    def cheapest(table):
        return cost_section.cheapest(cost_section.costs(finished(table)))

    best = cheapest(costs).iloc[0]
    assert (best.delta, best.iterations_saved) == ("0.01", 0.6)
    (finding,) = cost_section.cost(finished(costs)).findings
    assert "IOL" in finding and "exact 100: auto with δ = 0.01." in finding
    assert cheapest(costs.replace({"regret": {106: 105}})).delta.item() == "0.1"
    assert cheapest(costs.assign(regret=costs.regret - 200)).delta.item() == "0.01"
    # A mean over the seeds that happened to finish is not comparable.
    assert cheapest(costs.drop(index=5)).delta.item() == "0.001"
    assert cheapest(costs.query("delta != '0'")).empty


def test_a_violation_is_said_first(costs):
    assert "No game violates" in overview(costs)
    broken = costs.assign(verified=costs.index != 3)
    assert "violate a proved bound: 1." in overview(broken)
    assert sections(broken)[0].tables[""].delta.tolist() == ["0.001"]


def test_laziness_stabilises_the_leader():
    # The leader's slope is 1/2, so standing at 0 has a gap of 1/2, while exact play jumps by 2 a round.
    table = play_all(rl.FTL(LINE), rl.adversaries.Alternating(), 100, deltas=[0, 0.01, 0.6], spends="lazy")
    assert re.search(r"halved.*δ = 0\.6 .*0\.5.*99\.5", delta_sections.stabilising(table).findings[0])
    assert "no δ tried halves" in delta_sections.stabilising(table[:2]).findings[0]


@pytest.fixture(scope="module")
def crossed():
    learners = [rl.RDA(rl.Box(2), penalty=rl.L1(0.1)), rl.IOL(rl.Box(2))]
    return play_all(
        learners, rl.adversaries.Regression(), [4, 8], deltas=[0, 0.1, rl.Power(1, -1)], spends=[None, "lazy"]
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_part_of_a_table_has_a_report(crossed, seed):
    part = crossed.sample(1 + 7 * seed, random_state=seed)
    found = sections(part)
    names = [one.name for section in found for one in section.illustrations]
    assert len(set(names)) == len(names) and found[-1].title == "Results"
    assert "nan" not in " ".join([terminal_summary(part), *(line for section in found for line in section.findings)])


def test_a_table_read_back_from_csv_says_the_same(costs, tmp_path):
    write_csv(costs, tmp_path / "cells.csv")
    again = sections(pd.read_csv(tmp_path / "cells.csv", dtype={"delta": str}))
    assert [section.findings for section in again] == [section.findings for section in sections(costs)]


def test_a_label_that_pandas_reads_as_missing_keeps_its_fit(tmp_path):
    write_csv(play_all({"None": rl.FTL(LINE)}, rl.adversaries.Alternating(), [4, 8]), tmp_path / "cells.csv")
    assert rl.fit_rates(pd.read_csv(tmp_path / "cells.csv")).exponent.notna().any()


def test_slow_growth_is_drawn_on_two_logarithmic_axes():
    table = play_all(lambda T: rl.FTRL(LINE, eta=T**-0.5), rl.adversaries.Alternating(), [64, 256, 1024])
    axes = next(one for one in sections(table)[0].illustrations if one.name == "stability").figure.axes[0]
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")


def test_a_sweep_where_everything_failed_has_a_page(tmp_path):
    with pytest.warns(RuntimeWarning):
        table = play_all(rl.FTL(LINE), rl.losses.Linear([[1, 2]]))
    assert "dimension 2" in rl.write_report(table, tmp_path / "page.html").read_text(encoding="utf-8")
    assert "failed" in terminal_summary(table)


@pytest.mark.parametrize("values", [[1, 2], [1e-9, 1], [0, 1e-3, 5], [-300, 0.1, 4000], [0, 0]])
def test_every_point_is_inside_its_chart(values):
    (axes,) = chart([Series("a", values, values)], "x", "y").axes
    for low, high in (axes.get_xlim(), axes.get_ylim()):
        assert low < min(values) and max(values) < high


def test_bad_sources_and_paths_are_refused(tmp_path, costs):
    for source, path, message in [
        ([], "a.html", "not a list"),
        (pd.DataFrame(), "a.html", "no column"),
        (costs, "", "folder"),
    ]:
        with pytest.raises(rl.InputError, match=message):
            rl.write_report(source, tmp_path / path)
    assert not list(tmp_path.iterdir())
