"""Checks on what users pass to the estimators."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from rbflab.core.arrays import FloatArray, IntArray
from rbflab.core.errors import InputError, suggest


def name_columns(X: Any) -> Any:
    """Turn a DataFrame's column labels into text, the only kind that scikit-learn remembers.

    The labels 0, 1, 2, ... in that order are positions, and stay.
    """
    if not isinstance(X, pd.DataFrame) or X.columns.inferred_type == "string":
        return X
    return (
        X
        if list(X.columns) == list(range(X.shape[1]))
        else X.set_axis(list(map(str, X.columns)), axis=1)
    )


def match_columns(model: BaseEstimator, X: Any) -> Any:
    """Return a DataFrame's training columns, in their training order."""
    check_is_fitted(model)
    names = list(getattr(model, "feature_names_in_", []))
    if not isinstance(X, pd.DataFrame) or list(X.columns) == names:
        return X
    if not names:
        return X.sort_index(axis=1) if set(X.columns) == set(range(X.shape[1])) else X
    X = X.set_axis(list(map(str, X.columns)), axis=1)
    for name in names:
        if name not in X.columns:
            spare = X.columns.difference(names, sort=False)
            hint = suggest(name, spare) if len(spare) else "Add it."
            raise InputError(f"The model needs the column {name!r}, which is missing. {hint}")
    return X[names]


def require_finite(model: BaseEstimator, X: FloatArray) -> FloatArray:
    """Return ``X``, or say where it holds a value that a laboratory model cannot take."""
    if not np.isfinite(X).all():
        row, column = np.argwhere(~np.isfinite(X))[0]
        name = getattr(model, "feature_names_in_", range(X.shape[1]))[column]
        value = "NaN" if np.isnan(X[row, column]) else "infinity"
        raise InputError(
            f"X holds {value} in row {row} (counting from 0), column {name!r}. "
            "Fill or drop it, or use AutoRBFClassifier or AutoRBFRegressor."
        )
    return X


def _is_plain(X: Any) -> bool:
    """Whether ``X`` is a table of floats already. scikit-learn takes long to find that out."""
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0


def training_arrays(model: BaseEstimator, X: Any, y: Any, **rules: Any) -> tuple[FloatArray, Any]:
    """Return finite training data; ``rules`` go to scikit-learn's ``validate_data``."""
    rules["skip_check_array"] = (
        _is_plain(X) and type(y) is np.ndarray and y.dtype.kind in "iu" and y.shape == (len(X),)
    )
    X, y = validate_data(
        model, name_columns(X), y, dtype=np.float64, ensure_all_finite=False, **rules
    )
    return require_finite(model, X), y


def prediction_array(model: BaseEstimator, X: Any) -> FloatArray:
    """Return finite rows with the columns that the model was trained on."""
    X = match_columns(model, X)
    rules = {"dtype": np.float64, "ensure_all_finite": False, "skip_check_array": _is_plain(X)}
    return require_finite(model, validate_data(model, X, reset=False, **rules))


def row_weights(sample_weight: Any, y: Any) -> FloatArray:
    """Return a weight per row: none negative, not all zero."""
    if sample_weight is None:
        return np.ones(len(y))
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(y), sample_weight)
    rules = {"ensure_2d": False, "ensure_non_negative": True, "input_name": "sample_weight"}
    weights = check_array(sample_weight, dtype=np.float64, **rules)
    if weights.shape != (len(y),):
        raise InputError(
            f"sample_weight has shape {weights.shape}. Give one for each of {len(y)} rows."
        )
    if not weights.any():
        raise InputError("Every sample weight is zero. Give at least one row a positive weight.")
    return weights


def encode_labels(y: Any) -> tuple[np.ndarray, IntArray]:
    """Return the sorted classes and the class number of each row."""
    if y.dtype.kind not in "iub":
        if (missing := pd.isna(y)).any():
            raise InputError(f"y has no label in row {missing.argmax()}. Drop such rows.")
        with np.errstate(invalid="ignore"):
            check_classification_targets(y)
    labels, classes = pd.factorize(y, sort=True)
    return classes.astype(y.dtype), labels


def weigh_classes(
    class_weight: Any, classes: np.ndarray, labels: IntArray, weights: FloatArray
) -> FloatArray:
    """Multiply ``weights`` by class weights that have a mean of one over the rows."""
    if class_weight is None:
        return weights
    mass = np.bincount(labels, weights, len(classes))
    if class_weight == "balanced":
        factors = 1 / np.where(mass > 0, mass, np.inf)
    else:
        names = classes.tolist()
        # A fold may lack a class, so a spare key is only an error beside a class without one.
        if (spare := set(class_weight) - set(names)) and set(names) - set(class_weight):
            key = min(spare, key=str)
            raise InputError(
                f"class_weight names {key!r}, which is no class. {suggest(key, names)}"
            )
        factors = np.array([class_weight.get(name, 1.0) for name in names], dtype=float)
    if not (factors.min() >= 0 and 0 < factors @ mass < np.inf):
        raise InputError("class_weight must be finite, not negative, and positive for some row.")
    return weights * (factors * mass.sum() / (factors @ mass))[labels]
