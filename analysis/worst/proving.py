"""From a dual answer in floats to a proof in fractions. Nothing here need be trusted but the model's inequalities."""

from dataclasses import replace
from decimal import ROUND_CEILING, Context
from fractions import Fraction

import numpy as np

from regretlab.analysis.worst.algebra import Vector
from regretlab.analysis.worst.model import Model
from regretlab.analysis.worst.proof import Proof, Use
from regretlab.analysis.worst.solving import Optimum, solve
from regretlab.analysis.worst.typesetting import definitions
from regretlab.convex.arrays import Array

_DIGITS = 10  # Each weight is a decimal with this many, so that it prints exactly.
_NEGLIGIBLE = 1e-10  # In the solver's units, a weight, a coefficient or a whole square this small is left out.
_DOUBTFUL = (1e-2, 1e-4)  # A weight below one of these may only be the solver's noise.
_MOST_READABLE = 600  # A proof that would stay longer than this is not worth a solve to shorten.
_BREVITY = 1e-7  # The share of the bound that may be given up for a shorter proof.
_SHIFT = 1e-12  # Added to a semidefinite matrix's diagonal, as a share of its norm, so that it factors.


def prove(model: Model, optimum: Optimum) -> Proof:
    """The proof that this optimum's multipliers give."""
    exact = Model(model.question, model.steps, Fraction)
    stated = {inequality.name: inequality for inequality in exact.program.inequalities}
    y = _few_multipliers(optimum)
    names = [inequality.name for inequality in model.program.inequalities]
    proof = Proof(
        subject=str(model.question),
        definitions=definitions(exact),
        quantity=exact.objective,
        inequalities=tuple(
            Use(name, _decimal(weight), stated[name].left, Fraction(stated[name].limit))
            for name, weight in zip(names, optimum.weights(y), strict=True)
            if weight and name in stated
        ),
        squares=_squares(model, optimum, y),
        sizes=exact.program.vectors | exact.program.numbers,
        remainder=Fraction(0),
        bound=Fraction(0),
    )
    remainder = _rounded_up(proof.largest_remainder())
    return replace(proof, remainder=remainder, bound=_rounded_up(proof.limits() + remainder))


def _rounded_up(number: Fraction) -> Fraction:
    return Fraction(Context(_DIGITS, ROUND_CEILING).divide(number.numerator, number.denominator))


def _decimal(number: float) -> Fraction:
    return Fraction(f"{number:.{_DIGITS}g}")


def _few_multipliers(optimum: Optimum) -> Array:
    """The multipliers of a solve without the doubtful rows, if its bound is as good."""
    scaled, y = optimum.scaled, optimum.best.y
    upper = scaled.upper_bound(y)
    for doubtful in _DOUBTFUL:
        needed = y > doubtful
        if 0 < needed.sum() <= _MOST_READABLE:
            fewer = solve(scaled, needed)[-1].y
            if scaled.upper_bound(fewer) <= upper + _BREVITY * abs(upper):
                y = fewer
                break
    return np.where(y > _NEGLIGIBLE, y, 0.0)


def _squares(model: Model, optimum: Optimum, y: Array) -> tuple[Vector, ...]:
    """Vectors whose squares add up to the weighted inequalities' quadratic part, less the quantity's.

    They are the columns of a Cholesky factor. With the vertices last it is sparse, as few inequalities multiply two
    subgradients.
    """
    sizes = model.program.vectors
    order = np.argsort([Vector({name: 1}) in model.names for name in sizes], kind="stable")
    names = np.array(list(sizes))[order].tolist()
    matrix = -optimum.scaled.leftover(y).gram[np.ix_(order, order)]
    levels = np.linalg.eigvalsh(matrix)
    shift = max(-levels[0], 0) + _SHIFT * max(levels[-1], 1)
    columns = np.linalg.cholesky(matrix + shift * np.eye(len(matrix))).T
    root = optimum.scaled.unit**0.5
    return tuple(
        Vector(
            {
                name: _decimal(root * c / sizes[name])
                for name, c in zip(names, column, strict=True)
                if abs(c) > _NEGLIGIBLE
            }
        )
        for column in columns
        if abs(column).sum() ** 2 > _NEGLIGIBLE
    )
