"""What `verify` returns."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from html import escape
from math import inf, nan
from typing import TYPE_CHECKING, Literal, TypeAlias

from regretlab.analysis.text import notes, number, paragraphs, table

if TYPE_CHECKING:
    import pandas as pd

    from regretlab.analysis.bounds.terms import Terms

Status: TypeAlias = Literal["holds", "violated", "inconclusive", "not applicable"]

_COLUMNS = ("source", "quantity", "measured", "bound", "ratio", "tightest_round", "status", "reason", "about")
_TERMS = ("for the comparator", "for drift", "for stability", "for errors in the points")
_NOISE = 1e-10  # A term below this share of its bound is the rounding of sums that cancel.
_LEGEND = (
    'A "printed" bound is as its source states it, and some are false; a "proved" one must hold. See docs/bounds.md.\n'
    "measured and bound are at the last round, or for a step at its worst. The ratio is the largest at any round.\n"
    'The forward regret is that of playing each point a round early. A bound "in hindsight" sums the moves made.'
)


@dataclass(frozen=True)
class Check:
    """One bound, held against one game.

    Attributes:
        name: As in the catalogue of docs/bounds.md.
        source: "proved", "printed" or "conjecture".
        quantity: The name of what is bounded, such as "regret", "forward_regret", "stability" or "step".
        status: "holds", "violated", "inconclusive" or "not applicable".
        measured, bound: The two sides at T, or for a step at `tightest_round`. NaN if not applicable.
        ratio: measured/bound at `tightest_round`. NaN where the bound is not positive.
        tightest_round: Where the run came closest to the bound, or broke it most.
        reason: Why the status is not a plain "holds".
        about: What is bounded, in words.
        statement: The inequality in words.
        in_expectation: Whether it is claimed only between the means of its sides.
        hindsight: Whether the bound sums the moves that were made, so that it predicts nothing.
        relevant: Whether the bound is about this game's learner at all.
        terms: For a regret guarantee, what `bound` adds up: `comparator`, `drift`, `stability` and `error`.
    """

    name: str
    source: str
    quantity: str
    status: Status
    reason: str = ""
    measured: float = nan
    bound: float = nan
    ratio: float = nan
    tightest_round: int | None = None
    statement: str = field(default="", repr=False)
    hindsight: bool = field(default=False, repr=False)
    relevant: bool = field(default=True, repr=False)
    terms: "Terms | None" = field(default=None, repr=False)
    about: str = field(default="", repr=False)
    in_expectation: bool = field(default=False, repr=False)


@dataclass(frozen=True, repr=False)
class Report:
    """The checks of one game. Iterate over it, or index it by name.

    Attributes:
        title: What was played.
        verdict: One sentence: the regret, its `guarantee`, and how much of that is due to delta.
        due_to_delta: How much lower the guarantee would be on the same run with no error; NaN if there is none.
        contradictions: The declared constants that the run shows to be false, each with the evidence.
        legend: How to read the printed table.
    """

    checks: tuple[Check, ...]
    title: str = ""
    contradictions: tuple[str, ...] = ()
    verdict: str = ""
    due_to_delta: float = nan
    legend: str = _LEGEND

    @property
    def guarantee(self) -> Check | None:
        """The least proved bound on the regret, apart from those in hindsight."""
        return tightest_bound(self)

    @property
    def ok(self) -> bool:
        """Whether no proved bound is violated."""
        return not any(check.source == "proved" and check.status == "violated" for check in self)

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __len__(self) -> int:
        return len(self.checks)

    def __contains__(self, name: object) -> bool:
        return any(name in (check.name, check) for check in self)

    def __getitem__(self, name: str) -> Check:
        for check in self:
            if check.name == name:
                return check
        relevant = ", ".join(check.name for check in self if check.relevant)
        raise KeyError(f"no check is named {name!r}; those about this learner are {relevant}")

    def to_frame(self) -> "pd.DataFrame":
        """One row a check, indexed by name."""
        import pandas as pd

        rows = [[getattr(check, column) for column in _COLUMNS] for check in self]
        frame = pd.DataFrame(rows, pd.Index([check.name for check in self], name="name"), _COLUMNS)
        return frame.astype({"tightest_round": "Int64"})

    def _summary(self) -> str:
        tallies = []
        for source in dict.fromkeys(check.source for check in self):
            counts = Counter(check.status for check in self._applied() if check.source == source)
            words = ", ".join(f"{n} {status.replace('holds', 'held')}" for status, n in counts.most_common())
            tallies.append(f"{source.title()}: {words or 'none applied'}.")
        verdict = "No proved bound is violated." if self.ok else "A PROVED BOUND IS VIOLATED."
        return "\n".join([*(f"Warning: {words}." for words in self.contradictions), " ".join([*tallies, verdict])])

    def _applied(self) -> list[Check]:
        """The checks that have a verdict. Within each source, the guarantees come before those in hindsight."""
        sources = [check.source for check in self]
        applied = (check for check in self if check.status != "not applicable")
        return sorted(applied, key=lambda check: (sources.index(check.source), check.hindsight))

    def _sums(self) -> Iterator[str]:
        """Each guarantee's terms in words."""
        for check in self._applied():
            if check.terms is not None:
                values = (value if abs(value) > _NOISE * abs(check.bound) else 0 for value in check.terms)
                terms = (f"{value:.4g} {words}" for value, words in zip(values, _TERMS, strict=True))
                yield f"{check.name} adds up {', '.join(terms)}."

    def __repr__(self) -> str:
        rows = [_cells(check) for check in self._applied()]
        header = ("check", "source", "what it bounds", "measured", "bound", "worst ratio", "at round", "status")
        unapplied = [check for check in self if check.relevant and check.status == "not applicable"]
        noted = [check for check in self._applied() if check.status != "holds"] + unapplied
        grid = paragraphs(table(header, rows, numeric=range(3, 7)), self.legend) if rows else ""
        return paragraphs(self.verdict, self.title, grid, "\n".join(self._sums()), notes(noted), self._summary())

    def _repr_html_(self) -> str:
        frame = self.to_frame()[[check.relevant for check in self]].astype({"tightest_round": float})
        closing = "".join(f"<p>{escape(text)}</p>" for text in [*self._sums(), self._summary()])
        opening = f"<p>{escape(self.verdict)}</p>" if self.verdict else ""
        return opening + in_words(frame).to_html(na_rep="", float_format=number) + closing


def in_words(frame: "pd.DataFrame") -> "pd.DataFrame":
    """`Report.to_frame` for a reader, with each quantity's words in place of its name."""
    return frame.assign(quantity=frame.about).drop(columns="about").rename(columns={"quantity": "what it bounds"})


def _cells(check: Check) -> list[str]:
    figures = (check.measured, check.bound, check.ratio, check.tightest_round)
    return [check.name, check.source, check.about or check.quantity, *map(number, figures), check.status]


def tightest_bound(report: Report, quantities: Collection[str] = ("regret",)) -> Check | None:
    """The least proved bound at T. Those in hindsight do not count: measured along the path, they predict nothing."""
    proved = (check for check in report if check.source == "proved" and check.status != "not applicable")
    checks = (check for check in proved if check.quantity in quantities and not check.hindsight and check.bound < inf)
    return min(checks, key=lambda check: check.bound, default=None)
