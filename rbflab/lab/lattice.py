"""The paper's baseline."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from rbflab.core.arrays import varying_columns
from rbflab.core.inputs import encode_labels, prediction_array, training_arrays
from rbflab.core.parameters import FLAG, NOT_NEGATIVE, check_parameters
from rbflab.core.partition import slmp_partition
from rbflab.lab.boxes import Dendrites, lattice_classes, majorities, merge_boxes


class LatticeClassifier(ClassifierMixin, BaseEstimator):
    """The lattice network with dendritic processing (LNNDP; RNMPD in the paper).

    Each leaf of the SLMP-P partition is a box with its majority class. The box with the
    largest response, ``min(x - lower, upper - x)`` over the features, gives the class.

    Parameters
    ----------
    margin : float, default=0.1
        How far the root box reaches beyond the data on each side, as a share of the range.
    merge : bool, default=True
        Join boxes of one class whose union is a box. This changes no prediction.

    Attributes
    ----------
    lower_, upper_ : ndarray of shape (n_dendrites, n_features)
        The boxes. They are unbounded along columns that were constant in training.
    box_classes_ : ndarray of shape (n_dendrites,)
    n_dendrites_ : int
    classes_ : ndarray of shape (n_classes,)
    """

    _allowed: ClassVar[dict[str, list]] = {
        "margin": [NOT_NEGATIVE],
        "merge": [FLAG],
    }

    def __init__(self, margin: float = 0.1, merge: bool = True) -> None:
        self.margin = margin
        self.merge = merge

    def fit(self, X: Any, y: Any) -> Self:
        """Partition the rows of ``X`` by their labels ``y``."""
        check_parameters(self, self._allowed)
        X, y = training_arrays(self, X, y)
        self.classes_, labels = encode_labels(y)
        self.varying_ = varying_columns(X)
        leaves = slmp_partition(X[:, self.varying_], labels, self.margin)
        boxes = Dendrites(leaves.root, leaves.low, leaves.high, majorities(leaves.cell, labels))
        self.dendrites_ = boxes = merge_boxes(boxes) if self.merge else boxes
        self.n_dendrites_, self.box_classes_ = len(boxes.labels), self.classes_[boxes.labels]
        self.upper_ = np.full((self.n_dendrites_, X.shape[1]), np.inf)
        self.lower_ = -self.upper_
        self.lower_[:, self.varying_] = boxes.root.positions(boxes.low)
        self.upper_[:, self.varying_] = boxes.root.positions(boxes.high)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row."""
        X = prediction_array(self, X)
        return self.classes_[lattice_classes(X[:, self.varying_], self.dendrites_)]
