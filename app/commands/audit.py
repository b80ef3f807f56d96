"""`regretlab audit`."""

from typing import Annotated

import typer


def command(
    json: Annotated[bool, typer.Option("--json", help="Print JSON, one object a statement.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the suite's adversaries and errors.")] = 0,
) -> None:
    """Run every statement of the two texts against a suite of games.

    Each false statement is shown with its counterexample. The exit code is 1 only if a proved bound fails.
    """
    from dataclasses import asdict
    from json import dumps

    from regretlab.papers.audit import audit, summary

    findings = audit(seed)
    print(dumps(list(map(asdict, findings)), indent=2, allow_nan=False) if json else summary(findings))
    raise typer.Exit(any(finding.verdict == "FAILED" for finding in findings))
