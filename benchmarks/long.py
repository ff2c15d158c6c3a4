"""The automatic networks beside CatBoost and LightGBM, on long tables.

``python -m benchmarks.long [NAME...]``. Skill is the share of a constant's log loss or squared
error that a model removes, times 100. Fits are timed beside CatBoost's, predictions beside those of
scikit-learn's histogram boosting, and saved models are weighed against LightGBM's.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn import ensemble
from tqdm import tqdm

from benchmarks import long_suite
from benchmarks.timing import best_time, show, timed
from rbflab import AutoRBFClassifier, AutoRBFRegressor, save


def automatic(X, y):
    model = (AutoRBFRegressor if y.dtype.kind == "f" else AutoRBFClassifier)(progress=False)
    return model.fit(X, y), lambda rows: rows


def default_catboost(X, y):
    text = [name for name in X if X[name].dtype.kind == "O"]

    def prepare(rows):
        return rows.assign(**{name: rows[name].astype(object).fillna("") for name in text})

    kind = catboost.CatBoostRegressor if y.dtype.kind == "f" else catboost.CatBoostClassifier
    model = kind(cat_features=text, verbose=0, allow_writing_files=False)
    return model.fit(prepare(X), y), prepare


def stopped_lightgbm(X, y):
    """Stop on a seventh of the training rows, then fit that many trees to all of them."""

    def prepare(rows):
        return rows.set_axis([f"c{j}" for j in range(rows.shape[1])], axis=1)

    kind = lightgbm.LGBMRegressor if y.dtype.kind == "f" else lightgbm.LGBMClassifier
    model = kind(n_estimators=3000, learning_rate=0.05, verbose=-1, n_jobs=-1)
    X, check = prepare(X), np.arange(len(y)) % 7 == 0
    if y.dtype.kind != "f":
        check &= np.isin(y, y[~check])
    stop = [lightgbm.early_stopping(50, verbose=False)]
    model.fit(X[~check], y[~check], eval_set=[(X[check], y[check])], callbacks=stop)
    return model.set_params(n_estimators=model.best_iteration_).fit(X, y), prepare


def histogram_boosting(X, y):
    many = [name for name in X if X[name].dtype == "category" and X[name].nunique() > 255]

    def prepare(rows):
        return rows.assign(**{name: rows[name].cat.codes for name in many})

    kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
    model = getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0)
    return model.fit(prepare(X), y), prepare


MODELS = {
    "Automatic": automatic,
    "CatBoost": default_catboost,
    "LightGBM": stopped_lightgbm,
    "Boosting": histogram_boosting,
}
PEERS = {"seconds": "CatBoost", "predict (s)": "Boosting", "file (MB)": "LightGBM"}


def skill(model, y, X_test, y_test):
    if y.dtype.kind == "f":
        errors = (model.predict(X_test) - y_test) ** 2
        return 100 * (1 - errors.mean() / ((y.mean() - y_test) ** 2).mean())
    # A class that training never saw has no probability under any model, and is left out.
    truth = y_test[:, None] == model.classes_
    shares = (y[:, None] == model.classes_).mean(axis=0)
    loss = -np.log(model.predict_proba(X_test)[truth].clip(1e-15)).sum()
    return 100 * (1 - loss / -(truth @ np.log(shares)).sum())


def megabytes(model, label):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        if label == "Automatic":
            save(model, path)
        elif label == "LightGBM":
            model.booster_.save_model(path)
        return path.stat().st_size / 1e6 if path.exists() else np.nan


def run(name, label):
    X, y, X_test, y_test = long_suite.split(name)
    (model, prepare), seconds = timed(lambda: MODELS[label](X, y))
    X_test = prepare(X_test)
    row = {"set": name, "rows": len(y), "model": label, "seconds": seconds}
    row |= {"predict (s)": best_time(lambda: model.predict(X_test))}
    return row | {"file (MB)": megabytes(model, label), "skill": skill(model, y, X_test, y_test)}


def costs(table):
    """Yield a row for each cost, with the ratios of ours to the peer's."""
    for cost, peer in PEERS.items():
        ours, theirs = table[cost]["Automatic"], table[cost][peer]
        ratio = ours / theirs
        row = {"Cost": cost, "Ours, total": ours.sum(), "Peer": peer, "Its total": theirs.sum()}
        row |= {"Median ratio": ratio.median(), "Worst": ratio.max(), "On": ratio.idxmax()}
        yield row | {"Tables lost": (ratio > 1).sum()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = sys.argv[1:] or list(long_suite.TABLES)
    runs = pd.DataFrame([run(name, m) for name in tqdm(names, disable=None) for m in MODELS])
    table = runs.pivot(index="set", columns="model", values=["skill", *PEERS])
    show(table["skill"].round(1).join(table["seconds"].round(1).add_suffix(" (s)")))
    show(pd.DataFrame(costs(table)).round(2), "Costs")
    task = np.where(table.index.isin(long_suite.REGRESSION), "regression", "classification")
    aside = table.index.isin(long_suite.SET_ASIDE)
    for title, chosen in {"All tables": slice(None), "Set aside": aside}.items():
        show(
            table["skill"][chosen].groupby(task[chosen]).mean().rename_axis("task").round(2), title
        )
