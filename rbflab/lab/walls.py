"""Finding the few boxes that may have a row's largest response, without trying them all.

With the upper walls mirrored, a box's response is the least of ``point - wall``. The box around a
group of boxes responds at least as much as any of them, so one response can rule out a group.
Short integers are enough for that, and the processor handles many of them at once.
"""

import numpy as np

from rbflab.core.arrays import FloatArray, IntArray, row_blocks

LEAST_GROUP = 64
# The steps across the widest axis. Twice as many, and a few more, fit the type.
STEPS: dict[type, int] = {np.int16: 16_000, np.int32: 10**9}


class WallIndex:
    """Boxes in groups of neighbours. ``walls`` has a row for each box."""

    def __init__(self, walls: FloatArray, tolerance: float) -> None:
        self.origin = walls.min(axis=0)
        span = max(float((walls - self.origin).max()), tolerance)
        # Outliers, or columns in very different units, make boxes too thin for sixteen bits.
        thinnest = np.median(-np.add(*np.hsplit(walls, 2)).max(axis=1))
        self.kind: type = np.int16 if thinnest > 8 * span / STEPS[np.int16] else np.int32
        self.step, self.far = span / STEPS[self.kind], 2 * span
        # Rounding moves a response by one step at most, and a difference of two by two.
        self.slack = 2 + int(np.ceil(min(2 * tolerance, span) / self.step))
        coarse = self._coarse(walls - self.origin)
        self.members = neighbours(coarse, min(len(walls) / LEAST_GROUP, 2 * len(walls) ** 0.5))
        self.inner = coarse.T.take(self.members, axis=1)
        typical = np.median(self.inner, axis=2).astype(self.kind)
        self.outlines = np.hstack([self.inner.min(axis=2), typical])[:, None]

    def _coarse(self, offsets: FloatArray) -> IntArray:
        return np.rint(offsets.clip(0, self.far) / self.step).astype(self.kind)

    def contenders(self, points: FloatArray) -> tuple[IntArray, IntArray]:
        """Return pairs of a row and a box, with all that are within tolerance of the row's best."""
        # A shift of the whole row changes no order, and far beyond its least no value matters.
        offsets = np.subtract(points.T, self.origin[:, None], order="C")
        coarse = self._coarse(offsets - offsets.min(axis=0))
        every, n_groups = np.arange(len(points)), len(self.members)
        outlines = responses(coarse, every, self.outlines, 0 * every)
        # The group whose typical box responds most sets a floor, which the others must reach.
        guess = outlines[:, n_groups:].argmax(axis=1)
        first = responses(coarse, every, self.inner, guess)
        best = first.max(axis=1)
        hopeful = outlines[:, :n_groups] >= best[:, None] - self.slack
        hopeful[every, guess] = False
        row, group = _pairs(hopeful)
        others = responses(coarse, row, self.inner, group)
        tops = others.max(axis=1)
        np.maximum.at(best, row, tops)
        near = tops >= best[row] - self.slack
        row, group = np.concatenate([every, row[near]]), np.concatenate([guess, group[near]])
        pair, member = _pairs(np.concatenate([first, others[near]]) >= best[row, None] - self.slack)
        return row[pair], self.members[group[pair], member]


def neighbours(points: IntArray, most_groups: float) -> IntArray:
    """Return equal groups of rows, from halving each along its widest axis. A few rows repeat."""
    halvings = int(np.log2(max(most_groups, 1)))
    groups = np.arange(len(points) + -len(points) % 2**halvings)[None] % len(points)
    for _ in range(halvings):
        axis = points[groups[:, ::4]].var(axis=1).argmax(axis=1)
        order = points[groups, axis[:, None]].argsort(axis=1, kind="stable")
        groups = np.take_along_axis(groups, order, axis=1).reshape(2 * len(groups), -1)
    return groups


def responses(points: IntArray, row: IntArray, walls: IntArray, group: IntArray) -> IntArray:
    """Return the responses of a group's boxes to a row, for each pair of the two.

    ``points`` has the shape (n_walls, n_rows), and ``walls`` (n_walls, n_groups, n_members).
    """
    least = np.empty((len(row), walls.shape[2]), dtype=walls.dtype)
    for pairs in row_blocks(len(row), walls[:, 0].size, 2**18):
        gaps = walls.take(group[pairs], axis=1)
        np.subtract(points.take(row[pairs], axis=1)[..., None], gaps, out=gaps)
        gaps.min(axis=0, out=least[pairs])
    return least


def _pairs(marks: np.ndarray) -> tuple[IntArray, IntArray]:
    # Several times faster than `np.nonzero` on two axes.
    return np.divmod(np.flatnonzero(marks), marks.shape[1])
