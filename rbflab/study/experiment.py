"""The one experiment runner: data sets, splits and models in, a row per fit out."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from rbflab.core.errors import InputError
from rbflab.study import protocol
from rbflab.study.datasets import Dataset, load_datasets
from rbflab.study.parallel import run_tasks
from rbflab.study.parameters import as_names

# Trains on (X, y) and yields, for each fit, its own columns and its predictions for the test rows.
Fits = Callable[[Any, NDArray, Any], Iterator[tuple[dict[str, Any], NDArray]]]
# The fitted arrays that have a row per hidden node, dendrite or support vector.
NODE_ARRAYS = ("centers_", "lower_", "support_")


def run_experiment(
    datasets: Sequence[str] | Sequence[Dataset],
    models: Mapping[str, Any] | Fits,
    *,
    n_runs: int = 20,
    seed: int = 0,
    normalizations: Sequence[str] = ("zscore",),
    pca: bool = True,
    timed: bool = False,
    n_jobs: int = -1,
) -> pd.DataFrame:
    """Fit every model on the same splits of every data set, and return a row per fit.

    Parameters
    ----------
    datasets : list
        Bundled names and ``"file.csv:target"`` entries, or what ``load_datasets`` made of them.
    models : dict or Grid
        Named scikit-learn classifiers, or the factorial :class:`~rbflab.study.grid.Grid`.
        A ``random_state`` of None is set to ``seed``.
    normalizations : list of {"raw", "zscore", "minmax", "table"}
        ``"table"`` hands over the DataFrame untouched, for models that do their own preprocessing.
    pca : bool
        Whether more than 13 features become 10 principal components, as in the paper.
    timed : bool
        Whether to add ``fit_seconds`` and ``predict_seconds``, which differ from run to run.

    Returns
    -------
    DataFrame
        ``dataset, run, normalization``; ``model`` or the grid's factors; ``nodes`` (missing where
        a model has none); ``n_train, n_test, correct``; ``accuracy, balanced_accuracy`` in percent.
        Splits depend only on the data, ``seed`` and ``run``, so separate calls can be concatenated.
    """
    if n_runs < 1:
        raise InputError(f"n_runs is {n_runs}. Ask for at least one split, or two for intervals.")
    fits = partial(_estimators, models, seed, timed) if isinstance(models, Mapping) else models
    tasks = [(data, run) for data in study_sets(datasets, seed) for run in range(n_runs)]
    one_split = partial(_run_split, fits, seed, normalizations, pca)
    rows, scores = zip(*run_tasks(one_split, tasks, n_jobs), strict=True)
    table = pd.DataFrame(list(chain.from_iterable(rows)))
    return table.assign(**{name: np.concatenate([s[name] for s in scores]) for name in scores[0]})


def study_sets(
    datasets: Sequence[Any], seed: int = 0, note: Callable[[str], Any] = lambda text: None
) -> list[Dataset]:
    """Load the data sets as the experiments use them, and tell ``note`` what was left out."""
    if not 0 <= seed < 2**32:
        raise InputError(f"seed is {seed}. Give a whole number from 0 to {2**32 - 1}.")
    datasets = as_names(datasets)
    if not (datasets and all(isinstance(data, Dataset) for data in datasets)):
        datasets = load_datasets(datasets)
    sets = [protocol.capped(data, seed) for data in datasets]
    for whole, used in zip(datasets, sets, strict=True):
        for text in whole.notes:
            note(f"{whole.name}: {text}")
        if used.n_train < whole.n_train:
            note(
                f"{whole.name}: To keep the study quick, it uses {len(used.y):,} of "
                f"{len(whole.y):,} rows, and each split trains on {used.n_train:,}."
            )
    return sets


def count_nodes(model: Any) -> float:
    """Return a fitted model's hidden nodes, dendrites or support vectors, or NaN."""
    if hasattr(model, "best_estimator_"):
        return count_nodes(model.best_estimator_)
    if isinstance(model, Pipeline):
        return count_nodes(model[-1])
    sizes = (len(getattr(model, name)) for name in NODE_ARRAYS if hasattr(model, name))
    return getattr(model, "n_nodes_", None) or next(sizes, np.nan)


def _run_split(
    fits: Fits, seed: int, normalizations: Sequence[str], pca: bool, task: tuple[Dataset, int]
) -> tuple[list[dict[str, Any]], dict[str, NDArray]]:
    """Return what tells each fit of a split from the others, and the columns of their scores."""
    data, run = task
    train, test = protocol.split(data, run, seed)
    y = protocol.class_codes(data)
    truth, numbers = y[test], protocol.encode(data.X, train, test, y)
    rows, right = [], []
    for normalization in normalizations:
        if normalization == "table":
            X_train, X_test = data.X.iloc[train], data.X.iloc[test]
        else:
            X_train, X_test = protocol.normalize(*numbers, normalization, pca)
        for columns, predicted in fits(X_train, y[train], X_test):
            rows.append(
                {"dataset": data.name, "run": run, "normalization": normalization, **columns}
            )
            right.append(predicted == truth)
    members = (truth[:, None] == np.unique(truth)).astype(float)
    hits = np.reshape(right, (len(rows), len(test))) @ members
    correct = hits.sum(axis=1).astype(int)
    return rows, {
        "n_train": np.full(len(rows), len(train)),
        "n_test": np.full(len(rows), len(test)),
        "correct": correct,
        "accuracy": 100 * correct / len(test),
        "balanced_accuracy": (100 * hits / members.sum(axis=0)).mean(axis=1).round(10),
    }


def _estimators(
    models: Mapping[str, Any], seed: int, timed: bool, X: Any, y: NDArray, X_test: Any
) -> Iterator[tuple[dict[str, Any], NDArray]]:
    for name, template in models.items():
        model = clone(template)
        unseeded = [key for key, value in model.get_params().items() if value is None]
        model.set_params(**{key: seed for key in unseeded if key.endswith("random_state")})
        start = perf_counter()
        model.fit(X.copy(), y)  # A model that works in place must not spoil the next one's rows.
        fitted = perf_counter()
        with warnings.catch_warnings():
            # Some splits test on a set's outliers, and the score already says what came of that.
            warnings.filterwarnings("ignore", ".*far outside the training range")
            predicted = model.predict(X_test.copy())
        times = {"fit_seconds": fitted - start, "predict_seconds": perf_counter() - fitted}
        yield {"model": name, "nodes": count_nodes(model), **(times if timed else {})}, predicted
