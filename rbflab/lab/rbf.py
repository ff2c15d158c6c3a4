"""The laboratory networks, in which every part can be swapped."""

from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from rbflab.core.arrays import FloatArray, group_rows, level_ties, softmax, sort_keys
from rbflab.core.basis import HiddenLayer
from rbflab.core.errors import InputError
from rbflab.core.folds import deal_folds
from rbflab.core.inputs import (
    encode_labels,
    match_columns,
    prediction_array,
    row_weights,
    training_arrays,
    weigh_classes,
)
from rbflab.core.parameters import MAPPING
from rbflab.core.ridge import Moments, solve_ridge
from rbflab.core.sample import Sample
from rbflab.core.threads import blas_threads_for
from rbflab.lab.calibration import TEMPERATURES, Calibration, temperature_losses
from rbflab.lab.network import RBFNetwork
from rbflab.lab.scores import Relative, class_scores, relative

N_FOLDS = 5
ENOUGH_HELD_OUT, MOST_HELD_OUT = 80, 1000
# The share of the training rows that fading the bias may cost.
MOST_FADE_COST = 0.02


class RBFClassifier(ClassifierMixin, RBFNetwork):
    """An RBF network with one output per class. The defaults are the paper's RBFN-SLMP.

    Parameters
    ----------
    centers : {"slmp", "kmeans", "random", "ols"}, array of shape (L, d) or function, default="slmp"
        The means of the partition's cells, k-means, random rows, rows chosen by orthogonal
        least squares, or given centres. A function ``f(X, y)`` returns the centres, or a pair of
        centres and widths, which then replace a shared rule's. It is also given any of these
        parameters, or ``sample_weight``, that it names without a default.
    n_centers : int, optional
        The most nodes to use. By default, as many as the partition has leaves.
    width : str, float, array of shape (L,) or function, default="haykin"
        Sigma in ``exp(-|x - c|^2 / (2 sigma^2))``. One for all nodes: ``"haykin"``
        (``d_max / sqrt(2 L)``), ``"median"`` (distance between centres) or a number. One per
        node: ``"cell"`` (its cell's spread), ``"neighbors"`` (its two nearest centres),
        ``"covariance"`` (an ellipsoid) or, with given centres, an array. A function
        ``f(X, centers)`` returns one width, or one for each centre.
    width_scale : float, default=1.0
        Multiplies sigma.
    basis : str or function, default="gaussian"
        ``"multiquadric"``, ``"inverse_multiquadric"``, ``"thin_plate"``, ``"cubic"``,
        ``"wendland"``, or ``f(r)`` for an array of r = distance / width. One that grows with r
        gets a bias, and one that grows like ``r**2`` or faster a linear term too.
    refine : {"gradient", "lm"}, optional
        Move centres and widths to lower the training error, by L-BFGS or Levenberg-Marquardt.
        It takes only as many steps as lowered the error of held-out training rows.
    refine_iter : int, default=30
        The most steps of refinement.
    solver : {"rls", "lms"}, default="rls"
        Recursive least squares or least mean squares.
    alpha : float or "loo", default=1e-3
        The paper's lambda: RLS equals ridge regression with the penalty ``alpha / n_iter``.
        ``"loo"`` chooses it by leave-one-out error.
    learning_rate : float, optional
        The step of LMS. By default, one that cannot diverge.
    n_iter : int, default=25
        Passes over the rows.
    tol : float, optional
        The paper's theta: stop after the first pass whose mean squared error is below it.
    fit_intercept : bool, default=False
        Give each output a bias, which is not penalised. Beyond one width from every centre it
        would drown the nodes, so there the class scores pass to those of a fit without it,
        unless the training rows show that the bias stands for a class of its own.
    margin : float, default=0.1
        How far the root box reaches beyond the data on each side, as a share of the range.
    class_weight : dict or "balanced", optional
        Normalised to a mean of one over the rows.
    random_state : int, RandomState or None, default=0
        Seeds k-means, random rows, the candidates of OLS and the order of rows in LMS.

    Attributes
    ----------
    centers_ : ndarray of shape (L, d)
    widths_ : ndarray of shape (L,)
    shapes_ : ndarray of shape (L, d, d) or None
        With ``width="covariance"``, the matrix that multiplies ``x - c``.
    varying_ : ndarray of shape (d,)
        False for columns that are ignored because they were constant in training.
    coef_ : ndarray of shape (n_classes, L)
        The outputs are ``activations(X) @ coef_.T + intercept_``.
    intercept_ : ndarray of shape (n_classes,)
    n_iter_ : int
    refine_iter_ : int
        The steps of refinement that were taken, if ``refine`` is set.
    loss_curve_ : ndarray of shape (n_iter_,)
        The mean squared error after each pass; for RLS, only when ``tol`` is set.
    temperature_ : float
        Divides the scores in ``predict_proba``. Fitted on held-out training rows, when first used.
    classes_ : ndarray of shape (n_classes,)
    """

    _allowed: ClassVar[dict[str, list]] = {
        **RBFNetwork._allowed,
        "class_weight": [MAPPING, "balanced", None],
    }

    calibration_: Calibration

    def __init__(
        self,
        centers: Any = "slmp",
        *,
        n_centers: int | None = None,
        width: Any = "haykin",
        width_scale: float = 1.0,
        basis: Any = "gaussian",
        refine: str | None = None,
        refine_iter: int = 30,
        solver: str = "rls",
        alpha: float | str = 1e-3,
        learning_rate: float | None = None,
        n_iter: int = 25,
        tol: float | None = None,
        fit_intercept: bool = False,
        margin: float = 0.1,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the hidden layer and solve for the output weights."""
        self._start()
        X, y = training_arrays(self, X, y)
        self.classes_, labels = encode_labels(y)
        return self._learn_classes(X, labels, sample_weight, first=True, stream=False)

    @available_if(RBFNetwork._can_stream)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn one more chunk, in constant memory.

        The first call fixes the hidden layer, and needs ``classes`` if its chunk lacks some.
        The weights then equal those of ``fit`` on all the rows with that hidden layer.
        """
        first = self._start_chunk()
        if self.class_weight is not None:
            raise InputError(
                "class_weight is normalised over all rows, which partial_fit never has. "
                "Pass sample_weight instead."
            )
        X, y = training_arrays(self, X if first else match_columns(self, X), y, reset=first)
        present, labels = encode_labels(y)
        if first:
            self.classes_ = present if classes is None else np.unique(classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes must stay {self.classes_.tolist()}, as in the first call.")
        if new := np.setdiff1d(present, self.classes_).tolist():
            raise InputError(f"The class {new[0]!r} is new. Give all classes in the first call.")
        labels = np.searchsorted(self.classes_, present)[labels]
        return self._learn_classes(X, labels, sample_weight, first, stream=True)

    def _learn_classes(
        self, X: FloatArray, labels: np.ndarray, sample_weight: Any, first: bool, stream: bool
    ) -> Self:
        weights = row_weights(sample_weight, labels)
        weights = weigh_classes(self.class_weight, self.classes_, labels, weights)
        if not first:
            # Until it is learnt, a new chunk is held out.
            losses = temperature_losses(self._scores(X), labels, weights)
            self.calibration_ = Calibration(self.calibration_.settled() + losses)
        targets = np.eye(len(self.classes_))[labels]
        sample = self._learn(X, self.classes_[labels], targets, weights, first, stream)
        self._fade_bias(sample, first)
        if first:
            self.calibration_ = self._calibrate(sample)
        return self

    @property
    def temperature_(self) -> float:
        return self.calibration_.temperature()

    def _fade_bias(self, sample: Sample, first: bool) -> None:
        """Keep weights without a bias for far rows, unless the training rows need it there."""
        self.far_coef_: FloatArray | None = None
        if not self.fit_intercept or self._layer.degree >= 0:
            return
        labels = (sample.targets + self.offset_).argmax(axis=1)
        before = self._scores(sample.X).argmax(axis=1) == labels
        rows = sample if self.solver == "lms" else self.moments_
        self.far_coef_ = self._without_bias(rows, slice(None))
        after = self._scores(sample.X).argmax(axis=1) == labels
        cost = sample.weights @ before - sample.weights @ after
        self.fade_cost_: float = cost if first else self.fade_cost_ + cost
        mass = sample.weights.sum() if first else self.moments_.mass
        if self.fade_cost_ > MOST_FADE_COST * mass:
            self.far_coef_ = None

    def _without_bias(self, rows: Sample | Moments, columns: Any) -> FloatArray:
        if isinstance(rows, Sample):
            return self._lms(replace(rows, targets=rows.targets + self.offset_), columns, False)[0]
        cross = rows.cross + np.outer(rows.design_sum, self.offset_)
        return solve_ridge(rows.gram, cross, self.alpha_ / self.n_iter_)

    def _relative(self, layer: HiddenLayer, X: FloatArray, coef: FloatArray) -> Relative:
        design = self._design(X) if self._overridden or layer.degree > 0 else None
        return relative(layer, layer.squared(X[:, self.varying_]), coef, design)

    def _calibrate(self, sample: Sample) -> Calibration:
        """Score held-out rows now or, from a copy of the rows, on demand."""
        # A user's code may have changed by then, and many rows would outweigh the network.
        own_code = self._overridden or callable(self.basis_)
        heavy = sample.X.size > max(N_FOLDS * self.centers_.size, 2**17)
        if self.solver == "lms" or own_code or heavy:
            return Calibration(self._held_out_losses(sample))
        return Calibration(partial(copy(self)._held_out_losses, deepcopy(sample)))

    def _held_out_losses(self, sample: Sample) -> FloatArray:
        """Score some folds, each without its own rows and without the nodes that sit on them."""
        first, group = group_rows(sort_keys(sample.X[:, self.varying_]))
        fold = deal_folds(group, max(N_FOLDS, len(first) // MOST_HELD_OUT))
        n_folds = min(N_FOLDS, -(-ENOUGH_HELD_OUT * N_FOLDS // len(first)), len(first))
        masks = [held for held in (fold == k for k in range(n_folds)) if not held.all()]
        folds = [(sample[held], sample[~held] if self.solver == "lms" else None) for held in masks]
        with blas_threads_for(len(self.widths_) ** 3):
            pairs = [(self._fold_scores(part, rest), part) for part, rest in folds]
        scored = [(s, part.targets, part.weights) for s, part in pairs if s is not None]
        if not scored:
            return np.zeros(len(TEMPERATURES))
        scores, targets, weights = map(np.concatenate, zip(*scored, strict=True))
        return temperature_losses(scores, (targets + self.offset_).argmax(axis=1), weights)

    def _fold_scores(self, part: Sample, rest: Any) -> FloatArray | None:
        layer, trend = self._layer, self.trend_
        squared = layer.squared(part.X[:, self.varying_])
        nodes = np.flatnonzero(squared.min(axis=0) > 2e-8 * layer.widths**2)
        if not len(nodes):
            return None
        # Columns beyond the nodes stay. If a subclass has fewer, none can be told to be a node's.
        n_nodes, n_columns = len(layer.widths), self.coef_.shape[1]
        columns = np.r_[nodes, n_nodes:n_columns] if n_columns >= n_nodes else np.arange(n_columns)
        layer, squared = replace(layer, widths=layer.widths[nodes]), squared.take(nodes, axis=1)
        plain = layer.basis == "gaussian" and not self._overridden
        design = layer.respond(squared) if plain else self._design(part.X)[:, columns]
        if self.solver == "lms":
            coef, bias, _ = self._lms(rest, columns)
        else:
            rest = self.moments_.without(Moments.of(design, part.targets, part.weights), columns)
            trend = trend and replace(trend, conditions=trend.conditions[nodes])
            coef, bias = rest.solve(self.alpha_ / self.n_iter_, self._biased, trend)
        rows = relative(layer, squared, coef, None if plain else design)
        far = None if self.far_coef_ is None else self._without_bias(rest, columns)
        return class_scores(rows, coef, bias + self.offset_, far)

    def _scores(self, X: FloatArray) -> FloatArray:
        layer, coef = self._layer, self.coef_.T
        blocks = (self._relative(layer, X[rows], coef) for rows in self._blocks(X))
        return level_ties(
            np.vstack([class_scores(b, coef, self.intercept_, self.far_coef_) for b in blocks])
        )

    def decision_function(self, X: Any) -> FloatArray:
        """Return a score per class; for two classes, the second's minus the first's.

        Without an intercept, these are the outputs divided by the row's largest activation. With
        one they are the outputs, except far from every centre: see ``fit_intercept``.
        """
        scores = self._scores(prediction_array(self, X))
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the class with the largest score; in a tie, the first."""
        winners = self._scores(prediction_array(self, X)).argmax(axis=1)
        return self.classes_[winners]

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the softmax of the scores, of shape (n_samples, n_classes)."""
        return softmax(self._scores(prediction_array(self, X)) / self.temperature_)


class RBFRegressor(MultiOutputMixin, RegressorMixin, RBFNetwork):
    """An RBF network for one or many real targets.

    It has the parameters and attributes of `RBFClassifier`, but for those about classes. The
    paper's defaults interpolate noise, so four differ: ``n_centers=100`` spent on the cells
    with the largest squared error, ``width="median"``, ``alpha="loo"`` (the chosen value is
    ``alpha_``) and ``fit_intercept=True``.
    """

    def __init__(
        self,
        centers: Any = "slmp",
        *,
        n_centers: int | None = 100,
        width: Any = "median",
        width_scale: float = 1.0,
        basis: Any = "gaussian",
        refine: str | None = None,
        refine_iter: int = 30,
        solver: str = "rls",
        alpha: float | str = "loo",
        learning_rate: float | None = None,
        n_iter: int = 25,
        tol: float | None = None,
        fit_intercept: bool = True,
        margin: float = 0.1,
        random_state: Any = 0,
    ) -> None:
        self._store(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Build the hidden layer and solve for the output weights."""
        self._start()
        return self._learn_targets(X, y, sample_weight, first=True, stream=False)

    @available_if(RBFNetwork._can_stream)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn one more chunk. The first call fixes the hidden layer and ``alpha_``."""
        first = self._start_chunk()
        X = X if first else match_columns(self, X)
        return self._learn_targets(X, y, sample_weight, first, stream=True)

    def _learn_targets(self, X: Any, y: Any, sample_weight: Any, first: bool, stream: bool) -> Self:
        X, y = training_arrays(self, X, y, reset=first, multi_output=True, y_numeric=True)
        targets = np.asarray(y, dtype=float).reshape(len(y), -1)
        if first:
            self.target_shape_ = y.shape[1:]
        elif targets.shape[1] != len(self.coef_):
            raise InputError(f"y has {targets.shape[1]} columns and the model {len(self.coef_)}.")
        self._learn(X, y, targets, row_weights(sample_weight, y), first, stream)
        return self

    def predict(self, X: Any) -> FloatArray:
        """Return predictions with the shape that the training targets had."""
        X = prediction_array(self, X)
        sums = np.vstack([self._design(X[rows]) @ self.coef_.T for rows in self._blocks(X)])
        return (sums + self.intercept_).reshape(-1, *self.target_shape_)
