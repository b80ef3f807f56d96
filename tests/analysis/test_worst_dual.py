"""What the dual answer gives: slopes, tuning and proofs."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import regretlab as rl
from regretlab.analysis.worst import Proof
from regretlab.cli import main

SETS, T = rl.AnySet(1.5), 4
RATES, DELTAS = np.array([0.9, 0.5, 0.7, 0.4]), np.array([0.02, 0.005, 0.01, 0.01])
FAMILIES = {
    "iol": lambda eta: rl.IOL(SETS, eta=eta),
    "ftrl": lambda eta: rl.FTRL(SETS, eta=eta, penalty=rl.L2(0.2)),
    "rda": lambda eta: rl.RDA(SETS, beta=eta),
    "frank-wolfe": lambda eta: rl.OnlineFrankWolfe(SETS, eta=eta, step=0.6),
    "optimistic": lambda eta: rl.Optimistic(rl.MirrorDescent(SETS, eta=eta)),
    "batched": lambda eta: rl.Batched(rl.IOL(SETS, eta=eta), 2),
}


def differences(value, at):
    return [(value(at + step) - value(at - step)) / (2 * step.sum()) for step in np.diag(1e-3 * at)]


@pytest.mark.parametrize("name", FAMILIES)
def test_slopes_match_finite_differences(name):
    def worst(eta=RATES, delta=DELTAS):
        return rl.worst_case(FAMILIES[name](eta), T, 2, delta)

    slopes, close = worst().sensitivity, {"rel": 1e-3, "abs": 1e-3}
    assert slopes.eta == pytest.approx(differences(lambda eta: worst(eta=eta).value, RATES), **close)
    assert slopes.delta == pytest.approx(differences(lambda delta: worst(delta=delta).value, DELTAS), **close)


def test_slopes_where_two_rounds_pose_the_same_subproblem():
    def worst(eta):
        return rl.worst_case(rl.Delayed(rl.FTRL(SETS, eta=eta), [0, 1, 0, 0]), T)

    rates = np.full(T, 0.3)
    assert worst(rates).sensitivity.eta == pytest.approx(differences(lambda eta: worst(eta).value, rates), abs=1e-3)


def test_slopes_at_exact_updates():
    assert rl.worst_case(rl.IOL(SETS), 3).sensitivity.delta.tolist() == [np.inf, np.inf, 0]
    assert not rl.worst_case(rl.IOL(SETS), 3, delta=1e6).sensitivity.delta.any()
    # The leader's forward regret is the sum of the errors, and it has no rate.
    leader = rl.worst_case(rl.FTL(SETS), 3, quantity="forward_regret").sensitivity
    assert leader.delta == pytest.approx([1, 1, 1], abs=5e-3)
    assert np.isnan(leader.eta).all()


@pytest.mark.parametrize("learner", [rl.IOL, rl.FTRL])
def test_a_worst_case_that_cannot_grow_has_no_slope(learner):
    worst = rl.worst_case(learner(rl.AnySet(1), eta=50), 3, delta=1e-4, quantity="stability")
    assert worst.value == pytest.approx(3)  # Every step already crosses the set.
    assert not worst.sensitivity.delta.any()


def test_a_true_slope_is_kept_at_a_tiny_delta():
    worst = rl.worst_case(rl.FTL(rl.AnySet(1)), 3, delta=1e-10, quantity="forward_regret")
    assert (worst.sensitivity.delta > 0.5).all()  # The leader's forward regret is the sum of the errors.


def test_the_slopes_are_drawn():
    slopes = rl.worst_case(rl.IOL(SETS, eta=RATES), T, delta=DELTAS).sensitivity
    for axes, drawn in zip(slopes.plot().axes, (slopes.delta, slopes.eta), strict=True):
        assert [bar.get_height() for bar in axes.patches] == pytest.approx(drawn)


def test_tuning_reaches_the_values_that_finite_differences_find():
    constant, schedule = (rl.tune(rl.IOL(rl.AnySet(1)), 8, delta=0.01, schedule=each) for each in (False, True))
    assert (constant.before.value, constant.value, schedule.value) == pytest.approx(
        [5.11127, 4.68196, 4.63688], abs=1e-5
    )
    assert constant.learner.rate(1) == pytest.approx(0.5676, abs=1e-4)
    assert rl.worst_case(schedule.learner, 8, delta=0.01).value == pytest.approx(schedule.value)
    assert "a local optimum" in str(schedule)


@pytest.mark.parametrize("eta", [None, 0.01, 1])
def test_tuning_finds_the_minimax_rate(eta):
    tuned = rl.tune(rl.MirrorDescent(rl.AnySet(1), eta=eta), 8)
    assert (tuned.value, tuned.rate) == (pytest.approx(8**0.5, abs=1e-5), pytest.approx(8**-0.5, rel=2e-3))


@pytest.mark.parametrize(("eta", "delta"), [(0.005, 0.01), (None, 0.07)])
def test_tuning_leaves_a_plateau_where_every_round_is_lost(eta, delta):
    tuned, usual = (rl.tune(rl.MirrorDescent(rl.AnySet(1), eta=start), 8, delta=delta) for start in (eta, 1))
    assert tuned.before.value == pytest.approx(8, abs=1e-5)
    assert tuned.value == pytest.approx(usual.value, abs=1e-4)
    assert tuned.value < 7


def test_a_rate_that_changes_nothing_is_kept():
    assert rl.tune(rl.MirrorDescent(rl.AnySet(1), eta=0.3), 1).rate == pytest.approx(0.3)


def test_a_wrapped_learner_is_tuned_to_a_local_optimum():
    tuned = rl.tune(FAMILIES["optimistic"](None), T, delta=0.01, schedule=True)
    assert tuned.value < tuned.before.value - 0.01
    for factors in np.random.default_rng(0).uniform(0.98, 1.02, (6, T)):
        assert rl.worst_case(FAMILIES["optimistic"](tuned.rate * factors), T, delta=0.01).value > tuned.value - 1e-5


def test_tuning_says_when_there_is_no_optimum():
    assert "no local optimum" in str(rl.tune(rl.IOL(SETS), 2, quantity="step"))
    with pytest.raises(rl.InputError, match="no one rate"):
        rl.tune(rl.FTL(SETS), 3)
    with pytest.raises(rl.InputError, match="above 0"):
        rl.tune(rl.RDA(SETS, beta=0), 3)


@pytest.mark.parametrize(
    "options",
    [{}, {"delta": DELTAS, "smoothness": 3}, {"delta": 0.01, "strong_convexity": 0.3}, {"quantity": "stability"}],
)
@pytest.mark.parametrize("name", ["ftrl", "frank-wolfe", "batched"])
def test_a_proof_is_exact_and_as_tight_as_the_value(name, options):
    worst = rl.worst_case(FAMILIES[name](RATES), T, 2, **options)
    proof = worst.proof()
    assert proof.check()
    assert worst.lower <= proof.bound == pytest.approx(worst.value, rel=1e-6)
    for use in proof.inequalities:
        vectors = [vector for product in use.left.products for vector in product[1:]]
        numbers = [use.weight, use.limit, *use.left.numbers.values(), *(c for v in vectors for c in v.terms.values())]
        assert all(isinstance(number, int | Fraction) for number in numbers)


def test_gradient_descents_proof_is_the_textbook_one():
    proof = rl.worst_case(rl.MirrorDescent(rl.AnySet(1), eta=0.5), 4).proof()
    weights = {use.name: float(use.weight) for use in proof.inequalities}
    textbook = (
        {f"length of g_{t}": 0.5 / 2 for t in range(1, 5)}
        | {f"convexity of f_{t}, by g_{t} at u": 1 for t in range(1, 5)}
        | {f"optimality of w_{t} against u": 1 / 0.5 for t in range(2, 5)}
        | {"diameter from w_1 to u": 1 / (2 * 0.5)}
    )
    assert weights == pytest.approx(textbook, rel=1e-4)
    assert 2 <= proof.bound < 2 + 1e-7
    assert "optimality of w_2 against u:  ⟨-0.5 g_1 - w_2, u - w_2⟩ ≤ 0" in str(proof)
    assert r"optimality of $w_{2}$ against $u$: $\langle -0.5 g_{1} - w_{2}, u - w_{2}\rangle" in proof.to_latex()
    assert proof.to_latex().isascii()


def test_an_altered_proof_fails():
    proof = rl.worst_case(rl.IOL(SETS), 3, delta=0.01).proof()
    uses = proof.inequalities
    for k, use in enumerate(uses):
        for weight in (use.weight + Fraction(1, 1000), use.weight - Fraction(1, 1000)):
            assert not replace(proof, inequalities=(*uses[:k], use._replace(weight=weight), *uses[k + 1 :])).check()
    assert not replace(proof, bound=proof.bound - Fraction(1, 10**8)).check()
    assert not replace(proof, squares=proof.squares[1:]).check()
    # These two cancel, so that only the sign of a weight is wrong.
    there_and_back = (uses[0], uses[0]._replace(weight=-uses[0].weight))
    assert not replace(proof, inequalities=uses + there_and_back, remainder=1, bound=proof.bound + 2).check()


def test_nothing_is_confirmed_without_a_checked_proof(monkeypatch):
    def status():
        loose = rl.Bound("loose", "regret", lambda f: f.L * f.D * f.T, anytime=False)
        return rl.worst_case(FAMILIES["optimistic"](0.4), T, conjectures=[loose]).bounds["loose"].status

    assert status() == "confirmed"
    monkeypatch.setattr(Proof, "check", lambda self: False)
    assert status() == "not refuted"


def test_command(capsys, tmp_path):
    figure = tmp_path / "slopes.png"
    options = ["--delta", "0.01", "--tune", "constant", "--sensitivity", "--proof", "text", "--plot", str(figure)]
    assert main(["worst-case", "iol", "--rounds", "3", *options]) == 0
    out = capsys.readouterr().out
    tuned = rl.tune(rl.IOL(rl.AnySet(1)), 3, delta=0.01)
    assert all(str(part) in out for part in (tuned, tuned.worst.sensitivity, tuned.worst.proof()))
    assert figure.read_bytes().startswith(b"\x89PNG")
    options = ["--rounds", "2", "--diameter", "0.5", "--smoothness", "1", "--proof", "latex"]
    assert main(["worst-case", "online-frank-wolfe", *options]) == 0
    assert "is at most $0.933012" in capsys.readouterr().out


def test_a_delta_that_already_allows_the_worst_point_has_no_slope():
    def worst(first):
        return rl.worst_case(rl.IOL(rl.AnySet(1)), 8, delta=np.r_[first, 0.1 / np.arange(2, 9) ** 2])

    assert worst(0.11).value == pytest.approx(worst(0.1).value, rel=1e-7)
    slopes = worst(0.1).sensitivity.delta
    assert slopes[0] == 0 < slopes[1]
