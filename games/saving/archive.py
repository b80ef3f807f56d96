"""The container: a zip file of one JSON document and NumPy arrays."""

import json
import os
import secrets
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError
from regretlab.games.memory import require_bytes

FORMAT, VERSION, DOCUMENT = "regretlab", 1, "regretlab.json"


def writable(path: str | Path) -> Path:
    """The file that `path` names, once it is known that it can be written."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")
    return target


def write(path: str | Path, document: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Write the whole file or, on any failure, leave what was there."""
    target = writable(path)
    draft = target.with_name(f".regretlab-{secrets.token_hex(8)}.tmp")
    text = json.dumps({"format": FORMAT, "version": VERSION} | document, indent=1, allow_nan=False)
    try:
        with draft.open("xb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(DOCUMENT), text, zipfile.ZIP_DEFLATED)
                for name, array in arrays.items():
                    with archive.open(name, "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, Array]]:
    """The document and the arrays of a file, with every checksum tested."""
    with Path(path).open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            raise InputError(f"{path} is not a saved game or player")
        try:
            with zipfile.ZipFile(file) as archive:
                document = _document(archive, path)
                require_bytes(2 * sum(member.file_size for member in archive.infolist()), f"loading {path}")
                return document, {name: _array(archive, name) for name in archive.namelist() if name != DOCUMENT}
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Damage surfaces from zipfile, zlib, json and NumPy under a dozen names.
            raise InputError(f"{path} is truncated or damaged: {error}") from error


def _document(archive: zipfile.ZipFile, path: str | Path) -> dict[str, Any]:
    document = json.loads(archive.read(DOCUMENT)) if DOCUMENT in archive.namelist() else {}
    if document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved game or player")
    if document["version"] > VERSION:
        raise InputError(
            f"{path} has format version {document['version']}, but this release reads up to {VERSION}; "
            "upgrade regretlab"
        )
    return document


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read():  # The checksum is tested at the member's end.
            raise ValueError(f"{name} is longer than its header says")
    return array
