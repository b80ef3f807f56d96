import cvxpy as cp
import numpy as np
import pytest
import zoo
from reference import FORMS, SETS, built_in, data, learner, true_gap, update_objective

import regretlab as rl

REGIONS = SETS | {"flat": zoo.SETS["flat"]}


@pytest.mark.parametrize("name", ["FTRL", "IOL", "RDA", "COMiD"])
@pytest.mark.parametrize("spend", ["random", "lazy", "adversarial"])
@pytest.mark.parametrize(
    ("shape", "solver"),
    [("ball", "auto"), ("simplex", "auto"), ("space", "auto"), ("box", "scs"), ("polytope", "ecos"), ("flat", "auto")],
)
def test_nearly_all_of_delta_is_spent(name, spend, shape, solver):
    X, y = data("Logistic", 4)
    region, delta = REGIONS[shape], 1e-5
    game = rl.play(learner(name, region.domain), built_in("Logistic", X, y), oracle=rl.Oracle(solver, delta, spend))
    for t in (1, 2, 3):
        objective = update_objective(name, game, t, lambda w, s: FORMS["Logistic"](w, X[s], y[s]))
        gap = true_gap(objective, region, game.iterates[t])
        assert region.violation(game.iterates[t]) <= 1e-12
        assert gap <= game.gaps[t - 1] + 2e-14
        assert game.gaps[t - 1] <= delta
        assert gap >= 0.9 * delta or (spend == "lazy" and game.steps[t - 1] == 0)


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_lazy_stands_still_exactly_where_that_is_legal(solver):
    # Standing still costs (eta * slope)^2 / 2 = 0.005.
    def play(delta):
        return rl.play(
            rl.IOL(rl.Box(1), eta=0.1), rl.losses.Linear(np.ones((5, 1))), oracle=rl.Oracle(solver, delta, "lazy")
        )

    assert play(0.0051).stability == 0
    assert play(0.0049).steps.min() > 0


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_adversarial_moves_against_the_next_loss_but_not_after_the_last(solver):
    losses = rl.losses.Linear([[0.0], [1], [-1]])
    game = rl.play(rl.FTRL(rl.Box(1), eta=0.1), losses, oracle=rl.Oracle(solver, 0.02, "adversarial"))
    assert game.iterates[1:3, 0] == pytest.approx([0.2, -0.1 - 0.2], abs=3e-3)
    assert game.gaps[-1] <= 0.02 / 100


def test_a_near_target_ends_the_move():
    game = rl.play(
        rl.FTRL(rl.Box(1), eta=1), rl.losses.Linear([[0.0], [1]]), oracle=rl.Oracle(delta=9, spend="adversarial")
    )
    assert game.iterates[1, 0] == 1
    assert game.gaps[0] == pytest.approx(0.5)


def test_adversarial_is_refused_where_the_next_loss_is_unknown():
    oracle, iol = rl.Oracle(delta=0.1, spend="adversarial"), rl.IOL(rl.Ball(2), eta=1)
    with pytest.raises(rl.InputError, match="next loss"):
        rl.Player(iol, oracle)
    with pytest.raises(rl.InputError, match="next loss"):
        rl.play(iol, rl.adversaries.BestResponse(), 3, oracle)


def test_random_is_seeded_unbiased_and_the_same_on_both_loops():
    def errors(losses, seed):
        return rl.play(
            rl.FTRL(rl.Ball(2, 9), eta=1, linearize=True), losses, oracle=rl.Oracle("auto", 0.5, "random", seed)
        ).iterates[1:]

    flat = rl.losses.Linear(np.zeros((4000, 2)))
    moves = errors(flat, 1)
    assert np.array_equal(moves, errors(flat, 1))
    assert not np.allclose(moves, errors(flat, 2))
    assert np.cov(moves.T) == pytest.approx(np.eye(2) / 2, abs=0.04)
    assert abs(moves.mean(axis=0)).max() < 0.04
    assert errors([lambda w: 0 * cp.sum(w)] * 5, 1) == pytest.approx(moves[:5], abs=1e-9)


@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_an_entropic_step_is_centred_on_the_spent_point(solver):
    G = np.array([[1.0, 0, 0], [0, 1, 0]])
    hedge = rl.COMiD(rl.Simplex(3), eta=1, regularizer=rl.Entropy())
    _, spent, after = rl.play(hedge, rl.losses.Linear(G), oracle=rl.Oracle(solver, [0.01, 0], "random")).iterates
    assert after == pytest.approx(spent * np.exp(-G[1]) / (spent @ np.exp(-G[1])), abs=1e-12)


@pytest.mark.parametrize("domain", [rl.Polytope([[1, 1]], [-1]), rl.ConvexSet(2, lambda w: [cp.norm(w) <= 2 * w[0]])])
def test_adversarial_on_an_unbounded_set_given_by_constraints(domain):
    losses = rl.losses.Quadratic([[-3, -2], [-4, 1], [-2, 2], [0, 0]])
    game = rl.play(rl.IOL(domain, eta=1), losses, oracle=rl.Oracle("ecos", 0.01, "adversarial"))
    assert all(map(domain.contains, game.iterates))
    assert (game.gaps[:-1] >= 0.009).all()
    assert not game.uncertified.any()


@pytest.mark.filterwarnings("ignore::regretlab.AccuracyWarning")  # The next step has no proper centre.
@pytest.mark.parametrize("solver", ["auto", "clarabel"])
def test_a_tsallis_weight_spent_to_zero_has_no_residual(solver):
    learner = rl.COMiD(rl.Simplex(2), eta=1, regularizer=rl.Tsallis())
    game = rl.play(learner, rl.losses.Linear(np.eye(2)), oracle=rl.Oracle(solver, 9, "adversarial"))
    assert game.iterates[1].tolist() == [0, 1]
    assert game.residuals[0] == np.inf
