"""The record of a game: one table of columns, with one entry a round.

`Game`, its prefixes, `to_frame` and saved files all read `COLUMNS`, and both loops write through `write_round`.
So a new column is one line in `Record` and one in `write_round`.
"""

from dataclasses import Field, dataclass, fields
from typing import Annotated, Any, NamedTuple, get_args

import numpy as np

from regretlab.convex.arrays import Array, frozen
from regretlab.convex.jit import array_of, shared
from regretlab.oracles.accuracy import missed

NO_SOLVER = "none"  # The solver of an update that was not a subproblem.
NOT_POSED = "no subproblem posed"  # How that is shown.
SOLVER_NAMES = ("kernel", "clarabel", "scs", "ecos", NO_SOLVER)  # A game adds the name of any other.


class Kept(NamedTuple):
    """A column's type; its name in a saved file, if that differs; and its heading, if `to_frame` shows it."""

    dtype: type = float
    saved: str | None = None
    heading: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Entry t - 1 of each column belongs to round t and to the update after it. `Game` says what they hold."""

    losses: Annotated[Array, Kept(heading="loss")]
    forward_losses: Annotated[Array, Kept(heading="forward_loss")]
    # g_t.w_{t+1} + r(w_{t+1}), and the dual norm of g_t. Both are NaN where no subgradient was taken,
    # and the second also where it is left until someone asks.
    linear_losses: Annotated[Array, Kept(saved="linear_forward_losses")]
    used_norms: Annotated[Array, Kept(saved="gradient_norms")]
    steps: Annotated[Array, Kept(heading="step")]
    etas: Annotated[Array, Kept(heading="eta")]
    deltas: Annotated[Array, Kept(heading="delta")]
    gaps: Annotated[Array, Kept(heading="gap")]
    residuals: Annotated[Array, Kept(heading="residual")]
    iterations: Annotated[Array, Kept(np.int64, heading="iterations")]
    solver_codes: Annotated[Array, Kept(np.int8, saved="solvers", heading="solver")]  # Into `Game.solver_names`.
    uncertified: Annotated[Array, Kept(bool)]
    # theta_t.w_{t+1}, by which a replay knows the subproblem that a user's learner posed; and otherwise NaN.
    posed_terms: Annotated[Array, Kept()]
    # These differ from run to run, so the table of a game leaves them out.
    solver_seconds: Annotated[Array, Kept()]
    certificate_seconds: Annotated[Array, Kept()]


class Column(NamedTuple):
    """A field of `Record`, and how it is `Kept`."""

    name: str
    dtype: type
    saved: str
    heading: str | None


def _column(item: Field[Array]) -> Column:
    kept: Kept = get_args(item.type)[1]
    return Column(item.name, kept.dtype, kept.saved or item.name, kept.heading)


COLUMNS = tuple(map(_column, fields(Record)))
#: The same columns as a named tuple, which compiled code can read.
Columns = NamedTuple("Columns", [(column.name, array_of(column.dtype)) for column in COLUMNS])  # type: ignore[misc]


@shared
def write_round(
    record: Any,
    place: int,
    loss: float,
    penalty: float,
    forward_loss: float,
    forward_tangent: float,
    forward_penalty: float,
    step: float,
    gradient_norm: float,
    eta: float,
    delta: float,
    gap: float,
    exact: bool,
    residual: float,
    iterations: int,
    solver_code: int,
    posed_term: float,
    solver_seconds: float,
    certificate_seconds: float,
) -> None:
    """Write one round to `Columns`. The forward values are at w_{t+1}, and the tangent is g_t.w.

    `exact` says whether the gap is what delta = 0 promises, and is read only where delta is 0.
    """
    record.losses[place] = loss + penalty
    record.forward_losses[place] = forward_loss + forward_penalty
    record.linear_losses[place] = forward_tangent + forward_penalty
    record.steps[place] = step
    record.used_norms[place] = gradient_norm
    record.etas[place] = eta
    record.deltas[place] = delta
    record.gaps[place] = gap
    record.residuals[place] = residual
    record.iterations[place] = iterations
    record.solver_codes[place] = solver_code
    record.uncertified[place] = missed(gap, delta, exact)
    record.posed_terms[place] = posed_term
    record.solver_seconds[place] = solver_seconds
    record.certificate_seconds[place] = certificate_seconds


def empty_columns(rounds: int) -> Any:
    """`Columns` with room for this many rounds. Their pages cost nothing until a round writes to them."""
    block = np.zeros((len(COLUMNS), rounds))  # One large block gets large pages, which are much quicker to touch.
    rows = zip(block, COLUMNS, strict=True)
    return Columns._make([row if column.dtype is float else row.view(column.dtype)[:rounds] for row, column in rows])


def first_rounds(record: Any, rounds: int) -> dict[str, Array]:
    """Read-only views of the start of each column of a `Record` or of `Columns`, by name."""
    return {column.name: frozen(getattr(record, column.name)[:rounds]) for column in COLUMNS}
