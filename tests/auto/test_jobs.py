"""The jobs for which people pick such a model, each with a known right answer."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import qmc
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from rbflab import AutoRBFClassifier, AutoRBFRegressor, InputError, load, save
from rbflab.auto import odds
from rbflab.auto.problem import EXACT_ROWS


def bumps(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.cos(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 3 + rng.normal(0, 0.1, n)


def claims(n, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 10))
    return X, rng.random(n) < expit(X[:, :4] @ [1, -1, 0.7, 0.5] - 5)


def test_a_rare_event_is_learnt_as_by_the_true_model():
    (X, y), (new, truth) = claims(3000, 0), claims(30_000, 1)
    ours, peer = (
        m.fit(X, y).predict_proba(new)[:, 1] for m in (AutoRBFClassifier(), LogisticRegression())
    )
    assert roc_auc_score(truth, ours) > roc_auc_score(truth, peer) - 0.01
    assert log_loss(truth, ours) < 1.03 * log_loss(truth, peer)


def test_class_weights_multiply_the_odds_and_nothing_else():
    X, y = claims(800, 2)
    plain, weighted = (
        AutoRBFClassifier(class_weight=w).fit(X, y).predict_proba(X) for w in (None, {True: 7})
    )
    np.testing.assert_allclose(weighted[:, 1] / weighted[:, 0], 7 * plain[:, 1] / plain[:, 0])


@pytest.mark.slow
def test_nothing_jumps_where_the_solver_changes():
    rng, n = np.random.default_rng(0), EXACT_ROWS
    y = rng.choice(6, 40_000, p=[0.48, 0.48, 0.01, 0.01, 0.01, 0.01])
    X = rng.normal(size=(6, 15))[y] + rng.normal(size=(40_000, 15))
    rare = (y >= 2) & (np.arange(len(y)) > n)
    a, b = (AutoRBFClassifier().fit(X[:k], y[:k]).score(X[rare], y[rare]) for k in (n, n + 1))
    assert a > 0.6
    assert abs(a - b) < 0.05


def test_more_classes_than_outputs(monkeypatch):
    monkeypatch.setattr(odds, "MAX_OUTPUTS", 24)
    rng, y = np.random.default_rng(0), np.arange(900) % 60
    X = 3 * rng.normal(size=(60, 8))[y] + rng.normal(size=(900, 8))
    model = AutoRBFClassifier().fit(X[:600], y[:600])
    assert len(model.blend_.constant) == 24
    assert model.score(X[600:], y[600:]) > 0.93


@pytest.mark.parametrize("weight", [None, 1 / 400])
def test_a_category_alone(weight):
    kind = np.random.default_rng(0).integers(40, size=600)
    X = pd.DataFrame({"kind": [f"k{k}" for k in kind]})
    assert AutoRBFClassifier().fit(X[:400], kind[:400], weight).score(X[400:], kind[400:]) > 0.97


def test_a_table_of_counts_is_read_as_its_rows():
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2)
    model = AutoRBFClassifier().fit(cells, np.repeat([0, 1], 4), [80, 20, 25, 90, 20, 80, 75, 10])
    np.testing.assert_allclose(
        model.predict_proba(cells[:4])[:, 1], [0.2, 0.8, 0.75, 0.1], atol=0.05
    )


@pytest.mark.parametrize(
    ("n_levels", "spell"), [(150, int), (150, "s{}".format), (1500, "s{}".format)]
)
@pytest.mark.slow
def test_every_level_has_its_own_effect(n_levels, spell):
    rng, level = np.random.default_rng(0), np.tile(np.arange(n_levels), 6)
    X = pd.DataFrame({"subject": map(spell, level), "dose": rng.normal(size=len(level))})
    y = rng.normal(size=n_levels)[level] + X["dose"] / 2 + rng.normal(0, 0.2, len(level))
    model = AutoRBFRegressor().fit(X[n_levels:], y[n_levels:])
    assert model.score(X[:n_levels], y[:n_levels]) > 0.89


@pytest.mark.parametrize("space", [" ", ""], ids=["words", "characters"])
def test_free_text(space, tmp_path):
    rng = np.random.default_rng(0)
    words = [f"w{k}x" if space else chr(0x4E00 + k) for k in range(300)]
    y = rng.integers(3, size=500)
    notes = [space.join(rng.permutation([*rng.choice(words[3:], 8), words[k]])) for k in y]
    X = pd.DataFrame({"note": notes, "noise": rng.normal(size=500)})
    save(AutoRBFClassifier(columns={"note": "text"}).fit(X[:350], y[:350]), tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.score(X[350:], y[350:]) > 0.95
    assert model.feature_importances_[0] > 0.9


@pytest.mark.parametrize("wild", [[-999], [60], [5000, 7000, -1e9], [-999] * 40])
def test_wild_targets_are_left_out_and_named(wild):
    X, y = bumps(600)
    with pytest.warns(UserWarning, match=f"Left out {len(wild)} row"):
        model = AutoRBFRegressor().fit(X[:300], np.r_[wild, y[len(wild) : 300]])
    assert model.score(X[300:], y[300:]) > 0.93


@pytest.mark.filterwarnings("error")
def test_rare_large_targets_among_zeros_are_not_wild():
    X, y = bumps(400)[0], np.r_[[1000.0] * 4, np.zeros(396)]
    model = AutoRBFRegressor().fit(X, y)
    assert model.predict(X).mean() == pytest.approx(10, rel=0.3)
    assert model.predict(3 * X).min() >= 0


@pytest.mark.parametrize("code", [-999, 1e12])
def test_a_code_for_a_gap(code):
    X, y = bumps(800)
    X[:500:5, 0] = code
    assert AutoRBFRegressor().fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.85


def test_a_heaped_value_has_its_own_effect():
    rng = np.random.default_rng(0)
    guessed = rng.random(900) < 0.3
    x = np.where(guessed, rng.choice(np.arange(1.5, 9), 900), rng.uniform(0, 10, 900))[:, None]
    y = x[:, 0] / 3 + 2 * guessed + rng.normal(0, 0.2, 900)
    assert AutoRBFRegressor().fit(x[:600], y[:600]).score(x[600:], y[600:]) > 0.93


def test_prices_are_learnt_as_logarithms():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 3))
    y = np.exp(5 + X @ [1, 0.7, 0.3] + rng.normal(0, 0.1, 1500))
    model = AutoRBFRegressor().fit(X[:400], y[:400])
    assert np.abs(model.predict(X[400:]) / y[400:] - 1).mean() < 0.09
    assert model.predict_interval(3 * X, 0.999).min() > 0


@pytest.mark.parametrize("n", [300, 2500])
@pytest.mark.slow
def test_a_trend_goes_on(n):
    rng = np.random.default_rng(0)
    X, later = rng.random((n, 2)), rng.random((300, 2)) + np.array([1, 0])
    y, truth = (-4 * rows[:, 0] + np.cos(7 * rows[:, 1]) for rows in (X, later))
    model = AutoRBFRegressor().fit(X, y + rng.normal(0, 0.1, n))
    assert np.abs(model.predict(later) - truth).mean() < 0.2


def valley(X):
    return np.sin(3 * X[:, 0]) * X[:, 1] + (X[:, 1] - 0.4) ** 2


def test_a_smooth_simulator_its_slopes_and_its_uncertainty():
    X, new = qmc.LatinHypercube(2, seed=0).random(40), np.random.default_rng(0).random((200, 2))
    model = AutoRBFRegressor().fit(X * [1, 1000], valley(X))
    mean, std = model.predict(new * [1, 1000], return_std=True)
    assert np.abs(mean - valley(new)).max() < 1e-3
    assert 0.1 < np.sqrt(np.mean(((mean - valley(new)) / std) ** 2)) < 4
    a, b = new.T
    slopes = np.c_[3 * np.cos(3 * a) * b, np.sin(3 * a) + 2 * (b - 0.4)]
    np.testing.assert_allclose(model.gradient(new * [1, 1000]) * [1, 1000], slopes, atol=0.01)
    assert model.predict([[2, 2000]], return_std=True)[1] > 100 * np.median(std)


def test_a_few_points_of_a_wave():
    X, new = np.linspace(0, 9, 7)[:, None], np.linspace(0, 9, 50)[:, None]
    assert AutoRBFRegressor().fit(X, np.cos(X[:, 0])).score(new, np.cos(new[:, 0])) > 0.98


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no extended precision")
def test_an_optimiser_finds_the_minimum_of_the_surface():
    X = np.random.default_rng(0).uniform(-1, 1, (100, 2))
    model = AutoRBFRegressor().fit(X, ((X + 0.2) ** 2).sum(axis=1))
    for start in X[:4] / 2:
        np.testing.assert_allclose(
            minimize(lambda x: model.predict([x])[0], start).x, -0.2, atol=0.01
        )


def test_the_gradient_of_a_mixed_table():
    X, y = bumps(300)
    frame = pd.DataFrame({"same": 1.0, "shop": np.where(X[:, 1] > 0, "a", "b"), "x": X[:, 0]})
    model, step = AutoRBFRegressor().fit(frame, np.c_[y, -y]), 1e-6
    frame = frame.assign(x=frame["x"] + 0.01)
    up, down = (model.predict(frame.assign(x=frame["x"] + s)) for s in (step, -step))
    slopes = model.gradient(frame)
    assert np.quantile(np.abs(slopes[:, :, 2] - (up - down) / (2 * step)), 0.95) < 1e-4
    assert not slopes[:, :, 0].any()
    assert np.isnan(slopes[:, :, 1]).all()


@pytest.mark.parametrize("n", [800, 3000])
@pytest.mark.slow
def test_intervals_follow_the_noise_and_the_deviation_the_error(n, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.random((n + 5000, 2))
    truth = np.cos(5 * X[:, 1])
    y = truth + rng.normal(0, 0.1 + 0.5 * X[:, 0])
    save(AutoRBFRegressor().fit(X[:n], y[:n]), tmp_path / "m")
    model = load(tmp_path / "m")
    for level in 0.5, 0.9:
        low, high = model.predict_interval(X[n:], level).T
        covered = pd.Series((low <= y[n:]) & (y[n:] <= high)).groupby(X[n:, 0] // 0.25).mean()
        assert (covered - level).abs().max() < 0.07
    mean, std = model.predict(X[n:], return_std=True)
    assert 1 / 3 < np.sqrt(np.mean((mean - truth[n:]) ** 2) / np.mean(std**2)) < 3
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(X, 90)


@pytest.mark.slow
def test_long_tables_whose_rows_coincide_in_the_columns_that_matter():
    rng = np.random.default_rng(0)
    grid, who = rng.integers(0, 6, (3600, 3)) * 1.0, rng.integers(0, 60, 3600)
    x = rng.normal(size=3600)
    slopes = rng.normal(size=60)[who] * (1 + x) + rng.normal(0, 0.3, 3600)
    for X, y, least in (grid, grid[:, 0] * grid[:, 1] % 3, 0.999), (np.c_[who, x], slopes, 0.9):
        assert AutoRBFRegressor().fit(X[:2600], y[:2600]).score(X[2600:], y[2600:]) > least


@pytest.mark.slow
def test_the_networks_of_a_long_table_reach_full_size_only_if_the_columns_act_together():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(6000, 6)), rng.normal(0, 0.5, 6000)
    sizes = []
    for truth in np.sin(2 * X[:, 0]) + X[:, 1], np.sin(2 * X[:, 0]) * X[:, 1]:
        model = AutoRBFRegressor().fit(X[:4000], (truth + noise)[:4000])
        assert model.score(X[4000:], truth[4000:]) > 0.95
        sizes.append(max((len(m.network.coef) for m in model.blend_.members), default=0))
    assert sizes[0] <= 256 < sizes[1]


@pytest.mark.slow
@pytest.mark.parametrize("multiplies", [False, True])
def test_a_long_skewed_target_gets_the_scale_on_which_it_adds(multiplies):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(3000, 2)), rng.normal(0, 0.2, 3000)
    y = np.exp(X.sum(axis=1) / 2 + noise) if multiplies else 1 + np.exp(X).sum(axis=1) + noise
    assert AutoRBFRegressor().fit(X, y).scale_.log == multiplies


def subjects(n_subjects, n_rows, seed):
    """Traits that identify a subject, and say nothing of the subject's own effect."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(n_subjects), n_rows)
    X = np.c_[rng.normal(size=(n_subjects, 3))[who], rng.normal(size=len(who))]
    return X, X[:, 3] + rng.normal(size=n_subjects)[who] + rng.normal(0, 0.2, len(who)), who


@pytest.mark.parametrize("n_rows", [10, 40])
@pytest.mark.slow
def test_groups_make_the_model_fit_for_new_groups(n_rows):
    (X, y, who), (new, truth, _) = subjects(60, n_rows, 0), subjects(1500, 1, 1)
    model = AutoRBFRegressor().fit(X, y, groups=[f"s{k}" for k in who])
    low, high = model.predict_interval(new).T
    assert model.score(new, truth) > 0.44
    assert 0.82 < np.mean((low <= truth) & (truth <= high)) < 0.97
    chances = AutoRBFClassifier().fit(X, y > 0, groups=who).predict_proba(new)
    assert log_loss(truth > 0, chances) < 0.56


@pytest.mark.parametrize(
    ("groups", "message"), [(["a"] * 4, "single"), (["a", None, "b", "b"], "row 1")]
)
def test_groups_that_cannot_be_held_out(groups, message):
    with pytest.raises(InputError, match=message):
        AutoRBFRegressor().fit(*bumps(4), groups=groups)


@pytest.mark.parametrize("n", [200, 2200])
@pytest.mark.slow
def test_the_order_of_rows_and_columns_changes_nothing(n):
    rng = np.random.default_rng(0)
    X, y = bumps(n)
    frame = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(a=rng.choice(list("pq"), n), b=rng.choice(list("rst"), n))
    )
    plain = AutoRBFRegressor().fit(frame, y).predict(frame)
    other = AutoRBFRegressor().fit(frame.iloc[::-1, ::-1], y[::-1]).predict(frame)
    np.testing.assert_allclose(other, plain, atol=1e-6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(25))
def test_any_small_table_gives_finite_answers(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.choice([1, 2, 3, 6, 30]), rng.integers(1, 4)
    X = rng.normal(size=(n, d)).round(rng.choice([-1, 0, 3]))
    X[rng.random((n, d)) < rng.choice([0, 0.4])] = np.nan
    y = rng.lognormal(size=n).round(rng.choice([-1, 0, 3]))
    weights, groups = rng.lognormal(0, 2, n), np.arange(n) % 2 if n > 1 and seed % 2 else None
    model = AutoRBFRegressor().fit(X, y, weights, groups)
    assert np.isfinite([*model.predict(X, return_std=True), *model.predict_interval(X).T]).all()
    chances = AutoRBFClassifier().fit(X, y > 1, weights, groups).predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
