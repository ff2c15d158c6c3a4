"""Time every feature through every interface.

``python -m benchmarks [estimators|commands|notebooks]``.
Each runs on a small input and on one ten times the size, with its peak memory, beside a peer.
The inputs are synthetic, and no default was chosen on them.
"""

import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import rbflab
from benchmarks.timing import best_time, show, timed
from rbflab import AutoRBFClassifier, AutoRBFRegressor, LatticeClassifier, RBFClassifier
from rbflab.study.scaling import noisy_table, watch

SIZES = (400, 4000)


def fit(model):
    return lambda X, y, _: lambda: model.fit(X, y)


def predict(model, n_rows):
    def prepare(X, y, new):
        model.fit(X, y)
        return lambda: model.predict(new[:n_rows])

    return prepare


def stream(model):
    def chunks(X, y):
        for rows in np.array_split(np.arange(len(y)), len(y) // 100):
            model.partial_fit(X[rows], y[rows], classes=[0, 1])

    return lambda X, y, _: lambda: chunks(X, y)


def estimator_cases():
    """Yield (feature, ours, the peer's name, the peer)."""
    ridge = "`KernelRidge`", fit(KernelRidge(kernel="rbf"))
    svc, mlp = ("`SVC`", fit(SVC())), ("`MLPClassifier`", fit(MLPClassifier(20, max_iter=200)))
    yield "The paper's network", fit(RBFClassifier()), *ridge
    for centers in ("slmp", "kmeans", "random", "ols"):
        yield f"50 centres, {centers}", fit(RBFClassifier(centers, n_centers=50)), *svc
    for width in ("median", "cell", "neighbors", "covariance"):
        yield f"50 centres, width {width}", fit(RBFClassifier(n_centers=50, width=width)), *svc
    yield "50 centres, LMS", fit(RBFClassifier(n_centers=50, solver="lms")), *mlp
    for method in ("gradient", "lm"):
        yield (
            f"8 centres, refined by {method}",
            fit(RBFClassifier(n_centers=8, refine=method)),
            *mlp,
        )
    yield "`RBFRegressor`", fit(rbflab.RBFRegressor()), *ridge
    linear = "`SGDClassifier` (linear)", stream(SGDClassifier())
    yield "`partial_fit`, chunks of 100", stream(RBFClassifier()), *linear
    yield "Lattice", fit(LatticeClassifier()), *svc
    yield (
        "`AutoRBFClassifier`",
        fit(AutoRBFClassifier(progress=False)),
        *svc,
    )
    yield "`AutoRBFRegressor`", fit(AutoRBFRegressor(progress=False)), *ridge
    models = {"paper's": RBFClassifier(), "automatic": AutoRBFClassifier(progress=False)}
    for n_rows, rows in {1: "one row", 5000: "5,000 rows"}.items():
        for name, model in models.items():
            yield f"Predict {rows}, {name}", predict(model, n_rows), "`SVC`", predict(SVC(), n_rows)
        nearest = "1-NN", predict(KNeighborsClassifier(1, metric="chebyshev"), n_rows)
        yield f"Predict {rows}, lattice", predict(LatticeClassifier(), n_rows), *nearest


def measure_here(prepare, n_rows, results):
    call = prepare(*noisy_table(n_rows, 12, seed=7)[:3])
    before = psutil.Process().memory_info().rss / 1e6
    first, peak = watch(call)
    results.put((min(first, best_time(call, 20, 0.5)) if first < 2 else first, peak - before))


def measure(prepare, n_rows):
    """Return a call's best seconds and its rise in memory, from a process of its own."""
    context = get_context("fork")
    results = context.SimpleQueue()
    process = context.Process(target=measure_here, args=(prepare, n_rows, results))
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError("The measurement failed.")
    return results.get()


def estimators(_):
    """Estimators on 12 features: milliseconds (MB)."""
    for feature, ours, name, peer in estimator_cases():
        row = {"Feature": feature, "Peer": name}
        for n in SIZES:
            (seconds, memory), (theirs, _) = measure(ours, n), measure(peer, n)
            row[f"{n:,} rows"] = f"{1000 * seconds:,.1f} ({memory:.0f})"
            row[f"Peer, {n:,}"] = f"{1000 * theirs:,.1f}"
        yield row


def command(folder, *arguments):
    """Return Python's seconds with these arguments, and the peak of all its processes."""
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

    def run():
        process, peak = psutil.Popen([sys.executable, *arguments], cwd=folder, **output), 0
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.03)
        if process.returncode:
            raise RuntimeError(f"{arguments} failed.")
        return peak

    peak, seconds = timed(run)
    return f"{seconds:.1f} ({peak / 1e6:,.0f})"


def write_table(folder, n_rows):
    X, y, _, _ = noisy_table(n_rows, 12, seed=7)
    pd.DataFrame(X.round(4)).add_prefix("x").assign(y=y).to_csv(
        folder / f"t{n_rows}.csv", index=False
    )
    return f"t{n_rows}.csv"


def commands(folder):
    """Commands: seconds (MB)."""
    script = "import pandas as pd; from sklearn.ensemble import HistGradientBoostingClassifier as H"
    script += "; X = pd.read_csv('{}'); y = X.pop('y'); H().fit(X, y)"
    lines = {
        "`rbflab --help`": "-m rbflab --help",
        "`import rbflab`, then an estimator": ["-c", "from rbflab import AutoRBFClassifier"],
        "Peer: importing `SVC`": ["-c", "from sklearn.svm import SVC"],
        "`rbflab fit`": "-m rbflab fit {} --target y --model {}.model",
        "Peer: pandas and boosting in a script": ["-c", script],
        "`rbflab predict`": "-m rbflab predict {}.model {} --out out-{}",
        "`rbflab report`": "-m rbflab report {} --target y",
    }
    tables = {n: write_table(folder, n) for n in (1000, 10_000, 100_000)}
    for name, line in lines.items():
        words = line.split() if isinstance(line, str) else line
        yield {"Command": name} | {
            f"{n:,} rows": command(folder, *(word.replace("{}", table) for word in words))
            for n, table in tables.items()
        }


def notebooks(folder):
    """Notebooks that take a table, with two splits, through `rbflab reproduce`: seconds (MB)."""
    tables = {n: write_table(folder, n) for n in (150, 1500)}
    for number in "34567":
        run = "-m", "rbflab", "reproduce", number, "-p", "n_runs", "2", "-p", "datasets"
        times = {f"{n:,} rows": command(folder, *run, f"{table}:y") for n, table in tables.items()}
        yield {"Notebook": f"0{number}"} | times


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as temporary:
        for part in (estimators, commands, notebooks):
            if part.__name__ in (sys.argv[1:] or [part.__name__]):
                show(pd.DataFrame(part(Path(temporary))), part.__doc__)
