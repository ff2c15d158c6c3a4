"""The training rows, in an order that depends on their values alone, with copies merged."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflab.core.arrays import FloatArray, IntArray

# A column of at most this many values is coarse: rows can agree in it by chance.
FEW_VALUES = 32
# A table of counts is spread over about this many rows, if it has fewer.
COUNTED_ROWS = 1000


@dataclass(frozen=True)
class Rows:
    """Features (n, d), targets (n, outputs), and each row's weight, fold and perhaps group."""

    X: FloatArray
    targets: FloatArray
    weights: FloatArray
    folds: IntArray
    groups: IntArray | None = None

    def __len__(self) -> int:
        return len(self.X)

    def __getitem__(self, rows: Any) -> Rows:
        groups = None if self.groups is None else self.groups[rows]
        return Rows(self.X[rows], self.targets[rows], self.weights[rows], self.folds[rows], groups)

    def loss(self, outputs: FloatArray) -> float:
        """Return the weighted mean squared error."""
        return float(
            self.weights @ ((self.targets - outputs) ** 2).sum(axis=1) / self.weights.sum()
        )


def scramble(values: NDArray) -> NDArray:
    """Hash whole numbers to 64 bits, with the last step of the SplitMix generator."""
    z = values.astype(np.uint64) + 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def ranks(table: FloatArray) -> list[NDArray]:
    """Number each column's distinct values in order, so that units change nothing."""
    return [np.unique(column, return_inverse=True)[1].astype(np.uint32) for column in table.T]


def row_keys(columns: list[NDArray], salts: NDArray, n_rows: int) -> NDArray:
    """Return a hash of each row, in which a column is known by its salt and not by its place."""
    keys = np.zeros(n_rows, dtype=np.uint64)
    for column, salt in zip(columns, salts, strict=True):
        keys += scramble(column + salt)
    return keys


def are_counts(weights: NDArray, outcomes: NDArray) -> bool:
    """Return whether distinct rows look like the cells of a table of counts."""
    whole = (weights % 1 == 0).all() and weights.min() < weights.max()
    return bool(whole and len(np.unique(outcomes)) <= FEW_VALUES)


def arrange(
    values: FloatArray, y: FloatArray, weights: FloatArray, groups: IntArray | None, coded: NDArray
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return an order of the columns, the rows to train on, and their weights.

    Rows come in the order of a hash, so any first part of them is a fair sample. Columns are
    ordered by a hash of how they meet the target and each other. ``coded`` marks categories.
    """
    n, inputs = len(y), ranks(values)
    outcomes = ranks(y if groups is None else np.c_[y, groups])
    salts = scramble(np.arange(len(inputs) + len(outcomes)))
    x_keys = row_keys(inputs, salts[len(outcomes) :], n)
    y_keys = row_keys(outcomes, salts[: len(outcomes)], n)
    _, first, copy = np.unique(x_keys + y_keys, return_index=True, return_inverse=True)
    inputs, y_keys, keys = [column[first] for column in inputs], y_keys[first], y_keys[first]
    for _ in range(2):  # The second round tells apart columns that meet the target alike.
        salts = np.array([scramble(column + keys).sum() for column in inputs], dtype=np.uint64)
        keys = y_keys + row_keys(inputs, salts, len(first))
    mass, count = np.bincount(copy, weights), np.bincount(copy)

    sizes = np.array([int(column.max()) + 1 for column in inputs])
    coarse = ((sizes <= FEW_VALUES) | coded).all() and np.log(sizes).sum() <= np.log(4 * n)
    _, cell, outcomes_per_cell = np.unique(x_keys[first], return_inverse=True, return_counts=True)
    repeated = np.bincount(cell, count) > 1
    # Copies never disagree. Where equal inputs often do, or are bound to meet by chance, repeats
    # are new draws, as future rows will be, and each counts.
    if not (coarse or (outcomes_per_cell > 1).sum() > 0.1 * repeated.sum()):
        count = np.ones_like(count)
    elif coarse and count.max() == 1 and are_counts(mass, y_keys):
        count = np.ceil(mass / max(1, mass.sum() / COUNTED_ROWS)).astype(int)
    unit = np.repeat(np.arange(len(first)), count)
    repeat = np.arange(len(unit)) - (np.cumsum(count) - count)[unit]
    unit = unit[np.argsort(scramble(keys[unit] + repeat.astype(np.uint64)), kind="stable")]
    weights = (mass / count)[unit]
    return np.argsort(salts, kind="stable"), first[unit], weights / np.median(weights)
