"""Games and players in one versioned file, without pickle."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError, locate
from regretlab.convex.losses.chain import Chain
from regretlab.convex.parts import is_ours, overridden
from regretlab.games.game import Game
from regretlab.games.player import Player
from regretlab.games.saving import archive, state
from regretlab.games.saving.parts import Decoder, Encoder, require_same

_SAMPLED_ROUNDS = 32


def save(saved: Game | Player, path: str | Path) -> None:
    """Write a game or a player. The file is replaced whole or not at all."""
    game = saved.state.game(saved.learner, saved.oracle) if isinstance(saved, Player) else saved
    played = {id(game.oracle.deltas): game.deltas} | game.learner.played_rates(game.etas)
    if (budgets := game.oracle.budgets) is not None:
        played[id(budgets)] = budgets.over(1, game.rounds + 1)
    encode = Encoder(played)
    document = {
        "written_by": version("regretlab"),
        "kind": "player" if isinstance(saved, Player) else "game",
        "rounds": game.rounds,
        "needs": encode.needs,
        "learner": encode(game.learner),
        "oracle": encode(game.oracle),
        "losses": encode(game.sequence),
        "shared": encode.shared,
        "record": {name: encode.array(array, name) for name, array in state.game_arrays(game).items()},
        "state": encode(state.position_fields(saved)) if isinstance(saved, Player) else None,
        "checks": encode(_checks(game, encode.needs)),
    }
    archive.write(path, document, encode.arrays)


def load(path: str | Path, /, *, check: bool = True, **handed: Any) -> Any:
    """The `Game` or `Player` that was saved at `path`. No code in a file is ever run.

    Args:
        path: A file from `Game.save`, `Player.save` or `regretlab run --save`.
        check: Refuse a function that does not reproduce the saved values. Turn it off for a noisy `BlackBox`.
        handed: Your own functions and classes, which a file only names: `loss`, `domain`, `regularizer`,
            `penalty`, `learner` and `hints`, and to resume a player also `solver` and any schedule, such as `eta`.
            The error says which are missing. Several under one keyword go in a list, in the order of their first use.

    >>> import tempfile, regretlab as rl
    >>> player = rl.Player(rl.FTRL(rl.Box(1, -9, 9), eta=1))
    >>> player.observe_all(rl.losses.Quadratic([[1], [2]]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     player.save(f"{folder}/player.zip")
    ...     resumed = load(f"{folder}/player.zip")
    >>> resumed.observe(rl.losses.Quadratic([6]))
    >>> resumed.point
    array([2.25])
    """
    document, arrays = archive.read(path)
    try:
        decode = Decoder(document, arrays, handed, check)
        record = {name: decode(node) for name, node in document["record"].items()}
        learner, oracle, losses = (decode(document[name]) for name in ("learner", "oracle", "losses"))
        game = state.restore_game(learner, oracle, losses, record)
        if check:
            _test(game, decode(document["checks"]))
        return state.restore_player(game, decode(document["state"])) if document["kind"] == "player" else game
    except RegretlabError as error:
        locate(error, str(path))
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        blamed = "is damaged, or does not fit what was handed back" if handed else "is damaged"
        raise InputError(f"{path} {blamed}: {error!r}") from error


def _evaluate(game: Game, keyword: str, points: Array, rounds: Array) -> Array:
    learner = game.learner
    if keyword == "loss":
        losses = [game.sequence[t - 1].value(w) for t, w in zip(rounds, points, strict=True)]
        return losses + learner.penalty.value(points)
    return np.array(
        list(map(learner.domain.violation if keyword == "domain" else getattr(learner, keyword).value, points))
    )


def _checks(game: Game, needs: dict[str, list[str]]) -> dict[str, Any]:
    """Values by which to know the user's functions again."""
    owners = {keyword.partition("_")[0] for keyword in needs}
    start, last = game.learner.start, game.last_point
    checks: dict[str, Any] = {}
    # Off the path too, since a set shows its shape only outside.
    around = np.random.default_rng(0).normal(size=(8, len(start))) * np.geomspace(0.01, 100, 8)[:, None]
    points = np.array([start, last, (start + last) / 2, *(last + around)])
    for keyword in ("domain", "regularizer", "penalty"):
        if keyword in owners:
            with np.errstate(all="ignore"):
                checks[keyword] = {"points": points, "values": _evaluate(game, keyword, points, np.zeros(0))}
    if "loss" in owners:
        firsts = game.sequence.starts[:-1] if isinstance(game.sequence, Chain) else [0]
        places = np.union1d(firsts, np.linspace(0, game.rounds - 1, _SAMPLED_ROUNDS).astype(int))
        kept = game.kept_iterates is not None
        points = game.flat_iterates[places] if kept else np.tile(last, (len(places), 1))
        values = game.losses[places] if kept else _evaluate(game, "loss", points, places + 1)
        checks["loss"] = {"points": points, "values": values, "rounds": places + 1}
    return checks


def _test(game: Game, checks: dict[str, Any]) -> None:
    for keyword, saved in checks.items():
        if keyword != "loss" and _as_its_parent(game, keyword, saved):
            continue
        places = saved.get("rounds", np.arange(1, len(saved["points"]) + 1))
        with np.errstate(all="ignore"):
            found = _evaluate(game, keyword, saved["points"], places)
        require_same(keyword, found, saved["values"], "in round" if "rounds" in saved else "at test point", places)


def _as_its_parent(game: Game, keyword: str, saved: dict[str, Any]) -> bool:
    """Whether a redefined part's saved values are those of the class that it redefines, as the first release's were."""
    part = getattr(game.learner, keyword)
    if not overridden(type(part)):
        return False
    parent = next(base for base in type(part).__mro__ if is_ours(base))
    method = getattr(parent, "violation" if keyword == "domain" else "value")
    with np.errstate(all="ignore"):
        return np.allclose([method(part, w) for w in saved["points"]], saved["values"], rtol=1e-9, equal_nan=True)
