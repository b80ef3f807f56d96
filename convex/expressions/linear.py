"""A formula as linear equations, in w and in one more unknown for each entry of each curved atom."""

from functools import reduce
from itertools import accumulate
from math import prod
from operator import add
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.affine import AFFINE, SMALL, chained
from regretlab.convex.expressions.atoms import kind_of
from regretlab.convex.expressions.formula import Formula


class Affine(NamedTuple):
    """matrix @ x + offset, with the entries in C order. The matrix is dense or sparse."""

    matrix: Any
    offset: Array


class Atom(NamedTuple):
    """A curved atom: its node, which unknowns are its entries, and its arguments. A constant one is None."""

    node: Any
    columns: Array
    arguments: list[Affine | None]


class Linearised(NamedTuple):
    """A formula's value as an affine function of the unknowns x, and the curved atoms whose entries are in x."""

    value: Affine
    atoms: list[Atom]


def linearised(formulas: list[Formula], dim: int) -> list[Linearised]:
    """The formulas in one x, which holds w and then each one's curved atoms in turn."""
    starts = list(accumulate(map(_curved_entries, formulas), initial=dim))
    return [_linearised(formula, first, starts[-1]) for formula, first in zip(formulas, starts, strict=False)]


def _curved_entries(formula: Formula) -> int:
    return sum(step.node.size for step in formula.structure.steps if step.args and kind_of(step.node) not in AFFINE)


def _linearised(formula: Formula, first: int, unknowns: int) -> Linearised:
    dim, tape = formula.structure.dim, formula.structure.tape
    values = tape.inputs(np.zeros(dim), formula.numbers)
    matrices, atoms = {0: _picking(0, dim, unknowns)}, []
    for slot, step in enumerate(formula.structure.steps):
        if not step.args:
            continue
        if kind_of(step.node) in AFFINE:
            args = [values[k] for k in step.args]
            terms = [chained(step.node, args, place, matrices[k]) for place, k in enumerate(step.args) if k in matrices]
            values[slot], matrices[slot] = tape.evaluators[slot](args), reduce(add, terms)
        else:
            size = prod(tape.shapes[slot])
            arguments = [Affine(matrices[k], np.ravel(values[k])) if k in matrices else None for k in step.args]
            atoms.append(Atom(step.node, np.arange(first, first + size), arguments))
            values[slot], matrices[slot] = np.zeros(tape.shapes[slot])[()], _picking(first, size, unknowns)
            first += size
    return Linearised(Affine(formula.scale * matrices[len(values) - 1], formula.scale * np.ravel(values[-1])), atoms)


def _picking(first: int, size: int, unknowns: int) -> Any:
    """The matrix that takes `size` entries of x from `first` on."""
    if size * unknowns <= SMALL:
        return np.eye(size, unknowns, first)
    return sp.csr_array((np.ones(size), np.arange(first, first + size), np.arange(size + 1)), shape=(size, unknowns))


def dense(matrix: Any) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
