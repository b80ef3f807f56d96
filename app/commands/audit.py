"""`regretlab audit`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from regretlab.commands.exit_codes import DONE, VIOLATED


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, one object a statement.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the suite's adversaries and errors.")] = 0,
) -> int:
    """Run every statement of the two texts against a suite of games.

    Each false statement is shown with its counterexample. The exit code is 1 only if a proved bound fails.
    """
    from regretlab.papers.audit import audit, summary

    findings = audit(seed)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2, allow_nan=False))
    else:
        print(summary(findings))
    return VIOLATED if any(finding.verdict == "FAILED" for finding in findings) else DONE
