"""Each atom means what it means in CVXPY, which is asked about the user's untouched expression, or is refused."""

import zlib

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from atom_zoo import PLAYED, REFUSED

import regretlab as rl
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.program import INTERPRETED

pytestmark = pytest.mark.filterwarnings("ignore:conv is deprecated", "ignore::UserWarning")

DIM, ROWS = 4, 6  # Enough rows to be traced by one symbolic call.
SHAPES = [(5,), (3, 3), (2, 2, 2)]
DATA = ["rows", "constants", "sparse", "badly scaled"]


def test_every_atom_that_cvxpy_exports_is_tried():
    names = {name: getattr(cp, name) for name in dir(cp)} | {name: getattr(cp.nlp, name) for name in cp.nlp.__all__}
    modules = {name: getattr(thing, "__module__", "") for name, thing in names.items() if callable(thing)}
    atoms = {name for name, module in modules.items() if module.startswith(("cvxpy.atoms", "cvxpy.transforms"))}
    assert len(atoms) > 130
    assert atoms == {*PLAYED, *REFUSED}


class Case:
    """Losses that apply an atom to an affine function of w, and make a convex scalar of the result."""

    def __init__(self, use, shape, data, seed):
        self.use, self.shape, self.data = use, shape, data
        self.rng = rng = np.random.default_rng(seed)
        self.units = np.logspace(-6, 6, DIM) if data == "badly scaled" else np.ones(DIM)
        self.M = rng.uniform(-0.3, 0.3, (ROWS, np.prod(shape), DIM)) / self.units
        self.C = rng.normal(size=(ROWS, *shape))
        if data == "sparse":
            self.M[rng.random(self.M.shape) < 0.4] = 0

    def function(self, w, M, C):
        X = cp.reshape((sp.csr_array(M) if self.data == "sparse" else M) @ w, self.shape, order="C")
        result = self.use(X, C)
        weights = 1 + np.sin(np.arange(result.size)).reshape(result.shape) / 2
        if result.is_affine():
            return cp.sum(cp.huber(cp.multiply(weights, result) - 0.1))
        return cp.sum(cp.multiply(weights if result.is_convex() else -weights, result))

    def losses(self):
        if self.data == "constants":
            return rl.losses.as_losses([lambda w, t=t: self.function(w, self.M[t], self.C[t]) for t in (0, -1)])
        return rl.losses.Custom(self.function, M=self.M, C=self.C)

    def untouched(self):
        """The last loss as the user wrote it, and its variable."""
        w = cp.Variable(DIM)
        return self.function(w, self.M[-1], self.C[-1]), w


def cases(name):
    """Each use of an atom with each number of axes that CVXPY takes. The kinds of data take turns."""
    turn = zlib.crc32(name.encode())
    for use in PLAYED[name]:
        taken = [shape for shape in SHAPES if cvxpy_takes(Case(use, shape, "rows", 0))]
        assert taken, "the use is not valid CVXPY"
        for shape in taken:
            for _ in range(-(-len(DATA) // (len(taken) * len(PLAYED[name])))):
                turn += 1
                yield Case(use, shape, DATA[turn % len(DATA)], turn)


def compilable(expression):
    """CVXPY compiles `real` and `imag` only in a problem where something is complex."""
    return [cp.Variable(complex=True) == 0] if {cp.real, cp.imag} & set(expression.atoms()) else []


def cvxpy_takes(case):
    try:
        expression, w = case.untouched()
        w.value = np.zeros(DIM)
        cp.Problem(cp.Minimize(expression), compilable(expression)).get_problem_data(cp.CLARABEL)
        return np.isfinite(expression.value)
    except Exception:
        return False


def value_in_cvxpy(expression, w, point):
    w.value = point
    with np.errstate(all="ignore"):
        inside = all(np.all(limit.violation() <= 1e-12) for limit in expression.domain)
        return float(expression.value) if inside else np.inf


def evaluators(loss):
    """NumPy's evaluator of a loss, and the compiled one, which it must have if all its atoms have instructions."""
    formula, compiled = loss.source.formula(loss.rows[0], DIM), loss.as_rows(DIM)
    kinds = {kind_of(step.node) for step in formula.structure.steps if step.args}
    assert compiled is not None or not kinds <= INTERPRETED - {"quad_over_lin", "Pnorm"}  # These two only in part.
    return [formula] if compiled is None else [formula, compiled]


@pytest.mark.parametrize("name", PLAYED)
def test_an_atom_means_what_it_does_in_cvxpy(name):
    for case in cases(name):
        losses, (expression, w), rng, units = case.losses(), case.untouched(), case.rng, case.units
        losses[0].value(np.zeros(DIM))  # The first row makes the structure that the last one reuses.
        loss, box = losses[-1], rl.Box(DIM, -units / 2, units / 2)
        # Zero is on most kinks, and the far points are outside most domains.
        near = units * np.vstack([np.zeros(DIM), rng.uniform(-0.5, 0.5, (3, DIM))])
        points = np.vstack([near, near[1] + 1e-3 * (near - near[1]), units * rng.normal(size=(3, DIM)) * 5])
        values = np.array([value_in_cvxpy(expression, w, point) for point in points])
        # CVXPY's value rounds an irrational exponent to a fraction.
        tolerance, L = 1e-6 if "Approx" in name else 1e-11, loss.lipschitz(box)[0]
        for evaluator in evaluators(loss):
            ours = np.array([evaluator.value(point) for point in points])
            assert ours == pytest.approx(values, rel=tolerance)
            for point, value in zip(near, ours, strict=False):
                slope = evaluator.subgradient(point)
                assert (ours >= value + (points - point) @ slope - 1e-11 * (1 + abs(values[0]))).all()
                assert np.linalg.norm(slope) <= L * (1 + 1e-12)

        pull = rng.normal(size=DIM) / units
        R = rl.Mahalanobis(np.diag(units**-2)) if case.data == "badly scaled" else rl.Euclidean()
        found = rl.Oracle().solve(rl.Subproblem(box, pull, a=1, regularizer=R, losses=loss))
        least = least_in_cvxpy(case, pull * units)
        reached = (
            pull @ found.point + np.sum((found.point / units) ** 2) / 2 + value_in_cvxpy(expression, w, found.point)
        )
        assert found.gap <= 1e-8 * max(1, abs(least))
        assert reached == pytest.approx(least, abs=2e-6, rel=2e-6)


def least_in_cvxpy(case, pull):
    """The same update in units of 1, where plain CVXPY is accurate."""
    w = cp.Variable(DIM)
    objective = pull @ w + cp.sum_squares(w) / 2 + case.function(w, case.M[-1] * case.units, case.C[-1])
    problem = cp.Problem(cp.Minimize(objective), [cp.abs(w) <= 0.5, *compilable(objective)])
    return problem.solve(cp.CLARABEL)


@pytest.mark.parametrize("name", REFUSED)
def test_any_other_atom_is_refused(name):
    for use in REFUSED[name]:
        with pytest.raises(rl.InputError, match=r"round 1.*loss"):
            rl.play(rl.MirrorDescent(rl.Ball(DIM), eta=1), Case(use, (3, 3), "rows", 0).losses())
