"""Distances, and the hidden layer that they make."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from rbflab.core.arrays import FloatArray, IntArray, row_blocks
from rbflab.core.radial import Radial, polynomial_degree, respond

# Products of smaller activations are denormal, and several times slower.
MIN_EXPONENT = -345.0


class Distances:
    """Squared distances to fixed centres, each block of rows from one matrix product."""

    def __init__(self, centers: FloatArray) -> None:
        # Expanding the square about a nearby origin keeps the digits of data far from zero.
        self.origin = centers.mean(axis=0)
        self.right = self._padded(centers, 1)
        self.right[:, 2:] *= -2

    def _padded(self, points: FloatArray, norm_column: int) -> FloatArray:
        """Put a one and the squared norm before each point, so that a product adds the norms."""
        result = np.ones((len(points), points.shape[1] + 2), dtype=self.origin.dtype)
        offsets = np.subtract(points, self.origin, out=result[:, 2:])
        result[:, norm_column] = np.einsum("ij,ij->i", offsets, offsets)
        return result

    def __call__(self, X: FloatArray) -> FloatArray:
        squared = self._padded(X, 0) @ self.right.T
        return np.abs(squared, out=squared)

    def among(self, chosen: IntArray) -> Distances:
        """Return the distances to some of the centres, without preparing those again."""
        some = copy(self)
        some.right = self.right.take(chosen, axis=0)
        return some

    def blocks(self, X: FloatArray) -> Iterator[tuple[slice, FloatArray]]:
        """Yield slices of rows with their distances, in blocks that stay in the cache."""
        size = max(2**16, 2 * len(self.right) * len(self.origin))
        return ((rows, self(X[rows])) for rows in row_blocks(len(X), len(self.right), size))


def squared_distances(X: FloatArray, centers: FloatArray) -> FloatArray:
    """Return ``|x - c|^2`` for every row and centre."""
    return Distances(centers)(X)


def nearest_center(X: FloatArray, centers: FloatArray) -> IntArray:
    """Return the index of the centre nearest to each row."""
    return np.concatenate([squared.argmin(axis=1) for _, squared in Distances(centers).blocks(X)])


def gaussian_exponents(
    squared: FloatArray, widths: FloatArray | float, out: FloatArray | None = None
) -> FloatArray:
    """Return ``-|x - c|^2 / (2 sigma^2)``, the exponent of Eq. 6."""
    return np.multiply(squared, -0.5 / np.square(widths), out=out)


def clamped_exp(exponents: FloatArray, out: FloatArray | None = None) -> FloatArray:
    """Return ``exp``, with exact zeros below ``MIN_EXPONENT``."""
    if exponents.min(initial=0) > MIN_EXPONENT:
        return np.exp(exponents, out=out)
    alive = exponents > MIN_EXPONENT
    out = exponents.clip(MIN_EXPONENT, np.inf, out=out)  # Thrice as fast as `np.maximum`.
    return np.multiply(np.exp(out, out=out), alive, out=out)


def at_half_width(gaussians: FloatArray) -> FloatArray:
    """Overwrite Gaussians with those of half the width, which are their fourth powers."""
    gaussians *= gaussians > np.exp(MIN_EXPONENT / 4)
    return np.square(np.square(gaussians, out=gaussians), out=gaussians)


def shifted_activations(
    exponents: FloatArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return Gaussians divided by each row's largest that has a weight, and its logarithm.

    Far from every centre all activations underflow. Without an intercept, dividing a row by
    a constant changes no decision, and the nearest nodes still decide. Overwrites ``exponents``.
    """
    live = weights.any(axis=1)
    if live.any() and not live.all():
        exponents = np.where(live, exponents, -np.inf)
    top = exponents.max(axis=1)
    exponents -= top[:, None]
    return clamped_exp(exponents, out=exponents), top


@dataclass(frozen=True)
class HiddenLayer:
    """Nodes ``f(|(x - c) A| / sigma)``; by default the Gaussian ``f(r) = exp(-r^2 / 2)``.

    Attributes
    ----------
    centers : ndarray of shape (n_centers, n_features)
    widths : ndarray of shape (n_centers,)
    shapes : ndarray of shape (n_centers, n_features, n_features), optional
        Each node's ``A``, with determinant one (Eq. 1). Without it nodes are round (Eq. 6).
    basis : str or function
    """

    centers: FloatArray
    widths: FloatArray
    shapes: FloatArray | None = None
    basis: str | Radial = "gaussian"

    @cached_property
    def degree(self) -> int:
        """The degree of the polynomial that goes with the nodes, or -1."""
        return polynomial_degree(self.basis)

    def offsets(self, X: FloatArray) -> FloatArray:
        """Return ``(x - c) A``, of shape (n_centers, n_samples, n_features)."""
        offsets = X - self.centers[:, None, :]
        return offsets if self.shapes is None else offsets @ self.shapes

    def squared(self, X: FloatArray) -> FloatArray:
        """Return ``|(x - c) A|^2``, of shape (n_samples, n_centers)."""
        if self.shapes is not None:
            offsets = (self.offsets(X[rows]) for rows in row_blocks(len(X), self.centers.size))
            return np.vstack([np.einsum("jik,jik->ij", z, z) for z in offsets])
        if self.basis == "gaussian":
            return squared_distances(X, self.centers)
        # Near a centre, the root of an expanded square would have only half its digits.
        return cdist(X, self.centers, "sqeuclidean")

    def respond(self, squared: FloatArray, out: FloatArray | None = None) -> FloatArray:
        """Return each node's response to these squared distances."""
        if self.basis != "gaussian":
            return respond(self.basis, np.sqrt(squared) / self.widths)
        exponents = gaussian_exponents(squared, self.widths, out=out)
        return clamped_exp(exponents, out=exponents)

    def linear(self, X: FloatArray) -> FloatArray:
        """Return the columns of the linear term, of which most bases have none."""
        if self.degree < 1:
            return X[:, :0]
        return (X - self.centers.mean(axis=0)) / self.widths.mean()

    def design(
        self, X: FloatArray, squared: FloatArray, out: FloatArray | None = None
    ) -> FloatArray:
        """Return the activations of rows whose squared distances are known."""
        nodes = self.respond(squared, out)
        return np.hstack([nodes, self.linear(X)]) if self.degree > 0 else nodes

    def activations(self, X: FloatArray) -> FloatArray:
        """Return the nodes' responses, then any columns of the linear term."""
        squared = self.squared(X)
        return self.design(X, squared, out=squared)
