"""How far the mean may be off, from the best network read as a Gaussian process."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rbflab.auto.additive import Terms
from rbflab.auto.exact import PEAKED, SMOOTH, Prior, radial
from rbflab.auto.members import Fit
from rbflab.auto.patches import neighborhoods
from rbflab.auto.problem import EXACT_ROWS, Problem
from rbflab.auto.rows import Rows
from rbflab.auto.views import View
from rbflab.core.arrays import FloatArray, row_blocks
from rbflab.core.basis import squared_distances
from rbflab.core.inverse import inverse_diagonal
from rbflab.core.lapack import solve_lower
from rbflab.core.ridge import cholesky, cholesky_solve
from rbflab.core.threads import Workers

SUPPORT_ROWS, NEIGHBORHOODS, MOST_ROWS = 400, 4, 100_000


@dataclass(frozen=True)
class Posterior:
    """The variance of the mean, given the rows ``support``, in units of the nodes' variance.

    A long table keeps only a sample as its support. Up to ``usual``, which is where its other
    rows lie, the sample's variance is multiplied by ``shrink`` to become that of all the rows.
    """

    view: View
    terms: Terms
    prior: Prior
    support: Rows
    usual: float = 0.0
    shrink: float = 1.0

    @cached_property
    def _solved(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        # Rows x rows numbers: worked out again after loading, rather than stored.
        rows = replace(self.support, X=self.view(self.support.X))
        design = self.terms(self.support.X)
        covariance = self.prior.covariance(rows, design @ design.T)
        factor = cholesky(covariance, self.prior.noise / rows.weights)
        ones = solve_lower(factor, np.ones(len(rows)))
        return rows.X, design, factor, ones

    def __getstate__(self) -> dict:
        return {name: value for name, value in vars(self).items() if name != "_solved"}

    def __call__(self, features: FloatArray) -> FloatArray:
        points, known, factor, ones = self._solved
        variance = np.empty(len(features))
        for rows in row_blocks(len(features), max(known.shape)):
            design = self.terms(features[rows])
            cross = radial(squared_distances(self.view(features[rows]), points), self.prior.shape)
            cross += self.prior.additive * design @ known.T
            half = solve_lower(factor, cross.T)
            own = 1 + self.prior.additive * (design**2).sum(axis=1)
            variance[rows] = own - (half**2).sum(axis=0) + (1 - ones @ half) ** 2 / (ones @ ones)
        variance = variance.clip(0)
        return self.shrink * variance + (1 - self.shrink) * (variance - self.usual).clip(0)

    def left_out(self) -> FloatArray:
        """Return the variance at each row of the support, were that row not known."""
        factor = self._solved[2]
        u = cholesky_solve(factor, np.ones(len(factor)))
        total = 1 / np.maximum(inverse_diagonal(factor) - u**2 / u.sum(), 1e-3)
        return (total - self.prior.noise / self.support.weights).clip(0)


def fit_posterior(
    problem: Problem, best: Fit | None, workers: Workers
) -> tuple[Posterior, FloatArray]:
    """Return the posterior, and its variance at the checked rows when each is unknown."""
    rows, terms = problem.rows, problem.radial_terms
    view, prior = View(np.arange(0), np.empty(0), np.empty(0), np.empty(0)), Prior(SMOOTH, 1, 1)
    if best and best.member and best.prior:
        view, prior = best.member.view, best.prior
    # Only the precise network has a learnt shape, and its nodes are on the first rows alone.
    is_exact = len(rows) <= EXACT_ROWS or prior.shape not in (PEAKED, SMOOTH)
    rows = replace(rows, targets=rows.targets[:, :0])[:MOST_ROWS]
    size = min(len(rows), EXACT_ROWS if is_exact else SUPPORT_ROWS)
    sample = Posterior(view, terms, prior, rows[np.arange(size)])
    beyond = problem.check.X[size:]
    blocks = [beyond[block] for block in row_blocks(len(beyond), size, 2**18)]
    variance = np.concatenate([sample.left_out(), *workers.map(sample, blocks, "rows")])
    if is_exact:
        return replace(sample), variance  # A copy, so that the factor is not kept.
    # Around a row, its nearest rows tell nearly all that the whole table does.
    local = replace(sample, prior=replace(prior, additive=0.0))
    seeds = np.arange(NEIGHBORHOODS)
    near = neighborhoods(view(rows.X, np.float32), seeds) if best else []
    dense = workers.map(
        lambda k: replace(local, support=rows[k]).left_out()[:50].mean(), near, "rows"
    )
    level = sum(dense) / NEIGHBORHOODS + prior.noise * (len(terms.block) + 1) / len(problem.rows)
    shrink = min(level / (float(variance.mean()) + 1e-300), 1)
    usual = float(np.quantile(variance, 0.99))
    return replace(sample, usual=usual, shrink=shrink), shrink * variance
