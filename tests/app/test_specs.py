import math
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import regretlab as rl
from regretlab.arithmetic import parse_schedule
from regretlab.specs import make_learner, parse_domain, parse_penalty, parse_regularizer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e-3", 0.001),
        (0.5, 0.5),
        (" 0 ", 0.0),
        ("T^-0.5", 0.1),
        ("2*t/t", 2.0),
        ("-2^2 + 5", 1.0),
        ("0.1/t^2", rl.Power(0.1, -2)),
        ("0.1*t**-2", rl.Power(0.1, -2)),
        ("1/sqrt(t)", rl.Power(1, -0.5)),
        ("sqrt(4*t/T)", rl.Power(0.2, 0.5)),
        ("t^(-3/2)", rl.Power(1, -1.5)),
    ],
)
def test_schedules_take_their_simplest_form(text, expected):
    found = parse_schedule(text, rounds=100)
    assert found == expected and type(found) is type(expected)


@given(st.floats(1e-6, 1e6), st.floats(-3, 3), st.integers(1, 10**6))
def test_a_power_agrees_with_python(scale, exponent, t):
    found = parse_schedule(f"{scale}/(2*t)^{exponent}")
    assert (found(t) if callable(found) else found) == pytest.approx(scale / (2 * t) ** exponent, rel=1e-12, abs=0)


def test_other_arithmetic_gives_a_function_that_can_reach_a_worker():
    schedule = pickle.loads(pickle.dumps(parse_schedule("log(T)/(t + 3) + 2^-t", rounds=10)))
    assert schedule(2) == pytest.approx(math.log(10) / 5 + 0.25)
    with pytest.raises(rl.InputError, match="eta at round 1"):
        rl.play(rl.IOL(rl.Box(1), eta=parse_schedule("1/log(t)")), rl.losses.Linear([[1]]))


@pytest.mark.parametrize(
    "text",
    ["", "0,1", "1/x", "0.1t", "print(1)", "t.real", "'1'", "True", "1j", "[t]", "t if t else 1", "-" * 5000 + "1"],
)
def test_anything_but_arithmetic_is_refused(text, capsys):
    with pytest.raises(rl.InputError, match="cannot read the schedule"):
        parse_schedule(text)
    assert not capsys.readouterr().out


def test_T_needs_a_horizon():
    with pytest.raises(rl.InputError, match="number of rounds"):
        parse_schedule("1/T")


def test_parts():
    assert parse_domain("ball", 2) == rl.Ball(2)
    assert parse_domain("L1Ball:3", 2) == parse_domain("l1-ball:3", 2) == rl.L1Ball(2, 3)
    assert repr(parse_domain("ball:1", 2)) == repr(rl.Ball(2))
    assert parse_domain("box:2", 3) == rl.Box(3, -2, 2)
    assert parse_domain("box:0:inf", 3) == rl.Box(3, 0, math.inf)
    assert parse_regularizer("tsallis:1/4") == rl.Tsallis(0.25)
    assert parse_penalty("l1:1/T+l2:1e+1", rounds=4) == rl.L1(0.25) + rl.L2(10)
    assert not parse_penalty("none")
    learner = make_learner("FTRL", rl.Simplex(2), rounds=4, eta="1/T", regularizer="entropy", linearize=True, beta=None)
    assert (learner.rate(1), learner.regularizer, learner.linearized) == (0.25, rl.Entropy(), True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: parse_domain("bal", 2), "Did you mean 'ball'"),
        (lambda: parse_domain("ball:1:2", 2), "the form ball:RADIUS"),
        (lambda: parse_domain("ball:t", 2), "the form ball:RADIUS"),
        (lambda: parse_domain("ball:-1", 2), "empty"),
        (lambda: parse_penalty("l1"), "the form l1:WEIGHT"),
        (lambda: make_learner("rda", rl.Ball(2), eta=1), "no option eta; it takes beta"),
        (lambda: make_learner("iol", rl.Ball(2), eta=0), "eta must be a finite positive"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(rl.InputError, match=message):
        call()
