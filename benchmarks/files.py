"""Reading a large CSV beside pandas, and what `rbflab predict` adds to reading and predicting.

Usage: python -m benchmarks.files [ROWS]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import rbflab
from benchmarks.timing import best_time
from rbflab.cli.predicting import predict_file


def tables(n_rows):
    """Yield each table of 20 columns, with the arguments that pandas needs to write and read it."""
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(n_rows, 20))).add_prefix("x")
    short = numbers.round(4)
    mixed = short.mask(rng.random(short.shape) < 0.05)
    for name in mixed.columns[:4]:
        mixed[name] = rng.choice(["red", "green", "sky blue", "grey, dark"], n_rows)
    mixed["x4"] = np.datetime64("2020-01-01") + rng.integers(0, 2000, n_rows).astype("m8[D]")
    yield "Decimals, 17 digits", numbers, {}, {}
    yield "Decimals, 4 places", short, {}, {}
    yield "Whole numbers", (30 * numbers).astype(int), {}, {}
    yield "Semicolons, decimal commas", short, *[{"sep": ";", "decimal": ","}] * 2
    yield "Numbers, text, dates, NA", mixed, {"na_rep": "NA"}, {"parse_dates": ["x4"]}


def main(n_rows, folder):
    path, saved, out = folder / "table.csv", folder / "model.rbf", folder / "out.csv"
    print(
        f"| {n_rows:,} x 20 | pandas.read_csv (s) | read_table (s) | Ratio "
        "| Model (s) | predict (s) | predict / (read_table + model) |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, frame, writing, reading in tables(n_rows):
        frame.to_csv(path, index=False, **writing)
        peer = best_time(partial(pd.read_csv, path, **reading))
        ours = best_time(partial(rbflab.read_table, path))
        X = rbflab.read_table(path)
        # A small model, so that its own time hides little of the overhead.
        model = rbflab.AutoRBFClassifier().fit(X[:200], X["x19"][:200] > 0)
        rbflab.save(model, saved)
        own = best_time(partial(model.predict_proba, X))
        whole = best_time(partial(predict_file, saved, path, out))
        print(
            f"| {name} | {peer:.2f} | {ours:.2f} | {ours / peer:.2f} "
            f"| {own:.2f} | {whole:.2f} | {whole / (ours + own):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000, Path(temporary))
