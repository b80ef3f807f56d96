"""The worst case of learners that write their own `pose`, against PEPit, and on smooth losses."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from PEPit import PEP, null_point
from PEPit.examples.online_learning import wc_online_frank_wolfe
from PEPit.functions import ConvexIndicatorFunction, ConvexLipschitzFunction, SmoothConvexLipschitzFunction
from PEPit.primitive_steps import inexact_proximal_step, proximal_step

import regretlab as rl
from regretlab.analysis.worst import solving

pytestmark = [
    pytest.mark.filterwarnings("error::regretlab.AccuracyWarning"),
    pytest.mark.filterwarnings("ignore:Solution may be inaccurate"),
]

T, L, D, ETA = 4, 1.5, 0.8, 0.2
SETS = rl.AnySet(D)


class Momentum(rl.Learner):
    def pose(self, round):
        speed = round.state["speed"] = 0.5 * round.state.get("speed", np.zeros(self.domain.dim)) + round.gradient
        return rl.Subproblem(self.domain, self.rate(round.t) * speed - round.point, a=1)


class Extragradient(rl.Learner):
    def pose(self, round):
        ahead = round.solve(rl.Subproblem(self.domain, ETA * round.gradient - round.point, a=1)).point
        return rl.Subproblem(self.domain, ETA * round.loss.subgradient(ahead) - round.point, a=1)


class Averaging(rl.Learner):
    """It asks the set and not the oracle, so delta does not touch it."""

    def pose(self, round):
        return 0.25 * round.point + 0.75 * self.domain.project(round.point - ETA * round.gradient)


# Each learner, and its w_{t+1} in PEPit's language. step(x, loss) is the proximal step from x, with the rate ETA.
LEARNERS = {
    "momentum": (
        Momentum(SETS, eta=ETA),
        lambda t, w, g, f, step: step(w - ETA * sum((0.5 ** (t - s) * g[s] for s in g), null_point)),
    ),
    "extragradient": (
        Extragradient(SETS),
        lambda t, w, g, f, step: step(w - ETA * f[t].gradient(step(w - ETA * g[t]))),
    ),
    "averaging": (Averaging(SETS), lambda t, w, g, f, step: 0.25 * w + 0.75 * step(w - ETA * g[t], exact=True)),
    "optimistic": (
        rl.Optimistic(rl.MirrorDescent(SETS, eta=ETA)),
        lambda t, w, g, f, step: step(w - ETA * (2 * g[t] - g.get(t - 1, null_point))),
    ),
    "optimistic-iol": (
        rl.Optimistic(rl.IOL(SETS, eta=ETA)),
        lambda t, w, g, f, step: step(w - ETA * (g[t] - g.get(t - 1, null_point)), f[t]),
    ),
    "delayed": (
        rl.Delayed(rl.FTRL(SETS, eta=ETA), 1),
        lambda t, w, g, f, step: step(-ETA * sum((g[s] for s in range(1, t)), null_point), stays=t == 1),
    ),
    "batched": (
        rl.Batched(rl.IOL(SETS, eta=ETA), 2),
        lambda t, w, g, f, step: w if t % 2 else step(w, (f[t - 1] + f[t]) / 2),
    ),
}


def pepit(name, delta, smoothness=None):
    problem = PEP()
    kind = (SmoothConvexLipschitzFunction, {"L": smoothness}) if smoothness else (ConvexLipschitzFunction, {})
    f = {t: problem.declare_function(kind[0], M=L, **kind[1]) for t in range(1, T + 1)}
    inside = problem.declare_function(ConvexIndicatorFunction, D=D)

    def step(x, loss=None, exact=False, stays=False):
        function = inside if loss is None else loss + inside
        if exact or not delta:
            return x if stays else proximal_step(x, function, ETA)[0]
        point, *_, gap = inexact_proximal_step(x, function, ETA, opt="PD_gapI")
        problem.add_constraint(gap <= delta)
        return point

    w, u, g = 0 * problem.set_initial_point(), problem.set_initial_point(), {}
    regret = inside(w) - inside(u)
    for t in f:
        g[t], value = f[t].oracle(w)
        regret += value - f[t](u)
        if t < T:
            w = LEARNERS[name][1](t, w, g, f, step)
    problem.set_performance_metric(regret)
    return problem.solve(verbose=0, solver="CLARABEL")


def assert_replayed(worst):
    game = worst.replay()
    assert type(game.learner) is type(worst.question.given)
    assert 0.999 * worst.value <= game.regret <= worst.upper
    assert (game.gaps <= np.maximum(worst.question.deltas, 1e-8)).all()


@pytest.mark.parametrize("delta", [0, 0.005])
@pytest.mark.parametrize("name", LEARNERS)
def test_regret_matches_pepit_and_is_replayed(name, delta):
    worst = rl.worst_case(LEARNERS[name][0], T, L, delta)
    assert worst.value == pytest.approx(pepit(name, delta), abs=1e-5)
    assert_replayed(worst)


@pytest.mark.parametrize(("name", "delta"), [("extragradient", 0), ("optimistic-iol", 0), ("optimistic-iol", 1e-4)])
def test_smooth_losses_match_pepit_and_are_replayed(name, delta):
    worst = rl.worst_case(LEARNERS[name][0], T, L, delta, smoothness=3)
    assert worst.value == pytest.approx(pepit(name, delta, smoothness=3), abs=1e-5)
    assert worst.value < rl.worst_case(LEARNERS[name][0], T, L, delta).value - 1e-3
    assert_replayed(worst)


def test_a_smooth_replay_is_smooth_by_an_independent_solve():
    game = rl.worst_case(Extragradient(SETS), 3, L, smoothness=3, strong_convexity=0.5).replay()
    pieces = game.sequence.source.columns
    for t, (slopes, offsets) in enumerate(zip(pieces["slopes"], pieces["offsets"], strict=True)):
        w, near = game.iterates[t], cp.Variable(game.iterates.shape[1])
        envelope = cp.Problem(cp.Minimize(cp.max(slopes @ near + offsets) + 2.5 / 2 * cp.sum_squares(w - near)))
        assert game.losses[t] == pytest.approx(envelope.solve(cp.CLARABEL) + 0.25 * w @ w, abs=1e-7)
        for x, y in combinations(game.iterates, 2):
            change = game.sequence[t].subgradient(x) - game.sequence[t].subgradient(y)
            assert np.linalg.norm(change) <= 3 * np.linalg.norm(x - y) + 1e-5


@pytest.mark.parametrize("rounds", [2, 5])
def test_frank_wolfe_matches_pepits_example(rounds):
    worst = rl.worst_case(rl.OnlineFrankWolfe(rl.AnySet(0.5)), rounds)
    assert worst.value == pytest.approx(
        wc_online_frank_wolfe(1, 0.5, rounds, solver="CLARABEL", verbose=-1)[0], abs=1e-5
    )
    assert_replayed(worst)


def test_an_inexact_frank_wolfe_step_costs_more():
    exact, inexact = (rl.worst_case(rl.OnlineFrankWolfe(SETS), 5, delta=delta) for delta in (0, 0.05))
    assert inexact.lower > exact.upper
    assert_replayed(inexact)


def test_a_learner_that_stays_loses_everything():
    class Staying(rl.Learner):
        def pose(self, round):
            return None

    assert rl.worst_case(Staying(SETS), T, L, 0.1).value == pytest.approx(T * L * D)
    assert rl.worst_case(Staying(SETS), T, quantity="step").lower == 0


def test_memory_on_the_learner_itself_is_not_shared_between_runs():
    class Summing(rl.Learner):
        def __init__(self, domain):
            super().__init__(domain)
            self.seen = []

        def pose(self, round):
            self.seen.append(round.gradient)
            return rl.Subproblem(self.domain, ETA * sum(self.seen), a=1)

    learner = Summing(SETS)
    linearised = rl.worst_case(rl.FTRL(SETS, eta=ETA, linearize=True), T)
    assert rl.worst_case(learner, T).value == pytest.approx(linearised.value)
    assert not learner.seen


def test_a_replay_with_several_solves_a_round_is_saved(tmp_path):
    game = rl.worst_case(Extragradient(SETS), 2, delta=0.01, smoothness=2).replay()
    game.save(tmp_path / "game.npz")
    opened = rl.load(tmp_path / "game.npz", learner=game.learner)
    assert rl.play(game.learner, opened.sequence, oracle=opened.oracle).iterates == pytest.approx(game.iterates)


@pytest.mark.parametrize("learner", [rl.MirrorDescent(SETS), rl.OnlineFrankWolfe(SETS), rl.RDA(SETS)], ids=repr)
def test_leaving_out_remote_inequalities_changes_nothing(learner, monkeypatch):
    whole = rl.worst_case(learner, 9, delta=1e-3)
    monkeypatch.setattr(solving, "_FEW_ROWS", 0)
    grown = rl.worst_case(learner, 9, delta=1e-3)
    assert (grown.value, grown.upper) == pytest.approx([whole.value] * 2, abs=1e-6)
    assert_replayed(grown)


def test_forty_rounds():
    assert rl.worst_case(rl.MirrorDescent(rl.AnySet(1)), 40).value == pytest.approx(40**0.5, rel=1e-6)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        (rl.FTL(rl.AnySet(1)), {"delta": 1e-6, "quantity": "forward_regret"}),
        (rl.IOL(rl.AnySet(1), eta=1e-4), {"quantity": "step"}),
        (rl.FTRL(rl.AnySet(1), eta=1e-3), {"quantity": "stability"}),
    ],
)
def test_replays_of_nearly_nothing_are_close_and_below_upper(learner, options):
    worst = rl.worst_case(learner, 4, **options)
    assert 0.99 * worst.value <= worst.lower <= worst.upper


def posing(pose):
    return type("Own", (rl.Learner,), {"pose": pose})(SETS)


def descending(direction):
    return posing(lambda self, round: rl.Subproblem(self.domain, direction(round) - round.point, a=1))


@pytest.mark.parametrize(
    "learner",
    [
        descending(lambda round: round.gradient / np.linalg.norm(round.gradient)),
        descending(lambda round: np.clip(round.gradient, -100, 100)),
        descending(lambda round: round.gradient * (np.linalg.norm(round.gradient) > 1e-8)),
        descending(lambda round: round.gradient * (1 + (round.gradient @ round.point < 0))),
        descending(lambda round: round.gradient * round.value),
        descending(lambda round: round.gradient * (round.value >= 0)),
        descending(lambda round: round.gradient * (1 + (round.loss.value(round.point) < 0))),
        descending(lambda round: round.gradient / (1 + round.gap)),
        descending(lambda round: round.gradient / len(round.point)),
        descending(lambda round: round.gradient + 1e-6),
        descending(lambda round: round.gradient[::-1]),
        descending(lambda round: round.gradient * np.random.default_rng().random()),
        descending(lambda round: round.loss.X[0]),
        rl.AdaGrad(SETS),
        rl.CoinBetting(SETS),
    ],
)
def test_coefficients_that_depend_on_the_data_are_refused(learner):
    with pytest.raises(rl.InputError, match=r"depend on the data.*rl\.search"):
        rl.worst_case(learner, T)


@pytest.mark.parametrize(
    ("pose", "message"),
    [
        (lambda self, round: round.point - round.gradient, "plays a point that some sets do not hold"),
        (lambda self, round: 2 * self.domain.project(-round.gradient), "plays a point"),
        (lambda self, round: 0 * round.loss.subgradient(round.gradient), "asks for a gradient at a point"),
        (lambda self, round: rl.Subproblem(rl.Ball(self.domain.dim), round.gradient), "another set"),
        (lambda self, round: rl.Subproblem(self.domain, b=1, penalty=rl.L1(1)), "penalty other than L2"),
        (lambda self, round: rl.Subproblem(self.domain, a=-1), "a must be"),
        (lambda self, round: rl.Subproblem(self.domain, losses=rl.losses.Hinge(round.gradient, 1)), "not the game's"),
        (lambda self, round: self.rate(round.t), "pass eta"),
    ],
)
def test_other_refusals(pose, message):
    with pytest.raises(rl.InputError, match=message):
        rl.worst_case(posing(pose), T)
