"""The experiments on the paper's Section 8, as grids for `run`."""

from typing import Any

from regretlab.adversaries import Alternating, Classification, Regression, SparseSignal, Stalling
from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.convex.penalties import L1
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Ball, Box
from regretlab.oracles.conic.solvers import SOLVERS

Grid = dict[str, Any]
HARM, CONTROL = "δ spent to do harm", "the same losses, exact updates"
HORIZONS = [2**k for k in range(13, 20)]

_LINE = Box(1)
_ON_THE_LINE = {
    "IOL, η = T^-1/2": lambda T: IOL(_LINE, eta=T**-0.5),
    "IOL, η = T^-1/4": lambda T: IOL(_LINE, eta=T**-0.25),
    "FTRL, η = T^-1/2": lambda T: FTRL(_LINE, eta=T**-0.5),
    "RDA, β = t^1/2": RDA(_LINE, beta=Power(1, 0.5)),
}


def _falling(p: float) -> Any:
    return Power(1, -p) if p else 1.0


def lower_bounds(horizons: list[int]) -> list[Grid]:
    """A game for each learner in which delta does as much harm as the theory allows, and its exact control."""
    stalling = {"adversaries": {"stalling": Stalling(delta=_falling(1))}, "spends": "lazy"}
    alternating = {"adversaries": {"alternating": Alternating()}, "spends": "adversarial"}
    attacks = (stalling, 1), (stalling, 1), (alternating, 0.5), (alternating, 0)
    harm = [
        {"experiment": HARM, "learners": dict([learner]), "rounds": horizons, "deltas": _falling(p), **attack}
        for learner, (attack, p) in zip(_ON_THE_LINE.items(), attacks, strict=True)
    ]
    return harm + [grid | {"experiment": CONTROL, "deltas": 0, "spends": None} for grid in harm]


def exponents(horizons: list[int], powers: list[float]) -> list[Grid]:
    """The same learners at each p. For large p, alternating slopes hurt IOL more than stalling ones."""
    common = {"experiment": "exponents", "rounds": horizons, "deltas": list(map(_falling, powers))}
    implicit = {label: learner for label, learner in _ON_THE_LINE.items() if label.startswith("IOL")}
    return [
        common | {"learners": implicit, "adversaries": {"stalling": Stalling()}, "spends": "lazy"},
        common | {"learners": _ON_THE_LINE, "adversaries": {"alternating": Alternating()}, "spends": "adversarial"},
    ]


def solvers(rounds: int, seeds: int) -> list[Grid]:
    """What real solvers do with a delta, and what it saves them."""
    ball, constants = Ball(10, 5), [10.0, 1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    logistic = {"adversaries": {"logistic": Classification()}, "rounds": rounds, "seeds": range(seeds)}
    implicit = logistic | {"learners": IOL(ball), "solvers": ["auto", *sorted(SOLVERS, reverse=True)]}
    schedules = [0, *constants, _falling(1), _falling(2)]
    return [
        implicit | {"experiment": "gaps", "deltas": constants},
        implicit | {"experiment": "cost", "deltas": schedules},
        # FTRL's conic problem grows with t, so only its kernel is quick enough here.
        logistic | {"experiment": "cost", "learners": FTRL(ball), "deltas": schedules},
    ]


def stability(rounds: int, seeds: int) -> list[Grid]:
    """An unstable learner and three stable ones, with delta spent lazily and at random."""
    ball = Ball(5)
    learners = [FTL(ball), FTRL(ball, eta=rounds**-0.5), IOL(ball, eta=rounds**-0.5), RDA(ball, beta=Power(1, 0.5))]
    grid = {"experiment": "stability", "learners": learners, "rounds": rounds, "seeds": range(seeds)}
    # Against the first, standing still is best. Against the second there is something to learn.
    rivals = {"alternating": Alternating(), "regression": Regression(noise=0.5)}
    deltas = [0, *(10.0**k for k in range(-6, 3))]
    return [grid | {"adversaries": rivals, "spends": ["lazy", "random"], "deltas": deltas}]


def sparsity(rounds: int) -> list[Grid]:
    """The two learners with an l1 penalty, on a signal with 3 of 20 weights not zero."""
    box, penalty = Box(20), L1(0.005)
    learners = {"RDA": RDA(box, beta=Power(0.3, 0.5), penalty=penalty), "COMiD": COMiD(box, eta=0.3, penalty=penalty)}
    grid: Grid = {"experiment": "sparsity", "learners": learners, "adversaries": {"sparse signal": SparseSignal()}}
    grid |= {"rounds": rounds, "deltas": [0, 1e-8, 1e-6, 1e-4, 1e-2, 1]}
    return [grid | {"solvers": ["scs", "clarabel"]}, grid | {"spends": ["lazy", "random"]}]


def section_8(quick: bool = False) -> list[Grid]:
    """Every experiment. The `quick` size takes seconds, and is too small for the exponents to settle."""
    if quick:
        horizons = [2**7, 2**8, 2**9]
        return (
            lower_bounds(horizons) + exponents(horizons, [0, 1, 2]) + solvers(12, 1) + stability(64, 1) + sparsity(12)
        )
    # At these horizons, t^-3 is below what floating point can certify.
    rates = lower_bounds(HORIZONS) + exponents(HORIZONS, [0, 0.25, 0.5, 1, 1.5, 2, 2.5])
    return rates + solvers(1000, 3) + stability(10_000, 5) + sparsity(1000)
