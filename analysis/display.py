"""Results as HTML fragments, for notebooks and for the report. Every text in them is escaped."""

from html import escape
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from regretlab.convex.errors import RegretlabError

if TYPE_CHECKING:
    from regretlab.analysis.game import Game


def shown(value: Any) -> str:
    """A value as a reader wants it: four digits, and a dash for a missing one.

    >>> shown(524288), shown(20345.67), shown(1 / 3), shown(float("nan"))
    ('524,288', '20,346', '0.3333', '–')
    """
    if pd.isna(value):
        return "–"
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return f"{value:,.0f}" if isinstance(value, Integral) or 1e3 <= abs(float(value)) < 1e9 else f"{value:.4g}"


def summary(game: "Game") -> dict[str, str]:
    """What was played, and the main results."""
    facts: dict[str, Any] = {"learner": repr(game.learner), "losses": repr(game.sequence), "oracle": repr(game.oracle)}
    try:
        facts |= {"regret": game.regret, "forward regret": game.forward_regret, "comparator gap": game.comparator_gap}
    except RegretlabError as error:
        facts["regret"] = f"unknown: {error}"
    facts |= {"stability": game.stability, "largest gap": game.gaps.max(), "solver iterations": game.iterations.sum()}
    return {name: shown(value) for name, value in facts.items()}


def summary_html(game: "Game") -> str:
    """`summary` as a table."""
    left = 'style="text-align: left"'
    rows = (f"<tr><th {left}>{name}</th><td {left}>{escape(text)}</td></tr>" for name, text in summary(game).items())
    return f'<table class="summary">{"".join(rows)}</table>'
