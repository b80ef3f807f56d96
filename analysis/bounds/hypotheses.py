"""Conditions that several bounds share. Each is a one-entry dict, so they combine with `|`."""

import numpy as np

from regretlab.analysis.bounds.declaration import met
from regretlab.analysis.bounds.facts import Facts
from regretlab.analysis.bounds.shorthand import close
from regretlab.convex.losses import Linear
from regretlab.oracles.accuracy import PROMISED


def tuned(f: Facts, *rates: float, share: float = 1e-9) -> bool:
    """Whether η is one of these constant rates."""
    wanted = " or ".join(dict.fromkeys(f"{rate:.10g}" for rate in rates))
    return met(any(close(f.eta, rate, share) for rate in rates), f"here that is {wanted}")


def curved(f: Facts, condition: bool) -> bool:
    """A test that reads α, which for a user's own function is 0 until it is declared."""
    if f.derived and not f.r.functions:
        return condition
    return met(condition, "a user's own modulus is declared with strong_convexity=")


CONVEX: dict = {"convex losses on a convex set": lambda f: met(not f.nonconvexity, f.nonconvexity)}
EXACT: dict = {"exact updates": lambda f: not f.delta.any()}
CONSTANT_RATE: dict = {"a constant η": lambda f: f.constant_rate}
ROOT_RATE: dict = {"η = 1/√T": lambda f: tuned(f, f.rounds**-0.5)}
ROOT_BETA: dict = {"β_t = √t": lambda f: close(f.eta, np.sqrt(f.t))}
UNIT_MODULUS: dict = {"a 1-strongly convex R": lambda f: f.mu >= 1 - PROMISED}
NON_NEGATIVE: dict = {"R ≥ 0": lambda f: f.R_min >= -PROMISED}
STARTS_AT_R: dict = {"w_1 = argmin R": lambda f: f.starts_at_minimum(f.R, f.R_min)}
STARTS_AT_PENALTY: dict = {"w_1 = argmin r": lambda f: f.starts_at_minimum(f.r, f.r_min)}
WHOLE_LOSSES: dict = {
    "whole losses in the update": lambda f: not f.learner.linearized or isinstance(f.game.sequence, Linear)
}
LINEARIZED: dict = {
    "linear or linearised losses": lambda f: f.learner.linearized or isinstance(f.game.sequence, Linear)
}
WHOLE_SUM: dict = {
    "η_t on the whole sum": lambda f: getattr(f.learner, "weights", "whole") == "whole" or f.constant_rate
}
