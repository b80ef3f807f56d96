"""Checks on the files that a command is to write, made before any work."""

from pathlib import Path

from regretlab.convex.errors import InputError
from regretlab.games.saving.archive import writable
from regretlab.specs import choose

_PICTURES = ("png", "pdf", "svg", "eps", "jpg")


def require_outputs(sources: list[Path | None], *outputs: Path | None) -> None:
    """Refuse an output that cannot be written or would replace an input or another output."""
    taken = {source.resolve() for source in sources if source}
    for path in filter(None, outputs):
        if writable(path) in taken:
            raise InputError(f"cannot write {path}: it is also the data, the iterates or another output")
        taken.add(path.resolve())


def require_picture(plot: Path) -> None:
    """Refuse an ending that names no kind of picture."""
    choose(plot.suffix[1:], dict.fromkeys(_PICTURES), "the ending of --plot")
