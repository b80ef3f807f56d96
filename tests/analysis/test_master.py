"""A bound for any learner, and those of the adaptive ones."""

from dataclasses import replace

import numpy as np
import pytest
import reference
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl

rng = np.random.default_rng(0)
G = rng.normal(size=(30, 3))
BALL = rl.Ball(3)


class Descent(rl.Learner):
    def pose(self, round):
        eta = self.rate(round.t)
        return rl.Subproblem(self.domain, eta * round.gradient - round.mirror, 1, self.regularizer, eta, self.penalty)


class Leader(rl.Learner):
    def pose(self, round):
        round.state["sum"] = round.state.get("sum", 0) + round.gradient
        return rl.Subproblem(self.domain, 7 * round.state["sum"], 7 / 0.3, self.regularizer, 7 * round.t, self.penalty)


class Implicit(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, -round.mirror, 1, self.regularizer, 0.3, self.penalty, round.loss, 0.3)


class Whole(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, None, 1, self.regularizer, 0.3 * round.t, self.penalty, round.history, 0.3)


class Momentum(rl.Learner):
    def pose(self, round):
        round.state["v"] = 0.6 * round.state.get("v", 0) + round.gradient
        return rl.Subproblem(self.domain, 0.2 * round.state["v"] - round.mirror, 1, self.regularizer)


class Window(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, -round.mirror, 1, self.regularizer, losses=round.history[-3:], weights=0.1)


class Metric(rl.Learner):
    def pose(self, round):
        round.state["A"] = round.state.get("A", np.eye(self.domain.dim)) + np.outer(round.gradient, round.gradient)
        R = rl.Mahalanobis(round.state["A"])
        return rl.Subproblem(self.domain, round.gradient - R.gradient(round.point), 1, R, 1, self.penalty)


class Uphill(rl.Rule):
    centred = True

    def coefficients(self, t, rate):
        return rl.Coefficients(q=-rate, s=-1.0, a=1.0)


class Extra(rl.Learner):
    def pose(self, round):
        half = round.solve(rl.Subproblem(self.domain, 0.2 * round.gradient - round.point, a=1)).point
        return rl.Subproblem(self.domain, 0.2 * round.gradient - half, a=1)


OWN = [Descent, Leader, Implicit, Whole, Momentum, Window, Metric, Uphill, Extra]
ORACLES = st.builds(
    rl.Oracle, delta=st.sampled_from([0, 1e-4, 0.05, 1]), spend=st.sampled_from(["lazy", "adversarial", "random"])
)


def losses_for(kind, seed, dim):
    return reference.built_in(kind, *reference.data(kind, 8, seed, dim))


@settings(max_examples=150)
@given(
    family=st.sampled_from(OWN),
    geometry=st.sampled_from(
        [(rl.Box(1), None), (rl.Ball(2), None), (rl.Simplex(2), rl.Entropy()), (rl.Simplex(3), rl.Tsallis())]
    ),
    kind=st.sampled_from(["Linear", "Squared", "Hinge"]),
    penalty=st.sampled_from([None, rl.L1(0.2)]),
    eta=st.sampled_from([0.1, rl.Power(1, -0.5)]),
    oracle=ORACLES,
    seed=st.integers(0, 999),
)
def test_the_master_inequalities_hold_for_any_learner(family, geometry, kind, penalty, eta, oracle, seed):
    domain, R = geometry
    learner = family(domain, eta=eta, regularizer=R, penalty=penalty, start=np.full(domain.dim, 1 / domain.dim))
    report = rl.verify(rl.play(learner, losses_for(kind, seed, domain.dim), oracle=oracle))
    assert report["L-regret"].status == "holds" and report.ok
    assert report["M-regret"].status == "holds" or R is not None or family in (Whole, Window)


@settings(max_examples=200)
@given(
    learner=st.sampled_from(
        [
            *(
                rl.AdaGrad(domain, metric=metric, form=form, penalty=rl.L1(0.1), start=[0.5, 0.5])
                for domain in (rl.Box(2), rl.Ball(2))
                for metric in ("diagonal", "full", "norm")
                for form in ("mirror", "dual")
            ),
            *[rl.FTRLProximal(rl.Box(2), penalty=rl.L1(0.1)), rl.OnlineNewtonStep(rl.Ball(2))] * 3,
            *[rl.AdaHedge(rl.Simplex(2)), rl.CoinBetting(rl.Box(2, 0, 0.2)), rl.OnlineFrankWolfe(rl.Box(2))] * 3,
        ]
    ),
    kind=st.sampled_from(["Linear", "Squared", "Logistic"]),
    oracle=ORACLES,
    seed=st.integers(0, 999),
)
def test_the_adaptive_bounds_hold_under_any_errors(learner, kind, oracle, seed):
    kind = "Squared" if isinstance(learner, rl.OnlineNewtonStep) and kind == "Linear" else kind
    report = rl.verify(rl.play(learner, losses_for(kind, seed, 2), oracle=oracle))
    assert [check.status for check in report if check.terms] == ["holds"]


@pytest.mark.parametrize(
    ("own", "name", "built_in", "its_name"),
    [
        (Descent, "M-regret", rl.COMiD, "C-regret"),
        (Implicit, "M-regret", rl.IOL, "C-regret"),
        (Leader, "L-regret", lambda *given, **more: rl.FTRL(*given, **more, linearize=True), "A-regret"),
        (Whole, "L-regret", rl.FTRL, "A-regret"),
    ],
)
@pytest.mark.parametrize("geometry", [(BALL, None), (rl.Simplex(3), rl.Entropy())], ids=["Euclidean", "entropic"])
def test_a_learner_written_again_has_the_terms_of_its_bound(own, name, built_in, its_name, geometry):
    losses, (domain, R) = rl.losses.Logistic(G, np.sign(G[:, 0])), geometry
    mine, theirs = (rl.verify(rl.play(kind(domain, eta=0.3, regularizer=R), losses)) for kind in (own, built_in))
    np.testing.assert_allclose(
        mine[name].terms, theirs[its_name].terms._replace(drift=mine[name].terms.drift), atol=1e-5
    )
    assert -0.1 < mine[name].terms.drift < 1e-9 and not theirs[name].relevant
    assert f"{name} adds up" in str(mine)


def test_a_drift_that_is_only_rounding_is_printed_as_zero():
    report = rl.verify(rl.play(Descent(rl.Ball(3, radius=9), eta=0.3), rl.losses.Linear(G)))
    assert 0 < abs(report["M-regret"].terms.drift) < 1e-10
    assert any(line.startswith("M-regret adds up") and ", 0 for drift" in line for line in str(report).splitlines())


def test_the_bound_of_a_changing_metric_is_the_sum_of_its_terms():
    game = rl.play(Metric(BALL), rl.losses.Linear(G))
    A = np.eye(3) + np.cumsum(G[:, :, None] * G[:, None], axis=0)
    away = game.comparator - game.iterates[:-1]
    drift = np.sum(np.sum(G * away, axis=1)[1:] ** 2) / 2
    stability = np.sum(G * np.linalg.solve(A, G[..., None])[..., 0]) / 2
    terms = [away[0] @ A[0] @ away[0] / 2, drift, stability, 0]
    np.testing.assert_allclose(rl.verify(game)["M-regret"].terms, terms, atol=1e-3)


def test_an_unbounded_set_needs_no_residual():
    oracle = rl.Oracle(delta=1e-3, spend="random")
    game = rl.play(Descent(rl.Space(3), eta=0.1), rl.losses.Squared(G, G[:, 0]), oracle=oracle)
    assert np.isinf(game.residuals).all() and rl.verify(game)["M-regret"].status == "holds"


@pytest.mark.parametrize(("family", "name"), [(Descent, "M-regret"), (Leader, "L-regret")])
def test_hidden_errors_and_a_false_modulus_are_caught(family, name):
    losses = rl.losses.Linear(np.ones((200, 1)))
    game = rl.play(family(rl.Box(1), eta=0.1), losses, oracle=rl.Oracle(lambda problem, start: start))
    assert rl.verify(game)[name].status == "holds"
    assert rl.verify(replace(game, gaps=game.gaps / 1e6, residuals=game.residuals / 1e6))[name].status == "violated"

    class Stiff(rl.Euclidean):
        def modulus(self, region):
            return 100.0

    swinging = rl.losses.Linear((-1.0) ** np.arange(200)[:, None])
    assert rl.verify(rl.play(family(rl.Box(1), eta=0.1, regularizer=Stiff()), swinging))[name].status == "violated"


class Forgetful(rl.Learner):
    def pose(self, round):
        self.total = getattr(self, "total", 0) + round.gradient
        return rl.Subproblem(self.domain, self.total, a=1)


class Counting(rl.Learner):
    """Its slope comes back when it is run again, but its weight does not."""

    rounds = 0

    def pose(self, round):
        self.rounds += 1
        return rl.Subproblem(self.domain, round.gradient, a=self.rounds)


class Stiffening(rl.Learner):
    squares = 1.0

    def pose(self, round):
        self.squares = np.maximum(self.squares, round.gradient**2)
        return rl.Subproblem(self.domain, round.gradient, 1, rl.Mahalanobis(self.squares))


class Reweighting(Counting):
    def pose(self, round):
        self.rounds += 1
        return rl.Subproblem(self.domain, a=1, losses=round.history, weights=self.rounds**-0.5)


class Unseeded(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, rng.normal(size=3), a=1)


class Flat(rl.Learner):
    def pose(self, round):
        return rl.Subproblem(self.domain, round.gradient)


class Choosing(rl.Learner):
    def pose(self, round):
        return round.point / 2


@pytest.mark.parametrize(
    ("family", "reason"),
    [
        (Forgetful, "another subproblem"),
        (Counting, "another subproblem"),
        (Stiffening, "another subproblem"),
        (Reweighting, "another subproblem"),
        (Unseeded, "another subproblem"),
        (Flat, "needs"),
        (Choosing, "not the answer"),
    ],
)
def test_no_bound_is_claimed_where_the_objectives_are_not_known_or_not_curved(family, reason):
    report = rl.verify(rl.play(family(BALL), rl.losses.Linear(G)))
    assert reason in report["L-regret"].reason and reason in report["M-regret"].reason and report.ok


def test_the_state_is_copied_between_rounds_as_it_was_in_the_game():
    class Lagging(rl.Learner):
        def pose(self, round):
            total = round.state.setdefault("total", np.zeros(3))
            total += round.gradient
            theta = total + round.state.get("before", 0)
            round.state["before"] = total
            return rl.Subproblem(self.domain, theta, a=9)

    assert rl.verify(rl.play(Lagging(BALL), rl.losses.Linear(G)))["L-regret"].status == "holds"
