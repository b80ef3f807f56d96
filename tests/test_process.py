"""The library as a guest in its process: its cache, its output, Ctrl-C, threads, pipes and missing solvers."""

import ast
import importlib
import os
import signal
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import regretlab as rl
from regretlab.convex import internals
from regretlab.oracles.conic import solvers

ROOT = Path(__file__).parents[1]
LAYERS = ("convex", "oracles", "algorithms", "adversaries", "games", "analysis", "papers", "reporting", "app")
X = np.random.default_rng(0).normal(size=(40, 3))
POSIX = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals")


def python(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=120)


def test_kernels_run_where_nothing_is_writable_and_a_pipe_hears_nothing_of_their_compile():
    # Permissions do not stop root, so the test is failed for Numba in the way that a read-only folder fails it.
    done = python(
        "import tempfile, numpy as np\n"
        "def refuse(*args, **options): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse\n"
        "from regretlab.convex.vectors import dot\n"
        "print(dot(np.ones(3), np.ones(3)), dot.stats.cache_path)"
    )
    assert (done.stdout.split(), done.stderr) == (["3.0", "None"], "")


KERNEL = """
import numba
from regretlab.convex.internals import cached_on_disk

@cached_on_disk
@numba.njit
def half(x):
    return x // 2
"""
# Each process has compiled its signature before either renames a file into the cache.
RACE = """
import os, sys, time, pathlib, racing
replace, here = os.replace, pathlib.Path(racing.__file__).parent
def together(*paths):
    (here / f"ready{sys.argv[1]}").touch()
    while len(list(here.glob("ready*"))) < 2:
        time.sleep(0.01)
    replace(*paths)
os.replace = together
racing.half({"7": 7, "7.0": 7.0}[sys.argv[1]])
"""


def test_two_signatures_saved_at_once_keep_their_own_code(tmp_path, monkeypatch):
    (tmp_path / "racing.py").write_text(KERNEL)
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{os.environ.get('PYTHONPATH', '')}"}
    racers = [subprocess.Popen([sys.executable, "-c", RACE, value], env=environment) for value in ("7", "7.0")]
    assert [racer.wait(120) for racer in racers] == [0, 0]
    monkeypatch.syspath_prepend(tmp_path)
    half = importlib.import_module("racing").half
    assert (repr(half(7)), repr(half(7.0)), sum(half.stats.cache_hits.values())) == ("3", "3.0", 2)


@POSIX
def test_ctrl_c_at_the_end_of_a_solve_by_ecos_is_not_lost(monkeypatch):
    import _ecos
    import ecos

    library, solve = internals.ctypes.CDLL(_ecos.__file__), ecos.solve

    def solve_and_swallow(*args, **options):
        found = solve(*args, **options)
        library.init_ctrlc()
        signal.raise_signal(signal.SIGINT)
        library.remove_ctrlc()
        return found

    monkeypatch.setattr(ecos, "solve", solve_and_swallow)
    with pytest.raises(rl.Interrupted):
        rl.play(rl.IOL(rl.Ball(3), eta=1), rl.losses.Absolute(X, X[:, 0]), oracle=rl.Oracle("ecos"))


def test_what_scs_prints_is_dropped_but_not_what_other_threads_do(monkeypatch, capsys):
    class Talkative(solvers.scs.SCS):
        def solve(self, **options):
            print("WARNING: from the solver")
            with ThreadPoolExecutor(1) as pool:
                pool.submit(print, "from the user")
            return super().solve(**options)

    monkeypatch.setattr(solvers.scs, "SCS", Talkative)
    stdout = sys.stdout
    rl.Oracle("scs", 1e-3).solve(rl.Subproblem(rl.Ball(3), X[0], a=1))
    assert set(capsys.readouterr().out.splitlines()) == {"from the user"}
    assert sys.stdout is stdout


def test_games_in_threads_are_the_same_games_and_leave_the_warnings_alone(monkeypatch):
    def play(k):
        losses = rl.losses.Custom(lambda w, x: cp.norm(w * x[0] - x, 3 + k), x=X[:12])
        return rl.play(rl.IOL(rl.Ball(3), eta=0.3), losses, oracle=rl.Oracle(["scs", "ecos", "clarabel"][k % 3], 1e-6))

    play(6)  # Compiling a kernel does change the filters, inside Numba's own lock.
    before, handler = list(warnings.filters), signal.getsignal(signal.SIGINT)
    with ThreadPoolExecutor(6) as pool:
        together = list(pool.map(play, range(6)))
    assert (warnings.filters, signal.getsignal(signal.SIGINT)) == (before, handler)
    assert all(np.array_equal(game.iterates, play(k).iterates) for k, game in enumerate(together))


@POSIX
@pytest.mark.parametrize("arguments", [["--help"], ["run", "rows.csv", "--loss", "linear", "--report", "page.html"]])
def test_a_closed_pipe_is_not_a_violated_bound(arguments, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n3,-1\n")
    reading, writing = os.pipe()
    os.close(reading)
    command = [Path(sys.executable).with_name("regretlab"), *arguments]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True, cwd=tmp_path, timeout=120)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")
    assert (tmp_path / "page.html").exists() == ("page.html" in arguments)


def test_without_ecos_the_other_solvers_play_and_its_games_open(tmp_path):
    losses = rl.losses.Absolute(X, X[:, 0])
    game = rl.play(rl.IOL(rl.Ball(3), eta=1), losses, oracle=rl.Oracle("ecos"))
    game.save(tmp_path / "game.zip")
    done = python(
        "import sys; sys.modules['ecos'] = sys.modules['_ecos'] = None\n"
        "import regretlab as rl\n"
        f"game = rl.load({str(tmp_path / 'game.zip')!r})\n"
        "print(game.regret, rl.play(game.learner, game.sequence, oracle=rl.Oracle('scs')).regret)\n"
        "rl.play(game.learner, game.sequence, oracle=game.oracle)"
    )
    assert list(map(float, done.stdout.split())) == pytest.approx([game.regret] * 2, abs=1e-3)
    assert "InputError" in done.stderr and "'ecos' is not installed" in done.stderr


UNDOCUMENTED = {"_grad", "_domain", "_keep", "_nrt", "get_data", "save_value", "param_id_to_col", "var_id_to_col"}
DOCUMENTED_MODULES = {"numba.extending", "numba.core.event", "scipy.optimize", "scipy.special", "scipy.sparse"}
DOCUMENTED_MODULES |= {"scipy.sparse.linalg", "scipy.sparse.csgraph", "scipy.spatial.distance"}
DOCUMENTED_MODULES |= {"scipy.stats", "cvxpy.constraints"}
DOCUMENTED_MODULES |= {f"scipy.linalg.{name}" for name in ("LinAlgError", "cho_factor", "cho_solve")}


def test_only_one_module_uses_what_other_libraries_do_not_document():
    found = {}
    for path in (path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if not isinstance(node, ast.Attribute | ast.arg | ast.keyword | ast.ImportFrom):
                continue
            names = {getattr(node, "attr", None), getattr(node, "arg", None)} & UNDOCUMENTED
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in ("cvxpy", "numba", "scipy"):
                imported = {f"{node.module}.{alias.name}" for alias in node.names}
                names |= set() if node.module in DOCUMENTED_MODULES else imported - DOCUMENTED_MODULES
            if names:
                found.setdefault(path.name, set()).update(names)
    assert list(found) == ["internals.py"], found


def test_a_terminal_is_told_once_of_a_compile_that_really_happens(tmp_path):
    script = (
        "import sys, numpy as np; sys.stderr.isatty = lambda: True\n"
        "from regretlab.convex.vectors import dot, lengths\n"
        "print(dot(np.ones(3), np.ones(3)), *lengths(np.ones(3)))"
    )
    cold, warm = (python(script, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert cold.stdout == warm.stdout == "3.0 3.0 3.0\n"
    assert cold.stderr.count("compiling") == 1
    assert not warm.stderr
