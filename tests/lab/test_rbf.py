import pickle

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_iris, make_classification, make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rbflab import LatticeClassifier, RBFClassifier, RBFRegressor, load, load_dataset, save
from rbflab.lab.boxes import majorities
from tests import literal

X, y = load_iris(return_X_y=True)


def outputs(model, X):
    return model.activations(X) @ model.coef_.T + model.intercept_


def test_defaults_equal_the_papers_steps():
    centers, sigma = literal.hidden_layer(X, y)
    design = literal.activations(X, centers, sigma)
    weights, losses = literal.rls(design, np.eye(3)[y])
    model = RBFClassifier(tol=0.0).fit(X, y)
    np.testing.assert_allclose(model.widths_, np.full(len(centers), sigma))
    np.testing.assert_allclose(outputs(model, X), design @ weights, atol=1e-6)
    np.testing.assert_allclose(model.loss_curve_, losses, rtol=1e-7)
    np.testing.assert_array_equal(model.predict(X), (design @ weights).argmax(axis=1))


def test_tol_stops_at_the_first_pass_below_it():
    curve = RBFClassifier(alpha=1.0, tol=0.0).fit(X, y).loss_curve_
    stopped = RBFClassifier(alpha=1.0, tol=curve[3:5].mean()).fit(X, y)
    assert stopped.n_iter_ == len(stopped.loss_curve_) == 5
    np.testing.assert_allclose(stopped.coef_, RBFClassifier(alpha=1.0, n_iter=5).fit(X, y).coef_)
    assert not hasattr(stopped.set_params(tol=None).fit(X, y), "loss_curve_")


@pytest.mark.parametrize("merge", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_lattice_equals_the_literal_one_on_data_full_of_ties(seed, merge):
    rng = np.random.default_rng(seed)
    train, test = rng.integers(0, 9, (60, 3)), rng.integers(-3, 12, (200, 3))
    labels = (train[:, 0] + rng.integers(0, 4, 60)) // 4
    model = LatticeClassifier(merge=merge).fit(train, labels)
    rows = np.vstack([train, test])
    np.testing.assert_array_equal(model.predict(rows), literal.lattice_predict(train, labels, rows))


@pytest.mark.parametrize("n_test", [3, 300])
@pytest.mark.parametrize("units", [[1, 1, 1], [1e-3, 1, 1e3]])
def test_lattice_equals_the_literal_one_across_scales_and_far_away(units, n_test):
    rng = np.random.default_rng(0)
    train, labels = rng.normal(size=(80, 3)) * units, rng.integers(3, size=80)
    rows = rng.standard_cauchy((n_test, 3)) * units
    predicted = LatticeClassifier().fit(train, labels).predict(rows)
    np.testing.assert_array_equal(predicted, literal.lattice_predict(train, labels, rows))


@pytest.mark.parametrize("n_features", [1, 2, 5, 30])
@pytest.mark.parametrize("kind", ["normal", "heavy tails", "lopsided", "whole numbers"])
def test_a_large_lattice_equals_trying_every_box(kind, n_features):
    rng = np.random.default_rng(n_features)
    shape = 2100, n_features
    rows = {
        "normal": rng.normal(size=shape),
        "heavy tails": rng.standard_cauchy(shape),
        "lopsided": rng.normal(size=shape) * np.logspace(-3, 3, n_features),
        "whole numbers": rng.integers(4 + 3000 // n_features**5, size=shape) * 1.0,
    }[kind]
    model = LatticeClassifier(margin=0.5).fit(rows[:1000], rng.integers(4, size=1000))
    assert model.n_dendrites_ > 256  # enough for several groups of boxes
    boxes, expected = model.dendrites_, []
    for x, code in zip(rows[900:], boxes.root.codes(rows[900:]), strict=True):
        response = np.minimum(x - model.lower_, model.upper_ - x).min(axis=1)
        tied = response >= response.max() - boxes.tolerance
        holds = (response >= -boxes.tolerance) & ((boxes.low <= code) & (code < boxes.high)).all(1)
        expected.append(model.box_classes_[holds if holds.any() else tied].min())
    np.testing.assert_array_equal(model.predict(rows[900:]), expected)
    assert model.predict(rows[-1:]) == expected[-1]


@pytest.mark.parametrize("Model", [RBFClassifier, RBFRegressor, LatticeClassifier])
def test_arrays_that_need_no_conversion_equal_lists(Model):
    rows = np.asfortranarray(X[::-1])
    model = Model().fit(rows, y[::-1])
    converted = Model().fit(rows.tolist(), y[::-1].tolist())
    np.testing.assert_allclose(model.predict(rows), converted.predict(rows.tolist()), atol=1e-7)
    np.testing.assert_array_equal(rows, X[::-1])
    with pytest.raises(ValueError, match="3 features"):
        model.predict(X[:, :3])


def test_a_cell_takes_its_commonest_class_and_in_a_tie_the_first():
    rng = np.random.default_rng(0)
    cell, labels = rng.permutation(200) % 40, rng.integers(5, size=200)
    expected = [np.bincount(labels[cell == k]).argmax() for k in range(40)]
    assert majorities(cell, labels).tolist() == expected


def test_dendrites_merge_into_the_largest_boxes():
    corners = np.indices((2, 2, 2)).reshape(3, -1).T
    assert LatticeClassifier(merge=False).fit(corners, corners[:, 0]).n_dendrites_ == 8
    model = LatticeClassifier().fit(corners, corners[:, 0])
    np.testing.assert_allclose(model.lower_, [[-0.1, -0.1, -0.1], [0.5, -0.1, -0.1]])
    np.testing.assert_allclose(model.upper_, [[0.5, 1.1, 1.1], [1.1, 1.1, 1.1]])


@pytest.mark.parametrize("name", ["iris", "heart", "breast_cancer", "ionosphere", "liver"])
@pytest.mark.parametrize(
    "model", [LatticeClassifier(), RBFClassifier(), RBFClassifier(width_scale=1 / 8)], ids=str
)
def test_rounding_noise_changes_no_prediction(name, model):
    data = load_dataset(name)
    X, y = data.X.to_numpy(float), data.y.to_numpy()
    noisy = X * (1 + 1e-15 * np.random.default_rng(0).uniform(-1, 1, X.shape))
    plain = model.fit(X[::3], y[::3]).predict(X)
    np.testing.assert_array_equal(model.fit(noisy[::3], y[::3]).predict(noisy), plain)


@pytest.mark.parametrize(
    ("model", "grid"),
    [(RBFClassifier(), {"width_scale": [1, 4]}), (LatticeClassifier(), {"margin": [0, 0.2]})],
)
def test_grid_search_over_a_pipeline(model, grid):
    pipeline = make_pipeline(StandardScaler(), model)
    grid = {f"{pipeline.steps[1][0]}__{name}": values for name, values in grid.items()}
    assert GridSearchCV(pipeline, grid).fit(X, y).best_score_ > 0.85


@pytest.mark.parametrize("solver", ["rls", "lms"])
@pytest.mark.parametrize("width", ["haykin", "median", "cell", "neighbors", "covariance", 1.0])
@pytest.mark.parametrize("centers", ["slmp", "kmeans", "random", "ols"])
def test_every_part_works_with_every_other(centers, width, solver):
    model = RBFClassifier(centers, n_centers=12, width=width, solver=solver, n_iter=100)
    model.fit(X[::2], y[::2])
    assert model.centers_.shape == (12, 4)
    assert model.score(X[1::2], y[1::2]) > 0.85
    np.testing.assert_array_equal(model.predict(X), outputs(model, X).argmax(axis=1))


def test_kmeans_centres_are_a_fixed_point_and_random_ones_are_rows():
    centers = RBFClassifier("kmeans", n_centers=3).fit(X, y).centers_
    np.testing.assert_allclose(KMeans(3, init=centers).fit(X).cluster_centers_, centers)
    drawn = RBFClassifier("random").fit(X, y).centers_
    assert len(set(map(tuple, drawn)) & set(map(tuple, X))) == len(literal.partition(X, y))


@pytest.mark.parametrize("solver", [{"alpha": 1e-9}, {"solver": "lms", "learning_rate": 0.1}])
def test_xor_has_its_known_solution(solver):
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = RBFRegressor(corners[1:3], width=0.5**0.5, n_iter=3000, **solver)
    model.fit(corners, [0, 1, 1, 0])
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [2.503, 2.503, -1.841], 1e-3)


def test_divergence_names_the_learning_rate():
    with pytest.raises(ValueError, match=r"diverged.*learning_rate=5"):
        RBFClassifier(solver="lms", learning_rate=5).fit(X, y)


@pytest.mark.parametrize("refine", ["gradient", "lm"])
def test_refinement_helps_a_small_network_on_new_rows(refine):
    X, y = make_friedman1(600, noise=1, random_state=0)
    plain, refined = (
        RBFRegressor(n_centers=5, refine=method).fit(X[:300], y[:300]).score(X[300:], y[300:])
        for method in (None, refine)
    )
    assert refined > plain + 0.1


def test_regressor_defaults_against_a_linear_model():
    def lead(X, y):
        return np.mean(
            cross_val_score(RBFRegressor(), X, y) - cross_val_score(LinearRegression(), X, y)
        )

    assert lead(*load_diabetes(return_X_y=True)) > -0.02
    assert lead(*make_friedman1(400, noise=1, random_state=0)) > 0.05


@pytest.mark.parametrize("Model", [RBFClassifier, RBFRegressor])
def test_a_hundred_chunks_equal_one_fit(Model):
    X, y = make_classification(3000, 5, random_state=0)
    X[:30, 4] = 0  # constant in the first chunk alone
    stream = Model()
    for rows in np.split(np.arange(3000), 100):
        stream.partial_fit(X[rows], y[rows])
    whole = Model(stream.centers_, width=stream.widths_, alpha=stream.alpha_).fit(X, y)
    np.testing.assert_allclose(outputs(stream, X), outputs(whole, X), atol=1e-6)


def test_zero_rows_through_partial_fit():
    stream = RBFClassifier().partial_fit(X, y)
    for _ in range(80):
        stream.partial_fit(np.zeros((100, 4)), np.zeros(100, int))
    whole = RBFClassifier(stream.centers_, width=stream.widths_[0])
    whole.fit(np.r_[X, np.zeros((8000, 4))], np.r_[y, np.zeros(8000, int)])
    np.testing.assert_allclose(stream.coef_, whole.coef_, atol=1e-6)


def test_a_new_class_is_refused_and_loses_nothing():
    stream = RBFClassifier().partial_fit(X[:100], y[:100])
    before = stream.coef_.copy()
    with pytest.raises(ValueError, match="class 2 is new"):
        stream.partial_fit(X, y)
    np.testing.assert_array_equal(stream.coef_, before)


def test_balanced_weights_raise_the_small_class_recall():
    rng = np.random.default_rng(0)
    y = np.tile(np.r_[np.zeros(190, int), np.ones(10, int)], 6)
    X = rng.normal(size=(1200, 2)) + y[:, None]
    plain, balanced = (
        recall_score(y[200:], model.fit(X[:200], y[:200]).predict(X[200:]))
        for model in (RBFClassifier(n_centers=8, class_weight=w) for w in (None, "balanced"))
    )
    assert balanced > plain + 0.2


def test_probabilities_are_nearly_as_good_as_the_best_temperature():
    X, y = make_classification(3000, 6, flip_y=0.1, random_state=0)
    model = RBFClassifier().fit(X[:500], y[:500])
    scores = model.decision_function(X[500:])
    best = min(log_loss(y[500:], 0.5 + np.tanh(scores / t) / 2) for t in np.geomspace(0.5, 99, 30))
    assert log_loss(y[500:], model.predict_proba(X[500:])) < best + 0.05


def test_probabilities_put_off_until_asked_for_are_the_same_everywhere(tmp_path):
    X, y = make_classification(600, 8, flip_y=0.1, random_state=0)

    def fitted():
        rows = X.copy()
        model = RBFClassifier().fit(rows, y)
        rows[:] = 0  # The caller's array is the caller's to reuse.
        assert callable(model.calibration_.losses)
        return model

    asked = fitted()
    expected = asked.predict_proba(X)
    assert asked.temperature_ == RBFClassifier().fit(X, y).temperature_ != 1
    save(asked, tmp_path / "asked")
    save(fitted(), tmp_path / "unasked")
    assert (tmp_path / "asked").read_bytes() == (tmp_path / "unasked").read_bytes()
    pickled = pickle.loads(pickle.dumps(fitted()))
    assert not callable(pickled.calibration_.losses)
    for model in load(tmp_path / "unasked"), pickled, fitted().set_params(solver="lms"):
        np.testing.assert_array_equal(model.predict_proba(X), expected)
    streams = [model.partial_fit(X[:50] + 1, y[:50]) for model in (asked, fitted())]
    np.testing.assert_array_equal(*(model.calibration_.settled() for model in streams))


def test_far_from_every_centre_the_nearest_decides():
    model = RBFClassifier().fit([[0.0], [1], [10], [11]], [0, 0, 1, 1])
    assert not model.activations([[1e4]]).any()
    assert model.predict([[-1e4], [1e4]]).tolist() == [0, 1]


def test_too_many_centres_are_refused():
    X = np.random.default_rng(0).normal(size=(300_000, 30))
    with pytest.raises(ValueError, match=r"n_centers.*AutoRBFClassifier"):
        RBFClassifier().fit(X, X[:, 0] > X[:, 1])


@pytest.mark.parametrize("Model", [RBFClassifier, RBFRegressor, LatticeClassifier])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_missing_value_is_located(Model, value, word):
    frame = load_iris(as_frame=True).data
    frame.iloc[7, 2] = value
    with pytest.raises(ValueError, match=f"{word} in row 7.*petal length"):
        Model().fit(frame, y)
