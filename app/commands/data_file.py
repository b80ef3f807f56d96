"""The data file that a command's options describe."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regretlab.readers import Data
    from regretlab.readers.losses import Recipe

_LAYOUT = ("header", "delimiter", "decimal", "skip", "skip_footer", "comments")
_QUOTES = ("prices", "returns", "percent", "relatives")
#: The options of `regretlab run` that `read_data` reads.
DATA_OPTIONS = ("target", "drop", "positive", *_QUOTES, "format", "part", *_LAYOUT)


def read_data(file: Path, recipe: "Recipe", given: Mapping[str, Any]) -> "Data":
    """All the file's rows, as this loss needs them."""
    from regretlab.readers import Layout, read

    return read(
        file,
        given["target"],
        labels=recipe.labels,
        positive=given["positive"],
        numbered=recipe.numbered,
        drop=given["drop"] or (),
        format=given["format"],
        part=given["part"],
        layout=Layout(**{name: given[name] for name in _LAYOUT}),
        quotes=recipe.quotes(**{name: given[name] for name in _QUOTES}),
    )
