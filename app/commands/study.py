"""`regretlab study`."""

from pathlib import Path
from typing import Annotated

import typer

from regretlab.commands.sweep import OUT_HELP, Cluster, Workers, run_and_report


def command(
    out: Annotated[Path, typer.Option(help=OUT_HELP)] = Path("regretlab-study"),
    quick: Annotated[bool, typer.Option("--quick", help="Play short games, whose fits are rough.")] = False,
    workers: Workers = None,
    cluster: Cluster = None,
) -> int:
    """Reproduce the paper's Section 8 on approximate updates, and write its report.

    Run it again to resume. The exit code is 1 if a proved bound is violated, and 2 if a cell failed.
    """
    from regretlab.papers.experiments import section_8

    title = "What approximate updates cost"
    if quick:
        title += " (quick size: the fits are rough)"
    return run_and_report(section_8(quick), title, out, workers, cluster)
