"""What a report is made of. page.html lays it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Illustration:
    """A figure with its caption. `name` is the stem of its files, and a `wide` one takes a whole row."""

    name: str
    figure: Figure
    caption: str
    wide: bool = False

    @property
    def width(self) -> float:
        """In inches."""
        return self.figure.get_figwidth()


@dataclass(frozen=True)
class Section:
    """One question. `findings` are computed from the data, and `note` says how to read them.

    A table with a heading starts folded.
    """

    title: str
    findings: Sequence[str] = ()
    illustrations: Sequence[Illustration] = ()
    note: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


@dataclass(frozen=True)
class Page:
    """A report. It opens with a sweep's `overview`, which is plain text, or with a game's `summary_html`."""

    title: str
    sections: Sequence[Section]
    data: dict[str, pd.DataFrame]  # The tables to write beside the page, by the stems of their files.
    overview: str = ""
    summary_html: str = ""
