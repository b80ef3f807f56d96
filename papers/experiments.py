"""The experiments on the paper's Section 8, as grids for `run`."""

from regretlab.adversaries import Alternating, Classification, Regression, SparseSignal, Stalling
from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.analysis.sweeps.grid import Grid
from regretlab.convex.penalties import L1
from regretlab.convex.schedules import Power
from regretlab.convex.sets import Ball, Box
from regretlab.oracles.conic.solvers import SOLVERS

# The names in the column `experiment`, by which each section of the report finds its games.
HARM = "δ spent to do harm"
CONTROL = "the same losses, exact updates"
EXPONENTS = "exponents"
GAPS = "gaps"
COST = "cost"
STABILITY = "stability"
SPARSITY = "sparsity"

HORIZONS = [2**k for k in range(13, 20)]

_LINE = Box(1)
_IOL_ON_THE_LINE = {
    "IOL, η = T^-1/2": lambda T: IOL(_LINE, eta=T**-0.5),
    "IOL, η = T^-1/4": lambda T: IOL(_LINE, eta=T**-0.25),
}
_FTRL_ON_THE_LINE = {"FTRL, η = T^-1/2": lambda T: FTRL(_LINE, eta=T**-0.5)}
_RDA_ON_THE_LINE = {"RDA, β = t^1/2": RDA(_LINE, beta=Power(1, 0.5))}
_ALTERNATING: Grid = {"adversaries": {"alternating": Alternating()}, "spends": "adversarial"}


def _falling(p: float) -> Power | float:
    """The schedule t^-p."""
    return Power(1, -p) if p else 1.0


def lower_bounds(horizons: list[int]) -> list[Grid]:
    """A game for each learner in which delta does as much harm as the theory allows, and its exact control."""
    stalling: Grid = {"adversaries": {"stalling": Stalling(delta=_falling(1))}, "spends": "lazy"}
    games = [
        stalling | {"learners": _IOL_ON_THE_LINE, "rounds": horizons, "deltas": _falling(1)},
        _ALTERNATING | {"learners": _FTRL_ON_THE_LINE, "rounds": horizons, "deltas": _falling(0.5)},
        _ALTERNATING | {"learners": _RDA_ON_THE_LINE, "rounds": horizons, "deltas": _falling(0)},
    ]
    harm = [grid | {"experiment": HARM} for grid in games]
    control = [grid | {"experiment": CONTROL, "deltas": 0, "spends": None} for grid in games]
    return harm + control


def exponents(horizons: list[int], powers: list[float]) -> list[Grid]:
    """The same learners at each p. For large p, alternating slopes hurt IOL more than stalling ones."""
    common: Grid = {"experiment": EXPONENTS, "rounds": horizons, "deltas": [_falling(p) for p in powers]}
    return [
        common | {"learners": _IOL_ON_THE_LINE, "adversaries": {"stalling": Stalling()}, "spends": "lazy"},
        common | _ALTERNATING | {"learners": _IOL_ON_THE_LINE | _FTRL_ON_THE_LINE | _RDA_ON_THE_LINE},
    ]


def truncation(rounds: int, seeds: int) -> list[Grid]:
    """What it costs in regret to stop each solver early, at a budget or at a delta."""
    # The rate is large and the box's faces are reached, so a few iterations do not finish an update.
    game: Grid = {
        "experiment": COST,
        "learners": {"IOL, η = 3": IOL(Box(10), eta=3)},
        "adversaries": {"drifting logistic": Classification(noise=0.02, drift=0.005)},
        "rounds": rounds,
        "seeds": range(seeds),
    }
    stopped = game | {"solvers": ["gradient", "frank-wolfe", "scs", "clarabel"]}
    exact = game | {"solvers": "clarabel"}
    return [stopped | {"iterations": [1, 2, 4, 8, 16]}, stopped | {"deltas": [1e-1, 1e-2]}, exact]


def solvers(rounds: int, seeds: int) -> list[Grid]:
    """What real solvers do with a delta, and what it saves them."""
    ball = Ball(10, radius=5)
    constants = [10.0, 1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6]
    schedules = [0, 10.0, 1.0, 1e-2, 1e-4, _falling(1), _falling(2)]
    logistic = {"adversaries": {"logistic": Classification()}, "rounds": rounds, "seeds": range(seeds)}
    implicit = logistic | {"learners": IOL(ball), "solvers": ["auto", *sorted(SOLVERS, reverse=True)]}
    return [
        implicit | {"experiment": GAPS, "deltas": constants},
        implicit | {"experiment": COST, "deltas": schedules},
        # FTRL's conic problem grows with t, so only its kernel is quick enough here.
        logistic | {"experiment": COST, "learners": FTRL(ball), "deltas": schedules},
    ]


def stability(rounds: int, seeds: int) -> list[Grid]:
    """An unstable learner and three stable ones, with delta spent lazily and at random."""
    ball = Ball(5)
    eta = rounds**-0.5
    grid = {
        "experiment": STABILITY,
        "learners": [FTL(ball), FTRL(ball, eta=eta), IOL(ball, eta=eta), RDA(ball, beta=Power(1, 0.5))],
        # Against the first, standing still is best. Against the second there is something to learn.
        "adversaries": {"alternating": Alternating(), "regression": Regression(noise=0.5)},
        "rounds": rounds,
        "deltas": [0, *(10.0**k for k in range(-6, 3))],
        "spends": ["lazy", "random"],
        "seeds": range(seeds),
    }
    return [grid]


def sparsity(rounds: int) -> list[Grid]:
    """The two learners with an l1 penalty, on a signal with 3 of 20 weights not zero."""
    box = Box(20)
    penalty = L1(0.005)
    grid: Grid = {
        "experiment": SPARSITY,
        "learners": [RDA(box, beta=Power(0.3, 0.5), penalty=penalty), COMiD(box, eta=0.3, penalty=penalty)],
        "adversaries": {"sparse signal": SparseSignal()},
        "rounds": rounds,
        "deltas": [0, 1e-8, 1e-6, 1e-4, 1e-2, 1],
    }
    return [grid | {"solvers": ["scs", "clarabel"]}, grid | {"spends": ["lazy", "random"]}]


def section_8(quick: bool = False) -> list[Grid]:
    """Every experiment. The `quick` size takes seconds, and is too small for the exponents to settle."""
    if quick:
        horizons = [2**7, 2**8, 2**9]
        return [
            *lower_bounds(horizons),
            *exponents(horizons, powers=[0, 1, 2]),
            *truncation(rounds=24, seeds=1),
            *solvers(rounds=12, seeds=1),
            *stability(rounds=64, seeds=1),
            *sparsity(rounds=12),
        ]
    return [
        *lower_bounds(HORIZONS),
        # At these horizons, t^-3 is below what floating point can certify.
        *exponents(HORIZONS, powers=[0, 0.25, 0.5, 1, 1.5, 2, 2.5]),
        *truncation(rounds=300, seeds=3),
        *solvers(rounds=1000, seeds=3),
        *stability(rounds=10_000, seeds=5),
        *sparsity(rounds=1000),
    ]
