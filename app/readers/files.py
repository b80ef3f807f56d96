"""A file's bytes, and which format they are in."""

import json
import re
from pathlib import Path

import pyarrow as pa

from regretlab.convex.errors import InputError
from regretlab.readers.table import require_room
from regretlab.specs import choose

#: Each format's name in `--format`, and in a sentence.
FORMATS = {"csv": "CSV", "libsvm": "LIBSVM", "parquet": "Parquet", "npy": ".npy"}

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "csv",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".npy": "npy",
}
_COMPRESSION_OF_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_TEXT_FORMATS = ("csv", "libsvm")
_LIBSVM_LINE = re.compile(rb"^[ \t]*[-+.\d]\S*[ \t]+(qid|\d+):[^\s:,;]+(\s|$)", re.MULTILINE)
_OPENING_BYTES = 2**16  # So much of a text is searched for a LIBSVM line.
_PIECE_BYTES = 2**24  # A compressed file's size is not known, so memory is checked after each piece.
_FURTHER_COPIES = 4  # Reading peaks at about five times the file's size, and one copy is already held.


def load(path: Path, format: str | None) -> tuple[bytes, str]:
    """A file's content and format. The content is decompressed, and a text is in UTF-8 with lines that end in \\n.

    The format is the one given, or else the name tells, or else the first lines do.
    """
    content = _decompressed(path)
    format = choose(format, {name: name for name in FORMATS}, "--format") if format else _named_format(path)
    if format is None or format in _TEXT_FORMATS:
        content = _utf8(content)
    if format is None:
        format = "libsvm" if _LIBSVM_LINE.search(content[:_OPENING_BYTES]) else "csv"
    return content, format


def _named_format(path: Path) -> str | None:
    for suffix in reversed(path.suffixes):
        if format := _FORMAT_OF_SUFFIX.get(suffix.lower()):
            return format
    return None


def _decompressed(path: Path) -> bytes:
    compression = _COMPRESSION_OF_SUFFIX.get(path.suffix.lower())
    pieces: list[bytes] = []
    with path.open("rb") as file, pa.input_stream(file, compression) as stream:
        try:
            while piece := stream.read(_PIECE_BYTES):
                require_room(_FURTHER_COPIES * _PIECE_BYTES * len(pieces))
                pieces.append(piece)
        except OSError as error:
            raise InputError(f"it is truncated or damaged: {error}") from None
    if not pieces:
        raise InputError("the file is empty")
    return b"".join(pieces)


def _utf8(content: bytes) -> bytes:
    # Numbers are ASCII in every code page, so other bytes can only be in names, where escapes keep them distinct.
    text = content.decode(json.detect_encoding(content), "backslashreplace")
    if "\0" in text:
        raise InputError(f"it is not text; the formats are {', '.join(FORMATS.values())} (see --format)")
    return text.replace("\r\n", "\n").replace("\r", "\n").encode()
