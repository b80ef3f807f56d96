"""Every learner and its keywords, from the command line and from a study file."""

import inspect
import json
import shlex

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import regretlab as rl
from regretlab import specs
from regretlab.cli import main
from regretlab.commands.run import command
from regretlab.studyfile import read_study

RNG = np.random.default_rng(0)
X, Y = RNG.uniform(-1, 1, (16, 4)), RNG.uniform(-1, 1, 16)
RUN = "run data.npy --target -1 --loss squared"
BALL = rl.Ball(4)

CASES = [
    ("adagrad", {}, rl.AdaGrad(BALL)),
    (
        "adagrad",
        {"eta": "1/sqrt(t)", "ridge": "48/T", "metric": "full", "form": "dual"},
        rl.AdaGrad(BALL, eta=rl.Power(1, -0.5), ridge=3, metric="full", form="dual"),
    ),
    (
        "ftrl-proximal",
        {"ridge": 0, "penalty": "l1:0.1", "penalty_once": True},
        rl.FTRLProximal(BALL, ridge=0, penalty=rl.L1(0.1), penalty_once=True),
    ),
    ("online-newton-step", {"gamma": 0.1, "ridge": 2}, rl.OnlineNewtonStep(BALL, gamma=0.1, ridge=2)),
    ("adahedge", {"domain": "simplex"}, rl.AdaHedge(rl.Simplex(4))),
    ("coin-betting", {"wealth": 3, "lipschitz": 9}, rl.CoinBetting(BALL, wealth=3, lipschitz=9)),
    ("online-frank-wolfe", {"eta": 2, "step": "T^-0.5"}, rl.OnlineFrankWolfe(BALL, eta=2, step=0.25)),
    ("fixed-share", {"domain": "simplex", "share": "4/T"}, rl.FixedShare(rl.Simplex(4), share=0.25)),
    ("ader", {"horizon": "2*T", "lipschitz": 3, "diameter": 1}, rl.Ader(BALL, horizon=32, lipschitz=3, diameter=1)),
    ("ftrl", {"eta": "1/t", "weights": "each"}, rl.FTRL(BALL, eta=rl.Power(1, -1), weights="each")),
    ("comid", {"wrap": "batched:T/8"}, rl.Batched(rl.COMiD(BALL), 2)),
    ("iol", {"eta": 0.3, "wrap": "optimistic"}, rl.Optimistic(rl.IOL(BALL, eta=0.3))),
    ("comid", {"wrap": "delayed:T/8"}, rl.Delayed(rl.COMiD(BALL), 2)),
    ("exp3", {"domain": "simplex", "seed": 4}, rl.Exp3(rl.Simplex(4), seed=4)),
    ("tsallis-inf", {"domain": "simplex", "seed": 5}, rl.TsallisINF(rl.Simplex(4), seed=5)),
    (
        "bandit-gradient",
        {"points": 2, "exploration": "1/T", "radius": 0.5},
        rl.BanditGradient(BALL, points=2, exploration=1 / 16, radius=0.5),
    ),
    ("comid", {"domain": "nuclear-ball:2"}, rl.COMiD(rl.NuclearBall((2, 2), 2))),
    (
        "mirror-descent",
        {"domain": "spectraplex", "regularizer": "matrix-entropy"},
        rl.MirrorDescent(rl.Spectraplex(2), regularizer=rl.MatrixEntropy()),
    ),
]


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("data.npy", np.c_[X, Y])


def iterates(learner):
    return rl.play(learner, rl.losses.Squared(X, Y)).iterates


@pytest.mark.parametrize(("algorithm", "options", "learner"), CASES)
def test_the_command_plays_the_learner_that_python_builds(algorithm, options, learner):
    flags = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()]
    shape = ["--shape=2x2"] * (len(learner.domain.shape) - 1)
    assert main([*RUN.split(), "--algorithm", algorithm, *flags, *shape, "--save", "game.zip"]) == 0
    assert_array_equal(rl.load("game.zip").iterates, iterates(learner))


@pytest.mark.parametrize(("algorithm", "options", "learner"), CASES)
def test_a_study_file_does_too(tmp_path, algorithm, options, learner):
    lines = [
        "rounds = 16",
        f"dim = {list(learner.domain.shape)}",
        "[adversaries.regression]",
        f"[learners.{algorithm}]",
    ]
    lines += [f"{name} = {'true' if value is True else repr(value)}" for name, value in options.items()]
    (tmp_path / "study.toml").write_text("\n".join(lines))
    assert_array_equal(iterates(read_study("study.toml")[1]["learners"][algorithm](16)), iterates(learner))


def test_every_keyword_has_a_flag_and_every_name_is_in_the_help(capsys):
    assert specs.OPTIONS - inspect.signature(command).parameters.keys() == {"start"}
    main(["run", "--help"])
    shown = "".join(capsys.readouterr().out.split())
    assert [name for name in [*specs.ALGORITHMS, *specs.WRAPPERS, *specs.DOMAINS] if name not in shown] == []


def test_adahedge_needs_no_domain():
    assert main(f"{RUN} --algorithm adahedge".split()) == 0


@pytest.mark.parametrize("length", [0, 2, np.inf])
def test_the_dynamic_regret_is_reported(capsys, length):
    regret = rl.play(rl.IOL(BALL), rl.losses.Squared(X, Y)).dynamic_regret(length)
    assert main(f"{RUN} --path-length {length} --json".split()) == 0
    found = json.loads(capsys.readouterr().out)
    [check] = (check for check in found["checks"] if check["name"] == "C-dynamic")
    assert found["dynamic_regret"] == check["measured"] == pytest.approx(regret)
    assert main(f"{RUN} --path-length {length}".split()) == 0
    assert f"dynamic regret   {regret:.9g}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ridge 1", "iol has no option ridge; it takes eta"),
        ("--path-length -1", "path_length must be"),
        ("--ridge 0", "iol has no option ridge"),
        ("--algorithm adahedge --eta 1", "adahedge has no option eta; it takes none"),
        ("--algorithm adagrad --ridge 1/t", "ridge must be a number, or arithmetic on T"),
        ("--algorithm adagrad --ridge much", "ridge must be a number"),
        ("--algorithm adagrad --metric ful", "metric must be one of"),
        ("--algorithm adagrad --lipschitz 1", "--lipschitz is for your own loss"),
        ("--wrap batched:2.5", "size must be a whole number"),
        ("--wrap delayed", "must have the form delayed:ROUNDS"),
        ("--wrap optimistic:2", "must have the form optimistic"),
        ("--wrap bached", "Did you mean 'batched'"),
        ("--domain nuclear-ball", "--shape 4x4"),
        ("--domain spectraplex --shape 1x4", "square"),
        ("--shape 3x3", "9 entries, but each row has 4 features"),
        ("--shape 4", "ROWSxCOLUMNS"),
        ("--regularizer matrix-entropy", "Spectraplex"),
    ],
)
def test_a_mistake_is_named(capsys, flags, message):
    assert main(shlex.split(f"{RUN} {flags}")) == 2
    assert message in capsys.readouterr().err
