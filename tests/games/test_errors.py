"""Bad input gets a typed error that names the argument or the round."""

import cvxpy as cp
import numpy as np
import pytest

import regretlab as rl
from regretlab.losses import BlackBox, Custom, Hinge, Linear, LogWealth, Squared

BALL, ONES = rl.Ball(2), Linear(np.ones((3, 2)))


def iol(losses=ONES, domain=BALL, oracle=None, eta=1, **options):
    return rl.play(rl.IOL(domain, eta=eta, **options), losses, oracle=oracle)


class NeedsRate(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, self.rate(round.t) * round.gradient, a=1)


def unbounded_barrier():
    orthant = rl.FTRL(rl.Box(2, 0, np.inf), eta=0.05, regularizer=rl.Tsallis(0.9), start=[1, 1])
    return rl.play(orthant, Linear([-1, 1]), oracle=rl.Oracle("scs", 0.01))


CASES = [
    (rl.InputError, "no rate.*pass eta", lambda: rl.play(NeedsRate(BALL), ONES)),
    (rl.UnknownConstantError, "divergence.*pass eta", lambda: iol(domain=rl.Ball(2, 1e300), eta=None)),
    (rl.InputError, "round 1.*overflows", lambda: iol(Linear([1e200, 0]))),
    (rl.InputError, "not 0.0$", lambda: iol(eta=np.log)),
    (rl.RegretlabError, "round 1.*unbounded", unbounded_barrier),
    (
        rl.InputError,
        "holds a constraint",
        lambda: rl.Regularizer(lambda w: cp.transforms.indicator([w <= 1])).value(np.ones(2)),
    ),
    (rl.InputError, r"X\[1, 0\] is nan", lambda: Squared([[1, 2], [np.nan, 3]], [1, 2])),
    (rl.InputError, r"y\[1\] is inf", lambda: Squared(np.eye(2), [1, np.inf])),
    (rl.InputError, r"x\[0, 1\] is inf", lambda: Custom(lambda w, x: x @ w, x=[[1, np.inf]])),
    (rl.InputError, r"y\[0\] is 0", lambda: Hinge(np.eye(2), [0, 1])),
    (rl.InputError, "X has 2 rows, but y", lambda: Hinge(np.eye(2), [1, 1, 1])),
    (rl.InputError, "X must be an array of real", lambda: Hinge([["a", "b"]], [1])),
    (rl.InputError, "G must have one row a round", lambda: Linear(np.ones((0, 2)))),
    (rl.InputError, r"P\[1\]", lambda: LogWealth([[1, 1], [0, 0]])),
    (rl.InputError, "lengths", lambda: Custom(lambda w, x, y: x @ w, x=np.eye(2), y=[1])),
    (rl.InputError, "dimension 2, but the set has dimension 3", lambda: iol(domain=rl.Ball(3))),
    (rl.InputError, "losses is empty", lambda: iol([])),
    (rl.InputError, "losses must come from", lambda: iol(np.ones((3, 2)))),
    (rl.InputError, "rounds is 9", lambda: rl.play(rl.IOL(BALL), ONES, 9)),
    (rl.InputError, "dim must be", lambda: rl.Ball(2.5)),
    (rl.EmptySetError, "radius", lambda: rl.Ball(2, -1)),
    (rl.EmptySetError, r"lower\[1\]", lambda: rl.Box(2, [0, 2], 1)),
    (rl.EmptySetError, "empty", lambda: iol(domain=rl.Polytope([[1, 0], [-1, 0]], [0, -1]))),
    (rl.EmptySetError, "empty", lambda: iol(domain=rl.ConvexSet(2, lambda w: [cp.norm(w) <= 1, w[0] >= 2]))),
    (rl.NotConvexError, "constraint 0", lambda: rl.ConvexSet(2, lambda w: [cp.norm(w) >= 1])),
    (rl.InputError, "start is outside", lambda: iol(start=[1, 1])),
    (rl.InputError, "start has size 1", lambda: iol(start=[0])),
    (
        rl.InputError,
        "start must have no zero",
        lambda: iol(domain=rl.Simplex(2), regularizer=rl.Entropy(), start=[0, 1]),
    ),
    (rl.InputError, "no negative coordinate", lambda: iol(regularizer=rl.Entropy())),
    (rl.InputError, "eta must be", lambda: iol(eta=-1)),
    (rl.InputError, "eta at round 2", lambda: iol(eta=lambda t: 2 - t)),
    (rl.InputError, "eta has 2 entries", lambda: iol(eta=[1, 1])),
    (rl.InputError, "beta must be", lambda: rl.RDA(BALL, beta=np.nan)),
    (rl.InputError, "delta must be", lambda: rl.Oracle(delta=-1e-3)),
    (rl.InputError, "delta at round 3", lambda: iol(oracle=rl.Oracle("scs", lambda t: 2 - t))),
    (rl.InputError, "solver must be", lambda: rl.Oracle("mosek")),
    (rl.InputError, "spend must be", lambda: rl.Oracle(spend="all")),
    (rl.UnboundedError, "round 1", lambda: rl.play(rl.FTL(rl.Space(2)), ONES)),
    (rl.UnboundedError, "round 1", lambda: rl.play(rl.FTL(rl.Space(2)), ONES, oracle=rl.Oracle("scs"))),
    (rl.UnboundedError, "best fixed point", lambda: iol(domain=rl.Space(2)).regret),
    (rl.NotConvexError, "round 2", lambda: iol([cp.norm, lambda w: -cp.norm(w)])),
    (rl.NotConvexError, "round 1", lambda: iol([lambda w: w[0] * w[1]])),
    (rl.NotConvexError, "round 3", lambda: iol(Custom(lambda w, c: c * cp.norm(w), c=[1, 0, -1]))),
    (rl.NotConvexError, "the penalty", lambda: iol(penalty=rl.Penalty(lambda w: cp.min(w)))),
    (rl.NotConvexError, "positive definite", lambda: rl.Mahalanobis([[1, 2], [2, 1]])),
    (rl.InputError, "round 1: the loss must be a scalar", lambda: iol([cp.abs])),
    (rl.InputError, "round 2.*NaN or infinite", lambda: iol([cp.norm, lambda w: cp.norm(w) + np.inf])),
    (rl.InputError, "round 1: the loss is inf", lambda: iol(LogWealth([1, 1]))),
    (rl.InputError, "round 1.*subgradient of size 2", lambda: iol(BlackBox(lambda w, t: (0, [1]), 1))),
    (rl.UnknownConstantError, "pass eta", lambda: iol(domain=rl.Space(2), eta=None)),
    (rl.UnknownConstantError, "number of rounds.*pass eta", lambda: rl.Player(rl.IOL(BALL))),
    (rl.UnknownConstantError, "Lipschitz.*pass beta", lambda: rl.play(rl.RDA(BALL), BlackBox(lambda w, t: (0, w), 1))),
    (rl.InputError, "keep_iterates", lambda: rl.play(rl.IOL(BALL), ONES, keep_iterates=False).iterates),
]


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize(("error", "message", "attempt"), CASES, ids=[case[1] for case in CASES])
def test_the_error_names_the_cause(error, message, attempt):
    with pytest.raises(error, match=message):
        attempt()
