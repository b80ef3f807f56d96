"""One call on a symbolic row means what a call on each row does, or else each row is called."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import regretlab as rl

ROWS, DIM = 12, 4
rng = np.random.default_rng(0)
X, M, POINT = rng.normal(size=(ROWS, DIM)), rng.normal(size=(3, DIM)), np.linspace(-1, 1, DIM)
# The rows that are checked by real calls are the first and the last. Here they hide all that is odd.
Y = np.array([1.0, 0, -1, 3, 2, 1, -2, 0, 3, 2, -1, 1])


def caught(w, x, y):
    try:
        weight = max(float(y), 1)
    except TypeError:
        weight = 1
    return weight * cp.norm(w - x)


def by_curvature(w, x, y):
    term = y * cp.abs(x @ w)
    return term if term.is_convex() else -term


def unpacked(w, x, y):
    a, b, *_ = x
    return cp.abs(a * w[0] + b * w[len(x) - 1] - y)


def through_a_view(w, x, y):
    features = x.copy()
    head = features[:2]
    head *= y
    return cp.abs(features @ w)


def accumulated(w, x, y):
    total = y
    total += x[0]
    total += x @ w
    return cp.abs(total) + y * w[0]


ONCE = {
    "hinge": lambda w, x, y: cp.pos(1 - y * (x @ w)),
    "zero weights": lambda w, x, y: cp.abs(y) * cp.norm(w - x / 2) + cp.max(M @ w + x[0] * y),
    "zero weight at the root": lambda w, x, y: y**2 * cp.abs(x @ w),
    "entrywise product": lambda w, x, y: (x * x) @ w + (M * x)[1] @ w,
    "numpy": lambda w, x, y: np.sum(x) * w[0] + np.exp(y) * cp.abs(np.concatenate([x[1:], [1]]) @ w),
    "where": lambda w, x, y: np.where(y > 0, 2, 0.5) * cp.square(x @ w / np.linalg.norm(x)),
    "reshape": lambda w, x, y: cp.sum_squares(x.reshape(2, 2) @ w[:2] + x.reshape(2, 2).T @ w[2:]),
    "products of data": lambda w, x, y: cp.abs((M @ x) @ (M @ w) - x @ x + x.std()),
    "quotient": lambda w, x, y: cp.abs(x @ w) / (1 + y**2),
    "atoms of data": lambda w, x, y: cp.norm(x) * cp.huber(x @ w - cp.sum(cp.pos(x))),
    "an atom that keeps its constant": lambda w, x, y: cp.dotsort(w, x),
    "unpacked": unpacked,
    "a number changed in place": accumulated,
}
EACH_ROW = {
    "truth": lambda w, x, y: cp.norm(w) if y else cp.sum(w),
    "either": lambda w, x, y: (y or 3) * (x @ w),
    "comparison": lambda w, x, y: cp.abs(x @ w) if y > 0 else x @ w,
    "built-in max": lambda w, x, y: max(y, 1) * cp.abs(x @ w),
    "dictionary": lambda w, x, y: {3.0: 5}.get(y, 1) * cp.abs(x @ w),
    "text": lambda w, x, y: (1 + f"{y}".startswith("-")) * cp.abs(x @ w),
    "index": lambda w, x, y: cp.abs(w[y.astype(int)] + M[y.astype(int) % 3] @ w),
    "mask": lambda w, x, y: cp.sum(cp.abs(w[x >= x.min() / 2])),
    "type": lambda w, x, y: cp.abs(x @ w) * (2 if isinstance(y, float) and y > 1 else 1),
    "scalar": lambda w, x, y: cp.abs(x @ w) * (2 if np.isscalar(y) and y > 1 else 1),
    "value": lambda w, x, y: cp.abs(x @ w) * max(cp.abs(y).value, 1),
    "caught": caught,
    "an array changed in place": through_a_view,
    "curvature": by_curvature,
    "threshold": lambda w, x, y: cp.huber(x @ w, y * y + 1),
    "exponent": lambda w, x, y: cp.power(cp.abs(x @ w), 2 + y * y),
}


@pytest.mark.parametrize("name", [*ONCE, *EACH_ROW])
def test_each_row_means_what_a_call_on_it_does(name):
    function, calls = (ONCE | EACH_ROW)[name], []

    def counted(w, x, y):
        calls.append(1)
        return function(w, x, y)

    losses, w = rl.losses.Custom(counted, x=X, y=Y), cp.Variable(DIM, value=POINT)
    expected = [float(function(w, x, y).value) for x, y in zip(X, Y, strict=True)]
    assert losses.values(POINT) == pytest.approx(expected, rel=1e-13)
    assert [losses.source.formula(row, DIM).value(POINT) for row in range(ROWS)] == pytest.approx(expected, rel=1e-13)
    assert (len(calls) < ROWS) == (name in ONCE)


@pytest.mark.parametrize("kind", [np.uint8, np.int64, np.float32, bool])
def test_data_of_any_type_is_read_as_cvxpy_reads_it(kind):
    targets = (Y - 1).clip(0).astype(kind)
    losses = rl.losses.Custom(lambda w, x, y: cp.abs(x @ w - y), x=sp.csr_array(X), y=targets)
    assert losses.values(POINT) == pytest.approx(abs(X @ POINT - targets.astype(float)), rel=1e-13)


def test_a_function_that_draws_numbers_draws_for_each_row():
    draws = itertools.count()
    losses = rl.losses.Custom(lambda w, y: cp.abs(w[0] - next(draws)), y=Y)
    assert np.diff(losses.values(np.zeros(1))).tolist() == [1] * (ROWS - 1)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("learner", [rl.MirrorDescent, rl.IOL, rl.FTRL])
@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda w, x, y: y * cp.abs(x @ w), rl.NotConvexError, "round 3"),
        (lambda w, x, y: cp.abs(x @ w) / abs(y), rl.InputError, "round 2.*divides by zero"),
        (lambda w, x, y: cp.abs(x @ w - np.sqrt(y)), rl.InputError, "round 3.*NaN"),
        (lambda w, x, y: cp.abs(x @ w - cp.log(y)), rl.InputError, "round 2.*infinite"),
        (lambda w, x, y: -cp.log(x @ w / 99 + y + 1.5), rl.InputError, "round 7.*outside its domain"),
    ],
)
def test_a_bad_row_is_refused_in_its_round(learner, function, error, message):
    with pytest.raises(error, match=message):
        rl.play(learner(rl.Ball(DIM), eta=0.1), rl.losses.Custom(function, x=X, y=Y))


@pytest.mark.parametrize("function", [lambda w, y: -cp.entr(w[0] + y), lambda w, y: -cp.sum(cp.entr(w + y))])
def test_a_missing_subgradient_is_refused_in_its_round(function):
    losses = rl.losses.Custom(function, y=[9.0, 9, -1, 9, 9, 9, 9])
    with pytest.raises(rl.NoSubgradientError, match="round 3"):
        rl.play(rl.MirrorDescent(rl.Box(2, 1, 2), eta=1), losses)
