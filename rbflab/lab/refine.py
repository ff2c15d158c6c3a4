"""Supervised refinement of centres and widths (Poggio and Girosi).

Node ``j`` moves by ``u_j`` of its starting width and grows by ``exp(s_j)``. Both methods
minimise the squared error plus ``penalty * |weights|^2`` plus a weak spring on ``(u, s)``,
which keeps nodes near the data. The best output weights are solved for at every step.
Rows held out from a trial run say how many steps to take.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares, minimize

from rbflab.core.arrays import FloatArray, group_rows, sort_keys
from rbflab.core.basis import HiddenLayer, clamped_exp
from rbflab.core.folds import deal_folds
from rbflab.core.memory import require_memory
from rbflab.core.radial import respond
from rbflab.core.ridge import Moments, cholesky, solve_ridge
from rbflab.core.sample import Sample

# The cost of moving a node by one width, in rows' worth of the targets' variance.
SPRING = 0.1
# Folds are held out until they have this many rows. A trial ends this many steps after its best.
N_FOLDS, ENOUGH_HELD_OUT, PATIENCE = 5, 100, 8


class Refinement:
    """The error of a hidden layer as a function of ``theta``, a flat row ``(u, s)`` per node."""

    def __init__(
        self,
        layer: HiddenLayer,
        X: FloatArray,
        targets: FloatArray,
        weights: FloatArray,
        penalty: float,
        intercept: bool,
    ) -> None:
        require_memory(4 * len(X) * layer.centers.size, "Refinement")
        self.layer, self.weights, self.penalty, self.intercept = layer, weights, penalty, intercept
        centered = targets - np.average(targets, axis=0, weights=weights)
        spread = np.sqrt(np.average((centered**2).sum(axis=1), weights=weights))
        self.unit = spread or 1.0
        self.targets, self.linear = targets / self.unit, layer.linear(X)
        self.start = layer.offsets(X) / layer.widths[:, None, None]
        self.shape = len(layer.centers), X.shape[1] + 1

    def moved(self, theta: FloatArray) -> HiddenLayer:
        layer, theta = self.layer, theta.reshape(self.shape)
        step = theta[:, :-1] * layer.widths[:, None]
        if layer.shapes is not None:
            step = (step[:, None] @ np.linalg.inv(layer.shapes))[:, 0]
        widths = layer.widths * np.exp(np.clip(theta[:, -1], -30, 30))
        return replace(layer, centers=layer.centers + step, widths=widths)

    def evaluate(self, theta: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """Return the activations, their derivatives by ``theta``, the weights and residuals."""
        theta = theta.reshape(self.shape)
        precision = np.exp(-2 * np.clip(theta[:, -1:], -30, 30))
        offsets = self.start - theta[:, None, :-1]
        squared = np.einsum("jik,jik->ji", offsets, offsets)
        design, decline = self._response(precision * squared)
        slopes = np.dstack([offsets, squared]) * (decline * precision)[:, :, None]
        design = np.vstack([design, self.linear.T])
        moments = Moments.of(design.T, self.targets, self.weights)
        coef, bias = moments.solve(self.penalty, self.intercept)
        return design.T, slopes, coef, design.T @ coef + bias - self.targets

    def _response(self, r2: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return ``f(r)`` and ``-f'(r) / r``, which for the Gaussian are the same."""
        if (basis := self.layer.basis) == "gaussian":
            design = clamped_exp(-0.5 * r2)
            return design, design
        r, step = np.sqrt(r2), 1e-5
        fall = respond(basis, r * (1 - step)) - respond(basis, r * (1 + step))
        return respond(basis, r), fall / (2 * step * np.maximum(r2, 1e-12))

    def residuals(self, theta: FloatArray) -> FloatArray:
        """Return the vector whose squared length is the error."""
        return self._stack(theta, *self.evaluate(theta)[2:])

    def _stack(self, theta: FloatArray, coef: FloatArray, errors: FloatArray) -> FloatArray:
        parts = np.sqrt(self.weights)[:, None] * errors, np.sqrt(self.penalty) * coef
        return np.r_[np.vstack(parts).ravel(), np.sqrt(SPRING) * theta]

    def error_and_gradient(self, theta: FloatArray) -> tuple[float, FloatArray]:
        # The output weights are optimal, so their own change adds nothing to the gradient.
        _, slopes, coef, errors = self.evaluate(theta)
        pull = coef[: len(slopes)] @ (self.weights[:, None] * errors).T
        gradient = 2 * ((pull[:, None] @ slopes).ravel() + SPRING * theta)
        return float((self._stack(theta, coef, errors) ** 2).sum()), gradient

    def curvature(self, theta: FloatArray) -> FloatArray:
        """Return ``J'J`` for Kaufman's Jacobian: the part of each slope that weights cannot absorb.

        An output only scales a node's slopes by its weight, so all outputs cost as much as one.
        """
        require_memory(5 * (len(self.targets) + len(theta)) * len(theta), "Levenberg-Marquardt")
        design, slopes, coef, _ = self.evaluate(theta)
        direct = np.hstack(list(slopes))
        if self.intercept:
            design, direct = (a - np.average(a, 0, self.weights) for a in (design, direct))
        design, direct = (a * np.sqrt(self.weights)[:, None] for a in (design, direct))
        absorbed = solve_ridge(design.T @ design, design.T @ direct, self.penalty)
        rest = np.vstack([direct - design @ absorbed, np.sqrt(self.penalty) * absorbed])
        scales = np.repeat(coef[: len(slopes)], self.shape[1], axis=0)
        return (rest.T @ rest) * (scales @ scales.T) + SPRING * np.eye(len(theta))

    def run(
        self, method: str, n_steps: int, enough: Callable[[FloatArray], bool] = lambda theta: False
    ) -> HiddenLayer:
        """Return the layer after ``n_steps``, or after the first step that is ``enough``."""
        path: list[FloatArray] = []

        def visit(theta: FloatArray) -> None:
            if not path or not np.array_equal(theta, path[-1]):
                path.append(theta.copy())
                if enough(theta) or len(path) > n_steps:
                    raise StopIteration

        with suppress(StopIteration):
            visit(np.zeros(self.shape).ravel())
            OPTIMISERS[method](self, path[0].copy(), visit)
        return self.moved(path[-1])


def _by_gradient(problem: Refinement, theta: FloatArray, visit: Callable) -> None:
    minimize(problem.error_and_gradient, theta, jac=True, method="L-BFGS-B", callback=visit)


def _by_marquardt(problem: Refinement, theta: FloatArray, visit: Callable) -> None:
    # MINPACK is slow on many residuals, and its steps ignore rotations of them. So it gets them
    # turned onto the first axis, with a Jacobian of as few rows as keep `J'r` and `J'J`.
    def residuals(theta: FloatArray) -> FloatArray:
        return np.pad([np.linalg.norm(problem.residuals(theta))], (0, len(theta)))

    def jacobian(theta: FloatArray) -> FloatArray:
        visit(theta)  # MINPACK has no callback, but asks for a Jacobian after each step it keeps.
        error, gradient = problem.error_and_gradient(theta)
        edge, curvature = gradient[:, None] / 2, problem.curvature(theta)
        # No step removes more than the whole error, though rounding may say so of a perfect fit.
        error = max(error, float(np.vdot(edge, solve_ridge(curvature, edge, 0.0))))
        products = np.block([[error, edge.T], [edge, curvature]])
        return np.tril(cholesky(products, 0.0)).T[:, 1:]

    visit(least_squares(residuals, theta, jacobian, method="lm", x_scale=1.0).x)


OPTIMISERS = {"gradient": _by_gradient, "lm": _by_marquardt}


def held_out_errors(problem: Refinement, held: Sample, method: str, n_steps: int) -> FloatArray:
    """Return the error on ``held`` after 0, 1, ... steps. The last stands for the rest."""
    errors: list[float] = []
    linear = problem.layer.linear(held.X)

    def enough(theta: FloatArray) -> bool:
        design, _, coef, residuals = problem.evaluate(theta)
        bias = (residuals + problem.targets - design @ coef)[0]
        layer = problem.moved(theta)
        outputs = np.c_[layer.respond(layer.squared(held.X)), linear] @ coef + bias
        errors.append(float(held.errors(problem.unit * outputs).sum()))
        return len(errors) > int(np.argmin(errors)) + PATIENCE

    problem.run(method, n_steps, enough)
    return np.pad(errors, (0, n_steps + 1 - len(errors)), mode="edge")


def refine_layer(
    layer: HiddenLayer, sample: Sample, penalty: float, intercept: bool, method: str, n_steps: int
) -> tuple[HiddenLayer, int]:
    """Refine on all rows for as many steps as helped held-out ones; return that number too."""

    def problem(rows: Sample) -> Refinement:
        return Refinement(layer, rows.X, rows.targets, rows.weights, penalty, intercept)

    whole = problem(sample)
    first, group = group_rows(sort_keys(sample.X))
    if len(first) < 2:
        return layer, 0
    fold, errors = deal_folds(group, N_FOLDS), np.zeros(n_steps + 1)
    for k in range(min(N_FOLDS, -(-ENOUGH_HELD_OUT * N_FOLDS // len(first)), len(first))):
        errors += held_out_errors(problem(sample[fold != k]), sample[fold == k], method, n_steps)
    best = int(errors.argmin())
    return whole.run(method, best), best
