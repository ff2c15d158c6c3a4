"""Training rows, as the mathematics sees them."""

from dataclasses import dataclass

import numpy as np

from rbflab.core.arrays import FloatArray


@dataclass(frozen=True)
class Sample:
    """Rows of shape (n, d) with targets (n, outputs) and positive weights (n,)."""

    X: FloatArray
    targets: FloatArray
    weights: FloatArray

    def __getitem__(self, rows: np.ndarray | slice) -> Sample:
        return Sample(self.X[rows], self.targets[rows], self.weights[rows])

    def errors(self, outputs: FloatArray) -> FloatArray:
        """Return each row's weighted squared error."""
        return self.weights * ((self.targets - outputs) ** 2).sum(axis=1)
