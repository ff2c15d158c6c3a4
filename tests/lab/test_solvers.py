import numpy as np
import pytest
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from rbflab.core.arrays import softmax
from rbflab.core.basis import HiddenLayer, clamped_exp, squared_distances
from rbflab.core.ridge import Moments, loo_errors
from rbflab.core.sample import Sample
from rbflab.lab.calibration import TEMPERATURES, temperature_losses
from rbflab.lab.centers import ols_select
from rbflab.lab.hidden import size_nodes
from rbflab.lab.lms import lms
from rbflab.lab.refine import Refinement
from tests import literal

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
DESIGN = literal.activations(X, X[:25], 1.0)
TARGETS = np.c_[np.sin(X[:, 0]), X[:, 1] * X[:, 2]]
WEIGHTS = rng.uniform(0.5, 2, 300)


def test_distances_far_from_zero():
    far = X + 1e9
    np.testing.assert_allclose(
        squared_distances(far, far[:9]), cdist(far, far[:9], "sqeuclidean"), atol=1e-12
    )


def test_clamped_exp_is_exp_or_zero():
    np.testing.assert_array_equal(clamped_exp(np.array([0, -300, -400.0])), [1, np.exp(-300), 0])


@pytest.mark.parametrize("intercept", [False, True])
def test_moments_of_chunks_give_weighted_ridge(intercept):
    sample = DESIGN, TARGETS, WEIGHTS
    moments = Moments.of(*(a[:99] for a in sample)) + Moments.of(*(a[99:] for a in sample))
    coef, bias = moments.solve(0.1, intercept)
    ridge = Ridge(0.1, fit_intercept=intercept).fit(*sample)
    np.testing.assert_allclose(coef.T, ridge.coef_, atol=1e-9)
    np.testing.assert_allclose(bias, ridge.intercept_, atol=1e-9)
    mse = np.average(((ridge.predict(DESIGN) - TARGETS) ** 2).mean(axis=1), weights=WEIGHTS)
    assert moments.losses(np.array([0.1]), intercept)[0] == pytest.approx(mse)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("n", [15, 40])
def test_leave_one_out_equals_refitting(n, intercept):
    P, Y, w = DESIGN[:n], TARGETS[:n], WEIGHTS[:n]
    slow = 0
    for i in range(n):
        rest = np.arange(n) != i
        ridge = Ridge(0.05, fit_intercept=intercept).fit(P[rest], Y[rest], w[rest])
        slow += w[i] * ((ridge.predict(P[[i]]) - Y[i]) ** 2).sum()
    fast = loo_errors(P, Y, w, Moments.of(P, Y, w), np.array([0.05]), intercept)
    assert fast[0] == pytest.approx(slow)


def test_block_lms_equals_the_loop_over_samples():
    fast = lms(DESIGN, TARGETS, WEIGHTS, 0.05, 6)
    slow = literal.lms(DESIGN, TARGETS, 0.05, 6, WEIGHTS)
    np.testing.assert_allclose(fast[0], slow[0], atol=1e-12)
    np.testing.assert_allclose(fast[1], slow[1])


def test_ols_equals_refitting_every_candidate():
    chosen = ols_select(DESIGN.T @ DESIGN, DESIGN.T @ TARGETS, 12, 1e-4)
    assert chosen.tolist() == literal.forward_selection(DESIGN, TARGETS, 12, 1e-4)


def refinement(width, intercept, targets=TARGETS):
    layer = size_nodes(Sample(X, targets, WEIGHTS), X[:4], None, width, 1.0)
    return Refinement(layer, X, targets, WEIGHTS, 1e-3, intercept)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("width", ["cell", "covariance"])
def test_refinement_derivatives_equal_finite_differences(width, intercept):
    problem = refinement(width, intercept)
    theta = np.random.default_rng(1).normal(0, 0.1, 16)
    numeric = approx_fprime(theta, lambda t: problem.error_and_gradient(t)[0], 1e-7)
    np.testing.assert_allclose(problem.error_and_gradient(theta)[1], numeric, atol=1e-3)
    gauss_newton = 2 * literal.kaufman_jacobian(problem, theta).T @ problem.residuals(theta)
    np.testing.assert_allclose(gauss_newton, numeric, atol=1e-3)
    np.testing.assert_allclose(problem.moved(theta).activations(X), problem.evaluate(theta)[0])


@pytest.mark.parametrize("intercept", [False, True])
def test_marquardt_takes_the_steps_of_the_whole_jacobian(intercept):
    problem, path, ours = refinement("cell", intercept), [], []

    def jacobian(theta):
        if not path or not np.array_equal(theta, path[-1]):
            path.append(theta.copy())
        return literal.kaufman_jacobian(problem, theta)

    least_squares(problem.residuals, np.zeros(16), jacobian, method="lm", x_scale=1.0, max_nfev=12)
    problem.run("lm", 4, lambda theta: ours.append(theta.copy()))
    np.testing.assert_allclose(ours, path[:5], atol=1e-7)


def test_refining_a_perfect_fit_moves_nothing():
    problem = refinement("cell", True, np.zeros_like(TARGETS))
    np.testing.assert_allclose(problem.run("lm", 5).centers, X[:4])
    rounding_noise = refinement("cell", True, np.ones_like(TARGETS))
    assert np.isfinite(rounding_noise.run("lm", 5).centers).all()


@pytest.mark.parametrize("method", ["gradient", "lm"])
def test_refinement_finds_a_planted_network(method):
    truth = HiddenLayer(np.array([[1.0, 0, 0], [-1, 0.5, 0]]), np.array([0.8, 0.6]))
    targets = truth.activations(X) @ np.array([[2.0], [-3.0]])
    start = HiddenLayer(truth.centers + 0.3, np.ones(2))
    found = Refinement(start, X, targets, np.ones(300), 1e-6, False).run(method, 50)
    np.testing.assert_allclose(found.centers, truth.centers, atol=0.01)
    np.testing.assert_allclose(found.widths, truth.widths, atol=0.01)


def test_temperature_of_known_logits_is_recovered():
    rng = np.random.default_rng(2)
    scores = rng.normal(size=(5000, 3))
    labels = (scores / 0.5 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert TEMPERATURES[temperature_losses(scores, labels, np.ones(5000)).argmin()] == 0.5


def test_softmax_keeps_a_lead_that_rounding_would_erase():
    assert softmax(np.array([[0, 1e-200, 0]])).argmax() == 1
