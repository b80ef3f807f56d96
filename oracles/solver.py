"""The contract between the oracle and a solver: a solver proposes points, and the oracle certifies them."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.lifted import Lifted
from regretlab.oracles.closed_form import ClosedForm
from regretlab.oracles.subproblem import Subproblem


class Minorant(NamedTuple):
    """An affine function <slope, u> + offset that lies below the objective less a R and the penalty in `form`.

    It is kept as seen from a point w, by `headroom` = f(w) - offset, since the offset alone would lose digits.
    """

    form: ClosedForm
    slope: Array
    headroom: float


class Certificate(NamedTuple):
    """What is proved of a point of the set.

    Attributes:
        mirror: The gradient of R at the point, right even where an entropic weight underflows.
        gap: The objective at the point is at most this far above the minimum.
        exact: Whether that is as small as delta = 0 promises, on this problem's own scale.
        minorant: The bound behind the gap, as seen from the point. The residual of bound C follows from it.
        residual: That residual, where the solver knows it without more work.
        lifted: The accurate values there of terms with inner variables, where the solver knows those too.
    """

    point: Array
    mirror: Array
    gap: float
    exact: bool
    minorant: Minorant | None = None
    residual: float | None = None
    lifted: dict[Lifted, float] | None = None


class Proposal(NamedTuple):
    """A point of the set that a solver offers.

    Attributes:
        iterations: The work done since the solver's last proposal.
        solver: Who found the point, if not the solver that the oracle names.
        certificate: The solver's own proof, if it has a dual answer. Without one, the oracle finds the gap.
        certifying: The seconds that went to the certificate, where they can be told from the search for the point.
    """

    point: Array
    iterations: int = 1
    solver: str | None = None
    certificate: Certificate | None = None
    certifying: float = 0.0

    @property
    def proved(self) -> Certificate:
        """The certificate of a proposal that is known to have one."""
        assert self.certificate is not None
        return self.certificate


class Solver(Protocol):
    def __call__(self, problem: Subproblem, delta: float, start: Array, /) -> Iterable[Proposal]:
        """Propose points with their certificates, until one is within delta. The problem is `simplified`."""


class Method(Protocol):
    def __call__(self, problem: Subproblem, delta: float, start: Array, budget: int | None, /) -> Iterable[Proposal]:
        """Propose bare points, which the oracle measures. It stops asking at the first that is within delta.

        The oracle takes no more points than the `budget`. A method whose points take several iterations each keeps
        to it by itself.
        """
