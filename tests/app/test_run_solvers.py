"""`regretlab run` with a budget, and on iterates that were made elsewhere."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regretlab as rl
from regretlab.cli import main

ROUNDS = 6
GAME = "run data.csv --target y --loss squared --domain space"
DESCENT = f"{GAME} --algorithm mirror-descent --eta 0.1"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


def descent(dim, eta=0.1):
    """Write the data. Return gradient descent's iterates on it, and its gradients."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(ROUNDS, dim)), rng.normal(size=ROUNDS)
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("data.csv", index=False)
    W, G = [np.zeros(dim)], []
    for x, target in zip(X, y, strict=True):
        G.append((x @ W[-1] - target) * x)
        W.append(W[-1] - eta * G[-1])
    return np.array(W), np.array(G)


def frame(**options):
    return lambda path, W: pd.DataFrame(W).to_csv(path, **options)


WRITERS = {
    "spaces.txt": np.savetxt,
    "compressed.txt.gz": np.savetxt,
    "short-numbers.csv": lambda path, W: np.savetxt(path, W, "%.17g", delimiter=","),
    "titled.txt": lambda path, W: np.savetxt(path, W, header="my own run"),
    "array.npy": lambda path, W: np.save(path, W.squeeze()),
    "frame.parquet": lambda path, W: pd.DataFrame(W).add_prefix("w").to_parquet(path),
    "default.csv": frame(),
    "no-index.csv": frame(index=False),
    "no-header.csv": frame(header=False),
    "bare.tsv": frame(header=False, index=False, sep="\t"),
    "named-index.csv": frame(index_label="t"),
    "semicolons.csv": frame(sep=";", decimal=","),
    "names.csv": lambda path, W: pd.DataFrame(W).add_prefix("w").to_csv(path, index=False, sep=";"),
}


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("name", WRITERS)
def test_iterates_are_read_as_people_save_them(cli, name, dim):
    W, _ = descent(dim)
    WRITERS[name](name, W)
    code, out, err = cli(f"{DESCENT} --iterates {name} --json --save game.zip")
    result = json.loads(out)
    assert (code, err, result["solver_seconds"]) == (0, "", None) and result["largest_gap"] < 1e-12
    np.testing.assert_array_equal(rl.load("game.zip").iterates, W)


def test_a_wrong_rate_is_measured_and_misses_a_claimed_delta(cli):
    W, G = descent(3, eta=0.15)
    np.save("w.npy", W)
    code, out, err = cli(f"{DESCENT} --iterates w.npy --json")
    assert (code, err) == (0, "")
    assert json.loads(out)["largest_gap"] == pytest.approx(np.sum((0.05 * G) ** 2, axis=1).max() / 2)
    assert "6 of 6 updates were not certified" in cli(f"{DESCENT} --iterates w.npy --delta 1e-12")[2]


def test_the_summary_says_what_was_read(cli):
    pd.DataFrame(descent(2)[0]).to_csv("w.csv")
    out = cli(f"{DESCENT} --iterates w.csv --rounds 3")[1]
    assert "the first 4 of 7 rows of CSV, below '', '0', '1'; column 1 is an index" in out
    assert "unknown in the solver" in out


@pytest.mark.parametrize(
    ("write", "options", "cause"),
    [
        (lambda path, W: np.savetxt(path, W[1:]), "", "w.csv: the number of rows is 6, but must be 7"),
        (lambda path, W: np.savetxt(path, np.r_[W, W]), "", "rows is 14, but must be 7"),
        (lambda path, W: frame(index=False)(path, W[1:]), "", "below the header '0', '1' is 6"),
        (lambda path, W: frame()(path, W[:, :1]), "", "columns is 1, but the iterates have dimension 2"),
        (lambda path, W: np.savetxt(path, np.c_[W, W[:, 0]]), "", "columns is 3"),
        (lambda path, W: np.savetxt(path, W.T), "", "transposed"),
        (lambda path, W: np.savetxt(path, np.r_[W[:-1], [[0, np.nan]]]), "", "row 7 (line 7), column 2"),
        (lambda path, W: Path(path).write_bytes(b"\3\4-\0\0\0"), "", "it is not text; the formats are"),
        (lambda path, W: None, "", "w.csv: No such file"),
        (np.savetxt, "--domain ball:1e-6", "measuring w.csv: round 1: iterates[1] is outside the set"),
        (np.savetxt, "--solver scs --iterations 3", "leave out --solver and --iterations"),
        (np.savetxt, "--spend lazy --no-iterates", "leave out --spend and --no-iterates"),
        (np.savetxt, "--save w.csv", "cannot write w.csv"),
    ],
)
def test_bad_iterates_are_refused_in_one_line(cli, write, options, cause):
    write("w.csv", descent(2)[0])
    code, out, err = cli(f"{DESCENT} --iterates w.csv {options}")
    assert (code, out, err.count("\n")) == (2, "", 1) and cause in err


def test_a_refusal_names_no_option_of_the_data_file(cli):
    frame(sep=";", decimal=",", header=False, index=False)("w.csv", descent(1)[0])
    assert cli(f"{DESCENT} --iterates w.csv")[2].endswith("w.csv: it may be one column with decimal commas\n")


def test_a_lone_zero_that_may_be_a_name_or_the_start_is_refused(cli):
    frame(index=False)("w.csv", descent(1)[0][:5])
    assert "may be a point or the column's name" in cli(f"{DESCENT} --iterates w.csv --rounds 2")[2]


@pytest.mark.parametrize("solver", ["gradient", "osqp", "scs"])
@pytest.mark.parametrize(("budget", "most"), [("2", [2] * ROUNDS), ("t", range(1, ROUNDS + 1))])
def test_a_budget_is_kept_and_its_errors_are_measured(cli, solver, budget, most):
    descent(3)
    code, out, err = cli(f"{GAME} --algorithm iol --eta 1 --solver {solver} --iterations {budget} --json --save g.zip")
    result, game = json.loads(out), rl.load("g.zip")
    assert (code, err) == (0, "") and (game.iterations <= most).all() and game.iterations[0] == most[0]
    assert result["iterations"] == game.iterations.sum() and result["solver_seconds"] > 0

    table = pd.read_csv("data.csv").to_numpy()
    errors = []
    for x, y, last, w in zip(table[:, :-1], table[:, -1], game.iterates[:-1], game.iterates[1:], strict=True):
        miss = w - (last - (x @ last - y) / (1 + x @ x) * x)
        errors.append((miss @ miss + (x @ miss) ** 2) / 2)
    np.testing.assert_allclose(game.gaps, errors, rtol=0.01, atol=1e-8)
    assert result["largest_gap"] == game.gaps.max()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--iterations 0", "iterations must be a finite positive number"),
        ("--iterations 2.5", "whole number"),
        ("--iterations many", "cannot read the schedule"),
        ("--solver nonesuch", "solver must be one of"),
        ("--solver osqp --domain ball", "'osqp' cannot take this problem"),
    ],
)
def test_a_bad_budget_or_solver_is_refused(cli, options, cause):
    descent(2)
    code, _, err = cli(f"{DESCENT} {options}")
    assert code == 2 and cause in err
