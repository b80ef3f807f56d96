"""A seeded search for bad linear losses, for the horizons and geometries that the program cannot reach."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, isnan, nan

import numpy as np

from regretlab.algorithms.learner import Foresight, Learner
from regretlab.analysis.bounds import Bound, Context, NotApplicable, Quantity, all_bounds
from regretlab.analysis.bounds.quantities import REGRET, STEP, QuantityLike, named
from regretlab.analysis.worst.comparing import sides
from regretlab.analysis.worst.question import QUANTITIES
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError, no_accuracy_warnings
from regretlab.convex.losses import Linear
from regretlab.convex.norms import Norm
from regretlab.games.game import Game
from regretlab.games.play import play
from regretlab.games.player import checked
from regretlab.oracles.oracle import Oracle

MOST_CELLS = 10**7  # Rounds times dimension. Each trial plays all of them.
_OPENING_SIZES = (1, 1, 1, 0.1, 0.01)  # Of L, each along a new direction. Some bounds are nearest on gentle slopes.
_CHANGES = ("replace", "copy", "negate", "rescale", "nudge", "alternate", "best response")


@dataclass(frozen=True, eq=False, repr=False)
class Found:
    """The worst game that a search met. It is a lower bound: a worse game may exist.

    Attributes:
        game: The game. Its losses are `game.sequence`.
        measured: The quantity at T. For a step it is the longest, or the one nearest its bound.
        bound, ratio: The bound there, and measured/bound. NaN if no bound was given.
    """

    game: Game
    quantity: str
    measured: float
    name: str | None = None
    bound: float = nan
    ratio: float = nan

    @property
    def value(self) -> float:
        """What was pushed up: `ratio`, or without a bound `measured`."""
        return self.measured if self.name is None else self.ratio

    def __repr__(self) -> str:
        against = "" if self.name is None else f", which is {self.ratio:.6g} of {self.name}"
        return f"Found(a lower bound on the worst case: {self.quantity} {self.measured:.6g}{against})"


def search(
    learner: Learner,
    rounds: int,
    lipschitz: float = 1.0,
    *,
    bound: Bound | str | None = None,
    quantity: QuantityLike | None = None,
    oracle: Oracle | None = None,
    trials: int = 1000,
    seed: int = 0,
) -> Found:
    """Climb over sequences of linear losses, to push a quantity or measured/bound as high as it will go.

    Args:
        learner: Any learner, on a concrete set.
        rounds: The horizon.
        lipschitz: The slopes' largest length, in the dual of the learner's norm.
        bound: A check's name, or a conjecture. Games where it does not apply are passed over.
        quantity: What to push up if there is no bound. The default is the regret.
        oracle: Solves the updates. Give it a delta and a way to spend it, to search with errors.
        trials: How many games to play.
        seed: The same seed gives the same search.

    >>> import regretlab as rl
    >>> search(rl.FTL(rl.Box(1)), rounds=50, trials=100).measured > 49
    True
    """
    oracle = checked(learner, oracle)
    T = count(rounds, "rounds")
    L = positive(lipschitz, "lipschitz")
    rng = np.random.default_rng(count(seed, "seed", least=0))
    dim = learner.domain.dim
    target = _target(bound, learner)
    if target is not None and quantity not in (None, target.quantity, target.quantity.name):
        raise InputError(f"the bound {target.name!r} is about {target.quantity.name}, but quantity is {quantity!r}")
    aim = named(quantity or REGRET, QUANTITIES)
    if T * dim > MOST_CELLS:
        raise InputError(f"rounds times the dimension is {T * dim:,}, but a search takes at most {MOST_CELLS:,}")
    # The default rate must not follow each trial's own slopes.
    prepared = learner.prepared(Foresight(T, lambda norm: L))

    def score(slopes: Array) -> Found:
        with no_accuracy_warnings():  # Each game's `gaps` tell.
            game = play(prepared, Linear(L * slopes), oracle=oracle, progress=False)
        return _measured(game, aim) if target is None else _against(game, target)

    return _climb(score, _Moves(rng, learner.regularizer.norm, T, dim), count(trials, "trials"))


def _climb(score: Callable[[Array], Found], moves: "_Moves", trials: int) -> Found:
    """Hill climbing: try the openings, then random changes to the best slopes so far."""
    best: Found | None = None
    best_slopes = np.zeros((moves.rounds, moves.dim))
    refusal = "the bound is not positive"
    openings = moves.openings()
    for _ in range(trials):
        slopes = next(openings, None)
        if slopes is None:
            slopes = moves.changed(best_slopes, best.game if best else None)
        try:
            found = score(slopes)
        except NotApplicable as error:
            refusal = str(error)
            continue
        if found.value >= (best.value if best else -inf):
            best, best_slopes = found, slopes
    if best is None:
        raise InputError(f"the bound applies to none of the games tried, which have linear losses: {refusal}")
    return best


def _target(bound: Bound | str | None, learner: Learner) -> Bound | None:
    if bound is None or isinstance(bound, Bound):
        return bound
    by_name = {known.name: known for known in all_bounds() if known.concerns(learner)}
    if not isinstance(bound, str) or bound not in by_name:
        raise InputError(f"bound must be an rl.Bound or, for this learner, one of {', '.join(by_name)}; not {bound!r}")
    return by_name[bound]


def _measured(game: Game, quantity: Quantity) -> Found:
    return Found(game, quantity.name, float(game.steps.max() if quantity == STEP else quantity.final(game)))


def _against(game: Game, bound: Bound) -> Found:
    measured, limit, ratio = sides(bound, Context.at_end(game))
    any_round = bound.anytime and not bound.quantity.cumulative
    k = np.argmax(np.nan_to_num(ratio, nan=-inf)) if any_round else -1
    if isnan(ratio[k]):
        raise NotApplicable("it is not positive and finite")
    return Found(game, bound.quantity.name, float(measured[k]), bound.name, float(limit[k]), float(ratio[k]))


@dataclass(frozen=True)
class _Moves:
    """Sequences of slopes in the dual unit ball. Bad sequences come in long runs, so a move changes a run."""

    rng: np.random.Generator
    norm: Norm
    rounds: int
    dim: int

    def _unit(self, rows: Array) -> Array:
        return rows / np.maximum(self.norm.dual(rows), np.finfo(float).tiny)[..., None]

    def _direction(self) -> Array:
        """A corner, an axis or any direction: the first two are the extreme slopes of the l1 and max norms."""
        noise = self.rng.standard_normal(self.dim)
        kinds = np.sign(noise), noise * (abs(noise) == abs(noise).max()), noise
        return self._unit(kinds[self.rng.integers(3)])

    def openings(self) -> Iterator[Array]:
        """Constant, alternating, switching and random signs, along a few directions and at a few sizes."""
        t = np.arange(self.rounds)
        alternating = np.where(t == 0, 0.5, (-1.0) ** t)
        switching = np.where(t < self.rounds / 3, 1.0, -1.0)
        for size in _OPENING_SIZES:
            direction = size * self._direction()
            for signs in (np.ones(self.rounds), alternating, switching, self.rng.choice([-1.0, 1.0], self.rounds)):
                yield from (side * np.outer(signs, direction) for side in (1, -1))

    def changed(self, slopes: Array, game: Game | None) -> Array:
        """A copy with one run of rounds, or every second round of it, changed."""
        rng, T = self.rng, self.rounds
        length = round((2 * T) ** rng.random())  # Log-uniform, so that every scale is tried.
        first = int(rng.integers(1 - length, T))
        stride = int(rng.choice([1, 1, 2]))
        run = slice(max(first, 0), min(first + length, T), stride)
        rows = slopes[run]
        match _CHANGES[rng.integers(len(_CHANGES))]:
            case "replace":
                rows = self._direction()
            case "copy":
                rows = rng.choice([-1, 1]) * slopes[rng.integers(T)]
            case "negate":
                rows = -rows
            case "rescale":
                rows = rows * np.exp(rng.standard_normal() * rng.choice([0.1, 1, 3]))
            case "nudge":
                rows = rows + 10 ** rng.uniform(-2, 0) * self._direction()
            case "alternate":
                rows = np.outer((-1.0) ** np.arange(len(rows)), self._direction())
            case "best response" if game is not None:
                # The slopes that would hurt most if the learner and the comparator stayed where they are.
                away = game.flat_iterates[run] - game.flat_comparator
                rows = self._unit(np.sign(away) if self.norm.p == 1 else away)
        trial = slopes.copy()
        trial[run] = rows / np.maximum(self.norm.dual(rows), 1)[..., None]
        return trial
