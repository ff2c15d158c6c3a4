"""A network with a node on every row, which is Gaussian-process regression."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray, IntArray
from rbflab.core.basis import Distances
from rbflab.core.inverse import inverse, inverse_diagonal
from rbflab.core.ridge import cholesky, cholesky_solve

PEAKED, SMOOTH = 0.0, 1.0
ROUGH_WEIGHTS, FEW_ROWS = 1e5, 256
# Of points this far from their mean, single precision would lose the distances that are small.
FAR_SQUARED = 100.0
# Single precision is enough for these shapes, where the noise is this share of a row's variance.
LEAST_ROUGH_NOISE = {PEAKED: 1e-5, SMOOTH: 1e-3}


def log_radial(squared: FloatArray, shape: float) -> FloatArray:
    """Return the logarithm of `radial`, for a positive shape."""
    return -shape * np.log1p(squared / shape)


def radial(squared: FloatArray, shape: float) -> FloatArray:
    """Overwrite ``r^2`` with ``(1 + r^2 / shape)^-shape`` or, for shape 0, with ``1 / (1 + r)``.

    All are mixtures of Gaussians of many widths, which forgive a wrong width. A large shape
    leaves only the Gaussian; shapes 0 and 1 cost a third of an ``exp``.
    """
    if shape not in (PEAKED, SMOOTH):
        return np.exp(log_radial(squared, shape), out=squared)
    if shape == PEAKED:
        np.sqrt(squared, out=squared)
    squared += 1
    return np.divide(1, squared, out=squared)


def own_distances(points: FloatArray) -> FloatArray:
    """Return the squared distance of each point from each, in the points' own precision."""
    distances = Distances(points)
    if points.dtype == np.float32 and distances.right[:, 1].max() > FAR_SQUARED:
        return own_distances(points.astype(float)).astype(np.float32)
    squared = distances(points)
    # The square root would magnify the rounding in a point's distance from itself.
    squared.flat[:: len(points) + 1] = 0
    return squared


def by_value(keys: IntArray) -> list[tuple[int, IntArray]]:
    """Return each value that occurs, with its positions in the flattened ``keys``."""
    order = np.argsort(keys, axis=None, kind="stable")
    present, starts = np.unique(keys.ravel()[order], return_index=True)
    return list(zip(present.tolist(), np.split(order, starts[1:]), strict=True))


@dataclass(frozen=True)
class Prior:
    """The radial function, and the variances of the other parts beside that of the nodes."""

    shape: float
    noise: float
    additive: float = 0.0
    group: float = 0.0

    def covariance(self, rows: Rows, additive: FloatArray | None = None) -> FloatArray:
        """Return that of rows of points, without the noise; ``additive`` is their terms' Gram."""
        covariance = radial(own_distances(rows.X), self.shape)
        if additive is not None:
            covariance += np.multiply(additive, self.additive, dtype=covariance.dtype)
        if rows.groups is not None:
            covariance += self.group * (rows.groups[:, None] == rows.groups)
        return covariance


def node_sums(
    distances: Distances, points: FloatArray, coef: FloatArray, shape: float
) -> FloatArray:
    """Return the weighted sum of the nodes at each point."""
    outputs = np.empty((len(points), coef.shape[1]))
    for rows, squared in distances.blocks(points):
        outputs[rows] = radial(squared, shape) @ coef
    return outputs


@dataclass(frozen=True)
class Nodes:
    """The function ``bias + sum_j coef_j radial(|x - c_j|^2)``."""

    centers: FloatArray
    coef: FloatArray
    bias: FloatArray
    shape: float

    @cached_property
    def distances(self) -> Distances:
        # Preparing the centres anew would be most of the cost of predicting one row.
        return Distances(self.centers.astype(float, copy=False))

    @cached_property
    def fine_distances(self) -> Distances:
        """Extended precision, if large weights would let rounding roughen the surface."""
        if np.abs(self.coef).sum() < ROUGH_WEIGHTS:
            return self.distances
        return Distances(self.centers.astype(np.longdouble))

    def __call__(self, points: FloatArray) -> FloatArray:
        # Optimisers take tiny differences of a few rows. For many rows it is too slow.
        distances = self.fine_distances if len(points) <= FEW_ROWS else self.distances
        return node_sums(distances, points, self.coef, self.shape) + self.bias


def solve_exact(
    rows: Rows, prior: Prior, additive: FloatArray | None = None, first: int = 0
) -> tuple[Nodes, FloatArray]:
    """Fit a node on every point; also return, from row ``first`` on, each output without its row.

    With the covariance ``A`` and a free bias, ``coef = P y`` for ``P = A^-1 - u u' / sum(u)`` and
    ``u = A^-1 1``. Left out, a row or a whole group ``g`` errs by ``P[g, g]^-1 coef[g]``.
    """
    factor = cholesky(prior.covariance(rows, additive), prior.noise / rows.weights)
    solved = cholesky_solve(factor, np.c_[np.ones(len(rows)), rows.targets]).astype(float)
    u = solved[:, 0]
    bias = solved[:, 1:].sum(axis=0) / u.sum()
    coef = solved[:, 1:] - np.outer(u, bias)
    if rows.groups is None:
        diagonal = inverse_diagonal(factor, first) - u[first:] ** 2 / u.sum()
        errors = coef[first:] / np.maximum(diagonal, 1e-300)[:, None]
    else:
        # A group that is alone has nothing to be predicted from, and keeps its whole target.
        precision, errors = inverse(factor) - np.outer(u, u / u.sum()), rows.targets.copy()
        for _, g in by_value(rows.groups) if np.ptp(rows.groups) else []:
            errors[g] = cholesky_solve(cholesky(precision[np.ix_(g, g)], 0.0), coef[g])
        errors = errors[first:]
    return Nodes(rows.X, coef, bias, prior.shape), rows.targets[first:] - errors


def solve_quickly(
    rows: Rows, prior: Prior, additive: FloatArray | None = None, first: int = 0
) -> tuple[Nodes, FloatArray]:
    """`solve_exact`, in single precision where the noise or the peak of the nodes allows it."""
    variance = 1 + prior.group + (0 if additive is None else prior.additive * additive.diagonal())
    least = np.min(prior.noise / rows.weights / variance)
    dtype = np.float32 if least > LEAST_ROUGH_NOISE.get(prior.shape, np.inf) else float
    points = (rows.X - rows.X.mean(axis=0, dtype=float)).astype(dtype)
    nodes, outputs = solve_exact(replace(rows, X=points), prior, additive, first)
    return replace(nodes, centers=rows.X), outputs
