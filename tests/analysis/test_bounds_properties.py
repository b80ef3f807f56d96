"""No honest game violates a proved bound, or a printed one that is true."""

import warnings

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.analysis.bounds import all_bounds

TRUE = {bound.name for bound in all_bounds() if not bound.erratum}
LEARNERS = ["FTL", "FTRL", "linearised", "each", "RDA", "COMiD", "IOL", "OMD", "mixed"]
DIM = 3
SETS = {
    "ball": rl.Ball(DIM, 2.0),
    "box": rl.Box(DIM, [-1, 0.5, -3], [1, 2, 0]),
    "l1": rl.L1Ball(DIM),
    "space": rl.Space(DIM),
    "simplex": rl.Simplex(DIM),
    "orthant": rl.Box(DIM, 0, 3),
    "polytope": rl.Polytope(np.vstack([-np.eye(DIM), np.ones(DIM)]), [0, 0, 0, 2]),
}
ANYWHERE = [rl.Euclidean()] * 3 + [rl.Mahalanobis(np.diag([0.1, 1, 5]) + 0.05), rl.PNorm(1.5)]
BARRIERS = [rl.Entropy()] * 3 + [rl.LogBarrier(), rl.Tsallis(0.5)]
PENALTIES = [None, None, rl.L1(0.3), rl.L2(0.7), rl.L1(2) + rl.L2(0.1), rl.Penalty(lambda w: cp.norm(w - 0.4))]


def some_losses(kind, rng, rounds, scale):
    X = scale * rng.normal(size=(rounds, DIM)) + rng.choice([0, scale])
    y = rng.choice([-1.0, 1.0], rounds)
    if kind in ("Linear", "Quadratic"):
        return getattr(rl.losses, kind)(X)
    if kind == "sparse":
        return rl.losses.Hinge(sp.csr_array(X * (X > 0)), y)
    if kind == "Custom":
        return rl.losses.Custom(lambda w, x: cp.norm_inf(w - x) + cp.sum_squares(w), x=X, strong_convexity=2 / DIM / 6)
    return getattr(rl.losses, kind)(X, y)


@st.composite
def games(draw, sets=tuple(SETS), penalties=PENALTIES):
    def pick(options):
        return draw(st.sampled_from(options))

    rng, name, where = np.random.default_rng(draw(st.integers(0, 10**6))), pick(LEARNERS), pick(sets)
    domain, rounds, rate = SETS[where], pick([1, 2, 3, 6, 9]), pick([0.03, 1.0, 20.0])
    regularizer = pick(ANYWHERE + BARRIERS if where in ("simplex", "orthant", "polytope") else ANYWHERE)
    inside = rng.dirichlet(np.ones(DIM)) if where != "box" else np.array([0.9, 0.6, -2.5])
    options = {"start": pick([None, inside])}
    if name not in ("OMD", "mixed"):
        options["penalty"] = pick(penalties)
    else:
        options["two_step"] = draw(st.booleans())
    if name == "RDA":
        options["beta"] = pick([0.0, rate, rl.Power(1, 0.5), rl.Power(rate, 0.5), rl.Power(rate, 1.5)])
    elif name != "FTL":
        options["eta"] = pick([rate, rate, rl.Power(rate, -0.5), rl.Power(1, -1), rng.uniform(0.1, 2, rounds)])
    if name != "FTL":
        options["regularizer"] = regularizer
    options |= {"linearised": {"linearize": True}, "each": {"weights": "each"}}.get(name, {})
    kind = {"OMD": rl.MirrorDescent, "mixed": rl.MixedBregmanFTRL}.get(name) or getattr(rl, name, rl.FTRL)
    learner = kind(domain, **options)
    if draw(st.integers(0, 7)) == 7:
        learner = rl.Batched(learner, size=2)
    family = pick(["Linear", "Linear", "Quadratic", "Hinge", "Absolute", "Logistic", "Squared", "sparse", "Custom"])
    losses = some_losses(family, rng, rounds, pick([0.05, 1.0, 8.0]))
    delta = pick([0, 0, 1e-4, 0.05, 3.0, rl.Power(1, -1)])
    oracle = rl.Oracle(pick(["auto"] * 4 + ["scs"]), delta, pick([None, "random", "lazy", "adversarial"]))
    try:
        with warnings.catch_warnings(action="ignore", category=rl.AccuracyWarning):
            return rl.play(learner, losses, oracle=oracle, keep_iterates=draw(st.integers(0, 5)) < 5)
    except (rl.UnboundedError, rl.InputError, rl.SolverError):
        reject()  # Not every mix is a game: FTL has no leader on an open set, say.


def assert_sound(game):
    report = rl.verify(game)
    assert not [check for check in report if check.name in TRUE and check.status == "violated"], report
    assert report.ok


@settings(max_examples=250)
@given(games())
def test_true_bounds_survive_any_honest_game(game):
    assert_sound(game)
