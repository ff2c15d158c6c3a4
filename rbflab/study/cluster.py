"""Sending tasks to a Dask scheduler through joblib. Dask is imported only when it is asked for."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any

from joblib import Parallel, ParallelBackendBase, delayed
from threadpoolctl import threadpool_limits

from rbflab.core.errors import InputError
from rbflab.study.task import alone

CONNECT_SECONDS = 5
WORKER_SECONDS = 30


class DaskBackend(ParallelBackendBase):
    """A joblib backend in which each task is one Dask future that holds its own data.

    joblib's own scatters arrays, which Dask cannot restore when their worker dies, and runs the
    tasks in the calling process if the cluster has a single thread.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__()
        self.client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # Any count above one: all tasks are submitted at once, and Dask places them.

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self.client.submit(_with_one_thread, func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        return out.result()


def check_scheduler(address: str | None) -> None:
    """Refuse, before any notebook starts, a cluster that could not run our tasks."""
    if address is None:
        return
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
            # Both unpickle our tasks. These calls do not queue behind a busy cluster's work.
            client.run_on_scheduler(alone, abs, 0)
            client.run(alone, abs, 0)
        except TimeoutError:
            raise InputError(
                f"The scheduler at {address} has had no worker for {WORKER_SECONDS} s. "
                f"Start one with `dask worker {address}`."
            ) from None
        except ImportError as error:
            raise InputError(
                f"The cluster at {address} cannot run our tasks ({error}). "
                "Install this version of rbflab for its scheduler and every worker."
            ) from None


def on_cluster(function: Callable[[Any], Any], tasks: list[Any], address: str) -> Iterator[Any]:
    """Yield ``function(task)`` for each task, in order, computed by the cluster's workers."""
    with _connect(address) as client:
        backend = DaskBackend(client)
        parallel = Parallel(2, backend, return_as="generator", pre_dispatch="all", batch_size=1)
        try:
            yield from parallel(delayed(alone)(function, task) for task in tasks)
        except CancelledError:
            raise InputError(f"Lost the Dask scheduler at {address}. Restart it.") from None


def _with_one_thread(batch: Callable[[], Any]) -> Any:
    with threadpool_limits(1):
        return batch()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Run: pip install "dask[distributed]"') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError, ValueError, TypeError:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, "
            "and give its address as tcp://HOST:PORT."
        ) from None
