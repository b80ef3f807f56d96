"""`regretlab audit`."""

import json
from contextlib import redirect_stdout
from io import StringIO

import pytest
from pytest import approx

import regretlab as rl
from regretlab.analysis.bounds import Bound, all_bounds, catalogue
from regretlab.cli import main
from regretlab.papers import audit
from regretlab.papers.claims import CLAIMS, REMARKS
from regretlab.papers.counterexamples import COUNTEREXAMPLES

# From closed forms, or from a plain NumPy loop of the algorithm.
SIDES = {
    "theorem-7": (5.05, 8**0.5),
    "theorem-8": (60.5, 6.60517),
    "eq-28": (11, 2),
    "eq-29": (11, 6.60517),
    "eq-30": (1.395, 0),
    "theorem-9": (338.537, 20),
    "eq-33": (1, 0.02 + 0.5**0.5),
    "eq-38": (0.9, 0.5),
    "eq-39": (101, 25 + 50**0.5),
    "eq-45": (29.1828, 0),
    "eq-62": (4 - 4 * 0.0051**0.5, 3.61),
    "eq-63": (1000, 73.0199),
    "section-8.3-regret": (1000, 73.0199 + 100 + 1000 * 0.0102**0.5),
    "eq-65": (2000, 210 + 11020 * 0.0102**0.5),
    "eq-65-tuned": (5050, 400),
    "post-mixed-is-ftrl": (0.5**0.5, 0),
    "post-ftrl-argmin": (4, 1),
    "post-ftrl-table": (0, -0.25),
}


@pytest.fixture(scope="module")
def rows():
    with redirect_stdout(StringIO()) as text:
        assert main(["audit", "--json"]) == 0
    return {row["name"]: row for row in json.loads(text.getvalue())}


@pytest.mark.parametrize("name", SIDES)
def test_a_counterexample_gives_its_known_sides(rows, name):
    found = rows[name]["counterexample"]
    assert (found["measured"], found["bound"]) == approx(SIDES[name], rel=2e-5, abs=1e-12)


def test_exactly_the_statements_with_an_erratum_are_false(rows):
    remarked = {remark.name for remark in REMARKS}
    for bound in (*all_bounds(), *CLAIMS):
        row = rows[bound.name]
        if bound.name in remarked:
            continue
        assert row["verdict"] == ("false" if bound.erratum else "holds"), row
        assert row["games"] > row["inconclusive"]
        assert bool(row["counterexample"]) == bool(bound.erratum)
        if not bound.erratum:
            assert (row["ratio"] or 0) <= 1 + 1e-6 and (row["tightness"] or 0) <= 1 + 1e-6, row


def test_the_proved_bounds_are_nearly_attained(rows):
    for name in ("A-regret", "B-regret", "C-regret", "A-step", "B-step", "C-step"):
        assert rows[name]["ratio"] > 0.95 and rows[name]["tightness"] > 0.95


def test_a_remark_names_a_bound_that_was_run(rows):
    for remark in REMARKS[:-1]:
        assert rows[remark.name]["reason"] and rows[rows[remark.name]["instead"]]["games"]


def test_the_intermediate_point_of_the_remark_does_not_exist():
    learner = rl.MirrorDescent(rl.Simplex(2), eta=1, regularizer=rl.LogBarrier(), two_step=True)
    with pytest.raises(rl.UnboundedError):
        rl.play(learner, rl.losses.Linear([[-3, 0]]))


@pytest.fixture
def one_game(monkeypatch):
    monkeypatch.setattr(audit, "suite", lambda seed: [])
    monkeypatch.setattr(audit, "tightness", lambda names: {})
    monkeypatch.setattr(audit, "COUNTEREXAMPLES", COUNTEREXAMPLES[:1])


def test_a_false_printed_bound_is_shown_and_is_no_failure(one_game, capsys):
    assert main(["audit"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert ["theorem-7", "printed", "1", "1.78544", "false"] in map(str.split, lines)
    assert ["theorem-9", "printed", "untested"] in map(str.split, lines)
    assert any("5.05 > 2.82843" in line and "A-regret" in line for line in lines)


def test_a_proved_bound_that_fails_sets_the_exit_code(one_game, monkeypatch, capsys):
    wrong = Bound("wrong", "regret", lambda f: 1, source="proved", statement="1")
    monkeypatch.setattr(catalogue, "PROVED", (*catalogue.PROVED, wrong))
    assert main(["audit"]) == 1
    assert "wrong: 5.05 > 1" in capsys.readouterr().out
