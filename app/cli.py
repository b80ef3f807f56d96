"""The `regretlab` command. Each of COMMANDS is the function `command` in a module of `regretlab.commands`.

All of them are imported to build the help, so each imports the numerical libraries only once it runs.
"""

import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import Annotated

import typer

from regretlab.commands.exit_codes import CLOSED_PIPE, DONE, FAULT, MISTAKE
from regretlab.convex.errors import RegretlabError

COMMANDS = ("demo", "run", "compare", "audit", "sweep", "study", "worst-case")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"regretlab {version('regretlab')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Online convex optimization with certified approximate updates and checked regret bounds."""


def _say(kind: str, message: object) -> None:
    """Print a message on one line."""
    print(f"regretlab: {kind}:", *str(message).split(), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    try:
        code = _run(sys.argv[1:] if arguments is None else arguments)
        sys.stdout.flush()
    except (BrokenPipeError, SystemExit) as error:
        # Typer answers a closed pipe by exiting with 1.
        if isinstance(error, SystemExit) and not isinstance(error.__context__, BrokenPipeError):
            raise
        for stream in sys.stdout, sys.stderr:  # Python flushes them again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return CLOSED_PIPE
    return code


def _app() -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, callback=_options)
    for name in COMMANDS:
        module = import_module(f"regretlab.commands.{name.replace('-', '_')}")
        app.command(name)(module.command)
    return app


def _run(arguments: Sequence[str]) -> int:
    """Run one command. A mistake becomes one line, and only a fault of regretlab gets a traceback."""
    command = typer.main.get_command(_app())
    if isinstance(sys.stdout, TextIOWrapper):  # On Windows a redirected output cannot encode η.
        sys.stdout.reconfigure(errors="replace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say("warning", message)
            return command.main(arguments or ["--help"], "regretlab", standalone_mode=False) or DONE
    except typer.TyperException as error:
        _say("error", error.format_message())
    except RegretlabError as error:
        _say("error", error)
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError:
        _say("error", "out of memory; try fewer rounds or a smaller dimension")
    except Exception:
        traceback.print_exc()
        return FAULT
    return MISTAKE
