"""Free text as measurements: what a ridge regression on its words says of the targets."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from rbflab.auto.encoding import MAX_LEVEL_MEANS
from rbflab.auto.rows import Rows
from rbflab.core.arrays import FloatArray

MAX_WORDS = 20_000
PENALTIES = 0.1, 1.0, 10.0
# Chinese, Japanese and Thai have no spaces, so each character counts as a word. `\w` alone would
# cut the words of Indian scripts at every vowel sign.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
TOKEN = rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+"


def counter(**options: object) -> CountVectorizer:
    return CountVectorizer(token_pattern=TOKEN, ngram_range=(1, 2), binary=True, **options)


@dataclass(frozen=True)
class Words:
    """Words and pairs of words, each with its rarity (IDF) and its weight for each score."""

    vocabulary: list[str]
    rarity: FloatArray
    coef: FloatArray

    @cached_property
    def _counter(self) -> CountVectorizer:
        return counter(vocabulary=self.vocabulary)

    def __call__(self, texts: NDArray) -> FloatArray:
        return weighted(self._counter.transform(texts), self.rarity) @ self.coef


def weighted(counts: sparse.csr_matrix, rarity: FloatArray) -> sparse.csr_matrix:
    return normalize(counts.multiply(rarity).tocsr())


def fit_words(texts: NDArray, rows: Rows) -> tuple[Words, FloatArray]:
    """Return the scorer, and each row's scores from a fit to the other folds."""
    targets = rows.targets[:, :MAX_LEVEL_MEANS]
    # The two made-up rows keep the vocabulary from being empty.
    reader = counter(min_df=2, max_features=MAX_WORDS)
    counts = reader.fit_transform([*texts, "_", "_"])[:-2]
    rarity = np.log((1 + len(texts)) / (1 + counts.getnnz(axis=0))) + 1
    design, targets = weighted(counts, rarity), targets - np.average(targets, 0, rows.weights)

    def fit(alpha: float, kept: NDArray) -> FloatArray:
        ridge = Ridge(alpha, fit_intercept=False, solver="sparse_cg")
        ridge.fit(design[kept], targets[kept], rows.weights[kept])
        return ridge.coef_.reshape(targets.shape[1], -1).T

    def scores(alpha: float, fold: int) -> FloatArray:
        held = rows.folds == fold
        return design[held] @ fit(alpha, ~held if not held.all() else held)

    first = targets[rows.folds == 0]
    alpha = min(PENALTIES, key=lambda alpha: ((scores(alpha, 0) - first) ** 2).sum())
    held_out = np.empty_like(targets)
    for fold in np.unique(rows.folds).tolist():
        held_out[rows.folds == fold] = scores(alpha, fold)
    coef = fit(alpha, np.arange(len(rows)))
    return Words(reader.get_feature_names_out().tolist(), rarity, coef), held_out
