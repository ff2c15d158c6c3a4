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
