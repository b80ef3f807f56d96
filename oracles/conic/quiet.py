"""Keeping SCS and ECOS from disturbing the process that calls them."""

import sys
from threading import Lock, get_ident
from typing import Any

#: Each swaps in its own handler of Ctrl-C while it runs. Two at once could leave one of theirs in place for good.
ONE_AT_A_TIME = Lock()


class Silence:
    """A stand-in for `sys.stdout` that drops what this thread prints. SCS prints its failures even if not verbose."""

    def __enter__(self) -> None:
        self.thread, self.stdout = get_ident(), sys.stdout
        sys.stdout = self

    def __exit__(self, *_: object) -> None:
        if sys.stdout is self:
            sys.stdout = self.stdout

    def write(self, text: str) -> int:
        return len(text) if get_ident() == self.thread or self.stdout is None else self.stdout.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stdout, name)
