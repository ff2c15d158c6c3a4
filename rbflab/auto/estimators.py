"""The networks that need no tuning."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from rbflab.auto.blend import Blend
from rbflab.auto.exact import FEW_ROWS
from rbflab.auto.intervals import Intervals, fit_intervals
from rbflab.auto.members import BLOCK_ROWS
from rbflab.auto.odds import class_code
from rbflab.auto.table import TableEstimator
from rbflab.auto.training import Trained, Training, train_on_classes, train_on_numbers
from rbflab.core.arrays import FloatArray, level_ties, row_blocks, softmax
from rbflab.core.errors import InputError
from rbflab.core.inputs import encode_labels, row_weights, weigh_classes
from rbflab.core.parameters import FLAG, MAPPING, WHOLE, check_parameters
from rbflab.core.threads import Workers

# The step of a central difference, as a share of a column's spread.
STEP = 1e-4
# Up to here a fit is a small job for `Workers`.
SMALL_ROWS = 400


class AutoRBFNetwork(TableEstimator):
    """What the automatic classifier and regressor share."""

    _allowed: ClassVar[dict[str, list]] = {
        "n_jobs": [WHOLE, None],
        "progress": [FLAG],
    }

    def __init__(
        self, *, columns: Any = None, n_jobs: int | None = None, progress: bool = True
    ) -> None:
        self.columns = columns
        self.n_jobs = n_jobs
        self.progress = progress

    def _training(self, table: Any, y: np.ndarray, weights: FloatArray, groups: Any) -> Training:
        """Learn how to read the table, and arrange those of its rows that have a weight."""
        check_consistent_length(table, y, groups)
        table, kept = pd.DataFrame(table, copy=False), np.flatnonzero(weights)
        if groups is not None:
            groups = group_numbers(groups, kept)
        if len(kept) < len(y):
            table, y, weights = table.iloc[kept], y[kept], weights[kept]
        self._learn_columns(table, y)
        training = Training.of(self._cells(table), self._kinds, y, weights, groups)
        return replace(training, source=kept[training.source])

    def _workers(self, training: Training) -> Workers:
        return Workers(self.n_jobs, self.progress, small=len(training.rows) <= SMALL_ROWS)

    def _keep(self, trained: Trained, blend: Blend) -> None:
        self.words_, self.encoding_ = trained.words, trained.problem.encoding
        self.probe_, self.blend_ = trained.probe, blend
        self.n_nodes_ = blend.n_nodes

    def _raw(self, X: Any) -> FloatArray:
        """Return the values of new rows, followed by the scores of their texts."""
        cells = self._read(X)
        scores = [words(cells.texts[j]) for j, words in self.words_.items()]
        return np.hstack([cells.values, *scores]) if scores else cells.values

    def _predicting(self, rows: FloatArray) -> Workers:
        # For a few rows, starting threads and a progress bar takes longer than the work.
        return Workers(self.n_jobs, self.progress) if len(rows) > FEW_ROWS else Workers(1)

    def _outputs(self, features: FloatArray) -> FloatArray:
        with self._predicting(features) as workers:
            return self.blend_(features, workers)

    def _response(self, raw: FloatArray) -> FloatArray:
        """Return what the importances measure the change of."""
        return self._outputs(self.encoding_(raw))

    @property
    def feature_importances_(self) -> FloatArray:
        """Each input column's share of the change in output when columns are shuffled in turn.

        Computed on demand, from a few training rows that the model keeps.
        """
        check_is_fitted(self)
        used = self._used
        scores = [np.full(words.coef.shape[1], j) for j, words in self.words_.items()]
        owner = np.concatenate([np.arange(len(used)), *scores])
        probe, changes = self.probe_[: max(16, 20_000 // max(len(used), 1))], []
        plain, other = self._response(probe), np.roll(probe, 1, axis=0)
        for chunk in np.array_split(np.arange(len(used)), 1 + len(used) // 32) if used else []:
            shuffled = np.where((owner == chunk[:, None])[:, None], other, probe)
            outputs = self._response(shuffled.reshape(-1, len(owner)))
            changes += list(((outputs.reshape(-1, *plain.shape) - plain) ** 2).sum(axis=(1, 2)))
        return np.bincount(used, changes, self.n_features_in_) / (sum(changes) or 1.0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "blend_")


def group_numbers(groups: Any, kept: np.ndarray) -> np.ndarray:
    """Number the groups of the kept rows."""
    numbers = pd.factorize(column_or_1d(np.asarray(groups, dtype=object))[kept], sort=True)[0]
    if numbers.min() < 0:
        raise InputError(
            f"groups has no value in row {kept[numbers.argmin()]}. Give each row a group."
        )
    if numbers.max() < 1:
        raise InputError(
            "groups has a single value, so no group can be held out. Give two or more."
        )
    return numbers


class AutoRBFClassifier(ClassifierMixin, AutoRBFNetwork):
    """An RBF network that learns its own scaling, centres, widths, metric and penalty.

    It takes an array or a DataFrame as it comes: numbers, free text, categories, booleans, dates
    and missing values. The order of the rows and columns, and ``n_jobs``, change nothing.

    Parameters
    ----------
    columns : dict, optional
        Declares columns by name: ``"number"``, ``"category"``, ``"date"``, ``"duration"``,
        ``"text"`` or ``"ignore"``. The kinds of the others are inferred.
    class_weight : dict or "balanced", optional
        Multiplies each class's odds, which moves the decision and leaves the ranking of rows.
    n_jobs : int, optional
        Threads to use. By default as many as BLAS may use: every core, but one inside another
        parallel job.
    progress : bool, default=True
        Show a bar, in a terminal or a notebook, once a call has taken a few seconds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    feature_importances_ : ndarray of shape (n_features_in_,)
    n_nodes_ : int
        The radial nodes of all the networks.
    """

    _allowed: ClassVar[dict[str, list]] = {
        **AutoRBFNetwork._allowed,
        "class_weight": [MAPPING, "balanced", None],
    }

    def __init__(
        self,
        *,
        columns: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        super().__init__(columns=columns, n_jobs=n_jobs, progress=progress)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn everything from the rows of ``X`` and their labels.

        Rows with the same value of ``groups`` never vouch for each other, which suits a model that
        is meant for new groups.
        """
        check_parameters(self, self._allowed)
        table = self._table(X, y, reset=True)
        self.classes_, labels = encode_labels(column_or_1d(y, warn=True))
        weights, code = row_weights(sample_weight, labels), class_code(len(self.classes_))
        weighted = weigh_classes(self.class_weight, self.classes_, labels, weights)
        after, before = (np.bincount(labels, w) + 1e-300 for w in (weighted, weights))
        training = self._training(table, labels[:, None], weights, groups)
        with self._workers(training) as workers:
            trained, odds = train_on_classes(training, code, workers)
        self.odds_ = replace(odds, bias=odds.bias + np.log(after) - np.log(before))
        constant = Blend([], np.empty(0), np.zeros(code.shape[1]))
        self._keep(trained, trained.blend if odds.sharpness else constant)
        if odds.curves is not None and not odds.sharpness:
            self.n_nodes_ = len(odds.curves.values)
        return self

    def _response(self, raw: FloatArray) -> FloatArray:
        features, chances = self.encoding_(raw), np.empty((len(raw), len(self.classes_)))

        def odds(rows: slice) -> None:
            chances[rows] = softmax(level_ties(self.odds_(outputs[rows], features[rows])))

        with self._predicting(features) as workers:
            outputs = self.blend_(features, workers)
            list(workers.map(odds, list(row_blocks(len(raw), 1, BLOCK_ROWS)), "odds"))
        return chances

    def predict_proba(self, X: Any) -> FloatArray:
        """Return calibrated probabilities, of shape (n_samples, n_classes)."""
        return self._response(self._raw(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


class AutoRBFRegressor(MultiOutputMixin, RegressorMixin, AutoRBFNetwork):
    """`AutoRBFClassifier` for one or many real targets, with its parameters but ``class_weight``.

    Several targets are standardised and share one metric. They add an axis, after that of the
    rows, to all that the methods return.
    """

    intervals_: Intervals | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn everything from the rows of ``X`` and their targets; ``groups`` as for classes."""
        check_parameters(self, self._allowed)
        table = self._table(X, y, reset=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self.target_shape_ = y.shape[1:]
        training = self._training(
            table, y.reshape(len(y), -1), row_weights(sample_weight, y), groups
        )
        with self._workers(training) as workers:
            trained, self.scale_, wild = train_on_numbers(training, workers)
            self.intervals_ = fit_intervals(
                trained.problem, trained.held_out, trained.best, workers
            )
        if wild:
            warnings.warn(
                f"Left out {len(wild)} row(s) whose target, such as {y[wild[0]]}, is far from all "
                "others for no reason that the columns show. Check for a typing error or a code.",
                stacklevel=2,
            )
        self._keep(trained, trained.blend)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the expected target; with ``return_std``, also the standard deviation of that.

        The deviation leaves out the noise of a new observation; `predict_interval` has it.
        """
        features = self._features(X)
        mean, shape = self.scale_.mean(self._outputs(features)), (-1, *self.target_shape_)
        if not return_std:
            return mean.reshape(shape)
        deviation = self._intervals().deviation(features) * self.scale_.spread
        return mean.reshape(shape), (deviation * mean if self.scale_.log else deviation).reshape(
            shape
        )

    def predict_interval(self, X: Any, level: float = 0.9) -> FloatArray:
        """Return bounds, of shape (n_samples, 2), that hold a new observation with that chance."""
        if not 0 < level < 1:
            raise InputError(f"level is {level}. Give a chance between 0 and 1, such as 0.9.")
        features = self._features(X)
        outputs = self._outputs(features)
        bounds = self.scale_.interval(self._intervals().bounds(features, outputs, level), outputs)
        return np.moveaxis(bounds, 0, -1).reshape(-1, *self.target_shape_, 2)

    def gradient(self, X: Any) -> FloatArray:
        """Return the prediction's derivative in each column, of shape (n_samples, n_features).

        It is a central difference, in the column's own units; for a date, in days. A category, a
        text or a gap gets NaN, and a column that the model ignores gets zero.
        """
        raw = self._raw(X)
        slopes = np.zeros((len(raw), len(self.scale_.offset), self.n_features_in_))
        slopes[:, :, self._used] = np.nan
        for j, spread in zip(self.encoding_.numbers, self.encoding_.spread, strict=False):
            if j < len(self._used) and self._kinds[j] != "ordered":
                # A date's step must also be small beside the cycle of a day.
                step = STEP * (spread if spread < np.inf and self._kinds[j] != "date" else 1.0)
                ends = np.stack([raw, raw])
                ends[:, :, j] += [[-step], [step]]
                low, high = (self.scale_.mean(self._response(end)) for end in ends)
                slopes[:, :, self._used[j]] = (high - low) / np.diff(ends[:, :, [j]], axis=0)[0]
        return slopes.reshape(len(raw), *self.target_shape_, -1)

    def _features(self, X: Any) -> FloatArray:
        raw = self._raw(X)  # First, since it tells an unfitted model so.
        return self.encoding_(raw)

    def _intervals(self) -> Intervals:
        if self.intervals_ is None:
            raise InputError("This model was saved before models knew their uncertainty. Refit it.")
        return self.intervals_
