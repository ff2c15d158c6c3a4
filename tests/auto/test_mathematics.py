"""The automatic network's shortcuts, each beside the obvious computation."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from rbflab.auto import additive, linear, logistic, patches, spanning
from rbflab.auto.additive import Curves, additive_terms, learn_variances
from rbflab.auto.choice import blend_weights
from rbflab.auto.exact import LEAST_ROUGH_NOISE, Prior, own_distances, solve_exact, solve_quickly
from rbflab.auto.local import neighbors_agree
from rbflab.auto.metric import evidence
from rbflab.auto.odds import class_code, soft_log, stack
from rbflab.auto.problem import Problem
from rbflab.auto.rows import Rows
from rbflab.auto.spanning import fit_global
from rbflab.auto.uncertainty import Posterior
from rbflab.auto.views import value_view
from rbflab.core.inverse import inverse, inverse_diagonal
from rbflab.core.ridge import cholesky
from rbflab.core.threads import Workers

rng = np.random.default_rng(0)
POINTS, TERMS = rng.normal(size=(25, 3)), rng.normal(size=(25, 4))
ROWS = Rows(POINTS, rng.normal(size=(25, 2)), rng.uniform(0.5, 2, 25), np.arange(25) % 5)
GROUPED = replace(ROWS, groups=np.arange(25) % 7)
every_shape = pytest.mark.parametrize("shape", [0.0, 1.0, 4.0])


def plain_rows(X, targets):
    return Rows(X, targets, np.ones(len(X)), np.arange(len(X)) % 5)


def kernel(a, b, shape):
    return (1 + cdist(a, b) ** 2 / shape) ** -shape if shape else 1 / (1 + cdist(a, b))


def covariance(rows, prior, terms):
    same = 0 if rows.groups is None else rows.groups[:, None] == rows.groups
    parts = (
        prior.additive * terms @ terms.T + prior.group * same + np.diag(prior.noise / rows.weights)
    )
    return kernel(rows.X, rows.X, prior.shape) + parts


def kriging_weights(matrix, cross):
    n = len(matrix)
    system = np.block([[matrix, np.ones((n, 1))], [np.ones(n), 0]])
    return np.linalg.solve(system, np.vstack([cross, np.ones(cross.shape[1])]))[:-1].T


@every_shape
@pytest.mark.parametrize("rows", [ROWS, GROUPED], ids=["rows", "groups"])
def test_an_exact_network_and_what_it_leaves_out_equal_refitting(rows, shape):
    prior = Prior(shape, 0.2, 0.1, 0.3)
    nodes, left_out = solve_exact(rows, prior, TERMS @ TERMS.T)
    matrix = covariance(rows, prior, TERMS)
    weights = kriging_weights(matrix, kernel(POINTS, POINTS + 1, shape))
    np.testing.assert_allclose(nodes(POINTS + 1), weights @ rows.targets)
    units = np.arange(25) if rows.groups is None else rows.groups
    for held in units == np.unique(units)[:, None]:
        weights = kriging_weights(matrix[~held][:, ~held], matrix[~held][:, held])
        np.testing.assert_allclose(left_out[held], weights @ rows.targets[~held])


@every_shape
def test_the_evidence_and_its_slopes_equal_the_definition(shape):
    contrasts = np.linalg.svd(np.ones((1, 25)))[2][1:]

    def unpack(theta):
        prior = Prior(*np.array([shape, 0.2, 0.1, 0.3]) * np.exp(theta[:4]))
        return replace(GROUPED, X=theta[4:].reshape(POINTS.shape)), prior

    def likelihood(theta):
        matrix, z = (
            contrasts @ covariance(*unpack(theta), TERMS) @ contrasts.T,
            contrasts @ ROWS.targets,
        )
        return -24 * np.log((z * np.linalg.solve(matrix, z)).sum()) - np.linalg.slogdet(matrix)[1]

    theta = np.r_[np.zeros(4), POINTS.ravel()]
    found = evidence(GROUPED, TERMS @ TERMS.T, unpack(theta)[1])
    assert found.value == pytest.approx(likelihood(theta) - np.log(25))
    # The two cheap shapes stay fixed, and the peaked one's slope is capped on purpose.
    first, numeric = int(shape <= 1), approx_fprime(theta, likelihood, 1e-7)
    slopes = np.r_[found.by_shape, found.by_variances, found.by_points.ravel()]
    np.testing.assert_allclose(
        slopes[first:], numeric[first:], atol=1e-5 if shape else 0.02 * np.abs(numeric).max()
    )


def test_the_posterior_variance_is_that_of_kriging():
    terms, prior = additive_terms(POINTS, np.arange(3), [], 25), Prior(1.0, 0.2, 0.5)
    view, new = value_view(POINTS, 0), POINTS[:6] + 0.5
    posterior = Posterior(view, terms, prior, ROWS)
    matrix = covariance(ROWS, prior, terms(POINTS))
    cross = kernel(POINTS, new, 1) + 0.5 * terms(POINTS) @ terms(new).T
    w = kriging_weights(matrix, cross)
    variance = 1 + 0.5 * (terms(new) ** 2).sum(axis=1) + np.diag(w @ matrix @ w.T - 2 * w @ cross)
    np.testing.assert_allclose(posterior(new), variance)
    without_first = replace(posterior, support=ROWS[1:])
    assert posterior.left_out()[0] == pytest.approx(without_first(POINTS[:1])[0])


def test_curves_equal_numpys_interpolation():
    features = np.c_[POINTS, np.arange(25) % 5 - 1]
    knots = additive_terms(features, np.arange(3), [(3, 4, False)], 400).knots
    values, new = rng.normal(size=len(knots.positions)), np.r_[features, 9 * features]
    stretches = map(slice, knots.edges[:-1], knots.edges[1:], strict=True)
    expected = sum(
        np.interp(new[:, j], knots.positions[k], values[k]) for j, k in enumerate(stretches)
    )
    np.testing.assert_allclose(Curves(knots, values[:, None])(new)[:, 0], expected, atol=1e-12)


def test_skipping_the_commonest_value_only_shifts_each_term(monkeypatch):
    rng = np.random.default_rng(0)
    features = np.c_[rng.normal(size=(200, 3)), rng.integers(-1, 4, (200, 2))]
    features = np.where(rng.random((200, 5)) < [0.7, 0.9, 0, 0.7, 0.7], [0, 9, 0, -1, 2], features)
    parts, new = (np.arange(3), [(3, 4, True), (4, 4, False)], 400), np.r_[features, -3 * features]
    terms = additive_terms(features, *parts)
    np.testing.assert_array_equal(terms.knots.rest, [0, 9, np.nan, -1, 2])
    monkeypatch.setattr(additive, "majority", lambda values: np.full(5, np.nan))
    plain = additive_terms(features, *parts)
    assert terms.knots(features).nnz < 0.7 * plain.knots(features).nnz
    np.testing.assert_allclose(np.ptp(terms(new) - plain(new), axis=0), 0, atol=1e-12)


@every_shape
@pytest.mark.parametrize("noise", [1e-7, 1e-4, 2e-3, 0.3])
@pytest.mark.parametrize("additive", [0, 1e4])
def test_single_precision_is_used_only_where_it_changes_little(shape, noise, additive):
    rows, prior = long_sample(300), Prior(shape, noise, additive)
    products, rows = rows.X @ rows.X.T, replace(rows, X=rows.X + 1e4)
    (_, quick), (_, exact) = (f(rows, prior, products) for f in (solve_quickly, solve_exact))
    assert np.abs(quick - exact).mean() < 1e-3 * np.abs(rows.targets - exact).mean()


def test_the_evidence_finds_the_variance_of_levels():
    rng, level = np.random.default_rng(0), np.arange(2000) % 200
    y = (rng.normal(0, 1.5, 200)[level] + rng.normal(0, 0.5, 2000))[:, None]
    rows = plain_rows(level[:, None] * 1.0, y)
    terms = additive_terms(rows.X, np.arange(0), [(0, 200, False)], 2000)
    gram, cross, energy = linear.moments(terms, rows, Workers(1)).normal_equations(True)
    assert learn_variances(terms, gram, cross, 6, energy, 2000)[0].variances == pytest.approx(
        [9], rel=0.2
    )


def some_terms():
    return additive_terms(POINTS, np.arange(3), [], 100)


def refit(design, penalty, held):
    """Ridge regression with a free bias, on all rows but the held ones."""
    design, root = np.c_[design, np.ones(25)], np.sqrt(ROWS.weights * ~held)[:, None]
    gram = (root * design).T @ (root * design) + np.pad(penalty, (0, 1))
    return design @ np.linalg.solve(gram, design.T @ (root**2 * ROWS.targets))


def by_the_best_factor(design, penalty):
    """Held-out and final outputs, under the factor at which a walk by fours from one stops."""

    def held_out(factor):
        folds = np.arange(5)[:, None] == ROWS.folds
        return sum(held[:, None] * refit(design, penalty(factor), held) for held in folds)

    factor = 1.0
    for step in 0.25, 4.0:
        while 1e-5 < factor < 1e3:
            if ROWS.loss(held_out(factor * step)) >= ROWS.loss(held_out(factor)) * (1 - 2e-4):
                break
            factor *= step
    return factor, held_out(factor), refit(design, penalty(factor), np.zeros(25, bool))


@pytest.mark.parametrize("share", [0, 1], ids=["dense", "sparse"])
def test_fits_from_moments_equal_refitting_each_fold(monkeypatch, share):
    monkeypatch.setattr(linear, "BLOCK_ROWS", 3)
    monkeypatch.setattr(linear, "SPARSE", share)
    terms = some_terms()
    fit, eye = linear.cross_fit(terms, ROWS, Workers(1)), np.eye(len(terms.block))
    _, held_out, final = by_the_best_factor(terms(POINTS), eye.__mul__)
    np.testing.assert_allclose(fit.held_out(ROWS, Workers(1)), held_out)
    np.testing.assert_allclose(terms(POINTS) @ fit.coef[-1][:-1] + fit.coef[-1][-1], final)


@every_shape
@pytest.mark.parametrize(
    ("least", "rounding"), [(np.inf, 1e-7), (0, 1e-5)], ids=["double", "single"]
)
def test_eliminating_the_terms_equals_solving_for_terms_and_nodes_at_once(
    monkeypatch, shape, least, rounding
):
    monkeypatch.setattr(spanning, "ROUGH_NOISE", least)
    terms, view, prior = some_terms(), value_view(POINTS, 3), Prior(shape, 0.3)
    base, eye = linear.cross_fit(terms, ROWS, Workers(1)), np.eye(len(terms.block))
    fit = fit_global(Problem(ROWS, None, terms, None), base, view, prior, 6, Workers(1))
    centers = fit.member.network.centers.astype(float)
    on_terms = by_the_best_factor(terms(POINTS), eye.__mul__)[0] * eye
    _, held_out, final = by_the_best_factor(
        np.c_[terms(POINTS), kernel(view(POINTS), centers, shape)],
        lambda factor: block_diag(on_terms, factor * 0.3 * kernel(centers, centers, shape)),
    )
    np.testing.assert_allclose(fit.held_out, held_out, atol=rounding)
    additive = terms(POINTS) @ fit.additive[:-1] + fit.additive[-1]
    np.testing.assert_allclose(fit.member(POINTS) + additive, final, atol=rounding)


def test_only_labels_that_the_curves_leave_unexplained_are_studied():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 60, (3000, 30)) * 1.0
    y = X[:, 1] / 10 + 0.2 * rng.normal(size=60)[X[:, 0].astype(int)] + rng.normal(size=3000)
    terms = additive_terms(X, np.arange(30), [(j, 60, True) for j in range(30)], 300)
    moments = linear.moments(terms, plain_rows(X, y[:, None]), Workers(1))
    kept = linear.promising(terms, *moments.normal_equations(True), 3000)
    curves, labels = kept[:-1800], kept[-1800::60]
    assert curves.all() and labels[0]
    assert labels.sum() < 10  # about one in six passes by chance


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 25, 300, 450, 700])
def test_inverses_equal_numpys(n, dtype):
    points = np.random.default_rng(0).normal(size=(n, 3))
    matrix = (kernel(points, points, 1.0) + np.eye(n)).astype(dtype)
    expected, rounding = np.linalg.inv(matrix), 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(inverse(cholesky(matrix, 0)), expected, atol=rounding)
    for first in 0, n // 2, n:
        found = inverse_diagonal(cholesky(matrix, 0), first)
        np.testing.assert_allclose(found, expected.diagonal()[first:], atol=rounding)


@pytest.mark.parametrize("spread", [1, 100, 10_000])
def test_near_points_keep_their_distance_in_single_precision(spread):
    points = np.r_[spread * POINTS, spread * POINTS + 0.1].astype(np.float32)
    found = own_distances(points)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, cdist(points, points, "sqeuclidean"), rtol=1e-3)


@pytest.mark.parametrize("n_cells", [1, 4, 5, 7])
def test_cells_on_a_line_are_stretches_of_it(n_cells):
    line = np.random.default_rng(0).permutation(16.0 + np.arange(16))[:, None]
    centers = np.sort(patches.cell_centers(line * [1, 2], n_cells)[:, 0])
    edges = [15.5]
    for center in centers:  # Each stretch starts where the last one ended.
        edges.append(2 * center - edges[-1])
    assert len(centers) == n_cells and edges[-1] == 31.5
    assert np.diff(edges).max() <= 2 * np.diff(edges).min()


def test_neighbours_agree_on_detail_and_not_on_noise():
    rows = long_sample()
    view, truth = value_view(rows.X, 2), np.sin(2 * rows.X)
    assert neighbors_agree(view, rows, truth + 0.1 * np.sin(5 * rows.X)) > 0.3
    assert abs(neighbors_agree(view, rows, truth)) < 0.06


def test_logistic_fits_side_by_side_equal_scikit_learns():
    labels, code, eye = np.arange(25) % 3, class_code(3), np.eye(3)
    weights = np.array([ROWS.weights, ROWS.folds != 0])
    coef = logistic.descend(
        [POINTS, eye], np.ones((3, 1)), eye, code, labels, weights, np.zeros((3, 2)), 100
    )
    for k, w in enumerate(weights):
        peer = LogisticRegression(fit_intercept=False, tol=1e-8).fit(POINTS, labels, w)
        np.testing.assert_allclose(code @ coef[:, k].T, peer.coef_, atol=2e-3)


def test_cholesky_survives_a_penalty_below_rounding():
    factor = np.tril(cholesky(np.ones((50, 50)), 1e-30))
    np.testing.assert_allclose(factor @ factor.T, 1)


@pytest.mark.parametrize("matrix", [np.diag([1e3, -1e-7]), 1e-12 * (np.eye(9) - 1)])
def test_cholesky_survives_the_rounding_of_a_difference(matrix):
    factor, needed = np.tril(cholesky(matrix, 1e-30)), -np.linalg.eigvalsh(matrix)[0]
    added = factor @ factor.T - matrix
    np.testing.assert_allclose(added, added[-1, -1] * np.eye(len(matrix)), atol=needed / 100)
    assert needed < added[-1, -1] <= 10 * needed


def long_sample(n=1500):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(n, 2))
    rows = plain_rows(points, np.sin(2 * points) + rng.normal(0, 0.1, (n, 2)))
    return replace(rows, weights=rng.uniform(0.5, 2, n))


def test_nearest_cells_equal_a_sort():
    cells, distances = patches.nearest_cells(long_sample().X, POINTS[:, :2], 4)
    table = cdist(long_sample().X, POINTS[:, :2], "sqeuclidean")
    np.testing.assert_array_equal(cells, table.argsort(axis=1)[:, :4])
    np.testing.assert_allclose(distances, np.sort(table)[:, :4], atol=1e-12)


@pytest.mark.parametrize("n_checked", [400, 30])
@pytest.mark.parametrize(
    ("least", "rounding"), [(np.inf, 1e-5), (0, 1e-4)], ids=["double", "single"]
)
def test_patches_that_hold_every_row_equal_the_exact_network(
    monkeypatch, n_checked, least, rounding
):
    monkeypatch.setitem(LEAST_ROUGH_NOISE, 1.0, least)
    rows, prior = long_sample(400), Prior(1.0, 0.1)
    local, left_out = patches.fit_patches(rows, prior, n_checked, Workers(1))
    exact, all_left_out = solve_exact(rows, prior)
    # The weights are kept in single precision in any case.
    np.testing.assert_allclose(local(POINTS[:, :2]), exact(POINTS[:, :2]), atol=rounding)
    np.testing.assert_allclose(
        left_out, all_left_out[:n_checked], atol=rounding / 10 if least else rounding
    )


@pytest.mark.parametrize(
    ("least", "rounding"), [(np.inf, 1e-6), (0, 1e-3)], ids=["double", "single"]
)
def test_a_row_has_no_say_in_its_own_output(monkeypatch, least, rounding):
    monkeypatch.setattr(patches, "PATCH_ROWS", 300)
    monkeypatch.setitem(LEAST_ROUGH_NOISE, 0.0, least)
    rows, prior = long_sample(), Prior(0.0, 0.1)
    before = patches.fit_patches(rows, prior, len(rows), Workers(1))[1]
    rows.targets[350] += 100
    after = patches.fit_patches(rows, prior, len(rows), Workers(1))[1]
    np.testing.assert_allclose(after[350], before[350], atol=rounding)
    assert np.abs(after - before).max() > 1


def test_patches_predict_many_rows_at_once_as_they_do_one_at_a_time():
    rows = long_sample()
    rows.targets[rows.X[:, 0] > -0.5] = 1  # Some patches then have no nodes.
    local = patches.fit_patches(rows, Prior(1.0, 0.1), len(rows), Workers(1))[0]
    new = rows.X[:300] + 0.01
    assert 0 in np.diff(local.edges)
    np.testing.assert_allclose(local(new), np.vstack([local(x[None]) for x in new]), atol=1e-9)


def test_blend_weights_are_inverse_variances_for_independent_errors():
    errors = np.random.default_rng(2).normal(size=(2, 50_000, 1)) * np.array([1, 2])[:, None, None]
    truth = plain_rows(errors[0], 0 * errors[0])
    np.testing.assert_allclose(blend_weights(list(errors), truth), [0.8, 0.2], atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_blend_weights_beat_every_point_of_a_grid_on_correlated_errors(seed):
    rng = np.random.default_rng(seed)
    errors = (
        (rng.normal(size=(3, 3)) + 1) * rng.lognormal(0, 1, (3, 1)) @ rng.normal(size=(3, 10**5))
    )
    found = blend_weights(list(errors[:, :, None]), plain_rows(errors.T, np.zeros((10**5, 1))))
    grid = np.array([(a, b, 20 - a - b) for a in range(21) for b in range(21 - a)]) / 20
    products = errors @ errors.T
    assert found @ products @ found < 1.01 * ((grid @ products) * grid).sum(axis=1).min()


def test_known_log_odds_are_recovered():
    rng = np.random.default_rng(3)
    shares, logits = softmax(2 * rng.normal(size=(30_000, 3)), axis=1), rng.normal(size=(30_000, 3))
    truth = 1.5 * soft_log(shares, 0.2) + 0.5 * logits + [1, 0, -1]
    labels = (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    theta = stack(shares, logits, labels, np.ones(30_000), radial=True)[1]
    np.testing.assert_allclose(theta, [np.log(0.2), 1.5, 0.5, 1, 0, -1], atol=0.15)
