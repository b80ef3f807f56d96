"""Print the benchmarks as Markdown tables. Name some of `SECTIONS` to run only those."""

import importlib
import os
import sys
from collections.abc import Iterable
from typing import Any

# One thread for every side, as that is how a sweep runs them.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"], "1")


def duration(seconds: float) -> str:
    value, unit = (
        (seconds, "s") if seconds >= 1 else (seconds * 1e3, "ms") if seconds >= 1e-3 else (seconds * 1e6, "µs")
    )
    return f"{value:.3g} {unit}"


def ratio(value: float) -> str:
    return f"{value:,.{0 if value >= 20 else 1 if value >= 3 else 2}f}x"


def table(header: list[str], rows: Iterable[Iterable[str]]) -> None:
    rows = list(rows)  # First, since some peers print as they work.
    print("", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), sep="\n", flush=True)


def compared(job: str, baseline: str, theirs: float, ours: float, target: float) -> list[str]:
    verdict = f"{target:g}x" + ("" if theirs / ours >= target else ", missed")
    return [job, baseline, duration(theirs), duration(ours), ratio(theirs / ours), verdict]


def corners(size: str, interface: str, ratios: list[Any]) -> list[str]:
    spread = ", ".join(ratio(ratios[place].value) for place in (0, len(ratios) // 2, -1))
    slower = [f"{each.corner}: {ratio(each.value)} ({ratio(each.same_job)})" for each in ratios if each.value < 1]
    return [size, interface, str(len(ratios)), spread, ratios[0].corner, "; ".join(slower) or "none"]


COMPARED = ["Job", "Best baseline", "Its time", "Ours", "Ratio", "Target"], compared
SECTIONS = {
    "targets": COMPARED,
    "custom": COMPARED,
    "hard": COMPARED,
    "constrained": COMPARED,
    "measuring": COMPARED,
    "matrices": COMPARED,
    "metrics": COMPARED,
    "paths": COMPARED,
    "sparse": COMPARED,
    "worst": COMPARED,
    "estimators": (["Data", "SGD", "Ours", "Difference", "Its fit", "Our fit"], lambda *cells: cells),
    "scaling": (["Job", "Measured"], lambda *cells: cells),
    "corners": (
        ["Size", "Interface", "Corners", "Least, median, largest", "The slowest", "Below 1x (for the same job)"],
        corners,
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        header, cells = SECTIONS[name]
        table(header, (cells(*row) for row in importlib.import_module(name).rows()))
