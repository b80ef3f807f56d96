import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.convex.losses import Averaged
from regretlab.games.saving.catalogue import NAMES
from regretlab.games.saving.parts import KEYWORDS

FIXTURES = Path(__file__).parent / "fixtures"
rng = np.random.default_rng(0)
X = rng.uniform(0.5, 1.5, (9, 3))
y = rng.choice([-1.0, 1.0], 9)
SQUARED, BALL, SIMPLEX = rl.losses.Squared(X, y), rl.Ball(3), rl.Simplex(3)
ARRAYS = ["losses", "forward_losses", "steps", "etas", "deltas", "gaps", "residuals", "iterations", "solvers"]


def huber(w, x, y):
    return cp.huber(x @ w - y)


def box(w, t):
    return (X[t - 1] @ w - 1) ** 2, 2 * (X[t - 1] @ w - 1) * X[t - 1]


def disc(w):
    return [cp.norm(w) <= 1, cp.sum(w) == 0]


def quartic(w):
    return cp.sum_squares(w) / 2 + cp.sum(cp.power(w, 4))


def decaying(t):
    return 0.3 / t


class AdaGrad(rl.Learner):
    def __init__(self, domain, *, eta, floor=1e-3, root=None):
        super().__init__(domain, eta=eta)
        self.floor, self.root, self.notes = floor, root, {"pair": (1, np.inf), "array": np.arange(2)}

    def pose(self, round):
        round.state["squares"] = round.state.get("squares", self.floor) + round.gradient @ round.gradient
        step = self.rate(round.t) / (self.root or np.sqrt)(round.state["squares"])
        return rl.Subproblem(self.domain, step * round.gradient - round.point, a=1.0)


class Doubled(rl.losses.Squared):
    """A subclass, so not in the catalogue."""


def case(learner, /, losses=SQUARED, oracle=None, keep=True, **handed):
    return learner, losses, oracle, keep, handed


LIST = [lambda w: cp.abs(w[0] - 1), lambda w: cp.sum_squares(w - 0.3)]
CASES = {
    "ftl": case(rl.FTL(rl.Box(3, [-1, 0, -np.inf], 2), penalty=rl.L2(0.1)), rl.losses.Quadratic(X, alpha=2)),
    "ftrl": case(rl.FTRL(BALL, eta=rl.Power(0.5, -0.5)), rl.losses.Logistic(X, y)),
    "ftrl hinge": case(rl.FTRL(rl.L1Ball(3, 2), eta=0.5), rl.losses.Hinge(X, y), rl.Oracle(delta=1e-3)),
    "ftrl each": case(rl.FTRL(BALL, eta=np.linspace(1, 0.1, 9), weights="each", penalty=rl.L1(0.1))),
    "ftrl linearized": case(rl.FTRL(SIMPLEX, eta=0.5, regularizer=rl.Entropy(), linearize=True)),
    "rda": case(rl.RDA(rl.Space(3), beta=rl.Power(2, 0.5), penalty=rl.L1(0.1) + rl.L2(0.2)), rl.losses.Absolute(X, y)),
    "comid sparse": case(rl.COMiD(BALL, eta=0.2), rl.losses.Huber(sp.csr_array(X * (X > 1)), y, 0.3), keep=False),
    "underflow": case(rl.MirrorDescent(SIMPLEX, eta=3000, regularizer=rl.Entropy()), rl.losses.Linear(X)),
    "barrier": case(rl.IOL(SIMPLEX, eta=0.5, regularizer=rl.LogBarrier()), rl.losses.LogWealth(X)),
    "tsallis": case(rl.MixedBregmanFTRL(SIMPLEX, eta=rl.Power(0.1, -0.5), regularizer=rl.Tsallis(0.3))),
    "p-norm": case(rl.MirrorDescent(BALL, eta=0.1, regularizer=rl.PNorm(1.5), two_step=True, start=[0.1, 0, 0])),
    "mahalanobis": case(rl.COMiD(BALL, eta=0.1, regularizer=rl.Mahalanobis(X.T @ X))),
    "polytope": case(rl.IOL(rl.Polytope(np.r_[np.eye(3), -X[:3]], np.ones(6)), eta=0.3), oracle=rl.Oracle("scs", 1e-2)),
    "spending": case(rl.IOL(BALL, eta=0.3), oracle=rl.Oracle(delta=rl.Power(0.1, -2), spend="random", seed=5)),
    "batched": case(rl.Batched(rl.FTRL(BALL, eta=decaying), size=2), eta=decaying),
    "hedge": case(rl.RandomizedHedge(rl.FiniteSet(X[:4]), eta=0.1, seed=3)),
    "schedules": case(rl.IOL(BALL, eta=decaying), oracle=rl.Oracle("ecos", decaying), eta=decaying, delta=decaying),
    "custom": case(rl.FTRL(BALL, eta=0.3), rl.losses.Custom(huber, x=sp.csr_array(X), y=y, lipschitz=9), loss=huber),
    "black box": case(rl.MirrorDescent(BALL, eta=0.1), rl.losses.BlackBox(box, 9, lipschitz=20), loss=box),
    "list": case(rl.IOL(BALL, eta=0.3), rl.losses.as_losses(LIST * 3), keep=False, loss=LIST * 3),
    "chain": case(rl.IOL(BALL, eta=0.3), rl.losses.as_losses([SQUARED[:3], LIST[0], SQUARED[::2]]), loss=LIST[0]),
    "averaged": case(rl.COMiD(BALL, eta=0.3), Averaged(rl.losses.Squared(np.r_[X, X], np.r_[y, y]), 2)),
    "own functions": case(
        rl.COMiD(
            rl.ConvexSet(3, disc, diameter=2),
            eta=0.2,
            regularizer=rl.Regularizer(quartic, modulus=1),
            penalty=rl.Penalty(cp.norm2, lipschitz=1) + rl.L1(0.01),
        ),
        oracle=rl.Oracle("clarabel", 1e-4),
        domain=disc,
        regularizer=quartic,
        penalty=cp.norm2,
    ),
    "own learner": case(AdaGrad(BALL, eta=0.5), learner=AdaGrad),
    "own losses": case(rl.IOL(BALL, eta=0.5), Doubled(X, y), loss=Doubled),
}


def assert_same(game, other):
    for name in [*ARRAYS, "last_point", "gradient_sum", "linear_losses", "used_norms"]:
        np.testing.assert_array_equal(getattr(game, name), getattr(other, name), err_msg=name)
    np.testing.assert_array_equal(game.kept_iterates, other.kept_iterates)
    assert game.kept_gradients.keys() == other.kept_gradients.keys()
    for t, gradient in game.kept_gradients.items():
        np.testing.assert_array_equal(gradient, other.kept_gradients[t])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saved.zip"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("saved") / "game.zip"
    rl.play(rl.COMiD(BALL, eta=0.2), rl.losses.Squared(sp.csr_array(X), y)).save(file)
    return file


@pytest.mark.filterwarnings("ignore::regretlab.AccuracyWarning")
@pytest.mark.parametrize("name", CASES)
def test_a_game_and_a_resumed_player_are_unchanged(name, path):
    learner, losses, oracle, keep, handed = CASES[name]
    straight = rl.Player(learner, oracle, keep_iterates=keep)
    straight.observe_all(losses[:5])
    straight.save(path)
    straight.observe_all(losses[5:])
    resumed = rl.load(path, **handed)
    resumed.observe_all(losses[5:])
    game = straight.game()
    assert_same(resumed.game(), game)

    game.save(path)
    loaded = rl.load(path, **handed)
    assert_same(loaded, game)
    assert repr(loaded) == repr(game)
    assert loaded.regret == game.regret


def test_the_catalogue_has_every_public_part():
    kinds = tuple(KEYWORDS)
    public = [getattr(rl, name) for name in rl.__all__] + [getattr(rl.losses, name) for name in rl.losses.__all__]
    parts = {item for item in public if isinstance(item, type) and issubclass(item, kinds)}
    assert len(parts) > 30
    assert parts - NAMES.keys() == {rl.Learner, rl.Rule, rl.Set, rl.losses.Losses, rl.AnySet}


@settings(max_examples=25)
@given(
    st.sampled_from([rl.FTRL, rl.IOL, rl.COMiD]),
    st.sampled_from([rl.losses.Squared, rl.losses.Logistic, rl.losses.Hinge]),
    st.sets(st.integers(0, 8)),
)
def test_stopping_anywhere_gives_the_game_of_play(tmp_path_factory, family, loss, stops):
    learner, losses, file = family(BALL, eta=rl.Power(0.7, -0.5)), loss(X, y), tmp_path_factory.mktemp("p") / "p"
    player = rl.Player(learner)
    for t, one in enumerate(losses):
        if t in stops:
            player.save(file)
            player = rl.load(file)
        player.observe(one)
    assert_same(player.game(), rl.play(learner, losses))


def test_a_player_resumes_in_a_new_process(path):
    learner, losses = rl.FTRL(BALL, eta=0.5), rl.losses.Hinge(X, y)
    player = rl.Player(learner)
    player.observe_all(losses[:4])
    player.save(path)
    script = (
        "import sys, regretlab as rl; player = rl.load(sys.argv[1]);"
        f"player.observe_all(rl.losses.Hinge({X[4:].tolist()}, {y[4:].tolist()})); player.game().save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert_same(rl.load(path), rl.play(learner, losses))


def test_a_game_keeps_its_schedules_as_they_were_played(path):
    scale = 0.5
    learner, oracle = rl.FTRL(BALL, eta=lambda t: scale / t**0.5), rl.Oracle("scs", lambda t: t**-2)
    game = rl.play(learner, SQUARED, oracle=oracle)
    expected = [(check.name, check.status, check.bound) for check in rl.verify(game)]
    scale = 7.0
    game.save(path)
    loaded = rl.load(path)
    np.testing.assert_equal([(check.name, check.status, check.bound) for check in rl.verify(loaded)], expected)
    assert loaded.learner.rate(4) == 0.25
    assert loaded.plot().axes


def test_a_known_comparator_is_not_solved_again(path, monkeypatch):
    game = rl.play(rl.IOL(BALL, eta=0.3), SQUARED).upto(4)
    regret = game.regret
    game.save(path)
    monkeypatch.setattr("regretlab.games.comparator.minimise", None)
    loaded = rl.load(path)
    assert (loaded.rounds, loaded.regret, loaded.comparator_gap) == (4, regret, game.comparator_gap)


def test_a_worst_case_replay_needs_nothing_handed_back(path):
    game = rl.worst_case(rl.IOL(rl.AnySet(1)), 2, delta=0.01).replay()
    game.save(path)
    loaded = rl.load(path)
    assert_same(loaded, game)
    assert loaded.regret == game.regret


def played(name, path):
    learner, losses, oracle, keep, handed = CASES[name]
    player = rl.Player(learner, oracle, keep_iterates=keep)
    player.observe_all(losses[:3])
    player.save(path)
    return handed


@pytest.mark.parametrize(
    ("name", "missing"),
    [
        ("schedules", "eta=<a function of t>, delta=<a function of t>"),
        ("own functions", "domain=<disc>, regularizer=<quartic>, penalty=<norm2>"),
        ("list", "loss=<a list of 2"),
        ("own learner", "learner=<AdaGrad>"),
    ],
)
def test_what_is_missing_is_named(name, missing, path):
    played(name, path)
    with pytest.raises(rl.InputError, match=missing):
        rl.load(path)


@pytest.mark.parametrize(
    ("name", "wrong", "message"),
    [
        ("schedules", {"eta": lambda t: 0.3 / t**2}, "eta= is not what was saved: at round 2"),
        ("custom", {"loss": lambda w, x, y: cp.square(x @ w - y) / 2}, "loss= is not what was saved: in round 1"),
        ("black box", {"loss": lambda w, t: box(w, 1)}, "in round 2"),
        ("list", {"loss": LIST[::-1]}, "loss= is not"),
        ("list", {"loss": LIST[:1]}, "must list 2"),
        ("own functions", {"domain": lambda w: [cp.norm(w) <= 2, cp.sum(w) == 0]}, "domain= is not"),
        ("own functions", {"regularizer": cp.sum_squares}, "regularizer= is not"),
        ("own functions", {"penalty": cp.norm1}, "penalty= is not"),
        ("own learner", {"learner": rl.IOL}, "must be the class AdaGrad"),
        ("ftrl", {"loss": huber}, "no use for loss="),
    ],
)
def test_another_function_is_refused(name, wrong, message, path):
    handed = played(name, path)
    with pytest.raises(rl.InputError, match=message):
        rl.load(path, **handed | wrong)


def test_a_noisy_black_box_loads_unchecked(path):
    def noisy(w, t):
        return w[0] + rng.normal(), rng.normal(size=3)

    game = rl.play(rl.MirrorDescent(BALL, eta=0.1), rl.losses.BlackBox(noisy, 4))
    game.save(path)
    with pytest.raises(rl.InputError, match="check=False"):
        rl.load(path, loss=noisy)
    np.testing.assert_array_equal(rl.load(path, loss=noisy, check=False).gradients, game.gradients)


def test_a_learners_own_attributes_come_back(path):
    learner = AdaGrad(BALL, eta=0.5, floor=2.0, root=np.cbrt)
    rl.play(learner, SQUARED).save(path)
    with pytest.raises(rl.InputError, match="learner_root=<cbrt>"):
        rl.load(path, learner=AdaGrad)
    for handed in ({"learner": AdaGrad, "learner_root": np.cbrt}, {"learner": AdaGrad(SIMPLEX, eta=9, root=np.cbrt)}):
        loaded = rl.load(path, **handed).learner
        assert (loaded.domain, loaded.rate(1), loaded.floor, loaded.root) == (BALL, 0.5, 2.0, np.cbrt)
        np.testing.assert_equal(loaded.notes, learner.notes)


def test_rows_of_one_custom_loss_are_stored_once(path):
    losses = rl.losses.Custom(lambda w, x: cp.abs(cp.sum(x) - w[0]), x=[[1.0], [1.0, 2.0], [0.5]])
    game = rl.play(rl.IOL(BALL, eta=0.5), [losses[2], losses[0], losses[2], losses[1]])
    game.save(path)
    with zipfile.ZipFile(path) as archive:
        assert len(json.loads(archive.read("regretlab.json"))["shared"]) == 1
    assert rl.load(path, loss=losses.source.function).sequence.values(np.zeros(3)).tolist() == [0.5, 1, 0.5, 3]


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    game = rl.play(rl.IOL(BALL, eta=0.3), SQUARED)
    game.upto(2).save(path)

    def full(_):
        raise OSError("the disk is full")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="full"):
        game.save(path)
    assert rl.load(path).rounds == 2
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(rl.InputError, match="no folder"):
        game.save(path.parent / "absent" / "game.zip")
    with pytest.raises(rl.InputError, match="not a regular file"):
        game.save(path.parent)


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_damage_is_refused_or_harmless(saved, where, flip):
    content, file = bytearray(saved.read_bytes()), saved.with_name("damaged")
    place = int(where * len(content))
    content[place] ^= flip
    file.write_bytes(content if flip else content[:place])
    try:
        loaded = rl.load(file)
    except rl.InputError as error:
        assert "damaged" in str(error).removeprefix(str(file)) or "not a saved game" in str(error)
    else:
        assert flip
        assert_same(loaded, rl.load(saved))


def rewritten(saved, path, edit=lambda text: text, **arrays):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            content = io.BytesIO(old.read(name))
            if (stem := name.removesuffix(".npy")) in arrays:
                np.save(content := io.BytesIO(), arrays[stem])
            new.writestr(name, edit(content.read().decode()) if name.endswith("json") else content.getvalue())
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edit": lambda text: text.replace('"version": 1', '"version": 2')}, "version 2.*upgrade"),
        ({"edit": lambda text: text.replace('"regretlab"', '"other"')}, "not a saved game"),
        ({"edit": lambda text: text.replace('"Ball"', '"pathlib.Path"')}, "damaged.*pathlib.Path"),
        ({"iterates": np.zeros((2, 3))}, "iterates has shape"),
        ({"losses": np.array([None] * 9)}, "allow_pickle"),
        ({"arrays/2": np.full(27, 3, np.int32)}, "indices"),
    ],
)
def test_files_that_cannot_be_trusted_are_refused(saved, path, change, message):
    with pytest.raises(rl.InputError, match=message):
        rl.load(rewritten(saved, path, **change))


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", X=X)
    (tmp_path / "empty").touch()
    for name in ("arrays.npz", "empty"):
        with pytest.raises(rl.InputError, match="not a saved game or player"):
            rl.load(tmp_path / name)


def test_numpy_alone_reads_the_record(saved):
    with np.load(saved) as arrays:
        np.testing.assert_array_equal(arrays["iterates"], rl.load(saved).iterates)


def test_a_game_of_version_1_opens():
    # FTRL with eta = 1 on (w - y)^2 / 2 for y = 1, 2, 6. The best point is 3, with a loss of 7.
    game = rl.load(FIXTURES / "game-v1.zip")
    assert repr(game.learner) == "FTRL(Box(dim=1, lower=-9, upper=9), eta=1)"
    assert game.iterates.ravel() == pytest.approx([0, 0.5, 1, 2.25])
    assert game.losses == pytest.approx([0.5, 1.125, 12.5])
    assert game.forward_losses == pytest.approx([0.125, 0.5, 7.03125])
    assert (game.regret, game.stability, game.upto(2).comparator[0]) == pytest.approx((7.125, 2.25, 1.5))
    assert game.deltas == pytest.approx([1e-8, 1e-8 / 2, 1e-8 / 3], abs=0)
    assert game.solvers.tolist() == ["kernel"] * 3
    assert rl.verify(game).ok


def test_a_player_of_version_1_resumes():
    player = rl.load(FIXTURES / "player-v1.zip")
    assert (player.rounds, player.point[0]) == (2, pytest.approx(1))
    player.observe(rl.losses.Squared([1], 6))
    assert player.game().iterates.ravel() == pytest.approx([0, 0.5, 1, 2.25])


def test_mixed_losses_of_version_1_open():
    game = rl.load(FIXTURES / "mixed-v1.zip", loss=[huber, lambda w, t: (t * w[0], [t, 0])], learner=AdaGrad)
    assert (game.learner.domain, game.learner.floor, game.learner.penalty.l1) == (rl.L1Ball(2, 3), 4.0, 0.0)
    assert repr(game.oracle) == "Oracle('auto', delta=0.1*t^-2, spend='lazy', seed=7)"
    # A sparse Huber loss with threshold 0.5, a Custom loss, and rounds 2 and 3 of a BlackBox.
    assert game.sequence.values(np.array([1.0, 2.0])).tolist() == [1.375, 3, 2, 3]
    assert game.losses[:1].tolist() == [0.375]


def test_subclasses_that_the_first_release_saved_resume():
    class PositiveBall(rl.Ball):
        def constraints(self, w):
            return [*super().constraints(w), w >= 0]

    class Wide(rl.losses.Huber):
        pass

    player = rl.load(FIXTURES / "subclasses-v1.zip", domain=PositiveBall, loss=Wide)
    assert player.game().sequence.threshold == 0.5
    player.observe(Wide([1, 0], -9, 0.5))
    player.observe(Wide([1, 0], -9, 0.5))
    np.testing.assert_allclose(player.game().iterates[2:], [[0.125, 0.125], [0, 0.125], [0, 0.125]], atol=1e-4)
