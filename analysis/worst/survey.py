"""How near the exact worst cases come to each built-in bound."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from regretlab.algorithms.leaders import FTL, FTRL, RDA
from regretlab.algorithms.learner import Learner
from regretlab.algorithms.mirror import IOL, COMiD
from regretlab.analysis.bounds import Context, NotApplicable, Quantity, all_bounds
from regretlab.analysis.bounds.quantities import FORWARD_REGRET, LINEAR_FORWARD_REGRET
from regretlab.analysis.worst.comparing import sides
from regretlab.analysis.worst.exact import worst_case
from regretlab.analysis.worst.question import QUANTITIES, AnySet
from regretlab.convex.penalties import L2
from regretlab.convex.schedules import Power
from regretlab.games.game import Game

ROUNDS = 5


def _settings() -> Iterator[tuple[Learner, dict[str, Any]]]:
    """Between them these meet the hypotheses of the paper's bounds, with L = D = 1."""
    sets = AnySet(1)
    curved = {"strong_convexity": 0.5}
    inexact = {"delta": 1 / ROUNDS}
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
    wanted = tuple(bound for bound in all_bounds() if bound.quantity in (*QUANTITIES, LINEAR_FORWARD_REGRET))
    if names is not None:
        chosen = set(names)
        wanted = tuple(bound for bound in wanted if bound.name in chosen)
    ratios: dict[str, float] = {}
    for learner, options in _settings():
        bounds = [bound for bound in wanted if bound.concerns(learner)]
        for quantity in dict.fromkeys(bound.quantity for bound in bounds):
            context = Context.at_end(_worst_game(learner, quantity, options))
            for bound in bounds:
                with suppress(NotApplicable):
                    ratio = float(sides(bound, context).ratio[-1])
                    if ratio > ratios.get(bound.name, 0):
                        ratios[bound.name] = ratio
    return ratios


def _worst_game(learner: Learner, quantity: Quantity, options: dict[str, Any]) -> Game:
    if quantity == LINEAR_FORWARD_REGRET:
        # The program has no such objective, but on linear losses the two forward regrets are one.
        quantity = FORWARD_REGRET
        options = options | {"linear": "strong_convexity" not in options}
    return worst_case(learner, ROUNDS, quantity=quantity, **options).replay()
