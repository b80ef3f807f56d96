"""What `compare` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: The last columns of a comparison's table. The tuned options come before them.
RESULTS = ["regret", "standard_error", "total_loss"]
#: The same for its trials.
SCORES = ["score", "error"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several learners on the same losses. Print it for the table and the notes.

    Attributes:
        table: A row a learner: its `learner` label, the tuned options, the mean `regret` over the seeds, that mean's
            `standard_error`, and the mean `total_loss`.
        games: A row for each learner and reported seed.
        curves: The mean `regret` and its `standard_error`, for each learner at log-spaced rounds `t`.
        trials: A row for each variant that was tried: its options, and its mean `score` on the tuning seeds, or
            its `error`. In both tables, an option named like one of these columns gets the suffix `_option`.
        notes: In sentences, what must be known before the table is cited, such as a best value at its grid's edge.
        rounds: T.
        seeds, tuning_seeds: Those that are reported, and those on which the options were chosen.
    """

    table: pd.DataFrame
    games: pd.DataFrame
    curves: pd.DataFrame
    trials: pd.DataFrame
    notes: tuple[str, ...]
    rounds: int
    seeds: tuple[int, ...]
    tuning_seeds: tuple[int, ...]

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Each learner's mean regret against the round, in a band of one standard error on each side."""
        from regretlab.reporting.comparison_figure import plot_comparison

        return plot_comparison(self, ax)

    def to_latex(self) -> str:
        """The table as a `tabular` that needs the package booktabs. The notes follow as comments."""
        from regretlab.reporting.comparison_table import as_latex

        return as_latex(self)

    def __repr__(self) -> str:
        from regretlab.reporting.comparison_table import as_text

        return as_text(self)
