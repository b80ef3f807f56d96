"""The worst case and its bounds, against the horizon and against delta."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from regretlab.analysis.worst.exact import WorstCase

_POINTS, _DELTA_ROUNDS = 8, 10
_STYLES = {"proved": "-", "printed": "--", "conjecture": ":"}


def plot_worst(worst: WorstCase) -> Figure:
    """Two panels. Each bound is drawn at its value on that point's replay."""
    question = worst.question

    def solved(rounds: int, deltas: np.ndarray) -> WorstCase:
        if rounds == question.rounds and np.array_equal(deltas, question.deltas):
            return worst
        return WorstCase.of(question.varied(rounds, deltas), worst.conjectures)

    horizons = np.unique(np.linspace(1, question.rounds, _POINTS).round()).astype(int).tolist()
    by_horizon = [solved(T, question.deltas) for T in horizons]
    T = min(question.rounds, _DELTA_ROUNDS)
    shape = question.deltas[:T] if question.deltas[:T].any() else np.full(T, 0.01 * question.diameter**2)
    factors = 10.0 ** np.arange(-2, 1.5, 0.5)
    by_delta = [solved(T, factor * shape) for factor in factors]

    figure = Figure(figsize=(11, 4.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    names = dict.fromkeys(name for result in (worst, *by_horizon, *by_delta) for name in result.bounds)
    colours = {name: colormaps["tab10"](k % 10) for k, name in enumerate(names)}
    _draw(left, horizons, by_horizon, colours)
    _draw(right, list(factors * shape.max()), by_delta, colours)
    tuned = question.given.rate is None and question.learner.rate is not None
    left.set(
        xlabel="horizon T" + ", with the default rate for each" * tuned,
        ylabel=question.quantity.replace("_", " "),
        title=f"δ = {question.delta!r}",
    )
    left.xaxis.set_major_locator(MaxNLocator(integer=True))
    right.set(xscale="log", xlabel="δ" if np.ptp(shape) == 0 else "largest δ_t", title=f"T = {T}")
    figure.suptitle(str(question), fontsize="medium", wrap=True, parse_math=False)
    lines = {line.get_label(): line for axes in (left, right) for line in axes.lines}
    legend = figure.legend(lines.values(), list(lines), loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _draw(axes: Axes, x: Sequence[float], results: list[WorstCase], colours: dict[str, tuple]) -> None:
    values = [result.value for result in results]
    axes.plot(x, values, "o-", color="black", lw=2, zorder=3, label="worst case" if results[0].exact else "upper bound")
    if not results[0].exact:
        axes.plot(x, [result.lower for result in results], "v-", color="grey", zorder=3, label="replay")
    for name, colour in colours.items():
        found = [result.bounds.get(name) for result in results]
        if source := next((bound.source for bound in found if bound), None):
            limits = [bound.bound if bound else np.nan for bound in found]
            axes.plot(x, limits, _STYLES[source], marker=".", color=colour, label=f"{name} ({source})")
    # A very loose bound would flatten everything else.
    low, high = axes.get_ylim()
    axes.set_ylim(min(0, min(values)), min(high, 4 * max(values)) if max(values) > 1e-3 * (high - low) else high)
    axes.grid(alpha=0.3)
