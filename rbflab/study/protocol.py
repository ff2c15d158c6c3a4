"""The protocol: seeded stratified splits, and preprocessing fitted on the training rows alone."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import svd
from sklearn.utils.extmath import svd_flip

from rbflab.core.arrays import varying_columns
from rbflab.core.errors import InputError, suggest
from rbflab.core.folds import copy_units
from rbflab.study.datasets import CATALOGUE, Dataset

NORMALIZATIONS = ("raw", "zscore", "minmax")
PCA_ABOVE, PCA_COMPONENTS = 13, 10
# The paper's network keeps a node for most training rows, and a study fits it thousands of times.
MAX_ROWS, MAX_TRAIN = 3000, 1000
MAX_LEVELS = 20

Pair = tuple[NDArray, NDArray]


def stratified_order(labels: NDArray, seed: list[int]) -> NDArray:
    """Return a shuffle of the rows in which every prefix keeps the class proportions.

    Each class appears once before any appears twice, so even a class of one row trains.
    """
    # NumPy freezes this generator's stream across versions.
    order = np.random.RandomState(seed).permutation(len(labels))
    shuffled = labels[order]
    progress = np.empty(len(labels))
    for code, count in zip(*np.unique(shuffled, return_counts=True), strict=True):
        progress[shuffled == code] = np.arange(count) / count
    return order[np.argsort(progress, kind="stable")]


def class_codes(data: Dataset) -> NDArray:
    """Return the labels as 0, 1, ... in sorted order, which is how the estimators number them."""
    return pd.factorize(data.y, sort=True)[0]


def capped(data: Dataset, seed: int = 0) -> Dataset:
    """Return the rows that a study uses: all, or a stratified sample of a large table."""
    if len(data.y) > MAX_ROWS:
        rows = np.sort(stratified_order(class_codes(data), [seed])[:MAX_ROWS])
        data = replace(data, X=data.X.iloc[rows], y=data.y.iloc[rows])
    return replace(data, n_train=min(data.n_train, MAX_TRAIN))


def split(data: Dataset, run: int, seed: int = 0) -> Pair:
    """Return the positions of one run's training rows and test rows.

    In a user's table the copies of a row stay on one side, so a few rows fewer may train.
    """
    units = np.arange(len(data.y)) if data.name in CATALOGUE else _copies(data)
    _, first, sizes = np.unique(units, return_index=True, return_counts=True)
    order = stratified_order(class_codes(data)[first], [seed, run])
    trains = np.isin(units, order[: max(1, (np.cumsum(sizes[order]) <= data.n_train).sum())])
    return np.flatnonzero(trains), np.flatnonzero(~trains)


def encode(X: pd.DataFrame, train: NDArray, test: NDArray, y: NDArray | None = None) -> Pair:
    """Return the training and test rows as numbers, by rules learnt from the training rows.

    Dates and durations count days. A missing or infinite number takes the median. A category gives
    a 0/1 column for each of its commonest repeated levels. IDs, free text and constant columns go,
    and so do the row numbers of a table that is sorted by the labels ``y``.
    """
    values = X.to_numpy(copy=True) if (X.dtypes == np.float64).all() else _numbers(X, train, y)
    known = np.isfinite(values)
    for j in np.flatnonzero(~known.all(axis=0)):
        seen = values[train, j][known[train, j]]
        values[~known[:, j], j] = np.median(seen) if len(seen) else 0.0
    values = values[:, varying_columns(values[train])]
    if not values.shape[1]:
        values = np.zeros((len(X), 1))  # Nothing to learn from, but every model can still run.
    return values[train], values[test]


def normalize(train: NDArray, test: NDArray, normalization: str, pca: bool = True) -> Pair:
    """Scale the features and, as the paper does above 13, keep 10 principal components."""
    if normalization not in NORMALIZATIONS:
        raise InputError(
            f"Unknown normalization {normalization!r}. {suggest(normalization, NORMALIZATIONS)}"
        )
    if normalization != "raw":
        zscore = normalization == "zscore"
        origin = train.mean(axis=0) if zscore else train.min(axis=0)
        unit = train.std(axis=0) if zscore else np.ptp(train, axis=0)
        unit[unit == 0] = 1.0
        train, test = (train - origin) / unit, (test - origin) / unit
    if pca and train.shape[1] > PCA_ABOVE:
        # scikit-learn's PCA, without the checks that take longer than the decomposition.
        mean = train.mean(axis=0)
        _, lengths, axes = svd(train - mean, full_matrices=False)
        axes = svd_flip(None, axes, u_based_decision=False)[1]
        # Beyond the data's rank a component is rounding noise, which the partition would split on.
        axes = axes[lengths > 1e-12 * lengths[0]][:PCA_COMPONENTS].T
        train, test = (train - mean) @ axes, (test - mean) @ axes
    return train, test


@lru_cache(maxsize=4)
def _copies(data: Dataset) -> NDArray:
    """Number the rows in order, giving a copy the number of its original. IDs do not count."""
    from rbflab.tables.identifiers import ID_LIKE
    from rbflab.tables.schema import learn_schema

    schema, _ = learn_schema(data.X, target=data.y.to_numpy())
    X = data.X.loc[:, [column.note != ID_LIKE for column in schema]]
    codes = [column.factorize()[0] + 1 for _, column in X.items()]
    return pd.factorize(copy_units(codes, class_codes(data)))[0]


def _numbers(X: pd.DataFrame, train: NDArray, y: NDArray | None) -> NDArray:
    from rbflab.tables.schema import apply_schema, learn_schema  # The bundled sets need no readers.

    schema, _ = learn_schema(X.iloc[train], target=None if y is None else y[train])
    used = [column for column in schema if column.kind != "ignored"]
    blocks = [np.empty((len(X), 0))]
    for column, values in zip(used, apply_schema(X, schema).values.T, strict=True):
        if column.levels == ("False", "True"):
            values = np.where(values < 0, np.nan, values)
        elif column.kind == "category":
            counts = pd.Series(values[train]).value_counts(sort=False)
            common = counts[counts > 1].sort_values(ascending=False, kind="stable")[:MAX_LEVELS]
            values = values[:, None] == common.index.to_numpy()
        elif column.kind in ("date", "duration"):
            values = (values - column.span[0]) / (1 if column.kind == "date" else 86_400)
        blocks.append(values)
    return np.column_stack(blocks)
