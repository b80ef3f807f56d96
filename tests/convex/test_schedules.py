"""When a function of the round is read ahead, and how often it is called."""

import math

import numpy as np
import pytest

import regretlab as rl
from regretlab.arithmetic import parse_schedule

LOSSES = rl.losses.Linear(np.random.default_rng(0).normal(size=(300, 3)))
BALL = rl.Ball(3)


@pytest.mark.parametrize("rule", [np.sqrt, math.sqrt, np.log1p, parse_schedule("1 + log(t)")])
def test_a_formula_plays_as_its_values_do(rule):
    values = [rule(t) for t in range(1, 301)]
    player = rl.Player(rl.RDA(BALL, beta=rule))
    for loss in LOSSES:
        player.observe(loss)
    expected = rl.play(rl.RDA(BALL, beta=values), LOSSES).iterates
    assert np.array_equal(player.game().iterates, expected)
    assert np.array_equal(rl.play(rl.RDA(BALL, beta=rule), LOSSES).iterates, expected)


@pytest.mark.parametrize("wrap", [lambda rule: rule, lambda rule: np.frompyfunc(rule, 1, 1)], ids=["plain", "ufunc"])
def test_a_users_function_is_not_read_ahead(wrap):
    player = rl.Player(rl.MirrorDescent(BALL, eta=wrap(lambda t: 1 / (1 + player.rounds))))
    for loss in LOSSES[:20]:
        player.observe(loss)
    assert np.array_equal(player.game().etas, 1 / np.arange(1, 21))


def test_a_block_of_rounds_calls_a_function_once_for_each():
    calls = []

    def eta(t):
        calls.append(t)
        return 0.1 if t < 50 else 1 / t

    game = rl.play(rl.MixedBregmanFTRL(BALL, eta=eta), LOSSES)
    assert len(calls) < 320
    assert np.array_equal(game.iterates, rl.play(rl.MixedBregmanFTRL(BALL, eta=game.etas), LOSSES).iterates)
