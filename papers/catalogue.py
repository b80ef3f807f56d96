"""The tables of docs/bounds.md, from the declarations. `python -m regretlab.papers.catalogue` prints them."""

import re
from collections.abc import Iterable

from regretlab.analysis.bounds import PROVED, Bound
from regretlab.analysis.bounds.hypotheses import CONVEX
from regretlab.papers.claims import CLAIMS
from regretlab.papers.printed import PRINTED


def _origin(bound: Bound) -> str:
    """Where a bound is stated. For most, the name says."""
    kind, label = bound.name.split("-")[:2]
    return bound.origin or {"eq": f"({label})", "post": "The post"}.get(kind, f"{kind.title()} {label}")


def _verdict(bound: Bound) -> str:
    anchor = re.sub(r"[^\w -]", "", bound.erratum.lower()).replace(" ", "-")
    return f"[false](errata.md#{anchor}); use `{bound.corrected}`" if bound.erratum else "true"


def _row(bound: Bound) -> dict[str, str]:
    needs = [words for words in bound.hypotheses if words not in CONVEX]
    if not bound.anytime:
        needs.append("T only")
    row = {
        "Name": f"`{bound.name}`",
        "Source": _origin(bound),
        "Learners": ", ".join(bound.subjects) or "any",
        "Claim": f"`{bound.claim}`",
        "Needs": "; ".join(needs).replace("*", r"\*"),
    }
    return row if bound.source == "proved" else row | {"Verdict": _verdict(bound)}


def _table(title: str, bounds: Iterable[Bound]) -> str:
    rows = [_row(bound) for bound in bounds]
    header = list(rows[0])
    lines = [header, ["---"] * len(header), *(list(row.values()) for row in rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def catalogue() -> str:
    """Every declaration, as Markdown."""
    return "\n".join([_table("Proved", PROVED), _table("Printed", PRINTED), _table("In the audit only", CLAIMS)])


if __name__ == "__main__":
    print(catalogue(), end="")
