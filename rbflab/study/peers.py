"""The standard models that the networks are compared with. All expect standardised numbers."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from rbflab.core.arrays import first_max
from rbflab.core.folds import DealtFolds
from rbflab.core.inputs import prediction_array, training_arrays

SVM_GRID = {"C": [0.1, 1, 10, 100, 1000], "gamma": [0.001, 0.01, 0.03, 0.1, 0.3, 1]}


class ELMClassifier(ClassifierMixin, BaseEstimator):
    """An extreme learning machine: random sigmoid nodes, then ridge regression.

    Input weights and biases are uniform on [-1, 1] and are never trained. Leave-one-out error
    chooses the ridge penalty.
    """

    def __init__(self, n_nodes: int = 500, random_state: Any = None) -> None:
        self.n_nodes = n_nodes
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y)
        rng = check_random_state(self.random_state)
        self.weights_ = rng.uniform(-1, 1, (X.shape[1] + 1, self.n_nodes))
        self.output_ = RidgeClassifierCV(np.logspace(-3, 3, 13)).fit(self._hidden(X), y)
        self.classes_, self.n_nodes_ = self.output_.classes_, self.n_nodes
        return self

    def predict(self, X: Any) -> NDArray:
        check_is_fitted(self)
        return self.output_.predict(self._hidden(validate_data(self, X, reset=False)))

    def _hidden(self, X: NDArray) -> NDArray:
        return expit(X @ self.weights_[1:] + self.weights_[0])


class BudgetedMLP(MLPClassifier):
    """A multilayer perceptron for which ``max_iter`` is a budget, so reaching it is no fault."""

    def fit(self, X: Any, y: Any) -> Self:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return super().fit(X, y)


def tuned_svm(regression: bool = False, n_jobs: int | None = None) -> BaseEstimator:
    """Return an SVM that chooses ``C`` and ``gamma`` by cross-validation on its training rows.

    For regression it standardises the target, which the grid and SVR's ``epsilon`` presume.
    """
    if not regression:
        return GridSearchCV(SVC(), SVM_GRID, cv=DealtFolds(), n_jobs=n_jobs)
    scoring = "neg_mean_squared_error"  # R2 is undefined on a fold of one row.
    search = GridSearchCV(SVR(), SVM_GRID, scoring=scoring, cv=DealtFolds(), n_jobs=n_jobs)
    return TransformedTargetRegressor(search, transformer=StandardScaler())


def standard_classifiers() -> dict[str, BaseEstimator]:
    """Return the comparison's nine peers by name. The experiment runner seeds them."""
    return {
        "SVM, tuned": tuned_svm(),
        "SVM, default": SVC(),
        "ELM": ELMClassifier(),
        # On a few hundred rows the default, Adam, has only taken a few hundred steps when it stops.
        "MLP": BudgetedMLP(solver="lbfgs", alpha=1.0),
        "Naive Bayes": GaussianNB(),
        "k-NN": KNeighborsClassifier(),
        "Logistic regression": LogisticRegression(max_iter=1000),
        "Random forest": RandomForestClassifier(),
        # The default leaf of 20 rows lets a tree split the smallest training sets only once.
        "Boosting": HistGradientBoostingClassifier(max_depth=3, min_samples_leaf=5),
    }


class NearestNeighbour(ClassifierMixin, BaseEstimator):
    """1-NN in which rounding decides no tie: of equally near rows, the first wins."""

    def fit(self, X: Any, y: Any) -> Self:
        self.centers_, self.labels_ = training_arrays(self, X, y)
        self.classes_ = np.unique(self.labels_)
        return self

    def predict(self, X: Any) -> NDArray:
        distances = cdist(prediction_array(self, X), self.centers_)
        return self.labels_[first_max(-distances)]
