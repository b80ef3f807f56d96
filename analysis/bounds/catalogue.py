"""The built-in bounds. A new family is one more line in `FAMILIES`."""

from collections import Counter
from collections.abc import Iterable

from regretlab.analysis.bounds.bound import Bound
from regretlab.analysis.bounds.families import (
    adaptive,
    bandits,
    batched,
    dual_averaging,
    feedback,
    leaders,
    local,
    master,
    mirror,
    path,
    tracking,
    transferred,
)
from regretlab.analysis.bounds.family import Family, Growth
from regretlab.convex.errors import InputError

FAMILIES: tuple[Family, ...] = (
    path.FAMILY,
    leaders.FAMILY,
    dual_averaging.FAMILY,
    mirror.FAMILY,
    master.FAMILY,
    adaptive.FAMILY,
    transferred.FAMILY,
    tracking.FAMILY,
    feedback.FAMILY,
    bandits.FAMILY,
    batched.family(inner_bounds=lambda: PROVED),
    local.FAMILY,
)
PROVED: tuple[Bound, ...] = tuple(bound for family in FAMILIES for bound in family.bounds)
GROWTHS: tuple[Growth, ...] = tuple(growth for family in FAMILIES for growth in family.growths)


def all_bounds() -> tuple[Bound, ...]:
    """The proved bounds, and then those printed in the two texts."""
    from regretlab.papers.printed import PRINTED  # They are written with this package, so they load after it.

    return PROVED + PRINTED


def checked_conjectures(conjectures: Iterable[Bound]) -> tuple[Bound, ...]:
    """A user's bounds, each with a name of its own."""
    own = tuple(conjectures) if isinstance(conjectures, Iterable) else (conjectures,)
    if not all(isinstance(bound, Bound) for bound in own):
        raise InputError("conjectures must be a list of rl.Bound")
    [(name, uses)] = Counter(bound.name for bound in all_bounds() + own).most_common(1)
    if uses > 1:
        raise InputError(f"two bounds are named {name!r}")
    return own
