"""Intervals for new observations: quantiles of held-out errors, over a model of their size."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from rbflab.auto.additive import Curves, additive_terms
from rbflab.auto.linear import cross_fit, learn_terms, moments
from rbflab.auto.members import Fit
from rbflab.auto.problem import Problem
from rbflab.auto.rows import Rows
from rbflab.auto.uncertainty import Posterior, fit_posterior
from rbflab.core.arrays import FloatArray
from rbflab.core.threads import Workers

# Quantiles are kept at these normal scores.
SCORES = np.linspace(-6, 6, 97)
SIZE_ROUNDS = 2
# The shape of the errors may change along the prediction, in bands of at least this many rows.
BAND_ROWS, MOST_BANDS = 300, 10
# How many rows' worth of weight Student's distribution has beside the errors' own.
SHAPE_PRIOR = 30


@dataclass(frozen=True)
class Intervals:
    """The errors of a blend, on the scale of its outputs.

    Attributes
    ----------
    amplitude : ndarray of shape (outputs,)
        Turns the posterior's variance into that of each output.
    size : Curves
        The log of a further factor on an error, from the features followed by the outputs. It is
        kept within ``limits``.
    bands, quantiles : ndarray of shape (outputs, n_bands) and (outputs, n_bands, n_scores)
        Typical outputs, and the quantiles of the scaled errors around each.
    """

    posterior: Posterior
    amplitude: FloatArray
    size: Curves
    limits: FloatArray
    bands: FloatArray
    quantiles: FloatArray

    def deviation(self, features: FloatArray) -> FloatArray:
        """Return the standard deviation of the mean."""
        return np.sqrt(np.outer(self.posterior(features), self.amplitude))

    def bounds(self, features: FloatArray, outputs: FloatArray, level: float) -> FloatArray:
        """Return the lower and upper bounds, of shape (2, rows, outputs)."""
        prior, score = self.posterior.prior, -ndtri((1 - level) / 2)
        unit = np.sqrt(self.posterior(features) + prior.noise)[:, None]
        unit = unit * np.exp(self.size(np.hstack([features, outputs])).clip(*self.limits))
        bounds = np.empty((2, *outputs.shape))
        for side, k in np.ndindex(2, outputs.shape[1]):
            by_band = [np.interp((2 * side - 1) * score, SCORES, q) for q in self.quantiles[k]]
            bounds[side, :, k] = np.interp(outputs[:, k], self.bands[k], by_band)
        return outputs + unit * bounds


def fit_size(problem: Problem, rows: Rows, workers: Workers) -> tuple[Curves, FloatArray]:
    """Return curves for the log of the mean of positive targets, and its held-out values.

    Each round is a step of Fisher scoring for a gamma likelihood. The constant is left out.
    """
    columns, levels = problem.encoding.additive
    columns = np.r_[columns, np.arange(problem.rows.X.shape[1], rows.X.shape[1])]
    levels = [level for level in levels if not level[2]]
    terms = additive_terms(rows.X, columns, levels, len(rows) / 10)
    sizes = rows.targets / (rows.targets.mean(axis=0) + 1e-300)
    rows = replace(rows, targets=np.log(sizes + 0.1))
    for _ in range(SIZE_ROUNDS):
        terms = learn_terms(terms, rows, workers)
        coef, bias = moments(terms, rows, workers).solve(1.0, True)
        fitted = terms.curves(coef)(rows.X) + bias
        rows = replace(rows, targets=fitted + np.minimum(sizes / np.exp(fitted), 8) - 1)
    fit = cross_fit(terms, rows, workers)
    return terms.curves(fit.coef[-1][:-1]), fit.held_out(rows, workers) - fit.coef[-1][-1]


def error_quantiles(errors: FloatArray, weights: FloatArray) -> FloatArray:
    """Return quantiles at `SCORES`. Few errors lean on Student's shape, and so do the far tails."""
    n, order = len(errors), np.argsort(errors)
    weights = weights[order] / weights.mean()
    scores = ndtri((np.cumsum(weights) - weights / 2 + 0.5) / (n + 1))
    rms = np.sqrt(np.mean(weights * errors[order] ** 2))
    student, seen = (
        rms * stdtrit(max(n - 1, 2), ndtr(z)) for z in (SCORES, SCORES.clip(scores[0], scores[-1]))
    )
    own = np.interp(SCORES, scores, errors[order]) + student - seen
    return (n * own + SHAPE_PRIOR * student) / (n + SHAPE_PRIOR)


def fit_intervals(
    problem: Problem, outputs: FloatArray, best: Fit | None, workers: Workers
) -> Intervals:
    """Calibrate the posterior, and then the size and shape of the errors, on held-out outputs."""
    check, (posterior, variance) = problem.check, fit_posterior(problem, best, workers)
    errors = (check.targets - outputs) / np.sqrt(variance + posterior.prior.noise)[:, None]
    amplitude = np.average(errors**2, 0, check.weights)
    sizes = replace(check, X=np.hstack([check.X, outputs]), targets=np.abs(errors))
    size, logs = fit_size(problem, sizes, workers)
    errors, n_bands = errors / np.exp(logs), np.clip(len(check) // BAND_ROWS, 1, MOST_BANDS)
    bands, quantiles = [], []
    for output, error in zip(outputs.T, errors.T, strict=True):
        parts = np.array_split(np.argsort(output, kind="stable"), n_bands)
        bands.append([np.median(output[part]) for part in parts])
        quantiles.append([error_quantiles(error[part], check.weights[part]) for part in parts])
    limits = np.quantile(logs, [0, 1], axis=0)
    return Intervals(posterior, amplitude, size, limits, np.array(bands), np.array(quantiles))
