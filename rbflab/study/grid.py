"""The paper's network at every setting of a factorial design, with the common work done once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rbflab.core.arrays import FloatArray, IntArray, first_max, varying_columns
from rbflab.core.basis import at_half_width
from rbflab.core.errors import InputError, suggest
from rbflab.core.parameters import ARRAY, COUNT, POSITIVE, check_parameters, function_name
from rbflab.core.ridge import Moments
from rbflab.core.sample import Sample
from rbflab.lab.hidden import build_layer, layer_trend
from rbflab.lab.rbf import RBFClassifier
from rbflab.lab.scores import Relative, class_scores, relative
from rbflab.study.experiment import run_experiment
from rbflab.study.readings import READINGS, nearest_code

# The study's names for three of the estimator's parameters.
ALIASES = {"n_iter": "iterations", "width_scale": "sigma"}
# With any of these set, the weights or the scores are more than one ridge solve.
NOT_SHARED = "refine", "tol", "class_weight", "fit_intercept"
# Halving a width is quicker than `exp`, but multiplies the rounding by four.
MOST_HALVINGS = 6
# For each setting of sigma, alpha and iterations: its nodes, and the classes under each reading.
Results = Iterator[tuple[int, IntArray]]


@dataclass(frozen=True)
class Grid:
    """Stands for an ``RBFClassifier(n_iter=, width_scale=, alpha=)`` at each combination.

    Pass it to ``run_experiment`` as the models. ``others`` maps any further parameter to its
    levels, each under a label. One hidden layer and one set of distances serve all the sigmas,
    and one Gram matrix all the penalties, unless a setting such as ``refine`` forbids it.
    """

    iterations: Sequence[int] = (25, 50, 75, 100, 300)
    sigmas: Sequence[float] = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
    alphas: Sequence[Any] = (1e-3,)
    readings: Sequence[str] = ("per_class",)
    others: Mapping[str, Mapping[Any, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rules = {
            "iterations": (COUNT.holds, "whole numbers from 1 up"),
            "sigmas": (POSITIVE.holds, "positive numbers"),
            "alphas": (lambda v: POSITIVE.holds(v) or v == "loo", "positive numbers or 'loo'"),
            "readings": (READINGS.__contains__, f"some of {list(READINGS)}"),
        }
        for name, (holds, wanted) in rules.items():
            levels = getattr(self, name)
            if not (len(levels) and all(map(holds, levels)) and len(set(levels)) == len(levels)):
                raise InputError(f"{name} is {levels}. Give {wanted}, each once.")
        for name, levels in self.others.items():
            for value in levels.values():
                check_parameters(RBFClassifier(**{name: value}), RBFClassifier._allowed)

    def __call__(
        self, X: FloatArray, y: IntArray, X_test: FloatArray
    ) -> Iterator[tuple[dict[str, Any], IntArray]]:
        """Yield each fit's settings and its predictions for the test rows."""
        classes = np.unique(y)
        for labels in product(*self.others.values()):
            chosen = dict(zip(self.others, labels, strict=True))
            values = {name: self.others[name][label] for name, label in chosen.items()}
            settings = dict(vars(RBFClassifier(**values)))
            shared = settings["solver"] == "rls" and "loo" not in self.alphas
            shared &= str(settings["centers"]) != "ols" and not any(map(settings.get, NOT_SHARED))
            results = (self._together if shared else self._one_by_one)(settings, X, y, X_test)
            cells = product(self.sigmas, self.alphas, self.iterations)
            for (sigma, alpha, k), (nodes, winners) in zip(cells, results, strict=True):
                columns = {"iterations": k, "sigma": sigma, "alpha": alpha, **chosen}
                for reading, predicted in zip(self.readings, classes[winners], strict=True):
                    yield {**columns, "reading": reading, "nodes": nodes}, predicted

    def _read(self, best: IntArray, outputs: FloatArray) -> IntArray:
        """Return the classes under each reading, on an axis before that of the test rows."""
        winners = [
            best if reading == "per_class" else nearest_code(outputs, reading == "centred")
            for reading in self.readings
        ]
        return np.stack(winners, axis=-2)

    def _one_by_one(self, settings: dict, X: FloatArray, y: IntArray, X_test: Any) -> Results:
        for sigma, alpha, k in product(self.sigmas, self.alphas, self.iterations):
            model = RBFClassifier(**settings | {"width_scale": sigma, "alpha": alpha, "n_iter": k})
            best = np.searchsorted(model.fit(X, y).classes_, model.predict(X_test))
            outputs = model.activations(X_test) @ model.coef_.T + model.intercept_
            yield len(model.centers_), self._read(best, outputs)

    def _together(self, settings: dict, X: FloatArray, y: IntArray, X_test: Any) -> Results:
        varying = varying_columns(X)
        used = varying | (ARRAY.holds(settings["centers"]) or not varying.any())
        targets, ones = (y[:, None] == np.unique(y)).astype(float), np.ones(len(y))
        base = build_layer(settings, Sample(X, targets, ones), y, varying, used)[1]
        X, X_test = X[:, used], X_test[:, used]
        to_train, to_test = base.squared(X), base.squared(X_test)
        penalties = [alpha / k for alpha, k in product(self.alphas, self.iterations)]
        winners: dict[float, IntArray] = {}
        # The last sigma's activations, and the nodes that had a weight.
        seen: Relative = to_test, ones
        design, live, n_halvings = to_train, ones > 0, 0
        for sigma in sorted(self.sigmas, reverse=True):
            layer = replace(base, widths=sigma * base.widths)
            halved = layer.basis == "gaussian" and 2 * sigma == min(winners, default=0)
            n_halvings = (n_halvings + 1) % (MOST_HALVINGS + 1) if halved else 0
            design = at_half_width(design) if n_halvings else layer.design(X, to_train)
            trend = layer_trend(layer, len(X))
            solved = Moments.of(design, targets, ones).solve_each(penalties, bool(trend), trend)
            coef, bias = (np.hstack(parts) for parts in zip(*solved, strict=True))
            was_live, live = live, coef.any(axis=1)
            if n_halvings and np.array_equal(live, was_live):
                seen = at_half_width(seen[0]), 4 * seen[1]
            else:
                given = layer.design(X_test, to_test) if layer.degree > 0 else None
                seen = relative(layer, to_test, coef, given)
            # With the classes first in memory, the maxima over them run along whole rows.
            flat = np.ascontiguousarray(class_scores(seen, coef, bias).T)
            scores = flat.reshape(len(penalties), -1, len(X_test)).transpose(0, 2, 1)
            winners[sigma] = self._read(first_max(scores), scores * np.exp(seen[1])[:, None])
        return ((len(base.widths), found) for sigma in self.sigmas for found in winners[sigma])


def run_factorial(
    datasets: Sequence[Any],
    factors: Mapping[str, Sequence[Any]],
    parts: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit the paper's network at every combination of the factors' levels; return a row per fit.

    A factor is ``iterations``, ``sigma`` (a multiple of the width), ``normalization``,
    ``reading`` or any parameter of ``RBFClassifier``. What is no factor keeps the paper's value,
    on standardised features. A level may be a function, or the name of one in ``parts``.
    ``options`` go to ``run_experiment``.
    """
    known = [*ALIASES.values(), "normalization", "reading", *RBFClassifier._allowed]
    levels: dict[str, dict[Any, Any]] = {}
    for given, values in factors.items():
        if given not in known:
            raise InputError(f"Unknown factor {given!r}. {suggest(given, known)}")
        if (name := ALIASES.get(given, given)) in levels:
            raise InputError(f"{given} and {name} are the same factor. Keep one.")
        labels = [_label(value) for value in values]
        if not labels or len(set(labels)) < len(labels):
            raise InputError(
                f"The levels of {given} are {labels}. Give some, each of its own name."
            )
        parts_of = [(parts or {}).get(v, v) if isinstance(v, str) else v for v in values]
        levels[name] = dict(zip(labels, parts_of, strict=True))
    usual = {"iterations": 25, "sigma": 1.0, "alpha": 1e-3, "reading": "per_class"}
    own: list[Any] = [list(levels.pop(name, [value])) for name, value in usual.items()]
    normalizations = list(levels.pop("normalization", ["zscore"]))
    levels.setdefault("random_state", {options.get("seed", 0): options.get("seed", 0)})
    grid = Grid(own[0], own[1], own[2], own[3], levels)
    runs = run_experiment(datasets, grid, normalizations=normalizations, **options)
    return runs.rename(columns={name: given for given, name in ALIASES.items() if given in factors})


def _label(level: Any) -> Any:
    """Return a level as it stands in the table of runs, where None would count as missing."""
    if callable(level):
        return function_name(level)
    return level if np.isscalar(level) else str(level)
