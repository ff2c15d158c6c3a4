"""Notebook 07's experiment on one local Dask worker and on two. Needs two idle cores."""

import argparse
import os
from functools import partial

from distributed import LocalCluster

from benchmarks.timing import best_time
from rbflab import AutoRBFClassifier, LatticeClassifier, RBFClassifier
from rbflab.study import channel
from rbflab.study.datasets import BENCHMARKS
from rbflab.study.experiment import run_experiment
from rbflab.study.peers import standard_classifiers


def measure(n_workers, n_runs):
    """Return the experiment's time and table on a warm cluster of single-threaded workers."""
    models = {
        "RBFN-SLMP": RBFClassifier(),
        "Lattice": LatticeClassifier(),
        "Automatic RBF": AutoRBFClassifier(),
        **standard_classifiers(),
    }
    experiment = partial(run_experiment, models=models, pca=False)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=n_workers, threads_per_worker=1, **loopback) as cluster:
        os.environ[channel.SCHEDULER] = cluster.scheduler_address  # What --scheduler sets.
        experiment(["iris"], n_runs=4)  # The workers import their libraries.
        tables = []
        seconds = best_time(lambda: tables.append(experiment(BENCHMARKS, n_runs=n_runs)))
    return seconds, tables[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n-runs", type=int, default=10, help="splits of each data set")
    n_runs = parser.parse_args().n_runs
    (one, table), (two, other) = measure(1, n_runs), measure(2, n_runs)
    print("| Fits | One worker (s) | Two workers (s) | Speed-up | Same table |")
    print("|---:|---:|---:|---:|---|")
    print(f"| {len(table):,} | {one:.1f} | {two:.1f} | {one / two:.2f}x | {table.equals(other)} |")
