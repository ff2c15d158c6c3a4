"""How well one table's target can be predicted: cross-validation, scores and warnings."""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from statsmodels.stats.proportion import proportion_confint

from rbflab.common import bundled
from rbflab.io.commands import read_for_report
from rbflab.io.tables import Problem
from rbflab.study.datasets import CATALOGUE
from rbflab.study.parallel import run_tasks

OURS, CONSTANT = "Automatic RBF", "Constant"
N_FOLDS, N_RESAMPLES = 5, 1000
LEAK_SKILL, LEAK_ROWS = 95.0, 5000


@dataclass
class Validation:
    """Every row's held-out output under each model."""

    truth: np.ndarray  # class numbers, or the target
    classes: pd.Index | None
    outputs: dict[str, np.ndarray]  # probabilities, or predictions

    def predictions(self, model: str = OURS) -> np.ndarray:
        """Return a model's class numbers or values."""
        output = self.outputs[model]
        return output if self.classes is None else output.argmax(axis=1)

    def losses(self, model: str) -> np.ndarray:
        """Return each row's squared error, or 1 where its class is wrong."""
        errors = self.predictions(model) - self.truth
        return errors**2 if self.classes is None else 1.0 * (errors != 0)


def load_problem(data: str, target: str, task: str) -> Problem:
    """Read a user's file, or a bundled set by its name."""
    path = next(bundled("data").glob(f"{data}.csv*")) if data in CATALOGUE else data
    return read_for_report(path, target, task)


def standard_models(classify: bool, n_rows: int, seed: int) -> dict[str, Any]:
    """Return a linear model, boosted trees and a constant, none tuned on the held-out rows."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False)
    encode = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=levels
    )
    trees = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    leaf = int(np.clip(n_rows // 20, 1, 20))  # the default of 20 cannot split a small table
    boosting = trees(
        min_samples_leaf=leaf, l2_regularization=1, early_stopping=False, random_state=seed
    )
    linear = LogisticRegression(max_iter=300) if classify else RidgeCV(np.logspace(-3, 4, 8))
    return {
        "Logistic regression" if classify else "Ridge regression": make_pipeline(encode, linear),
        "Gradient boosting": make_pipeline(encode, boosting),
        CONSTANT: DummyClassifier() if classify else DummyRegressor(),
    }


def cross_validate(problem: Problem, fitted: Any, seed: int = 0, n_jobs: int = -1) -> Validation:
    """Predict each row by models that never saw it. ``fitted`` tells which columns are used."""
    truth, classes = _encode_target(problem)
    folds = _folds(truth, classes is not None, N_FOLDS, seed)
    used = (fitted.describe_columns()["kind"] != "ignored").to_numpy()
    plain = _plain(problem.X.loc[:, used] if used.any() else problem.X)
    peers = standard_models(classes is not None, len(truth), seed)
    models = {OURS: (type(fitted)(n_jobs=1, progress=False), problem.X)}
    models |= {name: (model, plain) for name, model in peers.items()}
    tasks = [(model, X, folds == k) for model, X in models.values() for k in range(N_FOLDS)]
    parts = run_tasks(partial(_held_out, truth), tasks, n_jobs)
    back = np.argsort(np.argsort(folds, kind="stable"))
    outputs = {
        name: np.concatenate(parts[N_FOLDS * i : N_FOLDS * (i + 1)])[back]
        for i, name in enumerate(models)
    }
    return Validation(truth, classes, outputs)


def _encode_target(problem: Problem) -> tuple[np.ndarray, pd.Index | None]:
    if problem.task == "regression":
        return problem.y.to_numpy(), None
    classes = pd.Index(problem.y.unique()).sort_values()
    classes = classes[np.argsort(pd.to_numeric(classes, errors="coerce"), kind="stable")]
    return classes.get_indexer(problem.y), classes


def _folds(truth: np.ndarray, classify: bool, n_folds: int, seed: int) -> np.ndarray:
    """Deal shuffled rows into folds, class by class; unlike StratifiedKFold, for any class size."""
    order = np.random.default_rng(seed).permutation(len(truth))
    if classify:
        order = order[np.argsort(truth[order], kind="stable")]
    return np.argsort(order) % n_folds


def _plain(X: pd.DataFrame) -> pd.DataFrame:
    """Return floats and text only: dates become days, and a missing category is a category."""

    def convert(column: pd.Series) -> pd.Series:
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return (
            column.astype(float)
            if column.dtype.kind in "biuf"
            else column.astype(object).fillna("")
        )

    return pd.DataFrame({name: convert(column) for name, column in X.items()})


def _held_out(truth: np.ndarray, task: tuple[Any, Any, np.ndarray]) -> np.ndarray:
    model, X, test = task
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", UserWarning)  # an empty column or a new level in a fold
        model = clone(model).fit(X[~test], truth[~test])
        if not hasattr(model, "predict_proba"):
            return model.predict(X[test])
        chances = np.zeros((test.sum(), truth.max() + 1))
        chances[:, model.classes_] = model.predict_proba(X[test])
    return chances


def scores(result: Validation, seed: int = 0) -> pd.DataFrame:
    """Return each model's accuracy or R2, in percent, and our lead over it, with 95% intervals.

    The intervals resample rows, and so leave out the luck of the training folds. Accuracy
    itself gets Wilson's interval, which keeps its width when no row is wrong.
    """
    losses = np.array([result.losses(model) for model in result.outputs])
    n = len(result.truth)

    def score(rows: np.ndarray) -> np.ndarray:
        spread = result.truth[rows].var() if result.classes is None else 1.0
        errors = losses @ np.bincount(rows, minlength=n) / n
        return (100 * (1 - errors / spread)).round(6)  # equal models must tie

    rng = np.random.default_rng(seed)
    resamples = (rng.integers(n, size=n) for _ in range(N_RESAMPLES))
    draws = np.array([score(rows) for rows in resamples if np.ptp(result.truth[rows])])
    table = pd.DataFrame(index=pd.Index(result.outputs, name="model"))
    table["score"] = score(np.arange(n))
    table["ci_low"], table["ci_high"] = np.percentile(draws, [2.5, 97.5], axis=0)
    if result.classes is None:
        table["RMSE"] = np.sqrt(losses.mean(axis=1))
        table["MAE"] = np.sqrt(losses).mean(axis=1)
    else:
        table["ci_low"], table["ci_high"] = _wilson(n - losses.sum(axis=1), n)
        wrong = pd.DataFrame(losses.T).groupby(result.truth).mean()
        table["balanced accuracy"] = 100 * (1 - wrong.mean().to_numpy())
        chances = [output[np.arange(n), result.truth] for output in result.outputs.values()]
        table["log loss"] = -np.log(np.clip(chances, 1e-15, 1)).mean(axis=1)
    table["lead"] = table["score"].iloc[0] - table["score"]
    table["lead_low"], table["lead_high"] = np.percentile(draws[:, :1] - draws, [2.5, 97.5], axis=0)
    return table


def _wilson(count: Any, n: Any) -> tuple[np.ndarray, np.ndarray]:
    low, high = proportion_confint(count, n, method="wilson")
    return 100 * low, 100 * high


def conclusions(table: pd.DataFrame, metric: str) -> list[str]:
    """Return the score, and each comparison by whether its interval excludes zero."""
    ours = table.loc[OURS]
    sentences = [
        f"On held-out rows, the automatic RBF network's {metric} is {ours.score:z.1f}% "
        f"(95% interval {ours.ci_low:.1f} to {ours.ci_high:.1f})."
    ]
    verdicts = np.select(
        [table["lead_low"] > 0, table["lead_high"] < 0],
        ["is better than", "is worse than"],
        "cannot be told apart from",
    )
    pairs = list(zip(verdicts, table.index, table["score"], strict=True))[1:]
    phrases = [f"{verdict} {name.lower()} ({score:z.1f}%)" for verdict, name, score in pairs]
    sentences.append(f"It {'; it '.join(phrases).replace('constant', 'a constant guess')}.")
    if table.loc[CONSTANT, "lead_low"] <= 0:
        sentences.append(f"Warning: its {metric} is not clearly above that of a constant guess.")
    return sentences


def calibration(result: Validation) -> pd.DataFrame:
    """Return predicted against observed, with a 95% interval, in up to ten groups of equal size.

    Predicted is the target's value or, in percent, the probability of the second of two classes
    or of the chosen one among more.
    """
    predicted, observed = result.outputs[OURS], result.truth
    if result.classes is not None:
        chosen = 1 if len(result.classes) == 2 else result.predictions()
        predicted, observed = 100 * predicted[np.arange(len(observed)), chosen], observed == chosen
    n_groups = int(np.clip(len(observed) // 30, 2, 10))
    group = np.argsort(np.argsort(predicted, kind="stable")) * n_groups // len(observed)
    groups = pd.DataFrame({"predicted": predicted, "observed": observed}).groupby(group)
    table = groups.mean().assign(rows=groups.size())
    if result.classes is None:
        error = pd.Series(observed - predicted).groupby(group).sem()
        margin = stats.t.ppf(0.975, table["rows"] - 1) * error
        return table.assign(ci_low=table["observed"] - margin, ci_high=table["observed"] + margin)
    low, high = _wilson(groups["observed"].sum(), table["rows"])
    return table.assign(observed=100 * table["observed"], ci_low=low, ci_high=high)


def confusion(result: Validation, most: int = 20) -> pd.DataFrame:
    """Count rows by true and predicted class; beyond ``most`` classes, the rarest are pooled."""
    assert result.classes is not None
    counts = np.bincount(result.truth)
    shown = np.sort(np.argsort(-counts, kind="stable")[: most - (len(counts) > most)])
    place = np.full(len(counts), len(shown))
    place[shown] = np.arange(len(shown))
    names = [*result.classes[shown], *["(others)"] * (len(counts) > most)]
    matrix = confusion_matrix(place[result.truth], place[result.predictions()])
    return pd.DataFrame(matrix, pd.Index(names, name="true class"), names)


def by_class(result: Validation) -> pd.DataFrame:
    """Return each class's size, recall and precision; a class never predicted has no precision."""
    precision, recall, _, rows = precision_recall_fscore_support(
        result.truth, result.predictions(), zero_division=np.nan
    )
    table = {"rows": rows, "recall (%)": 100 * recall, "precision (%)": 100 * precision}
    return pd.DataFrame(table, pd.Index(result.classes, name="class"))


def residual_quantiles(result: Validation) -> pd.DataFrame:
    """Return one row of percentiles of the true value minus the prediction."""
    levels = [0, 5, 25, 50, 75, 95, 100]
    values = np.percentile(result.truth - result.predictions(), levels)
    return pd.DataFrame([values], columns=[f"{level}%" for level in levels])


def describe(problem: Problem, fitted: Any) -> pd.DataFrame:
    """Return how each column was read, and how the fitted model treats it."""

    def facts(column: pd.Series) -> list[Any]:
        kind = {"M": "date", "b": "true/false", "i": "number", "f": "number"}.get(
            column.dtype.kind, "text"
        )
        if kind in ("date", "number") and column.notna().any():
            form = "%Y-%m-%d" if kind == "date" else ".10g"
            values = f"{column.min():{form}} to {column.max():{form}}"
        else:
            common = column.value_counts().index
            values = ", ".join([str(v)[:30] for v in common[:4]] + ["..."] * (len(common) > 4))
        return [kind, column.isna().sum(), column.nunique(), values]

    names = ["read as", "missing", "distinct", "values"]
    rows = [facts(column) for _, column in problem.X.items()]
    table = pd.DataFrame(rows, problem.X.columns.rename("column"), names)
    use = fitted.describe_columns().fillna("")
    table["used as"] = [
        f"{k} ({n})" if n else k for k, n in zip(use["kind"], use["note"], strict=True)
    ]
    return table


def skill_alone(problem: Problem, seed: int = 0, n_jobs: int = -1) -> pd.Series:
    """Return how much of a constant's held-out error, in percent, each column removes alone."""
    truth, classes = _encode_target(problem)
    truth = stats.rankdata(truth) if classes is None else truth  # or a few outliers hide a leak
    rows = np.random.default_rng(seed).permutation(len(truth))[:LEAK_ROWS]
    columns = [
        column.to_numpy() if column.dtype == float else pd.factorize(column, sort=True)[0]
        for _, column in _plain(problem.X.iloc[rows]).items()
    ]
    errors = run_tasks(
        partial(_tree_error, truth[rows], classes is not None), [0 * rows, *columns], n_jobs
    )
    skill = 100 * (1 - np.array(errors[1:]) / errors[0]) if errors[0] else 0.0
    return pd.Series(skill, problem.X.columns).clip(lower=0)


def _tree_error(truth: np.ndarray, classify: bool, column: np.ndarray) -> float:
    # Ranks, because trees work in single precision, which merges timestamps.
    x = pd.Series(column).rank(method="dense").fillna(-len(column)).to_numpy()[:, None]
    folds, error = _folds(truth, classify, N_FOLDS, seed=0), 0.0
    tree = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(
        min_samples_leaf=1 + min(len(truth) // 100, 4), max_leaf_nodes=256, random_state=0
    )
    for test in (folds == k for k in range(N_FOLDS)):
        misses = tree.fit(x[~test], truth[~test]).predict(x[test]) - truth[test]
        error += np.count_nonzero(misses) if classify else misses @ misses
    return error


def column_warnings(problem: Problem, columns: pd.DataFrame, skill: pd.Series) -> list[str]:
    """Return a sentence for each thing that may make the scores look better than they are."""
    found = []
    for name, column in problem.X.items():
        use = columns.loc[name, "used as"]
        if "ID-like" in use or _is_identifier(column):
            action = "The models ignore it." if "ignored" in use else "If it is one, remove it."
            found.append(f"{name!r} looks like an ID: nearly every row has its own value. {action}")
        if skill[name] >= LEAK_SKILL and "ignored" not in use:
            found.append(
                f"{name!r} may leak the target: alone, it removes {skill[name]:.0f}% of a constant "
                "guess's error. If it is not known at the time of prediction, remove it."
            )
    used = problem.X.loc[:, ~columns["used as"].str.contains("ignored")]
    repeats = used.assign(**{str(problem.y.name): problem.y}).duplicated().sum()
    # In a table of a few coarse columns, rows repeat by chance.
    if repeats > 0.05 * len(used) and np.log1p(used.nunique()).sum() > 2 * np.log(len(used)):
        found.append(
            f"{repeats:,} rows repeat an earlier row. If they are copies, remove them: a row's "
            "copy among the training rows makes it too easy to predict."
        )
    if problem.task == "classification" and (rare := problem.y.value_counts() < N_FOLDS).any():
        found.append(
            f"{rare.sum()} of the classes, such as {rare.index[-1]!r}, cannot be learnt or scored "
            f"well, with fewer than {N_FOLDS} rows. Check for typing errors, or merge them."
        )
    return [f"Warning: {sentence}" for sentence in found]


def _is_identifier(column: pd.Series) -> bool:
    """Tell whether nearly all values differ, and are text or densely packed whole numbers."""
    dense = column.dtype.kind == "i" and int(column.max()) - int(column.min()) < 2 * len(column)
    return (dense or column.dtype.kind == "O") and column.nunique() > 0.95 * len(column)
