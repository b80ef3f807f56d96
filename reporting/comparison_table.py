"""A comparison's table, as plain text and as LaTeX."""

from math import floor, log10
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from regretlab.analysis.latex import escaped
from regretlab.analysis.sweeps.caveats import IN_HINDSIGHT, value_text
from regretlab.analysis.sweeps.comparison import RESULTS, Comparison
from regretlab.convex.schedules import Power
from regretlab.games.description import counted
from regretlab.reporting.tables import MISSING, shown

_LINE_LENGTH = 100
_ERROR_DIGITS = 2  # A standard error has no more, and its mean is cut at the same place.
_ROUNDING = 1e-9  # A standard error below this share of its mean is that of equal games.
_SYMBOLS = {"eta": r"$\eta$", "beta": r"$\beta$", "gamma": r"$\gamma$"}


def as_text(comparison: Comparison) -> str:
    """What was played, the table in aligned columns, and the notes."""
    names = _option_names(comparison)
    rows = [["learner", *names, "regret", "total loss"]]
    for row in _rows(comparison):
        options = [MISSING if _is_missing(row[name]) else value_text(row[name]) for name in names]
        rows.append([row["learner"], *options, " ± ".join(_with_error(row)), shown(row["total_loss"])])
    first, *others = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join([label.ljust(first), *map(str.rjust, cells, others)]) for label, *cells in rows]
    notes = [fill(note, _LINE_LENGTH) for note in comparison.notes]
    return "\n\n".join([fill(_caption(comparison), _LINE_LENGTH), "\n".join(lines), *notes])


def as_latex(comparison: Comparison) -> str:
    """A booktabs `tabular`. What was played and the notes follow it as comments."""
    names = _option_names(comparison)
    rows = [["Learner", *(_SYMBOLS.get(name) or escaped(name) for name in names), "Regret"]]
    for row in _rows(comparison):
        regret = r" \pm ".join(map(_in_maths, _with_error(row)))
        rows.append([escaped(row["learner"]), *(_latex_value(row[name]) for name in names), f"${regret}$"])
    header, *body = [" & ".join(row) + r" \\" for row in rows]
    comments = ["% " + " ".join(text.split()) for text in (_caption(comparison), *comparison.notes)]
    opening = r"\begin{tabular}{l" + "r" * (len(names) + 1) + "}"
    lines = [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", *comments]
    return "\n".join(lines) + "\n"


def _rows(comparison: Comparison) -> list[dict[str, Any]]:
    """The table's rows. A lambda or an array has no text to tell it from the others, so it is named by its place."""
    rows = comparison.table.to_dict("records")
    for row in rows:
        trials = comparison.trials[comparison.trials.learner == row["learner"]]
        for name in _option_names(comparison):
            if isinstance(row[name], np.ndarray) or value_text(row[name]) == "<lambda>":
                tried = list(dict.fromkeys(map(id, trials.get(name, []))))
                row[name] = f"grid value #{tried.index(id(row[name])) + 1}" if tried else "as given"
    return rows


def _caption(comparison: Comparison) -> str:
    over = ": the mean ± its standard error over" if len(comparison.seeds) > 1 else ", for"
    tuned = f" Tuned on {_seeds(comparison.tuning_seeds)}." if comparison.tuning_seeds else ""
    if IN_HINDSIGHT in comparison.notes:  # Other seeds would suggest that something was held out.
        tuned = " Tuned in hindsight."
    return f"Regret after {counted(comparison.rounds, 'rounds')}{over} {_seeds(comparison.seeds)}.{tuned}"


def _seeds(seeds: tuple[int, ...]) -> str:
    if len(seeds) > 2 and seeds == tuple(range(seeds[0], seeds[-1] + 1)):
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return ("seeds " if len(seeds) > 1 else "seed ") + ", ".join(map(str, seeds))


def _option_names(comparison: Comparison) -> list[str]:
    return [name for name in comparison.table if name not in ("learner", *RESULTS)]


def _is_missing(value: Any) -> bool:
    return isinstance(value, float) and pd.isna(value)


def _with_error(row: dict[str, Any]) -> list[str]:
    """The mean regret, and its standard error if there is one, to the same decimal place."""
    mean, error = row["regret"], row["standard_error"]
    if pd.isna(error):
        return [shown(mean)]
    if error <= _ROUNDING * abs(mean):
        return [shown(mean), "0"]
    error = float(f"{error:.{_ERROR_DIGITS}g}") if error < 10**_ERROR_DIGITS else error  # 0.0996 becomes 0.10.
    decimals = max(_ERROR_DIGITS - 1 - floor(log10(error)), 0)
    return [f"{mean:,.{decimals}f}", f"{error:,.{decimals}f}"]


def _latex_value(value: Any) -> str:
    if _is_missing(value):
        return "--"
    if isinstance(value, Power):
        return rf"${_in_maths(value_text(value.scale))}\,t^{{{value.exponent:g}}}$"
    return f"${_in_maths(value_text(value))}$" if isinstance(value, float) else escaped(value_text(value))


def _in_maths(number: str) -> str:
    digits, _, exponent = number.replace(",", "{,}").replace("inf", r"\infty").partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits
