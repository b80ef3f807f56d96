"""A game's arrays and a player's position, under their names in the file."""

from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.rule import Rule
from regretlab.convex.arrays import Array, frozen
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.games.comparator import Comparator
from regretlab.games.game import Game
from regretlab.games.player import Player
from regretlab.games.record import COLUMNS, NO_SOLVER
from regretlab.games.state import Position, State
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.oracle import Oracle

_COMPARATOR = ("comparator", "comparator_loss", "comparator_gap")


def game_arrays(game: Game) -> dict[str, Array]:
    """A game's numbers, by their names in the file."""
    arrays = {column.saved: getattr(game, column.name) for column in COLUMNS}
    arrays |= {"solver_names": np.array(game.solver_names)}
    arrays |= {"last_point": game.last_point, "gradient_sum": game.gradient_sum}
    if game.kept_iterates is not None:
        arrays["iterates"] = game.iterates
    if kept := sorted(t for t in game.kept_gradients if t < game.rounds):
        arrays["queried_rounds"] = np.array(kept) + 1
        arrays["queried_gradients"] = np.array([game.kept_gradients[t] for t in kept])
    if not game.oblivious:
        arrays["oblivious"] = np.array(False)
    if "_best" in vars(game):
        arrays |= {name: np.asarray(getattr(game, name)) for name in _COMPARATOR}
    return arrays


def restore_game(learner: Learner, oracle: Oracle, sequence: Losses, arrays: dict[str, Array]) -> Game:
    """The inverse of `game_arrays`."""
    T, dim = len(sequence), learner.domain.dim
    shapes: dict[str, Any] = {column.saved: (T,) for column in COLUMNS}
    shapes |= dict.fromkeys(["start", "last_point", "gradient_sum"], (dim,))
    shapes |= {"comparator": learner.domain.shape, "iterates": (T + 1, *learner.domain.shape)}
    _require_shapes(arrays | {"start": learner.start}, shapes)
    if sequence.dim not in (None, dim):
        raise ValueError("the losses and the set differ in dimension")
    names = tuple(map(str, arrays["solver_names"]))
    if NO_SOLVER not in names or not np.isin(arrays["solvers"], range(len(names))).all():
        raise ValueError("some solver has no name")
    # A file without `uncertified` was written when delta = 0 promised a fixed gap.
    short = arrays["gaps"] > np.where(arrays["deltas"] > 0, arrays["deltas"], PROMISED)
    unknown = dict.fromkeys(["posed_terms", "solver_seconds", "certificate_seconds"], np.full(T, np.nan))
    defaults = {"uncertified": short} | unknown
    arrays = {name: frozen(array) for name, array in (defaults | arrays).items()}
    queried = zip(arrays.get("queried_rounds", ()), arrays.get("queried_gradients", ()), strict=True)
    game = Game(
        **{column.name: arrays[column.saved] for column in COLUMNS},
        learner=learner,
        oracle=oracle,
        sequence=sequence.on(learner.domain.shape),
        solver_names=names,
        kept_iterates=arrays["iterates"].reshape(T + 1, dim) if "iterates" in arrays else None,
        kept_gradients={int(t) - 1: gradient for t, gradient in queried},
        gradient_sum=arrays["gradient_sum"],
        last_point=arrays["last_point"],
        oblivious=bool(arrays.get("oblivious", True)),
    )
    if "comparator" in arrays:
        point, loss, gap = (arrays[name] for name in _COMPARATOR)
        vars(game)["_best"] = Comparator(point.flatten(), float(loss), float(gap))
    return game


def position_fields(player: Player) -> dict[str, Any]:
    """What a player needs beyond its game."""
    position = player.state.saved_position()
    return vars(position) | {"memory": _as_arrays(position.memory, "round.state")}


def _as_arrays(memory: dict[str, Any], where: str) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for name, value in memory.items():
        place = f"{where}[{name!r}]"
        if type(name) is not str or (type(value) is not dict and np.asarray(value).dtype.hasobject):
            raise InputError(f"{place} cannot be saved: the state must be arrays of numbers, by name")
        arrays[name] = _as_arrays(value, place) if type(value) is dict else np.asarray(value)
    return arrays


def restore_player(game: Game, saved: dict[str, Any]) -> Player:
    """The player that has played this game, and has these `position_fields`."""
    T, dim = game.rounds, game.learner.domain.dim
    # The first release's files keep these two only in the game.
    fields: dict[str, Any] = {"point": game.last_point, "gradient_sum": game.gradient_sum} | saved
    shapes = dict.fromkeys(["point", "mirror", "gradient_sum"], (dim,)) | {"multipliers": (T,)}
    _require_shapes(fields, shapes)
    if isinstance(game.learner, Rule) and game.learner.compiled:
        _require_shapes(saved["memory"], {"theta": (dim,)})
    fields.update({name: fields[name].astype(float) for name in shapes})
    position = Position(**fields)
    return Player.resumed(game.learner, game.oracle, State.after(game, position))


def _require_shapes(arrays: dict[str, Any], shapes: dict[str, Any]) -> None:
    # The kernels do not check their indices.
    for name in shapes.keys() & arrays.keys():
        if arrays[name].shape != shapes[name]:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {shapes[name]}")
