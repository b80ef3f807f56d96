"""Holding bounds against a worst case.

A bound's value on one game says nothing of its value on another, since it may read the comparator or the
subgradients met. So a game can refute any bound, but only a formula in the class's own constants is confirmed.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache
from math import inf, nan
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias, cast

import numpy as np

from regretlab.analysis.bounds import Bound, Check, Context, all_bounds, verify
from regretlab.analysis.bounds.sides import evaluating, right_side
from regretlab.analysis.worst.proof import Proof
from regretlab.analysis.worst.question import Question
from regretlab.convex.arrays import Array
from regretlab.convex.errors import RegretlabError
from regretlab.games.game import Game

Status: TypeAlias = Literal["confirmed", "tight", "refuted", "not refuted", "not applicable"]

#: A bound below this share of its quantity's terms is zero up to the solves' errors, and gives no ratio.
_NEGLIGIBLE = 1e-7


@dataclass(frozen=True)
class Comparison:
    """One bound beside the worst case.

    Attributes:
        status: "confirmed": an exact proof shows that no game of the class breaks it at this horizon. "tight": none
            breaks it by more than the program's accuracy. "refuted": the replay breaks it. "not refuted": the replay
            does not, and the program cannot speak for the other games. "not applicable": a hypothesis fails there.
        measured, bound: The two sides on the replay, at the horizon.
        ratio: measured/bound, or NaN where the bound is not positive.
        statement, about: The formula, and what it bounds, in words.
    """

    name: str
    source: str
    status: Status
    reason: str
    measured: float = nan
    bound: float = nan
    ratio: float = nan
    statement: str = field(default="", repr=False)
    about: str = field(default="", repr=False)


class Sides(NamedTuple):
    """A quantity, its bound and their ratio: at the last round for a regret, and otherwise at every round."""

    measured: Array
    bound: Array
    ratio: Array


def sides(bound: Bound, context: Context) -> Sides:
    """Both sides of a bound in a `Context.at_end`. Raises `NotApplicable` if it does not apply."""
    f = bound.quantity.view(context)
    with evaluating(bound):
        limit, _ = right_side(bound, f)
        measured = bound.left_side(f)
        terms = f.observed.size if f.every_round else abs(f.game.losses).sum()
        has_ratio = (limit > _NEGLIGIBLE * terms) & (limit < np.inf)
        return Sides(measured, limit, np.where(has_ratio, measured / limit, nan))


def compare(
    question: Question,
    replay: Game,
    upper: float,
    accuracy: float,
    conjectures: Iterable[Bound],
    proof: Callable[[], Proof],
) -> dict[str, Comparison]:
    """The conjectures, and each bound on the question's quantity that applies to its replay."""
    report = verify(replay, conjectures)
    context = Context.at_end(replay)

    @cache
    def proved() -> Fraction | float:
        return proof().bound if proof().check() else inf

    def comparison(bound: Bound, check: Check) -> Comparison:
        row = Comparison(bound.name, bound.source, "not applicable", check.reason)
        row = replace(row, statement=bound.statement, about=bound.about)
        if check.status == "not applicable":
            return row
        measured, limit, ratio = (float(side[-1]) for side in sides(bound, context))
        status: Status = "refuted"
        reason = check.reason
        if check.status != "violated":
            status, reason = _verdict_on_every_game(question, bound, upper, accuracy, proved)
        return replace(row, status=status, reason=reason, measured=measured, bound=limit, ratio=ratio)

    applicable = [bound for bound in all_bounds() if report[bound.name].status != "not applicable"]
    compared = [bound for bound in (*conjectures, *applicable) if bound.quantity == question.quantity]
    return {bound.name: comparison(bound, report[bound.name]) for bound in compared}


def _verdict_on_every_game(
    question: Question, bound: Bound, upper: float, accuracy: float, proved: Callable[[], Fraction | float]
) -> tuple[Status, str]:
    """For a bound that the replay keeps."""
    if bound.measure:
        return "not refuted", "its left side is not the quantity that was maximised"
    try:
        with np.errstate(all="ignore"):
            limit = float(bound.stated(cast(Context, _FixedByQuestion(question)))[0][-1])
    except (_Varies, RegretlabError) as error:
        return "not refuted", str(error)
    if limit == inf:
        return "not refuted", "it is infinite or undefined at the constants of the class"
    if upper <= limit:  # Only then is a proof worth its time.
        if proved() <= limit:
            return "confirmed", f"every game has at most {upper:.6g} ≤ {limit:.6g} at round {question.rounds}"
        upper = float(proved())
    if upper - accuracy <= limit:
        return "tight", f"no game exceeds it by more than {upper - limit:.1e} at round {question.rounds}"
    return "not refuted", f"{limit:.6g} is below the upper bound of {upper:.6g}, but the replay does not pass it"


class _Varies(Exception):
    """A value differs between the games of a class. It is no RegretlabError, which a formula may catch."""


class _FixedByQuestion:
    """The part of a `Context` that is the same for every game of a question. Reading any other raises `_Varies`."""

    def __init__(self, question: Question) -> None:
        self.learner = learner = question.learner
        self.rounds = question.rounds
        self.t = np.arange(1.0, self.rounds + 1)
        self.T = self.t if question.quantity.every_round else self.t[-1:]
        self.eta = question.etas
        self.constant_rate = bool((self.eta == self.eta[0]).all())
        self.linearized = getattr(learner, "linearized", False)
        self.delta = question.deltas
        self.D = question.diameter
        self.loss_L = question.lipschitz
        if not learner.penalty:  # A penalty's slope depends on where in the set the origin is.
            self.L = self.loss_L
        self.rho = learner.penalty.l2
        self.alpha = question.strong_convexity + self.rho
        # R is Euclidean, and the start is the origin, where R and r are 0.
        self.mu = 1.0
        self.c_r = self.c_R = self.r_min = self.R_min = 0.0

    def at(self, values: Any) -> Array:
        return np.broadcast_to(values, self.t.shape)[-len(self.T) :]

    def sum(self, values: Any) -> Array:
        return self.at(np.cumsum(np.broadcast_to(values, self.t.shape)))

    def __getattr__(self, name: str) -> NoReturn:
        raise _Varies(f"it reads f.{name}, which the class of games does not fix")
