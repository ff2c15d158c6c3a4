"""The additive part: a curve for each measurement and an effect for each level.

A curve is a broken line, which is a sum of the radial functions ``|x - knot|``. Its prior is a
straight line, which goes on beyond the data, plus a random walk from knot to knot. The evidence
sets the size of each, and most shrink to nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from rbflab.auto.encoding import Levels
from rbflab.auto.views import even_knots
from rbflab.core.arrays import BoolArray, FloatArray, IntArray, row_blocks
from rbflab.core.inverse import inverse_diagonal
from rbflab.core.ridge import cholesky, cholesky_solve

MAX_SEGMENTS, MAX_TERMS = 32, 800
SLOW_WAVES = 3
# A trend goes on for this many times the range of the central 98% of a column.
TREND_REACH = 2.0
# How many degrees of freedom a block's family is worth, when its variance is set.
FAMILY_WEIGHT = 4.0
# A line whose weight the rows decide by this share is a trend.
CERTAIN = 0.9
# A trend gets so wide a prior that the nodes, which fade beyond the data, leave it alone.
TREND_FREEDOM = 100
LEAST_EVIDENCE, LEAST_SHARE = 2.0, 0.05
LINE, SLOW, FAST, LEVELS, LABELS, TREND = range(6)


@dataclass(frozen=True)
class Knots:
    """Curve ``j`` reads feature ``source[j]``, and has ``positions[edges[j]:edges[j + 1]]``.

    A curve is zero at ``rest[j]``, the value that most rows have, so those rows cost nothing.
    Where there is no such value, it is NaN.
    """

    source: IntArray
    edges: IntArray
    positions: FloatArray
    rest: FloatArray

    @cached_property
    def _line(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        # Laid end to end on one line, all curves are searched in one call.
        low, high = self.positions[self.edges[:-1]], self.positions[self.edges[1:] - 1]
        shift = np.cumsum(high - low + 1) - high
        line = self.positions + np.repeat(shift, np.diff(self.edges))
        line[self.edges[1:] - 1] += 0.5  # No stretch starts at a curve's last knot.
        return low, high, shift, line

    def __call__(self, features: FloatArray) -> sparse.csr_array:
        """Return the matrix that interpolates between values at the knots."""
        low, high, shift, line = self._line
        x = features[:, self.source]
        moved, x = x != self.rest, x.clip(low, high)
        left = np.searchsorted(line, (x + shift)[moved], "right") - 1
        share = (x[moved] - self.positions[left]) / np.diff(self.positions)[left]
        parts = (
            np.stack([1 - share, share], -1).ravel(),
            np.stack([left, left + 1], -1, dtype=np.int32).ravel(),
        )
        starts = np.zeros(len(x) + 1, dtype=np.int32)
        np.cumsum(2 * moved.sum(axis=1), out=starts[1:])
        hats = sparse.csr_array((*parts, starts), (len(x), len(self.positions)))
        hats.eliminate_zeros()
        return hats


@dataclass(frozen=True)
class Curves:
    """The sum of broken lines that have ``values``, of shape (n_knots, outputs), at the knots."""

    knots: Knots
    values: FloatArray

    def __call__(self, features: FloatArray) -> FloatArray:
        blocks = row_blocks(len(features), len(self.knots.source), 2**16)
        return np.vstack([self.knots(features[rows]) @ self.values for rows in blocks])


@dataclass(frozen=True)
class Terms:
    """Functions whose weights are independent beforehand, each with the variance of its block.

    ``shapes`` has each term's values at the knots. Variances are in units of the noise's.
    """

    knots: Knots
    shapes: sparse.csr_array
    block: IntArray
    family: IntArray
    variances: FloatArray

    @cached_property
    def loadings(self) -> sparse.csr_array:
        """The shapes, scaled so that every weight has a variance of one."""
        return sparse.csr_array(self.shapes * self.deviations)

    @property
    def deviations(self) -> FloatArray:
        return np.sqrt(self.variances[self.block])

    def __call__(self, features: FloatArray) -> FloatArray:
        """Return the scaled terms at each row."""
        return (self.knots(features) @ self.loadings).toarray()

    def curves(self, weights: FloatArray) -> Curves:
        """Return the function that has these weights on the scaled terms."""
        return Curves(self.knots, self.loadings @ weights)

    def only(self, kept: BoolArray) -> Terms:
        """Return these terms, without the curves that are left with none."""
        if kept.all():
            return self
        knots, shapes = self.knots, self.shapes[:, np.flatnonzero(kept)]
        curve = np.repeat(np.arange(len(knots.source)), np.diff(knots.edges))
        live = np.bincount(curve, np.diff(shapes.indptr), len(knots.source)) > 0
        edges = np.cumsum([0, *np.diff(knots.edges)[live]])
        knots = Knots(knots.source[live], edges, knots.positions[live[curve]], knots.rest[live])
        blocks, block = np.unique(self.block[kept], return_inverse=True)
        shapes = shapes[np.flatnonzero(live[curve])]
        return Terms(knots, shapes, block, self.family[blocks], self.variances[blocks])


def majority(values: FloatArray) -> FloatArray:
    """Return the value that more than half of each column has, or NaN."""
    middle = np.partition(values, len(values) // 2, axis=0)[len(values) // 2]
    return np.where((values == middle).mean(axis=0) > 0.5, middle, np.nan)


def additive_terms(
    features: FloatArray, columns: IntArray, levels: list[Levels], n_rows: float
) -> Terms:
    """Return terms for a sample of features: as many as ``n_rows`` rows could tell apart."""
    columns = columns[np.ptp(features[:, columns], axis=0) > 0]
    # On a table this wide, the radial nodes are nearly linear by themselves.
    columns = columns if len(columns) <= MAX_TERMS else columns[:0]
    room = np.clip(n_rows // 2, 100, MAX_TERMS) // max(len(columns), 1)
    n_segments = int(np.clip(min(room, np.sqrt(n_rows) / 2), 1, MAX_SEGMENTS))
    values = features[:, columns]
    spreads, tails = (
        values.std(axis=0),
        TREND_REACH * np.ptp(np.quantile(values, [0.01, 0.99], axis=0), axis=0),
    )
    positions, shapes, families = [], [], []
    for x, spread, tail in zip(even_knots(values, n_segments), spreads, tails, strict=True):
        n, tail = len(x), max(tail, spread)
        positions.append(np.r_[x[0] - tail, x, x[-1] + tail])
        # Cosines that shrink with their frequency are a random walk, sorted from slow to fast.
        k = np.arange(1, n * (n > 2))
        waves = np.cos(np.pi * np.outer(np.r_[0, np.arange(n), n - 1] + 0.5, k) / n) / k
        # With their own slope taken out, they leave every trend to the line.
        centred = (x - x.mean()) / np.linalg.norm(x - x.mean())
        waves -= np.outer(np.r_[centred[0], centred, centred[-1]], centred @ waves[1:-1])
        shapes.append(np.c_[positions[-1] / spread, waves])
        families.append(np.r_[LINE, np.where(k <= SLOW_WAVES, SLOW, FAST)])
    for _, count, is_number in levels:
        positions.append(np.arange(-1.0, count))
        shapes.append(sparse.eye_array(count + 1, count, k=-1))
        families.append(np.full(count, LABELS if is_number else LEVELS))
    source = np.r_[columns, [level[0] for level in levels]].astype(int)
    rest = majority(features[:, source])
    for j in np.flatnonzero(~np.isnan(rest)):
        order = np.arange(len(positions[j]))
        hat = (1 - np.abs(order - np.interp(rest[j], positions[j], order))).clip(0)
        shapes[j] = shapes[j] - (hat @ shapes[j])[None]
    edges = np.cumsum([0, *map(len, positions)])
    knots = Knots(source, edges, np.concatenate([[], *positions]), rest)
    keys = np.concatenate([[], *(5 * j + family for j, family in enumerate(families))]).astype(int)
    keys, block = np.unique(keys, return_inverse=True)
    matrix = sparse.block_diag([sparse.coo_array((0, 0)), *shapes], "csr")
    matrix.eliminate_zeros()
    start = np.array([1, 0.3, 0.3, 1, 0.03])[keys % 5] / max(len(source), 1)
    return Terms(knots, matrix, block, keys % 5, start)


def learn_variances(
    terms: Terms, gram: FloatArray, cross: FloatArray, n_steps: int, energy: float = 0, n: float = 0
) -> tuple[Terms, FloatArray, FloatArray]:
    """Climb the evidence by MacKay's updates.

    ``gram`` and ``cross`` are those of the scaled terms. With the ``energy`` of ``n`` rows'
    targets the noise is learnt too; without, its variance is one. Also returns the share of each
    term's weight that the rows decide, and roughly the log evidence that each block adds.
    """
    block, variances, rank = terms.block, terms.variances, cross.shape[1]
    family = np.where(terms.family == TREND, LINE, terms.family)
    for _ in range(n_steps):
        scale = np.sqrt(variances / terms.variances)[block, None]
        factor = cholesky(scale * gram * scale.T, 1.0)
        weights = cholesky_solve(factor, scale * cross)
        unexplained = max(energy - (weights * scale * cross).sum(), 1e-6 * energy)
        squares = (weights**2).mean(axis=1) / (
            unexplained / (max(n - 1, 1) * rank) if energy else 1
        )
        doubt = inverse_diagonal(factor)
        used, size = (
            np.bincount(block, 1 - doubt).clip(1e-12),
            variances * np.bincount(block, squares),
        )
        usual = np.bincount(family, size)[family] / np.bincount(family, used)[family]
        pull = FAMILY_WEIGHT / rank
        variances = ((size + pull * usual) / (used + pull)).clip(1e-12, 1e4)
    # Each term's Bayes factor beside all the others (Savage and Dickey).
    gain = rank / 2 * np.bincount(block, squares / doubt + np.log(doubt))
    return replace(terms, variances=variances), 1 - doubt, gain


def earned(terms: Terms, decided: FloatArray, gain: FloatArray) -> BoolArray:
    """Mark the terms that fit more than next to nothing."""
    family, block = terms.family, terms.block
    # Labels make steps in a number, so they must earn their place.
    kept = np.where(family == LABELS, gain > LEAST_EVIDENCE, np.bincount(block, decided) > 0.1)
    kept |= np.isin(family, [LINE, TREND])
    return kept[block] & ((family[block] != FAST) | (decided > LEAST_SHARE))


def with_trends(terms: Terms, decided: FloatArray) -> Terms:
    """Call those lines trends whose weight the rows decide."""
    certain = (terms.family == LINE) & (np.bincount(terms.block, decided) > CERTAIN)
    return replace(terms, family=np.where(certain, TREND, terms.family))
