"""Choosing among the sheets, members or arrays of one file."""

from regretlab.convex.errors import InputError
from regretlab.readers.table import first_few


def choose_part(names: list[str], part: str | None, kind: str, advice: str = "") -> str:
    """The name that `--part` gives, or else the only one. `kind` is what a part is called, such as "sheet"."""
    if not names:
        raise InputError(f"it has no {kind} with data")
    if part is None and len(names) > 1:
        raise InputError(f"it has {len(names)} {kind}s, {first_few(names)}; choose one with --part{advice}")
    if part is not None and part not in names:
        raise InputError(f"it has no {kind} {part!r}, only {first_few(names)}{advice}")
    return names[0] if part is None else part
