"""A game that was played, and the quantities of the paper that follow from its record."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array, count, positive
from regretlab.convex.errors import InputError, NoSubgradientError
from regretlab.convex.losses import Losses
from regretlab.convex.norms import Norm
from regretlab.convex.parts import behaves_as
from regretlab.convex.sets import SimpleSet
from regretlab.convex.shapes import shaped
from regretlab.games.comparator import Comparator, require_the_same_losses, warn_if_doubtful
from regretlab.games.hindsight import ComparatorPath, Hindsight
from regretlab.games.record import COLUMNS, NO_SOLVER, NOT_POSED, SOLVER_NAMES, Record, first_rounds
from regretlab.games.shared import Found, found_for
from regretlab.oracles.kernels.newton import WIDEST
from regretlab.oracles.kernels.route import solvable_rows
from regretlab.oracles.oracle import Oracle

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# How many prefixes to take by default, where a comparator comes from Newton's method, a cone solver or a black box.
_QUICK_PREFIXES, _SLOW_PREFIXES, _OPAQUE_PREFIXES = 200, 20, 5


@dataclass(frozen=True, eq=False, repr=False)
class Game(Record):
    """What happened in T rounds. Entry t - 1 of each array belongs to round t and to the update after it.

    Attributes:
        learner: The learner, with its defaults filled in.
        oracle: The oracle.
        sequence: The loss functions.
        losses: (l_t + r)(w_t).
        forward_losses: (l_t + r)(w_{t+1}).
        steps: ||w_t - w_{t+1}||, in `norm`.
        etas: The rate: eta_t, or RDA's beta_t.
        deltas: The errors allowed; or the gaps, where the oracle promised nothing.
        gaps: Certified upper bounds on the errors made.
        residuals: E_t of bound C; infinite where there is none.
        iterations: The solvers' iterations, over all their tries.
        uncertified: Whether each gap is above the delta asked, or where that was 0, above 1e-8 of the problem's scale.
        solver_seconds, certificate_seconds: The time that went to finding each point, and to proving its gap. A kernel
            does both at once, which counts as the solver's. NaN where it was not measured.
    """

    learner: Learner
    oracle: Oracle
    sequence: Losses
    kept_iterates: Array | None
    kept_gradients: dict[int, Array]  # Those of black boxes, by round from 0.
    gradient_sum: Array  # NaN if some round took no subgradient.
    last_point: Array
    solver_names: tuple[str, ...] = SOLVER_NAMES
    oblivious: bool = True  # False if the losses are known to have been chosen after seeing the play.

    @property
    def rounds(self) -> int:
        """T."""
        return len(self.losses)

    @property
    def norm(self) -> Norm:
        """The norm of `steps`, `stability`, D and L."""
        return self.learner.regularizer.norm

    @property
    def iterates(self) -> Array:
        """w_1, ..., w_{T+1}, along the first axis."""
        return shaped(self.flat_iterates, self.learner.domain.shape)

    @property
    def flat_iterates(self) -> Array:
        """`iterates`, each as one row."""
        if self.kept_iterates is None:
            raise InputError("this needs the iterates, but the game was played with keep_iterates=False")
        return self.kept_iterates

    @cached_property
    def solvers(self) -> Array:
        """Who answered each update: "kernel", a solver's name, or "none" where nothing was solved."""
        return np.array(self.solver_names)[self.solver_codes]

    @property
    def posed(self) -> Array:
        """For each update, whether it was a subproblem. If the learner chose the point itself, its gap says nothing."""
        return self.solver_codes != self.solver_names.index(NO_SOLVER)

    @property
    def largest_gap(self) -> float:
        """The largest certified error of an update, or NaN if the learner posed no subproblem."""
        return float(self.gaps.max()) if self.posed.any() else np.nan

    @property
    def gradients(self) -> Any:
        """The subgradient g_t of l_t at w_t: the one used, if the learner used one. Flat and sparse for sparse rows."""
        rows = self.flat_gradients
        return shaped(rows, self.learner.domain.shape) if isinstance(rows, np.ndarray) else rows

    @cached_property
    def flat_gradients(self) -> Any:
        """`gradients`, each as one row."""
        kept = self.kept_gradients
        if not kept:
            return self.sequence.subgradients(self.flat_iterates[:-1])
        return np.array(
            [kept[t] if t in kept else self.sequence[t].subgradient(w) for t, w in enumerate(self.flat_iterates[:-1])]
        )

    @cached_property
    def gradient_norms(self) -> Array:
        """The dual norm of each g_t."""
        return self.norm.dual(self.flat_gradients) if np.isnan(self.used_norms).any() else self.used_norms

    @cached_property
    def intermediates(self) -> Array:
        """The post's x~_{t+1} for each round of a 2-step learner."""
        if not getattr(self.learner, "two_step", False):
            raise InputError("only a learner with two_step=True has intermediate points")
        rows = self.flat_gradients
        gradients = rows if isinstance(rows, np.ndarray) else rows.toarray()
        points = self.learner.intermediates(self.flat_iterates[:-1], gradients)  # type: ignore[attr-defined]
        return shaped(points, self.learner.domain.shape)

    @cached_property
    def _best(self) -> Comparator:
        self._require_the_same_losses()
        best = self._found.best(self.learner, self.sequence, self.last_point)
        warn_if_doubtful(best, self.losses)
        return best._replace(point=best.point.copy())

    @cached_property
    def _found(self) -> Found:
        return found_for(self.learner, self.sequence)

    def sharing(self, found: Found) -> "Game":
        """The same game, with the comparators of games on copies of its losses, its set and its penalty."""
        game = replace(self)
        vars(game)["_found"] = found
        return game

    def _require_the_same_losses(self) -> None:
        if self.sequence.opaque and self.kept_iterates is not None:
            require_the_same_losses(self.learner, self.sequence, self.flat_iterates[:-1], self.losses)

    @cached_property
    def hindsight(self) -> Hindsight:
        """The comparators that move, or that see only some of the rounds."""
        self._require_the_same_losses()
        return Hindsight(self.learner, self.sequence, self.losses, self.last_point)

    @property
    def comparator(self) -> Array:
        """The best fixed point in hindsight, w*."""
        return shaped(self.flat_comparator, self.learner.domain.shape)

    @property
    def flat_comparator(self) -> Array:
        return self._best.point

    @property
    def comparator_loss(self) -> float:
        """The total loss of `comparator`, penalty included."""
        return self._best.loss

    @property
    def comparator_gap(self) -> float:
        """No point's total loss is lower than `comparator_loss` by more than this."""
        return self._best.gap

    @cached_property
    def regret(self) -> float:
        """The paper's (6). The true value is at most `comparator_gap` higher."""
        return float(self.losses.sum()) - self.comparator_loss

    @cached_property
    def forward_regret(self) -> float:
        """The paper's (5): the regret of playing w_{t+1} in round t."""
        return float(self.forward_losses.sum()) - self.comparator_loss

    @cached_property
    def linear_forward_regret(self) -> float:
        """The paper's (44): the forward regret with each l_t replaced by g_t.w."""
        u, penalty = self.flat_comparator, self.learner.penalty
        ahead, total = self.linear_losses.sum(), self.gradient_sum
        if np.isnan(total).any():
            total = self.flat_gradients.sum(axis=0)
        if not np.isfinite(total).all():
            raise NoSubgradientError("linear_forward_regret needs a subgradient of every loss at the point played")
        if np.isnan(ahead):
            ahead = (self.flat_gradients * self.flat_iterates[1:]).sum() + penalty.value(self.flat_iterates[1:]).sum()
        return float(ahead - total @ u - self.rounds * penalty.value(u))

    @cached_property
    def stability(self) -> float:
        """The paper's (3): the length of the path."""
        return float(self.steps.sum())

    @property
    def average(self) -> Array:
        """The mean of w_1, ..., w_T: the online-to-batch point."""
        return self.iterates[:-1].mean(axis=0)

    def regret_against(self, comparator: ArrayLike) -> float:
        """The regret against a point of the set, or against a path u_1, ..., u_T of such points."""
        return float(self.losses.sum()) - self.hindsight.given(comparator).loss

    def best_path(self, path_length: float | None = None) -> ComparatorPath:
        """The best path in hindsight of at most this length, in `norm`. With no length, each round's own minimiser."""
        return self.hindsight.best_path(path_length)

    def dynamic_regret(self, path_length: float | None = None) -> float:
        """The regret against `best_path`. The true value is at most that path's `gap` higher."""
        return float(self.losses.sum()) - self.best_path(path_length).loss

    def interval_regret(self, first: int, last: int) -> float:
        """The regret in rounds `first` to `last`, from 1 and inclusive, against the best fixed point for those."""
        best = self.hindsight.best_point(first, last)
        return float(self.losses[first - 1 : last].sum()) - best.loss

    def switching_regret(self, cost: float) -> float:
        """The regret if the learner also pays `cost` for each unit that it moves: regret + cost * stability."""
        return positive(cost, "cost", or_zero=True) * self.stability + self.regret

    def upto(self, t: int) -> "Game":
        """The first t rounds, as a game with its own comparator."""
        if count(t, "t") > self.rounds:
            raise InputError(f"t is {t}, but the game has {self.rounds} rounds")
        if t == self.rounds:
            return self
        kept = self.kept_iterates
        prefix = replace(
            self,
            **first_rounds(self, t),  # type: ignore[arg-type]
            sequence=self.sequence[:t],
            kept_iterates=None if kept is None else kept[: t + 1],
            gradient_sum=np.full_like(self.gradient_sum, np.nan),
            last_point=self.last_point if kept is None else kept[t],
        )
        for name in {"flat_gradients", "gradient_norms"} & vars(self).keys():
            vars(prefix)[name] = vars(self)[name][:t]
        return prefix

    def prefixes(self, points: int | None = None) -> list["Game"]:
        """The game up to each of at most `points` log-spaced rounds, ending with T.

        The default is 200, or fewer where each comparator takes a slow solve. Each comparator's search
        starts from the last one.
        """
        points = self._affordable_prefixes() if points is None else points
        known = vars(self).setdefault("_prefixes", {})
        if points not in known:
            self._require_the_same_losses()
            start = self.last_point if self.kept_iterates is None else self.kept_iterates[1]
            games = []
            for t, best in self._found.along(self.learner, self.sequence, start, count(points, "points")).items():
                if best.gap < np.inf:  # Any warning is left to the whole game.
                    games.append(self.upto(t))
                    vars(games[-1])["_best"] = best._replace(point=best.point.copy())
            known[points] = games
        return [*known[points], self]

    def _affordable_prefixes(self) -> int:
        losses = self.sequence
        rows = solvable_rows(losses, self.learner.domain.dim)
        dense = rows is not None and not rows.sparse and rows.dim <= WIDEST
        region = self.learner.domain.kernel()
        if dense and behaves_as(self.learner.domain, SimpleSet) and not (region and region.rows):
            return _QUICK_PREFIXES
        return _OPAQUE_PREFIXES if losses.opaque else _SLOW_PREFIXES

    def curve(self, points: int | None = None) -> "pd.DataFrame":
        """Regret, forward regret and stability at the rounds of `prefixes`, indexed by t."""
        import pandas as pd

        names = ["regret", "forward_regret", "stability", "comparator_gap"]
        games = self.prefixes(points)
        rows = [[getattr(game, name) for name in names] for game in games]
        return pd.DataFrame(rows, pd.Index([game.rounds for game in games], name="t"), names)

    def to_frame(self) -> "pd.DataFrame":
        """One row a round, indexed by t."""
        import pandas as pd

        columns = {column.heading: getattr(self, column.name) for column in COLUMNS if column.heading}
        columns["solver"] = pd.Categorical.from_codes(self.solver_codes, self.solver_names)
        return pd.DataFrame(columns, pd.RangeIndex(1, self.rounds + 1, name="t"))

    def plot(self, ax: Any = None, *, conjectures: Iterable[Any] = ()) -> "Figure":
        """The regret with its proved bound, the stability, and any errors against the round, as a Matplotlib figure.

        Args:
            ax: Axes of your own to draw in. One gets the regret, a second the stability, and a third the errors.
            conjectures: Each an `rl.Bound`, which is drawn beside the quantity that it is about.
        """
        from regretlab.reporting.game_figure import plot_game

        return plot_game(self, ax, conjectures)

    def save(self, path: str | Path) -> None:
        """Write the game. See `regretlab.load`."""
        from regretlab.games.saving import save

        save(self, path)

    def _repr_html_(self) -> str:
        from regretlab.reporting.game_summary import summary_html

        return summary_html(self)

    def __repr__(self) -> str:
        # The comparator can be slow or not exist, so the regret is shown only once it is known.
        figure = f"regret {self.regret:.6g}" if "_best" in vars(self) else f"total loss {self.losses.sum():.6g}"
        gap = f"largest gap {self.gaps.max():.3g}" if self.posed.any() else NOT_POSED
        figures = f"{figure}, stability {self.stability:.6g}, {gap}"
        return f"<Game of {self.learner!r} on {self.sequence!r} with {self.oracle!r}: {figures}>"
