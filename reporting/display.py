"""What is shown of a game, in a terminal, a notebook or a report. Every text in the HTML is escaped."""

from html import escape
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import pandas as pd

from regretlab.convex.errors import RegretlabError
from regretlab.games.record import NOT_POSED

if TYPE_CHECKING:
    from regretlab.games.game import Game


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


def largest_gap_text(game: "Game", digits: int = 4) -> str:
    """`Game.largest_gap`, with the updates that it does not cover."""
    others = int((~game.posed).sum())
    if others == game.rounds:
        return NOT_POSED
    return f"{game.largest_gap:.{digits}g}" + (
        f"; {NOT_POSED} in {others:,} of {game.rounds:,} rounds" if others else ""
    )


def setting(game: "Game") -> dict[str, str]:
    """What was played."""
    return {"learner": repr(game.learner), "losses": repr(game.sequence), "oracle": repr(game.oracle)}


def summary(game: "Game") -> dict[str, str]:
    """What was played, and the main results."""
    facts: dict[str, Any] = setting(game)
    try:
        facts |= {"regret": game.regret, "forward regret": game.forward_regret, "comparator gap": game.comparator_gap}
    except RegretlabError as error:
        facts["regret"] = f"unknown: {error}"
    facts |= {
        "stability": game.stability,
        "largest gap": largest_gap_text(game),
        "solver iterations": game.iterations.sum(),
    }
    return {name: shown(value) for name, value in facts.items()}


def summary_html(game: "Game") -> str:
    """`summary` as a table."""
    left = 'style="text-align: left"'
    rows = (f"<tr><th {left}>{name}</th><td {left}>{escape(text)}</td></tr>" for name, text in summary(game).items())
    return f'<table class="summary">{"".join(rows)}</table>'
