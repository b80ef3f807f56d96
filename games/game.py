"""The record of a game, and the quantities of the paper that follow from it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array, count
from regretlab.convex.errors import (
    InputError,
    NoSubgradientError,
    RegretlabError,
    SolverError,
    UnboundedError,
    locate,
    warn_of_accuracy,
)
from regretlab.convex.losses import Losses
from regretlab.convex.losses.builtin import Rows
from regretlab.convex.norms import Norm
from regretlab.convex.sets import SimpleSet
from regretlab.games import record as ledger
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.oracle import Oracle, minimise
from regretlab.oracles.subproblem import Solution, Subproblem

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_LARGE = 20_000  # Cells of data beyond which a second solver is too slow to be asked for the comparator's last digits.
_DOUBTFUL = 1e-3  # The share of the regret above which the comparator's gap earns a warning.


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """What happened in T rounds. Entry t - 1 of each array belongs to round t and to the update after it.

    Attributes:
        learner: The learner, with its defaults filled in.
        oracle: The oracle.
        sequence: The loss functions.
        losses: (l_t + r)(w_t).
        forward_losses: (l_t + r)(w_{t+1}).
        steps: ||w_t - w_{t+1}||, in `norm`.
        etas: The rate: eta_t, or RDA's beta_t.
        deltas: The errors allowed.
        gaps: Certified upper bounds on the errors made.
        residuals: E_t of bound C; infinite where there is none.
        iterations: The solvers' iterations, over all their tries.
        uncertified: Whether each gap is above the delta asked, or where that was 0, above 1e-8 of the problem's scale.
    """

    learner: Learner
    oracle: Oracle
    sequence: Losses
    losses: Array
    forward_losses: Array
    linear_losses: Array  # g_t.w_{t+1} + r(w_{t+1}), or NaN where the learner took no subgradient.
    steps: Array
    used_norms: Array  # The dual norm of g_t, or NaN likewise.
    etas: Array
    deltas: Array
    gaps: Array
    residuals: Array
    iterations: Array
    solver_codes: Array
    uncertified: Array
    kept_iterates: Array | None
    kept_gradients: dict[int, Array]
    gradient_sum: Array
    last_point: Array
    hint: Array | None = field(default=None)  # Where the search for the comparator starts.

    @classmethod
    def recorded(cls, player: Any, sequence: Losses, record: Array, iterates: Array) -> "Game":
        """The game in a player's arrays. They are shared, and read-only here."""
        record.flags.writeable = iterates.flags.writeable = False
        counts = (
            record[ledger.ITERATIONS].astype(int),
            record[ledger.SOLVER].astype(np.int8),
            record[ledger.UNCERTIFIED] > 0,
        )
        kept = iterates if len(iterates) else None, dict(player._gradients), player._state[ledger.GRADIENT_SUM].copy()
        return cls(player.learner, player.oracle, sequence, *record[: ledger.ITERATIONS], *counts, *kept, player.point)  # type: ignore[call-arg]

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
        """w_1, ..., w_{T+1}, one a row."""
        if self.kept_iterates is None:
            raise InputError("this needs the iterates, but the game was played with keep_iterates=False")
        return self.kept_iterates

    @cached_property
    def solvers(self) -> Array:
        """Who answered each update: "kernel", a solver's name, or "none" where nothing was solved."""
        return np.array(ledger.SOLVER_NAMES)[self.solver_codes]

    @property
    def posed(self) -> Array:
        """For each update, whether it was a subproblem. If the learner chose the point itself, its gap says nothing."""
        return self.solver_codes != ledger.SOLVER_NAMES.index("none")

    @property
    def largest_gap(self) -> float:
        """The largest certified error of an update, or NaN if the learner posed no subproblem."""
        return float(self.gaps.max()) if self.posed.any() else np.nan

    @cached_property
    def gradients(self) -> Any:
        """The subgradient g_t of l_t at w_t: the one used, if the learner used one. Sparse for sparse rows."""
        kept = self.kept_gradients
        if not kept:
            return self.sequence.subgradients(self.iterates[:-1])
        return np.array(
            [kept[t] if t in kept else self.sequence[t].subgradient(w) for t, w in enumerate(self.iterates[:-1])]
        )

    @cached_property
    def gradient_norms(self) -> Array:
        """The dual norm of each g_t."""
        return self.norm.dual(self.gradients) if np.isnan(self.used_norms).any() else self.used_norms

    @cached_property
    def intermediates(self) -> Array:
        """The post's x~_{t+1} for each round of a 2-step learner."""
        if not getattr(self.learner, "two_step", False):
            raise InputError("only a learner with two_step=True has intermediate points")
        gradients = self.gradients if isinstance(self.gradients, np.ndarray) else self.gradients.toarray()
        return self.learner.intermediates(self.iterates[:-1], gradients)  # type: ignore[attr-defined]

    @cached_property
    def _best(self) -> tuple[Array, float, float]:
        if self.sequence.opaque and self.kept_iterates is not None:
            self._require_the_same_losses()
        domain = self.learner.domain
        problem = Subproblem(domain, b=float(self.rounds), penalty=self.learner.penalty, losses=self.sequence)
        try:
            start = np.array(self.last_point if self.hint is None else self.hint)
            found = minimise(problem.simplified(), 0.0, start, share=PROMISED * (self.rounds * domain.dim > _LARGE))
        except RegretlabError as error:
            locate(error, f"the best fixed point for rounds 1 to {self.rounds}")
            raise
        least = problem.value(found.point)
        if self.hint is None:  # The many `prefixes`, which have a hint, leave the warning to the whole game.
            self._warn_if_doubtful(found, least)
        return found.point, least, found.gap

    def _warn_if_doubtful(self, found: Solution, least: float) -> None:
        sizes = abs(self.losses)
        doubtful = _DOUBTFUL * max(abs(self.losses.sum() - least), min(sizes.mean(), 1))
        negligible = PROMISED * max(sizes.sum(), 1 if found.exact else 0)
        if found.gap > max(doubtful, negligible):
            warn_of_accuracy(
                f"the best fixed point for rounds 1 to {self.rounds} is certified only to {found.gap:.3g}, so the "
                "true regret may be that much higher; see `comparator_gap`",
                stacklevel=3,
            )

    def _require_the_same_losses(self) -> None:
        """A black box is called again for the comparator, and its closure may have moved on since its round."""
        played = self.iterates[:-1]
        now = self.sequence.values(played) + self.learner.penalty.value(played)
        for t in np.flatnonzero(abs(now - self.losses) > 1e-5 * abs(self.losses).max())[:1]:
            raise InputError(
                f"round {t + 1}: the loss was {self.losses[t]:.6g} when played, but is now {now[t]:.6g} at the same "
                "point; a black box must not change, so bind a loop's variables, as in `lambda w, t, x=x: ...`"
            )

    @property
    def comparator(self) -> Array:
        """The best fixed point in hindsight, w*."""
        return self._best[0]

    @property
    def comparator_loss(self) -> float:
        """The total loss of `comparator`, penalty included."""
        return self._best[1]

    @property
    def comparator_gap(self) -> float:
        """No point's total loss is lower than `comparator_loss` by more than this."""
        return self._best[2]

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
        u, penalty = self.comparator, self.learner.penalty
        ahead, total = self.linear_losses.sum(), self.gradient_sum
        if np.isnan(total).any():
            total = self.gradients.sum(axis=0)
        if not np.isfinite(total).all():
            raise NoSubgradientError("linear_forward_regret needs a subgradient of every loss at the point played")
        if np.isnan(ahead):
            ahead = (self.gradients * self.iterates[1:]).sum() + penalty.value(self.iterates[1:]).sum()
        return float(ahead - total @ u - self.rounds * penalty.value(u))

    @cached_property
    def stability(self) -> float:
        """The paper's (3): the length of the path."""
        return float(self.steps.sum())

    def upto(self, t: int) -> "Game":
        """The first t rounds, as a game with its own comparator."""
        if count(t, "t") > self.rounds:
            raise InputError(f"t is {t}, but the game has {self.rounds} rounds")
        if t == self.rounds:
            return self
        kept = self.kept_iterates
        arrays = {item.name: getattr(self, item.name)[:t] for item in fields(self)[2:15]}
        prefix = replace(
            self,
            **arrays,
            kept_iterates=None if kept is None else kept[: t + 1],
            gradient_sum=np.full_like(self.gradient_sum, np.nan),
            last_point=self.last_point if kept is None else kept[t],
        )
        for name in {"gradients", "gradient_norms"} & vars(self).keys():
            vars(prefix)[name] = vars(self)[name][:t]
        return prefix

    def prefixes(self, points: int | None = None) -> list["Game"]:
        """The game up to each of at most `points` log-spaced rounds, ending with T.

        The default is 200, or fewer where each comparator takes a slow solve. Each comparator's search
        starts from the last one.
        """
        if points is None:
            fast = isinstance(self.sequence, Rows) and not self.sequence.sparse and self.sequence.dim <= 200
            points = 200 if fast and isinstance(self.learner.domain, SimpleSet) else 5 if self.sequence.opaque else 20
        known = vars(self).setdefault("_prefixes", {})
        if points not in known:
            games, hint = [], None
            for t in np.unique(np.geomspace(self.rounds, 1, count(points, "points")).round().astype(int))[:-1]:
                prefix = self.upto(int(t))
                object.__setattr__(prefix, "hint", hint)
                try:
                    hint = prefix.comparator
                except (UnboundedError, SolverError):
                    continue  # On an open set, a few losses may have no minimum though all of them do.
                if prefix.comparator_gap < np.inf:
                    games.append(prefix)
            known[points] = games
        return [*known[points], self]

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

        columns = {
            "loss": self.losses,
            "forward_loss": self.forward_losses,
            "step": self.steps,
            "eta": self.etas,
            "delta": self.deltas,
            "gap": self.gaps,
            "residual": self.residuals,
            "iterations": self.iterations,
            "solver": pd.Categorical.from_codes(self.solver_codes, ledger.SOLVER_NAMES),
        }
        return pd.DataFrame(columns, pd.RangeIndex(1, self.rounds + 1, name="t"))

    def plot(self) -> "Figure":
        """Regret, stability and the certified gaps against the round, as a Matplotlib figure."""
        from regretlab.reporting.game_figure import plot_game

        return plot_game(self)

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
        gap = f"largest gap {self.gaps.max():.3g}" if self.posed.any() else ledger.NOT_POSED
        figures = f"{figure}, stability {self.stability:.6g}, {gap}"
        return f"<Game of {self.learner!r} on {self.sequence!r} with {self.oracle!r}: {figures}>"
