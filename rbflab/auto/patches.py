"""Local networks: a small exact one for each cell of a partition, at a cost linear in the rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbflab.auto.exact import FEW_ROWS, Nodes, Prior, by_value, node_sums, solve_quickly
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray, IntArray, row_blocks
from rbflab.core.basis import Distances
from rbflab.core.threads import Workers

CELL_ROWS, PATCH_ROWS = 250, 640
# A row may join the patches of this many cells, and is predicted by the nearest two.
REACH = 4
ROWS_A_CENTER = 16


def cell_centers(points: FloatArray, n_cells: int) -> FloatArray:
    """Halve cells across their longest direction until there are enough; return their means.

    The cells of a level hold equally many rows, so that all are halved in one step.
    """
    n_leaves = 2 ** (n_cells - 1).bit_length()
    size = min(ROWS_A_CENTER * n_cells, len(points)) // n_leaves * n_leaves
    cells, whole = points[None, :size].astype(np.float32), points[:0]
    while (missing := n_cells - len(cells) - len(whole)) > 0:
        cells, whole = cells[:missing], cells[missing:].mean(axis=1, dtype=float)
        offsets = cells - cells.mean(axis=1, keepdims=True)
        along = np.matvec(offsets, offsets[:, 0])
        for _ in range(3):
            along /= np.abs(along).max(axis=1, keepdims=True) + 1e-30
            along = np.matvec(offsets, np.vecmat(along, offsets))
        cells = cells[np.arange(len(cells))[:, None], np.argsort(along, axis=1, kind="stable")]
        cells = cells.reshape(2 * len(cells), -1, points.shape[1])
    return np.vstack([cells.mean(axis=1, dtype=float), whole])


def nearest_cells(points: FloatArray, anchors: FloatArray, k: int) -> tuple[IntArray, FloatArray]:
    """Return each point's ``k`` nearest anchors in order, and its squared distances to them."""
    cells, distances = np.empty((len(points), k), dtype=np.int32), np.empty((len(points), k))
    for rows, squared in Distances(anchors.astype(points.dtype)).blocks(points):
        index = np.arange(len(squared))
        # For a small k, repeated minima are several times faster than a partial sort.
        for j in range(k):
            cells[rows, j] = nearest = squared.argmin(axis=1)
            distances[rows, j], squared[index, nearest] = squared[index, nearest], np.inf
    return cells, distances


def fade(outputs: FloatArray, distances: FloatArray) -> FloatArray:
    """Mix the outputs of the two nearest cells, so that one fades as the third overtakes it."""
    lead = distances[:, 2:3] - distances[:, :2] + 1e-12
    return np.einsum("ij,ijk->ik", lead / lead.sum(axis=1, keepdims=True), outputs)


@dataclass(frozen=True)
class Patches:
    """A small network around each anchor, with its nodes on some of the shared ``points``.

    Patch ``k`` owns ``members[edges[k]:edges[k + 1]]`` and the same stretch of ``coef``.
    """

    anchors: FloatArray
    points: FloatArray
    edges: IntArray
    members: IntArray
    coef: FloatArray
    bias: FloatArray
    shape: float

    @cached_property
    def distances(self) -> Distances:
        return Distances(self.points.astype(float))

    def __call__(self, points: FloatArray) -> FloatArray:
        cells, distances = nearest_cells(points, self.anchors, 3)
        outputs = self.bias[cells[:, :2].ravel()]
        for cell, visits in by_value(cells[:, :2]):
            own = slice(*self.edges[cell : cell + 2].tolist())
            members, coef, near = self.members[own], self.coef[own], points[visits // 2]
            if len(points) > FEW_ROWS:  # Then it pays to prepare all the points once.
                outputs[visits] += node_sums(self.distances.among(members), near, coef, self.shape)
            elif len(members):
                outputs[visits] = Nodes(self.points[members], coef, self.bias[cell], self.shape)(
                    near
                )
        return fade(outputs.reshape(len(points), 2, -1), distances)


def neighborhoods(points: FloatArray, seeds: IntArray) -> list[IntArray]:
    """Return the rows nearest to each seed row, the nearest first."""
    distances = np.vstack([squared for _, squared in Distances(points[seeds]).blocks(points)]).T
    size = min(2 * CELL_ROWS, len(points) - 1)
    nearest = (np.sort(np.argpartition(row, size)[:size]) for row in distances)
    return [
        near[np.argsort(row[near], kind="stable")]
        for row, near in zip(distances, nearest, strict=True)
    ]


def fit_patches(
    rows: Rows, prior: Prior, n_checked: int, workers: Workers
) -> tuple[Patches, FloatArray]:
    """Return local networks on rows of points, and the first rows' outputs, each without it."""
    points = rows.X
    anchors = cell_centers(points, max(len(points) // CELL_ROWS, REACH))
    blocks = list(row_blocks(len(points), 1, 20_000))
    found = workers.map(lambda part: nearest_cells(points[part], anchors, REACH), blocks, "cells")
    cells, distances = map(np.vstack, zip(*found, strict=True))
    border = (distances - distances[:, :1]).ravel()
    left_out = np.zeros((n_checked, 2, rows.targets.shape[1]), dtype=np.float32)

    def solve(visits: IntArray) -> tuple[IntArray, FloatArray, FloatArray]:
        # A patch takes the rows of its own cell, then those nearest to its border.
        visitors, order = np.divmod(visits[np.argsort(border[visits], kind="stable")], REACH)
        asked = (order < 2) & (visitors < n_checked)
        # The rows that are asked for come last.
        inside = np.argsort(asked[:PATCH_ROWS], kind="stable")
        members, first = visitors[inside], int((~asked[inside]).sum())
        outside = PATCH_ROWS + np.flatnonzero(asked[PATCH_ROWS:])
        part, slots = rows[members], (visitors[asked], order[asked])
        if np.ptp(part.targets, axis=0).max() < 1e-9:
            left_out[slots] = mean = part.targets.mean(axis=0)
            return members[:0], left_out[:0, 0], mean
        nodes, outputs = solve_quickly(part, prior, None, first)
        # A row outside the patch may have its group inside, so with groups it is given nothing.
        beyond = nodes(points[visitors[outside]]) * (rows.groups is None)
        left_out[slots] = np.vstack([outputs, beyond])
        return members, nodes.coef.astype(np.float32), nodes.bias

    visited, visits = zip(*by_value(cells), strict=True)
    members, coef, bias = zip(*workers.map(solve, visits, "local networks"), strict=True)
    used, index = np.unique(np.concatenate(members), return_inverse=True)
    edges = np.cumsum([0, *map(len, members)])
    parts = edges, index.astype(np.int32), np.vstack(coef), np.array(bias)
    patches = Patches(anchors[list(visited)], points[used], *parts, prior.shape)
    return patches, fade(left_out, distances[:n_checked])
