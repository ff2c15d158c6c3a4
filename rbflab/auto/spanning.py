"""Global networks: a fixed number of nodes that span a long table, beside the additive terms."""

import numpy as np
from scipy.linalg import solve_triangular

from rbflab.auto.exact import FAR_SQUARED, Nodes, Prior, own_distances, radial
from rbflab.auto.linear import CrossFit, search_penalty, training_sum
from rbflab.auto.members import Fit, Member
from rbflab.auto.patches import ROWS_A_CENTER, cell_centers
from rbflab.auto.problem import GLOBAL_ROWS, Problem
from rbflab.auto.views import View
from rbflab.core.arrays import FloatArray, row_blocks
from rbflab.core.basis import Distances
from rbflab.core.lapack import solve_lower
from rbflab.core.ridge import solve_ridge
from rbflab.core.threads import Workers

# Beside this much noise, nodes may respond in single precision. Their sums still need double.
ROUGH_NOISE = 0.01


def fit_global(
    problem: Problem, base: CrossFit, view: View, prior: Prior, n_nodes: int, workers: Workers
) -> Fit:
    """Fit nodes at the means of a partition's cells, together with the terms of ``base``.

    The terms are eliminated from the equations by their Cholesky factors, which leaves a system as
    small as the nodes. The folds choose the weight of the roughness ``w' K w``, starting from the
    prior's noise.
    """
    rows, check, terms = problem.rows[:GLOBAL_ROWS], problem.check, base.terms
    # Single precision halves the size of a saved model.
    centers = cell_centers(view(rows.X[: ROWS_A_CENTER * n_nodes]), n_nodes).astype(np.float32)
    distances = Distances(centers.astype(float))
    if prior.noise > ROUGH_NOISE and distances.right[:, 1].max() < FAR_SQUARED:
        distances = Distances(centers)
    roughness = prior.noise * radial(own_distances(centers.astype(float)), prior.shape)

    def sums(fold: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the products of a fold's nodes with themselves, the terms and the targets."""
        sizes = n_nodes, len(terms.knots.positions), 1 + rows.targets.shape[1]
        gram, by_knots, by_rest = (np.zeros((size, n_nodes)) for size in sizes)
        own = np.flatnonzero(rows.folds == fold)
        for block in row_blocks(len(own), n_nodes, 2**18):
            part = rows[own[block]]
            root = np.sqrt(part.weights)[:, None]
            nodes, hats = radial(distances(view(part.X)), prior.shape), terms.knots(part.X)
            hats.data *= np.repeat(root, np.diff(hats.indptr))
            nodes = np.multiply(nodes, root, dtype=float)
            gram += nodes.T @ nodes
            by_knots += hats.T @ nodes
            by_rest += np.c_[root, root * part.targets].T @ nodes
        return gram, np.vstack([terms.loadings.T @ by_knots, by_rest[0]]), by_rest[1:].T

    gram, mixed, cross = zip(*workers.map(sums, base.folds, "rows"), strict=True)
    totals = [training_sum(parts) for parts in (gram, mixed, cross)]
    rounding = 1e-14 * sum(map(np.trace, gram))

    def eliminate(k: int) -> tuple[FloatArray, FloatArray, FloatArray]:
        by_nodes, by_terms, by_targets = (total(k) for total in totals)
        half = solve_lower(base.factors[k], by_terms)
        return by_nodes - half.T @ half, half, by_targets - by_terms.T @ base.coef[k]

    systems = workers.map(eliminate, range(len(base.factors)), "folds")
    grams, halves, crosses = zip(*systems, strict=True)

    def solve(k: int, factor: float) -> tuple[FloatArray, FloatArray]:
        coef = solve_ridge(grams[k] + factor * roughness, crosses[k], rounding)
        shift = solve_triangular(base.factors[k], halves[k] @ coef, "T", True, check_finite=False)
        return base.coef[k] - shift, coef

    def error(k: int, weights: tuple[FloatArray, FloatArray]) -> float:
        additive, coef = weights
        slope = gram[k] @ coef + 2 * (mixed[k].T @ additive - cross[k])
        return base.error(k, additive) + np.vdot(coef, slope)

    factor, fits = search_penalty(solve, error, len(base.folds), workers)
    additive, coef = zip(*fits, strict=True)
    members = [Member(view, Nodes(centers, w, np.zeros(w.shape[1]), prior.shape)) for w in coef]
    outputs = base.held_out(check, workers, additive, members)
    # Nodes that the folds hold back vary less than the prior said, beside the noise and the terms.
    others = (max(factor, 1) * part for part in (prior.noise, prior.additive, prior.group))
    return Fit(members[-1], additive[-1], outputs, Prior(prior.shape, *others))
