"""A column of targets: numbers as they are, or classes as -1 and +1, or numbered from 0."""

import re

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.readers.table import NUMBER, Table, first_few

_FEW_CLASSES = 20  # More than this, with under two rows each, look like measurements or names.


def read_targets(
    table: Table, column: int, labels: bool | None, positive: str | None, numbered: bool | None
) -> tuple[Array, dict[str, int] | None]:
    """The targets, and for labels the sign or number that each class was given. The options are those of `read`."""
    numeric = table.has_numbers(column)
    if labels is None:
        labels = not numeric
    if numbered and positive is not None:
        raise InputError("--positive sets one class against the rest, but softmax plays them all; use logistic")
    if not labels and positive is None:
        return table.numbers(column), None

    values = table.numbers(column) if numeric else table.words(column, present=positive)
    distinct, places = np.unique(values, return_inverse=True)
    classes = distinct.tolist()
    names = [f"{label:.15g}" if numeric else label for label in classes]
    if numbered and len(classes) < 2:
        raise InputError(f"column {table.name(column)!r} must hold several classes, but holds only {names[0]!r}")
    if numbered or (numbered is None and positive is None and _several_classes(classes, len(values))):
        return places.astype(float), {name: number for number, name in enumerate(names)}
    if positive is None:
        chosen = _usual_positive(classes)
        if chosen is None:
            raise InputError(
                f"column {table.name(column)!r} must hold two classes, but holds {len(classes)}: {first_few(names)}; "
                "--positive LABEL sets one against the rest, and --loss softmax plays them all"
            )
    else:
        chosen = float(positive) if numeric and re.match(NUMBER, positive) else positive.casefold()
        if chosen not in classes:
            raise InputError(f"--positive {positive!r} is not among the labels, which are {first_few(names)}")
    signs = {name: 1 if label == chosen else -1 for name, label in zip(names, classes, strict=True)}
    return np.where(values == chosen, 1.0, -1.0), signs


def _several_classes(classes: list[float] | list[str], rows: int) -> bool:
    """Whether these are more than two classes, and not the targets of a regression."""
    whole = all(isinstance(label, str) or label.is_integer() for label in classes)
    return whole and 2 < len(classes) <= max(_FEW_CLASSES, rows / 2)


def _usual_positive(classes: list[float] | list[str]) -> float | str | None:
    """Of these sorted classes, the one that becomes +1 by default, if any does."""
    if set(classes) <= {-1, 1} or set(classes) <= {0, 1}:
        return 1
    if classes == ["+", "-"]:
        return "+"
    return classes[1] if len(classes) == 2 else None
