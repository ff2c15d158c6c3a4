"""For targets with little or no noise: climb the likelihood to its top, in double precision.

A smooth simulator is best interpolated by nearly Gaussian nodes and a noise near zero. The few
rough steps of `metric` can reach neither.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from rbflab.auto.exact import Prior
from rbflab.auto.metric import evidence
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray

# Below this, rounding in the Cholesky factor is larger than the noise.
LEAST_NOISE = 1e-14
SCALE_DEVIATION = 2.0


def even_scale(points: FloatArray) -> FloatArray:
    """Return the scales under which every coordinate counts alike, and a node spans the data."""
    spread = points.std(axis=0)
    return 0.7 / np.sqrt(len(spread)) / np.where(spread > 0, spread, 1.0)


def climb(
    rows: Rows, additive: FloatArray, guess: tuple[FloatArray, Prior], n_steps: int
) -> tuple[float, FloatArray, Prior]:
    """Return the loss, the scale of each coordinate and the prior at which the search ends."""
    (scale, start), even = guess, np.log(even_scale(rows.X))

    def unpack(theta: FloatArray) -> tuple[FloatArray, Prior]:
        shape, noise, *rest = np.exp(theta[:4]).tolist()
        return np.exp(theta[4:]), Prior(shape, noise, *rest)

    def loss(theta: FloatArray) -> tuple[float, FloatArray]:
        scale, prior = unpack(theta)
        found = evidence(replace(rows, X=rows.X * scale), additive, prior)
        by_scale = np.einsum("ij,ij->j", found.by_points, rows.X) * scale
        # Nodes too narrow to overlap fit anything, so a weak prior keeps them near the even width.
        apart = (theta[4:] - even) / SCALE_DEVIATION
        slope = np.r_[found.by_shape, found.by_variances, by_scale - apart / SCALE_DEVIATION]
        return min(float(apart @ apart) / 2 - found.value, 1e12), -slope

    low = np.r_[np.log([0.3, LEAST_NOISE, 1e-16, 1e-16]), even - 9]
    high = np.r_[np.log([300, 100, 100, 100]), even + 6]
    theta = np.log([start.shape, start.noise, start.additive, start.group, *scale]).clip(low, high)
    # The variances have orders of magnitude to travel, and the scales a few tenths of one.
    pace = np.r_[2, 4, 4, 4, np.ones(len(scale))] / np.sqrt(len(rows))

    def paced(step: FloatArray) -> tuple[float, FloatArray]:
        value, slope = loss(theta + pace * step)
        return value, pace * slope

    bounds = np.c_[low - theta, high - theta] / pace[:, None]
    options = {"maxfun": n_steps, "maxls": 8, "ftol": 1e-6, "maxcor": 20}
    found = minimize(paced, 0 * theta, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return found.fun, *unpack(theta + pace * found.x)
