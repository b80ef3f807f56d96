"""Parts are frozen, and a subclass that redefines one plays as it is defined, or is refused."""

import copy
import pickle
from dataclasses import FrozenInstanceError, dataclass

import cloudpickle
import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import regretlab as rl
from regretlab.convex.jit import kernel
from regretlab.convex.losses.link import Kinked, Smooth
from regretlab.convex.losses.rows import Rows
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import Set, ball, box
from regretlab.convex.sets.kernel import set_kernel

rng = np.random.default_rng(0)
X, y = rng.normal(size=(8, 3)), rng.normal(size=8)
SQUARED = rl.losses.Squared(X, y)
SOLVERS = ["auto", "clarabel"]

ARRAYS = [
    (rl.Box(3), "lower"),
    (rl.Space(3), "upper"),
    (rl.Polytope(np.eye(3), np.ones(3)), "A"),
    (rl.Polytope(np.eye(3), np.ones(3)), "b"),
    (rl.FiniteSet(X), "points"),
    (rl.Mahalanobis(np.eye(3)), "Q"),
    (SQUARED, "X"),
    (SQUARED[::2], "y"),
    (rl.losses.as_losses([SQUARED, SQUARED]), "X"),
]


@pytest.mark.parametrize(("part", "name"), ARRAYS)
@pytest.mark.parametrize(
    "copied", [lambda part: part, copy.copy, copy.deepcopy, lambda part: pickle.loads(pickle.dumps(part))]
)
def test_a_part_cannot_be_edited(part, name, copied):
    part = copied(part)
    with pytest.raises(ValueError, match="read-only"):
        getattr(part, name)[0] = 5
    with pytest.raises(FrozenInstanceError):
        setattr(part, name, getattr(part, name) * 2)


def test_sparse_rows_and_numbers_cannot_be_edited():
    with pytest.raises(ValueError, match="read-only"):
        rl.losses.Squared(sp.csr_array(X), y).X.data[0] = 5
    for part, name in [(rl.Ball(3), "radius"), (rl.Regularizer(cp.sum_squares), "function"), (rl.L1(1), "l1")]:
        with pytest.raises(FrozenInstanceError):
            setattr(part, name, 2)


def test_the_arrays_that_a_part_was_made_from_stay_the_callers():
    A, b = np.eye(3), np.ones(3)
    polytope = rl.Polytope(A, b)
    b[:] = 9
    assert not polytope.contains([2, 0, 0])


def test_a_pickle_holds_no_cache():
    ball = rl.Ball(3, 1.234)
    before = pickle.dumps(ball)
    rl.play(rl.IOL(ball, eta=0.1), SQUARED, oracle=rl.Oracle("clarabel"))
    assert ball.cache and pickle.dumps(ball) == before


class Shifted(rl.Ball):
    def __init__(self, centre):
        super().__init__(len(centre))
        self.centre = np.array(centre, dtype=float)

    def constraints(self, w):
        return [cp.norm(w - self.centre) <= self.radius]


class Positive:
    def constraints(self, w):
        return [*super().constraints(w), w >= 0]


class PositiveBall(Positive, rl.Ball):
    pass


class PositiveSet(Positive, Set):
    pass


class Sibling(PositiveSet, rl.Ball):
    pass


class Capped(rl.Polytope):
    def constraints(self, w):
        return [*super().constraints(w), cp.norm(w) <= 0.2]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "domain",
    [Shifted([3, 0, 0]), Shifted([0, -3, 0]), PositiveBall(3), Sibling(3), Capped(np.eye(3), np.full(3, 0.1))],
    ids=lambda domain: type(domain).__name__,
)
def test_a_redefined_set_is_the_set_of_its_constraints(domain, solver):
    game = rl.play(rl.MirrorDescent(domain, eta=0.3), SQUARED, oracle=rl.Oracle(solver))
    w = cp.Variable(3)
    for before, gradient, after in zip(game.iterates, game.gradients, game.iterates[1:], strict=False):
        cp.Problem(cp.Minimize(cp.sum_squares(w - before + 0.3 * gradient)), domain.constraints(w)).solve(cp.CLARABEL)
        np.testing.assert_allclose(after, w.value, atol=2e-4)
    best = cp.Problem(cp.Minimize(cp.sum_squares(X @ w - y) / 2), domain.constraints(w)).solve(cp.CLARABEL)
    assert game.comparator_loss == pytest.approx(best, rel=1e-6)
    assert rl.verify(game).ok


def test_a_redefinition_is_seen_in_a_class_that_cloudpickle_rebuilds():
    class Local(Positive, rl.Ball):
        def constraints(self, w):
            return super().constraints(w)

    sent = cloudpickle.dumps(Local(3))
    table = rl.sweep(rl.MirrorDescent(pickle.loads(sent), eta=0.2), rl.losses.Linear(np.ones((5, 3))), workers=1)
    assert abs(table.regret[0]) < 1e-6  # It stays at the origin, which is best only among the positive points.


class Twice(rl.Euclidean):
    def expression(self, w):
        return cp.sum_squares(w)


class TwiceEntropy(rl.Entropy):
    def expression(self, w):
        return 2 * super().expression(w)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("domain", "twice", "once"), [(rl.Ball(3), Twice(), rl.Euclidean()), (rl.Simplex(3), TwiceEntropy(), rl.Entropy())]
)
def test_twice_the_regularizer_is_half_the_rate(domain, twice, once, solver):
    game = rl.play(rl.IOL(domain, eta=0.2, regularizer=twice), SQUARED, oracle=rl.Oracle(solver))
    expected = rl.play(rl.IOL(domain, eta=0.1, regularizer=once), SQUARED)
    np.testing.assert_allclose(game.iterates, expected.iterates, atol=2e-4)
    assert rl.verify(game)["C-regret"].status == "not applicable"  # Its modulus is no longer known.


def test_a_subclass_that_changes_nothing_keeps_its_kernel():
    class Named(rl.Ball):
        label = "unit"

    class Plain(rl.losses.Squared):
        pass

    assert behaves_as(Named(3), rl.Ball) and not behaves_as(PositiveBall(3), rl.Ball)
    game = rl.play(rl.IOL(Named(3), eta=0.2), Plain(X, y))
    assert set(game.solvers) == {"kernel"}
    assert game.regret == rl.play(rl.IOL(rl.Ball(3), eta=0.2), SQUARED).regret


def overriding(base, name):
    return type("Changed", (base,), {name: lambda self, *arguments: 0})


@pytest.mark.parametrize(
    "name", ["values", "value", "total", "subgradients", "subgradient", "instances", "form", "link"]
)
def test_a_redefined_loss_is_refused_wherever_it_comes_in(name):
    losses, learner = overriding(rl.losses.Squared, name)(X, y), rl.IOL(rl.Ball(3), eta=0.1)
    for use in (
        lambda: rl.play(learner, losses),
        lambda: rl.play(learner, [SQUARED, losses]),
        lambda: rl.Player(learner).observe(losses[0]),
        lambda: rl.Oracle().solve(rl.Subproblem(rl.Ball(3), losses=losses)),
    ):
        with pytest.raises(rl.InputError, match=f"Changed overrides {name},.*Custom"):
            use()


@pytest.mark.parametrize(
    ("keyword", "base", "arguments", "name"),
    [
        ("domain", rl.Ball, [3], "violation"),
        ("domain", rl.Box, [3], "contains"),
        ("regularizer", rl.Euclidean, [], "gradient"),
        ("regularizer", rl.Euclidean, [], "norm"),
        ("regularizer", rl.Euclidean, [], "divergence"),
        ("regularizer", rl.Entropy, [], "terms"),
        ("penalty", rl.L1, [0.1], "value"),
    ],
)
def test_a_part_whose_forms_may_disagree_is_refused(keyword, base, arguments, name):
    parts = {"domain": rl.Simplex(3), keyword: overriding(base, name)(*arguments)}
    with pytest.raises(rl.InputError, match=f"Changed overrides {name}"):
        rl.play(rl.IOL(**parts), SQUARED)
    with pytest.raises(rl.InputError, match=f"Changed overrides {name}"):
        rl.Oracle().solve(rl.Subproblem(**parts, a=1, b=1))


def test_a_subclass_s_own_constant_is_tested_against_the_game():
    class Optimistic(rl.losses.Squared):
        def lipschitz(self, region, norm=None):
            return np.full(len(self), 1e-3)

    check = rl.verify(rl.play(rl.IOL(rl.Ball(3), eta=0.1), Optimistic(X, y)))["theorem-4"]
    assert check.status == "not applicable"


def test_whole_numbers_in_a_users_part_are_read_as_floats():
    class Wide(rl.losses.Huber):
        def __init__(self, X, y):
            Rows.__init__(self, X, y)
            self.parameter = 2

    class Cube(rl.Box):
        def limits(self):
            return np.full(3, -1), np.full(3, 1)

    game = rl.play(rl.COMiD(Cube(3), eta=0.3), Wide(X, y))
    np.testing.assert_array_equal(
        game.iterates, rl.play(rl.COMiD(rl.Box(3), eta=0.3), rl.losses.Huber(X, y, 2.0)).iterates
    )
    assert game.stability > 1


def test_a_subclass_cannot_be_edited_between_games():
    @dataclass(frozen=True)
    class Floored(rl.Ball):
        floor: np.ndarray = None
        slack = 0.0

        def constraints(self, w):
            return [*super().constraints(w), w >= self.floor - self.slack]

    domain = Floored(3, 1.0, np.zeros(3))
    rl.play(rl.IOL(domain, eta=0.1), SQUARED)
    with pytest.raises(ValueError, match="read-only"):
        domain.floor[:] = -1
    with pytest.raises(FrozenInstanceError):
        Floored(3, 1.0, np.zeros(3)).constraints = None
    for part, name in (
        (rl.losses.Pinball(X, y, 0.5), "quantile"),
        (rl.losses.Huber(X, y), "threshold"),
        (rl.L1(1), "weight"),
    ):
        with pytest.raises(AttributeError):
            setattr(part, name, 0.25)


def test_a_start_that_was_set_later_is_checked():
    learner = rl.IOL(rl.Ball(3), eta=0.1)
    learner.start = np.full(3, 5.0)
    with pytest.raises(rl.InputError, match="start"):
        rl.play(learner, SQUARED)


@pytest.mark.parametrize("kind", ["domain", "regularizer", "penalty"])
def test_a_function_that_has_changed_is_not_copied(kind):
    size = [1.0]
    part = {
        "domain": lambda: rl.ConvexSet(3, lambda w: [cp.norm(w) <= size[0]]),
        "regularizer": lambda: rl.Regularizer(lambda w: size[0] * cp.sum_squares(w)),
        "penalty": lambda: rl.Penalty(lambda w: size[0] * cp.norm1(w)),
    }[kind]()
    learner = rl.IOL(**{"domain": rl.Ball(3), kind: part}, eta=0.1)
    assert rl.play(learner, SQUARED).regret == pytest.approx(rl.sweep(learner, SQUARED, workers=1).regret[0])
    size[0] = 3.0
    with pytest.raises(rl.InputError, match="has changed"):
        rl.sweep(learner, SQUARED, workers=1)


@kernel
def _no_conjugate(unused, y, slope):
    return 0.0


@kernel
def _wrong_slope(unused, y, z):
    return (z - y) ** 2 / 2, 2 * (z - y), 1.0


SQUARE = rl.losses.Squared.link


@pytest.mark.parametrize(
    ("link", "fault"),
    [
        (rl.losses.Absolute.link, "value"),
        (Smooth(SQUARE.slopes, _wrong_slope, SQUARE.conjugate), "derivative"),
        (Smooth(SQUARE.slopes, SQUARE.derivatives, _no_conjugate), "conjugate"),
        (Smooth(rl.losses.Absolute.link.slopes, SQUARE.derivatives, SQUARE.conjugate), "slopes"),
        (Kinked(lambda unused, y: (-1.0, 1.0)), "@kernel"),
    ],
)
def test_a_link_that_is_not_its_form_is_refused(link, fault):
    mine = type("Mine", (Rows,), {"link": link, "form": staticmethod(rl.losses.Squared.form)})
    with pytest.raises(rl.InputError, match=fault):
        rl.play(rl.IOL(rl.Ball(3), eta=0.1), mine(X, y))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("source", "fault"), [(box, "outside the set"), (ball, "CVXPY finds")])
def test_a_sets_kernel_that_is_not_its_constraints_is_refused(source, fault, solver):
    class Mine(rl.Ball):
        def kernel(self):
            return set_kernel(source._step, source._jacobian, self.limits(), radius=0.5)

    with pytest.raises(rl.InputError, match=fault):
        rl.play(rl.COMiD(Mine(3), eta=0.1), SQUARED, oracle=rl.Oracle(solver))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dim", [1, 3, 40])
def test_a_right_kernel_is_never_refused(dim):
    def renamed(base, *arguments):
        return type("Renamed", (base,), {"kernel": lambda *given: base.kernel(*given)})(*arguments)

    barriers = [renamed(rl.Entropy), renamed(rl.LogBarrier), renamed(rl.Tsallis)]
    pairs = [(renamed(base, dim), rl.Euclidean()) for base in (rl.Ball, rl.L1Ball, rl.Space, rl.Simplex)]
    pairs += [(domain, R) for R in barriers for domain in (renamed(rl.Simplex, dim), renamed(rl.Box, dim, 0, 1e3))]
    for domain, R in pairs:
        game = rl.play(rl.MirrorDescent(domain, eta=0.1, regularizer=R), rl.losses.Linear(np.ones(dim)))
        assert set(game.solvers) == {"kernel"}


def test_a_method_that_is_put_on_a_class_later_redefines_it():
    class Later(rl.Ball):
        pass

    Later.constraints = lambda self, w: [cp.norm(w) <= 1, w >= 0]
    assert rl.play(rl.IOL(Later(3), eta=0.3), SQUARED).iterates.min() >= -1e-12
