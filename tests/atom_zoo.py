"""A use of every atom that CVXPY exports.

Each is a function of X, an affine function of w whose entries are near zero, and of C, a constant of X's shape.
It is tried with one, two and three axes, and skipped where CVXPY itself does not take that many.
"""

import cvxpy as cp
import numpy as np
import scipy.sparse as sp


def by_axis(atom, shift=0):
    """The atom over all of its argument, over its last axis, and over its first with the axis kept."""
    return [
        lambda X, C: atom(X + shift),
        lambda X, C: atom(X + shift, axis=X.ndim - 1),
        lambda X, C: atom(X + shift, axis=0, keepdims=True),
    ]


def by_entry(atom, shift=0):
    return [lambda X, C: atom(X + shift)]


def symmetric(X):
    return (X + cp.swapaxes(X, -1, -2)) / 2


def definite(X):
    """A sum, as users write one, that is definite near w = 0 and indefinite further out."""
    return np.eye(X.shape[-1]) + symmetric(X)


def gram(C):
    """A covariance whose columns have very different units."""
    factor = (np.eye(C.size) + np.outer(C, C)) * np.logspace(-2, 1, C.size)
    return factor.T @ factor


def flat(X):
    return cp.vec(X, order="F")


PLAYED = {
    # Affine.
    "AddExpression": [lambda X, C: X + C[0] + X[-1]],
    "MulExpression": [lambda X, C: C @ X, lambda X, C: X @ C, lambda X, C: C @ X[(0,) * (X.ndim - 1)]],
    "matmul": [lambda X, C: cp.matmul(X, C.ravel()[: X.shape[-1]]), lambda X, C: C.ravel()[: X.shape[-1]] @ X],
    "multiply": [lambda X, C: cp.multiply(C, X), lambda X, C: X / (2 + C**2), lambda X, C: cp.multiply(X[0], C)],
    "Sum": by_axis(cp.sum),
    "sum": [lambda X, C: cp.sum(X, axis=(0, X.ndim - 1))],
    "mean": by_axis(cp.mean),
    "Trace": by_entry(cp.Trace),
    "trace": [lambda X, C: cp.trace(C @ X)],
    "block": [lambda X, C: cp.block([[X, C], [C, -X]])],
    "bmat": [lambda X, C: cp.bmat([[X, C], [C, -X]])],
    "broadcast_to": [lambda X, C: cp.broadcast_to(X, (2, *X.shape))],
    "concatenate": [lambda X, C: cp.concatenate([X, C, 2 * X], axis=X.ndim - 1)],
    "hstack": [lambda X, C: cp.hstack([C, X])],
    "vstack": [lambda X, C: cp.vstack([X, C])],
    "stack": [lambda X, C: cp.stack([X, C], axis=1)],
    "conj": by_entry(cp.conj),
    "real": by_entry(cp.real),
    "imag": [lambda X, C: cp.imag(X) + X],
    "conv": [lambda X, C: cp.conv(C[:3], X)],
    "convolve": [lambda X, C: cp.convolve(C[:3], X), lambda X, C: cp.convolve(abs(C), cp.abs(X))],
    "cumsum": [lambda X, C: cp.cumsum(X), lambda X, C: cp.cumsum(X, axis=X.ndim - 1)],
    "deep_flatten": [lambda X, C: cp.deep_flatten([X, [C, X[0]]])],
    "diag": [lambda X, C: cp.diag(X), lambda X, C: cp.diag(X, 1)],
    "diff": [lambda X, C: cp.diff(X), lambda X, C: cp.diff(X, axis=X.ndim - 1)],
    "einsum": [lambda X, C: cp.einsum("ij,jk->ki", C, X), lambda X, C: cp.einsum("ijk,ikj->ij", X, C)],
    "kron": [lambda X, C: cp.kron(C[:2], X), lambda X, C: cp.kron(X, sp.csr_array(C[:1]))],
    "moveaxis": [lambda X, C: cp.moveaxis(X, [0], [X.ndim - 1])],
    "permute_dims": [lambda X, C: cp.permute_dims(X, np.roll(range(X.ndim), 1).tolist())],
    "swapaxes": [lambda X, C: cp.swapaxes(X, 0, -1)],
    "transpose": [lambda X, C: X.T, lambda X, C: X[::-1][np.argsort(C.ravel()[: X.shape[0]])], lambda X, C: X[C > 0]],
    "outer": [lambda X, C: cp.outer(C, X)],
    "partial_trace": [lambda X, C: cp.partial_trace(cp.kron(C[:2, :2], X), (2, 3), 0)],
    "partial_transpose": [lambda X, C: cp.partial_transpose(cp.kron(C[:2, :2], X), (2, 3), 1)],
    "promote": [lambda X, C: cp.promote(cp.sum(X), C.shape)],
    "reshape": [lambda X, C: cp.reshape(X, (X.shape[0], -1), order="C")],
    "vec": [lambda X, C: cp.vec(X, order="F"), lambda X, C: cp.vec(X, order="C")],
    "squeeze": [lambda X, C: cp.squeeze(X[:1])],
    "scalar_product": [lambda X, C: cp.scalar_product(C, X)],
    "vdot": [lambda X, C: cp.vdot(X, C)],
    "upper_tri": [lambda X, C: flat(cp.upper_tri(X))],
    "vec_to_upper_tri": [lambda X, C: cp.vec_to_upper_tri(X[:3])],
    "hermitian_wrap": [lambda X, C: cp.hermitian_wrap(symmetric(X))],
    "symmetric_wrap": [lambda X, C: cp.symmetric_wrap(symmetric(X))],
    "skew_symmetric_wrap": [lambda X, C: cp.skew_symmetric_wrap(X - X.T)],
    "psd_wrap": [lambda X, C: cp.quad_form(flat(X), cp.psd_wrap(gram(C)))],
    # Entry by entry.
    **{name: by_entry(getattr(cp, name)) for name in ("abs", "exp", "logistic", "neg", "pos", "square", "log_normcdf")},
    **{name: by_entry(getattr(cp, name), 1) for name in ("entr", "inv_pos", "log", "sqrt", "loggamma")},
    "log1p": by_entry(cp.log1p),
    "xexp": [lambda X, C: cp.xexp(cp.abs(X))],
    "huber": [lambda X, C: cp.huber(X, 0.1 + abs(C).min())],
    "HuberAtom": by_entry(cp.huber),
    "HuberPerspectiveAtom": [lambda X, C: cp.huber(X - C, 0.7, t=1 + flat(X)[1])],
    "kl_div": [lambda X, C: cp.kl_div(1 + X, np.exp(C)), lambda X, C: cp.kl_div(1 + X[0], 1 - X)],
    "rel_entr": [lambda X, C: cp.rel_entr(np.exp(C), 1 + X), lambda X, C: cp.rel_entr(1 + X, 1 - X[0])],
    "maximum": [lambda X, C: cp.maximum(X, C / 4, -X[0])],
    "minimum": [lambda X, C: cp.minimum(X, C / 4, -X[0])],
    "scalene": [lambda X, C: cp.scalene(X, 2, 0.5)],
    "power": [lambda X, C, p=p: cp.power(1 + X, p) for p in (-2, 0.3, 1, 1.5, 3, 4)],
    "Power": [lambda X, C, p=p: cp.power(1 + X, p, approx=False) for p in (-0.5, 0.3, 2, 4)],
    "PowerApprox": [lambda X, C: cp.power(cp.abs(X), np.pi), lambda X, C: cp.power(cp.abs(X), 1.7)],
    # Reductions.
    **{name: by_axis(getattr(cp, name)) for name in ("max", "min", "log_sum_exp", "norm1", "norm_inf", "ptp")},
    **{name: by_axis(getattr(cp, name)) for name in ("std", "var", "sum_squares", "Pnorm")},
    "norm2": by_entry(cp.norm2),
    "norm": [lambda X, C, p=p: cp.norm(X, p) for p in (1, 2, "inf", "fro")],
    "pnorm": [lambda X, C: cp.pnorm(X, 3), lambda X, C: cp.pnorm(1 + X, 0.5)],
    "PnormApprox": [lambda X, C: cp.pnorm(X, np.pi), lambda X, C: cp.pnorm(1 + X, -1.5)],
    "mixed_norm": [lambda X, C: cp.mixed_norm(X, 2, 3)],
    "geo_mean": by_axis(cp.geo_mean, 1),
    "GeoMean": [lambda X, C: cp.geo_mean(1 + X[:2], [1, np.pi], approx=False, axis=0)],
    "GeoMeanApprox": [lambda X, C: cp.geo_mean(1 + flat(X)[:4], [2, 0, 1, 3])],
    "harmonic_mean": by_entry(cp.harmonic_mean, 1),
    "inv_prod": [lambda X, C: cp.inv_prod(1 + flat(X)[:3])],
    "sum_largest": by_axis(lambda X, **axis: cp.sum_largest(X, 1.5, **axis)),
    "sum_smallest": [lambda X, C: cp.sum_smallest(X, 2)],
    "cvar": [lambda X, C: cp.cvar(X, 0.6)],
    "dotsort": [lambda X, C: cp.dotsort(X, C.ravel()[:3])],
    "cummax": [lambda X, C: cp.cummax(X), lambda X, C: cp.cummax(X, axis=X.ndim - 1)],
    "tv": by_entry(cp.tv),
    "quad_over_lin": by_axis(lambda X, **axis: cp.quad_over_lin(X, 1 + flat(X)[0], **axis)),
    "quad_form": [lambda X, C: cp.quad_form(flat(X), gram(C)), lambda X, C: cp.quad_form(flat(X), -np.outer(C, C))],
    "QuadForm": [lambda X, C: cp.quad_form(flat(X), sp.csr_array(gram(C)))],
    # Functions of a matrix.
    **{name: [lambda X, C, name=name: getattr(cp, name)(definite(X))] for name in ("log_det", "tr_inv", "lambda_min")},
    "von_neumann_entr": [lambda X, C: cp.von_neumann_entr(np.eye(len(C)) + cp.symmetric_wrap(symmetric(X)))],
    "lambda_max": [lambda X, C: cp.lambda_max(symmetric(X + C))],
    "lambda_sum_largest": [lambda X, C: cp.lambda_sum_largest(symmetric(X + C), 1.5)],
    "lambda_sum_smallest": [lambda X, C: cp.lambda_sum_smallest(symmetric(X), 2)],
    "matrix_frac": [
        lambda X, C: cp.matrix_frac(C[0], definite(X)),
        lambda X, C: cp.matrix_frac(X, np.eye(len(C)) + C @ C.T),
    ],
    "MatrixFrac": [lambda X, C: cp.matrix_frac(X[:, :2] + C[:, :2], definite(X))],
    "normNuc": [lambda X, C: cp.normNuc(X[:2] + C[:2])],
    "sigma_max": [lambda X, C: cp.sigma_max(X[:2] + C[:2])],
}


def _support_of_a_ball(X, C):
    inner = cp.Variable(X.shape)
    return cp.suppfunc(inner, [cp.norm(inner, "fro") <= 1])(X)


def _perspective(X, C):
    return cp.perspective(cp.sum_squares(X), cp.Variable(nonneg=True))


#: These are not DCP, hold an optimisation of their own, or have a cone form that only approximates their value.
REFUSED = {
    **{
        name: by_entry(getattr(cp, name))
        for name in ("ceil", "floor", "sign", "cumprod", "prod", "Prod", "one_minus_pos")
    },
    **{name: by_entry(getattr(cp, name)) for name in ("pf_eigenvalue", "eye_minus_inv", "condition_number")},
    **{name: by_entry(getattr(cp.nlp, name)) for name in cp.nlp.__all__ if name != "atan2"},
    "atan2": [lambda X, C: cp.nlp.atan2(X, X + 1)],
    "length": [lambda X, C: cp.length(flat(X))],
    "diff_pos": [lambda X, C: cp.diff_pos(X + 2, X + 1)],
    "dist_ratio": [lambda X, C: cp.dist_ratio(flat(X), C.ravel(), -C.ravel())],
    "gen_lambda_max": [lambda X, C: cp.gen_lambda_max(symmetric(X), definite(X))],
    "gmatmul": [lambda X, C: cp.gmatmul(C, cp.exp(X))],
    "resolvent": [lambda X, C: cp.resolvent(X, 3)],
    "linearize": [lambda X, C: cp.linearize(cp.exp(X))],
    "perspective": [_perspective],
    "suppfunc": [_support_of_a_ball],
    "quantum_rel_entr": [lambda X, C: cp.quantum_rel_entr(definite(X), np.eye(len(C)))],
    "quantum_cond_entr": [lambda X, C: cp.quantum_cond_entr(definite(X), (3, 1))],
}
