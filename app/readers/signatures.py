"""Saying what a file is, when it is in a format that is not read, or is not what its name says."""

import re
from typing import NamedTuple, NoReturn

from regretlab.convex.errors import InputError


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
FOREIGN_SUFFIXES = {suffix: kind for kind in _FOREIGN for suffix in kind.suffixes.split()}


class _Readable(NamedTuple):
    """What is read only under one of its `endings`. `formats` are those of ours that begin as it does."""

    name: str
    endings: str
    opening: bytes
    formats: tuple[str, ...] = ()


_PACKINGS = (
    _Readable("a gzip file", ".gz", rb"\x1f\x8b\x08"),
    _Readable("a bzip2 file", ".bz2", rb"BZh[1-9]1AY&SY"),
    _Readable("an xz file", ".xz", rb"\xfd7zXZ\0"),
    _Readable("a Zstandard file", ".zst", rb"\x28\xb5\x2f\xfd"),
    _Readable("a zip archive", ".zip, or with .xlsx or .npz if it is one of those", rb"PK\x03\x04", ("xlsx", "npz")),
)
_TABLES = (
    _Readable("a Parquet file", ".parquet", rb"PAR1\x15", ("parquet",)),
    _Readable("a NumPy array", ".npy", rb"\x93NUMPY", ("npy",)),
    _Readable("a MATLAB file", ".mat", rb"(?s)MATLAB 5\.0 MAT-file.{105}(\0\x01IM|\x01\0MI)", ("mat",)),
)


def refuse_foreign(opening: bytes, suffix: str = "") -> None:
    """Name a format that is not read, by a file's first bytes or else by its ending."""
    by_opening = (kind for kind in _FOREIGN if _opens_as(kind, opening))
    if kind := next(by_opening, FOREIGN_SUFFIXES.get(suffix)):
        _refuse(kind)


def refuse_web_page(opening: bytes) -> None:
    """A failed download is a web page, whatever its name."""
    if _opens_as(_WEB_PAGE, opening):
        _refuse(_WEB_PAGE)


def refuse_misnamed(opening: bytes, format: str | None, unpacked: bool) -> None:
    """Name a packing or a format other than the `format` expected. `unpacked` is whether one packing was removed."""
    for kind in (*_PACKINGS, *_TABLES):
        if _opens_as(kind, opening) and format not in kind.formats:
            if unpacked and kind in _PACKINGS:
                raise InputError(f"it has {kind.name} inside it; unpack the outer file first")
            raise InputError(f"it is {kind.name} under another name; end its name with {kind.endings}")


def _opens_as(kind: _Foreign | _Readable, opening: bytes) -> bool:
    return bool(kind.opening and re.match(kind.opening, opening))


def _refuse(kind: _Foreign) -> NoReturn:
    raise InputError(f"it is {kind.name}, a format that regretlab does not read; {kind.way_out}")
