"""The inverse of a positive definite matrix, from its lower Cholesky factor."""

import numpy as np

from rbflab.core.arrays import FloatArray
from rbflab.core.lapack import in_place, solve_lower

# LAPACK's own routine is efficient only for a triangle larger than this. A smaller one is halved
# until it has few enough rows to be solved for the identity.
LARGE_BYTES, FEW_ROWS = 1_700_000, 200


def invert_lower(factor: FloatArray) -> FloatArray:
    """Return the inverse of the lower triangle, with zeros above it, in Fortran order."""
    n, half = len(factor), len(factor) // 16 * 8
    if n < FEW_ROWS:
        return solve_lower(factor, np.eye(n, dtype=factor.dtype).T)
    if factor.nbytes > LARGE_BYTES:
        in_place("trtri", result := np.asfortranarray(np.triu(factor.T).T))
        return result
    result = np.zeros((n, n), factor.dtype, order="F")
    result[:half, :half] = top = invert_lower(factor[:half, :half])
    result[half:, half:] = bottom = invert_lower(factor[half:, half:])
    result[half:, :half] = bottom @ (factor[half:, :half] @ -top)
    return result


def inverse(factor: FloatArray) -> FloatArray:
    """Return the inverse of the matrix that has this factor."""
    in_place("lauum", lower := invert_lower(factor))
    np.fill_diagonal(lower, lower.diagonal() / 2)
    return (lower + lower.T).T


def inverse_diagonal(factor: FloatArray, first: int = 0) -> FloatArray:
    """Return the diagonal of that inverse from row ``first`` on, which needs only that corner."""
    corner = invert_lower(factor[first:, first:])
    return np.einsum("ij,ij->j", corner, corner)
