"""What a learner may do in a round: nest its state, change its metric, solve several subproblems, and see less."""

from dataclasses import replace

import numpy as np
import pytest

import regretlab as rl

rng = np.random.default_rng(0)
G = rng.normal(size=(8, 3))
LINEAR, BALL = rl.losses.Linear(G), rl.Ball(3)


class Mean(rl.Learner):
    """The mean of two learners' points. Each has its own memory, and its own solve."""

    def pose(self, round):
        for name, eta in ("slow", 0.1), ("fast", 0.9):
            mine = round.state.setdefault(name, {"point": round.point, "memory": {}})
            inner = replace(round, point=mine["point"], mirror=mine["point"], state=mine["memory"])
            mine["point"] = round.solve(rl.MirrorDescent(self.domain, eta=eta).pose(inner), mine["point"]).point
        return (round.state["slow"]["point"] + round.state["fast"]["point"]) / 2


def test_several_solves_go_through_the_games_oracle_and_into_its_record():
    oracle = rl.Oracle("scs", 1e-3)
    game = rl.play(Mean(BALL), LINEAR, oracle=oracle)
    slow, fast = (rl.play(rl.MirrorDescent(BALL, eta=eta), LINEAR, oracle=oracle) for eta in (0.1, 0.9))
    np.testing.assert_allclose(game.iterates, (slow.iterates + fast.iterates) / 2, atol=1e-12)
    np.testing.assert_allclose(game.gaps, np.maximum(slow.gaps, fast.gaps), rtol=1e-6)
    np.testing.assert_array_equal(game.iterations, slow.iterations + fast.iterations)
    assert set(game.solvers) == {"scs"}


def test_nested_state_is_checked_saved_and_kept_from_a_refused_round(tmp_path):
    class Fussy(Mean):
        def pose(self, round):
            point = super().pose(round)
            return point + 9 * (abs(round.gradient).max() > 100)

    rl.check_learner(Fussy(BALL))
    player = rl.Player(Fussy(BALL))
    player.observe_all(LINEAR[:3])
    with pytest.raises(rl.InputError, match="round 4"):
        player.observe(rl.losses.Linear([1e3, 0, 0]))
    player.save(tmp_path / "player.zip")
    resumed = rl.load(tmp_path / "player.zip", learner=Fussy)
    resumed.observe_all(LINEAR[3:])
    np.testing.assert_array_equal(resumed.game().iterates, rl.play(Mean(BALL), LINEAR).iterates)


def test_a_rules_metric_may_change_each_round():
    class AdaGrad(rl.MirrorDescent):
        def metric(self, round):
            round.state["squares"] = round.state.get("squares", 0) + round.gradient**2
            return rl.Mahalanobis(np.diag(np.sqrt(round.state["squares"])))

    game = rl.play(AdaGrad(rl.Space(3), eta=0.5), LINEAR)
    expected = -0.5 * np.cumsum(G / np.sqrt(np.cumsum(G**2, axis=0)), axis=0)
    np.testing.assert_allclose(game.iterates[1:], expected, atol=1e-6)
    boxed = rl.play(AdaGrad(rl.Box(3), eta=0.5), LINEAR)
    assert "C-regret" not in {check.name for check in rl.verify(boxed) if check.status != "not applicable"}


@pytest.mark.parametrize("wrap", [lambda learner: learner, lambda learner: rl.Batched(learner, 1)])
@pytest.mark.parametrize(
    ("feedback", "seen"),
    [("value", ["value"]), ("gradient", ["value", "gradient"]), ("loss", ["value", "gradient", "loss", "history"])],
)
def test_the_game_shows_only_the_feedback_that_was_declared(feedback, seen, wrap):
    def peeking(name):
        pose = lambda self, round: getattr(round, name) is None or None  # noqa: E731
        return wrap(type("Peeking", (rl.Learner,), {"feedback": feedback, "pose": pose})(BALL))

    for name in ("value", "gradient", "loss", "history"):
        if name in seen:
            assert rl.play(peeking(name), LINEAR).rounds == 8
        else:
            with pytest.raises(rl.InputError, match=f"round 1: round.{name} is hidden"):
                rl.play(peeking(name), LINEAR)


def test_a_learner_may_scale_its_gradient_without_changing_the_record():
    class InPlace(rl.Learner):
        memory = np.zeros(3)  # Only a `Rule`'s means anything to the game.

        def pose(self, round):
            round.gradient *= 0.1
            return rl.Subproblem(self.domain, round.gradient - round.point, a=1)

    np.testing.assert_allclose(rl.play(InPlace(BALL), LINEAR).gradient_norms, np.linalg.norm(G, axis=1))


def test_a_learner_remembers_no_rate_from_an_earlier_game():
    rates = {"now": 5.0}
    learner = rl.FTRL(BALL, eta=lambda t: rates["now"], weights="each", penalty=rl.L1(0.1))
    rl.play(learner, LINEAR)
    rates["now"] = 0.1
    fresh = rl.FTRL(BALL, eta=0.1, weights="each", penalty=rl.L1(0.1))
    np.testing.assert_allclose(rl.play(learner, LINEAR).iterates, rl.play(fresh, LINEAR).iterates)
