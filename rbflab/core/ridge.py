"""Recursive least squares, without the recursion.

RLS from ``P = I / lambda`` keeps ``P^-1 = lambda I + sum(phi phi')``. After ``k`` passes that
is ``lambda I + k G``, so the weights are exactly those of ridge regression with the penalty
``lambda / k``, and one Cholesky factorisation replaces the loop over samples.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_lapack_funcs

from rbflab.core.arrays import FloatArray, IntArray, first_max
from rbflab.core.lapack import in_place


def cholesky(matrix: FloatArray, penalty: FloatArray | float) -> FloatArray:
    """Return the factor of ``matrix + diag(penalty)``, in the lower triangle alone.

    A penalty below the rounding error of the matrix is raised until the factor exists.
    """
    for attempt in range(6):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += penalty
        # Transposed, a symmetric matrix is in the memory order that LAPACK wants.
        if in_place("potrf", shifted.T):
            return shifted.T
        penalty = np.maximum(penalty, 10**attempt * np.finfo(matrix.dtype).eps * np.trace(matrix))
    raise np.linalg.LinAlgError("The hidden layer is not finite; rescale the features.")


def cholesky_solve(factor: FloatArray, right: FloatArray) -> FloatArray:
    """Solve the system whose lower Cholesky factor is given."""
    return get_lapack_funcs("potrs", [factor])(factor, right, lower=1)[0]


def solve_ridge(gram: FloatArray, cross: FloatArray, penalty: FloatArray | float) -> FloatArray:
    """Return ``(gram + penalty I)^-1 cross``, of shape (n_centers, n_outputs)."""
    # Not an eigendecomposition: its rounding swamps the tiny weights of narrow Gaussians.
    return cholesky_solve(cholesky(gram, penalty), cross)


@dataclass(frozen=True)
class Moments:
    """All that least squares needs from its rows. Moments of two sets of rows add."""

    gram: FloatArray
    cross: FloatArray
    design_sum: FloatArray
    target_sum: FloatArray
    target_energy: float
    mass: float

    @classmethod
    def of(cls, design: FloatArray, targets: FloatArray, weights: FloatArray) -> "Moments":
        scaled = design if (weights == 1).all() else design * np.sqrt(weights)[:, None]
        return cls(
            scaled.T @ scaled,
            design.T @ (targets * weights[:, None]),
            weights @ design,
            weights @ targets,
            float(weights @ (targets**2).sum(axis=1)),
            float(weights.sum()),
        )

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(*(value + getattr(other, name) for name, value in vars(self).items()))

    def without(self, rows: "Moments", nodes: IntArray) -> "Moments":
        """Return the moments of a smaller layer, ``nodes``, less those of some rows under it."""
        gram = self.gram.take(nodes, axis=0).take(nodes, axis=1)
        gram -= rows.gram
        return Moments(
            gram,
            self.cross[nodes] - rows.cross,
            self.design_sum[nodes] - rows.design_sum,
            self.target_sum - rows.target_sum,
            self.target_energy - rows.target_energy,
            self.mass - rows.mass,
        )

    def normal_equations(self, intercept: bool) -> tuple[FloatArray, FloatArray, float]:
        """Return the Gram matrix, the cross products and the target energy; centred if asked."""
        if not intercept:
            return self.gram, self.cross, self.target_energy
        mean = self.design_sum / self.mass
        return (
            self.gram - np.outer(mean, self.design_sum),
            self.cross - np.outer(mean, self.target_sum),
            self.target_energy - float(self.target_sum @ self.target_sum) / self.mass,
        )

    def solve(self, penalty: float, intercept: bool) -> tuple[FloatArray, FloatArray]:
        """Return the ridge weights and the intercept, which is not penalised."""
        coef = solve_ridge(*self.normal_equations(intercept)[:2], penalty)
        return coef, intercept * (self.target_sum - self.design_sum @ coef) / self.mass

    def losses(self, penalties: FloatArray, intercept: bool) -> FloatArray:
        """Return the training mean squared error under each penalty, from one factorisation."""
        gram, cross, energy = self.normal_equations(intercept)
        values, vectors = np.linalg.eigh(gram)
        values, p = np.maximum(values, 0), penalties[:, None]
        explained = (values + 2 * p) / (values + p) ** 2 @ ((vectors.T @ cross) ** 2).sum(axis=1)
        return np.maximum(energy - explained, 0) / (self.mass * cross.shape[1])


def loo_errors(
    design: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    moments: Moments,
    penalties: FloatArray,
    intercept: bool,
) -> FloatArray:
    """Return the leave-one-out squared error of some of the moments' rows, per penalty.

    Leaving out a row of leverage ``h`` divides its residual by ``1 - h``. Centres stay fixed,
    so the error is optimistic if the targets chose them.
    """
    gram, cross, _ = moments.normal_equations(intercept)
    values, vectors = np.linalg.eigh(gram)
    rotated = (design - intercept * moments.design_sum / moments.mass) @ vectors
    targets = targets - intercept * moments.target_sum / moments.mass
    cross = vectors.T @ cross
    shrinkage = 1 / (np.maximum(values, 0) + penalties[:, None])
    leverage = weights * (shrinkage @ rotated.T**2 + intercept / moments.mass)
    residuals = ((targets - rotated @ (cross * s[:, None])) ** 2 for s in shrinkage)
    squared = np.array([r.sum(axis=1) for r in residuals])
    return squared / np.maximum(1 - leverage, 1e-12) ** 2 @ weights


def loo_penalty(
    design: FloatArray, targets: FloatArray, weights: FloatArray, moments: Moments, intercept: bool
) -> float:
    """Return the penalty with the least leave-one-out error; in a tie, the largest."""
    penalties = moments.mass * np.logspace(2, -10, 25)
    errors = loo_errors(design, targets, weights, moments, penalties, intercept)
    return float(penalties[first_max(-np.log(errors + 1e-300))])
