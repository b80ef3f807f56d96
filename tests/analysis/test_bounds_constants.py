"""Constants that are derived, declared, refuted or unknown, and games that lack something a bound wants."""

import re

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from pytest import approx

import regretlab as rl
from regretlab.games.comparator import Comparator

rng = np.random.default_rng(1)
X, y = rng.normal(size=(8, 2)), rng.choice([-1.0, 1.0], 8)
BALL = rl.Ball(2)
LEARNERS = {
    "A": rl.FTRL(BALL, eta=0.3),
    "B": rl.RDA(BALL, beta=rl.Power(1, 0.5)),
    "C": rl.IOL(BALL, eta=0.3),
}


def distances(**declared):
    """The losses ||w - x||, whose L is 1 and whose curvature is 0."""
    return rl.losses.Custom(lambda w, x: cp.norm(w - x), x=3 * X, **declared)


def opaque_distances(**declared):
    """The same, with no expression to derive L from."""

    def answer(w, t):
        offset = w - 3 * X[t - 1]
        return np.linalg.norm(offset), offset / np.linalg.norm(offset)

    return rl.losses.BlackBox(answer, len(X), **declared)


def applicable(report):
    return {check.name for check in report if check.status != "not applicable"}


@pytest.mark.parametrize("family", LEARNERS)
def test_proved_bounds_need_no_declared_lipschitz_constant(family):
    report = rl.verify(rl.play(LEARNERS[family], opaque_distances()))
    for name in ("theorem-4", "path-regret", "path-forward", f"{family}-regret", f"{family}-step"):
        assert report[name].status == "holds"
    printed = {"A": "eq-26", "B": "eq-32", "C": "eq-48"}[family]
    assert "lipschitz=" in report[printed].reason
    assert rl.verify(rl.play(LEARNERS[family], opaque_distances(lipschitz=1)))[printed].status == "holds"


def half_square(**declared):
    return rl.Regularizer(lambda w: cp.sum_squares(w) / 2, **({"modulus": 1, "maximum": 0.5, "steepest": 1} | declared))


def disc(diameter):
    return rl.ConvexSet(2, lambda w: [cp.norm(w) <= 1], diameter=diameter)


def pull(**declared):
    return rl.Penalty(lambda w: cp.sum_squares(w) / 2, **declared)


def black_box(**declared):
    return rl.losses.BlackBox(lambda w, t: ((w - X[t - 1]) @ (w - X[t - 1]) / 2, w - X[t - 1]), 8, **declared)


LINEAR = rl.losses.Linear(X)
DECLARATIONS = {
    "lipschitz": (lambda c: (rl.IOL(BALL, eta=1), distances(lipschitz=c)), 1, 0.9, "theorem-4"),
    "strong_convexity": (lambda c: (rl.COMiD(BALL, eta=1), black_box(strong_convexity=c)), 1, 1.01, "C-regret"),
    "modulus": (lambda c: (rl.FTRL(BALL, eta=1, regularizer=half_square(modulus=c)), LINEAR), 1, 1.01, "A-step"),
    "steepest": (lambda c: (rl.FTRL(BALL, eta=1, regularizer=half_square(steepest=c)), LINEAR), 1, 0.9, "eq-25"),
    "maximum": (lambda c: (rl.RDA(BALL, beta=1, regularizer=half_square(maximum=c)), LINEAR), 0.5, 0.4, "B-step"),
    "diameter": (lambda c: (rl.IOL(disc(c), eta=1), LINEAR), 2, 0.5, "eq-63"),
    "lipschitz of the penalty": (lambda c: (rl.IOL(BALL, eta=1, penalty=pull(lipschitz=c)), LINEAR), 1, 0.1, "eq-48"),
    "strong_convexity of the penalty": (
        lambda c: (rl.RDA(BALL, beta=0, penalty=pull(strong_convexity=c)), LINEAR),
        *(1, 1.01, "B-regret"),
    ),
}


@pytest.mark.parametrize("name", DECLARATIONS)
def test_a_declared_constant_is_used_until_the_run_contradicts_it(name):
    setup, right, wrong, dependent = DECLARATIONS[name]
    assert rl.verify(rl.play(*setup(right)))[dependent].status == "holds"
    report = rl.verify(rl.play(*setup(wrong)))
    assert report[dependent].status == "not applicable"
    assert f"{name}, {wrong:g}," in report[dependent].reason
    assert report.ok and report["path-regret"].status == "holds"
    assert report.contradictions == (report[dependent].reason,)


def test_a_false_constant_is_reported_though_no_bound_reads_it():
    assert not rl.verify(rl.play(rl.COMiD(disc(2), eta=1), LINEAR)).contradictions
    assert "diameter, 0.5," in str(rl.verify(rl.play(rl.COMiD(disc(0.5), eta=1), LINEAR)))
    assert "strong_convexity, 1," in str(rl.verify(rl.play(LEARNERS["B"], distances(strong_convexity=1))))


def test_an_undeclared_modulus_says_how_to_declare_it():
    assert "strong_convexity=" in rl.verify(rl.play(rl.FTL(BALL), black_box()))["theorem-6"].reason
    built_in = rl.verify(rl.play(rl.FTL(BALL), LINEAR))["theorem-6"].reason
    assert "strongly convex" in built_in and "strong_convexity=" not in built_in


@pytest.mark.parametrize("learner", [rl.COMiD(BALL, eta=0.1), rl.Batched(rl.COMiD(BALL, eta=0.1), 3)])
def test_single_precision_refutes_neither_convexity_nor_a_true_l(learner):
    rows = np.float32(X / np.linalg.norm(X, axis=1, keepdims=True))

    def played(lipschitz):
        losses = rl.losses.BlackBox(lambda w, t: (rows[t - 1] @ np.float32(w), rows[t - 1]), 8, lipschitz=lipschitz)
        return rl.verify(rl.play(learner, losses))

    report = played(1)
    assert {"theorem-4", "batch-guarantee" if isinstance(learner, rl.Batched) else "C-regret"} <= applicable(report)
    assert not report.contradictions and "violated" not in {check.status for check in report}
    assert played(0.9999).contradictions


def test_a_black_box_that_is_not_convex_violates_nothing():
    hill = rl.losses.BlackBox(lambda w, t: (-w @ w / 2, -w), 3)
    report = rl.verify(rl.play(rl.COMiD(BALL, eta=0.5, start=[0.1, 0]), hill))
    assert report.ok and re.search("round 1 .*tangent", report["C-step"].reason)


def test_a_bend_that_shows_only_from_the_next_point_violates_nothing():
    # From 0 the step overshoots the valley, onto a plateau whose tangent lies above the start.
    def valley(w, t):
        return (w[0], np.ones(1)) if w[0] > -0.1 else (0.5, np.zeros(1))

    game = rl.play(rl.COMiD(rl.Box(1), eta=0.5), rl.losses.BlackBox(valley, 1))
    vars(game)["_best"] = Comparator(np.array([-0.05]), -0.05, 0.0)
    report = rl.verify(game)
    assert report.ok and "below its own tangent" in report["C-regret"].reason


def test_on_a_finite_set_l_is_exact_over_pairs():
    points = rl.FiniteSet([0.0, 1.0, 3.0])

    def played(**declared):
        spike = rl.losses.BlackBox(lambda w, t: ((-1) ** t * 5.0 * (w[0] == 1), np.zeros(1)), 20, **declared)
        return rl.play(rl.RandomizedHedge(points, eta=0.1), spike)

    game = played()
    report = rl.verify(game)
    assert game.stability > 0
    assert report["theorem-4"].bound == approx(5 * game.stability + game.forward_regret)
    assert applicable(report) == {"theorem-4", "theorem-4-forward", "path-regret", "path-forward"}
    assert "shows a slope of 5" in rl.verify(played(lipschitz=4))["theorem-4"].reason


class Greedy(rl.IOL):
    def pose(self, round):
        return rl.Subproblem(self.domain, round.gradient)


class Hasty(rl.COMiD):
    def coefficients(self, t, rate):
        return super().coefficients(t, 10 * rate)


class Renamed(rl.IOL):
    pass


def test_a_subclass_with_its_own_update_gets_only_the_bounds_on_any_learner():
    for kind in (Greedy, Hasty):
        report = rl.verify(rl.play(kind(BALL, eta=0.01), LINEAR))
        general = {"theorem-4", "theorem-4-forward", "path-regret", "path-forward", "L-regret", "M-regret"}
    assert applicable(report) == general and report.ok
    assert "C-regret" in applicable(rl.verify(rl.play(Renamed(BALL, eta=0.01), LINEAR)))


def test_a_weight_for_each_loss_is_covered_only_at_a_constant_rate():
    def check(eta):
        return rl.verify(rl.play(rl.FTRL(BALL, eta=eta, weights="each"), LINEAR))["A-regret"]

    assert check(0.5).status == "holds"
    assert "whole sum" in check(rl.Power(1, -1)).reason


@pytest.mark.parametrize("learner", [*LEARNERS.values(), rl.COMiD(BALL, eta=rl.Power(1, -0.5), penalty=rl.L1(0.1))])
def test_sparse_rows_and_dropped_iterates_give_the_same_verdicts(learner):
    rows = X * (X > -0.5)
    full = rl.verify(rl.play(learner, rl.losses.Logistic(rows, y)))
    sparse = rl.verify(rl.play(learner, rl.losses.Logistic(sp.csr_array(rows), y)))
    bare = rl.verify(rl.play(learner, rl.losses.Logistic(rows, y), keep_iterates=False))
    for check in full:
        if check.status == "holds" and check.name[:2] in ("A-", "B-", "C-"):
            for other in (sparse[check.name], bare[check.name]):
                assert other.status == "holds"
                assert check.quantity == "step" or other.bound >= check.bound - 1e-3
                assert check.quantity == "step" or other.measured == approx(check.measured, abs=1e-3)


def test_an_open_set_has_bounds_but_no_diameter():
    game = rl.play(rl.IOL(rl.Space(2), eta=0.3), rl.losses.Squared(X, y), oracle=rl.Oracle(delta=1e-3, spend="random"))
    report = rl.verify(game)
    assert report["C-regret"].status == report["theorem-4"].status == "holds"
    assert "diameter is infinite" in report["eq-63"].reason


def test_without_a_comparator_only_movement_is_checked():
    report = rl.verify(rl.play(rl.COMiD(rl.Space(2), eta=0.3), LINEAR))
    assert {report[name].quantity for name in applicable(report)} == {"step", "stability"}
    assert "unbounded below" in report["C-regret"].reason


@pytest.mark.parametrize("kind", [rl.MirrorDescent, rl.MixedBregmanFTRL, rl.IOL, rl.FTRL])
@pytest.mark.parametrize("eta", [1.0, rl.Power(1, -0.5), rl.Power(1, 0.5)])
def test_weights_that_underflow_and_return(kind, eta):
    game = rl.play(
        kind(rl.Simplex(2), eta=eta, regularizer=rl.Entropy()), rl.losses.Linear([[2000, 0]] + [[0, 900]] * 9)
    )
    report = rl.verify(game)
    assert game.iterates[1, 0] == 0 < game.iterates[-1, 0] == game.comparator[0]
    assert not [check for check in report if check.status == "violated"]


@pytest.mark.filterwarnings("ignore::regretlab.AccuracyWarning")
def test_terms_far_larger_than_the_regret_do_not_round_into_a_violation():
    faint = rl.play(rl.MirrorDescent(rl.Box(2), eta=1e-5, two_step=True), rl.losses.Linear(1e-9 * X))
    far = rl.play(rl.MirrorDescent(rl.Space(2), eta=1, two_step=True), rl.losses.Hinge(1e-9 * X, y))
    learner = rl.MirrorDescent(rl.Simplex(2), eta=1, regularizer=rl.Entropy(), two_step=True)
    overflowing = [rl.play(learner, rl.losses.Linear([[-slope, 0]])) for slope in range(700, 712)]
    flat = rl.play(rl.COMiD(rl.Box(1), eta=1e200, start=0), rl.losses.Linear([[1e-200]]))
    shaken = rl.play(rl.COMiD(BALL, eta=1), rl.losses.Linear(1e-200 * X), oracle=rl.Oracle(delta=1, spend="random"))
    for game in (faint, far, flat, shaken, *overflowing):
        assert not [check for check in rl.verify(game) if check.status == "violated"]


def test_tsallis_has_no_divergence_from_a_zero_weight():
    learner = rl.FTRL(rl.Simplex(2), eta=1, regularizer=rl.Tsallis())
    game = rl.play(learner, rl.losses.Linear([[1, 0], [0, 1], [1, 0]]), oracle=rl.Oracle(delta=10, spend="adversarial"))
    report = rl.verify(game)
    assert game.iterates.min() == 0 and "zero weight" in report["P-leader"].reason
    assert report["A-regret"].status == "holds" and report.ok
