import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import rbflab
from rbflab import RBFClassifier, RBFRegressor, load, save
from rbflab.common import InputError
from rbflab.io import saving
from tests.io.fixtures.make import ESTIMATORS, outputs, table

FIXTURES = Path(__file__).parent / "fixtures"
X, Y = table("Classifier", 60, seed=0)
CHILD = """
import sys, pandas as pd, rbflab
from tests.io.fixtures.make import outputs
for stem in sys.argv[1:]:
    outputs(rbflab.load(f"{stem}.rbf"), pd.read_parquet(f"{stem}.X")).to_parquet(f"{stem}.y")
"""


def test_predictions_are_bit_identical_in_a_new_process(tmp_path):
    cases = [(name, {}, 80) for name in ESTIMATORS] + [
        ("AutoRBFClassifier", {}, 6000),
        ("RBFClassifier", {"width": "covariance", "class_weight": {"low": 2}}, 80),
        ("RBFClassifier", {"centers": np.eye(2), "solver": "lms"}, 80),
        ("RBFRegressor", {"centers": "kmeans", "n_centers": 5, "refine": "lm"}, 80),
        ("RBFRegressor", {"centers": "random", "random_state": np.random.RandomState(1)}, 200),
    ]
    expected = {}
    for number, (name, parameters, n_rows) in enumerate(cases):
        model = getattr(rbflab, name)(**parameters).fit(*table(name, n_rows, seed=2))
        stem, (rows, _) = tmp_path / str(number), table(name, 50, seed=3)
        save(model, f"{stem}.rbf")
        rows.to_parquet(f"{stem}.X")
        expected[stem] = outputs(model, rows)
    subprocess.run([sys.executable, "-c", CHILD, *expected], check=True, cwd=FIXTURES.parents[2])
    for stem, results in expected.items():
        assert_frame_equal(pd.read_parquet(f"{stem}.y"), results, check_exact=True)


@pytest.mark.parametrize("version", range(1, saving.FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ESTIMATORS)
def test_files_of_every_release_still_open(version, name):
    model = load(FIXTURES / f"v{version}" / f"{name}.rbf")
    rows = rbflab.read_table(FIXTURES / f"v{version}" / f"{name}.csv")
    results = outputs(model, rows)
    assert type(model).__name__ == name
    # Another CPU rounds differently, in single precision for the automatic models.
    tolerance = 1e-4 if name.startswith("Auto") else 1e-8
    assert_frame_equal(results, rows[results.columns], rtol=0, atol=tolerance, check_dtype=False)


@pytest.mark.parametrize("labels", [Y == "low", (Y == "low") * 7, Y, Y.astype(object)])
def test_labels_and_parameters_keep_their_types(tmp_path, labels):
    model = RBFClassifier(class_weight={labels[0]: 2.0}, tol=np.float32(0.5)).fit(X, labels)
    save(model, tmp_path / "a")
    save(again := load(tmp_path / "a"), tmp_path / "b")
    assert repr(again.get_params()) == repr(model.get_params())
    assert repr(again.predict(X)) == repr(model.predict(X))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_learning_goes_on_after_loading(tmp_path):
    model = RBFRegressor().partial_fit(X[:30], X["a"][:30])
    save(model, tmp_path / "m")
    models = [m.partial_fit(X[30:], X["a"][30:]) for m in (model, load(tmp_path / "m"))]
    np.testing.assert_array_equal(models[0].predict(X), models[1].predict(X))


@pytest.mark.parametrize(
    ("model", "message"), [(RBFClassifier(), "not fitted"), (Ridge().fit(X, X["a"]), "a Ridge")]
)
def test_what_cannot_be_saved(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        save(model, tmp_path / "m")
    assert not list(tmp_path.iterdir())


@pytest.fixture
def saved(tmp_path):
    save(RBFClassifier(n_centers=3).fit(X, Y), tmp_path / "model.rbf")
    return tmp_path / "model.rbf"


def rewrite(path, member, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[member] = change(parts[member])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "version 2, newer.*Upgrade"),
        ({"format": "other"}, "not an rbflab model"),
        ({"model": [1]}, "not an rbflab model"),
        ({"model": {"class": "Ridge", "state": {"n_features_in_": 1}}}, "not an rbflab model"),
        ({"model": {"class": "RBFClassifier", "state": {}}}, "not an rbflab model"),
        (
            {"model": {"class": "RBFClassifier", "state": {"n_features_in_": 1, "predict": 1}}},
            "not an rbflab model",
        ),
    ],
)
def test_foreign_and_newer_headers(saved, change, message):
    rewrite(saved, "header.json", lambda text: json.dumps(json.loads(text) | change))
    with pytest.raises(InputError, match=f"model.rbf: .*{message}"):
        load(saved)


def test_a_pickled_array_is_refused(saved):
    np.save(stream := io.BytesIO(), np.array([{}], dtype=object))
    rewrite(saved, "0.npy", lambda _: stream.getvalue())
    with pytest.raises(InputError, match="not an rbflab model"):
        load(saved)


def test_damage_is_refused_or_harmless(saved):
    whole, expected = saved.read_bytes(), load(saved).predict_proba(X)
    for place in range(0, len(whole), 29):
        saved.write_bytes(whole[:place])
        with pytest.raises(InputError, match="truncated"):
            load(saved)
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x14]) + whole[place + 1 :])
        try:
            model = load(saved)
        except InputError:
            continue
        np.testing.assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_HEADER_BYTES"])
def test_oversized_models(saved, monkeypatch, limit):
    model = load(saved)
    monkeypatch.setattr(saving, limit, 100)
    with pytest.raises(InputError, match="over the limit of 100"):
        load(saved)
    with pytest.raises(InputError, match="too large"):
        save(model, saved)
