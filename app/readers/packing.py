"""What is inside a compressed file or a zip archive."""

import lzma
import zipfile
import zlib
from pathlib import PurePath, PurePosixPath
from typing import IO, Any, NamedTuple

import pyarrow as pa

from regretlab.convex.errors import InputError
from regretlab.readers.parts import choose_part
from regretlab.readers.table import require_room

#: What Python's decompressors raise for a file that is cut short or spoilt.
DAMAGED = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
PACKED_SUFFIXES = (*_ARROW_CODECS, ".xz", ".zip")
_PIECE_BYTES = 2**24  # A compressed file's size is not known, so memory is checked after each piece.
_FURTHER_COPIES = 4  # Reading peaks at about five times the file's size, and one copy is already held.


class Unpacked(NamedTuple):
    """The bytes, the endings that may tell their format, and `--part` unless it chose an archive's member."""

    content: bytes
    suffixes: list[str]
    part: str | None


def unpack(file: IO[bytes], name: PurePath, part: str | None) -> Unpacked:
    """The content of an open file with this name."""
    suffixes = [suffix.lower() for suffix in name.suffixes]
    try:
        if name.suffix.lower() != ".zip":
            return Unpacked(_decompressed(file, name), suffixes, part)
        with zipfile.ZipFile(file) as archive:
            member, part = _chosen(list(filter(_is_data, archive.namelist())), part)
            inner = PurePosixPath(member)
            with _opened(archive, member) as stream:
                return Unpacked(_decompressed(stream, inner), suffixes + [end.lower() for end in inner.suffixes], part)
    except DAMAGED as error:
        raise InputError(f"it is truncated or damaged, or not packed as its name says: {error}") from None


def _chosen(members: list[str], part: str | None) -> tuple[str, str | None]:
    """The member to read, and the sheet or array in it. `part` names either, or both as MEMBER/NAME."""
    if part is not None and part not in members:
        member, _, inside = part.rpartition("/")
        if member in members:
            return member, inside
        if len(members) == 1:
            return members[0], part
    return choose_part(members, part, "member", "; a sheet or an array in one is MEMBER/NAME"), None


def _is_data(member: str) -> bool:
    """Whether a member is a file, and not one that macOS adds."""
    path = PurePosixPath(member)
    return not (member.endswith("/") or path.name.startswith(".") or "__MACOSX" in path.parts)


def _opened(archive: zipfile.ZipFile, member: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except RuntimeError:  # It needs a password, or a method that Python lacks.
        raise InputError(f"its member {member!r} is encrypted, or packed in an unusual way; unpack it first") from None


def _decompressed(file: IO[bytes], name: PurePath) -> bytes:
    pieces: list[bytes] = []
    with _stream(file, name.suffix.lower()) as stream:
        while piece := stream.read(_PIECE_BYTES):
            require_room(_FURTHER_COPIES * _PIECE_BYTES * len(pieces))
            pieces.append(piece)
    if not pieces:
        raise InputError("the file is empty")
    return b"".join(pieces)


def _stream(file: IO[bytes], suffix: str) -> Any:
    return lzma.open(file) if suffix == ".xz" else pa.input_stream(file, _ARROW_CODECS.get(suffix))
