"""Ridge regression on the additive terms, at any length, with a fit that leaves out each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from rbflab.auto.additive import (
    LABELS,
    TREND,
    TREND_FREEDOM,
    Terms,
    earned,
    learn_variances,
    with_trends,
)
from rbflab.auto.rows import Rows
from rbflab.core.arrays import BoolArray, FloatArray, group_means, group_sums, row_blocks
from rbflab.core.lapack import solve_lower
from rbflab.core.ridge import Moments, cholesky, cholesky_solve
from rbflab.core.threads import Workers

BLOCK_ROWS = 4000
EVIDENCE_STEPS = 6
# Labels are studied if their errors are this many standard deviations above those of chance.
LEAST_SCORE = 1.0
# With a larger share of its entries filled, a matrix is multiplied faster as a dense one.
SPARSE = 0.09


def moments(terms: Terms, rows: Rows, workers: Workers) -> Moments:
    """Return the moments of the terms, by way of the knots, of which a row touches only a few."""

    def of(block: slice) -> Moments:
        part = rows[block]
        hats = terms.knots(part.X)
        dense = hats.nnz > SPARSE * np.prod(hats.shape)
        found = Moments.of(hats.toarray() if dense else hats, part.targets, part.weights)
        return found if dense else replace(found, gram=sparse.csr_array(found.gram).toarray())

    total = reduce(add, workers.map(of, list(row_blocks(len(rows), 1, BLOCK_ROWS)), "rows"))
    shapes = terms.loadings.T
    gram, cross = shapes @ (shapes @ total.gram).T, shapes @ total.cross
    return replace(total, gram=gram, cross=cross, design_sum=shapes @ total.design_sum)


def group_effects(terms: Terms, rows: Rows, total: Moments) -> Moments:
    """Return the part of the rows' moments that a random effect of each group accounts for."""
    group = np.unique(np.asarray(rows.groups), return_inverse=True)[1]
    mass, means = np.bincount(group, rows.weights), group_means(rows.targets, group, rows.weights)
    # Its variance is taken as that of the groups' means, and the noise as what a fit leaves.
    fitted = terms.curves(total.solve(1.0, True)[0])(rows.X)
    fitted += group_means(rows.targets - fitted, group, rows.weights)[group]
    within = rows.loss(fitted) * len(rows) / max(len(rows) - len(mass), 1)
    ratio = max(means.var(axis=0).sum() / (within + 1e-6) - np.mean(1 / mass), 0) * (
        len(mass) < len(rows)
    )
    sums = group_sums(terms.knots(rows.X), group, rows.weights, len(mass)) @ terms.loadings
    design = sparse.csr_array(sums).toarray() / mass[:, None]
    return Moments.of(design, means, ratio * mass**2 / (1 + ratio * mass))


def promising(
    terms: Terms, gram: FloatArray, cross: FloatArray, energy: float, n: int
) -> BoolArray:
    """Mark the terms, but for those blocks of labels in which the others leave only noise.

    Labels are many and seldom matter. A score test needs no factorisation that includes them.
    """
    labels = terms.family[terms.block] == LABELS
    if labels.all() or not labels.any():
        return np.ones_like(labels)
    factor, right = cholesky(gram[~labels][:, ~labels], 1.0), np.c_[cross, gram[:, labels]][~labels]
    fitted, shared = np.hsplit(solve_lower(factor, right), [cross.shape[1]])
    left = ((cross[labels] - shared.T @ fitted) ** 2).sum(axis=1)
    room = gram.diagonal()[labels] - (shared**2).sum(axis=0)
    noise = max(energy - float((fitted**2).sum()), 1e-6 * energy) / n
    excess = np.bincount(terms.block[labels], left - noise * room, len(terms.family))
    chance = np.bincount(terms.block[labels], 2 * (noise * room) ** 2 / cross.shape[1], len(excess))
    return (excess >= LEAST_SCORE * np.sqrt(chance))[terms.block]


def learn_terms(terms: Terms, rows: Rows, workers: Workers) -> Terms:
    """Return those of the terms that the rows give evidence for, with their variances."""
    if not len(terms.block):
        return terms
    total = moments(terms, rows, workers)
    if rows.groups is not None:
        shared = vars(group_effects(terms, rows, total))
        total = Moments(**{name: value - shared[name] for name, value in vars(total).items()})
    gram, cross, energy = total.normal_equations(True)
    kept = promising(terms, gram, cross, energy, len(rows))
    terms, gram, cross = terms.only(kept), gram[kept][:, kept], cross[kept]
    terms, decided, gain = learn_variances(terms, gram, cross, EVIDENCE_STEPS, energy, len(rows))
    return with_trends(terms, decided).only(earned(terms, decided, gain))


def training_sum(parts: Sequence[FloatArray] | FloatArray) -> Callable[[int], FloatArray]:
    """From a sum over each fold, give that over all but fold ``k``; past the last, over all."""
    total = reduce(add, parts)
    # A fold that is alone has no other to be predicted from.
    return lambda k: total - parts[k] if k < len(parts) > 1 else total


def search_penalty(
    solve: Callable[[int, float], Any], error: Callable[[int, Any], float], n: int, workers: Workers
) -> tuple[float, list[Any]]:
    """Return a factor, and ``solve(k, factor)`` without each of ``n`` folds and last with all.

    The factor of the penalty starts at one, and moves by fours while the held-out error falls.
    """

    def attempt(factor: float) -> tuple[float, list[Any]]:
        fits = list(workers.map(lambda k: solve(k, factor), range(n), "penalty"))
        return sum(map(error, range(n), fits, strict=True)), fits

    factor, (least, fits) = 1.0, attempt(1.0)
    for step in 0.25, 4.0:
        while 1e-5 < factor < 1e3 and (trial := attempt(factor * step))[0] < least * (1 - 2e-4):
            factor, (least, fits) = factor * step, trial
        if factor != 1:
            break
    return factor, [*fits, solve(n, factor)]


@dataclass(frozen=True)
class CrossFit:
    """The terms and then a bias, fitted without each of the ``folds`` and last to all the rows.

    ``gram``, ``cross`` and ``energy`` are each fold's own sums. ``factors`` has the Cholesky
    factor of each fit, and ``coef`` its weights.
    """

    terms: Terms
    folds: list[int]
    gram: FloatArray
    cross: FloatArray
    energy: FloatArray
    factors: tuple[FloatArray, ...] = ()
    coef: tuple[FloatArray, ...] = ()

    def error(self, k: int, coef: FloatArray) -> float:
        """Return the summed squared error of these weights on fold ``k``."""
        return self.energy[k] + np.vdot(coef, self.gram[k] @ coef - 2 * self.cross[k])

    def held_out(
        self,
        rows: Rows,
        workers: Workers,
        coef: Sequence[FloatArray] = (),
        networks: Sequence[Callable[[FloatArray], FloatArray]] = (),
    ) -> FloatArray:
        """Return each row's output under the weights, by default its own, that omit its fold.

        The ``networks``, one for each fold, are added to it.
        """
        outputs = np.empty_like(rows.targets)

        def fill(k: int) -> None:
            if (fold := rows.folds == self.folds[k]).any():
                X, weights = rows.X[fold], (coef or self.coef)[k]
                radial = networks[k](X) if networks else 0
                outputs[fold] = self.terms.curves(weights[:-1])(X) + weights[-1] + radial

        list(workers.map(fill, range(len(self.folds)), "folds"))
        return outputs


def cross_fit(terms: Terms, rows: Rows, workers: Workers) -> CrossFit:
    """Fit the terms, with the penalty that the folds choose."""
    folds, n = np.unique(rows.folds).tolist(), len(terms.block)
    gram = np.empty((len(folds), n + 1, n + 1))
    cross, energy = np.empty((len(folds), n + 1, rows.targets.shape[1])), np.empty(len(folds))
    parts = workers.map(lambda k: moments(terms, rows[rows.folds == k], Workers(1)), folds, "rows")
    for k, m in enumerate(parts):
        gram[k, :n, :n], energy[k] = m.gram, m.target_energy
        cross[k] = np.vstack([m.cross, m.target_sum])
        gram[k, n] = gram[k, :, n] = np.r_[m.design_sum, m.mass]
    fit = CrossFit(terms, folds, gram, cross, energy)
    grams, crosses = training_sum(gram), training_sum(cross)
    penalty = np.r_[np.where(terms.family[terms.block] == TREND, 1 / TREND_FREEDOM, 1), 0]

    def solve(k: int, factor: float) -> tuple[FloatArray, FloatArray]:
        system = grams(k)
        lower = cholesky(system, factor * penalty + 1e-14 * system.diagonal())
        return lower, cholesky_solve(lower, crosses(k))

    _, solved = search_penalty(solve, lambda k, found: fit.error(k, found[1]), len(folds), workers)
    factors, coef = zip(*solved, strict=True)
    return replace(fit, factors=factors, coef=coef)
