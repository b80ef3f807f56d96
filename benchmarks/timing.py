"""How every figure is measured."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

NYSE = Path(__file__).parents[2] / "shared" / "data" / "nyse_o.csv.gz"
Clock = Callable[[], float]


class Row(NamedTuple):
    """One job. Both times are in seconds, for the same unit of work."""

    job: str
    baseline: str
    theirs: float
    ours: float
    target: float | None


def best(job: Callable[[], object], units: int = 1, repeats: int = 3, clock: Clock = perf_counter) -> float:
    """The least time a unit, over some runs that follow one run to warm up."""
    job()
    return min(once(job, clock) for _ in range(repeats)) / units


def once(job: Callable[[], object], clock: Clock = perf_counter) -> float:
    began = clock()
    job()
    return clock() - began


def examples(rounds: int, dim: int, kind: str = "Hinge", seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Gaussian rows, with noisy linear targets or their signs; or price relatives."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rounds, dim))
    y = X @ rng.normal(size=dim) / dim**0.5 + rng.normal(size=rounds) / 2
    return np.exp(X / 10) if kind == "LogWealth" else X, np.sign(y) if kind in ("Hinge", "Logistic") else y


def prices() -> tuple[str, np.ndarray]:
    """A market's name, and its price relatives."""
    if NYSE.exists():
        return "NYSE", np.loadtxt(NYSE, delimiter=",")
    return "synthetic", examples(5651, 36, "LogWealth")[0] ** 0.2
