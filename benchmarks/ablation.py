"""What each part of the automatic networks is worth: ``python -m benchmarks.ablation [GROUP...]``.

Each variant takes one part away. The sets that were set aside are not used.
"""

import sys
import warnings
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks import long, long_suite, simulators, suite
from benchmarks.timing import show
from rbflab import auto
from rbflab.auto import additive, blend, members, metric, odds, problem, training
from rbflab.auto.problem import RECIPES
from rbflab.study.parallel import run_tasks

LONG = ["adult", "law", "marketing", "phoneme", "airfare", "assets", "grid"]
NOTHING = np.arange(0)


def no_terms(features, columns, levels, n_rows):
    return additive.additive_terms(features, NOTHING, [], n_rows)


def no_logistic(terms, rows, labels, code, n):
    return None, 0 * code[0], 0 * code[labels[:n]]


def untempered(*arguments, evidence=metric.evidence):
    return replace(evidence(*arguments), excess=1.0)


def no_global(problem, base, view, prior, n_nodes, workers):
    return members.Fit(None, base.coef[-1], base.held_out(problem.check, workers))


def recipes(change):
    return [(blend, name, change(getattr(problem, name))) for name in ("RECIPES", "CLASS_RECIPES")]


def without(start):
    return recipes(lambda found: [recipe for recipe in found if recipe.start != start])


# Each variant's changes, and the groups of tables that it can affect.
VARIANTS = {
    "Complete": ([], "classes numbers long simulators"),
    "No additive part": (
        [(problem, "additive_terms", no_terms)],
        "classes numbers long simulators",
    ),
    "No logistic part": ([(odds, "fit_logistic", no_logistic)], "classes long"),
    "No network on ramps": (without("ramps"), "classes numbers"),
    "No whitened network": (without("whitened"), "classes numbers"),
    "No network on plain values": (without("values"), "numbers"),
    "A network on plain values too": ([(blend, "CLASS_RECIPES", RECIPES)], "classes"),
    "No metric": (
        recipes(lambda found: [replace(r, freedom=metric.Freedom()) for r in found]),
        "classes numbers",
    ),
    "No discount for heavy tails": ([(metric, "evidence", untempered)], "classes"),
    "No logarithm of the target": (
        [(training, "suits_a_log", lambda y: False)],
        "numbers simulators",
    ),
    "No precise network": ([(blend, "PRECISE_ERROR", [0] * 4)], "numbers simulators"),
    "No global networks": ([(auto.long, "fit_global", no_global)], "long"),
    "No local networks": ([(auto.long, "LOCAL_GAIN", 9)], "long"),
}


def skill(X, y, X_test, y_test):
    return long.skill(long.automatic(X, y)[0], y, X_test, y_test)


def measure(group, name):
    """Return a function that fits the present variant, and gives its skill or its log error."""
    if group == "simulators":
        f, d = simulators.on_cube(name), len(simulators.BOXES[name])
        return lambda: np.mean(
            [np.log(simulators.error(f, d, k * d, "Automatic")["error"]) for k in (10, 30)]
        )
    if group == "long":
        tables = [long_suite.split(name)]
    else:
        X, y = suite.load(name)
        tables = [(X.iloc[a], y[a], X.iloc[b], y[b]) for a, b in suite.splits(len(y))[:2]]
    return lambda: np.mean([skill(*table) for table in tables])


def run(task):
    warnings.simplefilter("ignore")
    score, rows = measure(*task), []
    for variant, (changes, groups) in VARIANTS.items():
        if task[0] in groups:
            with ExitStack() as stack:
                for change in changes:
                    stack.enter_context(patch.object(*change))
                rows.append({"Variant": variant, "group": task[0], "score": score()})
    return rows


if __name__ == "__main__":
    groups = dict(zip(["classes", "numbers"], suite.TASKS.values(), strict=True))
    groups |= {"long": LONG, "simulators": simulators.IN_VIEW}
    tasks = [
        (g, name)
        for g in sys.argv[1:] or groups
        for name in groups[g]
        if name not in suite.SET_ASIDE
    ]
    runs = pd.DataFrame([row for rows in run_tasks(run, tasks) for row in rows])
    table = runs.pivot_table("score", "Variant", "group", sort=False)
    if "simulators" in table:
        table["simulators"] = np.exp(table["simulators"]).map("{:.4f}".format, na_action="ignore")
    show(table.round(2), "Mean skill, and for simulators the geometric mean of the error")
