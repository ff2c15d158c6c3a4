"""The networks that need no tuning."""

from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from rbflab.core.arrays import FloatArray, level_ties
from rbflab.core.auto.blend import fit_blend
from rbflab.core.auto.encoding import fit_encoding, merge_equal_rows
from rbflab.core.auto.members import Problem
from rbflab.core.calibration import fit_logits, softmax
from rbflab.core.hidden import Sample
from rbflab.core.threads import Workers
from rbflab.models.columns import inspect_column, read_columns
from rbflab.models.inputs import (
    encode_labels,
    match_columns,
    name_columns,
    row_weights,
    weigh_classes,
)

PROBE_ROWS = 256


class AutoRBFNetwork(BaseEstimator):
    """What the automatic classifier and regressor share."""

    _parameter_constraints: ClassVar[dict[str, list]] = {
        "n_jobs": [Integral, None],
        "progress": ["boolean"],
    }

    def __init__(self, *, n_jobs: int | None = None, progress: bool = True) -> None:
        self.n_jobs = n_jobs
        self.progress = progress

    def _table(self, X: Any, y: Any = "no_validation", reset: bool = False) -> Any:
        """Check the shape and the names of a table, and leave its values as they are."""
        if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
            X = X.to_pandas()
        X = name_columns(X) if reset else match_columns(self, X)
        if not isinstance(X, pd.DataFrame) or X.empty:
            # A list of rows may mix text and numbers, which NumPy would all turn into text.
            X = np.array(X, dtype=object) if isinstance(X, list) else X
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        return X

    def _learn(
        self, table: Any, targets: FloatArray, weights: FloatArray
    ) -> tuple[FloatArray, Sample]:
        """Fit the blend; return its held-out outputs, and the rows that they are for."""
        check_consistent_length(table, targets)
        table = pd.DataFrame(table, copy=False)
        if not weights.all():
            table, targets, weights = table[weights > 0], targets[weights > 0], weights[weights > 0]
        self.columns_ = [inspect_column(values) for _, values in table.items()]
        raw = read_columns(table, self.columns_)
        kinds = np.array([column.kind for column in self.columns_ if column.kind != "ignored"])
        sample = merge_equal_rows(Sample(raw, targets, weights), kinds)
        sample = replace(sample, targets=self._scale_targets(sample.targets))
        del raw
        with Workers(self.n_jobs, self.progress) as workers:
            self.encoding_, features = fit_encoding(sample, kinds)
            self.probe_ = sample.X[np.random.default_rng(0).permutation(len(sample.X))[:PROBE_ROWS]]
            sample = Sample(features, sample.targets, sample.weights)
            shape = self.encoding_.groups, len(self.encoding_.center)
            problem = Problem(sample, *shape, classify=isinstance(self, ClassifierMixin))
            self.blend_, held_out, check = fit_blend(problem, workers)
        self.n_nodes_ = sum(len(member.network.coef) for member in self.blend_.members)
        return held_out, check

    def _scale_targets(self, targets: FloatArray) -> FloatArray:
        return targets

    def _outputs(self, raw: FloatArray) -> FloatArray:
        # For a few rows, starting threads and a progress bar takes longer than the work.
        with Workers(self.n_jobs, self.progress) if len(raw) > 16 else Workers(1) as workers:
            return self.blend_(self.encoding_(raw), workers)

    def _read(self, X: Any) -> FloatArray:
        table = self._table(X)
        return read_columns(table, self.columns_)

    @property
    def feature_importances_(self) -> FloatArray:
        """Each input column's share of the change in output when columns are shuffled in turn.

        Computed on demand, from a few training rows that the model keeps.
        """
        check_is_fitted(self)
        used = [j for j, column in enumerate(self.columns_) if column.kind != "ignored"]
        probe, changes = self.probe_[: max(16, 20_000 // max(len(used), 1))], []
        plain = self._outputs(probe)
        for chunk in np.array_split(np.arange(len(used)), 1 + len(used) // 32):
            shuffled = np.tile(probe, (len(chunk), 1, 1))
            shuffled[np.arange(len(chunk)), :, chunk] = np.roll(probe, 1, axis=0)[:, chunk].T
            outputs = self._outputs(shuffled.reshape(len(chunk) * len(probe), len(used)))
            changes += list(((outputs.reshape(-1, *plain.shape) - plain) ** 2).sum(axis=(1, 2)))
        return np.bincount(used, changes, len(self.columns_)) / (sum(changes) or 1.0)

    def describe_columns(self) -> pd.DataFrame:
        """Return how each column was read: its name, its kind and a note."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", range(self.n_features_in_))
        kinds = [column.kind.replace("ordered", "category") for column in self.columns_]
        notes = [column.note for column in self.columns_]
        return pd.DataFrame({"column": names, "kind": kinds, "note": notes})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "blend_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


class AutoRBFClassifier(ClassifierMixin, AutoRBFNetwork):
    """A blend of RBF networks that learns its own scaling, centres, widths, metric and penalty.

    It takes an array or a DataFrame as it comes: numbers, text, categories, booleans, dates
    and missing values. The same rows give the same model, in any order and for any ``n_jobs``.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        Normalised to a mean of one over the rows. Probabilities refer to the weighted classes.
    n_jobs : int, optional
        Threads to use. By default as many as BLAS may use: every core, but one inside another
        parallel job.
    progress : bool, default=True
        Show a bar on standard error once a call has taken a few seconds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    feature_importances_ : ndarray of shape (n_features_in_,)
    n_nodes_ : int
        The radial nodes of all the networks.
    """

    _parameter_constraints: ClassVar[dict[str, list]] = {
        **AutoRBFNetwork._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }

    def __init__(
        self, *, class_weight: Any = None, n_jobs: int | None = None, progress: bool = True
    ) -> None:
        super().__init__(n_jobs=n_jobs, progress=progress)
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn everything from the rows of ``X`` and their labels."""
        self._validate_params()
        table = self._table(X, y, reset=True)
        self.classes_, labels = encode_labels(column_or_1d(y, warn=True))
        weights = row_weights(sample_weight, labels)
        weights = weigh_classes(self.class_weight, self.classes_, labels, weights)
        held_out, check = self._learn(table, np.eye(len(self.classes_))[labels], weights)
        self.sharpness_, self.bias_ = fit_logits(held_out, check.targets, check.weights)
        return self

    def predict_proba(self, X: Any) -> FloatArray:
        """Return calibrated probabilities, of shape (n_samples, n_classes)."""
        return softmax(level_ties(self._outputs(self._read(X)) * self.sharpness_ + self.bias_))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]


class AutoRBFRegressor(MultiOutputMixin, RegressorMixin, AutoRBFNetwork):
    """`AutoRBFClassifier` for one or many real targets, with the same ``n_jobs`` and ``progress``.

    Several targets are standardised and share one metric.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn everything from the rows of ``X`` and their targets."""
        self._validate_params()
        table = self._table(X, y, reset=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self.target_shape_ = y.shape[1:]
        self._learn(table, y.reshape(len(y), -1), row_weights(sample_weight, y))
        return self

    def _scale_targets(self, targets: FloatArray) -> FloatArray:
        self.offset_, spread = targets.mean(axis=0), targets.std(axis=0)
        self.spread_ = np.where(spread > 0, spread, 1.0)
        return (targets - self.offset_) / self.spread_

    def predict(self, X: Any) -> FloatArray:
        """Return predictions with the shape that the training targets had."""
        outputs = self._outputs(self._read(X)) * self.spread_ + self.offset_
        return outputs.reshape(-1, *self.target_shape_)
