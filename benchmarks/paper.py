"""The paper's side beside the obvious ways to compute it: one fit, the lattice, and the grid.

Run from the repository's root: ``python -m benchmarks.paper [--runs 20] [--jobs 1 2]``.
The network must give its peer's answers before its times are printed. The rows of bare calls are
the machine's limit: what is left when all else, the partition too, takes no time.
"""

import argparse
from functools import partial
from itertools import chain, product

import numpy as np
from scipy.linalg.lapack import dposv
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from benchmarks.timing import best_time, timed
from rbflab import LatticeClassifier, RBFClassifier
from rbflab.core.basis import MIN_EXPONENT
from rbflab.core.ridge import Moments
from rbflab.study import protocol
from rbflab.study.datasets import BENCHMARKS, load_dataset
from rbflab.study.experiment import run_experiment
from rbflab.study.grid import Grid
from rbflab.study.parallel import run_tasks
from tests import literal

BARE = "Its bare exp, BLAS and LAPACK calls"


def prepared(data, run, normalization):
    train, test = protocol.split(data, run)
    X, X_test = protocol.normalize(*protocol.encode(data.X, train, test), normalization)
    y = protocol.class_codes(data)
    return X, y[train], X_test, y[test]


def bare_calls(X, y, X_test, centers, widths, penalties):
    """Return the seconds inside exp, BLAS and LAPACK alone, for these widths and penalties."""
    squared = euclidean_distances(np.vstack([X, X_test]), centers, squared=True)
    targets, seconds = np.eye(y.max() + 1)[y], []

    def call(function, *arguments, **options):
        result, spent = timed(partial(function, *arguments, **options))
        seconds.append(spent)
        return result

    for width in widths:
        nodes = np.maximum(-0.5 * squared / width**2, MIN_EXPONENT)
        design, test_design = np.split(call(np.exp, nodes, out=nodes), [len(X)])
        gram, cross = call(np.matmul, design.T, design), call(np.matmul, design.T, targets)
        systems = ((gram + penalty * np.eye(len(gram))).T for penalty in penalties)
        weights = [call(dposv, a, cross, lower=True, overwrite_a=True)[1] for a in systems]
        call(np.matmul, test_design, np.hstack(weights))
    return sum(seconds)


def one_fit():
    """Time the RLS loop, which is given its hidden layer, beside our whole fit and our solver."""
    X, y, _, _ = prepared(load_dataset("vehicle"), 0, "zscore")
    model = RBFClassifier().fit(X, y)
    design, targets = model.activations(X), np.eye(y.max() + 1)[y]
    with threadpool_limits(1):
        (weights, _), theirs = timed(lambda: literal.rls(design, targets, n_passes=25))
        ours = best_time(lambda: RBFClassifier().fit(X, y), repeats=20)
        solve = partial(Moments.of, design, targets, np.ones(len(y)))
        solver = best_time(lambda: solve().solve(1e-3 / 25, intercept=False), repeats=20)
        parts = X, y, X[:0], model.centers_, model.widths_[:1], [1e-3 / 25]
        bare = min(bare_calls(*parts) for _ in range(20))
    np.testing.assert_allclose(design @ model.coef_.T, design @ weights, atol=1e-6)
    job = f"One fit, {len(model.centers_)} nodes, 25 passes"
    yield job, 1, "sample-by-sample RLS", ours, theirs, "1,000x"
    yield "Its output layer alone", 1, "sample-by-sample RLS", solver, theirs, ""
    yield BARE, 1, "sample-by-sample RLS", bare, theirs, ""


def lattice():
    """Time predictions beside the nearest neighbour in the lattice's own distance."""
    for n_columns in (2, 4, 12, 100):
        rows = np.random.default_rng(0).normal(size=(9000, n_columns + 1))
        y = rows[:4000, 1] * rows[:4000, 2] + 0.3 * rows[:4000, 0] > 0
        X, new = np.split(rows[:, 1:].copy(), [len(y)])
        models = LatticeClassifier(), KNeighborsClassifier(1, metric="chebyshev")
        for n_rows in (1, len(new)):
            with threadpool_limits(1):
                calls = [partial(model.fit(X, y).predict, new[:n_rows]) for model in models]
                ours, theirs = (best_time(call, repeats=20, budget=1.5) for call in calls)
            job = f"Lattice prediction, {n_rows:,} x {n_columns}, from 4,000 rows"
            yield job, 1, "1-NN", ours, theirs, "1x"


def peer_cells(task):
    """Count the correct test rows with one kernel and one Ridge fit per cell."""
    X, y, X_test, y_test, centers, width = task
    grid, targets, correct = Grid(), np.eye(y.max() + 1)[y], []
    for sigma, alpha, k in product(grid.sigmas, grid.alphas, grid.iterations):
        gamma = 0.5 / (sigma * width) ** 2
        ridge = Ridge(alpha / k, fit_intercept=False)
        ridge.fit(rbf_kernel(X, centers, gamma=gamma), targets)
        scores = ridge.predict(rbf_kernel(X_test, centers, gamma=gamma))
        correct.append(np.sum(scores.argmax(axis=1) == y_test))
    return correct


def bare_cells(task):
    X, y, X_test, _, centers, width = task
    grid = Grid()
    penalties = [alpha / k for alpha, k in product(grid.alphas, grid.iterations)]
    return bare_calls(X, y, X_test, centers, width * np.array(grid.sigmas), penalties)


def whole_grid(n_runs, n_jobs):
    """Time our whole experiment against a peer that is given its splits, centres and width."""
    tasks = []
    for data, run, normalization in product(
        map(load_dataset, BENCHMARKS), range(n_runs), protocol.NORMALIZATIONS
    ):
        arrays = prepared(data, run, normalization)
        model = RBFClassifier().fit(*arrays[:2])
        tasks.append((*arrays, model.centers_, model.widths_[0]))

    def experiment(runs):
        options = {"normalizations": protocol.NORMALIZATIONS, "n_jobs": n_jobs}
        return run_experiment(BENCHMARKS, Grid(), n_runs=runs, **options)

    # Neither side pays for starting the workers.
    experiment(1)
    run_tasks(peer_cells, tasks[: 4 * n_jobs], n_jobs)
    table, ours = timed(lambda: experiment(n_runs))
    correct, theirs = timed(lambda: run_tasks(peer_cells, tasks, n_jobs))
    # With narrow Gaussians the peer's activations underflow, so only wide ones can be compared.
    wide = table["sigma"] >= 4
    assert np.mean(np.concatenate(correct)[wide] == table["correct"][wide]) > 0.99
    peer = "`rbf_kernel` + `Ridge`"
    yield f"The grid, {len(table):,} fits", n_jobs, peer, ours, theirs, "15x"
    if n_jobs == 1:
        yield BARE, 1, peer, sum(run_tasks(bare_cells, tasks, 1)), theirs, ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="splits of each data set")
    parser.add_argument("--jobs", type=int, nargs="+", default=[1, 2], help="core counts to time")
    arguments = parser.parse_args()
    print("| Job | Cores | Peer | rbflab (s) | Peer (s) | Speed-up | Target |")
    print("|---|--:|---|--:|--:|--:|--:|")
    rows = chain(one_fit(), lattice(), *(whole_grid(arguments.runs, n) for n in arguments.jobs))
    for job, cores, peer, ours, theirs, target in rows:
        times = f"{ours:.3g} | {theirs:.3g} | {theirs / ours:.1f}x"
        print(f"| {job} | {cores} | {peer} | {times} | {target} |")
