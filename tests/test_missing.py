"""A masked or absent cell is refused by name, wherever an array comes in."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import regretlab as rl

HIDDEN = np.ma.masked_equal([[0.5, 0.25], [0.125, 0.0]], 0.125)
TABLES = {
    "masked array": HIDDEN,
    "masked integers": (8 * HIDDEN).astype(int),
    "list of masked rows": list(HIDDEN),
    "list with the masked constant": [[0.5, 0.25], [np.ma.masked, 0]],
    "None": [[0.5, 0.25], [None, 0]],
    "list with NA": [[0.5, 0.25], [pd.NA, 0]],
    "objects": np.array([[0.5, 0.25], [pd.NA, 0]], dtype=object),
    "nullable frame": pd.DataFrame([[1, 2], [None, 0]], dtype="Int64"),
    "series of masked rows": pd.Series(list(HIDDEN)),
}
VECTORS = {
    "masked array": HIDDEN[:, 0],
    "list": [0.5, np.ma.masked],
    "nullable series": pd.Series([True, None], dtype="boolean"),
}
BALL, EYE = rl.Ball(2), np.eye(2)


def inner(w, x):
    return cp.sum(x @ w)


TAKE_A_TABLE = {
    "Absolute": ("X", lambda X: rl.losses.Absolute(X, [1, 1])),
    "Linear": ("G", rl.losses.Linear),
    "Custom": ("x", lambda x: rl.losses.Custom(inner, x=x)),
    "Polytope": ("A", lambda A: rl.Polytope(A, [1, 1])),
    "FiniteSet": ("points", rl.FiniteSet),
    "Mahalanobis": ("Q", rl.Mahalanobis),
    "fit": ("X", lambda X: rl.OnlineClassifier().fit(X, [0, 1])),
    "partial_fit": ("X", lambda X: rl.OnlineRegressor().partial_fit(X, [0, 1])),
    "predict": ("X", lambda X: rl.OnlineRegressor().fit(EYE, [0, 1]).predict(X)),
}
TAKE_A_VECTOR = {
    "Squared": ("y", lambda y: rl.losses.Squared(EYE, y)),
    "Custom": ("y", lambda y: rl.losses.Custom(lambda w, y: y * w[0], y=y)),
    "Box": ("upper", lambda upper: rl.Box(2, -1, upper)),
    "Polytope": ("b", lambda b: rl.Polytope(EYE, b)),
    "eta": ("eta", lambda eta: rl.IOL(BALL, eta=eta)),
    "delta": ("delta", lambda delta: rl.Oracle(delta=delta)),
    "fit": ("y", lambda y: rl.OnlineRegressor().fit(EYE, y)),
    "partial_fit": ("y", lambda y: rl.OnlineClassifier().partial_fit(EYE, y, [0, 1])),
}


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("taker", TAKE_A_TABLE)
def test_a_tables_missing_cell_is_named(table, taker):
    name, take = TAKE_A_TABLE[taker]
    with pytest.raises(rl.InputError, match=rf"^{name}\[1, 0\] is missing"):
        take(TABLES[table])


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize("taker", TAKE_A_VECTOR)
def test_a_vectors_missing_cell_is_named(vector, taker):
    name, take = TAKE_A_VECTOR[taker]
    with pytest.raises(rl.InputError, match=rf"^{name}\[1\] is missing"):
        take(VECTORS[vector])


def test_a_masked_start_or_single_target():
    with pytest.raises(rl.InputError, match=r"start\[1\] is missing"):
        rl.IOL(BALL, start=HIDDEN[:, 0])
    with pytest.raises(rl.InputError, match="y is missing"):
        rl.losses.Squared([1, 2], HIDDEN[1, 0])


def test_ragged_and_structured_columns():
    records = np.ma.array([(1.0, 2.0), (3.0, 4.0)], mask=[(0, 0), (0, 1)], dtype=[("a", float), ("b", float)])
    for column, message in [
        ([EYE[:1], HIDDEN], r"x\[1, 1, 0\] is missing"),
        ([EYE[:1], HIDDEN.filled(np.nan)], r"x\[1\]\[1, 0\] is nan"),
        (records, r"x\[1\] is missing"),
    ]:
        with pytest.raises(rl.InputError, match=message):
            rl.losses.Custom(inner, x=column)


@pytest.mark.parametrize(
    "whole", [np.ma.masked_invalid([[1, 2], [3, 4]]), pd.DataFrame([[1, 2], [3, 4]], dtype="Int64")]
)
def test_a_table_that_could_lack_cells_but_does_not_is_played(whole):
    assert rl.losses.Linear(whole).value([1, 10]) == rl.losses.Custom(inner, x=whole).value([1, 10]) == 64


def test_a_masked_point_schedule_or_answer():
    point, loss = HIDDEN[:, 0], rl.losses.Linear([1, 1])
    for ask in loss.value, loss.subgradient, BALL.contains:
        with pytest.raises(rl.InputError, match=r"w\[1\] is missing"):
            ask(point)
    with pytest.raises(rl.InputError, match="delta at round 1 is missing"):
        rl.play(rl.IOL(BALL), loss, oracle=rl.Oracle(delta=lambda t: np.ma.masked))
    with pytest.raises(rl.InputError, match=r"round 1.*missing"):
        rl.play(rl.COMiD(BALL, eta=1), rl.losses.BlackBox(lambda w, t: (0.0, point), 1))
