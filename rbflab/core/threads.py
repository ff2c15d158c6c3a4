"""Threads, without oversubscription."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache, partial
from threading import Lock, local
from typing import Any, Self

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

QUIET_SECONDS = 5

Job = tuple[Future, Callable[[], Any]]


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
    """Threads that each run BLAS on one core, so that results do not depend on their number.

    A task may hand out tasks of its own. Its thread then runs those that no other has begun.
    In a ``small`` job threads would mostly wait for Python's lock, so only heavy tasks get them.
    """

    def __init__(
        self, n_jobs: int | None = None, progress: bool = False, small: bool = False
    ) -> None:
        count = n_jobs or min((pool.num_threads for pool in _blas().lib_controllers), default=-1)
        self.count = count if count > 0 else effective_n_jobs(count)
        self.progress, self.small, self.thread = progress, small, local()

    def __enter__(self) -> Self:
        self.cleanup = ExitStack()
        self.cleanup.enter_context(ONE_THREAD)
        self.pool = ThreadPoolExecutor(self.count, initializer=self._begin_thread)
        self.cleanup.callback(self.pool.shutdown, cancel_futures=True)
        self.start = time.monotonic()
        return self

    def __exit__(self, *_: object) -> None:
        self.cleanup.close()

    def _begin_thread(self) -> None:
        self.thread.is_ours = True
        _blas().limit(limits=1)  # Some BLAS libraries keep a limit per thread.

    @property
    def _nested(self) -> bool:
        return hasattr(self.thread, "is_ours")

    def map(
        self, function: Callable[[Any], Any], tasks: Sequence, label: str, heavy: bool = False
    ) -> Iterator:
        """Yield the results in order, with a progress bar once the whole job has become long."""
        if len(tasks) == 1:
            return map(function, tasks)
        is_serial = self.count == 1 or (self.small and not heavy)
        results = map(function, tasks) if is_serial else self._ahead(function, tasks)
        if not self.progress or self._nested:
            return results
        # A kernel's stream is no terminal, but a notebook redraws the bar as one does.
        if not (sys.stderr.isatty() or "ipykernel" in type(sys.stderr).__module__):
            return results
        wait = max(QUIET_SECONDS / 10, self.start + QUIET_SECONDS - time.monotonic())
        return iter(tqdm(results, label, len(tasks), leave=False, delay=wait))

    def meanwhile(self, function: Callable[[], Any]) -> Callable[[], Any]:
        """Start a job on another thread, if there is one; return a call that gives its result."""
        if self.count == 1 or self.small:
            return function
        return partial(self._first, deque([(self.pool.submit(function), function)]))

    def _ahead(self, function: Callable[[Any], Any], tasks: Sequence) -> Iterator:
        # Only a few tasks at a time, so that results do not pile up in memory.
        jobs: deque[Job] = deque()
        for task in tasks:
            call = partial(function, task)
            jobs.append((self.pool.submit(call), call))
            if len(jobs) > 2 * self.count:
                yield self._first(jobs)
        while jobs:
            yield self._first(jobs)

    def _first(self, jobs: deque[Job]) -> Any:
        """Take the first job's result. A thread of the pool works instead of waiting for it."""
        if self._nested:
            for k, (future, call) in enumerate(list(jobs)):
                if not jobs[0][0].done() and future.cancel():
                    jobs[k] = Future(), call
                    jobs[k][0].set_result(call())
        return jobs.popleft()[0].result()
