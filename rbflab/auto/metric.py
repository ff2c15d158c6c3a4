"""Learning the widths, the metric and the penalty, by the marginal likelihood.

Read as a Gaussian process, a network gives its targets a likelihood that rewards fit and
charges for flexibility, so nothing need be held out. A fixed number of Adam steps climbs it,
each on one batch of rows: the cost does not grow with the table, and no search can stall.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rbflab.auto.exact import PEAKED, SMOOTH, Prior, log_radial, own_distances, radial
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray, IntArray
from rbflab.core.basis import squared_distances
from rbflab.core.inverse import inverse
from rbflab.core.ridge import cholesky

# Single precision cannot resolve a smaller noise.
MIN_NOISE = 2e-5
# The variances of the noise, the additive part and a group's effect, and their freedom to move.
START, DEVIATIONS, RATES = np.array([0.08, 0.025, 0.05]), [7, 1.5, 5], [0.7, 0.5, 0.7]
# A batch is sparser than a long table, and prefers fewer features than the table could use. So
# the prior is never outweighed by more than this many rows.
MOST_EVIDENCE = 1000

# Rows of points, and their additive terms.
Batch = tuple[Rows, FloatArray]


@dataclass(frozen=True)
class Freedom:
    """Prior deviations: of a column's log scale, a coordinate's, and the mixing of coordinates."""

    column: float = 0.0
    coordinate: float = 0.0
    mixing: float = 0.0


@dataclass(frozen=True)
class Evidence:
    """A log likelihood, and its slopes by the points and by the logs of the prior's parts.

    ``excess`` is how many times more the squared residuals vary than Gaussian ones would, which
    is how far the likelihood overstates its evidence.
    """

    value: float
    by_points: FloatArray
    by_variances: FloatArray
    by_shape: float
    excess: float


def evidence(rows: Rows, additive: FloatArray, prior: Prior) -> Evidence:
    """Return the likelihood with the bias integrated out and the amplitude at its best value."""
    points, (n, rank), shape = rows.X, rows.targets.shape, prior.shape
    noise = prior.noise / rows.weights
    if points.dtype == np.float32:
        noise = np.maximum(noise, MIN_NOISE)
    squared = own_distances(points)
    if shape in (PEAKED, SMOOTH):
        gram = radial(squared, shape)
    else:
        gram = np.exp(logs := log_radial(squared, shape))
    covariance = prior.additive * additive
    covariance += gram
    if rows.groups is not None:
        covariance[same := rows.groups[:, None] == rows.groups] += prior.group
    factor = cholesky(covariance, noise)
    log_determinant = 2 * np.log(factor.diagonal()).sum()
    precision = inverse(factor)
    u = precision.sum(axis=1)
    # Only rounding makes the sum of a positive definite matrix negative.
    targets = rows.targets - u @ rows.targets / u.sum() if u.sum() > 0 else 0 * rows.targets
    coef = precision @ targets
    if not (fit := float((coef * targets).sum())) > 1e-12:
        return Evidence(-np.inf, np.zeros_like(points), np.zeros(3), 0.0, 1.0)
    value = -rank / 2 * ((n - 1) * np.log(fit) + log_determinant + np.log(u.sum()))
    coef *= ((n - 1) / fit) ** 0.5
    surprise = (coef**2).sum(axis=1) / np.maximum(precision.diagonal() - u**2 / u.sum(), 1e-12)
    # The slope by the covariance is rank / 2 * (coef coef' - P).
    outer = np.column_stack([coef, u / np.sqrt(u.sum())])
    pull = outer @ outer.T.copy()
    pull -= precision
    by_group = 0 if rows.groups is None else prior.group * pull[same].sum()
    by_variances = np.array(
        [pull.diagonal() @ noise, prior.additive * np.vdot(pull, additive), by_group]
    )
    pull *= gram
    by_shape = 0.0
    if shape == PEAKED:
        # Here the slope by r^2 has the further factor 1 / 2r, capped where points coincide.
        pull *= gram
        pull *= gram
        pull /= np.subtract(1.005, gram, out=gram)
        pull /= 2
    elif shape == SMOOTH:
        pull *= gram
    else:
        by_shape = np.vdot(pull, logs)
        pull /= 1 + squared / shape
        by_shape += np.vdot(pull, squared)
    pull.flat[:: n + 1] = 0
    by_points = 2 * rank * (pull @ points - pull.sum(axis=1)[:, None] * points)
    excess = max(1.0, rank * (n * surprise @ surprise / surprise.sum() ** 2 - 1) / 2)
    return Evidence(value, by_points, rank / 2 * by_variances, rank / 2 * by_shape, excess)


def starting_width(points: FloatArray) -> float:
    """Return a width between the spread of the points and the gap to a nearest neighbour.

    From a width as large as the data, fine detail looks like noise and is never found.
    """
    squared = squared_distances(points, points)
    spread = float(squared.mean()) or 1.0
    squared[squared <= 1e-6 * spread] = spread
    return 2 * (spread * float(np.median(squared.min(axis=1)))) ** 0.25


def learn_metric(
    batches: Sequence[Batch], n_rows: int, groups: IntArray, freedom: Freedom, shape: float
) -> tuple[FloatArray, FloatArray | None, Prior]:
    """Return a scale per coordinate, a mixing matrix if it is free, and the prior.

    Each batch stands for ``n_rows`` rows; coordinates of one group belong to one column.
    """
    d, n_groups = len(groups), int(groups.max()) + 1
    sizes = [1, n_groups, d, d * d if freedom.mixing else 0]
    # The wider a table, the likelier it is to hold columns that should vanish.
    column = freedom.column * np.clip(np.sqrt(n_groups / 30), 1, 2)
    deviation = np.repeat([3, column, freedom.coordinate, freedom.mixing / d**0.5], sizes)
    deviation = np.r_[DEVIATIONS, deviation]
    pull = np.maximum(deviation, 1e-9) ** -2
    rate = np.r_[RATES, np.repeat([0.3, 0.5, 0.5, 0.3 / d**0.5], sizes)] * (deviation > 0)
    start = 1 / float(np.median([starting_width(rows.X) for rows, _ in batches[:3]]))
    theta, momentum, power = np.zeros((3, len(pull)))
    logs, log_scale, by_column, by_coordinate, mixing = np.split(theta, np.cumsum([3, *sizes[:-1]]))

    def current() -> tuple[FloatArray, FloatArray | None, Prior]:
        scale = start * np.exp(log_scale + by_column[groups] + by_coordinate)
        matrix = np.eye(d) + mixing.reshape(d, d) if freedom.mixing else None
        noise, additive, group = (START * np.exp(logs)).tolist()
        return scale, matrix, Prior(shape, noise + MIN_NOISE, additive, group)

    for step, (rows, terms) in enumerate(batches, 1):
        scale, matrix, prior = current()
        scaled = rows.X * scale.astype(np.float32)
        matrix = None if matrix is None else matrix.astype(np.float32)
        points = scaled if matrix is None else scaled @ matrix
        found = evidence(replace(rows, X=points), terms @ terms.T, prior)
        slope = found.by_points
        by_mixing = np.empty(0) if matrix is None else (scaled.T @ slope).ravel()
        by_scale = np.einsum("ij,ij->j", slope if matrix is None else slope @ matrix.T, scaled)
        by_metric = np.concatenate([np.bincount(groups, by_scale), by_scale, by_mixing])
        gradient = np.concatenate([found.by_variances, [by_scale.sum()], by_metric / found.excess])
        gradient = gradient * (min(n_rows, MOST_EVIDENCE) / len(rows)) - pull * theta
        momentum += 0.4 * (gradient - momentum)
        power += 0.1 * (gradient**2 - power)
        # The prior in the divisor keeps a parameter without evidence from wandering.
        size = np.sqrt(power / (1 - 0.9**step)) + np.sqrt(pull) / 2
        pace = min(1, 2 * (1 - (step - 1) / len(batches))) / (1 - 0.6**step)
        theta += pace * rate * momentum / size
    return current()


def single_precision(rows: Rows) -> Rows:
    """Return centred rows for `learn_metric`, which needs only the direction of a gradient."""
    # On a coarse grid, targets that differ only by rounding give the very same metric.
    parts = rows.X - rows.X.mean(axis=0), np.round(rows.targets * 4096) / 4096, rows.weights
    X, targets, weights = (part.astype(np.float32) for part in parts)
    return replace(rows, X=X, targets=targets, weights=weights)
