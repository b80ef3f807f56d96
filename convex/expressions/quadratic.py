"""The square root of a quadratic form, which is right whatever the units of its coordinates."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from regretlab.convex.arrays import Array

_NEGATIVE = 1e-10  # An eigenvalue this far below zero, beside a unit diagonal, is put down to rounding, as in CVXPY.
_NOISE = 1e-14  # The share of the largest entry below which a whole row may be rounding.
# What is added to a unit diagonal, in turn, to keep a singular matrix's pivots positive.
_SHIFTS = (0.0, 1e-15, 1e-14, 1e-13)


def square_root(P: Any) -> Any | None:
    """An F with F'F = P that is sparse if P is, or None if P is not positive semidefinite."""
    root = _root(P)
    if root is not None:
        return root
    # Scaling would blow a row of rounding errors up into a real one. The smallest rows go first, a decade at a time.
    sizes = abs(P).max(axis=1)
    sizes = sizes.toarray() if sp.issparse(sizes) else sizes
    doubtful = sizes[(sizes > 0) & (sizes <= min(_NOISE * sizes.max(), _NEGATIVE))]
    limits = 10 ** (np.unique(np.floor(np.log10(doubtful))) + 1)
    roots = (_root(P * (sizes > limit)[:, None] * (sizes > limit)) for limit in limits)
    return next((root for root in roots if root is not None), None)


def _root(P: Any) -> Any | None:
    """Eigenvalues are found only to a share of the largest, so the diagonal is first scaled to 1."""
    diagonal = P.diagonal()
    if diagonal.min() < 0 or abs(P)[diagonal == 0].sum():
        return None
    units = np.sqrt(diagonal)
    inverse = 1 / np.where(units > 0, units, 1)
    scaled = P * inverse[:, None] * inverse
    # A row of zeros is given a pivot of 1, which its unit of 0 removes again.
    root = _sparse_root(scaled + sp.diags_array(1.0 * (units == 0))) if sp.issparse(P) else _dense_root(scaled)
    return None if root is None else root * units


def _dense_root(P: Array) -> Array | None:
    eigenvalues, eigenvectors = np.linalg.eigh(P)
    semidefinite = eigenvalues[0] >= -_NEGATIVE * eigenvalues[-1]
    return (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T if semidefinite else None


def _sparse_root(P: Any) -> Any | None:
    """Cholesky's factor, from an LU factorisation that pivots only on the diagonal."""
    for shift in _SHIFTS:
        shifted = sp.csc_array(P + shift * sp.eye_array(P.shape[0]))
        try:
            found = splu(shifted, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        except RuntimeError:  # A pivot is exactly zero.
            continue
        pivots = found.U.diagonal()
        if pivots.min() > 0 and np.array_equal(found.perm_r, found.perm_c):
            return sp.csr_array(sp.csr_array(found.U) / np.sqrt(pivots)[:, None])[:, found.perm_c]
    return _dense_root(P.toarray())
