"""The compiled loop and the general one play the same game, and write the same record."""

import itertools
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
import scipy.sparse as sp

import regretlab as rl
from regretlab.algorithms.rule import Coefficients, Rule
from regretlab.convex.jit import kernel
from regretlab.convex.losses import BUILT_IN
from regretlab.convex.losses.link import Kinked
from regretlab.convex.losses.rows import Rows
from regretlab.games import player
from regretlab.games.record import COLUMNS

T, DIM = 7, 3
rng = np.random.default_rng(0)
X, TARGETS = rng.uniform(0.2, 1.5, (T, DIM)), rng.uniform(0.1, 2, T)
SIGNS = np.array([1, -1, 1, 1, -1, -1, 1.0])
ETA = rl.Power(0.4, -0.5)

ON_VECTORS = [family for family in BUILT_IN if family is not rl.losses.Softmax]
POSITIVE_BOX = rl.Box(DIM, 0.05, 2)
GEOMETRIES = [
    *((domain, rl.Euclidean()) for domain in (rl.Ball(DIM), rl.L1Ball(DIM), rl.Space(DIM))),
    *itertools.product([rl.Simplex(DIM), POSITIVE_BOX], [rl.Euclidean(), rl.Entropy(), rl.LogBarrier(), rl.Tsallis()]),
]
LEARNERS = {
    "FTL": lambda domain, R, r: rl.FTL(domain, penalty=r + rl.L2(0.1)),  # The L2 makes its minimiser unique.
    "FTRL": lambda domain, R, r: rl.FTRL(domain, eta=ETA, regularizer=R, penalty=r),
    "FTRL each": lambda domain, R, r: rl.FTRL(domain, eta=ETA, regularizer=R, penalty=r, weights="each"),
    "FTRL linearized": lambda domain, R, r: rl.FTRL(domain, eta=ETA, regularizer=R, penalty=r, linearize=True),
    "RDA": lambda domain, R, r: rl.RDA(domain, beta=rl.Power(3, 0.5), regularizer=R, penalty=r),
    "IOL": lambda domain, R, r: rl.IOL(domain, eta=ETA, regularizer=R, penalty=r),
    "COMiD": lambda domain, R, r: rl.COMiD(domain, eta=ETA, regularizer=R, penalty=r),
    "MirrorDescent": lambda domain, R, r: rl.MirrorDescent(domain, eta=ETA, regularizer=R),
    "MixedBregmanFTRL": lambda domain, R, r: rl.MixedBregmanFTRL(domain, eta=ETA, regularizer=R),
}


def make(family, rows=X):
    if family in (rl.losses.Linear, rl.losses.Quadratic, rl.losses.LogWealth):
        return family(rows)
    return family(rows, SIGNS if family.signs else TARGETS, *[0.3] * (family in (rl.losses.Huber, rl.losses.Pinball)))


def both_loops(learner, losses, oracle=None):
    """The game as `play` plays it, the game of the general loop alone, and how many rounds the first left to that."""
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        left, play_round = [], player.play_round
        patch.setattr(player, "play_round", lambda *arguments: left.append(play_round(*arguments)))
        compiled = rl.play(learner, losses, oracle=oracle)
        general_rounds = len(left)
        patch.setattr(player, "compiled_loop", lambda *arguments: None)
        general = rl.play(learner, losses, oracle=oracle)
    assert len(left) == general_rounds + len(losses)
    return compiled, general, general_rounds


def assert_same_record(one, other, label, *, same_start):
    """Newton's method starts from the last round's multipliers only in the compiled loop, and so takes other steps."""
    tolerance = 1e-9 if same_start else 2e-5
    np.testing.assert_allclose(one.iterates, other.iterates, atol=tolerance, err_msg=label)
    np.testing.assert_allclose(one.gradient_sum, other.gradient_sum, atol=10 * tolerance, err_msg=label)
    # On an open set Newton's residual is finite only where its last gradient happens to round to zero.
    differing = [] if same_start else ["iterations"] if one.learner.domain.bounded else ["iterations", "residuals"]
    for column in COLUMNS:
        if column.name not in differing and not column.name.endswith(("_seconds", "posed_terms")):
            found, expected = (getattr(game, column.name).astype(float) for game in (one, other))
            np.testing.assert_allclose(found, expected, atol=10 * tolerance, err_msg=f"{column.name} of {label}")


@pytest.mark.parametrize("family", ON_VECTORS, ids=lambda family: family.__name__)
@pytest.mark.parametrize("name", LEARNERS)
def test_every_built_in_combination_has_one_record(name, family):
    for (domain, R), penalty in itertools.product(GEOMETRIES, [rl.L1(0), rl.L1(0.05), rl.L1(0.02) + rl.L2(0.1)]):
        learner = LEARNERS[name](domain, R, penalty)
        learner.start = np.full(DIM, 1 / DIM)
        barrier = not isinstance(learner.regularizer, rl.Euclidean)
        if barrier and (learner.penalty.l2 or (family is rl.losses.Quadratic and not learner.linearized)):
            continue  # There is no kernel, so there is only one loop.
        compiled, general, general_rounds = both_loops(learner, make(family))
        assert general_rounds == 0, learner
        assert_same_record(compiled, general, repr(learner), same_start=learner.memory != "all")


@pytest.mark.parametrize("spend", [None, "random", "lazy", "adversarial"])
@pytest.mark.parametrize("name", ["IOL", "COMiD", "RDA"])
def test_a_delta_is_spent_alike(name, spend):
    oracle = rl.Oracle(delta=rl.Power(0.01, -1), spend=spend, seed=3)
    families = [rl.losses.Logistic, rl.losses.Absolute, rl.losses.Poisson]
    for (domain, R), family in itertools.product(GEOMETRIES, families):
        learner = LEARNERS[name](domain, R, rl.L1(0.01))
        compiled, general, general_rounds = both_loops(learner, make(family), oracle)
        assert general_rounds == (T if spend is None and learner.linearized else 0)
        assert_same_record(compiled, general, repr(learner), same_start=spend is None)


@pytest.mark.parametrize("name", ["IOL", "COMiD", "RDA", "FTRL"])
def test_sparse_rows_are_played_alike(name):
    for family in rl.losses.Linear, rl.losses.Hinge:
        learner = LEARNERS[name](rl.Ball(DIM), rl.Euclidean(), rl.L1(0.01))
        compiled, general, _ = both_loops(learner, make(family, sp.csr_array(X * (X > 0.6))))
        assert_same_record(compiled, general, repr(learner), same_start=True)


class Mixed(Rule):
    """Takes a gradient step and an implicit step at once."""

    memory, centred = "last", True

    def coefficients(self, t, rate):
        return Coefficients(q=rate, s=-1.0, a=1.0, weight=1.0, scale=rate)


def test_a_rule_may_use_both_the_gradient_and_the_whole_loss():
    w, expected = np.zeros(DIM), []
    for x, y in zip(X, TARGETS, strict=True):
        stepped = w - 0.2 * (x @ w - y) * x
        expected.append(w := np.linalg.solve(np.eye(DIM) + 0.2 * np.outer(x, x), stepped + 0.2 * y * x))
    for game in both_loops(Mixed(rl.Space(DIM), eta=0.2), rl.losses.Squared(X, TARGETS))[:2]:
        np.testing.assert_allclose(game.iterates[1:], expected, atol=1e-12)


def test_a_pickled_player_holds_no_address_of_this_process(tmp_path):
    losses, stream = make(rl.losses.Logistic), rl.Player(rl.IOL(rl.Ball(DIM), eta=0.3))
    stream.observe_all(losses[:3])
    stream.observe(losses[3])
    (file := tmp_path / "player.pickle").write_bytes(pickle.dumps((stream, losses[4:])))
    script = (
        f"import pickle; p, rest = pickle.load(open({str(file)!r}, 'rb')); [*map(p.observe, rest)]; print(p.point[0])"
    )
    stream.observe_all(losses[4:])
    assert float(subprocess.check_output([sys.executable, "-c", script])) == stream.point[0]


@pytest.mark.parametrize("name", ["a", "b", "weight"])
def test_a_rule_that_is_not_convex_is_refused_in_its_round(name):
    class Concave(Mixed):
        def coefficients(self, t, rate):
            return super().coefficients(t, rate)._replace(**{name: np.where(t < 3, 1.0, -1.0)})

    with pytest.raises(rl.InputError, match=f"round 3: {name}.* must be"):
        rl.play(Concave(rl.Ball(DIM), eta=0.1), make(rl.losses.Squared))


def test_a_rule_is_shown_only_its_feedback():
    blind = type("Blind", (rl.MirrorDescent,), {"feedback": "value"})
    with pytest.raises(rl.InputError, match="gradient is hidden"):
        rl.play(blind(rl.Ball(DIM), eta=0.1), make(rl.losses.Linear))


@kernel
def _fussy_slopes(unused, y):
    if y > 100:
        raise ValueError("too large")
    return -1.0, 1.0


def test_an_error_in_a_users_kernel_leaves_a_whole_player():
    class Fussy(Rows):
        link, form = Kinked(_fussy_slopes), staticmethod(rl.losses.Absolute.form)

    learner, good = rl.MirrorDescent(rl.Ball(DIM), eta=0.1), Fussy(X, TARGETS)
    stream = rl.Player(learner)
    stream.observe_all(good[:2])
    with pytest.raises(ValueError, match="too large"):
        stream.observe_all(Fussy(X[2:], np.r_[TARGETS[2:-1], 101]))
    stream.observe_all(good[stream.rounds :])
    assert_same_record(stream.game(), rl.play(learner, make(rl.losses.Absolute)), "resumed", same_start=True)


def test_a_misspelt_memory_is_refused():
    with pytest.raises(rl.InputError, match="memory must be"):
        rl.Player(type("Typo", (Mixed,), {"memory": "Last"})(rl.Ball(DIM), eta=0.1))
