"""How many threads BLAS gets."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def blas_threads_for(flops: float) -> AbstractContextManager:
    """Keep BLAS to one thread for a small job.

    NumPy and SciPy each bring a thread pool, and on short calls the two mostly wait for each
    other.
    """
    return _blas().limit(limits=1) if flops < 2e9 else nullcontext()
