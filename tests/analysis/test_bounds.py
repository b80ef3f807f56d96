"""What `verify` computes, against the formulas worked by hand, and how it reports."""

import math
from dataclasses import replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from pytest import approx

import regretlab as rl
from regretlab.analysis.bounds import all_bounds
from regretlab.analysis.bounds.hypotheses import EXACT
from regretlab.games.comparator import Comparator
from regretlab.papers.catalogue import catalogue
from regretlab.papers.claims import CLAIMS
from regretlab.papers.errata import THEOREM_7

DOCS = Path(__file__).parents[2] / "docs"
T, L, D = 30, 2.0, 2.0
t = np.arange(1, T + 1)
LINE = rl.Box(1)
# Every slope has size L, and their sum is positive, so that w* = -1.
SLOPES = rl.losses.Linear(L * np.where(t % 3, 1.0, -1.0)[:, None])
SPENDING = rl.Oracle(delta=rl.Power(0.01, -1), spend="random")


def test_bound_a_divides_gaps_by_eta_and_charges_for_the_start():
    eta, start = 0.1, 0.6
    game = rl.play(rl.FTRL(LINE, eta=eta, start=start), SLOPES, oracle=SPENDING)
    eps = np.r_[start, np.sqrt(2 * game.gaps)]
    report = rl.verify(game)
    assert game.gaps == approx(game.deltas, rel=0.02)
    assert report["A-regret"].bound == approx(0.5 / eta + T * eta * L**2 / 2 + L * eps[:-1].sum())
    assert report["A-forward"].bound == approx(0.5 / eta + min(game.gaps.sum() / eta, L * eps[1:].sum()))
    assert report["A-stability"].bound == approx(T * eta * L + (eps[:-1] + eps[1:]).sum())
    assert report["eq-22"].status == report["eq-58"].status == "not applicable"


def test_bound_a_with_a_falling_rate_and_the_range_of_entropy():
    eta, G = 1 / np.sqrt(t), np.eye(4)[t % 3]
    report = rl.verify(rl.play(rl.FTRL(rl.Simplex(4), eta=eta, regularizer=rl.Entropy()), rl.losses.Linear(G)))
    assert report["A-regret"].bound == approx(np.log(4) / eta[-1] + np.r_[eta[0], eta[:-1]].sum() / 2, rel=1e-5)
    assert "constant η" in report["A-step"].reason


def test_bound_b():
    game = rl.play(rl.RDA(LINE, beta=rl.Power(1, 0.5)), SLOPES, oracle=SPENDING)
    eps, report = np.sqrt(2 * game.gaps / np.sqrt(t)), rl.verify(game)
    regret = T**0.5 / 2 + L**2 + (L**2 / (2 * np.sqrt(t)) + L * eps)[:-1].sum()
    assert report["B-regret"].bound == approx(regret)
    assert report["B-stability"].bound == approx(2 * L * T**0.5 + 2 * eps.sum() - eps[-1])
    assert report["B-linear-forward"].bound == approx(T**0.5 / 2 + game.gaps.sum())
    assert report["B-linear-forward"].measured == game.linear_forward_regret


def test_bound_c_with_a_falling_rate():
    eta = 0.3 / np.sqrt(t)
    game = rl.play(rl.IOL(LINE, eta=eta), SLOPES, oracle=SPENDING)
    Q = np.diff(1 / eta, prepend=0) @ (game.iterates[:-1, 0] + 1) ** 2 / 2
    errors, report = np.minimum(game.residuals, D * np.sqrt(2 * game.gaps)) / eta, rl.verify(game)
    assert report["C-forward"].bound == approx(Q + errors.sum())
    assert report["C-regret"].bound == approx(Q + errors.sum() + L**2 * eta.sum() / 2)
    assert report["C-stability"].bound == approx((L * eta + np.sqrt(2 * game.gaps)).sum())
    step = report["C-step"]
    assert step.measured == game.steps[step.tightest_round - 1]
    assert step.ratio == approx((game.steps / (L * eta + np.sqrt(2 * game.gaps))).max())


@pytest.mark.parametrize("kind", [rl.IOL, rl.COMiD])
def test_curvature_makes_bound_c_logarithmic(kind):
    z = np.where(t <= T / 2, 0.5, -0.5)
    game = rl.play(kind(LINE, eta=rl.Power(0.5, -1)), rl.losses.Quadratic(z[:, None], alpha=2))
    expected = (game.gradients[:, 0] ** 2 / (4 * t)).sum()
    assert rl.verify(game)["C-regret"].bound == approx(expected, rel=1e-4)


def test_a_modulus_below_one_widens_the_proved_bounds_and_rules_out_the_printed():
    learner = rl.MirrorDescent(rl.Box(1, 0, 5), eta=0.01, regularizer=rl.Entropy(), start=4.5)
    report = rl.verify(rl.play(learner, SLOPES))
    assert report["C-step"].measured > 4 * L * 0.01
    assert report["C-step"].bound == approx(5 * L * 0.01, rel=1e-4)
    assert "1-strongly convex" in report["eq-43"].reason


def test_printed_bounds_at_their_own_rates():
    def bounds(learner, losses):
        return {check.name: check.bound for check in rl.verify(rl.play(learner, losses)) if check.status == "holds"}

    curved, log = rl.losses.Quadratic(np.full((T, 1), 0.5), alpha=2), 1 + np.log(T)  # L = 3 and w* = 1/2.
    assert bounds(rl.FTL(LINE), curved)["theorem-6"] == approx(9 * log)
    assert bounds(rl.IOL(LINE, eta=0.5 / t), curved)["theorem-11-log"] == approx(9 * log + 0.25)
    assert bounds(rl.COMiD(LINE, eta=0.5 / t), curved)["theorem-10-log"] == approx(9 * log + 0.25)
    assert bounds(rl.IOL(LINE, eta=(4 * T) ** -0.5 / L), SLOPES)["theorem-11"] == approx(2 * L * T**0.5)
    assert bounds(rl.FTRL(LINE, eta=(D / T) ** 0.5 / L), SLOPES)["theorem-7"] == approx(2 * L * (D * T) ** 0.5)
    assert not {"theorem-11", "theorem-11-log"} & bounds(rl.IOL(LINE, eta=1 / t**0.9), curved).keys()


@pytest.mark.parametrize("F", [rl.Entropy(), rl.Tsallis(0.5)])
def test_the_posts_inequalities_term_by_term(F):
    G, eta = np.random.default_rng(0).uniform(size=(6, 3)), 1 / np.sqrt(t[:6])

    def played(kind):
        game = rl.play(kind(rl.Simplex(3), eta=eta, regularizer=F, two_step=True), rl.losses.Linear(G))
        return game, game.iterates, game.comparator, rl.verify(game)

    game, x, u, report = played(rl.MirrorDescent)
    for name, y in (("post-omd-1-step", x[1:]), ("post-omd-2-step", game.intermediates)):
        terms = (F.divergence(u, x[:-1]) - F.divergence(u, x[1:]) - F.divergence(y, x[:-1])) / eta
        assert report[name].bound == approx(terms.sum() + (G * (x[:-1] - y)).sum())
    assert report["post-omd-1-step"].bound == approx(game.regret)  # In the interior it is an identity.

    game, x, u, report = played(rl.MixedBregmanFTRL)
    earlier = np.r_[eta[-1], eta[:-1]]
    tilde = F.inverse_gradient(eta[:, None] * (F.gradient(x[:-1]) / earlier[:, None] - G))
    for name, y in (("post-ftrl-1-step", x[1:]), ("post-ftrl-2-step", tilde)):
        terms = (G * (x[:-1] - y)).sum() - rl.mixed_bregman(F, y, x[:-1], eta, earlier).sum()
        assert report[name].bound == approx(F.divergence(u, x[0]) / eta[-1] + terms)


def test_eq_33_also_fails_at_round_two():
    normal = np.array([0.2, 1])
    weight = 0.2 / ((2**0.5 - 1) * 1.04)
    triangle = rl.Polytope([[-1, 0], [0, -1], normal], [0, 0, 0.2])
    h = rl.Regularizer(lambda w: cp.sum_squares(w) / 2 + weight * normal @ w, modulus=1, maximum=0.5 + 0.2 * weight)
    r = rl.Penalty(lambda w: weight * cp.pos(0.2 - normal @ w))
    learner = rl.RDA(triangle, beta=rl.Power(1, 0.5), regularizer=h, penalty=r, start=[1, 0])
    check = rl.verify(rl.play(learner, rl.losses.Linear(np.zeros((2, 2)))))["eq-33"]
    assert (check.measured, check.bound) == approx((1 + 0.2 / 1.04**0.5, (1 + 0.4 * weight) ** 0.5), rel=1e-3)
    assert check.status == "violated" and check.measured > check.bound + 0.1


@pytest.mark.parametrize("eta", [1e-3, 0.1, 2])
def test_theorem_10_fails_at_every_rate_from_the_wrong_start(eta):
    losses, r = rl.losses.Absolute(np.ones((T, 1)), np.zeros(T)), rl.Penalty(lambda w: cp.abs(w[0] - 1) / 2)
    game = rl.play(rl.COMiD(LINE, eta=eta, penalty=r), losses)
    check = rl.verify(game)["theorem-10"]
    assert check.status == "violated" and check.measured >= 0.5 and check.bound == approx(0, abs=1e-6)
    # From the right start an untuned rate refutes nothing, and the reason gives the rate that would count.
    untuned = rl.verify(rl.play(rl.COMiD(LINE, eta=eta), SLOPES))["theorem-10"]
    assert f"{T**-0.5 / L:.10g}" in untuned.reason


def test_the_log_barrier_gets_a_finite_bound_at_a_vertex():
    game = rl.play(rl.FTRL(rl.Simplex(2), eta=0.5, regularizer=rl.LogBarrier()), rl.losses.Linear([[1, 0]] * 9))
    inside = np.array([0.05, 0.95])
    price = -np.log(inside).sum() - 2 * np.log(2)
    assert rl.verify(game)["A-regret"].bound == approx(price / 0.5 + 9 * 0.25 + 9 * 0.05, rel=1e-3)


@pytest.mark.parametrize("size", [1, 4, 5, 31])
def test_batching_meets_theorem_5(size):
    game = rl.play(rl.Batched(rl.COMiD(LINE, eta=0.7), size), SLOPES)
    batches, report, inner = T // size, rl.verify(game), 0.0
    if batches:
        means = SLOPES.X[: batches * size].reshape(batches, size).mean(axis=1, keepdims=True)
        inner = rl.play(rl.COMiD(LINE, eta=0.7), rl.losses.Linear(means)).regret
        promised = size * (0.5 / 0.7 + 0.7 * (means**2).sum() / 2)
        assert report["batch-guarantee"].bound == approx(promised + L * D * (T % size))
    assert report["batch-regret"].bound == approx(size * inner + L * D * (T % size))
    assert report["batch-stability"].bound == D * batches >= game.stability
    assert {report[name].status for name in ("batch-regret", "batch-guarantee", "batch-stability")} == {"holds"}
    assert report["C-regret"].status == "not applicable"


def test_a_bound_is_checked_on_the_prefixes_unless_it_is_for_t_only():
    game = rl.play(rl.COMiD(LINE, eta=0.1), rl.losses.Linear([[1]] * 10 + [[-1]] * 10))
    early, last = (rl.Bound(name, "regret", lambda f: 4, anytime=name == "early") for name in ("early", "last"))
    report = rl.verify(game, [early, last])
    assert (report["early"].status, report["early"].tightest_round) == ("violated", 10)
    assert report["early"].measured == game.regret < 4
    assert "5.5 > 4" in report["early"].reason
    assert report["last"].status == "holds"
    assert report.ok


def test_the_three_verdicts_near_a_tie():
    game = rl.play(rl.COMiD(LINE, eta=0.01), SLOPES)
    for short, status in ((-1e-6, "holds"), (0, "holds"), (1e-11, "inconclusive"), (1e-4, "violated")):
        bound = rl.Bound("mine", "step", lambda f, short=short: f.L * f.eta - short)
        assert rl.verify(game, [bound])["mine"].status == status


def test_an_exact_theorem_allows_for_solves_that_fell_short():
    game = rl.play(rl.FTRL(LINE, eta=0.01), SLOPES)
    longer = replace(game, steps=game.steps + 1e-4)
    assert rl.verify(longer)["eq-22"].status == "violated"
    assert rl.verify(replace(longer, gaps=np.full(T, 1e-8)))["eq-22"].status == "inconclusive"
    assert rl.verify(replace(longer, gaps=np.full(T, 1e-12)))["eq-22"].status == "violated"


def test_a_poor_comparator_leaves_a_bound_inconclusive():
    game = rl.play(rl.IOL(LINE, eta=0.1), SLOPES)
    vars(game)["_best"] = Comparator(game.comparator, game.comparator_loss, 100.0)
    report = rl.verify(game)
    assert (report["C-regret"].status, report["path-regret"].status) == ("inconclusive", "holds")


def test_a_conjectures_hypotheses_are_checked():
    def reason(**options):
        game = rl.play(rl.IOL(LINE, eta=0.1), SLOPES, oracle=SPENDING)
        return rl.verify(game, [rl.Bound("mine", "stability", lambda f: f.T, **options)])["mine"].reason

    assert reason() == reason(learners=(rl.IOL,)) == ""
    assert "L ≤ 1" in reason(hypotheses={"L ≤ 1": lambda f: f.L <= 1})
    assert "exact updates" in reason(hypotheses=EXACT)
    assert "FTL" in reason(learners=(rl.FTL,))


def test_bad_input_is_named():
    game = rl.play(rl.IOL(LINE, eta=0.1), SLOPES)
    for call, words in [
        (lambda: rl.verify(game.learner), "takes the Game"),
        (lambda: rl.verify(replace(game, losses=game.losses * np.nan)), "corrupt: round 1"),
        (lambda: rl.Bound("mine", "regret", lambda f: 1, source="mine"), "source must be"),
        (lambda: rl.verify(game, [lambda f: 1]), "list of rl.Bound"),
        (lambda: rl.verify(game, [rl.Bound("eq-63", "regret", lambda f: 1)]), "two bounds are named 'eq-63'"),
        (lambda: rl.verify(game, [rl.Bound("root", "regret", lambda f: math.sqrt(f.T))]), "'root' failed.*NumPy"),
        (lambda: rl.verify(game, [rl.Bound("typo", "regret", lambda f: f.Lip)]), "'typo' failed.*Lip"),
        (lambda: rl.Bound("mine", "loss", lambda f: 1), "quantity must be"),
        (lambda: rl.Bound("mine", "regret", 3), "formula must be"),
        (lambda: rl.Bound("mine", "regret", lambda f: 1, [lambda f: True]), "hypotheses must"),
        (lambda: rl.Bound("mine", "regret", lambda f: 1, learners=rl.IOL), "learners must"),
    ]:
        with pytest.raises(rl.InputError, match=words):
            call()
    with pytest.raises(KeyError, match="C-regret"):
        rl.verify(game)["theorem-13"]


def test_a_report_prints_its_rows_and_keeps_names_as_text():
    game = rl.play(rl.FTRL(LINE, eta=0.1), rl.losses.Linear([[0.1]] * 100))
    report = rl.verify(game, [rl.Bound("<b>[red]x", "regret", lambda f: f.T)])
    text, page, frame = str(report), report._repr_html_(), report.to_frame()
    row = next(line for line in text.splitlines() if line.startswith("theorem-7 "))
    assert row.split() == ["theorem-7", "printed", "the", "regret", "5.05", "2.82843", "1.78544", "100", "violated"]
    assert "9 held, 1 violated" in text.splitlines()[-1] and "VIOLATED" not in text
    assert text.index("A-regret") < text.index("path-regret")
    assert THEOREM_7 in text and "A-regret" in report["theorem-7"].reason
    assert "<b>[red]x" in text and "&lt;b&gt;[red]x" in page and "<b>" not in page
    assert "theorem-9" in report and "theorem-9" not in text and "theorem-9" not in page
    assert list(frame.index) == [check.name for check in report] and len(report) == len(all_bounds()) + 1
    predicting = [
        c.name for c in report if (c.source, c.quantity, c.status, c.hindsight) == ("proved", "regret", "holds", False)
    ]
    assert predicting == ["A-regret"]
    assert frame.loc["theorem-7", "measured"] == game.regret


def test_the_catalogue_in_the_docs_is_current():
    assert (DOCS / "bounds.md").read_text(encoding="utf-8").endswith(catalogue())


def test_every_pointer_of_a_declaration_leads_somewhere():
    errata, proofs = ((DOCS / name).read_text(encoding="utf-8") for name in ("errata.md", "proofs.md"))
    proved = {bound.name for bound in all_bounds() if bound.source == "proved"}
    for bound in (*all_bounds(), *CLAIMS):
        assert not bound.erratum or (f"## {bound.erratum}\n" in errata and f"`{bound.name}`" in errata)
        assert bound.corrected in proved or not (bound.corrected or bound.erratum)
        assert bound.name not in proved or f"`{bound.name}`" in proofs
