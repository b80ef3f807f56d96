import json
import math
import re
import shlex
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

import regretlab as rl
from regretlab import specs
from regretlab.cli import COMMANDS, main
from regretlab.commands import run

LAUNCH = "from regretlab.cli import main; sys.exit(main())"
LOSSES = """
import cvxpy as cp

def halved(w, features, target, share=0.5):
    return share * cp.square(features @ w - target)

def growth(w, x):
    return -cp.log(x @ w)

def clashing(w, x, lipschitz, **more):
    return x @ w

def concave(w, x, y):
    return -cp.square(x @ w - y)
"""
# FTRL with eta = 1 on (w - y)^2 / 2 for y = 1, 2, 6 plays 0, 0.5, 1, 2.25. The best point is 3, with a loss of 7.
SMALL = "run small.csv --target y --algorithm ftrl --domain box:9 --eta 1"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("small.csv").write_text("x,y\n1,1\n1,2\n1,6\n")
    Path("labels.csv").write_text("a,b,label\n1,0.5,yes\n-1,0.25,no\n0.5,-1,no\n")
    Path("mine.py").write_text(LOSSES)
    Path("broken.py").write_text("1 / 0")
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.mark.parametrize("loss", ["squared", "huber:100", "mine.py:halved"])
def test_run_gives_the_known_numbers(cli, loss):
    code, out, err = cli(f"{SMALL} --loss {loss} --json")
    result = strict(out)
    assert (code, err, result["ok"], result["rounds"], result["interrupted"]) == (0, "", True, 3, False)
    numbers = [result[name] for name in ("regret", "forward_regret", "stability", "comparator_loss")]
    assert numbers == pytest.approx([7.125, 0.65625, 2.25, 7], abs=1e-6)
    assert any(check["bound"] is None for check in result["checks"])


def test_run_prints_saves_and_reports_the_game_of_the_library(cli):
    options = "--loss logistic --algorithm ftrl --domain ball:1 --eta 0.1 --solver scs --delta '0.1/t^2'"
    code, out, err = cli(f"run labels.csv --target label {options} --save game.zip --report page.html")
    losses = rl.losses.Logistic([[1, 0.5], [-1, 0.25], [0.5, -1]], [1, -1, -1])
    game = rl.play(rl.FTRL(rl.Ball(2), eta=0.1), losses, oracle=rl.Oracle("scs", rl.Power(0.1, -2)))
    assert (code, err) == (0, "")
    assert f"{game.regret:.9g}" in out and "'no' is -1, 'yes' is +1" in out and "A-regret" in out
    assert "  FTRL with η = 0.1\n" in out and "  δ = 0.1·t^-2, solver: scs\n" in out and "Ball(" not in out
    np.testing.assert_array_equal(rl.load("game.zip").iterates, game.iterates)
    assert "A-regret" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu", "No such command"),
        ("run small.csv", "Missing option '--loss'"),
        (f"{SMALL} --loss squared --round 2", "No such option"),
        (f"{SMALL} --loss squared --rounds two", "--rounds"),
        (f"{SMALL} --loss squared --rounds 4", "3 rows"),
        ("run absent.csv --loss linear", "absent.csv: No such file"),
        ("run . --loss linear", "directory"),
        ("run small.csv --loss squared", "--target"),
        ("run labels.csv --loss linear", "row 1 (line 2), column 'label'"),
        (f"{SMALL} --loss linear", "takes no targets"),
        (f"{SMALL} --loss logistc", "Did you mean 'logistic'"),
        (f"{SMALL} --loss hinge", "two classes"),
        (f"{SMALL} --loss squared --delta 'print(1)'", "cannot read the schedule"),
        (f"{SMALL} --loss squared --delta -1", "delta must be"),
        (f"{SMALL} --loss squared --solver mosek", "solver must be"),
        (f"{SMALL} --loss squared --beta 1", "no option beta"),
        ("run small.csv --target y --loss squared --domain space", "pass eta"),
        (f"{SMALL} --loss mine.py:absent", "no function 'absent'"),
        (f"{SMALL} --loss mine.py:clashing", "lipschitz"),
        (f"{SMALL} --loss squared --skip {10**19}", "leaves no rows"),
        (f"{SMALL} --loss squared --prices", "log-wealth"),
        ("run small.csv --loss log-wealth --prices --returns", "cannot be both"),
        ("run small.csv --loss log-wealth --prices --standardize", "--standardize would"),
        ("run small.csv --loss log-wealth --prices --rounds 3", "rows of prices"),
        (f"{SMALL} --loss mine.py:concave", "convex"),
        (f"{SMALL} --loss broken.py:loss", "ZeroDivisionError"),
        # The outputs are checked first, before the loss is even read.
        (f"{SMALL} --loss broken.py:loss --save absent/game.zip", "no folder absent"),
        (f"{SMALL} --loss broken.py:loss --report .", "not a regular file"),
        (f"{SMALL} --loss broken.py:loss --save small.csv", "also the data"),
        ("demo --plot figure.pgf", "--plot"),
    ],
)
def test_a_mistake_gets_one_line_and_code_2(cli, line, message):
    code, out, err = cli(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("regretlab: error: ") and message in err


def test_a_run_leads_with_its_verdict(cli):
    Path("slopes.csv").write_text("g\n1\n1\n1\n")
    line = "run slopes.csv --loss linear --eta 0.5"
    verdict = "The regret is 1.5, and its guarantee is 1.75 (C-regret), none of which is due to δ."
    out = cli(line)[1]
    assert out.startswith(verdict) and out.count(verdict) == 1
    assert strict(cli(f"{line} --json")[1])["verdict"] == verdict


def test_the_summary_says_what_was_read(cli):
    Path("full.csv").write_text("Survey\nid,a,y\n# first wave\nu,1,1\nv,1,2\nw,1,6\nTotal,3,9\n")
    line = "run full.csv --drop id --target -1 --loss squared --skip-footer 1 --rounds 2"
    assert cli(line)[1].splitlines()[2:6] == [
        "read             3 rows and 3 columns of CSV",
        "header           line 2: 'id', 'a', 'y'",
        "target           column 'y'",
        "left out         column 'id'; 1 top line; 1 comment line; 1 footer row; 1 unplayed row",
    ]
    assert strict(cli(f"{line} --json")[1])["read"] == {
        **{"format": "csv", "rows": 3, "columns": 3, "header": ["id", "a", "y"], "header_line": 2, "target": "y"},
        "left_out": {"columns": ["id"], "top_lines": 1, "comment_lines": 1, "footer_rows": 1, "unplayed_rows": 1},
        "quotes": None,
    }


@pytest.mark.parametrize(
    ("option", "rows"),
    [
        ("--prices", "100,20\n110,19\n99,22.8\n"),
        ("--returns", "0.1,-0.05\n-0.1,0.2\n"),
        ("--percent", "10,-5\n-10,20\n"),
        ("--returns --percent", "10,-5\n-10,20\n"),
        ("--relatives", "1.1,0.95\n0.9,1.2\n"),
        ("--prices --shuffle --seed 3", "100,20\n110,19\n99,22.8\n"),
    ],
)
@pytest.mark.parametrize("loss", ["log-wealth", "mine.py:growth --domain simplex"])
def test_each_way_of_quoting_a_market_gives_the_same_wealth(cli, option, rows, loss):
    # At this rate the learner keeps equal shares, which grow by 1.025 and 1.05. The second asset alone grows most.
    Path("market.csv").write_text("A,B\n" + rows)
    result = strict(cli(f"run market.csv --loss {loss} {option} --algorithm comid --eta 1e-12 --json")[1])
    wealth = math.exp(-result["total_loss"]), math.exp(-result["comparator_loss"])
    assert wealth == pytest.approx((1.025 * 1.05, 1.14), abs=1e-6) and result["read"]["left_out"] == {}


def test_a_game_without_a_comparator_is_still_saved(cli):
    code, _, err = cli("run small.csv --loss linear --domain space --eta 1 --save game.zip")
    assert code == 2 and "best fixed point" in err
    assert rl.load("game.zip").last_point.tolist() == [-3, -9]


def test_a_violated_proved_bound_gives_code_1(cli, monkeypatch):
    def tampered(*arguments, play=rl.play, **options):
        game = play(*arguments, **options)
        return replace(game, losses=game.losses + 1e3)

    monkeypatch.setattr(rl, "play", tampered)
    code, out, _ = cli(f"{SMALL} --loss squared --json")
    assert (code, strict(out)["ok"]) == (1, False)


def test_a_fault_of_the_program_is_not_taken_for_a_verdict(cli, monkeypatch):
    monkeypatch.setattr(rl, "play", None)
    code, _, err = cli(f"{SMALL} --loss squared")
    assert code == 70 and "Traceback" in err


SLOW = """
import time, cvxpy as cp

def loss(w, x, y):
    if y == 1000 and not waited:
        print("waiting", flush=True)
        waited.append(True)
        time.sleep(60)
    return cp.square(x @ w - y) / 2

waited = []
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a POSIX signal")
def test_ctrl_c_keeps_the_rounds_played(cli):
    Path("slow.py").write_text(SLOW)
    # A shorter file would be traced whole, before its first round.
    Path("long.csv").write_text("x,y\n" + "1,2\n" * 150 + "1,1000\n" + "1,2\n" * 4849)
    # A job that a shell put in the background inherits an ignored SIGINT.
    script = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler); " + LAUNCH
    options = "run long.csv --target y --loss slow.py:loss --algorithm comid --domain box:9 --eta 1 --json --save g.zip"
    line = [sys.executable, "-c", script, *options.split()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "waiting\n"
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    result = strict(out)
    assert (process.returncode, result["interrupted"]) == (130, True) and 1 <= result["rounds"] <= 150
    assert result["regret"] == pytest.approx(2, abs=1e-6)  # Only the first round has a loss.
    assert err.count("\n") == 1 and f"{result['rounds']} of 5,000" in err
    assert np.load("g.zip")["iterates"].ravel().tolist() == [0] + [2] * result["rounds"]


def test_help_loads_none_of_the_numerical_libraries():
    script = "import sys; from regretlab.cli import main; main([]); print({'numpy', 'cvxpy'} & set(sys.modules))"
    out = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert out.endswith("set()\n") and all(f"\n  {name} " in out for name in COMMANDS)


@pytest.mark.parametrize(
    ("option", "names"),
    [("algorithm", specs.ALGORITHMS), ("domain", specs.DOMAINS), ("regularizer", specs.REGULARIZERS)],
)
def test_help_lists_every_choice(option, names):
    described = get_type_hints(run.command, include_extras=True)[option].__metadata__[0].help
    assert set(names) <= set(re.findall(r"[\w-]+", described))


def test_version(cli):
    code, out, _ = cli("--version")
    assert (code, out.split()[0], out.count(".")) == (0, "regretlab", 2)


def test_demo(cli):
    code, out, err = cli("demo --rounds 20")
    rows = [line.split() for line in out.splitlines() if line.endswith("holds")]
    assert (code, err, len(rows), {row[0] for row in rows}) == (0, "", 12, {"FTRL", "IOL", "RDA", "COMiD"})
    assert all(float(row[2]) <= float(row[6]) for row in rows)
    assert Path("regretlab-demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("name", "best", "won"), [("nyse_o", 250.597075, 27.094890), ("djia", 1.239928, 0.810030)])
def test_known_wealth(cli, shared_data, name, best, won):
    options = "--loss log-wealth --regularizer entropy --algorithm mirror-descent --eta 0.05 --json"
    result = strict(cli(f"run '{shared_data / name}.csv.gz' {options}")[1])
    wealth = math.exp(-result["comparator_loss"]), math.exp(-result["total_loss"])
    assert result["ok"] and wealth == pytest.approx((best, won), abs=1e-6)


@pytest.mark.parametrize(("loss", "least"), [("logistic", 98.226800), ("hinge", 96.498278)])
def test_known_minimum(cli, shared_data, loss, least):
    options = f"--loss {loss} --domain space --penalty l2:1/T --eta 0.1 --json"
    result = strict(cli(f"run '{shared_data / 'heart_scale'}' {options}")[1])
    assert result["ok"] and result["comparator_loss"] == pytest.approx(least, abs=1e-6)
