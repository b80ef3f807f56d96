"""`regretlab sweep`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from regretlab.commands.exit_codes import DONE, MISTAKE, VIOLATED

Workers = Annotated[int | None, typer.Option(min=1, help="How many processes play.", show_default="one a core")]
Cluster = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to play on instead.")]
OUT_HELP = "The folder for the report and the finished cells."


def command(
    file: Annotated[Path, typer.Argument(help="The study, in TOML.")],
    out: Annotated[Path | None, typer.Option(help=OUT_HELP, show_default="regretlab-sweep-NAME")] = None,
    workers: Workers = None,
    cluster: Cluster = None,
) -> int:
    """Play the grid of games in a TOML file, and write its report.

    Run it again to resume. The exit code is 1 if a proved bound is violated, and 2 if a cell failed.
    """
    from regretlab.studyfile import read_study

    title, grid = read_study(file)
    return run_and_report([grid], title, out or Path(f"regretlab-sweep-{file.stem}"), workers, cluster)


def run_and_report(grids: list[dict[str, Any]], title: str, out: Path, workers: int | None, cluster: str | None) -> int:
    """Run the grids, write the report, print its main lines, and return the exit code."""
    from regretlab.analysis.sweeps.running import run
    from regretlab.reporting.report import write_report
    from regretlab.reporting.sweep_page import terminal_summary

    try:
        table = run(grids, workers=workers, cluster=cluster, cache=out / "cells")
    except KeyboardInterrupt:
        typer.echo(f"regretlab: stopped; the finished cells are in {out}, and the same command resumes", err=True)
        raise
    print(terminal_summary(table), flush=True)
    if table.attrs["reused"]:
        print(f"Cells kept from an earlier run: {table.attrs['reused']:,}.")
    page = write_report(table, out / "report.html", title=title)
    print(f"The report is {page}")
    failed = table.error.notna()
    if not table.verified[~failed].all():
        return VIOLATED
    return MISTAKE if failed.any() else DONE
