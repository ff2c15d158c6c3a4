"""Probabilities from scores: a softmax whose temperature suits held-out rows."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from rbflab.core.arrays import FloatArray, IntArray, row_blocks

# A fixed grid has no optimiser to drift, and losses on it add up from chunk to chunk.
TEMPERATURES = 2.0 ** np.arange(-8, 8, 0.25)
BIAS_PRIOR = 4.0


def softmax(logits: FloatArray) -> FloatArray:
    """Return probabilities whose largest entry is where the largest logit is."""
    rows, winner = np.arange(len(logits)), logits.argmax(axis=1)
    odds = np.exp(logits - logits[rows, winner][:, None])
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    # Rounding can erase a tiny lead.
    probabilities[rows, winner] = np.nextafter(probabilities[rows, winner], 1)
    return probabilities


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


def fit_logits(
    scores: FloatArray, shares: FloatArray, weights: FloatArray
) -> tuple[float, FloatArray]:
    """Return the sharpness and class biases that make ``sharpness * scores + bias`` log odds.

    ``shares`` holds each row's classes as fractions, and gets Platt's row of doubt. The biases
    are pulled towards zero, and the sharpness stays positive so that no ranking is reversed.
    """
    n, n_classes = scores.shape
    shares = shares.clip(0) / shares.clip(0).sum(axis=1, keepdims=True)
    shares, weights = (shares * (n + 1) + 1 / n_classes) / (n + 2), weights / weights.mean()

    def loss(theta: FloatArray) -> tuple[float, FloatArray]:
        logs = log_softmax(theta[0] * scores + theta[1:], axis=1)
        errors = weights[:, None] * (np.exp(logs) - shares)
        value = BIAS_PRIOR / 2 * theta[1:] @ theta[1:] - weights @ (shares * logs).sum(axis=1)
        return value, np.r_[(errors * scores).sum(), errors.sum(axis=0) + BIAS_PRIOR * theta[1:]]

    start, bounds = np.r_[3.0, np.zeros(n_classes)], [(0.1, 100)] + [(None, None)] * n_classes
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(theta[0]), theta[1:]
