"""What was played, in the words of a caption. A schedule is described by the values that it gave."""

import re
from math import isnan

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.algorithms.wrapper import Wrapper
from regretlab.convex.arrays import Array
from regretlab.convex.penalties import BasePenalty
from regretlab.convex.regularizers import BaseRegularizer, Euclidean, PNorm, Tsallis
from regretlab.convex.schedules import power_of_t
from regretlab.games.game import Game
from regretlab.games.record import NOT_POSED

_SYMBOLS = {"eta": "η", "beta": "β", "gamma": "γ"}
SPENT = {"random": "spent at random", "lazy": "spent lazily", "adversarial": "spent adversarially"}
# The classes whose names do not simply turn into lower-case words.
_NAMES = {"PNorm": "p-norm", "Regularizer": "custom", "Chain": "mixed", "Space": "whole space"}
_SURNAMES = ("Huber", "Mahalanobis", "Poisson", "Tsallis")


def headline(game: Game) -> str:
    """Who played what.

    >>> import regretlab as rl
    >>> headline(rl.play(rl.FTL(rl.Ball(2)), rl.losses.Linear([[1, 0]] * 3)))
    'FTL on linear losses: 3 rounds in the ball of dimension 2 and radius 1'
    """
    rounds = counted(game.rounds, "rounds")
    return f"{learner_name(game.learner)} on {losses_words(game)}: {rounds} in {set_words(repr(game.learner.domain))}"


def details(game: Game) -> str:
    """The learner's options, and how its updates were solved.

    >>> import regretlab as rl
    >>> learner, oracle = rl.IOL(rl.Box(1), eta=lambda t: 2 / t**0.5), rl.Oracle(delta=0.01, spend="lazy")
    >>> details(rl.play(learner, rl.losses.Linear([[1]] * 9), oracle=oracle))
    'η = 2·t^-0.5; δ = 0.01, spent lazily'
    """
    return "; ".join(filter(None, [options_words(game.learner, game.etas), oracle_words(game)]))


def counted(number: int, things: str) -> str:
    """A number with its noun.

    >>> counted(1, "rows"), counted(2000, "rows")
    ('1 row', '2,000 rows')
    """
    return f"{number:,} {things.removesuffix('s') if number == 1 else things}"


def learner_name(learner: Learner) -> str:
    inner = f" {learner_name(learner.learner)}" if isinstance(learner, Wrapper) else ""
    return type(learner).__name__ + inner


def losses_words(game: Game) -> str:
    return f"{_spaced(type(game.sequence).__name__)} losses"


def set_words(text: str) -> str:
    """From a set's repr, which is all that a sweep's table keeps of it.

    >>> set_words("NuclearBall((3, 4), radius=2.0)"), set_words("Box(dim=3, lower=0, upper=2)")
    ('the nuclear ball of shape (3, 4) and radius 2', 'the box of dimension 3 and range 0 to 2')
    """
    sizes = {
        r"dim=(\d+)": "dimension {:.0f}",
        r"\((\d+), (\d+)\)": "shape ({:.0f}, {:.0f})",
        r"radius=([\d.e+-]+)": "radius {:.4g}",
        r"lower=(-?\d[\d.e+-]*), upper=(-?\d[\d.e+-]*)": "range {:.4g} to {:.4g}",
    }
    found = [(words, re.search(pattern, text)) for pattern, words in sizes.items()]
    size = " and ".join(words.format(*map(float, match.groups())) for words, match in found if match)
    kind = re.search(r"(\w+)(\(| object)", text)
    return f"the {_spaced(kind[1]) if kind else 'set'}" + (f" of {size}" if size else "")


def options_words(learner: Learner, etas: Array) -> str:
    """The learner's rate and its other options; or those of the learner that it wraps."""
    words = []
    while isinstance(learner, Wrapper):
        words += _other_options(learner)
        learner = learner.learner
    if learner.rate:
        words.append(schedule_words(_SYMBOLS.get(learner.rate_name, learner.rate_name), etas))
    if learner.regularizer != Euclidean():
        words.append(_regularizer(learner.regularizer))
    return ", ".join([*words, *_penalties(learner.penalty), *_other_options(learner)])


def oracle_words(game: Game) -> str:
    oracle = game.oracle
    if not game.posed.any():
        return NOT_POSED
    if not oracle.promises:
        words = ["errors measured"]
    elif game.deltas.any():
        words = [schedule_words("δ", game.deltas), *([SPENT[oracle.spend]] if oracle.spend else [])]
    else:
        words = ["δ = 0, not always reached" if game.uncertified.any() else "exact updates"]
    if oracle.name != "auto":
        words.append(f"solver: {oracle.name if oracle.name.replace('-', '_').isidentifier() else 'custom'}")
    if oracle.budgets is not None:
        constant = isinstance(oracle.iterations, float)
        words.append(f"budget {oracle.iterations:,.0f}" if constant else "a budget for each round")
    return ", ".join(words)


def schedule_words(symbol: str, values: Array) -> str:
    """A constant, a power of t, or else the range of the values."""
    if (values == values[0]).all():
        return f"{symbol} = {values[0]:.3g}"
    power = power_of_t(values)
    if isnan(power) or len(values) < 3:  # Any two values lie on some power.
        return f"{symbol} between {np.min(values):.3g} and {np.max(values):.3g}"
    return f"{symbol} = " + f"{values[0]:.3g}·t^{power:.3g}".removeprefix("1·")


def _regularizer(R: BaseRegularizer) -> str:
    """Its kind, with the one number that picks it from its family.

    >>> _regularizer(PNorm(1.5)), _regularizer(Tsallis(0.5))
    ('p-norm regularizer (p = 1.5)', 'Tsallis regularizer (q = 0.5)')
    """
    number = f" (p = {R.p:g})" if isinstance(R, PNorm) else f" (q = {R.q:g})" if isinstance(R, Tsallis) else ""
    return f"{_spaced(type(R).__name__)} regularizer{number}"


def _penalties(penalty: BasePenalty) -> list[str]:
    words = [f"{name} penalty {weight:.3g}" for name, weight in (("l1", penalty.l1), ("l2", penalty.l2)) if weight]
    return [*words, "custom penalty"] if penalty.functions else words


def _other_options(learner: Learner) -> list[str]:
    words = []
    for keyword, value in learner._options().items():
        name = _SYMBOLS.get(keyword, keyword.replace("_", " "))
        if value is True:
            words.append(name)
        elif value:
            words.append(f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}")
    return words


def _spaced(name: str) -> str:
    """A class's name as words."""
    words = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower()
    return name if name in _SURNAMES else _NAMES.get(name, words)
