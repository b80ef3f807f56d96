"""A game in a few lines, for a terminal, a notebook or a report. Every text in the HTML is escaped."""

from html import escape
from typing import Any

from regretlab.convex.errors import RegretlabError
from regretlab.games.description import details, headline
from regretlab.games.game import Game
from regretlab.games.record import NOT_POSED
from regretlab.reporting.tables import shown


def largest_gap_text(game: Game, digits: int = 4) -> str:
    """`Game.largest_gap`, with the updates that it does not cover."""
    others = int((~game.posed).sum())
    if others == game.rounds:
        return NOT_POSED
    gap = f"{game.largest_gap:.{digits}g}"
    return f"{gap}; {NOT_POSED} in {others:,} of {game.rounds:,} rounds" if others else gap


def summary(game: Game) -> dict[str, str]:
    """What was played, and the main results."""
    values: dict[str, Any] = {"game": headline(game), "setting": details(game)}
    try:
        values |= {"regret": game.regret, "forward regret": game.forward_regret, "comparator gap": game.comparator_gap}
    except RegretlabError as error:
        values["regret"] = f"unknown: {error}"
    values |= {
        "stability": game.stability,
        "largest gap": largest_gap_text(game),
        "solver iterations": game.iterations.sum(),
    }
    return {name: shown(value) for name, value in values.items()}


def summary_html(game: Game) -> str:
    """`summary` as a table."""
    left = 'style="text-align: left"'
    rows = (f"<tr><th {left}>{name}</th><td {left}>{escape(text)}</td></tr>" for name, text in summary(game).items())
    return f'<table class="summary">{"".join(rows)}</table>'
