import numpy as np
import pandas as pd
import pytest

from regretlab.cli import main

rng = np.random.default_rng(0)
X = rng.uniform(-1, 1, (40, 2))
y = X @ [0.5, -0.3] + rng.normal(0, 0.1, 40)
DATA = ["compare", "data.csv", "--target", "y", "--loss", "squared", "--workers", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv("data.csv", index=False)


def regret(eta, order):
    w, paid = np.zeros(2), 0.0
    for x, target in zip(X[order], y[order], strict=True):
        paid += (x @ w - target) ** 2 / 2
        w -= eta * (x @ w - target) * x
    return paid - np.linalg.lstsq(X[order], y[order])[1][0] / 2


def test_the_usual_learners_are_tuned_and_written(capsys, tmp_path):
    files = ["--csv", "t.csv", "--latex", "t.tex", "--plot", "t.png"]
    assert main([*DATA, "--domain", "ball:100", "--seeds", "2", *files]) == 0
    row = pd.read_csv("t.csv", index_col="learner").loc["Gradient descent"]
    orders = [np.random.default_rng(seed).permutation(40) for seed in range(2)]
    assert np.isclose(row.regret, np.mean([regret(row.eta, order) for order in orders]))
    assert "Tuned on seeds 2 to 4" in capsys.readouterr().out
    assert "Coin betting" in (tmp_path / "t.tex").read_text("utf-8")
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")


def test_an_option_that_is_given_is_not_tuned():
    learners = ["--algorithm", "comid eta=0.01", "--algorithm", "mirror-descent two-step=false"]
    options = ["--domain", "space", "--no-shuffle", "--rounds", "30", "--grid", "eta=0.1,10/T", "--csv", "t.csv"]
    assert main([*DATA, *learners, *options]) == 0
    order = np.arange(30)
    assert np.allclose(
        pd.read_csv("t.csv").regret, [regret(0.01, order), min(regret(0.1, order), regret(1 / 3, order))]
    )


def test_the_usual_learners_are_those_that_can_play():
    assert main([*DATA, "--domain", "space", "--seeds", "1", "--csv", "t.csv"]) == 0
    assert list(pd.read_csv("t.csv").learner) == ["Gradient descent", "Implicit updates", "Dual averaging", "AdaGrad"]


def test_a_market_keeps_its_order(capsys):
    np.save("market.npy", np.exp(X / 10))
    assert main(["compare", "market.npy", "--loss", "log-wealth", "--workers", "1"]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "order the file's" in said and "AdaHedge" in said and "in hindsight" in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--algorithm", "iol rounds=3"], "iol has no option rounds"),
        (["--algorithm", "iol 0.1"], "OPTION=VALUE"),
        (["--algorithm", "ftl", "--grid", "eta=1,2"], "no learner has that option"),
        (["--grid", "eta=0.1", "--grid", "eta=1"], "gives eta twice"),
        (["--algorithm", "iol eta=1 eta=2"], "gives eta twice"),
        (["--plot", "t.doc"], "the ending of --plot"),
        (["--csv", "data.csv"], "cannot write"),
        (["--rounds", "41"], "the file has 40 rows"),
    ],
)
def test_a_mistake_is_named(options, cause, capsys):
    assert main([*DATA, *options]) == 2
    assert cause in capsys.readouterr().err
