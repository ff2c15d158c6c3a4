"""The SLMP-P partition: halve every axis of a box until each cell holds one class.

A row's position in the root box is written once as a 30-bit integer per axis. Its cell at
level ``k`` is then the first ``k`` bits, so only occupied cells ever exist and the cost is
rows x features x depth, never 2^features.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rbflab.core.arrays import BoolArray, FloatArray, IntArray, first_max, group_rows

MAX_DEPTH = 30
SIDE = 2**MAX_DEPTH


@dataclass(frozen=True)
class RootBox:
    """The box around the training rows, and the integer grid that it carries."""

    origin: FloatArray
    size: FloatArray
    rounding: FloatArray

    @classmethod
    def around(cls, X: FloatArray, margin: float) -> RootBox:
        """Widen the range of each column, none constant, by ``margin`` on each side."""
        low, span = X.min(axis=0), np.ptp(X, axis=0)
        rounding = 4 * np.spacing(np.abs(X).max(axis=0))
        return cls(low - margin * span, (1 + 2 * margin) * span, rounding)

    def codes(self, X: FloatArray) -> IntArray:
        """Return grid positions; a row outside the box gets the nearest one."""
        # Integer data lie on midplanes. The nudge sends them up whatever the rounding.
        unit = (X - self.origin) / self.size + (2.0**-40 + self.rounding / self.size)
        return np.clip(unit * SIDE, 0, SIDE - 1).astype(np.int32)

    def positions(self, codes: IntArray) -> FloatArray:
        """Return the points at these grid positions."""
        return self.origin + codes / SIDE * self.size


@dataclass(frozen=True)
class Partition:
    """The occupied leaves of a partition.

    Attributes
    ----------
    cell : ndarray of shape (n_samples,)
        The leaf that holds each row.
    depth : ndarray of shape (n_cells,)
        How many times the root was halved to reach each leaf.
    low, high : ndarray of shape (n_cells, n_features)
        Each leaf's half-open box on the grid; ``root.positions`` gives it in data units.
    """

    root: RootBox
    cell: IntArray
    depth: IntArray
    low: IntArray
    high: IntArray


def slmp_partition(
    X: FloatArray, labels: IntArray, margin: float = 0.1, max_depth: int = MAX_DEPTH
) -> Partition:
    """Split the root, then every cell that holds two classes, a level at a time.

    A cell whose rows agree in all 30 bits is a leaf whatever its labels: taken literally,
    the paper would split it for ever. ``X`` must have no constant column.
    """
    root = RootBox.around(X, margin)
    codes = root.codes(X)
    cell = np.empty(len(X), dtype=np.intp)
    rows: IntArray = np.arange(len(X))
    parent = np.zeros_like(rows)
    members: list[int] = []
    depths: list[int] = []
    for level in range(1, max_depth + 1):
        open_codes = codes[rows]
        bits = np.packbits((open_codes & (SIDE >> level)) > 0, axis=1)
        first, child = group_rows(np.hstack([parent.astype(">u4")[:, None].view(np.uint8), bits]))
        mixed = np.bincount(child, labels[rows] != labels[rows[first]][child]) > 0
        spread = np.bincount(child, (open_codes != open_codes[first[child]]).any(axis=1)) > 0
        leaf = ~(mixed & spread) | (level == max_depth)
        done = leaf[child]
        cell[rows[done]] = (len(members) + np.cumsum(leaf) - 1)[child[done]]
        members += rows[first[leaf]].tolist()
        depths += [level] * int(leaf.sum())
        rows, parent = rows[~done], child[~done]
        if not len(rows):
            break
    depth = np.array(depths)
    side = (SIDE >> depth)[:, None]
    low = codes[members] // side * side
    return Partition(root, cell, depth, low, low + side)


def split_worst_first(
    n_rows: int,
    n_cells: int,
    error: Callable[[IntArray], float | None],
    bisect: Callable[[IntArray], BoolArray],
) -> IntArray:
    """Bisect the cell with the largest ``error`` until there are ``n_cells``.

    Both functions take a cell's rows; an error of ``None`` marks a cell that stays whole.
    Returns the cell of each row.
    """
    cell = np.zeros(n_rows, dtype=np.intp)
    queue: list[tuple[float, int, IntArray]] = []

    def offer(rows: IntArray) -> None:
        if (value := error(rows)) is not None:
            # Rounded, so that equal errors tie on every machine.
            heapq.heappush(queue, (-float(f"{value:.9g}"), cell[rows[0]], rows))

    offer(np.arange(n_rows))
    for new in range(1, n_cells):
        if not queue:
            break
        rows = heapq.heappop(queue)[2]
        upper = bisect(rows)
        cell[rows[upper]] = new
        offer(rows[~upper])
        offer(rows[upper])
    return cell


def budget_cells(
    X: FloatArray, targets: FloatArray, weights: FloatArray, n_cells: int, margin: float = 0.1
) -> IntArray:
    """Return each row's cell in the partition, stopped at ``n_cells``.

    One full split can overshoot any budget, so it is taken an axis at a time: the cell with
    the largest squared error (for one-hot targets, the most mixed) is halved along the axis
    that lowers that error most. A budget that is large enough gives the paper's leaves.
    """
    full = slmp_partition(X, group_rows(targets)[1], margin)
    if n_cells >= len(full.depth):
        return full.cell
    codes = full.root.codes(X)

    def deviations(rows: IntArray) -> FloatArray:
        offsets = targets[rows] - targets[rows[0]]
        return offsets - weights[rows] @ offsets / weights[rows].sum()

    def error(rows: IntArray) -> float | None:
        if np.ptp(full.cell[rows]) == 0:
            return None
        return weights[rows] @ (deviations(rows) ** 2).sum(axis=1)

    def bisect(rows: IntArray) -> BoolArray:
        differing = np.bitwise_or.reduce(codes[rows] ^ codes[rows[0]], axis=0)
        bit = 1 << (int(differing.max()).bit_length() - 1)
        upper = (codes[rows][:, differing >= bit] & bit) > 0
        w = weights[rows]
        excess = upper.T @ (w[:, None] * deviations(rows))
        gain = (excess**2).sum(axis=1) * (1 / (w @ upper) + 1 / (w @ ~upper))
        # The constant makes gains that are zero but for rounding tie.
        return upper[:, first_max(gain + (error(rows) or 0.0))]

    return split_worst_first(len(X), n_cells, error, bisect)
