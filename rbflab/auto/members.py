"""What a network of the blend is, and how those with a node on every row are fitted."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np

from rbflab.auto.exact import Nodes, Prior, solve_quickly
from rbflab.auto.patches import Patches
from rbflab.auto.precise import climb, even_scale
from rbflab.auto.problem import EXACT_ROWS, Problem
from rbflab.auto.views import View
from rbflab.core.arrays import FloatArray
from rbflab.core.threads import Workers

# The rows and steps of each stage of the precise search, and log likelihoods that count as equal.
CLIMBS = (250, 80), (1000, 15)
TIE = 1.0
# From here a step of that search is long enough for threads.
HEAVY_ROWS = 150
BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Member:
    """A network and the view in which it works."""

    view: View
    network: Nodes | Patches

    @property
    def block_rows(self) -> int:
        """How many rows to predict at once. Many local networks need many to each serve several."""
        n_cells = len(self.network.anchors) if isinstance(self.network, Patches) else 0
        return min(max(128 * n_cells, BLOCK_ROWS), 64 * BLOCK_ROWS)

    def __call__(self, features: FloatArray) -> FloatArray:
        return self.network(self.view(features))


@dataclass(frozen=True)
class Fit:
    """Radial nodes, if any, with weights on the additive terms and a bias, in the last row.

    ``held_out`` has their summed output on the checked rows, each of which it had not seen.
    """

    member: Member | None
    additive: FloatArray
    held_out: FloatArray
    prior: Prior | None = None


def fit_exact(problem: Problem, view: View, prior: Prior) -> Fit:
    """Fit a node on each of the first rows, together with the additive terms."""
    rows, rest = problem.rows[:EXACT_ROWS], problem.check.X[EXACT_ROWS:]
    design, products, mean = problem.exact_terms
    nodes, outputs = solve_quickly(replace(rows, X=view(rows.X)), prior, products)
    weights = prior.additive * (design.T @ nodes.coef)
    units = problem.radial_terms.deviations / problem.terms.deviations
    member, additive = Member(view, nodes), np.vstack([weights * units[:, None], -mean @ weights])
    if len(rest):
        beyond = member(rest) + problem.terms.curves(additive[:-1])(rest) + additive[-1]
        outputs = np.vstack([outputs, beyond])
    return Fit(member, additive, outputs, prior)


def fit_precise(problem: Problem, view: View, prior: Prior, rival: float, workers: Workers) -> Fit:
    """Fit an exact network at the top of its likelihood.

    The search starts from a rough network's ``view`` and ``prior``, and again as an interpolator
    with one width. It moves on to more rows only if it has halved the ``rival`` loss.
    """
    rough = replace(prior, shape=5.0, noise=prior.noise / 10, additive=prior.additive / 10)
    interpolating = replace(prior, shape=100.0, noise=1e-6, additive=1e-8)
    even = even_scale(view(problem.check.X))
    starts = [(np.full(len(even), 0.7), rough), (even, interpolating)]
    for size, n_steps in CLIMBS:
        rows = problem.rows[:size]
        design = problem.radial_terms(rows.X)
        design -= design.mean(axis=0)
        search = partial(climb, replace(rows, X=view(rows.X)), design @ design.T, n_steps=n_steps)
        found = workers.map(search, starts, "searches", heavy=len(rows) >= HEAVY_ROWS)
        ends = sorted(found, key=itemgetter(0))
        # A few rows cannot tell noise from detail by the likelihood. Then held-out error decides.
        tied = [end[1:] for end in ends if end[0] < ends[0][0] + TIE]
        fits = [
            (fit_exact(problem, view.then(scale), prior), scale, prior)
            for scale, prior in tied[: 1 + (len(rows) < size)]
        ]
        fit, scale, prior = min(fits, key=lambda found: problem.check.loss(found[0].held_out))
        starts = [(scale, prior)]
        if size >= len(problem.rows) or problem.check.loss(fit.held_out) > rival / 2:
            break
    return fit
