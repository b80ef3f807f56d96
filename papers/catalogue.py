"""The tables of docs/bounds.md, from the declarations. `python -m regretlab.papers.catalogue` prints them."""

import re
from collections.abc import Iterable

from regretlab.analysis.bounds.declaration import Bound
from regretlab.analysis.bounds.hypotheses import CONVEX
from regretlab.analysis.bounds.judge import CATALOGUE
from regretlab.papers.claims import CLAIMS


def _origin(bound: Bound) -> str:
    """Where a bound is stated. For most, the name says."""
    kind, label = bound.name.split("-")[:2]
    return bound.origin or {"eq": f"({label})", "post": "The post"}.get(kind, f"{kind.title()} {label}")


def _verdict(bound: Bound) -> str:
    anchor = re.sub(r"[^\w -]", "", bound.erratum.lower()).replace(" ", "-")
    return f"[false](errata.md#{anchor}); use `{bound.corrected}`" if bound.erratum else "true"


def _table(title: str, bounds: Iterable[Bound], verdicts: bool) -> str:
    rows = [["Name", "Source", "Learners", "Claim", "Needs", "Verdict"], ["---"] * 6]
    for bound in bounds:
        needs = [words for words in bound.hypotheses if words not in CONVEX] + ["T only"] * (not bound.anytime)
        learners = ", ".join(kind.__name__ for kind in bound.learners) or "any"
        words = "; ".join(needs).replace("*", r"\*")
        rows.append([f"`{bound.name}`", _origin(bound), learners, f"`{bound.claim}`", words, _verdict(bound)])
    lines = (f"| {' | '.join(row[: 5 + verdicts])} |" for row in rows)
    return "\n".join([f"### {title}", "", *lines, ""])


def catalogue() -> str:
    """Every declaration, as Markdown."""
    proved, printed = ([bound for bound in CATALOGUE if bound.source == source] for source in ("proved", "printed"))
    return "\n".join(
        [_table("Proved", proved, False), _table("Printed", printed, True), _table("In the audit only", CLAIMS, True)]
    )


if __name__ == "__main__":
    print(catalogue(), end="")
