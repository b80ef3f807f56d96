import subprocess
import sys
import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

import regretlab as rl
from regretlab.games import limits, memory

EXACT, SIGNS = rl.Oracle(), rl.adversaries.RandomSigns()


@pytest.fixture
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(memory, "_headroom", lambda: [(10**9, "available")])


def rows(kind, rounds, dim):
    """Many rows that take no memory."""
    return kind(np.ones(dim), 1).over(np.broadcast_to(1.0, (rounds, dim)), np.broadcast_to(1.0, rounds))


def test_a_small_job_does_not_ask_the_system(monkeypatch):
    asked = []
    monkeypatch.setattr(memory, "_headroom", lambda: asked.append(1) or [(10**9, "available")])
    limits.require_memory(rl.IOL(rl.Ball(10)), 10_000, EXACT, True, SIGNS)
    assert not asked
    limits.require_memory(rl.IOL(rl.Ball(10)), 1_000_000, EXACT, True, SIGNS)
    assert asked


def test_each_refusal_names_a_way_out_that_works(one_gigabyte):
    learner, losses = rl.COMiD(rl.Ball(1000)), rows(rl.losses.Hinge, 10**6, 1000)
    with pytest.raises(rl.InputError, match=r"1\.0 GB is available.*keep_iterates=False"):
        limits.require_memory(learner, 10**6, EXACT, True, losses)
    limits.require_memory(learner, 10**6, EXACT, False, losses)
    limits.require_memory(learner, 10**5, EXACT, True, losses)
    with pytest.raises(rl.InputError, match="--no-iterates"):
        limits.require_memory(learner, 10**5, EXACT, True, losses, verified=True)
    with pytest.raises(rl.InputError, match="adversary's losses"):
        limits.require_memory(learner, 10**6, EXACT, False, SIGNS)

    losses, scs = rows(rl.losses.Hinge, 10**5, 100), rl.Oracle("scs")
    with pytest.raises(rl.InputError, match=r"history in a cone program.*linearize=True"):
        limits.require_memory(rl.FTRL(rl.Ball(100)), 10**5, scs, True, losses)
    limits.require_memory(rl.FTRL(rl.Ball(100), linearize=True), 10**5, scs, True, losses)
    limits.require_memory(rl.FTRL(rl.Ball(100)), 10**5, EXACT, True, losses)

    own = rl.losses.Custom(lambda w, y: cp.norm(w - y), y=np.ones(10**5))
    with pytest.raises(rl.InputError, match="comparator's cone program"):
        limits.require_memory(rl.COMiD(rl.Ball(100)), 10**5, EXACT, True, own)


def test_the_stated_limits():
    with pytest.raises(rl.InputError, match="most supported is 1,000,000,000"):
        limits.require_memory(rl.IOL(rl.Ball(1)), 10**9 + 1, EXACT, False)
    with pytest.raises(rl.InputError, match="most supported is 100,000,000"):
        limits.require_memory(rl.IOL(rl.Ball(10**8 + 1)), 1, EXACT, False)
    with pytest.raises(rl.InputError, match="limited to 100,000 rounds"):
        limits.require_memory(rl.FTL(rl.Ball(1)), 10**6, rl.Oracle("scs"), False, rows(rl.losses.Hinge, 10**6, 1))


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("losses", [SIGNS, rl.losses.Logistic(np.ones((20_000, 40)), np.ones(20_000))])
def test_the_estimate_is_near_the_measured_peak(losses, keep):
    learner = rl.COMiD(rl.Ball(40), eta=0.1)
    assert np.isfinite(rl.play(learner, losses, 9).regret)  # Compiled before anything is measured.
    tracemalloc.start()
    try:
        assert np.isfinite(rl.play(learner, losses, 20_000, keep_iterates=keep).regret)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 0.9 * peak <= sum(limits.estimate(learner, 20_000, EXACT, keep, losses).values()) <= 1.5 * peak


@pytest.mark.parametrize(
    ("line", "mount", "limit", "stat"),
    [("0::/a/b", "", "memory.max", "anon"), ("4:memory:/a/b", "memory", "memory.limit_in_bytes", "total_rss")],
)
def test_a_containers_limit_is_found(tmp_path, monkeypatch, line, mount, limit, stat):
    (tmp_path / "cgroup").write_text(f"7:cpu:/a\n{line}\n")
    for group, cap in (("a", "900"), ("a/b", "max")):
        (folder := tmp_path / mount / group).mkdir(parents=True)
        (folder / limit).write_text(f"{cap}\n")
        (folder / "memory.stat").write_text(f"file 500\n{stat} 200\n")
    monkeypatch.setattr(memory, "_PROCESS_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert list(memory._group_headroom()) == [700]


CAPPED = """
import resource, psutil, scipy.sparse as sp, regretlab as rl

learner, losses = rl.COMiD(rl.Ball(10_000), eta=0.1), rl.losses.Linear(sp.eye_array(10_000))
rl.play(learner, losses[:9])
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 300_000_000,) * 2)
try:
    rl.play(learner, losses)
except rl.InputError as error:
    print(error)
print(rl.play(learner, losses, keep_iterates=False).rounds, rl.play(learner, losses[:3000]).rounds)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_under_a_real_cap():
    refusal, rounds = subprocess.check_output([sys.executable, "-c", CAPPED], text=True).splitlines()
    assert "ulimit -v" in refusal and "keep_iterates=False" in refusal
    assert rounds == "10000 3000"
