"""`verify`: one game against every bound."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf, nan
from numbers import Real
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.catalogue import all_bounds, checked_conjectures
from regretlab.analysis.bounds.context import Context
from regretlab.analysis.bounds.judging import Judge
from regretlab.analysis.bounds.quantities import DYNAMIC_REGRET
from regretlab.analysis.bounds.report import Report
from regretlab.analysis.bounds.sides import due_to_delta
from regretlab.analysis.bounds.verdict import regret_words, verdict
from regretlab.convex.errors import InputError, RegretlabError
from regretlab.games.description import details, headline
from regretlab.games.game import Game
from regretlab.games.hindsight import ComparatorPath


def verify(game: Game, conjectures: Iterable[Bound] = (), *, path: ArrayLike | ComparatorPath | None = None) -> Report:
    """Check a game against every bound in the catalogue, and against conjectures of your own.

    Steps and stability are checked at every round, and a regret at each of `game.prefixes()`. A bound
    whose hypothesis fails, or whose constant is unknown, is "not applicable", with the reason.

    A dynamic regret is taken against `path`: T points, one point, or the length of the best path. By default that is
    each round's own minimiser. If those take a solve each, they are found only for a conjecture or `path=math.inf`.

    >>> import regretlab as rl
    >>> report = verify(rl.play(rl.FTRL(rl.Box(1), eta=0.1), rl.losses.Linear([[0.1]] * 100)))
    >>> report.ok, report["A-regret"].status, report["theorem-7"].status
    (True, 'holds', 'violated')
    """
    if not isinstance(game, Game):
        raise InputError(f"verify takes the Game that play returns, not a {type(game).__name__}")
    corrupt = np.isnan(game.losses) | np.isnan(game.steps)
    if corrupt.any():
        raise InputError(f"the record is corrupt: round {corrupt.argmax() + 1} has NaN for its loss or its step")
    own = checked_conjectures(conjectures)
    bounds = {bound.name: bound for bound in all_bounds() + own}

    needs_path = path is None and any(bound.quantity == DYNAMIC_REGRET for bound in own)
    f = Context.of(game, path=inf if needs_path else _chosen(game, path))
    views = {False: f, True: f.view(every_round=True)}  # The quantities of one view share what it computes.
    quantities = {bound.quantity for bound in bounds.values()}
    judges = {quantity: Judge(quantity, views[quantity.every_round]) for quantity in quantities}
    checks = tuple(judges[bound.quantity].check(bound) for bound in bounds.values())
    with np.errstate(all="ignore"):
        report = Report(checks, f"{headline(game)}; {details(game)}", f.constants.contradictions())
        guarantee = report.guarantee
        due = nan if guarantee is None else due_to_delta(bounds[guarantee.name], guarantee.bound, f)
        return replace(report, verdict=verdict(_opening(game), report, due), due_to_delta=due)


def _opening(game: Game) -> str:
    try:
        return regret_words(game.regret, game.comparator_gap)
    except RegretlabError:
        return "The regret is unknown, as no best fixed point was found"


def _chosen(game: Game, path: ArrayLike | ComparatorPath | None) -> ComparatorPath | None:
    if path is None:
        return None
    if isinstance(path, Real):
        return game.best_path(cast(float, path))
    return game.hindsight.given(path.points if isinstance(path, ComparatorPath) else path)
