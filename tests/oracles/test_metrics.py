"""Mahalanobis metrics, diagonal and full, and their kernels."""

import numpy as np
import pytest
import scipy.sparse as sp

import regretlab as rl

rng = np.random.default_rng(0)
ROWS = rng.normal(size=(6, 4))
DIAGONAL = np.array([0.5, 2.0, 7.0, 0.1])
FORMS = {"vector": DIAGONAL, "diagonal matrix": np.diag(DIAGONAL), "full": ROWS.T @ ROWS}


def as_matrix(Q):
    return np.diag(Q) if Q.ndim == 1 else Q


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_Q_has_the_values_of_its_matrix(form):
    R, Q = rl.Mahalanobis(FORMS[form]), as_matrix(FORMS[form])
    duals = np.sqrt(np.diag(ROWS @ np.linalg.inv(Q) @ ROWS.T))
    assert np.array_equal(R.Q, FORMS[form]) and (R.diagonal is None) == (form == "full")
    assert np.allclose(R.value(ROWS), np.diag(ROWS @ Q @ ROWS.T) / 2)
    assert np.allclose(R.formula(4).value(ROWS[0]), ROWS[0] @ Q @ ROWS[0] / 2)
    assert np.allclose(R.gradient(ROWS), ROWS @ Q) and np.allclose(R.inverse_gradient(ROWS @ Q), ROWS)
    assert np.allclose(R.norm.dual(ROWS), duals) and np.allclose(R.norm.dual(sp.csr_array(ROWS)), duals)
    assert np.allclose(R.norm.dual(ROWS[0]), duals[0]) and np.allclose(R.norm.dual(ROWS[None]), duals)
    assert np.allclose([R.norm.dual_stretch(4) ** -2, R.norm.stretch(4) ** 2], np.linalg.eigvalsh(Q)[[0, -1]])
    edges = np.eye(4)[:, None] - np.eye(4)
    assert np.isclose(rl.Simplex(4).diameter(R.norm) ** 2, ((edges @ Q) * edges).sum(axis=-1).max())


@pytest.mark.parametrize(
    ("Q", "message"),
    [
        ([1, 0], "positive definite"),
        ([[1, 0], [0, -1]], "positive definite"),
        ([1, np.nan], r"Q\[1\] is nan"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        (np.ones((2, 3)), r"shape \(2, 3\)"),
        (2.0, r"shape \(\)"),
    ],
)
def test_a_bad_Q_is_refused(Q, message):
    with pytest.raises(rl.RegretlabError, match=message):
        rl.Mahalanobis(Q)
