"""A set that is given by constraints is enclosed only on demand, cheaply, and never too tightly."""

import cvxpy as cp
import numpy as np
import pytest

import regretlab as rl
from regretlab.convex.norms import Norm
from regretlab.convex.sets.evident import evident_enclosure
from regretlab.oracles import bounding
from regretlab.oracles.bounding import bounding_set, outer_box
from regretlab.oracles.projection import nearest_point

pytestmark = pytest.mark.filterwarnings("error")

LARGE = 120  # More coordinates than get the least box.
_RNG = np.random.default_rng(0)
B, TALL = _RNG.normal(size=(9, 9)), _RNG.normal(size=(40, 9))
SHIFT, WEIGHTS = _RNG.normal(size=9), _RNG.uniform(1, 2, 9)


def matrix(w):
    return cp.reshape(w, (3, 3), order="C")


def symmetric(w):
    return matrix(w) == matrix(w).T


def spectraplex(W):
    return [W >> 0, cp.trace(W) == 1, W == W.T]


# Sets in nine dimensions whose constraints show that they are bounded.
EVIDENT = {
    "box": lambda w: [w >= SHIFT - 1, cp.multiply(WEIGHTS, w) <= 5],
    "budget": lambda w: [w >= -0.1, WEIGHTS @ w <= 1],
    "debt": lambda w: [w <= 0, cp.sum(w) == -2],
    "first power": lambda w: [cp.power(w[:2], 1) == 1, cp.norm(w) <= 2],
    "chain": lambda w: [w[0] >= -1, cp.diff(w) >= 0, w[-1] <= 2],
    "ball": lambda w: [3 * cp.norm(w - SHIFT) <= 2],
    "cone": lambda w: [cp.SOC(w[0], w[1:]), w[0] <= 2],
    "ellipsoid": lambda w: [cp.norm(B @ w - SHIFT) <= 1],
    "least squares": lambda w: [cp.sum_squares(TALL @ w - 1) <= 50],
    "quadratic form": lambda w: [cp.quad_form(w, B.T @ B + np.eye(9)) <= 4],
    "squares": lambda w: [cp.sum(cp.square(w - SHIFT)) <= 0.25],
    "entries": lambda w: [cp.abs(w - SHIFT) <= WEIGHTS],
    "weighted l1": lambda w: [WEIGHTS @ cp.abs(w) <= 2],
    "elastic net": lambda w: [cp.norm1(w) + cp.sum_squares(w) <= 2],
    "3-norm": lambda w: [cp.norm(w, 3) <= 1],
    "largest entry": lambda w: [cp.norm_inf(w) <= 1],
    "nested": lambda w: [cp.square(cp.norm(w)) <= 4],
    "rows": lambda w: [cp.norm(matrix(w), 2, axis=1) <= WEIGHTS[:3]],
    "groups": lambda w: [cp.sum(cp.norm(matrix(w), 2, axis=0)) <= 1],
    "nuclear": lambda w: [cp.normNuc(matrix(w)) <= 2],
    "spectral": lambda w: [cp.sigma_max(matrix(w)) <= 2],
    "spectraplex": lambda w: spectraplex(matrix(w)),
    "correlations": lambda w: [matrix(w) >> 0, cp.diag(matrix(w)) == 1, symmetric(w)],
    "fantope": lambda w: [matrix(w) >> 0, matrix(w) << np.eye(3), cp.trace(matrix(w)) == 2, symmetric(w)],
    "above a matrix": lambda w: [matrix(w) >> np.ones((3, 3)), WEIGHTS[:3] @ cp.diag(matrix(w)) <= 9, symmetric(w)],
    "zonotope": lambda w: [w == B @ (v := cp.Variable(9)) + SHIFT, cp.abs(v) <= 1],
    "eigenvalue": lambda w: [cp.lambda_max(matrix(w)) <= 2, cp.trace(matrix(w)) >= 1, symmetric(w)],
}
# Those that take one solve, those that take one for each side, and those that are open.
ONE_SOLVE = {
    "polytope": lambda w: [TALL @ (w - SHIFT) <= 1],
    "orthant": lambda w: [w >= SHIFT, cp.log_sum_exp(w) <= 4],
}
EACH_SIDE = {"exponentials": lambda w: [cp.sum(cp.exp(w) + cp.exp(-w)) <= 20]}
OPEN = {
    "no symmetry": lambda w: [matrix(w) >> 0, cp.trace(matrix(w)) == 1],
    "cylinder": lambda w: [cp.norm(B[:8] @ w) <= 1],
    "paraboloid": lambda w: [cp.sum_squares(w[1:]) <= w[0]],
    "one-way order": lambda w: [cp.diff(w) >= 0, w[0] == 0],
    "concave norm": lambda w: [cp.pnorm(w, 0.5) >= 1],
}


@pytest.fixture
def solves(monkeypatch):
    """The direction of each solve that is made to enclose a set."""
    directions, solve = [], bounding._support_within

    def counted(domain, frame, direction):
        directions.append(direction)
        return solve(domain, frame, direction)

    monkeypatch.setattr(bounding, "_support_within", counted)
    return directions


def extreme_points(constraints, within=np.inf):
    """The farthest point along each axis and some other directions, by plain CVXPY."""
    w, g = cp.Variable(9), cp.Parameter(9)
    problem = cp.Problem(cp.Maximize(g @ w), constraints(w) + [cp.abs(w) <= within] * (within < np.inf))
    directions, points = np.r_[np.eye(9), -np.eye(9), B, np.ones((1, 9))], []
    for g.value in directions:
        problem.solve(cp.CLARABEL)
        points.append(w.value)
    return directions, np.array(points)


def assert_encloses(region, directions, points, unit=1.0):
    error = 1e-6 * (1 + abs(points).max())
    assert ((directions * points).sum(axis=1) <= region.support(directions) / unit + error).all()
    for norm in Norm(1), Norm(2):
        distances = norm(points[:, None] - points)
        assert (distances.max(axis=1) <= region.reach(unit * points, norm) / unit + 9 * error).all()
        assert distances.max() <= region.diameter(norm) / unit + 9 * error


@pytest.mark.parametrize("name", EVIDENT)
def test_constraints_show_an_enclosure_that_is_neither_too_small_nor_much_too_large(name):
    directions, points = extreme_points(EVIDENT[name])
    for unit in 1.0, 1e-6, 1e6:
        region = evident_enclosure(rl.ConvexSet(9, lambda w, unit=unit: EVIDENT[name](w / unit)).describe())
        assert_encloses(region, directions, points, unit)
        assert region.diameter() / unit <= 3.1 * np.linalg.norm(points[:, None] - points, axis=-1).max()


@pytest.mark.parametrize("name", [*ONE_SOLVE, *EACH_SIDE])
def test_solves_close_what_the_constraints_leave_open(name, solves):
    constraints = (ONE_SOLVE | EACH_SIDE)[name]
    region = outer_box(rl.ConvexSet(9, constraints))
    assert region.bounded and len(solves) == (1 if name in ONE_SOLVE else 18)
    assert_encloses(region, *extreme_points(constraints))


@pytest.mark.parametrize("name", OPEN)
def test_an_open_set_is_not_called_bounded(name, solves):
    region = outer_box(rl.ConvexSet(9, OPEN[name]))
    assert not region.bounded and len(solves) <= 2
    assert_encloses(region, *extreme_points(OPEN[name], within=100))


@pytest.mark.parametrize("side", [lambda w: w, lambda w: cp.power(w, 1)])
def test_both_sides_of_an_equality_are_read(side):
    point = rl.ConvexSet(1, lambda w: [side(w) == 1])
    assert [point.contains([w]) for w in (0.9, 1, 1.1)] == [False, True, False]


def test_a_side_that_recedes_ever_more_slowly_is_open():
    lower, upper = bounding_set(rl.ConvexSet(2, lambda w: [w[0] ** 2 <= w[1]])).limits()
    assert np.r_[lower, upper] == pytest.approx([-np.inf, 0, np.inf, np.inf], abs=1e-9)


def test_few_dimensions_keep_the_least_box_and_find_it_only_when_it_is_read(solves):
    triangle = rl.Polytope([[-1, 0], [0, -1], [1, 2], [2, -1]], [0, 0, 2, 1.5])
    losses = rl.losses.Linear(B[:, :2])
    game = rl.play(rl.MirrorDescent(triangle, eta=0.1, regularizer=rl.Entropy()), losses)
    assert np.isfinite([game.regret, *game.residuals, *losses.lipschitz(bounding_set(triangle))]).all()
    assert not solves
    assert bounding_set(triangle).diameter() == pytest.approx(2**0.5)
    assert len(solves) == 4


def onto_spectraplex(Y):
    values, vectors = np.linalg.eigh(Y)
    shift = ((np.cumsum(values[::-1]) - 1) / np.arange(1, len(Y) + 1)).max()
    return vectors * np.maximum(values - shift, 0) @ vectors.T


@pytest.mark.parametrize("eta", [0.5, 20])
@pytest.mark.parametrize("constraints", [spectraplex, lambda W: spectraplex(W)[:2]])
def test_a_spectraplex_plays_as_by_eigenvalues_with_no_solve_to_enclose_it(constraints, eta, solves):
    X = np.random.default_rng(0).normal(size=(6, 20)) / 20**0.5
    G = -np.einsum("ti,tj->tij", X, X)
    game = rl.play(rl.MirrorDescent(rl.ConvexSet((20, 20), constraints), eta=eta), rl.losses.Linear(G))
    assert not solves
    for last, W, g, gap in zip(game.iterates, game.iterates[1:], G, game.gaps, strict=False):
        target = last - eta * g
        assert np.square(W - target).sum() / 2 - np.square(onto_spectraplex(target) - target).sum() / 2 <= gap + 1e-11
        assert gap <= 1e-9 * eta and np.linalg.eigvalsh(W)[0] >= -1e-12
    assert game.comparator_loss == pytest.approx(np.linalg.eigvalsh(G.sum(axis=0))[0], abs=1e-8)
    assert rl.verify(game).ok and len(solves) <= 2


def test_a_large_set_gets_a_default_rate_and_its_bounds_with_no_solve(solves):
    budget = rl.Polytope(np.r_[-np.eye(LARGE), np.ones((1, LARGE))], np.r_[np.zeros(LARGE), 1])
    G = np.random.default_rng(0).normal(size=(5, LARGE))
    game = rl.play(rl.MirrorDescent(budget), rl.losses.Linear(G))
    assert game.etas[0] == pytest.approx(5**-0.5 / np.linalg.norm(G, axis=1).max(), rel=1e-6)  # K = 1/2.
    assert rl.verify(game)["C-regret"].status == "holds"
    assert not solves


def hidden_ball(**declared):
    """Bounded, in a way that only more than a thousand solves could show."""
    return rl.ConvexSet(600, lambda w: [cp.sum(cp.huber(w, 5)) <= 1], **declared)


def test_a_declared_diameter_stands_in_for_an_enclosure_that_would_cost_too_much(solves):
    losses = rl.losses.Linear(np.random.default_rng(0).normal(size=(2, 600)))
    with pytest.raises(rl.InputError, match="diameter="):
        rl.play(rl.MirrorDescent(hidden_ball()), losses)
    domain = hidden_ball(diameter=2)
    assert bounding_set(domain, Norm(2)).reach(np.zeros(600)) == pytest.approx(2)
    assert not outer_box(domain).bounded  # No certificate rests on the user's word.
    assert rl.play(rl.MirrorDescent(domain), losses).gaps.max() <= 1e-8
    assert not solves


@pytest.mark.parametrize(("diameter", "status"), [(30, "holds"), (0.01, "not applicable")])
def test_a_lipschitz_constant_that_rests_on_a_false_diameter_is_not_used(diameter, status):
    cube = rl.Polytope(np.r_[np.eye(LARGE), -np.eye(LARGE)], np.ones(2 * LARGE), diameter=diameter)
    X = np.random.default_rng(0).normal(size=(5, LARGE))
    game = rl.play(rl.IOL(cube, eta=1), rl.losses.Squared(X, np.full(5, 9.0)))
    assert rl.verify(game)["theorem-4"].status == status


def test_a_polytope_keeps_its_diameter_when_saved(tmp_path):
    square = rl.Polytope(np.r_[np.eye(2), -np.eye(2)], np.ones(4), diameter=3)
    rl.play(rl.MirrorDescent(square, eta=1), rl.losses.Linear(B[:, :2])).save(tmp_path / "game.npz")
    assert rl.load(tmp_path / "game.npz").learner.domain.declared_diameter == 3


def test_a_barrier_is_refused_only_where_a_large_set_has_negative_points():
    def domain(floor):
        return rl.ConvexSet(LARGE, lambda w: [w[1:] >= 0, cp.sum(w) == 1, cp.exp(-w[0]) <= np.exp(-floor)])

    rl.MirrorDescent(domain(0.1), regularizer=rl.Entropy())
    with pytest.raises(rl.InputError, match="negative"):
        rl.MirrorDescent(domain(-0.1), regularizer=rl.Entropy())


def test_a_point_near_hundreds_of_bounds_is_projected_as_on_the_simplex():
    w = np.r_[0.7, 0.5, np.random.default_rng(0).uniform(-1e-3, 1e-3, 300)]
    domain = rl.ConvexSet(len(w), lambda w: [w >= 0, cp.sum(w) == 1])
    assert nearest_point(domain, w) == pytest.approx(rl.Simplex(len(w)).project(w), abs=1e-12)
