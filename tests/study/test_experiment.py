from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from rbflab import LatticeClassifier, RBFClassifier
from rbflab.core.errors import InputError
from rbflab.study import protocol
from rbflab.study.datasets import BENCHMARKS, Dataset, load_dataset, load_datasets
from rbflab.study.experiment import count_nodes, run_experiment, study_sets
from rbflab.study.grid import Grid
from rbflab.study.protocol import NORMALIZATIONS


def test_rows_equal_a_fit_by_hand():
    data = load_dataset("glass")
    train, test = protocol.split(data, run=1, seed=3)
    model = make_pipeline(StandardScaler(), SVC()).fit(data.X.iloc[train], data.y[train])
    pair = data.y[test], model.predict(data.X.iloc[test])
    for estimator, normalization in [(SVC(), "zscore"), (model, "table")]:
        options = {"n_runs": 2, "seed": 3, "normalizations": [normalization], "timed": True}
        row = run_experiment(["glass"], {"svm": estimator}, **options).iloc[1]
        assert row.accuracy == pytest.approx(100 * accuracy_score(*pair))
        assert row.balanced_accuracy == pytest.approx(100 * balanced_accuracy_score(*pair))
        assert (row.nodes, row.n_train, row.n_test) == (len(model[-1].support_), 109, 105)
        assert min(row.fit_seconds, row.predict_seconds) > 0


def test_nodes_are_counted_inside_searches():
    data = load_dataset("iris")
    search = GridSearchCV(RBFClassifier(), {"n_centers": [5]}, cv=2).fit(data.X, data.y)
    lattice = LatticeClassifier().fit(data.X, data.y)
    assert (count_nodes(search), count_nodes(lattice)) == (5, lattice.n_dendrites_)
    assert np.isnan(count_nodes(GaussianNB().fit(data.X, data.y)))


@pytest.mark.parametrize("models", [Grid(), {"unseeded": RandomForestClassifier(3)}])
@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_table(models):
    one, two = (run_experiment(["iris", "heart"], models, n_runs=3, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def flat_table():
    return Dataset("flat", pd.DataFrame({"x": np.ones(12)}), pd.Series([0, 1, 1] * 4), 6, "")


@pytest.mark.parametrize("name", [*BENCHMARKS, "flat"])
def test_grid_equals_the_estimators(name):
    data = [flat_table() if name == "flat" else load_dataset(name)]
    grid = Grid([25, 300], [3.0, *(2.0**k for k in range(-5, 4))], [1e-3, 0.1])
    models = {
        str((s, a, k)): RBFClassifier(width_scale=s, alpha=a, n_iter=k)
        for s, a, k in product(grid.sigmas, grid.alphas, grid.iterations)
    }
    options = {"n_runs": 1, "normalizations": NORMALIZATIONS, "n_jobs": 1}
    fast, slow = (run_experiment(data, m, **options) for m in (grid, models))
    settings = fast[["sigma", "alpha", "iterations"]].itertuples(index=False, name=None)
    assert list(map(str, settings)) == slow.pop("model").tolist()
    pd.testing.assert_frame_equal(fast[slow.columns], slow, check_exact=True)


@pytest.mark.parametrize("models", [Grid(), {"lattice": LatticeClassifier()}])
def test_rounding_noise_in_the_inputs_changes_no_accuracy(models):
    rng = np.random.default_rng(0)
    clean = load_datasets(BENCHMARKS)
    noisy = [replace(d, X=d.X * (1 + 1e-15 * rng.uniform(-1, 1, d.X.shape))) for d in clean]
    assert not any(a.X.equals(b.X) for a, b in zip(clean, noisy, strict=True))
    options = {"n_runs": 4, "normalizations": NORMALIZATIONS, "n_jobs": 1}
    tables = [run_experiment(sets, models, **options) for sets in (clean, noisy)]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_rows_left_out_are_reported():
    notes = []
    study_sets([load_dataset("satellite"), replace(flat_table(), notes=("Hm.",))], 0, notes.append)
    assert "3,000 of 6,435 rows" in notes[0]
    assert notes[1] == "flat: Hm."


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run_experiment(["iris"], Grid(), n_runs=0), "n_runs is 0"),
        (lambda: run_experiment(["iris"], Grid(), seed=-1), "seed is -1"),
        (lambda: Grid(sigmas=[0, 1]), "sigmas is"),
        (lambda: Grid(iterations=[25, 25]), "iterations is"),
        (lambda: Grid(alphas=[]), "alphas is"),
    ],
)
def test_bad_settings_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
