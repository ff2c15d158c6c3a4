"""Recursive least squares, without the recursion.

RLS from ``P = I / lambda`` keeps ``P^-1 = lambda I + sum(phi phi')``. After ``k`` passes that
is ``lambda I + k G``, so the weights are exactly those of ridge regression with the penalty
``lambda / k``, and one Cholesky factorisation replaces the loop over samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs, null_space

from rbflab.core.arrays import FloatArray, IntArray, first_max, row_blocks
from rbflab.core.lapack import in_place
from rbflab.core.sample import Sample


def cholesky(matrix: FloatArray, penalty: FloatArray | float) -> FloatArray:
    """Return the factor of ``matrix + diag(penalty)``, in the lower triangle alone.

    A penalty below the rounding error of the matrix is raised until the factor exists.
    """
    for attempt in range(20):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += penalty
        # Transposed, a symmetric matrix is in the memory order that LAPACK wants.
        if in_place("potrf", shifted.T):
            return shifted.T
        # A difference of matrices may be all rounding, and have no trace to speak of.
        rounding = np.finfo(matrix.dtype).eps * max(np.trace(matrix), np.abs(matrix).max())
        penalty = np.maximum(penalty, 10.0**attempt * rounding)
    raise np.linalg.LinAlgError("The hidden layer is not finite; rescale the features.")


def cholesky_solve(factor: FloatArray, right: FloatArray) -> FloatArray:
    """Solve the system whose lower Cholesky factor is given."""
    if not factor.size:  # SciPy refuses an empty system.
        return right.copy()
    return get_lapack_funcs("potrs", [factor])(factor, right, lower=1)[0]


def solve_ridge(gram: FloatArray, cross: FloatArray, penalty: FloatArray | float) -> FloatArray:
    """Return ``(gram + penalty I)^-1 cross``, of shape (n_centers, n_outputs)."""
    # Not an eigendecomposition: its rounding swamps the tiny weights of narrow Gaussians.
    return cholesky_solve(cholesky(gram, penalty), cross)


@dataclass(frozen=True)
class Trend:
    """The polynomial beside a growing basis.

    The design's last ``n_linear`` columns are not penalised, and the other weights ``w`` obey
    the side conditions ``conditions.T @ w = 0``.
    """

    n_linear: int
    conditions: FloatArray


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
    def of(cls, design: FloatArray, targets: FloatArray, weights: FloatArray) -> Moments:
        scaled = design if (weights == 1).all() else design * np.sqrt(weights)[:, None]
        return cls(
            scaled.T @ scaled,
            design.T @ (targets * weights[:, None]),
            weights @ design,
            weights @ targets,
            float(weights @ (targets**2).sum(axis=1)),
            float(weights.sum()),
        )

    def __add__(self, other: Moments) -> Moments:
        return Moments(*(value + getattr(other, name) for name, value in vars(self).items()))

    def without(self, rows: Moments, nodes: IntArray) -> Moments:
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

    def _directions(self, gram: FloatArray, trend: Trend) -> tuple[FloatArray, FloatArray]:
        """Split the weights into penalised directions and free ones, orthogonal under ``gram``.

        Each free direction has unit length under ``gram``.
        """
        n = len(gram) - trend.n_linear
        sizes = np.sqrt(self.gram.diagonal()[n:]) + 1e-150
        values, vectors = np.linalg.eigh(gram[n:, n:] / np.outer(sizes, sizes))
        known = values > 1e-12
        whitening = vectors[:, known] / np.sqrt(values[known]) / sizes[:, None]
        free = np.pad(whitening, ((n, 0), (0, 0)))
        allowed = null_space(trend.conditions.T) if trend.conditions.size else np.eye(n)
        allowed = np.pad(allowed, ((0, trend.n_linear), (0, 0)))
        return allowed - free @ (free.T @ gram @ allowed), free

    def solve(
        self, penalty: float, intercept: bool, trend: Trend | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Return the ridge weights and the intercept, which is not penalised."""
        return self.solve_each([penalty], intercept, trend)[0]

    def solve_each(
        self, penalties: Sequence[float], intercept: bool, trend: Trend | None = None
    ) -> list[tuple[FloatArray, FloatArray]]:
        """Return what `solve` does, for several penalties."""
        gram, cross, _ = self.normal_equations(intercept)
        if trend is None:
            coefs = [solve_ridge(gram, cross, penalty) for penalty in penalties]
        else:
            bound, free = self._directions(gram, trend)
            coefs = [free @ (free.T @ cross)] * len(penalties)
            if bound.size:
                system = bound.T @ gram @ bound, bound.T @ cross
                coefs = [coefs[0] + bound @ solve_ridge(*system, p) for p in penalties]
        return [(w, intercept * (self.target_sum - self.design_sum @ w) / self.mass) for w in coefs]

    def spectrum(
        self, penalties: FloatArray, intercept: bool, trend: Trend | None
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Diagonalise the Gram matrix; return values, vectors, and each penalty on each vector."""
        gram = self.normal_equations(intercept)[0]
        if trend is None:
            values, vectors = np.linalg.eigh(gram)
            return np.maximum(values, 0), vectors, penalties[:, None]
        bound, free = self._directions(gram, trend)
        values, vectors = np.linalg.eigh(bound.T @ gram @ bound)
        ones = np.ones(free.shape[1])
        charged = np.outer(penalties, np.r_[np.ones(len(values)), 0 * ones])
        return np.r_[np.maximum(values, 0), ones], np.c_[bound @ vectors, free], charged

    def losses(
        self, penalties: FloatArray, intercept: bool, trend: Trend | None = None
    ) -> FloatArray:
        """Return the training mean squared error under each penalty, from one factorisation."""
        _, cross, energy = self.normal_equations(intercept)
        values, vectors, p = self.spectrum(penalties, intercept, trend)
        explained = (values + 2 * p) / (values + p) ** 2 @ ((vectors.T @ cross) ** 2).sum(axis=1)
        return np.maximum(energy - explained, 0) / (self.mass * cross.shape[1])


def moments_in_blocks(
    design: Callable[[FloatArray], FloatArray], sample: Sample, size: int
) -> Moments:
    """Return the moments of ``design(X)``, which has about ``size`` columns, a block at a time."""
    # A block at least as tall as it is wide keeps the product efficient.
    parts = (sample[rows] for rows in row_blocks(len(sample.X), size, max(2**20, size**2)))
    return reduce(add, (Moments.of(design(p.X), p.targets, p.weights) for p in parts))


def starting_penalty(alpha: Any, n_iter: int) -> float:
    """Return the ridge penalty that RLS amounts to, before leave-one-out can choose one."""
    return (1e-3 if alpha == "loo" else alpha) / n_iter


def loo_errors(
    design: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    moments: Moments,
    penalties: FloatArray,
    intercept: bool,
    trend: Trend | None = None,
) -> FloatArray:
    """Return the leave-one-out squared error of some of the moments' rows, per penalty.

    Leaving out a row of leverage ``h`` divides its residual by ``1 - h``. Centres stay fixed,
    so the error is optimistic if the targets chose them.
    """
    values, vectors, charged = moments.spectrum(penalties, intercept, trend)
    rotated = (design - intercept * moments.design_sum / moments.mass) @ vectors
    targets = targets - intercept * moments.target_sum / moments.mass
    cross = vectors.T @ moments.normal_equations(intercept)[1]
    shrinkage = 1 / (values + charged)
    leverage = weights * (shrinkage @ rotated.T**2 + intercept / moments.mass)
    residuals = ((targets - rotated @ (cross * s[:, None])) ** 2 for s in shrinkage)
    squared = np.array([r.sum(axis=1) for r in residuals])
    return squared / np.maximum(1 - leverage, 1e-12) ** 2 @ weights


def loo_penalty(
    design: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    moments: Moments,
    intercept: bool,
    trend: Trend | None = None,
) -> float:
    """Return the penalty with the least leave-one-out error; in a tie, the largest."""
    penalties = moments.mass * np.logspace(2, -10, 25)
    errors = loo_errors(design, targets, weights, moments, penalties, intercept, trend)
    return float(penalties[first_max(-np.log(errors + 1e-300))])
