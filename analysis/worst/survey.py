"""How near the exact worst cases come to each built-in bound."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.analysis.bounds import CATALOGUE, NotApplicable
from regretlab.analysis.worst.comparing import AtEnd
from regretlab.analysis.worst.exact import worst_case
from regretlab.analysis.worst.question import AnySet
from regretlab.convex.penalties import L2
from regretlab.convex.schedules import Power

ROUNDS = 5


def _settings() -> Iterator[tuple[Learner, dict[str, Any]]]:
    """Between them these meet the hypotheses of the paper's bounds, with L = D = 1."""
    sets, curved, inexact = AnySet(1), {"strong_convexity": 0.5}, {"delta": 1 / ROUNDS}
    root = Power(1, 0.5)
    for learner in (FTRL(sets), FTRL(sets, linearize=True), RDA(sets, beta=root), COMiD(sets), IOL(sets)):
        yield learner, {}
        yield learner, inexact
    yield FTL(sets), curved
    yield RDA(sets, beta=0, penalty=L2(1)), {}
    for family in (COMiD, IOL):
        yield family(sets, eta=Power(2, -1)), curved


def tightness(names: Iterable[str] | None = None) -> dict[str, float]:
    """For each named check, the largest measured/bound on the replays of worst cases of `ROUNDS` rounds.

    Above 1, a replay refutes the bound. A check is left out if it applies to no replay, or its bound is zero.
    """
    wanted = {bound.name for bound in CATALOGUE} if names is None else set(names)
    ratios: dict[str, float] = {}
    for learner, options in _settings():
        bounds = [bound for bound in CATALOGUE if bound.name in wanted and bound.concerns(learner)]
        for quantity in dict.fromkeys(bound.quantity for bound in bounds):
            # On linear losses the two forward regrets are one.
            flat = {"quantity": "forward_regret", "linear": "strong_convexity" not in options}
            asked: dict[str, Any] = flat if quantity == "linear_forward_regret" else {"quantity": quantity}
            constants = AtEnd(worst_case(learner, ROUNDS, **options, **asked).replay())
            for bound in bounds:
                with suppress(NotApplicable):
                    ratio = float(constants.sides(bound)[2][-1])
                    if ratio > ratios.get(bound.name, 0):
                        ratios[bound.name] = ratio
    return ratios
