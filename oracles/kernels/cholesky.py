"""Cholesky's method for a matrix that may be singular. LAPACK's would stop at a dependent row, and would allocate."""

from math import sqrt

from regretlab.convex.arrays import Array
from regretlab.convex.jit import subroutine
from regretlab.convex.vectors import add, dot

_DEPENDENT = 1e-15  # A pivot below this share of its diagonal entry is only rounding.


@subroutine
def cholesky(matrix: Array, size: int) -> None:
    """Overwrite the leading block's upper triangle with U, where U'U is that block. A dependent row becomes zero."""
    for k in range(size):
        row, original = matrix[k], matrix[k, k]
        for j in range(k):
            factor, above = matrix[j, k], matrix[j]
            for i in range(k, size):
                row[i] -= factor * above[i]
        scale = 1 / sqrt(row[k]) if row[k] > _DEPENDENT * original else 0.0
        for i in range(size):
            row[i] = row[i] * scale if i >= k else 0.0


@subroutine
def cholesky_solve(U: Array, b: Array) -> None:
    """Overwrite b with the solution of U'U x = b. The entry of a dependent row is zero."""
    for k in range(len(b)):
        b[k] = b[k] / U[k, k] if U[k, k] > 0 else 0.0
        add(-b[k], U[k, k + 1 :], b[k + 1 :])
    for k in range(len(b) - 1, -1, -1):
        b[k] = (b[k] - dot(U[k, k + 1 : len(b)], b[k + 1 :])) / U[k, k] if U[k, k] > 0 else 0.0
