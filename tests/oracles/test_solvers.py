"""A solver only proposes points, and the oracle certifies them."""

import numpy as np
import pytest

import regretlab as rl
from regretlab.oracles.solver import Proposal
from regretlab.oracles.solvers import SOLVERS

G = np.random.default_rng(0).normal(size=(6, 3))


def halving(problem, delta, start):
    """Halves its way to the minimiser of <theta, w> + ||w||^2 / 2."""
    w = start
    for _ in range(100):
        w -= (w + problem.theta) / 2  # In place, which must not reach the game.
        yield Proposal(w)


def play(monkeypatch, solver, domain, delta):
    monkeypatch.setitem(SOLVERS, "mine", solver)
    return rl.play(rl.MirrorDescent(domain, eta=0.5), rl.losses.Linear(G), oracle=rl.Oracle("mine", delta))


@pytest.mark.parametrize("delta", [1e-2, 1e-7])
def test_the_oracle_stops_at_the_first_point_within_delta_and_knows_its_gap(monkeypatch, delta):
    game = play(monkeypatch, halving, rl.Box(3, -9, 9), delta)
    errors = np.sum((game.iterates[1:] - game.iterates[:-1] + 0.5 * G) ** 2, axis=1) / 2
    assert (errors <= game.gaps).all() and (game.gaps <= errors + 1e-13).all()
    assert (delta / 4 < game.gaps).all() and (game.gaps <= delta).all()
    np.testing.assert_allclose(errors * 4.0**game.iterations, np.sum(G**2, axis=1) / 8, rtol=1e-6)
    assert set(game.solvers) == set(game.to_frame().solver) == {"mine"}
    # The residual is the most that <gradient at the point, point - u> can be on the box.
    slopes = game.iterates[1:] - game.iterates[:-1] + 0.5 * G
    residuals = np.sum(slopes * game.iterates[1:] + 9 * abs(slopes), axis=1)
    np.testing.assert_allclose(game.residuals, residuals, atol=1e-12)
    assert rl.verify(game).ok and game.stability > 1
    with pytest.raises(rl.InputError, match="a sweep takes only"):
        rl.sweep(game.learner, game.sequence, solvers="mine")


def test_a_solver_that_falls_short_is_recorded_as_it_is(monkeypatch, tmp_path):
    with pytest.warns(rl.AccuracyWarning):
        game = play(monkeypatch, lambda problem, delta, start: [Proposal(start)], rl.Space(3), 1e-6)
    np.testing.assert_allclose(game.gaps, np.sum(G**2, axis=1) / 8)
    game.save(tmp_path / "game.zip")
    assert set(rl.load(tmp_path / "game.zip").solvers) == {"mine"}


@pytest.mark.parametrize(
    ("points", "error", "cause"),
    [
        ([[5, 0, 0]], rl.InputError, "outside"),
        ([[np.nan] * 3], rl.InputError, "finite"),
        ([], rl.SolverError, "no point"),
    ],
)
def test_a_bad_proposal_is_refused(monkeypatch, points, error, cause):
    with pytest.raises(error, match=f"round 1: .*{cause}"):
        play(monkeypatch, lambda *arguments: map(Proposal, points), rl.Ball(3), 1e-3)


def test_at_delta_zero_a_solver_is_held_to_what_that_promises(monkeypatch):
    game = play(monkeypatch, halving, rl.Space(3), 0)
    assert not game.uncertified.any() and 1e-11 < game.gaps.max() <= 1e-8
    assert play(monkeypatch, halving, rl.Space(3), 1e-12).gaps.max() <= 1e-12


@pytest.mark.parametrize("start", [[5, 0, 0], [0, 0], [0] * 5])
def test_a_start_must_be_in_the_set(start):
    with pytest.raises(rl.InputError, match="start must be a point"):
        rl.Oracle().solve(rl.Subproblem(rl.Ball(3), losses=rl.losses.Squared(G, G[:, 0])), start=start)


def test_losses_must_fit_the_set_and_their_points():
    losses = rl.losses.Squared(G[:, :2], G[:, 0])
    with pytest.raises(rl.InputError, match="dimension 2"):
        rl.Oracle().solve(rl.Subproblem(rl.Ball(3), losses=losses))
    with pytest.raises(rl.InputError, match="one for each"):
        losses[0].values(np.ones((5, 2)))
