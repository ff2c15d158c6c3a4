"""The automatic network: a few networks that see the table differently, and their blend."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from rbflab.auto.additive import Curves
from rbflab.auto.choice import blend_loss, choose
from rbflab.auto.linear import cross_fit
from rbflab.auto.long import fit_long
from rbflab.auto.members import BLOCK_ROWS, Fit, Member, fit_exact, fit_precise
from rbflab.auto.problem import CLASS_RECIPES, EXACT_ROWS, RECIPES, Problem
from rbflab.core.arrays import FloatArray, row_blocks
from rbflab.core.threads import Workers

# The precise network is tried where the others leave less of the variance than this, by rows.
PRECISE_ROWS, PRECISE_ERROR = (40, 60, 300, 1000), (2.0, 0.15, 0.15, 0.03)
# With less than this share of their error, it is not pulled towards the others.
ALONE = 0.5


@dataclass(frozen=True)
class Blend:
    """A weighted mean of networks, plus their additive parts summed into one, and a constant."""

    members: list[Member]
    weights: FloatArray
    constant: FloatArray
    curves: Curves | None = None

    @property
    def n_nodes(self) -> int:
        """The radial nodes, counting each knot of the additive part as one."""
        knots = 0 if self.curves is None else len(self.curves.values)
        return knots + sum(len(member.network.coef) for member in self.members)

    def __call__(self, features: FloatArray, workers: Workers) -> FloatArray:
        outputs = np.tile(self.constant, (len(features), 1))
        parts: list[Any] = [*self.members, *[self.curves] * (self.curves is not None)]
        sizes = [*(member.block_rows for member in self.members), BLOCK_ROWS]
        tasks = [
            (k, rows) for k in range(len(parts)) for rows in row_blocks(len(features), 1, sizes[k])
        ]
        found = workers.map(lambda task: parts[task[0]](features[task[1]]), tasks, "rows")
        weights = [*self.weights, 1.0]
        for (k, rows), part in zip(tasks, found, strict=True):
            outputs[rows] += weights[k] * part
        return outputs


def fit_all(problem: Problem, workers: Workers) -> list[Fit]:
    """Return the candidates for the blend."""
    rows, check = problem.rows, problem.check
    seen = rows.X[:, : len(problem.encoding.groups)]
    if not np.ptp(seen, axis=0).any() or not np.ptp(rows.targets, axis=0).any():
        base = cross_fit(problem.terms, rows, workers)
        return [Fit(None, base.coef[-1], base.held_out(check, workers))]
    views = cache(problem.learn_view)
    if problem.base is None:
        recipes = RECIPES if problem.labels is None else CLASS_RECIPES
        fits = list(workers.map(lambda v: fit_exact(problem, *views(v)), recipes, "networks"))
    else:
        fits = fit_long(problem, problem.base, views, workers)
    rival = blend_loss(fits, check)
    worth_trying = rival / rows.targets.shape[1] < np.interp(len(rows), PRECISE_ROWS, PRECISE_ERROR)
    # Its nodes on the first rows of a long table would vouch for the rest of their groups.
    leaks = rows.groups is not None and len(rows) > EXACT_ROWS
    if problem.labels is not None or leaks or not worth_trying:
        return fits
    view, prior = views(RECIPES[-1])
    precise = fit_precise(problem, view, prior, rival, workers)
    return [precise] if check.loss(precise.held_out) < ALONE * rival else [*fits, precise]


def fit_blend(problem: Problem, workers: Workers) -> tuple[Blend, FloatArray, Fit | None]:
    """Return the blend, its held-out outputs on the checked rows, and its best radial network."""
    fits, check = fit_all(problem, workers), problem.check
    best = min(
        (fit for fit in fits if fit.member), key=lambda f: check.loss(f.held_out), default=None
    )
    fits, weights, outputs = choose(fits, check)
    additive = np.tensordot(weights, [fit.additive for fit in fits], 1)
    radial = [fit.member is not None for fit in fits]
    networks = [fit.member for fit in fits if fit.member]
    curves = problem.terms.curves(additive[:-1])
    return Blend(networks, weights[radial], additive[-1], curves), outputs, best
