"""`regretlab run` and study files on a target with several classes."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris

import regretlab as rl
from regretlab.cli import main
from regretlab.studyfile import read_study

IRIS = load_iris()
X, Y = IRIS.data[::5], IRIS.target[::5]
RUN = "run iris.csv --target species --eta 0.1"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = [",".join([*map(str, x), name]) for x, name in zip(X, IRIS.target_names[Y], strict=True)]
    Path("iris.csv").write_text("\n".join(["a,b,c,d,species", *rows]))
    return lambda line: (main(shlex.split(line)), *capsys.readouterr())


@pytest.fixture(scope="module")
def game():
    return rl.play(rl.IOL(rl.Ball((3, 4)), eta=0.1), rl.losses.Softmax(X, Y))


@pytest.mark.parametrize("loss", ["softmax", "logistic"])
def test_several_classes_are_played_and_named(cli, game, loss):
    code, out, _ = cli(f"{RUN} --loss {loss} --save game.zip")
    assert code == 0 and "'setosa' is 0, 'versicolor' is 1, 'virginica' is 2" in out and "the loss is softmax" in out
    np.testing.assert_allclose(rl.load("game.zip").iterates, game.iterates)
    result = json.loads(cli(f"{RUN} --loss {loss} --json")[1])
    assert (result["shape"], result["labels"]["virginica"], result["regret"]) == ([3, 4], 2, pytest.approx(game.regret))


def test_numbers_are_renumbered_and_every_class_has_a_row(cli, game):
    dump_svmlight_file(X, 5 * Y - 1, "iris.svm")
    result = json.loads(cli("run iris.svm --loss logistic --eta 0.1 --rounds 4 --json --report page.html")[1])
    assert (result["labels"], result["shape"]) == ({"-1": 0, "4": 1, "9": 2}, [3, 4])
    assert result["regret"] == pytest.approx(game.upto(4).regret) and "softmax" in Path("page.html").read_text()


def test_positive_still_sets_one_against_the_rest(cli):
    result = json.loads(cli(f"{RUN} --loss logistic --positive setosa --json")[1])
    assert (result["losses"], result["shape"]) == ("Logistic(30 losses)", [4])


def test_iterates_are_whole_or_flat(cli, game):
    np.save("whole.npy", game.iterates)
    np.savetxt("flat.csv", game.iterates.reshape(-1, 12), delimiter=",")
    for file in ("whole.npy", "flat.csv"):
        result = json.loads(cli(f"{RUN} --loss softmax --iterates {file} --json")[1])
        assert result["regret"] == pytest.approx(game.regret) and result["largest_gap"] < 1e-8
    np.save("turned.npy", game.iterates.mT)
    assert "must have shape (3, 4)" in cli(f"{RUN} --loss softmax --iterates turned.npy")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{RUN} --loss softmax --positive setosa", "softmax plays them all"),
        (f"{RUN} --loss hinge", "must hold two classes"),
        (f"{RUN} --loss logistic:2", "must have the form logistic"),
        ("run iris.csv --target a --drop species --loss logistic", "must hold two classes"),
        ("run counts.csv --target y --loss logistic", "must hold two classes"),
        ("run counts.csv --target same --loss softmax", "holds only '7'"),
        ("run counts.csv --loss softmax", "needs targets"),
    ],
)
def test_mistakes_are_named(cli, line, message):
    Path("counts.csv").write_text("same,y\n" + "".join(f"7,{t * t}\n" for t in range(30)))
    code, _, error = cli(line)
    assert code == 2 and message in error


@pytest.mark.parametrize("top", ["", "dim = [3, 4]"])
def test_a_study_file_plays_them(cli, game, top):
    data = '[adversaries.iris]\nfile = "iris.csv"\ntarget = "species"\nloss = "logistic"'
    Path("study.toml").write_text(f"{top}\n[learners.iol]\neta = 0.1\n{data}")
    assert rl.sweep(**read_study("study.toml")[1])["regret"].item() == pytest.approx(game.regret)
