"""A whole fit, from a table's cells to everything that predicts."""

from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflab.auto.blend import Blend, fit_blend
from rbflab.auto.encoding import fit_encoding
from rbflab.auto.members import Fit
from rbflab.auto.odds import Odds, fit_odds, logistic_part
from rbflab.auto.problem import Problem
from rbflab.auto.rows import Rows, arrange
from rbflab.auto.target import Scale, coded_rows, size_of_errors, suits_a_log, wild_rows
from rbflab.auto.words import Words, fit_words
from rbflab.core.arrays import FloatArray, IntArray
from rbflab.core.folds import deal_folds
from rbflab.core.threads import Workers
from rbflab.tables.schema import Cells

PROBE_ROWS = 256
# A fall in `size_of_errors` that leaves about a fifth of the additive part's typical error.
NO_GUIDE = 5.0
# Where the additive part can hardly tell, the skew of the target speaks for its logarithm.
LOG_FAVOUR = 0.05

Posed = tuple[dict[int, Words], FloatArray, Problem]


@dataclass(frozen=True)
class Training:
    """Arranged rows, not yet encoded. ``source`` has each one's place in the user's table."""

    rows: Rows
    texts: dict[int, NDArray]
    source: IntArray
    kinds: NDArray
    order: IntArray

    @classmethod
    def of(
        cls,
        cells: Cells,
        kinds: NDArray,
        y: FloatArray,
        weights: FloatArray,
        groups: IntArray | None,
    ) -> Self:
        values = cells.values.copy() if cells.texts else cells.values
        for j, column in cells.texts.items():
            values[:, j] = pd.factorize(column, sort=True)[0]
        order, source, weights = arrange(values, y, weights, groups, kinds == "category")
        groups = None if groups is None else groups[source]
        units = np.arange(len(source)) if groups is None else groups
        folds = deal_folds(units, strata=y[source, 0] if y.dtype.kind == "i" else None)
        texts = {j: cells.texts[j][source] for j in order.tolist() if j in cells.texts}
        return cls(
            Rows(values[source], y[source], weights, folds, groups), texts, source, kinds, order
        )

    def __getitem__(self, rows: NDArray | slice) -> Self:
        texts = {j: column[rows] for j, column in self.texts.items()}
        return replace(self, rows=self.rows[rows], texts=texts, source=self.source[rows])


@dataclass(frozen=True)
class Trained:
    """The parts of a fit. ``probe`` holds a few raw rows, with the scores of their texts."""

    words: dict[int, Words]
    probe: FloatArray
    problem: Problem
    blend: Blend
    held_out: FloatArray
    best: Fit | None


def pose(
    training: Training, targets: FloatArray, labels: IntArray | None, workers: Workers
) -> Posed:
    """Encode the rows for these targets; return the first three parts of `Trained`."""
    rows, kinds, order = replace(training.rows, targets=targets), training.kinds, training.order
    words, raw = {}, rows.X
    for j, texts in training.texts.items():
        words[j], scores = fit_words(texts, rows)
        raw = np.hstack([raw, scores])
    scored = np.arange(len(kinds), raw.shape[1])
    order, kinds = (
        np.r_[order[kinds[order] != "text"], scored],
        np.append(kinds, ["number"] * len(scored)),
    )
    encoding, features = fit_encoding(replace(rows, X=raw), kinds, order)
    problem = Problem.of(replace(rows, X=features), encoding, labels, workers)
    return words, raw[:PROBE_ROWS].copy(), problem


def train_on_classes(
    training: Training, code: FloatArray, workers: Workers
) -> tuple[Trained, Odds]:
    """Fit the blend to the code of each row's class, and turn its outputs into odds."""
    labels = training.rows.targets[:, 0].astype(int)
    words, probe, problem = pose(training, code[labels], labels, workers)
    logistic = workers.meanwhile(partial(logistic_part, problem, labels, code))
    trained = Trained(words, probe, problem, *fit_blend(problem, workers))
    return trained, fit_odds(problem.rows, labels, code, trained.held_out, logistic())


def train_on_scale(training: Training, workers: Workers) -> tuple[Trained, Scale]:
    """Fit numeric targets as they are or as logarithms, whichever predicts them better.

    A long table takes the scale that suits its additive part, and tries the other only if the
    networks then leave next to no error, so that the additive part was no guide.
    """
    rows = training.rows

    def judged(problem: Problem, scale: Scale, held_out: FloatArray) -> tuple[float, Scale]:
        check = problem.check
        scale = scale.smeared(check.targets - held_out, check.weights)
        errors = scale.mean(held_out) - rows.targets[: len(check)]
        return size_of_errors(errors, check.weights), scale

    def posed(log: bool) -> tuple[Posed, Scale]:
        scale = Scale.of(rows.targets, log)
        return pose(training, scale.outputs(rows.targets), None, workers), scale

    def attempt(posed: Posed, scale: Scale) -> tuple[float, Trained, Scale]:
        trained = Trained(*posed, *fit_blend(posed[2], workers))
        size, scale = judged(trained.problem, scale, trained.held_out)
        return size, trained, scale

    def guess(posed: Posed, scale: Scale) -> float:
        problem = posed[2]
        if problem.base is None:
            return np.inf
        return judged(problem, scale, problem.base.held_out(problem.check, workers))[0]

    if not suits_a_log(rows.targets):
        return attempt(*posed(False))[1:]
    ways = list(workers.map(posed, [False, True], "scales"))
    guesses = [guess(*way) for way in ways]
    first = int(guesses[1] < guesses[0] + LOG_FAVOUR * rows.targets.shape[1])
    best = attempt(*ways[first])
    if guesses[first] - best[0] > NO_GUIDE * rows.targets.shape[1]:
        best = min(best, attempt(*ways[1 - first]), key=itemgetter(0))
    return best[1:]


def train_on_numbers(training: Training, workers: Workers) -> tuple[Trained, Scale, list[int]]:
    """Fit numeric targets, again without the wild ones if there are any; also return those rows."""
    left_out: list[int] = []
    wild = coded_rows(training.rows.targets)
    for _ in range(3):  # A wilder row can hide a wild one.
        left_out += training.source[wild].tolist()
        training = (
            training[np.delete(np.arange(len(training.rows)), wild)] if len(wild) else training
        )
        trained, scale = train_on_scale(training, workers)
        if not len(wild := wild_rows(trained.problem.rows.targets, trained.held_out)):
            break
    return trained, scale, sorted(left_out)
