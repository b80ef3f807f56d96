"""The learners of `regretlab compare`, and what is tuned in each, from the command's texts."""

from typing import Any

from regretlab import specs
from regretlab.algorithms.learner import Foresight, Learner
from regretlab.convex.errors import InputError, UnknownConstantError
from regretlab.convex.losses import Losses
from regretlab.convex.losses.chain import playable
from regretlab.convex.sets import Set, Simplex

_RATES = {"eta", "beta", "gamma"}
_WIDEST_FULL_METRIC = 50  # Up to this dimension Online Newton Step takes no longer than the others together.
_TRUTHS = {"true": True, "false": False}


def usual(domain: Set, losses: Losses, penalty: str | None) -> dict[str, str]:
    """The field's usual baselines for a set, as texts by label, less those that cannot play this game."""
    if isinstance(domain, Simplex):
        texts = {
            "Exponentiated gradient": "comid regularizer=entropy",
            "Gradient descent": "comid",
            "AdaGrad": "adagrad",
            "AdaHedge": "adahedge",
        }
    else:
        texts = {
            "Gradient descent": "comid",
            "Implicit updates": "iol",
            "Dual averaging": "rda",
            "AdaGrad": "adagrad",
            "Coin betting": "coin-betting",
        }
    if domain.dim <= _WIDEST_FULL_METRIC:
        texts["Online Newton Step"] = "online-newton-step"
    game = Foresight.of(playable(losses, domain.shape), domain)
    return {label: text for label, text in texts.items() if _can_play(text, domain, game, penalty)}


def _can_play(text: str, domain: Set, game: Foresight, penalty: str | None) -> bool:
    """Whether a learner takes the penalty, and has a default for all but its rate, which can be tuned."""
    taken = specs.keywords(_name(text))
    if penalty and "penalty" not in taken:
        return False
    rate: dict[str, Any] = dict.fromkeys(_RATES & taken.keys(), 1.0)
    try:
        specs.make_learner(_name(text), domain, **_options(text), **rate).prepared(game)
    except UnknownConstantError:
        return False
    return True


def needs_simplex(texts: list[str]) -> bool:
    """Whether any of these learners plays only among experts."""
    return any(specs.needs_simplex(_name(text)) for text in texts)


def parse(
    texts: dict[str, str], domain: Set, rounds: int, penalty: str | None, grids: list[str]
) -> tuple[dict[str, Learner], dict[str, Any]]:
    """The learners by label, and the `tune` of `compare`. An option that a learner's text gives is never tuned.

    Args:
        texts: Each is `NAME OPTION=VALUE ...`.
        grids: Each is `OPTION=VALUE,VALUE,...`. With none, each rate is tuned around its default.
    """
    values = _assignments(grids, "--grid")
    learners: dict[str, Learner] = {}
    tune: dict[str, Any] = {}
    for label, text in texts.items():
        name, options = _name(text), _options(text)
        learners[label] = specs.make_learner(name, domain, rounds=rounds, **{"penalty": penalty} | options)
        free = {option: types for option, types in specs.keywords(name).items() if option not in options}
        if values:
            tuned = [option for option in values if option in free]
            tune[label] = {option: _values(option, values[option], free[option], rounds) for option in tuned}
        else:
            tune[label] = not _RATES & options.keys()
    for option in values:
        if not any(option in own for own in tune.values()):
            raise InputError(f"--grid lists values for {option}, but no learner has that option left to tune")
    return learners, tune


def _name(text: str) -> str:
    return text.strip().partition(" ")[0]


def _options(text: str) -> dict[str, Any]:
    options = _assignments(text.split()[1:], "an option in --algorithm")
    if unknown := sorted(options.keys() - specs.keywords(_name(text)).keys() - {"wrap"}):
        taken = ", ".join(specs.keywords(_name(text))) or "none"
        raise InputError(f"{_name(text)} has no option {unknown[0]}; it takes {taken}")
    return {name: _truth(name, value) if name in specs.SWITCHES else value for name, value in options.items()}


def _values(option: str, text: str, types: tuple[Any, ...], rounds: int) -> list[Any]:
    items = [item.strip() for item in text.split(",")]
    if option in specs.SWITCHES:
        return [_truth(option, item) for item in items]
    return [specs.parse_option(option, item, types, rounds) for item in items]


def _truth(option: str, text: str) -> bool:
    return specs.choose(text, _TRUTHS, option)


def _assignments(texts: list[str], what: str) -> dict[str, str]:
    """The values by option, from texts of the form OPTION=VALUE."""
    values = {}
    for text in texts:
        written, _, value = text.partition("=")
        option = written.strip().replace("-", "_")
        if not option or not value:
            raise InputError(f"{what} must have the form OPTION=VALUE, as in eta=0.1, not {text!r}")
        if option in values:
            raise InputError(f"{what} gives {option} twice")
        values[option] = value
    return values
