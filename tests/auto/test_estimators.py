import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1, make_moons
from sklearn.metrics import recall_score

from rbflab import AutoRBFClassifier, AutoRBFRegressor
from rbflab.auto import blend, logistic, long, members, problem, spanning, uncertainty
from rbflab.core import threads

X, y = make_friedman1(400, noise=0.5, random_state=0)


def held_out_score(model, X, y):
    half = len(y) // 2
    return model.fit(X[:half], y[:half]).score(X[half:], y[half:])


@pytest.mark.slow
def test_many_categories_are_learnt_and_useless_ones_do_not_leak():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 150, (3000, 2))
    target = rng.normal(size=150)[codes[:, 0]] + rng.normal(0, 0.3, 3000)
    frame = pd.DataFrame(codes).astype("category")
    assert held_out_score(AutoRBFRegressor(), frame, target) > 0.8
    assert held_out_score(AutoRBFRegressor(), frame[[0]], target) > 0.8
    assert held_out_score(AutoRBFRegressor(), frame[[1]], target) > -0.1


def test_a_few_rows_repeated_many_times():
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (4000, 2))
    labels = (bits[:, 0] ^ bits[:, 1]) ^ (rng.random(4000) < 0.2)
    probabilities = AutoRBFClassifier().fit(bits, labels).predict_proba([[0, 0], [0, 1]])
    np.testing.assert_allclose(probabilities[:, 1], [0.2, 0.8], atol=0.08)


def test_wild_outliers_in_the_features_cost_little():
    dirty = X.copy()
    dirty[:200:25, :5] = -1e12
    assert held_out_score(AutoRBFRegressor(), dirty, y) > 0.85


@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_the_units_of_a_column_change_nothing(factor):
    units = np.r_[factor, np.ones(9)]
    plain = AutoRBFRegressor().fit(X[:200], y[:200]).predict(X)
    np.testing.assert_allclose(
        AutoRBFRegressor().fit(X[:200] * units, y[:200]).predict(X * units), plain
    )


def test_copies_of_rows_do_not_make_it_learn_the_noise():
    plain = AutoRBFRegressor().fit(X, y).predict(X)
    np.testing.assert_allclose(AutoRBFRegressor().fit(X, y, np.full(400, 1e3)).predict(X), plain)
    np.testing.assert_allclose(AutoRBFRegressor().fit(np.r_[X, X], np.r_[y, y]).predict(X), plain)


def test_pure_noise_scores_like_a_constant():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(1000, 20)), rng.random(1000) < 0.3
    assert held_out_score(AutoRBFRegressor(), noise, rng.normal(size=1000)) > -0.05
    model = AutoRBFClassifier()
    assert held_out_score(model, noise, labels) > 1 - labels[500:].mean() - 0.02
    assert model.predict_proba(noise[500:])[:, 1].std() < 0.1


def test_probabilities_match_known_ones():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 5))
    truth = 1 / (1 + np.exp(1 - 2 * rows[:, 0] + rows[:, 1]))
    model = AutoRBFClassifier().fit(rows[:1000], rng.random(1000) < truth[:1000])
    assert np.abs(model.predict_proba(rows[1000:])[:, 1] - truth[1000:]).mean() < 0.05


def test_balanced_weights_raise_the_small_class_recall():
    labels = np.tile(np.arange(200) < 10, 11)
    rows = np.random.default_rng(0).normal(size=(2200, 2)) + labels[:, None]
    plain, balanced = (
        recall_score(labels[200:], model.fit(rows[:200], labels[:200]).predict(rows[200:]))
        for model in (AutoRBFClassifier(class_weight=w) for w in (None, "balanced"))
    )
    assert balanced > plain + 0.2


@pytest.fixture(params=["all rows checked", "some rows checked"])
def long_tables_start_early(request, monkeypatch):
    for module in blend, members, problem, uncertainty:
        monkeypatch.setattr(module, "EXACT_ROWS", 1000)
    monkeypatch.setattr(long, "MORE_NODES", 80)
    monkeypatch.setattr(long, "MOST_NODES", 100)
    if request.param == "some rows checked":
        for module, name in (
            (problem, "STUDY_ROWS"),
            (logistic, "STUDY_ROWS"),
            (long, "BOTH_ROWS"),
            (long, "PILOT_ROWS"),
            (problem, "GLOBAL_ROWS"),
            (spanning, "GLOBAL_ROWS"),
        ):
            monkeypatch.setattr(module, name, 1500)


@pytest.mark.slow
def test_a_long_table_gives_one_model_for_any_order_and_thread_count(long_tables_start_early):
    rows, labels = make_moons(5000, noise=0.2, random_state=0)
    first = AutoRBFClassifier(n_jobs=1).fit(rows[:2500], labels[:2500])
    second = AutoRBFClassifier(n_jobs=3).fit(rows[2499::-1], labels[2499::-1])
    np.testing.assert_array_equal(first.predict_proba(rows), second.predict_proba(rows))
    assert first.score(rows[2500:], labels[2500:]) > 0.96


@pytest.mark.slow
def test_local_networks_find_detail_that_the_global_one_misses(long_tables_start_early):
    rows = np.random.default_rng(0).uniform(size=(6000, 2))
    ripples = np.sin(50 * rows[:, 0]) * np.sin(50 * rows[:, 1])
    assert held_out_score(AutoRBFRegressor(), rows, ripples) > 0.9


def test_only_long_fits_in_a_terminal_show_progress(capsys, monkeypatch):
    rows, labels = make_classification(600, random_state=0)
    with monkeypatch.context() as terminal:
        terminal.setattr("sys.stderr.isatty", lambda: True)
        AutoRBFClassifier().fit(rows, labels)
    monkeypatch.setattr(threads, "QUIET_SECONDS", 0)
    AutoRBFClassifier().fit(rows, labels)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    AutoRBFClassifier(progress=False).fit(rows, labels)
    assert capsys.readouterr().err == ""
    AutoRBFClassifier().fit(rows, labels)
    assert "networks" in capsys.readouterr().err
