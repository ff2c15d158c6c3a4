"""Ways to look at the features. Each network of the blend measures distance in its own."""

from dataclasses import dataclass, replace

import numpy as np

from rbflab.core.arrays import FloatArray, IntArray, group_means, row_blocks


@dataclass(frozen=True)
class View:
    """The coordinates ``(clip(x[source], low, high) * scale) @ matrix``."""

    source: IntArray
    low: FloatArray
    high: FloatArray
    scale: FloatArray
    matrix: FloatArray | None = None

    def __call__(self, features: FloatArray, dtype: type = np.float64) -> FloatArray:
        points: FloatArray = np.empty((len(features), len(self.source)), dtype=dtype)
        for rows in row_blocks(len(points), len(self.source), 2**16):
            block = features[rows][:, self.source].clip(self.low, self.high) * self.scale
            points[rows] = block if self.matrix is None else block @ self.matrix
        return points

    def then(self, scale: FloatArray | float, matrix: FloatArray | None = None) -> View:
        """Return this view followed by a scaling and a matrix."""
        if self.matrix is None:
            return replace(self, scale=self.scale * scale, matrix=matrix)
        scaled = self.matrix * scale
        return replace(self, matrix=scaled if matrix is None else scaled @ matrix)


def value_view(features: FloatArray, n_measured: int) -> View:
    """Return the features as they are, the measurements at unit variance."""
    source = np.flatnonzero(np.ptp(features, axis=0))
    scale = np.where(source < n_measured, 1 / features[:, source].std(axis=0, dtype=float), 1)
    unbounded = np.full(len(source), np.inf, dtype=np.float32)
    return View(source, -unbounded, unbounded, scale)


def even_knots(values: FloatArray, n_segments: int) -> list[FloatArray]:
    """Return up to ``n_segments + 1`` values of each column, none constant, from least to most.

    Knots are even in rank plus value, so that both the crowded and the remote values get some.
    """
    ordered = np.sort(values, axis=0)
    position = np.linspace(0, 1, len(ordered))[:, None]
    position = (position + (ordered - ordered[0]) / (ordered[-1] - ordered[0])) / 2
    inner = [(position < k / n_segments + 1e-6).sum(axis=0) for k in range(1, n_segments)]
    ranks = np.array([np.zeros(values.shape[1]), *inner, np.full(values.shape[1], -1)], dtype=int)
    knots = np.take_along_axis(ordered, ranks, axis=0).T
    # A segment over a gap of rounding error would blow it up to full size.
    apart = np.diff(knots, prepend=-np.inf) > 1e-6 * np.ptp(knots, axis=1, keepdims=True)
    return [row[kept] for row, kept in zip(knots, apart, strict=True)]


def ramp_view(features: FloatArray, n_measured: int, n_ramps: int) -> View:
    """Cut each measurement into ramps, each rising over one stretch of its values.

    Squared distance then grows like the absolute difference, which favours additive effects,
    and a weight per ramp can sharpen a threshold.
    """
    columns = np.flatnonzero(np.ptp(features, axis=0))
    knots = even_knots(features[:, columns], n_ramps)
    column = np.repeat(np.arange(len(columns)), [len(row) - 1 for row in knots])
    low, high = (np.concatenate([row[end] for row in knots]) for end in (np.s_[:-1], np.s_[1:]))
    view = View(columns[column], low, high, 1 / (high - low))
    variance = np.bincount(column, view(features).var(axis=0))[column]
    return view.then(np.where(view.source < n_measured, 1 / np.sqrt(variance), 1))


def whitened(view: View, features: FloatArray, labels: IntArray) -> View:
    """Stretch the directions in which rows of one class vary little (Eq. 1, pooled).

    A tenth of the mean variance is added to each, and more where the rows are few.
    """
    points = view(features)
    labels = np.unique(labels, return_inverse=True)[1]
    points -= group_means(points, labels, np.ones(len(points)))[labels]
    values, vectors = np.linalg.eigh(points.T @ points)
    values = values / (values.mean() or 1.0) + 0.1 + 0.3 * len(values) / len(points)
    return view.then(1.0, vectors / np.sqrt(values) @ vectors.T)
