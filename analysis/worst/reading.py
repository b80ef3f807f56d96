"""Reading a learner's coefficients from its `pose`.

It is run in a space with one coordinate for each step, and step k is answered with the k-th unit vector. If it is
linear in its vectors, whatever it poses there is a list of its coefficients. Then it is run on random vectors, where
it must pose those same combinations of them.
"""

from collections.abc import Callable
from functools import partial
from math import isclose

import numpy as np

from regretlab.algorithms.learner import Learner
from regretlab.analysis.worst.question import ELSEWHERE, Question
from regretlab.analysis.worst.stand_ins import Run, StandIn, Step, Unreadable, prepared_on
from regretlab.convex.arrays import Array
from regretlab.convex.errors import InputError, RegretlabError

#: The dimension and the scale of each test. On a line every angle is 0 or 180 degrees, and lengths vary most. The
#: extreme scales meet any threshold on a length.
_TESTS = ((1, 1.0), (1, 0.3), (2, 1e-12), (3, 1e9), (7, 1.0), (2, 0.0))
_SAME = 1e-11  # The share of its terms by which a result may differ through rounding.
_STEPS_A_ROUND = 3  # A gradient, a solve and the point played.
_MOST_STEPS = 2000
_NOT_LINEAR = "has coefficients that depend on the data, the dimension or chance, so it is not linear in its vectors"


class _OutOfCoordinates(BaseException):
    """A learner's own `except Exception` must not catch this."""


def read(question: Question) -> list[Step]:
    """The learner's steps. Entry k of each step's vector is its coefficient on the answer to step k."""
    steps = on_unit_vectors(question, question.given)
    rng = np.random.default_rng(0)
    for dim, scale in _TESTS:
        lengths = [question.lipschitz if step.kind == "asked" else question.diameter for step in steps]
        images = scale * np.array(lengths)[:, None] * rng.standard_normal((len(steps), dim))
        run = Run(dim, _rows_of(images), partial(_any_number, rng, scale))
        try:
            _play(question, question.given, run)
        except (_OutOfCoordinates, InputError) as error:  # It did neither on the unit vectors.
            raise _refusal(question, _NOT_LINEAR) from error
        if not _agree(steps, run.steps, images):
            raise _refusal(question, _NOT_LINEAR)
    return steps


def on_unit_vectors(question: Question, learner: Learner) -> list[Step]:
    """`read` with no test, for a learner that differs only in its rate from one that has passed."""
    dim = _STEPS_A_ROUND * question.rounds
    while dim <= _MOST_STEPS:
        run = Run(dim, _rows_of(np.eye(dim)), lambda: 1.0)
        try:
            _play(question, learner, run)
        except _OutOfCoordinates:
            dim *= 2
        else:
            return run.steps
    raise _refusal(question, "asks for too many gradients and solves at this horizon")


def _any_number(rng: np.random.Generator, scale: float) -> float:
    return scale * rng.standard_normal() * rng.lognormal(0, 3)


def _rows_of(images: Array) -> Callable[[int], Array]:
    def row(k: int) -> Array:
        if k == len(images):
            raise _OutOfCoordinates
        return images[k]

    return row


def _play(question: Question, learner: Learner, run: Run) -> None:
    stand_in = StandIn(run.dim, question.diameter, run)
    try:
        with np.errstate(all="ignore"):
            run.play(prepared_on(stand_in, learner, question.rounds, question.lipschitz), question.updates)
    except Unreadable as error:
        raise _refusal(question, str(error)) from None
    except RegretlabError as error:
        raise _refusal(question, f"failed in round {run.t} ({error})") from error
    except Exception as error:
        cause = f"failed in round {run.t} on unknown losses ({type(error).__name__}: {error})"
        raise _refusal(question, f"{cause}, as it may if its coefficients depend on the data") from error


def _agree(steps: list[Step], tested: list[Step], images: Array) -> bool:
    """Whether the tested steps are these, with each unit vector replaced by its image."""
    if len(steps) != len(tested):
        return False
    size = 0.0  # Terms that have cancelled leave their rounding behind, so it is the largest so far.
    for step, other in zip(steps, tested, strict=True):
        coefficients = step.vector[: len(images)]
        size = max(size, (abs(coefficients) @ abs(images)).max())
        same_vector = abs(coefficients @ images - other.vector).max() <= _SAME * size
        same_numbers = isclose(step.curvature, other.curvature, rel_tol=_SAME) and step.weights == other.weights
        same_kind = (step.kind, step.t, step.loss, step.exact) == (other.kind, other.t, other.loss, other.exact)
        if not (same_vector and same_numbers and same_kind):
            return False
    return True


def _refusal(question: Question, reason: str) -> InputError:
    return InputError(f"worst_case cannot read {type(question.given).__name__}: it {reason}; {ELSEWHERE}")
