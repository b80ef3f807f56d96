"""The value, the derivative and the domain of each CVXPY atom that a function may use.

CVXPY's own `.grad` takes about a millisecond, is missing for some atoms, and needs values stored in shared
variables. An atom with no rule here is refused.
"""

from collections.abc import Callable
from functools import partial, reduce
from math import inf, log2
from operator import add
from typing import Any

import numpy as np
from scipy.special import entr, expit, softmax

from regretlab.convex.arrays import Array
from regretlab.convex.expressions.affine import AFFINE, gathered_places, jacobian
from regretlab.convex.internals import geo_mean_weights
from regretlab.convex.norms import p_norm
from regretlab.convex.spectra import symmetric_part

#: A vector-Jacobian product. From an atom's adjoint `seed`, its arguments' values and a place among them, it gives
#: the adjoint of the argument at that place.
Pullback = Callable[[Any, list[Any], int], Any]

_ASYMMETRY = 1e-9  # The share of a matrix's largest entry by which it may differ from its transpose.
_EIGENVALUE_ERROR = 2.0**-50  # The share of the largest eigenvalue by which LAPACK may miss another.


def kind_of(node: Any) -> str:
    """The atom's name. One whose exponent CVXPY writes as a fraction is the same kind as the exact one."""
    return type(node).__name__.removesuffix("Approx")


def times(seed: Any, factor: Any) -> Any:
    """A product in which zero beats infinity: a branch with no influence needs no subgradient."""
    if isinstance(seed, float) and isinstance(factor, float):
        return seed * factor if seed and factor else 0.0
    if isinstance(seed, float) and 0 < abs(seed) < inf:
        return seed * factor
    return np.where((seed == 0) | (factor == 0), 0.0, seed * factor)


# Atoms of one argument that act entry by entry.

SLOPES: dict[str, Callable[[Any, Any], Any]] = {
    "abs": lambda node, x: np.sign(x),
    "exp": lambda node, x: np.exp(x),
    "xexp": lambda node, x: (1 + x) * np.exp(x),
    "log": lambda node, x: np.divide(1, x),
    "log1p": lambda node, x: np.divide(1, 1 + x),
    "entr": lambda node, x: -1 - np.log(x),
    "logistic": lambda node, x: expit(x),
    "HuberAtom": lambda node, x: 2 * np.minimum(np.maximum(x, -node.M.value), node.M.value),
    "Power": lambda node, x: times(node.p.value, np.power(x, node.p.value - 1.0)),
}


# Atoms that reduce some axes. Each rule gets the entries that are reduced together along its first axis.


def _one_hot_argmax(scores: Array) -> Array:
    """True at the first largest entry along the first axis."""
    return np.equal.outer(np.arange(len(scores)), scores.argmax(axis=0))


def _pnorm(node: Any, x: Array) -> Array:
    """sign(x) (|x| / |x|_p)^(p - 1)."""
    p = float(node.p)
    length = p_norm(x, p, axis=0)
    if p < 1:
        return (x / length) ** (p - 1)
    return np.sign(x) * (abs(x) / np.where(length > 0, length, 1)) ** (p - 1)


def _sum_largest(node: Any, x: Array) -> Array:
    """1 on the k largest entries. A fractional k gives the next one its fraction."""
    return np.clip(node.k - np.argsort(np.argsort(-x, axis=0), axis=0), 0, 1)


def _geo_mean(node: Any, x: Array) -> Array:
    """The weights times the mean, over x."""
    weights = geo_mean_weights(node)
    return times(weights, np.prod(x.T**weights, axis=-1, keepdims=True) / x.T).T


_REDUCTIONS: dict[str, Callable[[Any, Array], Any]] = {
    "Pnorm": _pnorm,
    "norm1": lambda node, x: np.sign(x),
    "norm_inf": lambda node, x: np.sign(x) * _one_hot_argmax(abs(x)),
    "max": lambda node, x: _one_hot_argmax(x),
    "min": lambda node, x: _one_hot_argmax(-x),
    "log_sum_exp": lambda node, x: softmax(x, axis=0),
    "sum_largest": _sum_largest,
    "GeoMean": _geo_mean,
}


def reduced_first(node: Any, x: Array) -> tuple[Array, Any]:
    """The argument with the axes that the atom reduces moved to the front, and those axes."""
    axes: Any = range(x.ndim) if node.axis is None else np.atleast_1d(node.axis)
    return np.moveaxis(x, axes, range(len(axes))), axes


def _reduction(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    slope, x = _REDUCTIONS[kind_of(node)], np.asarray(args[0])
    if x.ndim == 1:
        return times(seed, slope(node, x))
    moved, axes = reduced_first(node, x)
    adjoints = times(np.ravel(seed, "F"), slope(node, moved.reshape(-1, node.size, order="F")))
    return np.moveaxis(adjoints.reshape(moved.shape, order="F"), range(len(axes)), axes)


# Functions of a matrix's spectrum. Each rule gives the derivatives in the eigenvalues, which are in rising order.

_EIGENVALUE_SLOPES: dict[str, Callable[[Any, Array], Any]] = {
    "lambda_max": lambda node, eigenvalues: np.arange(eigenvalues.shape[-1])[::-1] == 0,
    "lambda_sum_largest": lambda node, eigenvalues: np.clip(node.k - np.arange(eigenvalues.shape[-1])[::-1], 0, 1),
    "log_det": lambda node, eigenvalues: 1 / np.maximum(eigenvalues, 0),
    "tr_inv": lambda node, eigenvalues: -1 / np.maximum(eigenvalues, 0) ** 2,
    "von_neumann_entr": lambda node, eigenvalues: -1 - np.log(np.maximum(eigenvalues, 0)),
}


def _spectral(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """Q diag(slopes) Q', where the columns of Q are the eigenvectors."""
    eigenvalues, vectors = np.linalg.eigh(symmetric_part(args[0]))
    slopes = _EIGENVALUE_SLOPES[kind_of(node)](node, eigenvalues)
    return times(np.asarray(seed)[..., None, None], (vectors * slopes[..., None, :]) @ vectors.mT)


def _singular(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """U V', over the first pair of singular vectors for the spectral norm and over all for the nuclear norm."""
    left, _, right = np.linalg.svd(args[0], full_matrices=False)
    rank = 1 if kind_of(node) == "sigma_max" else len(right)
    return times(seed, left[:, :rank] @ right[:rank])


# The rest.


def _quad_over_lin(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """|x|^2 / y has the slopes 2 x / y and -|x / y|^2."""
    x, y = args[0], np.asarray(args[1]).item()
    seeds = np.expand_dims(seed, () if node.axis is None or node.keepdims else node.axis)[()]
    return times(seeds, 2 * x / y) if place == 0 else -np.sum(times(seeds, np.square(x / y)))


def _matrix_frac(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """tr(X' P^-1 X) has the slopes 2 S and -S S', where S = P^-1 X."""
    solved = np.linalg.solve(args[1], args[0])
    columns = solved.reshape(len(solved), -1)
    return times(seed, 2 * solved if place == 0 else -columns @ columns.T)


def _huber_perspective(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """t huber(x / t) has the slopes 2 r and -r^2, where r is x / t clipped to the threshold."""
    inner = np.clip(np.divide(*args), -node.M.value, node.M.value)
    return times(seed, 2 * inner if place == 0 else -inner * inner)


def _divergence(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """The rule for x log(x / y) + mass (y - x), which is smooth in y where x is 0."""
    x, y = args
    mass = 1.0 if kind_of(node) == "kl_div" else 0.0
    return times(seed, np.log(np.divide(x, y)) + 1 - mass if place == 0 else mass - times(x, np.divide(1, y)))


def _dotsort(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """Each entry's slope is the weight of the same rank, once the weights are padded with zeros."""
    x, weights = np.ravel(args[0]), np.ravel(args[1])
    ordered = np.sort(np.r_[weights, np.zeros(len(x) - len(weights))])
    return times(seed, ordered[np.argsort(np.argsort(x))].reshape(np.shape(args[0])))


def _cummax(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    """Each entry's seed goes to the place that holds the maximum so far."""
    x, axis = (np.ravel(args[0]), 0) if node.axis is None else (args[0], node.axis)
    places = np.arange(x.size).reshape(x.shape)
    leaders = np.maximum.accumulate(np.where(x == np.maximum.accumulate(x, axis), places, 0), axis)
    return np.bincount(leaders.ravel(), np.ravel(seed), x.size).reshape(np.shape(args[0]))


def _matmul(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    left, right = args
    if left.ndim > 2 or right.ndim > 2:
        return (np.ravel(seed) @ jacobian(node, args, place)).reshape(args[place].shape)
    if place == 0:
        return times(np.asarray(seed)[..., None], right) if right.ndim == 1 else seed @ right.T
    if left.ndim == 1:
        return times(seed, left[:, None] if np.ndim(seed) else left)
    return left.T @ seed


def _cumsum(node: Any, seed: Any, args: list[Any], place: int) -> Any:
    return np.flip(np.cumsum(np.flip(seed, node.axis), node.axis), node.axis).reshape(np.shape(args[0]))


_PULLBACKS: dict[str, Callable[[Any, Any, list[Any], int], Any]] = {
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(_EIGENVALUE_SLOPES, _spectral),
    **dict.fromkeys(["sigma_max", "normNuc"], _singular),
    **dict.fromkeys(["rel_entr", "kl_div"], _divergence),
    "quad_over_lin": _quad_over_lin,
    "MatrixFrac": _matrix_frac,
    "HuberPerspectiveAtom": _huber_perspective,
    "dotsort": _dotsort,
    "cummax": _cummax,
    "AddExpression": lambda node, seed, args, place: seed,
    "NegExpression": lambda node, seed, args, place: -seed,
    "multiply": lambda node, seed, args, place: times(seed, args[1 - place]),
    "MulExpression": _matmul,
    "cumsum": _cumsum,
}

#: Every kind of atom that has a rule.
KNOWN = frozenset({*AFFINE, *SLOPES, *_PULLBACKS, "maximum", "minimum"})


def pullback(node: Any) -> Pullback:
    """An atom's step of reverse-mode differentiation. At a kink it picks a subgradient."""
    kind = kind_of(node)
    if kind in SLOPES:
        return lambda seed, args, place: times(seed, SLOPES[kind](node, args[0]))
    if kind in _PULLBACKS:
        return partial(_PULLBACKS[kind], node)
    if kind in ("maximum", "minimum"):
        return _extremum(np.argmax if kind == "maximum" else np.argmin, [arg.is_constant() for arg in node.args])
    return _linear(node)


def _linear(node: Any) -> Pullback:
    """The rule for an affine atom whose Jacobian is fixed: its transpose times the seed."""
    transposes = {place: jacobian(node, [], place).T for place, arg in enumerate(node.args) if not arg.is_constant()}
    shapes = [arg.shape for arg in node.args]
    return lambda seed, args, place: _apply(transposes[place], np.ravel(seed)).reshape(shapes[place])


def _apply(matrix: Any, seeds: Array) -> Array:
    """A product in which an infinite seed reaches only the entries that it came from."""
    return times(matrix, seeds).sum(axis=1) if isinstance(matrix, np.ndarray) else matrix @ seeds


def _extremum(pick: Callable[..., Any], constant: list[bool]) -> Pullback:
    """The rule for maximum and minimum. A tie goes to a constant, so a hinge has slope 0 at its kink."""
    order = sorted(range(len(constant)), key=lambda place: not constant[place])

    def pull(seed: Any, args: list[Any], place: int) -> Any:
        winner = pick(np.broadcast_arrays(*(args[k] for k in order)), axis=0)
        return times(seed, winner == order.index(place))

    return pull


# Values.


def _huber(args: list[Any]) -> Any:
    size = abs(args[0])
    inner = min(size, 1.0) if isinstance(size, float) else np.minimum(size, 1.0)
    return inner * (2 * size - inner)


def _squares_over(node: Any, args: list[Any]) -> Any:
    """|x|^2 / y, which may be a float even if |x|^2 is too large or too small for one."""
    x, y = args[0], np.asarray(args[1]).item()
    return np.add.reduce(x * np.divide(x, y), node.axis, keepdims=node.keepdims)


def _eigenvalues(matrix: Array) -> Array:
    """The eigenvalues of a matrix that is semidefinite up to rounding."""
    return np.maximum(np.linalg.eigvalsh(symmetric_part(matrix)), 0)


# These skip the conversions that make CVXPY's `numeric` slow, or follow the cone form where the two differ.
_VALUES: dict[str, Callable[[list[Any]], Any]] = {
    "AddExpression": lambda args: reduce(add, args),
    "NegExpression": lambda args: -args[0],
    "MulExpression": lambda args: args[0] @ args[1],
    "multiply": lambda args: args[0] * args[1],
    "maximum": lambda args: reduce(np.maximum, args),
    "minimum": lambda args: reduce(np.minimum, args),
    "abs": lambda args: abs(args[0]),
    "exp": lambda args: np.exp(args[0]),
    "log": lambda args: np.log(args[0]),
    "logistic": lambda args: np.logaddexp(0, args[0]),
    "HuberAtom": _huber,  # Reading has made every threshold 1.
    "tr_inv": lambda args: np.sum(1 / _eigenvalues(args[0])),
    "von_neumann_entr": lambda args: entr(_eigenvalues(args[0])).sum(),
}


def evaluator(node: Any) -> Callable[[list[Any]], Any]:
    """The atom's value from those of its arguments."""
    if (places := gathered_places(node)) is not None:
        return lambda args: np.asarray(args[0]).take(places)
    if kind_of(node) == "Sum":
        return lambda args: np.add.reduce(args[0], node.axis, keepdims=node.keepdims)
    if kind_of(node) == "Pnorm":
        return lambda args: p_norm(np.asarray(args[0]), float(node.p), node.axis).reshape(node.shape)
    if kind_of(node) == "quad_over_lin":
        return partial(_squares_over, node)
    return _VALUES.get(kind_of(node)) or (lambda args: np.asarray(node.numeric(args)).reshape(node.shape))


# Domains. Outside its domain an atom's formula can give a finite, wrong number: inv_pos(-1) = -1.

Test = Callable[[Any], bool]


def _nonnegative(x: Any) -> bool:
    return np.min(x) >= 0


def _symmetric(matrix: Array) -> bool:
    return abs(matrix - matrix.mT).max() <= _ASYMMETRY * abs(matrix).max()


def _semidefinite(matrix: Array) -> bool:
    """As in CVXPY, this is about the symmetric part. It is scaled first, so that no row's units hide another's."""
    diagonal = matrix.diagonal()
    if not (np.isfinite(matrix).all() and diagonal.min() >= 0):
        return False
    units = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))
    eigenvalues = np.linalg.eigvalsh(symmetric_part(matrix) / np.outer(units, units))
    return eigenvalues[0] >= -_EIGENVALUE_ERROR * eigenvalues[-1]


# For each atom, the place of each argument that it restricts, with the test.
_DOMAINS: dict[str, list[tuple[int, Test]]] = {
    **{kind: [(0, _nonnegative)] for kind in ("log", "entr", "xexp")},
    **{kind: [(0, _nonnegative), (1, _nonnegative)] for kind in ("rel_entr", "kl_div")},
    **{kind: [(1, _nonnegative)] for kind in ("quad_over_lin", "HuberPerspectiveAtom")},
    **{kind: [(0, _symmetric)] for kind in ("lambda_max", "lambda_sum_largest")},
    **{kind: [(0, _semidefinite)] for kind in ("log_det", "tr_inv")},
    "log1p": [(0, lambda x: np.min(x) >= -1)],
    "von_neumann_entr": [(0, _symmetric), (0, _semidefinite)],
    "MatrixFrac": [(1, _symmetric), (1, _semidefinite)],
}


def takes_any_sign(p: float) -> bool:
    """Whether CVXPY's x**p is finite for negative x. It is for x**4, but not for x**6."""
    return p == 0 or (p >= 1 and log2(p).is_integer())


def domain(node: Any) -> list[tuple[int, Test]]:
    """The places of the arguments that an atom restricts, each with its test."""
    kind = kind_of(node)
    if (kind == "Power" and not takes_any_sign(node.p.value)) or (kind == "Pnorm" and node.p < 1):
        return [(0, _nonnegative)]
    if kind == "GeoMean":  # An entry of weight zero may have any sign.
        weighted = geo_mean_weights(node) > 0
        return [(0, partial(_weighted_nonnegative, node, weighted))]
    return _DOMAINS.get(kind, [])


def _weighted_nonnegative(node: Any, weighted: Array, x: Array) -> bool:
    moved, _ = reduced_first(node, x)
    return _nonnegative(moved.reshape(-1, node.size, order="F")[weighted])
