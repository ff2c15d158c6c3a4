"""Threads, without oversubscription."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache
from threading import Lock
from typing import Any, Self

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

QUIET_SECONDS = 5


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneThread:
    """BLAS on one thread, for as long as any caller asks for it.

    The limit belongs to the process. Callers that each restored what they had found would, when
    they overlap, leave it at one.
    """

    def __init__(self) -> None:
        self.lock, self.users, self.limit = Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit.enter_context(_blas().limit(limits=1))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.close()


ONE_THREAD = _OneThread()


def blas_threads_for(flops: float) -> AbstractContextManager:
    """Keep BLAS to one thread for a small job.

    NumPy and SciPy each bring a thread pool, and on short calls the two mostly wait for each
    other.
    """
    return ONE_THREAD if flops < 2e9 else nullcontext()


class Workers:
    """Threads that each run BLAS on one core, so that results do not depend on their number."""

    def __init__(self, n_jobs: int | None = None, progress: bool = False) -> None:
        count = n_jobs or min((pool.num_threads for pool in _blas().lib_controllers), default=-1)
        self.count = count if count > 0 else effective_n_jobs(count)
        self.progress = progress

    def __enter__(self) -> Self:
        self.cleanup = ExitStack()
        self.cleanup.enter_context(ONE_THREAD)
        # Some BLAS libraries keep a limit per thread.
        self.pool = ThreadPoolExecutor(self.count, initializer=lambda: _blas().limit(limits=1))
        self.cleanup.callback(self.pool.shutdown, cancel_futures=True)
        self.start = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def map(self, function: Callable[[Any], Any], tasks: Sequence, label: str) -> Iterator:
        """Yield the results in order, with a progress bar once the whole job has become long."""
        if len(tasks) == 1:
            return map(function, tasks)
        results = map(function, tasks) if self.count == 1 else self._ahead(function, tasks)
        # A kernel's stream is no terminal, but a notebook redraws the bar as one does.
        if not (
            self.progress and (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__)
        ):
            return results
        wait = max(QUIET_SECONDS / 10, self.start + QUIET_SECONDS - time.monotonic())
        return iter(tqdm(results, label, len(tasks), leave=False, delay=wait))

    def meanwhile(self, function: Callable[[], Any]) -> Callable[[], Any]:
        """Start a job on another thread, if there is one; return a call that gives its result."""
        return function if self.count == 1 else self.pool.submit(function).result

    def _ahead(self, function: Callable[[Any], Any], tasks: Sequence) -> Iterator:
        # Only a few tasks at a time, so that results do not pile up in memory.
        running: deque[Future] = deque()
        for task in tasks:
            running.append(self.pool.submit(function, task))
            if len(running) > 2 * self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
