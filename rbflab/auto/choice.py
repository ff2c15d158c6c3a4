"""Which networks join the blend, and with what weight."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from rbflab.auto.members import Fit
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray
from rbflab.core.ridge import cholesky

# The pull towards equal weights, in rows' worth of evidence.
EVEN_PRIOR = 50
# A network with less weight than this does not repay its time at prediction.
MIN_WEIGHT = 0.1


def blend_weights(held_out: Sequence[FloatArray], rows: Rows) -> FloatArray:
    """Return weights that sum to one and lower the held-out error, pulled towards equal.

    Each metric has seen the targets, so small differences in that error mean little.
    """
    errors = (np.array(held_out) - rows.targets) * np.sqrt(rows.weights)[:, None]
    errors = errors.reshape(len(errors), -1)
    products = errors @ errors.T + 1e-30
    factor = np.tril(cholesky(products / products.diagonal().min(), EVEN_PRIOR / len(rows.X)))
    # The least of w'Pw - 2 sum(w) over w >= 0 is, once normalised, the least w'Pw on the simplex.
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(errors))))[0]
    return weights / weights.sum()


def choose(fits: Sequence[Fit], rows: Rows) -> tuple[list[Fit], FloatArray, FloatArray]:
    """Return the fits that earn their place, their weights, and the blend's held-out outputs."""
    fits = list(fits)
    while (weights := blend_weights([fit.held_out for fit in fits], rows)).min() < MIN_WEIGHT:
        del fits[weights.argmin()]
    return fits, weights, np.tensordot(weights, [fit.held_out for fit in fits], 1)


def blend_loss(fits: Sequence[Fit], rows: Rows) -> float:
    """Return the held-out loss of the fits that `choose` keeps."""
    return rows.loss(choose(fits, rows)[2])
