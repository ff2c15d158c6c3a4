"""Time `rbflab reproduce 2 3 4 5` in this checkout and in another, such as a release's.

Run from the repository's root: ``python -m benchmarks.reproduce OTHER [--jobs 2] [--repeats 3]``.
Notebooks change too, so this package also runs the other's notebooks: that is the same work.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.timing import show, timed

HERE = Path(__file__).resolve().parents[1]


def reproduce(package, notebooks, jobs):
    """Return the seconds on the clock and of the processors, for a run into a new folder."""
    paths = sorted((notebooks / "notebooks").glob("0[2-5]_*.ipynb"))
    command = [sys.executable, "-m", "rbflab", "reproduce", *paths, "-j", str(jobs)]
    environment, before = os.environ | {"PYTHONPATH": str(package)}, os.times()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "env": environment, "stdout": subprocess.DEVNULL}
        _, seconds = timed(lambda: subprocess.run(command, check=True, **options))
    after = os.times()
    used = after.children_user - before.children_user
    return {"Clock (s)": seconds, "CPU (s)": used + after.children_system - before.children_system}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the root of the other checkout")
    parser.add_argument("--jobs", type=int, default=2, help="cores to use")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each; the best is shown")
    arguments = parser.parse_args()
    roots = {"other": arguments.other.resolve(), "this": HERE}
    runs = pd.DataFrame(
        {"Package": package, "Notebooks": notebooks}
        | reproduce(roots[package], roots[notebooks], arguments.jobs)
        for _ in range(arguments.repeats)
        for package, notebooks in [("other", "other"), ("this", "other"), ("this", "this")]
    )
    show(runs.groupby(["Package", "Notebooks"], sort=False).min().round(1))
