"""The automatic classifier on long tables: ``python -m benchmarks.large [real|noisy|million]``."""

import sys

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.timing import best_time, show, timed
from rbflab import AutoRBFClassifier, load_dataset
from rbflab.study.datasets import LARGE
from rbflab.study.scaling import measure_all, noisy_table


def models():
    return {
        "Automatic": AutoRBFClassifier(progress=False),
        "`SVC(C=10)`": make_pipeline(StandardScaler(), SVC(C=10, cache_size=2000)),
        "Forest": RandomForestClassifier(random_state=0, n_jobs=-1),
        "Boosting": HistGradientBoostingClassifier(random_state=0),
    }


def row(model, X, y, X_test, y_test):
    fit = timed(lambda: model.fit(X, y))[1]
    predict = best_time(lambda: model.predict(X_test))
    accuracy = 100 * model.score(X_test, y_test)
    return {"Accuracy": f"{accuracy:.2f}", "Fit (s)": f"{fit:.1f}", "Predict (s)": f"{predict:.3f}"}


def real():
    """The three large bundled sets, with their customary training rows."""
    for data in map(load_dataset, LARGE):
        X, y, n = data.X.to_numpy(float), data.y.to_numpy(str), data.n_train
        for name, model in models().items():
            yield {"Set": data.name, "Model": name} | row(model, X[:n], y[:n], X[n:], y[n:])


def noisy():
    """100,000 noisy rows, against one fit of a default SVC."""
    table, chosen = noisy_table(100_000, 20), models()
    chosen["`SVC()`"] = chosen.pop("`SVC(C=10)`").set_params(svc__C=1)
    del chosen["Forest"]
    for name, model in chosen.items():
        yield {"Model": name} | row(model, *table)


def million():
    """Time and peak memory of the whole process, from 100,000 to 1,000,000 rows."""
    return measure_all(models(), [("Automatic", n_rows, 20) for n_rows in (100_000, 1_000_000)])


if __name__ == "__main__":
    for part in (real, million, noisy):
        if part.__name__ in (sys.argv[1:] or [part.__name__]):
            show(pd.DataFrame(part()).round(2), part.__doc__)
