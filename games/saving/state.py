"""The one place that knows both the format's names for a game's arrays and the private names that hold them."""

from typing import Any

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.chain import Chain
from regretlab.games import record as ledger
from regretlab.games.game import Game
from regretlab.games.player import Player
from regretlab.oracles.accuracy import PROMISED
from regretlab.oracles.oracle import Oracle

#: For each array with one entry a round: its name in the file, its field of Game and its row of a player's record.
_RECORD = {
    "losses": ("losses", ledger.LOSS),
    "forward_losses": ("forward_losses", ledger.FORWARD),
    "linear_forward_losses": ("linear_losses", ledger.LINEAR),
    "steps": ("steps", ledger.STEP),
    "gradient_norms": ("used_norms", ledger.GRADIENT_NORM),
    "etas": ("etas", ledger.ETA),
    "deltas": ("deltas", ledger.DELTA),
    "gaps": ("gaps", ledger.GAP),
    "residuals": ("residuals", ledger.RESIDUAL),
    "iterations": ("iterations", ledger.ITERATIONS),
    "solvers": ("solver_codes", ledger.SOLVER),
    "uncertified": ("uncertified", ledger.UNCERTIFIED),
}


def game_of(player: Player) -> Game:
    """The record so far, even of no rounds, and without a warning."""
    return player._game_so_far()


def game_arrays(game: Game) -> dict[str, Array]:
    """A game's numbers, by their names in the file."""
    arrays = {name: getattr(game, field) for name, (field, _) in _RECORD.items()}
    arrays |= {"solver_names": np.array(ledger.SOLVER_NAMES)}
    arrays |= {"last_point": game.last_point, "gradient_sum": game.gradient_sum}
    if game.kept_iterates is not None:
        arrays["iterates"] = game.kept_iterates
    if kept := sorted(t for t in game.kept_gradients if t < game.rounds):
        arrays["queried_rounds"] = np.array(kept) + 1
        arrays["queried_gradients"] = np.array([game.kept_gradients[t] for t in kept])
    if "_best" in vars(game):
        arrays |= {
            name: np.asarray(getattr(game, name)) for name in ("comparator", "comparator_loss", "comparator_gap")
        }
    return arrays


def restore_game(learner: Learner, oracle: Oracle, sequence: Losses, arrays: dict[str, Array]) -> Game:
    """The inverse of `game_arrays`."""
    T, dim = len(sequence), learner.domain.dim
    shapes = dict.fromkeys(_RECORD, (T,)) | dict.fromkeys(["last_point", "gradient_sum", "comparator"], (dim,))
    _require_shapes(arrays | {"start": learner.start}, shapes | {"start": (dim,), "iterates": (T + 1, dim)})
    if sequence.dim not in (None, dim):
        raise ValueError("the losses and the set differ in dimension")
    codes = np.array([ledger.SOLVER_NAMES.index(name) for name in arrays["solver_names"]], np.int8)
    # A file without `uncertified` was written when delta = 0 promised a fixed gap.
    short = arrays["gaps"] > np.where(arrays["deltas"] > 0, arrays["deltas"], PROMISED)
    arrays = {"uncertified": short} | arrays | {"solvers": codes[arrays["solvers"]]}
    for array in arrays.values():
        array.flags.writeable = False
    queried = zip(arrays.get("queried_rounds", ()), arrays.get("queried_gradients", ()), strict=True)
    fields: dict[str, Any] = {field: arrays[name] for name, (field, _) in _RECORD.items()}
    game = Game(
        learner,
        oracle,
        sequence,
        **fields,
        kept_iterates=arrays.get("iterates"),
        kept_gradients={int(t) - 1: gradient for t, gradient in queried},
        gradient_sum=arrays["gradient_sum"],
        last_point=arrays["last_point"],
    )
    if "comparator" in arrays:
        best = arrays["comparator"].copy(), float(arrays["comparator_loss"]), float(arrays["comparator_gap"])
        vars(game)["_best"] = best
    return game


def player_state(player: Player) -> dict[str, Any]:
    """What a player needs beyond its game."""
    memory = {name: np.asarray(value) for name, value in player._memory.items()}
    for name, value in memory.items():
        if value.dtype.hasobject or type(name) is not str:
            raise InputError(f"round.state[{name!r}] cannot be saved: the state must be arrays of numbers, by name")
    multipliers = player._multipliers[: player.rounds]
    return {
        "mirror": player._state[ledger.MIRROR],
        "multipliers": multipliers,
        "memory": memory,
        "warned": player._warned,
    }


def restore_player(game: Game, state: dict[str, Any]) -> Player:
    """The inverse of `game_of` and `player_state`."""
    T, dim, memory = game.rounds, game.learner.domain.dim, state["memory"]
    compiled = {"theta": (dim,)} if getattr(game.learner, "compiled", False) else {}
    _require_shapes(memory | state, {"mirror": (dim,), "multipliers": (T,)} | compiled)
    player = Player(game.learner, game.oracle, keep_iterates=game.kept_iterates is not None)
    player.learner = game.learner  # Its defaults were filled in once already.
    for part in game.sequence.parts if isinstance(game.sequence, Chain) else [game.sequence]:
        player._history.append(part)
    player._record = np.zeros((ledger.RECORD_ROWS, T))
    for field, row in _RECORD.values():
        player._record[row] = getattr(game, field)
    rows = [ledger.POINT, ledger.MIRROR, ledger.GRADIENT_SUM]
    player._state[rows] = game.last_point, state["mirror"], game.gradient_sum
    if game.kept_iterates is not None:
        player._iterates = game.kept_iterates.astype(float, order="C")
    player._played[0], player._gradients, player._memory = T, game.kept_gradients, memory
    player._multipliers, player._warned = state["multipliers"].astype(float), state["warned"]
    return player


def _require_shapes(arrays: dict[str, Any], shapes: dict[str, Any]) -> None:
    # The kernels do not check their indices.
    for name in shapes.keys() & arrays.keys():
        if arrays[name].shape != shapes[name]:
            raise ValueError(f"{name} has shape {arrays[name].shape}, not {shapes[name]}")
