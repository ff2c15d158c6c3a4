"""Local networks for a long table: their own metric, a small trial, and then the fit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rbflab.auto.exact import Prior, solve_quickly
from rbflab.auto.members import Fit, Member
from rbflab.auto.metric import single_precision
from rbflab.auto.patches import CELL_ROWS, fit_patches, nearest_cells, neighborhoods
from rbflab.auto.problem import Problem, Recipe
from rbflab.auto.rows import Rows
from rbflab.auto.views import View
from rbflab.core.arrays import FloatArray, IntArray
from rbflab.core.threads import Workers

STEPS, TRIALS = 16, 12
PROBES, NEIGHBORS = 1000, 3


def neighbors_agree(view: View, rows: Rows, outputs: FloatArray) -> float:
    """Return the correlation of the largest errors with those of the nearest other rows."""
    points = view(rows.X, np.float32)
    errors = (rows.targets - outputs) * np.sqrt(rows.weights)[:, None]
    worst = np.argsort(-(errors**2).sum(axis=1), kind="stable")[:PROBES]
    near = nearest_cells(points[worst], points, NEIGHBORS + 1)[0]
    around = (errors[near] * (near != worst[:, None])[:, :, None]).sum(axis=1)
    size = np.linalg.norm(around) * np.linalg.norm(errors[worst])
    return float(np.vdot(around, errors[worst]) / (size + 1e-300))


@dataclass(frozen=True)
class Remainder:
    """The rows of a problem, with what the additive fit ``base`` leaves of their targets."""

    problem: Problem
    base: Fit
    rows: Rows

    @classmethod
    def of(cls, problem: Problem, base: Fit) -> Self:
        if problem.labels is not None:
            # Classes have their logistic part, and their sharp borders suit no broken line.
            base = Fit(None, 0 * base.additive, 0 * base.held_out)
        rows, weights = problem.rows, base.additive
        fitted = problem.terms.curves(weights[:-1])(rows.X) + weights[-1]
        # Held-out outputs where there are any: the others would make local networks look too good.
        fitted[: len(base.held_out)] = base.held_out
        return cls(problem, base, replace(rows, targets=rows.targets - fitted))

    def plan(self, recipe: Recipe, view: View, rival: FloatArray) -> tuple[float, View, Prior]:
        """Learn a metric again, around the rows on which the ``rival`` held-out outputs err.

        Returns, with it, the share of that error which a few local networks remove in a trial.
        """
        rival, rng = rival - self.base.held_out, np.random.default_rng(recipe.seed)
        check, points = self.rows[: len(rival)], view(self.rows.X, np.float32)
        odds = check.weights * ((check.targets - rival) ** 2).sum(axis=1) + 1e-30
        seeds = np.r_[rng.choice(len(check), STEPS, p=odds / odds.sum()), np.arange(TRIALS)]
        near = neighborhoods(points, seeds)
        parts = (single_precision(replace(self.rows[k], X=points[k])) for k in near[:STEPS])
        batches = [(part, np.zeros((len(part), 1), np.float32)) for part in parts]
        view, prior = self.problem.refine(view, batches, recipe)

        def trial(k: IntArray) -> FloatArray:
            inner = np.flatnonzero(k < len(check))[:CELL_ROWS]
            ordered, part = np.r_[np.delete(k, inner), k[inner]], check[k[inner]]
            patch = replace(self.rows[ordered], X=view(self.rows.X[ordered]))
            outputs = solve_quickly(patch, prior, None, len(k) - len(inner))[1]
            root = np.sqrt(part.weights)[:, None]
            return (np.array([outputs, part.targets]) - rival[k[inner]]) * root

        steps, errors = np.hstack([trial(k) for k in near[STEPS:]])
        sizes = float(np.vdot(steps, steps) * np.vdot(errors, errors)) + 1e-300
        return max(float(np.vdot(steps, errors)), 0.0) ** 2 / sizes, view, prior

    def pilot_loss(self, view: View, prior: Prior, n_rows: int, workers: Workers) -> float:
        """Return the held-out loss of local networks on the first rows alone."""
        rows = replace(self.rows[:n_rows], X=view(self.rows.X[:n_rows], np.float32))
        return rows.loss(fit_patches(rows, prior, len(rows), workers)[1])

    def fit(self, view: View, prior: Prior, workers: Workers) -> Fit:
        rows, held_out = replace(self.rows, X=view(self.rows.X, np.float32)), self.base.held_out
        patches, outputs = fit_patches(rows, prior, len(held_out), workers)
        return Fit(Member(view, patches), self.base.additive, held_out + outputs, prior)
