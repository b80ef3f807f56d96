"""The losses that `--loss` names, over the rows of a file.

A class's name, constructor and `signs` say all that a command needs, unless its targets are several classes.
"""

import inspect
import re
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from regretlab.convex.errors import InputError
from regretlab.convex.losses import BUILT_IN, Custom, Logistic, LogWealth, Losses, Softmax
from regretlab.readers.data import Data
from regretlab.readers.relatives import Quotes
from regretlab.specs import build, choose


def loss_name(family: type) -> str:
    """What a command or a study file calls a class of losses.

    >>> loss_name(LogWealth)
    'log-wealth'
    """
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", family.__name__).lower()


LOSSES: dict[str, Any] = {loss_name(family): family for family in BUILT_IN}


@dataclass(frozen=True)
class Recipe:
    """A loss that waits for its data.

    Attributes:
        name: What the user called it.
        takes_targets: Whether it needs a column of targets.
        labels: Whether the targets are classes. With None they are if they are words.
        make: The losses, from X or from X and y.
        family: Its class, or None for a user's own loss.
    """

    name: str
    takes_targets: bool
    labels: bool | None
    make: Callable[..., Losses]
    family: type | None = None

    @property
    def numbered(self) -> bool | None:
        """Whether `read` must number the classes. Softmax is the logistic loss of several, so that may take either."""
        return None if self.family is Logistic else self.family is Softmax

    def quotes(self, prices: bool, returns: bool, percent: bool, relatives: bool) -> Quotes | None:
        """From these options, what `read` must take a market's numbers for. None if the loss is not about one."""
        options: dict[Quotes, bool] = {
            "prices": prices,
            "returns": returns and not percent,
            "percent": percent,
            "relatives": relatives,
        }
        said = [name for name, given in options.items() if given]
        if not said:
            return "unstated" if self.family is LogWealth else None
        if len(said) > 1:
            raise InputError(f"the rows cannot be both --{said[0]} and --{said[1]}")
        if self.takes_targets or self.family not in (LogWealth, None):
            raise InputError(f"--{said[0]} goes with the loss log-wealth, or your own loss of (w, x); not {self.name}")
        return said[0]

    def losses(self, data: Data) -> Losses:
        """One loss for each row."""
        if self.takes_targets and data.y is None:
            raise InputError(f"the loss {self.name} needs targets; name their column with --target")
        if data.y is not None and not self.takes_targets:
            raise InputError(f"the loss {self.name} takes no targets; to leave a column out use --drop")
        if data.numbered:  # A number after the name is refused as it is for two classes.
            named = dict.fromkeys(LOSSES, Softmax)
            return build(self.name, named, "the loss", data.X, data.y).on(data.shape)
        return self.make(data.X, data.y) if self.takes_targets else self.make(data.X)


def parse_loss(text: str, lipschitz: float | None = None, learner_uses_it: bool = False) -> Recipe:
    """A built-in loss as `NAME` or `NAME:NUMBER`, or `FILE.py:NAME`. That file is run, as an import would run it."""
    file, _, name = text.rpartition(":")
    if file.endswith(".py") or text.endswith(".py"):
        return _own(Path(file or text), name if file else "", lipschitz)
    family = choose(text.partition(":")[0], LOSSES, "--loss, unless it is FILE.py:NAME,")
    if lipschitz is not None and not learner_uses_it:
        raise InputError("--lipschitz is for your own loss; that of a built-in loss is derived")
    return Recipe(
        name=text,
        takes_targets="y" in inspect.signature(family).parameters,
        labels=family.signs or family is Softmax,
        make=partial(build, text, LOSSES, "the loss"),  # The numbers in the text follow the data.
        family=family,
    )


def _own(file: Path, name: str, lipschitz: float | None) -> Recipe:
    try:
        function = runpy.run_path(str(file)).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{file} has no function {name!r}; write --loss {file}:NAME")
    data_names = _required_parameters(function)[1:]
    reserved = inspect.signature(Custom).parameters.keys() - {"rows"}
    if clashes := sorted(reserved.intersection(data_names)):
        raise InputError(f"{name} cannot call its data {clashes[0]}; give that parameter another name")
    if len(data_names) not in (1, 2):
        raise InputError(f"{name} must take (w, x, y), or (w, x) if there is no target")

    def make(*columns: Any) -> Losses:
        return Custom(function, lipschitz=lipschitz, **dict(zip(data_names, columns, strict=True)))

    return Recipe(name=name, takes_targets=len(data_names) == 2, labels=None, make=make)


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    parameters = inspect.signature(function).parameters.values()
    return [item.name for item in parameters if item.default is item.empty and item.kind not in starred]
