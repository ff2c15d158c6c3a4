"""The named rules for the centres. Each is an ``f(X, y)``, called as a user's own would be."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from rbflab.core.arrays import FloatArray, IntArray, first_max, group_means, group_rows, merge_rows
from rbflab.core.basis import HiddenLayer
from rbflab.core.memory import require_memory
from rbflab.core.partition import budget_cells, slmp_partition
from rbflab.core.ridge import moments_in_blocks, starting_penalty
from rbflab.core.sample import Sample
from rbflab.lab.widths import rule_widths

Seed = int | np.random.RandomState | None
OLS_CANDIDATES = 2000


class Nodes(NamedTuple):
    """Centres, with any widths that they were chosen for and any cell that holds each row."""

    centers: FloatArray
    widths: FloatArray | float | None = None
    cell: IntArray | None = None


def require_room_for(n_centers: int) -> None:
    require_memory(6 * n_centers**2, f"A network of {n_centers:,} centres")


def count_centers(X: FloatArray, targets: FloatArray, n_centers: int | None, margin: float) -> int:
    """Return the count asked for, or else the partition's; refuse one that cannot be fitted."""
    if n_centers is None:
        n_centers = len(slmp_partition(X, group_rows(targets)[1], margin).depth)
    require_room_for(min(n_centers, len(X)))
    return n_centers


def partition_rule(
    X: FloatArray,
    y: Any,
    targets: FloatArray,
    sample_weight: FloatArray,
    n_centers: int | None,
    margin: float,
) -> Nodes:
    """Return the means of the cells of the paper's partition, or of one cut short."""
    if n_centers is None:
        cell = slmp_partition(X, group_rows(targets)[1], margin).cell
    else:
        count = count_centers(X, targets, n_centers, margin)
        cell = budget_cells(X, targets, sample_weight, count, margin)
    return Nodes(group_means(X, cell, sample_weight), cell=cell)


def unsupervised_rule(
    place: Callable[..., FloatArray],
    X: FloatArray,
    y: Any,
    targets: FloatArray,
    sample_weight: FloatArray,
    n_centers: int | None,
    margin: float,
    random_state: Seed,
) -> Nodes:
    """Return the centres of a method that must be told how many to place."""
    count = count_centers(X, targets, n_centers, margin)
    return Nodes(place(X, sample_weight, count, random_state))


def ols_rule(
    X: FloatArray, y: Any, targets: FloatArray, sample_weight: FloatArray, settings: Any
) -> Nodes:
    """Select rows by orthogonal least squares; return them and the width they were chosen for.

    A rule for a width per node needs the final centres, so its candidates get Eq. 3.
    """
    count = count_centers(X, targets, settings["n_centers"], settings["margin"])
    pool = random_centers(X, sample_weight, max(OLS_CANDIDATES, count), settings["random_state"])
    width, basis = settings["width"], settings["basis"]
    if not isinstance(width, Real):
        rule = "median" if width == "median" else "haykin"
        width = rule_widths(rule, X, pool, sample_weight, None, basis)[0][0]
        if rule == "haykin" and len(pool) > 1:
            width *= np.sqrt(len(pool) / count)  # Eq. 3 counts the nodes, not the candidates.
    layer = HiddenLayer(pool, np.full(len(pool), settings["width_scale"] * width), basis=basis)
    moments = moments_in_blocks(layer.activations, Sample(X, targets, sample_weight), len(pool))
    gram, cross, _ = moments.normal_equations(settings["fit_intercept"] or layer.degree >= 0)
    nodes, penalty = slice(len(pool)), starting_penalty(settings["alpha"], settings["n_iter"])
    return Nodes(pool[ols_select(gram[nodes, nodes], cross[nodes], count, penalty)], width)


def random_centers(X: FloatArray, weights: FloatArray, n_centers: int, seed: Seed) -> FloatArray:
    """Draw distinct rows, in proportion to their weight."""
    rows, mass = merge_rows(X, weights)
    rng = check_random_state(seed)
    return X[rng.choice(rows, min(n_centers, len(rows)), replace=False, p=mass / mass.sum())]


def kmeans_centers(X: FloatArray, weights: FloatArray, n_centers: int, seed: Seed) -> FloatArray:
    """Return the means of k-means clusters, or the distinct rows if there are no more."""
    from sklearn.cluster import KMeans  # slow to import, and few networks need it

    rows, mass = merge_rows(X, weights)
    if n_centers >= len(rows):
        return X[rows]
    return KMeans(n_centers, random_state=seed).fit(X[rows], sample_weight=mass).cluster_centers_


def ols_select(gram: FloatArray, cross: FloatArray, n_centers: int, penalty: float) -> IntArray:
    """Choose candidates one at a time, each the one that lowers the ridge error most.

    This is orthogonal least squares (Chen et al.). Orthogonalising the candidates against
    a chosen one is a step of a Cholesky factorisation of their Gram matrix, so every
    candidate's gain follows from one vector update, with no refit.
    """
    n_centers = min(n_centers, len(gram))
    penalty = max(penalty, 1e-12 * float(gram.diagonal().max()), 1e-300)
    norms, cross = gram.diagonal() + penalty, cross.copy()
    factor = np.zeros((n_centers, len(gram)))
    free, chosen = np.arange(len(gram)), np.empty(n_centers, dtype=np.intp)
    for step in range(n_centers):
        best = chosen[step] = free[first_max((cross[free] ** 2).sum(axis=1) / norms[free])]
        free, length = free[free != best], np.sqrt(norms[best])
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / length
        cross -= np.outer(factor[step], cross[best] / length)
        norms = np.maximum(norms - factor[step] ** 2, penalty)
    return chosen


CENTERS: dict[str, Callable[..., Nodes]] = {
    "slmp": partition_rule,
    "kmeans": partial(unsupervised_rule, kmeans_centers),
    "random": partial(unsupervised_rule, random_centers),
    "ols": ols_rule,
}
