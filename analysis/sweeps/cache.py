"""Finished cells on disk: one small JSON file each, named by the cell's key."""

import json
import os
from pathlib import Path
from uuid import uuid4

from regretlab.analysis.sweeps.measure import MEASURES, Row


class Cache:
    """The cells in a folder, which any number of sweeps may share."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> Row | None:
        """A cell's row, or None if it is missing or damaged."""
        try:
            row = json.loads((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return row if isinstance(row, dict) and row.keys() >= set(MEASURES) - {"error"} else None

    def put(self, key: str, row: Row) -> None:
        """Keep a row. Its file appears whole or not at all."""
        draft = self.folder / f"{uuid4().hex}.tmp"
        draft.write_text(json.dumps(row))
        os.replace(draft, self.folder / f"{key}.json")
