"""Conditions that several bounds share. Each is a one-entry dict, so they combine with `|`."""

import numpy as np

from regretlab.analysis.bounds.facts import minimises
from regretlab.analysis.bounds.shorthand import close
from regretlab.convex.losses import Linear
from regretlab.oracles.subproblem import PROMISED

CONVEX: dict = {"convex losses on a convex set": lambda f: f.convex}
EXACT: dict = {"exact updates": lambda f: not f.delta.any()}
CONSTANT_RATE: dict = {"a constant η": lambda f: f.constant_rate}
ROOT_RATE: dict = {"η = 1/√T": lambda f: close(f.eta, f.rounds**-0.5)}
ROOT_BETA: dict = {"β_t = √t": lambda f: close(f.eta, np.sqrt(f.t))}
UNIT_MODULUS: dict = {"a 1-strongly convex R": lambda f: f.mu >= 1 - PROMISED}
NON_NEGATIVE: dict = {"R ≥ 0": lambda f: f.R_min >= -PROMISED}
STARTS_AT_R: dict = {"w_1 = argmin R": lambda f: minimises(f.R.value(f.start), f.R_min)}
STARTS_AT_PENALTY: dict = {"w_1 = argmin r": lambda f: minimises(f.r.value(f.start), f.r_min)}
WHOLE_LOSSES: dict = {
    "whole losses in the update": lambda f: not f.learner.linearized or isinstance(f.game.sequence, Linear)
}
LINEARIZED: dict = {
    "linear or linearised losses": lambda f: f.learner.linearized or isinstance(f.game.sequence, Linear)
}
WHOLE_SUM: dict = {
    "η_t on the whole sum": lambda f: getattr(f.learner, "weights", "whole") == "whole" or f.constant_rate
}
