"""Reading the data file that the options of a command or a study file describe. Importing this costs nothing."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from regretlab.readers import Data
    from regretlab.readers.losses import Recipe

QUOTES = ("prices", "returns", "percent", "relatives")
_LAYOUT = ("header", "delimiter", "decimal", "skip", "skip_footer", "comments")
#: The options that `read_data` reads.
DATA_OPTIONS = ("target", "drop", "positive", *QUOTES, "format", "part", *_LAYOUT)


def read_data(file: Path, recipe: "Recipe", given: Mapping[str, Any]) -> "Data":
    """All the file's rows, as this loss needs them. Any option may be left out."""
    from regretlab.readers import Layout, read

    return read(
        file,
        given.get("target"),
        labels=recipe.labels,
        positive=given.get("positive"),
        numbered=recipe.numbered,
        drop=given.get("drop") or (),
        format=given.get("format"),
        part=given.get("part"),
        layout=Layout(**{name: given[name] for name in _LAYOUT if name in given}),
        quotes=recipe.quotes(**{name: given.get(name, False) for name in QUOTES}),
    )
