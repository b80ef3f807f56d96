"""What a game's report says: its summary, its figure and its checks."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape

import pandas as pd

from regretlab.analysis.bounds import Bound, verify
from regretlab.analysis.bounds.report import in_words
from regretlab.convex.errors import RegretlabError
from regretlab.games.description import counted, learner_name
from regretlab.games.game import Game
from regretlab.reporting.game_figure import plot_game
from regretlab.reporting.game_summary import summary_html
from regretlab.reporting.page import Illustration, Page, Section


def game_page(game: Game, conjectures: Sequence[Bound] = ()) -> Page:
    report = verify(game, conjectures)
    checks = report.to_frame().reset_index()[[check.relevant for check in report]]
    figure = plot_game(game, conjectures=conjectures)
    illustration = Illustration("game", figure, "The game against the round t.", wide=True)
    data = {"checks": checks}
    with suppress(RegretlabError):  # With no best fixed point there is no curve. The summary says why.
        data["curve"] = game.curve().reset_index()
    return Page(
        title=f"{learner_name(game.learner)} for {counted(game.rounds, 'rounds')}",
        summary_html=f"<p>{escape(report.verdict)}</p>{summary_html(game)}",
        sections=[Section("Round by round", illustrations=[illustration]), _bounds(checks)],
        data=data,
    )


def _bounds(checks: pd.DataFrame) -> Section:
    findings = []
    for source, statuses in checks.status.replace("holds", "held").groupby(checks.source, sort=False):
        counts = ", ".join(f"{count} {status}" for status, count in statuses.value_counts().items())
        findings.append(f"{source.capitalize()} bounds: {counts}")
    note = (
        "A printed bound is as published, and some are false. A proved bound uses the certified gaps, and must hold. "
        "The worst ratio of measured to bound is at the tightest round, which need not be the last."
    )
    applies = checks.status != "not applicable"
    status_first = in_words(checks[applies]).set_index(["name", "status"]).reset_index()
    tables = {
        "": status_first.rename(columns={"ratio": "worst ratio"}),
        "Bounds that do not apply": checks.loc[~applies, ["name", "source", "reason"]],
    }
    return Section("Bounds", findings, note=note, tables=tables)
