"""From the blend's outputs, which estimate class shares, to probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import helmert
from scipy.optimize import minimize

from rbflab.auto.additive import Curves
from rbflab.auto.logistic import fit_logistic
from rbflab.auto.problem import Problem
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray, IntArray

# More classes than this share that many outputs, and get no logistic part.
MAX_OUTPUTS = 100
MOST_CELLS = 2_000_000
BIAS_PRIOR = 4.0
# The radial networks stay only if they add this much held-out log likelihood.
LEAST_GAIN = 2.0

Logistic = tuple[Curves | None, FloatArray, FloatArray]


def class_code(n_classes: int) -> FloatArray:
    """Return a row of targets for each class. Rows are equally far apart, or nearly so if many."""
    if n_classes <= MAX_OUTPUTS + 1:
        return helmert(n_classes).T if n_classes > 1 else np.zeros((1, 1))
    code = np.linalg.qr(np.random.default_rng(0).normal(size=(n_classes, MAX_OUTPUTS)))[0]
    return code / np.linalg.norm(code, axis=1, keepdims=True)


def soft_log(shares: FloatArray, floor: float) -> FloatArray:
    """Return a function that is linear below ``floor`` and a logarithm above it."""
    return np.arcsinh(shares / floor) * np.hypot(1, floor)


@dataclass(frozen=True)
class Odds:
    """Log odds as ``sharpness * soft_log(shares) + curves(features) + bias``.

    ``code`` turns outputs and curves into a value per class.
    """

    code: FloatArray
    floor: float
    sharpness: float
    bias: FloatArray
    curves: Curves | None

    def __call__(self, outputs: FloatArray, features: FloatArray) -> FloatArray:
        shares = outputs @ self.code.T + 1 / len(self.code)
        logits = self.sharpness * soft_log(shares, self.floor) + self.bias
        return logits if self.curves is None else logits + self.curves(features) @ self.code.T


def stack(
    shares: FloatArray, logits: FloatArray, labels: IntArray, weights: FloatArray, radial: bool
) -> tuple[float, FloatArray]:
    """Return the least held-out log loss, and its log floor, sharpness, logistic weight and biases.

    As in Platt's method, one row's worth of doubt is spread over the classes, so that a few rows
    without an error do not give certainty. No weight is negative, so no ranking is reversed.
    """
    n, n_classes = shares.shape
    truth = np.full((n_classes, n), 1 / n_classes / (n + 2))
    truth[labels, np.arange(n)] += (n + 1) / (n + 2)
    shares, logits, weights = shares.T.copy(), logits.T.copy(), weights / weights.mean()
    start = np.r_[np.log(0.1), 0.7 * radial, 1 - 0.7 * radial, np.zeros(n_classes)]
    pull, pace = np.r_[0.5, 0, 0, np.full(n_classes, BIAS_PRIOR)], 3 / np.sqrt(n)

    def loss(step: FloatArray) -> tuple[float, FloatArray]:
        theta = start + pace * step
        floor = np.exp(theta[0])
        link = soft_log(shares, floor)
        logs = theta[1] * link + theta[2] * logits + theta[3:, None]
        logs -= logs.max(axis=0)  # On a small table, SciPy's `log_softmax` is mostly overhead.
        logs -= np.log(np.exp(logs).sum(axis=0))
        errors = weights * (np.exp(logs) - truth)
        by_link = np.vdot(errors, link)
        by_floor = by_link * floor**2 / (1 + floor**2)
        by_floor -= np.hypot(1, floor) * np.vdot(errors, shares / np.sqrt(shares**2 + floor**2))
        slope = np.array([theta[1] * by_floor, by_link, np.vdot(errors, logits), *errors.sum(1)])
        value = pull @ (theta - start) ** 2 / 2 - (truth * logs).sum(axis=0) @ weights
        return value, pace * (slope + pull * (theta - start))

    bounds = np.array([(-5, 3), (0.01 * radial, 100 * radial), (0, 10), *[(-50, 50)] * n_classes])
    options = {"ftol": 1e-7, "maxiter": 60}
    bounds = (bounds - start[:, None]) / pace
    found = minimize(loss, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return found.fun, start + pace * found.x


def logistic_part(problem: Problem, labels: IntArray, code: FloatArray) -> Logistic:
    """Return the curves, bias and held-out scores of the logistic model, or zeros for none."""
    n = min(len(problem.check), MOST_CELLS // len(code))
    if len(code) == code.shape[1] + 1:
        return fit_logistic(problem.terms, problem.rows, labels, code, n)
    return None, np.zeros(code.shape[1]), np.zeros((n, code.shape[1]))


def fit_odds(
    rows: Rows, labels: IntArray, code: FloatArray, held_out: FloatArray, logistic: Logistic
) -> Odds:
    """Weigh the blend against the logistic part, on outputs that are held out."""
    curves, bias, scores = logistic
    n = len(scores)
    parts = held_out[:n] @ code.T + 1 / len(code), scores @ code.T, labels[:n], rows.weights[:n]
    loss, theta = stack(*parts, radial=True)
    if curves is not None:
        if (alone := stack(*parts, radial=False))[0] < loss + LEAST_GAIN:
            theta = alone[1]
        curves = Curves(curves.knots, theta[2] * curves.values)
    return Odds(
        code, float(np.exp(theta[0])), float(theta[1]), theta[3:] + theta[2] * code @ bias, curves
    )
