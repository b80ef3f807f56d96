"""Refusing a job that cannot fit, before it starts. The sizes here are measured peaks, in bytes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from regretlab.adversaries.base import Adaptive
from regretlab.algorithms.learner import Learner
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Linear, Losses, Quadratic
from regretlab.convex.losses.rows import Rows
from regretlab.convex.regularizers import Euclidean
from regretlab.oracles.kernels.route import kernel_form
from regretlab.oracles.oracle import Oracle

MOST_ROUNDS, MOST_DIMENSIONS = 10**9, 10**8
MOST_CONIC_HISTORY = 10**5  # Every round solves for all the losses so far, so the time grows with T^2.

_NEGLIGIBLE = 2**25  # Below this the system is not asked.
_ROUND, _HISTORY_ROUND = 160, 140  # The record with the comparator's search, and a kernel's share of FTRL's history.
_KERNEL_COORDINATE, _CONIC_COORDINATE = 230, 2100
_OBLIVIOUS_CELL, _ADAPTIVE_CELL = 16, 30
_CONIC_LOSS, _CONIC_CELL = 7500, 310  # One loss in a cone program, and each of its coordinates.
_CONIC_HISTORY = 2  # A game of growing cone programs peaks at this many times its last.
_VERIFIED_ROUND, _VERIFIED_CELL = 120, 18
_RECORD, _ITERATES = "the record: play fewer rounds", "the iterates: pass keep_iterates=False (--no-iterates)"

_PROCESS_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(
    learner: Learner, rounds: int, oracle: Oracle, keep_iterates: bool, losses: object = None, *, verified: bool = False
) -> None:
    """Refuse a game that is past the limits or cannot fit, and name the way out.

    `losses` is a sequence that is already in memory, or the adversary that will make one. With `verified`
    there must also be room for `verify`.
    """
    dim = learner.domain.dim
    if rounds > MOST_ROUNDS:
        raise InputError(f"rounds is {rounds:,}, but the most supported is {MOST_ROUNDS:,}")
    if dim > MOST_DIMENSIONS:
        raise InputError(f"the dimension is {dim:,}, but the most supported is {MOST_DIMENSIONS:,}")
    if rounds * _CONIC_HISTORY * (_CONIC_LOSS + _CONIC_CELL * dim) > _NEGLIGIBLE:
        needs = estimate(learner, rounds, oracle, keep_iterates, losses)
        if verified:
            needs[_RECORD] += rounds * _VERIFIED_ROUND
            needs[_ITERATES] += keep_iterates * rounds * dim * _VERIFIED_CELL
        job = f"a game of {rounds:,} rounds in dimension {dim:,}"
        require_bytes(sum(needs.values()), job, f"most of it is for {max(needs, key=needs.__getitem__)}")


def estimate(learner: Learner, rounds: int, oracle: Oracle, keep_iterates: bool, losses: object) -> dict[str, int]:
    """The bytes that a game and its regret add at their peak, by what takes them and how to avoid that."""
    dim, whole = learner.domain.dim, getattr(learner, "memory", None) == "all"
    known = isinstance(losses, Losses)
    # Linear and quadratic losses are summed before a solver sees them. Those not yet made may be either.
    separate = isinstance(losses, Losses) and not isinstance(losses, Linear | Quadratic) and not losses.opaque

    def has_kernel(regularizer: object) -> bool:
        plain = isinstance(losses, Rows) or not separate
        return plain and kernel_form(learner.domain, regularizer, 1.0, learner.penalty, 1.0) is not None  # type: ignore[arg-type]

    conic, program = oracle.solver != "auto" or not has_kernel(learner.regularizer), _CONIC_LOSS + _CONIC_CELL * dim
    needs = {
        _RECORD: rounds * (_ROUND + whole * _HISTORY_ROUND),
        "the solver: use a smaller dimension": dim * (_CONIC_COORDINATE if conic else _KERNEL_COORDINATE),
        _ITERATES: keep_iterates * 8 * (rounds + 1) * dim,
    }
    if not known:
        # An oblivious adversary's working copy is freed before the iterates take its place.
        cell = _ADAPTIVE_CELL if isinstance(losses, Adaptive) else _OBLIVIOUS_CELL - 8 * keep_iterates
        needs["the adversary's losses: play fewer rounds, or pass sparse losses"] = cell * rounds * dim
    if separate and whole and conic:
        way_out = "use linearize=True, IOL, or built-in parts with solver='auto'"
        if rounds > MOST_CONIC_HISTORY:
            raise InputError(
                f"{type(learner).__name__} through a cone solver is limited to {MOST_CONIC_HISTORY:,} rounds, "
                f"not {rounds:,}; {way_out}"
            )
        needs[f"the history in a cone program: {way_out}"] = rounds * program * _CONIC_HISTORY
    elif separate and not has_kernel(Euclidean()):
        needs["the comparator's cone program: play fewer rounds, or use a built-in loss and set"] = rounds * program
    return needs


def require_bytes(size: float, job: str, advice: str = "") -> None:
    """Refuse a job that needs more memory than this process can still get."""
    if size > _NEGLIGIBLE:
        free, source = min(_headroom())
        if size > free:
            message = f"{job} needs about {_readable(size)} of memory, but {_readable(max(free, 0))} is {source}"
            raise InputError(f"{message}; {advice}" if advice else message)


def _readable(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _headroom() -> Iterator[tuple[int, str]]:
    """Each cap on memory, less what is in use."""
    yield psutil.virtual_memory().available, "available"
    if psutil.LINUX:
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            yield cap - process.memory_info().vms, "left under this process's limit (ulimit -v)"
        for free in _group_headroom():
            yield free, "left under the container's limit"


def _group_headroom() -> Iterator[int]:
    """The same for the control groups above this process, in version 2 or 1. File caches count as free."""
    layouts = {"": (".", "memory.max", "anon"), "memory": ("memory", "memory.limit_in_bytes", "total_rss")}
    for line in _PROCESS_GROUPS.read_text().splitlines() if _PROCESS_GROUPS.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller in layouts:
            mount, limit, used = layouts[controller]
            group = Path(name.lstrip("/"))
            for folder in (_GROUPS / mount / above for above in (group, *group.parents)):
                with suppress(OSError, ValueError, KeyError):  # Not mounted here, or "max".
                    usage = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield int((folder / limit).read_text()) - int(usage[used])
