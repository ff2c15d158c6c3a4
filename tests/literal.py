"""The paper's steps as written: slow, obvious, and what every fast path must equal."""

from fractions import Fraction
from itertools import product

import numpy as np

from rbflab.lab.refine import SPRING


def partition(X, y, margin=0.1):
    """Return the leaves as (rows, lower, upper), in exact arithmetic, trying all 2^n children."""
    exact = [[Fraction(str(value)) for value in row] for row in np.asarray(X).tolist()]
    slack = Fraction(str(margin))
    ranges = [(min(column), max(column)) for column in zip(*exact, strict=True)]
    root = [(low - slack * (high - low), high + slack * (high - low)) for low, high in ranges]

    def split(rows, box, depth):
        middle = [(low + high) / 2 for low, high in box]
        sides = {i: tuple(v >= m for v, m in zip(exact[i], middle, strict=True)) for i in rows}
        for corner in product([False, True], repeat=len(box)):
            inside = [i for i in rows if sides[i] == corner]
            child = [
                (m, high) if up else (low, m)
                for (low, high), m, up in zip(box, middle, corner, strict=True)
            ]
            mixed = len({y[i] for i in inside}) > 1 and len({tuple(exact[i]) for i in inside}) > 1
            if mixed and depth < 30:
                yield from split(inside, child, depth + 1)
            elif inside:
                yield inside, *np.array(child, dtype=float).T

    return list(split(range(len(exact)), root, 1))


def hidden_layer(X, y, margin=0.1):
    """Return the centres (Eq. 4) and sigma (Eq. 3)."""
    centers = np.array([X[rows].mean(axis=0) for rows, _, _ in partition(X, y, margin)])
    d_max = max(np.linalg.norm(a - b) for a in centers for b in centers)
    return centers, d_max / np.sqrt(2 * len(centers))


def activations(X, centers, sigma):
    """Return Eq. 6 for every row and centre."""
    return np.array([np.exp(-((x - centers) ** 2).sum(axis=1) / (2 * sigma**2)) for x in X])


def rls(design, targets, lam=1e-3, n_passes=25):
    """Return the weights, and the mean squared error after each pass (section 3.2)."""
    w = np.zeros((design.shape[1], targets.shape[1]))
    P = np.eye(design.shape[1]) / lam
    losses = []
    for _ in range(n_passes):
        for phi, d in zip(design, targets, strict=True):
            P_phi = P @ phi
            P = P - np.outer(P_phi, P_phi) / (1 + phi @ P_phi)
            g = P @ phi
            w = w + np.outer(g, d - w.T @ phi)
        losses.append(((targets - design @ w) ** 2).mean())
    return w, losses


def lms(design, targets, rate, n_epochs, weights):
    """Return the weights of the delta rule, and the mean squared error after each epoch."""
    w = np.zeros((design.shape[1], targets.shape[1]))
    losses = []
    for _ in range(n_epochs):
        for phi, d, weight in zip(design, targets, weights, strict=True):
            w = w + rate * weight * np.outer(phi, d - w.T @ phi)
        losses.append(np.average(((targets - design @ w) ** 2).mean(axis=1), weights=weights))
    return w, losses


def lattice_predict(X_train, y_train, X):
    """Return the class of the unmerged box with the largest response."""
    boxes = [
        (lower, upper, np.bincount(y_train[rows]).argmax())
        for rows, lower, upper in partition(X_train, y_train)
    ]
    predictions = []
    for x in X:
        response = [min((x - lower).min(), (upper - x).min()) for lower, upper, _ in boxes]
        tied = [box for box, r in zip(boxes, response, strict=True) if r > max(response) - 1e-9]
        holding = [box for box in tied if (box[0] <= x).all() and (x < box[1]).all()]
        predictions.append(min(label for _, _, label in holding or tied))
    return np.array(predictions)


def forward_selection(design, targets, n_centers, penalty):
    """Choose columns one at a time, refitting a ridge model for every candidate."""

    def error(columns):
        part = design[:, columns]
        w = np.linalg.solve(part.T @ part + penalty * np.eye(len(columns)), part.T @ targets)
        return ((targets - part @ w) ** 2).sum() + penalty * (w**2).sum()

    chosen = []
    for _ in range(n_centers):
        free = [j for j in range(design.shape[1]) if j not in chosen]
        chosen.append(min(free, key=lambda j: error([*chosen, j])))
    return chosen


def kaufman_jacobian(problem, theta):
    """Return the derivatives of a refinement's residuals, with a row for each row and output."""
    design, slopes, coef, _ = problem.evaluate(theta)
    direct = np.einsum("jip,jk->ikjp", slopes, coef[: len(slopes)]).reshape(len(design), -1)
    if problem.intercept:
        design, direct = (a - np.average(a, 0, problem.weights) for a in (design, direct))
    design, direct = (a * np.sqrt(problem.weights)[:, None] for a in (design, direct))
    gram = design.T @ design + problem.penalty * np.eye(design.shape[1])
    absorbed = np.linalg.solve(gram, design.T @ direct)
    rest = np.vstack([direct - design @ absorbed, -np.sqrt(problem.penalty) * absorbed])
    return np.vstack([rest.reshape(-1, len(theta)), np.sqrt(SPRING) * np.eye(len(theta))])
