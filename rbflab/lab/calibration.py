"""Probabilities from scores: a softmax whose temperature suits held-out rows."""

from collections.abc import Callable

import numpy as np

from rbflab.core.arrays import FloatArray, IntArray, row_blocks

# A fixed grid has no optimiser to drift, and losses on it add up from chunk to chunk.
TEMPERATURES = 2.0 ** np.arange(-8, 8, 0.25)


class Calibration:
    """The held-out loss at each of ``TEMPERATURES``, or a function that finds it when first asked.

    Few users want probabilities, and they cost a third of a fit. The function holds training
    rows, so it is run and dropped before the object is copied, pickled or saved.
    """

    def __init__(self, losses: FloatArray | Callable[[], FloatArray]) -> None:
        self.losses = losses

    def settled(self) -> FloatArray:
        losses = self.losses
        self.losses = losses = losses() if callable(losses) else losses
        return losses

    def temperature(self) -> float:
        losses = self.settled()
        return TEMPERATURES[losses.argmin()] if np.ptp(losses) > 0 else 1.0

    def __getstate__(self) -> dict[str, FloatArray]:
        return {"losses": self.settled()}


def temperature_losses(scores: FloatArray, labels: IntArray, weights: FloatArray) -> FloatArray:
    """Return the summed log loss at each of ``TEMPERATURES``.

    As in Platt's method, one row's worth of doubt is spread over the classes, so that a few
    rows without an error do not give certainty.
    """
    gaps = scores - scores.max(axis=1, keepdims=True)
    doubt = 1 / (max(weights.sum(), np.count_nonzero(weights)) + 2)
    truth = (1 - doubt) * gaps[np.arange(len(gaps)), labels] + doubt * gaps.mean(axis=1)
    losses = -(weights @ truth) / TEMPERATURES
    for rows in row_blocks(len(gaps), gaps.shape[1] * len(TEMPERATURES)):
        # Single precision is ample for choosing a point of the grid, and several times faster.
        logits = np.maximum(gaps[rows].T[:, :, None] / TEMPERATURES, -40).astype(np.float32)
        losses += weights[rows] @ np.log(np.exp(logits).sum(axis=0))
    return losses
