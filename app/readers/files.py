"""A file's bytes, and which format they are in."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from regretlab.convex.errors import InputError
from regretlab.readers.packing import PACKED_SUFFIXES, unpack
from regretlab.readers.signatures import FOREIGN_SUFFIXES, refuse_foreign, refuse_misnamed, refuse_web_page
from regretlab.specs import choose

#: Each format's name in `--format`, and in a sentence.
FORMATS = {
    "csv": "CSV",
    "libsvm": "LIBSVM",
    "parquet": "Parquet",
    "xlsx": ".xlsx",
    "npy": ".npy",
    "npz": ".npz",
    "mat": ".mat",
}

_FORMAT_OF_SUFFIX = {f".{name}": name for name in FORMATS} | {
    ".tsv": "csv",
    ".svm": "libsvm",
    ".pq": "parquet",
    ".xlsm": "xlsx",
}
_TEXT_FORMATS = ("csv", "libsvm")
_FORMATS_WITH_PARTS = ("xlsx", "npz", "mat")
_LIBSVM_LINE = re.compile(rb"^[ \t]*[-+.\d]\S*[ \t]+(qid|\d+):[^\s:,;]+(\s|$)", re.MULTILINE)
_OPENING_BYTES = 2**16  # So much of a file is searched for what tells its format.


class Loaded(NamedTuple):
    """A file's content and format, and the sheet or array that was asked for."""

    content: bytes
    format: str
    part: str | None


def load(path: Path, format: str | None, part: str | None = None) -> Loaded:
    """A file, unpacked. A text is in UTF-8 with lines that end in \\n.

    The format is the one given, or else the name tells, or else the first lines do.
    """
    with path.open("rb") as file:
        content, suffixes, part = unpack(file, path, part)
    if format:
        format, suffixes = choose(format, {name: name for name in FORMATS}, "--format"), []
    else:
        format = _named_format(suffixes, content)
    opening = content[:_OPENING_BYTES]
    if not _is_text(content):
        refuse_foreign(opening, _last_known(suffixes))
    elif format in _TEXT_FORMATS:  # A table's title may begin as another format does, so its name is believed.
        refuse_web_page(opening)
    else:
        refuse_foreign(opening)
    refuse_misnamed(opening, format, unpacked=path.suffix.lower() in PACKED_SUFFIXES)
    if format is None or format in _TEXT_FORMATS:
        content = _utf8(content)
    if format is None:
        format = "libsvm" if _LIBSVM_LINE.search(opening) else "csv"
    if part is not None and format not in _FORMATS_WITH_PARTS:
        raise InputError(f"it is one table of {FORMATS[format]}, so it has no part {part!r}")
    return Loaded(content, format, part)


def _named_format(suffixes: list[str], content: bytes) -> str | None:
    format = next(filter(None, map(_FORMAT_OF_SUFFIX.get, reversed(suffixes))), None)
    if format in _FORMATS_WITH_PARTS and _is_text(content):
        return None  # MATLAB's save -ascii writes text, and so do many programs that claim to export for Excel.
    return format


def _last_known(suffixes: list[str]) -> str:
    known = {*_FORMAT_OF_SUFFIX, *FOREIGN_SUFFIXES}
    return next((suffix for suffix in reversed(suffixes) if suffix in known), "")


def _is_text(content: bytes) -> bool:
    opening = content[:_OPENING_BYTES]
    return "\0" not in opening.decode(json.detect_encoding(opening), "replace")


def _utf8(content: bytes) -> bytes:
    # Numbers are ASCII in every code page, so other bytes can only be in names, where escapes keep them distinct.
    text = content.decode(json.detect_encoding(content), "backslashreplace")
    if "\0" in text:
        raise InputError(
            f"it is not text; the formats are {', '.join(FORMATS.values())}, "
            "so give it the ending of the one that it is in, or save the table as CSV"
        )
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()
