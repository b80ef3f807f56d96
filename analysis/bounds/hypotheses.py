"""Conditions that several bounds share. Each maps its words to its test, so they combine with `|`."""

from typing import TypeAlias

import numpy as np

from regretlab.analysis.bounds.applicability import Unmet
from regretlab.analysis.bounds.arithmetic import AGREEMENT, close
from regretlab.analysis.bounds.bound import Formula
from regretlab.analysis.bounds.context import Context
from regretlab.convex.losses import Linear
from regretlab.oracles.accuracy import PROMISED

Hypotheses: TypeAlias = dict[str, Formula]


def met(condition: object, detail: str) -> bool:
    """A hypothesis's test, with what the reason should add if it fails."""
    if not condition:
        raise Unmet(detail)
    return True


def rate_is(f: Context, *rates: float, share: float = AGREEMENT) -> bool:
    """Whether η is one of these constant rates. If not, the reason gives them."""
    wanted = " or ".join(dict.fromkeys(f"{rate:.10g}" for rate in rates))
    return met(any(close(f.eta, rate, share) for rate in rates), f"here that is {wanted}")


def curved(f: Context, condition: bool) -> bool:
    """A test of strong convexity. A user's own function has none until it is declared, and the reason says how."""
    if f.constants.built_in_losses and not f.r.functions:
        return condition
    return met(condition, "a user's own modulus is declared with strong_convexity=")


def linear_losses(f: Context) -> bool:
    return isinstance(f.game.sequence, Linear)


def _convex(f: Context) -> bool:
    return met(not f.observed.nonconvexity, f.observed.nonconvexity)


def _whole_sum(f: Context) -> bool:
    return getattr(f.learner, "weights", "whole") == "whole" or f.constant_rate


CONVEX: Hypotheses = {"convex losses on a convex set": _convex}
EXACT: Hypotheses = {"exact updates": lambda f: not f.delta.any()}

CONSTANT_RATE: Hypotheses = {"a constant η": lambda f: f.constant_rate}
ROOT_RATE: Hypotheses = {"η = 1/√T": lambda f: rate_is(f, f.rounds**-0.5)}
ROOT_BETA: Hypotheses = {"β_t = √t": lambda f: close(f.eta, np.sqrt(f.t))}

UNIT_MODULUS: Hypotheses = {"a 1-strongly convex R": lambda f: f.mu >= 1 - PROMISED}
NON_NEGATIVE: Hypotheses = {"R ≥ 0": lambda f: f.R_min >= -PROMISED}
NO_PENALTY: Hypotheses = {"no penalty": lambda f: not f.r}
STARTS_AT_R: Hypotheses = {"w_1 = argmin R": lambda f: f.starts_at_minimum(f.R, f.R_min)}
STARTS_AT_PENALTY: Hypotheses = {"w_1 = argmin r": lambda f: f.starts_at_minimum(f.r, f.r_min)}

WHOLE_LOSSES: Hypotheses = {"whole losses in the update": lambda f: not f.linearized or linear_losses(f)}
LINEARIZED: Hypotheses = {"linear or linearised losses": lambda f: f.linearized or linear_losses(f)}
WHOLE_SUM: Hypotheses = {"η_t on the whole sum": _whole_sum}
TWO_STEP: Hypotheses = {"two_step=True": lambda f: getattr(f.learner, "two_step", False)}
