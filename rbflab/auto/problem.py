"""One table's learning problem, and the search for the views in which its networks work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rbflab.auto.additive import TREND, TREND_FREEDOM, Terms, additive_terms
from rbflab.auto.encoding import Encoding
from rbflab.auto.exact import PEAKED, SMOOTH, Prior
from rbflab.auto.linear import CrossFit, cross_fit, learn_terms
from rbflab.auto.metric import Batch, Freedom, learn_metric, single_precision
from rbflab.auto.rows import Rows
from rbflab.auto.views import View, ramp_view, value_view, whitened
from rbflab.core.arrays import FloatArray, IntArray
from rbflab.core.threads import Workers

MAX_RAMPS, MAX_COORDINATES = 16, 500
# Past this many coordinates, a full matrix costs more than it can learn.
MAX_MIXED = 300
# Up to here a node on every row is no slower than the networks for long tables.
EXACT_ROWS = 2000
# Rows on which the variances and metrics are learnt, and the networks are judged.
STUDY_ROWS = 30_000
SAMPLE_ROWS = 6000
# The additive and global networks have too few weights to gain from more rows than this.
GLOBAL_ROWS = 300_000
# Steps of the search for a metric. Classes tell less than numbers, and need fewer.
CLASS_STEPS, LEAST_STEPS, MOST_STEPS = 12, 15, 40
BATCH_ROWS, ROWS_A_COLUMN = 500, 14


@dataclass(frozen=True)
class Recipe:
    """How one network sees the table, and how far its metric may move from there."""

    start: str
    shape: float
    freedom: Freedom
    seed: int


RECIPES = (
    Recipe("ramps", PEAKED, Freedom(0.4, coordinate=0.6), seed=0),
    Recipe("whitened", SMOOTH, Freedom(0.3, mixing=0.3), seed=1),
    Recipe("values", SMOOTH, Freedom(0.3), seed=2),
)
# On a small table of classes, plain values add little to the other views and the logistic part.
CLASS_RECIPES = RECIPES[:2]


@dataclass(frozen=True)
class Problem:
    """Encoded rows, their additive terms, and each row's class if they have one.

    A long table also has the fit of those terms, ``base``, on which its networks build.
    """

    rows: Rows
    encoding: Encoding
    terms: Terms
    labels: IntArray | None
    base: CrossFit | None = None

    @classmethod
    def of(cls, rows: Rows, encoding: Encoding, labels: IntArray | None, workers: Workers) -> Self:
        study = rows[:STUDY_ROWS]
        # Curves with the two or three knots that a small table would get are all corners. Below
        # ten rows, more knots would let a broken line pass for the truth.
        n_rows = max(len(rows), 256) if len(rows) >= 10 else len(rows)
        terms = additive_terms(rows.X[sample_rows(rows.X)], *encoding.additive, n_rows)
        terms = learn_terms(terms, study, workers)
        base = cross_fit(terms, rows[:GLOBAL_ROWS], workers) if len(rows) > EXACT_ROWS else None
        return cls(rows, encoding, terms, labels, base)

    @property
    def check(self) -> Rows:
        """The rows for which every network gives a held-out output."""
        return self.rows[:STUDY_ROWS]

    @cached_property
    def radial_terms(self) -> Terms:
        """The terms beside radial nodes: with a spread of one, for a `Prior` to scale."""
        spread = float(self.terms(self.rows.X[:500]).var(axis=0).sum()) or 1.0
        factor = np.where(self.terms.family == TREND, TREND_FREEDOM, 1) / spread
        return replace(self.terms, variances=self.terms.variances * factor)

    @cached_property
    def sample(self) -> IntArray:
        """The rows from which the views are learnt."""
        return sample_rows(self.rows.X, SAMPLE_ROWS)

    @cached_property
    def sample_terms(self) -> FloatArray:
        """The sample's `radial_terms`, centred, in single precision."""
        design = self.radial_terms(self.rows.X[self.sample]).astype(np.float32)
        return design - design.mean(axis=0)

    @cached_property
    def exact_terms(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The first rows' centred `radial_terms`, their products, and their mean."""
        design = self.radial_terms(self.rows.X[:EXACT_ROWS])
        design -= (mean := design.mean(axis=0))
        return design, design @ design.T, mean

    def refine(self, view: View, batches: Sequence[Batch], recipe: Recipe) -> tuple[View, Prior]:
        """Learn a metric on batches of points; return the new view and the prior."""
        groups = np.unique(self.encoding.groups[view.source], return_inverse=True)[1]
        freedom = recipe.freedom if len(groups) <= MAX_MIXED else replace(recipe.freedom, mixing=0)
        scale, matrix, prior = learn_metric(batches, len(self.rows), groups, freedom, recipe.shape)
        return view.then(scale, matrix), prior

    def learn_view(self, recipe: Recipe) -> tuple[View, Prior]:
        """Return the coordinates in which a network measures distance, and its prior."""
        chosen, n, n_measured = self.sample, len(self.rows), len(self.encoding.center)
        seen = self.rows.X[chosen, : len(self.encoding.groups)]
        if recipe.start == "ramps":
            # Fewer ramps keep the coordinates of a wide or very long table affordable.
            room = min(MAX_COORDINATES, 8 * 10**7 // n) // max(n_measured, 1)
            most = MAX_RAMPS if n <= 5000 else MAX_RAMPS // 2
            view = ramp_view(seen, n_measured, int(np.clip(room, 2, most)))
        else:
            view = value_view(seen, n_measured)
        if recipe.start == "whitened" and len(view.source) <= MAX_MIXED:
            view = whitened(view, seen, 0 * chosen if self.labels is None else self.labels[chosen])
        n_steps = np.clip(n // 100, LEAST_STEPS if self.labels is None else CLASS_STEPS, MOST_STEPS)
        # It takes more rows to find what acts together among many columns, or if few rows count.
        n_columns, w = int(self.encoding.groups.max()) + 1, self.rows.weights
        needed = max(ROWS_A_COLUMN * n_columns, 300) * float(np.mean(w**2) / w.mean() ** 2)
        most = int(np.clip(min(n // 4, needed), 300, BATCH_ROWS))
        return self.search(view, recipe, np.clip(n // 2, 128, most), n_steps)

    def search(self, view: View, recipe: Recipe, size: int, n_steps: int) -> tuple[View, Prior]:
        """`refine` a view on random batches of that size."""
        study, rng = self.rows[self.sample], np.random.default_rng(recipe.seed)
        points = single_precision(replace(study, X=view(study.X)))
        picks = (rng.permutation(len(points))[:size] for _ in range(n_steps))
        return self.refine(view, [(points[k], self.sample_terms[k]) for k in picks], recipe)


def sample_rows(features: FloatArray, most: int = 20_000) -> IntArray:
    """Return the first rows, and the extremes, so that a feature that seldom varies is not lost."""
    most = min(len(features), int(np.clip(2**21 // (features.shape[1] + 1), 3000, most)))
    return np.unique(np.r_[np.arange(most), features.argmin(axis=0), features.argmax(axis=0)])
