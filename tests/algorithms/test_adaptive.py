"""The adaptive learners, against known answers and plain NumPy."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import regretlab as rl

pytestmark = pytest.mark.filterwarnings("error")
LINE, SQUARE = rl.Box(1), rl.Box(2)
STEEP, TURNING, SIGNS = [[3], [4], [-12]], [[3, 4], [4, -3], [-7.2, -9.6]], [[1], [1], [-1]]


class ScaleFree(rl.Learner):
    def pose(self, round):
        total = round.state["total"] = round.state.get("total", 0) + round.gradient
        squares = round.state["squares"] = round.state.get("squares", 0) + round.gradient @ round.gradient
        return rl.Subproblem(self.domain, total, a=squares**0.5 / self.rate(round.t))


KNOWN = {
    "scale-free": (ScaleFree(LINE, eta=0.5), STEEP, "-1/2 -7/10 5/26"),
    "mirror": (rl.AdaGrad(LINE, eta=0.5, ridge=0), STEEP, "-1/2 -9/10 -57/130"),
    "mirror, norm": (rl.AdaGrad(LINE, eta=0.5, ridge=0, metric="norm"), STEEP, "-1/2 -9/10 -57/130"),
    "dual": (rl.AdaGrad(LINE, eta=1, form="dual"), STEEP, "-1/5 -7/17 1/5"),
    "dual, norm": (rl.AdaGrad(LINE, eta=1, ridge=12, metric="norm", form="dual"), STEEP, "-1/5 -7/17 1/5"),
    "proximal": (rl.FTRLProximal(LINE, eta=0.5, ridge=1, penalty=rl.L1(1) + rl.L2(1)), STEEP, "-2/9 -53/126 0"),
    "full": (rl.AdaGrad(SQUARE, eta=3, ridge=5, metric="full"), TURNING, "-33/34 -1 -1 -1/10 281/805 1"),
    "full dual": (
        rl.AdaGrad(SQUARE, eta=1, ridge=12, metric="full", form="dual"),
        TURNING,
        "-3/17 -4/17 -7/17 -1/17 -143/2125 851/2125",
    ),
    "betting": (rl.CoinBetting(rl.Space(1)), SIGNS, "-1/2 -1 -1/8"),
    "betting on a set": (rl.CoinBetting(LINE, wealth=4), [[1], [1], [-0.5]], "-1 -1 -5/12"),
    "frank-wolfe": (rl.OnlineFrankWolfe(LINE), [*SIGNS, [1]], "-.866025 -.982051 .734456"),
    "adahedge": (rl.AdaHedge(rl.Simplex(2)), [[1, 0], [0, 1], [1, 0]], "1/5 4/5 1/2 1/2 .288639 .711361"),
}


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
@pytest.mark.parametrize("name", KNOWN)
def test_known_answers(name, solver):
    learner, gradients, answers = KNOWN[name]
    game = rl.play(learner, rl.losses.Linear(gradients), oracle=rl.Oracle(solver))
    expected = [float(Fraction(answer)) for answer in answers.split()]
    np.testing.assert_allclose(game.iterates[1:4].ravel(), expected, atol=1e-6 if solver == "auto" else 1e-4)


def test_newtons_known_answer():
    losses = rl.losses.Custom(lambda w, x: -cp.log(1 - x * w[0]), x=[0.5, 0.5, -0.5], exp_concavity=1)
    game = rl.play(rl.OnlineNewtonStep(LINE, gamma=0.25, ridge=4), losses)
    np.testing.assert_allclose(game.iterates[1:, 0], [-8 / 17, -0.837400, -0.169806], atol=1e-6)
    assert rl.verify(game)["newton-regret"].status == "holds"


rng = np.random.default_rng(0)
X, y = rng.normal(size=(12, 3)) * [1, 0.1, 3], rng.normal(size=12)
SQUARED = rl.losses.Squared(X, y)
LEARNERS = {
    **{
        f"{metric} {form}": rl.AdaGrad(rl.Box(3), metric=metric, form=form, penalty=rl.L1(0.05))
        for metric in ("diagonal", "full", "norm")
        for form in ("mirror", "dual")
    },
    "proximal": rl.FTRLProximal(rl.Ball(3), penalty=rl.L1(0.05)),
    "newton": rl.OnlineNewtonStep(rl.L1Ball(3)),
    "adahedge": rl.AdaHedge(rl.Simplex(3)),
    "betting": rl.CoinBetting(rl.Ball(3, 0.1)),
    "frank-wolfe": rl.OnlineFrankWolfe(rl.Ball(3)),
}


def guarantee(game):
    [check] = [check for check in rl.verify(game) if check.terms]
    return check


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(
    "oracle",
    [
        rl.Oracle("scs", 1e-3),
        rl.Oracle("frank-wolfe", iterations=2),
        rl.Oracle(lambda problem, start: start),
        *(rl.Oracle(delta=0.01, spend=spend) for spend in ("random", "lazy", "adversarial")),
    ],
    ids=repr,
)
def test_each_takes_any_oracle_and_is_certified_as_it_played(name, oracle):
    game = rl.play(LEARNERS[name], SQUARED, oracle=oracle)
    check = guarantee(game)
    assert check.status == "holds" and sum(check.terms) == pytest.approx(check.bound) and check.terms.error > 0
    if oracle.solver != "scs":
        np.testing.assert_allclose(
            rl.certify(game.learner, SQUARED, game.iterates).gaps, game.gaps, rtol=0.01, atol=1e-7
        )


@pytest.mark.parametrize("name", LEARNERS)
def test_each_conforms_and_resumes(name, tmp_path):
    rl.check_learner(LEARNERS[name], SQUARED)
    game = rl.play(LEARNERS[name], SQUARED, oracle=rl.Oracle(delta=1e-3, spend="random"))
    player = rl.Player(game.learner, game.oracle)
    player.observe_all(SQUARED[:5])
    player.save(tmp_path / "player.zip")
    player = rl.load(tmp_path / "player.zip")
    player.observe_all(SQUARED[5:])
    assert (player.game().iterates == game.iterates).all() and repr(player.learner) == repr(game.learner)
    assert rl.verify(rl.play(rl.Batched(LEARNERS[name], 3), SQUARED))["batch-guarantee"].status == "holds"


def test_the_defaults_are_those_of_the_theory():
    ball, norms = rl.Ball(3), np.linalg.norm(X, axis=1)
    L, alpha = np.max(norms * (norms + abs(y))), 1 / np.max(norms + abs(y)) ** 2
    newton, gamma = rl.play(rl.OnlineNewtonStep(ball), SQUARED).learner, min(alpha, 1 / (2 * L)) / 2
    assert (newton.gamma, newton.ridge) == pytest.approx((gamma, 1 / (2 * gamma) ** 2))
    game = rl.play(rl.AdaGrad(rl.Box(3)), rl.losses.Linear(X))
    assert (game.etas[0], game.learner.ridge) == pytest.approx((2**0.5, 1e-6 * abs(X).max()))


@pytest.mark.parametrize("metric", ["diagonal", "full", "norm"])
def test_with_no_ridge_an_unseen_direction_stays(metric):
    learner = rl.AdaGrad(rl.Space(2), eta=0.5, metric=metric, start=[0, 3])
    game = rl.play(learner, rl.losses.Squared([[0, 0], [1, 0], [1, 0]], [1, 3, 4.5]))
    np.testing.assert_allclose(game.iterates, [[0, 3], [0, 3], [0.5, 3], [0.9, 3]], atol=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_adahedge_ignores_the_scale_and_a_shift(scale):
    G = np.r_[np.ones((2, 3)), X]
    plain, scaled = (rl.play(rl.AdaHedge(rl.Simplex(3)), rl.losses.Linear(g)) for g in (G, scale * (G + 5)))
    np.testing.assert_allclose(scaled.iterates, plain.iterates, atol=1e-12)


@pytest.mark.parametrize(
    "losses",
    [
        SQUARED,
        rl.losses.Logistic(X, np.sign(y)),
        rl.losses.Huber(X, y, 2),
        rl.losses.Poisson(X / 3, abs(y).round()),
        rl.losses.LogWealth(np.exp(X)),
        rl.losses.Quadratic(X, 2),
    ],
    ids=repr,
)
def test_a_derived_exp_concavity_is_the_least_ratio_of_bend_to_squared_slope(losses):
    for loss, alpha in zip(losses, losses.exp_concavity(rl.Simplex(3)), strict=True):
        ratios = []
        for w in [*np.eye(3), *rng.dirichlet(np.ones(3), 20)]:
            g = loss.subgradient(w)
            ratios.append((loss.subgradient(w + 1e-7 * g / np.linalg.norm(g)) - g) @ g / (1e-7 * (g @ g) ** 1.5))
        assert min(ratios) == pytest.approx(alpha, rel=1e-4, abs=1e-6)


def test_a_false_exp_concavity_is_exposed():
    losses = rl.losses.Custom(lambda w, x, y: cp.square(x @ w - y) / 2, x=X, y=y, exp_concavity=50)
    report = rl.verify(rl.play(rl.OnlineNewtonStep(rl.Ball(3)), losses))
    assert "exp_concavity" in report.contradictions[0] and report["newton-regret"].status == "not applicable"


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (lambda: rl.AdaGrad(LINE, metric="block"), "metric"),
        (lambda: rl.AdaGrad(rl.Ball(10**5), metric="full"), "limited"),
        (lambda: rl.AdaHedge(LINE), "Simplex"),
        (lambda: rl.OnlineFrankWolfe(LINE, step=2), "step"),
        (lambda: rl.play(rl.OnlineFrankWolfe(rl.FiniteSet([0, 1])), rl.losses.Linear(SIGNS)), "convex set"),
        (lambda: rl.FTRLProximal(LINE, penalty_once="no"), "True or False"),
        (lambda: rl.Player(rl.AdaGrad(rl.Space(2))), "pass eta"),
        (lambda: rl.Player(rl.AdaGrad(LINE, form="dual")), "pass ridge"),
        (lambda: rl.Player(rl.CoinBetting(LINE)), "pass lipschitz"),
        (lambda: rl.play(rl.OnlineNewtonStep(LINE), rl.losses.Linear(SIGNS)), "exp-concave"),
        (lambda: rl.play(rl.CoinBetting(LINE, lipschitz=3.5), rl.losses.Linear(STEEP)), "round 2: .*length 4"),
    ],
)
def test_bad_input_is_refused(job, cause):
    with pytest.raises(rl.InputError, match=cause):
        job()
