"""How much memory this process can still get."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from regretlab.convex.errors import InputError

NEGLIGIBLE = 2**25  # For a job of fewer bytes, the system is not asked.
_PROCESS_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_bytes(size: float, job: str, advice: str = "") -> None:
    """Refuse a job that needs more memory than this process can still get."""
    if size > NEGLIGIBLE:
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
