"""The worst case against PEPit, with each update written out afresh from the paper."""

import pytest
from PEPit import PEP, Expression, Point, null_point
from PEPit.functions import ConvexIndicatorFunction, ConvexLipschitzFunction, StronglyConvexFunction

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")

T, L, D, RHO = 3, 1.5, 0.8, 0.4
ETA, BETA = [0.5, 0.5, 0.3, 0.2], [None, 1.0, 2.5, 3.0]  # By round, with eta_0 = eta_1.
SETS, RATE = rl.AnySet(D), {"eta": ETA[1:]}


def slopes(g, weights):
    return sum((weight * g[s] for s, weight in weights.items()), null_point)


def upto(t, weight):
    return {s: weight(s) for s in range(1, t + 1)}


# Each learner, and its objective after round t as (the linear term, the weight of ||w||^2/2, the losses' weights).
UPDATES = {
    "ftl": (rl.FTL(SETS), lambda t, w, g: (null_point, 0, upto(t, lambda s: 1))),
    "ftl-l2": (rl.FTL(SETS, penalty=rl.L2(RHO)), lambda t, w, g: (null_point, t * RHO, upto(t, lambda s: 1))),
    "ftrl": (rl.FTRL(SETS, **RATE), lambda t, w, g: (null_point, 1, upto(t, lambda s: ETA[t]))),
    "ftrl-each": (rl.FTRL(SETS, weights="each", **RATE), lambda t, w, g: (null_point, 1, upto(t, ETA.__getitem__))),
    "ftrl-linearized": (
        rl.FTRL(SETS, linearize=True, **RATE),
        lambda t, w, g: (slopes(g, upto(t, lambda s: ETA[t])), 1, {}),
    ),
    "rda-l2": (
        rl.RDA(SETS, beta=BETA[1:], penalty=rl.L2(RHO)),
        lambda t, w, g: (slopes(g, upto(t, lambda s: 1)), BETA[t] + t * RHO, {}),
    ),
    "comid-l2": (rl.COMiD(SETS, penalty=rl.L2(RHO), **RATE), lambda t, w, g: (ETA[t] * g[t] - w, 1 + ETA[t] * RHO, {})),
    "mirror-descent": (rl.MirrorDescent(SETS, **RATE), lambda t, w, g: (ETA[t] * g[t] - w, 1, {})),
    "mixed-bregman": (rl.MixedBregmanFTRL(SETS, **RATE), lambda t, w, g: (g[t] - w / ETA[t - 1], 1 / ETA[t], {})),
    "iol": (rl.IOL(SETS, **RATE), lambda t, w, g: (-w, 1, {t: ETA[t]})),
    "iol-l2": (rl.IOL(SETS, penalty=rl.L2(RHO), **RATE), lambda t, w, g: (-w, 1 + ETA[t] * RHO, {t: ETA[t]})),
}


def pepit(name, delta, quantity="regret", alpha=0):
    """The plain model: the exact minimiser is a point of the set, and the point played is within delta of it."""
    learner, update = UPDATES[name]
    problem = PEP()
    family = (StronglyConvexFunction, {"mu": alpha}) if alpha else (ConvexLipschitzFunction, {"M": L})
    losses = {t: problem.declare_function(family[0], **family[1]) for t in range(1, T + 1)}
    inside = problem.declare_function(ConvexIndicatorFunction, D=D)

    def member(point, normal=null_point):
        inside.add_point((point, normal, 0 * Expression()))
        return point

    w, g, u = {1: member(0 * Point())}, {}, member(Point())
    for t in range(1, T + (quantity != "regret")):
        g[t] = losses[t].gradient(w[t])
        theta, a, weights = update(t, w[t], g)
        v = Point()
        member(v, -sum((c * losses[s].gradient(v) for s, c in weights.items()), theta + a * v))
        w[t + 1] = member(Point()) if delta else v
        if delta:
            played, least = (
                sum((c * losses[s](x) for s, c in weights.items()), theta * x + a / 2 * x**2) for x in (w[t + 1], v)
            )
            problem.add_constraint(played - least <= delta)
    if quantity == "step":
        problem.set_performance_metric((w[T + 1] - w[T]) ** 2)
    else:
        at = {t: w[t + (quantity == "forward_regret")] for t in losses}
        terms = [losses[t](x) - losses[t](u) + learner.penalty.l2 / 2 * (x**2 - u**2) for t, x in at.items()]
        problem.set_performance_metric(sum(terms[1:], terms[0]))
    for loss in losses.values() if alpha else ():
        for _, gradient, _ in loss.list_of_points:
            problem.add_constraint(gradient**2 <= L**2)
    value = problem.solve(verbose=0, solver="CLARABEL")
    return value**0.5 if quantity == "step" else value


@pytest.mark.parametrize("delta", [0, 0.02])
@pytest.mark.parametrize("name", UPDATES)
def test_regret_matches_pepit(name, delta):
    assert rl.worst_case(UPDATES[name][0], T, L, delta).value == pytest.approx(pepit(name, delta), abs=1e-5)


@pytest.mark.parametrize("quantity", ["forward_regret", "step"])
@pytest.mark.parametrize("name", ["ftrl", "rda-l2", "mirror-descent", "iol"])
def test_other_quantities_match_pepit(name, quantity):
    ours = rl.worst_case(UPDATES[name][0], T, L, 0.02, quantity=quantity)
    assert ours.value == pytest.approx(pepit(name, 0.02, quantity), abs=1e-5)


@pytest.mark.parametrize("delta", [0, 0.02])
@pytest.mark.parametrize("name", ["ftl", "ftrl", "comid-l2", "iol"])
def test_strongly_convex_bound_matches_pepit(name, delta):
    ours = rl.worst_case(UPDATES[name][0], T, L, delta, strong_convexity=1.2)
    assert ours.value == pytest.approx(pepit(name, delta, alpha=1.2), abs=1e-5)
