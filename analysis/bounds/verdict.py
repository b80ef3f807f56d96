"""The sentence that opens a report: the regret, its guarantee, and how much of that is due to delta."""

from math import inf, isnan

from regretlab.analysis.bounds.report import Report
from regretlab.analysis.text import figure

_LAST_DIGIT = 1e-4  # A comparator's gap below this share of the regret does not show in four digits.
_NO_GAP = 1e-8  # Nor does this one matter beside a regret of 0.
_LEAST_SHARE = 1e-3  # Of a guarantee, that is worth a number.


def verdict(opening: str, report: Report, due_to_delta: float, kind: str = "guarantee") -> str:
    """`opening` says what the regret is, and `kind` which guarantees the report could have."""
    guarantee = report.guarantee
    if guarantee is None:
        sentence = f"{opening}, and no proved {kind} applies"
    else:
        kind = "guarantee in expectation" if guarantee.in_expectation else kind
        sentence = f"{opening}, and its {kind} is {figure(guarantee.bound)} ({guarantee.name})"
        sentence += _share(due_to_delta, guarantee.bound)
    broken = [check.name for check in report if check.source == "proved" and check.status == "violated"]
    return f"{sentence}{violation_words(broken)}."


def violation_words(names: list[str]) -> str:
    """The end of a sentence, if these proved bounds are violated."""
    return f"; but A PROVED BOUND IS VIOLATED: {', '.join(names)}" if names else ""


def regret_words(regret: float, comparator_gap: float) -> str:
    """The best fixed point may be better than the one found by its gap, and the regret higher."""
    if comparator_gap == inf:
        return f"The regret is at least {figure(regret)}"
    if gap_shows(regret, comparator_gap):
        return f"The regret is between {figure(regret)} and {figure(regret + comparator_gap)}"
    return f"The regret is {figure(regret)}"


def gap_shows(regret: float, comparator_gap: float) -> bool:
    """Whether the comparator's gap could change the regret as it is printed."""
    return comparator_gap > max(_LAST_DIGIT * abs(regret), _NO_GAP)


def _share(due: float, guarantee: float) -> str:
    if isnan(due):
        return ""
    if due == 0:
        return ", none of which is due to δ"
    if due < _LEAST_SHARE * guarantee:
        return f", of which less than {_LEAST_SHARE:.1%} is due to δ"
    percent = f" ({due / guarantee:.1%})" if due <= guarantee else ""  # Another term may be negative.
    return f", of which {figure(due)}{percent} is due to δ"
