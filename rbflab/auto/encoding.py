"""From numbers, days and category codes, with gaps and outliers, to well-scaled features."""

from dataclasses import dataclass, replace

import numpy as np

from rbflab.auto.rows import Rows
from rbflab.core.arrays import BoolArray, FloatArray, IntArray, group_sums, row_blocks

MAX_INDICATORS = 24
# Levels that get an effect of their own, in all. The columns beyond get their mean targets.
MAX_LEVELS = 1200
# Whole numbers may be labels, such as a subject's, if they have this many values that repeat.
FEWEST_LABELS, ROWS_A_LABEL = 20, 4
# Among other numbers, a value is a label if it is this many times as common as a typical one.
HEAP = 10
MAX_LEVEL_MEANS = 32
STATISTICS_ROWS = 50_000
# The year, the week and the day, in days.
CYCLES = (365.2425, 7.0, 1.0)

# A feature of level numbers: its position, how many levels, and whether they are numbers.
Levels = tuple[int, int, bool]


@dataclass(frozen=True)
class Encoding:
    """Turns raw columns into measurements, then indicators, then level numbers.

    A raw column holds numbers, days since 1970, or category codes with -1 for an unseen one.

    Attributes
    ----------
    numbers : ndarray
        The raw columns that are measurements as they stand.
    cycles : list of (column, period)
        Each gives a date's phase as a sine and a cosine.
    level_means : list of (column, table)
        For a column of many categories, each one's mean target. The last row is for unseen ones.
    center, spread, bend : ndarray
        Of each measurement. Gaps get the centre, and beyond ``bend`` spreads the scale is a log.
    flagged, flags : ndarray
        An indicator is one where raw column ``flagged`` equals ``flags``; NaN flags a gap. A number
        that is flagged, such as -999, counts as a gap.
    levels : list of (column, values)
        Each gives a value's position among the sorted ``values``, or -1.
    precision : str
        The type of the features.
    """

    numbers: IntArray
    cycles: list[tuple[int, float]]
    level_means: list[tuple[int, FloatArray]]
    center: FloatArray
    spread: FloatArray
    bend: FloatArray | float
    flagged: IntArray
    flags: FloatArray
    levels: list[tuple[int, FloatArray]]
    precision: str = "float64"

    @property
    def groups(self) -> IntArray:
        """Number the measurements and indicators, with one number for a column's indicators."""
        shared = np.cumsum(np.diff(self.flagged, prepend=-1) != 0) - 1
        return np.r_[np.arange(len(self.center)), len(self.center) + shared]

    @property
    def additive(self) -> tuple[IntArray, list[Levels]]:
        """The features that get a curve, and those that get an effect for each level."""
        gaps = len(self.center) + np.flatnonzero(np.isin(self.flagged, self.numbers))
        coded = enumerate(self.levels, len(self.center) + len(self.flags))
        levels = [(k, len(values), j in self.numbers) for k, (j, values) in coded]
        return np.r_[np.arange(len(self.center)), gaps], levels

    def measurements(self, raw: FloatArray) -> FloatArray:
        numbers = raw[:, self.numbers]
        for k, j in zip(*np.nonzero(self.flagged[:, None] == self.numbers), strict=True):
            numbers[numbers[:, j] == self.flags[k], j] = np.nan
        angles = [raw[:, j] % period * (2 * np.pi / period) for j, period in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (np.sin, np.cos)]
        means = [table[raw[:, j].astype(int)] for j, table in self.level_means]
        return np.column_stack([numbers, *waves, *means])

    def __call__(self, raw: FloatArray) -> FloatArray:
        n_measured, n_seen = len(self.center), len(self.center) + len(self.flags)
        features = np.empty((len(raw), n_seen + len(self.levels)), dtype=self.precision)
        for rows in row_blocks(*features.shape):
            z = (self.measurements(raw[rows]) - self.center) / self.spread
            z[np.isnan(z)] = 0
            features[rows, :n_measured] = self.bend * np.arcsinh(z.clip(-1e4, 1e4) / self.bend)
            cells = raw[rows][:, self.flagged]
            features[rows, n_measured:n_seen] = (cells == self.flags) | np.isnan(cells)
        for k, (j, values) in enumerate(self.levels, n_seen):
            # Whole numbers label what rounds to them too, so that a slope beside one is defined.
            x = (
                raw[:, j]
                if (values % 1).any() or len(values) < FEWEST_LABELS
                else np.round(raw[:, j])
            )
            place = np.searchsorted(values[:-1], x)
            features[:, k] = np.where(values[place] == x, place, -1)
        return features


def robust_scale(values: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each column's median, a deviation that outliers cannot inflate, and its bend."""
    ordered = np.sort(np.where(np.isfinite(values), values, np.nan), axis=0)
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    ranks = np.round(np.outer([0, 0.01, 0.1, 0.5, 0.9, 0.99, 1], last)).astype(int)
    quantiles = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
    spread, noise = np.full(values.shape[1], np.inf), 1e-14 * np.abs(quantiles[3])
    # The narrowest of the three ranges that is not empty; a constant column keeps infinity.
    for width in quantiles[:3:-1] - quantiles[:3]:
        spread = np.where(width > noise, width / 2.56, spread)
    # Only long tails are compressed: a bend would spoil a straight trend or a smooth surface.
    reach = np.abs(quantiles[[0, -1]] - quantiles[3]).max(axis=0) / spread
    return quantiles[3], spread, np.exp(np.interp(reach, [3.5, 6], np.log([100, 3])))


def sentinels(values: FloatArray, counts: IntArray) -> list[float]:
    """Return those ends of a column's distinct values that repeat, far from all the others."""
    if len(values) < 7:
        return []
    span = values[-2] - values[1]
    gaps = {0: values[1] - values[0], -1: values[-1] - values[-2]}
    return [values[end] for end, gap in gaps.items() if gap > 3 * span and counts[end] > 1]


def heaps(values: FloatArray, counts: IntArray) -> FloatArray:
    """Return the values that repeat far more than others, as defaults and round figures do."""
    if len(values) < FEWEST_LABELS:
        return values[:0]
    common = np.argsort(-counts, kind="stable")[: FEWEST_LABELS - 1]
    return np.sort(values[common[counts[common] >= HEAP * np.median(counts)]])


def level_means(codes: IntArray, targets: FloatArray, n_levels: int) -> FloatArray:
    """Return each category's mean of centred targets, shrunk as far as the evidence asks."""
    counts = np.bincount(codes, minlength=n_levels + 1)[:, None]
    sums = group_sums(targets, codes, np.ones(len(codes)), n_levels + 1)
    # One-way analysis of variance: the noise within levels against the signal between them.
    explained, seen = (sums**2 / np.maximum(counts, 1)).sum(), np.count_nonzero(counts)
    noise = ((targets**2).sum() - explained) / max(len(codes) - seen, 1)
    signal = (explained - seen * noise) / max(len(codes), 1)
    return sums / (counts + noise / max(signal, noise / 100, 1e-12) + 1e-9)


def fit_encoding(rows: Rows, kinds: np.ndarray, order: IntArray) -> tuple[Encoding, FloatArray]:
    """Return the encoding of these rows, with columns taken in that order, and their features.

    A row's level means come from the other folds, so that they do not give away its target.
    """
    raw, levels, many = rows.X, [], []
    flags: list[tuple[int, float | np.floating]] = []
    for j in order.tolist():
        finite = np.isfinite(raw[:, j])
        values, counts = np.unique(raw[finite, j], return_counts=True)
        if kinds[j] == "category":
            common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts > 1)]
            flags += [(j, code) for code in values[common[:MAX_INDICATORS]]]
            levels.append((j, values))
            continue
        gap = [np.nan] if np.isnan(raw[:, j]).any() else []
        flags += [(j, value) for value in sentinels(values, counts) or gap]
        if FEWEST_LABELS <= len(values) <= len(raw) / ROWS_A_LABEL and (values % 1 == 0).all():
            levels.append((j, values))
        elif len(heaped := heaps(values, counts)):
            levels.append((j, heaped))
    levels.sort(key=lambda level: (kinds[level[0]] != "category", len(level[1])))
    while sum(len(values) for _, values in levels) > MAX_LEVELS:
        j, values = levels.pop()
        if kinds[j] == "category":
            many.append((j, int(values[-1]) + 1))

    targets = rows.targets[:, :MAX_LEVEL_MEANS]
    targets = targets - targets.mean(axis=0)

    def tables(kept: BoolArray | slice) -> list[tuple[int, FloatArray]]:
        return [(j, level_means(raw[kept, j].astype(int), targets[kept], n)) for j, n in many]

    dates = order[kinds[order] == "date"].tolist()
    cycles = [(j, period) for j in dates for period in CYCLES if repeats(raw[:, j], period)]
    flagged, values = np.array(flags).reshape(-1, 2).T
    numbers, unknown = order[kinds[order] != "category"], np.empty(0)
    parts = flagged.astype(int), values, levels
    draft = Encoding(numbers, cycles, tables(slice(None)), unknown, unknown, unknown, *parts)
    center, spread, bend = robust_scale(draft.measurements(raw[:STATISTICS_ROWS]))
    if len(raw) > STATISTICS_ROWS and np.isinf(spread).any():
        center, spread, bend = robust_scale(draft.measurements(raw))
    encoding = replace(draft, center=center, spread=spread, bend=bend)
    features = encoding(raw)
    for fold in np.unique(rows.folds) if many else []:
        held = rows.folds == fold
        features[held] = replace(encoding, level_means=tables(~held))(raw[held])
    return encoding, features


def repeats(days: FloatArray, period: float) -> bool:
    """Return whether the dates span more than one cycle and fall at several points of it."""
    days = days[~np.isnan(days)]
    return bool(len(days) and np.ptp(days) > 1.2 * period and np.ptp(days % period) > 1e-6)
