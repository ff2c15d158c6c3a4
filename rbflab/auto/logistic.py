"""The additive part under the likelihood of classes, which squared error is a poor stand-in for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import softmax

from rbflab.auto.additive import FAST, LEAST_EVIDENCE, SLOW, Curves, Knots, Terms, learn_variances
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray, IntArray, row_blocks
from rbflab.core.folds import N_FOLDS
from rbflab.core.inverse import invert_lower
from rbflab.core.ridge import cholesky

STUDY_ROWS, CURVATURE_ROWS, MOST_CELLS = 60_000, 20_000, 20_000_000
ROUNDS, STEPS, FOLD_STEPS, LAST_STEPS = 5, 4, 25, 12
BIAS_DEVIATION, MOST_START = 10.0, 30.0
# A design with no more entries is multiplied faster as it is than by its sparse factors.
DENSE_CELLS = 600_000

Factors = Sequence[sparse.csr_array | FloatArray]


def product(factors: Factors, right: FloatArray) -> FloatArray:
    """Multiply from the right, so that no two factors meet."""
    return reduce(lambda found, factor: factor @ found, factors[::-1], right)


def descend(
    design: Factors,
    scale: FloatArray,
    whitener: FloatArray,
    code: FloatArray,
    labels: IntArray,
    weights: FloatArray,
    start: FloatArray,
    n_steps: int,
) -> FloatArray:
    """Lower the penalised log loss of ``design @ (scale * coef) @ code'``, by L-BFGS.

    Each row of ``weights`` is a problem of its own, so that folds share every product. A step
    ``whitener @ u`` has about unit curvature in ``u``.
    """
    shape = len(start), len(weights), start.shape[1]
    start, back = np.tile(start, len(weights)), [factor.T for factor in design[::-1]]
    # One column for each row in each problem, with the classes running down it.
    truth = np.repeat(labels, len(weights)) * weights.size + np.arange(weights.size)
    weights = weights.T.ravel()

    def loss(step: FloatArray) -> tuple[float, FloatArray]:
        coef = start + whitener @ step.reshape(start.shape)
        logits = code @ product(design, scale * coef).reshape(-1, shape[2]).T
        logits -= logits.max(axis=0)
        own = logits.take(truth)
        errors = np.exp(logits, out=logits)
        total = errors.sum(axis=0)
        errors *= weights / total
        errors.ravel()[truth] -= weights
        slope = scale * product(back, (errors.T @ code).reshape(len(labels), -1)) + coef
        value = weights @ (np.log(total) - own) + np.vdot(coef, coef) / 2
        return value, (whitener.T @ slope).ravel()

    options = {"maxiter": n_steps, "ftol": 1e-6, "maxcor": 6}
    step = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x
    return (start + whitener @ step.reshape(start.shape)).reshape(shape)


def with_bias(knots: Knots, features: FloatArray) -> sparse.csr_array:
    """Return the matrix that interpolates between knots, with a last column of ones."""

    def block(rows: slice) -> sparse.csr_array:
        hats = knots(features[rows])
        return sparse.hstack([hats, sparse.csr_array(np.ones((hats.shape[0], 1)))], "csr")

    return sparse.vstack(
        [block(rows) for rows in row_blocks(len(features), features.shape[1], 2**18)], "csr"
    )


def fit_logistic(
    terms: Terms, rows: Rows, labels: IntArray, code: FloatArray, n_checked: int
) -> tuple[Curves, FloatArray, FloatArray]:
    """Return curves and a bias that give log odds, and the first rows' held-out log odds.

    All are in the coordinates of ``code``, whose rows stand for the classes. The variances of
    the terms are learnt again, with one curvature a row for all the classes.
    """
    study, rank = rows[:STUDY_ROWS], code.shape[1]
    shares = np.bincount(labels, rows.weights, len(code)) + 0.5
    shares /= shares.sum()
    start = np.minimum(terms.variances * rank / (1 - shares @ shares), MOST_START)
    terms, hats = replace(terms, variances=start), with_bias(terms.knots, study.X)
    shapes = sparse.block_diag([terms.shapes, [[1.0]]], "csr")
    design = (hats[:CURVATURE_ROWS] @ shapes).astype(np.float32).toarray()
    is_small = len(study) == len(design) and design.size <= DENSE_CELLS
    factors = [design.astype(float)] if is_small else [hats, shapes]
    coef: FloatArray = np.vstack([np.zeros((len(terms.block), rank)), np.log(shares) @ code])

    def curvature() -> FloatArray:
        chances = softmax(code @ (design @ coef.astype(np.float32)).T, axis=0)
        weights = study.weights[:CURVATURE_ROWS] * (1 - (chances**2).sum(axis=0)) / rank
        weighted = design * np.sqrt(weights.clip(1e-6), dtype=np.float32)[:, None]
        return (weighted.T @ weighted).astype(float) * len(study) / len(design)

    def solve(factors: Factors, weights: FloatArray, gram: FloatArray, n_steps: int) -> FloatArray:
        scale = np.r_[terms.deviations, BIAS_DEVIATION][:, None]
        whitener = invert_lower(cholesky(scale * gram * scale.T, 1.0)).T
        parts = factors, scale, whitener, code, labels[: weights.shape[1]]
        return descend(*parts, weights, coef / scale, n_steps) * scale[:, None]

    gram = curvature()
    for turn in range(1, ROUNDS + 1):
        coef = solve(factors, study.weights[None], gram, STEPS)[:, 0]
        gram = curvature()
        # With groups, the evidence of rows that are taken to be independent would be overstated.
        if len(terms.block) and rows.groups is None:
            scale, mean = terms.deviations[:, None], gram[:-1, -1]
            centred = scale * (gram[:-1, :-1] - np.outer(mean, mean / gram[-1, -1])) * scale.T
            # The weights are a Newton step's answer, so this was its right-hand side.
            cross = centred @ (coef[:-1] / scale) + coef[:-1] / scale
            terms, _, gain = learn_variances(terms, centred, cross, 1)
            # A few events would otherwise bend every line a little.
            waves = np.isin(terms.family, [SLOW, FAST])
            if turn == ROUNDS and gain[waves].sum() < LEAST_EVIDENCE:
                terms = replace(terms, variances=np.where(waves, 1e-12, terms.variances))
                coef[:-1][waves[terms.block]] = 0
    # No row is in the fold after the last, so that problem is the fit to all of them.
    kept = study.folds != np.arange(N_FOLDS + 1)[:, None]
    by_fold = solve(factors, study.weights * kept, gram, FOLD_STEPS)
    scores = product(factors, by_fold.reshape(len(coef), -1)).reshape(len(study), -1, rank)
    held_out, coef = scores[np.arange(n_checked), rows.folds[:n_checked]], by_fold[:, -1]
    if len(rows) > len(study):
        rows = rows[: max(MOST_CELLS // (len(terms.knots.source) + 1), len(study))]
        factors, gram = [with_bias(terms.knots, rows.X), shapes], gram * len(rows) / len(study)
        coef = solve(factors, rows.weights[None], gram, LAST_STEPS)[:, 0]
    return Curves(terms.knots, terms.shapes @ coef[:-1]), coef[-1], held_out
