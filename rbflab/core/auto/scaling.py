"""Networks for tables too long for a node per row, at a cost that grows with the rows.

One global network on the centres of a partition takes the trend and averages out noise. Small
exact networks, one per cell of a finer partition, then take what it missed.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from rbflab.core.arrays import BoolArray, FloatArray, IntArray, group_means, row_blocks
from rbflab.core.auto.kernel import Nodes, gram_matrix, radial, solve_exact
from rbflab.core.auto.metric import Freedom, learn_metric, single_precision
from rbflab.core.basis import distance_blocks, squared_distances
from rbflab.core.hidden import Sample
from rbflab.core.partition import split_worst_first
from rbflab.core.ridge import Moments
from rbflab.core.threads import Workers

GLOBAL_NODES = 1000
CELL_ROWS, PATCH_ROWS = 250, 640
O = dict(fr=Freedom(), steps=12, dt=np.float64, ls=None)


def cell_centers(points: FloatArray, n_cells: int, rng: np.random.Generator) -> FloatArray:
    """Halve the fullest cell across its longest direction; return the means of the cells."""
    points = points[rng.permutation(len(points))[: 16 * n_cells]]

    def bisect(rows: IntArray) -> BoolArray:
        offsets = points[rows] - points[rows].mean(axis=0)
        along = offsets @ offsets[0]
        for _ in range(3):
            along = offsets @ ((along / (np.abs(along).max() or 1)) @ offsets)
        return np.argsort(np.argsort(along, kind="stable")) >= len(rows) // 2

    cell = split_worst_first(len(points), n_cells, lambda r: len(r) if r.size > 1 else None, bisect)
    return group_means(points.astype(float), cell, np.ones(len(points)))


def nearest_cells(points: FloatArray, anchors: FloatArray, k: int) -> tuple[IntArray, FloatArray]:
    """Return each point's ``k`` nearest anchors in order, and its squared distances to them."""
    cells, distances = np.empty((len(points), k), dtype=np.int32), np.empty((len(points), k))
    for rows, squared in distance_blocks(points, anchors.astype(points.dtype)):
        index = np.arange(len(squared))
        # For a small k, repeated minima are several times faster than a partial sort.
        for j in range(k):
            cells[rows, j] = nearest = squared.argmin(axis=1)
            distances[rows, j], squared[index, nearest] = squared[index, nearest], np.inf
    return cells, distances


def shares(distances: FloatArray) -> FloatArray:
    """Weigh the two nearest of three cells, so that one fades out as the third overtakes it."""
    lead = distances[:, 2:3] - distances[:, :2] + 1e-12
    return lead / lead.sum(axis=1, keepdims=True)


def by_cell(cells: IntArray, n_cells: int) -> list[IntArray]:
    """Return, for each cell, its positions in the flattened ``cells``."""
    order = np.argsort(cells, axis=None, kind="stable")
    return np.split(order, np.cumsum(np.bincount(cells.ravel(), minlength=n_cells))[:-1])


@dataclass(frozen=True)
class Patches:
    """A small exact network around each anchor. Nodes sit on ``points[members[cell]] * scale``."""

    anchors: FloatArray
    points: FloatArray
    scale: FloatArray
    members: list[IntArray]
    coef: list[FloatArray]
    bias: FloatArray
    smooth: bool

    def __call__(self, points: FloatArray) -> FloatArray:
        points = points * self.scale
        cells, distances = nearest_cells(points, self.anchors, 3)
        outputs = np.empty((2 * len(points), self.bias.shape[1]))
        visits = by_cell(cells[:, :2], len(self.anchors))
        for cell in np.unique(cells[:, :2]):
            centers = self.points[self.members[cell]]
            nodes = Nodes(centers, self.coef[cell], self.bias[cell], self.smooth)
            outputs[visits[cell]] = nodes(points[visits[cell] // 2])
        return np.einsum("ij,ijk->ik", shares(distances), outputs.reshape(len(points), 2, -1))


def squared_error(sample: Sample, outputs: FloatArray | float) -> float:
    return float(sample.weights @ ((sample.targets - outputs) ** 2).sum(axis=1))


def fit_global(
    sample: Sample, held: IntArray, penalty: float, smooth: bool, workers: Workers
) -> Nodes:
    """Fit on all rows but ``held``, which choose the penalty on ``w' K w``."""
    n_nodes = min(GLOBAL_NODES, len(sample.X) // 3)
    centers = cell_centers(sample.X, n_nodes, np.random.default_rng(0))
    roughness = gram_matrix(centers, smooth)
    kept = np.delete(np.arange(len(sample.X)), held)

    def moments(rows: slice) -> Moments:
        part = sample[kept[rows]]
        design = radial(squared_distances(part.X.astype(float), centers), smooth)
        return Moments.of(design, part.targets, part.weights)

    blocks = list(row_blocks(len(kept), 1, 3000))
    total = reduce(add, workers.map(moments, blocks, "global network"))
    check = sample[held]
    design = radial(squared_distances(check.X.astype(float), centers), smooth)

    def solve(factor: float) -> tuple[FloatArray, FloatArray]:
        return replace(total, gram=total.gram + factor * penalty * roughness).solve(0.0, True)

    fits = workers.map(solve, [30, 10, 3, 1, 0.3, 0.1, 0.01], "penalty")
    coef, bias = min(fits, key=lambda fit: squared_error(check, design @ fit[0] + fit[1]))
    return Nodes(centers, coef, bias, smooth)


def fit_patches(
    residuals: Sample, held: IntArray, smooth: bool, rank: int, workers: Workers
) -> tuple[Patches, FloatArray]:
    """Fit local networks on all rows; also return the leave-one-out outputs of ``held``."""
    rng, points = np.random.default_rng(1), residuals.X
    anchors = cell_centers(points, len(points) // CELL_ROWS, rng)
    blocks = list(row_blocks(len(points), 1, 20_000))
    found = workers.map(lambda rows: nearest_cells(points[rows], anchors, 4), blocks, "cells")
    cells, distances = map(np.vstack, zip(*found, strict=True))
    # A patch takes the rows of its own cell, then those nearest to its border.
    border = (distances - distances[:, :1]).ravel()
    visits = by_cell(cells, len(anchors))
    visits = [v[np.argsort(border[v], kind="stable")[:PATCH_ROWS]] for v in visits]
    members = [(v // 4).astype(np.int32) for v in visits]

    # Width and penalty are learnt where the errors are.
    errors = residuals.weights * (residuals.targets**2).sum(axis=1) + 1e-30
    busy = cells[rng.choice(len(points), O['steps'], p=errors / errors.sum()), 0]
    batches = [single_precision(residuals[members[cell]]) for cell in busy]
    radius = np.sqrt(np.median([2 * batch.X.var(axis=0).sum() for batch in batches])) or 1.0
    batches = [replace(batch, X=batch.X / radius) for batch in batches]
    groups = np.zeros(points.shape[1], dtype=int)
    scale, _, penalty = learn_metric(batches, len(points), groups, Freedom(), smooth, rank)
    scale = scale[0] / radius
    points = points * np.float32(scale)

    is_held = np.isin(np.arange(len(points)), held)
    left_out = np.zeros((len(held), 4, residuals.targets.shape[1]))

    def solve(cell: int) -> tuple[FloatArray, FloatArray]:
        rows, order = members[cell], visits[cell] % 4
        asked = np.flatnonzero(is_held[rows] & (order < 2))
        part = residuals[rows]
        nodes, outputs = solve_exact(points[rows].astype(O['dt']), part.targets, penalty / part.weights, smooth, asked)
        left_out[np.searchsorted(held, rows[asked]), order[asked]] = outputs
        return nodes.coef, nodes.bias

    coef, bias = zip(*workers.map(solve, range(len(anchors)), "local networks"), strict=True)
    patches = Patches(anchors * scale, points, scale, members, list(coef), np.array(bias), smooth)
    return patches, np.einsum("ij,ijk->ik", shares(distances[held]), left_out[:, :2])
