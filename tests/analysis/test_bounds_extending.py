"""What a new bound, family or quantity can rely on."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

import regretlab as rl
from regretlab.analysis.bounds import Context, NotApplicable, Quantity, all_bounds, catalogue
from regretlab.analysis.bounds import hypotheses as needs
from regretlab.analysis.bounds.applicability import cached
from regretlab.analysis.bounds.families.batched import inner_game
from regretlab.analysis.bounds.family import Exponents, Family, Growth
from regretlab.analysis.bounds.quantities import REGRET
from regretlab.analysis.sweeps import rates

LINE = rl.Box(1)
RISING = rl.losses.Linear(np.ones((6, 1)))


def test_every_name_in_the_manual_has_its_value():
    game = rl.play(rl.IOL(LINE, eta=0.1, penalty=rl.L2(0.5)), RISING)
    f = Context.of(game)
    assert (f.game, f.learner, f.rounds) == (game, game.learner, 6)
    assert [f.L, f.loss_L, f.alpha, f.D, f.G, f.mu] == approx([1.5, 1, 0.5, 2, 1, 1])
    assert np.array([f.T, f.t, f.at(f.t), f.sum(f.g)]) == approx(np.tile(np.arange(1, 7), (4, 1)))
    assert (
        approx(np.tile([0.1, 0, 0, -1, 0.5], (6, 1)), abs=1e-7) == np.array([f.eta, f.delta, f.gap, f.u[:, 0], f.R_u]).T
    )
    assert not hasattr(Context, "__getattr__")


def test_a_refusal_is_computed_once():
    class Costly:
        calls = 0

        @cached
        def value(self):
            self.calls += 1
            raise NotApplicable("unknown")

    costly = Costly()
    for _ in range(2):
        with pytest.raises(NotApplicable, match="unknown"):
            costly.value  # noqa: B018
    assert costly.calls == 1


@dataclass(frozen=True, eq=False)
class PathRegret(Quantity):
    path: np.ndarray
    kind = "path_regret"

    def measure(self, f):
        return f.sum(f.game.losses - f.game.sequence.values(self.path))

    def scale(self, f):
        return f.sum(abs(f.game.losses) + 1)


def test_a_new_quantity_is_verified_like_the_others():
    game = rl.play(rl.IOL(LINE, eta=0.1), RISING)
    quantity = PathRegret("path_regret", "DReg", -np.ones((6, 1)))
    bounds = [rl.Bound("loose", quantity, lambda f: f.T), rl.Bound("tight", quantity, lambda f: f.T / 2)]
    report = rl.verify(game, bounds)
    assert (report["loose"].status, report["tight"].status) == ("holds", "violated")
    assert (report["loose"].quantity, report["loose"].measured) == ("path_regret", approx(game.regret))


class Still(rl.Learner):
    def pose(self, round):
        return None


def test_a_new_family_reaches_verify_batching_and_the_sweeps_theory(monkeypatch):
    family = Family("Standing still", (Still,), needs.CONVEX, [Growth(lambda p, q: Exponents(1, 1, 0), (Still,))])

    @family.bound("still-regret", REGRET, "D Σ k_t")
    def regret(f):
        return f.D * f.sum(f.k)

    monkeypatch.setattr(catalogue, "PROVED", (*catalogue.PROVED, *family.bounds))
    monkeypatch.setattr(rates, "GROWTHS", (*catalogue.GROWTHS, *family.growths))
    check = rl.verify(rl.play(Still(LINE), RISING))["still-regret"]
    assert (check.source, check.status, check.bound) == ("proved", "holds", 12)
    assert rl.verify(rl.play(rl.Batched(Still(LINE), 2), RISING))["batch-guarantee"].bound == 12
    assert rates.theory_exponent("Still", "stability", 1, 0.5) == 0


def test_the_inner_game_keeps_its_points_when_the_dimension_equals_the_length():
    game = rl.play(rl.Batched(rl.IOL(rl.Ball(4), eta=0.1), 2), rl.losses.Linear(np.eye(4)))
    inner = inner_game(game)
    assert inner.last_point == approx(game.last_point)
    assert inner.steps == approx(game.steps[1::2]) and len(inner.gaps) == inner.rounds == 2


@pytest.mark.parametrize("first", ["regretlab.papers.printed.post", "regretlab.analysis.worst"])
def test_the_catalogue_does_not_depend_on_what_is_imported_first(first):
    code = f"import {first}; from regretlab.analysis.bounds import all_bounds; print(*(b.name for b in all_bounds()))"
    names = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert names == [bound.name for bound in all_bounds()]
