"""A file's bytes, and which format they are in."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from regretlab.convex.errors import InputError
from regretlab.readers.packing import unpack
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


class _Foreign(NamedTuple):
    """A format that is not read. Its `opening` is a pattern for its first bytes."""

    name: str
    suffixes: str
    way_out: str
    opening: bytes | None = None


_AS_TABLE = "save the table as CSV or Parquet"
_WEB_PAGE = _Foreign(
    "a web page",
    "",
    f"download the raw file, or {_AS_TABLE}",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>]|table[\s>])",
)
_FOREIGN = (
    _WEB_PAGE,
    _Foreign("a MATLAB 7.3 file", "", "save it again with save(..., '-v7')", rb"MATLAB 7\.3"),
    _Foreign(
        "an old, binary or encrypted Excel workbook", ".xls .xlsb", "save it as plain .xlsx", rb"\xd0\xcf\x11\xe0"
    ),
    _Foreign("an OpenDocument spreadsheet", ".ods", "save it as .xlsx or CSV"),
    _Foreign("a Numbers spreadsheet", ".numbers", "export it as .xlsx or CSV"),
    _Foreign("an HDF5 file", ".h5 .hdf5 .hdf", "save the arrays with np.savez", rb"\x89HDF"),
    _Foreign("a pickle", ".pkl .pickle .joblib .pt", f"opening one can run code, so {_AS_TABLE}", rb"\x80[\x02-\x05]"),
    _Foreign("a Feather or Arrow file", ".feather .arrow", _AS_TABLE, rb"ARROW1\0"),
    _Foreign("an ORC or Avro file", ".orc .avro", _AS_TABLE),
    _Foreign("an R data file", ".rds .rda .rdata", _AS_TABLE),
    _Foreign("a Stata, SPSS or SAS file", ".dta .sav .sas7bdat", _AS_TABLE),
    _Foreign("an SQLite database", ".sqlite", _AS_TABLE, rb"SQLite format 3\0"),
    _Foreign("a tar, 7z or RAR archive", ".tar .tgz .7z .rar", "unpack it first"),
    _Foreign("an LZ4 file", ".lz4", "unpack it first", rb"\x04\x22\x4d\x18"),
    _Foreign("an ARFF file", "", _AS_TABLE, rb"(?i)(\s|%[^\n]*\n)*@relation\s"),
    _Foreign("a Matrix Market file", "", "save it with scipy.sparse.save_npz or np.save", rb"%%MatrixMarket "),
    _Foreign("XML", "", _AS_TABLE, rb"(\xef\xbb\xbf)?<\?xml\s"),
    _Foreign("JSON", "", _AS_TABLE, rb'\s*(\[\s*\[\s*[-\d"]|\[?\s*\{\s*"[^"\n]*"\s*:)'),
)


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
    # A table's title may begin as another format does, so its name is believed. But a failed download is a web page.
    believed = format in _TEXT_FORMATS and _is_text(content)
    _refuse_foreign(content, suffixes, [_WEB_PAGE] if believed else _FOREIGN)
    if format is None or format in _TEXT_FORMATS:
        content = _utf8(content)
    if format is None:
        format = "libsvm" if _LIBSVM_LINE.search(content[:_OPENING_BYTES]) else "csv"
    if part is not None and format not in _FORMATS_WITH_PARTS:
        raise InputError(f"it is one table of {FORMATS[format]}, so it has no part {part!r}")
    return Loaded(content, format, part)


def _named_format(suffixes: list[str], content: bytes) -> str | None:
    format = next(filter(None, map(_FORMAT_OF_SUFFIX.get, reversed(suffixes))), None)
    if format in _FORMATS_WITH_PARTS and _is_text(content):
        return None  # MATLAB's save -ascii writes text, and so do many programs that claim to export for Excel.
    return format


def _is_text(content: bytes) -> bool:
    opening = content[:_OPENING_BYTES]
    return "\0" not in opening.decode(json.detect_encoding(opening), "replace")


def _refuse_foreign(content: bytes, suffixes: list[str], kinds: Sequence[_Foreign]) -> None:
    """Name a format that is not read. Its ending counts unless the content is text, or a later ending is known."""
    endings = [] if _is_text(content) else suffixes
    foreign = {suffix: kind for kind in kinds for suffix in kind.suffixes.split()}
    last = next((suffix for suffix in reversed(endings) if suffix in foreign or suffix in _FORMAT_OF_SUFFIX), "")
    by_opening = (kind for kind in kinds if kind.opening and re.match(kind.opening, content[:_OPENING_BYTES]))
    if kind := next(by_opening, foreign.get(last)):
        raise InputError(f"it is {kind.name}, a format that regretlab does not read; {kind.way_out}")


def _utf8(content: bytes) -> bytes:
    # Numbers are ASCII in every code page, so other bytes can only be in names, where escapes keep them distinct.
    text = content.decode(json.detect_encoding(content), "backslashreplace")
    if "\0" in text:
        raise InputError(f"it is not text; the formats are {', '.join(FORMATS.values())} (see --format)")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()
