"""The one parallel map of the experiments: in this process, on local workers or on Dask."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from operator import length_hint
from threading import Event
from typing import Any

from IPython import get_ipython
from IPython.display import DisplayHandle
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from threadpoolctl import threadpool_limits

from rbflab.study import channel
from rbflab.study.cluster import on_cluster
from rbflab.study.task import alone

# A new worker spends about this long importing the numerical libraries.
STARTUP_SECONDS = 2.0
# How often the progress bar is drawn. Quicker work shows none.
BAR_SECONDS = 1.0


def run_tasks(function: Callable[[Any], Any], tasks: Iterable[Any], n_jobs: int = -1) -> list[Any]:
    """Return ``[function(task) for task in tasks]``, computed with one BLAS thread per task.

    ``n_jobs=-1`` starts in this process and turns to every free core once the remaining work
    is worth starting workers for; any other count is taken as given. Under ``--scheduler``
    the tasks go to Dask instead, so they must carry their data with them.
    """
    tasks = list(tasks)
    if address := os.environ.get(channel.SCHEDULER):
        stream = on_cluster(function, tasks, address)
    elif n_jobs == -1:
        stream = _here_then_on_workers(function, tasks)
    else:
        stream = _on_workers(function, tasks, n_jobs)
    results = []
    with threadpool_limits(1), progress(len(tasks)) as report:
        for result in stream:
            results.append(result)
            report(len(results))
    return results


@contextmanager
def progress(total: int) -> Iterator[Callable[[int], None]]:
    """Tell the runner how many tasks are done, and show a bar for as long as a person waits."""
    # JupyterLab lets a cell ask for input; papermill, nbconvert and nbval do not.
    kernel = getattr(get_ipython(), "kernel", None)
    watched = kernel and kernel.get_parent().get("content", {}).get("allow_stdin")
    bar = DisplayHandle()
    start = drawn = time.monotonic()

    def report(done: int) -> None:
        nonlocal drawn
        # On a busy disk, a write takes as long as a quick task.
        if done % (1 + total // 50) == 0:
            channel.send("progress", f"task {done}/{total}")
        if watched and time.monotonic() - drawn >= BAR_SECONDS:
            html = f'<progress value="{done}" max="{total}"></progress> {done} of {total} tasks'
            (bar.update if drawn > start else bar.display)({"text/html": html}, raw=True)
            drawn = time.monotonic()

    try:
        yield report
    finally:
        channel.send("progress", "")
        if drawn > start:
            bar.update({}, raw=True)


def _on_workers(function: Callable[[Any], Any], tasks: list[Any], n_jobs: int) -> Iterator[Any]:
    with parallel_config(backend="loky", inner_max_num_threads=1):
        # Memory-mapped arrays would be read-only, and a killed run would leave them behind.
        parallel = Parallel(n_jobs, return_as="generator", max_nbytes=None, batch_size=1)
    return parallel(delayed(alone)(function, task) for task in tasks)


def _here_then_on_workers(function: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
    """Work through the tasks while a thread watches for the moment to hand over the rest."""
    pending, finished, start = iter(tasks), Event(), time.monotonic()

    def hand_over() -> Iterable[Any]:
        while not finished.wait(0.25):
            left = length_hint(pending)
            seconds_left = (time.monotonic() - start) * left / max(len(tasks) - left, 1)
            cores = int(channel.receive("cores") or effective_n_jobs(-1))
            if seconds_left - seconds_left / cores > STARTUP_SECONDS:
                return _on_workers(function, list(pending), cores)
        return []

    with ThreadPoolExecutor(1) as watcher:
        rest = watcher.submit(hand_over)
        try:
            for task in pending:
                yield alone(function, task)
        finally:
            finished.set()
    yield from rest.result()
