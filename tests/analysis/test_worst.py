"""The exact worst case: its value, both of its sides, and what it says of bounds."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import regretlab as rl
from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.analysis.bounds import all_bounds
from regretlab.analysis.bounds.applicability import otherwise
from regretlab.analysis.worst import solving, tightness
from regretlab.analysis.worst.question import LONGEST
from regretlab.analysis.worst.replay import Proposing
from regretlab.cli import main

pytestmark = pytest.mark.filterwarnings("error::regretlab.AccuracyWarning")

SETS = rl.AnySet(1)
LEARNERS = {
    "ftl": rl.FTL,
    "ftrl": lambda domain: rl.FTRL(domain, eta=0.4),
    "ftrl-each": lambda domain: rl.FTRL(domain, eta=rl.Power(1, -0.5), weights="each", penalty=rl.L2(0.2)),
    "ftrl-linearized": lambda domain: rl.FTRL(domain, eta=rl.Power(1, -0.5), linearize=True),
    "rda": lambda domain: rl.RDA(domain, beta=rl.Power(1, 0.5), penalty=rl.L2(0.3)),
    "comid": lambda domain: rl.COMiD(domain, eta=0.7, penalty=rl.L2(0.5)),
    "mirror-descent": lambda domain: rl.MirrorDescent(domain, eta=0.3, two_step=True),
    "mixed-bregman": lambda domain: rl.MixedBregmanFTRL(domain, eta=rl.Power(1, -0.5)),
    "iol": lambda domain: rl.IOL(domain, eta=rl.Power(1, -0.5)),
}


@pytest.mark.parametrize(
    ("rounds", "delta", "value"), [(5, 0, 2.23607), (5, 0.01, 3.24663), (8, lambda t: 0.1 / t**2, 5.35678)]
)
def test_reference_values(rounds, delta, value):
    worst = rl.worst_case(rl.IOL(SETS, eta=rounds**-0.5), rounds, delta=delta)
    assert worst.value == pytest.approx(value, abs=1e-5)
    assert 0.999 * value < worst.lower <= worst.value <= worst.upper < value + 2e-5


@pytest.mark.parametrize("family", [rl.IOL, rl.MirrorDescent, rl.FTRL])
@pytest.mark.parametrize(("D", "L"), [(1, 1), (300, 0.02), (0.01, 50)])
def test_default_rate_gives_the_minimax_regret(family, D, L):
    worst = rl.worst_case(family(rl.AnySet(D)), 4, L)
    assert worst.question.learner.rate(1) == pytest.approx(D / L / 2)
    assert worst.value == pytest.approx(2 * L * D, rel=1e-6)
    assert worst.upper >= 2 * L * D


def test_default_beta_takes_the_range_of_h_from_the_diameter():
    assert rl.worst_case(rl.RDA(rl.AnySet(2)), 2, 3).question.learner.rate(4) == pytest.approx(3 * (4 / 2) ** 0.5)


def test_closed_forms():
    step = rl.worst_case(rl.IOL(SETS, eta=0.1), 3, 2, 0.005, quantity="step")
    assert step.value == pytest.approx(2 * 0.1 + (2 * 0.005) ** 0.5, abs=1e-6)
    assert rl.worst_case(rl.FTRL(SETS, eta=0.1), 4, quantity="stability").value == pytest.approx(0.4, abs=1e-6)
    assert rl.worst_case(rl.FTL(SETS), 4, delta=0.01, quantity="forward_regret").value == pytest.approx(0.04, abs=1e-6)
    assert rl.worst_case(rl.IOL(SETS), 4, delta=1e12).value == pytest.approx(4, abs=1e-5)


def test_strongly_convex_value_says_that_it_is_an_upper_bound():
    worst = rl.worst_case(rl.FTL(SETS), 4, strong_convexity=1)
    assert worst.value == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 2, abs=1e-5)
    assert not worst.exact
    assert "upper bound" in str(worst)
    assert "at most" in repr(worst)


def test_a_users_coefficients_are_read():
    class Doubled(Rule):
        centred = True

        def coefficients(self, t, rate):
            return Coefficients(q=2 * rate, s=-1.0, a=1.0)

    worst = rl.worst_case(Doubled(SETS, eta=0.25), 4)
    assert worst.value == pytest.approx(2, abs=1e-5)
    assert worst.lower > 1.99


@pytest.mark.parametrize("delta", [0, 0.02])
@pytest.mark.parametrize("quantity", ["regret", "forward_regret", "step"])
@pytest.mark.parametrize("name", LEARNERS)
def test_replay_reaches_the_value(name, quantity, delta):
    worst = rl.worst_case(LEARNERS[name](SETS), 4, delta=delta, quantity=quantity)
    game = worst.replay()
    assert min(0.99 * worst.value, worst.value - 1e-5) <= worst.lower <= worst.upper
    assert (game.gaps <= (delta or 1e-8)).all()
    assert "none" not in game.solvers
    assert rl.verify(game).ok


@pytest.mark.parametrize("alpha", [0, 0.7])
def test_replay_is_a_game_of_the_class_by_an_independent_solve(alpha):
    eta, delta, L, D = 0.4, 0.03, 2, 1.5
    game = rl.worst_case(rl.IOL(rl.AnySet(D), eta=eta), 4, L, delta, strong_convexity=alpha).replay()
    A, b = game.learner.domain.describe().A, game.learner.domain.describe().b
    corners = np.array([np.linalg.solve(np.delete(A, k, 0), np.delete(b, k)) for k in range(len(b))])
    assert pdist(corners).max() <= D
    assert (b[:, None] + 1e-12 >= A @ game.iterates.T).all()
    pieces, errors = game.sequence.source.columns, []
    for t, (slopes, offsets) in enumerate(zip(pieces["slopes"], pieces["offsets"], strict=True)):
        assert np.linalg.norm(slopes[:, None] + alpha * corners, axis=-1).max() <= L
        share = cp.Variable(len(corners), nonneg=True)
        w = corners.T @ share
        loss = cp.max(slopes @ w + offsets) + alpha / 2 * cp.sum_squares(w)
        objective = cp.Minimize(eta * loss + cp.sum_squares(w - game.iterates[t]) / 2)
        least = cp.Problem(objective, [cp.sum(share) == 1]).solve(cp.CLARABEL)
        errors.append(eta * game.forward_losses[t] + game.steps[t] ** 2 / 2 - least)
    assert errors == pytest.approx(game.gaps, abs=1e-7)
    assert 0.99 * delta < max(errors) <= delta


def test_another_learner_can_play_the_replays_losses():
    game = rl.worst_case(rl.MirrorDescent(SETS, eta=2), 5, linear=True).replay()
    assert isinstance(game.sequence, rl.losses.Linear)
    tuned = rl.play(rl.MirrorDescent(game.learner.domain, eta=5**-0.5, start=game.iterates[0]), game.sequence)
    assert tuned.regret <= 5**0.5 + 1e-6 < game.regret


@pytest.mark.parametrize("segment", [rl.Polytope([[1], [-1]], [1, 1]), rl.Box(1)])  # The box has a compiled loop.
def test_a_proposal_that_cannot_be_certified_is_shrunk(segment):
    oracle = Proposing(delta=0.02, answers=np.array([[-0.4], [1.0]]))
    game = rl.play(rl.IOL(segment, eta=0.5), rl.losses.Linear([[1], [0], [0]]), oracle=oracle)
    # The exact answers are -0.5, then -0.4. The last round has no proposal, and stays where the mirror says.
    assert game.iterates.ravel() == pytest.approx([0, -0.4, -0.2, -0.2], abs=2e-3)
    assert game.gaps[:2] == pytest.approx([0.005, 0.02], rel=0.011)
    assert game.gaps.max() <= 0.02
    assert game.residuals[0] == pytest.approx(0.1 * 0.6, abs=1e-6)


@pytest.mark.parametrize("spoil", [lambda y: 0.9 * y, lambda y: y - 1e-3, np.zeros_like, lambda y: y[::-1]])
def test_upper_bound_survives_a_wrong_dual_answer(monkeypatch, spoil):
    honest = solving.solve

    def careless(*arguments, **options):
        return [iterate._replace(y=spoil(iterate.y)) for iterate in honest(*arguments, **options)]

    monkeypatch.setattr(solving, "solve", careless)
    with pytest.raises(rl.SolverError, match="could not be solved"):  # Such a bound must not pass for the maximum.
        rl.worst_case(rl.IOL(SETS), 5, delta=0.01)
    monkeypatch.setattr(solving, "_AGREEMENT", np.inf)
    assert rl.worst_case(rl.IOL(SETS), 5, delta=0.01).upper >= 3.24663


@settings(max_examples=25)
@given(
    st.sampled_from(sorted(LEARNERS)),
    st.integers(1, 4),
    st.sampled_from([0, 1e-3, 0.05]),
    st.sampled_from(["lazy", "adversarial"]),
    st.integers(0, 99),
)
def test_no_game_passes_the_upper_bound(name, rounds, delta, spend, seed):
    oracle = rl.Oracle(delta=delta, spend=spend)
    found = rl.search(LEARNERS[name](rl.Box(1, 0, 1)), rounds, oracle=oracle, trials=80, seed=seed)
    assert found.measured <= rl.worst_case(LEARNERS[name](SETS), rounds, delta=delta, linear=True).upper + 1e-7


@settings(max_examples=25)
@given(st.sampled_from([rl.IOL, rl.FTRL, rl.COMiD]), st.integers(1, 5), *[st.floats(-2, 2)] * 3, st.floats(-6, 1))
def test_replay_pins_the_value_at_any_scale(family, rounds, diameter, lipschitz, rate, error):
    D, L = 10**diameter, 10**lipschitz
    worst = rl.worst_case(family(rl.AnySet(D), eta=D / L * 10**rate), rounds, L, D**2 * 10**error)
    assert 0.99 * worst.upper <= worst.lower <= worst.upper


def conjecture(name, formula, **options):
    return rl.Bound(name, "regret", formula, anytime=False, **options)


def test_conjectures_are_confirmed_only_from_the_upper_bound():
    conjectures = [
        conjecture("above", lambda f: 1.01 * f.L * f.D * np.sqrt(f.T)),
        conjecture("equal", lambda f: f.D**2 / (2 * f.eta[0]) + f.sum(f.eta * f.L**2) / 2),
        conjecture("just-below", lambda f: 0.99995 * f.L * f.D * np.sqrt(f.T)),
        conjecture("below", lambda f: 0.99 * f.L * f.D * np.sqrt(f.T)),
        # Each of these is far above the worst case on the replay, and false on some other game.
        conjecture("comparator", lambda f: 100 * f.R_u),
        conjecture("slopes", lambda f: otherwise(lambda: 100 * f.g[0])),
        conjecture("gaps", lambda f: np.where(f.gap.max() < 1e-7, 100, 0)),
        conjecture("elsewhere", lambda f: 0, learners=(rl.FTL,)),
    ]
    bounds = rl.worst_case(rl.IOL(SETS), 4, conjectures=conjectures).bounds
    assert [bounds[bound.name].status for bound in conjectures] == [
        *("confirmed", "tight", "not refuted", "refuted"),
        *("not refuted", "not refuted", "not refuted", "not applicable"),
    ]
    assert "f.R_u" in bounds["comparator"].reason
    assert bounds["C-regret"].ratio == pytest.approx(1, abs=1e-3)
    assert "A-regret" not in bounds
    assert "C-step" not in bounds


def test_a_step_is_compared_at_the_last_round():
    bounds = rl.worst_case(rl.IOL(SETS, eta=rl.Power(0.5, -1)), 4, quantity="step").bounds
    assert (bounds["eq-48"].status, bounds["eq-48"].bound) == ("confirmed", pytest.approx(0.25))
    assert bounds["eq-48"].ratio == pytest.approx(0.5, abs=1e-3)


def test_tightness():
    ratios = tightness(["eq-22", "eq-48", "C-regret", "eq-38", "theorem-12"])
    assert ratios.pop("eq-38") > 1
    assert ratios == pytest.approx({"eq-22": 1, "eq-48": 0.5, "C-regret": 1}, abs=2e-3)


def test_no_worst_case_passes_a_proved_bound():
    ratios = tightness(bound.name for bound in all_bounds() if bound.source == "proved")
    assert len(ratios) >= 18
    assert max(ratios.values()) <= 1 + 1e-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rl.worst_case(rl.IOL, 3), "must be a Learner"),
        (lambda: rl.worst_case(rl.IOL(rl.Ball(2)), 3), "on rl.AnySet"),
        (lambda: rl.worst_case(rl.IOL(SETS, regularizer=rl.PNorm(1.5)), 3), "only the Euclidean"),
        (lambda: rl.IOL(SETS, regularizer=rl.Entropy()), "the Euclidean regularizer"),
        (lambda: rl.IOL(SETS, start=[0.1]), "default start"),
        (lambda: rl.worst_case(rl.RDA(SETS, penalty=rl.L1(1) + rl.L2(1)), 3), "no penalty but L2"),
        (lambda: rl.worst_case(rl.RDA(SETS, penalty=rl.Penalty(cp.norm2)), 3), "no penalty but L2"),
        (lambda: rl.worst_case(rl.IOL(SETS), 10**12), f"up to {LONGEST}"),
        (lambda: rl.worst_case(rl.FTRL(SETS), 25), "fewer rounds or linear=True"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, smoothness=0), "smoothness"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, smoothness=1, strong_convexity=1), "above strong_convexity"),
        (lambda: rl.worst_case(rl.IOL(SETS), 0), "rounds"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, 0), "lipschitz"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, delta=[0.1, -1, 0]), "delta at round 2"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, delta=[0.1, 0.1]), "round 3"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, linear=True, strong_convexity=1), "both"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, quantity="loss"), "quantity"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, conjectures=[min]), "list of rl.Bound"),
        (lambda: rl.worst_case(rl.IOL(SETS), 3, quantity="step", conjectures=[conjecture("c", min)]), "about regret"),
        (lambda: rl.AnySet(-1), "diameter"),
        (lambda: rl.play(rl.IOL(SETS), rl.losses.Linear([[1]])), "only with rl.worst_case"),
        (lambda: rl.play(rl.FTL(SETS), rl.adversaries.RandomSigns(), rounds=3), "only with rl.worst_case"),
        (lambda: rl.Player(rl.IOL(SETS, eta=1)), "only with rl.worst_case"),
        (lambda: rl.search(rl.IOL(SETS), 3), "only with rl.worst_case"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(rl.InputError, match=message):
        call()


def test_plot_draws_the_worst_case_at_each_horizon():
    left, right = rl.worst_case(rl.IOL(SETS), 3).plot().axes
    assert left.lines[0].get_ydata() == pytest.approx(np.sqrt([1, 2, 3]), abs=1e-5)
    assert (np.diff(right.lines[0].get_ydata()) > 0).all()
    assert "proved bound (C-regret)" in [line.get_label() for line in right.lines]


def test_command(capsys, tmp_path):
    assert main(["worst-case", "iol", "--rounds", "8", "--eta", "T^-0.5", "--delta", "0.1/t^2"]) == 0
    assert capsys.readouterr().out.startswith("In the worst case the regret is 5.35678: a replay reaches 5.35")
    assert main(["worst-case", "ftl", "--rounds", "2", "--quantity", "step", "--plot", str(tmp_path / "w.png")]) == 0
    assert (tmp_path / "w.png").read_bytes().startswith(b"\x89PNG")
    assert main(["worst-case", "--rounds", "1000"]) == 2
    assert main(["worst-case", "--plot", str(tmp_path / "w.txt")]) == 2
    assert capsys.readouterr().err.count("regretlab: error") == 2


@pytest.mark.parametrize(
    ("learner", "rounds", "options", "value"),
    [
        # The learner hardly moves, so each round costs L D, and a step is eta L.
        (rl.MirrorDescent(rl.AnySet(100), eta=1e-3), 2, {"linear": True}, 2),
        (rl.COMiD(rl.AnySet(2), eta=1e-3), 3, {"quantity": "step"}, 1e-5),
        # From u the slope grows to L at the start, so a round costs L D - alpha D^2 / 2.
        (rl.IOL(SETS, eta=1e-3), 3, {"quantity": "forward_regret", "strong_convexity": 1e-3}, 0.0285),
    ],
)
def test_steps_far_shorter_than_the_diameter(learner, rounds, options, value):
    worst = rl.worst_case(learner, rounds, 0.01, **options)
    assert (worst.lower, worst.value, worst.upper) == pytest.approx([value] * 3, rel=1e-3)


def test_a_replay_on_a_long_thin_set():
    worst = rl.worst_case(rl.IOL(rl.AnySet(100), eta=0.1), 2)
    assert worst.value == pytest.approx(100 + 99.9) and 0.999 * worst.value < worst.lower <= worst.upper
