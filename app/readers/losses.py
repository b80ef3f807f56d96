"""The losses that `--loss` names, over the rows of a file."""

import inspect
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regretlab.convex.errors import InputError
from regretlab.convex.losses import Custom, Losses, builtin
from regretlab.readers import Data
from regretlab.readers.relatives import Quotes
from regretlab.specs import build, choose

_WITH_LABELS = {"logistic": builtin.Logistic, "hinge": builtin.Hinge}
_WITH_TARGETS = _WITH_LABELS | {"squared": builtin.Squared, "absolute": builtin.Absolute, "huber": builtin.Huber}
LOSSES: dict[str, Any] = _WITH_TARGETS | {
    "linear": builtin.Linear,
    "quadratic": builtin.Quadratic,
    "log-wealth": builtin.LogWealth,
}


@dataclass(frozen=True)
class Recipe:
    """A loss that waits for its data. `labels` is as in `read`, and `family` is None for a user's own loss."""

    name: str
    targets: bool
    labels: bool | None
    make: Callable[..., Losses]
    family: type | None = None

    def quotes(self, prices: bool, returns: bool, percent: bool, relatives: bool) -> Quotes | None:
        """From these options, what `read` must take a market's numbers for. None if the loss is not about one."""
        options: dict[Quotes, bool] = {
            "prices": prices,
            "returns": returns and not percent,
            "percent": percent,
            "relatives": relatives,
        }
        said = [name for name, given in options.items() if given]
        if len(said) > 1:
            raise InputError(f"the rows cannot be both --{said[0]} and --{said[1]}")
        if self.family is builtin.LogWealth:
            return said[0] if said else "unstated"
        if said and (self.family or self.targets):
            raise InputError(f"--{said[0]} goes with the loss log-wealth, or your own loss of (w, x); not {self.name}")
        return said[0] if said else None

    def losses(self, data: Data) -> Losses:
        """One loss for each row."""
        if self.targets and data.y is None:
            raise InputError(f"the loss {self.name} needs targets; name their column with --target")
        if data.y is not None and not self.targets:
            raise InputError(f"the loss {self.name} takes no targets; to leave a column out use --drop")
        return self.make(data.X, data.y) if self.targets else self.make(data.X)


def parse_loss(text: str, lipschitz: float | None = None) -> Recipe:
    """A built-in loss by name, or `FILE.py:NAME`. That file is run, as an import would run it."""
    file, _, name = text.rpartition(":")
    if file.endswith(".py") or text.endswith(".py"):
        return _own(Path(file or text), name if file else "", lipschitz)
    family = choose(text.partition(":")[0], LOSSES, "--loss, unless it is FILE.py:NAME,")
    if lipschitz is not None:
        raise InputError("--lipschitz is for your own loss; that of a built-in loss is derived")
    labels, targets = family in _WITH_LABELS.values(), family in _WITH_TARGETS.values()
    return Recipe(text, targets, labels, lambda *columns: build(text, LOSSES, "the loss", *columns), family)


def _own(file: Path, name: str, lipschitz: float | None) -> Recipe:
    try:
        function = runpy.run_path(str(file)).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{file} has no function {name!r}; write --loss {file}:NAME")
    parameters = inspect.signature(function).parameters.values()
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    names = [item.name for item in parameters if item.default is item.empty and item.kind not in starred][1:]
    for taken in set(names) & inspect.signature(Custom).parameters.keys() - {"rows"}:
        raise InputError(f"{name} cannot call its data {taken}; give that parameter another name")
    if len(names) not in (1, 2):
        raise InputError(f"{name} must take (w, x, y), or (w, x) if there is no target")

    def make(*columns: Any) -> Losses:
        return Custom(function, lipschitz=lipschitz, **dict(zip(names, columns, strict=True)))

    return Recipe(name, len(names) == 2, None, make)
