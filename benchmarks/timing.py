"""The stopwatch that every benchmark uses."""

import time


def best_time(function, repeats=3, budget=5.0):
    """Return the shortest of several calls, in seconds; stop repeating after ``budget`` seconds."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def timed(function):
    """Return a call's result and its seconds."""
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def show(frame, title=None):
    """Print a DataFrame as a Markdown table, its index first if that has a name."""
    frame = frame.reset_index(drop=frame.index.names == [None])
    rule = ["--:" if dtype.kind in "iuf" else "---" for dtype in frame.dtypes]
    print(f"\n{title}\n" if title else "")
    for row in [frame.columns, rule, *frame.astype(object).fillna("").to_numpy()]:
        print("|", " | ".join(map(str, row)), "|", flush=True)
