"""The lattice network: one box per dendrite, and the largest response gives the class."""

from dataclasses import dataclass
from functools import cached_property
from itertools import cycle

import numpy as np

from rbflab.core.arrays import FloatArray, IntArray, row_blocks
from rbflab.core.partition import SIDE, RootBox
from rbflab.lab.walls import WallIndex


@dataclass(frozen=True)
class Dendrites:
    """Half-open boxes on the grid of ``root``, each with a class number."""

    root: RootBox
    low: IntArray
    high: IntArray
    labels: IntArray

    @cached_property
    def tolerance(self) -> float:
        """How far apart two responses may be and still tie."""
        return float(1e-11 * self.root.size.max() + self.root.rounding.max())

    def walls(self, boxes: IntArray | slice) -> FloatArray:
        """Return the lower walls and the mirrored upper ones, measured from the root's origin."""
        return np.hstack([self.low[boxes], -self.high[boxes]]) / SIDE * np.tile(self.root.size, 2)

    @cached_property
    def index(self) -> WallIndex:
        return WallIndex(self.walls(slice(None)), self.tolerance)


def majorities(cell: IntArray, labels: IntArray) -> IntArray:
    """Return the commonest label in each cell; in a tie, the first."""
    n_classes = labels.max() + 1
    pairs, votes = np.unique(cell * n_classes + labels, return_counts=True)
    cell, labels = np.divmod(pairs[np.lexsort((-votes, pairs // n_classes))], n_classes)
    return labels[cell.searchsorted(np.arange(cell[-1] + 1))]


def merge_boxes(boxes: Dendrites) -> Dendrites:
    """Join boxes of one class whose union is a box, until no two can be joined."""
    low, high, labels = boxes.low.astype(np.int64), boxes.high.astype(np.int64), boxes.labels
    # Sorting by a checksum of the other axes lines up partners without a key per axis.
    salt = np.random.default_rng(0).integers(2**62, size=(2, low.shape[1]))
    checksum, axes, finished = low @ salt[0] + high @ salt[1], cycle(range(low.shape[1])), 0
    while finished < low.shape[1]:
        axis, finished = next(axes), finished + 1
        others = checksum - low[:, axis] * salt[0, axis] - high[:, axis] * salt[1, axis]
        order = np.lexsort((low[:, axis], others, labels))
        a, b = order[:-1], order[1:]
        joins = (others[a] == others[b]) & (labels[a] == labels[b])
        joins &= high[a, axis] == low[b, axis]
        if joins.any():
            a, b = a[joins], b[joins]
            joins[joins] = ((low[a] != low[b]) | (high[a] != high[b])).sum(axis=1) == 1
        if joins.any():
            ends = np.concatenate([[True], ~joins, [True]])
            first, last = order[ends[:-1]], order[ends[1:]]
            low, high, labels = low[first], high[last], labels[first]
            checksum, finished = low @ salt[0] + high @ salt[1], 1
    return Dendrites(boxes.root, low.astype(np.int32), high.astype(np.int32), labels)


def lattice_classes(X: FloatArray, boxes: Dendrites) -> IntArray:
    """Return the class of the box with the largest response.

    In a tie, a box that holds the point wins, and otherwise the first class.
    """
    winners = np.full(len(X), boxes.labels[0])
    if X.shape[1] == 0:
        return winners
    for block in row_blocks(len(X), max(len(boxes.labels), 16 * X.shape[1], 2**13), 2**23):
        offsets = X[block] - boxes.root.origin
        points = np.concatenate([offsets, -offsets], axis=1)
        row, box = boxes.index.contenders(points)
        found, labels = winners[block], boxes.labels[box]
        found[row] = labels
        # Only where the contenders' classes differ are all the digits needed.
        disputed = np.bincount(row, labels != found[row])[row] > 0
        if disputed.any():
            _settle(found, X[block], points, row[disputed], box[disputed], boxes)
    return winners


def _settle(
    found: IntArray,
    X: FloatArray,
    points: FloatArray,
    row: IntArray,
    box: IntArray,
    boxes: Dendrites,
) -> None:
    """Write into ``found`` the class that wins each row, among the boxes paired with it."""
    pairs = row_blocks(len(row), points.shape[1])
    response = np.concatenate([(points[row[p]] - boxes.walls(box[p])).min(axis=1) for p in pairs])
    best = np.full(len(X), -np.inf)
    np.maximum.at(best, row, response)
    tied = response >= best[row] - boxes.tolerance
    found[row] = np.iinfo(found.dtype).max
    np.minimum.at(found, row[tied], boxes.labels[box[tied]])
    row, box = row[response >= -boxes.tolerance], box[response >= -boxes.tolerance]
    codes = boxes.root.codes(X[row])
    holds = ((boxes.low[box] <= codes) & (codes < boxes.high[box])).all(axis=1)
    found[row[holds]] = boxes.labels[box[holds]]
