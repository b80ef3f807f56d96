import functools
import importlib
import os
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import regretlab as rl
from regretlab.analysis.sweeps import grid, measure, versions
from regretlab.analysis.sweeps.entries import Entry

LINE = rl.Box(1)
SIGNS = rl.adversaries.RandomSigns()
here = functools.partial(rl.sweep, workers=1)


def digest(thing):
    return Entry.of("thing", thing).digest


def same(first, second):
    times = ["cpu_seconds", "solver_seconds", "certificate_seconds"]
    pd.testing.assert_frame_equal(*(table.drop(columns=times) for table in (first, second)), check_exact=True)


def defined(source, **scope):
    """What a notebook's cell would leave in `thing`."""
    scope |= {"__name__": "notebook", "np": np, "rl": rl, "functools": functools}
    exec(textwrap.dedent(source), scope)
    return scope["thing"]


def test_each_row_is_the_game_that_play_gives():
    learners = {"a": lambda T: rl.IOL(rl.Ball(2), eta=T**-0.5), "b": rl.RDA(rl.Ball(2), beta=2)}
    deltas = {"zero": 0, "1/t": lambda t: 1 / t, "1/T": lambda T: 1 / T}
    table = here(learners, rl.adversaries.RandomSigns(seed=10), [20, 50], deltas=deltas, spends="random", seeds=[0, 3])
    assert len(table.drop_duplicates(["learner", "delta", "rounds", "seed"])) == len(table) == 24
    for row in table.itertuples():
        learner = learners["a"](row.rounds) if row.learner == "a" else learners["b"]
        oracle = rl.Oracle("auto", 1 / row.rounds if row.delta == "1/T" else deltas[row.delta], "random", row.seed)
        game = rl.play(learner, rl.adversaries.RandomSigns(seed=10 + row.seed), row.rounds, oracle)
        assert (row.regret, row.forward_regret, row.stability) == (game.regret, game.forward_regret, game.stability)
        assert row.largest_gap == game.gaps.max()
        assert row.verified and row.regret <= row.regret_bound


def test_a_row_by_hand():
    # The points are 0, -0.5, -1, -1, and bound C is D_R/eta + eta T/2 = 1 + 0.75.
    row = here(rl.IOL(LINE, eta=0.5), rl.losses.Linear([[1]] * 3)).iloc[0]
    assert (row.learner, row.adversary, row.delta, row.spend, row.rounds) == ("IOL", "Linear", "0", "none", 3)
    assert (row.regret, row.forward_regret, row.stability, row.sparsity) == (1.5, 0.5, 1, 0)
    assert (row.regret_bound, row.forward_regret_bound, row.stability_bound) == pytest.approx((1.75, 1, 1.5), abs=1e-5)


def test_a_bound_in_hindsight_is_not_the_rows_bound():
    # R(u)/eta + eta sum g^2/2, with R's minimum at the centre of the simplex.
    row = here(rl.FTRL(rl.Simplex(2), eta=0.1), rl.losses.Linear([[1, 0]] * 4)).iloc[0]
    assert row.regret_bound == pytest.approx(0.25 / 0.1 + 0.1 * 4 / 2, abs=1e-5)
    assert np.isnan(here(rl.MixedBregmanFTRL(rl.Simplex(2), eta=0.1), rl.losses.Linear([[1, 0]])).regret_bound[0])


class OwnDescent(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, 0.2 * round.gradient - round.point, a=1.0)


@pytest.mark.parametrize(
    ("learner", "bound"),
    [
        (OwnDescent(rl.Ball(2)), "L-regret"),
        (rl.AdaGrad(rl.Ball(2)), "adagrad-regret"),
        (rl.FTRLProximal(rl.Ball(2)), "proximal-regret"),
        (rl.OnlineNewtonStep(rl.Ball(2)), "newton-regret"),
        (rl.AdaHedge(rl.Simplex(2)), "adahedge-regret"),
        (rl.CoinBetting(rl.Ball(2)), "betting-regret"),
        (rl.OnlineFrankWolfe(rl.Ball(2)), "frank-wolfe-regret"),
    ],
)
def test_a_row_has_its_learners_own_bound(learner, bound):
    adversary = rl.adversaries.Regression()
    table = rl.sweep(learner, adversary, rounds=[10, 20], workers=1)
    assert table.regret_bound.iloc[-1] == pytest.approx(rl.verify(rl.play(learner, adversary, 20))[bound].bound)
    assert rl.fit_rates(table).exponent.iloc[0] == pytest.approx(np.log2(table.regret[1] / table.regret[0]))


def test_labels_are_readable_and_distinct():
    def tuned(T):
        return rl.IOL(LINE, eta=1 / T)

    learners = [rl.IOL(LINE), rl.IOL(LINE, eta=1), rl.FTL(LINE), tuned, lambda T: rl.FTL(LINE)]
    table = here(learners, SIGNS, 3, deltas=[0.5, rl.Power(1, -2)], spends="lazy")
    assert list(table.learner.unique()) == ["IOL #1", "IOL #2", "FTL", "tuned", "learner #5"]
    assert list(table.delta.unique()) == ["0.5", "t^-2"]


def test_a_list_of_functions_is_one_sequence_and_an_array_is_one_schedule():
    table = here(rl.FTL(LINE), [lambda w: cp.square(w[0] - 0.5), lambda w: cp.square(w[0] + 0.5)])
    assert table.regret.tolist() == pytest.approx([0.25 + 1 - 0.5], abs=1e-6)
    table = here(rl.FTL(LINE), SIGNS, 3, deltas=np.array([0.1, 0.2, 0.6]), spends="lazy")
    assert table.mean_delta.tolist() == pytest.approx([0.3])


def test_seeds_reach_a_randomised_learner():
    hedge = rl.RandomizedHedge(rl.FiniteSet([-1, 0, 1]), eta=0.1)
    table = here([hedge, rl.Batched(hedge, 2)], rl.adversaries.Alternating(), 30, seeds=range(4))
    assert (table.groupby("learner").stability.nunique() > 1).all()


def mixed_grid():
    noise = np.random.default_rng(0)

    class Halving(rl.Learner):
        @functools.cached_property
        def share(self):
            return 0.5

        def pose(self, round):
            return self.share * (round.point - round.gradient / (1 + abs(round.gradient).max()) / 2)

    rivals = {
        "stateful": rl.adversaries.FromFunction(lambda w, t: rl.losses.Linear(noise.normal(size=2))),
        "custom": rl.losses.Custom(lambda w, x: cp.abs(x @ w - 1), x=np.arange(12.0).reshape(6, 2)),
        "seeded": rl.adversaries.Classification(),
    }
    learners = [Halving(rl.Ball(2)), lambda T: rl.IOL(rl.Ball(2), eta=1 / T)]
    rl.play(learners[1](1), rivals["custom"], 1)  # Now it holds CVXPY objects, which must stay here.
    return {"learners": learners, "adversaries": rivals, "rounds": 6, "deltas": 1e-3, "seeds": [0, 1], "cache": None}


@pytest.fixture(scope="module")
def alone():
    return rl.sweep(**mixed_grid(), workers=1)


def test_results_do_not_depend_on_the_workers(alone):
    assert alone.error.isna().all()
    same(alone, rl.sweep(**mixed_grid(), workers=2))


def test_a_dask_cluster_gives_the_same_table(tmp_path, alone):
    distributed = pytest.importorskip("distributed")
    axes = mixed_grid()
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as cluster:
        table = rl.sweep(**axes | {"cache": tmp_path}, cluster=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == len(table) == len(list(tmp_path.glob("*.json")))
    same(table, alone)


def test_a_worker_with_another_library_plays_nothing():
    (cell,) = grid.cells(rl.FTL(LINE), SIGNS, 3)
    assert "not the client's" in measure.measure(cell, "another digest")["error"]


def test_a_sweep_leaves_the_users_class_alone():
    learner = defined("""
        target = 0.5
        class Fixed(rl.Learner):
            def pose(self, round):
                return np.array([target])
        thing = Fixed(rl.Box(1))
    """)
    method = type(learner).pose
    assert here(learner, SIGNS, 2).stability[0] == 0.5
    assert type(learner).pose is method


def test_a_failure_is_reported_and_retried(tmp_path):
    flag, cache = tmp_path / "flag", tmp_path / "cells"
    learners = {"good": rl.FTL(LINE), "bad": lambda T: rl.IOL(LINE, eta=float(flag.read_text()))}
    with pytest.warns(RuntimeWarning, match="1 of 2 cells failed.*FileNotFoundError"):
        first = here(learners, SIGNS, 5, cache=cache)
    assert first.error.isna().tolist() == first.regret.notna().tolist() == first.verified.tolist() == [True, False]
    flag.write_text("0.5")
    second = here(learners, SIGNS, 5, cache=cache)
    assert second.error.isna().all() and second.attrs["reused"] == 1


SCRIPT = """
import pathlib, time, regretlab as rl
def learner(T):
    if T == 10 and not pathlib.Path("go").exists():
        pathlib.Path("waiting").touch()
        time.sleep(600)
    return rl.IOL(rl.Box(1), eta=1 / T)
table = rl.sweep(learner, rl.adversaries.RandomSigns(), [10, 20, 30], workers=1, cache="cells")
print(table.attrs["reused"], table.regret.tolist())
"""


def test_a_killed_sweep_resumes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path) as process:
        while not (tmp_path / "waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.kill()
    (tmp_path / "go").touch()
    resumed = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, check=True)
    regrets = [rl.play(rl.IOL(LINE, eta=1 / T), SIGNS, T).regret for T in (10, 20, 30)]
    assert resumed.stdout.strip() == f"2 {regrets}"


def test_only_new_or_damaged_cells_are_played(tmp_path, monkeypatch):
    def reused(*arguments, **options):
        return here(*arguments, **options, cache=tmp_path).attrs["reused"]

    learner = rl.FTRL(LINE, eta=rl.Power(1, -0.5), weights="each")
    first = here(learner, SIGNS, [4, 8], cache=tmp_path)
    pd.testing.assert_frame_equal(first, here(learner, SIGNS, [4, 8], cache=tmp_path), check_exact=True)
    for damage, file in zip(['{"regret": 1', "[]"], tmp_path.iterdir(), strict=True):
        file.write_text(damage)
    assert reused(learner, SIGNS, [4, 8]) == 0
    assert reused({"renamed": learner}, SIGNS, [4, 8, 16]) == 2
    for change in ({"seeds": 1}, {"deltas": 0.1}, {"spends": "lazy"}, {"solvers": "scs"}):
        assert reused(learner, SIGNS, 4, **change) == 0
    assert reused(learner, rl.adversaries.RandomSigns(lipschitz=2), 4) == 0
    monkeypatch.setattr(grid, "library_digest", lambda: "a later release")
    assert reused(learner, SIGNS, 4) == 0


@pytest.mark.parametrize("folder", ["convex", "oracles", "algorithms", "adversaries", "games", "analysis", "readers"])
def test_the_librarys_source_is_in_its_digest(monkeypatch, folder):
    before, read = versions.library_digest.__wrapped__(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda file: read(file) + b"#" * (file.parent.name == folder))
    assert versions.library_digest.__wrapped__() != before


def test_nothing_is_written_unless_a_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    here(rl.FTL(LINE), SIGNS, 3)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "source",
    [
        "thing = lambda t: {} / t",
        "thing = lambda t, c={}: c",
        "thing = lambda t, *, c={}: c",
        "thing = (lambda c: lambda t: c)({})",
        "c = {}\nthing = lambda t: c",
        "c = {}\nthing = lambda t: [c for _ in range(t)]",
        "c = np.zeros(10**5); c[777] = {}\nthing = lambda t: c[t]",
        "c = {{'a': [{}]}}\nthing = lambda t: c",
        "c = {{'x', 'y', {}}}\nthing = lambda t: c",
        "c = np.random.default_rng({})\nthing = lambda t: c.normal()",
        "thing = np.random.default_rng({}).normal",
        "c = [None, np.sqrt, np.log][{}]\nthing = lambda t: c(t)",
        "def g(t): return t and {} + g(t - 1)\nthing = lambda t: g(t)",
        "@functools.cache\ndef g(t): return {}\nthing = lambda t: g(t)",
        "@functools.cache\ndef g(t): return t and {} + g(t - 1)\nthing = g",
        "c = np.zeros((300, 400), order='F'); c[7, 7] = {}\nthing = lambda t: c[t]",
        "def thing(t):\n  import math, scipy.special\n  return {}",
        "thing = functools.wraps(np.isclose)(lambda t: {})",
        "thing = functools.partial(pow, {})",
        "thing = np.vectorize(lambda t: {})",
        "class A:\n  c = {}\nclass B(A): pass\nthing = B()",
        "class A:\n  @property\n  def c(self): return {}\nthing = A()",
        "class A:\n  @staticmethod\n  def c(): return {}\nthing = A",
        "class A:\n  def f(self): return self.c\na = A(); a.c = {}\nthing = a.f",
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n  c: int = {}\nthing = A",
        "import typing\nclass A(typing.NamedTuple):\n  c: int | None = {}\nthing = A()",
        "import typing\nclass A(typing.Generic[typing.TypeVar('T')]):\n  c = {}\nthing = A()",
        "import enum\nclass A(enum.Enum):\n  c = {}\nthing = A.c",
        "import logging\nlog = logging.getLogger('mine')\nthing = lambda t: log.info({})",
        "import pandas\nthing = pandas.DataFrame({{'a': [{}], 'b': ['x']}})",
        "import scipy.sparse\nthing = rl.losses.Linear(scipy.sparse.eye(3) * {})",
        "thing = rl.IOL(rl.Box(1), start=1 / {})",
        "thing = rl.IOL(rl.Polytope([[1], [-1]], [1, {}]))",
        "thing = rl.IOL(rl.ConvexSet(1, lambda w: [w <= {}]))",
        "thing = rl.RDA(rl.Box(1), penalty=rl.Penalty(lambda w: {} * w[0] ** 2))",
        "thing = rl.losses.Custom(lambda w, x: x * w[0], x=[0, {}])",
    ],
)
def test_a_digest_follows_content(source):
    first, again, changed = (digest(defined(source.format(value))) for value in (1, 1, 2))
    assert first == again != changed


def test_a_digest_ignores_comments_and_unread_globals():
    other = defined("unread = 2\n\n# Slower.\nthing = lambda t:  1/t")
    assert digest(defined("unread = 1\nthing = lambda t: 1 / t")) == digest(other)


_NESTED = st.recursive(
    st.sampled_from([None, True, 1, 1.0, "1", b"1", "", "a b"]) | arrays(st.sampled_from("lf"), 1, elements=st.just(0)),
    lambda parts: st.lists(parts, max_size=2) | st.tuples(parts) | st.dictionaries(st.sampled_from("ab"), parts),
    max_leaves=4,
)


@given(_NESTED, _NESTED)
def test_different_data_have_different_digests(first, second):
    assert repr(first) == repr(second) or digest(first) != digest(second)


@pytest.mark.parametrize("source", ["import {0}\nthing = lambda T: {0}.make()", "from {0} import make as thing"])
def test_an_edited_module_is_never_stale(tmp_path, monkeypatch, source):
    monkeypatch.syspath_prepend(tmp_path)
    stabilities = []
    for eta in (0.5, 0.125):
        text = f"import regretlab as rl\nETA = {eta}\ndef make(T=0): return rl.IOL(rl.Box(1), eta=ETA)"
        (tmp_path / "edited.py").write_text(text)
        importlib.invalidate_caches()
        table = rl.sweep(defined(source.format("edited")), SIGNS, 1, workers=2, cache=tmp_path / "cells")
        stabilities.append(table.stability[0])
        del sys.modules["edited"]
    assert stabilities == [0.5, 0.125]


@pytest.mark.parametrize(
    "source",
    [
        "def thing(t):\n  from mine import ETA",
        "def thing(t):\n  from .math import ETA",
        "def thing(t):\n  return [lambda: __import__('mine')]",
        "import importlib\nthing = lambda t: importlib.import_module('mine')",
        "from mine import singleton as thing",
        "import numba\n@numba.njit\ndef g(t): return 1\nthing = lambda t: g(t)",
    ],
)
def test_code_that_the_bytes_do_not_hold_is_never_reused(tmp_path, monkeypatch, source):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text("ETA = 1\nclass A:\n  def __reduce__(self): return 'singleton'\nsingleton = A()")
    assert digest(defined(source)) != digest(defined(source))
    sys.modules.pop("mine", None)


PROJECT = {
    "settings.py": "ETA = 0.5",
    "mine/__init__.py": "",
    "mine/rates.py": "import functools, settings\n@functools.cache\ndef rate(): return settings.ETA * 1",
    "mine/base.py": "import regretlab as rl\nclass Base(rl.Learner):\n  share = 1",
    "mine/learners.py": """
import dataclasses, enum
from mine.base import Base
from mine.rates import rate
class Kind(enum.Enum):
    A = 1
@dataclasses.dataclass
class Options:
    name: str = "a"
class Mine(Base):
    def pose(self, round):
        return round.point + self.share * rate() * Kind.A.value * (Options().name in {"a", "b", "c", "d"})
""",
    "site-packages/theirs.py": "def eta(): return 1",
    "main.py": """
import sys
sys.path.append("site-packages")
import regretlab as rl, theirs
from mine.learners import Mine
from regretlab.analysis.sweeps.running import _plan
from regretlab.papers.experiments import section_8
from regretlab.studyfile import read_study
signs = {"adversaries": rl.adversaries.RandomSigns(), "rounds": 2}
own = signs | {"learners": Mine(rl.Box(1))}
installed = signs | {"learners": lambda T: rl.IOL(rl.Box(1), eta=theirs.eta())}
for grids in [own], [installed], [*section_8(quick=True), read_study(sys.argv[1])[1]]:
    print("".join(_plan(grids)[1]))
""",
}


def test_keys_pass_between_processes_until_the_code_changes(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def keys(hash_seed):
        command = [sys.executable, "main.py", Path(__file__).parents[2] / "examples" / "study.toml"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return np.array(subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split())

    for name, text in PROJECT.items():
        write(name, text)
    first = keys("1")
    for name in ("main.py", "mine/learners.py"):
        write(name, "# A comment.\n" + PROJECT[name])
    assert (keys("2") == first).tolist() == [True, True, True]
    write("settings.py", "ETA = 0.25")
    write("site-packages/theirs.py", "def eta(): return 2")
    assert (keys("3") == first).tolist() == [False, False, True]


def test_a_cell_has_its_own_copy_of_a_class_which_its_entries_share():
    learner, adversary = defined("""
        class Slope(rl.losses.Linear):
            pass
        class Counting(rl.Learner):
            calls = []
            def pose(self, round):
                self.calls.append(round.t)
                return np.array([len(self.calls) / 10])
        thing = Counting(rl.Box(1)), Slope([[1], [1]])
    """)
    assert here(learner, adversary, seeds=range(3)).stability.tolist() == [0.2] * 3
    assert learner.calls == []
    learner.expects = type(adversary)
    (cell,) = grid.cells(learner, adversary)
    learner_copy, adversary_copy, _ = cell.arguments()
    assert learner_copy.expects is type(adversary_copy) is not type(adversary)


def test_a_worker_does_not_keep_a_module_that_was_edited(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "import sys\ndef thing(T):\n  sys.path.append(FOLDER)\n  import rate\n  return rl.IOL(LINE, eta=rate.ETA)"
    learner = defined(source, FOLDER=str(tmp_path), LINE=LINE)
    for eta in (0.5, 0.125):
        (tmp_path / "rate.py").write_text(f"ETA = {eta}")
        importlib.invalidate_caches()
        table = rl.sweep(learner, SIGNS, 1, seeds=range(6), workers=2, cache=tmp_path / "cells")
        assert table.stability.tolist() == [eta] * 6


# This comes after the other tests with workers, which share the pool that it breaks.
def test_a_cell_that_kills_its_process_loses_no_other():
    learners = {"fatal": lambda T: os._exit(1), "good": rl.FTL(LINE)}
    with pytest.warns(RuntimeWarning, match="died"):
        table = rl.sweep(learners, rl.losses.Linear([[1]]), workers=2, cache=None)
    assert table.error.notna().tolist() == [True, False] and table.regret[1] == 1


def test_any_callable_of_T_gets_the_horizon():
    delta = functools.partial(lambda T, scale: scale / T, scale=2)
    assert here(rl.FTL(LINE), SIGNS, 8, deltas=delta, spends="lazy").mean_delta[0] == 0.25


def test_compilation_is_not_timed(monkeypatch):
    clock = iter([0.0, 1.0, 9.0])
    monkeypatch.setattr(measure, "thread_time", lambda: next(clock))
    with measure.event.install_listener("numba:compiler_lock", measure._Stopwatch()) as watch:
        from numba.core.compiler_lock import global_compiler_lock

        with global_compiler_lock, global_compiler_lock:
            pass
    assert watch.origin == 8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"learners": rl.IOL}, "must be a learner"),
        ({"learners": []}, "learners must have from 1"),
        ({"adversaries": rl.adversaries.Alternating}, r"Alternating\(\)"),
        ({"adversaries": np.eye(2)}, "rl.losses"),
        ({"rounds": None}, "rounds must be given"),
        ({"rounds": [4, 4]}, "twice"),
        ({"rounds": [1.5]}, "whole number"),
        ({"solvers": "gurobi"}, "solver must be"),
        ({"solvers": ["scs", "SCS"]}, "twice"),
        ({"solvers": {"mine": 3}}, "solver must be"),
        ({"iterations": [5, -1]}, "iterations, entry '-1'"),
        ({"iterations": np.array([1, 2])}, r"list\(iterations\)"),
        ({"spends": "all"}, "spend must be"),
        ({"deltas": [0, -1]}, "entry '-1'"),
        ({"deltas": np.array([0.1, 0.2])}, r"list\(deltas\)"),
        ({"deltas": {1: 0, "1": 1, "1 #2": 2}}, "two entries labelled '1 #2'"),
        ({"seeds": -1}, "seed"),
        ({"seeds": range(10**12)}, "100,000"),
        ({"seeds": range(400), "rounds": range(1, 400)}, "the limit is 100,000"),
        ({"workers": 0}, "workers"),
        ({"cluster": "never used"}, "not both"),
        ({"deltas": lambda t, lock=threading.Lock(): 0}, "cannot be copied.*lock"),  # noqa: B008
        ({"adversaries": [lambda w, c=cp.Constant(1): c * w[0]]}, "CVXPY Constant"),  # noqa: B008
    ],
)
def test_bad_axes_are_refused(changes, message):
    with pytest.raises(rl.InputError, match=message):
        here(**{"learners": rl.FTL(LINE), "adversaries": SIGNS, "rounds": 4} | changes)
