"""The audit: every statement of the two texts against a suite of games, and each false one against its own."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import isnan

from tqdm import tqdm

from regretlab.analysis.bounds import Bound, all_bounds, verify
from regretlab.analysis.bounds.report import Check
from regretlab.analysis.expectation import expected
from regretlab.analysis.text import number, table
from regretlab.analysis.worst.survey import ROUNDS, tightness
from regretlab.papers.claims import CLAIMS, REMARKS
from regretlab.papers.counterexamples import COUNTEREXAMPLES, Counterexample
from regretlab.papers.suite import SEEDS, experiments, suite

_LEGEND = (
    'Each row is a statement: "printed" in the paper or the post, or "proved" here. docs/bounds.md has the formulas.\n'
    "  games          how many games met its hypotheses\n"
    "  largest ratio  the largest measured/bound at any round of those; above 1 it is broken\n"
    f"  tightness      measured/bound on the exact worst case of {ROUNDS} rounds, at L = D = 1 and the default start;\n"
    "                 a false statement may survive that, and fail on a longer or wider game"
)


@dataclass(frozen=True)
class Refutation:
    """A counterexample in words, and the two sides that it gave."""

    game: str
    measured: float
    bound: float


@dataclass(frozen=True)
class Finding:
    """One statement's row.

    Attributes:
        verdict: "holds", "false" (printed and violated), "FAILED" (proved and violated) or "untested"; or a
            remark's own.
        games: How many games met its hypotheses.
        violated, inconclusive: How many of those ended so.
        ratio: The largest measured/bound in any of them, at any round.
        tightness: measured/bound on the exact worst case at a short horizon, where `worst_case` covers it.
        instead: The bound to use, or that is run, in its place.
    """

    name: str
    source: str
    verdict: str
    statement: str = ""
    games: int = 0
    violated: int = 0
    inconclusive: int = 0
    ratio: float | None = None
    tightness: float | None = None
    counterexample: Refutation | None = None
    reason: str = ""
    instead: str = ""


def audit(seed: int = 0) -> list[Finding]:
    """Play the suite and the counterexamples, and verify every statement on all of them."""
    tried: dict[str, list[Check]] = defaultdict(list)
    refutations = {}
    ordinary = [Counterexample(breaks=(), words="", play=play) for play in suite(seed)]
    for example in tqdm([*COUNTEREXAMPLES, *ordinary], unit="game", delay=1, leave=False, disable=None):
        for check in verify(example.play(), CLAIMS):
            if check.status != "not applicable":
                tried[check.name].append(check)
            if check.name in example.breaks and check.status == "violated":
                refutations[check.name] = Refutation(example.words, check.measured, check.bound)
    for experiment in experiments(seed):
        for check in expected(experiment, SEEDS).report:
            if check.status != "not applicable":
                tried[check.name].append(check)
    remarked = {remark.name for remark in REMARKS}
    bounds = [bound for bound in (*all_bounds(), *CLAIMS) if bound.name not in remarked]
    worst = tightness(bound.name for bound in bounds)
    return [
        *(_finding(bound, tried[bound.name], worst.get(bound.name), refutations.get(bound.name)) for bound in bounds),
        *(Finding(one.name, "printed", one.verdict, reason=one.reason, instead=one.instead) for one in REMARKS),
    ]


def _finding(bound: Bound, checks: list[Check], worst: float | None, refutation: Refutation | None) -> Finding:
    statuses = [check.status for check in checks]
    verdict = "holds" if "holds" in statuses else "untested"
    reason = next((check.reason for check in checks if check.status == "violated"), "")
    if reason:
        verdict = "FAILED" if bound.source == "proved" else "false"
    return Finding(
        name=bound.name,
        source=bound.source,
        verdict=verdict,
        statement=bound.claim,
        games=len(checks),
        violated=statuses.count("violated"),
        inconclusive=statuses.count("inconclusive"),
        ratio=max((check.ratio for check in checks if not isnan(check.ratio)), default=None),
        tightness=worst,
        counterexample=refutation,
        reason=bound.erratum if refutation else reason,
        instead=bound.corrected if reason else "",
    )


def summary(findings: list[Finding]) -> str:
    """The audit as text: a row for each statement, then the counterexamples and the remarks."""
    return "\n\n".join([_LEGEND, _table(findings), *_notes(findings), _totals(findings)])


def _table(findings: list[Finding]) -> str:
    header = ("statement", "source", "games", "largest ratio", "tightness", "verdict")
    rows = [
        (row.name, row.source, number(row.games or None), number(row.ratio), number(row.tightness), row.verdict)
        for row in findings
    ]
    return table(header, rows, numeric=range(2, 5))


def _notes(findings: list[Finding]) -> list[str]:
    refuted = [
        f"{row.name}: {found.measured:.6g} > {found.bound:.6g}. Use {row.instead}.\n"
        f"    claim: {row.statement}\n    game:  {found.game}"
        for row in findings
        if (found := row.counterexample)
    ]
    remarks = [
        f"{row.name}: {row.reason}.\n    Run in its place: {row.instead}" for row in findings if not row.statement
    ]
    failures = [f"{row.name}: {row.reason}" for row in findings if row.violated and not row.counterexample]
    sections = {
        "Counterexamples, on [-1, 1] with R = w²/2 unless stated (see docs/errata.md)": refuted,
        "Not run": remarks,
        "Unexpected violations": failures,
    }
    return ["\n".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]


def _totals(findings: list[Finding]) -> str:
    verdicts = Counter((row.source, row.verdict) for row in findings)
    return (
        f"Proved bounds: {verdicts['proved', 'holds']} hold and {verdicts['proved', 'FAILED']} fail. "
        f"Printed statements: {verdicts['printed', 'holds']} hold and {verdicts['printed', 'false']} are false."
    )
