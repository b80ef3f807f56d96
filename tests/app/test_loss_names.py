"""A built-in loss reaches the command line and study files through its class alone."""

import numpy as np
import pytest

import regretlab as rl
from regretlab.convex.losses import BUILT_IN
from regretlab.readers import Data
from regretlab.readers.losses import LOSSES, loss_name, parse_loss
from regretlab.studyfile import read_study

X, Y = np.array([[1.0, 2], [3, 4]]), np.array([1.0, -1])


class ShiftedSquare:
    """It stands for a new loss, with a number that has no default."""

    signs = False

    def __new__(cls, X, y, shift):
        return rl.losses.Squared(X, y + shift)


@pytest.fixture
def new_loss(monkeypatch):
    monkeypatch.setitem(LOSSES, loss_name(ShiftedSquare), ShiftedSquare)


def test_every_built_in_loss_has_a_name_of_its_own_and_is_listed_after_a_mistake():
    assert list(LOSSES.values()) == list(BUILT_IN)
    with pytest.raises(rl.InputError) as refusal:
        parse_loss("unknown")
    assert all(name in str(refusal.value) for name in LOSSES)


@pytest.mark.parametrize(
    ("text", "expected", "target"),
    [
        ("logistic", lambda: rl.losses.Logistic(X, Y), "labels"),
        ("hinge", lambda: rl.losses.Hinge(X, Y), "labels"),
        ("absolute", lambda: rl.losses.Absolute(X, Y), "numbers"),
        ("huber", lambda: rl.losses.Huber(X, Y, 1), "numbers"),
        ("huber:0.5", lambda: rl.losses.Huber(X, Y, 0.5), "numbers"),
        ("shifted-square:2", lambda: rl.losses.Squared(X, Y + 2), "numbers"),
        ("linear", lambda: rl.losses.Linear(X), None),
        ("quadratic:2", lambda: rl.losses.Quadratic(X, 2), None),
        ("log-wealth", lambda: rl.losses.LogWealth(X), None),
    ],
)
def test_the_class_says_what_its_loss_takes(new_loss, text, expected, target):
    recipe, w = parse_loss(text), np.array([0.5, 0.75])
    assert (recipe.takes_targets, recipe.labels) == (target is not None, target == "labels")
    assert recipe.losses(Data(X, Y if target else None)).total(w) == expected().total(w)


@pytest.mark.parametrize(
    ("text", "form"),
    [("shifted-square", "shifted-square:SHIFT"), ("huber:1:2", "huber:THRESHOLD"), ("hinge:1", "hinge$")],
)
def test_a_wrong_count_of_numbers_is_answered_with_the_form(new_loss, text, form):
    with pytest.raises(rl.InputError, match=f"form {form}"):
        parse_loss(text).losses(Data(X, Y))


def test_a_new_loss_reaches_study_files(new_loss, tmp_path):
    (tmp_path / "data.csv").write_text("x,y\n1,5\n2,7\n")
    study = '[learners.iol]\neta = 1\n[adversaries.data]\nfile = "data.csv"\ntarget = "y"\nloss = "shifted-square:2"\n'
    (tmp_path / "study.toml").write_text(study)
    assert read_study(tmp_path / "study.toml")[1]["adversaries"]["data"].y.tolist() == [7, 9]
