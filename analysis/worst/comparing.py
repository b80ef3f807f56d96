"""Holding bounds against a worst case.

A bound's value on one game says nothing of its value on another, since it may read the comparator or the
subgradients met. So a game can refute any bound, but only a formula in the class's own constants is confirmed.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import nan
from typing import Any, Literal

import numpy as np

from regretlab.analysis.bounds import CATALOGUE, Bound, Facts, verify
from regretlab.analysis.bounds.constants import Constants
from regretlab.analysis.bounds.declaration import MOVEMENT
from regretlab.analysis.worst.question import Question
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.games.game import Game


@dataclass(frozen=True)
class Comparison:
    """One bound beside the worst case.

    Attributes:
        status: "confirmed": no game of the class breaks it at this horizon. "tight": none breaks it by more than
            the program's accuracy. "refuted": the replay breaks it. "not refuted": the replay does not, and the
            program cannot speak for the other games. "not applicable": a hypothesis fails on the replay.
        measured, bound: The two sides on the replay, at the horizon.
        ratio: measured/bound, or NaN where the bound is not positive.
    """

    name: str
    source: str
    status: Literal["confirmed", "tight", "refuted", "not refuted", "not applicable"]
    reason: str
    measured: float = nan
    bound: float = nan
    ratio: float = nan
    statement: str = field(default="", repr=False)


class AtEnd(Constants):
    """A game's constants, with a regret taken only at the last round."""

    @property
    def prefixes(self) -> list[Game]:
        return [self.game]

    def sides(self, bound: Bound) -> tuple[Array, Array, Array]:
        """The quantity, the bound and their ratio: at the end for a regret, and else at every round."""
        facts = Facts(self, every_round=bound.quantity in MOVEMENT)
        with np.errstate(all="ignore"):
            limit = bound.evaluate(facts)
            measured = bound.measure(facts) if bound.measure else facts.measured(bound.quantity)
            # A bound that is zero up to the solves' errors would give a ratio of two errors.
            noise = 1e-7 * (self.size if facts.every_round else abs(self.game.losses).sum())
            return measured, limit, np.where((limit > noise) & (limit < np.inf), measured / limit, nan)


class _Varies(Exception):
    """A fact differs between the games of a class. It is no RegretlabError, which a formula may catch."""


class _Shared:
    """The facts that are the same for every game of a question, at its horizon."""

    def __init__(self, question: Question) -> None:
        learner, T = question.learner, question.rounds
        self.learner, self.rounds, self.T, self.t = learner, T, np.array([float(T)]), np.arange(1.0, T + 1)
        self.eta, self.delta = np.array([learner.recorded_rate(t) for t in range(1, T + 1)]), question.deltas
        self.D, self.loss_L, self.mu, self.rho = question.diameter, question.lipschitz, 1.0, learner.penalty.l2
        self.alpha = question.strong_convexity + self.rho
        self.constant_rate = bool((self.eta == self.eta[0]).all())
        self.c_r = self.c_R = self.r_min = self.R_min = 0.0
        if not learner.penalty:  # A penalty's slope depends on where in the set the origin is.
            self.L = self.loss_L
        if question.quantity in MOVEMENT:
            self.T = self.t

    def at(self, values: Any) -> Array:
        return np.broadcast_to(values, self.t.shape)[-len(self.T) :]

    def sum(self, values: Any) -> Array:
        return self.at(np.cumsum(np.broadcast_to(values, self.t.shape)))

    def __getattr__(self, name: str) -> Any:
        raise _Varies(f"it reads f.{name}, which the class of games does not fix")

    def limit(self, bound: Bound) -> float:
        """The bound's value in every game of the class."""
        if bound.measure:
            raise _Varies("its left side is not the quantity that was maximised")
        with np.errstate(all="ignore"):
            return float(np.broadcast_to(bound.formula(self), self.T.shape)[-1])  # type: ignore[arg-type]


def compare(
    question: Question, game: Game, upper: float, accuracy: float, conjectures: Iterable[Bound]
) -> dict[str, Comparison]:
    """The conjectures, and each bound on the question's quantity that applies to its replay."""
    report, constants, shared = verify(game, conjectures), AtEnd(game), _Shared(question)
    found = {}
    for bound in (*conjectures, *CATALOGUE):
        check = report[bound.name]
        if bound.quantity != question.quantity or (check.status == "not applicable" and bound in CATALOGUE):
            continue
        status, reason, sides = "not applicable", check.reason, [nan] * 3
        if check.status != "not applicable":
            sides = [float(side[-1]) for side in constants.sides(bound)]
            status, reason = (
                ("refuted", reason) if check.status == "violated" else _rule(shared, bound, upper, accuracy)
            )
        found[bound.name] = Comparison(bound.name, bound.source, status, reason, *sides, bound.statement)  # type: ignore[arg-type, call-arg]
    return found


def _rule(shared: _Shared, bound: Bound, upper: float, accuracy: float) -> tuple[str, str]:
    try:
        limit = shared.limit(bound)
    except (_Varies, RegretlabError) as error:
        return "not refuted", str(error)
    if upper <= limit:
        return "confirmed", f"every game has at most {upper:.6g} ≤ {limit:.6g} at round {shared.rounds}"
    if upper - accuracy <= limit:
        return "tight", f"no game exceeds it by more than {upper - limit:.1e} at round {shared.rounds}"
    return "not refuted", f"{limit:.6g} is below the upper bound of {upper:.6g}, but the replay does not pass it"
